//! Azure Monitor's Activity Log.

use std::time::Duration;

use jiff::Timestamp;
use undrift_access::azure::{AzureSettings, Cloud};
use undrift_access::http::{Reply, Request, encode, join, parse_url};
use undrift_core::gap::{GapCode, Problem};

use super::{ApiTarget, Clients, Pages, next_token, unnamed};

pub(super) fn place(target: &ApiTarget) -> ApiTarget {
    let configured = || target.settings().text_or("subscription_id", &["ARM_SUBSCRIPTION_ID"]);
    let account = target.account.clone().or_else(configured).map(|id| id.to_lowercase());
    ApiTarget { account, region: None, ..target.clone() }
}

pub(super) struct Events<'a> {
    clients: &'a Clients,
    settings: AzureSettings,
    cloud: Cloud,
    subscription: String,
}

impl<'a> Events<'a> {
    pub(super) async fn new(clients: &'a Clients, place: &ApiTarget) -> Result<Self, Problem> {
        let settings = AzureSettings::new(&place.settings());
        let cloud = clients.azure.cloud(&settings).await?;
        let access = clients.azure.access(&settings, &cloud.audience).await?;
        let subscription = place.account.clone().or(access.subscription).ok_or_else(|| {
            unnamed("subscription", "set the provider's `subscription_id`, or ARM_SUBSCRIPTION_ID")
        })?;
        Ok(Self { clients, settings, cloud, subscription })
    }

    /// The token goes with the request, so a link to anywhere else is not followed.
    fn follow(&self, link: &str) -> Result<Request, Problem> {
        let url = parse_url(link, "the Activity Log's link to its next page")?;
        if url.origin() != self.cloud.resource_manager.origin() {
            let cause = "the Activity Log's next page is on another host";
            return Err(Problem::new(
                GapCode::ReadFailed,
                cause,
                "check the endpoint and any proxy",
            ));
        }
        Ok(Request::get(url))
    }
}

impl Pages for Events<'_> {
    const NAME: &'static str = "the Activity Log";
    const PACE: Duration = Duration::from_millis(250);
    const RETENTION_DAYS: i64 = 90;

    async fn page(
        &self,
        since: Timestamp,
        until: Timestamp,
        token: Option<&str>,
    ) -> Result<(Reply, Option<String>), Problem> {
        let path = format!(
            "subscriptions/{}/providers/Microsoft.Insights/eventtypes/management/values",
            encode(&self.subscription)
        );
        // Azure's times have at most seven digits after the point.
        let filter = format!("eventTimestamp ge '{since:.6}' and eventTimestamp le '{until:.6}'");
        let request = match token {
            Some(link) => self.follow(link)?,
            None => Request::get(join(&self.cloud.resource_manager, &path))
                .query("api-version", "2015-04-01")
                .query("$filter", &filter),
        };
        let access = self.clients.azure.access(&self.settings, &self.cloud.audience).await?;
        let reply = self
            .clients
            .http
            .send(&self.settings.transport, &request.bearer(&access.token))
            .await?;
        let action = format!("read the Activity Log of {}", self.subscription);
        let next = next_token(
            &reply,
            "nextLink",
            &action,
            "grant `Monitoring Reader` on the subscription",
        )?;
        Ok((reply, next))
    }
}
