//! A sandbox in which to run undrift, and the checks that many tests make.

use std::collections::BTreeMap;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde_json::Value;
use undrift_lab::aws::Proxy;
use undrift_lab::process::{Scratch, run};
use undrift_lab::{Sandbox, Scan, tools};

use crate::estates::MOTO;

/// Shared, so that the AWS provider is hashed and asked for its schema once, not once a test.
static CACHE: LazyLock<Scratch> = LazyLock::new(|| Scratch::new().expect("a temporary directory"));

/// What CI has after `git clone`: no `.terraform` folder, and no `tofu` on the PATH.
pub(crate) struct Checkout(Sandbox);

impl Checkout {
    /// Holds the code, lock files and local states of these estates.
    pub(crate) fn of(estates: &[&Sandbox]) -> Result<Self> {
        let mut sandbox = Sandbox::new()?;
        sandbox.set_env("UNDRIFT_CACHE_DIR", CACHE.path().to_string_lossy());
        for estate in estates {
            for (path, contents) in files(estate)? {
                if !path.iter().any(|part| part == ".terraform") {
                    sandbox.write(path, contents)?;
                }
            }
        }
        Ok(Self(sandbox))
    }

    /// The same, with AWS behind a proxy of its own.
    pub(crate) fn on_aws(estates: &[&Sandbox]) -> Result<(Self, Proxy)> {
        let (mut checkout, proxy) = (Self::of(estates)?, MOTO.proxy()?);
        checkout.use_aws(&proxy.url())?;
        Ok((checkout, proxy))
    }

    /// Makes undrift start from an empty cache, in the default place.
    pub(crate) fn use_own_cache(&mut self) {
        self.remove_env("UNDRIFT_CACHE_DIR");
    }

    pub(crate) fn undrift(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_undrift"));
        command.args(arguments);
        command
    }

    /// `undrift scan --format json`, with more arguments.
    pub(crate) fn scan(&self, arguments: &[&str]) -> Result<Scan> {
        Scan::run(self.undrift(&["scan", "--format", "json"]).args(arguments))
    }

    /// `undrift scan`, with more arguments.
    pub(crate) fn scan_as_text(&self, arguments: &[&str]) -> Result<Scan> {
        Scan::run(self.undrift(&["scan"]).args(arguments))
    }
}

impl Deref for Checkout {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl DerefMut for Checkout {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

/// The contents of every file in the working directory, by relative path.
pub(crate) fn files(sandbox: &Sandbox) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let root = sandbox.root();
    let read = |path: PathBuf| Ok((path.strip_prefix(&root)?.to_owned(), fs::read(&path)?));
    tools::files_under(&root)?.into_iter().map(read).collect()
}

/// Makes a directory a git repository, and commits all that it holds under a tag.
pub(crate) fn commit(sandbox: &Sandbox, directory: &Path, tag: &str) -> Result<()> {
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message", tag], &["tag", tag]] {
        let mut git = sandbox.command("git");
        git.args(["-c", "user.name=lab", "-c", "user.email=lab@example.invalid"]);
        run(git.args(arguments).current_dir(directory))?;
    }
    Ok(())
}

/// The only finding at an address.
pub(crate) fn finding<'a>(scan: &'a Scan, address: &str) -> Result<&'a Value> {
    only(scan.list("findings").iter().filter(|finding| finding["address"] == address))
        .with_context(|| format!("expected one finding at {address}:\n{scan}"))
}

/// The only change of the only finding at an address.
pub(crate) fn change<'a>(scan: &'a Scan, address: &str) -> Result<&'a Value> {
    only(finding(scan, address)?["changes"].as_array().into_iter().flatten())
        .with_context(|| format!("expected one change at {address}:\n{scan}"))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[track_caller]
pub(crate) fn assert_clean(scan: &Scan, resources: u64) {
    assert!(scan.is_clean(resources), "expected {resources} clean resources:\n{scan}");
}

/// The scan was complete, and found exactly these: `KIND ADDRESS`, in order.
#[track_caller]
pub(crate) fn assert_drift(scan: &Scan, expected: &[&str]) {
    assert_eq!(scan.drifted(), expected, "{scan}");
    assert_eq!((scan.exit_code, scan.status()), (Some(2), "drift"), "{scan}");
}

/// The scan exits 1, and each of its gaps has one of these codes, a cause and a hint.
#[track_caller]
pub(crate) fn assert_gaps(scan: &Scan, codes: &[&str]) {
    assert_eq!(scan.exit_code, Some(1), "{scan}");
    assert!(matches!(scan.status(), "incomplete" | "failed"), "{scan}");
    assert!(!scan.open_gaps().is_empty(), "{scan}");
    for gap in scan.open_gaps() {
        assert!(codes.iter().any(|code| gap["code"] == *code), "expected only {codes:?}:\n{scan}");
        let says = |field: &str| gap[field].as_str().is_some_and(|text| !text.is_empty());
        assert!(says("cause") && says("hint"), "{scan}");
    }
}

/// As [`assert_gaps`], with the gaps confined to one stack and nothing found in it.
#[track_caller]
pub(crate) fn assert_stack_unchecked(scan: &Scan, stack: &str, codes: &[&str]) {
    assert_gaps(scan, codes);
    assert_eq!(scan.status(), "incomplete", "{scan}");
    assert!(scan.open_gaps().iter().all(|gap| gap["stack"] == stack), "{scan}");
    assert!(scan.list("findings").iter().all(|finding| finding["stack"] != stack), "{scan}");
}

#[track_caller]
pub(crate) fn assert_checked(scan: &Scan, stack: &str, resources: u64) {
    let is_it = |it: &Value| it["name"] == stack && it["checked"] == resources;
    assert!(scan.list("stacks").iter().any(is_it), "expected {resources} in {stack}:\n{scan}");
}

#[track_caller]
pub(crate) fn assert_only_reads(proxy: &Proxy) {
    let calls = proxy.calls();
    assert!(!calls.is_empty(), "no request reached AWS");
    let writes: Vec<_> = calls.iter().filter(|it| !it.is_read()).map(ToString::to_string).collect();
    assert!(writes.is_empty(), "these requests are not reads: {writes:#?}");
}
