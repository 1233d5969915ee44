//! Severity follows from who can reach or do what, and a tightening is low.

use serde_json::{Value, json};
use undrift_core::compare;
use undrift_core::finding::Severity::{Critical, High, Low, Medium};

use crate::case::recorded;
use crate::children::{group, rule};
use crate::spelling::policy;

#[test]
fn a_rule_ranks_by_the_reach_that_it_adds() {
    let web = rule(443, &["10.0.0.0/8"]);
    let plus = |extra: Value| json!({"ingress": [web, extra]});
    group(json!([web]))
        .ranks(plus(rule(5432, &["0.0.0.0/0"])), Critical, "opens tcp port 5432 to the world")
        .ranks(plus(rule(22, &["128.0.0.0/1"])), Critical, "to the world")
        .ranks(
            plus(json!({"protocol": "-1", "ipv6_cidr_blocks": ["::/0"]})),
            Critical,
            "all traffic to the world (::/0)",
        )
        .ranks(plus(rule(22, &["203.0.113.7/32"])), High, "tcp port 22 to 203.0.113.7/32")
        .ranks(plus(rule(443, &["10.1.0.0/16"])), Low, "no new reach")
        .ranks(json!({"ingress": []}), Low, "allows less");
}

#[test]
fn narrowing_an_inline_rule_is_a_tightening() {
    group(json!([rule(22, &["10.0.0.0/8"])])).ranks(
        json!({"ingress": [rule(22, &["10.1.0.0/16"])]}),
        Low,
        "",
    );
}

#[test]
fn a_standalone_rule_is_judged_as_a_whole() {
    recorded(
        "aws_vpc_security_group_ingress_rule",
        json!({"ip_protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_ipv4": "10.0.0.0/8"}),
    )
    .ranks(json!({"cidr_ipv4": "0.0.0.0/0"}), Critical, "tcp port 22 to the world")
    .ranks(json!({"to_port": 25}), High, "tcp ports 22-25")
    .ranks(json!({"cidr_ipv4": "10.0.0.0/24"}), Low, "allows less");
}

#[test]
fn a_deny_that_is_removed_or_jumped_is_new_reach() {
    let entry = |number: u8, action: &str, to: u16| json!({"rule_no": number, "action": action, "protocol": "6", "from_port": 22, "to_port": to, "cidr_block": "0.0.0.0/0"});
    let (deny, allow) = (entry(100, "deny", 22), entry(200, "allow", 65535));
    recorded("aws_network_acl", json!({"id": "acl-1", "ingress": [deny, allow]}))
        .ranks(json!({"ingress": [allow]}), High, "no longer blocks tcp port 22")
        .ranks(
            json!({"ingress": [entry(50, "allow", 22), deny, allow]}),
            Critical,
            "port 22 to the world",
        );
}

#[test]
fn a_resource_policy_ranks_by_whom_it_lets_in() {
    let ours = json!({"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage", "Condition": {"StringEquals": {"aws:SourceAccount": "111111111111"}}});
    let deny = json!({"Effect": "Deny", "Principal": "*", "Action": "sqs:*", "Condition": {"Bool": {"aws:SecureTransport": false}}});
    let with = |statements: Value| json!({"policy": policy(statements)});
    let edited = |field: &str, value: Value| {
        let mut statement = ours.clone();
        statement[field] = value;
        with(json!([statement, deny]))
    };
    let partner = json!({"Effect": "Allow", "Principal": {"AWS": "999999999999"}, "Action": "sqs:ReceiveMessage"});
    let mut queue = with(json!([ours, deny]));
    queue["arn"] = "arn:aws:sqs:r:111111111111:q".into();
    recorded("aws_sqs_queue", queue)
        .ranks(edited("Condition", Value::Null), Critical, "to anyone, with a condition dropped")
        .ranks(
            edited("Condition", json!({"StringLike": {"aws:SourceAccount": "*"}})),
            Critical,
            "to anyone",
        )
        .ranks(edited("Action", json!("sqs:*")), High, "allows sqs:*")
        .ranks(with(json!([ours, deny, partner])), High, "another account (999999999999)")
        .ranks(with(json!([ours])), High, "no longer denies sqs:*")
        .ranks(edited("Principal", json!({"Service": "sns.amazonaws.com"})), Low, "permits less")
        .ranks(with(json!([deny])), Low, "permits less");
}

#[test]
fn an_identitys_policy_ranks_by_what_it_can_do() {
    let allow = |key: &str, action: &str, resource: &str| json!({"policy": policy(json!({"Effect": "Allow", key: action, "Resource": resource}))});
    recorded("aws_iam_policy", allow("Action", "s3:Get*", "arn:b/*"))
        .ranks(allow("Action", "*", "*"), Critical, "administrator")
        .ranks(allow("Action", "iam:*", "*"), Critical, "administrator")
        .ranks(allow("NotAction", "ec2:*", "*"), Critical, "administrator")
        .ranks(allow("Action", "s3:Get*", "*"), High, "on every resource")
        .ranks(allow("Action", "s3:GetObject", "arn:b/x"), Low, "permits less");
    let attached =
        |name: &str| json!({"managed_policy_arns": [format!("arn:aws:iam::aws:policy/{name}")]});
    recorded("aws_iam_role", json!({"name": "app", "managed_policy_arns": []}))
        .ranks(attached("AdministratorAccess"), Critical, "administrator")
        .ranks(attached("AmazonS3ReadOnlyAccess"), High, "AmazonS3ReadOnlyAccess");
}

#[test]
fn a_protection_counts_when_it_goes_and_not_when_it_comes() {
    for (type_name, attribute, on, off, severity) in [
        (
            "aws_s3_bucket_public_access_block",
            "block_public_policy",
            json!(true),
            json!(false),
            High,
        ),
        ("aws_db_instance", "publicly_accessible", json!(false), json!(true), Critical),
        ("aws_db_instance", "backup_retention_period", json!(7), json!(0), Medium),
        ("aws_kms_key", "enable_key_rotation", json!(true), json!(false), Medium),
        ("aws_cloudtrail", "enable_logging", json!(true), json!(false), Medium),
        ("example_unknown_type", "deletion_protection", json!(true), json!(false), Medium),
        ("example_unknown_type", "storage_encrypted", json!(true), json!(false), Medium),
    ] {
        recorded(type_name, json!({attribute: on})).ranks(json!({attribute: off}), severity, "");
        recorded(type_name, json!({attribute: off})).ranks(json!({attribute: on}), Low, "");
    }
    recorded("aws_vpc", json!({"tags": {"encrypted": "true"}})).ranks(
        json!({"tags": {}}),
        Low,
        "only tags",
    );
}

#[test]
fn a_deletion_ranks_by_what_the_resource_kept_out() {
    let deny = policy(json!({"Effect": "Deny", "Principal": "*", "Action": "s3:*"}));
    for (type_name, attributes, severity) in [
        ("aws_sqs_queue", json!({"tags": {}}), Medium),
        ("aws_s3_bucket_public_access_block", json!({}), High),
        ("aws_s3_bucket_policy", json!({"policy": deny}), High),
        ("aws_security_group_rule", rule(22, &["0.0.0.0/0"]), Low),
    ] {
        let found = recorded(type_name, attributes)
            .view(&Value::Null, |resource, _| compare::deletion(resource));
        assert_eq!(found.0, severity, "{type_name}: {found:?}");
    }
}

#[test]
fn an_allow_list_that_is_emptied_lets_anyone_in() {
    let ranges =
        |ranges: &[&str]| json!({"api_server_access_profile": [{"authorized_ip_ranges": ranges}]});
    recorded("azurerm_kubernetes_cluster", ranges(&["192.0.2.1/32"])).ranks(
        ranges(&[]),
        Critical,
        "open to the world",
    );
    recorded("azurerm_kubernetes_cluster", ranges(&[])).ranks(
        ranges(&["192.0.2.1/32"]),
        Low,
        "allows less",
    );
}
