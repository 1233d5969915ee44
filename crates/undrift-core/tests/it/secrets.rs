//! A changed secret is reported with its path, and with neither value.

use serde_json::{Value, json};
use undrift_core::schema::{Attribute, Block, Schema, Type};

use crate::case::{Case, path, recorded, render};
use crate::spelling::policy;

const HIDDEN: &str = "'(sensitive)' -> '(sensitive)'";

/// Also checks that no secret is in what would be stored.
#[track_caller]
fn check(case: &Case, changed: Value, expected: &str) {
    let found = case.compare(&case.with(changed));
    assert_eq!(render(&found), expected);
    assert!(!format!("{found:?}").contains("-secret"), "{found:#?}");
}

#[test]
fn any_one_source_makes_a_value_secret() {
    let thing =
        recorded("example_thing", json!({"word": "old-secret", "admin_password": "old-secret-2"}));
    let sensitive = Attribute { ty: Type::String, sensitive: true, ..Attribute::default() };
    let schema =
        Schema { version: 0, block: Block { attributes: [("word".to_owned(), sensitive)].into() } };
    let (word, hidden_word) = (json!({"word": "new-secret"}), format!("word: {HIDDEN}"));
    check(&Case { schema: Some(schema), ..thing.clone() }, word.clone(), &hidden_word);
    check(&Case { marks: vec![path("word")], ..thing.clone() }, word, &hidden_word);
    check(&thing, json!({"admin_password": "new-secret"}), &format!("admin_password: {HIDDEN}"));
    recorded("example_thing", json!({"word": "a"}))
        .drifts(json!({"word": "b"}), "word: 'a' -> 'b'");
}

#[test]
fn an_environment_variable_shows_its_key_and_not_its_value() {
    let variables = |token: &str| json!({"environment": [{"variables": {"API": token}}]});
    let function = recorded("aws_lambda_function", variables("old-secret"));
    check(&function, variables("new-secret"), &format!("environment[0].variables.API: {HIDDEN}"));
    let bare = recorded("aws_lambda_function", json!({"environment": []}));
    check(
        &bare,
        variables("new-secret"),
        "environment: null -> {'variables':{'API':'(sensitive)'}}",
    );

    let task = |value: &str| json!({"container_definitions": json!([{"name": "a", "environment": [{"name": "DB", "value": value}]}]).to_string()});
    let expected = format!("container_definitions[0].environment[0].value: {HIDDEN}");
    check(&recorded("aws_ecs_task_definition", task("old-secret")), task("new-secret"), &expected);
}

#[test]
fn the_keys_inside_a_secret_document_are_secret_too() {
    let version = |text: &str| json!({"secret_string": text});
    let case = recorded("aws_secretsmanager_secret_version", version(r#"{"key-secret": 1}"#));
    check(&case, version(r#"{"key-secret": 2}"#), &format!("secret_string: {HIDDEN}"));
    let empty = recorded("aws_secretsmanager_secret_version", version(""));
    check(&empty, version(r#"{"key-secret": 2}"#), "secret_string: '' -> '(sensitive)'");
}

#[test]
fn a_secret_is_followed_into_other_attributes_pairs_and_urls() {
    let case =
        recorded("example_thing", json!({"password": "the-secret", "note": "a", "setting": []}));
    check(&case, json!({"note": "it is the-secret"}), "note: 'a' -> '(sensitive)'");
    check(&case, json!({"note": "postgres://app:url-secret@db/app"}), "note: 'a' -> '(sensitive)'");
    for text in ["run --password=a-secret", "https://hooks.slack.com/services/T0/B0/a-secret"] {
        check(&case, json!({"note": text}), "note: 'a' -> '(sensitive)'");
    }
    let pair = json!({"setting": [{"name": "DB_PASSWORD", "value": "pair-secret"}]});
    check(&case, pair, "setting: null -> {'name':'DB_PASSWORD','value':'(sensitive)'}");
}

#[test]
fn reasons_do_not_quote_a_secret_policy() {
    let allow = |resource: &str| json!({"policy": policy(json!({"Effect": "Allow", "Action": "s3:*", "Resource": resource}))});
    let case =
        Case { marks: vec![path("policy")], ..recorded("aws_iam_policy", allow("old-secret")) };
    check(&case, allow("new-secret"), &format!("policy: {HIDDEN}"));
}
