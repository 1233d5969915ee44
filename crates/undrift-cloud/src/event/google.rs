//! Cloud Audit Logs entries.

use serde_json::Value;
use undrift_core::actor::Via;
use undrift_core::finding::Origin;

use super::{Caller, Cloud, Event, Outcome, Parsed, Standing, owned, text, time, tool};

const READ_VERBS: &[&str] =
    &["access", "aggregatedlist", "batchget", "get", "list", "search", "test", "watch"];

pub(super) fn event(mut entry: Value) -> Parsed {
    let payload = &entry["protoPayload"];
    // Other logs have a `protoPayload` too, and GKE adds those of its clusters' API servers.
    let Some(call) = owned(&payload["methodName"]).filter(|call| !call.starts_with("io.k8s."))
    else {
        return Parsed::Skipped;
    };
    let Some(time) = time(&entry["timestamp"]) else {
        return Parsed::Damaged;
    };
    let log = text(&entry["logName"]).unwrap_or_default();
    let labels = &entry["resource"]["labels"];
    let verb = verb(&call);
    let rehearsed = payload["request"]["validateOnly"] == true;
    let operation = &entry["operation"];
    let outcome = if payload["status"]["code"].as_i64().is_some_and(|code| code != 0)
        || entry["severity"] == "ERROR"
        || rehearsed
    {
        Outcome::Failed
    } else if operation["first"] == true && operation["last"] != true {
        Outcome::Accepted
    } else {
        Outcome::Succeeded
    };
    let project =
        text(&labels["project_id"]).or_else(|| log.strip_prefix("projects/")?.split('/').next());
    let host = text(&payload["serviceName"]).unwrap_or_default();
    let mut event = Event {
        cloud: Cloud::Google,
        id: owned(&entry["insertId"]),
        time,
        service: host.split('.').next().unwrap_or_default().to_owned(),
        writes: !log.ends_with("data_access") && !READ_VERBS.iter().any(|it| verb.starts_with(it)),
        call,
        outcome,
        operation: owned(&operation["id"]),
        account: project.map(str::to_lowercase),
        region: ["region", "location", "zone"].iter().find_map(|name| owned(&labels[name])),
        target: owned(&payload["resourceName"]),
        caller: caller(payload, log.ends_with("system_event")),
        request: Value::Null,
        response: Value::Null,
        delta: delta(payload),
    };
    // The entry that ends an operation repeats nothing of the request but its type.
    if let Some(Value::Object(request)) = entry["protoPayload"].get_mut("request") {
        request.remove("@type");
        if !request.is_empty() {
            event.request = std::mem::take(request).into();
        }
    }
    Parsed::Event(event.into())
}

/// A method's last part in lower case: `patch`, or `updatetopic`.
pub(crate) fn verb(call: &str) -> String {
    call.rsplit('.').next().unwrap_or(call).to_ascii_lowercase()
}

/// One spelling for a resource's id, self link and logged name.
///
/// The project is left out, because logs give it as an id, as a number, as `-` or not at all.
pub(crate) fn resource_key(name: &str) -> String {
    let name = name.to_lowercase();
    let path = match name.find("projects/") {
        Some(at) if at == 0 || name[..at].ends_with('/') => &name[at..],
        _ => &name,
    };
    let inside = path.strip_prefix("projects/").and_then(|rest| rest.split_once('/'));
    let path = inside.map_or(path, |(_, rest)| rest);
    match path.split_once('/') {
        Some(("zones" | "regions", rest)) => format!("locations/{rest}"),
        _ => path.to_owned(),
    }
}

fn delta(payload: &Value) -> Option<(Value, Value)> {
    let deltas = ["serviceData", "metadata"]
        .iter()
        .find_map(|place| payload[place]["policyDelta"]["bindingDeltas"].as_array())?;
    let those = |action: &str| deltas.iter().filter(|it| it["action"] == action).cloned().collect();
    Some((those("ADD"), those("REMOVE")))
}

fn caller(payload: &Value, is_system_event: bool) -> Caller {
    let info = &payload["authenticationInfo"];
    let principal =
        text(&info["principalEmail"]).or(text(&info["principalSubject"])).unwrap_or("unknown");
    let is_account = |email: &str| email.ends_with(".gserviceaccount.com");
    // The chain of impersonation starts with whoever really signed in.
    let first = &info["serviceAccountDelegationInfo"][0];
    let delegator = text(&first["firstPartyPrincipal"]["principalEmail"]);
    let person = delegator.filter(|email| !is_account(email));

    let standing = if is_system_event || principal.ends_with("@system.gserviceaccount.com") {
        Standing::Platform
    } else if person.is_some() {
        Standing::InPerson
    } else {
        Standing::Ordinary
    };
    let origin = match standing {
        Standing::Platform => Origin::Provider,
        Standing::InPerson => Origin::Human,
        _ if is_account(principal) || principal.contains("/workloadIdentityPools/") => {
            Origin::System
        }
        _ if principal.contains('@') || principal.contains("/workforcePools/") => Origin::Human,
        _ => Origin::Unknown,
    };
    let metadata = &payload["requestMetadata"];
    let name = delegator.or(text(&first["principalSubject"])).unwrap_or(principal);
    Caller {
        principal: principal.to_owned(),
        aliases: Vec::new(),
        name: Some(name.split_once("/subject/").map_or(name, |(_, subject)| subject).to_owned()),
        via: match standing {
            Standing::Platform => Via::Service,
            _ => tool(text(&metadata["callerSuppliedUserAgent"]).unwrap_or_default()),
        },
        origin,
        standing,
        source_ip: owned(&metadata["callerIp"]),
        session: None,
    }
}
