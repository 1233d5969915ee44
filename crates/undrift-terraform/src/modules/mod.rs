//! Module sources, and the cache of those that are remote.

pub(crate) mod cache;
pub(crate) mod source;
pub(crate) mod version;
