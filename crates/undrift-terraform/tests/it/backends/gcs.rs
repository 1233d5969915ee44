use std::fs;

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use undrift_lab::Tunnel;
use undrift_lab::http::{Request, Response, Server};
use undrift_lab::stores::Store;

use super::*;

fn stack(url: &str) -> Stack {
    let mut stack = Stack::new("gcs", json!({"bucket": "states", "prefix": "team/app"}));
    stack.sandbox.set_env("GOOGLE_STORAGE_CUSTOM_ENDPOINT", format!("{url}/storage/v1/"));
    stack
}

#[tokio::test]
async fn workspaces_are_read_from_under_the_prefix() {
    let emulator = Store::gcs("states").unwrap();
    let mut stack = stack(&emulator.url());
    stack.sandbox.set_env("GOOGLE_OAUTH_ACCESS_TOKEN", "fake");
    stack.apply(&["default", "prod"]);
    stack.assert_holds(&["default", "prod"]).await;
    assert_eq!(stack.open().await.location("prod"), "gs://states/team/app/prod.tfstate");
    assert_eq!(stack.resolve("gs://states/**/p*.tfstate").await.unwrap(), ["prod"]);

    stack.settings["bucket"] = "mistyped".into();
    assert_eq!(stack.failure("default").await.code, GapCode::BackendConfig);
}

/// Issues tokens that say how they were got, and serves a state that names the token that read it.
fn google(request: &Request) -> Response {
    let bearer = request.header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
    let token =
        |token: &str| Response::json(200, &json!({"access_token": token, "expires_in": 3599}));
    match request.path() {
        "/token" => match ["assertion", "subject_token", "refresh_token"]
            .iter()
            .find_map(|it| request.form(it))
        {
            Some(proof) if proof != "revoked" => token(&proof),
            _ => Response::json(400, &json!({"error": "invalid_grant"})),
        },
        "/computeMetadata/v1/instance/service-accounts/default/token" => {
            token(request.header("metadata-flavor").unwrap())
        }
        "/pipeline" => Response::json(200, &json!({"value": format!("for-{bearer}")})),
        path if path.ends_with(":generateAccessToken") => {
            Response::json(200, &json!({"accessToken": format!("impersonated-by-{bearer}")}))
        }
        "/storage/v1/b/states/o" => {
            let (name, next) = match request.query("pageToken") {
                None => ("team/app/a.tfstate", json!("second")),
                Some(_) => ("team/app/b.tfstate", Value::Null),
            };
            Response::json(
                200,
                &json!({"kind": "storage#objects", "items": [{"name": name}], "nextPageToken": next}),
            )
        }
        _ => Response::new(200, state_of(bearer)),
    }
}

#[tokio::test]
async fn each_kind_of_credentials_leads_to_the_object() {
    let server = Server::start(google).unwrap();
    let tunnel = Tunnel::start(&[("iamcredentials.google.invalid", server.address())]).unwrap();
    let (url, mut stack) = (server.url(), stack(&server.url()));
    tunnel.serve(&mut stack.sandbox);
    stack.settings["universe_domain"] = "google.invalid".into();
    let reader = async |stack: &Stack| match stack.read("default").await {
        Ok(state) => state.outputs["workspace"].as_str().unwrap().to_owned(),
        Err(problem) => problem.cause,
    };

    assert_eq!(reader(&stack).await, "no Google credentials were found");
    stack.sandbox.set_env("GCE_METADATA_HOST", server.address().to_string());
    assert_eq!(reader(&stack).await, "Google");
    assert_eq!(stack.open().await.workspaces().await.unwrap(), ["a", "b"]);

    let login = stack.sandbox.home().join(".config/gcloud/application_default_credentials.json");
    let user = |token| json!({"type": "authorized_user", "token_uri": format!("{url}/token"), "client_id": "i", "client_secret": "s", "refresh_token": token});
    let impersonation = format!("{url}/reader:generateAccessToken");
    let federated = json!({
        "type": "external_account", "token_url": format!("{url}/token"), "audience": "pool", "subject_token_type": "jwt",
        "service_account_impersonation_url": impersonation,
        "credential_source": {
            "url": format!("{url}/pipeline"), "headers": {"Authorization": "Bearer job"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        },
    });
    for (file, expected) in [
        (user("revoked"), "cannot get a Google access token: invalid_grant (HTTP 400)"),
        (federated, "impersonated-by-for-job"),
        (
            json!({"source_credentials": user("me"), "service_account_impersonation_url": impersonation}),
            "impersonated-by-me",
        ),
        (user("me"), "me"),
    ] {
        stack.sandbox.write(&login, file.to_string()).unwrap();
        assert_eq!(reader(&stack).await, expected);
    }
    stack.sandbox.set_env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", "reader@project.invalid");
    assert_eq!(reader(&stack).await, "impersonated-by-me");
    stack.sandbox.remove_env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT");

    let key = fs::read_to_string(tunnel.key()).unwrap();
    let account = json!({"type": "service_account", "token_uri": format!("{url}/token"), "client_email": "ci", "private_key": key});
    stack.sandbox.set_env("GOOGLE_CREDENTIALS", account.to_string());
    assert_signed_for_reading(&reader(&stack).await, &key);
}

fn assert_signed_for_reading(jwt: &str, pem: &str) {
    let der =
        BASE64_STANDARD.decode(pem.lines().filter(|it| !it.starts_with('-')).collect::<String>());
    let key = RsaKeyPair::from_pkcs8(&der.unwrap()).unwrap();
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (message, signature) = jwt.rsplit_once('.').unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    public.verify(message.as_bytes(), &decode(signature)).unwrap();
    let claims: Value =
        serde_json::from_slice(&decode(message.split_once('.').unwrap().1)).unwrap();
    assert_eq!(claims["scope"], "https://www.googleapis.com/auth/devstorage.read_only");
}
