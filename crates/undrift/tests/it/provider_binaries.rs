//! Where provider binaries are found, and which ones may run.
//!
//! These use the AWS provider, because undrift has no need to start the small ones.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use undrift_lab::aws::Proxy;
use undrift_lab::tools;

use crate::checkout::{Checkout, assert_drift, assert_gaps};
use crate::estates::{LOGS, LOGS_DRIFT};

const INSTALLED: &str = "logs/.terraform/providers";

/// A checkout of `logs` with an empty cache, whose CLI configuration names an empty mirror.
fn without_providers() -> Result<(Checkout, Proxy)> {
    let (mut checkout, proxy) = Checkout::on_aws(&[&LOGS])?;
    checkout.use_own_cache();
    let mirror = checkout.home().join("mirror");
    fs::create_dir(&mirror)?;
    checkout.write(checkout.home().join(".tofurc"), tools::cli_config(&mirror))?;
    checkout.remove_env("TF_CLI_CONFIG_FILE");
    Ok((checkout, proxy))
}

/// Links the provider's package into a directory, as `tofu init` does, and returns the binary.
fn install(directory: &Path) -> Result<PathBuf> {
    let source = tools::AWS.provider_binary()?;
    let binary = directory.join(source.strip_prefix(tools::mirror()?)?);
    fs::create_dir_all(parent(parent(&binary)?)?)?;
    symlink(parent(&source)?, parent(&binary)?)?;
    Ok(binary)
}

fn parent(path: &Path) -> Result<&Path> {
    path.parent().context("the path has no parent")
}

#[test]
fn nowhere() -> Result<()> {
    let (checkout, _proxy) = without_providers()?;
    assert_gaps(&checkout.scan(&[])?, &["provider_missing"]);
    Ok(())
}

#[test]
fn in_the_plugin_cache() -> Result<()> {
    let (mut checkout, _proxy) = without_providers()?;
    let cache = checkout.home().join("plugin-cache");
    checkout.set_env("TF_PLUGIN_CACHE_DIR", cache.to_string_lossy());
    install(&cache)?;
    assert_drift(&checkout.scan(&[])?, &LOGS_DRIFT);
    Ok(())
}

#[test]
fn in_a_mirror() -> Result<()> {
    let (checkout, _proxy) = without_providers()?;
    checkout.write(checkout.home().join(".tofurc"), tools::cli_config(&tools::mirror()?))?;
    assert_drift(&checkout.scan(&[])?, &LOGS_DRIFT);
    Ok(())
}

#[test]
fn in_the_terraform_folder_for_as_long_as_it_matches_the_lock_file() -> Result<()> {
    let (checkout, _proxy) = without_providers()?;
    let binary = install(&checkout.path(INSTALLED))?;
    assert_drift(&checkout.scan(&[])?, &LOGS_DRIFT);

    // The link goes first, so that the lab's own copy is left alone.
    fs::remove_file(parent(&binary)?)?;
    let marker = checkout.home().join("it-ran");
    checkout.write(&binary, format!("#!/bin/sh\n: > '{}'\n", marker.display()))?;
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o755))?;
    assert_gaps(&checkout.scan(&[])?, &["provider_untrusted"]);
    assert!(!marker.exists(), "the binary ran");
    Ok(())
}
