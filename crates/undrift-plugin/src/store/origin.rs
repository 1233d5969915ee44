//! The two protocols by which providers are published: a registry's, and a network mirror's.

use std::collections::BTreeMap;

use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use undrift_core::gap::{GapCode, Problem};

use super::http::{Http, Target, authority, resolve, shown};
use super::installation::{MethodKind, hosts};
use super::version::parse_version;
use super::{Request, platform};

const SERVICE: &str = "providers.v1";

/// A server that has the provider, and the versions that it offers for this platform.
pub(super) struct Origin<'a> {
    http: &'a Http,
    is_registry: bool,
    /// The provider's own folder on the server.
    base: Target<'a>,
    pub(super) versions: Vec<Version>,
}

/// One package, and the hashes that its server gives for it.
pub(super) struct Offer<'a> {
    pub(super) archive: Target<'a>,
    pub(super) hashes: Vec<String>,
}

#[derive(Deserialize)]
struct RegistryVersions {
    versions: Option<Vec<RegistryVersion>>,
}

#[derive(Deserialize)]
struct RegistryVersion {
    version: String,
    protocols: Option<Vec<String>>,
    platforms: Option<Vec<RegistryPlatform>>,
}

#[derive(Deserialize)]
struct RegistryPlatform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct RegistryPackage {
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
}

#[derive(Deserialize)]
struct MirrorIndex {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct MirrorVersion {
    archives: BTreeMap<String, MirrorArchive>,
}

#[derive(Deserialize)]
struct MirrorArchive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl<'a> Origin<'a> {
    /// `None` if the server does not have the provider.
    pub(super) async fn open(
        http: &'a Http,
        method: &MethodKind,
        request: &'a Request,
    ) -> Result<Option<Self>, Problem> {
        match method {
            MethodKind::NetworkMirror(url) => Self::mirror(http, url, request).await,
            _ => Self::registry(http, request).await,
        }
    }

    /// `None` if that version is not built for this platform.
    pub(super) async fn offer(&self, version: &Version) -> Result<Option<Offer<'a>>, Problem> {
        if self.is_registry {
            self.registry_offer(version).await
        } else {
            self.mirror_offer(version).await
        }
    }

    async fn registry(http: &'a Http, request: &'a Request) -> Result<Option<Self>, Problem> {
        let source = &request.source;
        let token = token(request, &source.host);
        let service = folder(discover(http, request, token).await?);
        let url = resolve(Some(&service), &format!("./{}/{}/", source.namespace, source.name))?;
        let base = Target { url, token };
        let Some((list, _)) = http.json::<RegistryVersions>(&base.join("versions")?).await? else {
            return Ok(None);
        };
        let usable = list.versions.into_iter().flatten().filter(RegistryVersion::is_usable);
        let versions = usable.filter_map(|it| parse_version(&it.version)).collect();
        Ok(Some(Self { http, is_registry: true, base, versions }))
    }

    async fn mirror(
        http: &'a Http,
        url: &str,
        request: &'a Request,
    ) -> Result<Option<Self>, Problem> {
        let source = &request.source;
        let url = folder(resolve(None, url)?);
        let root = Target { token: token(request, &authority(&url)), url };
        for host in hosts(source) {
            let base = root.join(&format!("./{host}/{}/{}/", source.namespace, source.name))?;
            if let Some((index, _)) = http.json::<MirrorIndex>(&base.join("index.json")?).await? {
                let versions = index.versions.keys().filter_map(|it| parse_version(it)).collect();
                return Ok(Some(Self { http, is_registry: false, base, versions }));
            }
        }
        Ok(None)
    }

    async fn registry_offer(&self, version: &Version) -> Result<Option<Offer<'a>>, Problem> {
        let target =
            self.base.join(&format!("{version}/download/{}", platform().replace('_', "/")))?;
        let Some((package, url)) = self.http.json::<RegistryPackage>(&target).await? else {
            return Ok(None);
        };
        let sums = self.base.at(resolve(Some(&url), &package.shasums_url)?);
        let listing = self.http.document(&sums).await?.map(|(body, _)| body).unwrap_or_default();
        let shasum = package.shasum.to_ascii_lowercase();
        let lists = |line: &str| {
            let (hash, name) = line.split_once(' ').unwrap_or_default();
            hash.eq_ignore_ascii_case(&shasum)
                && name.trim().trim_start_matches('*') == package.filename
        };
        if !String::from_utf8_lossy(&listing).lines().any(lists) {
            let cause = format!(
                "the checksum that the registry gives for {} is not in {}",
                shown(&target.url),
                shown(&sums.url)
            );
            return Err(Problem::new(
                GapCode::ProviderUntrusted,
                cause,
                "tell the provider's publisher",
            ));
        }
        let archive = self.base.at(resolve(Some(&url), &package.download_url)?);
        Ok(Some(Offer { archive, hashes: vec![format!("zh:{shasum}")] }))
    }

    async fn mirror_offer(&self, version: &Version) -> Result<Option<Offer<'a>>, Problem> {
        let target = self.base.join(&format!("{version}.json"))?;
        let Some((mut listed, url)) = self.http.json::<MirrorVersion>(&target).await? else {
            return Ok(None);
        };
        let Some(archive) = listed.archives.remove(&platform()) else { return Ok(None) };
        let hashes = archive.hashes.unwrap_or_default();
        Ok(Some(Offer { archive: self.base.at(resolve(Some(&url), &archive.url)?), hashes }))
    }
}

/// Names an origin in messages and in the cache.
pub(super) fn origin_name(method: &MethodKind, request: &Request) -> String {
    let url = match method {
        MethodKind::NetworkMirror(url) => Some(url),
        _ => request.installation.services.get(&request.source.host).and_then(|it| it.get(SERVICE)),
    };
    url.and_then(|url| url.parse().ok())
        .map_or_else(|| request.source.host.clone(), |url| shown(&url))
}

impl RegistryVersion {
    /// A registry need not say which protocols and platforms a version has.
    fn is_usable(&self) -> bool {
        let protocols = self.protocols.as_deref().unwrap_or_default();
        let platforms = self.platforms.as_deref().unwrap_or_default();
        let spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        let ours = |it: &RegistryPlatform| format!("{}_{}", it.os, it.arch) == platform();
        (protocols.is_empty() || protocols.iter().any(spoken))
            && (platforms.is_empty() || platforms.iter().any(ours))
    }
}

impl Target<'_> {
    fn join(&self, path: &str) -> Result<Self, Problem> {
        Ok(self.at(resolve(Some(&self.url), path)?))
    }

    /// The token goes along only to the same server: packages are often on someone else's.
    fn at(&self, url: Url) -> Self {
        Self { token: self.token.filter(|_| url.origin() == self.url.origin()), url }
    }
}

/// The URL of the registry's API: from a `host` block, or else from the host itself.
async fn discover(http: &Http, request: &Request, token: Option<&str>) -> Result<Url, Problem> {
    let host = &request.source.host;
    let mut url = resolve(None, &format!("https://{host}/.well-known/terraform.json"))?;
    let service = match request.installation.services.get(host) {
        Some(services) => services.get(SERVICE).cloned(),
        None => http.json::<Value>(&Target { url: url.clone(), token }).await?.and_then(
            |(services, from)| {
                url = from;
                services[SERVICE].as_str().map(str::to_owned)
            },
        ),
    };
    let service = service.ok_or_else(|| {
        let cause = format!("{host} offers no provider registry");
        Problem::new(
            GapCode::ProviderMissing,
            cause,
            "check the host in the provider's source, or use a mirror",
        )
    })?;
    resolve(Some(&url), &service)
}

/// A variable such as `TF_TOKEN_my__host_example` beats the CLI configuration.
fn token<'a>(request: &'a Request, host: &str) -> Option<&'a str> {
    let names_host = |name: &str| {
        let spelled =
            name.strip_prefix("TF_TOKEN_").map(|it| it.replace("__", "-").replace('_', "."));
        spelled.is_some_and(|spelled| spelled.eq_ignore_ascii_case(host))
    };
    let from_env = request.env.iter().find(|(name, value)| names_host(name) && !value.is_empty());
    from_env.map(|(_, value)| value).or(request.installation.tokens.get(host)).map(|it| it.trim())
}

fn folder(mut url: Url) -> Url {
    if !url.path().ends_with('/') {
        url.set_path(&format!("{}/", url.path()));
    }
    url
}
