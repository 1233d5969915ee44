//! Where a ledger is kept.

use std::fmt;
use std::path::PathBuf;

use url::Url;

/// Prints without its password.
#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// A SQLite file.
    File(PathBuf),
    Postgres(Url),
}

impl Place {
    /// Reads a path or a `postgres://` URL. The error does not quote it, as it may hold a password.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                // A raw `/`, `?` or `#` in a password ends the host early, and the rest would be shown.
                let whole = |url: &Url| !url.path().contains('@') && url.fragment().is_none();
                let named = |url: &Url| url.query_pairs().all(|(name, _)| !name.contains('@'));
                let url = Url::parse(text).ok().filter(whole).filter(named);
                url.map(Self::Postgres)
                    .ok_or("the ledger's URL is not valid; percent-encode its password")
            }
            None if !text.is_empty() && !text.contains("password=") => Ok(Self::File(text.into())),
            _ => Err("the ledger must be a path, a postgres:// URL or `none`"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => {
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                write!(f, "postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
            }
        }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        for text in [
            "postgres://app:hunter2@db:5433/drift",
            "postgresql://db:5433/drift?user=app&password=hunter2",
        ] {
            assert_eq!(format!("{:?}", Place::parse(text).unwrap()), "postgres://db:5433/drift");
        }
        for text in [
            "postgres://app:12/hunter2@db/drift",
            "postgres://app:12?hunter2@db/drift",
            "postgres://app:12#hunter2@db/drift",
            "postgres://app:hunter2@db:port/drift",
            "mysql://app:hunter2@db/drift",
            "host=db password=hunter2",
        ] {
            assert!(Place::parse(text).is_err(), "{text}");
        }
    }
}
