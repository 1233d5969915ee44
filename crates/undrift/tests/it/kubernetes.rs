//! Plugin protocol 6: hashicorp/kubernetes against a real API server.

use anyhow::Result;
use serde_json::{Value, json};
use undrift_lab::{Kube, Sandbox, tools};

use crate::checkout::{Checkout, assert_clean, assert_drift, assert_gaps, change};

const CODE: &str = r#"
    variable "host" {}
    variable "token" { sensitive = true }
    provider "kubernetes" {
      host                   = var.host
      token                  = var.token
      cluster_ca_certificate = file("${path.module}/ca.crt")
    }
    resource "kubernetes_config_map_v1" "settings" {
      metadata { name = "settings" }
      data = { mode = "safe", colour = "blue" }
    }
    resource "kubernetes_config_map_v1" "doomed" {
      metadata { name = "doomed" }
    }
    resource "kubernetes_secret_v1" "login" {
      metadata { name = "login" }
      data = { password = "fake-old-password" }
    }
"#;

#[test]
fn finds_changes_in_a_cluster() -> Result<()> {
    tools::KUBERNETES.install()?;
    let (kube, estate) = (Kube::start()?, Sandbox::new()?);
    let variables = json!({ "host": kube.url(), "token": Kube::ADMIN_TOKEN });
    estate.write("cluster/main.tf", CODE)?;
    estate.write("cluster/ca.crt", std::fs::read(kube.certificate())?)?;
    estate.write("cluster/terraform.tfvars.json", variables.to_string())?;
    estate.apply("cluster")?;
    let checkout = Checkout::of(&[&estate])?;
    assert_clean(&checkout.scan(&[])?, 3);

    let edit = |method, path, body| {
        kube.request(method, &format!("/api/v1/namespaces/default/{path}"), body)
    };
    edit("PATCH", "configmaps/settings", json!({ "data": { "mode": "reckless" } }))?;
    edit("PATCH", "secrets/login", json!({ "stringData": { "password": "fake-new-password" } }))?;
    edit("DELETE", "configmaps/doomed", Value::Null)?;

    let scan = checkout.scan(&[])?;
    let expected = [
        "changed kubernetes_config_map_v1.settings",
        "changed kubernetes_secret_v1.login",
        "deleted kubernetes_config_map_v1.doomed",
    ];
    assert_drift(&scan, &expected);
    let mode = change(&scan, "kubernetes_config_map_v1.settings")?;
    assert_eq!(mode["path"], json!(["data", "mode"]));
    assert_eq!([&mode["expected"], &mode["actual"]], ["safe", "reckless"]);
    for secret in ["fake-old-password", "fake-new-password", Kube::ADMIN_TOKEN] {
        assert!(!scan.shows(secret), "{scan}");
    }

    let denied = checkout.scan(&["--var", &format!("token={}", Kube::GUEST_TOKEN)])?;
    assert_gaps(&denied, &["access_denied"]);
    assert_eq!(denied.drifted(), [""; 0], "{denied}");
    Ok(())
}
