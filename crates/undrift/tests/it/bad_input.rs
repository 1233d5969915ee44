//! A stack whose files are at fault is a gap, and its neighbour's drift is still reported.

use std::fs;

use anyhow::Result;
use undrift_lab::{Sandbox, Scan, tools};

use crate::checkout::{Checkout, assert_gaps, assert_stack_unchecked};
use crate::estates::{LOGS, LOGS_DRIFT, PET, PETS};

const STATE: &str = "pets/terraform.tfstate";

/// Spoils the stack `pets`, and scans it beside the stack `logs`.
fn check(code: &str, spoil: impl FnOnce(&Checkout) -> Result<()>) -> Result<Scan> {
    let (checkout, _proxy) = Checkout::on_aws(&[&LOGS, &PETS])?;
    spoil(&checkout)?;
    let scan = checkout.scan(&[])?;
    assert_stack_unchecked(&scan, "pets", &[code]);
    assert_eq!(scan.drifted(), LOGS_DRIFT, "{scan}");
    Ok(scan)
}

fn check_state(code: &str, state: &str) -> Result<()> {
    let scan = check(code, |checkout| checkout.write(STATE, state).map(drop))?;
    assert_cause(&scan, "terraform.tfstate");
    Ok(())
}

#[track_caller]
fn assert_cause(scan: &Scan, text: &str) {
    let names_it = scan.open_gaps().iter().any(|gap| gap["cause"].to_string().contains(text));
    assert!(names_it, "no cause names {text}:\n{scan}");
}

#[test]
fn a_missing_state() -> Result<()> {
    let scan = check("state_missing", |checkout| {
        checkout.write("pets/backend.tf", "terraform {\n  backend \"local\" {}\n}\n")?;
        Ok(fs::remove_file(checkout.path(STATE))?)
    })?;
    assert_cause(&scan, "terraform.tfstate");
    Ok(())
}

#[test]
fn an_empty_state() -> Result<()> {
    check_state("state_unreadable", "")
}

#[test]
fn a_cut_off_state() -> Result<()> {
    let state = PETS.read(STATE)?;
    check_state("state_unreadable", &state[..state.len() / 2])
}

#[test]
fn json_that_is_not_a_state() -> Result<()> {
    check_state("state_unreadable", "{}")
}

#[test]
fn an_encrypted_state() -> Result<()> {
    let encryption = r#"
        key_provider "pbkdf2" "lab" { passphrase = "fake-passphrase-for-a-test" }
        method "aes_gcm" "lab" { keys = key_provider.pbkdf2.lab }
        state { method = method.aes_gcm.lab }
    "#;
    tools::RANDOM.install()?;
    let mut estate = Sandbox::new()?;
    estate.set_env("TF_ENCRYPTION", encryption);
    estate.write("pets/main.tf", PET)?;
    estate.apply("pets")?;
    check_state("state_encrypted", &estate.read(STATE)?)
}

#[test]
fn broken_hcl_is_pointed_at_but_not_quoted() -> Result<()> {
    let broken = format!("{PET}\nlocals {{ password = = \"fake-password\" }}\n");
    let scan =
        check("invalid_config", |checkout| checkout.write("pets/main.tf", broken).map(drop))?;
    assert_cause(&scan, "main.tf:3");
    assert!(!scan.shows("fake-password"), "{scan}");
    Ok(())
}

#[test]
fn a_missing_provider() -> Result<()> {
    let scan = check("provider_missing", |checkout| {
        for path in [STATE, "pets/.terraform.lock.hcl"] {
            checkout.write(path, checkout.read(path)?.replace("hashicorp/random", "lab/absent"))?;
        }
        let requirement = "required_providers {\n random = { source = \"lab/absent\" }\n}";
        checkout.write("pets/versions.tf", format!("terraform {{\n{requirement}\n}}\n")).map(drop)
    })?;
    assert_cause(&scan, "lab/absent");
    Ok(())
}

#[test]
fn the_text_report_gives_the_cause_and_the_hint() -> Result<()> {
    let checkout = Checkout::of(&[&PETS])?;
    checkout.write(STATE, "")?;
    let (scan, text) = (checkout.scan(&[])?, checkout.scan_as_text(&[])?);
    assert_gaps(&scan, &["state_unreadable"]);
    assert_eq!(text.exit_code, Some(1), "{text}");
    for field in ["cause", "hint"] {
        assert!(text.shows(scan.open_gaps()[0][field].as_str().unwrap()), "{text}");
    }
    Ok(())
}

#[test]
fn a_plan_or_state_file_that_is_missing_empty_or_cut_off_fails_by_name() -> Result<()> {
    let checkout = Checkout::of(&[])?;
    checkout.write("empty.json", "")?;
    checkout.write("cut-off.json", r#"{"version": 4, "format_version": "1.2", "resou"#)?;
    for flag in ["--plan", "--state"] {
        for file in ["missing.json", "empty.json", "cut-off.json"] {
            let scan = checkout.scan(&[flag, file])?;
            assert_gaps(&scan, &["plan_failed", "state_missing", "state_unreadable"]);
            assert_cause(&scan, file);
        }
    }
    Ok(())
}

#[test]
fn the_plan_engine_without_tofu_says_so() -> Result<()> {
    let scan = Checkout::of(&[&PETS])?.scan(&["--engine", "plan"])?;
    assert_gaps(&scan, &["plan_failed"]);
    assert!(scan.shows("tofu"), "{scan}");
    Ok(())
}
