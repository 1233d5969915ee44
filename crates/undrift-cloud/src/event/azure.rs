//! Activity Log events, as the API and the CLI give them and as a diagnostic setting exports them.

use serde_json::Value;
use undrift_core::actor::Via;
use undrift_core::finding::Origin;

use super::{Caller, Cloud, Event, Outcome, Parsed, Standing, owned, text, time};

/// There is no user agent, so the client application stands for the tool.
const PORTAL: &str = "c44b4083-3bb0-49c1-b47d-974e53cbdf3c";
const CLI: &str = "04b07795-8ddb-461a-bbee-02f9e1bf7b46";
const POWERSHELL: &str = "1950a258-227b-4e31-a9cf-717495945fc2";

const TAGS_SUFFIX: &str = "/providers/microsoft.resources/tags/default";

pub(super) fn event(record: Value) -> Parsed {
    let category = word(&record["category"]).unwrap_or("Administrative").to_ascii_lowercase();
    if !matches!(category.as_str(), "administrative" | "write" | "delete" | "action") {
        return Parsed::Skipped;
    }
    let time = time(&record["eventTimestamp"]).or_else(|| time(&record["time"]));
    let (Some(time), Some(call)) = (time, word(&record["operationName"])) else {
        return Parsed::Damaged;
    };
    let lower = call.to_ascii_lowercase();
    let id = text(&record["resourceId"]).unwrap_or_default().to_lowercase();
    let status = word(&record["status"]).or(text(&record["resultType"])).unwrap_or_default();
    let outcome = match status.to_ascii_lowercase().as_str() {
        "succeeded" | "success" => Outcome::Succeeded,
        "accepted" | "accept" => Outcome::Accepted,
        "failed" | "failure" | "canceled" => Outcome::Failed,
        _ => Outcome::Started,
    };
    let properties = embedded(&record["properties"]);
    // Keys and tokens are fetched with actions such as `listKeys/action`.
    let reads = lower.ends_with("/read")
        || lower.strip_suffix("/action").and_then(|rest| rest.rsplit('/').next()).is_some_and(
            |action| {
                ["list", "get", "validate", "whatif", "check"]
                    .iter()
                    .any(|it| action.starts_with(it))
            },
        );
    Parsed::Event(Box::new(Event {
        cloud: Cloud::Azure,
        id: owned(&record["eventDataId"]).or_else(|| owned(&record["correlationId"])),
        time,
        service: lower.split('/').next().unwrap_or_default().to_owned(),
        call: call.to_owned(),
        writes: !reads,
        outcome,
        // A deployment gives one correlation id to the writes of all its resources.
        operation: text(&record["correlationId"]).map(|shared| format!("{shared} {lower} {id}")),
        account: id
            .strip_prefix("/subscriptions/")
            .and_then(|it| it.split('/').next())
            .map(Into::into),
        region: None,
        target: Some(id.trim_end_matches(TAGS_SUFFIX).to_owned()).filter(|id| !id.is_empty()),
        caller: caller(&record),
        request: embedded(&properties["requestbody"]),
        response: Value::Null,
        delta: None,
    }))
}

/// The API gives `{"value", "localizedValue"}` where an export gives a string.
fn word(value: &Value) -> Option<&str> {
    text(value).or(text(&value["value"]))
}

/// An object that may have been saved as a string of JSON.
fn embedded(value: &Value) -> Value {
    text(value).map_or_else(|| value.clone(), |json| serde_json::from_str(json).unwrap_or_default())
}

fn caller(record: &Value) -> Caller {
    let identity = embedded(&record["identity"]);
    let claims = if record["claims"].is_object() { &record["claims"] } else { &identity["claims"] };
    let claim = |suffix: &str| {
        claims
            .as_object()?
            .iter()
            .find_map(|(key, value)| text(value).filter(|_| key.ends_with(suffix)))
    };
    let (application, object) = (text(&claims["appid"]), claim("/objectidentifier"));
    let stated = text(&record["caller"]);
    let person = (stated.filter(|caller| caller.contains('@')))
        .or_else(|| ["/upn", "/emailaddress", "/name"].into_iter().find_map(claim))
        .filter(|_| claims["idtyp"] != "app");
    let is_person = person.is_some() || claims["idtyp"] == "user";
    // A person's `appid` is that of the tool, so it does not identify them.
    let own_application = application.filter(|_| !is_person);
    let principal = person.or(object).or(stated).or(own_application).unwrap_or("unknown");
    let is_platform = !is_person
        && object.is_none()
        && stated.or(claim("/spn")).is_some_and(|name| name.starts_with("Microsoft."));
    Caller {
        principal: principal.to_owned(),
        aliases: [object, own_application].into_iter().flatten().map(str::to_owned).collect(),
        name: person.or_else(|| text(&claims["xms_mirid"])?.rsplit('/').next()).map(str::to_owned),
        via: match application {
            Some(PORTAL) => Via::Console,
            Some(CLI | POWERSHELL) => Via::Cli,
            _ if is_platform => Via::Service,
            _ => Via::Unknown,
        },
        origin: match principal {
            _ if is_person => Origin::Human,
            _ if is_platform => Origin::Provider,
            "unknown" => Origin::Unknown,
            _ => Origin::System,
        },
        standing: if is_platform { Standing::Platform } else { Standing::Ordinary },
        source_ip: [
            &record["httpRequest"]["clientIpAddress"],
            &record["callerIpAddress"],
            &claims["ipaddr"],
        ]
        .into_iter()
        .find_map(owned),
        session: owned(&claims["sid"]),
    }
}
