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
        let mut value = from_json(attributes, SequenceKind::Untyped, MappingKind::Untyped);
        if let Data::Mapping(kind, _) = &mut value.data {
            *kind = MappingKind::Resource;
        }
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
