//! Whether a call was made on a resource, and did not merely mention it.

use serde_json::Value;

use super::Question;
use crate::calls::{Calls, Profile};
use crate::event::{Cloud, Event, google};
use crate::leaves::squeezed;

/// How far down a request names its target: `resourcesSet.items[].resourceId` is the deepest.
const MAX_TARGET_DEPTH: usize = 4;

const NAME_SUFFIXES: &[&str] =
    &["arnlist", "idlist", "arns", "arn", "ids", "identifier", "id", "names", "name", "url"];

/// A name in a call that may be that of its target.
pub(crate) struct Mention<'a> {
    /// As [`index_key`] spells it.
    pub name: String,
    pub text: &'a str,
    /// The parameter that holds it, with the ones around it: `instancesSet.instanceId`.
    pub key: String,
    pub in_response: bool,
    /// The call is on this child of the named resource.
    pub child: Option<&'a str>,
}

/// The spelling under which a resource's names are looked up.
pub(super) fn index_key(cloud: Cloud, name: &str) -> String {
    match cloud {
        Cloud::Google => google::resource_key(name),
        Cloud::Aws | Cloud::Azure => name.to_lowercase(),
    }
}

pub(crate) fn mentions(event: &Event) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    if let Some(target) = &event.target {
        let mention = |text, child| {
            let name = index_key(event.cloud, text);
            Mention { name, text, key: String::new(), in_response: false, child }
        };
        found.push(mention(target, None));
        let mut parts = target.rsplitn(3, '/');
        if let (Some(child), Some(parent)) = (parts.next(), parts.nth(1)) {
            found.push(mention(parent, Some(child)));
        }
    } else if event.cloud == Cloud::Aws {
        collect(&event.request, "", 0, false, &mut found);
        collect(&event.response, "", 0, true, &mut found);
    }
    found
}

fn collect<'a>(
    value: &'a Value,
    key: &str,
    depth: usize,
    in_response: bool,
    found: &mut Vec<Mention<'a>>,
) {
    match value {
        Value::String(text) => {
            let (name, key) = (text.to_lowercase(), key.to_owned());
            found.push(Mention { name, text, key, in_response, child: None });
        }
        _ if depth >= MAX_TARGET_DEPTH => {}
        Value::Array(items) => {
            items.iter().for_each(|item| collect(item, key, depth + 1, in_response, found));
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let inner = match (key, name.as_str()) {
                    (_, "items" | "content") => key.to_owned(),
                    ("", _) => name.clone(),
                    _ => format!("{key}.{name}"),
                };
                collect(field, &inner, depth + 1, in_response, found);
            }
        }
        _ => {}
    }
}

impl Mention<'_> {
    /// What kind of thing the parameter names: `role` for `roleName`. `None` if it is no name.
    pub(crate) fn noun(&self) -> Option<String> {
        let key = squeezed(self.key.rsplit('.').next()?);
        NAME_SUFFIXES.iter().find_map(|suffix| key.strip_suffix(suffix)).map(str::to_owned)
    }
}

pub(super) fn is_target(
    question: &Question,
    profile: &Profile,
    event: &Event,
    mention: &Mention<'_>,
) -> bool {
    let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
    let scope = &question.scope;
    let in_service = profile.service().map_or_else(
        || resembles(&question.type_name, &event.service),
        |service| service == event.service,
    );
    match event.cloud {
        // The id holds the subscription and the resource provider.
        Cloud::Azure => true,
        Cloud::Google => {
            let is_number =
                |it: &Option<String>| it.as_ref().is_some_and(|it| it.parse::<u64>().is_ok());
            let comparable = is_number(&scope.account) == is_number(&event.account);
            in_service && (!comparable || agree(&scope.account, &event.account))
        }
        Cloud::Aws => {
            let is_arn = mention.text.starts_with("arn:");
            // Only these two services take a name in any case.
            let spelled = matches!(event.service.as_str(), "iam" | "rds")
                || question.names.iter().any(|name| name == mention.text);
            let own_arn = question.names.iter().find(|name| name.starts_with("arn:"));
            let arn_service = own_arn.and_then(|arn| arn.split(':').nth(2));
            let in_service = in_service
                || (profile.service().is_none() && arn_service == Some(&event.service))
                || (is_arn && event.service == "tagging");
            let is_global = Calls::of(Cloud::Aws).global.contains(&event.service);
            spelled
                && in_service
                && agree(&scope.account, &event.account)
                && (is_global || is_arn || agree(&scope.region, &event.region))
                && is_target_key(question, profile, mention)
        }
    }
}

/// Whether a type with no entry is named after the service: `google_sql_user` after `sqladmin`.
fn resembles(type_name: &str, service: &str) -> bool {
    let service = squeezed(service);
    let service = service.trim_start_matches("cloud").trim_end_matches("admin");
    !service.is_empty() && squeezed(type_name).contains(service)
}

fn is_target_key(question: &Question, profile: &Profile, mention: &Mention<'_>) -> bool {
    let mut keys = profile.0.iter().flat_map(|entry| &entry.keys);
    let last = mention.key.rsplit('.').next().unwrap_or_default();
    let key = if mention.in_response { last } else { &mention.key };
    if keys.any(|listed| {
        listed.eq_ignore_ascii_case(key) || (mention.in_response && listed.ends_with(key))
    }) {
        return true;
    }
    profile.service().is_none()
        && !key.contains('.')
        && mention.noun().is_some_and(|noun| squeezed(&question.type_name).ends_with(&noun))
}
