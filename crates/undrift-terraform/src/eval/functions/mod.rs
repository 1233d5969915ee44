//! Terraform's built-in functions. Those that are impure, or that a provider defines, are unknown.
//!
//! Each file lists its own in a `find`. A function gives [`Unknown::invalid`] only where Terraform
//! certainly fails too, and [`Unknown::because`] wherever its answer might differ from ours.

mod collections;
mod encoding;
mod files;
mod format;
mod network;
mod numbers;
mod patterns;
mod strings;
mod time;
mod yaml;

use std::ops::RangeInclusive;

pub(crate) use self::encoding::encoder;
use super::Evaluator;
use super::scope::Scope;
use super::value::{Data, Marks, Outcome, Unknown, Value};
use crate::config::syntax::{Access, Expr};

/// No upper limit on the number of arguments.
const ANY: usize = usize::MAX;

struct Function {
    arity: RangeInclusive<usize>,
    /// Whether it must see its arguments in full, or only moves their parts about.
    reads_all: bool,
    /// Is called only with a number of arguments in `arity`.
    run: fn(&[Value]) -> Outcome,
}

/// A function that reads its arguments in full: see [`Value::derive`].
fn reading(arity: RangeInclusive<usize>, run: fn(&[Value]) -> Outcome) -> Function {
    Function { arity, reads_all: true, run }
}

/// A function that passes parts of its arguments on: see [`Value::rearrange`].
fn moving(arity: RangeInclusive<usize>, run: fn(&[Value]) -> Outcome) -> Function {
    Function { arity, reads_all: false, run }
}

impl<'a> Evaluator<'a> {
    pub(super) fn call(
        &self,
        name: &str,
        arguments: &[Expr],
        expand_last: bool,
        scope: &Scope<'_, 'a>,
    ) -> Value {
        match (name, arguments, expand_last) {
            ("try", _, false) => return self.first_success(arguments, scope),
            ("can", [attempt], false) => {
                let value = self.first_success(std::slice::from_ref(attempt), scope);
                let verdict = match value.as_unknown() {
                    Some(unknown) if !unknown.fails() => return value,
                    _ => !value.fails(),
                };
                return Value::from(verdict).marked(&Marks::join(value.all_marks()));
            }
            _ => {}
        }
        let mut values: Vec<Value> = arguments.iter().map(|it| self.expr(it, scope)).collect();
        if expand_last && let Some(last) = values.pop() {
            match last.items() {
                Ok(items) => values.extend(items.iter().map(|it| it.clone().marked(&last.marks))),
                Err(unknown) => {
                    values.push(last.clone());
                    return Value::derive(&values, || Err(unknown));
                }
            }
        }
        self.spend(values.len());
        self.apply(name, &values, scope).bounded()
    }

    fn apply(&self, name: &str, values: &[Value], scope: &Scope<'_, 'a>) -> Value {
        if let Some(value) = marking(name, values) {
            return value;
        }
        if let Some(value) = self.with_files(name, values, scope) {
            self.spend_on(&value);
            return value;
        }
        let lists = [
            collections::find,
            strings::find,
            format::find,
            encoding::find,
            numbers::find,
            network::find,
            patterns::find,
            time::find,
            yaml::find,
        ];
        let Some(function) = lists.iter().find_map(|find| find(name)) else {
            // Neither variables nor state would mend this, whatever its arguments lack.
            let unknown = Unknown::because(format!("function `{name}` is not evaluated"));
            return Value::from(unknown)
                .marked(&Marks::join(values.iter().flat_map(Value::all_marks)));
        };
        if !function.arity.contains(&values.len()) {
            return Unknown::invalid(format!("`{name}` is given the wrong number of arguments"))
                .into();
        }
        if function.reads_all {
            let result = Value::derive(values, || (function.run)(values));
            values.iter().chain([&result]).for_each(|value| self.spend_on(value));
            return result;
        }
        let result = Value::rearrange(values, || (function.run)(values));
        self.spend(result.unshared_items());
        result
    }

    /// `try`. An attempt with an unknown in it might fail once that is known, so it is unknown,
    /// unless it is a plain reference that has already reached its value.
    fn first_success(&self, attempts: &[Expr], scope: &Scope<'_, 'a>) -> Value {
        let mut failures = Marks::default();
        for attempt in attempts {
            let value = self.expr(attempt, scope);
            if value.fails() {
                failures = Marks::join(value.all_marks().chain([&failures]));
                continue;
            }
            let certain = value.unknown_within().is_none() || is_plain_reference(attempt);
            let value = if certain { value } else { Value::derive(&[value], || Ok(Value::null())) };
            return value.marked(&failures);
        }
        Value::from(Unknown::invalid("every argument of `try` fails")).marked(&failures)
    }
}

fn is_plain_reference(expr: &Expr) -> bool {
    match expr {
        Expr::Name(_) => true,
        Expr::Traverse(source, accesses) => {
            is_plain_reference(source) && !accesses.iter().any(|it| matches!(it, Access::Splat(_)))
        }
        _ => false,
    }
}

/// The functions that change or read a value's marks.
fn marking(name: &str, values: &[Value]) -> Option<Value> {
    let [value] = values else { return None };
    let mut value = value.clone();
    match name {
        "sensitive" => value.marks.sensitive = true,
        "nonsensitive" => value.marks.sensitive = false,
        // What comes from state may be sensitive by the provider's schema, which is not at hand.
        "issensitive" if !value.marks.sensitive => {
            value.data = Data::Unknown(Unknown::because(
                "only a plan can tell that a value is not sensitive",
            ));
        }
        "issensitive" => value = true.into(),
        _ => return None,
    }
    Some(value)
}
