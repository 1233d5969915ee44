//! The spellings of a module's `source`.

use std::fmt;
use std::path::{Component, Path};

use undrift_core::address::ProviderSource;
use url::{Host, Url};

#[derive(PartialEq, Eq)]
pub(crate) enum Source {
    Local(String),
    Remote { package: Package, subdir: String },
}

/// Something that is fetched whole. A URL may hold a password, so this has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Package {
    /// `path` is `namespace/name/system`.
    Registry {
        host: String,
        path: String,
    },
    Git {
        url: Url,

        reference: Option<String>,
    },
    /// An archive, or a page that says where the module is.
    Http(Url),
}

/// A package with the version constraints of the call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(crate) package: Package,
    pub(crate) version: Option<String>,
}

const UNSUPPORTED: &str =
    "has a source that is not a local path, git, a registry or an HTTP archive";

impl Source {
    /// The error continues the sentence "module `x` ...".
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if matches!(text, "." | "..")
            || ["./", "../", ".\\", "..\\", "/"].iter().any(|it| text.starts_with(it))
        {
            return Ok(Self::Local(text.replace('\\', "/")));
        }
        let (getter, rest) = match text.split_once("::") {
            Some((getter, rest)) if getter.chars().all(|c| c.is_ascii_alphanumeric()) => {
                (getter, rest)
            }
            _ => ("", text),
        };
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_scheme = address.find("://").map_or(0, |position| position + 3);
        let (address, subdir) = match address[after_scheme..].find("//") {
            Some(position) => address.split_at(after_scheme + position),
            None => (address, ""),
        };
        let mut subdir = subdir.trim_matches('/').to_owned();
        let parts: Vec<&str> = address.split('/').collect();
        let package = match (getter, parts.as_slice()) {
            (
                "" | "git",
                [host @ ("github.com" | "gitlab.com" | "bitbucket.org"), owner, name, more @ ..],
            ) if *host != "gitlab.com"
                || !query.is_empty()
                || !getter.is_empty()
                || more.len() != 1 =>
            {
                let deeper =
                    more.iter().copied().chain([subdir.as_str()]).filter(|it| !it.is_empty());
                subdir = deeper.collect::<Vec<_>>().join("/");
                let name = name.strip_suffix(".git").unwrap_or(name);
                git(&format!("https://{host}/{owner}/{name}.git"), query)?
            }
            ("git", _) => git(address, query)?,
            ("", _) if address.starts_with("git@") || address.starts_with("git://") => {
                git(address, query)?
            }
            ("" | "http" | "https", ["http:" | "https:", ..]) => {
                let mut url =
                    Url::parse(address).map_err(|_| "has a source that is not a valid URL")?;
                url.set_query(Some(query).filter(|query| !query.is_empty()));
                Package::Http(url)
            }
            ("", [_, _, _]) if query.is_empty() => {
                registry(ProviderSource::OPENTOFU_REGISTRY, &parts)?
            }
            ("", [host, path @ ..]) if path.len() == 3 && query.is_empty() => registry(host, path)?,
            _ => return Err(UNSUPPORTED),
        };
        if Path::new(&subdir).components().any(|part| part == Component::ParentDir) {
            return Err("has a source whose folder leads out of its package");
        }
        Ok(Self::Remote { package, subdir })
    }

    /// Like `==`, but a source without a host means either public registry, depending on the tool.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        let (Self::Remote { package: a, subdir }, Self::Remote { package: b, subdir: other }) =
            (self, other)
        else {
            return self == other;
        };
        let plain = |package: &Package| match package.clone() {
            Package::Registry { host, path } if host == ProviderSource::TERRAFORM_REGISTRY => {
                Package::Registry { host: ProviderSource::OPENTOFU_REGISTRY.to_owned(), path }
            }

            other => other,
        };
        subdir == other && plain(a) == plain(b)
    }
}

fn registry(host: &str, path: &[&str]) -> Result<Package, &'static str> {
    let plain = |part: &str, more: &str| {
        part.starts_with(|c: char| c.is_alphanumeric())
            && part.chars().all(|c| c.is_alphanumeric() || more.contains(c))
    };
    if !plain(host, "-.:") || !path.iter().all(|part| plain(part, "-_")) {
        return Err(UNSUPPORTED);
    }
    Ok(Package::Registry { host: host.to_lowercase(), path: path.join("/") })
}

fn git(address: &str, query: &str) -> Result<Package, &'static str> {
    const INVALID: &str = "has a git source that is not a valid https, ssh or file address";
    let scp_like = !address.contains("://") && !address.starts_with('/');
    let spelled = match address.split_once(':') {
        _ if address.starts_with('/') => format!("file://{address}"),
        Some((host, path)) if scp_like && !path.starts_with(':') => format!("ssh://{host}/{path}"),
        _ if scp_like => return Err(INVALID),
        _ => address.to_owned(),
    };
    // `ssh://git@host:owner/name` is a common slip, which Terraform also refuses.
    let url = Url::parse(&spelled).map_err(|_| INVALID)?;
    let decoded = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy();
    let option_like =
        [url.username(), url.host_str().unwrap_or_default(), url.path().trim_start_matches('/')]
            .into_iter()
            .any(|part| decoded(part).starts_with('-'));
    if option_like || !matches!(url.scheme(), "https" | "http" | "ssh" | "git" | "file") {
        return Err(INVALID);
    }
    let mut options = url::form_urlencoded::parse(query.as_bytes());
    let reference = options
        .find(|(name, value)| name == "ref" && !value.is_empty())
        .map(|it| it.1.into_owned());
    let unsafe_in_refspec = |c: char| c.is_control() || " :*?[\\^~".contains(c);
    if reference
        .as_ref()
        .is_some_and(|it| it.starts_with(['-', '+']) || it.contains(unsafe_in_refspec))
    {
        return Err("has a `ref` that is not a branch, a tag or a commit");
    }
    Ok(Package::Git { url, reference })
}

/// Whether a URL is encrypted, or stays on this machine.
pub(super) fn is_protected(url: &Url) -> bool {
    match url.host() {
        _ if !matches!(url.scheme(), "http" | "git") => true,
        Some(Host::Domain(name)) => {
            name == "localhost" || name.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Leaves out a URL's user, password and query, any of which may be a secret.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry { host, path } => write!(f, "{host}/{path}"),
            Self::Git { url, .. } | Self::Http(url) => {
                let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
                write!(f, "{}://{place}", url.scheme())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(text: &str) -> String {
        match Source::parse(text) {
            Ok(Source::Local(path)) => format!("local {path}"),
            Ok(Source::Remote { package, subdir }) => match &package {
                Package::Git { reference, .. } => {
                    format!("git {package} @{} /{subdir}", reference.as_deref().unwrap_or_default())
                }
                Package::Registry { .. } => format!("registry {package} /{subdir}"),
                Package::Http(_) => format!("http {package} /{subdir}"),
            },
            Err(_) => "refused".to_owned(),
        }
    }

    #[test]
    fn the_usual_spellings_are_read() {
        for (text, expected) in [
            ("..\\modules\\a", "local ../modules/a"),
            ("acme/vpc/aws//modules/x", "registry registry.opentofu.org/acme/vpc/aws /modules/x"),
            ("App.Example.com:8443/acme/vpc/aws", "registry app.example.com:8443/acme/vpc/aws /"),
            ("gitlab.com/acme/vpc/aws", "registry gitlab.com/acme/vpc/aws /"),
            ("github.com/acme/vpc", "git https://github.com/acme/vpc.git @ /"),
            ("github.com/acme/all.git/a//b?ref=v1", "git https://github.com/acme/all.git @v1 /a/b"),
            (
                "git@example.com:acme/all.git//a?depth=1&ref=x/y",
                "git ssh://example.com/acme/all.git @x/y /a",
            ),
            ("git::ssh://git@example.com:2222/all//a/", "git ssh://example.com:2222/all @ /a"),
            ("git::https://me:hunter2@example.com/all.git", "git https://example.com/all.git @ /"),
            ("git::file:///srv/all//a?ref=abc", "git file:///srv/all @abc /a"),
            ("https://example.com/m.zip//a?token=hunter2", "http https://example.com/m.zip /a"),
        ] {
            assert_eq!(describe(text), expected);
        }
    }

    #[test]
    fn sources_that_git_would_take_for_commands_or_options_are_refused() {
        for text in [
            "git::ext::sh -c id",
            "git::ssh://-oProxyCommand=id/x",
            "git::-oProxyCommand=id:x",
            "git::https://example.com/a.git?ref=--upload-pack=id",
            "git::https://example.com/a.git?ref=a:b",
            "git::https://example.com/a.git//../..",
            "s3::https://example.com/bucket/a.zip",
        ] {
            assert_eq!(describe(text), "refused", "{text}");
        }
    }

    #[test]
    fn plain_transports_are_for_loopback_only() {
        let protected = |text: &str| is_protected(&text.parse().unwrap());
        assert!(
            protected("https://example.com")
                && protected("http://[::1]:1")
                && protected("git://127.0.0.1")
        );
        assert!(!protected("http://example.com") && !protected("git://127.0.0.1.example.com"));
    }
}
