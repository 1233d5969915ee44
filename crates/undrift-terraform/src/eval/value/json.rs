//! Values from JSON, and as the rest of undrift sees them.

use serde_json::Value as Json;
use undrift_core::declared::Declared;
use undrift_core::path::{AttrPath, Step};

use super::{Data, MappingKind, Number, SequenceKind, Value};

impl Value {
    /// As `jsondecode` gives it: tuples and objects.
    pub(crate) fn from_json(json: &Json) -> Self {
        from_json(json, SequenceKind::Tuple, MappingKind::Object)
    }

    /// A resource's recorded attributes, with the paths that are sensitive.
    pub(crate) fn from_state(attributes: &Json, sensitive: &[AttrPath]) -> Self {
        let attribute = |(name, json): (&String, &Json)| {
            let value = match json.as_object().map(|it| (it.len(), it.get("value"), it.get("type")))
            {
                // An attribute that may be of any type, such as a remote state's `outputs`, names its own.
                Some((2, Some(value), Some(ty))) if is_type(ty) => from_typed(value, ty),
                _ => from_json(json, SequenceKind::Untyped, MappingKind::Untyped),
            };
            (name.clone(), value)
        };
        let fields = attributes.as_object().into_iter().flatten().map(attribute);
        let value = Self::mapping(MappingKind::Resource, fields.collect());
        sensitive.iter().fold(value, |value, path| value.sensitive_at(&path.0))
    }

    fn sensitive_at(&self, path: &[Step]) -> Self {
        let marked = match (path, &self.data) {
            ([Step::Key(key), rest @ ..], Data::Mapping(kind, all)) => {
                let mut fields = all.items.clone();
                fields.entry(key.clone()).and_modify(|field| *field = field.sensitive_at(rest));
                Self::mapping(*kind, fields)
            }
            ([Step::Index(index), rest @ ..], Data::Sequence(kind, all))
                if *index < all.items.len() =>
            {
                let mut items = all.items.clone();
                items[*index] = items[*index].sensitive_at(rest);
                Self::sequence(*kind, items)
            }
            // A path that cannot be followed, as into a set, marks all that it could have meant.
            _ => return self.clone().sensitive(true),
        };
        marked.marked(&self.marks)
    }

    pub(crate) fn to_declared(&self) -> Declared {
        match &self.data {
            Data::Unknown(unknown) => Declared::Unknown(unknown.why().to_owned()),
            Data::Null => Declared::Scalar(Json::Null),
            Data::Bool(value) => Declared::Scalar((*value).into()),
            Data::Number(number) => {
                let whole = number.integer().ok().and_then(serde_json::Number::from_i128);
                Declared::Scalar(whole.map_or_else(|| number.to_f64().into(), Json::Number))
            }
            Data::String(text) => Declared::Scalar(text.as_ref().into()),
            Data::Sequence(_, all) => {
                Declared::List(all.items.iter().map(Self::to_declared).collect())
            }
            Data::Mapping(_, all) => Declared::Object(
                all.items.iter().map(|(key, field)| (key.clone(), field.to_declared())).collect(),
            ),
        }
    }

    /// Adds the paths of the outermost sensitive parts, where this value is at `path`.
    pub(crate) fn sensitive_paths(&self, path: &AttrPath, found: &mut Vec<AttrPath>) {
        match &self.data {
            _ if !self.all_marks().any(|marks| marks.sensitive) => {}
            Data::Mapping(_, all) if !self.marks.sensitive => {
                for (key, field) in &all.items {
                    field.sensitive_paths(&path.key(key), found);
                }
            }
            // A position in a set means nothing to the reader.
            Data::Sequence(kind, all) if !self.marks.sensitive && *kind != SequenceKind::Set => {
                for (index, item) in all.items.iter().enumerate() {
                    item.sensitive_paths(&path.index(index), found);
                }
            }
            _ => found.push(path.clone()),
        }
    }
}

fn from_json(json: &Json, sequence: SequenceKind, mapping: MappingKind) -> Value {
    let inner = |json| from_json(json, sequence, mapping);
    match json {
        Json::Null => Value::null(),
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => {
            Number::parse(&number.to_string()).map_or_else(Value::from, Value::from)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::sequence(sequence, items.iter().map(inner).collect()),
        Json::Object(fields) => Value::mapping(
            mapping,
            fields.iter().map(|(key, field)| (key.clone(), inner(field))).collect(),
        ),
    }
}

fn is_type(json: &Json) -> bool {
    matches!(json.as_str(), Some("string" | "number" | "bool"))
        || matches!(json[0].as_str(), Some("list" | "set" | "tuple" | "map" | "object"))
}

/// `ty` is a type as JSON spells it, such as `["set", "string"]`.
fn from_typed(json: &Json, ty: &Json) -> Value {
    let sequence = |kind, items: &[Json]| {
        let of = |index: usize| if kind == SequenceKind::Tuple { &ty[1][index] } else { &ty[1] };
        Value::sequence(
            kind,
            items.iter().enumerate().map(|(index, it)| from_typed(it, of(index))).collect(),
        )
    };
    let mapping = |kind, fields: &serde_json::Map<String, Json>| {
        let of = |key: &str| if kind == MappingKind::Object { &ty[1][key] } else { &ty[1] };
        Value::mapping(
            kind,
            fields.iter().map(|(key, it)| (key.clone(), from_typed(it, of(key)))).collect(),
        )
    };
    match (ty[0].as_str(), json) {
        (Some("list"), Json::Array(items)) => sequence(SequenceKind::List, items),
        (Some("set"), Json::Array(items)) => sequence(SequenceKind::Set, items),
        (Some("tuple"), Json::Array(items)) => sequence(SequenceKind::Tuple, items),
        (Some("map"), Json::Object(fields)) => mapping(MappingKind::Map, fields),
        (Some("object"), Json::Object(fields)) => mapping(MappingKind::Object, fields),
        _ => from_json(json, SequenceKind::Untyped, MappingKind::Untyped),
    }
}
