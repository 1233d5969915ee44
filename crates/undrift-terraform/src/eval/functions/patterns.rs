//! Functions that take regular expressions, which are written for Go's engine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex};

use super::strings::check_growth;
use super::{Function, reading};
use crate::eval::value::{Outcome, Unknown, Value};

/// How many compiled patterns a thread keeps. One pattern is often used for every instance.
const MAX_CACHED_PATTERNS: usize = 64;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "regex" => reading(2..=2, |args| {
            let (pattern, text) = (compile(&args[0].text()?)?, args[1].text()?);
            let found = pattern
                .captures(&text)
                .ok_or_else(|| Unknown::invalid("`regex` finds no match"))?;
            groups(&pattern, &found)
        }),
        "regexall" => reading(2..=2, |args| {
            let (pattern, text) = (compile(&args[0].text()?)?, args[1].text()?);
            check_growth(
                pattern.find_iter(&text).count(),
                pattern.captures_len() * Value::null().bytes(),
            )?;
            let found = pattern.captures_iter(&text).map(|found| groups(&pattern, &found));
            Ok(Value::list(found.collect::<Outcome<Vec<_>>>()?))
        }),
        "replace" => reading(3..=3, replace),
        _ => return None,
    })
}

fn replace(args: &[Value]) -> Outcome {
    let (text, old, new) = (args[0].text()?, args[1].text()?, args[2].text()?);
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        check_growth(text.matches(&*old).count(), new.len())?;
        return Ok(text.replace(&*old, &new).into());
    };
    let pattern = compile(pattern)?;
    check_growth(pattern.find_iter(&text).count(), new.len())?;
    check_growth(new.matches('$').count(), text.len())?;
    Ok(pattern.replace_all(&text, &*new).as_ref().into())
}

/// The match itself, a tuple of the groups, or an object of them if they have names.
fn groups(pattern: &Regex, found: &Captures<'_>) -> Outcome {
    let values =
        found.iter().skip(1).map(|group| group.map_or_else(Value::null, |it| it.as_str().into()));
    let names: Vec<String> = pattern.capture_names().flatten().map(str::to_owned).collect();
    match (found.len() - 1, names.len()) {
        (0, _) => Ok(found[0].into()),
        (_, 0) => Ok(Value::tuple(values)),
        (all, named) if all == named => Ok(Value::object(names.into_iter().zip(values))),
        _ => Err(Unknown::invalid("a pattern has both named and unnamed groups")),
    }
}

fn compile(pattern: &str) -> Outcome<Rc<Regex>> {
    thread_local! {
        static COMPILED: RefCell<HashMap<String, Option<Rc<Regex>>>> = RefCell::default();
    }
    let compiled = COMPILED.with_borrow_mut(|all| {
        if all.len() > MAX_CACHED_PATTERNS {
            all.clear();
        }
        let build = || Regex::new(&translate(pattern)).ok().map(Rc::new);
        all.entry(pattern.to_owned()).or_insert_with(build).clone()
    });
    compiled.ok_or_else(|| Unknown::because("a regular expression cannot be read"))
}

/// Respells what the two engines read differently: Go's `\d`, `\w`, `\s` and `\b` are ASCII only,
/// its classes do not nest, and a brace that starts no repetition is literal.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    // Where the members of the open class begin in `out`.
    let mut class_start = None;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (c, class_start) {
            ('\\', _) => escape(&mut rest, class_start.is_some(), &mut out),
            ('[', None) => {
                out.push('[');
                if let Some(after) = rest.strip_prefix('^') {
                    out.push('^');
                    rest = after;
                }
                class_start = Some(out.len());
            }
            ('[', Some(_)) if rest.starts_with(':') && rest.contains(":]") => {
                out.push('[');
                out.push_str(take_through(&mut rest, ":]"));
            }
            (']', Some(start)) if start < out.len() => {
                out.push(']');
                class_start = None;
            }
            ('-', Some(_)) if out.ends_with(['-', ']']) || rest.starts_with('-') => {
                out.push_str(r"\-")
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', c]),
            ('{', None) if !starts_repetition(rest) => out.push_str(r"\{"),
            _ => out.push(c),
        }
    }
    out
}

fn escape(rest: &mut &str, in_class: bool, out: &mut String) {
    let Some(c) = rest.chars().next() else { return out.push('\\') };
    *rest = &rest[c.len_utf8()..];
    match c {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        'w' => out.push_str("[0-9A-Za-z_]"),
        'W' => out.push_str("[^0-9A-Za-z_]"),
        's' => out.push_str(r"[\t\n\f\r ]"),
        'S' => out.push_str(r"[^\t\n\f\r ]"),
        'b' | 'B' if !in_class => out.push_str(&format!(r"(?-u:\{c})")),
        '<' | '>' => out.push(c),
        'Q' => out.push_str(&regex::escape(take_through(rest, r"\E").trim_end_matches(r"\E"))),
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            out.push_str(&format!(r"\{c}{}", take_through(rest, "}")))
        }
        _ => out.extend(['\\', c]),
    }
}

fn take_through<'p>(rest: &mut &'p str, end: &str) -> &'p str {
    let (taken, after) = rest.split_at(rest.find(end).map_or(rest.len(), |at| at + end.len()));
    *rest = after;
    taken
}

fn starts_repetition(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}
