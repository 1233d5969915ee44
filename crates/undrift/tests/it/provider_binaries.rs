//! Where provider binaries are found, and which ones may run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use undrift_lab::tools;

use crate::checkout::{Checkout, assert_clean, assert_gaps};
use crate::estates::PETS;

const INSTALLED: &str = "pets/.terraform/providers";

/// A checkout of `pets` with an empty cache, whose CLI configuration names an empty mirror.
fn without_providers() -> Result<Checkout> {
    let mut checkout = Checkout::of(&[&PETS])?;
    checkout.use_own_cache();
    let mirror = checkout.home().join("mirror");
    fs::create_dir(&mirror)?;
    checkout.write(checkout.home().join(".tofurc"), tools::cli_config(&mirror))?;
    checkout.remove_env("TF_CLI_CONFIG_FILE");
    Ok(checkout)
}

/// Copies the real provider into a directory, in the layout that `tofu init` gives it.
fn install(directory: PathBuf) -> Result<PathBuf> {
    let source = tools::RANDOM.provider_binary()?;
    let binary = directory.join(source.strip_prefix(tools::mirror()?)?);
    fs::create_dir_all(binary.parent().unwrap_or(&directory))?;
    // A copy made by another process leaves no file open here for a concurrent fork to inherit,
    // which would make running it fail with "text file busy".
    undrift_lab::process::run(std::process::Command::new("cp").arg(source).arg(&binary))?;
    Ok(binary)
}

#[test]
fn nowhere() -> Result<()> {
    assert_gaps(&without_providers()?.scan(&[])?, &["provider_missing"]);
    Ok(())
}

#[test]
fn in_the_terraform_folder() -> Result<()> {
    let checkout = without_providers()?;
    install(checkout.path(INSTALLED))?;
    assert_clean(&checkout.scan(&[])?, 1);
    Ok(())
}

#[test]
fn in_the_plugin_cache() -> Result<()> {
    let mut checkout = without_providers()?;
    let cache = checkout.home().join("plugin-cache");
    checkout.set_env("TF_PLUGIN_CACHE_DIR", cache.to_string_lossy());
    install(cache)?;
    assert_clean(&checkout.scan(&[])?, 1);
    Ok(())
}

#[test]
fn in_a_mirror() -> Result<()> {
    let checkout = without_providers()?;
    install(checkout.home().join("mirror"))?;
    assert_clean(&checkout.scan(&[])?, 1);
    Ok(())
}

#[test]
fn one_that_differs_from_the_lock_file_never_runs_though_its_path_was_verified_before() -> Result<()>
{
    let checkout = without_providers()?;
    let binary = install(checkout.path(INSTALLED))?;
    assert_clean(&checkout.scan(&[])?, 1);

    let marker = checkout.home().join("it-ran");
    fs::remove_file(&binary)?;
    fs::write(&binary, format!("#!/bin/sh\n: > '{}'\n", marker.display()))?;
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o755))?;
    assert_gaps(&checkout.scan(&[])?, &["provider_untrusted"]);
    assert!(!marker.exists(), "the binary ran");
    Ok(())
}
