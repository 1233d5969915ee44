//! The kubernetes provider, which speaks protocol 6, against a real kube-apiserver.

use anyhow::{Context, Result};
use serde_json::json;
use undrift_core::gap::GapCode;
use undrift_lab::{Kube, Sandbox, tools};

use crate::{PATIENCE, assert_every_schema_decodes, start, state};

#[tokio::test(flavor = "multi_thread")]
async fn a_protocol_6_provider_reads_from_a_real_cluster() -> Result<()> {
    let kube = Kube::start()?;
    let sandbox = Sandbox::new()?;
    kube.request("POST", "/api/v1/namespaces", json!({"metadata": {"name": "shop"}}))?;
    let map = json!({"metadata": {"name": "app"}, "data": {"mode": "live"}});
    kube.request("POST", "/api/v1/namespaces/shop/configmaps", map)?;
    let certificate = std::fs::read_to_string(kube.certificate())?;
    let connect = async |token: &str| {
        let provider = start(&sandbox, tools::KUBERNETES).await?;
        let settings =
            json!({"host": kube.url(), "token": token, "cluster_ca_certificate": certificate});
        provider.configure(&settings, PATIENCE).await?;
        anyhow::Ok(provider)
    };
    let (present, deleted) = (json!({"id": "shop/app"}), json!({"id": "shop/deleted"}));

    let provider = connect(Kube::ADMIN_TOKEN).await?;
    assert_every_schema_decodes(&provider);
    let reading = provider.read(&state(&provider, "kubernetes_config_map_v1", &present)).await?;
    assert_eq!(reading.live.context("gone")?["data"], json!({"mode": "live"}));
    let (reading, exchanges) =
        provider.read_witnessed(&state(&provider, "kubernetes_config_map_v1", &deleted)).await?;
    assert!(
        reading.live.is_none() && exchanges.iter().any(|it| it.is_not_found()),
        "{exchanges:?}"
    );

    let lookup = json!({"api_version": "v1", "kind": "ConfigMap",
        "metadata": [{"name": "app", "namespace": "shop"}]});
    let dynamic = provider.read_data("kubernetes_resource", &lookup, PATIENCE).await?;
    assert_eq!(dynamic["object"]["data"]["mode"], "live");

    for (token, code) in
        [(Kube::GUEST_TOKEN, GapCode::AccessDenied), ("expired", GapCode::CredentialsRefused)]
    {
        let provider = connect(token).await?;
        let result = provider.read(&state(&provider, "kubernetes_config_map_v1", &present)).await;
        assert_eq!(result.err().map(|problem| problem.code), Some(code));
    }
    Ok(())
}
