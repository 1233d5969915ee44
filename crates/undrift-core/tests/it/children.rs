//! Parents that mirror their children: rules, routes, policies and settings.

use serde_json::{Value, json};
use undrift_core::compare::lookups;
use undrift_core::declared::Declared;
use undrift_core::finding::Severity;

use crate::case::{Case, recorded};
use crate::spelling::policy;

pub(crate) fn rule(port: u16, ranges: &[&str]) -> Value {
    json!({"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": ranges, "self": false, "description": ""})
}

pub(crate) fn group(ingress: Value) -> Case {
    recorded("aws_security_group", json!({"id": "sg-1", "ingress": ingress}))
}

const RDP: &str = "ingress: null -> {'cidr_blocks':['0.0.0.0/0'],'from_port':3389,'protocol':'tcp','to_port':3389}";

#[test]
fn a_standalone_attachment_explains_the_roles_list() {
    let role = |account: &str| json!({"name": "app", "arn": format!("arn:aws:iam::{account}:role/app"), "managed_policy_arns": []});
    let attachment = |account: &str| json!({"role": "app", "policy_arn": "A", "owner_id": account});
    let live = json!({"managed_policy_arns": ["A"]});
    let case = recorded("aws_iam_role", role("111111111111")).code(json!({}));
    case.clone()
        .beside("aws_iam_role_policy_attachment", attachment("111111111111"))
        .quiet(live.clone(), "iam-role-attachments");
    // A role of the same name in another account is another role.
    case.beside("aws_iam_role_policy_attachment", attachment("222222222222"))
        .drifts(live, "managed_policy_arns: null -> 'A'");
}

#[test]
fn one_block_with_several_sources_equals_several_rules() {
    let both = rule(443, &["10.0.0.0/8", "192.168.0.0/16"]);
    let apart = json!([rule(443, &["192.168.0.0/16"]), rule(443, &["10.0.0.0/8"])]);
    let written = json!({"protocol": "6", "from_port": "443", "to_port": 443, "cidr_blocks": both["cidr_blocks"]});
    group(json!([both])).code(json!({"ingress": [written]})).quiet(json!({"ingress": apart}), "security-group-ingress").drifts(
        json!({"ingress": [rule(443, &["10.0.0.0/8"])]}),
        "ingress: {'cidr_blocks':['192.168.0.0/16'],'from_port':443,'protocol':'tcp','to_port':443} -> null",
    );
}

#[test]
fn standalone_rules_match_in_each_of_their_spellings() {
    let all = json!({"protocol": "-1", "from_port": 0, "to_port": 0, "ipv6_cidr_blocks": ["2001:db8::/32"], "self": true});
    let standalone = |field: &str, value: &str| json!({"security_group_id": "sg-1", "ip_protocol": "all", "from_port": -1, field: value});
    group(json!([]))
        .code(json!({}))
        .beside("aws_vpc_security_group_ingress_rule", standalone("cidr_ipv6", "2001:DB8:0::/32"))
        .beside(
            "aws_vpc_security_group_ingress_rule",
            standalone("referenced_security_group_id", "111111111111/sg-1"),
        )
        .quiet(json!({"ingress": [all]}), "security-group-ingress");
}

#[test]
fn an_extra_rule_is_drift_even_after_an_apply_has_copied_it() {
    let (ssh, rdp) = (rule(22, &["10.0.0.0/8"]), rule(3389, &["0.0.0.0/0"]));
    let mut standalone = ssh.clone();
    (standalone["type"], standalone["security_group_id"]) = ("ingress".into(), "sg-1".into());
    let case = |state: Value| {
        group(state).code(json!({})).beside("aws_security_group_rule", standalone.clone())
    };
    case(json!([])).drifts(json!({"ingress": [ssh, rdp]}), RDP);
    case(json!([ssh, rdp]))
        .drifts(json!({}), &format!("absorbed {RDP}"))
        .quiet(json!({"ingress": [ssh]}), "security-group-ingress");
    case(json!([])).ignoring("ingress").quiet(json!({"ingress": [ssh, rdp]}), "ignore_changes");
}

#[test]
fn code_that_is_unknown_or_ahead_of_state_leaves_state_to_decide() {
    let (web, rdp) = (rule(443, &["0.0.0.0/0"]), rule(3389, &["0.0.0.0/0"]));
    let unknown =
        Declared::Object([("ingress".to_owned(), Declared::Unknown("no value".into()))].into());
    let ahead = Declared::from(&json!({"ingress": [rule(8443, &["0.0.0.0/0"])]}));
    for code in [None, Some(unknown), Some(ahead)] {
        Case { code, ..group(json!([web])) }
            .drifts(json!({}), "")
            .drifts(json!({"ingress": [web, rdp]}), RDP);
    }
}

#[test]
fn an_inline_route_is_known_by_its_destination() {
    let routes =
        |gateway: &str| json!({"route": [{"cidr_block": "0.0.0.0/0", "gateway_id": gateway}]});
    let mut table = routes("igw-1");
    table["id"] = "rtb-1".into();
    recorded("aws_route_table", table)
        .code(routes("igw-1"))
        .drifts(routes("igw-2"), "route[0].gateway_id: 'igw-1' -> 'igw-2'");
}

#[test]
fn an_exclusive_resource_declares_what_its_code_says_and_not_what_its_state_took_in() {
    let exclusive = |arns: &[&str]| json!({"role_name": "app", "policy_arns": arns});
    let mut case =
        recorded("aws_iam_role", json!({"name": "app", "managed_policy_arns": ["A", "B"]}))
            .code(json!({}));
    let code = Declared::from(&exclusive(&["A"]));
    case.others.push((
        "aws_iam_role_policy_attachments_exclusive",
        exclusive(&["A", "B"]),
        Some(code),
    ));
    case.drifts(json!({}), "absorbed managed_policy_arns: null -> 'B'")
        .drifts(json!({"managed_policy_arns": []}), "managed_policy_arns: 'A' -> null");
}

#[test]
fn a_users_policies_are_looked_up_as_its_own_read_does_not_show_them() {
    let case = recorded("aws_iam_user", json!({"name": "ci"}))
        .code(json!({}))
        .beside("aws_iam_user_policy", json!({"user": "ci", "name": "deploy"}));
    let items = case.view(&case.recorded, |user, claims| {
        let lookup =
            lookups(user, claims).into_iter().find(|it| it.attribute() == "inline_policy").unwrap();
        assert_eq!(lookup.state, json!({"user_name": "ci"}));
        let items = lookup.items(&json!({"policy_names": ["deploy", "extra"]}));
        let details: Vec<_> = items
            .iter()
            .filter_map(|item| Some(lookup.detail(user, claims, item)?.state))
            .collect();
        assert_eq!(details, [json!({"id": "ci:extra"})]);
        items
    });
    case.drifts(json!({"inline_policy": items}), "inline_policy: null -> {'name':'extra'}");
}

#[test]
fn a_buckets_setting_belongs_to_the_resource_that_manages_it() {
    let public = json!({"policy": policy(json!({"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}))});
    let bucket = recorded("aws_s3_bucket", json!({"id": "b", "policy": ""})).code(json!({}));
    bucket
        .clone()
        .beside("aws_s3_bucket_policy", json!({"bucket": "b"}))
        .quiet(public.clone(), "s3-bucket-policy");

    let other = bucket.beside("aws_s3_bucket_policy", json!({"bucket": "other"}));
    let copied = Case { recorded: other.with(public.clone()), ..other.clone() };
    for (case, absorbed) in [(&other, false), (&copied, true)] {
        let found = case.compare(&case.with(public.clone())).differences;
        assert_eq!((found.len(), found[0].absorbed, found[0].unclaimed), (1, absorbed, true));
    }
    copied.quiet(json!({"policy": ""}), "undeclared-value-gone");
}

#[test]
fn a_standalone_tag_explains_its_own_key_and_no_other() {
    recorded("aws_subnet", json!({"id": "subnet-1", "tags": {}}))
        .beside("aws_ec2_tag", json!({"resource_id": "subnet-1", "key": "elb"}))
        .drifts(json!({"tags": {"elb": "1", "x": "elb"}}), "tags.x: null -> 'elb'");
}

#[test]
fn an_acl_entrys_protocol_may_come_back_as_a_number() {
    let entry = |protocol: &str| json!({"ingress": [{"rule_no": 100, "protocol": protocol}]});
    recorded("aws_network_acl", entry("tcp"))
        .quiet(entry("6"), "protocol-number")
        .drifts(entry("17"), "ingress[0].protocol: 'tcp' -> '17'");
}

#[test]
fn a_functions_undeclared_permission_is_found_in_its_policy() {
    let statement = |sid: &str, principal: Value| json!({"Sid": sid, "Effect": "Allow", "Principal": principal, "Action": "lambda:InvokeFunction"});
    let statements = [
        statement("nightly", json!({"Service": "events.amazonaws.com"})),
        statement("FunctionURLAllowPublicAccess", json!("*")),
    ];
    let function =
        recorded("aws_lambda_function", json!({"function_name": "f"})).code(json!({})).beside(
            "aws_lambda_permission",
            json!({"function_name": "arn:aws:lambda:r:1:function:f", "statement_id": "nightly"}),
        );
    let live = function.view(&function.recorded, |function, claims| {
        let lookup = lookups(function, claims)
            .into_iter()
            .find(|it| it.attribute() == "permissions")
            .unwrap();
        assert_eq!(lookup.request.as_deref(), Some("/2015-03-31/functions/f/policy"));
        json!({"permissions": lookup.items(&json!({"Policy": policy(json!(statements))}))})
    });
    function.ranks(live.clone(), Severity::Critical, "to anyone");
    // The provider adds that statement for a public URL.
    function
        .beside(
            "aws_lambda_function_url",
            json!({"function_name": "f", "authorization_type": "NONE"}),
        )
        .drifts(live, "");
}

#[test]
fn code_that_is_ahead_hides_no_opening_to_the_world() {
    let ahead = |state: Value, code: Value| group(json!([state])).code(json!({"ingress": [code]}));
    let widened = ahead(rule(22, &["0.0.0.0/0"]), rule(22, &["10.0.0.0/8"]));
    let found = widened.compare(&widened.recorded).differences;
    assert_eq!(
        (found.len(), found[0].severity, found[0].absorbed, found[0].doubtful),
        (1, Severity::Critical, true, true)
    );
    ahead(rule(22, &["10.0.0.0/8"]), rule(23, &["10.0.0.0/8"])).quiet(json!({}), "code-ahead");
}

#[test]
fn the_load_balancer_controllers_rule_is_excused_only_from_a_group() {
    let mut own = json!({"protocol": "tcp", "from_port": 80, "to_port": 80, "description": "elbv2.k8s.aws/targetGroupBinding=shared", "security_groups": ["sg-2"]});
    let nodes = group(json!([])).code(json!({}));
    nodes.quiet(json!({"ingress": [own]}), "security-group-ingress");
    own["cidr_blocks"] = json!(["0.0.0.0/0"]);
    nodes.ranks(json!({"ingress": [own]}), Severity::Critical, "to the world");
}

#[test]
fn a_setting_in_state_stands_out_from_what_the_cloud_fills_in() {
    let owner = json!({"id": "owner", "permissions": ["FULL_CONTROL"]});
    let anyone = json!({"uri": "global/AllUsers", "permissions": ["READ"]});
    let bucket = |grants: Value, versioned: bool| json!({"id": "b", "grant": grants, "versioning": [{"enabled": versioned}]});
    let (plain, changed) = (bucket(json!([owner]), false), bucket(json!([owner, anyone]), true));
    recorded("aws_s3_bucket", plain.clone()).code(json!({})).drifts(json!({}), "");
    let case = recorded("aws_s3_bucket", changed).code(json!({}));
    case.quiet(plain, "undeclared-value-gone").drifts(
        json!({}),
        "absorbed grant: null -> {'permissions':['READ'],'uri':'global/AllUsers'}\nabsorbed versioning: null -> {'enabled':true}",
    );
    case.code(json!({"acl": "public-read", "versioning": [{"enabled": true}]}))
        .drifts(json!({}), "");
}
