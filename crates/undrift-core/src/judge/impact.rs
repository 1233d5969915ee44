//! Applies the knowledge files' `impact` entries to each scalar that changed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Case, Verdict, is_label};
use crate::knowledge::{Entry, When};
use crate::value;

pub(super) fn judge(case: &Case<'_>, verdict: &mut Verdict) {
    for change in case.changes {
        let mut scalars: BTreeMap<_, [&Value; 2]> = BTreeMap::new();
        for (side, whole) in [&change.expected, &change.actual].into_iter().enumerate() {
            value::leaves(&change.path, whole, &mut |path, leaf| {
                scalars.entry(path.clone()).or_insert([&Value::Null; 2])[side] = leaf;
            });
        }
        // A block can matter by being there, even with nothing in it.
        if scalars.is_empty() {
            let present =
                |side: &Value| if side.is_null() { &Value::Null } else { &Value::Bool(true) };
            scalars
                .insert(change.path.clone(), [present(&change.expected), present(&change.actual)]);
        }
        for (path, [before, after]) in scalars {
            for entry in &case.facts.impact {
                // A pattern for any depth would also match a tag that happens to have such a name.
                let named = entry.paths.iter().any(|pattern| {
                    pattern.covers(&path) && !(pattern.0.starts_with("**") && is_label(&path))
                });
                if named && holds(&entry.when, before, after) {
                    verdict.add(entry.severity, entry.reason());
                }
            }
        }
    }
}

fn holds(when: &When, before: &Value, after: &Value) -> bool {
    let is_off = |value: &Value| value::is_zero(value) || value == "false";
    let among = |value: &Value, choices: &[Value]| {
        choices.iter().any(|choice| value::resembles(value, choice))
    };
    let number = |value: &Value| value::number(value).or(value::is_empty(value).then_some(0.0));
    let numbers = number(before).zip(number(after));
    match when {
        When::Changed => true,
        When::Set => is_off(before) && !is_off(after),
        When::Unset => !is_off(before) && is_off(after),
        When::Replaced => !is_off(before) && !is_off(after),
        When::Increased => numbers.is_some_and(|(before, after)| after > before),
        When::Decreased => numbers.is_some_and(|(before, after)| after < before),
        When::To(choices) => among(after, choices) && (before.is_null() || !among(before, choices)),
        When::From(choices) => among(before, choices) && !among(after, choices),
    }
}
