//! Rebuilds nested values from the flat keys of Terraform 0.11, without a schema.

use std::collections::BTreeMap;

use serde_json::Value;

/// Below this depth, what remains of a key is kept whole.
const MAX_DEPTH: usize = 32;

/// What is left of each key under one prefix, with its value. The prefix itself is `None`.
type Entries<'a> = Vec<(Option<&'a str>, &'a str)>;

/// `tags.%` announces a map and `rule.#` a list or set. Every scalar stays a string.
pub(super) fn expand(flat: &BTreeMap<String, String>) -> Value {
    object(flat.iter().map(|(key, value)| (Some(key.as_str()), value.as_str())).collect(), 0)
}

fn object(entries: Entries<'_>, depth: usize) -> Value {
    group(entries).into_iter().map(|(name, entries)| (name, value(entries, depth + 1))).collect()
}

fn value(mut entries: Entries<'_>, depth: usize) -> Value {
    if let [(None, scalar)] = entries[..] {
        return scalar.into();
    }
    let has = |marker| entries.iter().any(|(key, _)| *key == Some(marker));
    let (is_map, is_list) = (has("%"), has("#"));
    entries.retain(|(key, _)| !matches!(key, None | Some("%" | "#")));
    // A set's elements are numbered by a hash, with `~` in front if they were computed.
    let position = |key: &str| key.split('.').next()?.trim_start_matches('~').parse::<i64>().ok();
    let numbered = entries.iter().all(|(key, _)| key.and_then(position).is_some());
    // State version 2 counted maps with `#` too. A map's keys may hold dots.
    if is_map || (is_list && !numbered) || depth >= MAX_DEPTH {
        entries.into_iter().filter_map(|(key, value)| Some((key?, value))).collect()
    } else if is_list {
        let mut items: Vec<_> = group(entries).into_iter().collect();
        items.sort_by_key(|(key, _)| position(key));
        items.into_iter().map(|(_, entries)| value(entries, depth + 1)).collect()
    } else {
        object(entries, depth)
    }
}

fn group(entries: Entries<'_>) -> BTreeMap<&str, Entries<'_>> {
    let mut groups = BTreeMap::<_, Entries<'_>>::new();
    for (key, value) in entries.into_iter().filter_map(|(key, value)| Some((key?, value))) {
        let (first, rest) = key.split_once('.').map_or((key, None), |(a, b)| (a, Some(b)));
        groups.entry(first).or_default().push((rest, value));
    }
    groups
}
