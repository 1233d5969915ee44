//! Google Cloud: access tokens from a `google` provider block or a `gcs` backend block.

mod file;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use undrift_core::gap::Problem;

use crate::cache::{Cache, Expiring};
use crate::http::{Http, Reply, Request, Transport, Url, encode, join, parse_url};
use crate::oauth::{Token, request_token};
use crate::settings::{Settings, read_file};
use crate::{Secret, refused};

/// The scope that a credential needs before it can impersonate a service account.
const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Outside Google Cloud nothing answers at the metadata address.
const METADATA_DEADLINE: Duration = Duration::from_secs(3);

/// The tokens of one run, fetched once for each identity and scope. Clones share them.
#[derive(Clone, Default)]
pub struct Google {
    http: Http,
    tokens: Arc<Cache<(Identity, String), Secret>>,
}

/// Who a block says to be. A fault in that is reported by the first call that needs it.
#[derive(Debug, Clone)]
pub struct GoogleSettings {
    universe: String,
    identity: Result<Identity, Problem>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Identity {
    source: Source,
    impersonation: Option<Impersonation>,
    transport: Transport,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Source {
    Token(Secret),
    /// The JSON of a credentials file.
    File(Secret),
    Metadata(Url),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Impersonation {
    url: Url,
    delegates: Vec<String>,
}

impl GoogleSettings {
    pub fn new(settings: &Settings<'_>) -> Self {
        let universe = settings.text_or("universe_domain", &["GOOGLE_BACKEND_UNIVERSE_DOMAIN"]);
        let universe = universe.unwrap_or_else(|| "googleapis.com".to_owned());
        let identity = source(settings).and_then(|source| {
            let impersonation = impersonation(settings, &universe)?;
            Ok(Identity { source, impersonation, transport: Transport::from_env(settings) })
        });
        Self { universe, identity }
    }

    /// The domain of the services: `googleapis.com`, except in a sovereign cloud.
    pub fn universe(&self) -> &str {
        &self.universe
    }
}

impl Google {
    /// Sends a request with a token for this OAuth scope.
    pub async fn send(
        &self,
        settings: &GoogleSettings,
        scope: &str,
        request: Request,
    ) -> Result<Reply, Problem> {
        let identity = settings.identity.as_ref().map_err(Problem::clone)?;
        let key = (identity.clone(), scope.to_owned());
        let token = self.tokens.get(&key, identity.token(&self.http, scope)).await?;
        self.http.follow(&identity.transport, &request.bearer(&token)).await
    }
}

impl Identity {
    async fn token(&self, http: &Http, scope: &str) -> Token {
        let own_scope = if self.impersonation.is_some() { CLOUD_PLATFORM } else { scope };
        let own = match &self.source {
            Source::Token(token) => Expiring::never(token.clone()),
            Source::File(json) => file::token(http, &self.transport, json, own_scope).await?,
            Source::Metadata(url) => {
                let request = Request::get(url.clone()).header("metadata-flavor", "Google");
                let direct = Transport::default();
                let token =
                    request_token(http, &direct, request.within(METADATA_DEADLINE), "", "").await;
                token.map_err(|_| {
                    refused(
                        "no Google credentials were found",
                        "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
                    )
                })?
            }
        };
        match &self.impersonation {
            Some(account) => account.token(http, &self.transport, &own.value, scope).await,
            None => Ok(own),
        }
    }
}

impl Impersonation {
    async fn token(
        &self,
        http: &Http,
        transport: &Transport,
        caller: &Secret,
        scope: &str,
    ) -> Token {
        let name = |email: &String| {
            format!("projects/-/serviceAccounts/{}", email.rsplit('/').next().unwrap_or(email))
        };
        let body = json!({"scope": [scope], "delegates": self.delegates.iter().map(name).collect::<Vec<_>>()});
        let request = Request::post(self.url.clone(), "application/json", body.to_string());
        let hint = "grant the caller `roles/iam.serviceAccountTokenCreator` on it";
        request_token(
            http,
            transport,
            request.bearer(caller),
            "impersonate the service account",
            hint,
        )
        .await
    }
}

fn source(settings: &Settings<'_>) -> Result<Source, Problem> {
    if let Some(token) = settings.text_or("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok(Source::Token(token.into()));
    }
    let variables =
        ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let gcloud =
        settings.var(&["CLOUDSDK_CONFIG"]).unwrap_or_else(|| "~/.config/gcloud".to_owned());
    let login = settings.path(&gcloud).join("application_default_credentials.json");
    let path = match settings.text_or("credentials", &variables) {
        Some(json) if json.trim_start().starts_with('{') => return Ok(Source::File(json.into())),
        Some(path) => settings.path(&path),
        None if login.is_file() => login,
        None => {
            let host = settings
                .var(&["GCE_METADATA_HOST"])
                .unwrap_or_else(|| "169.254.169.254".to_owned());
            let server = parse_url(&format!("http://{host}"), "GCE_METADATA_HOST")?;
            let path = "computeMetadata/v1/instance/service-accounts/default/token";
            return Ok(Source::Metadata(join(&server, path)));
        }
    };
    Ok(Source::File(read_file(&path, "the Google credentials file")?.into()))
}

fn impersonation(
    settings: &Settings<'_>,
    universe: &str,
) -> Result<Option<Impersonation>, Problem> {
    let variables =
        ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
    let Some(email) = settings.text_or("impersonate_service_account", &variables) else {
        return Ok(None);
    };
    let service = parse_url(&format!("iamcredentials.{universe}"), "`universe_domain`")?;
    let path = format!("v1/projects/-/serviceAccounts/{}:generateAccessToken", encode(&email));
    let delegates = settings.list("impersonate_service_account_delegates");
    Ok(Some(Impersonation { url: join(&service, &path), delegates }))
}
