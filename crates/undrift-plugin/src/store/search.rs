//! Looks for a provider on this machine, and decides whether what is there may be run.

use std::io;
use std::path::Path;
use std::sync::Arc;

use semver::Version;
use undrift_core::gap::{GapCode, Problem};

use super::build::{Build, provider_key};
use super::cache::{Cache, Entry};
use super::local::{Package, Places, executable};
use super::version::{Constraints, parse_version};
use super::{Request, platform};

pub(super) const RELOCK_HINT: &str = "if you trust the package, add its hashes with `tofu providers lock` or \
    `terraform providers lock`; otherwise remove it";

/// One request, with its constraints read and its places listed.
pub(super) struct Search {
    pub(super) request: Request,
    pub(super) wanted: Constraints,
    pub(super) places: Places,
    pub(super) cache: Cache,
}

impl Search {
    /// A locked version is the one that was deployed, so it beats the constraints.
    pub(super) fn new(request: Request, cache: Cache) -> Result<Self, Problem> {
        let invalid = |what: &str, text: &str, hint: &str| {
            let cause =
                format!("`{}` is not a valid {what} for {}", text.escape_debug(), request.source);
            Problem::new(GapCode::InvalidConfig, cause, hint)
        };
        let wanted = match &request.locked {
            Some(locked) => {
                parse_version(&locked.version).map(Constraints::exactly).ok_or_else(|| {
                    invalid(
                        "locked version",
                        &locked.version,
                        "restore .terraform.lock.hcl from version control",
                    )
                })?
            }
            None => Constraints::parse(&request.constraints).map_err(|term| {
                invalid("version constraint", &term, "write it like `~> 6.0` or `>= 1.2, < 2`")
            })?,
        };
        Ok(Self { wanted, places: Places::of(&request), request, cache })
    }

    /// The best build at hand. An error tells why the packages that fit were all turned down.
    /// `known` are the builds that this run has already checked.
    pub(super) fn locally(&self, known: &[Build]) -> Result<Option<Build>, Problem> {
        let fits = |build: &&Build| {
            parse_version(&build.version).is_some_and(|version| self.wanted.allow(&version))
                && build.hashes.iter().any(|hash| self.is_locked_to(hash))
        };
        if let Some(build) = known.iter().find(fits) {
            return Ok(Some(Build {
                source: self.request.source.clone(),
                locked: true,
                ..build.clone()
            }));
        }
        let mut refusal = None;
        for package in self.packages() {
            match self.open(&package) {
                Ok(build) => return Ok(Some(build)),
                Err(problem) => refusal = refusal.or(Some(problem)),
            }
        }
        let records = self.cache.records(&provider_key(&self.request.source));
        let cached = records.into_iter().find_map(|(version, record)| {
            let fits = self.wanted.allow(&version)
                && (self.is_locked_to(&record.zh) || self.is_locked_to(&record.h1));
            self.cached(fits.then(|| self.cache.get(&record.zh))??, &version).ok()
        });
        match (cached, refusal) {
            (None, Some(problem)) => Err(problem),
            (cached, _) => Ok(cached),
        }
    }

    pub(super) fn packages(&self) -> impl Iterator<Item = Package> {
        self.places
            .packages(&self.request.source)
            .into_iter()
            .filter(|it| self.wanted.allow(&it.version))
    }

    pub(super) fn is_locked_to(&self, hash: &str) -> bool {
        self.request.locked.iter().flat_map(|locked| &locked.hashes).any(|locked| locked == hash)
    }

    pub(super) fn has_hashes(&self) -> bool {
        self.request.locked.as_ref().is_some_and(|locked| !locked.hashes.is_empty())
    }

    pub(super) fn cached(&self, entry: Entry, version: &Version) -> Result<Build, Problem> {
        let build = self.build(&entry.package, version, vec![entry.record.h1, entry.record.zh])?;
        Ok(Build { _lease: Some(Arc::new(entry.lease)), ..build })
    }

    pub(super) fn missing(&self) -> Problem {
        let source = &self.request.source;
        let mut cause =
            format!("no build of {source} ({}) for {} was found", self.wanted, platform());
        let folders: Vec<_> =
            self.places.folders.iter().map(|it| it.path.display().to_string()).collect();
        if !folders.is_empty() {
            cause += &format!(" in {}", folders.join(", "));
        }
        let mut others: Vec<_> =
            self.places.packages(source).iter().map(|it| it.version.to_string()).collect();
        others.dedup();
        others.truncate(5);
        if !others.is_empty() {
            cause += &format!("; there is only {}", others.join(", "));
        }
        let hint = if self.places.remotes.is_empty() {
            "add it to the mirror, or let `provider_installation` in the CLI configuration download it"
        } else {
            "check the provider's source and version, and that it is published for this platform"
        };
        Problem::new(GapCode::ProviderMissing, cause, hint)
    }

    pub(super) fn unhashed(&self, package: &Package) -> Problem {
        let cause = format!("no lock file has a hash to check {} against", package.path.display());
        let hint = "commit .terraform.lock.hcl, or keep the provider in a filesystem mirror outside the repository";
        Problem::new(GapCode::ProviderUntrusted, cause, hint)
    }

    fn open(&self, package: &Package) -> Result<Build, Problem> {
        let Package { version, path, packed, trusted } = package;
        if !trusted && !self.has_hashes() {
            return Err(self.unhashed(package));
        }
        let mismatch = || {
            let cause = format!("{} matches none of the lock file's hashes", path.display());
            Problem::new(GapCode::ProviderUntrusted, cause, RELOCK_HINT)
        };
        let unusable = |error: io::Error| {
            let cause = format!("the package {} cannot be used: {error}", path.display());
            Problem::new(
                GapCode::ProviderMissing,
                cause,
                "replace the package, and check that the cache folder has room",
            )
        };
        if *packed {
            let zh = self.cache.hasher.of_archive(path).map_err(unusable)?;
            let accept = |h1: &str| *trusted || self.is_locked_to(&zh) || self.is_locked_to(h1);
            let entry =
                self.cache.add(path, (&provider_key(&self.request.source), version), &zh, accept);
            return self.cached(entry.map_err(unusable)?.ok_or_else(mismatch)?, version);
        }
        if *trusted {
            return self.build(path, version, Vec::new());
        }
        let h1 = self.cache.hasher.of_folder(path).map_err(unusable)?;
        if self.is_locked_to(&h1) { self.build(path, version, vec![h1]) } else { Err(mismatch()) }
    }

    fn build(
        &self,
        folder: &Path,
        version: &Version,
        hashes: Vec<String>,
    ) -> Result<Build, Problem> {
        let source = &self.request.source;
        let path = executable(folder, source)
            .and_then(|path| std::path::absolute(path).ok())
            .ok_or_else(|| {
                let cause = format!(
                    "the package of {source} {version} holds no terraform-provider-{}",
                    source.name
                );
                Problem::new(
                    GapCode::ProviderMissing,
                    cause,
                    "replace the package, or use another version",
                )
            })?;
        Ok(Build {
            source: source.clone(),
            version: version.to_string(),
            path,
            locked: self.request.locked.is_some(),
            hashes,
            _lease: None,
            shared: Arc::default(),
        })
    }
}
