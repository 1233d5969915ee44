//! The folder of fetched modules.
//!
//! `packages/NAME` holds one package's files and never changes. `sources/HASH.json` says which
//! package a source last gave. Both arrive by a rename, so concurrent runs need no lock. Sources are
//! kept only as hashes, because a URL may hold a password.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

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
        let dir = self.package_dir(&entry);
        dir.is_dir().then_some((dir, entry))
    }

    /// A folder to work in, from which a rename reaches the rest of the cache.
    pub(super) fn scratch(&self) -> io::Result<TempDir> {
        TempDir::new_in(self.folder("tmp")?)
    }

    /// Moves files in, under a name that stands for their content.
    pub(super) fn add_package(&self, files: &Path, name: &str) -> io::Result<()> {
        let place = self.folder("packages")?.join(name);
        // If another run got there first, its copy is the same.
        fs::rename(files, &place).or_else(|error| if place.is_dir() { Ok(()) } else { Err(error) })
    }

    pub(super) fn package_dir(&self, entry: &Entry) -> PathBuf {
        self.dir.join("packages").join(&entry.package)
    }

    pub(super) fn record(&self, request: &Request, entry: &Entry) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(self.folder("sources")?)?;
        file.write_all(&serde_json::to_vec(entry)?)?;
        file.persist(self.entry_path(request))?;
        Ok(())
    }

    /// Private modules are cached too, so only this user may look in.
    fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let folder = self.dir.join(name);
        builder.recursive(true).create(&folder)?;
        Ok(folder)
    }

    fn entry_path(&self, request: &Request) -> PathBuf {
        let (spelling, version) = match &request.package {
            Package::Registry { host, path } => {
                (format!("registry {host}/{path}"), &request.version)
            }
            Package::Git { url, reference } => (format!("git {url}"), reference),
            Package::Http(url) => (format!("http {url}"), &None),
        };
        let hash = Sha256::digest(format!("{spelling} {}", version.as_deref().unwrap_or_default()));
        self.dir.join("sources").join(format!("{}.json", hex::encode(hash)))
    }
}
