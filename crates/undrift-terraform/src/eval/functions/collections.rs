//! Functions on lists, sets, maps and objects, and conversions between types.

use std::collections::{BTreeMap, BTreeSet};

use unicode_segmentation::UnicodeSegmentation;

use super::{ANY, Function, moving, reading};
use crate::eval::operators::lacks;
use crate::eval::value::{
    Data, Fields, MAX_ELEMENTS, MAX_VALUE_BYTES, MappingKind, Marks, Outcome, SequenceKind, Type,
    Unknown, Value, collect_list, collect_map, collect_set, unify,
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "alltrue" => moving(1..=1, |args| any_is(false, &args[0])),
        "anytrue" => moving(1..=1, |args| any_is(true, &args[0])),
        "chunklist" => moving(2..=2, chunklist),
        "coalesce" => moving(1..=ANY, coalesce),
        "coalescelist" => moving(1..=ANY, coalescelist),
        "compact" => reading(1..=1, |args| {
            let texts = args[0].items()?.iter().filter(|it| !it.is_null()).map(Value::text);
            Ok(Value::list(
                texts
                    .collect::<Outcome<Vec<_>>>()?
                    .iter()
                    .map(AsRef::as_ref)
                    .filter(|it: &&str| !it.is_empty()),
            ))
        }),
        "concat" => moving(1..=ANY, concat),
        "contains" => {
            reading(2..=2, |args| Ok(position(args[0].items()?, &args[1])?.is_some().into()))
        }
        "distinct" => reading(1..=1, |args| {
            let mut seen = BTreeSet::new();
            Ok(Value::list(
                unify(args[0].items()?)?.into_iter().filter(|it| seen.insert(it.sort_key())),
            ))
        }),
        "element" => moving(2..=2, |args| {
            let items = args[0].ordered_items()?;
            let index = args[1].integer()?.checked_rem_euclid(items.len() as i128);
            Ok(items[index.ok_or_else(|| Unknown::invalid("`element` is given an empty list"))?
                as usize]
                .clone())
        }),
        "flatten" => moving(1..=1, flatten),
        "index" => reading(2..=2, |args| {
            let found = position(args[0].ordered_items()?, &args[1])?;
            found.map(Value::from).ok_or_else(|| Unknown::invalid("`index` does not find the item"))
        }),
        "keys" => moving(1..=1, |args| {
            let keys = args[0].fields()?.keys().map(|key| key.as_str().into());
            Ok(Value::sequence(sequence_kind(&args[0]), keys.collect()))
        }),
        "length" => moving(1..=1, |args| match &args[0].data {
            Data::String(text) => Ok(text.graphemes(true).count().into()),
            Data::Mapping(_, all) => Ok(all.items.len().into()),
            _ => Ok(args[0].items()?.len().into()),
        }),
        "lookup" => moving(2..=3, lookup),
        "matchkeys" => reading(3..=3, matchkeys),
        "merge" => moving(0..=ANY, merge),
        "one" => moving(1..=1, |args| match args[0].items()? {
            [] => Ok(Value::null()),
            [only] => Ok(only.clone()),
            _ => Err(Unknown::invalid("`one` is given several items")),
        }),
        "reverse" => moving(1..=1, |args| {
            Ok(Value::sequence(
                ordered_kind(&args[0]),
                args[0].items()?.iter().rev().cloned().collect(),
            ))
        }),
        "setintersection" => {
            reading(1..=ANY, |args| combine(args, |present| present.iter().all(|&it| it)))
        }
        "setproduct" => moving(2..=ANY, setproduct),
        "setsubtract" => reading(2..=2, |args| combine(args, |present| !present[1])),
        "setunion" => reading(1..=ANY, |args| combine(args, |_| true)),
        "slice" => moving(3..=3, |args| {
            let items = args[0].ordered_items()?.get(args[1].natural()?..args[2].natural()?);
            let items =
                items.ok_or_else(|| Unknown::invalid("`slice` reaches outside its list"))?;
            Ok(Value::sequence(ordered_kind(&args[0]), items.to_vec()))
        }),
        "sort" => reading(1..=1, |args| {
            let mut texts =
                args[0].items()?.iter().map(Value::text).collect::<Outcome<Vec<_>>>()?;
            texts.sort();
            Ok(Value::list(texts.into_iter().map(Data::String)))
        }),
        "tobool" => reading(1..=1, |args| Ok(Type::Bool.convert(&args[0]))),
        "tolist" => moving(1..=1, |args| Ok(Type::List(Type::Any.into()).convert(&args[0]))),
        "tomap" => moving(1..=1, |args| Ok(Type::Map(Type::Any.into()).convert(&args[0]))),
        "tonumber" => reading(1..=1, |args| Ok(Type::Number.convert(&args[0]))),
        "toset" => reading(1..=1, |args| Ok(Type::Set(Type::Any.into()).convert(&args[0]))),
        "tostring" => reading(1..=1, |args| Ok(Type::String.convert(&args[0]))),
        "transpose" => reading(1..=1, transpose),
        "values" => moving(1..=1, |args| {
            Ok(Value::sequence(
                sequence_kind(&args[0]),
                args[0].fields()?.values().cloned().collect(),
            ))
        }),
        "zipmap" => moving(2..=2, zipmap),
        _ => return None,
    })
}

/// `anytrue` looks for a true, and `alltrue` for a false. Null counts as false.
fn any_is(wanted: bool, list: &Value) -> Outcome {
    let truth = |item: &Value| if item.is_null() { Ok(false) } else { item.boolean() };
    let (mut found, mut unknowns) = (false, Vec::new());
    for item in list.items()? {
        match truth(item) {
            Ok(value) => found |= value == wanted,
            Err(unknown) => unknowns.push(unknown),
        }
    }
    match Unknown::join(&unknowns) {
        Some(unknown) if !found || unknown.fails() => Err(unknown),
        _ => Ok(Value::from(found == wanted).marked(&Marks::join(list.all_marks()))),
    }
}

fn chunklist(args: &[Value]) -> Outcome {
    let items = unify(args[0].items()?)?;
    let size = Some(args[1].natural()?).filter(|&size| size > 0).unwrap_or(usize::MAX);
    Ok(Value::list(items.chunks(size).map(|chunk| Value::list(chunk.to_vec()))))
}

fn coalesce(args: &[Value]) -> Outcome {
    let args = unify(args).unwrap_or_else(|_| args.to_vec());
    let found = args.into_iter().find(|it| !it.is_null() && it.as_str() != Some(""));
    found.ok_or_else(|| Unknown::invalid("every argument of `coalesce` is null or empty"))
}

fn coalescelist(args: &[Value]) -> Outcome {
    for list in args.iter().filter(|list| !list.is_null()) {
        if !list.ordered_items()?.is_empty() {
            return Ok(list.clone());
        }
    }
    Err(Unknown::invalid("every argument of `coalescelist` is empty"))
}

fn concat(args: &[Value]) -> Outcome {
    check_size(args)?;
    let items = args.iter().map(Value::ordered_items).collect::<Outcome<Vec<_>>>()?.concat();
    if args.iter().any(|list| list.is_sequence(SequenceKind::Tuple)) {
        return Ok(Value::tuple(items));
    }
    collect_list(&items).or_else(|_| Ok(Value::tuple(items)))
}

fn position(items: &[Value], wanted: &Value) -> Outcome<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if item.equals(wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn flatten(args: &[Value]) -> Outcome {
    /// An unknown item may be a list, so it makes the length unknown.
    fn add(list: &Value, flat: &mut Vec<Value>, marks: &mut Vec<Marks>) -> Outcome<()> {
        marks.push(list.marks.clone());
        for item in list.items()? {
            match item.data {
                Data::Sequence(..) | Data::Unknown(_) => add(item, flat, marks)?,
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
    }
    let (mut flat, mut marks) = (Vec::new(), Vec::new());
    add(&args[0], &mut flat, &mut marks)
        .map_err(|it| args[0].unknown_within().cloned().unwrap_or(it))?;
    Ok(Value::tuple(flat).marked(&Marks::join(&marks)))
}

fn lookup(args: &[Value]) -> Outcome {
    let fields = args[0].fields()?;
    match (fields.get(&*args[1].text()?), args.get(2), &args[0].data) {
        (Some(found), ..) => Ok(found.clone()),
        (None, Some(default), Data::Mapping(MappingKind::Map, _)) => {
            // The default takes the type of the map's elements.
            Ok(match fields.values().next().map(|sample| &sample.data) {
                Some(Data::String(_)) => Type::String.convert(default),
                Some(Data::Number(_)) => Type::Number.convert(default),
                Some(Data::Bool(_)) => Type::Bool.convert(default),
                _ => default.clone(),
            })
        }
        (None, Some(default), Data::Mapping(MappingKind::Object | MappingKind::Untyped, _)) => {
            Ok(default.clone())
        }
        _ => Err(lacks(&args[0], "`lookup` does not find the key".to_owned())),
    }
}

fn matchkeys(args: &[Value]) -> Outcome {
    let (values, keys) = (unify(args[0].items()?)?, args[1].items()?);
    if values.len() != keys.len() {
        return Err(Unknown::invalid("`matchkeys` is given lists of different lengths"));
    }
    let all = unify(&[keys, args[2].items()?].concat())?;
    let (keys, wanted) = all.split_at(keys.len());
    let wanted: BTreeSet<_> = wanted.iter().map(Value::sort_key).collect();
    Ok(Value::list(
        values.into_iter().zip(keys).filter(|it| wanted.contains(&it.1.sort_key())).map(|it| it.0),
    ))
}

fn merge(args: &[Value]) -> Outcome {
    check_size(args)?;
    let (mut fields, mut all_maps, mut any_object) = (Fields::new(), true, args.is_empty());
    for arg in args.iter().filter(|arg| !arg.is_null()) {
        fields.extend(arg.fields()?.clone());
        all_maps &= matches!(arg.data, Data::Mapping(MappingKind::Map, _));
        any_object |= matches!(arg.data, Data::Mapping(MappingKind::Object, _));
    }
    // Maps give a map only if their elements are of one type, which only strings are sure to be.
    let kind = match fields.values().all(|field| field.as_str().is_some()) {
        _ if any_object => MappingKind::Object,
        true if all_maps && !args.iter().any(Value::is_null) => MappingKind::Map,
        _ => MappingKind::Untyped,
    };
    Ok(Value::mapping(kind, fields))
}

/// The elements of any of the sets, kept or not by which of the sets they are in.
fn combine(args: &[Value], keep: fn(&[bool]) -> bool) -> Outcome {
    check_size(args)?;
    let sets = args.iter().map(|it| collect_set(it.items()?)).collect::<Outcome<Vec<_>>>()?;
    let mut elements: BTreeMap<_, (Value, Vec<bool>)> = BTreeMap::new();
    for (position, set) in unify(&sets)?.iter().enumerate() {
        for item in set.items()? {
            let entry = elements.entry(item.sort_key());
            entry.or_insert_with(|| (item.clone(), vec![false; args.len()])).1[position] = true;
        }
    }
    let kept = elements.into_values().filter(|(_, present)| keep(present)).map(|it| it.0);
    Ok(Value::sequence(SequenceKind::Set, kept.collect()))
}

fn setproduct(args: &[Value]) -> Outcome {
    let mut rows = vec![Vec::new()];
    for arg in args {
        let items = unify(arg.items()?)?;
        if rows.len().saturating_mul(items.len()) > MAX_ELEMENTS {
            return Err(Unknown::too_large());
        }
        let longer = |row: &Vec<Value>| {
            items.iter().map(|it| [row.clone(), vec![it.clone()]].concat()).collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    let rows: Vec<Value> = rows.into_iter().map(Value::tuple).collect();
    let any = |kind| args.iter().any(|arg| arg.is_sequence(kind));
    if any(SequenceKind::Set) {
        return collect_set(&rows);
    }
    Ok(Value::sequence(
        if any(SequenceKind::Untyped) { SequenceKind::Untyped } else { SequenceKind::List },
        rows,
    ))
}

fn transpose(args: &[Value]) -> Outcome {
    let mut swapped: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (key, list) in args[0].fields()? {
        for item in list.items()? {
            swapped.entry(item.text()?.to_string()).or_default().push(key);
        }
    }
    collect_map(&swapped.into_iter().map(|(key, list)| (key, Value::list(list))).collect())
}

fn zipmap(args: &[Value]) -> Outcome {
    let (keys, values) = (args[0].items()?, args[1].ordered_items()?);
    if keys.len() != values.len() {
        return Err(Unknown::invalid("`zipmap` is given lists of different lengths"));
    }
    let kind = if args[1].is_sequence(SequenceKind::Tuple) {
        MappingKind::Object
    } else {
        MappingKind::Map
    };
    Ok(Value::derive(&args[..1], || {
        let fields = keys
            .iter()
            .zip(values)
            .map(|(key, value)| Ok((key.text()?.to_string(), value.clone())));
        Ok(Value::mapping(kind, fields.collect::<Outcome<_>>()?))
    }))
}

/// The kind of a list of a mapping's keys or values.
fn sequence_kind(mapping: &Value) -> SequenceKind {
    match mapping.data {
        Data::Mapping(MappingKind::Map, _) => SequenceKind::List,
        _ => SequenceKind::Tuple,
    }
}

fn ordered_kind(sequence: &Value) -> SequenceKind {
    if sequence.is_sequence(SequenceKind::Tuple) { SequenceKind::Tuple } else { SequenceKind::List }
}

fn check_size(args: &[Value]) -> Outcome<()> {
    let bytes = args.iter().map(Value::bytes).fold(0, usize::saturating_add);
    if bytes > MAX_VALUE_BYTES { Err(Unknown::too_large()) } else { Ok(()) }
}
