//! What a scan needs to know of earlier ones.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use undrift_core::finding::Finding;
use undrift_core::gap::Problem;

use crate::fault::Fault;
use crate::{Ledger, rows};

pub struct Recall {
    /// Every finding that is not closed, whole.
    pub open: Vec<Finding>,
    /// In the order of their keys.
    pub resources: Vec<Remembered>,
    /// For each stack, the start of the newest run that checked all of it.
    pub last_checked: BTreeMap<String, Timestamp>,
    /// Random, and the same for the life of the ledger: for keyed hashes of secrets.
    pub key: [u8; 32],
}

/// What the engine keeps about one resource. The ledger does not look inside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub key: String,
    pub stack: String,
    pub data: Value,
}

impl Ledger {
    pub async fn recall(&self) -> Result<Recall, Problem> {
        self.try_recall().await.map_err(|fault| self.problem(fault))
    }

    async fn try_recall(&self) -> Result<Recall, Fault> {
        let mut transaction = self.read().await?;
        let unclosed = "status IN ('open', 'acknowledged', 'resolving')";
        let open = rows::select(&mut transaction, unclosed, &[]).await?;
        let query = sqlx::query_scalar("SELECT body FROM undrift_resources WHERE body IS NOT NULL");
        let bodies: Vec<String> = query.fetch_all(&mut *transaction).await?;
        let query = sqlx::query_as("SELECT name, checked_at FROM undrift_stacks");
        let stacks: Vec<(String, i64)> = query.fetch_all(&mut *transaction).await?;
        let query = sqlx::query_scalar("SELECT hash_key FROM undrift_ledger");
        let key_in_hex: String = query.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;

        let mut key = [0; 32];
        hex::decode_to_slice(key_in_hex, &mut key)
            .map_err(|_| Fault::Corrupt("its key is malformed".into()))?;
        let mut resources: Vec<Remembered> =
            bodies.iter().map(|body| rows::decode(body)).collect::<Result<_, _>>()?;
        resources.sort_by(|a, b| a.key.cmp(&b.key));
        let checked = stacks.into_iter().map(|(name, at)| Ok((name, rows::time(at)?)));
        let now = Timestamp::now();
        Ok(Recall {
            open: open.into_iter().map(|entry| entry.into_finding(now)).collect(),
            resources,
            last_checked: checked.collect::<Result<_, Fault>>()?,
            key,
        })
    }
}
