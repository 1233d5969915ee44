//! Cloud Logging's `entries.list`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use undrift_access::google::GoogleSettings;
use undrift_access::http::{Reply, Request, Url, join, parse_url};
use undrift_core::gap::Problem;

use super::{ApiTarget, Clients, Pages, next_token, unnamed};

const SCOPE: &str = "https://www.googleapis.com/auth/logging.read";

pub(super) fn place(target: &ApiTarget) -> ApiTarget {
    let variables =
        ["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"];
    let account =
        target.account.clone().or_else(|| target.settings().text_or("project", &variables));
    ApiTarget { account, region: None, ..target.clone() }
}

pub(super) struct Entries<'a> {
    clients: &'a Clients,
    settings: GoogleSettings,
    url: Url,
    project: &'a str,
    /// Whose quota is used, where the provider is told to say so.
    billing_project: Option<String>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(clients: &'a Clients, place: &'a ApiTarget) -> Result<Self, Problem> {
        let project = (place.account.as_deref())
            .ok_or_else(|| unnamed("project", "set the provider's `project`, or GOOGLE_PROJECT"))?;
        let block = place.settings();
        let settings = GoogleSettings::new(&block);
        let endpoint = (block
            .text_or("logging_custom_endpoint", &["GOOGLE_LOGGING_CUSTOM_ENDPOINT"]))
        .unwrap_or_else(|| format!("logging.{}/v2", settings.universe()));
        let url = join(&parse_url(&endpoint, "`logging_custom_endpoint`")?, "entries:list");
        let overrides =
            block.flag("user_project_override", &["USER_PROJECT_OVERRIDE"]) == Some(true);
        let billing_project = overrides.then(|| {
            block
                .text_or("billing_project", &["GOOGLE_BILLING_PROJECT"])
                .unwrap_or_else(|| project.to_owned())
        });
        Ok(Self { clients, settings, url, project, billing_project })
    }
}

impl Pages for Entries<'_> {
    const NAME: &'static str = "the Cloud Audit Log";
    const PACE: Duration = Duration::from_secs(1);
    const RETENTION_DAYS: i64 = 400;

    async fn page(
        &self,
        since: Timestamp,
        until: Timestamp,
        token: Option<&str>,
    ) -> Result<(Reply, Option<String>), Problem> {
        // GKE writes its clusters' own calls to the same log, and they would fill every page.
        let filter = format!(
            "(log_id(\"cloudaudit.googleapis.com/activity\") OR log_id(\"cloudaudit.googleapis.com/system_event\")) \
             AND NOT protoPayload.serviceName=\"k8s.io\" AND timestamp>=\"{since}\" AND timestamp<=\"{until}\""
        );
        let mut body = json!({
            "resourceNames": [format!("projects/{}", self.project)],
            "filter": filter,
            "orderBy": "timestamp desc",
            "pageSize": 1000,
        });
        if let Some(token) = token {
            body["pageToken"] = token.into();
        }
        let mut request = Request::post(self.url.clone(), "application/json", body.to_string());
        if let Some(project) = &self.billing_project {
            request = request.header("x-goog-user-project", project);
        }
        let reply = self.clients.google.send(&self.settings, SCOPE, request).await?;
        let action = format!("list the Cloud Audit Log of {}", self.project);
        let permission = "grant `roles/logging.viewer`, and enable the Cloud Logging API";
        let next = next_token(&reply, "nextPageToken", &action, permission)?;
        Ok((reply, next))
    }
}
