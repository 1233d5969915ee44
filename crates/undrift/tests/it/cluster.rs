//! One API server for all tests that need something that can drift, but do not need AWS. The
//! kubernetes provider starts far faster than the AWS one. Config maps need names of their own.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::{Value, json};
use undrift_lab::{Kube, Sandbox, tools};

use crate::checkout::Checkout;

pub(crate) static KUBE: LazyLock<Kube> =
    LazyLock::new(|| Kube::start().expect("the API server should start"));

/// An empty sandbox in which the kubernetes provider needs no settings.
pub(crate) fn sandbox() -> Result<Sandbox> {
    let mut sandbox = Sandbox::new()?;
    connect(&mut sandbox)?;
    Ok(sandbox)
}

pub(crate) fn checkout(estate: &Sandbox) -> Result<Checkout> {
    let mut checkout = Checkout::of(&[estate])?;
    connect(&mut checkout)?;
    Ok(checkout)
}

pub(crate) fn connect(sandbox: &mut Sandbox) -> Result<()> {
    tools::KUBERNETES.install()?;
    let file = sandbox.home().join("kubeconfig");
    sandbox.write(&file, KUBE.kubeconfig(Kube::ADMIN_TOKEN))?;
    sandbox.set_env("KUBE_CONFIG_PATH", file.to_string_lossy());
    Ok(())
}

/// The code of a config map whose `mode` is `safe`, with more arguments.
pub(crate) fn config_map(name: &str, more: &str) -> String {
    format!(
        "resource \"kubernetes_config_map_v1\" \"{name}\" {{\n  metadata {{ name = \"{name}\" }}\n  \
         data = {{ mode = \"safe\" }}\n  {more}\n}}\n"
    )
}

/// Changes a config map's `mode` by hand.
pub(crate) fn tamper_with(name: &str) -> Result<Value> {
    let path = format!("/api/v1/namespaces/default/configmaps/{name}");
    KUBE.request("PATCH", &path, json!({ "data": { "mode": "reckless" } }))
}
