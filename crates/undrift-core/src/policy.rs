//! AWS policy documents: their one tidy spelling, and the single permissions that they add up to.
//!
//! AWS rewrites what it is given: it reorders principals, turns an account number into its root
//! ARN, quotes booleans, and unwraps lists of one item.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::scope::is_aws_account;
use crate::{glob, value};

/// Real documents are at most 20 KB, and come to a few thousand permissions.
const MAX_PERMISSIONS: usize = 50_000;

/// One effect, for one principal, one action and one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Permission {
    pub allow: bool,
    /// Empty in an identity's own policy.
    pub principal: Target,
    pub action: Target,
    pub resource: Target,
    /// Values by operator and key, both in lower case.
    pub conditions: BTreeMap<(String, String), BTreeSet<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Only(String),
    /// `NotPrincipal`, `NotAction` or `NotResource`.
    AllBut(BTreeSet<String>),
}

/// The document in its tidy spelling, or `None` if it is not a policy.
pub(crate) fn tidy(document: &Value) -> Option<Value> {
    let mut fields = document.as_object()?.clone();
    let statements = value::items(fields.get("Statement")?).iter().map(tidy_statement);
    let mut statements: Vec<Value> = statements.collect::<Option<_>>()?;
    statements.sort_by_cached_key(Value::to_string);
    fields.insert("Statement".into(), statements.into());
    Some(fields.into())
}

/// What a tidy document permits and denies, or `None` if that is too much to list.
pub(crate) fn permissions(tidy: &Value) -> Option<BTreeSet<Permission>> {
    let mut all = BTreeSet::new();
    let mut count = 0usize;
    for statement in value::items(&tidy["Statement"]) {
        let principals = targets(statement, "Principal", principal_names);
        let actions = targets(statement, "Action", |names| strings(names).collect());
        let resources = targets(statement, "Resource", |names| strings(names).collect());
        count += principals.len().saturating_mul(actions.len()).saturating_mul(resources.len());
        if count > MAX_PERMISSIONS {
            return None;
        }
        let allow = statement["Effect"] != "Deny";
        let conditions = conditions(&statement["Condition"]);
        for principal in &principals {
            for action in &actions {
                all.extend(resources.iter().map(|resource| Permission {
                    allow,
                    principal: principal.clone(),
                    action: action.clone(),
                    resource: resource.clone(),
                    conditions: conditions.clone(),
                }));
            }
        }
    }
    Some(all)
}

/// A value that is equal for tidy documents that mean the same, however statements are cut.
pub(crate) fn meaning(tidy: &Value) -> Value {
    let Some(permissions) = permissions(tidy) else {
        return tidy.clone();
    };
    let mut lines: Vec<String> = permissions
        .into_iter()
        .map(|permission| {
            let action = format!("{:?}", permission.action).to_lowercase();
            format!(
                "{action} {:?}",
                Permission { action: Target::Only(String::new()), ..permission }
            )
        })
        .collect();
    lines.sort();
    lines.dedup();
    // The language version only decides whether `${...}` is a variable.
    let version = lines.iter().any(|line| line.contains("${")).then(|| &tidy["Version"]);
    json!([version, lines])
}

impl Permission {
    /// Whether `other` says nothing that this does not, leaving conditions aside.
    pub(crate) fn spans(&self, other: &Self) -> bool {
        self.allow == other.allow
            && self.principal.spans(&other.principal, glob::matches)
            && self.action.spans(&other.action, glob::matches_any_case)
            && self.resource.spans(&other.resource, glob::matches)
    }

    /// Whether this applies whenever `other` does, as far as conditions go.
    pub(crate) fn applies_as_often_as(&self, other: &Self) -> bool {
        self.conditions.iter().all(|(test, mine)| {
            other.conditions.get(test).is_some_and(|theirs| {
                // More values widen a positive test, and narrow a negated one.
                if test.0.contains("not") { mine.is_subset(theirs) } else { theirs.is_subset(mine) }
            })
        })
    }
}

impl Target {
    fn spans(&self, other: &Self, matches: fn(&str, &str) -> bool) -> bool {
        match (self, other) {
            (Self::Only(mine), Self::Only(theirs)) => matches(mine, theirs),
            (Self::Only(mine), Self::AllBut(_)) => mine == "*",
            (Self::AllBut(mine), Self::AllBut(theirs)) => mine.is_subset(theirs),
            (Self::AllBut(mine), Self::Only(theirs)) => {
                !mine.iter().any(|name| matches(name, theirs) || matches(theirs, name))
            }
        }
    }

    /// The one name, or `*` for all but some.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Only(name) => name,
            Self::AllBut(_) => "*",
        }
    }
}

fn tidy_statement(statement: &Value) -> Option<Value> {
    // Data protection policies have statements too, in another language.
    statement.get("Effect")?;
    let mut fields = Map::new();
    for (name, field) in statement.as_object()? {
        let tidy = match name.as_str() {
            _ if value::is_empty(field) => continue,
            "Action" | "NotAction" | "Resource" | "NotResource" => sorted(strings(field)),
            "Principal" | "NotPrincipal" => match field {
                Value::Object(_) => each_field(field, |names| sorted(strings(names).map(root_arn))),
                everyone => json!({"AWS": sorted(strings(everyone))}),
            },
            "Condition" => {
                each_field(field, |tests| each_field(tests, |values| sorted(strings(values))))
            }
            "Sid" | "Effect" => field.clone(),
            _ => return None,
        };
        fields.insert(name.clone(), tidy);
    }
    Some(fields.into())
}

fn each_field(object: &Value, tidy: impl Fn(&Value) -> Value) -> Value {
    match object {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key, tidy(field))).collect(),
        other => other.clone(),
    }
}

/// Unlike elsewhere, an empty string is a value here: a condition can test for it.
fn strings(names: &Value) -> impl Iterator<Item = String> {
    let items = names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice);
    items.iter().map(|item| value::text(item).map_or_else(|| item.to_string(), Into::into))
}

fn sorted(names: impl Iterator<Item = String>) -> Value {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn root_arn(principal: String) -> String {
    if is_aws_account(&principal) { format!("arn:aws:iam::{principal}:root") } else { principal }
}

fn targets(statement: &Value, name: &str, names: fn(&Value) -> Vec<String>) -> Vec<Target> {
    match (statement.get(name), statement.get(format!("Not{name}"))) {
        (Some(only), _) => names(only).into_iter().map(Target::Only).collect(),
        (None, Some(but)) => vec![Target::AllBut(names(but).into_iter().collect())],
        (None, None) => vec![Target::Only(String::new())],
    }
}

/// An account's root is named by its number, which is the same in every partition.
fn principal_names(principals: &Value) -> Vec<String> {
    let name = |name: String| match name.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, "root"] => account.to_owned(),
        _ => name,
    };
    principals.as_object().into_iter().flat_map(Map::values).flat_map(strings).map(name).collect()
}

fn conditions(condition: &Value) -> BTreeMap<(String, String), BTreeSet<String>> {
    let mut all = BTreeMap::new();
    for (operator, tests) in condition.as_object().into_iter().flatten() {
        for (key, values) in tests.as_object().into_iter().flatten() {
            all.insert((operator.to_lowercase(), key.to_lowercase()), strings(values).collect());
        }
    }
    all
}
