//! Finds the directories that hold Terraform code, and tells the roots from the rest.

mod outline;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use undrift_core::gap::Problem;

use self::outline::Outline;
use crate::config::files::code_files;
use crate::config::syntax;

/// Folders that tools fill with other people's code or with their own data.
const SKIPPED: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".terraform",
    ".terraform.d",
    ".terragrunt-cache",
    ".terragrunt-stack",
    ".external_modules",
    ".infracost",
    ".undrift",
    ".direnv",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
    "terraform.tfstate.d",
];

/// Files that mark a build cache and a Python environment, whatever the folder is called.
const SKIP_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Directory {
    /// Starts with the path that was searched.
    pub path: PathBuf,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Has a backend or a local state, or is too broken to tell that it has neither.
    Root,
    /// Has providers, resources or module calls, but no backend or state, and nothing calls it.
    Unscanned,
    Module,
    /// Holds a Terragrunt unit.
    Terragrunt,
}

/// Every directory under `root` that holds code, sorted by path.
///
/// Git's ignore rules are not consulted: local states and generated backends are often ignored.
/// Links to files are followed, and links to directories are not.
pub fn directories(root: &Path) -> Result<Vec<Directory>, Problem> {
    let mut found = Vec::new();
    let mut pending = Vec::new();
    found
        .extend(visit(root, true, &mut pending).map_err(|error| syntax::unreadable(root, &error))?);
    while let Some(path) = pending.pop() {
        match visit(&path, false, &mut pending) {
            Ok(candidate) => found.extend(candidate),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            // It may hold a root, and loading it will say why it cannot be read.
            Err(_) => {
                let code = Some(Outline { broken: true, ..Outline::default() });
                found.push(Candidate { path, code, terragrunt: None, has_state: false });
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));

    let called: HashSet<PathBuf> = found.iter().flat_map(Candidate::callees).collect();
    let by_units: Vec<PathBuf> = found.iter().flat_map(Candidate::unit_sources).collect();
    let roles = found.iter().enumerate().filter_map(|(position, candidate)| {
        let below =
            found[position + 1..].iter().take_while(|it| it.path.starts_with(&candidate.path));
        let role = candidate.role(&called, &by_units, below)?;
        Some(Directory { path: candidate.path.clone(), role })
    });
    Ok(roles.collect())
}

struct Candidate {
    path: PathBuf,
    code: Option<Outline>,
    terragrunt: Option<Outline>,
    has_state: bool,
}

fn visit(dir: &Path, is_start: bool, pending: &mut Vec<PathBuf>) -> io::Result<Option<Candidate>> {
    let (mut files, mut folders) = (BTreeSet::new(), Vec::new());
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            folders.push(entry.file_name());
        } else {
            files.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    if !is_start && SKIP_MARKERS.iter().any(|marker| files.contains(*marker)) {
        return Ok(None);
    }
    let kept = folders.iter().filter(|name| !SKIPPED.iter().any(|skipped| name == skipped));
    pending.extend(kept.map(|name| dir.join(name)));

    let units =
        ["terragrunt.hcl", "terragrunt.hcl.json"].into_iter().filter(|it| files.contains(*it));
    let (code, terragrunt) = (Outline::of(dir, code_files(&files)), Outline::of(dir, units));
    let has_state =
        files.contains("terraform.tfstate") || folders.iter().any(|it| it == "terraform.tfstate.d");
    let holds_code = code.is_some() || terragrunt.is_some();
    Ok(holds_code.then(|| Candidate { path: dir.to_owned(), code, terragrunt, has_state }))
}

impl Candidate {
    /// The real paths of the local modules that this directory calls.
    fn callees(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.code.iter().chain(&self.terragrunt).flat_map(|outline| &outline.sources);
        let local = sources.filter(|source| source.starts_with(['.', '/']));
        local.filter_map(|source| self.path.join(source).canonicalize().ok())
    }

    /// How the path of a unit's local source ends. A function such as `get_repo_root()` may start it.
    fn unit_sources(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.terragrunt.iter().flat_map(|outline| &outline.sources);
        sources.filter_map(|source| match source.rsplit_once('}') {
            Some((_, end)) if source.starts_with("${") => {
                let names = end.split('/').filter(|name| !matches!(*name, "" | "." | ".."));
                Some(names.collect::<PathBuf>()).filter(|end| !end.as_os_str().is_empty())
            }
            _ => self.path.join(source).canonicalize().ok(),
        })
    }

    fn role<'c>(
        &self,
        called: &HashSet<PathBuf>,
        by_units: &[PathBuf],
        mut below: impl Iterator<Item = &'c Self>,
    ) -> Option<Role> {
        // A terragrunt.hcl with nothing to run, above others, is the file that those include.
        if let Some(unit) = &self.terragrunt
            && (self.code.is_some() || unit.includes || !below.any(|it| it.terragrunt.is_some()))
        {
            return Some(Role::Terragrunt);
        }
        let code = self.code.as_ref()?;
        let serves_units = || {
            self.path
                .canonicalize()
                .is_ok_and(|real| by_units.iter().any(|end| real.ends_with(end)))
        };
        Some(if !self.has_state && (!code.backend || code.empty_backend) && serves_units() {
            Role::Module
        } else if code.backend || self.has_state {
            Role::Root
        } else if self.path.canonicalize().is_ok_and(|real| called.contains(&real)) {
            Role::Module
        } else if code.broken {
            Role::Root
        } else if code.deploys {
            Role::Unscanned
        } else {
            Role::Module
        })
    }
}
