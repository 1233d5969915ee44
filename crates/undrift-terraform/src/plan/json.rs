//! The parts of the plan's JSON format that are read.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::configuration::Configuration;

#[derive(Deserialize)]
pub(super) struct File {
    pub(super) format_version: String,
    #[serde(default)]
    pub(super) errored: bool,
    pub(super) complete: Option<bool>,
    pub(super) timestamp: Option<String>,
    pub(super) variables: Option<BTreeMap<String, Variable>>,
    pub(super) prior_state: Option<PriorState>,
    pub(super) resource_drift: Option<Vec<ResourceChange>>,
    pub(super) resource_changes: Option<Vec<ResourceChange>>,
    pub(super) deferred_changes: Option<Vec<Deferred>>,
    pub(super) configuration: Option<Configuration>,
}

#[derive(Deserialize)]
pub(super) struct Variable {
    #[serde(default)]
    pub(super) value: Value,
}

#[derive(Deserialize)]
pub(super) struct PriorState {
    pub(super) values: Option<Values>,
}

#[derive(Deserialize)]
pub(super) struct Values {
    #[serde(default)]
    pub(super) root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Module {
    pub(super) address: String,
    pub(super) resources: Vec<Resource>,
    pub(super) child_modules: Vec<Module>,
}

/// What names an instance, within its module.
#[derive(Deserialize)]
pub(super) struct Name {
    pub(super) mode: String,
    #[serde(rename = "type")]
    pub(super) type_name: String,
    pub(super) name: String,
    #[serde(default)]
    pub(super) index: Value,
    #[serde(default)]
    pub(super) provider_name: String,
    #[serde(alias = "deposed_key")]
    pub(super) deposed: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Resource {
    #[serde(flatten)]
    pub(super) name: Name,
    #[serde(default)]
    pub(super) schema_version: u64,
    #[serde(default)]
    pub(super) values: Map<String, Value>,
    #[serde(default)]
    pub(super) sensitive_values: Value,
    #[serde(default)]
    pub(super) tainted: bool,
    pub(super) identity: Option<Value>,
    pub(super) identity_schema_version: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct ResourceChange {
    #[serde(default)]
    pub(super) module_address: String,
    #[serde(flatten)]
    pub(super) name: Name,
    pub(super) change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    pub(super) actions: Vec<String>,
    pub(super) before: Value,
    pub(super) after: Value,
    pub(super) after_unknown: Value,
    pub(super) before_sensitive: Value,
    pub(super) after_sensitive: Value,
    pub(super) importing: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Deferred {
    pub(super) resource_change: ResourceChange,
}
