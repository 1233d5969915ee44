//! The kinds of Google credentials file, and how each is exchanged for a token.

use std::path::Path;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use undrift_core::gap::Problem;

use super::{CLOUD_PLATFORM, Impersonation};
use crate::http::{Http, Request, Transport, Url, parse_url};
use crate::oauth::{DEADLINE, Token, request_token};
use crate::settings::read_file;
use crate::{Secret, refused};

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const HINT: &str = "renew the credentials file, or run `gcloud auth application-default login`";

pub(super) async fn token(http: &Http, transport: &Transport, json: &Secret, scope: &str) -> Token {
    let file: Value = serde_json::from_str(json.expose())
        .map_err(|_| refused("the Google credentials are not valid JSON", HINT))?;
    let impersonates = file["service_account_impersonation_url"].is_string();
    let own = File(file.get("source_credentials").unwrap_or(&file));
    let request =
        own.request(http, transport, if impersonates { CLOUD_PLATFORM } else { scope }).await?;
    let token = request_token(http, transport, request, "get a Google access token", HINT).await?;
    if !impersonates {
        return Ok(token);
    }
    let delegates = file["delegates"].as_array().into_iter().flatten();
    let account = Impersonation {
        url: File(&file).url("service_account_impersonation_url")?,
        delegates: delegates.filter_map(|it| it.as_str().map(str::to_owned)).collect(),
    };
    account.token(http, transport, &token.value, scope).await
}

struct File<'a>(&'a Value);

impl File<'_> {
    async fn request(
        &self,
        http: &Http,
        transport: &Transport,
        scope: &str,
    ) -> Result<Request, Problem> {
        let url = match ["token_uri", "token_url"].into_iter().find(|name| self.0[name].is_string())
        {
            Some(name) => self.url(name)?,
            None => parse_url(TOKEN_URL, "")?,
        };
        Ok(match self.text("type")? {
            "service_account" => {
                let assertion = self.assertion(&url, scope)?;
                let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
                Request::form(url, &[("grant_type", grant), ("assertion", &assertion)])
            }
            "authorized_user" | "external_account_authorized_user" => {
                let grant = [
                    ("grant_type", "refresh_token"),
                    ("refresh_token", self.text("refresh_token")?),
                ];
                let (id, secret) = (self.text("client_id")?, self.text("client_secret")?);
                Request::form(url, &grant).basic(id, secret)
            }
            "external_account" => {
                let subject = self.subject_token(http, transport).await?;
                let mut fields = vec![
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                    ("audience", self.text("audience")?),
                    ("scope", scope),
                    ("subject_token_type", self.text("subject_token_type")?),
                    ("subject_token", &subject),
                ];
                let project = self.0.get("workforce_pool_user_project");
                let options = project.map(|project| json!({"userProject": project}).to_string());
                fields.extend(options.as_deref().map(|options| ("options", options)));
                Request::form(url, &fields)
            }
            _ => return Err(unsupported()),
        })
    }

    /// A JSON Web Token, signed with the service account's key.
    fn assertion(&self, audience: &Url, scope: &str) -> Result<String, Problem> {
        let now = jiff::Timestamp::now().as_second();
        let header =
            json!({"alg": "RS256", "typ": "JWT", "kid": self.text("private_key_id").unwrap_or("")});
        let claims = json!({
            "iss": self.text("client_email")?, "aud": audience.as_str(), "scope": scope,
            "iat": now, "exp": now + 3600,
        });
        let message =
            [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = sign(self.text("private_key")?, &message)
            .ok_or_else(|| refused("the service account's private key is malformed", HINT))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    /// The token that another identity provider, such as a CI system, issued to this workload.
    async fn subject_token(&self, http: &Http, transport: &Transport) -> Result<String, Problem> {
        let source = &self.0["credential_source"];
        let text = if let Some(path) = source["file"].as_str() {
            read_file(Path::new(path), "the workload's identity token")?
        } else if source["url"].is_string() && source["environment_id"].is_null() {
            let mut request = Request::get(File(source).url("url")?).within(DEADLINE);
            for (name, value) in source["headers"].as_object().into_iter().flatten() {
                request = request.header(name, value.as_str().unwrap_or_default());
            }
            let reply = http.send(transport, &request).await?;
            if !reply.is_success() {
                return Err(refused(
                    reply.problem("get the workload's identity token", HINT).cause,
                    HINT,
                ));
            }
            String::from_utf8_lossy(&reply.body).into_owned()
        } else {
            return Err(unsupported());
        };
        let Some(field) = source["format"]["subject_token_field_name"].as_str() else {
            return Ok(text);
        };
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        File(&json).text(field).map(str::to_owned)
    }

    fn text(&self, name: &str) -> Result<&str, Problem> {
        self.0[name]
            .as_str()
            .ok_or_else(|| refused(format!("the Google credentials have no `{name}`"), HINT))
    }

    fn url(&self, name: &str) -> Result<Url, Problem> {
        parse_url(self.text(name)?, &format!("`{name}` in the Google credentials"))
    }
}

fn sign(pem: &str, message: &str) -> Option<Vec<u8>> {
    let body: String =
        pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    let der = BASE64_STANDARD.decode(body).ok()?;
    let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).ok()?;
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(signature)
}

fn unsupported() -> Problem {
    refused(
        "this kind of Google credentials file is not supported",
        "set GOOGLE_OAUTH_ACCESS_TOKEN from `gcloud auth application-default print-access-token`",
    )
}
