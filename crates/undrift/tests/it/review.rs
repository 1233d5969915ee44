//! The user's say: exceptions, severities and owners. A saved plan with its code is enough for these.

use anyhow::Result;
use serde_json::json;
use undrift_lab::{SHOP, Scan};

use crate::checkout::{Checkout, finding};

const PLAN: &str = include_str!("../../../../examples/shop/plan.json");
const GROUP: &str = "aws_security_group.db";

fn shop() -> Result<Checkout> {
    let checkout = Checkout::of(&[])?;
    checkout.write("shop/shop.tf", SHOP)?;
    checkout.write("shop/plan.json", PLAN)?;
    Ok(checkout)
}

fn scan(checkout: &Checkout) -> Result<Scan> {
    checkout.scan(&["--plan", "shop/plan.json", "--ledger", "none"])
}

fn with_exception(fields: &str) -> Result<Scan> {
    let checkout = shop()?;
    let entry = format!("exceptions:\n  - {{ reason: a load test, owner: platform, {fields} }}\n");
    checkout.write("drift-exceptions.yaml", entry)?;
    scan(&checkout)
}

fn reports(scan: &Scan, kind: &str, address: &str) -> bool {
    scan.drifted().contains(&format!("{kind} {address}"))
}

#[test]
fn an_active_exception_suppresses_and_the_summary_counts_what_was_critical() -> Result<()> {
    let scan = with_exception(
        "resource: 'aws_security_group.*', expiry_date: 2999-01-01, type: time-limited-exception, jira_ticket: OPS-1",
    )?;
    assert!(!reports(&scan, "changed", GROUP) && !scan.shows("hygiene"), "{scan}");
    assert!(
        scan.list("suppressed")
            .iter()
            .any(|it| it["address"] == GROUP && it["rule"] == "exception"),
        "{scan}"
    );
    assert_eq!(scan.json["summary"]["critical_hidden_by_exceptions"], 1, "{scan}");
    Ok(())
}

#[test]
fn an_exception_is_narrowed_by_stack_and_attribute() -> Result<()> {
    for (narrowing, excused) in [
        ("attribute: tags.team", true),
        ("attribute: tags.other", false),
        ("stack: sh*", true),
        ("stack: prod", false),
    ] {
        let scan = with_exception(&format!(
            "resource: aws_vpc.main, review_date: 2999-01-01, {narrowing}"
        ))?;
        assert_eq!(reports(&scan, "changed", "aws_vpc.main"), !excused, "{narrowing}: {scan}");
    }
    Ok(())
}

#[test]
fn a_stale_exception_is_a_finding_and_only_expiry_stops_it_suppressing() -> Result<()> {
    for (address, dates, words, still_reported) in [
        (GROUP, "expiry_date: 2020-01-01", "expired on 2020-01-01", true),
        (GROUP, "review_date: '2020-01-01'", "review was due", false),
        (GROUP, "created: 2020-01-01, expiry_date: 2999-01-01", "no review ahead", false),
        ("aws_instance.gone", "review_date: 2999-01-01", "matches no resource", true),
    ] {
        let scan = with_exception(&format!("resource: {address}, {dates}"))?;
        let hygiene: Vec<_> =
            scan.list("findings").iter().filter(|it| it["kind"] == "hygiene").collect();
        assert!(hygiene.len() == 1 && hygiene[0]["reasons"].to_string().contains(words), "{scan}");
        assert_eq!(hygiene[0]["location"], json!({ "file": "drift-exceptions.yaml", "line": 2 }));
        assert_eq!(reports(&scan, "changed", GROUP), still_reported, "{scan}");
    }
    Ok(())
}

#[test]
fn ignoring_all_changes_hides_them_and_is_a_finding() -> Result<()> {
    let checkout = shop()?;
    let blinded = SHOP.replace(
        "retention_in_days = 30",
        "retention_in_days = 30\n  lifecycle { ignore_changes = all }",
    );
    checkout.write("shop/shop.tf", blinded)?;
    assert_eq!(finding(&scan(&checkout)?, "aws_cloudwatch_log_group.app")?["kind"], "hygiene");
    Ok(())
}

#[test]
fn the_settings_raise_and_lower_severity() -> Result<()> {
    let checkout = shop()?;
    let settings = r#"
        [[severity]]
        path = "tags.team"
        at_least = "high"
        reason = "billing depends on it"

        [[severity]]
        stack = "shop"
        type = "aws_security_*"
        at_most = "medium"

        [[severity]]
        stack = "other"
        set = "low"
    "#;
    checkout.write("undrift.toml", settings)?;
    let scan = scan(&checkout)?;
    for (address, severity) in
        [("aws_vpc.main", "high"), (GROUP, "medium"), ("aws_iam_role.app", "critical")]
    {
        assert_eq!(finding(&scan, address)?["severity"], severity, "{scan}");
    }
    assert!(scan.shows("raised from low by undrift.toml: billing depends on it"), "{scan}");
    Ok(())
}

#[test]
fn an_owner_comes_from_tags_then_the_stack_then_codeowners() -> Result<()> {
    let checkout = shop()?;
    checkout.write(".github/CODEOWNERS", "* @everyone\n/shop/ @shopkeepers\n")?;
    for (settings, owner) in [
        // The recorded tag counts, and not the one that was changed by hand.
        ("[[stack]]\npath = 'shop'\nowner = 'retail'", "payments"),
        ("owner_tags = ['Managed-By']", "terraform"),
        ("owner_tags = []\n[[stack]]\npath = 'shop'\nowner = 'retail'", "retail"),
        ("owner_tags = []", "@shopkeepers"),
    ] {
        checkout.write("undrift.toml", settings)?;
        assert_eq!(finding(&scan(&checkout)?, "aws_vpc.main")?["owner"], owner, "{settings}");
    }
    Ok(())
}

#[test]
fn a_faulty_settings_file_is_an_error_at_its_line() -> Result<()> {
    for (file, text, cause, hint) in [
        (
            "undrift.toml",
            "\n[[stack]]\npath = 'a'\nvarfiles = []",
            "undrift.toml:4: unknown key `varfiles`",
            "did you mean `var_files`?",
        ),
        (
            "undrift.toml",
            "[[severity]]\nset = 'hihg'",
            "undrift.toml:2: unknown value `hihg`",
            "did you mean `high`?",
        ),
        (
            "undrift.toml",
            "\n\n[[severity]]\npath = 'tags'",
            "undrift.toml:3: the entry names no one severity",
            "`set`",
        ),
        ("undrift.toml", "timeout = 'fake-secret'", "undrift.toml:1: invalid type", "line"),
        (
            "drift-exceptions.yaml",
            "exceptions:\n  - resource: [\n",
            "drift-exceptions.yaml:2",
            "line",
        ),
    ] {
        let checkout = shop()?;
        checkout.write(file, text)?;
        let scan = scan(&checkout)?;
        let says = |field: &str, words: &str| {
            scan.json["error"][field].as_str().is_some_and(|text| text.contains(words))
        };
        assert!(scan.exit_code == Some(1) && says("cause", cause) && says("hint", hint), "{scan}");
        assert!(!scan.shows("fake-secret"), "{scan}");
    }
    Ok(())
}
