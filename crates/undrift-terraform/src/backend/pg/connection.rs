//! Connection strings as libpq reads them. sqlx knows only URLs, and only the process's variables.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use undrift_access::http::Url;
use undrift_access::settings::{Settings, read_file};
use undrift_core::gap::Problem;

use crate::backend::misconfigured;

/// The parameters that are understood, with their variables and defaults.
const KNOWN: [(&str, &str, &str); 9] = [
    ("host", "PGHOST", "localhost"),
    ("port", "PGPORT", "5432"),
    ("user", "PGUSER", ""),
    ("password", "PGPASSWORD", ""),
    ("dbname", "PGDATABASE", ""),
    // Terraform's driver, unlike libpq, insists on TLS unless told otherwise.
    ("sslmode", "PGSSLMODE", "require"),
    ("sslrootcert", "PGSSLROOTCERT", ""),
    ("sslcert", "PGSSLCERT", ""),
    ("sslkey", "PGSSLKEY", ""),
];

pub(super) struct Parameters {
    /// Every one of [`KNOWN`].
    values: Values,
    port: u16,
    ssl_mode: PgSslMode,
}

impl Parameters {
    pub(super) fn new(text: &str, settings: &Settings<'_>) -> Result<Self, Problem> {
        let malformed = || {
            misconfigured(
                "the pg backend's `conn_str` is malformed",
                "write it as postgres://USER@HOST:PORT/DATABASE, or as `host=HOST dbname=DATABASE`",
            )
        };
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let given = if is_url { from_url(text) } else { from_pairs(text) }.ok_or_else(malformed)?;
        let mut values = BTreeMap::from(KNOWN.map(|(name, variable, usual)| {
            let value = given.get(name).filter(|value| !value.is_empty()).cloned();
            (name, value.or_else(|| settings.var(&[variable])).unwrap_or_else(|| usual.to_owned()))
        }));
        fill(&mut values, "user", |_| {
            settings.var(&["USER", "LOGNAME"]).or(Some("postgres".into()))
        });
        fill(&mut values, "dbname", |values| Some(values["user"].clone()));
        fill(&mut values, "password", |values| saved_password(values, settings));
        for (_, path) in values
            .iter_mut()
            .filter(|(name, it)| is_path(name) && !matches!(it.as_str(), "" | "system"))
        {
            *path = settings.path(path).to_string_lossy().into_owned();
        }
        let port = values["port"].parse().map_err(|_| malformed())?;
        Ok(Self { port, ssl_mode: values["sslmode"].parse().map_err(|_| malformed())?, values })
    }

    /// `HOST:PORT/DATABASE`
    pub(super) fn database(&self) -> String {
        format!("{}:{}/{}", self.values["host"], self.port, self.values["dbname"])
    }

    pub(super) fn options(&self) -> PgConnectOptions {
        let value = |name| self.values[name].as_str();
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(value("host"))
            .port(self.port)
            .username(value("user"))
            .password(value("password"))
            .database(value("dbname"))
            .ssl_mode(self.ssl_mode)
            .application_name("undrift")
            // Poolers refuse this start-up parameter.
            .extra_float_digits(None);
        if !matches!(value("sslrootcert"), "" | "system") {
            options = options.ssl_root_cert(value("sslrootcert"));
        }
        if !value("sslcert").is_empty() {
            options = options.ssl_client_cert(value("sslcert")).ssl_client_key(value("sslkey"));
        }
        options
    }
}

type Values = BTreeMap<&'static str, String>;

fn fill(values: &mut Values, name: &'static str, value: impl FnOnce(&Values) -> Option<String>) {
    if values[name].is_empty() {
        values.insert(name, value(values).unwrap_or_default());
    }
}

fn is_path(name: &str) -> bool {
    matches!(name, "sslrootcert" | "sslcert" | "sslkey")
}

fn from_url(text: &str) -> Option<BTreeMap<String, String>> {
    let url: Url = text.parse().ok()?;
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let parts = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let parts =
        parts.map(|(name, value)| (name.into(), percent_decode_str(value).decode_utf8_lossy()));
    Some(
        parts
            .into_iter()
            .chain(url.query_pairs())
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
    )
}

fn from_pairs(text: &str) -> Option<BTreeMap<String, String>> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)*))")
            .expect("the pattern is a constant")
    });
    let (mut pairs, mut rest) = (BTreeMap::new(), text.trim());
    while !rest.is_empty() {
        let pair = PAIR.captures(rest)?;
        pairs.insert(
            pair[1].to_owned(),
            fields(pair.get(2).or(pair.get(3))?.as_str(), None).concat(),
        );
        rest = rest[pair[0].len()..].trim_start();
    }
    Some(pairs)
}

/// The first matching line of the password file, whose fields may be `*`.
fn saved_password(values: &Values, settings: &Settings<'_>) -> Option<String> {
    let path = settings.var(&["PGPASSFILE"]).unwrap_or_else(|| "~/.pgpass".to_owned());
    let text = read_file(&settings.path(&path), "the password file").ok()?;
    text.lines().find_map(|line| {
        let fields = fields(line, Some(':'));
        let mut wanted = ["host", "port", "dbname", "user"].into_iter().zip(&fields);
        fields.get(4).filter(|_| wanted.all(|(name, it)| it == "*" || *it == values[name])).cloned()
    })
}

/// Splits at a separator, and undoes backslash escapes.
fn fields(text: &str, separator: Option<char>) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => field.extend(chars.next()),
            c if Some(c) == separator => fields.push(std::mem::take(&mut field)),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_parameters() {
        let env = [("PGPORT".into(), "6432".into()), ("PGUSER".into(), "other".into())].into();
        let settings =
            Settings { block: &Default::default(), env: &env, dir: "".as_ref(), allow_exec: false };
        for text in
            ["postgres://me:a%20b'@db/states", r"host = db user=me password='a b\'' dbname=states"]
        {
            let parameters = Parameters::new(text, &settings).unwrap();
            assert_eq!(parameters.database(), "db:6432/states");
            assert_eq!(
                (&*parameters.values["user"], &*parameters.values["password"]),
                ("me", "a b'")
            );
        }
        for text in ["hunter2", "password='hunter2", "port=hunter2", "postgres://me:hunter2@db:x"] {
            assert!(!Parameters::new(text, &settings).err().unwrap().cause.contains("hunter2"));
        }
    }
}
