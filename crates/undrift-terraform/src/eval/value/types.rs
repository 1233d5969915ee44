//! The type constraints of variables, and conversion to them.

use std::collections::BTreeMap;

use super::{Data, Fields, Outcome, Unknown, Value, collect_list, collect_map, collect_set};
use crate::config::syntax::Expr;
use crate::eval::constant;

pub(crate) enum Type {
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Member>),
}

pub(crate) struct Member {
    ty: Type,
    /// Present on an optional attribute, and null if it names no default.
    default: Option<Value>,
}

impl Type {
    pub(crate) fn parse(expr: &Expr) -> Option<Self> {
        let (name, arguments) = match expr {
            Expr::Name(name) => (name.as_str(), &[][..]),
            Expr::Call { name, arguments, .. } => (name.as_str(), arguments.as_slice()),
            _ => return None,
        };
        let element = || arguments.first().map_or(Some(Self::Any), Self::parse).map(Box::new);
        Some(match (name, arguments) {
            ("any", []) => Self::Any,
            ("string", []) => Self::String,
            ("number", []) => Self::Number,
            ("bool", []) => Self::Bool,
            ("list", [] | [_]) => Self::List(element()?),
            ("set", [_]) => Self::Set(element()?),
            ("map", [] | [_]) => Self::Map(element()?),
            ("tuple", [Expr::Tuple(items)]) => {
                Self::Tuple(items.iter().map(Self::parse).collect::<Option<_>>()?)
            }
            ("object", [Expr::Object(members)]) => {
                let member = |(name, ty): &(Expr, Expr)| {
                    Some((name.as_text()?.to_owned(), Member::parse(ty)?))
                };
                Self::Object(members.iter().map(member).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub(crate) fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    /// Converts a value, filling in the defaults of optional attributes.
    pub(crate) fn convert(&self, value: &Value) -> Value {
        match self.converted(value) {
            Ok(converted) => converted.marked(&value.marks),
            Err(unknown) => Value::rearrange(std::slice::from_ref(value), || Err(unknown)),
        }
    }

    fn converted(&self, value: &Value) -> Outcome {
        let each = |ty: &Self| -> Outcome<Vec<Value>> {
            Ok(value.items()?.iter().map(|item| ty.convert(item)).collect())
        };
        match self {
            _ if matches!(value.data, Data::Null | Data::Unknown(_)) => Ok(value.clone()),
            Self::Any => Ok(value.clone()),
            Self::String => Ok(Data::String(value.text()?).into()),
            Self::Number => Ok(value.number()?.into()),
            Self::Bool => Ok(value.boolean()?.into()),
            Self::List(ty) => collect_list(&each(ty)?),
            Self::Set(ty) => collect_set(&each(ty)?),
            Self::Map(ty) => {
                let fields =
                    value.fields()?.iter().map(|(key, item)| (key.clone(), ty.convert(item)));
                collect_map(&fields.collect())
            }
            Self::Tuple(types) if types.len() == value.items()?.len() => Ok(Value::tuple(
                types.iter().zip(value.items()?).map(|(ty, item)| ty.convert(item)),
            )),
            Self::Tuple(types) => {
                Err(Unknown::invalid(format!("a tuple of {} elements is needed", types.len())))
            }
            Self::Object(members) => {
                let given = value.fields()?;
                let fields =
                    members.iter().map(|(name, it)| Ok((name.clone(), it.take(name, given)?)));
                Ok(Value::object(fields.collect::<Outcome<Fields>>()?))
            }
        }
    }
}

impl Member {
    fn parse(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Call { name, arguments, .. } if name == "optional" => {
                let ty = Type::parse(arguments.first()?)?;
                let default =
                    arguments.get(1).map_or_else(Value::null, |it| ty.convert(&constant(it)));
                Some(Self { ty, default: Some(default) })
            }
            _ => Some(Self { ty: Type::parse(expr)?, default: None }),
        }
    }

    fn take(&self, name: &str, given: &Fields) -> Outcome {
        match (given.get(name), &self.default) {
            (Some(value), Some(default)) if value.is_null() => {
                Ok(default.clone().marked(&value.marks))
            }
            (Some(value), _) => Ok(self.ty.convert(value)),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) => Err(Unknown::invalid(format!("attribute `{name}` is required"))),
        }
    }
}
