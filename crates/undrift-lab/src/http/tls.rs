//! HTTPS on loopback, for clients that will not speak plain HTTP.

use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;

use anyhow::Result;
use rustls::crypto::aws_lc_rs;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Request, Response};

/// A server on a free port, with a new self-signed certificate for 127.0.0.1.
#[derive(Debug)]
pub struct TlsServer {
    address: SocketAddr,
    certificate: String,
    /// The acceptor stops once this is gone.
    config: Option<Arc<ServerConfig>>,
}

impl TlsServer {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let certificate = identity.cert.pem();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.into()], identity.signing_key.into())?;
        let config = Arc::new(config);

        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        let (handler, running) = (Arc::new(handler), Arc::downgrade(&config));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(config) = Weak::upgrade(&running) else { break };
                let (config, handler) = (ServerConfig::clone(&config), Arc::clone(&handler));
                thread::spawn(move || serve(config, stream, &*handler));
            }
        });
        Ok(Self { address, certificate, config: Some(config) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a client must trust, as PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        self.config = None;
        // Wakes the acceptor.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(
    config: ServerConfig,
    stream: TcpStream,
    handler: &impl Fn(&Request) -> Response,
) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut stream =
        BufReader::new(StreamOwned::new(ServerConnection::new(config.into())?, stream));
    loop {
        let request = Request::read(&mut stream, &mut io::sink())?;
        stream.get_mut().write_all(&handler(&request).encode(&request))?;
        stream.get_mut().flush()?;
    }
}
