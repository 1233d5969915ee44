//! `undrift-lab install`

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use undrift_lab::tools;

/// Install groups of pinned tools, and print the directory of each.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The groups to install; all of them if none is named.
    #[arg(value_parser = PossibleValuesParser::new(tools::ALL.iter().map(|group| group.name)))]
    groups: Vec<String>,
}

pub(crate) fn run(Arguments { groups }: &Arguments) -> Result<()> {
    for group in tools::ALL
        .iter()
        .filter(|group| groups.is_empty() || groups.iter().any(|name| name == group.name))
    {
        println!("{}", group.install()?.display());
    }
    Ok(())
}
