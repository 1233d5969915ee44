//! The three audit APIs, against the lab's fake.

use undrift_cloud::{ApiTarget, Attribution};
use undrift_core::gap::GapCode;
use undrift_lab::audit::{AuditApi, activity_log, cloud_audit};

use super::*;

/// A finding in one cloud, and a log whose oldest call is its cause.
fn case(cloud: &str) -> (Question, AuditApi) {
    let (culprit, bystander) = (Caller::Cli(CULPRIT), Caller::Cli(BYSTANDER));
    let (question, records) = match cloud {
        "aws" => {
            let other = |minutes| cloudtrail(bystander, at(minutes), "ec2:CreateVpc", json!({}));
            (open_port(), vec![opening(culprit, 1), other(2), other(3), other(4)])
        }
        "google" => {
            let id = "projects/lab-project/global/firewalls/db";
            let call = |who, minutes, id| {
                cloud_audit(
                    who,
                    at(minutes),
                    "compute:v1.compute.firewalls.delete",
                    id,
                    Value::Null,
                )
            };
            (
                deleted("google_compute_firewall", json!({"id": id})),
                [call(culprit, 1, id), call(bystander, 2, "x")].concat(),
            )
        }
        _ => {
            let operation = "Microsoft.Resources/subscriptions/resourceGroups/delete";
            let call = |who, minutes, id: &str| {
                activity_log(who, at(minutes), operation, id, &Value::Null)
            };
            let records = [call(culprit, 1, GROUP), call(bystander, 2, &format!("{GROUP}2"))];
            (deleted("azurerm_resource_group", json!({"id": GROUP})), records.concat())
        }
    };
    (question, AuditApi::start(records, 3).unwrap())
}

/// Asks as a scan does, with a target for each finding.
async fn ask(api: &AuditApi, questions: &[Question]) -> Attribution {
    let target = |question: &Question| {
        let scope = question.scope.clone();
        ApiTarget {
            cloud: scope.cloud,
            account: scope.account,
            region: scope.region,
            env: api.environment(),
            ..ApiTarget::default()
        }
    };
    let sources = Sources { apis: questions.iter().map(target).collect(), ..Sources::default() };
    attribute(questions, &sources, &identities()).await
}

async fn in_each_cloud(check: impl AsyncFn(Question, AuditApi)) {
    let checks = ["aws", "google", "azurerm"].map(case).map(|(question, api)| check(question, api));
    futures::future::join_all(checks).await;
}

#[tokio::test]
async fn one_search_goes_through_empty_pages_and_throttling() {
    in_each_cloud(async |question, api| {
        // More than the HTTP client's own retries.
        api.throttle(2, 6);
        let found = ask(&api, &vec![question; 20]).await;
        assert_eq!(found.problems, []);
        assert!(
            found.actors.iter().all(|actors| actors.len() == 1 && actors[0].label() == CULPRIT)
        );
        assert_eq!(api.searches().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_denial_or_endless_throttling_is_a_problem() {
    in_each_cloud(async |question, api| {
        let questions = [question];
        api.deny();
        let denied = ask(&api, &questions).await;
        api.throttle(0, 100);
        for (found, code) in
            [(denied, GapCode::AccessDenied), (ask(&api, &questions).await, GapCode::Throttled)]
        {
            assert_eq!(found.problems.iter().map(|it| it.code).collect::<Vec<_>>(), [code]);
            assert_eq!(found.actors, [[]]);
        }
    })
    .await;
}

#[tokio::test]
async fn global_services_are_looked_up_in_us_east_1() {
    let record =
        cloudtrail(Caller::Cli(CULPRIT), at(1), "iam:DeleteRole", json!({"roleName": "app"}));
    let api = AuditApi::start(vec![record], 50).unwrap();
    let mut questions = [open_port(), deleted("aws_iam_role", json!({"id": "app"}))];
    questions.iter_mut().for_each(|question| question.scope.region = Some("eu-west-1".into()));

    assert_eq!(ask(&api, &questions[..1]).await.problems, []);
    assert_eq!(api.searches(), ["eu-west-1"]);
    assert_eq!(ask(&api, &questions).await.actors[1][0].label(), CULPRIT);
    assert_eq!(api.searches(), ["eu-west-1", "eu-west-1", "us-east-1"]);
}

#[tokio::test]
async fn a_window_older_than_the_log_is_read_as_far_as_it_goes() {
    let (question, api) = case("azurerm");
    let found = ask(&api, &[Question { since: Some(at(-200 * 24 * 60)), ..question }]).await;
    assert_eq!(
        (found.actors[0][0].label(), found.problems[0].code),
        (CULPRIT, GapCode::NotObservable)
    );
}
