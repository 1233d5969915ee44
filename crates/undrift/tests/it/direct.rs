//! What the direct engine finds on AWS, and what it leaves alone.

use anyhow::Result;
use serde_json::{Value, json};
use undrift_lab::aws::{ACCOUNT, Fault, REGION};
use undrift_lab::shop;

use crate::checkout::{
    Checkout, assert_clean, assert_drift, assert_gaps, assert_only_reads, change, files, finding,
};
use crate::estates::{CLEAN_SHOP, DRIFTED_SHOP, MOTO, SHOP_DRIFT, applied};

#[test]
fn the_example_is_clean_after_apply_with_a_cold_or_a_warm_cache() -> Result<()> {
    let (mut checkout, proxy) = Checkout::on_aws(&[&CLEAN_SHOP])?;
    checkout.use_own_cache();
    assert!(checkout.command("tofu").output().is_err());
    assert!(!checkout.path("shop/.terraform").exists());

    for _ in ["cold", "warm"] {
        let scan = checkout.scan(&[])?;
        assert_clean(&scan, shop::RESOURCES);
        let stack = &scan.list("stacks")[0];
        assert_eq!([&stack["name"], &stack["path"], &stack["engine"]], ["shop", "shop", "direct"]);
        assert!(checkout.cache().join("undrift").is_dir());
    }
    assert_only_reads(&proxy);
    assert_eq!(checkout.stray_requests(), [""; 0]);
    Ok(())
}

#[test]
fn finds_every_change_made_by_hand_and_says_what_changed() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let scan = checkout.scan(&[])?;
    assert_drift(&scan, &SHOP_DRIFT);

    let summary = |it: &Value| json!([it["path"], it["op"], it["expected"], it["actual"]]);
    let retention = change(&scan, "aws_cloudwatch_log_group.app")?;
    assert_eq!(summary(retention), json!([["retention_in_days"], "modified", 30, 1]));
    let tag = change(&scan, "aws_vpc.main")?;
    assert_eq!(summary(tag), json!([["tags", "team"], "modified", "payments", "growth"]));
    let secret = change(&scan, "aws_ssm_parameter.password")?;
    assert_eq!(json!([secret["path"], secret["sensitive"]]), json!([["value"], true]));

    // A plan shows none of these four.
    for (parent, evidence) in [
        ("aws_security_group.db", "0.0.0.0/0"),
        ("aws_iam_role.app", "Allow"),
        ("aws_s3_bucket.assets", "s3:GetObject"),
        ("aws_route_table.public", "198.51.100.0/24"),
    ] {
        let extra = change(&scan, parent)?;
        assert_eq!(extra["op"], "added", "{parent}: {extra}");
        assert!(extra["actual"].to_string().contains(evidence), "{parent}: {extra}");
    }

    let opening = finding(&scan, "aws_security_group.db")?;
    assert_eq!(opening["severity"], "critical");
    assert!(opening["reasons"].to_string().contains("5432"), "{opening}");
    assert_eq!([&opening["account"], &opening["region"]], [ACCOUNT, REGION]);
    assert_eq!(opening["resource_id"], checkout.attributes("shop", "aws_security_group.db")?["id"]);
    assert_eq!(finding(&scan, "aws_vpc.main")?["severity"], "low");
    assert_eq!(finding(&scan, "aws_ecr_repository.app")?["confidence"], "confirmed");
    Ok(())
}

#[test]
fn a_scan_that_finds_drift_only_reads() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let before = files(&checkout)?;
    assert_drift(&checkout.scan(&["--ledger", "none"])?, &SHOP_DRIFT);
    assert_only_reads(&proxy);
    assert!(files(&checkout)? == before, "the scan changed the checkout");
    Ok(())
}

#[test]
fn the_text_report_puts_the_worst_first_and_points_at_the_code() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let report = checkout.scan_as_text(&[])?;
    assert_eq!(report.exit_code, Some(2), "{report}");

    let position =
        |text| report.stdout.find(text).unwrap_or_else(|| panic!("no {text}:\n{report}"));
    assert!(position("aws_security_group.db") < position("aws_vpc.main"), "{report}");
    let line = undrift_lab::SHOP.lines().position(|it| it.contains(r#""aws_vpc" "main""#)).unwrap();
    for text in ["retention_in_days", "payments", "growth", &format!("shop.tf:{}", line + 1)] {
        position(text);
    }
    Ok(())
}

/// The provider gives the same answer for both buckets: gone, with no error.
#[test]
fn a_deleted_bucket_is_a_finding_and_a_denied_one_is_a_gap() -> Result<()> {
    let code = r#"
        provider "aws" {
          region            = "us-east-1"
          s3_use_path_style = true
        }
        resource "aws_s3_bucket" "deleted" { bucket = "deleted-bucket" }
        resource "aws_s3_bucket" "denied" { bucket = "denied-bucket" }
        resource "aws_s3_bucket" "kept" { bucket = "kept-bucket" }
    "#;
    let estate = applied("buckets", &[("main.tf", code)])?;
    MOTO.api().call("s3", "delete_bucket", json!({ "Bucket": "deleted-bucket" }))?;
    let (checkout, proxy) = Checkout::on_aws(&[&estate])?;

    for (fault, codes) in [
        (Fault::Deny, &["access_denied"][..]),
        (Fault::InternalError, &["read_failed", "timeout", "unconfirmed_absence"]),
        (Fault::Cut, &["unreachable", "read_failed", "timeout", "unconfirmed_absence"]),
    ] {
        proxy.reset();
        proxy.inject(|call| call.mentions("denied-bucket"), fault);
        let scan = checkout.scan(&["--timeout", "10"])?;
        assert_gaps(&scan, codes);
        assert!(
            scan.open_gaps().iter().all(|it| it["address"] == "aws_s3_bucket.denied"),
            "{scan}"
        );
        assert_eq!(scan.drifted(), ["deleted aws_s3_bucket.deleted"], "{scan}");
        assert_eq!(finding(&scan, "aws_s3_bucket.deleted")?["confidence"], "confirmed");
    }
    Ok(())
}

#[test]
fn ignore_changes_excuses_its_own_attribute_and_no_other() -> Result<()> {
    let code = r#"
        provider "aws" { region = "us-east-1" }
        resource "aws_dynamodb_table" "sessions" {
          for_each       = toset(["reads", "writes"])
          name           = "sessions-${each.key}"
          hash_key       = "id"
          read_capacity  = 5
          write_capacity = 5
          attribute {
            name = "id"
            type = "S"
          }
          lifecycle { ignore_changes = [read_capacity] }
        }
    "#;
    let estate = applied("tables", &[("main.tf", code)])?;
    for (table, read, write) in [("sessions-reads", 50, 5), ("sessions-writes", 5, 50)] {
        let capacity = json!({ "ReadCapacityUnits": read, "WriteCapacityUnits": write });
        let update = json!({ "TableName": table, "ProvisionedThroughput": capacity });
        MOTO.api().call("dynamodb", "update_table", update)?;
    }
    let (checkout, _proxy) = Checkout::on_aws(&[&estate])?;
    let [ignored, twin] =
        ["reads", "writes"].map(|it| format!("aws_dynamodb_table.sessions[{it:?}]"));

    let scan = checkout.scan(&[])?;
    assert_drift(&scan, &[&format!("changed {twin}")]);
    assert_eq!(change(&scan, &twin)?["path"], json!(["write_capacity"]));
    let expected = json!([ignored, ["read_capacity"], "ignore_changes"]);
    let is_expected = |it: &Value| json!([it["address"], it["path"], it["rule"]]) == expected;
    assert!(scan.list("suppressed").iter().any(is_expected), "{scan}");

    let (plain, full) =
        (checkout.scan_as_text(&[])?, checkout.scan_as_text(&["--show-suppressed"])?);
    assert!(!plain.shows("read_capacity"), "{plain}");
    assert!(full.shows("read_capacity") && full.shows("ignore_changes"), "{full}");
    Ok(())
}
