//! Each backend reads the states that the real `tofu` wrote there.

mod azurerm;
mod consul;
mod encryption;
mod gcs;
mod hcp;
mod http;
mod kubernetes;
mod local;
mod pg;
mod s3;
mod uri;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use undrift_core::gap::{GapCode, Problem};
use undrift_lab::Sandbox;
use undrift_terraform::backend::{Backend, BackendSpec, Backends};
use undrift_terraform::state::State;

/// A state that names its own workspace, as [`Stack::apply`] would leave it.
fn state_of(workspace: &str) -> String {
    json!({"version": 4, "resources": [], "outputs": {"workspace": {"value": workspace}}})
        .to_string()
}

/// A root module that needs no provider, and whose state names its workspace.
struct Stack {
    sandbox: Sandbox,
    kind: &'static str,
    settings: Value,
}

impl Stack {
    fn new(kind: &'static str, settings: Value) -> Self {
        Self { sandbox: Sandbox::new().unwrap(), kind, settings }
    }

    /// Has `tofu` apply the stack in each workspace. `default` must come first, if at all.
    fn apply(&self, workspaces: &[&str]) {
        let code = json!({
            "terraform": {"backend": {self.kind: self.settings}},
            "resource": {"terraform_data": {"marker": {"input": "${terraform.workspace}"}}},
            "output": {"workspace": {"value": "${terraform_data.marker.output}"}},
        });
        self.sandbox.write("main.tf.json", code.to_string()).unwrap();
        self.sandbox.tofu(".", &["init"]).unwrap();
        for workspace in workspaces {
            if *workspace != "default" {
                self.sandbox.tofu(".", &["workspace", "new", workspace]).unwrap();
            }
            self.sandbox.tofu(".", &["apply", "-auto-approve"]).unwrap();
        }
    }

    fn spec(&self) -> BackendSpec {
        BackendSpec {
            kind: self.kind.to_owned(),
            settings: (&self.settings).into(),
            dir: self.sandbox.root(),
            env: self.sandbox.environment().clone(),
            encryption: None,
            allow_exec: false,
        }
    }

    async fn open(&self) -> Backend {
        Backends::new().open(&self.spec()).await.unwrap()
    }

    async fn read(&self, workspace: &str) -> Result<State, Problem> {
        Backends::new().open(&self.spec()).await?.read(workspace).await
    }

    async fn failure(&self, workspace: &str) -> Problem {
        self.read(workspace).await.err().unwrap()
    }

    /// The workspace that each state names, of those that a URI means.
    async fn resolve(&self, uri: &str) -> Result<Vec<Value>, Problem> {
        let mut names = Vec::new();
        for (backend, workspace) in
            Backends::new().resolve_uri(uri, self.sandbox.environment()).await?
        {
            names.push(backend.read(&workspace).await?.outputs["workspace"].clone());
        }
        Ok(names)
    }

    /// Puts a shell script in front of the PATH.
    fn install(&mut self, name: &str, script: &str) {
        let path =
            self.sandbox.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}")).unwrap();
        std::fs::set_permissions(path, Permissions::from_mode(0o700)).unwrap();
        let rest = self.sandbox.environment()["PATH"].clone();
        self.sandbox.set_env("PATH", format!("{}:{rest}", self.sandbox.path("bin").display()));
    }

    /// Exactly these workspaces are listed, each reads as itself, and another is missing.
    async fn assert_holds(&self, workspaces: &[&str]) {
        let backend = self.open().await;
        assert_eq!(backend.workspaces().await.unwrap(), workspaces);
        for workspace in workspaces {
            assert_eq!(backend.read(workspace).await.unwrap().outputs["workspace"], *workspace);
        }
        assert_eq!(self.failure("absent").await.code, GapCode::StateMissing);
    }
}

/// Text that gzip cannot shrink by more than half.
fn noise(length: usize) -> String {
    let block =
        |number: usize| hex::encode(<sha2::Sha256 as sha2::Digest>::digest(number.to_le_bytes()));
    (0..length / 64).map(block).collect()
}

#[test]
fn a_partial_backend_says_what_it_lacks() {
    let check =
        |kind, settings| undrift_terraform::backend::check(&Stack::new(kind, settings).spec());
    let problem = check("s3", json!({"region": "eu-west-1"})).unwrap();
    assert_eq!(problem.cause, "the s3 backend has no `bucket`, `key`");
    assert!(problem.hint.contains("--backend-config") && problem.hint.contains("`backend_config`"));
    assert_eq!(check("s3", json!({"bucket": "b", "key": "k", "profile": "absent"})), None);
    for kind in ["azurerm", "cloud", "consul", "gcs", "http", "kubernetes", "pg", "remote"] {
        assert!(check(kind, json!({})).unwrap().hint.contains("--backend-config"), "{kind}");
    }
    assert_eq!(check("kubernetes", json!({"secret_suffix": "app"})), None);
    assert_eq!(check("cos", json!({})).unwrap().code, GapCode::BackendConfig);
}
