use serde_json::json;

use super::*;

fn entry(name: &str, rest: Value) -> Value {
    let mut entry = json!({
        "mode": "managed", "type": "aws_vpc", "name": name,
        "provider_name": "registry.opentofu.org/hashicorp/aws",
    });
    entry.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    entry
}

fn recorded(name: &str, values: Value) -> Value {
    entry(name, json!({"values": values}))
}

fn change(name: &str, action: &str, before: Value, after: Value) -> Value {
    entry(name, json!({"change": {"actions": [action], "before": before, "after": after}}))
}

fn plan(prior: Value, mut rest: Value) -> Plan {
    rest["format_version"] = "1.2".into();
    rest["planned_values"] = json!({});
    rest["prior_state"] = json!({"values": {"root_module": {"resources": prior}}});
    parse(rest.to_string().as_bytes(), "plan.json").unwrap()
}

#[test]
fn recorded_values_come_from_the_drift_and_live_ones_from_the_prior_state() {
    let (old, new) = (json!({"v": 1}), json!({"v": 2}));
    let plan = plan(
        json!([recorded("changed", new.clone()), recorded("same", old.clone())]),
        json!({
            "resource_drift": [
                change("changed", "update", old.clone(), new.clone()),
                change("gone", "delete", old.clone(), Value::Null),
            ],
            "resource_changes": [
                change("changed", "update", new.clone(), old.clone()),
                change("gone", "create", Value::Null, old.clone()),
                change("new", "create", Value::Null, old.clone()),
                change("same", "no-op", old.clone(), old.clone()),
            ],
        }),
    );
    let seen: Vec<_> = (plan.resources.iter())
        .map(|r| {
            (&r.instance.attributes, r.live.as_ref(), &*r.planned.as_ref().unwrap().actions[0])
        })
        .collect();
    assert_eq!(
        seen,
        [(&old, Some(&new), "update"), (&old, None, "create"), (&old, Some(&old), "no-op")]
    );
    let created: Vec<_> = plan.creates.iter().map(|(address, _)| address.to_string()).collect();
    assert_eq!(created, ["aws_vpc.new"]);
    assert!(plan.complete && !plan.refresh_only);
}

#[test]
fn marks_are_united_and_only_true_marks() {
    let drift = entry(
        "a",
        json!({"change": {
            "actions": ["update"], "before": {}, "after": {},
            "before_sensitive": {"old": true, "tags": {}}, "after_sensitive": {"list": [false, true]},
        }}),
    );
    let prior = entry("a", json!({"sensitive_values": {"key": true, "old": true}}));
    let plan = plan(json!([prior]), json!({"resource_drift": [drift]}));
    let marks: Vec<_> =
        plan.resources[0].instance.sensitive.iter().map(|p| p.to_string()).collect();
    assert_eq!(marks, ["key", "list[1]", "old"]);
    assert!(plan.refresh_only && plan.complete);
}

#[test]
fn an_import_is_not_recorded_yet() {
    let mut import = change("a", "no-op", json!({}), json!({}));
    import["change"]["importing"] = json!({"id": "vpc-1"});
    let plan = plan(json!([recorded("a", json!({}))]), json!({"resource_changes": [import]}));
    assert!(plan.resources.is_empty() && plan.creates[0].1.importing);
}

#[test]
fn a_plan_that_passed_over_a_resource_is_incomplete() {
    let prior = json!([recorded("a", json!({})), recorded("b", json!({}))]);
    let no_op = change("a", "no-op", json!({}), json!({}));
    let mut deferred = no_op.clone();
    deferred["module_address"] = "module.app[*]".into();
    for rest in [
        json!({"resource_changes": [no_op]}),
        json!({"errored": true}),
        json!({"complete": false}),
        json!({"deferred_changes": [{"resource_change": deferred}]}),
    ] {
        assert!(!plan(prior.clone(), rest).complete);
    }
}

#[test]
fn the_configuration_gives_constants_and_the_provider_alias() {
    let block = entry(
        "a",
        json!({"provider_config_key": "aws.west", "expressions": {
            "cidr": {"constant_value": "10.0.0.0/16"},
            "name": {"references": ["var.name"]},
            "rule": [{"port": {"constant_value": 22}}],
            "timeouts": {"create": {"constant_value": "5m"}},
        }}),
    );
    let plan = plan(
        json!([recorded("a", json!({})), recorded("orphan", json!({}))]),
        json!({"configuration": {
            "provider_config": {"aws.west": {"name": "aws", "alias": "west"}},
            "root_module": {"resources": [block]},
        }}),
    );
    let configured = plan.resources[0].configured.as_ref().unwrap();
    assert_eq!(configured.field("cidr").known().unwrap(), "10.0.0.0/16");
    assert!(configured.field("name").known().is_err());
    assert_eq!(configured.field("rule").known().unwrap(), json!([{"port": 22}]));
    assert_eq!(configured.field("timeouts").known().unwrap(), json!([{"create": "5m"}]));
    assert_eq!(plan.resources[0].instance.provider.alias.as_deref(), Some("west"));
    assert!(plan.resources[1].configured.is_none());
}

#[test]
fn what_is_not_a_plan_is_refused_with_the_command_that_makes_one() {
    for (text, words) in [
        ("", "is empty"),
        ("PK\x03\x04", "binary plan"),
        (
            "{\"@message\":\"a\",\"type\":\"version\"}\n{\"@message\":\"b\"}\n",
            "messages of `plan -json`",
        ),
        (r#"{"version":4,"resources":[]}"#, "is a state"),
        (r#"{"format_version":"1.0"}"#, "`show -json` of a state"),
        (r#"{"format_version":"2.0","errored":false}"#, "newer"),
        (r#"{"encryption_version":"v0"}"#, "encrypted"),
        ("No changes. Your infrastructure matches the configuration.", "neither"),
    ] {
        let problem = parse(text.as_bytes(), "plan.json").err().unwrap();
        assert!(problem.cause.contains(words), "{text}: {problem}");
        assert!(problem.hint.contains("tofu show -json"), "{}", problem.hint);
    }
}
