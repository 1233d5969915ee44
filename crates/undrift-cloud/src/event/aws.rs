//! CloudTrail records.

use serde_json::Value;
use undrift_core::actor::Via;
use undrift_core::finding::Origin;

use super::{Caller, Cloud, Event, Outcome, Parsed, Standing, owned, text, time, tool};

/// For records without `readOnly`, which is optional.
const READ_VERBS: &[&str] = &[
    "AssumeRole",
    "BatchGet",
    "Check",
    "Decrypt",
    "Describe",
    "Encrypt",
    "Filter",
    "Generate",
    "Get",
    "Head",
    "List",
    "Lookup",
    "Query",
    "Scan",
    "Search",
    "Select",
    "Simulate",
    "Validate",
];

pub(super) fn event(mut record: Value) -> Parsed {
    let (Some(time), Some(source), Some(name)) =
        (time(&record["eventTime"]), text(&record["eventSource"]), text(&record["eventName"]))
    else {
        return Parsed::Damaged;
    };
    let reads = flag(&record["readOnly"])
        .unwrap_or_else(|| READ_VERBS.iter().any(|verb| name.starts_with(verb)));
    let manages =
        !matches!(text(&record["eventCategory"]), Some("Data" | "Insight" | "NetworkActivity"))
            && flag(&record["managementEvent"]) != Some(false);
    let account = [&record["recipientAccountId"], &record["userIdentity"]["accountId"]];
    let mut event = Event {
        cloud: Cloud::Aws,
        id: owned(&record["eventID"]),
        time,
        service: source.trim_end_matches(".amazonaws.com").to_owned(),
        call: without_api_date(name).to_owned(),
        writes: manages && !reads,
        outcome: if failed(&record) { Outcome::Failed } else { Outcome::Succeeded },
        operation: None,
        account: account.into_iter().find_map(owned),
        region: owned(&record["awsRegion"]),
        target: None,
        caller: caller(&record),
        request: Value::Null,
        response: Value::Null,
        delta: None,
    };
    event.request = unwrapped(record["requestParameters"].take(), "Request");
    event.response = unwrapped(record["responseElements"].take(), "Response");
    event.delta = record_changes(&event.request);
    Parsed::Event(event.into())
}

/// One Route 53 call both writes and deletes records, whose names may end in a dot.
fn record_changes(request: &Value) -> Option<(Value, Value)> {
    let mut changes = request["changeBatch"]["changes"].as_array()?.clone();
    for name in
        changes.iter_mut().filter_map(|change| change.pointer_mut("/resourceRecordSet/name"))
    {
        *name = name.as_str().unwrap_or_default().trim_end_matches('.').into();
    }
    let (removed, added): (Vec<_>, _) =
        changes.into_iter().partition(|it| it["action"] == "DELETE");
    Some((added.into(), removed.into()))
}

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

/// Some services report the failure in the response and leave `errorCode` out.
fn failed(record: &Value) -> bool {
    let response = &record["responseElements"];
    let errors = [&record["errorCode"], &record["errorMessage"], &response["errorCode"]];
    errors.into_iter().any(|error| text(error).is_some())
        || flag(&response["_return"]) == Some(false)
        || response["ConsoleLogin"] == "Failure"
        || ["dryRun", "DryRun"]
            .iter()
            .any(|key| flag(&record["requestParameters"][key]) == Some(true))
}

/// Lambda logs `UpdateFunctionConfiguration20150331v2`, and CloudFront once did likewise.
fn without_api_date(name: &str) -> &str {
    name.find("20").filter(|at| name.len() - at >= 8).map_or(name, |at| &name[..at])
}

/// Newer EC2 calls put all their parameters under one key, such as `ModifyVolumeRequest`.
fn unwrapped(mut value: Value, suffix: &str) -> Value {
    let only = value.as_object_mut().filter(|fields| fields.len() == 1);
    match only.and_then(|fields| fields.iter_mut().next()) {
        Some((key, inner)) if key.ends_with(suffix) && inner.is_object() => inner.take(),
        _ => value,
    }
}

fn caller(record: &Value) -> Caller {
    let identity = &record["userIdentity"];
    let context = &identity["sessionContext"];
    let kind = text(&identity["type"]).unwrap_or_default();
    let arn = text(&identity["arn"]);
    // The console's own sign-in service appears here for a person.
    let service = text(&identity["invokedBy"])
        .filter(|by| by.contains(".amazonaws.com") && !by.starts_with("signin."));
    let principal = owned(&context["sessionIssuer"]["arn"])
        .or_else(|| arn.map(|arn| role_of(arn).unwrap_or_else(|| arn.to_owned())))
        .or_else(|| {
            let others = [&identity["invokedBy"], &identity["onBehalfOf"]["userId"]];
            others
                .into_iter()
                .chain([&identity["principalId"], &identity["accountId"]])
                .find_map(owned)
        })
        .unwrap_or_else(|| "unknown".to_owned());

    let session_name =
        arn.filter(|arn| arn.contains(":sts:")).and_then(|arn| arn.rsplit('/').next());
    let name = match kind {
        "Root" => Some("root"),
        _ => text(&context["sourceIdentity"]).or(session_name).or(text(&identity["userName"])),
    };

    let from_console = flag(&record["sessionCredentialFromConsole"]) == Some(true);
    let agent = text(&record["userAgent"]).unwrap_or_default();
    let via = match (service, tool(agent)) {
        (Some("cloudformation.amazonaws.com"), _) => Via::CloudFormation,
        // CloudShell has the console's credentials, and any tool may run there.
        (None, tool @ (Via::Cli | Via::Terraform)) => tool,
        _ if from_console || identity["invokedBy"] == "signin.amazonaws.com" => Via::Console,
        (Some(_), _) => Via::Service,
        (None, tool) => tool,
    };

    let is_service_event = record["eventType"] == "AwsServiceEvent";
    let standing = if kind == "Root" {
        Standing::Root
    } else if kind == "AWSService"
        || principal.contains(":role/aws-service-role/")
        || (is_service_event && arn.is_none())
    {
        Standing::Platform
    } else if from_console {
        Standing::InPerson
    } else {
        Standing::Ordinary
    };
    let is_person = matches!(kind, "Root" | "IAMUser" | "IdentityCenterUser" | "SAMLUser")
        || principal.contains(":role/aws-reserved/sso.amazonaws.com/")
        || name.is_some_and(|name| name.contains('@'))
        || flag(&context["attributes"]["mfaAuthenticated"]) == Some(true)
        || via == Via::Console;
    let is_machine = session_name.is_some_and(|name| name.starts_with("i-0"))
        || context["webIdFederationData"]["federatedProvider"].is_string()
        || context["ec2RoleDelivery"].is_string();
    let origin = match standing {
        Standing::Platform if is_service_event => Origin::Provider,
        Standing::Platform => Origin::System,
        _ if via == Via::Service => Origin::System,
        _ if is_person => Origin::Human,
        _ if is_machine || matches!(via, Via::Sdk | Via::CloudFormation) => Origin::System,
        _ if via == Via::Cli => Origin::Human,
        _ => Origin::Unknown,
    };
    Caller {
        principal,
        aliases: Vec::new(),
        name: name.map(str::to_owned),
        via: if standing == Standing::Platform && via == Via::Unknown { Via::Service } else { via },
        origin,
        standing,
        source_ip: owned(&record["sourceIPAddress"]),
        session: owned(&context["attributes"]["creationDate"]),
    }
}

/// The role behind a session's ARN. That ARN lacks the role's path, so the issuer's is better.
fn role_of(session_arn: &str) -> Option<String> {
    let (account, rest) = session_arn.split_once(":assumed-role/")?;
    Some(format!("{}:role/{}", account.replacen(":sts:", ":iam:", 1), rest.split('/').next()?))
}
