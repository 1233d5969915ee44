//! CloudTrail's `LookupEvents`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use undrift_access::aws::{AwsSettings, Scope};
use undrift_access::http::{Reply, Request};
use undrift_core::gap::Problem;

use super::{ApiTarget, Clients, Pages, next_token};

/// Where each partition logs IAM and its other global services, by the start of its regions' names.
const HOME_REGIONS: [(&str, &str); 3] =
    [("cn-", "cn-north-1"), ("us-gov-", "us-gov-west-1"), ("", "us-east-1")];

pub(crate) fn is_home_region(region: &str) -> bool {
    HOME_REGIONS.iter().any(|(_, home)| *home == region)
}

/// The target's own region, and the one that logs its global services.
pub(super) fn places(target: &ApiTarget) -> Vec<ApiTarget> {
    let settings = AwsSettings::new(&target.settings());
    let own = target.region.as_deref().or(settings.region());
    let home = HOME_REGIONS.iter().find(|(start, _)| own.unwrap_or_default().starts_with(start));
    let regions = own.into_iter().chain(home.map(|(_, home)| *home));
    regions.map(|region| ApiTarget { region: Some(region.to_owned()), ..target.clone() }).collect()
}

pub(super) async fn account(clients: &Clients, place: &ApiTarget) -> Result<String, Problem> {
    clients.aws.account(&AwsSettings::new(&place.settings())).await
}

pub(super) struct Lookup<'a> {
    clients: &'a Clients,
    place: &'a ApiTarget,
    settings: AwsSettings,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(clients: &'a Clients, place: &'a ApiTarget) -> Self {
        Self { clients, place, settings: AwsSettings::new(&place.settings()) }
    }
}

impl Pages for Lookup<'_> {
    const NAME: &'static str = "CloudTrail's event history";
    const PACE: Duration = Duration::from_millis(500);
    const RETENTION_DAYS: i64 = 90;

    async fn page(
        &self,
        since: Timestamp,
        until: Timestamp,
        token: Option<&str>,
    ) -> Result<(Reply, Option<String>), Problem> {
        // Only one attribute is allowed, and `ResourceName` is filled in for only some calls.
        let mut body = json!({
            "LookupAttributes": [{ "AttributeKey": "ReadOnly", "AttributeValue": "false" }],
            "StartTime": since.as_second(),
            "EndTime": until.as_second(),
            "MaxResults": 50,
        });
        if let Some(token) = token {
            body["NextToken"] = token.into();
        }
        let region = self.place.region.as_deref().unwrap_or_default();
        let url = self.settings.endpoint("cloudtrail", region)?;
        let request = Request::post(url, "application/x-amz-json-1.1", body.to_string()).header(
            "x-amz-target",
            "com.amazonaws.cloudtrail.v20131101.CloudTrail_20131101.LookupEvents",
        );
        let scope = Scope { service: "cloudtrail", region };
        let reply = self.clients.aws.send(&self.settings, scope, request).await?;
        let action = format!("look up CloudTrail's events of {}", self.place.label());
        let next = next_token(&reply, "NextToken", &action, "grant `cloudtrail:LookupEvents`")?;
        Ok((reply, next))
    }
}
