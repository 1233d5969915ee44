//! Provider blocks that need more than variables, and what happens when one cannot be configured.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;
use undrift_lab::http::ClosedPort;
use undrift_lab::{Kube, Sandbox};

use crate::checkout::{Checkout, assert_drift, assert_gaps};
use crate::cluster::{KUBE, config_map, tamper_with};
use crate::estates::{MOTO, built};

/// The host comes from state, the certificate from a module's output, and the token from AWS.
const FED: &str = r#"
    provider "aws" { region = "us-east-1" }
    variable "host" {}
    resource "terraform_data" "cluster" { input = var.host }
    module "trust" { source = "./trust" }
    data "aws_ssm_parameter" "token" { name = "cluster-token" }
    provider "kubernetes" {
      host                   = terraform_data.cluster.input
      cluster_ca_certificate = module.trust.certificate
      token                  = data.aws_ssm_parameter.token.value
    }
"#;

/// Both blocks take the host from another stack's state, unless `far_host` is given.
const REMOTE: &str = r#"
    variable "far_host" { default = null }
    variable "token" {}
    data "terraform_remote_state" "fed" {
      backend = "local"
      config  = { path = "../fed/terraform.tfstate" }
    }
    provider "kubernetes" {
      host     = data.terraform_remote_state.fed.outputs.host
      token    = var.token
      insecure = true
    }
    provider "kubernetes" {
      alias    = "far"
      host     = coalesce(var.far_host, data.terraform_remote_state.fed.outputs.host)
      token    = var.token
      insecure = true
    }
"#;

const FAR: &str = "changed kubernetes_config_map_v1.far";
const NEAR: &str = "changed kubernetes_config_map_v1.near";

fn store_token(token: &str) -> Result<()> {
    let parameter = json!({ "Name": "cluster-token", "Value": token, "Type": "SecureString", "Overwrite": true });
    MOTO.api().call("ssm", "put_parameter", parameter).map(drop)
}

/// All three config maps have been changed by hand.
static ESTATE: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        undrift_lab::tools::KUBERNETES.install()?;
        let mut estate = Sandbox::new()?;
        estate.use_aws(&MOTO.url())?;
        store_token(Kube::ADMIN_TOKEN)?;
        estate.write("fed/main.tf", format!("{FED}output \"host\" {{ value = var.host }}"))?;
        estate.write("fed/trust/ca.crt", std::fs::read(KUBE.certificate())?)?;
        let trust = "output \"certificate\" { value = file(\"${path.module}/ca.crt\") }";
        estate.write("fed/trust/main.tf", trust)?;
        estate.set_env("TF_VAR_host", KUBE.url());
        estate.write("fed/map.tf", config_map("fed", ""))?;
        estate.apply("fed")?;

        estate.write("remote/main.tf", REMOTE)?;
        estate.write("remote/terraform.tfvars", format!("token = {:?}", Kube::ADMIN_TOKEN))?;
        let maps = config_map("near", "") + &config_map("far", "provider = kubernetes.far");
        estate.write("remote/maps.tf", maps)?;
        estate.apply("remote")?;
        for name in ["fed", "near", "far"] {
            tamper_with(name)?;
        }
        Ok(estate)
    })
});

#[test]
fn a_token_is_read_live_and_the_rest_comes_from_state_and_modules() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&ESTATE])?;
    let state = checkout.read("fed/terraform.tfstate")?;
    assert!(state.contains(Kube::ADMIN_TOKEN));
    checkout.write("fed/terraform.tfstate", state.replace(Kube::ADMIN_TOKEN, "expired"))?;
    let scan = checkout.scan(&["fed"])?;
    assert_drift(&scan, &["changed kubernetes_config_map_v1.fed"]);
    assert!(!scan.shows(Kube::ADMIN_TOKEN), "{scan}");
    Ok(())
}

#[test]
fn remote_state_is_read_where_the_stacks_own_state_lacks_it() -> Result<()> {
    let checkout = Checkout::of(&[&ESTATE])?;
    assert_drift(&checkout.scan(&["remote"])?, &[FAR, NEAR]);
    checkout
        .write("remote/main.tf", REMOTE.replace("\"fed\"", "\"new\"").replace(".fed.", ".new."))?;
    assert_drift(&checkout.scan(&["remote"])?, &[FAR, NEAR]);
    Ok(())
}

#[test]
fn an_unreachable_provider_is_a_gap_for_its_own_resources_only() -> Result<()> {
    let (checkout, closed) = (Checkout::of(&[&ESTATE])?, ClosedPort::reserve()?);
    let scan = checkout.scan(&["remote", "--var", &format!("far_host={}", closed.url())])?;
    assert_gaps(&scan, &["unreachable"]);
    assert!(scan.open_gaps().iter().all(|gap| gap["address"] == "kubernetes_config_map_v1.far"));
    assert_eq!(scan.drifted(), [NEAR], "{scan}");
    Ok(())
}

#[test]
fn an_exec_block_runs_only_when_it_is_allowed() -> Result<()> {
    let mut checkout = Checkout::of(&[&ESTATE])?;
    checkout.expose_tofu()?;
    let version = "client.authentication.k8s.io/v1beta1";
    let status = json!({ "token": Kube::ADMIN_TOKEN });
    let credential = json!({ "apiVersion": version, "kind": "ExecCredential", "status": status });
    checkout.write("remote/login.sh", format!(": > \"$HOME/it-ran\"\necho '{credential}'\n"))?;
    let exec =
        format!("exec {{\napi_version = {version:?}\ncommand = \"sh\"\nargs = [\"login.sh\"]\n}}");
    checkout.write("remote/main.tf", REMOTE.replacen("token    = var.token", &exec, 1))?;

    for (engine, found) in [("direct", &[FAR][..]), ("auto", &[FAR]), ("plan", &[])] {
        let scan = checkout.scan(&["remote", "--engine", engine])?;
        assert_gaps(&scan, &["exec_not_allowed"]);
        assert_eq!(scan.drifted(), found, "{scan}");
    }
    assert!(!checkout.home().join("it-ran").exists());
    assert_drift(&checkout.scan(&["remote", "--allow-exec"])?, &[FAR, NEAR]);
    assert!(checkout.home().join("it-ran").exists());
    Ok(())
}

#[test]
fn the_auto_engine_plans_only_what_cannot_be_evaluated() -> Result<()> {
    let mut checkout = Checkout::of(&[&ESTATE])?;
    checkout.expose_tofu()?;
    let auto = ["remote", "--engine", "auto"];
    assert_eq!(checkout.scan(&auto)?.list("stacks")[0]["engine"], "direct");

    // Only the provider itself can run its function.
    let decoded = r#"token = provider::kubernetes::manifest_decode(
        "{apiVersion: v1, kind: Secret, metadata: {name: ${var.token}}}").metadata.name"#;
    let needs =
        "terraform {\nrequired_providers { kubernetes = { source = \"hashicorp/kubernetes\" } }\n}";
    let (near, far) = REMOTE.split_once("alias").unwrap_or_default();
    let far = far.replace("token    = var.token", decoded);
    checkout.write("remote/main.tf", format!("{needs}{near}alias{far}"))?;
    assert_gaps(&checkout.scan(&["remote"])?, &["provider_config"]);
    let scan = checkout.scan(&auto)?;
    assert_drift(&scan, &[FAR, NEAR]);
    assert_eq!(scan.list("stacks")[0]["engine"], "plan");
    Ok(())
}
