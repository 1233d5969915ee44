//! `format` and `formatlist`.

use unicode_segmentation::UnicodeSegmentation;

use super::encoding::to_json;
use super::strings::check_growth;
use super::{ANY, Function, reading};
use crate::eval::value::{Data, Number, Outcome, Unknown, Value};

/// The largest width or precision of a verb.
const MAX_FORMAT_WIDTH: usize = 10_000;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "format" => reading(1..=ANY, |args| Ok(format(&args[0].text()?, &args[1..])?.into())),
        "formatlist" => reading(1..=ANY, formatlist),
        _ => return None,
    })
}

/// One `%` and what follows it.
struct Verb<'t> {
    flags: &'t str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

fn formatlist(args: &[Value]) -> Outcome {
    let (template, args) = (args[0].text()?, &args[1..]);
    let lengths: Vec<usize> = args.iter().filter_map(|arg| Some(arg.items().ok()?.len())).collect();
    if lengths.iter().any(|&length| length != lengths[0]) {
        return Err(Unknown::invalid("`formatlist` is given lists of different lengths"));
    }
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for row in 0..lengths.first().copied().unwrap_or(1) {
        let row: Vec<Value> =
            args.iter().map(|arg| arg.items().map_or(arg, |it| &it[row]).clone()).collect();
        let text = format(&template, &row)?;
        bytes += text.len();
        check_growth(1, bytes)?;
        texts.push(text);
    }
    Ok(Value::list(texts))
}

fn format(mut rest: &str, args: &[Value]) -> Outcome<String> {
    let invalid = || Unknown::invalid("a format does not fit its arguments");
    let (mut out, mut next, mut highest) = (String::new(), 0, 0);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if eat(&mut rest, '%') {
            out.push('%');
            continue;
        }
        let flags = take(&mut rest, |c| "#0+- ".contains(c));
        let width = digits(&mut rest)?;
        let precision = eat(&mut rest, '.').then(|| digits(&mut rest)).transpose()?;
        if eat(&mut rest, '[') {
            next = digits(&mut rest)?
                .checked_sub(1)
                .filter(|_| eat(&mut rest, ']'))
                .ok_or_else(invalid)?;
        }
        let letter = rest.chars().next().ok_or_else(invalid)?;
        rest = &rest[letter.len_utf8()..];
        out.push_str(
            &Verb { flags, width, precision, letter }.apply(args.get(next).ok_or_else(invalid)?)?,
        );
        check_growth(1, out.len())?;
        next += 1;
        highest = highest.max(next);
    }
    if highest < args.len() { Err(invalid()) } else { Ok(out + rest) }
}

impl Verb<'_> {
    fn apply(&self, value: &Value) -> Outcome<String> {
        let text = match (self.letter, &value.data) {
            ('v', Data::String(text)) if !self.flags.contains('#') => text.to_string(),
            ('v', Data::Number(number)) if !self.flags.contains('#') => shortest(*number)?,
            ('v', _) => to_json(value)?,
            ('t', _) => return Ok(value.boolean()?.to_string()),
            ('s' | 'q', _) => {
                let limit = self.precision.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
                let text: String = value.text()?.graphemes(true).take(limit).collect();
                if self.letter == 'q' { to_json(&text.into())? } else { text }
            }
            ('b' | 'd' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'g' | 'G', _) => {
                return self.number(value.number()?);
            }
            _ => return Err(Unknown::invalid("a format has an unknown verb")),
        };
        let fill = if self.flags.contains('0') { "0" } else { " " };
        let padding = fill.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        Ok(if self.flags.contains('-') { text + &padding } else { padding + &text })
    }

    fn number(&self, number: Number) -> Outcome<String> {
        let magnitude = number.max(number.negate());
        let (places, least) = (self.precision.unwrap_or(6), self.precision.unwrap_or(0));
        let digits = match self.letter {
            _ if self.flags.contains('#') => return Err(not_evaluated()),
            'b' => format!("{:0least$b}", magnitude.integer()?),
            'd' => format!("{:0least$}", magnitude.integer()?),
            'o' => format!("{:0least$o}", magnitude.integer()?),
            'x' | 'X' => format!("{:0least$x}", magnitude.integer()?),
            'f' => fixed(magnitude, places)?,
            'e' | 'E' if places < 15 => exponent(&format!("{:.places$e}", magnitude.to_f64())),
            'g' | 'G' if self.precision.is_none() => shortest(magnitude)?,
            _ => return Err(not_evaluated()),
        };
        let digits = if self.letter.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        let positive =
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or_default();
        let (sign, width) = (if number.sign() < 0 { "-" } else { positive }, self.width);
        let zeros = self.flags.contains('0')
            && (self.precision.is_none() || !"bdoxX".contains(self.letter));
        Ok(match (self.flags.contains('-'), zeros) {
            (true, _) => format!("{:<width$}", format!("{sign}{digits}")),
            (false, true) => {
                format!("{sign}{digits:0>width$}", width = width.saturating_sub(sign.len()))
            }
            (false, false) => format!("{:>width$}", format!("{sign}{digits}")),
        })
    }
}

/// A number that is not negative, to so many decimal places.
fn fixed(number: Number, places: usize) -> Outcome<String> {
    let scaled = number.multiply(Number::parse(&format!("1e{places}"))?)?;
    let raised = scaled.add(Number::parse("0.5")?)?;
    let mut rounded = raised.floor().integer()?;
    if raised == raised.floor() {
        // A tie goes to the even digit if it is exact in binary, and otherwise either way.
        number.multiply((1_i128 << 32).into())?.integer().map_err(|_| not_evaluated())?;
        rounded -= rounded % 2;
    }
    let digits = format!("{rounded:0width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    Ok(if places == 0 { digits } else { format!("{whole}.{fraction}") })
}

/// Go's `%g`, which turns to an exponent at a million.
fn shortest(number: Number) -> Outcome<String> {
    let (decimal, float) = (number.decimal()?, number.to_f64());
    if float == 0.0 || (1e-4..1e6).contains(&float.abs()) {
        return Ok(decimal);
    }
    (Number::from_f64(float)? == number)
        .then(|| exponent(&format!("{float:e}")))
        .ok_or_else(not_evaluated)
}

/// Go writes an exponent with a sign and at least two digits.
fn exponent(text: &str) -> String {
    let (mantissa, power) = text.split_once('e').unwrap_or((text, "0"));
    format!("{mantissa}e{:+03}", power.parse::<i32>().unwrap_or_default())
}

fn eat(rest: &mut &str, wanted: char) -> bool {
    rest.strip_prefix(wanted).map(|after| *rest = after).is_some()
}

fn take<'t>(rest: &mut &'t str, wanted: fn(char) -> bool) -> &'t str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn digits(rest: &mut &str) -> Outcome<usize> {
    let number = format!("0{}", take(rest, |c| c.is_ascii_digit())).parse().ok();
    number.filter(|&number| number <= MAX_FORMAT_WIDTH).ok_or_else(Unknown::too_large)
}

fn not_evaluated() -> Unknown {
    Unknown::because("a format's result cannot be told exactly")
}
