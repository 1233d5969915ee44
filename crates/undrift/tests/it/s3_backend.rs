//! State that the real `tofu` wrote to S3 is read with no `init` and no lock.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;
use undrift_lab::aws::Fault;
use undrift_lab::{Sandbox, tools};

use crate::checkout::{Checkout, assert_clean, assert_gaps, assert_only_reads};
use crate::estates::{MOTO, PET, applied, built};

const BACKEND: &str = r#"
    terraform {
      backend "s3" {
        bucket         = "states"
        key            = "remote/terraform.tfstate"
        region         = "us-east-1"
        use_path_style = true
        use_lockfile   = true
      }
    }
"#;

/// Someone else holds its lock.
static ESTATE: LazyLock<Sandbox> = LazyLock::new(|| {
    built(|| {
        tools::RANDOM.install()?;
        MOTO.api().call("s3", "create_bucket", json!({ "Bucket": "states" }))?;
        let estate = applied("remote", &[("backend.tf", BACKEND), ("main.tf", PET)])?;
        let key = "remote/terraform.tfstate.tflock";
        let lock = json!({ "Bucket": "states", "Key": key, "Body": r#"{"ID": "held"}"# });
        MOTO.api().call("s3", "put_object", lock)?;
        Ok(estate)
    })
});

#[test]
fn reads_a_locked_state_without_init() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&ESTATE])?;
    assert_clean(&checkout.scan(&[])?, 1);
    assert!(proxy.calls().iter().any(|call| call.path == "/states/remote/terraform.tfstate"));
    assert_only_reads(&proxy);
    assert!(!checkout.path("remote/.terraform").exists());
    Ok(())
}

#[test]
fn a_key_that_holds_nothing_is_a_missing_state() -> Result<()> {
    let (checkout, _proxy) = Checkout::on_aws(&[&ESTATE])?;
    checkout.write("remote/backend.tf", BACKEND.replace("remote/", "elsewhere/"))?;
    let scan = checkout.scan(&[])?;
    assert_gaps(&scan, &["state_missing"]);
    assert!(scan.shows("s3://states/elsewhere/terraform.tfstate"), "{scan}");
    Ok(())
}

#[test]
fn a_state_that_may_not_be_read_is_not_a_missing_one() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&ESTATE])?;
    for (fault, code) in
        [(Fault::Deny, "access_denied"), (Fault::RefuseCredentials, "credentials_refused")]
    {
        proxy.reset();
        proxy.inject(|call| call.service == "s3", fault);
        assert_gaps(&checkout.scan(&[])?, &[code]);
    }
    Ok(())
}
