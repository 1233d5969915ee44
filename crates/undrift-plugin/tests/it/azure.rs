//! The azurerm provider, which dumps each request once and retries it out of sight.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use undrift_core::gap::GapCode;
use undrift_lab::azure::{Azure, SUBSCRIPTION};
use undrift_lab::http::{Request, Response, TlsServer};
use undrift_lab::{Sandbox, tools};
use undrift_plugin::ReadRequest;

use crate::{PATIENCE, start, state};

/// A Resource Manager that answers by the group's name, and leaves signing in to `login`.
fn resource_groups(request: &Request, login: &str) -> Response {
    let base = format!("https://{}/", request.header("host").unwrap_or_default());
    let error =
        |status, code| Response::json(status, &json!({"error": {"code": code, "message": "no"}}));
    let body = match request.path().rsplit('/').next().unwrap_or_default() {
        "endpoints" => json!({
            "name": "lab", "resourceManager": base, "microsoftGraphResourceId": base,
            "authentication": {"loginEndpoint": login, "audiences": [base], "tenant": "common",
                "identityProvider": "AAD"},
            "suffixes": {"keyVaultDns": "vault.invalid", "storage": "storage.invalid"},
        }),
        "providers" => json!({"value": []}),
        "deleted" => return error(404, "ResourceGroupNotFound"),
        "hidden" => return error(404, "SubscriptionNotFound"),
        "denied" => return error(403, "AuthorizationFailed"),
        "busy" => return error(429, "TooManyRequests").with_header("retry-after", "1"),
        name => json!({"id": request.path(), "name": name, "location": "westeurope"}),
    };
    Response::json(200, &body)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_azurerm_provider_is_witnessed_and_its_failures_told_apart() -> Result<()> {
    let (azure, mut sandbox) = (Azure::start()?, Sandbox::new()?);
    azure.connect(&mut sandbox)?;
    let login = format!("https://{}", sandbox.environment()["ARM_METADATA_HOSTNAME"]);
    let server = TlsServer::start(move |request| resource_groups(request, &login))?;
    let trusted = &sandbox.environment()["SSL_CERT_FILE"];
    sandbox.write(trusted, sandbox.read(trusted)? + server.certificate())?;
    sandbox.set_env("ARM_METADATA_HOSTNAME", server.address().to_string());

    let provider = start(&sandbox, tools::AZURERM).await?;
    let settings = json!({"features": [{}], "resource_provider_registrations": "none"});
    provider.configure(&settings, PATIENCE).await?;
    let id = |name: &str| format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}");
    let witness = async |name, deadline| {
        let attributes = json!({"id": id(name)});
        let request = state(&provider, "azurerm_resource_group", &attributes);
        provider.read_witnessed(&ReadRequest { deadline, ..request }).await
    };

    for (name, expected) in [
        ("shop", (true, Some(200), None)),
        ("deleted", (false, Some(404), None)),
        ("hidden", (false, Some(404), Some(GapCode::WrongAccount))),
    ] {
        let (reading, exchanges) = witness(name, PATIENCE).await?;
        let [exchange] = &exchanges[..] else { anyhow::bail!("{exchanges:?}") };
        assert_eq!(exchange.operation, Some(format!("GET {}", id(name))));
        assert_eq!((reading.live.is_some(), exchange.status, exchange.failure), expected);
    }
    for (name, deadline, code) in [
        ("denied", PATIENCE, GapCode::AccessDenied),
        ("busy", Duration::from_secs(3), GapCode::Throttled),
    ] {
        let problem = witness(name, deadline).await.err().context("no error")?;
        assert_eq!(problem.code, code, "{problem:?}");
    }
    Ok(())
}
