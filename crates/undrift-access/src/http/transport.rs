//! How a connection is made: proxies, and whom to trust.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Certificate, Identity, NoProxy, Proxy};
use undrift_core::gap::{GapCode, Problem};

use crate::Secret;
use crate::settings::{Settings, read_file};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest silence in the middle of an exchange.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// The default makes direct connections and trusts the system's authorities.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Transport {
    pub http_proxy: Option<Secret>,
    pub https_proxy: Option<Secret>,
    pub no_proxy: Option<String>,
    /// A PEM file of authorities to trust beside the system's.
    pub extra_authorities: Option<PathBuf>,
    /// The only authorities to trust, as PEM.
    pub authorities: Option<String>,
    /// A client certificate and its key, as PEM.
    pub identity: Option<Secret>,
    pub insecure: bool,
}

impl Transport {
    /// What the usual environment variables ask for.
    pub fn from_env(settings: &Settings<'_>) -> Self {
        Self {
            http_proxy: settings.var(&["HTTP_PROXY", "http_proxy"]).map(Secret::from),
            https_proxy: settings.var(&["HTTPS_PROXY", "https_proxy"]).map(Secret::from),
            no_proxy: settings.var(&["NO_PROXY", "no_proxy"]),
            // Go passes over a file that is not there.
            extra_authorities: (settings.var(&["SSL_CERT_FILE"]))
                .map(|path| settings.path(&path))
                .filter(|path| path.is_file()),
            ..Self::default()
        }
    }

    pub(super) fn client(&self) -> Result<reqwest::Client, Problem> {
        let invalid = |what: &str| {
            let hint = "correct the setting or variable that gives it";
            Problem::new(GapCode::InvalidConfig, format!("{what} is malformed"), hint)
        };
        let certificates = |pem: &str| {
            let parsed = Certificate::from_pem_bundle(pem.as_bytes()).ok();
            parsed.filter(|all| !all.is_empty()).ok_or_else(|| invalid("the CA certificate"))
        };
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("undrift/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .tls_danger_accept_invalid_certs(self.insecure)
            .no_proxy();
        // Go, and so Terraform, never sends loopback through a proxy.
        let direct =
            format!("localhost,127.0.0.0/8,::1,{}", self.no_proxy.as_deref().unwrap_or(""));
        let http = self.http_proxy.as_ref().map(|url| Proxy::http(url.expose()));
        let https = self.https_proxy.as_ref().map(|url| Proxy::https(url.expose()));
        for proxy in http.into_iter().chain(https) {
            let proxy = proxy.map_err(|_| invalid("the proxy's address"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
        if let Some(pem) = &self.authorities {
            builder = builder.tls_certs_only(certificates(pem)?);
        } else if let Some(path) = &self.extra_authorities {
            builder = builder.tls_certs_merge(certificates(&read_file(path, "SSL_CERT_FILE")?)?);
        }
        if let Some(pem) = &self.identity {
            let identity = Identity::from_pem(pem.expose().as_bytes());
            builder =
                builder.identity(identity.map_err(|_| invalid("the client certificate or key"))?);
        }
        builder.build().map_err(|error| {
            Problem::new(
                GapCode::InvalidConfig,
                format!("cannot set up TLS: {}", super::root_cause(error)),
                "check the certificates given, and that the system has CA certificates installed",
            )
        })
    }
}
