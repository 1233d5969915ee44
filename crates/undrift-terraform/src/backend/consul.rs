//! The `consul` backend.

use async_trait::async_trait;
use md5::{Digest, Md5};
use serde::Deserialize;
use undrift_access::http::{Http, Reply, Request, Transport, Url, encode_path, join, parse_url};
use undrift_access::settings::{Settings, read_file};
use undrift_core::gap::{GapCode, Problem};

use super::objects::{Keyed, Objects, Page};
use super::{Backends, required};
use crate::text::{MAX_INPUT_BYTES, gunzip};

const PERMISSION: &str =
    "set CONSUL_HTTP_TOKEN to a token with `read` on the path as a `key_prefix`";

pub(super) struct KeyValues {
    http: Http,
    agent: Url,
    datacenter: Option<String>,
    /// A fault here is one of credentials, so it waits for the first read.
    login: Result<Login, Problem>,
}

struct Login {
    transport: Transport,
    token: Option<String>,
    basic: Option<String>,
}

/// What stands at the key of a state that was too large for one value.
#[derive(Deserialize)]
struct Pointer {
    #[serde(rename = "current-hash")]
    hash: String,
    chunks: Vec<String>,
}

pub(super) fn store(
    backends: &Backends,
    settings: &Settings<'_>,
) -> Result<Keyed<KeyValues>, Problem> {
    let [path] = required("consul", [("path", settings.text("path"))])?;
    let path = path.trim_start_matches('/');
    let address = settings
        .text_or("address", &["CONSUL_HTTP_ADDR"])
        .unwrap_or_else(|| "127.0.0.1:8500".into());
    let secure = settings.var_flag("CONSUL_HTTP_SSL") == Some(true);
    let scheme =
        settings.text("scheme").unwrap_or_else(|| if secure { "https" } else { "http" }.into());
    let address = if address.contains("://") { address } else { format!("{scheme}://{address}") };
    let objects = KeyValues {
        http: backends.http.clone(),
        agent: parse_url(&address, "the consul backend's `address`")?,
        datacenter: settings.text("datacenter"),
        login: login(settings),
    };
    Ok(Keyed {
        objects,
        default: path.to_owned(),
        prefix: format!("{path}-env:"),
        suffix: String::new(),
    })
}

fn login(settings: &Settings<'_>) -> Result<Login, Problem> {
    let read = |path: Option<String>, what| {
        path.map(|path| read_file(&settings.path(&path), what)).transpose()
    };
    let file = |name, variable| read(settings.text_or(name, &[variable]), variable);
    let pair = file("cert_file", "CONSUL_CLIENT_CERT")?.zip(file("key_file", "CONSUL_CLIENT_KEY")?);
    let transport = Transport {
        authorities: file("ca_file", "CONSUL_CACERT")?,
        identity: pair.map(|(certificate, key)| format!("{certificate}\n{key}").into()),
        insecure: settings.var_flag("CONSUL_HTTP_SSL_VERIFY") == Some(false),
        ..Transport::from_env(settings)
    };
    let token = settings.text_or("access_token", &["CONSUL_HTTP_TOKEN"]);
    let token_file = settings.var(&["CONSUL_HTTP_TOKEN_FILE"]).filter(|_| token.is_none());
    Ok(Login {
        transport,
        token: token.or(read(token_file, "CONSUL_HTTP_TOKEN_FILE")?),
        basic: settings.text_or("http_auth", &["CONSUL_HTTP_AUTH"]),
    })
}

impl KeyValues {
    /// `None` for Consul's own not-found, which unlike a proxy's carries its index.
    async fn ask(&self, key: &str, form: &str) -> Result<Option<Reply>, Problem> {
        let login = self.login.as_ref().map_err(Problem::clone)?;
        let mut request = Request::get(join(&self.agent, &format!("v1/kv/{}", encode_path(key))))
            .query(form, "")
            .query_if("dc", self.datacenter.as_deref());
        if let Some(token) = &login.token {
            request = request.header("x-consul-token", token);
        }
        if let Some(basic) = &login.basic {
            let (user, password) = basic.split_once(':').unwrap_or((basic, ""));
            request = request.basic(user, password);
        }
        let reply = self.http.follow(&login.transport, &request).await?;
        let action = format!("read {}", self.uri(key));
        match reply.status {
            200 => Ok(Some(reply)),
            404 if reply.header("x-consul-index").is_some() => Ok(None),
            _ => Err(reply.problem(&action, PERMISSION)),
        }
    }

    /// `None` if the chunks are not, or no longer, what the pointer says.
    async fn assemble(&self, pointer: &Pointer) -> Result<Option<Vec<u8>>, Problem> {
        let mut bytes = Vec::new();
        for key in &pointer.chunks {
            match self.ask(key, "raw").await? {
                Some(chunk) if bytes.len() <= MAX_INPUT_BYTES => bytes.extend(chunk.body),
                _ => return Ok(None),
            }
        }
        let state = if bytes.starts_with(&[0x1f]) {
            gunzip(&bytes, MAX_INPUT_BYTES).ok()
        } else {
            Some(bytes)
        };
        Ok(state.filter(|state| hex::encode(Md5::digest(state)) == pointer.hash))
    }
}

#[async_trait]
impl Objects for KeyValues {
    fn uri(&self, key: &str) -> String {
        let datacenter = self.datacenter.as_ref().map(|name| format!("?datacenter={name}"));
        format!("consul://{}/{key}{}", super::host(&self.agent), datacenter.unwrap_or_default())
    }

    async fn page(&self, prefix: &str, _: Option<&str>) -> Result<Page, Problem> {
        let keys = match self.ask(prefix, "keys").await? {
            Some(reply) => serde_json::from_slice(&reply.body)
                .map_err(|_| reply.problem(&format!("list {}", self.uri(prefix)), PERMISSION))?,
            // A listing hides what the token may not read, but asking for the key itself is denied.
            None => self.ask(prefix, "raw").await.map(|_| Vec::new())?,
        };
        Ok(Page { keys, next: None })
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Problem> {
        let Some(reply) = self.ask(key, "raw").await? else { return Ok(None) };
        let Ok(pointer) = serde_json::from_slice(&reply.body) else { return Ok(Some(reply.body)) };
        self.assemble(&pointer).await?.map(Some).ok_or_else(|| {
            Problem::new(
                GapCode::StateUnreadable,
                format!(
                    "the chunks of {} are missing, or do not match its checksum",
                    self.uri(key)
                ),
                "if an apply was running, scan again; if not, check `tofu state pull`",
            )
        })
    }
}
