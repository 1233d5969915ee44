//! Code that has moved on since the deploy: `--ref`, `--unapplied` and `moved` blocks.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;
use undrift_lab::Sandbox;

use crate::checkout::{assert_clean, assert_drift, commit, files, finding};
use crate::cluster::{self, config_map, tamper_with};
use crate::estates::built;

const EDITED: &str = "kubernetes_config_map_v1.edited";
const DRIFT: &str = "changed kubernetes_config_map_v1.edited";

/// `edited` has been changed by hand, and `quiet` has not. The code is tagged `deployed`.
static ESTATE: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        let estate = cluster::sandbox()?;
        estate.write("app/edited.tf", config_map("edited", ""))?;
        estate.write("app/quiet.tf", config_map("quiet", ""))?;
        commit(&estate, &estate.root(), "deployed")?;
        estate.apply("app")?;
        tamper_with("edited")?;
        Ok(estate)
    })
});

#[test]
fn a_ref_is_checked_and_the_work_tree_is_left_alone() -> Result<()> {
    let checkout = cluster::checkout(&ESTATE)?;
    checkout
        .write("app/edited.tf", config_map("edited", "lifecycle { ignore_changes = [data] }"))?;
    assert_clean(&checkout.scan(&["--ledger", "none"])?, 2);

    checkout.write("app/draft.tf", "resource \"half written")?;
    let before = files(&checkout)?;
    let scan = checkout.scan(&["--ref", "deployed", "--ledger", "none"])?;
    assert_drift(&scan, &[DRIFT]);
    assert_eq!(finding(&scan, EDITED)?["location"], json!({ "file": "app/edited.tf", "line": 3 }));
    assert!(files(&checkout)? == before, "the work tree or the repository changed");

    let scan = checkout.scan(&["--ref", "typo"])?;
    assert!(scan.status() == "failed" && scan.shows("`typo`"), "{scan}");
    Ok(())
}

#[test]
fn unapplied_code_is_reported_apart_from_drift_and_only_on_request() -> Result<()> {
    let mut checkout = cluster::checkout(&ESTATE)?;
    checkout.expose_tofu()?;
    let merged = config_map("quiet", "").replace("safe", "safer") + &config_map("planned", "");
    checkout.write("app/quiet.tf", merged)?;
    assert_drift(&checkout.scan(&[])?, &[DRIFT]);
    let unapplied =
        ["planned", "quiet"].map(|it| format!("unapplied kubernetes_config_map_v1.{it}"));
    assert_drift(&checkout.scan(&["--unapplied"])?, &[DRIFT, &unapplied[0], &unapplied[1]]);
    Ok(())
}

#[test]
fn a_moved_resource_keeps_its_findings_id() -> Result<()> {
    let checkout = cluster::checkout(&ESTATE)?;
    let before = checkout.scan(&[])?;
    let moved = format!("module.maps.{EDITED}");
    checkout.write("app/maps/main.tf", config_map("edited", ""))?;
    let call = "module \"maps\" { source = \"./maps\" }";
    checkout
        .write("app/edited.tf", format!("{call}\nmoved {{\nfrom = {EDITED}\nto = {moved}\n}}"))?;
    let after = checkout.scan(&[])?;
    assert_drift(&after, &[&format!("changed {moved}")]);
    assert_eq!(finding(&after, &moved)?["id"], finding(&before, EDITED)?["id"]);
    Ok(())
}
