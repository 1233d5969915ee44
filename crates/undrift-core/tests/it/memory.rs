//! Drift that an apply has copied into state stays, until live goes back or code declares it.

use serde_json::{Value, json};
use undrift_core::compare::{self, Settlement};
use undrift_core::finding::Origin;

use crate::case::{Case, KEY, recorded};
use crate::children::{group, rule};

/// The case after a scan has seen `changed`, and a refresh has then copied it into state.
fn absorbed(case: &Case, changed: Value) -> Case {
    let live = case.with(changed);
    let stored = serde_json::to_string(
        &case.compare(&live).differences.into_iter().map(|it| it.expectation).collect::<Vec<_>>(),
    )
    .unwrap();
    assert!(!stored.contains("-secret"), "{stored}");
    Case { recorded: live, open: serde_json::from_str(&stored).unwrap(), ..case.clone() }
}

#[track_caller]
fn settles(case: &Case, changed: Value, settlement: Settlement) {
    let found = case.compare(&case.with(changed));
    assert!(found.differences.is_empty(), "{found:#?}");
    assert_eq!(found.settled.iter().map(|(_, how)| *how).collect::<Vec<_>>(), [settlement]);
}

#[test]
fn an_attribute_stays_until_it_is_reverted_codified_or_ignored() {
    let days = |days: u8| json!({"retention_in_days": days});
    let case = absorbed(&recorded("aws_cloudwatch_log_group", days(30)).code(days(30)), days(1));
    case.drifts(json!({}), "absorbed retention_in_days: 30 -> 1")
        .drifts(days(3), "retention_in_days: 30 -> 3");
    settles(&case, days(30), Settlement::Reverted);
    settles(&case.clone().code(days(1)), json!({}), Settlement::Codified);
    settles(&case.clone().code(json!({})), json!({}), Settlement::Codified);
    settles(&case.clone().ignoring("retention_in_days"), json!({}), Settlement::Ignored);
    // A deploy has set a third value.
    settles(&Case { recorded: days(90), code: None, ..case }, json!({}), Settlement::Codified);
}

#[test]
fn a_deploy_of_one_tag_leaves_another_absorbed() {
    let tags = |tags: Value| json!({"tags": tags, "tags_all": tags});
    let case = recorded("aws_vpc", tags(json!({"a": "1"}))).code(json!({"tags": {"a": "1"}}));
    let case = absorbed(&case, tags(json!({"a": "1", "x": "hand"})));
    let deployed = Case { recorded: tags(json!({"a": "2", "x": "hand"})), ..case }
        .code(json!({"tags": {"a": "2"}}));
    deployed.drifts(json!({}), "absorbed tags.x: null -> 'hand'");
    settles(&deployed, tags(json!({"a": "2"})), Settlement::Reverted);
}

#[test]
fn a_secret_is_remembered_by_its_hash() {
    let value = |text: &str| json!({"value": text});
    let case = absorbed(&recorded("aws_ssm_parameter", value("old-secret")), value("new-secret"));
    case.drifts(json!({}), "absorbed value: '(sensitive)' -> '(sensitive)'");
    settles(&case, value("old-secret"), Settlement::Reverted);
}

#[test]
fn extra_and_missing_rules_are_remembered_without_code() {
    let (web, ssh) = (rule(443, &["0.0.0.0/0"]), rule(22, &["0.0.0.0/0"]));
    for live in [json!([web, ssh]), json!([])] {
        let case = absorbed(&group(json!([web])), json!({"ingress": live}));
        let found = case.compare(&case.recorded).differences;
        assert_eq!(found.iter().map(|it| it.absorbed).collect::<Vec<_>>(), [true]);
        settles(&case, json!({"ingress": [web]}), Settlement::Reverted);
        settles(&case.code(json!({"ingress": live})), json!({}), Settlement::Codified);
    }
}

#[test]
fn a_version_that_moved_between_runs_is_reported_unless_the_code_moved_too() {
    let database = |version: &str| {
        recorded("aws_db_instance", json!({"engine_version_actual": version}))
            .code(json!({"engine_version": "15"}))
    };
    let before = database("15.4");
    let baseline =
        Some(before.view(&before.recorded, |resource, _| compare::baseline(resource, KEY)));
    let after = Case { baseline, ..database("15.7") };
    after.drifts(json!({}), "absorbed engine_version_actual: '15.4' -> '15.7'");
    assert_eq!(after.compare(&after.recorded).differences[0].origin, Origin::Provider);
    after.code(json!({"engine_version": "15.7"})).drifts(json!({}), "");
}

#[test]
fn a_change_made_and_absorbed_between_runs_shows_against_code_that_was_applied() {
    for (type_name, code, changed) in [
        (
            "aws_db_instance",
            json!({"publicly_accessible": false}),
            json!({"publicly_accessible": true}),
        ),
        (
            "aws_instance",
            json!({"metadata_options": [{"http_tokens": "required"}]}),
            json!({"metadata_options": [{"http_tokens": "optional"}]}),
        ),
        (
            "aws_security_group",
            json!({"ingress": [rule(22, &["10.0.0.0/16"])]}),
            json!({"ingress": [rule(22, &["10.0.0.0/8"])]}),
        ),
    ] {
        let later = |earlier: &Value, code_now: &Value| {
            let before = recorded(type_name, earlier.clone()).code(code.clone());
            let baseline =
                Some(before.view(earlier, |resource, _| compare::baseline(resource, KEY)));
            Case { baseline, ..recorded(type_name, changed.clone()) }
                .code(code_now.clone())
                .compare(&changed)
                .differences
        };
        let found = later(&code, &code);
        assert!(!found.is_empty() && found.iter().all(|it| it.absorbed), "{type_name}: {found:#?}");
        // A deploy of new code, and code that was never applied.
        assert!(
            later(&code, &changed).is_empty() && later(&changed, &code).is_empty(),
            "{type_name}"
        );
    }
}
