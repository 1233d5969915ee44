//! `undrift-lab example-plan`

use anyhow::{Result, ensure};
use undrift_lab::aws::Moto;
use undrift_lab::{SHOP, Sandbox, shop, tools};

/// Print a new examples/shop/plan.json: a plan of the example estate after the demo's changes.
#[derive(clap::Args)]
pub(crate) struct Arguments {}

pub(crate) fn run(_: &Arguments) -> Result<()> {
    let moto = Moto::start()?;
    let mut sandbox = Sandbox::new()?;
    sandbox.use_aws(&moto.url())?;
    sandbox.write("shop.tf", SHOP)?;
    sandbox.apply(".")?;
    for change in shop::hand_changes(&sandbox, ".")? {
        change.make(moto.api())?;
    }

    let plan = sandbox.plan_json(".", &[])?;
    for local in
        [sandbox.root().display().to_string(), tools::cache()?.display().to_string(), moto.url()]
    {
        ensure!(
            !plan.contains(&local),
            "the plan holds {local}, which means nothing on another machine"
        );
    }
    print!("{plan}");
    Ok(())
}
