//! Records that lead a simple match to the wrong person.

use undrift_core::actor::{Certainty, MAX_TEXT, Via};
use undrift_core::finding::Origin;
use undrift_lab::audit::{activity_log, cloud_audit};

use super::*;

#[tokio::test]
async fn a_call_that_changed_nothing_here_is_no_cause() {
    let with = |pointer: &str, value: Value| {
        let mut record = opening(Caller::Cli(BYSTANDER), 50);
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        record.pointer_mut(parent).unwrap()[key] = value;
        record
    };
    let mut mention = with("/requestParameters/groupId", json!("sg-2"));
    mention["requestParameters"]["ipPermissions"]["items"][0]["groups"] =
        json!({"items": [{"groupId": "sg-1"}]});
    for record in [
        mention,
        with("/errorCode", json!("Client.DryRunOperation")),
        with("/responseElements", json!({"_return": false})),
        with("/awsRegion", json!("eu-west-1")),
        with("/recipientAccountId", json!("999999999999")),
        with("/eventName", json!("RunInstances")),
    ] {
        assert_eq!(actors(&open_port(), std::slice::from_ref(&record)).await, [], "{record}");
    }
    assert_eq!(named(&open_port(), &[with("/readOnly", Value::Null)]).await, [BYSTANDER]);
}

#[tokio::test]
async fn a_change_that_was_undone_is_no_cause() {
    let earlier = opening(Caller::Cli(BYSTANDER), 10);
    let request = permission("sg-1", 5432, "0.0.0.0/0");
    let undoing = cloudtrail(Caller::Pipeline, at(20), "ec2:RevokeSecurityGroupIngress", request);
    let records = [earlier, undoing, opening(Caller::Cli(CULPRIT), 30)];
    assert_eq!(named(&open_port(), &records).await, [CULPRIT]);
    assert_eq!(actors(&open_port(), &records[..2]).await, []);
    assert_eq!(actors(&Question { since: Some(at(15)), ..open_port() }, &records[..1]).await, []);
}

#[tokio::test]
async fn the_pipeline_is_a_cause_only_where_it_wrote_the_drifted_value() {
    let secret = changed(
        "aws_ssm_parameter",
        json!({"id": "/key"}),
        "value",
        json!("(sensitive)"),
        json!("(sensitive)"),
    );
    for caller in [Caller::Pipeline, Caller::Terraform(BYSTANDER)] {
        let apply = cloudtrail(caller, at(1), "ssm:PutParameter", json!({"name": "/key"}));
        assert_eq!(actors(&secret, &[apply]).await, []);
    }
    assert_eq!(
        actors(&open_port(), &[opening(Caller::Pipeline, 1)]).await[0].origin,
        Origin::Pipeline
    );
}

#[tokio::test]
async fn whoever_sends_a_value_again_did_not_change_it() {
    let id = format!("{GROUP}/providers/Microsoft.Storage/storageAccounts/a");
    let question = changed(
        "azurerm_storage_account",
        json!({"id": id}),
        "access_tier",
        json!("Hot"),
        json!("Cool"),
    );
    let put = |who, minutes, body: &Value| {
        activity_log(
            Caller::Cli(who),
            at(minutes),
            "Microsoft.Storage/storageAccounts/write",
            &id,
            body,
        )
    };
    let body = json!({"properties": {"accessTier": "Cool"}});
    assert_eq!(
        named(&question, &[put(CULPRIT, 1, &body), put(BYSTANDER, 2, &body)].concat()).await,
        [CULPRIT]
    );

    let unlogged = [put(CULPRIT, 1, &Value::Null), put(BYSTANDER, 2, &Value::Null)];
    assert_eq!(actors(&question, &unlogged[0]).await[0].confidence, Certainty::Low);
    assert_eq!(actors(&question, &unlogged.concat()).await, []);
    assert_eq!(actors(&question, &put(CULPRIT, 1, &body)[..1]).await, [], "it only started");
}

#[tokio::test]
async fn a_policy_delta_tells_one_grant_from_another() {
    let grant = |who, minutes, action, member| {
        let call = "storage:storage.setIamPermissions";
        let mut entry =
            cloud_audit(Caller::Cli(who), at(minutes), call, "projects/_/buckets/b", Value::Null)
                .remove(0);
        let delta = json!({"action": action, "role": "roles/viewer", "member": member});
        entry["protoPayload"]["serviceData"] = json!({"policyDelta": {"bindingDeltas": [delta]}});
        entry
    };
    let records = [
        grant(CULPRIT, 1, "ADD", "allUsers"),
        grant(BYSTANDER, 2, "REMOVE", "group:g@example.com"),
    ];
    let binding = json!({"role": "roles/viewer", "members": ["allUsers"]});
    let added = changed(
        "google_storage_bucket",
        json!({"name": "b"}),
        "iam_bindings roles/viewer allUsers",
        Value::Null,
        binding,
    );
    assert_eq!(named(&added, &records).await, [CULPRIT]);
    let member = json!({"id": "b/b/roles/viewer/g", "bucket": "b/b", "role": "roles/viewer", "member": "group:g@example.com"});
    assert_eq!(
        named(&deleted("google_storage_bucket_iam_member", member), &records).await,
        [BYSTANDER]
    );
}

#[tokio::test]
async fn each_change_of_a_finding_has_its_own_author() {
    let arn = "arn:aws:lambda:us-east-1:123456789012:function:f";
    let question = changed(
        "aws_lambda_function",
        json!({"arn": arn}),
        "tags",
        json!({}),
        json!({"a": "x", "b": "y"}),
    );
    let tag = |who, minutes, tags: Value| {
        cloudtrail(
            Caller::Cli(who),
            at(minutes),
            "lambda:TagResource20170331v2",
            json!({"resource": arn, "tags": tags}),
        )
    };
    let records = [tag(BYSTANDER, 1, json!({"a": "x"})), tag(CULPRIT, 2, json!({"b": "y"}))];
    assert_eq!(named(&question, &records).await, [CULPRIT, BYSTANDER]);
}

#[tokio::test]
async fn the_maker_of_a_resource_is_found_from_the_response() {
    let mut made = cloudtrail(
        Caller::Cli(CULPRIT),
        at(1),
        "ec2:CreateSecurityGroup",
        json!({"groupName": "temp"}),
    );
    made["responseElements"] = json!({"groupId": "sg-1"});
    let question = Question::about("aws_security_group", &json!({"id": "sg-1"}), at(100));
    assert_eq!(named(&question, &[made, opening(Caller::Cli(BYSTANDER), 2)]).await, [CULPRIT]);
}

#[tokio::test]
async fn callers_and_tools_are_told_apart() {
    let as_identity = |identity: Value| {
        let mut record = opening(Caller::Cli(CULPRIT), 1);
        (record["userIdentity"], record["userAgent"]) = (identity, json!("AWS Internal"));
        record
    };
    let role = |arn: &str, by: &str| json!({"type": "AssumedRole", "invokedBy": by, "sessionContext": {"sessionIssuer": {"arn": arn}}});
    let linked =
        "arn:aws:iam::1:role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS";
    let mut chained = opening(Caller::Pipeline, 1);
    chained["userIdentity"]["sessionContext"]["sourceIdentity"] = CULPRIT.into();
    chained["sessionCredentialFromConsole"] = "true".into();
    for (record, label, via, origin) in [
        (opening(Caller::Console(CULPRIT), 1), CULPRIT, Via::Console, Origin::Human),
        (opening(Caller::Cli(CULPRIT), 1), CULPRIT, Via::Cli, Origin::Human),
        (opening(Caller::Terraform(CULPRIT), 1), CULPRIT, Via::Terraform, Origin::Human),
        (chained, CULPRIT, Via::Terraform, Origin::Human),
        (
            as_identity(
                json!({"type": "IAMUser", "userName": "ops", "invokedBy": "signin.amazonaws.com"}),
            ),
            "ops",
            Via::Console,
            Origin::Human,
        ),
        (as_identity(role(linked, "eks.amazonaws.com")), linked, Via::Service, Origin::System),
        (
            as_identity(role("stack", "cloudformation.amazonaws.com")),
            "stack",
            Via::CloudFormation,
            Origin::System,
        ),
        (as_identity(Value::Null), "unknown", Via::Unknown, Origin::Unknown),
    ] {
        let actor = actors(&open_port(), &[record]).await.remove(0);
        assert_eq!(
            (actor.label(), actor.via, actor.origin, actor.confidence),
            (label, via, origin, Certainty::High)
        );
    }
}

#[tokio::test]
async fn an_actor_holds_no_parameter_key_or_control_character() {
    let name = format!("\u{1b}[2J{}", "x".repeat(5000));
    let actor = actors(&open_port(), &[opening(Caller::Cli(&name), 1)]).await.remove(0);
    let stored = serde_json::to_string(&actor).unwrap();
    assert!(["u001b", "0.0.0.0/0", "ASIA"].iter().all(|text| !stored.contains(text)), "{stored}");
    assert_eq!(actor.label().chars().count(), MAX_TEXT);
    assert_eq!(serde_json::from_str::<Actor>(&stored).unwrap(), actor);
}
