//! Plans made by the real `tofu`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use undrift_core::gap::GapCode;
use undrift_lab::http::{Response, Server};
use undrift_lab::process::wait_for;
use undrift_lab::{Sandbox, Tunnel, tools};
use undrift_terraform::tool::{self, PlanKind, PlanRequest};

fn request(sandbox: &Sandbox) -> PlanRequest {
    PlanRequest {
        dir: sandbox.path("live/app"),
        env: sandbox.environment().clone(),
        workspace: "default".into(),
        var_files: Vec::new(),
        vars: Vec::new(),
        backend_config: Vec::new(),
        kind: PlanKind::Normal,
        deadline: Duration::from_secs(600),
    }
}

fn sandbox(code: &str) -> Sandbox {
    let mut sandbox = Sandbox::new().unwrap();
    sandbox.expose_tofu().unwrap();
    sandbox.write("live/app/main.tf", code).unwrap();
    sandbox
}

fn contents(directory: &Path) -> Vec<(Vec<u8>, PathBuf)> {
    let files = tools::files_under(directory).unwrap();
    files.into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect()
}

#[tokio::test]
async fn a_plan_finds_drift_and_leaves_no_trace() {
    tools::LOCAL.install().unwrap();
    let mut sandbox = sandbox(
        r#"
        variable "note" { default = "" }
        variable "file" {}
        module "shared" { source = "../../modules/shared" }
        resource "local_file" "note" {
          filename = var.file
          content  = var.note
        }
        "#,
    );
    let module = r#"resource "terraform_data" "path" { input = path.module }"#;
    sandbox.write("modules/shared/main.tf", module).unwrap();
    sandbox.write("live/prod.tfvars", format!("file = {:?}", sandbox.home().join("note"))).unwrap();
    sandbox.tofu("live/app", &["init"]).unwrap();
    sandbox.tofu("live/app", &["workspace", "new", "prod"]).unwrap();
    sandbox
        .tofu("live/app", &["apply", "-auto-approve", "-var-file=../prod.tfvars", "-var=note=a b"])
        .unwrap();
    fs::remove_file(sandbox.home().join("note")).unwrap();
    sandbox.set_env("TF_CLI_ARGS_plan", "-refresh=false");
    let mut request = PlanRequest {
        workspace: "prod".into(),
        var_files: vec!["../prod.tfvars".into()],
        vars: vec![("note".into(), "a b".into())],
        ..request(&sandbox)
    };

    // Initialised, the checkout's own providers are enough.
    request.kind = PlanKind::RefreshOnly;
    let mut offline = request.clone();
    let no_mirror =
        sandbox.write(sandbox.home().join("none.tfrc"), tools::cli_config(&sandbox.cache()));
    offline.env.insert("TF_CLI_CONFIG_FILE".into(), no_mirror.unwrap().display().to_string());
    let run = tool::plan(&offline).await.unwrap();
    assert!(run.plan.refresh_only && run.plan.resources[0].live.is_none());

    fs::remove_dir_all(sandbox.path("live/app/.terraform")).unwrap();
    fs::remove_file(sandbox.path("live/app/.terraform.lock.hcl")).unwrap();
    let before = contents(&sandbox.root());
    request.kind = PlanKind::Normal;
    let run = tokio::spawn(async move { tool::plan(&request).await }).await.unwrap().unwrap();

    let [note, path] = &run.plan.resources[..] else { panic!("two resources are recorded") };
    assert_eq!(note.instance.attributes["content"], "a b");
    assert!(note.live.is_none() && run.plan.complete && run.plan.creates.is_empty());
    assert_eq!(path.instance.address.to_string(), "module.shared.terraform_data.path");
    assert_eq!(path.planned.as_ref().unwrap().actions, ["no-op"]);
    assert_eq!(run.schemas_from.values().collect::<Vec<_>>(), [tools::LOCAL.version()]);
    assert_eq!(contents(&sandbox.root()), before);
    assert_eq!(sandbox.tmp().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn azurerm_registers_nothing_even_if_the_code_asks() {
    tools::AZURERM.install().unwrap();
    let writes = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&writes);
    let azure = Server::start(move |request| {
        let (base, path) = ("https://azure.invalid", request.path());
        let body = if path == "/metadata/endpoints" {
            json!({
                "name": "lab", "resourceManager": base, "microsoftGraphResourceId": base, 
                "suffixes": {"keyVaultDns": "vault.invalid", "storage": "storage.invalid"},
                "authentication": {"loginEndpoint": base, "audiences": [base], "tenant": "common", "identityProvider": "AAD"},
            })
        } else if path.ends_with("/token") {
            let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"oid": "o", "tid": "t", "appid": "a"}"#);
            json!({"access_token": format!("e30.{claims}.e30"), "token_type": "Bearer", "expires_in": 3600})
        } else if request.method == "GET" {
            json!({"value": [{"namespace": "Microsoft.Compute", "registrationState": "NotRegistered"}]})
        } else {
            record.lock().unwrap().push(path.to_owned());
            return Response::new(403, "");
        };
        Response::json(200, &body)
    })
    .unwrap();
    let mut sandbox = sandbox(
        r#"
        provider "azurerm" {
          features {}
          metadata_host                   = "azure.invalid"
          client_secret                   = "fake"
          use_cli                         = false
          resource_provider_registrations = "core"
        }
        resource "azurerm_resource_group" "app" {
          name     = "app"
          location = "westeurope"
        }
        "#,
    );
    let tunnel = Tunnel::start(&[("azure.invalid", azure.address())]).unwrap();
    tunnel.serve(&mut sandbox);
    for name in ["ARM_CLIENT_ID", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"] {
        sandbox.set_env(name, "00000000-0000-0000-0000-000000000001");
    }
    sandbox.set_env("ARM_RESOURCE_PROVIDER_REGISTRATIONS", "all");
    let run = tool::plan(&request(&sandbox)).await;
    assert_eq!(*writes.lock().unwrap(), [""; 0]);
    assert_eq!(run.unwrap().plan.creates.len(), 1);
}

#[tokio::test]
async fn an_error_gives_its_place_but_no_value() {
    for (code, command) in [
        ("\nlocals { a = tonumber(\"hunter2\") }", "tofu plan"),
        ("\nlocals { a = \"hunter2\" b }", "tofu init"),
    ] {
        let problem = tool::plan(&request(&sandbox(code))).await.err().unwrap();
        assert_eq!(problem.code, GapCode::PlanFailed);
        assert!(
            problem.cause.contains(command) && problem.cause.contains("main.tf:2"),
            "{problem}"
        );
        assert!(!problem.cause.contains("hunter2"), "{problem}");
    }
}

#[tokio::test]
async fn a_missing_tool_is_named() {
    let problem = tool::plan(&request(&Sandbox::new().unwrap())).await.err().unwrap();
    assert!(problem.cause.contains("neither `tofu` nor `terraform`"), "{problem}");
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_plan_kills_all_that_it_started() {
    let mut sandbox = sandbox("");
    let script = "#!/bin/sh\nsleep 600 &\necho $! > \"$HOME/child\"\nwait\n";
    let script = sandbox.write(sandbox.home().join("hang"), script).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    sandbox.set_env("UNDRIFT_TOOL", script.to_string_lossy());
    let request = request(&sandbox);
    let plan = tokio::spawn(async move { tool::plan(&request).await.map(drop) });
    let child = || sandbox.read(sandbox.home().join("child")).ok().filter(|id| id.ends_with('\n'));
    let child = wait_for("the tool's child", child).unwrap();
    let private = sandbox.tmp().read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    plan.abort();
    plan.await.unwrap_err();
    let is_running =
        || fs::read(format!("/proc/{}/cmdline", child.trim())).is_ok_and(|it| !it.is_empty());
    wait_for("the child to end", || (!is_running()).then_some(())).unwrap();
    assert!(!private.path().exists());
}
