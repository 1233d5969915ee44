//! Azure: clouds, Entra ID tokens and storage keys, from an `azurerm` provider or backend block.

mod cloud;
mod identity;
mod shared_key;

use std::sync::Arc;

pub use cloud::Cloud;
pub use shared_key::sign_with_shared_key;
use undrift_core::gap::Problem;

use self::cloud::CloudName;
use self::identity::Identity;
use crate::Secret;
use crate::cache::{Cache, Expiring};
use crate::http::{Http, Transport};
use crate::settings::Settings;

/// The tokens of one run, fetched once for each identity and audience. Clones share them.
#[derive(Clone, Default)]
pub struct Azure {
    http: Http,
    clouds: Arc<Cache<CloudName, Cloud>>,
    tokens: Arc<Cache<(Identity, CloudName, String), Access>>,
}

/// Who a block says to be, and where. A fault in that is reported by the first call that needs it.
#[derive(Debug, Clone)]
pub struct AzureSettings {
    cloud: CloudName,
    identity: Result<Identity, Problem>,
    pub transport: Transport,
}

#[derive(Debug, Clone)]
pub struct Access {
    pub token: Secret,
    /// The Azure CLI's current subscription, if the token came from there.
    pub subscription: Option<String>,
}

impl AzureSettings {
    pub fn new(settings: &Settings<'_>) -> Self {
        Self {
            cloud: CloudName::new(settings),
            identity: Identity::new(settings),
            transport: Transport::from_env(settings),
        }
    }
}

impl Azure {
    pub async fn cloud(&self, settings: &AzureSettings) -> Result<Cloud, Problem> {
        let resolve = async {
            settings.cloud.resolve(&self.http, &settings.transport).await.map(Expiring::never)
        };
        self.clouds.get(&settings.cloud, resolve).await
    }

    /// A token for an audience such as `https://storage.azure.com`.
    pub async fn access(
        &self,
        settings: &AzureSettings,
        audience: &str,
    ) -> Result<Access, Problem> {
        let identity = settings.identity.as_ref().map_err(Problem::clone)?;
        let cloud = self.cloud(settings).await?;
        let key = (identity.clone(), settings.cloud.clone(), audience.to_owned());
        self.tokens
            .get(&key, identity.access(&self.http, &settings.transport, &cloud, audience))
            .await
    }
}
