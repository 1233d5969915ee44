//! HTTPS for servers that speak only HTTP, under host names that do not resolve.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::{Daemon, Scratch};
use crate::{Sandbox, tools};

/// An HTTPS proxy that ends TLS itself, and passes each host's traffic to a server on loopback.
/// It refuses every other host.
#[derive(Debug)]
pub struct Tunnel {
    port: u16,
    _daemon: Daemon,
    directory: Scratch,
}

impl Tunnel {
    pub fn start(routes: &[(&str, SocketAddr)]) -> Result<Self> {
        let directory = Scratch::new()?;
        // moto brings the `cryptography` package, which makes the certificate.
        let python = tools::MOTO.bin("python")?;
        let command = |port: u16| {
            let mut command = Command::new(&python);
            command.env_clear().current_dir(directory.path());
            command.args(["-c", include_str!("../python/tunnel.py"), &port.to_string()]);
            command.args(routes.iter().map(|(host, server)| format!("{host}={}", server.port())));
            Ok(command)
        };
        let (daemon, port) =
            Daemon::listen(command, |daemon, _| daemon.log().contains("listening"))?;
        Ok(Self { port, _daemon: daemon, directory })
    }

    /// Sends the sandbox's HTTPS through the tunnel, and has it trust the certificate.
    pub fn serve(&self, sandbox: &mut Sandbox) {
        sandbox.set_env("HTTPS_PROXY", format!("http://127.0.0.1:{}", self.port));
        sandbox.set_env("SSL_CERT_FILE", self.certificate().to_string_lossy());
    }

    /// A PEM file with the self-signed certificate of all the hosts.
    pub fn certificate(&self) -> PathBuf {
        self.directory.path().join("certificate.pem")
    }

    /// A PEM file with its RSA key, in PKCS #8.
    pub fn key(&self) -> PathBuf {
        self.directory.path().join("key.pem")
    }
}
