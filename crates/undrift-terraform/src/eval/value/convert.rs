//! Brings values to one type, as a list, a set, a map and the two results of a conditional need.

use std::collections::BTreeMap;

use super::{Data, Fields, MappingKind, Marks, Outcome, SequenceKind, Unknown, Value};

pub(crate) fn collect_list(items: &[Value]) -> Outcome {
    Ok(Value::list(unify(items)?))
}

/// An unknown element makes the whole set unknown, as it may equal any other.
pub(crate) fn collect_set(items: &[Value]) -> Outcome {
    let items = unify(items)?;
    if let Some(unknown) = Unknown::join(items.iter().filter_map(Value::unknown_within)) {
        return Ok(
            Value::from(unknown).marked(&Marks::join(items.iter().flat_map(Value::all_marks)))
        );
    }
    let mut distinct: BTreeMap<_, Value> = BTreeMap::new();
    for item in items {
        let marks = item.marks.clone();
        let kept = distinct.entry(item.sort_key()).or_insert(item);
        kept.marks = Marks::join([&kept.marks, &marks]);
    }
    Ok(Value::sequence(SequenceKind::Set, distinct.into_values().collect()))
}

pub(crate) fn collect_map(fields: &Fields) -> Outcome {
    let items = unify(&fields.values().cloned().collect::<Vec<_>>())?;
    Ok(Value::mapping(MappingKind::Map, fields.keys().cloned().zip(items).collect()))
}

/// Converts each value to the type that all can have. Nulls and unknowns pass unchanged.
pub(crate) fn unify(values: &[Value]) -> Outcome<Vec<Value>> {
    let is_typed = |value: &&Value| !matches!(value.data, Data::Null | Data::Unknown(_));
    let typed: Vec<&Value> = values.iter().filter(is_typed).collect();
    let all = |test: fn(&Data) -> bool| typed.iter().all(|value| test(&value.data));
    let converted = if typed.len() < 2
        || all(|data| matches!(data, Data::Bool(_)))
        || all(|data| matches!(data, Data::Number(_)))
    {
        return Ok(values.to_vec());
    } else if all(|data| matches!(data, Data::Sequence(..))) {
        sequences(&typed)?
    } else if all(|data| matches!(data, Data::Mapping(..))) {
        mappings(&typed)?
    } else if typed.iter().any(|value| value.as_str().is_some()) {
        let text = |value: &&Value| Ok(Data::String(value.text()?).into());
        typed.iter().map(text).collect::<Outcome<_>>()?
    } else {
        return Err(Unknown::invalid("values that must be of one type are not"));
    };
    let mut converted = converted.into_iter();
    let replace = |value: &Value| match is_typed(&value).then(|| converted.next()).flatten() {
        Some(converted) => converted.marked(&value.marks),
        None => value.clone(),
    };
    Ok(values.iter().map(replace).collect())
}

fn sequences(values: &[&Value]) -> Outcome<Vec<Value>> {
    use SequenceKind::{List, Set, Tuple, Untyped};
    let rows: Vec<Vec<Value>> =
        values.iter().map(|value| Ok(value.items()?.to_vec())).collect::<Outcome<_>>()?;
    let kind =
        [List, Untyped, Set].into_iter().find(|&kind| values.iter().any(|it| it.is_sequence(kind)));
    if kind.is_none() && rows.iter().all(|row| row.len() == rows[0].len()) {
        return Ok(by_column(rows)?.into_iter().map(|row| Value::sequence(Tuple, row)).collect());
    }
    let rebuild = |row: Vec<Value>| match kind {
        Some(Set) => collect_set(&row),
        _ => Ok(Value::sequence(kind.unwrap_or(List), row)),
    };
    together(&rows)?.into_iter().map(rebuild).collect()
}

fn mappings(values: &[&Value]) -> Outcome<Vec<Value>> {
    let any = |wanted| {
        values.iter().any(|it| matches!(it.data, Data::Mapping(kind, _) if kind == wanted))
    };
    let fields: Vec<&Fields> = values.iter().map(|value| value.fields()).collect::<Outcome<_>>()?;
    if any(MappingKind::Resource) {
        return Ok(values.iter().copied().cloned().collect());
    }
    let rows: Vec<Vec<Value>> = fields.iter().map(|it| it.values().cloned().collect()).collect();
    let same_keys = fields.iter().all(|it| it.keys().eq(fields[0].keys()));
    let (kind, rows) = if same_keys && !any(MappingKind::Map) {
        (
            if any(MappingKind::Untyped) { MappingKind::Untyped } else { MappingKind::Object },
            by_column(rows)?,
        )
    } else {
        (MappingKind::Map, together(&rows)?)
    };
    let rebuild = |(old, row): (&Fields, Vec<Value>)| {
        Value::mapping(kind, old.keys().cloned().zip(row).collect())
    };
    Ok(fields.into_iter().zip(rows).map(rebuild).collect())
}

/// Unifies the cells of each column. The rows are of one length.
fn by_column(mut rows: Vec<Vec<Value>>) -> Outcome<Vec<Vec<Value>>> {
    for column in 0..rows[0].len() {
        let cells: Vec<Value> = rows.iter().map(|row| row[column].clone()).collect();
        for (row, cell) in rows.iter_mut().zip(unify(&cells)?) {
            row[column] = cell;
        }
    }
    Ok(rows)
}

/// Unifies every cell with every other.
fn together(rows: &[Vec<Value>]) -> Outcome<Vec<Vec<Value>>> {
    let mut cells = unify(&rows.concat())?.into_iter();
    Ok(rows.iter().map(|row| cells.by_ref().take(row.len()).collect()).collect())
}
