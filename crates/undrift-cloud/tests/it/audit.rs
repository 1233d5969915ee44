//! Writes outside the pipeline.

use undrift_cloud::{OutOfBand, Window, audit};
use undrift_core::finding::Severity;
use undrift_lab::audit::{activity_log, cloud_audit, denied};

use super::*;

async fn writes(records: &[Value], since: i64, identities: &Identities) -> Vec<OutOfBand> {
    let (_file, sources) = log_of(json!(records).to_string());
    let found =
        audit(&Window { since: Some(at(since)), until: at(100) }, &sources, identities).await;
    assert_eq!(found.problems, []);
    found.writes
}

fn as_role(arn: &str, mut record: Value) -> Value {
    record["userIdentity"]["sessionContext"]["sessionIssuer"]["arn"] = arn.into();
    record
}

#[tokio::test]
async fn only_a_whole_identity_is_excused_and_root_never() {
    let root = "arn:aws:iam::123456789012:root";
    let mut allowed = identities();
    allowed.services = vec![root.into(), "deploy".into(), "GitHubActions".into()];
    let mut by_root = opening(Caller::Pipeline, 1);
    by_root["userIdentity"] =
        json!({"type": "Root", "arn": root, "invokedBy": "autoscaling.amazonaws.com"});
    let mut in_console = opening(Caller::Pipeline, 1);
    in_console["sessionCredentialFromConsole"] = "true".into();
    let mut nameless = opening(Caller::Pipeline, 1);
    nameless["userIdentity"] = json!({"type": "AWSAccount", "accountId": "999999999999"});
    let topic = "projects/lab-project/topics/t";
    let mut impersonated =
        cloud_audit(Caller::Pipeline, at(1), "pubsub:DeleteTopic", topic, Value::Null).remove(0);
    let chain = json!([{"firstPartyPrincipal": {"principalEmail": CULPRIT}}]);
    impersonated["protoPayload"]["authenticationInfo"]["serviceAccountDelegationInfo"] = chain;
    for record in [
        as_role(&format!("{}-anything", PIPELINES[0]), opening(Caller::Pipeline, 1)),
        as_role("arn:aws:iam::999999999999:role/ci/deploy", opening(Caller::Pipeline, 1)),
        by_root,
        in_console,
        nameless,
        impersonated,
    ] {
        assert_eq!(writes(std::slice::from_ref(&record), 0, &allowed).await.len(), 1, "{record}");
    }
}

#[tokio::test]
async fn pipelines_reads_failures_and_other_times_are_not_listed() {
    let (person, firewall) = (Caller::Cli(CULPRIT), "projects/lab-project/global/firewalls/db");
    let google = |caller| {
        cloud_audit(caller, at(1), "compute:v1.compute.firewalls.delete", firewall, Value::Null)
    };
    let azure = |caller, operation| activity_log(caller, at(1), operation, GROUP, &Value::Null);
    let records = [
        vec![opening(Caller::Pipeline, 1), opening(person, -5), opening(person, 500)],
        ["ec2:DescribeVpcs", "signin:ConsoleLogin", "logs:StartQuery"]
            .map(|call| cloudtrail(person, at(1), call, json!({})))
            .into(),
        denied(vec![opening(person, 1)]),
        google(Caller::Pipeline),
        denied(google(person)),
        azure(Caller::Pipeline, "Microsoft.Web/sites/write"),
        denied(azure(person, "Microsoft.Web/sites/write")),
        azure(person, "Microsoft.Storage/storageAccounts/listKeys/action"),
    ];
    assert_eq!(writes(&records.concat(), 0, &identities()).await, []);
}

#[tokio::test]
async fn writes_are_grouped_rated_and_keyed() {
    let person = Caller::Console(CULPRIT);
    let call = |minutes, name, request| cloudtrail(person, at(minutes), name, request);
    let tags = json!({"resourcesSet": {"items": [{"resourceId": "sg-1"}]}, "tagSet": {"items": [{"key": "a"}]}});
    let (opened, vault) =
        (opening(person, 20), format!("{GROUP}/providers/Microsoft.KeyVault/vaults/v"));
    let mut records = vec![
        call(10, "ec2:CreateTags", tags),
        opened.clone(),
        opened,
        call(
            30,
            "iam:AttachRolePolicy",
            json!({"roleName": "app", "policyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}),
        ),
        call(40, "logs:PutRetentionPolicy", json!({"logGroupName": "/app"})),
    ];
    records.extend(activity_log(
        person,
        at(50),
        "Microsoft.KeyVault/vaults/delete",
        &vault,
        &Value::Null,
    ));
    let found = writes(&records, 0, &identities()).await;
    let summary: Vec<_> =
        found.iter().map(|it| (it.severity, it.resources.join(" "), it.writes)).collect();
    let expected = [
        (Severity::Critical, "sg-1".to_owned(), 2),
        (Severity::High, "app".to_owned(), 1),
        (Severity::Medium, vault.to_lowercase(), 1),
        (Severity::Low, "/app".to_owned(), 1),
    ];
    assert_eq!(summary, expected);
    assert_eq!(found[0].reasons[0], "a security group was opened to the world");
    assert_eq!(writes(&records, 15, &identities()).await[0].key, found[0].key);
}

#[tokio::test]
async fn a_break_glass_session_is_one_entry_even_if_it_only_read() {
    let role = "arn:aws:iam::123456789012:role/break-glass";
    let allowed = Identities {
        pipelines: vec![role.into()],
        services: vec![],
        break_glass: vec![role.into()],
    };
    let call = |minutes, name, request| {
        as_role(role, cloudtrail(Caller::Cli(CULPRIT), at(minutes), name, request))
    };
    let records = [
        call(5, "logs:DeleteLogGroup", json!({"logGroupName": "/app"})),
        call(6, "ecr:DeleteRepository", json!({"repositoryName": "app"})),
        call(70, "ec2:DescribeVpcs", json!({})),
    ];
    let found = writes(&records, 0, &allowed).await;
    let summary: Vec<_> =
        found.iter().map(|it| (it.severity, it.resources.len(), it.review_due)).collect();
    assert_eq!(
        summary,
        [(Severity::High, 2, Some(at(48 * 60))), (Severity::High, 0, Some(at(49 * 60)))]
    );
}
