//! What scans do to findings, in order and out of it.

use anyhow::Result;
use serde_json::{Value, json};
use undrift_core::finding::Severity::{Critical, High, Low, Medium};
use undrift_core::finding::{Finding, Kind, Origin};
use undrift_core::lifecycle::Resolution::{Codified, Ignored, Reverted};
use undrift_core::lifecycle::Status;
use undrift_ledger::{CheckedStack, Ledger, Record, Remembered, Step};

use crate::desk::{DAY, Desk, at, by_hand, execute, finding, record, reverted};

on_both!(
    a_finding_is_recalled_whole,
    a_false_fix_reopens_and_a_true_one_closes,
    only_what_is_cleared_by_a_later_run_closes,
    an_older_run_changes_nothing,
    actors_are_kept_until_the_drift_comes_back,
    rises_absorption_and_moves_are_history,
    drift_that_keeps_coming_back_is_escalated,
    rare_drift_and_lapsed_exceptions_are_not_escalated,
    an_event_closes_at_once_and_stays_closed,
    resources_follow_the_newest_run,
    any_text_and_depth_can_be_stored,
    a_failed_write_leaves_nothing,
    writers_at_once_lose_nothing,
);

async fn a_finding_is_recalled_whole(desk: Desk) -> Result<()> {
    let found = by_hand(finding("a1", High));
    desk.see(0, std::slice::from_ref(&found)).await?;
    let seen = desk.see(10, std::slice::from_ref(&found)).await?;
    let tracking = seen[0].tracking.clone().expect("tracking");
    assert_eq!((tracking.first_seen, tracking.last_seen), (at(0), at(11)));
    assert_eq!(desk.story("a1").await?, "open: opened");

    let recall = Ledger::open(&desk.place).await?.recall().await?;
    assert_eq!(Finding { tracking: None, ..recall.open[0].clone() }, found);
    assert_eq!(recall.last_checked, [("prod".into(), at(10))].into());
    assert_eq!(recall.key, desk.ledger.recall().await?.key);
    assert_ne!(recall.key, Desk::on_sqlite().await?.ledger.recall().await?.key);
    Ok(())
}

async fn a_false_fix_reopens_and_a_true_one_closes(desk: Desk) -> Result<()> {
    let found = [finding("a1", High)];
    desk.see(0, &found).await?;
    desk.act(5, "a1", Step::Acknowledge { note: None }).await?;
    desk.see(6, &found).await?;
    desk.act(10, "a1", reverted()).await?;
    // This run may have looked before the fix.
    desk.see(9, &found).await?;
    assert_eq!(desk.story("a1").await?, "resolving: opened acknowledged claimed");
    desk.see(20, &found).await?;
    assert_eq!(desk.story("a1").await?, "open: opened acknowledged claimed reopened");
    assert_eq!(desk.tracking(20, "a1").await?.resolution, None);

    desk.act(30, "a1", reverted()).await?;
    let before = desk.ledger.case("a1", at(30)).await?.history;
    desk.clear(40, "a1", Codified).await?;
    let ending = desk.tracking(40, "a1").await?.resolution.expect("a resolution");
    assert_eq!((ending.resolution, ending.verified), (Codified, true));
    assert_eq!((ending.by.as_deref(), ending.reason.as_deref()), (Some("on-call"), Some("undone")));
    assert!(desk.ledger.recall().await?.open.is_empty());

    desk.see(50, &found).await?;
    let tracking = desk.tracking(50, "a1").await?;
    assert_eq!((tracking.status, tracking.recurrences), (Status::Open, 1));
    assert_eq!((tracking.first_seen, tracking.opened_at), (at(0), at(50)));
    assert!(desk.ledger.case("a1", at(50)).await?.history.starts_with(&before));
    Ok(())
}

async fn only_what_is_cleared_by_a_later_run_closes(desk: Desk) -> Result<()> {
    let mut found = [finding("a1", Low), finding("b2", Low)];
    desk.ledger.record(Record { finished_at: at(10), ..record(0, &mut found) }).await?;
    // It started while the first was still reading, and so may have looked first.
    desk.clear(5, "a1", Reverted).await?;
    desk.see(20, &[]).await?;
    let cleared = vec![(found[0].id.clone(), Reverted)];
    desk.ledger.record(Record { cleared, ..record(25, &mut found[..1]) }).await?;
    assert_eq!(desk.story("a1").await?, "open: opened");
    for (minute, id) in [(30, "a1"), (40, "a1"), (50, "ff")] {
        desk.clear(minute, id, Reverted).await?;
    }
    assert_eq!(desk.story("a1").await?, "closed: opened closed");
    assert_eq!(desk.story("b2").await?, "open: opened");
    Ok(())
}

async fn an_older_run_changes_nothing(desk: Desk) -> Result<()> {
    desk.see(10, &[finding("a1", High)]).await?;
    let mut stale = [finding("a1", Critical)];
    desk.ledger.record(Record { finished_at: at(15), ..record(0, &mut stale) }).await?;
    assert_eq!(desk.ledger.case("a1", at(0)).await?.finding.severity, High);
    assert_eq!(desk.ledger.recall().await?.last_checked["prod"], at(10));

    desk.clear(30, "a1", Reverted).await?;
    desk.ledger.record(Record { finished_at: at(40), ..record(20, &mut stale) }).await?;
    assert_eq!(desk.story("a1").await?, "closed: opened closed");

    let stacks = vec![CheckedStack { name: "prod".into(), checked: 1, complete: false }];
    desk.ledger.record(Record { stacks, ..record(50, &mut []) }).await?;
    assert_eq!(desk.ledger.recall().await?.last_checked["prod"], at(30));
    Ok(())
}

async fn actors_are_kept_until_the_drift_comes_back(desk: Desk) -> Result<()> {
    let (unknown, known) = ([finding("a1", Low)], [by_hand(finding("a1", Low))]);
    desk.see(0, &known).await?;
    let seen = desk.see(10, &unknown).await?;
    assert_eq!((&seen[0].actors, seen[0].origin), (&known[0].actors, Origin::Human));
    desk.clear(20, "a1", Reverted).await?;
    let seen = desk.see(30, &unknown).await?;
    assert_eq!((seen[0].actors.len(), seen[0].origin), (0, Origin::Unknown));
    Ok(())
}

async fn rises_absorption_and_moves_are_history(desk: Desk) -> Result<()> {
    desk.see(0, &[finding("a1", Low)]).await?;
    let address = Some("module.db.aws_security_group.this".into());
    let later = [Finding { absorbed: true, address, ..finding("a1", Critical) }];
    desk.see(DAY, &later).await?;
    desk.see(DAY + 10, &later).await?;
    assert_eq!(desk.story("a1").await?, "open: opened worsened absorbed moved");
    let tracking = desk.tracking(0, "a1").await?;
    assert_eq!((tracking.acknowledge_by, tracking.resolve_by), (at(DAY + 60), at(2 * DAY)));

    // A rise on the last day does not put the deadline back.
    desk.see(0, &[finding("b2", Low)]).await?;
    desk.see(29 * DAY, &[finding("b2", Medium)]).await?;
    assert_eq!(desk.tracking(0, "b2").await?.resolve_by, at(30 * DAY));
    Ok(())
}

async fn drift_that_keeps_coming_back_is_escalated(desk: Desk) -> Result<()> {
    let found = [finding("a1", Low), finding("b2", Medium)];
    let mut rated = Vec::new();
    for day in 0..4 {
        let seen = desk.see(day * DAY, &found).await?;
        let seen = desk.see(day * DAY + 5, &seen).await?;
        rated.push((seen[0].severity, seen[1].severity, seen[0].reasons.len()));
        desk.clear(day * DAY + 10, "a1", Reverted).await?;
        desk.clear(day * DAY + 10, "b2", Reverted).await?;
    }
    let (plain, escalated) = ((Low, Medium, 1), (Medium, Medium, 2));
    assert_eq!(rated, [plain, plain, escalated, escalated]);
    assert!(desk.story("a1").await?.contains("opened closed recurred closed recurred escalated"));
    Ok(())
}

async fn rare_drift_and_lapsed_exceptions_are_not_escalated(desk: Desk) -> Result<()> {
    for (id, days, how, recurrences) in [("a1", 16, Reverted, 3), ("b2", 1, Ignored, 0)] {
        for turn in 0..4 {
            assert_eq!(desk.see(turn * days * DAY, &[finding(id, Low)]).await?[0].severity, Low);
            desk.clear(turn * days * DAY + 10, id, how.clone()).await?;
        }
        assert_eq!(desk.tracking(0, id).await?.recurrences, recurrences);
    }
    Ok(())
}

async fn an_event_closes_at_once_and_stays_closed(desk: Desk) -> Result<()> {
    let event = [Finding { kind: Kind::OutOfBand, ..finding("a1", High) }];
    desk.see(0, &event).await?;
    assert_eq!(desk.tracking(0, "a1").await?.resolve_by, at(2 * DAY));
    desk.act(10, "a1", reverted()).await?;
    let seen = desk.see(20, &event).await?;
    assert_eq!(seen[0].tracking.as_ref().map(|it| it.status), Some(Status::Closed));
    assert_eq!(desk.story("a1").await?, "closed: opened claimed closed");
    Ok(())
}

async fn resources_follow_the_newest_run(desk: Desk) -> Result<()> {
    let kept = |key: &str, data: i64| Remembered {
        key: key.into(),
        stack: "prod".into(),
        data: data.into(),
    };
    let tell = async |minute, remember, forget: &[&str]| {
        let forget = forget.iter().map(ToString::to_string).collect();
        desk.ledger.record(Record { remember, forget, ..record(minute, &mut []) }).await
    };
    tell(0, vec![kept("a", 0), kept("b", 0), kept("c", 0), kept("c", 0)], &[]).await?;
    tell(20, vec![kept("a", 20), kept("c", 20)], &["b", "c"]).await?;
    tell(10, vec![kept("a", 10), kept("b", 10), kept("d", 10)], &["c"]).await?;
    assert_eq!(
        desk.ledger.recall().await?.resources,
        [kept("a", 20), kept("c", 20), kept("d", 10)]
    );
    Ok(())
}

async fn any_text_and_depth_can_be_stored(desk: Desk) -> Result<()> {
    let text = "'); DROP TABLE undrift_findings; -- $1 ? \0 \u{1b} 🙂";
    let deep = (0..300).fold(Value::Null, |inner, _| json!([inner]));
    let (stack, owner) = (Some(text.to_owned()), Some(text.to_owned()));
    let mut found = [Finding { stack, owner, memory: deep.clone(), ..finding("a1", Low) }];
    let key: String = (0..20_000).map(|number| format!("{number}\0")).collect();
    let remember = vec![Remembered { key: key.clone(), stack: text.into(), data: deep }];
    desk.ledger.record(Record { run_id: text, remember, ..record(0, &mut found) }).await?;
    desk.act(5, "a1", Step::Assign { to: text.into() }).await?;
    let recall = desk.ledger.recall().await?;
    assert_eq!((recall.open[0].responsible(), &recall.resources[0].key), (Some(text), &key));
    Ok(())
}

async fn a_failed_write_leaves_nothing(desk: Desk) -> Result<()> {
    execute(&desk.place, "ALTER TABLE undrift_stacks RENAME TO hidden").await?;
    let mut found = [finding("a1", Low)];
    assert!(desk.ledger.record(record(0, &mut found)).await.is_err());
    assert_eq!(found[0].tracking, None);
    execute(&desk.place, "ALTER TABLE hidden RENAME TO undrift_stacks").await?;
    assert!(desk.ledger.recall().await?.open.is_empty());
    desk.see(10, &found).await?;
    assert_eq!(desk.story("a1").await?, "open: opened");
    Ok(())
}

async fn writers_at_once_lose_nothing(desk: Desk) -> Result<()> {
    let writers = (0..4).map(|writer| {
        let place = desk.place.clone();
        tokio::spawn(async move {
            let ledger = Ledger::open(&place).await?;
            for round in 0..3 {
                let own = (0..120).map(|number| format!("a{writer}{round}{number:03}"));
                let mut found: Vec<_> =
                    own.chain(["ff".into()]).map(|id| finding(&id, Low)).collect();
                ledger.record(record(round, &mut found)).await?;
            }
            anyhow::Ok(())
        })
    });
    for writer in writers.collect::<Vec<_>>() {
        writer.await??;
    }
    assert_eq!(desk.ledger.recall().await?.open.len(), 4 * 3 * 120 + 1);
    assert_eq!(desk.story("ff").await?, "open: opened");
    Ok(())
}
