//! What a state records.

use std::collections::BTreeMap;

use serde_json::Value;
use undrift_core::address::{Address, ProviderAddress};
use undrift_core::path::AttrPath;

/// One workspace's state. It holds secrets in clear, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub serial: u64,
    pub lineage: String,
    /// The values of the root module's outputs.
    pub outputs: BTreeMap<String, Value>,
    /// Managed resources and data sources, in the file's order.
    pub instances: Vec<Instance>,
}

/// One recorded object.
#[derive(Clone, PartialEq)]
pub struct Instance {
    pub address: Address,
    /// Set on an object that was replaced, and that the next apply will destroy.
    pub deposed: Option<String>,
    pub tainted: bool,
    pub provider: ProviderAddress,
    pub schema_version: u64,
    /// Untyped JSON, as written. Where the state is flat, this is rebuilt from `flat`, with every
    /// scalar a string.
    pub attributes: Value,
    /// The flat keys (`tags.%`) of an object last written by Terraform 0.11 or earlier.
    pub flat: Option<BTreeMap<String, String>>,
    /// The paths that the state marks as sensitive.
    pub sensitive: Vec<AttrPath>,
    /// The provider's own opaque data, decoded from base64.
    pub private: Vec<u8>,
    /// The resource's identity and the version of its schema, where one is recorded.
    pub identity: Option<(u64, Value)>,
}
