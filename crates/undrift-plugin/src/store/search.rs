//! Looks for a provider on this machine, and decides whether what is there may be run.

use std::io;
use std::path::Path;
use std::sync::Arc;

use semver::Version;
use undrift_core::gap::{GapCode, Problem};

use super::build::{Build, provider_key};
use super::cache::{Cache, Entry, Label, Record};
use super::http::resolve;
use super::installation::MethodKind;
use super::local::{Package, Places, executable};
use super::origin::origin_name;
use super::version::{Constraints, parse_version};
use super::{Request, platform};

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
        if !wanted.can_be_met() {
            let cause = format!("no version of {} can meet all of {wanted}", request.source);
            let hint = "reconcile the `required_providers` of the stack and its modules";
            return Err(Problem::new(GapCode::InvalidConfig, cause, hint));
        }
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
        let cached = self.in_cache(|_, it| self.is_locked_to(&it.zh) || self.is_locked_to(&it.h1));
        match (cached, refusal) {
            (None, Some(problem)) => Err(problem),
            (cached, _) => Ok(cached),
        }
    }

    /// What is sure to fail, as far as that shows without hashing and without the network.
    pub(super) fn obstacle(&self) -> Option<Problem> {
        let bad_url = |remote: &MethodKind| match remote {
            MethodKind::NetworkMirror(url) => resolve(None, url).err(),
            _ => None,
        };
        let mut bad_urls = self.places.remotes.iter().map(bad_url).collect::<Option<Vec<_>>>()?;
        let cached = self.cache.records(&provider_key(&self.request.source));
        if self.packages().any(|package| package.trusted || self.has_hashes())
            || cached.iter().any(|(_, it)| self.is_locked_to(&it.zh) || self.is_locked_to(&it.h1))
        {
            return None;
        }
        let unhashed = || self.packages().next().map(|package| self.unhashed(&package));
        Some(bad_urls.pop().or_else(unhashed).unwrap_or_else(|| self.missing()))
    }

    /// The newest wanted build in our own cache that `vouched` accepts.
    pub(super) fn in_cache(&self, vouched: impl Fn(&Version, &Record) -> bool) -> Option<Build> {
        let mut records = self.cache.records(&provider_key(&self.request.source));
        records.retain(|(version, record)| self.wanted.allow(version) && vouched(version, record));
        records.sort_by(|a, b| b.0.cmp(&a.0));
        records.iter().find_map(|(version, it)| self.cached(self.cache.get(&it.zh)?, version).ok())
    }

    fn packages(&self) -> impl Iterator<Item = Package> {
        self.places
            .packages(&self.request.source)
            .into_iter()
            .filter(|it| self.wanted.allow(&it.version))
    }

    fn is_locked_to(&self, hash: &str) -> bool {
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
        let folders = self.places.folders.iter().map(|it| it.path.display().to_string());
        let servers = self.places.remotes.iter().map(|remote| origin_name(remote, &self.request));
        let places: Vec<_> = folders.chain(servers).collect();
        if !places.is_empty() {
            cause += &format!(" in {}", places.join(", "));
        }
        let mut others: Vec<_> =
            self.places.packages(source).iter().map(|it| it.version.to_string()).collect();
        others.dedup();
        others.truncate(5);
        if !others.is_empty() {
            cause += &format!("; this machine has only {}", others.join(", "));
        }
        let hint = if self.places.remotes.is_empty() {
            "add it to the mirror, or let `provider_installation` in the CLI configuration \
             download it"
        } else {
            "check the provider's source and version, and that it is published for this platform"
        };
        Problem::new(GapCode::ProviderMissing, cause, hint)
    }

    fn unhashed(&self, package: &Package) -> Problem {
        let cause = format!("no lock file has a hash to check {} against", package.path.display());
        let hint = "commit .terraform.lock.hcl, or keep the provider in a filesystem mirror \
            outside the repository";
        Problem::new(GapCode::ProviderUntrusted, cause, hint)
    }

    fn open(&self, package: &Package) -> Result<Build, Problem> {
        let Package { version, path, packed, trusted } = package;
        if !trusted && !self.has_hashes() {
            return Err(self.unhashed(package));
        }
        let mismatch = || {
            let cause = format!("{} matches none of the lock file's hashes", path.display());
            Problem::new(
                GapCode::ProviderUntrusted,
                cause,
                "remove the package, or if you trust it, add its hash with \
                `tofu providers lock` or `terraform providers lock`",
            )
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
            let vouched = *trusted || self.is_locked_to(&zh);
            let check =
                |h1: &str| if vouched || self.is_locked_to(h1) { Ok(()) } else { Err(mismatch()) };
            let provider = provider_key(&self.request.source);
            let label = Label { provider, version: version.to_string(), origin: None };
            return self
                .cached(self.cache.add(path, label, &zh, check).map_err(unusable)??, version);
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
