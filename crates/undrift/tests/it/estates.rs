//! Estates that are applied once, by the first test that needs them, and then only read.
//!
//! They share one moto, so their resources need names of their own.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;
use undrift_lab::aws::Moto;
use undrift_lab::{SHOP, Sandbox, shop, tools};

pub(crate) static MOTO: LazyLock<Moto> = LazyLock::new(|| {
    Moto::start_with(&[("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")]).expect("moto should start")
});

/// `shop`: the example, untouched since its apply.
pub(crate) static CLEAN_SHOP: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| applied("shop", &[("shop.tf", SHOP), ("terraform.tfvars", "name = \"clean\"")]))
});

/// `shop`: the example after the demo's changes, which give [`SHOP_DRIFT`].
pub(crate) static DRIFTED_SHOP: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        let estate = applied("shop", &[("shop.tf", SHOP)])?;
        for change in shop::hand_changes(&estate, "shop")? {
            change.make(MOTO.api())?;
        }
        Ok(estate)
    })
});

pub(crate) const SHOP_DRIFT: [&str; 9] = [
    "changed aws_cloudwatch_log_group.app",
    "changed aws_iam_role.app",
    "changed aws_route_table.public",
    "changed aws_s3_bucket.assets",
    "changed aws_s3_bucket_public_access_block.assets",
    "changed aws_security_group.db",
    "changed aws_ssm_parameter.password",
    "changed aws_vpc.main",
    "deleted aws_ecr_repository.app",
];

/// `logs`: one log group with a tag added by hand, which gives [`LOGS_DRIFT`].
pub(crate) static LOGS: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        let code = r#"
            provider "aws" { region = "us-east-1" }
            resource "aws_cloudwatch_log_group" "audit" { name = "audit" }
        "#;
        let estate = applied("logs", &[("main.tf", code)])?;
        let arn = &estate.attributes("logs", "aws_cloudwatch_log_group.audit")?["arn"];
        let tags = json!({ "resourceArn": arn, "tags": { "note": "by hand" } });
        MOTO.api().call("logs", "tag_resource", tags)?;
        Ok(estate)
    })
});

pub(crate) const LOGS_DRIFT: [&str; 1] = ["changed aws_cloudwatch_log_group.audit"];

pub(crate) const PET: &str = "resource \"random_pet\" \"name\" {}\n";

/// `pets`: one resource that needs no cloud, and never drifts.
pub(crate) static PETS: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        tools::RANDOM.install()?;
        let estate = Sandbox::new()?;
        estate.write("pets/main.tf", PET)?;
        estate.apply("pets")?;
        Ok(estate)
    })
});

/// Applies one stack on the shared moto. The files' paths start at the stack's directory.
pub(crate) fn applied(stack: &str, files: &[(&str, &str)]) -> Result<Sandbox> {
    let mut estate = Sandbox::new()?;
    estate.use_aws(&MOTO.url())?;
    for (path, contents) in files {
        estate.write(format!("{stack}/{path}"), contents)?;
    }
    estate.apply(stack)?;
    Ok(estate)
}

pub(crate) fn built(build: impl FnOnce() -> Result<Sandbox>) -> Sandbox {
    build().expect("the estate should apply")
}
