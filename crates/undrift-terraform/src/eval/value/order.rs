//! Equality, and the order in which a set gives up its elements.

use super::{Data, MappingKind, Number, Outcome, SequenceKind, Unknown, Value};

/// Equal for equal values of one type, and ordered as Terraform orders a set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SortKey {
    Bool(bool),
    Number(Number),
    Text(String),
    Null,
}

impl Value {
    /// The value must be known in full.
    pub(crate) fn sort_key(&self) -> SortKey {
        match &self.data {
            Data::Null => SortKey::Null,
            Data::Bool(value) => SortKey::Bool(*value),
            Data::Number(number) => SortKey::Number(*number),
            Data::String(text) => SortKey::Text(text.to_string()),
            _ => {
                let mut spelling = String::new();
                spell(self, &mut spelling);
                SortKey::Text(spelling)
            }
        }
    }

    /// Terraform's `==` on known values, under which a list never equals a tuple.
    pub(crate) fn equals(&self, other: &Self) -> Outcome<bool> {
        let (pairs, same_kind): (Vec<_>, _) = match (&self.data, &other.data) {
            (Data::Null, Data::Null) => return Ok(true),
            (Data::Bool(a), Data::Bool(b)) => return Ok(a == b),
            (Data::Number(a), Data::Number(b)) => return Ok(a == b),
            (Data::String(a), Data::String(b)) => return Ok(a == b),
            (Data::Sequence(left, a), Data::Sequence(right, b))
                if a.items.len() == b.items.len() =>
            {
                let same_kind = match (left, right) {
                    (SequenceKind::Untyped, _) | (_, SequenceKind::Untyped) => None,
                    // Two empty lists are equal only if they are lists of the same type.
                    (SequenceKind::List | SequenceKind::Set, _) if left == right => {
                        (!a.items.is_empty()).then_some(true)
                    }
                    _ => Some(left == right),
                };
                (a.items.iter().zip(&b.items).collect(), same_kind)
            }
            (Data::Mapping(left, a), Data::Mapping(right, b))
                if a.items.keys().eq(b.items.keys()) =>
            {
                let same_kind = match (left, right) {
                    (MappingKind::Untyped, _) | (_, MappingKind::Untyped) => None,
                    (MappingKind::Map, MappingKind::Map) => (!a.items.is_empty()).then_some(true),
                    _ => Some((*left == MappingKind::Map) == (*right == MappingKind::Map)),
                };
                (a.items.values().zip(b.items.values()).collect(), same_kind)
            }
            _ => return Ok(false),
        };
        let mut verdict = same_kind
            .ok_or_else(|| Unknown::because("a comparison depends on types that are not recorded"));
        for (a, b) in pairs {
            match a.equals(b) {
                _ if matches!(verdict, Ok(false)) => break,
                Ok(true) => {}
                different => verdict = different,
            }
        }
        verdict
    }
}

/// Whether a recorded array may be a set, which is written in order and without repeats.
pub(super) fn could_be_set(items: &[Value]) -> bool {
    let strings: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
    strings.is_none_or(|strings| strings.is_sorted_by(|a, b| a < b))
}

/// Terraform orders a set of collections by a spelling of this form.
fn spell(value: &Value, out: &mut String) {
    match &value.data {
        Data::Unknown(_) => out.push('?'),
        Data::Null => out.push('~'),
        Data::Bool(value) => out.push(if *value { 'T' } else { 'F' }),
        Data::Number(number) => {
            out.push_str(&number.decimal().unwrap_or_else(|_| number.to_f64().to_string()));
        }
        Data::String(text) => out.push_str(&serde_json::Value::from(&**text).to_string()),
        Data::Sequence(kind, all) => {
            let tuple = *kind == SequenceKind::Tuple;
            out.push(if tuple { '<' } else { '[' });
            for item in &all.items {
                spell(item, out);
                out.push(';');
            }
            out.push(if tuple { '>' } else { ']' });
        }
        Data::Mapping(kind, all) => {
            let object = matches!(kind, MappingKind::Object | MappingKind::Resource);
            out.push(if object { '<' } else { '{' });
            for (key, item) in &all.items {
                if !object {
                    spell(&key.as_str().into(), out);
                    out.push(':');
                }
                spell(item, out);
                out.push(';');
            }
            out.push(if object { '>' } else { '}' });
        }
    }
}
