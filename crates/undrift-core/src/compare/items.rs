//! Breaks lists of rules, routes and policies into single items, each with a key made from its
//! content. One block with three sources and three standalone rules then come out the same.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde_json::{Map, Value, json};

use super::canonical;
use crate::declared::Declared;
use crate::knowledge::{Children, Dialect, Source};
use crate::value;

/// Items by key. Each is shaped like an element of the parent's list.
pub(super) type Items = BTreeMap<String, Value>;

/// The items that `elements` of a parent's list come to. `parent` is that parent's id.
pub(super) fn split(family: &Children, elements: &[Value], parent: &str) -> Items {
    let mut items = Items::new();
    for element in elements {
        for item in singles(family, element) {
            let mut names = family.key.iter().chain(&family.split).peekable();
            // An empty block, such as `inline_policy {}`, declares that there are none.
            if names.peek().is_none() || names.any(|name| !value::is_empty(&item[name])) {
                items.insert(key(family, &item, parent), item);
            }
        }
    }
    items
}

fn singles(family: &Children, element: &Value) -> Vec<Value> {
    let Some(fields) = element.as_object().filter(|_| !family.split.is_empty()) else {
        return value::items(element).to_vec();
    };
    let mut common = fields.clone();
    common.retain(|name, _| !family.split.contains(name));
    let mut singles = Vec::new();
    for name in &family.split {
        let field = &element[name];
        for one in value::items(field).iter().filter(|one| !is_unset(one)) {
            let mut single = common.clone();
            single.insert(name.clone(), if field.is_array() { json!([one]) } else { one.clone() });
            singles.push(single.into());
        }
    }
    singles
}

fn key(family: &Children, item: &Value, parent: &str) -> String {
    let mut fields = Map::new();
    if family.scalar {
        fields.insert("value".into(), key_part(item));
    }
    for name in family.key.iter().chain(&family.split) {
        fields.insert(name.clone(), key_part(&item[name]));
    }
    fields.retain(|_, part| !is_unset(part));
    if family.dialect == Some(Dialect::AwsSecurityRule) {
        normalise_security_rule(&mut fields, parent);
    }
    let key = Value::from(fields).to_string();
    if family.dialect == Some(Dialect::CaseInsensitive) { key.to_lowercase() } else { key }
}

/// Code, state and the API disagree on numbers against strings, and on lists of one.
fn key_part(part: &Value) -> Value {
    match part {
        Value::Array(items) if items.len() == 1 => key_part(&items[0]),
        Value::Array(items) => {
            let mut parts: Vec<Value> = items.iter().map(key_part).collect();
            parts.sort_by_cached_key(Value::to_string);
            parts.into()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name, key_part(field)))
            .filter(|(_, field)| !is_unset(field))
            .collect(),
        Value::Number(number) => number.as_f64().map(|number| number.to_string()).into(),
        Value::String(text) => match text.parse::<IpNet>() {
            Ok(range) => range.trunc().to_string().into(),
            Err(_) => canonical::spelling_of(part),
        },
        Value::Bool(flag) => flag.to_string().into(),
        Value::Null => Value::Null,
    }
}

fn is_unset(part: &Value) -> bool {
    value::is_zero(part) || part == "0" || part == "false"
}

/// EC2 takes a protocol by name or number, drops the ports of those that have none, and names a
/// group with or without its account. A rule about the group itself reads back as `self`.
fn normalise_security_rule(fields: &mut Map<String, Value>, parent: &str) {
    let protocol = protocol_name(fields.get("protocol").and_then(Value::as_str).unwrap_or("0"));
    if !matches!(protocol.as_str(), "tcp" | "udp" | "icmp" | "icmpv6") {
        fields.retain(|name, _| !name.ends_with("_port"));
    }
    fields.insert("protocol".into(), protocol.into());
    if let Some(Value::String(group)) = fields.remove("security_groups") {
        match group.rsplit('/').next().unwrap_or_default() {
            id if id == parent => fields.insert("self".into(), "true".into()),
            id => fields.insert("security_groups".into(), id.into()),
        };
    }
}

/// The usual name of an IP protocol, and `all` for the ways to say "any".
pub(crate) fn protocol_name(protocol: &str) -> String {
    match protocol.to_lowercase().as_str() {
        "-1" | "*" | "any" | "" => "all",
        "1" => "icmp",
        "6" => "tcp",
        "17" => "udp",
        "58" => "icmpv6",
        other => other,
    }
    .to_owned()
}

/// The elements that an instance of `source` declares, shaped like the parent's own.
pub(super) fn elements_of(family: &Children, source: &Source, attributes: &Value) -> Vec<Value> {
    if !source.implies.is_empty() {
        return source.implies.clone();
    }
    let elements = match &source.items {
        Some(path) => value::select(attributes, path),
        None => vec![attributes.clone()],
    };
    if family.scalar {
        return elements;
    }
    let field = |element: &Value, name: &String| {
        Value::from(value::select(element, source.fields.get(name).unwrap_or(name)))
    };
    let names = || family.key.iter().chain(&family.split);
    elements
        .iter()
        .map(|element| names().map(|name| (name, field(element, name))).collect())
        .collect()
}

/// Like [`elements_of`], from code. `None` if a part that matters could not be evaluated.
pub(super) fn declared_elements(
    family: &Children,
    source: &Source,
    code: &Declared,
) -> Option<Vec<Value>> {
    let names = family.key.iter().chain(&family.split);
    let needed: Vec<&String> = match &source.items {
        Some(path) => vec![path],
        None => names.map(|name| source.fields.get(name).unwrap_or(name)).collect(),
    };
    let roots = needed.into_iter().filter_map(|path| path.split('.').next());
    let known = roots.map(|root| Some((root, code.field(root).known().ok()?)));
    Some(elements_of(family, source, &known.collect::<Option<Value>>()?))
}

/// The elements that a parent's own blocks declare, and whether those are all of them.
pub(super) fn inline_elements(family: &Children, blocks: &Declared) -> (Vec<Value>, bool) {
    let blocks = match blocks {
        Declared::Unknown(_) => return (Vec::new(), false),
        Declared::List(blocks) => blocks.as_slice(),
        none if none.is_null() => &[],
        one => std::slice::from_ref(one),
    };
    let element = |block: &Declared| match block {
        Declared::Object(fields) => {
            let mut element = Map::new();
            for (name, field) in fields {
                match field.known() {
                    Ok(known) => element.insert(name.clone(), known),
                    Err(_) if family.key.contains(name) || family.split.contains(name) => {
                        return None;
                    }
                    Err(_) => None,
                };
            }
            Some(element.into())
        }
        scalar => scalar.known().ok(),
    };
    let elements: Vec<Value> = blocks.iter().filter_map(element).collect();
    let complete = elements.len() == blocks.len();
    (elements, complete)
}
