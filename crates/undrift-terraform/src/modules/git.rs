//! Fetches one commit through the user's `git`, so that their credential helpers, SSH keys and
//! `insteadOf` rules apply. No hook runs, and nothing prompts.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use undrift_access::process;
use undrift_core::Environment;
use undrift_core::gap::Problem;
use url::Url;

use super::cache::Entry;
use super::source::is_protected;
use super::{Job, cache_failed, unavailable, unprotected};

/// For all the commands of one fetch.
const DEADLINE: Duration = Duration::from_secs(300);

/// These are set when undrift runs from a git hook, and would point git at the user's repository.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

pub(super) async fn fetch(
    job: &Job<'_>,
    url: &Url,
    reference: Option<&str>,
) -> Result<Entry, Problem> {
    if !is_protected(url) {
        return Err(unprotected());
    }
    let program = process::find("git", job.env)
        .ok_or_else(|| unavailable("`git` is not on the PATH", "install git"))?;
    let scratch = job.cache.scratch().map_err(cache_failed)?;
    let files = scratch.path().join("files");
    fs::create_dir(&files).map_err(cache_failed)?;
    let git = Git { program, env: environment(job.env, url), dir: &files };
    let commit =
        tokio::time::timeout(DEADLINE, git.check_out(url.as_str(), reference.unwrap_or("HEAD")))
            .await
            .map_err(|_| {
                unavailable(
                    format!("git did not finish within {} s", DEADLINE.as_secs()),
                    "check the network",
                )
            })?
            .map_err(|stderr| explain(&stderr))?;

    // Tags such as `v1` are moved to each new release, so only a full version counts as fixed.
    let fetched = fs::read_to_string(files.join(".git/FETCH_HEAD")).unwrap_or_default();
    let immutable = reference.is_some_and(|name| {
        let is_tag =
            fetched.contains(&format!("\ttag '{}' ", name.trim_start_matches("refs/tags/")));
        (name.len() >= 7 && commit.starts_with(name)) || (is_tag && name.matches('.').count() >= 2)
    });
    fs::remove_dir_all(files.join(".git")).map_err(cache_failed)?;
    let package = format!("git-{commit}");
    job.cache.add_package(&files, &package).map_err(cache_failed)?;
    Ok(Entry { package, subdir: String::new(), immutable })
}

struct Git<'a> {
    program: PathBuf,
    env: Environment,
    dir: &'a Path,
}

/// Errors are git's own words, which may quote a password.
impl Git<'_> {
    /// Gives the commit's id.
    async fn check_out(&self, url: &str, reference: &str) -> Result<String, String> {
        self.run(&["init", "--quiet", "--template="]).await?;
        let wanted =
            match self.run(&["fetch", "--no-tags", "--depth=1", "--", url, reference]).await {
                Ok(_) => "FETCH_HEAD",
                // A short commit id cannot be asked for, and not every server allows a full one.
                Err(_) if reference.chars().all(|c| c.is_ascii_hexdigit()) => {
                    self.run(&["fetch", "--tags", "--", url, "refs/heads/*:refs/remotes/origin/*"])
                        .await?;
                    reference
                }
                Err(stderr) if stderr.contains("shallow") => {
                    self.run(&["fetch", "--no-tags", "--", url, reference]).await?;
                    "FETCH_HEAD"
                }
                Err(stderr) => return Err(stderr),
            };
        let commit = self.run(&["rev-parse", "--verify", &format!("{wanted}^{{commit}}")]).await?;
        self.run(&["checkout", "--quiet", "--detach", &commit]).await?;
        Ok(commit)
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = process::command(&self.program, &self.env);
        command
            .current_dir(self.dir)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments);
        let output = process::run(&mut command).await.map_err(|error| error.to_string())?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

fn environment(env: &Environment, url: &Url) -> Environment {
    let mut env = env.clone();
    env.retain(|name, _| !REPOSITORY_VARIABLES.contains(&name.as_str()));
    // The list also holds for redirects, and for what `insteadOf` makes of the address.
    let protocols = format!("https:ssh:file:{}", url.scheme());
    let fixed = [
        ("GCM_INTERACTIVE", "never"),
        ("GIT_ALLOW_PROTOCOL", protocols.as_str()),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("LC_ALL", "C"),
        ("SSH_ASKPASS", "false"),
        ("SSH_ASKPASS_REQUIRE", "force"),
    ];
    env.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    env
}

fn explain(stderr: &str) -> Problem {
    let stderr = stderr.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    let (cause, hint) = if says(&[
        "couldn't find remote ref",
        "needed a single revision",
        "not our ref",
    ]) {
        ("the repository has no such `ref`", "correct the `ref` in the module's source")
    } else if says(&["host key verification"]) {
        ("the host's SSH key is not known", "add the host to ~/.ssh/known_hosts")
    } else if says(&[
        "authentication",
        "permission denied",
        "could not read username",
        "could not read password",
        "error: 40",
    ]) {
        (
            "git was refused",
            "give git read access, through an SSH key, a credential helper or an `insteadOf` rule",
        )
    } else if says(&["not found", "does not appear to be a git repository"]) {
        (
            "there is no such repository, or it is hidden from this user",
            "check the address, and git's credentials",
        )
    } else if says(&["resolve host", "connect", "timed out", "unreachable"]) {
        ("the host cannot be reached", "check the network and any proxy")
    } else {
        ("git failed", "run `git ls-remote` on the address to see why")
    };
    unavailable(cause, hint)
}
