//! Kinds of change in each cloud, each among decoys.

use undrift_lab::audit::{activity_log, cloud_audit, denied, diagnostic_record};

use super::*;

/// A call's name, its target outside AWS, and its parameters.
#[derive(Clone)]
struct Call(String, String, Value);

impl Call {
    fn records(&self, caller: Caller<'_>, minutes: i64) -> Vec<Value> {
        let Self(name, target, request) = self.clone();
        match target.chars().next() {
            None => vec![cloudtrail(caller, at(minutes), &name, request)],
            Some('/') => activity_log(caller, at(minutes), &name, &target, &request),
            Some(_) => cloud_audit(caller, at(minutes), &name, &target, request),
        }
    }

    /// A read with the same parameters.
    fn read(&self) -> Self {
        let name = match (self.0.split_once(':'), self.1.is_empty()) {
            (Some((service, name)), true) => format!("{service}:Get{name}"),
            (Some((service, _)), false) => format!("{service}:v1.things.get"),
            (None, _) => format!("{}/read", self.0.rsplit_once('/').unwrap().0),
        };
        Self(name, self.1.clone(), self.2.clone())
    }
}

/// A finding, the call that caused it, and a bystander's write that is as like it as can be.
type Kind = (Question, Call, Call);

async fn check(kinds: Vec<Kind>, export: fn(&Value) -> Value) {
    let mut wrong = Vec::new();
    for (question, cause, other) in kinds {
        let decoys = [
            other.records(Caller::Pipeline, 1),
            other.records(Caller::Cli(BYSTANDER), 10),
            denied(cause.records(Caller::Cli("denied@example.com"), 20)),
            denied(cause.records(Caller::Cli("denied@example.com"), 60)),
            cause.read().records(Caller::Console("reader@example.com"), 70),
            other.records(Caller::Cli(BYSTANDER), 80),
            cause.records(Caller::Cli("too-late@example.com"), 200),
        ];
        let mut records: Vec<Value> = decoys.iter().flatten().map(export).collect();
        let without = named(&question, &records).await;
        records.extend(cause.records(Caller::Console(CULPRIT), 50).iter().map(export));
        let with = named(&question, &records).await;
        if with != [CULPRIT] || !without.is_empty() {
            wrong.push(format!(
                "{} {}: {with:?}; from decoys alone {without:?}",
                question.type_name, question.subject
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn aws_changes_have_the_right_author() {
    let call = |name: &str, request| Call(name.into(), String::new(), request);
    // The bystander makes the same call with one word changed.
    let kind = |question, name, request: Value, [word, other]: [&str; 2]| {
        let near = serde_json::from_str(&request.to_string().replace(word, other)).unwrap();
        (question, call(name, request), call(name, near))
    };
    let (null, id) = (Value::Null, |id: &str| json!({"id": id}));
    let named = |name: &str| json!({"id": name, "name": name});
    let rule =
        json!({"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": ["10.0.0.0/8"]});
    let policy = |who: &str| json!({"Statement": [{"Effect": "Allow", "Principal": who, "Action": "s3:GetObject"}]});
    let admin = "arn:aws:iam::aws:policy/AdministratorAccess";
    let tags = |key| json!({"resourcesSet": {"items": [{"resourceId": "vpc-1"}]}, "tagSet": {"items": [{"key": key, "value": "growth"}]}});
    let database = json!({"id": "db-ABC", "identifier": "orders"});
    let modify = |field: &str, value: Value| {
        call("rds:ModifyDBInstance", json!({"dBInstanceIdentifier": "orders", field: value}))
    };
    let function = |field: &str, value: Value| {
        call(
            "lambda:UpdateFunctionConfiguration20150331v2",
            json!({"functionName": "f", field: value}),
        )
    };
    let queue = "https://sqs.us-east-1.amazonaws.com/123456789012/jobs";
    let topic = "arn:aws:sns:us-east-1:123456789012:alerts";
    let record = |name| json!({"hostedZoneId": "Z1", "changeBatch": {"changes": [{"action": "UPSERT", "resourceRecordSet": {"name": name, "type": "A", "tTL": 5}}]}});
    let kinds = vec![
        kind(
            open_port(),
            "ec2:AuthorizeSecurityGroupIngress",
            permission("sg-1", 5432, "0.0.0.0/0"),
            ["0.0.0.0/0", "10.0.0.0/8"],
        ),
        kind(
            changed(
                "aws_security_group",
                id("sg-1"),
                "egress tcp 443 10.0.0.0/8",
                rule,
                null.clone(),
            ),
            "ec2:RevokeSecurityGroupEgress",
            permission("sg-1", 443, "10.0.0.0/8"),
            ["443", "80"],
        ),
        kind(
            deleted(
                "aws_vpc_security_group_ingress_rule",
                json!({"id": "sgr-1", "security_group_id": "sg-1", "from_port": 22, "cidr_ipv4": "10.0.0.0/8"}),
            ),
            "ec2:RevokeSecurityGroupIngress",
            json!({"groupId": "sg-1", "securityGroupRuleIds": {"items": [{"securityGroupRuleId": "sgr-1"}]}}),
            ["sgr-1", "sgr-2"],
        ),
        kind(
            changed(
                "aws_route_table",
                id("rtb-1"),
                "route 8.8.0.0/16",
                null.clone(),
                json!({"cidr_block": "8.8.0.0/16", "gateway_id": "igw-1"}),
            ),
            "ec2:CreateRoute",
            json!({"routeTableId": "rtb-1", "destinationCidrBlock": "8.8.0.0/16", "gatewayId": "igw-1"}),
            ["8.8", "9.9"],
        ),
        kind(
            changed(
                "aws_route",
                json!({"id": "r-1", "route_table_id": "rtb-1", "destination_cidr_block": "0.0.0.0/0"}),
                "nat_gateway_id",
                json!("nat-1"),
                json!("nat-2"),
            ),
            "ec2:ReplaceRoute",
            json!({"routeTableId": "rtb-1", "destinationCidrBlock": "0.0.0.0/0", "natGatewayId": "nat-2"}),
            ["0.0.0.0/0", "9.9.0.0/16"],
        ),
        kind(
            changed("aws_vpc", id("vpc-1"), "tags.team", json!("shop"), json!("growth")),
            "ec2:CreateTags",
            tags("team"),
            ["team", "owner"],
        ),
        kind(
            changed(
                "aws_vpc",
                id("vpc-1"),
                "tags",
                json!({"team": "growth", "a": "b"}),
                json!({"a": "b"}),
            ),
            "ec2:DeleteTags",
            tags("team"),
            ["team", "owner"],
        ),
        kind(
            changed(
                "aws_subnet",
                id("subnet-1"),
                "map_public_ip_on_launch",
                json!(false),
                json!(true),
            ),
            "ec2:ModifySubnetAttribute",
            json!({"subnetId": "subnet-1", "mapPublicIpOnLaunch": {"value": true}}),
            ["mapPublicIpOnLaunch", "enableDns64"],
        ),
        kind(
            changed(
                "aws_instance",
                id("i-1"),
                "instance_type",
                json!("t3.micro"),
                json!("m5.large"),
            ),
            "ec2:ModifyInstanceAttribute",
            json!({"instanceId": "i-1", "instanceType": {"value": "m5.large"}}),
            ["instanceType", "userData"],
        ),
        kind(
            changed(
                "aws_instance",
                id("i-1"),
                "metadata_options.http_tokens",
                json!("required"),
                json!("optional"),
            ),
            "ec2:ModifyInstanceMetadataOptions",
            json!({"ModifyInstanceMetadataOptionsRequest": {"InstanceId": "i-1", "HttpTokens": "optional"}}),
            ["i-1", "i-11"],
        ),
        kind(
            deleted("aws_instance", id("i-1")),
            "ec2:TerminateInstances",
            json!({"instancesSet": {"items": [{"instanceId": "i-1"}]}}),
            ["i-1", "i-11"],
        ),
        kind(
            changed(
                "aws_iam_role",
                named("app"),
                "inline_policy debug",
                null.clone(),
                json!({"name": "debug", "policy": policy("*")}),
            ),
            "iam:PutRolePolicy",
            json!({"roleName": "app", "policyName": "debug", "policyDocument": policy("*").to_string()}),
            ["debug", "metrics"],
        ),
        kind(
            changed(
                "aws_iam_role",
                named("app"),
                &format!("managed_policy_arns {admin}"),
                null.clone(),
                json!(admin),
            ),
            "iam:AttachRolePolicy",
            json!({"roleName": "app", "policyArn": admin}),
            ["Administrator", "ReadOnly"],
        ),
        kind(
            deleted(
                "aws_iam_role_policy",
                json!({"id": "app:logs", "role": "app", "name": "logs"}),
            ),
            "iam:DeleteRolePolicy",
            json!({"roleName": "app", "policyName": "logs"}),
            ["logs", "metrics"],
        ),
        kind(
            changed("aws_iam_group", named("admins"), "users temp", null.clone(), json!("temp")),
            "iam:AddUserToGroup",
            json!({"groupName": "admins", "userName": "temp"}),
            ["temp", "temp2"],
        ),
        kind(
            changed("aws_s3_bucket", id("assets"), "policy", null.clone(), policy("*")),
            "s3:PutBucketPolicy",
            json!({"bucketName": "assets", "bucketPolicy": policy("*")}),
            ["assets", "assets-2"],
        ),
        kind(
            changed(
                "aws_s3_bucket_public_access_block",
                json!({"id": "assets", "bucket": "assets"}),
                "block_public_policy",
                json!(true),
                json!(false),
            ),
            "s3:PutBucketPublicAccessBlock",
            json!({"bucketName": "assets", "PublicAccessBlockConfiguration": {"BlockPublicPolicy": false, "BlockPublicAcls": true}}),
            ["assets", "logs"],
        ),
        kind(
            changed(
                "aws_s3_bucket_versioning",
                json!({"id": "assets", "bucket": "assets"}),
                "versioning_configuration.status",
                json!("Enabled"),
                json!("Suspended"),
            ),
            "s3:PutBucketVersioning",
            json!({"bucketName": "assets", "VersioningConfiguration": {"Status": "Suspended"}}),
            ["assets", "logs"],
        ),
        kind(
            changed(
                "aws_cloudwatch_log_group",
                named("/app"),
                "retention_in_days",
                json!(30),
                json!(1),
            ),
            "logs:PutRetentionPolicy",
            json!({"logGroupName": "/app", "retentionInDays": 1}),
            ["/app", "/App"],
        ),
        kind(
            changed(
                "aws_cloudwatch_log_group",
                named("/app"),
                "retention_in_days",
                json!(30),
                json!(0),
            ),
            "logs:DeleteRetentionPolicy",
            json!({"logGroupName": "/app"}),
            ["/app", "/app/2"],
        ),
        kind(
            changed(
                "aws_ssm_parameter",
                named("/key"),
                "value",
                json!("(sensitive)"),
                json!("(sensitive)"),
            ),
            "ssm:PutParameter",
            json!({"name": "/key", "value": "HIDDEN_DUE_TO_SECURITY_REASONS"}),
            ["/key", "/key2"],
        ),
        kind(
            changed("aws_kms_key", id("k-1"), "enable_key_rotation", json!(true), json!(false)),
            "kms:DisableKeyRotation",
            json!({"keyId": "k-1"}),
            ["k-1", "k-2"],
        ),
        kind(
            changed("aws_cloudtrail", named("main"), "enable_logging", json!(true), json!(false)),
            "cloudtrail:StopLogging",
            json!({"name": "main"}),
            ["main", "test"],
        ),
        kind(
            changed(
                "aws_sqs_queue",
                id(queue),
                "visibility_timeout_seconds",
                json!(30),
                json!(900),
            ),
            "sqs:SetQueueAttributes",
            json!({"queueUrl": queue, "attributes": {"VisibilityTimeout": "900"}}),
            ["VisibilityTimeout", "DelaySeconds"],
        ),
        kind(
            changed("aws_sns_topic", id(topic), "display_name", json!("a"), json!("b")),
            "sns:SetTopicAttributes",
            json!({"topicArn": topic, "attributeName": "DisplayName", "attributeValue": "b"}),
            ["DisplayName", "KmsMasterKeyId"],
        ),
        kind(
            changed(
                "aws_ecs_service",
                json!({"id": "arn:aws:ecs:us-east-1:123456789012:service/prod/web", "name": "web", "cluster": "arn:aws:ecs:us-east-1:123456789012:cluster/prod"}),
                "desired_count",
                json!(2),
                json!(9),
            ),
            "ecs:UpdateService",
            json!({"cluster": "prod", "service": "web", "desiredCount": 9}),
            ["prod", "test"],
        ),
        kind(
            changed(
                "aws_route53_record",
                json!({"id": "Z1_www_A", "zone_id": "Z1", "fqdn": "www.example.com", "type": "A"}),
                "ttl",
                json!(300),
                json!(5),
            ),
            "route53:ChangeResourceRecordSets",
            record("www.example.com."),
            ["www", "api"],
        ),
        (
            changed(
                "aws_db_instance",
                database.clone(),
                "instance_class",
                json!("db.t3.small"),
                json!("db.r6g.large"),
            ),
            modify("dBInstanceClass", json!("db.r6g.large")),
            modify("backupRetentionPeriod", json!(7)),
        ),
        (
            changed("aws_db_instance", database, "publicly_accessible", json!(false), json!(true)),
            modify("publiclyAccessible", json!(true)),
            modify("multiAZ", json!(true)),
        ),
        (
            changed("aws_lambda_function", id("f"), "timeout", json!(3), json!(900)),
            function("timeout", json!(900)),
            function("memorySize", json!(900)),
        ),
        (
            deleted("aws_ecr_repository", named("app")),
            call("ecr:DeleteRepository", json!({"repositoryName": "app"})),
            call("iam:DeleteRole", json!({"roleName": "app"})),
        ),
        // These types have no entry.
        kind(
            changed("aws_glue_job", named("etl"), "max_retries", json!(0), json!(3)),
            "glue:UpdateJob",
            json!({"jobName": "etl", "jobUpdate": {"maxRetries": 3}}),
            ["maxRetries", "timeout"],
        ),
        (
            deleted("aws_athena_workgroup", named("bi")),
            call("athena:DeleteWorkGroup", json!({"name": "bi"})),
            call("athena:DeleteDataCatalog", json!({"name": "bi"})),
        ),
    ];
    check(kinds, Value::clone).await;
}

#[tokio::test]
async fn google_changes_have_the_right_author() {
    let path = |rest: &str| format!("projects/lab-project/{rest}");
    let id = |rest: &str| json!({"id": path(rest)});
    let call = |name: &str, target: &str, request| Call(name.into(), path(target), request);
    let (firewall, vm) = ("global/firewalls/db", "zones/europe-west1-b/instances/web");
    let patch = |request| call("compute:v1.compute.firewalls.patch", firewall, request);
    let sql = |settings: Value| {
        call(
            "cloudsql:cloudsql.instances.update",
            "instances/db",
            json!({"body": {"settings": settings}}),
        )
    };
    let subscription = |field: &str, value: Value| {
        let request = json!({"subscription": {field: value}, "updateMask": field});
        call("pubsub:google.pubsub.v1.Subscriber.UpdateSubscription", "subscriptions/jobs", request)
    };
    let labels = |name: &str| json!({"labels": [{"key": name, "value": "growth"}]});
    let bindings = |target: &str, name: &str, members: Value| {
        Call(
            name.into(),
            target.into(),
            json!({"policy": {"bindings": [{"role": "roles/owner", "members": members}]}}),
        )
    };
    let project = "projects/lab-project";
    let account = json!({"id": path("serviceAccounts/a@b"), "unique_id": "1017"});
    let disable = |id: &str| {
        Call(
            "iam:google.iam.admin.v1.DisableServiceAccount".into(),
            format!("projects/-/serviceAccounts/{id}"),
            Value::Null,
        )
    };
    let bucket = |name: &str| {
        Call(
            "storage:storage.buckets.delete".into(),
            format!("projects/_/buckets/{name}"),
            Value::Null,
        )
    };
    let kinds = vec![
        (
            changed(
                "google_compute_firewall",
                id(firewall),
                "source_ranges",
                json!(["10.0.0.0/8"]),
                json!(["0.0.0.0/0"]),
            ),
            patch(json!({"sourceRanges": ["0.0.0.0/0"]})),
            patch(json!({"description": "tidy"})),
        ),
        (
            changed(
                "google_compute_firewall",
                id(firewall),
                "allow",
                json!([{"protocol": "tcp", "ports": ["443"]}]),
                json!([{"protocol": "tcp", "ports": ["443", "22"]}]),
            ),
            patch(json!({"alloweds": [{"IPProtocol": "tcp", "ports": ["443", "22"]}]})),
            patch(json!({"priority": "22"})),
        ),
        (
            deleted("google_compute_firewall", id(firewall)),
            call("compute:v1.compute.firewalls.delete", firewall, Value::Null),
            call("compute:v1.compute.firewalls.delete", "global/firewalls/db2", Value::Null),
        ),
        (
            changed(
                "google_compute_instance",
                id(vm),
                "machine_type",
                json!("e2-small"),
                json!("n2-standard-8"),
            ),
            call(
                "compute:v1.compute.instances.setMachineType",
                vm,
                json!({"machineType": path("zones/europe-west1-b/machineTypes/n2-standard-8")}),
            ),
            call("compute:v1.compute.instances.setTags", vm, json!({"tags": ["a"]})),
        ),
        (
            changed(
                "google_compute_instance",
                id(vm),
                "labels.team",
                json!("shop"),
                json!("growth"),
            ),
            call("compute:beta.compute.instances.setLabels", vm, labels("team")),
            call("compute:v1.compute.instances.setMetadata", vm, labels("team")),
        ),
        (
            deleted("google_compute_instance", id(vm)),
            call("compute:v1.compute.instances.delete", vm, Value::Null),
            call("compute:v1.compute.instances.deleteAccessConfig", vm, Value::Null),
        ),
        (
            changed(
                "google_sql_database_instance",
                json!({"id": "db", "name": "db", "project": "lab-project"}),
                "settings.tier",
                json!("db-f1-micro"),
                json!("db-n1-highmem-8"),
            ),
            sql(json!({"tier": "db-n1-highmem-8"})),
            sql(json!({"dataDiskSizeGb": "50"})),
        ),
        (
            changed(
                "google_pubsub_subscription",
                id("subscriptions/jobs"),
                "ack_deadline_seconds",
                json!(10),
                json!(600),
            ),
            subscription("ackDeadlineSeconds", json!(600)),
            subscription("messageRetentionDuration", json!("600s")),
        ),
        (
            changed(
                "google_project",
                json!({"id": project, "project_id": "lab-project"}),
                "iam_bindings roles/owner user:x@example.com",
                Value::Null,
                json!({"role": "roles/owner", "members": ["user:x@example.com"]}),
            ),
            bindings(project, "cloudresourcemanager:SetIamPolicy", json!(["user:x@example.com"])),
            bindings(
                "projects/other",
                "cloudresourcemanager:SetIamPolicy",
                json!(["user:x@example.com"]),
            ),
        ),
        (
            changed("google_service_account", account, "disabled", json!(false), json!(true)),
            disable("1017"),
            disable("1018"),
        ),
        (
            deleted("google_storage_bucket", json!({"id": "assets", "name": "assets"})),
            bucket("assets"),
            bucket("assets-2"),
        ),
        (
            deleted("google_pubsub_topic", id("topics/t")),
            call("pubsub:google.pubsub.v1.Publisher.DeleteTopic", "topics/t", Value::Null),
            call(
                "pubsub:google.pubsub.v1.Subscriber.DeleteSubscription",
                "subscriptions/t",
                json!({"topic": path("topics/t")}),
            ),
        ),
    ];
    check(kinds, Value::clone).await;
}

#[tokio::test]
async fn azure_changes_have_the_right_author_in_both_shapes() {
    let path = |rest: &str| format!("{GROUP}/providers/Microsoft.{rest}");
    let id = |rest: &str| json!({"id": path(rest)});
    let call = |target: &str, verb: &str, properties: Value| {
        let parts: Vec<&str> = target.split('/').collect();
        let types: Vec<&str> = parts[1..].iter().step_by(2).copied().collect();
        let body =
            if properties.is_null() { properties } else { json!({"properties": properties}) };
        Call(format!("Microsoft.{}/{}/{verb}", parts[0], types.join("/")), path(target), body)
    };
    let (group, storage, vault) = (
        "Network/networkSecurityGroups/db",
        "Storage/storageAccounts/assets",
        "KeyVault/vaults/keys",
    );
    let (vm, table) = ("Compute/virtualMachines/web", "Network/routeTables/main");
    let rule = |name: &str, verb| call(&format!("{group}/securityRules/{name}"), verb, Value::Null);
    let route = |name: &str| {
        call(&format!("{table}/routes/{name}"), "write", json!({"addressPrefix": "0.0.0.0/0"}))
    };
    let tag = |key: &str| {
        let target = path(&format!("{storage}/providers/Microsoft.Resources/tags/default"));
        Call(
            "Microsoft.Resources/tags/write".into(),
            target,
            json!({"properties": {"tags": {key: "growth"}}}),
        )
    };
    let ssh = json!({"name": "ssh", "destination_port_range": "22"});
    let kinds = vec![
        (
            changed(
                "azurerm_network_security_group",
                id(group),
                "security_rule ssh",
                Value::Null,
                ssh.clone(),
            ),
            rule("ssh", "write"),
            rule("web", "write"),
        ),
        (
            changed(
                "azurerm_network_security_group",
                id(group),
                "security_rule ssh",
                ssh,
                Value::Null,
            ),
            rule("ssh", "delete"),
            rule("web", "delete"),
        ),
        (
            changed(
                "azurerm_network_security_rule",
                id(&format!("{group}/securityRules/ssh")),
                "source_address_prefix",
                json!("10.0.0.0/8"),
                json!("*"),
            ),
            call(
                &format!("{group}/securityRules/ssh"),
                "write",
                json!({"sourceAddressPrefix": "*"}),
            ),
            call(
                &format!("{group}/securityRules/web"),
                "write",
                json!({"sourceAddressPrefix": "*"}),
            ),
        ),
        (
            changed(
                "azurerm_route_table",
                id(table),
                "route out",
                Value::Null,
                json!({"name": "out", "address_prefix": "0.0.0.0/0"}),
            ),
            route("out"),
            route("in"),
        ),
        (
            changed(
                "azurerm_storage_account",
                id(storage),
                "allow_nested_items_to_be_public",
                json!(false),
                json!(true),
            ),
            call(storage, "write", json!({"allowBlobPublicAccess": true})),
            call(storage, "write", json!({"accessTier": "Cool"})),
        ),
        (
            changed(
                "azurerm_storage_account",
                id(storage),
                "min_tls_version",
                json!("TLS1_2"),
                json!("TLS1_0"),
            ),
            call(storage, "write", json!({"minimumTlsVersion": "TLS1_0"})),
            call(storage, "listKeys/action", Value::Null),
        ),
        (
            changed(
                "azurerm_storage_account",
                id(storage),
                "tags.team",
                json!("shop"),
                json!("growth"),
            ),
            tag("team"),
            tag("owner"),
        ),
        (
            changed(
                "azurerm_key_vault",
                id(vault),
                "public_network_access_enabled",
                json!(false),
                json!(true),
            ),
            call(vault, "write", json!({"publicNetworkAccess": "Enabled"})),
            call(&format!("{vault}/accessPolicies/add"), "write", Value::Null),
        ),
        (
            changed(
                "azurerm_linux_virtual_machine",
                id(vm),
                "size",
                json!("Standard_B1s"),
                json!("Standard_D8s_v5"),
            ),
            call(vm, "write", json!({"hardwareProfile": {"vmSize": "Standard_D8s_v5"}})),
            call(vm, "restart/action", Value::Null),
        ),
        (
            changed(
                "azurerm_service_plan",
                id("Web/serverFarms/app"),
                "sku_name",
                json!("B1"),
                json!("P3v3"),
            ),
            call("Web/serverFarms/app", "write", Value::Null),
            call("Web/serverFarms/app2", "write", Value::Null),
        ),
        (
            deleted("azurerm_linux_virtual_machine", id(vm)),
            call(vm, "delete", Value::Null),
            call(&format!("{vm}/extensions/agent"), "delete", Value::Null),
        ),
    ];
    check(kinds.clone(), Value::clone).await;
    check(kinds, diagnostic_record).await;
}
