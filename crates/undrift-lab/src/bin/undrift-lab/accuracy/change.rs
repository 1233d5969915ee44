//! The changes made by hand: what each does, the proof that it took effect, and what must be said of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use undrift_lab::aws::Api;
use undrift_lab::tools;

use super::estate::Resources;

pub(super) struct Changes {
    pub(super) real: Vec<Change>,
    pub(super) harmless: Vec<Change>,
}

/// docs/accuracy.md explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    pub(super) name: String,
    pub(super) resource: String,
    #[serde(default)]
    or: Vec<String>,
    #[serde(rename = "do")]
    calls: Vec<Call>,
    read: Call,
    gains: Option<String>,
    loses: Option<String>,
    lacks: Option<String>,
    #[serde(default)]
    pub(super) says: Vec<String>,
    pub(super) rank: Option<Rank>,
    #[serde(default)]
    pub(super) child: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rank {
    High,
    Low,
}

/// `SERVICE OPERATION: PARAMETERS`, with boto3's names.
type Call = BTreeMap<String, Value>;

impl Changes {
    pub(super) fn load(directory: &Path) -> Result<Self> {
        let read = |file: &Path| -> Result<Vec<Change>> {
            serde_saphyr::from_str(&fs::read_to_string(file)?)
                .with_context(|| format!("cannot read {}", file.display()))
        };
        let mut real = Vec::new();
        for file in tools::files_under(&directory.join("changes"))? {
            real.extend(read(&file)?);
        }
        for change in &real {
            ensure!(!change.says.is_empty(), "`{}` needs `says`", change.name);
        }
        Ok(Self { real, harmless: read(&directory.join("harmless.yaml"))? })
    }

    fn all(&self) -> impl Iterator<Item = &Change> {
        self.real.iter().chain(&self.harmless)
    }

    /// A mistyped address would otherwise pass as a miss.
    pub(super) fn check_addresses(&self, resources: &Resources) -> Result<()> {
        self.all().flat_map(Change::addresses).try_for_each(|it| resources.get(it).map(drop))
    }

    /// Makes every change. The proofs are checked at the end, in case one change undid another.
    pub(super) fn make(&self, api: &Api, resources: &Resources) -> Result<()> {
        let made: Vec<_> = self.all().map(|change| (change, change.make(api, resources))).collect();
        let mut faults = Vec::new();
        for (change, before) in made {
            if let Err(error) = before.and_then(|before| change.prove(&before, api, resources)) {
                faults.push(format!("{}: {error:#}", change.name));
            }
        }
        ensure!(faults.is_empty(), "some changes did not take effect:\n{}", faults.join("\n"));
        Ok(())
    }
}

impl Change {
    /// Where a report of this change counts.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.resource).chain(&self.or).map(String::as_str)
    }

    /// Returns the reading from just before.
    fn make(&self, api: &Api, resources: &Resources) -> Result<String> {
        let before = self.reading(api, resources);
        for call in &self.calls {
            self.send(call, api, resources)?;
        }
        Ok(before)
    }

    fn prove(&self, before: &str, api: &Api, resources: &Resources) -> Result<()> {
        let after = self.reading(api, resources);
        let (text, expected) = match (&self.gains, &self.loses, &self.lacks) {
            (Some(text), None, None) => (text, (false, true)),
            (None, Some(text), None) => (text, (true, false)),
            (None, None, Some(text)) => (text, (false, false)),
            _ => bail!("give one of `gains`, `loses` and `lacks`"),
        };
        let text = self.fill(text, resources)?;
        ensure!(
            (before.contains(&text), after.contains(&text)) == expected,
            "looked for {text}\n  before: {before}\n  after: {after}"
        );
        Ok(())
    }

    /// An error is a reading too: it is how a missing thing reads.
    fn reading(&self, api: &Api, resources: &Resources) -> String {
        match self.send(&self.read, api, resources) {
            Ok(mut reply) => {
                reply.sort_all_objects();
                reply.to_string()
            }
            Err(error) => error.to_string(),
        }
    }

    fn send(&self, call: &Call, api: &Api, resources: &Resources) -> Result<Value> {
        let (name, parameters) =
            call.first_key_value().filter(|_| call.len() == 1).context("a call has one key")?;
        let (service, operation) = name.split_once(' ').context("a call is SERVICE OPERATION")?;
        let mut parameters = parameters.clone();
        self.fill_all(&mut parameters, resources)?;
        match resources.get(&self.resource)?["region"].as_str() {
            Some(region) => api.in_region(region).call(service, operation, parameters),
            None => api.call(service, operation, parameters),
        }
    }

    fn fill_all(&self, value: &mut Value, resources: &Resources) -> Result<()> {
        match value {
            Value::String(text) => self.fill(text, resources).map(|filled| *text = filled),
            Value::Array(items) => items.iter_mut().try_for_each(|it| self.fill_all(it, resources)),
            Value::Object(map) => map.values_mut().try_for_each(|it| self.fill_all(it, resources)),
            _ => Ok(()),
        }
    }

    /// Replaces `${ATTRIBUTE}` and `${ATTRIBUTE of ADDRESS}` with values from state.
    fn fill(&self, text: &str, resources: &Resources) -> Result<String> {
        let Some((head, rest)) = text.split_once("${") else { return Ok(text.to_owned()) };
        let (reference, tail) = rest.split_once('}').context("a `${` is not closed")?;
        let (attribute, address) =
            reference.split_once(" of ").unwrap_or((reference, &self.resource));
        let value = resources.get(address)?[attribute]
            .as_str()
            .with_context(|| format!("{address} has no text in `{attribute}`"))?;
        Ok(format!("{head}{value}{}", self.fill(tail, resources)?))
    }
}
