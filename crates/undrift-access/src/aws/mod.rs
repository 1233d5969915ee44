//! AWS: who a block says to be, the credentials for that, and requests signed with them.
//!
//! [`AwsSettings`] works out the identity offline; [`Aws`] fetches its credentials and signs.

mod credentials;
mod identity;
mod profile;
mod settings;
mod sign;
mod sts;

use std::sync::Arc;

pub use settings::AwsSettings;
use undrift_core::gap::Problem;

use self::credentials::Credentials;
use self::identity::Identity;
use crate::cache::{Cache, Expiring};
use crate::http::{Http, Reply, Request};

/// The credentials of one run, fetched once for each identity. Clones share them.
#[derive(Clone, Default)]
pub struct Aws {
    http: Http,
    credentials: Arc<Cache<Identity, Credentials>>,
    accounts: Arc<Cache<Identity, String>>,
}

/// What a request is signed for.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// The signing name, such as `s3` or `cloudtrail`.
    pub service: &'a str,
    pub region: &'a str,
}

impl Aws {
    pub fn new() -> Self {
        Self::default()
    }

    /// The id of the account that these settings lead to, after any roles are assumed.
    pub async fn account(&self, settings: &AwsSettings) -> Result<String, Problem> {
        let identity = settings.identity()?;
        let ask = async {
            let credentials = self.credentials(identity).await?;
            identity.sts.account(&self.http, &credentials).await.map(Expiring::never)
        };
        self.accounts.get(identity, ask).await
    }

    /// Signs and sends a request, with retries. See [`AwsSettings::endpoint`] for its address.
    pub async fn send(
        &self,
        settings: &AwsSettings,
        scope: Scope<'_>,
        request: Request,
    ) -> Result<Reply, Problem> {
        let identity = settings.identity()?;
        let request = sign::sign(request, &self.credentials(identity).await?, scope)?;
        self.http.send(&identity.sts.transport, &request).await
    }

    async fn credentials(&self, identity: &Identity) -> Result<Credentials, Problem> {
        self.credentials.get(identity, credentials::fetch(&self.http, identity)).await
    }
}
