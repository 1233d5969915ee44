//! State format version 4, written since Terraform 0.12.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use undrift_core::address::{Address, InstanceKey, Mode, ModulePath};
use undrift_core::path::{AttrPath, Step};

use super::{Instance, State, flat};
use crate::text::document::{Document, Unusable};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    lineage: String,
    outputs: Option<BTreeMap<String, Output>>,
    /// May be null, but must be there: without it the file says nothing about what exists.
    #[serde(deserialize_with = "Option::deserialize")]
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Output {
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    module: String,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    instances: Option<Vec<Object>>,
}

/// `dependencies`, often half of a large state, is skipped without being kept.
#[derive(Deserialize)]
struct Object {
    #[serde(default)]
    index_key: Value,
    status: Option<String>,
    deposed: Option<String>,
    provider: Option<String>,
    #[serde(default)]
    schema_version: u64,
    attributes: Option<Value>,
    attributes_flat: Option<BTreeMap<String, String>>,
    sensitive_attributes: Option<Vec<Value>>,
    private: Option<String>,
    identity: Option<Value>,
    identity_schema_version: Option<u64>,
}

pub(super) fn read(document: &Document<'_>) -> Result<State, Unusable> {
    let file: File = document.read()?;
    let mut instances = Vec::new();
    for mut resource in file.resources.unwrap_or_default() {
        let mode = match resource.mode.as_str() {
            "managed" => Mode::Managed,
            "data" => Mode::Data,
            "ephemeral" => continue,
            _ => return Err(resource.fault("an unknown mode")),
        };
        let module: ModulePath =
            resource.module.parse().map_err(|_| resource.fault("a malformed module path"))?;
        for object in resource.instances.take().unwrap_or_default() {
            instances.push(resource.instance(&module, mode, object)?);
        }
    }
    let outputs = file.outputs.into_iter().flatten().map(|(name, output)| (name, output.value));
    Ok(State { serial: file.serial, lineage: file.lineage, outputs: outputs.collect(), instances })
}

impl Resource {
    fn instance(
        &self,
        module: &ModulePath,
        mode: Mode,
        object: Object,
    ) -> Result<Instance, Unusable> {
        let provider = (object.provider.as_ref().or(self.provider.as_ref()))
            .and_then(|provider| provider.parse().ok())
            .ok_or_else(|| self.fault("a missing or malformed provider"))?;
        let (attributes, flat) = match (object.attributes, object.attributes_flat) {
            (Some(attributes @ Value::Object(_)), _) => (attributes, None),
            (None, Some(flat)) => (flat::expand(&flat), Some(flat)),
            _ => return Err(self.fault("no attributes")),
        };
        let key = instance_key(&object.index_key).ok_or_else(|| self.fault("a malformed key"))?;
        let (type_name, name) = (self.type_name.clone(), self.name.clone());
        Ok(Instance {
            address: Address { module: module.clone(), mode, type_name, name, key },
            deposed: object.deposed.filter(|key| !key.is_empty()),
            tainted: object.status.as_deref() == Some("tainted"),
            provider,
            schema_version: object.schema_version,
            attributes,
            flat,
            sensitive: object.sensitive_attributes.iter().flatten().map(sensitive_path).collect(),
            private: BASE64_STANDARD
                .decode(object.private.unwrap_or_default())
                .map_err(|_| self.fault("private data that is not base64"))?,
            identity: (object.identity)
                .map(|identity| (object.identity_schema_version.unwrap_or_default(), identity)),
        })
    }

    fn fault(&self, what: &str) -> Unusable {
        let name = format!("{}.{}", self.type_name, self.name);
        Unusable::Damaged(format!("records {} with {what}", name.escape_debug()))
    }
}

/// The outer `None` is a malformed key; the inner one is no key.
pub(crate) fn instance_key(key: &Value) -> Option<Option<InstanceKey>> {
    match key {
        Value::Null => Some(None),
        Value::String(name) => Some(Some(InstanceKey::Name(name.clone()))),
        other => Some(Some(InstanceKey::Index(other.as_u64()?))),
    }
}

/// A step that cannot be followed, such as one into a set, ends the path, which masks more.
fn sensitive_path(steps: &Value) -> AttrPath {
    let step = |step: &Value| {
        let key = if step["type"] == "index" { &step["value"]["value"] } else { &step["value"] };
        match key {
            Value::String(key) => Some(Step::Key(key.clone())),
            other => Some(Step::Index(other.as_u64()?.try_into().ok()?)),
        }
    };
    AttrPath(steps.as_array().into_iter().flatten().map_while(step).collect())
}
