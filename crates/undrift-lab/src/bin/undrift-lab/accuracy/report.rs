//! What each tool said, reduced to one form so that one rule can credit them all.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reports(pub(super) Vec<Report>);

/// One finding, or one resource of a plan.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) address: String,
    /// `deleted`, or `PATH: OLD -> NEW` for each part that differs.
    pub(super) lines: Vec<String>,
    /// OpenTofu gives none.
    pub(super) severity: Option<String>,
}

impl Reports {
    /// Every finding is a report, whatever it holds.
    pub(super) fn of_findings(findings: &[Value]) -> Self {
        let report = |finding: &Value| {
            let mut lines = Vec::new();
            if finding["kind"] == "deleted" {
                lines.push(DELETED.into());
            }
            for change in items(&finding["changes"]) {
                let path = items(&change["path"]).iter().map(plain).collect::<Vec<_>>().join(".");
                let count = lines.len();
                differences(
                    &path,
                    &change["expected"],
                    &change["actual"],
                    &Value::Null,
                    &mut lines,
                );
                if lines.len() == count {
                    lines.push(format!("{path}: {} -> {}", change["expected"], change["actual"]));
                }
            }
            let severity = Some(plain(&finding["severity"]));
            Report { address: plain(&finding["address"]), lines, severity }
        };
        Self(findings.iter().map(report).collect())
    }

    /// What the plans propose to do. They would create what is gone.
    pub(super) fn of_plans(plans: &[Value]) -> Self {
        Self::of_entries(plans, "resource_changes", "create", ["after", "before"])
    }

    pub(super) fn of_refreshes(plans: &[Value]) -> Self {
        Self::of_entries(plans, "resource_drift", "delete", ["before", "after"])
    }

    /// An entry in which nothing known differs is no report, which favours OpenTofu.
    fn of_entries(plans: &[Value], list: &str, gone: &str, [expected, live]: [&str; 2]) -> Self {
        let report = |entry: &Value| {
            let (change, mut lines) = (&entry["change"], Vec::new());
            if items(&change["actions"]) == [gone] {
                lines.push(DELETED.into());
            } else {
                let unknown = &change["after_unknown"];
                differences("", &change[expected], &change[live], unknown, &mut lines);
            }
            (!lines.is_empty()).then(|| Report {
                address: plain(&entry["address"]),
                lines,
                severity: None,
            })
        };
        let entries = plans.iter().flat_map(|plan| items(&plan[list]));
        Self(entries.filter(|entry| entry["mode"] == "managed").filter_map(report).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

const DELETED: &str = "deleted";

impl Report {
    /// Whether a line holds these words whole, in any case.
    pub(super) fn says(&self, words: &str) -> bool {
        let words = words.to_lowercase();
        self.lines.iter().map(|line| line.to_lowercase()).any(|line| {
            line.match_indices(&words).any(|(start, _)| {
                !line[..start].ends_with(char::is_alphanumeric)
                    && !line[start + words.len()..].starts_with(char::is_alphanumeric)
            })
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = self.severity.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        writeln!(f, "    {}{severity}", self.address)?;
        self.lines.iter().try_for_each(|line| writeln!(f, "      {line}"))
    }
}

impl fmt::Display for Reports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|report| report.fmt(f))
    }
}

/// Describes only the parts that differ, so that no tool earns credit by printing a whole resource.
/// Null equals empty, JSON in strings is parsed, and lists are compared as sets.
fn differences(path: &str, old: &Value, new: &Value, unknown: &Value, lines: &mut Vec<String>) {
    let (old, new) = (&parsed(old), &parsed(new));
    if old == new || *unknown == true || is_empty(old) && is_empty(new) {
        return;
    }
    match (old, new) {
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                differences(&path, &old[key], &new[key], &unknown[key], lines);
            }
        }
        (Value::Array(left), Value::Array(right)) => {
            if let ([left], [right]) = (left.as_slice(), right.as_slice()) {
                return differences(path, left, right, &unknown[0], lines);
            }
            let removed = left.iter().filter(|item| !right.contains(item));
            lines.extend(removed.map(|item| format!("{path}: {item} -> null")));
            let added = right.iter().filter(|item| !left.contains(item));
            lines.extend(added.map(|item| format!("{path}: null -> {item}")));
        }
        _ => lines.push(format!("{path}: {old} -> {new}")),
    }
}

fn parsed(value: &Value) -> Value {
    let document = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    document.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(actions: &[&str], before: &Value, after: &Value, unknown: &Value) -> Reports {
        let change = json!({ "actions": actions, "before": before, "after": after, "after_unknown": unknown });
        let entry = json!({ "address": "a.b", "mode": "managed", "change": change });
        Reports::of_plans(&[json!({ "resource_changes": [entry] })])
    }

    #[test]
    fn only_the_parts_that_differ_earn_credit() {
        let finding = json!({ "address": "a.b", "kind": "changed", "changes": [{
            "path": ["ingress"], "expected": [{ "port": 443 }], "actual": [{ "port": 443 }, { "port": 2222 }],
        }] });
        let report = &Reports::of_findings(&[finding]).0[0];
        assert!(report.says("2222") && report.says("Ingress"));
        assert!(!report.says("443") && !report.says("22") && !report.says(DELETED));
    }

    #[test]
    fn a_masked_change_still_names_its_path() {
        let change = json!({ "path": ["variables", "TOKEN"], "expected": null, "actual": null });
        assert!(Reports::of_findings(&[json!({ "changes": [change] })]).0[0].says("TOKEN"));
    }

    #[test]
    fn a_plan_is_not_blamed_for_spelling_or_unknown_values() {
        let before = json!({ "tags": {}, "policy": r#"{ "a": 1 }"#, "arn": "x" });
        let after = json!({ "tags": null, "policy": r#"{"a":1}"# });
        assert!(plan(&["update"], &before, &after, &json!({ "arn": true })).is_empty());
        assert!(plan(&["update"], &before, &after, &json!({})).0[0].says("arn"));
    }

    #[test]
    fn a_planned_creation_reports_a_deletion() {
        assert!(plan(&["create"], &Value::Null, &json!({}), &json!({})).0[0].says(DELETED));
    }
}
