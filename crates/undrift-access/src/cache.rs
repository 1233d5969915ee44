//! Answers that are fetched once, however many stacks ask at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use undrift_core::gap::Problem;

/// How long a failure is repeated, so that a hundred stacks do not each wait for a dead endpoint.
const FAILURE_LIFETIME: Duration = Duration::from_secs(30);
/// Credentials are renewed this long before they expire, to outlast the request that uses them.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

pub(crate) struct Cache<K, V>(Mutex<HashMap<K, Arc<Slot<V>>>>);

type Slot<V> = tokio::sync::Mutex<Option<Expiring<Result<V, Problem>>>>;

#[derive(Debug, Clone)]
pub(crate) struct Expiring<V> {
    pub(crate) value: V,
    pub(crate) expires: Option<SystemTime>,
}

impl<V> Expiring<V> {
    pub(crate) fn never(value: V) -> Self {
        Self { value, expires: None }
    }
}

impl<K: Eq + Hash + Clone, V: Clone> Cache<K, V> {
    /// `fetch` is only awaited if there is no current answer.
    pub(crate) async fn get(
        &self,
        key: &K,
        fetch: impl Future<Output = Result<Expiring<V>, Problem>>,
    ) -> Result<V, Problem> {
        let slot = Arc::clone(
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default(),
        );
        let mut slot = slot.lock().await;
        let current = |entry: &&Expiring<_>| entry.expires.is_none_or(|at| SystemTime::now() < at);
        if let Some(entry) = slot.as_ref().filter(current) {
            return entry.value.clone();
        }
        let (value, expires) = match fetch.await {
            Ok(fresh) => (Ok(fresh.value), fresh.expires.map(|at| at - RENEWAL_MARGIN)),
            Err(problem) => (Err(problem), Some(SystemTime::now() + FAILURE_LIFETIME)),
        };
        *slot = Some(Expiring { value: value.clone(), expires });
        value
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Reads an RFC 3339 time.
pub(crate) fn parse_time(text: &str) -> Option<SystemTime> {
    let seconds = text.parse::<jiff::Timestamp>().ok()?.as_second();
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_is_kept_until_it_is_about_to_expire() {
        let cache = Cache::default();
        let lasting = |value, seconds| async move {
            Ok(Expiring { value, expires: Some(SystemTime::now() + Duration::from_secs(seconds)) })
        };
        assert_eq!(cache.get(&"a", lasting(1, 60)).await, Ok(1));
        assert_eq!(cache.get(&"a", lasting(2, 3600)).await, Ok(2));
        assert_eq!(cache.get(&"a", lasting(3, 3600)).await, Ok(2));
        assert_eq!(cache.get(&"b", lasting(4, 3600)).await, Ok(4));
    }
}
