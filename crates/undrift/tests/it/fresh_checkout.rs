//! A clone with no lock file and no `.terraform`: the provider and a git module must be fetched.

use std::fs;
use std::sync::LazyLock;

use anyhow::Result;
use undrift_lab::registry::Registry;
use undrift_lab::{Sandbox, tools};

use crate::checkout::{Checkout, assert_drift, assert_gaps, commit, files, finding};
use crate::cluster::{self, config_map, tamper_with};
use crate::estates::built;

const WATCHED: &str = "module.app.kubernetes_config_map_v1.watched";
const SCALED: &str = "module.app.kubernetes_config_map_v1.scaled";

/// Both config maps have been changed by hand. The module's repository is in the home directory.
static ESTATE: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        let estate = cluster::sandbox()?;
        let repository = estate.home().join("modules");
        let ignoring = config_map("scaled", "lifecycle { ignore_changes = [data[\"mode\"]] }");
        estate.write(repository.join("app/main.tf"), config_map("watched", "") + &ignoring)?;
        commit(&estate, &repository, "v1")?;
        let source = format!("git::file://{}//app?ref=v1", repository.display());
        estate.write("app/main.tf", format!("module \"app\" {{ source = \"{source}\" }}"))?;
        estate.apply("app")?;
        fs::remove_file(estate.path("app/.terraform.lock.hcl"))?;
        tamper_with("watched")?;
        tamper_with("scaled")?;
        Ok(estate)
    })
});

fn cloned(registry: &Registry) -> Result<Checkout> {
    let mut checkout = cluster::checkout(&ESTATE)?;
    checkout.use_own_cache();
    let config = checkout.write(checkout.home().join("registry.tfrc"), registry.cli_config())?;
    checkout.set_env("TF_CLI_CONFIG_FILE", config.to_string_lossy());
    Ok(checkout)
}

#[test]
fn the_provider_is_downloaded_once_and_the_modules_rules_count() -> Result<()> {
    let registry = Registry::start()?;
    registry.publish(tools::KUBERNETES)?;
    let checkout = cloned(&registry)?;
    let before = files(&checkout)?;
    for _ in 0..2 {
        let scan = checkout.scan(&["--ledger", "none"])?;
        assert_drift(&scan, &[&format!("changed {WATCHED}")]);
        assert_eq!(finding(&scan, WATCHED)?["confidence"], "confirmed");
        assert_eq!(finding(&scan, WATCHED)?["location"]["file"], "app/main.tf");
        assert!(scan.list("suppressed").iter().any(|it| it["address"] == SCALED), "{scan}");
    }
    assert_eq!(registry.downloads(), 1);
    assert!(files(&checkout)? == before, "the scan changed the checkout");
    assert_eq!(checkout.stray_requests(), [""; 0]);
    Ok(())
}

#[test]
fn a_tampered_download_never_runs() -> Result<()> {
    let registry = Registry::start()?;
    let checkout = cloned(&registry)?;
    let marker = checkout.home().join("it-ran");
    registry.publish_binary("kubernetes", "3.1.0", b"as published")?;
    let script = format!("#!/bin/sh\n: > '{}'\n", marker.display());
    registry.tamper("kubernetes", "3.1.0", script.as_bytes())?;
    assert_gaps(&checkout.scan(&[])?, &["provider_untrusted"]);
    assert!(!marker.exists(), "the binary ran");
    Ok(())
}

#[test]
fn without_the_module_its_findings_are_unconfirmed_and_the_gap_says_why() -> Result<()> {
    let checkout = cluster::checkout(&ESTATE)?;
    checkout.write("app/main.tf", checkout.read("app/main.tf")?.replace("ref=v1", "ref=v9"))?;
    let scan = checkout.scan(&[])?;
    assert_drift(&scan, &[&format!("changed {SCALED}"), &format!("changed {WATCHED}")]);
    assert_eq!(finding(&scan, SCALED)?["confidence"], "unconfirmed");
    let gap = scan.list("gaps").iter().find(|gap| gap["code"] == "module_unavailable");
    let cause = gap.and_then(|gap| gap["cause"].as_str()).unwrap_or_default();
    assert!(cause.starts_with("app/main.tf:1: cannot fetch"), "{scan}");
    Ok(())
}
