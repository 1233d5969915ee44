//! The tables, as migrations that both databases run. A released migration is never edited.
//!
//! A `body` is JSON and holds the whole of its row; the other columns are for finding rows. Times in
//! columns are microseconds since 1970.

use sqlx::Executor;

use crate::database::Transaction;
use crate::fault::Fault;

const MIGRATIONS: &[&str] = &["
    CREATE TABLE undrift_ledger (version BIGINT NOT NULL, hash_key TEXT NOT NULL);

    -- Several scans may share one id.
    CREATE TABLE undrift_runs (
        seq BIGINT PRIMARY KEY,
        id TEXT NOT NULL,
        started_at BIGINT NOT NULL,
        finished_at BIGINT NOT NULL,
        status TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX undrift_runs_by_id ON undrift_runs (id);

    CREATE TABLE undrift_stacks (name TEXT PRIMARY KEY, checked_at BIGINT NOT NULL);

    CREATE TABLE undrift_findings (
        id TEXT PRIMARY KEY,
        status TEXT NOT NULL,
        kind TEXT NOT NULL,
        severity TEXT NOT NULL,
        origin TEXT NOT NULL,
        stack TEXT,
        owner TEXT,
        due_at BIGINT,
        body TEXT NOT NULL
    );
    CREATE INDEX undrift_findings_by_status ON undrift_findings (status);

    CREATE TABLE undrift_history (
        seq BIGINT PRIMARY KEY,
        finding TEXT NOT NULL,
        kind TEXT NOT NULL,
        happened_at BIGINT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX undrift_history_by_finding ON undrift_history (finding, seq);

    -- A forgotten resource keeps its row, with no body, so that an older run cannot bring it back.
    CREATE TABLE undrift_resources (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL, body TEXT);
"];

pub(crate) const VERSION: i64 = MIGRATIONS.len() as i64;

/// The version of a ledger that exists, unless it is one that this build cannot use.
pub(crate) async fn version(transaction: &mut Transaction) -> Result<i64, Fault> {
    let query = sqlx::query_scalar("SELECT version FROM undrift_ledger");
    match query.fetch_one(&mut **transaction).await? {
        version @ 1..=VERSION => Ok(version),
        version @ ..=0 => Err(Fault::Corrupt(format!("its format is given as {version}"))),
        version => Err(Fault::TooNew(version)),
    }
}

pub(crate) async fn migrate(transaction: &mut Transaction, from: i64) -> Result<(), Fault> {
    for (_, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > from) {
        (&mut **transaction).execute(*migration).await?;
    }
    let query = if from == 0 {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Fault::Other(error.to_string()))?;
        let insert = "INSERT INTO undrift_ledger (version, hash_key) VALUES ($1, $2)";
        sqlx::query(insert).bind(VERSION).bind(hex::encode(key))
    } else {
        sqlx::query("UPDATE undrift_ledger SET version = $1").bind(VERSION)
    };
    query.execute(&mut **transaction).await?;
    Ok(())
}
