//! The same value in another spelling stays quiet, and its near twin does not.

use serde_json::{Value, json};
use undrift_core::schema::{Attribute, Block, Schema, Type};

use crate::case::{Case, recorded};

pub(crate) fn policy(statements: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

#[test]
fn null_and_empty_are_equal_at_any_depth() {
    recorded("aws_ssm_parameter", json!({"tags": null}))
        .quiet(json!({"tags": {}}), "empty-value")
        .drifts(json!({"tags": {"owner": "x"}}), "tags.owner: null -> 'x'")
        .drifts(json!({"tags": {"flag": ""}}), "tags.flag: null -> ''");
    recorded("example_app", json!({"identity": [{"identity_ids": null, "type": "A"}]}))
        .quiet(json!({"identity": [{"identity_ids": [], "type": "A"}]}), "empty-value")
        .drifts(
            json!({"identity": [{"identity_ids": ["i"], "type": "A"}]}),
            "identity[0].identity_ids: null -> 'i'",
        );
}

#[test]
fn false_and_zero_are_values_unless_the_provider_cannot_tell() {
    let case = recorded("example_thing", json!({"id": "a", "on": null, "count": 0}));
    case.drifts(json!({"on": false}), "on: null -> false")
        .drifts(json!({"count": null}), "count: 0 -> null");

    let id = Attribute { ty: Type::String, optional: true, computed: true, ..Attribute::default() };
    let block = Block { attributes: [("id".to_owned(), id)].into() };
    Case { schema: Some(Schema { version: 0, block }), ..case }
        .quiet(json!({"on": false}), "unset-zero")
        .drifts(json!({"on": true}), "on: null -> true");
}

#[test]
fn a_set_has_no_order_but_a_list_has() {
    let of = |ty: fn(Box<Type>) -> Type| Attribute {
        ty: ty(Box::new(Type::String)),
        ..Attribute::default()
    };
    let block = Block {
        attributes: [("set".to_owned(), of(Type::Set)), ("list".to_owned(), of(Type::List))].into(),
    };
    let both = json!({"set": ["a", "b"], "list": ["a", "b"]});
    Case { schema: Some(Schema { version: 0, block }), ..recorded("example_thing", both) }
        .quiet(json!({"set": ["b", "a"]}), "set-order")
        .drifts(json!({"set": ["c", "b", "a"]}), "set: null -> 'c'")
        .drifts(json!({"list": ["b", "a"]}), "list: ['a','b'] -> ['b','a']");
}

#[test]
fn principals_may_come_back_in_any_order_and_only_a_new_one_is_shown() {
    let trust = |accounts: &[&str]| {
        let arns: Vec<_> = accounts.iter().map(|id| format!("arn:aws:iam::{id}:role/r")).collect();
        json!({"assume_role_policy": policy(json!([{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": arns}}]))})
    };
    recorded("aws_iam_role", trust(&["1", "2"]))
        .quiet(trust(&["2", "1"]), "policy-spelling")
        .drifts(
            trust(&["3", "2", "1"]),
            "assume_role_policy.Statement[0].Principal.AWS: null -> 'arn:aws:iam::3:role/r'",
        );
}

#[test]
fn a_policy_means_the_same_however_it_is_written() {
    let topic = |principal: Value, action: Value, secure: Value| {
        let condition = json!({"Bool": {"aws:SecureTransport": secure}});
        json!({"policy": policy(json!({"Effect": "Allow", "Principal": {"AWS": principal}, "Action": action, "Condition": condition}))})
    };
    let case = recorded(
        "aws_sns_topic_policy",
        topic(json!("111122223333"), json!(["sns:Publish"]), json!(true)),
    );
    case.quiet(
        topic(json!(["arn:aws:iam::111122223333:root"]), json!("SNS:Publish"), json!("true")),
        "policy-spelling",
    )
    .drifts(
        topic(json!("111122224444"), json!("sns:Publish"), json!(true)),
        "policy.Statement[0].Principal.AWS: 'arn:aws:iam::111122223333:root' -> null; \
         policy.Statement[0].Principal.AWS: null -> 'arn:aws:iam::111122224444:root'",
    );

    let allow = |action: Value| json!({"Effect": "Allow", "Action": action, "Resource": "*"});
    recorded("aws_iam_policy", json!({"policy": policy(json!([allow(json!(["a:B", "a:C"]))]))}))
        .quiet(
            json!({"policy": policy(json!([allow(json!("a:C")), allow(json!("a:B"))]))}),
            "policy-spelling",
        );
}

#[test]
fn containers_may_be_reordered_but_their_commands_may_not() {
    let task = |containers: Value| json!({"container_definitions": containers.to_string()});
    let env = |names: [&str; 2]| names.map(|name| json!({"name": name, "value": "v"}));
    let web = json!({"name": "web", "command": ["a", "b"], "environment": env(["B", "A"]), "portMappings": [{"containerPort": 80}]});
    let case = recorded("aws_ecs_task_definition", task(json!([web, {"name": "log"}])));
    let answer = |command: [&str; 2]| {
        let ports = json!([{"containerPort": 80, "protocol": "tcp"}]);
        task(json!([
            {"name": "log", "volumesFrom": []},
            {"name": "web", "command": command, "environment": env(["A", "B"]), "portMappings": ports},
        ]))
    };
    assert!(case.compare(&answer(["a", "b"])).differences.is_empty());
    case.drifts(answer(["b", "a"]), "container_definitions[1].command: ['a','b'] -> ['b','a']");
}

#[test]
fn embedded_json_is_parsed_and_compared_exactly() {
    recorded("example_rule", json!({"pattern": r#"{"a": [1, 2], "b": {}}"#}))
        .quiet(json!({"pattern": r#"{"b":{},"a":[1.0,2]}"#}), "json-spelling")
        .drifts(json!({"pattern": r#"{"a":[1,2]}"#}), "pattern.b: {} -> null");
}

#[test]
fn azure_ids_ignore_case_but_tags_do_not() {
    let id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Insights/components/c";
    recorded("azurerm_example", json!({"target_id": id, "tags": {"env": "Prod"}}))
        .quiet(json!({"target_id": id.to_lowercase()}), "azure-id-case")
        .drifts(json!({"tags": {"env": "prod"}}), "tags.env: 'Prod' -> 'prod'");
}

#[test]
fn default_tags_are_no_drift_and_a_changed_tag_is_one_finding() {
    let both = |tags: Value| json!({"tags": tags, "tags_all": tags});
    let case = recorded("aws_vpc", json!({"tags": {}, "tags_all": {"Env": "dev"}}));
    case.quiet(both(json!({"Env": "dev"})), "default-tags")
        .drifts(
            both(json!({"Env": "prod", "x": "1"})),
            "tags.Env: 'dev' -> 'prod'; tags.x: null -> '1'",
        )
        .drifts(both(json!({})), "tags.Env: 'dev' -> null");
    case.ignoring("tags_all.Env").quiet(both(json!({"Env": "prod"})), "ignore_changes");
}

#[test]
fn statements_in_another_language_than_iams_are_compared_as_json() {
    let protect = |operation: &str| json!({"policy": json!({"Statement": [{"Sid": "a", "Operation": {operation: {}}}]}).to_string()});
    let found = recorded("aws_sns_topic_data_protection_policy", protect("Deny"))
        .compare(&protect("Audit"));
    assert_eq!(found.differences.len(), 1, "{found:#?}");
}
