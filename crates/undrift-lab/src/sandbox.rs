//! A temporary checkout, with an environment that holds nothing of the user's and leads nowhere but
//! loopback.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::http::{Response, Server};
use crate::process::{Scratch, run};
use crate::{aws, lock, tools};

/// A working directory, with a private home, cache and temporary directory beside it.
///
/// Paths given to its methods are relative to the working directory, or absolute.
#[derive(Debug)]
pub struct Sandbox {
    environment: BTreeMap<String, String>,
    strays: Arc<Mutex<Vec<String>>>,
    _dead_end: Server,
    scratch: Scratch,
}

impl Sandbox {
    /// An empty sandbox. Its CLI configuration names the lab's mirror, which holds the providers
    /// installed so far: call `install` on the [`tools`] group of any that you need, other than
    /// through [`Self::use_aws`].
    pub fn new() -> Result<Self> {
        let strays = Arc::<Mutex<Vec<String>>>::default();
        let record = Arc::clone(&strays);
        let dead_end = Server::start(move |request| {
            lock(&record).push(format!("{} {}", request.method, request.target));
            Response::new(404, "the lab reaches loopback only")
        })?;
        let (dead_end_url, dead_end_address) = (dead_end.url(), dead_end.address().to_string());
        let mut sandbox = Self {
            environment: BTreeMap::new(),
            strays,
            _dead_end: dead_end,
            scratch: Scratch::new()?,
        };

        fs::create_dir(sandbox.root())?;
        for (variable, name) in [("HOME", "home"), ("XDG_CACHE_HOME", "cache"), ("TMPDIR", "tmp")] {
            let directory = sandbox.scratch.path().join(name);
            fs::create_dir(&directory)?;
            sandbox.set_env(variable, directory.to_string_lossy());
        }
        let config =
            sandbox.write(sandbox.home().join("lab.tfrc"), tools::cli_config(&tools::mirror()?))?;
        let users_path = env::var_os("PATH").unwrap_or_default();
        let path = path_without_terraform(&users_path, &sandbox.scratch.path().join("path"))?;
        for (variable, value) in [
            ("PATH", path.as_str()),
            ("TF_CLI_CONFIG_FILE", &config.to_string_lossy()),
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("CHECKPOINT_DISABLE", "1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "fake-secret-access-key"),
            ("AWS_REGION", aws::REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("GCE_METADATA_HOST", &dead_end_address),
            ("HTTP_PROXY", &dead_end_url),
            ("HTTPS_PROXY", &dead_end_url),
            ("NO_PROXY", "127.0.0.1,localhost"),
        ] {
            sandbox.set_env(variable, value);
        }
        Ok(sandbox)
    }

    /// Installs the AWS provider, and points it and every SDK at this URL: moto's, or a proxy's.
    pub fn use_aws(&mut self, url: &str) -> Result<()> {
        tools::AWS.install()?;
        self.set_env("AWS_ENDPOINT_URL", url);
        // The provider reads bucket tags from S3 Control, and puts the account id in front of that
        // host's name. No such name resolves, so those requests reach the endpoint as their proxy.
        self.set_env("AWS_ENDPOINT_URL_S3_CONTROL", "http://s3-control.invalid");
        self.set_env("HTTP_PROXY", url);
        Ok(())
    }

    /// Puts `tofu` on the PATH of later commands.
    pub fn expose_tofu(&mut self) -> Result<()> {
        let rest = self.environment.get("PATH").cloned().unwrap_or_default();
        self.set_env(
            "PATH",
            format!("{}:{rest}", tools::OPENTOFU.install()?.join("bin").display()),
        );
        Ok(())
    }

    /// The whole environment of the sandbox's commands.
    pub fn environment(&self) -> &BTreeMap<String, String> {
        &self.environment
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.into(), value.into());
    }

    pub fn remove_env(&mut self, name: &str) {
        self.environment.remove(name);
    }

    /// Requests that were meant for another host, or for a metadata server, and were refused.
    pub fn stray_requests(&self) -> Vec<String> {
        lock(&self.strays).clone()
    }

    /// The working directory.
    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    /// `XDG_CACHE_HOME`
    pub fn cache(&self) -> PathBuf {
        self.scratch.path().join("cache")
    }

    /// `TMPDIR`
    pub fn tmp(&self) -> PathBuf {
        self.scratch.path().join("tmp")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    /// Writes a file, making its directories, and returns its full path.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(path);
        fs::create_dir_all(path.parent().context("a file needs a directory")?)?;
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Result<String> {
        let path = self.path(path);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// A command for any program, undrift among them, in the working directory and with the
    /// sandbox's environment.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.environment).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    /// A command for the real `tofu`, in a stack's directory.
    pub fn tofu_command(&self, stack: impl AsRef<Path>) -> Result<Command> {
        let mut command = self.command(tools::OPENTOFU.bin("tofu")?);
        command.current_dir(self.path(stack)).env("TF_CLI_ARGS", "-no-color");
        Ok(command)
    }

    /// Runs `tofu`, which must succeed, and returns its standard output.
    pub fn tofu(&self, stack: impl AsRef<Path>, arguments: &[&str]) -> Result<String> {
        run(self.tofu_command(stack)?.args(arguments))
    }

    /// Initialises and applies a stack.
    pub fn apply(&self, stack: impl AsRef<Path>) -> Result<()> {
        self.tofu(&stack, &["init"])?;
        self.tofu(&stack, &["apply", "-auto-approve", "-parallelism=64"])?;
        Ok(())
    }

    /// Plans an initialised stack, with more arguments such as `-refresh-only`, and returns what
    /// `show -json` prints.
    pub fn plan_json(&self, stack: impl AsRef<Path>, arguments: &[&str]) -> Result<String> {
        let plan = tempfile::NamedTempFile::new_in(self.tmp())?;
        run(self
            .tofu_command(&stack)?
            .args(["plan", "-lock=false", "-out"])
            .arg(plan.path())
            .args(arguments))?;
        run(self.tofu_command(&stack)?.args(["show", "-json"]).arg(plan.path()))
    }

    /// The attributes of the first instance of `TYPE.NAME`, from a stack's local state.
    pub fn attributes(&self, stack: impl AsRef<Path>, address: &str) -> Result<Value> {
        let state: Value =
            serde_json::from_str(&self.read(stack.as_ref().join("terraform.tfstate"))?)?;
        let (kind, name) = address.split_once('.').context("an address is TYPE.NAME")?;
        let mut resources = state["resources"].as_array().into_iter().flatten();
        let found = resources
            .find(|it| it["mode"] == "managed" && it["type"] == kind && it["name"] == name);
        Ok(found.with_context(|| format!("the state holds no {address}"))?["instances"][0]["attributes"].clone())
    }
}

/// The user's PATH, for `git` and the like, less the programs with which undrift could run a plan.
/// A directory that holds one may be `/usr/bin`, so links to the rest of it take its place.
fn path_without_terraform(path: &OsStr, links: &Path) -> Result<String> {
    const HIDDEN: [&str; 3] = ["tofu", "terraform", "terragrunt"];

    let mut directories: Vec<PathBuf> = env::split_paths(path).collect();
    for (index, directory) in directories.iter_mut().enumerate() {
        if HIDDEN.iter().any(|program| directory.join(program).exists()) {
            let substitute = links.join(index.to_string());
            fs::create_dir_all(&substitute)?;
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                if !HIDDEN.iter().any(|program| entry.file_name() == *program) {
                    symlink(entry.path(), substitute.join(entry.file_name()))?;
                }
            }
            *directory = substitute;
        }
    }
    Ok(env::join_paths(directories)?.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terraform_is_hidden_and_its_neighbours_are_kept() {
        let [bin, links] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for program in ["terraform", "git"] {
            fs::write(bin.path().join(program), "").unwrap();
        }
        let path = path_without_terraform(bin.path().as_os_str(), links.path()).unwrap();
        assert!(Path::new(&path).join("git").exists());
        assert!(!Path::new(&path).join("terraform").exists());
    }
}
