//! The folders on this machine that may hold a provider, and the packages in them.

use std::path::{Path, PathBuf};

use semver::Version;
use undrift_core::address::ProviderSource;

use super::installation::{MethodKind, hosts};
use super::version::parse_version;
use super::{Request, platform};
use crate::files::entries;

/// Where a stack's provider may come from.
pub(super) struct Places {
    pub(super) folders: Vec<Folder>,
    /// The network mirrors and the registry, as far as they are allowed.
    pub(super) remotes: Vec<MethodKind>,
}

pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// Whether a package here needs no hash.
    trusted: bool,
}

pub(super) struct Package {
    pub(super) version: Version,
    /// A folder, or a zip archive.
    pub(super) path: PathBuf,
    pub(super) packed: bool,
    pub(super) trusted: bool,
}

impl Places {
    pub(super) fn of(request: &Request) -> Self {
        let (mirrors, remotes) = match &request.installation.methods {
            Some(methods) => {
                let (mut mirrors, mut remotes) = (Vec::new(), Vec::new());
                for method in methods.iter().filter(|method| method.serves(&request.source)) {
                    match &method.kind {
                        MethodKind::FilesystemMirror(path) => {
                            mirrors.push(from_stack(request, path))
                        }
                        remote => remotes.push(remote.clone()),
                    }
                }
                (mirrors, remotes)
            }
            None => {
                // As in Terraform, a provider that an implied mirror holds is never downloaded.
                let mut mirrors = implied_mirrors(request);
                mirrors.retain(|path| !packages(path, &request.source, false).is_empty());
                let remotes =
                    if mirrors.is_empty() { vec![MethodKind::Direct] } else { Vec::new() };
                (mirrors, remotes)
            }
        };
        let repository = repository(request);
        let own = |path: &Path| repository.as_ref().is_none_or(|root| !is_within(path, root));
        let mut folders: Vec<_> =
            mirrors.into_iter().map(|path| Folder { trusted: own(&path), path }).collect();

        let plugin_cache = variable(request, "TF_PLUGIN_CACHE_DIR")
            .or(request.installation.plugin_cache_dir.as_deref());
        if let Some(path) = plugin_cache.map(|path| from_stack(request, path)) {
            folders.push(Folder { trusted: request.locked.is_none() && own(&path), path });
        }
        if let Some(stack) = &request.stack_dir {
            let data = variable(request, "TF_DATA_DIR").unwrap_or(Path::new(".terraform"));
            folders.push(Folder { path: stack.join(data).join("providers"), trusted: false });
        }
        Self { folders, remotes }
    }

    /// The newest first; among equals, those that take the least work to use.
    pub(super) fn packages(&self, source: &ProviderSource) -> Vec<Package> {
        let mut found: Vec<_> =
            self.folders.iter().flat_map(|it| packages(&it.path, source, it.trusted)).collect();
        found.sort_by(|a, b| {
            (&b.version, b.trusted, a.packed).cmp(&(&a.version, a.trusted, b.packed))
        });
        found
    }
}

/// The provider's binary in an unpacked package, by the rule that Terraform uses.
pub(super) fn executable(folder: &Path, source: &ProviderSource) -> Option<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    let named = |name: &str| {
        name.strip_prefix(&prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    };
    entries(folder).filter(|(name, path)| named(name) && path.is_file()).min().map(|(_, path)| path)
}

fn packages(root: &Path, source: &ProviderSource, trusted: bool) -> Vec<Package> {
    let platform = platform();
    let (prefix, suffix) =
        (format!("terraform-provider-{}_", source.name), format!("_{platform}.zip"));
    let folders = hosts(source)
        .into_iter()
        .map(|host| root.join(host).join(&source.namespace).join(&source.name));
    let package = |(name, path): (String, PathBuf)| {
        let packed = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(&suffix));
        let version = parse_version(packed.unwrap_or(&name))?;
        let path = if packed.is_some() { path } else { path.join(&platform) };
        let usable =
            if packed.is_some() { path.is_file() } else { executable(&path, source).is_some() };
        usable.then_some(Package { version, path, packed: packed.is_some(), trusted })
    };
    folders.flat_map(|folder| entries(&folder)).filter_map(package).collect()
}

fn implied_mirrors(request: &Request) -> Vec<PathBuf> {
    let home = variable(request, "HOME");
    let mut mirrors: Vec<_> = [
        request.stack_dir.as_ref().map(|it| it.join("terraform.d")),
        home.map(|it| it.join(".terraform.d")),
    ]
    .into_iter()
    .flatten()
    .collect();
    let user_data = variable(request, "XDG_DATA_HOME")
        .map(Path::to_owned)
        .or(home.map(|it| it.join(".local/share")));
    mirrors
        .extend(user_data.iter().flat_map(|data| [data.join("opentofu"), data.join("terraform")]));
    if cfg!(target_os = "macos") {
        let roots = home.into_iter().chain([Path::new("/")]);
        mirrors.extend(roots.map(|root| root.join("Library/Application Support/io.terraform")));
    } else {
        let shared =
            variable(request, "XDG_DATA_DIRS").unwrap_or(Path::new("/usr/local/share:/usr/share"));
        mirrors.extend(std::env::split_paths(shared).map(|data| data.join("terraform")));
    }
    mirrors.into_iter().map(|folder| from_stack(request, &folder.join("plugins"))).collect()
}

/// The checkout that the stack belongs to. A home folder is the user's own, even under git.
fn repository(request: &Request) -> Option<PathBuf> {
    let stack = request.stack_dir.as_ref()?.canonicalize().ok()?;
    let home = variable(request, "HOME").and_then(|home| home.canonicalize().ok());
    let below_home =
        stack.ancestors().filter(|it| home.as_ref().is_none_or(|home| !home.starts_with(it)));
    let below_home: Vec<_> = below_home.collect();
    let top = below_home.iter().rfind(|folder| folder.join(".git").exists());
    top.or(below_home.first()).map(|folder| folder.to_path_buf())
}

/// Whether the way to `path` ends inside `root`, or passes through a link that lies there.
fn is_within(path: &Path, root: &Path) -> bool {
    let inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(root));
    inside(path)
        || path.ancestors().any(|step| step.is_symlink() && step.parent().is_some_and(inside))
}

/// Terraform takes a relative path from the folder that it runs in.
fn from_stack(request: &Request, path: &Path) -> PathBuf {
    request.stack_dir.as_deref().unwrap_or(Path::new("")).join(path)
}

fn variable<'a>(request: &'a Request, name: &str) -> Option<&'a Path> {
    request.env.get(name).filter(|value| !value.is_empty()).map(Path::new)
}
