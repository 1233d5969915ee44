use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use undrift_access::http::encode;
use undrift_lab::Tunnel;
use undrift_lab::http::{Request, Response, Server, send};
use undrift_lab::stores::Store;

use super::*;

const BLOBS: &str = "labstates.blob.azure.invalid";

fn stack() -> Stack {
    let settings = json!({
        "storage_account_name": Store::AZURE_ACCOUNT, "container_name": "states", "key": "team a/app",
        "metadata_host": "azure.invalid",
    });
    Stack::new("azurerm", settings)
}

fn endpoints() -> Response {
    let authentication = json!({"loginEndpoint": "https://azure.invalid", "audiences": ["https://manager.invalid/"]});
    let suffixes = json!({"storage": "azure.invalid"});
    Response::json(
        200,
        &json!({"resourceManager": "https://azure.invalid/", "authentication": authentication, "suffixes": suffixes}),
    )
}

/// A shared access signature for the whole account.
fn signature(permissions: &str) -> String {
    let text =
        format!("{}\n{permissions}\nb\nsco\n\n2999-01-01\n\n\n2019-02-02\n", Store::AZURE_ACCOUNT);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(Store::AZURE_KEY).unwrap());
    let signed = encode(&BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes())));
    format!("?sv=2019-02-02&ss=b&srt=sco&sp={permissions}&se=2999-01-01&sig={signed}")
}

#[tokio::test]
async fn workspaces_are_read_with_a_key_or_a_signature() {
    let (azurite, metadata) = (Store::azurite().unwrap(), Server::start(|_| endpoints()).unwrap());
    let tunnel =
        Tunnel::start(&[(BLOBS, azurite.address()), ("azure.invalid", metadata.address())])
            .unwrap();
    let create =
        Request::new("PUT", &format!("/labstates/states{}&restype=container", signature("wc")));
    assert_eq!(send(azurite.address(), &create).unwrap().status, 201);

    let mut stack = stack();
    tunnel.serve(&mut stack.sandbox);
    stack.sandbox.set_env("ARM_ACCESS_KEY", Store::AZURE_KEY);
    stack.apply(&["default", "prod"]);
    stack.assert_holds(&["default", "prod"]).await;
    let uri = "azurerm://labstates/states/*/app*?metadata_host=azure.invalid";
    assert_eq!(stack.resolve(uri).await.unwrap(), ["default", "prod"]);

    stack.sandbox.set_env("ARM_ACCESS_KEY", "d3Jvbmc=");
    assert_ne!(stack.failure("default").await.code, GapCode::StateMissing);
    stack.sandbox.remove_env("ARM_ACCESS_KEY");
    stack.sandbox.set_env("ARM_SAS_TOKEN", signature("rl"));
    stack.assert_holds(&["default", "prod"]).await;
    stack.settings["container_name"] = "mistyped".into();
    assert_eq!(stack.failure("default").await.code, GapCode::BackendConfig);
}

/// Issues tokens that name their proof and audience, and records what reads a blob.
fn entra(request: &Request, may_list_keys: bool, readers: &Mutex<Vec<String>>) -> Response {
    let authorization = request.header("authorization").unwrap_or_default();
    let token = |proof: String, audience: Option<String>| {
        Response::json(
            200,
            &json!({"access_token": format!("{proof} {}", audience.unwrap()), "expires_in": "3599"}),
        )
    };
    match request.path() {
        "/metadata/endpoints" => endpoints(),
        "/tenant/oauth2/v2.0/token" => {
            match request.form("client_secret").or(request.form("client_assertion")) {
                Some(proof) if proof != "wrong" => token(proof, request.form("scope")),
                _ => Response::json(401, &json!({"error": "invalid_client"})),
            }
        }
        "/identity" if request.header("metadata") == Some("true") => {
            token("managed".into(), request.query("resource"))
        }
        "/pipeline" if authorization == "Bearer job" => {
            match request.query("serviceConnectionId") {
                Some(id) if request.method == "POST" => {
                    Response::json(200, &json!({"oidcToken": id}))
                }
                _ => Response::json(200, &json!({"value": request.query("audience")})),
            }
        }
        "/subscriptions/sub/resourceGroups/group/providers/Microsoft.Storage/storageAccounts/labstates/listKeys" =>
        {
            assert!(authorization.contains("https://manager.invalid/"));
            match may_list_keys {
                true => Response::json(200, &json!({"keys": [{"value": Store::AZURE_KEY}]})),
                false => Response::json(403, &json!({"error": {"code": "AuthorizationFailed"}})),
            }
        }
        "/states/team%20a/app" => {
            readers.lock().unwrap().push(authorization.to_owned());
            Response::new(200, state_of("default"))
        }
        _ => Response::new(400, ""),
    }
}

#[tokio::test]
async fn each_way_to_sign_in_leads_to_the_blob() {
    let (readers, may_list_keys) = (Arc::new(Mutex::default()), Arc::new(AtomicBool::new(true)));
    let (record, allowed) = (Arc::clone(&readers), Arc::clone(&may_list_keys));
    let server =
        Server::start(move |request| entra(request, allowed.load(Ordering::SeqCst), &record))
            .unwrap();
    let tunnel =
        Tunnel::start(&[(BLOBS, server.address()), ("azure.invalid", server.address())]).unwrap();
    let reader = async |more: Value| {
        let mut stack = stack();
        tunnel.serve(&mut stack.sandbox);
        stack.install("az", r#"echo "{\"accessToken\": \"cli $4\", \"subscription\": \"sub\"}""#);
        stack.sandbox.write("token", "federated\n").unwrap();
        stack.sandbox.set_env("ARM_TENANT_ID", "tenant");
        stack.sandbox.set_env("ARM_CLIENT_ID", "client");
        stack
            .sandbox
            .set_env("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/pipeline?v=2", server.url()));
        stack.sandbox.set_env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job");
        stack.settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let read = stack.read("default").await;
        read.map_or_else(|problem| problem.cause, |_| readers.lock().unwrap().pop().unwrap())
    };

    let by_group = json!({"resource_group_name": "group"});
    for (settings, expected) in [
        (json!({"client_secret": "secret"}), "Bearer secret https://storage.azure.com/.default"),
        (json!({"use_oidc": true, "oidc_token_file_path": "token"}), "Bearer federated https://"),
        (json!({"use_oidc": true}), "Bearer api://AzureADTokenExchange https://"),
        (json!({"use_oidc": true, "ado_service_connection_id": "ado"}), "Bearer ado https://"),
        (
            json!({"use_msi": true, "msi_endpoint": format!("{}/identity", server.url())}),
            "Bearer managed https://",
        ),
        (
            json!({"resource_group_name": "group", "use_azuread_auth": true}),
            "Bearer cli --resource=https://storage",
        ),
        (by_group.clone(), "SharedKey labstates:"),
        (json!({"client_secret": "wrong"}), "cannot sign in to Azure: invalid_client (HTTP 401)"),
        (json!({"use_cli": false}), "no Azure credentials were found"),
    ] {
        let seen = reader(settings).await;
        assert!(seen.starts_with(expected), "{seen}");
    }
    may_list_keys.store(false, Ordering::SeqCst);
    assert_eq!(reader(by_group).await, "Bearer cli --resource=https://storage.azure.com");
}
