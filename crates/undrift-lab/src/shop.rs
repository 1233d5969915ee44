//! Changes that someone might make by hand to the example estate, for the demo, the example plan
//! and tests.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Sandbox;
use crate::aws::Api;

/// How many resources [`crate::SHOP`] manages.
pub const RESOURCES: u64 = 20;

/// The database password as applied, and as set by hand. Neither may ever be shown.
pub const SECRETS: [&str; 2] = ["first-secret", "fake-second-secret"];

/// One call to the AWS API, and the finding that it should cause.
#[derive(Debug, Clone)]
pub struct HandChange {
    /// What the person does, as a phrase: "opens port 5432 to the world".
    pub story: &'static str,
    pub address: &'static str,
    /// The kind of the finding.
    pub kind: &'static str,
    service: &'static str,
    operation: &'static str,
    parameters: Value,
}

impl HandChange {
    pub fn make(&self, api: &Api) -> Result<()> {
        api.call(self.service, self.operation, self.parameters.clone()).map(drop)
    }
}

/// The changes for an applied copy of the example, each to a different resource.
pub fn hand_changes(sandbox: &Sandbox, stack: &str) -> Result<Vec<HandChange>> {
    let id =
        |address| sandbox.attributes(stack, address).map(|attributes| attributes["id"].clone());
    let changed = |story, address, (service, operation), parameters| HandChange {
        story,
        address,
        kind: "changed",
        service,
        operation,
        parameters,
    };
    let bucket = id("aws_s3_bucket.assets")?;
    let objects = format!("arn:aws:s3:::{}/*", bucket.as_str().unwrap_or_default());
    let policy =
        |statement: Value| json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();

    Ok(vec![
        changed(
            "opens the database's port 5432 to the world",
            "aws_security_group.db",
            ("ec2", "authorize_security_group_ingress"),
            json!({
                "GroupId": id("aws_security_group.db")?,
                "IpPermissions": [
                    { "IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432, "IpRanges": [{ "CidrIp": "0.0.0.0/0" }] },
                ],
            }),
        ),
        changed(
            "gives the application's role an inline policy that allows everything",
            "aws_iam_role.app",
            ("iam", "put_role_policy"),
            json!({
                "RoleName": id("aws_iam_role.app")?,
                "PolicyName": "debugging",
                "PolicyDocument": policy(json!({ "Effect": "Allow", "Action": "*", "Resource": "*" })),
            }),
        ),
        // S3 refuses a public policy while this block is on.
        changed(
            "lets the bucket have public policies",
            "aws_s3_bucket_public_access_block.assets",
            ("s3", "put_public_access_block"),
            json!({
                "Bucket": bucket,
                "PublicAccessBlockConfiguration": {
                    "BlockPublicAcls": true, "IgnorePublicAcls": true,
                    "BlockPublicPolicy": false, "RestrictPublicBuckets": false,
                },
            }),
        ),
        changed(
            "makes the bucket readable by anyone",
            "aws_s3_bucket.assets",
            ("s3", "put_bucket_policy"),
            json!({
                "Bucket": bucket,
                "Policy": policy(
                    json!({ "Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": objects }),
                ),
            }),
        ),
        changed(
            "adds a route",
            "aws_route_table.public",
            ("ec2", "create_route"),
            json!({
                "RouteTableId": id("aws_route_table.public")?,
                "DestinationCidrBlock": "198.51.100.0/24",
                "GatewayId": id("aws_internet_gateway.main")?,
            }),
        ),
        changed(
            "cuts the retention of logs from 30 days to 1",
            "aws_cloudwatch_log_group.app",
            ("logs", "put_retention_policy"),
            json!({ "logGroupName": id("aws_cloudwatch_log_group.app")?, "retentionInDays": 1 }),
        ),
        changed(
            "tags the VPC with another team's name",
            "aws_vpc.main",
            ("ec2", "create_tags"),
            json!({ "Resources": [id("aws_vpc.main")?], "Tags": [{ "Key": "team", "Value": "growth" }] }),
        ),
        changed(
            "sets a new database password",
            "aws_ssm_parameter.password",
            ("ssm", "put_parameter"),
            json!({
                "Name": id("aws_ssm_parameter.password")?,
                "Type": "SecureString",
                "Value": SECRETS[1],
                "Overwrite": true,
            }),
        ),
        HandChange {
            story: "deletes the container repository",
            address: "aws_ecr_repository.app",
            kind: "deleted",
            service: "ecr",
            operation: "delete_repository",
            parameters: json!({ "repositoryName": id("aws_ecr_repository.app")? }),
        },
    ])
}
