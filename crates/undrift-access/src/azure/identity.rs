//! The ways to sign in to Entra ID, in the order that the `azurerm` backend tries them.

use undrift_core::gap::Problem;

use super::{Access, Cloud};
use crate::cache::Expiring;
use crate::http::{Http, Request, Transport, Url, encode, join, parse_url};
use crate::oauth::{self, DEADLINE, Token, request_token};
use crate::process::{self, HelperEnv};
use crate::settings::{Settings, read_file};
use crate::{Secret, refused};

const HINT: &str =
    "check ARM_TENANT_ID, ARM_CLIENT_ID, and the client's secret or federated credential";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    Application {
        tenant: String,
        client: String,
        proof: Proof,
    },
    /// `header` is the secret that App Service and Container Apps ask for.
    Managed {
        url: Url,
        header: Option<Secret>,
        client: Option<String>,
    },
    Cli {
        tenant: Option<String>,
        env: HelperEnv,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Proof {
    Secret(Secret),
    Assertion(Secret),
    /// An assertion to ask GitHub Actions for or, given a service connection, Azure Pipelines.
    Pipeline {
        url: Url,
        token: Secret,
        connection: Option<String>,
    },
}

impl Identity {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self, Problem> {
        let aks = settings.flag("use_aks_workload_identity", &["ARM_USE_AKS_WORKLOAD_IDENTITY"])
            == Some(true);
        let injected = |variable| settings.var(&[variable]).filter(|_| aks);
        let tenant = settings
            .text_or("tenant_id", &["ARM_TENANT_ID"])
            .or_else(|| injected("AZURE_TENANT_ID"));
        let client =
            value_or_file(settings, "client_id", &[])?.or_else(|| injected("AZURE_CLIENT_ID"));
        if let (Some(tenant), Some(client)) = (tenant.clone(), client.clone())
            && let Some(proof) = proof(settings, aks)?
        {
            return Ok(Self::Application { tenant, client, proof });
        }
        let certificates = ["ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"];
        if settings
            .text("client_certificate")
            .or(settings.text_or("client_certificate_path", &certificates))
            .is_some()
        {
            return Err(refused(
                "signing in to Azure with a client certificate is not supported",
                "sign in with `az login --service-principal` and unset the certificate, or use `--engine plan`",
            ));
        }
        if settings.flag("use_msi", &["ARM_USE_MSI"]) == Some(true) {
            let url = settings.text_or("msi_endpoint", &["ARM_MSI_ENDPOINT", "IDENTITY_ENDPOINT"]);
            let url =
                url.as_deref().unwrap_or("http://169.254.169.254/metadata/identity/oauth2/token");
            let header = settings.var(&["IDENTITY_HEADER"]).map(Secret::from);
            return Ok(Self::Managed { url: parse_url(url, "`msi_endpoint`")?, header, client });
        }
        if settings.flag("use_cli", &["ARM_USE_CLI"]) == Some(false) {
            return Err(no_credentials());
        }
        Ok(Self::Cli { tenant, env: HelperEnv(settings.env.clone()) })
    }

    pub(super) async fn access(
        &self,
        http: &Http,
        transport: &Transport,
        cloud: &Cloud,
        audience: &str,
    ) -> Result<Expiring<Access>, Problem> {
        let (token, subscription) = match self {
            Self::Application { tenant, client, proof } => {
                let scope = format!("{}/.default", audience.trim_end_matches('/'));
                let mut fields = vec![
                    ("grant_type", "client_credentials".to_owned()),
                    ("client_id", client.clone()),
                    ("scope", scope),
                ];
                fields.extend(proof.fields(http, transport, cloud).await?);
                let url = join(&cloud.login, &format!("{}/oauth2/v2.0/token", encode(tenant)));
                let request = Request::form(url, &fields);
                (request_token(http, transport, request, "sign in to Azure", HINT).await?, None)
            }
            Self::Managed { url, header, client } => {
                (managed(http, url, header.as_ref(), client.as_deref(), audience).await?, None)
            }
            Self::Cli { tenant, env } => {
                let mut az = process::command(
                    process::find("az", &env.0).ok_or_else(no_credentials)?,
                    &env.0,
                );
                az.args([
                    "account",
                    "get-access-token",
                    "--output=json",
                    &format!("--resource={audience}"),
                ]);
                az.args(tenant.iter().map(|tenant| format!("--tenant={tenant}")));
                let json = process::credential_helper(
                    &mut az,
                    "`az account get-access-token`",
                    "run `az login`",
                )
                .await?;
                let token = oauth::from_json(&json).ok_or_else(no_credentials)?;
                (token, json["subscription"].as_str().map(str::to_owned))
            }
        };
        Ok(Expiring { value: Access { token: token.value, subscription }, expires: token.expires })
    }
}

impl Proof {
    async fn fields(
        &self,
        http: &Http,
        transport: &Transport,
        cloud: &Cloud,
    ) -> Result<Vec<(&'static str, String)>, Problem> {
        let assertion = match self {
            Self::Secret(secret) => return Ok(vec![("client_secret", secret.expose().to_owned())]),
            Self::Assertion(token) => token.expose().to_owned(),
            Self::Pipeline { url, token, connection } => {
                let request = match connection {
                    Some(id) => Request::post(url.clone(), "application/json", "")
                        .query("api-version", "7.1")
                        .query("serviceConnectionId", id),
                    None if url.query_pairs().any(|(name, _)| name == "audience") => {
                        Request::get(url.clone())
                    }
                    None => Request::get(url.clone()).query("audience", &cloud.exchange_audience),
                };
                let reply = http.send(transport, &request.bearer(token).within(DEADLINE)).await?;
                let json = reply.json();
                let token = json["value"].as_str().or(json["oidcToken"].as_str());
                token.map(str::to_owned).ok_or_else(|| {
                    let hint =
                        "let the job ask for one, with `id-token: write` or a service connection";
                    refused(reply.problem("get the pipeline's identity token", hint).cause, hint)
                })?
            }
        };
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".to_owned();
        Ok(vec![("client_assertion_type", kind), ("client_assertion", assertion)])
    }
}

fn proof(settings: &Settings<'_>, aks: bool) -> Result<Option<Proof>, Problem> {
    if let Some(secret) = value_or_file(settings, "client_secret", &[])? {
        return Ok(Some(Proof::Secret(secret.into())));
    }
    if !aks && settings.flag("use_oidc", &["ARM_USE_OIDC"]) != Some(true) {
        return Ok(None);
    }
    if let Some(token) = value_or_file(settings, "oidc_token", &["AZURE_FEDERATED_TOKEN_FILE"])? {
        return Ok(Some(Proof::Assertion(token.into())));
    }
    let urls = ["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"];
    let tokens = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"];
    let connections = [
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
        "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
        "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    ];
    let (Some(url), Some(token)) = (
        settings.text_or("oidc_request_url", &urls),
        settings.text_or("oidc_request_token", &tokens),
    ) else {
        return Ok(None);
    };
    // OpenTofu and Terraform name this setting differently.
    let connection = (settings.text("ado_service_connection_id"))
        .or_else(|| settings.text_or("ado_pipeline_service_connection_id", &connections));
    Ok(Some(Proof::Pipeline {
        url: parse_url(&url, "`oidc_request_url`")?,
        token: token.into(),
        connection,
    }))
}

/// Reads `NAME` or the file that `NAME_file_path` names, each from the block or from `ARM_*`.
fn value_or_file(
    settings: &Settings<'_>,
    name: &str,
    other_paths: &[&str],
) -> Result<Option<String>, Problem> {
    let get = |name: &str| settings.text_or(name, &[&format!("ARM_{}", name.to_uppercase())]);
    if let Some(value) = get(name) {
        return Ok(Some(value));
    }
    let path = get(&format!("{name}_file_path")).or_else(|| settings.var(other_paths));
    path.map(|path| read_file(&settings.path(&path), &format!("`{name}_file_path`"))).transpose()
}

async fn managed(
    http: &Http,
    url: &Url,
    header: Option<&Secret>,
    client: Option<&str>,
    audience: &str,
) -> Token {
    let request = Request::get(url.clone()).query("resource", audience);
    let request = match header {
        Some(secret) => {
            request.query("api-version", "2019-08-01").header("x-identity-header", secret.expose())
        }
        None => request.query("api-version", "2018-02-01").header("metadata", "true"),
    };
    let request = request.query_if("client_id", client);
    let hint =
        "check that this machine has a managed identity, and ARM_CLIENT_ID if it has several";
    request_token(http, &Transport::default(), request, "use the managed identity", hint).await
}

fn no_credentials() -> Problem {
    refused(
        "no Azure credentials were found",
        "run `az login`, or set the ARM_* variables as you do for `tofu`",
    )
}
