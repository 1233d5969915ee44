//! Where a resource lives, and what it is called there, as far as its own attributes say.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The provider's family: `aws`, `google`, `azurerm`, `kubernetes` and so on.
    pub cloud: String,
    /// An AWS account, a Google project or an Azure subscription.
    pub account: Option<String>,
    pub region: Option<String>,
}

impl Scope {
    pub fn of(type_name: &str, attributes: &Value) -> Self {
        let cloud = type_name.split('_').next().unwrap_or_default();
        let field = |name: &str| attributes[name].as_str().filter(|text| !text.is_empty());
        let arn = |position: usize| {
            let part = field("arn").filter(|arn| arn.starts_with("arn:"))?.split(':').nth(position);
            part.filter(|part| !part.is_empty())
        };
        let after = |segment: &str| {
            let mut parts = field("id")?.split('/');
            parts.find(|part| part.eq_ignore_ascii_case(segment)).and(parts.next())
        };
        let (account, region) = match cloud {
            "aws" => {
                let candidates = [arn(4), field("owner_id"), field("registry_id")];
                let account = candidates.into_iter().flatten().find(|text| is_aws_account(text));
                (account, arn(3).or(field("region")))
            }
            "google" => (
                field("project").or(after("projects")).or(field("project_id")),
                field("region").or(field("location")).or(field("zone")),
            ),
            "azurerm" => (after("subscriptions"), field("location")),
            _ => (None, None),
        };
        Self {
            cloud: cloud.to_owned(),
            account: account.map(str::to_lowercase),
            region: region.map(|region| region.to_lowercase().replace(' ', "")),
        }
    }

    /// Whether both may be the same place. What either does not know cannot tell them apart.
    pub fn may_equal(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        // Outside AWS, a child's project or location need not be its parent's.
        self.cloud == other.cloud
            && (self.cloud == "google" || agree(&self.account, &other.account))
            && (self.cloud != "aws" || agree(&self.region, &other.region))
    }
}

pub(crate) fn is_aws_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What tells a resource apart from all others in its scope, whatever its address.
///
/// No one attribute will do: an event target's `arn` is its destination's, a permission's `id` is only
/// unique in its function, and a database's `id` changed from its name to its resource id. `None` for a
/// resource that has no identifier at all.
pub fn identity(type_name: &str, attributes: &Value) -> Option<String> {
    let names: &[&str] = match type_name {
        "aws_db_instance" if attributes["arn"].is_string() => &["arn"],
        "aws_lambda_permission" => &["id", "function_name", "qualifier"],
        "helm_release" => &["id", "namespace"],
        _ => &["arn", "id"],
    };
    let own = names.iter().map(|name| &attributes[name]).chain([&attributes["metadata"][0]["uid"]]);
    let parts: Vec<&str> = own.filter_map(Value::as_str).filter(|text| !text.is_empty()).collect();
    let name = Some(parts.join(" ")).filter(|name| !name.is_empty())?;
    let name = if type_name.starts_with("azurerm_") { name.to_lowercase() } else { name };
    Some(format!("{type_name} {name}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_cloud_gives_its_account_and_region() {
        let place = |type_name, attributes| {
            let scope = Scope::of(type_name, &attributes);
            format!("{:?} {:?}", scope.account, scope.region)
        };
        let queue = json!({"arn": "arn:aws:sqs:eu-west-1:111122223333:jobs"});
        assert_eq!(place("aws_sqs_queue", queue), r#"Some("111122223333") Some("eu-west-1")"#);
        let bucket = json!({"arn": "arn:aws:s3:::assets", "region": "us-east-1"});
        assert_eq!(place("aws_s3_bucket", bucket), r#"None Some("us-east-1")"#);
        let topic = json!({"id": "projects/p1/topics/t"});
        assert_eq!(place("google_pubsub_topic", topic), r#"Some("p1") None"#);
        let group = json!({"id": "/Subscriptions/AB/resourceGroups/g", "location": "West Europe"});
        assert_eq!(place("azurerm_resource_group", group), r#"Some("ab") Some("westeurope")"#);
    }

    #[test]
    fn identity_survives_a_change_of_id_and_of_case() {
        let database = |id| identity("aws_db_instance", &json!({"id": id, "arn": "arn:x:orders"}));
        assert_eq!(database("orders"), database("db-ABC123"));
        let target =
            |id| identity("aws_cloudwatch_event_target", &json!({"id": id, "arn": "arn:x:f"}));
        assert_ne!(target("rule-a"), target("rule-b"));
        let group = |id| identity("azurerm_resource_group", &json!({"id": id}));
        assert_eq!(group("/resourceGroups/g"), group("/resourcegroups/g"));
        assert_ne!(group("/resourceGroups/g"), group("/resourceGroups/h"));
    }
}
