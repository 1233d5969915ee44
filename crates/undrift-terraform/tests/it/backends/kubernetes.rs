use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use undrift_access::http::{Http, Request, Transport};
use undrift_lab::Kube;

use super::*;

#[tokio::test]
async fn workspaces_are_read_from_their_secrets() {
    let kube = Kube::start().unwrap();
    let mut stack =
        Stack::new("kubernetes", json!({"secret_suffix": "app", "config_path": "kubeconfig"}));
    stack.sandbox.write("kubeconfig", kube.kubeconfig(Kube::ADMIN_TOKEN)).unwrap();
    stack.apply(&["default", "prod"]);
    write_in_chunks(&kube).await;
    stack.assert_holds(&["default", "large", "prod"]).await;

    kube.request(
        "DELETE",
        "/api/v1/namespaces/default/secrets/tfstate-large-app-part-1",
        Value::Null,
    )
    .unwrap();
    assert_eq!(stack.failure("large").await.code, GapCode::StateUnreadable);
    stack.sandbox.set_env("KUBE_TOKEN", Kube::GUEST_TOKEN);
    assert_eq!(stack.failure("absent").await.code, GapCode::AccessDenied);
    stack.sandbox.remove_env("KUBE_TOKEN");

    stack.install("sign-in", r#"touch ran; echo "{\"status\": {\"token\": \"$1$REST\"}}""#);
    let (start, rest) = Kube::ADMIN_TOKEN.split_at(4);
    stack.settings = json!({
        "secret_suffix": "app", "host": kube.url(),
        "cluster_ca_certificate": stack.sandbox.read(kube.certificate()).unwrap(),
        "exec": [{"command": "sign-in", "args": [start], "env": {"REST": rest}}],
    });
    assert_eq!(stack.failure("prod").await.code, GapCode::ExecNotAllowed);
    assert!(!stack.sandbox.path("ran").exists());
    let backend =
        Backends::new().open(&BackendSpec { allow_exec: true, ..stack.spec() }).await.unwrap();
    assert_eq!(backend.read("prod").await.unwrap().outputs["workspace"], "prod");
}

/// Splits a state over two Secrets, as Terraform does and OpenTofu does not.
async fn write_in_chunks(kube: &Kube) {
    let transport =
        Transport { extra_authorities: Some(kube.certificate()), ..Transport::default() };
    let url = format!("{}/api/v1/namespaces/default/secrets", kube.url());
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    write!(archive, "{}{}", " ".repeat(1 << 20), state_of("large")).unwrap();
    for (chunk, part) in archive.finish().unwrap().chunks(1 << 20).zip(["", "-part-1"]) {
        let labels =
            json!({"tfstate": "true", "tfstateSecretSuffix": "app", "tfstateWorkspace": "large"});
        let secret = json!({
            "metadata": {"name": format!("tfstate-large-app{part}"), "labels": labels},
            "data": {"tfstate": BASE64_STANDARD.encode(chunk)},
        });
        let request = Request::post(url.parse().unwrap(), "application/json", secret.to_string());
        let reply =
            Http::default().send(&transport, &request.bearer(&Kube::ADMIN_TOKEN.into())).await;
        assert!(reply.unwrap().is_success());
    }
}
