//! A real Kubernetes API server on etcd. There are no controllers and no nodes, so no pod ever
//! runs.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::process::{Daemon, Scratch, free_port, run};
use crate::tools;

const CLIENT: &str = include_str!("../python/kube_request.py");

/// The API server makes its own certificate and key, under these names.
const CERTIFICATE: &str = "apiserver.crt";
const KEY: &str = "apiserver.key";

#[derive(Debug)]
pub struct Kube {
    port: u16,
    _apiserver: Daemon,
    _etcd: Daemon,
    directory: Scratch,
}

impl Kube {
    /// The token of the user `admin`, who may do anything.
    pub const ADMIN_TOKEN: &str = "fake-admin-token";
    /// The token of the user `guest`, who may do nothing until a role is bound to them.
    pub const GUEST_TOKEN: &str = "fake-guest-token";

    pub fn start() -> Result<Self> {
        let directory = Scratch::new()?;
        let tokens = format!(
            "{},admin,1,system:masters\n{},guest,2,guests\n",
            Self::ADMIN_TOKEN,
            Self::GUEST_TOKEN
        );
        fs::write(directory.path().join("tokens.csv"), tokens)?;
        let (etcd, etcd_port) = Daemon::listen(
            |port| etcd(&directory, port),
            |etcd, _| etcd.log().contains("ready to serve client requests"),
        )?;
        let (apiserver, port) = Daemon::listen(
            |port| apiserver(&directory, port, etcd_port),
            |_, port| {
                std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
                    && ["/readyz", "/api/v1/namespaces/default"]
                        .iter()
                        .all(|path| request(&directory, port, "GET", path, "").is_ok())
            },
        )?;
        Ok(Self { port, _apiserver: apiserver, _etcd: etcd, directory })
    }

    /// `https://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The PEM file that clients must trust.
    pub fn certificate(&self) -> PathBuf {
        self.directory.path().join(CERTIFICATE)
    }

    /// The text of a kubeconfig with one context, `lab`.
    pub fn kubeconfig(&self, token: &str) -> String {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "lab" } }],
            "clusters": [{
                "name": "lab",
                "cluster": { "server": self.url(), "certificate-authority": self.certificate() },
            }],
            "users": [{ "name": "lab", "user": { "token": token } }],
        })
        .to_string()
    }

    /// Calls the API as `admin`. A null body is left out, and `PATCH` is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Ok(serde_json::from_str(&request(&self.directory, self.port, method, path, &body)?)?)
    }
}

fn etcd(directory: &Scratch, port: u16) -> Result<Command> {
    let (clients, peers) =
        (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()?));
    let mut command = Command::new(tools::KUBE_APISERVER.bin("etcd")?);
    command.env_clear().current_dir(directory.path()).args([
        format!("--data-dir=etcd-{port}"),
        format!("--listen-client-urls={clients}"),
        format!("--advertise-client-urls={clients}"),
        format!("--listen-peer-urls={peers}"),
        format!("--initial-advertise-peer-urls={peers}"),
        format!("--initial-cluster=default={peers}"),
    ]);
    Ok(command)
}

fn apiserver(directory: &Scratch, port: u16, etcd_port: u16) -> Result<Command> {
    let mut command = Command::new(tools::KUBE_APISERVER.bin("kube-apiserver")?);
    command.env_clear().current_dir(directory.path()).args([
        &format!("--etcd-servers=http://127.0.0.1:{etcd_port}"),
        &format!("--secure-port={port}"),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--service-account-issuer=https://lab.invalid",
        // Any RSA key can sign service account tokens, and the serving key is written before these
        // are read.
        &format!("--service-account-key-file={KEY}"),
        &format!("--service-account-signing-key-file={KEY}"),
    ]);
    Ok(command)
}

fn request(directory: &Scratch, port: u16, method: &str, path: &str, body: &str) -> Result<String> {
    let mut command = Command::new(tools::python()?);
    command.args(["-I", "-c", CLIENT, &port.to_string()]).arg(directory.path().join(CERTIFICATE));
    run(command.args([Kube::ADMIN_TOKEN, method, path, body]))
}
