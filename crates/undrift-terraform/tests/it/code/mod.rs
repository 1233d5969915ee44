//! Discovery, loading and evaluation of code, on files in a temporary folder.

mod applied;
mod console;
mod discover;
mod evaluate;
mod fetch;
mod load;
mod providers;
mod settings;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use undrift_core::Environment;
use undrift_core::address::Address;
use undrift_core::declared::Declared;
use undrift_core::gap::Problem;
use undrift_terraform::config::{Config, LoadOptions};
use undrift_terraform::eval::{Context, Evaluator};
use undrift_terraform::state::{Instance, State};
use undrift_terraform::variables::{self, Inputs, Variables};

/// A root module, with what a scan would know beside it.
struct Stack {
    dir: TempDir,
    env: Environment,
    state: State,
    data: BTreeMap<Address, Value>,
    module_cache: Option<PathBuf>,
}

impl Stack {
    fn new(files: &[(&str, &str)]) -> Self {
        let stack = Self {
            dir: TempDir::new().unwrap(),
            env: Environment::new(),
            state: State::default(),
            data: BTreeMap::new(),
            module_cache: None,
        };
        for (name, text) in files {
            stack.write(name, text);
        }
        stack
    }

    fn of(main: &str) -> Self {
        Self::new(&[("main.tf", main)])
    }

    fn path(&self) -> &Path {
        self.dir.path()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    fn record(&mut self, address: &str, attributes: Value) -> &mut Instance {
        self.state.instances.push_mut(Instance {
            address: address.parse().unwrap(),
            deposed: None,
            tainted: false,
            provider: provider_address("aws").parse().unwrap(),
            schema_version: 0,
            attributes,
            flat: None,
            sensitive: Vec::new(),
            private: Vec::new(),
            identity: None,
        })
    }

    fn load(&self) -> Result<Config, Problem> {
        let module_cache = self.module_cache.clone();
        Config::load(self.path(), &LoadOptions { env: &self.env, module_cache })
    }

    fn variables(&self, config: &Config) -> Result<Variables, Problem> {
        let inputs =
            Inputs { env: &self.env, files: &[], assignments: &[], values: &BTreeMap::new() };
        variables::collect(self.path(), config, &inputs)
    }

    fn context(&self) -> Context<'_> {
        Context { workspace: "default", state: &self.state, data: &self.data }
    }

    fn ask<T>(&self, question: impl FnOnce(&Evaluator<'_>) -> T) -> T {
        let config = self.load().unwrap();
        question(&Evaluator::new(&config, &self.variables(&config).unwrap(), self.context()))
    }

    fn arguments(&self, address: &str) -> Value {
        self.ask(|it| show(&it.resource(&address.parse().unwrap()).unwrap().arguments))
    }

    /// Why an argument is unknown.
    fn why(&self, address: &str, argument: &str) -> String {
        let declaration = self.ask(|it| it.resource(&address.parse().unwrap())).unwrap();
        self.shorten(&declaration.arguments.field(argument).known().unwrap_err().why)
    }

    fn shorten(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.path().display()), "")
    }
}

/// The value as JSON, with `"?"` for each unknown.
fn show(value: &Declared) -> Value {
    match value {
        Declared::Unknown(_) => json!("?"),
        Declared::Scalar(value) => value.clone(),
        Declared::List(items) => items.iter().map(show).collect(),
        Declared::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), show(it))).collect()
        }
    }
}

fn provider_address(name: &str) -> String {
    format!("provider[\"registry.opentofu.org/hashicorp/{name}\"]")
}
