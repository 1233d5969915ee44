//! `--who`, `--audit-log` and `undrift audit`, on records in CloudTrail's documented shape.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use undrift_lab::Scan;
use undrift_lab::audit::{self, AuditApi, Caller, PIPELINES};

use crate::checkout::{Checkout, assert_drift, assert_gaps};
use crate::estates::{DRIFTED_SHOP, SHOP_DRIFT};

const ON_CALL: &str = "on-call@example.com";

fn an_hour_ago() -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(1)
}

fn shop_records() -> Result<Vec<Value>> {
    let id = |address: &str| Ok(DRIFTED_SHOP.attributes("shop", address)?["id"].take());
    let records = audit::shop_records(Caller::Console(ON_CALL), an_hour_ago(), id)?;
    Ok(records.into_iter().map(|(_, record)| record).collect())
}

#[track_caller]
fn assert_all_by_on_call(scan: &Scan) {
    assert_eq!(scan.drifted(), SHOP_DRIFT, "{scan}");
    for finding in scan.list("findings") {
        assert_eq!(
            [&finding["actors"][0]["name"], &finding["origin"]],
            [ON_CALL, "human"],
            "{finding:#}"
        );
    }
    assert_eq!(
        scan.json["causes"][0]["findings"].as_array().map(Vec::len),
        Some(scan.list("findings").len())
    );
}

#[test]
fn the_api_is_asked_once_and_the_ledger_keeps_the_answer() -> Result<()> {
    let (mut checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let api = AuditApi::start(shop_records()?, 50)?;
    checkout.set_env("AWS_ENDPOINT_URL_CLOUDTRAIL", api.url());
    assert_all_by_on_call(&checkout.scan(&["--who"])?);
    assert_eq!(api.searches().len(), 1, "{:?}", api.searches());
    assert_all_by_on_call(&checkout.scan(&[])?);

    let unasked = checkout.scan(&["--ledger", "none"])?;
    assert_drift(&unasked, &SHOP_DRIFT);
    assert!(
        unasked
            .list("findings")
            .iter()
            .all(|it| it["actors"] == json!([]) && it["origin"] == "unknown"),
        "{unasked}"
    );
    Ok(())
}

#[test]
fn a_damaged_log_is_a_gap_and_the_others_are_still_read() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let whole = audit::trail_file(&shop_records()?)?;
    checkout.write("logs/a.json.gz", &whole[..40])?;
    checkout.write("logs/b.json.gz", whole)?;
    let scan = checkout.scan(&["--audit-log", "logs"])?;
    assert_gaps(&scan, &["audit_log_unreadable"]);
    assert_all_by_on_call(&scan);
    Ok(())
}

#[test]
fn audit_lists_writes_by_others_than_the_pipeline_until_they_are_reviewed() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let write = |caller, bucket: &str| {
        audit::cloudtrail(caller, an_hour_ago(), "s3:DeleteBucket", json!({ "bucketName": bucket }))
    };
    checkout.write(
        "trail.json.gz",
        audit::trail_file(&[
            write(Caller::Pipeline, "planned"),
            write(Caller::Cli(ON_CALL), "by-hand"),
        ])?,
    )?;
    let run =
        |arguments: &[&str]| Scan::run(checkout.undrift(arguments).args(["--format", "json"]));
    let audit = |more: &[&str]| run(&[&["audit", "--audit-log", "trail.json.gz"], more].concat());
    let buckets = |scan: &Scan| {
        scan.list("findings").iter().map(|it| it["resource_id"].to_string()).collect::<String>()
    };

    let prefix = PIPELINES[0].trim_end_matches("loy");
    assert_eq!(audit(&["--ledger", "none", "--allow", prefix])?.list("findings").len(), 2);
    checkout.write("undrift.toml", format!("[identities]\npipelines = ['{}']", PIPELINES[0]))?;
    let found = audit(&[])?;
    assert!(
        found.exit_code == Some(2)
            && found.list("findings").len() == 1
            && buckets(&found).contains("by-hand"),
        "{found}"
    );
    assert_eq!(found.list("findings")[0]["kind"], "out_of_band");
    assert_eq!(audit(&["--since", "30m", "--ledger", "none"])?.exit_code, Some(0));

    let id = found.list("findings")[0]["id"].as_str().unwrap_or_default();
    assert_eq!(run(&["resolve", id, "--as", "codified", "--reason", "agreed"])?.exit_code, Some(0));
    assert_eq!(audit(&[])?.exit_code, Some(0));
    Ok(())
}

#[test]
fn audit_asks_the_api_and_a_break_glass_session_is_a_finding_of_its_own() -> Result<()> {
    let mut checkout = Checkout::of(&[])?;
    let write = |bucket: &str| {
        audit::cloudtrail(
            Caller::Pipeline,
            an_hour_ago(),
            "s3:DeleteBucket",
            json!({ "bucketName": bucket }),
        )
    };
    let api = AuditApi::start(vec![write("one"), write("two")], 1)?;
    api.environment().into_iter().for_each(|(name, value)| checkout.set_env(&name, value));
    let arguments =
        ["audit", "--region", "us-east-1", "--break-glass", PIPELINES[0], "--format", "json"];
    let found = Scan::run(&mut checkout.undrift(&arguments))?;
    let [session] = found.list("findings") else { panic!("{found}") };
    assert_eq!(
        (found.exit_code, &session["subject"]),
        (Some(2), &json!("break-glass session")),
        "{found}"
    );

    api.deny();
    assert_gaps(&Scan::run(&mut checkout.undrift(&arguments))?, &["access_denied"]);
    Ok(())
}
