//! A saved plan is judged by its values: not by an exit code, and not by what it lists as drift.

use anyhow::Result;
use serde_json::{Value, json};
use undrift_lab::Scan;

use crate::checkout::{Checkout, assert_clean, assert_drift, assert_gaps, change};

const ADDRESS: &str = "aws_cloudwatch_log_group.app";
const DRIFT: [&str; 1] = ["changed aws_cloudwatch_log_group.app"];

/// A refresh-only plan in which one log group went from `before` to `after`.
fn plan(mut before: Value, mut after: Value) -> Value {
    (before["id"], after["id"]) = ("app".into(), "app".into());
    let named = |mut entry: Value| {
        let provider = "registry.opentofu.org/hashicorp/aws";
        let name = json!({ "address": ADDRESS, "mode": "managed", "type": "aws_cloudwatch_log_group", "name": "app", "provider_name": provider });
        name.as_object().into_iter().flatten().for_each(|(key, text)| entry[key] = text.clone());
        entry
    };
    json!({
        "format_version": "1.2",
        "planned_values": {},
        "relevant_attributes": [],
        "prior_state": { "values": { "root_module": { "resources": [named(json!({ "values": after }))] } } },
        "resource_drift": [named(json!({ "change": { "actions": ["update"], "before": before, "after": after } }))],
    })
}

fn scan(plans: &[&Value]) -> Result<Scan> {
    let checkout = Checkout::of(&[])?;
    let mut arguments = Vec::new();
    for (at, plan) in plans.iter().enumerate() {
        checkout.write(format!("{at}.json"), plan.to_string())?;
        arguments.push(format!("--plan={at}.json"));
    }
    checkout.scan(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn listed_drift_that_is_only_spelling_or_bookkeeping_is_clean() -> Result<()> {
    let mut plan = plan(json!({ "tags": null }), json!({ "tags": {} }));
    plan["output_changes"] =
        json!({ "count": { "actions": ["update"], "before": "1", "after": "2" } });
    let read = json!({ "actions": ["read"], "before": null, "after": {} });
    plan["resource_changes"] = json!([{ "address": "data.http.check", "mode": "data", "type": "http", "name": "check", "provider_name": "registry.opentofu.org/hashicorp/http", "change": read }]);
    assert_clean(&scan(&[&plan])?, 1);
    Ok(())
}

#[test]
fn one_drifted_plan_among_several_counts_in_either_order() -> Result<()> {
    let clean = plan(json!({}), json!({}));
    let drifted = plan(json!({ "retention_in_days": 30 }), json!({ "retention_in_days": 1 }));
    assert_drift(&scan(&[&drifted, &clean])?, &DRIFT);
    assert_drift(&scan(&[&clean, &drifted])?, &DRIFT);

    let mut errored = clean;
    errored["errored"] = true.into();
    let scan = scan(&[&errored, &drifted])?;
    assert_gaps(&scan, &["plan_failed"]);
    assert_eq!(scan.drifted(), DRIFT, "{scan}");
    Ok(())
}

#[test]
fn only_true_marks_a_value_as_sensitive() -> Result<()> {
    for (mark, sensitive) in [(json!({ "note": true }), true), (json!({ "note": {} }), false)] {
        let mut plan = plan(json!({ "note": "old-word" }), json!({ "note": "new-word" }));
        plan["resource_drift"][0]["change"]["after_sensitive"] = mark;
        let scan = scan(&[&plan])?;
        assert_eq!(change(&scan, ADDRESS)?["sensitive"], sensitive, "{scan}");
        assert_eq!(scan.shows("old-word") || scan.shows("new-word"), !sensitive, "{scan}");
    }
    Ok(())
}

#[test]
fn a_tag_cannot_steer_the_terminal() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let tags = json!({ "tags": { "a\n::error::x": "\u{1b}[2J\u{9b}2J ##[error]" } });
    checkout.write("plan.json", plan(json!({ "tags": {} }), tags).to_string())?;
    let mut command = checkout.undrift(&["scan", "--plan", "plan.json"]);
    let text = Scan::run(command.env("CLICOLOR_FORCE", "1"))?;
    assert!(text.shows(ADDRESS), "{text}");
    assert!(
        !["\u{1b}[2J", "\u{9b}", "\n::error", "##["].iter().any(|part| text.shows(part)),
        "{text}"
    );
    Ok(())
}

/// Scans a plan with the checkout's ledger. Returns the scan, and how many findings are then open.
fn in_turn(checkout: &Checkout, plan: &Value) -> Result<(Scan, usize)> {
    checkout.write("plan.json", plan.to_string())?;
    let scan = checkout.scan(&["--plan", "plan.json"])?;
    let open = Scan::run(&mut checkout.undrift(&["findings", "--format", "json"]))?;
    Ok((scan, open.list("findings").len()))
}

fn days(before: u8, after: u8) -> Value {
    plan(json!({ "retention_in_days": before }), json!({ "retention_in_days": after }))
}

#[test]
fn only_a_newer_plan_closes_a_finding() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    for (mut plan, made, open) in [
        (days(30, 1), "2025-02-01", 1),
        (days(30, 30), "2025-01-01", 1),
        (days(30, 30), "2025-03-01", 0),
    ] {
        plan["timestamp"] = format!("{made}T00:00:00Z").into();
        assert_eq!(in_turn(&checkout, &plan)?.1, open, "{made}");
    }
    Ok(())
}

#[test]
fn absorbed_drift_comes_back_when_its_exception_goes() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let entry = "exceptions: [{ resource: '*', reason: r, owner: o, expiry_date: 2999-01-01 }]";
    checkout.write("drift-exceptions.yaml", entry)?;
    for plan in [days(30, 1), days(1, 1)] {
        assert_clean(&in_turn(&checkout, &plan)?.0, 1);
    }
    checkout.write("drift-exceptions.yaml", "")?;
    let (scan, _) = in_turn(&checkout, &days(1, 1))?;
    assert_eq!(change(&scan, ADDRESS)?["expected"], 30, "{scan}");
    Ok(())
}

#[test]
fn a_finding_keeps_its_id_when_a_provider_upgrade_records_the_region() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let (first, _) = in_turn(&checkout, &days(30, 1))?;
    let upgraded = json!({ "retention_in_days": 1, "region": "eu-west-1" });
    let (second, open) = in_turn(&checkout, &plan(upgraded.clone(), upgraded))?;
    assert_drift(&second, &DRIFT);
    assert_eq!((&second.list("findings")[0]["id"], open), (&first.list("findings")[0]["id"], 1));
    Ok(())
}

#[test]
fn what_an_exception_leaves_of_a_finding_is_judged_alone() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let network = |public: bool, port: u8| json!({ "network": [{ "publicly_accessible": public, "port": port }] });
    let entry = "exceptions: [{ resource: '*', attribute: network.publicly_accessible, reason: r, owner: o, expiry_date: 2999-01-01 }]";
    checkout.write("drift-exceptions.yaml", entry)?;
    let (scan, _) = in_turn(&checkout, &plan(network(false, 1), network(true, 2)))?;
    assert_eq!(scan.list("findings")[0]["severity"], "low", "{scan}");
    assert_eq!(scan.json["summary"]["critical_hidden_by_exceptions"], 1, "{scan}");
    Ok(())
}
