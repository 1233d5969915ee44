//! `undrift-lab bench`. docs/performance.md has the method.

mod measure;
mod table;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use anyhow::{Result, anyhow, ensure};
use measure::measure;
use table::Results;
use undrift_lab::aws::Moto;
use undrift_lab::{SHOP, Sandbox, Scan, shop};

use crate::product::Product;

const PLANS_AT_ONCE: usize = 4;

/// Time `undrift scan` beside `tofu plan -refresh-only`, and fail if undrift misses a target.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    product: Product,
    /// How many copies of the example estate to scan. The targets are set for the default.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u64).range(1..))]
    stacks: u64,
    /// How many times to measure each side.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    repeats: u64,
    /// Measure nothing: open a shell in the applied estate, for profiling.
    #[arg(long)]
    shell: bool,
}

#[expect(clippy::print_stderr, reason = "progress stays apart from the table")]
pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { stacks, repeats, shell, .. } = arguments;
    ensure!(
        cfg!(target_os = "linux"),
        "the benchmark reads memory and CPU time from Linux's /proc"
    );
    let undrift = arguments.product.path()?;

    eprintln!("applying {stacks} copies of examples/shop/shop.tf");
    let moto = Moto::start()?;
    let mut sandbox = Sandbox::new()?;
    sandbox.use_aws(&moto.url())?;
    let cache = sandbox.cache().join("undrift");
    for_each_stack(stacks, |stack| {
        let code = SHOP.replace(r#"team = "payments""#, &format!(r#"team = "{stack}""#));
        ensure!(code != SHOP, "the example no longer has the default tag that each copy replaces");
        sandbox.write(format!("{stack}/shop.tf"), code)?;
        sandbox.write(format!("{stack}/terraform.tfvars"), format!("name = \"{stack}\"\n"))?;
        sandbox.apply(stack)
    })?;

    if shell {
        eprintln!(
            "$UNDRIFT is the binary, and {} its cache; leave the shell to clean up",
            cache.display()
        );
        let mut shell = sandbox.command(env::var_os("SHELL").unwrap_or_else(|| "sh".into()));
        shell.env("UNDRIFT", undrift).stdin(std::process::Stdio::inherit()).status()?;
        return Ok(());
    }

    let mut results = Results::default();
    for repeat in 1..=repeats {
        eprintln!("round {repeat} of {repeats}");
        if cache.exists() {
            fs::remove_dir_all(&cache)?;
        }
        results.cold.push(measure(&moto, || scan(&sandbox, &undrift, stacks))?);
        results.warm.push(measure(&moto, || scan(&sandbox, &undrift, stacks))?);
        let plan =
            |stack: &str| sandbox.tofu(stack, &["plan", "-refresh-only", "-lock=false"]).map(drop);
        results.peer.push(measure(&moto, || for_each_stack(stacks, plan))?);
    }

    println!("{}", table::setting(stacks, repeats));
    println!("\n{}", results.table());
    let verdicts = results.verdicts();
    for verdict in &verdicts {
        println!("- {}: {}", if verdict.is_met { "met" } else { "MISSED" }, verdict.text);
    }
    ensure!(verdicts.iter().all(|verdict| verdict.is_met), "undrift missed a target");
    Ok(())
}

/// A scan that skipped anything would be fast for nothing, so each one must check every resource
/// and find it clean.
fn scan(sandbox: &Sandbox, undrift: &Path, stacks: u64) -> Result<()> {
    let scan = Scan::run(sandbox.command(undrift).args(["scan", "--format", "json"]))?;
    let resources = stacks * shop::RESOURCES;
    ensure!(scan.is_clean(resources), "expected {resources} clean resources:\n{scan}");
    Ok(())
}

/// Starts the next stack as soon as one of the workers is free.
fn for_each_stack(stacks: u64, job: impl Fn(&str) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicU64::new(1);
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers
            .take_while(|number| *number <= stacks)
            .try_for_each(|number| job(&format!("shop-{number:02}")))
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..PLANS_AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().map_err(|_| anyhow!("a worker panicked"))?)
    })
}
