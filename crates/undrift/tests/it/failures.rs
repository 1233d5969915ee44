//! When AWS cannot be asked, nothing there reads as clean or deleted, and other stacks still count.

use anyhow::Result;
use undrift_lab::aws::Fault;
use undrift_lab::http::ClosedPort;

use crate::checkout::{Checkout, assert_checked, assert_stack_unchecked};
use crate::estates::{CLEAN_SHOP, PETS};

fn check(checkout: &Checkout, arguments: &[&str], codes: &[&str]) -> Result<()> {
    let scan = checkout.scan(arguments)?;
    assert_stack_unchecked(&scan, "shop", codes);
    assert_checked(&scan, "pets", 1);
    Ok(())
}

#[test]
fn refused_credentials() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&CLEAN_SHOP, &PETS])?;
    proxy.inject(|_| true, Fault::RefuseCredentials);
    check(&checkout, &[], &["credentials_refused"])
}

#[test]
fn no_credentials() -> Result<()> {
    let (mut checkout, _proxy) = Checkout::on_aws(&[&CLEAN_SHOP, &PETS])?;
    checkout.remove_env("AWS_ACCESS_KEY_ID");
    checkout.remove_env("AWS_SECRET_ACCESS_KEY");
    check(&checkout, &[], &["credentials_refused"])
}

#[test]
fn credentials_that_may_read_nothing() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&CLEAN_SHOP, &PETS])?;
    proxy.inject(|call| call.service != "sts", Fault::Deny);
    check(&checkout, &[], &["access_denied"])
}

#[test]
fn an_endpoint_that_is_down() -> Result<()> {
    let (mut checkout, port) = (Checkout::of(&[&CLEAN_SHOP, &PETS])?, ClosedPort::reserve()?);
    checkout.use_aws(&port.url())?;
    check(&checkout, &["--timeout", "5"], &["unreachable", "timeout"])
}

#[test]
fn a_service_that_never_answers_is_a_gap_for_its_own_resources() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&CLEAN_SHOP])?;
    proxy.inject(|call| call.service == "sns", Fault::Hang);
    let scan = checkout.scan(&["--timeout", "15"])?;
    assert_stack_unchecked(&scan, "shop", &["timeout"]);
    assert!(scan.open_gaps().iter().all(|gap| gap["address"] == "aws_sns_topic.alerts"), "{scan}");
    Ok(())
}
