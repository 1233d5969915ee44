//! `undrift-lab bench-audit`

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use undrift_lab::audit::{self, Caller};
use undrift_lab::procfs::Process;
use undrift_lab::{Sandbox, tools};

use crate::product::Product;

const PLAN: &str = include_str!("../../../../../examples/shop/plan.json");
const RECORDS_PER_FILE: usize = 1000;
const CULPRIT: &str = "on-call@example.com";
const MEMORY_LIMIT_MB: f64 = 200.0;

/// The recipe that teams copy. It finds one kind of call on one resource, and so does less.
const RECIPE: &str = r#"zcat "$1"/*.json.gz | "$2" -r --arg group "$3" '.Records[]
  | select(.eventName == "AuthorizeSecurityGroupIngress" and .errorCode == null and .requestParameters.groupId == $group)
  | .userIdentity.arn'"#;

/// Time the matching of generated CloudTrail records, beside `zcat | jq`.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    product: Product,
    #[arg(long, default_value_t = 1_000_000)]
    records: usize,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Keep the logs in this folder, and use those that are there already.
    #[arg(long, value_name = "DIR")]
    logs: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (undrift, jq) = (arguments.product.path()?, tools::JQ.bin("jq")?);
    let sandbox = Sandbox::new()?;
    let plan_file = sandbox.write("plan.json", PLAN)?;
    let plan: Value = serde_json::from_str(PLAN)?;
    let id = |address: &str| {
        let mut drifted = plan["resource_drift"].as_array().into_iter().flatten();
        let resource = drifted.find(|resource| resource["address"] == address);
        Ok(resource.context("the plan lacks a changed resource")?["change"]["before"]["id"].clone())
    };
    let planned: Timestamp = plan["timestamp"].as_str().unwrap_or_default().parse()?;
    let changes =
        audit::shop_records(Caller::Console(CULPRIT), planned - SignedDuration::from_mins(1), id)?;
    let logs = std::path::absolute(arguments.logs.clone().unwrap_or_else(|| sandbox.path("logs")))?;
    if !logs.exists() {
        println!("writing {} records", arguments.records);
        generate(&logs, arguments.records, planned, &changes)?;
    }

    let mut scan = sandbox.command(undrift);
    scan.args(["scan", "--ledger", "none", "--format", "json", "--plan"]).arg(plan_file);
    scan.arg("--audit-log").arg(&logs);
    let mut recipe = Command::new("sh");
    recipe.args(["-c", RECIPE, "sh"]).arg(&logs).arg(jq);
    recipe.arg(id("aws_security_group.db")?.as_str().unwrap_or_default());

    let output = sandbox.path("output");
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..arguments.runs {
        ours.push(measure(&mut scan, &output)?);
        check(&serde_json::from_slice(&fs::read(&output)?).context("undrift printed no report")?)?;
        theirs.push(measure(&mut recipe, &output)?);
        ensure!(fs::read_to_string(&output)?.contains(CULPRIT), "jq did not find the change");
    }
    let [ours, theirs] = [ours, theirs].map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let megabytes = costs.iter().map(|cost| cost.megabytes).fold(0.0, f64::max);
        Cost { megabytes, ..costs[costs.len() / 2] }
    });
    println!("| | Wall time | CPU time | Peak memory |\n|---|---|---|---|");
    for (name, cost) in [("undrift", ours), ("`zcat \\| jq`", theirs)] {
        println!(
            "| {name} | {:.1} s | {:.1} s | {:.0} MB |",
            cost.seconds, cost.cpu_seconds, cost.megabytes
        );
    }
    ensure!(ours.seconds < theirs.seconds, "undrift was the slower");
    ensure!(ours.megabytes < MEMORY_LIMIT_MB, "undrift took over {MEMORY_LIMIT_MB} MB");
    Ok(())
}

/// One record in five is a write, by the pipeline or by someone at work on other resources.
fn generate(logs: &Path, count: usize, end: Timestamp, changes: &[(&str, Value)]) -> Result<()> {
    fs::create_dir_all(logs)?;
    let files = count.div_ceil(RECORDS_PER_FILE);
    for file in 0..files {
        let numbers = file * RECORDS_PER_FILE..count.min((file + 1) * RECORDS_PER_FILE);
        let mut records: Vec<Value> = numbers.map(|number| background(number, end)).collect();
        let own = changes.iter().enumerate().filter(|(at, _)| at * files / changes.len() == file);
        for (slot, (_, (_, change))) in records.iter_mut().zip(own) {
            slot.clone_from(change);
        }
        fs::write(logs.join(format!("{file:06}.json.gz")), audit::trail_file(&records)?)?;
    }
    Ok(())
}

fn background(number: usize, end: Timestamp) -> Value {
    let person = format!("engineer-{}@example.com", number % 41);
    let caller = [Caller::Pipeline, Caller::Console(&person), Caller::Cli(&person)][number % 3];
    let group = format!("sg-{}", &audit::unique_id()[24..]);
    let rule = json!({ "ipProtocol": "tcp", "fromPort": 443, "toPort": 443, "ipRanges": { "items": [{ "cidrIp": "10.0.0.0/8" }] } });
    let (call, request) = match number % 10 {
        0 => (
            "ec2:AuthorizeSecurityGroupIngress",
            json!({ "groupId": group, "ipPermissions": { "items": [rule] } }),
        ),
        1 => (
            "logs:PutRetentionPolicy",
            json!({ "logGroupName": format!("/app/{number}"), "retentionInDays": 7 }),
        ),
        2..=4 => (
            "ec2:DescribeSecurityGroups",
            json!({ "securityGroupIdSet": { "items": [{ "groupId": group }] } }),
        ),
        5..=7 => ("s3:GetBucketPolicy", json!({ "bucketName": "shop-assets", "policy": "" })),
        _ => ("iam:GetRole", json!({ "roleName": "shop-app" })),
    };
    audit::cloudtrail(
        caller,
        end - SignedDuration::from_secs((number % 86_400) as i64),
        call,
        request,
    )
}

fn check(report: &Value) -> Result<()> {
    let findings = report["findings"].as_array().context("the report has no findings")?;
    let actors =
        findings.iter().flat_map(|finding| finding["actors"].as_array().into_iter().flatten());
    let names: Vec<&Value> = actors.map(|actor| &actor["name"]).collect();
    ensure!(
        !names.is_empty() && names.iter().all(|name| *name == CULPRIT),
        "undrift named {names:?}"
    );
    Ok(())
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    megabytes: f64,
}

/// Samples the command and its children.
fn measure(command: &mut Command, output: &Path) -> Result<Cost> {
    let start = Instant::now();
    let mut child = command.stdout(File::create(output)?).spawn()?;
    let root = Process(child.id());
    let (mut kib, mut cpu) = (0, Duration::ZERO);
    while child.try_wait()?.is_none() {
        let family = [root.descendants(), vec![root]].concat();
        kib = kib.max(family.iter().map(|process| process.rss()).sum());
        cpu = cpu.max(family.iter().map(|process| process.cpu_time()).sum());
        thread::sleep(Duration::from_millis(50));
    }
    let seconds = start.elapsed().as_secs_f64();
    Ok(Cost { seconds, cpu_seconds: cpu.as_secs_f64(), megabytes: kib as f64 * 1024.0 / 1e6 })
}
