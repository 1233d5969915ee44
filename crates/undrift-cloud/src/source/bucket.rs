//! Exported logs in S3, Cloud Storage or Azure Blob Storage.

use std::sync::Arc;

use futures::{StreamExt, future, stream};
use jiff::civil::Date;
use undrift_access::buckets::{Bucket, Buckets};
use undrift_core::gap::{GapCode, Problem};

use super::{MAX_READERS, Sink, Window, file, off_thread};

pub(super) async fn read(
    buckets: Option<&dyn Buckets>,
    location: &str,
    window: &Window,
    sink: &Arc<dyn Sink>,
) -> Vec<Problem> {
    let (bucket, keys) = match list(buckets, location).await {
        Ok(listed) => listed,
        Err(problem) => return vec![problem],
    };
    let bucket = bucket.as_ref();
    let read = |key: String| async move {
        let (name, sink) = (bucket.location(&key), Arc::clone(sink));
        match bucket.object(&key).await {
            Ok(Some(bytes)) => {
                off_thread(move || file::read(&name, &bytes[..], sink.as_ref())).await
            }
            // A lifecycle rule expired it since it was listed.
            Ok(None) => None,
            Err(problem) => Some(problem),
        }
    };
    let wanted: Vec<String> = keys.into_iter().filter(|key| may_overlap(key, window)).collect();
    let outcomes = stream::iter(wanted).map(read).buffer_unordered(MAX_READERS);
    outcomes.filter_map(future::ready).collect().await
}

async fn list(
    buckets: Option<&dyn Buckets>,
    location: &str,
) -> Result<(Box<dyn Bucket>, Vec<String>), Problem> {
    let buckets = buckets.ok_or_else(|| {
        let cause = "this command does not read audit logs from buckets";
        Problem::new(GapCode::AuditLogUnreadable, cause, "copy the logs to a folder")
    })?;
    let (bucket, prefix) = buckets.open(location)?;
    let mut keys = bucket.keys(&prefix).await?;
    keys.retain(|key| *key == prefix || file::may_be_log(key));
    if keys.is_empty() { Err(file::no_logs(&bucket.location(&prefix))) } else { Ok((bucket, keys)) }
}

/// Goes by the date in the key, which is that of delivery: never before the call, and at times
/// the day after.
fn may_overlap(key: &str, window: &Window) -> bool {
    let day = |time: jiff::Timestamp| time.as_second().div_euclid(86_400);
    let Some(delivered) =
        date_in(key).and_then(|date| format!("{date}T00:00Z").parse().ok()).map(day)
    else {
        return true;
    };
    window.since.is_none_or(|since| day(since) <= delivered) && delivered <= day(window.until) + 1
}

/// The last `2026/03/01` in a key, or Azure's `y=2026/m=03/d=01`.
fn date_in(key: &str) -> Option<Date> {
    let parts: Vec<&str> =
        key.split('/').map(|part| part.rsplit('=').next().unwrap_or(part)).collect();
    parts
        .windows(3)
        .rev()
        .find_map(|parts| parts.join("-").parse().ok().filter(|_| parts[0].len() == 4))
}
