//! Finds the smallest parts in which two values differ.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::Value;

use super::canonical::{Document, Place, is_azure_id};
use crate::finding::{Change, Excuse, Op};
use crate::value;

/// Fields by which an item of a list is recognised after its other fields changed.
const NAMING_FIELDS: [&str; 7] = ["name", "Sid", "id", "key", "device_name", "index_name", "uri"];

/// Past this many candidate pairs, unequal items are reported as removed and added.
const MAX_PAIRINGS: usize = 10_000;

#[derive(Default)]
pub(super) struct Diff<'a> {
    pub deltas: Vec<Delta<'a>>,
    /// Values that differ in spelling alone.
    pub respelled: Vec<Excuse>,
}

/// A difference that is not yet excused or masked.
pub(super) struct Delta<'a> {
    pub place: Place<'a>,
    pub expected: Value,
    pub actual: Value,
}

impl Delta<'_> {
    pub(super) fn change(&self) -> Change {
        let absent = |value: &Value| value.is_null() || (!self.place.in_map && value == "");
        let op = match (absent(&self.expected), absent(&self.actual)) {
            (true, _) => Op::Added,
            (_, true) => Op::Removed,
            _ => Op::Modified,
        };
        let (expected, actual) = (self.expected.clone(), self.actual.clone());
        Change { path: self.place.path.clone(), op, expected, actual, sensitive: false }
    }
}

impl<'a> Diff<'a> {
    pub(super) fn walk(&mut self, place: &Place<'a>, expected: &Value, actual: &Value) {
        if expected == actual {
            return;
        }
        // Where one side has nothing, the other's entries or items are listed one by one.
        let one_sided = !place.is_json() && (expected.is_null() || actual.is_null());
        let both = |is: fn(&Value) -> bool| {
            (is(expected) && is(actual)) || (one_sided && (is(expected) || is(actual)))
        };
        if value::is_empty(expected) && value::is_empty(actual) && same(place, expected, actual) {
            self.respell(place, "empty-value", "Null, absent and empty are the same");
        } else if both(Value::is_object) {
            let sides = [expected, actual].into_iter().filter_map(Value::as_object);
            for name in sides.flat_map(|fields| fields.keys()).collect::<BTreeSet<_>>() {
                self.walk(&place.field(name), &expected[name], &actual[name]);
            }
        } else if both(Value::is_array) {
            self.lists(place, value::items(expected), value::items(actual));
        } else {
            self.scalars(place, expected, actual);
        }
    }

    fn scalars(&mut self, place: &Place<'a>, expected: &Value, actual: &Value) {
        let documents = (place.document(expected), place.document(actual));
        if same(place, expected, actual) {
            let (rule, reason) = match (place.spelling(), documents.1) {
                (Some(entry), _) => (entry.name.as_str(), entry.reason.as_str()),
                (_, Some(Document::Policy(_))) => ("policy-spelling", "It permits the same"),
                (_, Some(Document::Json(_))) => ("json-spelling", "It is the same JSON"),
                _ if actual.as_str().is_some_and(is_azure_id) => {
                    ("azure-id-case", "Azure ids ignore case")
                }
                _ => ("number-spelling", "It is the same number or address range"),
            };
            return self.respell(place, rule, reason);
        }
        let found = self.deltas.len();
        let shown = |document: Option<Document>, raw: &Value| {
            document.map_or_else(|| raw.clone(), Document::into_value)
        };
        let both = documents.0.is_some() && documents.1.is_some();
        let (expected, actual) = (shown(documents.0, expected), shown(documents.1, actual));
        if both {
            self.walk(&place.embedded(), &expected, &actual);
        }
        // JSON can differ in ways that the walk cannot point at, such as null against absent.
        if self.deltas.len() == found {
            self.deltas.push(Delta { place: place.clone(), expected, actual });
        }
    }

    fn lists(&mut self, place: &Place<'a>, expected: &[Value], actual: &[Value]) {
        let Matching { equal, mut removed, mut added } = Matching::new(place, expected, actual);
        if !equal.is_sorted_by_key(|(_, to)| to) && !place.is_unordered() {
            let (expected, actual) = (expected.into(), actual.into());
            return self.deltas.push(Delta { place: place.clone(), expected, actual });
        }
        if removed.is_empty() && added.is_empty() && equal.iter().any(|(from, to)| from != to) {
            match place.unordered_by() {
                Some(entry) => self.respell(place, &entry.name, &entry.reason),
                None => self.respell(place, "set-order", "A set has no order"),
            }
        }
        let changed = pair(place, (expected, &mut removed), (actual, &mut added));
        for (from, to) in equal.into_iter().chain(changed) {
            self.walk(&place.item(to), &expected[from], &actual[to]);
        }
        // A nameless item has no path of its own that would hold from run to run.
        let whole = |item: &Value| if place.is_json() { item.clone() } else { value::pruned(item) };
        let removed = removed.into_iter().map(|at| (whole(&expected[at]), Value::Null));
        let added = added.into_iter().map(|at| (Value::Null, whole(&actual[at])));
        self.deltas.extend(removed.chain(added).map(|(expected, actual)| Delta {
            place: place.clone(),
            expected,
            actual,
        }));
    }

    fn respell(&mut self, place: &Place<'a>, rule: &str, reason: &str) {
        self.respelled.push(Excuse::new(place.path.clone(), rule, reason));
    }
}

pub(super) fn same(place: &Place<'_>, a: &Value, b: &Value) -> bool {
    a == b || place.canonical(a) == place.canonical(b)
}

/// The positions of the items that two lists share, and of those that they do not.
struct Matching {
    equal: Vec<(usize, usize)>,
    removed: Vec<usize>,
    added: Vec<usize>,
}

impl Matching {
    fn new(place: &Place<'_>, expected: &[Value], actual: &[Value]) -> Self {
        let item = place.item(0);
        let print = |value: &Value| item.canonical(value).to_string();
        let mut unmatched: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (at, value) in actual.iter().enumerate() {
            unmatched.entry(print(value)).or_default().push_back(at);
        }
        let (mut equal, mut removed) = (Vec::new(), Vec::new());
        for (at, value) in expected.iter().enumerate() {
            match unmatched.get_mut(&print(value)).and_then(VecDeque::pop_front) {
                Some(to) => equal.push((at, to)),
                None => removed.push(at),
            }
        }
        let mut added: Vec<usize> = unmatched.into_values().flatten().collect();
        added.sort_unstable();
        Self { equal, removed, added }
    }
}

/// Takes out of `removed` and `added` the pairs that look like one item that changed. This is a
/// guess, but it only decides how a difference is shown, never whether there is one.
fn pair(
    place: &Place<'_>,
    (expected, removed): (&[Value], &mut Vec<usize>),
    (actual, added): (&[Value], &mut Vec<usize>),
) -> Vec<(usize, usize)> {
    if removed.len().saturating_mul(added.len()) > MAX_PAIRINGS {
        return Vec::new();
    }
    let only = expected.len() == 1 && actual.len() == 1;
    let mut candidates = Vec::new();
    for &from in removed.iter() {
        for &to in added.iter() {
            let likeness = match (&expected[from], &actual[to]) {
                (Value::Object(_), Value::Object(_)) if only => 1.0,
                (a @ Value::Object(_), b @ Value::Object(_)) => likeness(a, b),
                _ => f64::from(from == to && !place.is_unordered() && !place.is_json()),
            };
            if likeness >= 0.5 {
                candidates.push((likeness, from, to));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut pairs = Vec::new();
    for (_, from, to) in candidates {
        if removed.contains(&from) && added.contains(&to) {
            removed.retain(|at| *at != from);
            added.retain(|at| *at != to);
            pairs.push((from, to));
        }
    }
    pairs
}

/// 2 for objects of one name, 0 for different names, else the share of set fields that agree.
fn likeness(a: &Value, b: &Value) -> f64 {
    let named = |name: &&str| !value::is_empty(&a[name]) && !value::is_empty(&b[name]);
    if let Some(name) = NAMING_FIELDS.into_iter().find(named) {
        return if a[name] == b[name] { 2.0 } else { 0.0 };
    }
    let sides = [a, b].into_iter().filter_map(Value::as_object);
    let set: BTreeSet<&String> =
        sides.flatten().filter(|(_, field)| !value::is_zero(field)).map(|(name, _)| name).collect();
    set.iter().filter(|name| a[name] == b[name]).count() as f64 / set.len().max(1) as f64
}
