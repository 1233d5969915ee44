//! What the CLI configuration says about where providers come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use undrift_core::address::ProviderSource;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Installation {
    pub plugin_cache_dir: Option<PathBuf>,
    /// `None` if there is no `provider_installation` block: then the implied local mirrors and
    /// the provider's own registry apply.
    pub methods: Option<Vec<Method>>,
    /// API tokens, by host.
    pub tokens: BTreeMap<String, String>,
    /// The `host` blocks: by host, the URL of each service, which replaces service discovery.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Method {
    pub kind: MethodKind,
    /// Patterns such as `example.com/*/*` or `hashicorp/aws`. Empty means every provider.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MethodKind {
    FilesystemMirror(PathBuf),
    NetworkMirror(String),
    Direct,
}

impl std::fmt::Debug for Installation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Installation")
            .field("plugin_cache_dir", &self.plugin_cache_dir)
            .field("methods", &self.methods)
            .field("tokens", &self.tokens.keys())
            .field("services", &self.services)
            .finish()
    }
}

impl Method {
    pub(super) fn serves(&self, source: &ProviderSource) -> bool {
        let matches = |pattern: &String| matches(&pattern.to_ascii_lowercase(), source);
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}

/// The hosts under which a provider may be filed, its own first.
pub(super) fn hosts(source: &ProviderSource) -> Vec<&str> {
    match source.host.as_str() {
        host @ ProviderSource::TERRAFORM_REGISTRY => vec![host, ProviderSource::OPENTOFU_REGISTRY],
        host @ ProviderSource::OPENTOFU_REGISTRY => vec![host, ProviderSource::TERRAFORM_REGISTRY],
        host => vec![host],
    }
}

fn matches(pattern: &str, source: &ProviderSource) -> bool {
    let fits = |part: &str, actual: &str| part == "*" || part == actual;
    let (host, namespace, name) = match pattern.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] => (ProviderSource::TERRAFORM_REGISTRY, namespace, name),
        [host, namespace, name] => (host, namespace, name),
        _ => return false,
    };
    hosts(source).iter().any(|actual| fits(host, actual))
        && fits(namespace, &source.namespace)
        && fits(name, &source.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusion_beats_inclusion_and_the_public_hosts_are_one() {
        let method = Method {
            kind: MethodKind::Direct,
            include: vec!["HashiCorp/*".into(), "corp.example/*/*".into()],
            exclude: vec!["*/*/vault".into()],
        };
        for (source, served) in [
            ("registry.opentofu.org/hashicorp/aws", true),
            ("corp.example/team/tool", true),
            ("hashicorp/vault", false),
            ("other.example/hashicorp/aws", false),
        ] {
            assert_eq!(method.serves(&source.parse().unwrap()), served, "{source}");
        }
    }
}
