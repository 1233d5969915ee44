//! Provider blocks are evaluated as OpenTofu evaluates them: each read goes out as the right
//! identity.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;
use undrift_lab::Sandbox;
use undrift_lab::aws::{ACCOUNT, Proxy};

use crate::checkout::{Checkout, assert_drift, assert_gaps, finding};
use crate::estates::{MOTO, applied, built};

const OTHER_ACCOUNT: &str = "222222222222";

const ROOT: &str = r#"
    variable "stage" {}
    variable "reader" { default = "default" }
    variable "accounts" { type = map(string) }
    locals {
      regions = { prod = "eu-west-1", dev = "us-west-2" }
      region  = lookup(local.regions, lower(var.stage), "us-east-1")
    }

    provider "aws" { region = "us-east-1" }
    provider "aws" {
      alias      = "staged"
      region     = local.region
      access_key = format("%s-key", var.reader)
      secret_key = "fake"
    }
    provider "aws" {
      alias  = "audit"
      region = "ap-south-1"
      assume_role { role_arn = "arn:aws:iam::${var.accounts["audit"]}:role/deploy" }
    }

    resource "aws_cloudwatch_log_group" "aliased" {
      provider          = aws.staged
      name              = "aliased"
      retention_in_days = 30
    }
    module "inherited" {
      source = "./logs"
      name   = "inherited"
    }
    module "passed" {
      source    = "./logs"
      name      = "passed"
      providers = { aws = aws.audit }
    }
"#;

const MODULE: &str = r#"
    terraform {
      required_providers {
        aws = { source = "hashicorp/aws" }
      }
    }
    variable "name" {}
    resource "aws_cloudwatch_log_group" "this" {
      name              = var.name
      retention_in_days = 30
    }
"#;

/// Each log group's address, name, account and region. All three have been changed by hand.
const GROUPS: [[&str; 4]; 3] = [
    ["aws_cloudwatch_log_group.aliased", "aliased", ACCOUNT, "eu-west-1"],
    ["module.inherited.aws_cloudwatch_log_group.this", "inherited", ACCOUNT, "us-east-1"],
    ["module.passed.aws_cloudwatch_log_group.this", "passed", OTHER_ACCOUNT, "ap-south-1"],
];

static ESTATE: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        let accounts = json!({ "accounts": { "audit": OTHER_ACCOUNT } }).to_string();
        let files = [
            ("main.tf", ROOT),
            ("logs/main.tf", MODULE),
            ("terraform.tfvars", "stage = \"PROD\"\n"),
            ("accounts.auto.tfvars.json", &accounts),
        ];
        let estate = applied("spread", &files)?;
        for [_, name, account, region] in GROUPS {
            let retention = json!({ "logGroupName": name, "retentionInDays": 7 });
            let api = MOTO.api().in_account(account).in_region(region);
            api.call("logs", "put_retention_policy", retention)?;
        }
        Ok(estate)
    })
});

#[test]
fn aliases_and_modules_read_their_own_account_and_region() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&ESTATE])?;
    let scan = checkout.scan(&[])?;
    let expected = GROUPS.map(|[address, ..]| format!("changed {address}"));
    assert_drift(&scan, &expected.each_ref().map(String::as_str));
    assert_eq!(scan.list("stacks").len(), 1, "a module is not a stack:\n{scan}");
    for [address, _, account, region] in GROUPS {
        let finding = finding(&scan, address)?;
        assert_eq!([&finding["account"], &finding["region"]], [account, region]);
    }
    Ok(())
}

#[test]
fn each_source_of_a_variable_beats_the_one_before() -> Result<()> {
    let (mut checkout, proxy) = Checkout::on_aws(&[&ESTATE])?;
    assert_reader(&checkout, &proxy, &[], "default")?;

    checkout.set_env("TF_VAR_reader", "environment");
    assert_reader(&checkout, &proxy, &[], "environment")?;

    checkout.write("spread/reader.auto.tfvars", "reader = \"auto\"\n")?;
    assert_reader(&checkout, &proxy, &[], "auto")?;

    let file = checkout.write("spread/named.tfvars", "reader = \"file\"\n")?;
    let file = &*file.to_string_lossy();
    assert_reader(&checkout, &proxy, &["--var-file", file], "file")?;
    assert_reader(&checkout, &proxy, &["--var-file", file, "--var", "reader=flag"], "flag")
}

#[test]
fn a_variable_with_no_value_is_a_gap_for_its_provider_alone() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&ESTATE])?;
    fs::remove_file(checkout.path("spread/accounts.auto.tfvars.json"))?;
    let scan = checkout.scan(&[])?;
    assert_gaps(&scan, &["provider_config"]);
    assert!(scan.open_gaps()[0].to_string().contains("accounts"), "{scan}");
    assert_eq!(scan.drifted(), [0, 1].map(|it| format!("changed {}", GROUPS[it][0])), "{scan}");
    Ok(())
}

fn assert_reader(checkout: &Checkout, proxy: &Proxy, arguments: &[&str], name: &str) -> Result<()> {
    proxy.reset();
    let scan = checkout.scan(arguments)?;
    let calls = proxy.calls().into_iter().filter(|call| call.mentions("aliased"));
    let keys: BTreeSet<_> = calls.map(|call| call.access_key).collect();
    assert_eq!(keys, BTreeSet::from([format!("{name}-key")]), "{scan}");
    Ok(())
}
