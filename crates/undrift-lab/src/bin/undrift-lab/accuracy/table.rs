//! The benchmark's output: a Markdown table, and then each of undrift's faults.

use super::Phase;
use super::change::Rank;
use super::score::{Outcome, Score, is_ranked};

pub(super) fn summary(outcomes: &[Outcome]) -> String {
    let mut table =
        String::from("| | undrift | `plan` | `plan -refresh-only` |\n|---|---|---|---|\n");
    for outcome in outcomes {
        let tools = [&outcome.undrift, &outcome.plan, &outcome.refresh_only];
        let mut row = |label: &str, cells: [String; 3]| {
            table += &format!("| {label} | {} |\n", cells.join(" | "));
        };
        let only_undrift = |cell| [cell, String::new(), String::new()];
        row(&format!("**{}**", title(outcome.phase)), Default::default());
        match outcome.phase {
            Phase::Applied => {}
            Phase::Changed => row("Real changes found", tools.map(found)),
            Phase::Absorbed => row("Extra children still found", tools.map(found)),
        }
        row("Resources with a false alarm", tools.map(|it| it.false_alarm_count().to_string()));
        if outcome.phase != Phase::Applied {
            let high = ranked(&outcome.undrift, Rank::High);
            row("Openings and admin grants ranked high or critical", only_undrift(high));
        }
        if outcome.phase == Phase::Changed {
            row(
                "Tags and tightenings ranked low",
                only_undrift(ranked(&outcome.undrift, Rank::Low)),
            );
        }
        let gaps = format!("{} ({} accepted)", outcome.open_gaps.len(), outcome.accepted_gaps);
        row("Gaps", only_undrift(gaps));
    }
    table
}

pub(super) fn details(outcomes: &[Outcome]) -> String {
    let mut text = String::new();
    for Outcome { phase, undrift, plan, refresh_only, open_gaps, faults, .. } in outcomes {
        let mut items = Vec::new();
        for change in undrift.missed() {
            let seen = [refresh_only, plan].into_iter().flat_map(|score| &score.changes);
            let mut seen = seen.filter(|(it, _)| it.name == change.name).flat_map(|(_, it)| it);
            let seen = seen.next().map(|it| format!("  OpenTofu saw:\n{it}")).unwrap_or_default();
            let (name, resource, says) = (&change.name, &change.resource, &change.says);
            items.push(format!("missed: {name}\n  expected {says:?} at {resource}\n{seen}"));
        }
        items.extend(undrift.false_alarms.iter().map(|report| format!("false alarm:\n{report}")));
        for (change, reports) in undrift.misranked() {
            let reports: String = reports.iter().map(ToString::to_string).collect();
            items.push(format!("wrong severity: {}\n{reports}", change.name));
        }
        items.extend(open_gaps.iter().map(|gap| format!("gap: {gap}\n")));
        items.extend(faults.iter().map(|fault| format!("fault: {fault}\n")));
        items.extend(undrift.others.iter().map(|report| format!("not scored:\n{report}")));
        if !items.is_empty() {
            text += &format!("{}\n\n- {}\n", title(*phase), items.join("- "));
        }
    }
    text
}

fn title(phase: Phase) -> &'static str {
    match phase {
        Phase::Applied => "Straight after `apply`",
        Phase::Changed => "After the changes",
        Phase::Absorbed => "After `apply -refresh-only`",
    }
}

fn found(score: &Score) -> String {
    format!("{} of {}", score.changes.len() - score.missed().count(), score.changes.len())
}

fn ranked(score: &Score, rank: Rank) -> String {
    let due = score.changes.iter().filter(|(change, _)| change.rank == Some(rank));
    let met = due.clone().filter(|(_, reports)| is_ranked(rank, reports));
    format!("{} of {}", met.count(), due.count())
}
