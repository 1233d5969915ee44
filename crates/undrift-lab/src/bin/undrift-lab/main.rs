//! The lab's commands, one to a file. The scripts in `scripts/` build what they need and then call these.

#![expect(clippy::print_stdout, reason = "these commands are run by people")]

mod install;

use clap::Parser;

/// Real tools and emulators on loopback, for undrift's tests, demo and benchmarks.
#[derive(Parser)]
enum Command {
    Install(install::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Install(arguments) => install::run(&arguments),
    }
}
