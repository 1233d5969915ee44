//! Gives evaluated HCL, which has no schema, the exact shape that a provider's schema asks for.

use std::fmt::Write;

use serde_json::{Map, Number, Value};

use undrift_core::schema::{Attribute, Block, Nesting, Type};

/// Where a value does not fit its schema. Names the place and never the value, which may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` {fault}")]
pub(crate) struct Misfit {
    path: String,
    fault: &'static str,
}

/// Fills in what is unset, unwraps single blocks from their lists, and converts between strings,
/// numbers and booleans as Terraform does.
///
/// Whether a required argument is set is left to the provider, because an environment variable
/// may stand in for it.
pub(crate) fn conform(value: &Value, block: &Block) -> Result<Value, Misfit> {
    let none = Map::new();
    let given = match value {
        Value::Null => &none,
        Value::Object(given) => given,
        _ => return Err(misfit("must be an object")),
    };
    if let Some(name) = given.keys().find(|name| !block.attributes.contains_key(*name)) {
        return Err(misfit("is not an argument that the provider knows").under(name));
    }
    let conformed = block.attributes.iter().map(|(name, attribute)| {
        let value = conform_attribute(given.get(name).unwrap_or(&Value::Null), attribute);
        Ok((name.clone(), value.map_err(|misfit| misfit.under(name))?))
    });
    conformed.collect::<Result<_, _>>().map(Value::Object)
}

/// The number that `text` spells, as an integer where it is one.
pub(crate) fn parse_number(text: &str) -> Option<Number> {
    let integer = text.parse::<i64>().map(Number::from).or(text.parse::<u64>().map(Number::from));
    integer.ok().or_else(|| whole_or_float(text.parse().ok()?))
}

/// `5.0` as `5`, so that equal numbers compare equal. `None` for what JSON cannot hold.
pub(crate) fn whole_or_float(number: f64) -> Option<Number> {
    let whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    if whole { Some(Number::from(number as i64)) } else { Number::from_f64(number) }
}

fn conform_attribute(value: &Value, attribute: &Attribute) -> Result<Value, Misfit> {
    use Nesting::{Group, List, Set, Single};

    let single = match (attribute.nesting, value) {
        (Some(List | Set), Value::Null) => return Ok(Value::Array(Vec::new())),
        (Some(Nesting::Map), Value::Null) => return Ok(Value::Object(Map::new())),
        (Some(List | Set), Value::Object(_)) => &Value::Array(vec![value.clone()]),
        (Some(Single | Group), Value::Array(blocks)) => match &blocks[..] {
            [] => &Value::Null,
            [block] => block,
            _ => return Err(misfit("may appear only once")),
        },
        _ => value,
    };
    match (attribute.nesting, &attribute.ty) {
        (Some(Group), Type::Object(block)) => conform(single, block),
        _ => convert(single, &attribute.ty),
    }
}

fn convert(value: &Value, ty: &Type) -> Result<Value, Misfit> {
    let at = |position: usize| move |misfit: Misfit| misfit.under(&format!("[{position}]"));
    match (ty, value) {
        (_, Value::Null)
        | (Type::Dynamic, _)
        | (Type::String, Value::String(_))
        | (Type::Number, Value::Number(_))
        | (Type::Bool, Value::Bool(_)) => Ok(value.clone()),
        (Type::String, Value::Number(_) | Value::Bool(_)) => Ok(Value::String(value.to_string())),
        (Type::String, _) => Err(misfit("must be a string")),
        (Type::Number, _) => value
            .as_str()
            .and_then(parse_number)
            .map(Value::Number)
            .ok_or(misfit("must be a number")),
        (Type::Bool, _) => match value.as_str() {
            Some("true" | "1") => Ok(Value::Bool(true)),
            Some("false" | "0") => Ok(Value::Bool(false)),
            _ => Err(misfit("must be true or false")),
        },
        (Type::List(element) | Type::Set(element), Value::Array(items)) => {
            let mut converted = Vec::new();
            for (position, item) in items.iter().enumerate() {
                let item = convert(item, element).map_err(at(position))?;
                if matches!(ty, Type::List(_)) || !converted.contains(&item) {
                    converted.push(item);
                }
            }
            Ok(Value::Array(converted))
        }
        (Type::List(_) | Type::Set(_), _) => Err(misfit("must be a list")),
        (Type::Tuple(types), Value::Array(items)) if types.len() == items.len() => {
            let pairs = items.iter().zip(types).enumerate();
            pairs.map(|(position, (item, ty))| convert(item, ty).map_err(at(position))).collect()
        }
        (Type::Tuple(_), _) => Err(misfit("must be a list of another length")),
        (Type::Map(element), Value::Object(entries)) => {
            let converted = entries.iter().map(|(key, item)| {
                Ok((key.clone(), convert(item, element).map_err(|misfit| misfit.under(key))?))
            });
            converted.collect::<Result<_, _>>().map(Value::Object)
        }
        (Type::Map(_), _) => Err(misfit("must be a map")),
        // A provider may turn a block into an object attribute, as helm did in version 3.
        (Type::Object(block), Value::Array(items)) if items.len() == 1 => conform(&items[0], block),
        (Type::Object(block), _) => conform(value, block),
    }
}

fn misfit(fault: &'static str) -> Misfit {
    Misfit { path: String::new(), fault }
}

impl Misfit {
    fn under(self, step: &str) -> Self {
        let mut path = step.to_owned();
        let joint = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        let _ = write!(path, "{joint}{}", self.path);
        Self { path, ..self }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn block(attributes: Vec<(&str, Type, Option<Nesting>)>) -> Block {
        let attributes = attributes.into_iter().map(|(name, ty, nesting)| {
            (name.to_owned(), Attribute { ty, nesting, ..Attribute::default() })
        });
        Block { attributes: attributes.collect() }
    }

    fn settings() -> Block {
        let role = Type::Object(block(vec![("arn", Type::String, None)]));
        block(vec![
            ("retries", Type::Number, None),
            ("insecure", Type::Bool, None),
            ("accounts", Type::Set(Box::new(Type::String)), None),
            ("roles", Type::List(Box::new(role.clone())), Some(Nesting::List)),
            ("single", role.clone(), Some(Nesting::Single)),
            ("group", role, Some(Nesting::Group)),
        ])
    }

    #[test]
    fn unset_attributes_are_null_and_unset_blocks_empty() {
        let expected = json!({"retries": null, "insecure": null, "accounts": null, "roles": [],
            "single": null, "group": {"arn": null}});
        assert_eq!(conform(&json!({}), &settings()), Ok(expected));
    }

    #[test]
    fn values_are_converted_and_single_blocks_unwrapped() {
        let given = json!({"retries": "5", "insecure": "true", "accounts": [12, "12"],
            "roles": [{}], "single": [{"arn": true}], "group": []});
        let expected = json!({"retries": 5, "insecure": true, "accounts": ["12"],
            "roles": [{"arn": null}], "single": {"arn": "true"}, "group": {"arn": null}});
        assert_eq!(conform(&given, &settings()), Ok(expected));
    }

    #[test]
    fn a_misfit_names_the_path_and_not_the_value() {
        for (given, expected) in [
            (json!({"retries": "hunter2"}), "`retries` must be a number"),
            (json!({"retries": "inf"}), "`retries` must be a number"),
            (json!({"roles": [{}, {"arn": ["hunter2"]}]}), "`roles[1].arn` must be a string"),
            (json!({"single": [{}, {}]}), "`single` may appear only once"),
            (json!({"group": [{"x": 1}]}), "`group.x` is not an argument that the provider knows"),
        ] {
            assert_eq!(conform(&given, &settings()).unwrap_err().to_string(), expected);
        }
    }
}
