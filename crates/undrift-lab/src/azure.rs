//! A fake of Entra ID's token endpoint, and of as much of Azure Resource Manager as the real provider
//! needs to create and read resource groups, network security groups and their rules.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::http::{Request, Response, TlsServer};
use crate::{Sandbox, lock, tools};

pub const SUBSCRIPTION: &str = "11111111-1111-1111-1111-111111111111";
const TENANT: &str = "22222222-2222-2222-2222-222222222222";
const CLIENT: &str = "33333333-3333-3333-3333-333333333333";

/// Resource providers that the subscription lists, of which none is registered at first.
const NAMESPACES: [&str; 3] = ["Microsoft.Compute", "Microsoft.Network", "Microsoft.Storage"];

/// One empty subscription. Resources are named by their ids, in either case.
#[derive(Debug)]
pub struct Azure {
    server: TlsServer,
    subscription: Arc<Mutex<Subscription>>,
}

#[derive(Debug, Default)]
struct Subscription {
    /// By id in lower case. A security rule is a resource of its own, which its group lists.
    resources: BTreeMap<String, Value>,
    registered: Vec<String>,
    hidden: bool,
    writes: Vec<String>,
}

impl Azure {
    pub fn start() -> Result<Self> {
        let subscription = Arc::<Mutex<Subscription>>::default();
        let served = Arc::clone(&subscription);
        let server = TlsServer::start(move |request| {
            sign_in(request).unwrap_or_else(|| lock(&served).answer(request))
        })?;
        Ok(Self { server, subscription })
    }

    /// Installs the provider, and has it sign in to this fake with a client secret.
    pub fn connect(&self, sandbox: &mut Sandbox) -> Result<()> {
        tools::AZURERM.install()?;
        let certificate =
            sandbox.write(sandbox.home().join("azure.pem"), self.server.certificate())?;
        for (variable, value) in [
            ("SSL_CERT_FILE", &*certificate.to_string_lossy()),
            ("ARM_METADATA_HOSTNAME", &self.server.address().to_string()),
            ("ARM_SUBSCRIPTION_ID", SUBSCRIPTION),
            ("ARM_TENANT_ID", TENANT),
            ("ARM_CLIENT_ID", CLIENT),
            ("ARM_CLIENT_SECRET", "fake-client-secret"),
            ("ARM_USE_CLI", "false"),
            ("ARM_USE_MSI", "false"),
            ("ARM_USE_OIDC", "false"),
        ] {
            sandbox.set_env(variable, value);
        }
        Ok(())
    }

    /// Creates or replaces a resource, as someone in the portal would.
    pub fn put(&self, id: &str, resource: Value) {
        lock(&self.subscription).put(id, resource);
    }

    pub fn edit(&self, id: &str, change: impl FnOnce(&mut Value)) -> Result<()> {
        let resources = &mut lock(&self.subscription).resources;
        change(resources.get_mut(&id.to_lowercase()).with_context(|| format!("no {id}"))?);
        Ok(())
    }

    /// Deletes a resource, and all that is inside it.
    pub fn delete(&self, id: &str) {
        let inside = format!("{}/", id.to_lowercase());
        lock(&self.subscription).resources.retain(|id, _| !format!("{id}/").starts_with(&inside));
    }

    /// From now on the caller cannot see the subscription, as if it had signed in to another tenant.
    pub fn hide_subscription(&self) {
        lock(&self.subscription).hidden = true;
    }

    /// The requests to Resource Manager other than `GET` since the last call.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.subscription).writes)
    }
}

/// Answers what comes before Resource Manager: the cloud's endpoints, and a token.
fn sign_in(request: &Request) -> Option<Response> {
    let base = format!("https://{}/", request.header("host")?);
    let body = if request.path() == "/metadata/endpoints" {
        json!({
            "name": "lab", "resourceManager": base, "microsoftGraphResourceId": base,
            "authentication": {
                "loginEndpoint": base.trim_end_matches('/'), "audiences": [base],
                "tenant": "common", "identityProvider": "AAD",
            },
            "suffixes": { "keyVaultDns": "vault.invalid", "storage": "storage.invalid" },
        })
    } else if request.path() == format!("/{TENANT}/oauth2/v2.0/token") {
        let parts =
            [json!({ "alg": "none" }), json!({ "oid": CLIENT, "tid": TENANT, "appid": CLIENT })];
        let [header, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let token = format!("{header}.{claims}.");
        json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 })
    } else {
        return None;
    };
    Some(Response::json(200, &body))
}

impl Subscription {
    fn answer(&mut self, request: &Request) -> Response {
        let (method, id) = (request.method.as_str(), request.path());
        if method != "GET" {
            self.writes.push(format!("{method} {id}"));
        }
        let key = id.to_lowercase();
        let segments: Vec<&str> = key.split('/').skip(1).collect();
        let (["subscriptions", SUBSCRIPTION, rest @ ..], false) = (&segments[..], self.hidden)
        else {
            let message = format!("The subscription '{SUBSCRIPTION}' could not be found.");
            return not_found("SubscriptionNotFound", &message);
        };
        let found = match (method, rest) {
            ("GET", []) => {
                Some(json!({ "id": id, "subscriptionId": SUBSCRIPTION, "state": "Enabled" }))
            }
            ("GET", ["providers"]) => {
                Some(json!({ "value": NAMESPACES.map(|it| self.provider(it)) }))
            }
            ("GET", ["providers", namespace]) => Some(self.provider(namespace)),
            ("POST", ["providers", namespace, "register"]) => {
                self.registered.push((*namespace).to_owned());
                Some(self.provider(namespace))
            }
            ("PUT", _) => {
                self.put(id, serde_json::from_slice(&request.body).unwrap_or_default());
                self.get(&key)
            }
            ("GET", _) => self.get(&key),
            _ => None,
        };
        let has_group =
            self.resources.contains_key(&key.split('/').take(5).collect::<Vec<_>>().join("/"));
        match (found, rest) {
            (Some(resource), _) => Response::json(200, &resource),
            (None, ["resourcegroups", group, ..]) if !has_group => {
                let message = format!("Resource group '{group}' could not be found.");
                not_found("ResourceGroupNotFound", &message)
            }
            (None, _) => {
                not_found("ResourceNotFound", &format!("The Resource '{id}' was not found."))
            }
        }
    }

    fn provider(&self, namespace: &str) -> Value {
        let registered = self.registered.contains(&namespace.to_lowercase());
        let state = if registered { "Registered" } else { "NotRegistered" };
        json!({ "namespace": namespace, "registrationState": state })
    }

    fn put(&mut self, id: &str, mut resource: Value) {
        resource["id"] = id.into();
        resource["name"] = id.rsplit('/').next().into();
        resource["properties"]["provisioningState"] = "Succeeded".into();
        if let Some(Value::Array(rules)) = resource["properties"].get_mut("securityRules") {
            for rule in std::mem::take(rules) {
                let name = rule["name"].as_str().unwrap_or_default();
                self.put(&format!("{id}/securityRules/{name}"), rule);
            }
        }
        self.resources.insert(id.to_lowercase(), resource);
    }

    fn get(&self, key: &str) -> Option<Value> {
        let mut resource = self.resources.get(key)?.clone();
        if key.rsplit('/').nth(1) == Some("networksecuritygroups") {
            let inside = format!("{key}/securityrules/");
            let rules = self.resources.iter().filter(|(id, _)| id.starts_with(&inside));
            resource["properties"]["securityRules"] = rules.map(|(_, rule)| rule.clone()).collect();
        }
        Some(resource)
    }
}

fn not_found(code: &str, message: &str) -> Response {
    Response::json(404, &json!({ "error": { "code": code, "message": message } }))
}
