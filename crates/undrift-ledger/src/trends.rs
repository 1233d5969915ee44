//! Counts over time, made from the history. Days are those of UTC.
//!
//! The unit is a spell: one finding, from being opened to being closed. A finding that comes back
//! has several. Each is counted under the severity, origin, owner and stack that the finding has now.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use undrift_core::finding::{Finding, FindingId, Severity};
use undrift_core::gap::Problem;

use crate::database::Transaction;
use crate::fault::Fault;
use crate::rows::{self, Cell};
use crate::{Ledger, Share};

const MAX_RECURRING: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Trends {
    /// The oldest first. The last is today.
    pub days: Vec<Day>,
    pub total: Tally,
    /// The worst first. The other splits have the most open first, and `None` for "has none".
    pub by_severity: Vec<(Option<String>, Tally)>,
    pub by_origin: Vec<(Option<String>, Tally)>,
    pub by_owner: Vec<(Option<String>, Tally)>,
    pub by_stack: Vec<(Option<String>, Tally)>,
    /// The findings that were opened most often in the period, if more than once, and how often.
    pub recurring: Vec<(Finding, usize)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Day {
    pub date: Date,
    /// At the end of the day.
    pub open: usize,
    pub opened: usize,
    pub closed: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    /// Now.
    pub open: usize,
    pub overdue: usize,
    /// In the period.
    pub opened: usize,
    pub closed: usize,
    /// Of the times to resolve, over what was closed in the period.
    pub median: Option<SignedDuration>,
    pub ninetieth: Option<SignedDuration>,
}

struct Spell {
    id: String,
    severity: String,
    origin: String,
    owner: Option<String>,
    stack: Option<String>,
    overdue: bool,
    opened: Timestamp,
    closed: Option<Timestamp>,
}

impl Ledger {
    /// The last `days` days, today included.
    pub async fn trends(
        &self,
        share: &Share,
        days: u16,
        now: Timestamp,
    ) -> Result<Trends, Problem> {
        self.try_trends(share, days, now).await.map_err(|fault| self.problem(fault))
    }

    async fn try_trends(&self, share: &Share, days: u16, now: Timestamp) -> Result<Trends, Fault> {
        let first = date(now).saturating_sub(i32::from(days.saturating_sub(1)).days());
        let mut transaction = self.read().await?;
        let mut spells = spells(&mut transaction, now).await?;
        spells.retain(|spell| {
            share.holds(spell.stack.as_deref(), spell.owner.as_deref())
                && spell.closed.is_none_or(|closed| date(closed) >= first)
        });
        let often = most_often_opened(&spells, first);
        let ids: Vec<Cell> = often.iter().map(|(id, _)| (*id).into()).collect();
        let mut entries = rows::load(&mut transaction, &ids).await?;
        transaction.commit().await?;

        let recurring = often.into_iter().filter_map(|(id, times)| {
            Some((entries.remove(&FindingId(id.to_owned()))?.into_finding(now), times))
        });
        let mut by_severity = split(&spells, first, |spell| Some(&spell.severity));
        by_severity.sort_by_key(|(name, _)| {
            Reverse(name.as_ref().and_then(|name| name.parse::<Severity>().ok()))
        });
        Ok(Trends {
            days: daily(&spells, first, days),
            total: tally(&spells.iter().collect::<Vec<_>>(), first),
            by_severity,
            by_origin: split(&spells, first, |spell| Some(&spell.origin)),
            by_owner: split(&spells, first, |spell| spell.owner.as_ref()),
            by_stack: split(&spells, first, |spell| spell.stack.as_ref()),
            recurring: recurring.collect(),
        })
    }
}

async fn spells(transaction: &mut Transaction, now: Timestamp) -> Result<Vec<Spell>, Fault> {
    type Row = (String, i64, String, String, String, Option<String>, Option<String>, Option<i64>);
    let sql = "SELECT h.kind, h.happened_at, f.id, f.severity, f.origin, f.owner, f.stack, f.due_at
        FROM undrift_history h JOIN undrift_findings f ON f.id = h.finding
        WHERE h.kind IN ('opened', 'recurred', 'closed') ORDER BY h.seq";
    let events: Vec<Row> = sqlx::query_as(sql).fetch_all(&mut **transaction).await?;
    let (mut spells, mut unclosed) = (Vec::<Spell>::new(), HashMap::<String, usize>::new());
    for (kind, at, id, severity, origin, owner, stack, due) in events {
        let at = rows::time(at)?;
        if kind != "closed" {
            let overdue = due.is_some_and(|due| due < now.as_microsecond());
            unclosed.insert(id.clone(), spells.len());
            let (opened, closed) = (at, None);
            spells.push(Spell { id, severity, origin, owner, stack, overdue, opened, closed });
        } else if let Some(position) = unclosed.remove(&id) {
            // The clocks of two machines may disagree.
            spells[position].closed = Some(at.max(spells[position].opened));
        }
    }
    Ok(spells)
}

fn daily(spells: &[Spell], first: Date, days: u16) -> Vec<Day> {
    let dates = first.series(1.day()).take(days.into());
    let mut series: Vec<_> =
        dates.map(|date| Day { date, open: 0, opened: 0, closed: 0 }).collect();
    // What a fast clock dated after today counts as today's.
    let day_of = |time: Timestamp, series: &[Day]| {
        series.partition_point(|day| day.date <= date(time)).checked_sub(1)
    };
    let mut open = 0;
    for spell in spells {
        match day_of(spell.opened, &series) {
            Some(day) => series[day].opened += 1,
            None => open += 1,
        }
        if let Some(day) = spell.closed.and_then(|closed| day_of(closed, &series)) {
            series[day].closed += 1;
        }
    }
    for day in &mut series {
        open = open + day.opened - day.closed;
        day.open = open;
    }
    series
}

fn split(
    spells: &[Spell],
    first: Date,
    name: fn(&Spell) -> Option<&String>,
) -> Vec<(Option<String>, Tally)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for spell in spells {
        groups.entry(name(spell)).or_default().push(spell);
    }
    let mut split: Vec<_> =
        groups.into_iter().map(|(name, spells)| (name.cloned(), tally(&spells, first))).collect();
    split.sort_by_key(|(_, tally)| Reverse((tally.open, tally.opened)));
    split
}

fn tally(spells: &[&Spell], first: Date) -> Tally {
    let mut times: Vec<_> = spells
        .iter()
        .filter_map(|spell| Some(spell.closed?.duration_since(spell.opened)))
        .collect();
    times.sort_unstable();
    // By nearest rank, so that each figure is a time that some finding took.
    let percentile =
        |rank: usize| times.get((times.len() * rank).div_ceil(100).saturating_sub(1)).copied();
    Tally {
        open: spells.len() - times.len(),
        overdue: spells.iter().filter(|spell| spell.closed.is_none() && spell.overdue).count(),
        opened: spells.iter().filter(|spell| date(spell.opened) >= first).count(),
        closed: times.len(),
        median: percentile(50),
        ninetieth: percentile(90),
    }
}

fn most_often_opened(spells: &[Spell], first: Date) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for spell in spells.iter().filter(|spell| date(spell.opened) >= first) {
        *counts.entry(&spell.id).or_default() += 1;
    }
    let mut often: Vec<_> = counts.into_iter().filter(|(_, times)| *times > 1).collect();
    often.sort_by_key(|(_, times)| Reverse(*times));
    often.truncate(MAX_RECURRING);
    often
}

fn date(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}
