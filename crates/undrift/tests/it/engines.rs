//! Every source ends in the same findings, and none of them shows or stores a secret.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use undrift_lab::{Scan, shop, tools};

use crate::checkout::{Checkout, assert_clean, assert_drift, assert_only_reads, files, finding};
use crate::estates::{CLEAN_SHOP, DRIFTED_SHOP, SHOP_DRIFT};

#[test]
fn the_direct_engine_keeps_secrets() -> Result<()> {
    let (mut checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    // At this level the provider logs every response, decrypted values included.
    checkout.set_env("TF_LOG", "trace");
    scan_drifted_shop(&mut checkout, &[]).map(drop)
}

#[test]
fn the_plan_engine_agrees_and_leaves_the_checkout_untouched() -> Result<()> {
    let (mut checkout, proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    checkout.expose_tofu()?;
    let before = files(&checkout)?;
    let scan = scan_drifted_shop(&mut checkout, &["--engine", "plan", "--ledger", "none"])?;
    assert_eq!(scan.list("stacks")[0]["engine"], "plan");
    assert_same_as_direct(&scan)?;
    assert!(files(&checkout)? == before, "the scan changed the checkout");
    assert!(!checkout.path("shop/.terraform").exists());
    assert_only_reads(&proxy);
    Ok(())
}

#[test]
fn a_saved_plan_agrees_and_needs_no_credentials_or_provider() -> Result<()> {
    for mode in [&[][..], &["-refresh-only"]] {
        let mut checkout = Checkout::of(&[])?;
        for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "TF_CLI_CONFIG_FILE"] {
            checkout.remove_env(name);
        }
        checkout.write("plan.json", DRIFTED_SHOP.plan_json("shop", mode)?)?;
        let scan = scan_drifted_shop(&mut checkout, &["--plan", "plan.json"])?;
        assert_same_as_direct(&scan)?;
        // A saved plan cannot be read again.
        assert_eq!(finding(&scan, "aws_ecr_repository.app")?["confidence"], "unconfirmed");
        assert_eq!(checkout.stray_requests(), [""; 0]);
    }
    Ok(())
}

#[test]
fn a_state_without_its_code_agrees() -> Result<()> {
    let (mut checkout, proxy) = Checkout::on_aws(&[])?;
    checkout.write("shop.tfstate", DRIFTED_SHOP.read("shop/terraform.tfstate")?)?;
    let scan = scan_drifted_shop(&mut checkout, &["--state", "shop.tfstate"])?;
    assert_same_as_direct(&scan)?;
    assert_only_reads(&proxy);
    Ok(())
}

#[test]
fn the_noise_in_a_refresh_only_plan_of_an_untouched_estate_is_not_drift() -> Result<()> {
    let plan = CLEAN_SHOP.plan_json("shop", &["-refresh-only"])?;
    let flagged = serde_json::from_str::<Value>(&plan)?["resource_drift"].as_array().map(Vec::len);
    assert!(flagged > Some(10), "the plan holds too little noise to prove anything: {flagged:?}");

    let checkout = Checkout::of(&[])?;
    checkout.write("plan.json", plan)?;
    assert_clean(&checkout.scan(&["--plan", "plan.json"])?, shop::RESOURCES);
    Ok(())
}

/// Scans as JSON and as text, and looks for secrets in the output and in every file that appeared.
fn scan_drifted_shop(checkout: &mut Checkout, arguments: &[&str]) -> Result<Scan> {
    checkout.use_own_cache();
    let inputs = tools::files_under(&checkout.root())?;
    let scan = checkout.scan(arguments)?;
    assert_drift(&scan, &SHOP_DRIFT);
    let text = checkout.scan_as_text(&[arguments, &["--show-suppressed"]].concat())?;
    assert!(text.shows("aws_ssm_parameter.password"), "{text}");

    let mut places =
        vec![("the JSON".into(), scan.to_string()), ("the text".into(), text.to_string())];
    for directory in [checkout.root(), checkout.home(), checkout.cache(), checkout.tmp()] {
        for path in tools::files_under(&directory)?.iter().filter(|path| !inputs.contains(path)) {
            let contents = String::from_utf8_lossy(&fs::read(path)?).into_owned();
            places.push((path.display().to_string(), contents));
        }
    }
    let key = checkout.environment().get("AWS_SECRET_ACCESS_KEY").map(String::as_str);
    for secret in shop::SECRETS.into_iter().chain(key) {
        for (place, contents) in &places {
            assert!(!contents.contains(secret), "{secret} is in {place}");
        }
    }
    Ok(scan)
}

fn assert_same_as_direct(scan: &Scan) -> Result<()> {
    let essence = |scan: &Scan| {
        let fields = |it: &Value| {
            json!([it["address"], it["id"], it["kind"], it["severity"], it["changes"]]).to_string()
        };
        let mut findings: Vec<_> = scan.list("findings").iter().map(fields).collect();
        findings.sort();
        findings
    };
    let (checkout, _proxy) = Checkout::on_aws(&[&DRIFTED_SHOP])?;
    let (theirs, direct) = (essence(scan), essence(&checkout.scan(&[])?));
    assert_eq!(theirs.len(), direct.len(), "{theirs:#?}\n{direct:#?}");
    for (theirs, direct) in theirs.iter().zip(&direct) {
        assert_eq!(theirs, direct);
    }
    Ok(())
}
