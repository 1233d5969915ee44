//! Functions on strings and on the text of paths. A character is a grapheme cluster, as in Terraform.

use unicode_segmentation::UnicodeSegmentation;

use super::{ANY, Function, reading};
use crate::config::files::clean;
use crate::eval::value::{MAX_VALUE_BYTES, Outcome, Unknown, Value};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "basename" => reading(1..=1, |args| one(args, basename)),
        "chomp" => {
            reading(1..=1, |args| one(args, |text| text.trim_end_matches(['\n', '\r']).into()))
        }
        "dirname" => reading(1..=1, |args| one(args, dirname)),
        "endswith" => reading(2..=2, |args| two(args, |text, end| text.ends_with(end).into())),
        "indent" => reading(2..=2, |args| {
            let (width, text) = (args[0].natural()?, args[1].text()?);
            check_growth(text.matches('\n').count().max(1), width)?;
            Ok(text.replace('\n', &format!("\n{}", " ".repeat(width))).into())
        }),
        "join" => reading(2..=ANY, join),
        "lower" => reading(1..=1, |args| one(args, |text| recase(text, char::to_lowercase).into())),
        "split" => reading(2..=2, |args| {
            let (separator, text) = (args[0].text()?, args[1].text()?);
            check_growth(text.matches(&*separator).count(), Value::null().bytes())?;
            Ok(Value::list(
                text.split(&*separator).filter(|part| !separator.is_empty() || !part.is_empty()),
            ))
        }),
        "startswith" => {
            reading(2..=2, |args| two(args, |text, start| text.starts_with(start).into()))
        }
        "strcontains" => reading(2..=2, |args| two(args, |text, part| text.contains(part).into())),
        "strrev" => reading(1..=1, |args| {
            one(args, |it| it.graphemes(true).rev().collect::<String>().into())
        }),
        "substr" => reading(3..=3, substr),
        "title" => reading(1..=1, |args| one(args, title)),
        "trim" => reading(2..=2, |args| {
            two(args, |text, set| text.trim_matches(|c| set.contains(c)).into())
        }),
        "trimprefix" => reading(2..=2, |args| {
            two(args, |it, start| it.strip_prefix(start).unwrap_or(it).into())
        }),
        "trimspace" => reading(1..=1, |args| one(args, |text| text.trim().into())),
        "trimsuffix" => {
            reading(2..=2, |args| two(args, |it, end| it.strip_suffix(end).unwrap_or(it).into()))
        }
        "upper" => reading(1..=1, |args| one(args, |text| recase(text, char::to_uppercase).into())),
        _ => return None,
    })
}

/// Refuses, before it is made, a result that would hold `times` copies of so many bytes.
pub(super) fn check_growth(times: usize, bytes: usize) -> Outcome<()> {
    if times.saturating_mul(bytes) > MAX_VALUE_BYTES { Err(Unknown::too_large()) } else { Ok(()) }
}

fn one(args: &[Value], run: fn(&str) -> Value) -> Outcome {
    Ok(run(&args[0].text()?))
}

fn two(args: &[Value], run: fn(&str, &str) -> Value) -> Outcome {
    Ok(run(&args[0].text()?, &args[1].text()?))
}

fn join(args: &[Value]) -> Outcome {
    let separator = args[0].text()?;
    let lists = args[1..].iter().map(Value::items).collect::<Outcome<Vec<_>>>()?;
    let texts = lists.into_iter().flatten().map(Value::text).collect::<Outcome<Vec<_>>>()?;
    check_growth(texts.len(), separator.len())?;
    Ok(texts.join(&separator).into())
}

/// A negative offset counts from the end, and a negative length reaches to it.
fn substr(args: &[Value]) -> Outcome {
    let (text, offset, length) = (args[0].text()?, args[1].integer()?, args[2].integer()?);
    let start =
        if offset < 0 { (text.graphemes(true).count() as i128 + offset).max(0) } else { offset };
    // Counted from the end, a length of zero also reaches to it.
    let length = usize::try_from(length).ok().filter(|&length| length > 0 || offset >= 0);
    let rest = text.graphemes(true).skip(start.try_into().unwrap_or(usize::MAX));
    Ok(rest.take(length.unwrap_or(usize::MAX)).collect::<String>().into())
}

/// Go changes case one character for one, so `ß` stays as it is.
fn recase<I: ExactSizeIterator<Item = char>>(text: &str, change: fn(char) -> I) -> String {
    let single = |c| {
        let mut changed = change(c);
        if changed.len() == 1 || c == 'İ' { changed.next().unwrap_or(c) } else { c }
    };
    text.chars().map(single).collect()
}

fn title(text: &str) -> Value {
    let separates = |c: char| {
        if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
    };
    let words = text.split_inclusive(separates).map(|word| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        recase(first, char::to_uppercase) + rest
    });
    words.collect::<String>().into()
}

fn basename(path: &str) -> Value {
    match path.trim_end_matches('/').rsplit('/').next() {
        _ if path.is_empty() => ".".into(),
        None | Some("") => "/".into(),
        Some(name) => name.into(),
    }
}

fn dirname(path: &str) -> Value {
    let parent = clean(path[..path.rfind('/').map_or(0, |slash| slash + 1)].as_ref());
    if parent.as_os_str().is_empty() {
        ".".into()
    } else {
        parent.to_string_lossy().as_ref().into()
    }
}
