//! Turns the recorded and live objects into the two that are worth comparing.

use serde_json::{Map, Value};

use super::canonical::Place;
use super::{Claims, Code, Memory, Resource};
use crate::finding::Excuse;
use crate::knowledge::{Absorbed, Delegated, Entry, Superseded};
use crate::path::AttrPath;
use crate::{judge, value};

pub(super) struct Prepared {
    pub expected: Value,
    pub live: Value,
    /// What state holds. `expected` differs where state has merely copied live.
    pub state: Value,
    /// Attributes whose expected value is the last run's baseline.
    pub moved: Vec<String>,
    pub excuses: Vec<Excuse>,
}

pub(super) fn prepare(resource: Resource<'_>, claims: &Claims, memory: Memory<'_>) -> Prepared {
    let (mut expected, mut live) = (resource.recorded.clone(), resource.live.clone());
    let mut excuses = Vec::new();
    for entry in &resource.facts.superseded {
        let mut supersede = Supersede { entry, excuses: &mut excuses };
        supersede.within(&AttrPath::default(), &mut expected, &mut live);
    }

    let state = expected.clone();
    let root = Place::root(resource.facts, resource.schema.map(|schema| &schema.block));
    for entry in &resource.facts.delegated {
        for name in entry.paths.iter().map(|path| path.0.as_str()) {
            let stands_out = |value: &Value| stands_out(resource, entry, name, value);
            if !stands_out(&expected[name]) || !is_undeclared(resource, claims, entry, name) {
                continue;
            }
            expected[name] = if stands_out(&live[name]) {
                // What the cloud put in a list stays expected, such as an ACL's grant to the owner.
                let items = expected[name]
                    .as_array()
                    .map(|items| items.iter().filter(|item| !stands_out(item)));
                items.map_or(Value::Null, |items| items.cloned().collect())
            } else {
                let reason = "State held a value that nothing declares, and it is gone";
                excuses.push(Excuse::new(
                    AttrPath::attribute(name),
                    "undeclared-value-gone",
                    reason,
                ));
                live[name].clone()
            };
        }
    }
    memory.restore(resource, &root, &mut expected, &live);
    memory.restore_applied(resource, &root, &mut expected);
    let moved = memory.restore_baseline(resource, &mut expected, &live);
    Prepared { expected, live, state, moved, excuses }
}

/// Whether a value is one that the cloud would not have put there by itself.
fn stands_out(resource: Resource<'_>, entry: &Delegated, name: &str, value: &Value) -> bool {
    match entry.absorbed {
        None => false,
        Some(Absorbed::Any) => {
            let mut is_set = false;
            value::leaves(&AttrPath::default(), value, &mut |_, leaf| {
                is_set |= !value::is_zero(leaf)
            });
            is_set
        }
        Some(Absorbed::Exposing) => judge::exposes(resource.facts, resource.scope, name, value),
    }
}

/// Whether nothing declares what state holds, so that it is some refresh's copy and no sign of intent.
fn is_undeclared(resource: Resource<'_>, claims: &Claims, entry: &Delegated, name: &str) -> bool {
    let code = resource.code;
    let could_be_dynamic =
        matches!(code, Code::Outline(_)) && resource.recorded[name][0].is_object();
    // One argument may set another's value, as `acl` does the grants.
    let is_written = entry.paths.iter().any(|path| code.sets(&AttrPath::attribute(&path.0)));
    code.arguments().is_some()
        && !could_be_dynamic
        && !is_written
        && !claims.delegates(entry, resource, None)
}

/// Puts the whole of a map (`tags_all`) under the name that the user knows (`tags`).
///
/// A shared provider process has no default tags, so in its answer `tags` gains them. The whole map
/// is the same either way.
struct Supersede<'a> {
    entry: &'a Superseded,
    excuses: &'a mut Vec<Excuse>,
}

impl Supersede<'_> {
    fn within(&mut self, path: &AttrPath, expected: &mut Value, live: &mut Value) {
        match (expected, live) {
            (Value::Array(expected), Value::Array(live)) => {
                let mut spare = (Value::Object(Map::new()), Value::Object(Map::new()));
                for at in 0..expected.len().max(live.len()) {
                    let pair = (expected.get_mut(at), live.get_mut(at));
                    let pair = (pair.0.unwrap_or(&mut spare.0), pair.1.unwrap_or(&mut spare.1));
                    self.within(&path.index(at), pair.0, pair.1);
                }
            }
            (Value::Object(expected), Value::Object(live)) => {
                if expected.contains_key(&self.entry.by) || live.contains_key(&self.entry.by) {
                    self.merge(path, expected, live);
                }
                for (name, field) in expected {
                    if let Some(other) = live.get_mut(name).filter(|other| other.is_array()) {
                        self.within(&path.key(name), field, other);
                    }
                }
            }
            _ => {}
        }
    }

    fn merge(
        &mut self,
        path: &AttrPath,
        expected: &mut Map<String, Value>,
        live: &mut Map<String, Value>,
    ) {
        let entry = self.entry;
        let mut names = expected.keys().chain(live.keys());
        let Some(name) = names.find(|name| entry.names(&path.key(name))).cloned() else {
            return;
        };
        let take = |side: &mut Map<String, Value>| {
            let mut map = |name: &str| side.remove(name).unwrap_or_default();
            (
                map(&name),
                map(&entry.by),
                entry.also.iter().map(|name| map(name)).collect::<Vec<_>>(),
            )
        };
        let (recorded, answer) = (take(expected), take(live));
        let entries = |map: &Value| map.as_object().cloned().unwrap_or_default();

        let mut whole_expected = entries(&recorded.0);
        whole_expected.extend(entries(&recorded.1));
        // Google keeps a removed label's key in `labels`, so there only the whole map counts.
        let mut whole_live = entries(&answer.0);
        whole_live.retain(|key, _| recorded.1.get(key).is_none());
        whole_live.extend(entries(&answer.1));
        if recorded.1 == answer.1 {
            whole_live
                .extend(entries(&answer.0).into_iter().filter(|(_, tag)| !value::is_empty(tag)));
        }

        if recorded != answer && whole_expected == whole_live {
            self.excuses.push(Excuse::new(path.key(&name), &entry.name, &entry.reason));
        }
        for (side, whole) in [(expected, whole_expected), (live, whole_live)] {
            side.insert(name.clone(), whole.into());
        }
    }
}
