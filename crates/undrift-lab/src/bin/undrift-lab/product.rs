//! Finds the binary that a command should run.

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub(crate) struct Product {
    /// The undrift binary to run; by default, the one beside this program.
    #[arg(long, value_name = "PATH")]
    undrift: Option<PathBuf>,
}

impl Product {
    pub(crate) fn path(&self) -> Result<PathBuf> {
        let path =
            self.undrift.clone().unwrap_or(std::env::current_exe()?.with_file_name("undrift"));
        path.canonicalize()
            .with_context(|| format!("there is no {}: build undrift first", path.display()))
    }
}
