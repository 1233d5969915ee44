//! A provider registry and a network mirror in one server, written from the two protocols' pages in
//! OpenTofu's documentation. It serves no signatures, so `tofu` can use only the mirror.

use std::collections::{BTreeMap, VecDeque};
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::http::{Reply, Request, Response, Server};
use crate::lock;
use crate::tools::{Group, REGISTRY_HOSTS};

/// Serves providers of the `hashicorp` namespace, for this machine's platform.
pub struct Registry {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By name and version.
    packages: BTreeMap<(String, String), Package>,
    token: Option<String>,
    setbacks: VecDeque<Reply>,
    requests: Vec<Request>,
}

struct Package {
    archive: Vec<u8>,
    /// Of the archive as it was published.
    shasum: String,
}

impl Registry {
    pub fn start() -> Result<Self> {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        Ok(Self { server: Server::start(move |request| lock(&shared).reply(request))?, state })
    }

    /// The value of `providers.v1`, for a `host` block.
    pub fn service_url(&self) -> String {
        format!("{}/v1/providers/", self.server.url())
    }

    /// The `url` of a `network_mirror` block.
    pub fn mirror_url(&self) -> String {
        format!("{}/mirror/", self.server.url())
    }

    /// The text of a CLI configuration by which this server stands in for both public registries.
    pub fn cli_config(&self) -> String {
        let services = format!("services = {{ \"providers.v1\" = \"{}\" }}", self.service_url());
        let hosts = REGISTRY_HOSTS.map(|host| format!("host \"{host}\" {{\n  {services}\n}}\n"));
        format!("{}provider_installation {{\n  direct {{}}\n}}\n", hosts.concat())
    }

    /// Publishes a real provider under its own version. Returns the `zh:` hash for a lock file.
    pub fn publish(&self, provider: Group) -> Result<String> {
        let binary = std::fs::read(provider.provider_binary()?)?;
        self.publish_binary(provider.name, provider.version(), &binary)
    }

    pub fn publish_binary(&self, name: &str, version: &str, binary: &[u8]) -> Result<String> {
        let archive = pack(name, version, binary)?;
        let shasum = hex::encode(Sha256::digest(&archive));
        let hash = format!("zh:{shasum}");
        lock(&self.state)
            .packages
            .insert((name.into(), version.into()), Package { archive, shasum });
        Ok(hash)
    }

    /// Swaps the binary in a published package, and leaves its checksums as they were.
    pub fn tamper(&self, name: &str, version: &str, binary: &[u8]) -> Result<()> {
        let mut state = lock(&self.state);
        let package = state.packages.get_mut(&(name.into(), version.into()));
        package.context("no such package is published")?.archive = pack(name, version, binary)?;
        Ok(())
    }

    pub fn require_token(&self, token: &str) {
        lock(&self.state).token = Some(format!("Bearer {token}"));
    }

    /// Gives these replies to the next requests, whatever they ask for.
    pub fn fail_with(&self, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.state).setbacks.extend(replies);
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.state).requests.clone()
    }

    /// How many of the requests were for an archive.
    pub fn downloads(&self) -> usize {
        lock(&self.state).requests.iter().filter(|it| it.path().ends_with(".zip")).count()
    }
}

/// A provider's zip archive. It is not compressed, which would be slow in a debug build.
pub fn pack(name: &str, version: &str, binary: &[u8]) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(
        format!("terraform-provider-{name}_v{version}"),
        options.unix_permissions(0o755),
    )?;
    writer.write_all(binary)?;
    Ok(writer.finish()?.into_inner())
}

impl State {
    fn reply(&mut self, request: &Request) -> Reply {
        self.requests.push(request.clone());
        if let Some(reply) = self.setbacks.pop_front() {
            return reply;
        }
        if self.token.as_deref().is_some_and(|it| request.header("authorization") != Some(it)) {
            return error(401, "Unauthorized").into();
        }
        self.route(request.path()).unwrap_or_else(|| error(404, "Not Found")).into()
    }

    fn route(&self, path: &str) -> Option<Response> {
        let (os, arch) = platform();
        let file = |name: &str, version: &str| {
            format!("terraform-provider-{name}_{version}_{os}_{arch}.zip")
        };
        let package = |name: &str, version: &str| self.packages.get(&(name.into(), version.into()));
        let document = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            [".well-known", "terraform.json"] => json!({"providers.v1": "/v1/providers/"}),
            ["v1", "providers", "hashicorp", name, "versions"] => {
                let platforms = json!([{"os": os, "arch": arch}]);
                let entry =
                    |it| json!({"version": it, "protocols": ["5.0"], "platforms": platforms});
                json!({"versions": self.versions(name)?.into_iter().map(entry).collect::<Value>()})
            }
            ["v1", "providers", "hashicorp", name, version, "download", asked_os, asked_arch]
                if (asked_os, asked_arch) == (os, arch) =>
            {
                json!({
                    "protocols": ["5.0"], "os": os, "arch": arch,
                    "filename": file(name, version),
                    "download_url": format!("/files/{name}/{version}/{}", file(name, version)),
                    "shasums_url": format!("/files/{name}/{version}/SHA256SUMS"),
                    "shasum": package(name, version)?.shasum,
                    "signing_keys": {"gpg_public_keys": []},
                })
            }
            ["mirror", _, "hashicorp", name, "index.json"] => {
                let versions = self.versions(name)?.into_iter().map(|version| (version, json!({})));
                json!({"versions": versions.collect::<Value>()})
            }
            ["mirror", _, "hashicorp", name, listing] => {
                let version = listing.strip_suffix(".json")?;
                let url = format!("../../../../files/{name}/{version}/{}", file(name, version));
                let hashes = [format!("zh:{}", package(name, version)?.shasum)];
                json!({"archives": {format!("{os}_{arch}"): {"url": url, "hashes": hashes}}})
            }
            ["files", name, version, "SHA256SUMS"] => {
                let line = format!("{}  {}\n", package(name, version)?.shasum, file(name, version));
                return Some(Response::new(200, line));
            }
            ["files", name, version, archive] if archive == file(name, version) => {
                return Some(Response::new(200, package(name, version)?.archive.clone()));
            }
            _ => return None,
        };
        Some(Response::json(200, &document))
    }

    fn versions(&self, name: &str) -> Option<Vec<&str>> {
        let published = self.packages.keys().filter(|(published, _)| published == name);
        Some(published.map(|(_, version)| version.as_str()).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
    }
}

fn error(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"errors": [message]}))
}

fn platform() -> (&'static str, &'static str) {
    let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    (os, if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}
