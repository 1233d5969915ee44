//! The folder of fetched modules.
//!
//! `packages/NAME` holds one package's files and never changes. `sources/HASH.json` says which
//! package a source last gave. Both arrive by a rename, so concurrent runs need no lock. Sources are
//! kept only as hashes, because a URL may hold a password.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::source::{Package, Request};

#[derive(Clone)]
pub(crate) struct Cache {
    dir: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(super) package: String,
    /// Where in the package the source points, when a registry names a folder of a repository.
    pub(crate) subdir: String,
    /// Whether the source can only ever give this package.
    pub(super) immutable: bool,
}

impl Cache {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir: std::path::absolute(&dir).unwrap_or(dir) }
    }

    /// The directory of the package that the request last gave.
    pub(crate) fn find(&self, request: &Request) -> Option<(PathBuf, Entry)> {
        let entry: Entry =
            serde_json::from_slice(&fs::read(self.entry_path(request)).ok()?).ok()?;
        let dir = self.dir.join("packages").join(&entry.package);
        dir.is_dir().then_some((dir, entry))
    }

    fn entry_path(&self, request: &Request) -> PathBuf {
        let (spelling, version) = match &request.package {
            Package::Registry { host, path } => {
                (format!("registry {host}/{path}"), &request.version)
            }
            Package::Git { url, scp_like, reference } => {
                (format!("git {scp_like} {url}"), reference)
            }
            Package::Http(url) => (format!("http {url}"), &None),
        };
        let hash = Sha256::digest(format!("{spelling} {}", version.as_deref().unwrap_or_default()));
        self.dir.join("sources").join(format!("{}.json", hex::encode(hash)))
    }
}
