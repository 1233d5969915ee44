//! The plugin client against real providers, on emulators and a real kube-apiserver.

mod aws;
mod azure;
mod download;
mod google;
mod kubernetes;
mod process;
mod store;

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use undrift_lab::Sandbox;
use undrift_lab::tools::{self, Group};
use undrift_plugin::{
    Installation, Launch, Method, MethodKind, Provider, ReadRequest, Request, Store,
};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// A request for a provider by the stack in the sandbox's working directory.
fn request(sandbox: &Sandbox, source: &str, kinds: Vec<MethodKind>) -> Result<Request> {
    let method = |kind| Method { kind, include: Vec::new(), exclude: Vec::new() };
    Ok(Request {
        source: source.parse()?,
        locked: None,
        constraints: Vec::new(),
        stack_dir: Some(sandbox.root()),
        installation: Installation {
            methods: Some(kinds.into_iter().map(method).collect()),
            ..Installation::default()
        },
        env: sandbox.environment().clone(),
    })
}

fn launch(sandbox: &Sandbox) -> Launch {
    Launch {
        env: sandbox.environment().clone(),
        working_dir: Some(sandbox.root()),
        cache_dir: sandbox.cache(),
    }
}

async fn start(sandbox: &Sandbox, group: Group) -> Result<Provider> {
    group.install()?;
    let request =
        request(sandbox, group.name, vec![MethodKind::FilesystemMirror(tools::mirror()?)])?;
    let build = Store::new(sandbox.cache()).find(&request).await?;
    Ok(Provider::start(&build, launch(sandbox)).await?)
}

/// A read of a state in the provider's current schema version.
fn state<'a>(provider: &Provider, type_name: &'a str, attributes: &'a Value) -> ReadRequest<'a> {
    ReadRequest {
        type_name,
        schema_version: provider.schemas().resource(type_name).map_or(0, |schema| schema.version),
        attributes,
        flat: None,
        private: &[],
        identity: None,
        deadline: PATIENCE,
    }
}

fn assert_every_schema_decodes(provider: &Provider) {
    let schemas = provider.schemas();
    assert_ne!(schemas.resource_types().count(), 0);
    assert_eq!(schemas.resource_types().find(|name| schemas.resource(name).is_none()), None);
}
