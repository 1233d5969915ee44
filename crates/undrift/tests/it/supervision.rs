//! Provider processes: how many start, what follows when one dies, and that none is left behind.

// Processes are found through /proc.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, Once, OnceLock};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use undrift_lab::Scan;
use undrift_lab::aws::{Call, Fault, Proxy};
use undrift_lab::process::wait_for;
use undrift_lab::procfs::Process;
use undrift_lab::shop;

use crate::checkout::{Checkout, assert_checked, assert_clean, assert_stack_unchecked};
use crate::estates::{CLEAN_SHOP, LOGS, PETS, applied};

#[test]
fn stacks_share_a_provider_across_default_tags_but_not_across_identities() -> Result<()> {
    let code = |team: &str| {
        format!(
            r#"
            provider "aws" {{
              region     = "us-east-1"
              access_key = "shared-key"
              secret_key = "fake"
              default_tags {{ tags = {{ team = "{team}" }} }}
            }}
            resource "aws_sns_topic" "news" {{ name = "{team}-news" }}
            "#
        )
    };
    let [red, blue] = ["red", "blue"].map(|team| applied(team, &[("main.tf", &code(team))]));
    let (checkout, proxy) = Checkout::on_aws(&[&red?, &blue?])?;
    let count_providers = || -> Result<usize> {
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let record = Arc::clone(&seen);
        let scan = scan_watching(&checkout, &proxy, move |providers| {
            record.lock().unwrap().extend(providers);
        })?;
        assert_clean(&scan, 2);
        Ok(seen.lock().unwrap().len())
    };

    assert_eq!(count_providers()?, 1);
    checkout.write("blue/main.tf", code("blue").replace("shared-key", "blue-key"))?;
    count_providers()?;
    for (topic, key) in [("red-news", "shared-key"), ("blue-news", "blue-key")] {
        let calls = proxy.calls().into_iter().filter(|call| call.mentions(topic));
        let keys: BTreeSet<_> = calls.map(|call| call.access_key).collect();
        assert_eq!(keys, BTreeSet::from([key.to_owned()]));
    }
    Ok(())
}

#[test]
fn a_provider_that_keeps_dying_is_a_gap() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&LOGS, &PETS])?;
    let scan = scan_watching(&checkout, &proxy, kill)?;
    assert_stack_unchecked(&scan, "logs", &["provider_failed"]);
    assert_checked(&scan, "pets", 1);
    Ok(())
}

#[test]
fn a_provider_that_dies_once_is_started_again() -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&CLEAN_SHOP])?;
    let killing = Arc::new(Once::new());
    let once = Arc::clone(&killing);
    let scan =
        scan_watching(&checkout, &proxy, move |providers| once.call_once(|| kill(providers)))?;
    assert!(killing.is_completed());
    assert_clean(&scan, shop::RESOURCES);
    Ok(())
}

#[test]
fn no_provider_outlives_ctrl_c() -> Result<()> {
    // A terminal signals the whole foreground process group, and providers ignore the signal.
    check_interruption(|undrift| kill_process_group(undrift, Signal::INT))
}

#[test]
fn no_provider_outlives_a_cancelled_job() -> Result<()> {
    check_interruption(|undrift| kill_process(undrift, Signal::TERM))?;
    check_interruption(|undrift| kill_process(undrift, Signal::KILL))
}

fn check_interruption(interrupt: fn(Pid) -> rustix::io::Result<()>) -> Result<()> {
    let (checkout, proxy) = Checkout::on_aws(&[&LOGS])?;
    proxy.inject(reads_a_resource, Fault::Hang);
    let mut undrift = spawn(&checkout)?;
    let is_reading = || proxy.calls().iter().any(reads_a_resource);
    wait_for("a read", || (is_reading() || !matches!(undrift.try_wait(), Ok(None))).then_some(()))?;
    let providers = aws_providers(Process(undrift.id()));
    assert!(!providers.is_empty(), "{}", Scan::from(undrift.wait_with_output()?));

    interrupt(Pid::from_child(&undrift))?;
    let scan = Scan::from(undrift.wait_with_output()?);
    assert!(!matches!(scan.exit_code, Some(0 | 2)), "a cut-off scan gave a verdict:\n{scan}");
    let have_ended = || providers.iter().all(|provider| !provider.is_running()).then_some(());
    wait_for("the providers to end", have_ended).inspect_err(|_| kill(providers))
}

/// Scans, and calls `watch` with undrift's AWS providers while each of their reads is under way.
fn scan_watching(
    checkout: &Checkout,
    proxy: &Proxy,
    watch: impl Fn(Vec<Process>) + Send + Sync + 'static,
) -> Result<Scan> {
    let process = Arc::new(OnceLock::new());
    let parent = Arc::clone(&process);
    proxy.reset();
    proxy.before(reads_a_resource, move |_| watch(aws_providers(*parent.wait())));
    let undrift = spawn(checkout)?;
    process.get_or_init(|| Process(undrift.id()));
    Ok(undrift.wait_with_output()?.into())
}

fn spawn(checkout: &Checkout) -> Result<Child> {
    let mut command = checkout.undrift(&["scan", "--format", "json"]);
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().context("cannot start undrift")
}

/// Not one of the calls with which the provider finds out who it is.
fn reads_a_resource(call: &Call) -> bool {
    call.service != "sts" && call.action != "GetUser"
}

fn aws_providers(undrift: Process) -> Vec<Process> {
    let is_provider = |process: &Process| process.program().starts_with("terraform-provider-aws");
    undrift.descendants().into_iter().filter(is_provider).collect()
}

fn kill(processes: Vec<Process>) {
    for id in processes.iter().filter_map(|process| Pid::from_raw(process.0.try_into().ok()?)) {
        // It may have ended already.
        let _ = kill_process(id, Signal::KILL);
    }
}
