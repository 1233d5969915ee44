//! Lends the backends' bucket clients to code that reads other things than state.

use std::path::Path;

use async_trait::async_trait;
use undrift_access::buckets::{Bucket, Buckets};
use undrift_access::settings::Settings;
use undrift_core::Environment;
use undrift_core::gap::{GapCode, Problem};

use super::objects::Objects;
use super::uri::split_query;
use super::{Backends, azurerm, gcs, s3};

/// Opens locations that are written as state URIs are, with the environment's credentials.
pub struct Folders {
    pub backends: Backends,
    pub env: Environment,
}

impl Buckets for Folders {
    fn open(&self, location: &str) -> Result<(Box<dyn Bucket>, String), Problem> {
        let (scheme, rest) = location.split_once("://").unwrap_or_default();
        let (rest, block) = split_query(rest);
        let settings =
            Settings { block: &block, env: &self.env, dir: Path::new(""), allow_exec: false };
        let split = |path: &str| {
            let (first, rest) = path.split_once('/').unwrap_or((path, ""));
            (first.to_owned(), rest.to_owned())
        };
        let (name, prefix) = split(rest);
        let (container, inner_prefix) = split(&prefix);
        let backends = &self.backends;
        Ok(match scheme {
            "s3" if !name.is_empty() => (lend(s3::Bucket::new(backends, &settings, name)?), prefix),
            "gs" if !name.is_empty() => {
                (lend(gcs::Bucket::new(backends, &settings, name)?), prefix)
            }
            "azurerm" if !container.is_empty() => {
                (lend(azurerm::Container::new(backends, &settings, name, container)?), inner_prefix)
            }
            _ => {
                return Err(Problem::new(
                    GapCode::InvalidConfig,
                    format!("the {scheme}:// location is malformed or not supported"),
                    "give s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or azurerm://ACCOUNT/CONTAINER/PREFIX",
                ));
            }
        })
    }
}

fn lend(objects: impl Objects + 'static) -> Box<dyn Bucket> {
    Box::new(Lent(objects))
}

struct Lent<O>(O);

#[async_trait]
impl<O: Objects> Bucket for Lent<O> {
    fn location(&self, key: &str) -> String {
        self.0.uri(key)
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, Problem> {
        // The backends' own hints speak of workspaces.
        self.0.list(prefix).await.map_err(|problem| match problem.code {
            GapCode::AccessDenied => {
                Problem { hint: "grant the rights to list and read that bucket".into(), ..problem }
            }
            GapCode::BackendConfig => {
                Problem { hint: "check the location, and any custom endpoint".into(), ..problem }
            }
            _ => problem,
        })
    }

    async fn object(&self, key: &str) -> Result<Option<Vec<u8>>, Problem> {
        self.0.get(key).await
    }
}
