//! Findings from run to run, with the real provider: opened, absorbed, closed and back again.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use undrift_lab::Scan;
use undrift_lab::aws::Fault;

use crate::checkout::{Checkout, assert_clean, assert_drift, assert_gaps, files, finding};
use crate::estates::{MOTO, applied};

const LOGS: &str = "aws_cloudwatch_log_group.app";

fn code(name: &str, days: u8) -> String {
    format!(
        r#"provider "aws" {{ region = "us-east-1" }}
        resource "aws_cloudwatch_log_group" "app" {{
          name              = "{name}"
          retention_in_days = {days}
        }}
        "#
    )
}

fn keep_logs(name: &str, days: u8) -> Result<()> {
    MOTO.api()
        .call(
            "logs",
            "put_retention_policy",
            json!({ "logGroupName": name, "retentionInDays": days }),
        )
        .map(drop)
}

fn triage(checkout: &Checkout, arguments: &[&str]) -> Result<Value> {
    let mut run = Scan::run(checkout.undrift(arguments).args(["--format", "json"]))?;
    anyhow::ensure!(run.exit_code == Some(0), "{run}");
    Ok(run.json["finding"].take())
}

fn id_of(scan: &Scan, address: &str) -> Result<String> {
    finding(scan, address)?["id"].as_str().map(str::to_owned).context("no id")
}

#[test]
fn a_finding_lasts_until_a_scan_sees_it_fixed() -> Result<()> {
    let estate = applied(
        "life",
        &[
            ("main.tf", &code("life", 30)),
            ("../other/main.tf", "resource \"terraform_data\" \"a\" {}"),
        ],
    )?;
    estate.apply("other")?;
    let (checkout, proxy) = Checkout::on_aws(&[&estate])?;
    let drift = [format!("changed {LOGS}")];
    let scanned = |status: &str| -> Result<Scan> {
        let scan = checkout.scan(&[])?;
        assert_drift(&scan, &[&drift[0]]);
        assert_eq!(finding(&scan, LOGS)?["status"], status, "{scan}");
        Ok(scan)
    };

    keep_logs("life", 1)?;
    let first = scanned("open")?;
    let id = id_of(&first, LOGS)?;
    let shown = || triage(&checkout, &["show", &id[..8]]);
    triage(&checkout, &["ack", &id])?;
    scanned("acknowledged")?;

    // A claimed fix that was none.
    triage(&checkout, &["resolve", &id, "--as", "reverted", "--reason", "put back"])?;
    scanned("open")?;

    // A true one, which neither a narrower selection nor a gap can verify.
    keep_logs("life", 30)?;
    triage(&checkout, &["resolve", &id, "--as", "reverted", "--reason", "put back"])?;
    assert_clean(&checkout.scan(&["other"])?, 1);
    proxy.inject(|call| call.service == "logs", Fault::Deny);
    assert_gaps(&checkout.scan(&[])?, &["access_denied"]);
    assert_eq!(shown()?["status"], "resolving");
    proxy.reset();
    assert_clean(&checkout.scan(&[])?, 2);
    let closed = shown()?;
    assert_eq!(
        [&closed["status"], &closed["resolution"]["as"]],
        ["closed", "reverted"],
        "{closed}"
    );

    // It comes back as the same finding.
    keep_logs("life", 3)?;
    let again = scanned("open")?;
    let (was, is) = (finding(&first, LOGS)?, finding(&again, LOGS)?);
    assert_eq!(
        (&is["id"], &is["first_seen"], &is["recurrences"]),
        (&was["id"], &was["first_seen"], &json!(1))
    );

    // A refresh copies it into state, where a scan with no memory finds nothing.
    estate.tofu("life", &["apply", "-refresh-only", "-auto-approve"])?;
    checkout.write("life/terraform.tfstate", estate.read("life/terraform.tfstate")?)?;
    assert_clean(&checkout.scan(&["--ledger", "none"])?, 2);
    let absorbed = scanned("open")?;
    let absorbed = finding(&absorbed, LOGS)?;
    assert_eq!(
        (&absorbed["absorbed"], &absorbed["changes"][0]["expected"]),
        (&json!(true), &json!(30))
    );

    checkout.write("life/main.tf", code("life", 3))?;
    assert_clean(&checkout.scan(&[])?, 2);
    assert_eq!(shown()?["resolution"]["as"], "codified");
    Ok(())
}

#[test]
fn what_leaves_state_is_reported_only_while_it_exists_or_is_declared() -> Result<()> {
    let more = r#"
        resource "aws_sns_topic" "dropped" { name = "left-dropped" }
        resource "aws_sns_topic" "destroyed" { name = "left-destroyed" }
        resource "aws_ssm_parameter" "secret" {
          name  = "left"
          type  = "SecureString"
          value = "fake-old-secret"
        }
    "#;
    let estate = applied("left", &[("main.tf", &code("left", 30)), ("more.tf", more)])?;
    let (checkout, _proxy) = Checkout::on_aws(&[&estate])?;
    let write_secret = |value: &str| {
        let parameter =
            json!({ "Name": "left", "Type": "SecureString", "Value": value, "Overwrite": true });
        MOTO.api().call("ssm", "put_parameter", parameter)
    };
    let delete_topic = |address| {
        MOTO.api().call(
            "sns",
            "delete_topic",
            json!({ "TopicArn": estate.attributes("left", address)?["arn"] }),
        )
    };
    let dropped = estate.attributes("left", "aws_sns_topic.dropped")?["arn"].take();
    MOTO.api().call("logs", "delete_log_group", json!({ "logGroupName": "left" }))?;
    write_secret("fake-new-secret")?;
    let deleted = format!("deleted {LOGS}");
    assert_drift(&checkout.scan(&[])?, &["changed aws_ssm_parameter.secret", &deleted]);

    delete_topic("aws_sns_topic.destroyed")?;
    estate.tofu("left", &["apply", "-refresh-only", "-auto-approve"])?;
    estate.tofu("left", &["state", "rm", "aws_sns_topic.dropped"])?;
    checkout.write("left/terraform.tfstate", estate.read("left/terraform.tfstate")?)?;
    let scan = checkout.scan(&[])?;
    assert_drift(
        &scan,
        &["changed aws_ssm_parameter.secret", &deleted, "unmanaged aws_sns_topic.dropped"],
    );
    assert!(
        [LOGS, "aws_ssm_parameter.secret"]
            .iter()
            .all(|address| finding(&scan, address).is_ok_and(|it| it["absorbed"] == true)),
        "{scan}"
    );

    write_secret("fake-old-secret")?;
    MOTO.api().call("sns", "delete_topic", json!({ "TopicArn": dropped }))?;
    checkout.write("left/main.tf", "provider \"aws\" { region = \"us-east-1\" }")?;
    let scan = checkout.scan(&[])?;
    assert_clean(&scan, 1);
    assert_eq!(scan.json["summary"]["closed"], 3, "{scan}");
    for (path, bytes) in files(&checkout)?.iter().filter(|(path, _)| path.starts_with(".undrift")) {
        let text = String::from_utf8_lossy(bytes);
        assert!(
            !text.contains("fake-old-secret") && !text.contains("fake-new-secret"),
            "{}",
            path.display()
        );
    }
    Ok(())
}
