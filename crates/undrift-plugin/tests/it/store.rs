//! Where providers are found on this machine, and which of them are trusted.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use undrift_core::gap::GapCode;
use undrift_lab::{Sandbox, tools};
use undrift_plugin::{Locked, MethodKind, Request, Store, platform};

use crate::request;

/// Puts a stand-in for a package into `root`, in the unpacked layout.
pub(crate) fn place(sandbox: &Sandbox, root: &Path, version: &str) -> Result<PathBuf> {
    let package = format!("registry.opentofu.org/hashicorp/random/{version}/{}", platform());
    sandbox.write(root.join(package).join("terraform-provider-random_x5"), version)
}

async fn outcome(sandbox: &Sandbox, request: &Request) -> Result<PathBuf, GapCode> {
    let found = Store::new(sandbox.cache()).find(request).await;
    found.map(|build| build.path).map_err(|problem| problem.code)
}

#[tokio::test]
async fn a_package_in_the_repository_runs_only_with_the_hash_that_tofu_locked() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let binary = tools::RANDOM.provider_binary()?;
    sandbox.write("main.tf", r#"resource "random_pet" "a" {}"#)?;
    sandbox.tofu(".", &["init"])?;
    let lock_file = sandbox.read(".terraform.lock.hcl")?;
    let hash = lock_file.split('"').find(|text| text.starts_with("h1:")).context("no hash")?;
    let locked =
        Some(Locked { version: tools::RANDOM.version().to_owned(), hashes: vec![hash.to_owned()] });

    let unlocked = request(&sandbox, "random", Vec::new())?;
    assert_eq!(outcome(&sandbox, &unlocked).await, Err(GapCode::ProviderUntrusted));
    let found = outcome(&sandbox, &Request { locked: locked.clone(), ..unlocked }).await;
    assert!(found.is_ok_and(|path| path.starts_with(sandbox.path(".terraform"))));

    sandbox.set_env("TF_DATA_DIR", "data");
    let copy = place(&sandbox, Path::new("data/providers"), tools::RANDOM.version())?;
    let request = Request { locked, ..request(&sandbox, "random", Vec::new())? };
    assert_eq!(outcome(&sandbox, &request).await, Err(GapCode::ProviderUntrusted));
    fs::remove_file(&copy)?;
    let copy = copy.with_file_name(binary.file_name().context("no name")?);
    fs::copy(&binary, &copy)?;
    assert_eq!(outcome(&sandbox, &request).await, Ok(copy.clone()));
    fs::write(copy.with_file_name("libextra.so"), "")?;
    assert_eq!(outcome(&sandbox, &request).await, Err(GapCode::ProviderUntrusted));
    Ok(())
}

#[tokio::test]
async fn a_mirror_needs_no_hash_unless_it_is_in_the_repository() -> Result<()> {
    let sandbox = Sandbox::new()?;
    sandbox.write(".git/HEAD", "")?;
    let stack_dir = sandbox.write("stack/main.tf", "")?.parent().map(Path::to_owned);
    let (own, committed) = (sandbox.home().join("mirror"), sandbox.path("mirror"));
    let [older, newer, _] =
        ["1.2.0", "1.10.0", "2.0.0"].map(|version| place(&sandbox, &own, version));
    place(&sandbox, &committed, "1.2.0")?;
    std::os::unix::fs::symlink(&own, sandbox.path("link"))?;

    for (mirror, constraint, expected) in [
        (&own, "~> 1.0", Ok(newer?)),
        (&own, "~> 1.0, != 1.10.0", Ok(older?)),
        (&own, "> 2", Err(GapCode::ProviderMissing)),
        (&own, "newest", Err(GapCode::InvalidConfig)),
        (&committed, "", Err(GapCode::ProviderUntrusted)),
        (&PathBuf::from("../link"), "", Err(GapCode::ProviderUntrusted)),
    ] {
        let request =
            request(&sandbox, "random", vec![MethodKind::FilesystemMirror(mirror.clone())])?;
        let request = Request {
            stack_dir: stack_dir.clone(),
            constraints: vec![constraint.to_owned()],
            ..request
        };
        assert_eq!(outcome(&sandbox, &request).await, expected, "{mirror:?} {constraint}");
    }
    Ok(())
}

#[tokio::test]
async fn the_plugin_cache_is_trusted_only_when_nothing_is_locked() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut request = request(&sandbox, "random", Vec::new())?;
    let path =
        place(&sandbox, request.installation.plugin_cache_dir.insert(sandbox.home()), "1.0.0")?;
    assert_eq!(outcome(&sandbox, &request).await, Ok(path));
    request.locked = Some(Locked { version: "1.0.0".into(), hashes: vec!["h1:other".into()] });
    assert_eq!(outcome(&sandbox, &request).await, Err(GapCode::ProviderUntrusted));
    Ok(())
}

#[tokio::test]
async fn implied_mirrors_serve_only_without_an_installation_block() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let path = place(&sandbox, &sandbox.home().join(".terraform.d/plugins"), "1.0.0")?;
    let mut request = request(&sandbox, "random", Vec::new())?;
    assert_eq!(outcome(&sandbox, &request).await, Err(GapCode::ProviderMissing));
    request.installation.methods = None;
    assert_eq!(outcome(&sandbox, &request).await, Ok(path));
    Ok(())
}
