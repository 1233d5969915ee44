//! Functions that encode, decode and hash.

use std::io::Read;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::strings::check_growth;
use super::{Function, reading};
use crate::eval::value::{Data, MAX_VALUE_BYTES, MappingKind, Outcome, Unknown, Value};

/// Go's decoder allows stray bits at the end.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "base64decode" => reading(1..=1, |args| utf8(from_base64(&args[0])?)),
        "base64encode" => reading(1..=1, |args| digest("base64", &args[0])),
        "base64gunzip" => reading(1..=1, gunzip),
        "base64sha256" => reading(1..=1, |args| digest("base64sha256", &args[0])),
        "base64sha512" => reading(1..=1, |args| digest("base64sha512", &args[0])),
        "csvdecode" => reading(1..=1, csvdecode),
        "jsondecode" => reading(1..=1, jsondecode),
        "jsonencode" => reading(1..=1, |args| Ok(to_json(&args[0])?.into())),
        "md5" => reading(1..=1, |args| digest("md5", &args[0])),
        "sha1" => reading(1..=1, |args| digest("sha1", &args[0])),
        "sha256" => reading(1..=1, |args| digest("sha256", &args[0])),
        "sha512" => reading(1..=1, |args| digest("sha512", &args[0])),
        "textdecodebase64" => reading(2..=2, textdecodebase64),
        "textencodebase64" => reading(2..=2, |args| {
            let text = args[0].text()?;
            let bytes = match is_utf16(&args[1])? {
                true => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                false => text.as_bytes().to_vec(),
            };
            Ok(BASE64.encode(bytes).into())
        }),
        "urldecode" => reading(1..=1, urldecode),
        "urlencode" => reading(1..=1, |args| {
            const RESERVED: &percent_encoding::AsciiSet =
                &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
            Ok(utf8_percent_encode(&args[0].text()?, RESERVED).to_string().replace(' ', "+").into())
        }),
        "uuidv5" => reading(2..=2, uuidv5),
        _ => return None,
    })
}

/// The encoder that a function's name stands for, without any `file` in front.
pub(crate) fn encoder(name: &str) -> Option<fn(&[u8]) -> String> {
    Some(match name {
        "base64" => |bytes| BASE64.encode(bytes),
        "base64sha256" => |bytes| BASE64.encode(Sha256::digest(bytes)),
        "base64sha512" => |bytes| BASE64.encode(Sha512::digest(bytes)),
        "md5" => |bytes| hex::encode(Md5::digest(bytes)),
        "sha1" => |bytes| hex::encode(Sha1::digest(bytes)),
        "sha256" => |bytes| hex::encode(Sha256::digest(bytes)),
        "sha512" => |bytes| hex::encode(Sha512::digest(bytes)),
        _ => return None,
    })
}

fn digest(name: &str, value: &Value) -> Outcome {
    let text = value.text()?;
    Ok(encoder(name).map_or_else(Value::null, |encode| encode(text.as_bytes()).into()))
}

pub(super) fn utf8(bytes: Vec<u8>) -> Outcome {
    String::from_utf8(bytes).map(Value::from).map_err(|_| Unknown::invalid("bytes are not UTF-8"))
}

fn from_base64(value: &Value) -> Outcome<Vec<u8>> {
    BASE64
        .decode(value.text()?.replace(['\r', '\n'], ""))
        .map_err(|_| Unknown::invalid("a string is not base64"))
}

fn gunzip(args: &[Value]) -> Outcome {
    let (packed, mut bytes) = (from_base64(&args[0])?, Vec::new());
    let mut reader =
        flate2::read::MultiGzDecoder::new(packed.as_slice()).take(MAX_VALUE_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes).map_err(|_| Unknown::invalid("bytes are not gzip"))?;
    check_growth(1, bytes.len())?;
    utf8(bytes)
}

/// Only UTF-8 and UTF-16LE, which Windows machines' scripts need, are evaluated.
fn is_utf16(encoding: &Value) -> Outcome<bool> {
    match encoding.text()?.to_uppercase().as_str() {
        "UTF-8" => Ok(false),
        "UTF-16LE" => Ok(true),
        _ => {
            Err(Unknown::because("a text encoding other than UTF-8 and UTF-16LE is not evaluated"))
        }
    }
}

fn textdecodebase64(args: &[Value]) -> Outcome {
    let bytes = from_base64(&args[0])?;
    if !is_utf16(&args[1])? {
        return utf8(bytes);
    }
    let (pairs, odd) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
    let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty());
    text.map(Value::from).ok_or_else(|| Unknown::invalid("bytes are not UTF-16"))
}

fn urldecode(args: &[Value]) -> Outcome {
    let text = args[0].text()?.replace('+', " ");
    if text
        .split('%')
        .skip(1)
        .any(|after| after.get(..2).is_none_or(|pair| hex::decode(pair).is_err()))
    {
        return Err(Unknown::invalid("a string is not URL-encoded"));
    }
    utf8(percent_decode_str(&text).collect())
}

fn uuidv5(args: &[Value]) -> Outcome {
    let namespace = match &*args[0].text()? {
        "dns" => "6ba7b8109dad11d180b400c04fd430c8".to_owned(),
        "url" => "6ba7b8119dad11d180b400c04fd430c8".to_owned(),
        "oid" => "6ba7b8129dad11d180b400c04fd430c8".to_owned(),
        "x500" => "6ba7b8149dad11d180b400c04fd430c8".to_owned(),
        other => other.replace('-', ""),
    };
    let namespace = hex::decode(namespace).ok().filter(|bytes| bytes.len() == 16);
    let namespace = namespace.ok_or_else(|| Unknown::because("a UUID namespace cannot be read"))?;
    let mut bytes = Sha1::new().chain_update(namespace).chain_update(&*args[1].text()?).finalize();
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into())
}

fn jsondecode(args: &[Value]) -> Outcome {
    match serde_json::from_str(&args[0].text()?) {
        Ok(json) => Ok(Value::from_json(&json)),
        // Go accepts what these limits of our parser refuse.
        Err(error)
            if ["recursion", "range", "surrogate", "hex escape"]
                .iter()
                .any(|it| error.to_string().contains(it)) =>
        {
            Err(Unknown::because("JSON is past the limits of depth or of numbers"))
        }
        Err(_) => Err(Unknown::invalid("a string is not JSON")),
    }
}

/// Byte for byte as Terraform writes it, with keys in order and HTML's characters escaped.
pub(super) fn to_json(value: &Value) -> Outcome<String> {
    let quote = |text: &str| {
        let escaped = serde_json::Value::from(text).to_string();
        ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(escaped, |text, c| {
            if text.contains(c) {
                text.replace(c, &format!("\\u{:04x}", u32::from(c)))
            } else {
                text
            }
        })
    };
    Ok(match &value.data {
        Data::Null => "null".to_owned(),
        Data::String(text) => quote(text),
        Data::Sequence(_, all) => {
            format!("[{}]", all.items.iter().map(to_json).collect::<Outcome<Vec<_>>>()?.join(","))
        }
        Data::Mapping(_, all) => {
            let fields =
                all.items.iter().map(|(key, it)| Ok(format!("{}:{}", quote(key), to_json(it)?)));
            format!("{{{}}}", fields.collect::<Outcome<Vec<_>>>()?.join(","))
        }
        _ => value.text()?.to_string(),
    })
}

fn csvdecode(args: &[Value]) -> Outcome {
    let text = args[0].text()?;
    let invalid = || Unknown::invalid("a string is not CSV with a header of distinct names");
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    let mut records = reader.records().map(|record| record.map_err(|_| invalid()));
    let header = records.next().ok_or_else(invalid)??;
    let mut rows = Vec::new();
    for record in records {
        check_growth(rows.len(), header.as_slice().len())?;
        let record = record?;
        let cells = header
            .iter()
            .zip(&record)
            .map(|(name, cell)| (name.to_owned(), cell.replace("\r\n", "\n").into()));
        let row = Value::mapping(MappingKind::Object, cells.collect());
        if row.fields()?.len() != header.len() {
            return Err(invalid());
        }
        rows.push(row);
    }
    Ok(Value::list(rows))
}
