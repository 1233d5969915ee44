//! The outcome of a run of undrift, read as any other program would read it.

use std::fmt;
use std::process::{Command, Output};

use anyhow::{Context, Result};
use serde_json::Value;

/// Its `Display` is everything that the run printed, for the message of a failed check.
#[derive(Debug, Clone)]
pub struct Scan {
    /// `None` if a signal ended the run.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output as JSON, or null if it is something else.
    pub json: Value,
}

impl Scan {
    pub fn run(command: &mut Command) -> Result<Self> {
        let output = command
            .output()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(output.into())
    }

    pub fn status(&self) -> &str {
        self.json["status"].as_str().unwrap_or_default()
    }

    /// One of the report's lists: `stacks`, `findings`, `suppressed` or `gaps`.
    pub fn list(&self, name: &str) -> &[Value] {
        self.json[name].as_array().map_or(&[], Vec::as_slice)
    }

    /// The number of resources checked, over all stacks.
    pub fn checked(&self) -> u64 {
        self.list("stacks").iter().filter_map(|stack| stack["checked"].as_u64()).sum()
    }

    /// The gaps that make a run incomplete.
    pub fn open_gaps(&self) -> Vec<&Value> {
        self.list("gaps").iter().filter(|gap| gap["accepted"] != true).collect()
    }

    /// Whether exactly this many resources were checked, with no finding and no open gap.
    pub fn is_clean(&self, resources: u64) -> bool {
        (self.exit_code, self.status(), self.checked()) == (Some(0), "clean", resources)
            && self.list("findings").is_empty()
            && self.open_gaps().is_empty()
    }

    /// `KIND ADDRESS` for each finding, in order and without repeats.
    pub fn drifted(&self) -> Vec<String> {
        let text =
            |finding: &Value, key: &str| finding[key].as_str().unwrap_or_default().to_owned();
        let mut lines: Vec<_> = self
            .list("findings")
            .iter()
            .map(|it| format!("{} {}", text(it, "kind"), text(it, "address")))
            .collect();
        lines.sort();
        lines.dedup();
        lines
    }

    /// Whether this text is on standard output or standard error.
    pub fn shows(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl From<Output> for Scan {
    fn from(output: Output) -> Self {
        Self {
            exit_code: output.status.code(),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "exit code: {:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.exit_code, self.stdout, self.stderr
        )
    }
}
