//! Calls to the AWS API as a person would make them, through one long-lived boto3 process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::{lock, tools};

const BRIDGE: &str = include_str!("../../python/aws_bridge.py");

/// A client for one account and region. Clones share the process, which starts at the first call.
#[derive(Debug, Clone)]
pub struct Api {
    endpoint: String,
    region: String,
    account: Option<String>,
    bridge: Arc<Mutex<Option<Bridge>>>,
}

impl Api {
    pub(super) fn new(endpoint: String) -> Self {
        Self { endpoint, region: super::REGION.into(), account: None, bridge: Arc::default() }
    }

    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        Self { region: region.into(), ..self.clone() }
    }

    /// A client that assumes a role in another account.
    #[must_use]
    pub fn in_account(&self, account: &str) -> Self {
        Self { account: Some(account.into()), ..self.clone() }
    }

    /// Makes one call, with boto3's names for the service, operation and parameters. Blobs come
    /// back as text.
    pub fn call(&self, service: &str, operation: &str, parameters: Value) -> Result<Value> {
        let request = json!({
            "service": service, "operation": operation, "parameters": parameters,
            "region": self.region, "account": self.account,
        });
        let mut slot = lock(&self.bridge);
        let bridge = match &mut *slot {
            Some(bridge) => bridge,
            empty => empty.insert(Bridge::start(&self.endpoint)?),
        };
        let mut reply = bridge.exchange(&request).context("the boto3 bridge has stopped")?;
        if let Some(error) = reply["error"].as_str() {
            bail!("{service} {operation} failed: {error}");
        }
        Ok(reply["result"].take())
    }
}

#[derive(Debug)]
struct Bridge {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Bridge {
    fn start(endpoint: &str) -> Result<Self> {
        let mut command = Command::new(tools::MOTO.bin("python")?);
        command.args(["-I", "-X", "utf8", "-c", BRIDGE, endpoint]).env_clear().envs([
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().context("the bridge has no output")?);
        Ok(Self { child, replies })
    }

    fn exchange(&mut self, request: &Value) -> Result<Value> {
        let input = self.child.stdin.as_mut().context("the bridge has no input")?;
        input.write_all(format!("{request}\n").as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
