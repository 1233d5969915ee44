//! Lists findings, and looks one up by the start of its id.

use std::cmp::Reverse;

use jiff::Timestamp;
use undrift_core::finding::{Finding, FindingId, Kind, Origin, Severity};
use undrift_core::gap::{GapCode, Problem};
use undrift_core::glob;
use undrift_core::lifecycle::Status;

use crate::fault::Fault;
use crate::rows::{self, Cell, Entry};
use crate::{Event, Ledger, history};

/// An ambiguous prefix is answered with at most this many ids.
const MAX_CANDIDATES: i64 = 5;

/// Which findings. An empty list allows any.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub statuses: Vec<Status>,
    pub at_least: Option<Severity>,
    pub kinds: Vec<Kind>,
    pub origins: Vec<Origin>,
    pub share: Share,
    pub overdue: bool,
    pub needs_post_mortem: bool,
}

/// A part of the estate, by names with `*`. An empty list allows any.
#[derive(Debug, Clone, Default)]
pub struct Share {
    pub stacks: Vec<String>,
    /// The assignee, else the owner, in any case.
    pub owners: Vec<String>,
}

/// One finding, and all that has happened to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    pub finding: Finding,
    pub history: Vec<Event>,
}

impl Ledger {
    /// The worst first, and among equals the oldest.
    pub async fn findings(&self, filter: &Filter, now: Timestamp) -> Result<Vec<Finding>, Problem> {
        let (condition, cells) = filter.condition(now);
        let found = async {
            let mut transaction = self.read().await?;
            let entries = rows::select(&mut transaction, &condition, &cells).await?;
            transaction.commit().await?;
            Ok(entries)
        };
        let mut entries: Vec<Entry> = found.await.map_err(|fault| self.problem(fault))?;
        entries.retain(|entry| {
            filter.share.holds(entry.finding.stack.as_deref(), entry.responsible())
                && (!filter.needs_post_mortem || entry.tracking.needs_post_mortem())
        });
        entries.sort_by_key(|entry| (Reverse(entry.finding.severity), entry.tracking.opened_at));
        Ok(entries.into_iter().map(|entry| entry.into_finding(now)).collect())
    }

    /// The one finding whose id starts with `prefix`.
    pub async fn case(&self, prefix: &str, now: Timestamp) -> Result<Case, Problem> {
        let id = self.complete(prefix).await?;
        let found = async {
            let mut transaction = self.read().await?;
            let entry = rows::load_one(&mut transaction, &id).await?;
            let history = history::of(&mut transaction, &id).await?;
            transaction.commit().await?;
            Ok(Case { finding: entry.into_finding(now), history })
        };
        found.await.map_err(|fault| self.problem(fault))
    }

    pub(crate) async fn complete(&self, prefix: &str) -> Result<FindingId, Problem> {
        let mut ids: Vec<String> = Vec::new();
        if !prefix.is_empty() && prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let sql = "SELECT id FROM undrift_findings WHERE id LIKE $1 ORDER BY id LIMIT $2";
            let pattern = format!("{}%", prefix.to_ascii_lowercase());
            let found = async {
                let mut transaction = self.read().await?;
                let query = sqlx::query_scalar(sql).bind(pattern).bind(MAX_CANDIDATES);
                let ids = query.fetch_all(&mut *transaction).await?;
                transaction.commit().await?;
                Ok(ids)
            };
            ids = found.await.map_err(|fault: Fault| self.problem(fault))?;
        }
        let (cause, hint) = match &ids[..] {
            [id] => return Ok(FindingId(id.clone())),
            [] => (
                format!("no finding's id starts with `{prefix}`"),
                "`undrift findings --all` lists the ids".to_owned(),
            ),
            _ => (
                format!("several findings' ids start with `{prefix}`"),
                format!("give more of the id, such as {}", ids.join(" or ")),
            ),
        };
        Err(Problem::new(GapCode::TriageRefused, cause, hint))
    }
}

impl Filter {
    /// The part of the filter that SQL can apply. `LIKE` treats case differently in each database.
    fn condition(&self, now: Timestamp) -> (String, Vec<Cell>) {
        let severe = |least| Severity::ALL.iter().filter(move |severity| **severity >= least);
        let columns: [(&str, Vec<&str>); 4] = [
            ("status", self.statuses.iter().map(|status| status.name()).collect()),
            ("severity", self.at_least.into_iter().flat_map(severe).map(|s| s.name()).collect()),
            ("kind", self.kinds.iter().map(|kind| kind.name()).collect()),
            ("origin", self.origins.iter().map(|origin| origin.name()).collect()),
        ];
        let (mut condition, mut cells) = ("1 = 1".to_owned(), Vec::new());
        for (column, names) in columns.into_iter().filter(|(_, names)| !names.is_empty()) {
            condition += &format!(" AND {column} IN {}", rows::tuple(cells.len(), names.len()));
            cells.extend(names.into_iter().map(Cell::from));
        }
        if self.overdue {
            cells.push(now.into());
            condition += &format!(" AND due_at < ${}", cells.len());
        }
        (condition, cells)
    }
}

impl Share {
    pub(crate) fn holds(&self, stack: Option<&str>, owner: Option<&str>) -> bool {
        let allows = |patterns: &[String], name: Option<&str>, matches: fn(&str, &str) -> bool| {
            patterns.is_empty()
                || name.is_some_and(|name| patterns.iter().any(|pattern| matches(pattern, name)))
        };
        allows(&self.stacks, stack, glob::matches)
            && allows(&self.owners, owner, glob::matches_any_case)
    }
}
