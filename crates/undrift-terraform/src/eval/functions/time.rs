//! Functions on RFC 3339 timestamps. None of them reads the clock.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{Function, reading};
use crate::eval::value::{Number, Outcome, Unknown, Value};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "formatdate" => reading(2..=2, formatdate),
        "timeadd" => reading(2..=2, |args| {
            let moment = Moment::parse(&args[0].text()?)?;
            let local = moment
                .local
                .checked_add(duration(&args[1].text()?)?)
                .map_err(|_| Unknown::too_large())?;
            Ok(Moment { local, ..moment }.format("YYYY-MM-DD'T'hh:mm:ssZ")?.into())
        }),
        "timecmp" => reading(2..=2, |args| {
            let (a, b) = (Moment::parse(&args[0].text()?)?, Moment::parse(&args[1].text()?)?);
            let apart =
                a.local.duration_since(b.local) - SignedDuration::from_mins(a.offset - b.offset);
            Ok(Number::from(i128::from(apart.signum())).into())
        }),
        _ => return None,
    })
}

struct Moment {
    local: DateTime,
    /// Minutes east of UTC.
    offset: i64,
}

fn formatdate(args: &[Value]) -> Outcome {
    Ok(Moment::parse(&args[1].text()?)?.format(&args[0].text()?)?.into())
}

impl Moment {
    fn parse(text: &str) -> Outcome<Self> {
        let read = || {
            let spelled =
                text.strip_suffix('Z').map_or(text.to_owned(), |local| format!("{local}+00:00"));
            let (local, zone) = spelled.split_at_checked(spelled.len().checked_sub(6)?)?;
            let shape: String =
                local.chars().take(19).map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
            let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
            let offset =
                i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
            let offset = if zone.starts_with('-') { -offset } else { offset };
            (shape == "0000-00-00T00:00:00").then_some(Self { local: local.parse().ok()?, offset })
        };
        read().ok_or_else(|| Unknown::invalid("a string is not an RFC 3339 timestamp"))
    }

    fn format(&self, mut rest: &str) -> Outcome<String> {
        let mut out = String::new();
        let mut quoted = false;
        while let Some(c) = rest.chars().next() {
            let mut length = c.len_utf8();
            match c {
                '\'' if rest.starts_with("''") => {
                    out.push(c);
                    length = 2;
                }
                '\'' => quoted = !quoted,
                _ if c.is_ascii_alphabetic() && !quoted => {
                    length = rest.len() - rest.trim_start_matches(c).len();
                    out.push_str(&self.field(&rest[..length])?);
                }
                _ => out.push(c),
            }
            rest = &rest[length..];
        }
        if quoted { Err(Unknown::invalid("a date format has an open quote")) } else { Ok(out) }
    }

    fn field(&self, letters: &str) -> Outcome<String> {
        let zone = |separator| {
            let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
            format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
        };
        let directive = match letters {
            "YYYY" => "%Y",
            "YY" => return Ok(format!("{:02}", self.local.year() % 100)),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "Z" if self.offset == 0 => "Z",
            "ZZZ" if self.offset == 0 => "UTC",
            "Z" | "ZZZZZ" => return Ok(zone(":")),
            "ZZZ" | "ZZZZ" => return Ok(zone("")),
            _ => return Err(Unknown::invalid("a date format has an unknown field")),
        };
        Ok(self.local.strftime(directive).to_string())
    }
}

/// Go's form, such as `-1h30m` or `1.5s`.
fn duration(text: &str) -> Outcome<SignedDuration> {
    let invalid = || Unknown::invalid("a string is not a duration");
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = Some(text.strip_prefix(['-', '+']).unwrap_or(text))
        .filter(|it| !it.is_empty())
        .ok_or_else(invalid)?;
    if rest == "0" {
        return Ok(SignedDuration::ZERO);
    }
    let mut total = Number::from(0);
    while !rest.is_empty() {
        let (amount, after) = rest.split_at(rest.find(|c| !numeric(c)).ok_or_else(invalid)?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        let nanoseconds: i128 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return Err(invalid()),
        };
        total = total.add(Number::parse(amount)?.multiply(nanoseconds.into())?)?;
        rest = after;
    }
    let nanoseconds = i64::try_from(total.floor().integer()?).map_err(|_| invalid())?;
    Ok(SignedDuration::from_nanos(if text.starts_with('-') { -nanoseconds } else { nanoseconds }))
}
