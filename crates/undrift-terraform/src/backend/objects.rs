//! Backends that keep each state under a key, and differ only in how keys are named and fetched.

use async_trait::async_trait;
use undrift_core::gap::{GapCode, Problem};

use super::{DEFAULT_WORKSPACE, Store};

/// Ends a listing whose server never stops offering another page.
const MAX_PAGES: usize = 10_000;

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
