//! Functions on numbers.

use super::{ANY, Function, reading};
use crate::eval::value::{Number, Outcome, Unknown, Value};

/// Terraform's own limit on the length of a `range`.
const MAX_RANGE: usize = 1024;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "abs" => reading(1..=1, |args| args[0].number().map(|it| it.max(it.negate()).into())),
        "ceil" => reading(1..=1, |args| Ok(args[0].number()?.negate().floor().negate().into())),
        "floor" => reading(1..=1, |args| Ok(args[0].number()?.floor().into())),
        "log" => reading(2..=2, |args| with_floats(args, |number, base| number.ln() / base.ln())),
        "max" => reading(1..=ANY, |args| fold(args, |a, b| Ok(a.max(b)))),
        "min" => reading(1..=ANY, |args| fold(args, |a, b| Ok(a.min(b)))),
        "parseint" => reading(2..=2, parseint),
        "pow" => reading(2..=2, |args| with_floats(args, f64::powf)),
        "range" => reading(1..=3, range),
        "signum" => reading(1..=1, |args| Ok(Number::from(args[0].integer()?.signum()).into())),
        "sum" => reading(1..=1, |args| fold(args[0].items()?, Number::add)),
        _ => return None,
    })
}

fn fold(values: &[Value], combine: fn(Number, Number) -> Outcome<Number>) -> Outcome {
    let (first, rest) =
        values.split_first().ok_or_else(|| Unknown::invalid("a list of numbers is empty"))?;
    Ok(rest
        .iter()
        .try_fold(first.number()?, |so_far, next| combine(so_far, next.number()?))?
        .into())
}

/// Terraform, too, computes these two with 64-bit floats.
fn with_floats(args: &[Value], compute: fn(f64, f64) -> f64) -> Outcome {
    Ok(Number::from_f64(compute(args[0].number()?.to_f64(), args[1].number()?.to_f64()))?.into())
}

fn parseint(args: &[Value]) -> Outcome {
    let text = args[0].as_str().ok_or_else(|| args[0].is_not("a string"))?;
    let invalid = || Unknown::invalid("`parseint` is not given a number in that base");
    let base =
        Some(args[1].integer()?).filter(|base| (2..=62).contains(base)).ok_or_else(invalid)?;
    let digits = Some(text.strip_prefix(['-', '+']).unwrap_or(text)).filter(|it| !it.is_empty());
    let mut number = Number::from(0);
    for c in digits.ok_or_else(invalid)?.chars() {
        let digit = c
            .to_digit(36)
            .map(|it| i128::from(it) + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
        let digit = digit.filter(|&digit| digit < base).ok_or_else(invalid)?;
        number = number.multiply(base.into())?.add(digit.into())?;
    }
    Ok(if text.starts_with('-') { number.negate() } else { number }.into())
}

fn range(args: &[Value]) -> Outcome {
    let (mut next, limit) = match args {
        [start, limit, ..] => (start.number()?, limit.number()?),
        _ => (0.into(), args[0].number()?),
    };
    let direction = limit.cmp(&next) as i128;
    let step =
        args.get(2).map_or(Ok(Number::from(if direction < 0 { -1 } else { 1 })), Value::number)?;
    if step.sign() == 0 || step.sign() == -direction {
        return Err(Unknown::invalid("the step of a `range` does not lead to its end"));
    }
    let mut numbers = Vec::new();
    while limit.cmp(&next) as i128 == step.sign() {
        if numbers.len() == MAX_RANGE {
            return Err(Unknown::invalid(format!("a `range` has over {MAX_RANGE} numbers")));
        }
        numbers.push(next);
        next = next.add(step)?;
    }
    Ok(Value::list(numbers))
}
