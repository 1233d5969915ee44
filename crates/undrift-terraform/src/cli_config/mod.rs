//! The settings that `tofu` and `terraform` keep outside any repository: where providers come from,
//! and the tokens for registries and HCP Terraform.

mod hcl1;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use undrift_core::Environment;
use undrift_core::address::ProviderSource;
use undrift_core::gap::{GapCode, Problem};

use self::hcl1::Item;
use crate::config::{files, syntax};

#[derive(Clone, Default)]
pub struct CliConfig {
    pub plugin_cache_dir: Option<PathBuf>,
    /// The methods of `provider_installation`, in order. Empty if there is no such block.
    pub installation: Vec<Installation>,
    /// The `host` blocks: service URLs by host, then by name, such as `modules.v1`.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
    tokens: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installation {
    pub method: Method,
    /// Patterns such as `example.com/*/*`. None at all means every provider.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Method {
    Direct,
    FilesystemMirror(PathBuf),
    /// The mirror's URL.
    NetworkMirror(String),
    /// OpenTofu's `oci_mirror`.
    OciMirror,
}

/// Reads the files that OpenTofu would, in its order. A file that is missing is no error.
pub fn read(env: &Environment) -> Result<CliConfig, Problem> {
    let mut config = CliConfig::default();
    for path in paths(env).into_iter().filter(|path| path.is_file()) {
        config.add(&path, &hcl1::parse(&path, &syntax::read_text(&path)?)?, env)?;
    }
    if let Some(dir) = path_in(env, "TF_PLUGIN_CACHE_DIR") {
        config.plugin_cache_dir = Some(dir);
    }
    for (name, token) in env.iter().filter(|(_, token)| !token.is_empty()) {
        if let Some(host) = name.strip_prefix("TF_TOKEN_") {
            config
                .tokens
                .insert(host_key(&host.replace("__", "-").replace('_', ".")), token.clone());
        }
    }
    Ok(config)
}

impl CliConfig {
    /// Every API token, by host.
    pub fn tokens(&self) -> &BTreeMap<String, String> {
        &self.tokens
    }

    /// The API token for a host, which may have a port.
    pub fn token(&self, host: &str) -> Option<&str> {
        self.tokens.get(&host_key(host)).map(String::as_str)
    }

    fn add(&mut self, path: &Path, file: &Item, env: &Environment) -> Result<(), Problem> {
        if let (None, Some(dir)) = (&self.plugin_cache_dir, file.text("plugin_cache_dir")) {
            self.plugin_cache_dir = Some(expand(dir, env).into()).filter(|_| !dir.is_empty());
        }
        for (host, credentials) in file.all("credentials").flat_map(Item::fields) {
            self.tokens
                .extend(credentials.text("token").map(|token| (host_key(host), token.to_owned())));
        }
        for (host, settings) in file.all("host").flat_map(Item::fields) {
            let services = settings.all("services").flat_map(Item::fields);
            let urls = services
                .filter_map(|(name, url)| Some((name.to_owned(), url.as_text()?.to_owned())));
            self.services.entry(host_key(host)).or_default().extend(urls);
        }
        for (kind, settings) in file.all("provider_installation").flat_map(Item::fields) {
            for settings in settings.items() {
                self.installation.extend(Installation::new(path, kind, settings)?);
            }
        }
        Ok(())
    }
}

/// Shows which hosts have a token, and not the tokens.
impl fmt::Debug for CliConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CliConfig")
            .field("plugin_cache_dir", &self.plugin_cache_dir)
            .field("tokens_for", &self.tokens.keys())
            .finish_non_exhaustive()
    }
}

impl Installation {
    fn new(path: &Path, kind: &str, settings: &Item) -> Result<Option<Self>, Problem> {
        let required = |name| {
            settings.text(name).ok_or_else(|| {
                let cause = format!("{}: `{kind}` has no `{name}`", path.display());
                Problem::new(GapCode::InvalidConfig, cause, "add the argument, or remove the block")
            })
        };
        let method = match kind {
            "direct" => Method::Direct,
            "filesystem_mirror" => Method::FilesystemMirror(required("path")?.into()),
            "network_mirror" => Method::NetworkMirror(required("url")?.to_owned()),
            "oci_mirror" => Method::OciMirror,
            _ => return Ok(None),
        };
        let patterns = |name| {
            settings
                .all(name)
                .flat_map(Item::items)
                .filter_map(Item::as_text)
                .map(str::to_lowercase)
                .collect()
        };
        Ok(Some(Self { method, include: patterns("include"), exclude: patterns("exclude") }))
    }

    /// Whether this method is to be used for a provider.
    pub fn serves(&self, source: &ProviderSource) -> bool {
        let public = [ProviderSource::OPENTOFU_REGISTRY, ProviderSource::TERRAFORM_REGISTRY];
        let fits = |pattern: &str, part: &str| pattern == "*" || pattern == part;
        let matches = |pattern: &String| match pattern.split('/').collect::<Vec<_>>()[..] {
            [ref host @ .., namespace, name]
                if fits(namespace, &source.namespace) && fits(name, &source.name) =>
            {
                host.first()
                    .map_or(public.contains(&source.host.as_str()), |host| fits(host, &source.host))
            }
            _ => false,
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}

/// The main file, then the files of the settings folder. Naming a file turns the folder off.
fn paths(env: &Environment) -> Vec<PathBuf> {
    if let Some(named) =
        path_in(env, "TF_CLI_CONFIG_FILE").or_else(|| path_in(env, "TERRAFORM_CONFIG"))
    {
        return vec![named];
    }
    let first = |choices: &[(&str, &str)]| {
        choices
            .iter()
            .filter_map(|(base, name)| Some(path_in(env, base)?.join(name)))
            .find(|it| it.exists())
    };
    let main = first(&[
        ("HOME", ".tofurc"),
        ("HOME", ".terraformrc"),
        ("XDG_CONFIG_HOME", "opentofu/tofurc"),
        ("APPDATA", "tofu.rc"),
        ("APPDATA", "terraform.rc"),
    ]);
    let folder = first(&[
        ("HOME", ".terraform.d"),
        ("XDG_CONFIG_HOME", "opentofu"),
        ("APPDATA", "terraform.d"),
    ]);
    let mut paths = Vec::from_iter(main);
    if let Some(folder) = folder {
        let names = files::names(&folder).unwrap_or_default().into_iter();
        let settings = names.filter(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"));
        paths.extend(settings.map(|name| folder.join(name)));
    }
    paths
}

fn path_in(env: &Environment, name: &str) -> Option<PathBuf> {
    env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A host as it is compared: in lower-case ASCII, without the default port.
fn host_key(host: &str) -> String {
    let host = host.strip_suffix(":443").unwrap_or(host);
    url::Host::parse(host).map_or_else(|_| host.to_lowercase(), |host| host.to_string())
}

/// Replaces `$NAME` and `${NAME}`.
fn expand(text: &str, env: &Environment) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\{([^}]*)\}|([A-Za-z0-9_]+))").expect("the pattern is valid")
    });
    let value =
        |found: &Captures<'_>| env.get(found.extract::<1>().1[0]).cloned().unwrap_or_default();
    VARIABLE.replace_all(text, value).into_owned()
}
