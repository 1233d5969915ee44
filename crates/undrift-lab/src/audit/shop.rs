//! What CloudTrail would log for the changes in [`crate::shop::hand_changes`].

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Caller, cloudtrail};

/// Each change's address and record. `id` gives the `id` attribute at an address.
pub fn shop_records(
    caller: Caller<'_>,
    time: Timestamp,
    id: impl Fn(&str) -> Result<Value>,
) -> Result<Vec<(&'static str, Value)>> {
    let record = |address, call, request| (address, cloudtrail(caller, time, call, request));
    let items = |item: Value| json!({ "items": [item] });
    let policy = |statement: Value| json!({ "Version": "2012-10-17", "Statement": [statement] });
    let bucket = id("aws_s3_bucket.assets")?;
    let objects = format!("arn:aws:s3:::{}/*", bucket.as_str().unwrap_or_default());
    let world = items(json!({ "cidrIp": "0.0.0.0/0" }));
    Ok(vec![
        record(
            "aws_security_group.db",
            "ec2:AuthorizeSecurityGroupIngress",
            json!({
                "groupId": id("aws_security_group.db")?,
                "ipPermissions": items(json!({ "ipProtocol": "tcp", "fromPort": 5432, "toPort": 5432, "ipRanges": world })),
            }),
        ),
        record(
            "aws_iam_role.app",
            "iam:PutRolePolicy",
            json!({
                "roleName": id("aws_iam_role.app")?,
                "policyName": "debugging",
                "policyDocument": policy(json!({ "Effect": "Allow", "Action": "*", "Resource": "*" })).to_string(),
            }),
        ),
        record(
            "aws_s3_bucket_public_access_block.assets",
            "s3:PutBucketPublicAccessBlock",
            json!({
                "bucketName": bucket,
                "PublicAccessBlockConfiguration": {
                    "BlockPublicAcls": true, "IgnorePublicAcls": true,
                    "BlockPublicPolicy": false, "RestrictPublicBuckets": false,
                },
            }),
        ),
        record(
            "aws_s3_bucket.assets",
            "s3:PutBucketPolicy",
            json!({
                "bucketName": bucket,
                "bucketPolicy": policy(json!({ "Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": objects })),
            }),
        ),
        record(
            "aws_route_table.public",
            "ec2:CreateRoute",
            json!({
                "routeTableId": id("aws_route_table.public")?,
                "destinationCidrBlock": "198.51.100.0/24",
                "gatewayId": id("aws_internet_gateway.main")?,
            }),
        ),
        record(
            "aws_cloudwatch_log_group.app",
            "logs:PutRetentionPolicy",
            json!({
                "logGroupName": id("aws_cloudwatch_log_group.app")?,
                "retentionInDays": 1,
            }),
        ),
        record(
            "aws_vpc.main",
            "ec2:CreateTags",
            json!({
                "resourcesSet": items(json!({ "resourceId": id("aws_vpc.main")? })),
                "tagSet": items(json!({ "key": "team", "value": "growth" })),
            }),
        ),
        record(
            "aws_ssm_parameter.password",
            "ssm:PutParameter",
            json!({
                "name": id("aws_ssm_parameter.password")?,
                "type": "SecureString",
                "value": "HIDDEN_DUE_TO_SECURITY_REASONS",
                "overwrite": true,
            }),
        ),
        record(
            "aws_ecr_repository.app",
            "ecr:DeleteRepository",
            json!({
                "repositoryName": id("aws_ecr_repository.app")?,
            }),
        ),
    ])
}
