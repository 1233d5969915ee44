//! Reading whole folders of objects, for code that has no bucket clients of its own.

use async_trait::async_trait;
use undrift_core::gap::Problem;

/// Opens a location such as `s3://bucket/prefix`.
pub trait Buckets: Send + Sync {
    /// The bucket, and the part of the location that is inside it.
    fn open(&self, location: &str) -> Result<(Box<dyn Bucket>, String), Problem>;
}

#[async_trait]
pub trait Bucket: Send + Sync {
    /// An object's location, without any credentials.
    fn location(&self, key: &str) -> String;

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, Problem>;

    /// `None` if there is no such object.
    async fn object(&self, key: &str) -> Result<Option<Vec<u8>>, Problem>;
}
