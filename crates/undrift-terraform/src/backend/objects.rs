//! Backends that keep each state under a key, and differ only in how keys are named and fetched.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::Digest;
use undrift_access::http::Request;
use undrift_core::gap::{GapCode, Problem};

use super::{DEFAULT_WORKSPACE, Store, misconfigured};

/// Ends a listing whose server never stops offering another page.
pub(super) const MAX_PAGES: usize = 10_000;

/// A bucket, container or key space.
#[async_trait]
pub(super) trait Objects: Send + Sync {
    fn uri(&self, key: &str) -> String;

    /// One page of the keys that start with `prefix`.
    async fn page(&self, prefix: &str, token: Option<&str>) -> Result<Page, Problem>;

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Problem>;

    async fn list(&self, prefix: &str) -> Result<Vec<String>, Problem> {
        let (mut keys, mut token) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let page = self.page(prefix, token.as_deref()).await?;
            keys.extend(page.keys);
            match page.next {
                None => return Ok(keys),
                next if next == token => break,
                next => token = next,
            }
        }
        Err(Problem::new(
            GapCode::ReadFailed,
            format!("the listing of {} does not end", self.uri(prefix)),
            "name the workspaces, or use a longer prefix",
        ))
    }
}

pub(super) struct Page {
    pub(super) keys: Vec<String>,
    pub(super) next: Option<String>,
}

impl Page {
    /// `name` is a JSON pointer into each item.
    pub(super) fn from_json(items: &Value, name: &str, next: &Value) -> Self {
        let names =
            items.as_array().into_iter().flatten().filter_map(|item| item.pointer(name)?.as_str());
        let next = next.as_str().filter(|token| !token.is_empty());
        Self { keys: names.map(str::to_owned).collect(), next: next.map(str::to_owned) }
    }
}

/// An AES key that the user keeps, and sends with each read for the service to decrypt with.
pub(super) struct CustomerKey {
    key: String,
    digest: String,
}

impl CustomerKey {
    pub(super) fn new<D: Digest>(key: String, setting: &str) -> Result<Self, Problem> {
        let bytes = BASE64_STANDARD.decode(&key).ok().filter(|bytes| bytes.len() == 32);
        let bytes = bytes.ok_or_else(|| {
            misconfigured(format!("`{setting}` is malformed"), "give 32 bytes in base64")
        })?;
        Ok(Self { key, digest: BASE64_STANDARD.encode(D::digest(bytes)) })
    }

    /// Takes the names of the service's three headers.
    pub(super) fn add_to(&self, request: Request, [algorithm, key, digest]: [&str; 3]) -> Request {
        request.header(algorithm, "AES256").header(key, &self.key).header(digest, &self.digest)
    }
}

/// A named workspace's key is its name between `prefix` and `suffix`.
pub(super) struct Keyed<O> {
    pub(super) objects: O,
    pub(super) default: String,
    pub(super) prefix: String,
    pub(super) suffix: String,
}

impl<O> Keyed<O> {
    fn key(&self, workspace: &str) -> String {
        match workspace {
            DEFAULT_WORKSPACE => self.default.clone(),
            name => format!("{}{name}{}", self.prefix, self.suffix),
        }
    }
}

#[async_trait]
impl<O: Objects> Store for Keyed<O> {
    fn location(&self, workspace: &str) -> String {
        self.objects.uri(&self.key(workspace))
    }

    async fn workspaces(&self) -> Result<Vec<String>, Problem> {
        let keys = self.objects.list(&self.prefix).await?;
        let mut names: Vec<String> = (keys.iter())
            .filter_map(|key| key.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix))
            .filter(|name| !name.is_empty() && !name.contains('/') && *name != DEFAULT_WORKSPACE)
            .map(str::to_owned)
            .collect();
        // Keys are listed in order, so the default's own is first among those that start with it.
        let has_default = keys.contains(&self.default)
            || match self.objects.page(&self.default, None).await {
                Ok(page) => page.keys.contains(&self.default),
                // A policy may allow listing under the workspaces' prefix alone.
                Err(problem) if problem.code == GapCode::AccessDenied => true,
                Err(problem) => return Err(problem),
            };
        names.extend(has_default.then(|| DEFAULT_WORKSPACE.to_owned()));
        Ok(names)
    }

    async fn fetch(&self, workspace: &str) -> Result<Option<Vec<u8>>, Problem> {
        self.objects.get(&self.key(workspace)).await
    }
}
