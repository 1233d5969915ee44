//! The `configuration` section of a plan: what it keeps of the code.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Map, Value};
use undrift_core::address::{Address, Mode};
use undrift_core::declared::Declared;

use crate::state::Instance;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    provider_config: BTreeMap<String, Provider>,
    root_module: Module,
}

#[derive(Deserialize)]
struct Provider {
    alias: Option<String>,
    #[serde(default)]
    module_address: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Block>,
    module_calls: BTreeMap<String, Call>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    module: Module,
}

#[derive(Deserialize)]
struct Block {
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    #[serde(default)]
    provider_config_key: String,
    expressions: Option<Map<String, Value>>,
}

/// The blocks, by their modules' names followed by their own mode, type and name.
pub(super) struct Blocks<'a> {
    blocks: HashMap<String, &'a Block>,
    providers: &'a BTreeMap<String, Provider>,
}

impl Configuration {
    pub(super) fn index(&self) -> Blocks<'_> {
        let mut blocks = HashMap::new();
        let mut modules = vec![(Vec::new(), &self.root_module)];
        while let Some((path, module)) = modules.pop() {
            for block in &module.resources {
                let own = [&*block.mode, &*block.type_name, &*block.name];
                blocks.insert([&path[..], &own].concat().join("."), block);
            }
            for (name, call) in &module.module_calls {
                modules.push(([&path[..], &[name.as_str()]].concat(), &call.module));
            }
        }
        Blocks { blocks, providers: &self.provider_config }
    }
}

impl Blocks<'_> {
    pub(super) fn arguments(&self, address: &Address) -> Option<Declared> {
        Some(body(self.find(address)?.expressions.as_ref().unwrap_or(&Map::new())))
    }

    /// Adds the alias and module of the provider block, which only this section gives.
    pub(super) fn complete_provider(&self, instance: &mut Instance) {
        let block = self.find(&instance.address);
        if let Some(provider) = block.and_then(|b| self.providers.get(&b.provider_config_key)) {
            instance.provider.alias.clone_from(&provider.alias);
            instance.provider.module = provider.module_address.parse().unwrap_or_default();
        }
    }

    fn find(&self, address: &Address) -> Option<&Block> {
        let mode = if address.mode == Mode::Data { "data" } else { "managed" };
        let modules = address.module.0.iter().map(|step| step.name.as_str());
        let key: Vec<_> = modules.chain([mode, &address.type_name, &address.name]).collect();
        self.blocks.get(&key.join(".")).copied()
    }
}

fn body(expressions: &Map<String, Value>) -> Declared {
    Declared::Object(
        expressions.iter().map(|(name, item)| (name.clone(), argument(item))).collect(),
    )
}

/// Expressions and nested blocks share one namespace, and differ only in shape.
fn argument(item: &Value) -> Declared {
    let unknown = || Declared::Unknown("the plan keeps only constant values of the code".into());
    match item {
        Value::Array(blocks) => Declared::List(
            blocks.iter().map(|block| block.as_object().map_or_else(unknown, body)).collect(),
        ),
        Value::Object(fields) => match fields.get("constant_value") {
            Some(constant) => constant.into(),
            None if fields.is_empty() || item["references"][0].is_string() => unknown(),
            None => Declared::List(vec![body(fields)]),
        },
        _ => unknown(),
    }
}
