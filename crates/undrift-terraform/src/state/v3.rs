//! State format versions 1 to 3, written by Terraform 0.11 and earlier.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use undrift_core::address::{Address, InstanceKey, Mode, ModulePath, ModuleStep, ProviderAddress};

use super::{Instance, State, flat};
use crate::text::document::{Document, Unusable};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    lineage: String,
    modules: Vec<Module>,
}

#[derive(Deserialize)]
struct Module {
    /// Starts with `root`.
    path: Vec<String>,
    outputs: Option<Map<String, Value>>,
    resources: Option<BTreeMap<String, Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    provider: String,
    primary: Option<Object>,
    deposed: Option<Vec<Object>>,
}

#[derive(Deserialize)]
struct Object {
    id: String,
    attributes: Option<BTreeMap<String, String>>,
    meta: Option<Map<String, Value>>,
    #[serde(default)]
    tainted: bool,
}

pub(super) fn read(document: &Document<'_>) -> Result<State, Unusable> {
    let file: File = document.read()?;
    let mut state = State { serial: file.serial, lineage: file.lineage, ..State::default() };
    for module in file.modules {
        let steps = module.path.into_iter().skip(1).map(|name| ModuleStep { name, key: None });
        let path = ModulePath(steps.collect());
        if path.0.is_empty() {
            // Version 1 wrote an output as a bare string.
            let value = |output: Value| output.get("value").cloned().unwrap_or(output);
            let outputs = module.outputs.into_iter().flatten();
            state.outputs = outputs.map(|(name, output)| (name, value(output))).collect();
        }
        for (key, resource) in module.resources.into_iter().flatten() {
            let malformed = || {
                let key = key.escape_debug();
                Unusable::Damaged(format!("records {key} with a malformed address or provider"))
            };
            let address = address(&path, &key).ok_or_else(malformed)?;
            let provider = provider(&resource.provider, &address).ok_or_else(malformed)?;
            let deposed = resource.deposed.into_iter().flatten().zip(1u32..);
            let deposed = deposed.map(|(object, number)| (object, Some(format!("{number:08x}"))));
            for (object, deposed) in resource.primary.map(|o| (o, None)).into_iter().chain(deposed)
            {
                state.instances.push(instance(&address, &provider, deposed, object));
            }
        }
    }
    Ok(state)
}

/// These versions had no `for_each`, so a dot is always a separator: `data.TYPE.NAME.INDEX`.
fn address(module: &ModulePath, key: &str) -> Option<Address> {
    let (mode, key) =
        key.strip_prefix("data.").map_or((Mode::Managed, key), |key| (Mode::Data, key));
    let mut parts = key.splitn(3, '.');
    let (type_name, name) = (parts.next()?.to_owned(), parts.next()?.to_owned());
    let key = parts.next().map(str::parse).transpose().ok()?.map(InstanceKey::Index);
    Some(Address { module: module.clone(), mode, type_name, name, key })
}

/// Before 0.11 the provider was `aws.west`, or left to be implied by the type's first word.
fn provider(written: &str, address: &Address) -> Option<ProviderAddress> {
    let implied = address.type_name.split('_').next()?;
    let short = if written.is_empty() { implied } else { written };
    written.parse().or_else(|_| format!("provider.{short}").parse()).ok()
}

fn instance(
    address: &Address,
    provider: &ProviderAddress,
    deposed: Option<String>,
    object: Object,
) -> Instance {
    let mut flat = object.attributes.unwrap_or_default();
    flat.entry("id".to_owned()).or_insert(object.id);
    let mut meta = object.meta.unwrap_or_default();
    let version = meta.remove("schema_version").unwrap_or_default();
    Instance {
        address: address.clone(),
        deposed,
        tainted: object.tainted,
        provider: provider.clone(),
        schema_version: (version.as_u64().or_else(|| version.as_str()?.parse().ok()))
            .unwrap_or_default(),
        attributes: flat::expand(&flat),
        flat: Some(flat),
        sensitive: Vec::new(),
        // What was `meta` is what providers now keep as private data.
        private: if meta.is_empty() { Vec::new() } else { Value::from(meta).to_string().into() },
        identity: None,
    }
}
