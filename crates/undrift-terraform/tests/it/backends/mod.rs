//! Each backend reads the states that the real `tofu` wrote there.

mod local;
mod s3;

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

#[test]
fn a_partial_backend_says_what_it_lacks() {
    let check =
        |kind, settings| undrift_terraform::backend::check(&Stack::new(kind, settings).spec());
    let problem = check("s3", json!({"region": "eu-west-1"})).unwrap();
    assert_eq!(problem.cause, "the s3 backend has no `bucket`, `key`");
    assert!(problem.hint.contains("--backend-config") && problem.hint.contains("`backend_config`"));
    assert_eq!(check("s3", json!({"bucket": "b", "key": "k", "profile": "absent"})), None);
    assert_eq!(check("cos", json!({})).unwrap().code, GapCode::BackendConfig);
}
