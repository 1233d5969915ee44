//! The commands that work on the ledger, and the ledger under kills and rival writers.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use undrift_lab::Scan;
use undrift_lab::stores::Postgres;

use crate::checkout::{Checkout, finding};

const EXAMPLE_PLAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/plan.json");
const LEDGER: &str = ".undrift/ledger.db";
const LOG_GROUP: &str = "aws_cloudwatch_log_group.app";
const FINDINGS_PER_PLAN: usize = 120;

fn run(checkout: &Checkout, arguments: &[&str]) -> Result<Scan> {
    Scan::run(checkout.undrift(arguments).args(["--format", "json"]))
}

fn done(checkout: &Checkout, arguments: &[&str]) -> Result<Scan> {
    let run = run(checkout, arguments)?;
    ensure!(run.exit_code == Some(0) && run.json["error"].is_null(), "{arguments:?}: {run}");
    Ok(run)
}

/// A checkout whose ledger holds the example's findings, and the short id of the one at `address`.
fn scanned(address: &str) -> Result<(Checkout, String)> {
    let checkout = Checkout::of(&[])?;
    let scan = checkout.scan(&["--plan", EXAMPLE_PLAN])?;
    let found = scan.list("findings").iter().find(|it| it["address"] == address);
    let id = found.and_then(|it| it["id"].as_str()).with_context(|| scan.to_string())?;
    Ok((checkout, id[..6].to_owned()))
}

#[test]
fn a_finding_is_triaged_and_a_false_fix_reopens_it() -> Result<()> {
    let (mut checkout, id) = scanned(LOG_GROUP)?;
    checkout.set_env("USER", "on-call");
    done(&checkout, &["ack", &id, "--ticket", "OPS-1"])?;
    done(&checkout, &["assign", &id, "network", "--by", "lead"])?;
    let resolved = done(&checkout, &["resolve", &id, "--as", "reverted", "--reason", "undone"])?;
    assert_eq!(resolved.json["finding"]["resolution"]["verified"], false, "{resolved}");
    let listed = done(&checkout, &["findings", "--status", "resolving", "--owner", "network"])?;
    assert_eq!(listed.list("findings"), [resolved.json["finding"].clone()]);

    let scan = checkout.scan(&["--plan", EXAMPLE_PLAN])?;
    let again = finding(&scan, LOG_GROUP)?;
    for (field, expected) in [("status", "open"), ("owner", "network"), ("ticket", "OPS-1")] {
        assert_eq!(again[field], expected, "{scan}");
    }
    let shown = done(&checkout, &["show", &id])?;
    assert_eq!(&shown.json["finding"], again);
    let history: Vec<_> =
        shown.list("history").iter().map(|it| json!([it["event"], it["by"]])).collect();
    let expected = json!([
        ["opened", null],
        ["acknowledged", "on-call"],
        ["linked", "on-call"],
        ["assigned", "lead"],
        ["claimed", "on-call"],
        ["reopened", null],
    ]);
    assert_eq!(Value::from(history), expected);
    let trends = done(&checkout, &["trends", "--days", "7"])?;
    assert_eq!(trends.json["days"][6]["open"], scan.list("findings").len(), "{trends}");
    assert_eq!(checkout.read(".undrift/.gitignore")?, "*\n");
    Ok(())
}

#[test]
fn ignoring_excuses_that_finding_alone() -> Result<()> {
    let (checkout, id) = scanned("aws_security_group.db")?;
    let before = done(&checkout, &["findings"])?.list("findings").len();
    checkout.write("drift-exceptions.yml", "# Reviewed monthly.\nexceptions: []\n")?;
    let reason = "vendor access\"\n  - resource: '*'\n\u{1b}[2J";
    let ignore = ["resolve", &id, "--as", "ignored", "--reason", reason];
    let past = run(&checkout, &[&ignore[..], &["--until", "2020-01-01"]].concat())?;
    assert_eq!(past.json["error"]["cause"], "2020-01-01 is past", "{past}");
    assert_eq!(done(&checkout, &ignore)?.json["exception"]["line"], 3);
    assert!(checkout.read("drift-exceptions.yml")?.starts_with("# Reviewed monthly.\n"));

    let scan = checkout.scan(&["--plan", EXAMPLE_PLAN])?;
    assert_eq!(scan.list("findings").len(), before - 1, "{scan}");
    let shown = done(&checkout, &["show", &id])?;
    let ending = &shown.json["finding"]["resolution"];
    assert_eq!(json!([ending["as"], ending["verified"]]), json!(["ignored", true]), "{shown}");
    let text = Scan::run(&mut checkout.undrift(&["show", &id]))?;
    assert!(text.shows("vendor access\"\\n") && !text.shows("\u{1b}"), "{text}");

    // Another port on the same group is another finding.
    checkout.write("plan.json", std::fs::read_to_string(EXAMPLE_PLAN)?.replace("5432", "6379"))?;
    let other = checkout.scan(&["--plan", "plan.json"])?;
    assert!(other.drifted().contains(&"changed aws_security_group.db".into()), "{other}");
    Ok(())
}

#[test]
fn deadlines_and_the_ledger_come_from_the_settings() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    checkout
        .write("undrift.toml", "ledger = 'var/drift.db'\ndeadlines.resolve.critical = '1ms'\n")?;
    checkout.scan(&["--plan", EXAMPLE_PLAN])?;
    assert!(checkout.path("var/drift.db").exists() && !checkout.path(".undrift").exists());
    let late =
        Scan::run(checkout.undrift(&["findings", "--overdue"]).current_dir(checkout.path("var")))?;
    assert!(late.shows("overdue to resolve") && !late.shows(LOG_GROUP), "{late}");

    checkout.write("undrift.toml", "\ndeadlines.review = 'soon'\n")?;
    let refused = run(&checkout, &["findings"])?;
    assert!(refused.shows("undrift.toml:2: expected a time such as"), "{refused}");
    Ok(())
}

#[test]
fn a_missing_or_unusable_ledger_fails_each_command_and_stays_as_it_is() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    let resolve = ["resolve", "ab", "--as", "ignored", "--reason", "r"];
    let notes = "These are notes, and no ledger.\n".repeat(50);
    for exists in [false, true] {
        for (arguments, list) in [
            (&["findings"][..], "findings"),
            (&["show", "ab"], "history"),
            (&["ack", "ab"], "history"),
            (&resolve, "history"),
            (&["trends"], "days"),
        ] {
            let run = run(&checkout, arguments)?;
            assert_eq!((run.exit_code, &run.json[list]), (Some(1), &json!([])), "{run}");
            assert!(run.json["error"]["code"] == "ledger_unusable" && run.shows(LEDGER), "{run}");
        }
        assert_eq!(std::fs::read_dir(checkout.root())?.count(), usize::from(exists));
        checkout.write(LEDGER, &notes)?;
    }
    let scan = checkout.scan(&["--plan", EXAMPLE_PLAN])?;
    assert!(scan.exit_code == Some(1) && scan.shows("not an undrift ledger"), "{scan}");
    assert_eq!(checkout.read(LEDGER)?, notes);
    Ok(())
}

#[test]
fn killed_and_rival_scans_lose_nothing_on_sqlite() -> Result<()> {
    println!("{}", ordeal(LEDGER)?);
    Ok(())
}

#[test]
fn killed_and_rival_scans_lose_nothing_on_postgres() -> Result<()> {
    let server = Postgres::start()?;
    println!("{}", ordeal(&server.url())?);
    Ok(())
}

/// Four scans at once on a new ledger, then scans that are killed. Each has findings of its own, and
/// the ledger must hold all of them or, if the scan was killed, none. `UNDRIFT_TEST_KILLS` sets how many.
fn ordeal(ledger: &str) -> Result<String> {
    let kills = std::env::var("UNDRIFT_TEST_KILLS").map_or(Ok(6), |number| number.parse())?;
    let mut checkout = Checkout::of(&[])?;
    checkout.set_env("UNDRIFT_LEDGER", ledger);
    let start = |name: &str| -> Result<Child> {
        let file = format!("{name}.json");
        checkout.write(&file, plan(name)?)?;
        let mut scan = checkout.undrift(&["scan", "--plan", &file, "--run-id", "shared"]);
        Ok(scan.stdout(Stdio::null()).spawn()?)
    };
    let ids = |name: &str| -> Result<BTreeSet<String>> {
        let listed = done(&checkout, &["findings", "--stack", &format!("*{name}*")])?;
        Ok(listed
            .list("findings")
            .iter()
            .filter_map(|it| Some(it["id"].as_str()?.into()))
            .collect())
    };

    let rivals: Vec<_> = ["rival-a", "rival-b", "rival-c", "rival-d"].map(start).into();
    for rival in rivals {
        assert_eq!(rival?.wait()?.code(), Some(2));
    }
    let mut kept = ids("rival")?;
    assert_eq!(kept.len(), 4 * FINDINGS_PER_PLAN);
    let acknowledged = kept.first().cloned().context("no finding")?;
    done(&checkout, &["ack", &acknowledged])?;

    let (mut scan, began) = (start("timed")?, Instant::now());
    assert_eq!(scan.wait()?.code(), Some(2));
    let (whole, journal) = (began.elapsed(), checkout.path(format!("{LEDGER}-journal")));
    kept.extend(ids("timed")?);
    let (mut killed, mut recorded, mut torn, mut seed) = (0, 0, 0, 0x9e37_79b9_u32);
    for attempt in (0..).take(kills * 10) {
        let name = format!("run{attempt:04}");
        let mut scan = start(&name)?;
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let mut wait = whole.mul_f64(f64::from(seed) / f64::from(u32::MAX));
        // The write is a small part of a run, so every other kill is aimed at it.
        if attempt % 2 == 1 && ledger == LEDGER {
            let stamp = || journal.metadata().and_then(|it| it.modified()).ok();
            let stale = stamp();
            while stamp().is_none_or(|now| Some(now) == stale) && scan.try_wait()?.is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            wait /= 20;
        }
        std::thread::sleep(wait);
        scan.kill()?;
        let was_killed = scan.wait()?.code().is_none();
        let fresh = journal.metadata().and_then(|it| it.modified()).ok();
        torn +=
            usize::from(fresh >= checkout.path(format!("{name}.json")).metadata()?.modified().ok());
        let found = ids(&name)?;
        assert!(found.len() == FINDINGS_PER_PLAN || was_killed && found.is_empty(), "{name}");
        killed += usize::from(was_killed);
        recorded += usize::from(was_killed && !found.is_empty());
        kept.extend(found);
        if killed == kills {
            break;
        }
    }

    assert_eq!((killed, ids("")?), (kills, kept.clone()));
    assert_eq!(done(&checkout, &["trends"])?.json["total"]["opened"], kept.len());
    assert_eq!(
        done(&checkout, &["show", &acknowledged])?.json["finding"]["status"],
        "acknowledged"
    );
    Ok(format!("{killed} killed: {torn} left a journal, and {recorded} had already been recorded"))
}

/// The example plan, with nothing in it but many copies of its drifted log group.
fn plan(name: &str) -> Result<String> {
    let mut plan: Value = serde_json::from_str(&std::fs::read_to_string(EXAMPLE_PLAN)?)?;
    for pointer in [
        "/resource_drift",
        "/resource_changes",
        "/prior_state/values/root_module/resources",
        "/planned_values/root_module/resources",
    ] {
        let list = plan.pointer_mut(pointer).and_then(Value::as_array_mut).context(pointer)?;
        let original = list.iter().find(|it| it["address"] == LOG_GROUP).context(pointer)?;
        let copy = |number: usize| {
            let text = original.to_string().replace("/shop/app", &format!("/{name}/{number}"));
            let mut copy: Value = serde_json::from_str(&text)?;
            copy["address"] = format!("{LOG_GROUP}[{number}]").into();
            copy["index"] = number.into();
            Ok(copy)
        };
        *list = (0..FINDINGS_PER_PLAN).map(copy).collect::<Result<_>>()?;
    }
    Ok(plan.to_string())
}
