//! Flattens parameters and attribute values, so that an API's spelling can meet Terraform's.

use serde_json::Value;
use undrift_core::compare::MASK;

/// Levels followed in one value, those of JSON inside its strings included.
const MAX_DEPTH: usize = 32;

/// Objects that spell a map's entry as two fields: `{"key": "team", "value": "growth"}`.
const PAIR_NAMES: &[&str] =
    &["key", "tagkey", "name", "attribute", "attributename", "parametername"];
const PAIR_VALUES: &[&str] = &["value", "tagvalue", "attributevalue", "parametervalue"];

/// One scalar, with the keys that lead to it.
#[derive(Clone)]
pub(crate) struct Leaf {
    /// Each one [`squeezed`].
    pub keys: Vec<String>,
    /// In its [`canonical`] spelling.
    pub value: String,
    /// Which element of an outermost list holds it: one rule of several, or one tag.
    entry: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Leaves {
    pub all: Vec<Leaf>,
    entries: usize,
}

impl Leaves {
    pub(crate) fn of(key: &str, value: &Value) -> Self {
        let mut leaves = Self::default();
        leaves.add(key, value);
        leaves
    }

    pub(crate) fn add(&mut self, key: &str, value: &Value) {
        self.walk(&mut vec![squeezed(key)], value, None, 0);
    }

    /// Whether one entry has all of these, as values or as keys. A call that opens port 22 to the
    /// office and 443 to the world does not hold "22 to the world".
    pub(crate) fn hold_together(&self, marks: &[String]) -> bool {
        let holders = |mark: &String| {
            let key = squeezed(mark);
            let holds = |leaf: &&Leaf| {
                same(&leaf.value, mark) || (!key.is_empty() && leaf.keys.last() == Some(&key))
            };
            self.all.iter().filter(holds).map(|leaf| leaf.entry).collect::<Vec<_>>()
        };
        let mut entries: Option<Vec<Option<usize>>> = None;
        for mut found in marks.iter().map(holders).filter(|found| !found.contains(&None)) {
            found.retain(|entry| entries.as_ref().is_none_or(|before| before.contains(entry)));
            entries = Some(found);
        }
        entries.is_none_or(|entries| !entries.is_empty())
    }

    /// Whether one entry has a leaf for each pattern. A pattern is `VALUE` or `key=VALUE`.
    pub(crate) fn hold_in_fields(&self, patterns: &[String]) -> bool {
        let fits = |leaf: &Leaf, pattern: &String| match pattern.split_once('=') {
            Some((key, value)) => {
                leaf.keys.contains(&squeezed(key)) && same(&leaf.value, &canonical(value))
            }
            None => same(&leaf.value, &canonical(pattern)),
        };
        let mut starts =
            self.all.iter().filter(|leaf| patterns.first().is_some_and(|it| fits(leaf, it)));
        starts.any(|start| {
            let near = |leaf: &Leaf| {
                start.entry.is_none() || leaf.entry.is_none() || leaf.entry == start.entry
            };
            patterns
                .iter()
                .all(|pattern| self.all.iter().any(|leaf| near(leaf) && fits(leaf, pattern)))
        })
    }

    /// The leaves under a key with one of these names, or else under a key that contains one:
    /// `instance_class` is sent as `dBInstanceClass`.
    pub(crate) fn under(&self, names: &[&str]) -> Vec<&Leaf> {
        let find = |fits: fn(&str, &str) -> bool| -> Vec<&Leaf> {
            let fitting = |key: &String| names.iter().any(|name| fits(key, name));
            self.all.iter().filter(|leaf| leaf.keys.iter().any(fitting)).collect()
        };
        let exact = find(|key, name| !name.is_empty() && stem(key) == name);
        if exact.is_empty() {
            find(|key, name| name.len() >= 5 && key.contains(name))
        } else {
            exact
        }
    }

    fn walk(&mut self, keys: &mut Vec<String>, value: &Value, entry: Option<usize>, depth: usize) {
        match value {
            _ if depth > MAX_DEPTH => {}
            Value::Null => {}
            Value::Array(items) => {
                for item in items {
                    let own = entry.or_else(|| {
                        self.entries += usize::from(item.is_object());
                        item.is_object().then_some(self.entries)
                    });
                    self.walk(keys, item, own, depth + 1);
                }
            }
            Value::Object(fields) => {
                let pair_name = fields.iter().find_map(|(key, value)| {
                    value
                        .as_str()
                        .filter(|_| PAIR_NAMES.iter().any(|it| it.eq_ignore_ascii_case(key)))
                });
                for (key, field) in fields {
                    let key = squeezed(key);
                    let name = pair_name.filter(|_| PAIR_VALUES.contains(&key.as_str()));
                    keys.push(name.map_or(key, squeezed));
                    self.walk(keys, field, entry, depth + 1);
                    keys.pop();
                }
            }
            // Google names a field in the mask and leaves it out of the body to clear it.
            Value::String(mask) if keys.last().is_some_and(|key| key == "updatemask") => {
                for field in mask.split(',') {
                    let keys = field.split('.').map(squeezed).collect();
                    self.all.push(Leaf { keys, value: String::new(), entry: None });
                }
            }
            Value::String(text) if text == MASK => {}
            Value::String(text) => {
                let is_json = text.trim_start().starts_with(['{', '[']);
                match is_json.then(|| serde_json::from_str(text).ok()).flatten() {
                    Some(document) => self.walk(keys, &document, entry, depth + 1),
                    None => self.push(keys, text, entry),
                }
            }
            // Tools that pass a log through floating point write port 22 as `22.0`.
            Value::Bool(_) | Value::Number(_) => {
                self.push(keys, value.to_string().trim_end_matches(".0"), entry)
            }
        }
    }

    fn push(&mut self, keys: &[String], text: &str, entry: Option<usize>) {
        let value = match (keys.last().is_some_and(|key| key.ends_with("protocol")), text) {
            (true, "6") => "tcp".to_owned(),
            (true, "17") => "udp".to_owned(),
            (true, "1") => "icmp".to_owned(),
            (true, "all") => "-1".to_owned(),
            _ => canonical(text),
        };
        self.all.push(Leaf { keys: keys.to_vec(), value, entry });
    }
}

impl Leaf {
    /// The innermost key that says what the value is about.
    pub(crate) fn field(&self) -> &str {
        self.keys.iter().rev().map(|key| stem(key)).find(|key| !key.is_empty()).unwrap_or_default()
    }

    pub(crate) fn is_switch(&self) -> bool {
        matches!(self.value.as_str(), "true" | "false")
    }

    /// Whether it is one of the ways to say "nothing" or "off".
    pub(crate) fn is_zero(&self) -> bool {
        matches!(self.value.as_str(), "" | "0" | "false")
    }
}

/// A name without case or punctuation, so that `from_port` equals `fromPort`.
pub(crate) fn squeezed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A squeezed key without the words that only say that it is a switch.
pub(crate) fn stem(key: &str) -> &str {
    key.trim_end_matches("enabled").trim_start_matches("enable")
}

pub(crate) fn canonical(text: &str) -> String {
    let lower = text.trim().to_lowercase();
    match lower.as_str() {
        "enabled" | "on" => "true".to_owned(),
        "disabled" | "suspended" | "off" => "false".to_owned(),
        // A protobuf duration, where Terraform has a number of seconds.
        _ => match lower.strip_suffix('s').filter(|seconds| seconds.parse::<u64>().is_ok()) {
            Some(seconds) => seconds.to_owned(),
            None => lower,
        },
    }
}

/// Whether two canonical values are equal, or one is an ARN or link that ends in the other.
pub(crate) fn same(a: &str, b: &str) -> bool {
    let ends = |long: &str, short: &str| {
        ["arn:", "https://", "projects/"].iter().any(|start| long.starts_with(start))
            && !short.is_empty()
            && long.strip_suffix(short).is_some_and(|rest| rest.ends_with('/'))
    };
    a == b || ends(a, b) || ends(b, a)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_must_meet_in_one_entry() {
        let rules = json!({"groupId": "sg-1", "items": [
            {"ipProtocol": "6", "fromPort": 22, "ranges": [{"cidr": "10.0.0.0/8"}]},
            {"ipProtocol": "tcp", "fromPort": 443.0, "ranges": [{"cidr": "0.0.0.0/0"}]},
        ]});
        let holds =
            |marks: [&str; 3]| Leaves::of("", &rules).hold_together(&marks.map(String::from));
        assert!(holds(["tcp", "22", "10.0.0.0/8"]) && holds(["sg-1", "443", "0.0.0.0/0"]));
        assert!(!holds(["tcp", "22", "0.0.0.0/0"]) && !holds(["sg-2", "22", "10.0.0.0/8"]));
    }
}
