//! Addresses of modules, resource instances and providers, spelled as Terraform spells them.

use std::fmt::{self, Write};
use std::str::FromStr;

/// One instance of a resource block, such as `module.net["eu"].aws_subnet.app[0]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub module: ModulePath,
    pub mode: Mode,
    pub type_name: String,
    pub name: String,
    pub key: Option<InstanceKey>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mode {
    Managed,
    Data,
}

/// The module instances that lead from the root module to a resource. Empty in the root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModulePath(pub Vec<ModuleStep>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleStep {
    pub name: String,
    pub key: Option<InstanceKey>,
}

/// The key that `count` or `for_each` gave to an instance.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum InstanceKey {
    Index(u64),
    Name(String),
}

/// Where a provider is published, such as `registry.opentofu.org/hashicorp/aws`. Lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderSource {
    pub host: String,
    pub namespace: String,
    pub name: String,
}

/// One `provider` block, as a state names it: `module.net.provider["host/ns/aws"].west`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderAddress {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<String>,
    /// Set where OpenTofu's `for_each` makes several providers from one block.
    pub key: Option<InstanceKey>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a valid {expected}")]
pub struct AddressError {
    text: String,
    expected: &'static str,
}

impl Address {
    /// The address of the block that declares it: the same, without any instance key.
    #[must_use]
    pub fn block(&self) -> Self {
        let steps = self.module.0.iter().map(|step| ModuleStep { key: None, ..step.clone() });
        Self { module: ModulePath(steps.collect()), key: None, ..self.clone() }
    }
}

impl ProviderSource {
    pub const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
    pub const OPENTOFU_REGISTRY: &str = "registry.opentofu.org";

    /// Whether this is `terraform.io/builtin/terraform`, which has no plugin.
    pub fn is_builtin(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }

    /// Whether both name one provider. A source without a host means one public registry to
    /// Terraform and the other to OpenTofu, so those two hosts count as the same.
    pub fn same_provider(&self, other: &Self) -> bool {
        let public =
            |host: &str| host == Self::TERRAFORM_REGISTRY || host == Self::OPENTOFU_REGISTRY;
        self.namespace == other.namespace
            && self.name == other.name
            && (self.host == other.host || (public(&self.host) && public(&other.host)))
    }
}

impl ProviderAddress {
    /// The root module's provider that has no alias.
    pub fn default_for(source: ProviderSource) -> Self {
        Self { module: ModulePath::default(), source, alias: None, key: None }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text, "resource address", |cursor| {
            let module = cursor.modules()?;
            let mode = if cursor.eat("data.") { Mode::Data } else { Mode::Managed };
            let type_name = cursor.name()?;
            cursor.eat(".").then_some(())?;
            Some(Self { module, mode, type_name, name: cursor.name()?, key: cursor.key()? })
        })
    }
}

impl FromStr for ModulePath {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text, "module address", |cursor| cursor.modules())
    }
}

impl FromStr for ProviderSource {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let error = || AddressError { text: text.to_owned(), expected: "provider source" };
        let lower = text.to_ascii_lowercase();
        let parts: Vec<&str> = lower.split('/').collect();
        // The parts become folder names, so they must not be able to climb out of a mirror.
        let plain = |part: &&str| {
            !part.is_empty()
                && !part.starts_with('.')
                && part.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
        };
        let (host, namespace, name) = match parts[..] {
            _ if !parts.iter().all(plain) => return Err(error()),
            ["terraform"] => ("terraform.io", "builtin", "terraform"),
            [name] => (Self::TERRAFORM_REGISTRY, "hashicorp", name),
            [namespace, name] => (Self::TERRAFORM_REGISTRY, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return Err(error()),
        };
        // Terraform 0.13 wrote `-` for the providers of a state that it had just upgraded.
        let namespace = if namespace == "-" { "hashicorp" } else { namespace };
        Ok(Self { host: host.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() })
    }
}

impl FromStr for ProviderAddress {
    type Err = AddressError;

    /// Also reads `provider.aws.west`, the form that Terraform wrote until 0.12.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text, "provider address", |cursor| {
            let module = cursor.modules()?;
            cursor.eat("provider").then_some(())?;
            let source = match cursor.key()? {
                Some(InstanceKey::Name(source)) => source,
                None if cursor.eat(".") => cursor.name()?,
                _ => return None,
            };
            let alias = if cursor.eat(".") { Some(cursor.name()?) } else { None };
            Some(Self { module, source: source.parse().ok()?, alias, key: cursor.key()? })
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_prefix(f, &self.module)?;
        if self.mode == Mode::Data {
            f.write_str("data.")?;
        }
        write!(f, "{}.{}", self.type_name, self.name)?;
        write_key(f, self.key.as_ref())
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            write!(f, "{}module.{}", if position == 0 { "" } else { "." }, step.name)?;
            write_key(f, step.key.as_ref())?;
        }
        Ok(())
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Index(index) => return write!(f, "[{index}]"),
            Self::Name(name) => name.replace("${", "$${").replace("%{", "%%{"),
        };
        f.write_str("[\"")?;
        for c in name.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                c if c.is_control() => write!(f, "\\u{:04x}", u32::from(c))?,
                c => f.write_char(c)?,
            }
        }
        f.write_str("\"]")
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_prefix(f, &self.module)?;
        write!(f, "provider[\"{}\"]", self.source)?;
        if let Some(alias) = &self.alias {
            write!(f, ".{alias}")?;
        }
        write_key(f, self.key.as_ref())
    }
}

fn write_prefix(f: &mut fmt::Formatter<'_>, module: &ModulePath) -> fmt::Result {
    if module.0.is_empty() { Ok(()) } else { write!(f, "{module}.") }
}

fn write_key(f: &mut fmt::Formatter<'_>, key: Option<&InstanceKey>) -> fmt::Result {
    key.map_or(Ok(()), |key| write!(f, "{key}"))
}

fn parse<T>(
    text: &str,
    expected: &'static str,
    read: impl FnOnce(&mut Cursor<'_>) -> Option<T>,
) -> Result<T, AddressError> {
    let mut cursor = Cursor(text);
    read(&mut cursor)
        .filter(|_| cursor.0.is_empty())
        .ok_or_else(|| AddressError { text: text.to_owned(), expected })
}

/// The text that is still to be read. Keys may hold dots and brackets, so nothing is ever split.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.0.chars().next()?;
        self.0 = &self.0[c.len_utf8()..];
        Some(c)
    }

    fn name(&mut self) -> Option<String> {
        let end = self.0.find(['.', '[', ']', '"', ' ']).unwrap_or(self.0.len());
        let (name, rest) = self.0.split_at(end);
        self.0 = rest;
        (!name.is_empty()).then(|| name.to_owned())
    }

    fn modules(&mut self) -> Option<ModulePath> {
        let mut steps = Vec::new();
        while self.eat("module.") {
            steps.push(ModuleStep { name: self.name()?, key: self.key()? });
            if !self.0.is_empty() && !self.eat(".") {
                return None;
            }
        }
        Some(ModulePath(steps))
    }

    /// The outer `None` is a malformed key; the inner one is no key.
    fn key(&mut self) -> Option<Option<InstanceKey>> {
        if !self.eat("[") {
            return Some(None);
        }
        let key = if self.eat("\"") {
            InstanceKey::Name(self.quoted()?)
        } else {
            InstanceKey::Index(self.name()?.parse().ok()?)
        };
        self.eat("]").then_some(Some(key))
    }

    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.next()? {
                '"' => return Some(text.replace("$${", "${").replace("%%{", "%{")),
                '\\' => text.push(match self.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'u' => self.code_point(4)?,
                    'U' => self.code_point(8)?,
                    c => c,
                }),
                c => text.push(c),
            }
        }
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        let (hex, rest) = self.0.split_at_checked(digits)?;
        self.0 = rest;
        char::from_u32(u32::from_str_radix(hex, 16).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for text in [
            "aws_vpc.main",
            "data.aws_ami.base[3]",
            r#"module.net["eu.west[1]"].module.b[0].aws_subnet.app["a \"b\"\n$${c}"]"#,
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "aws_vpc", "a.b[", "a.b[x]", "a.b.c", "module.x", r#"a.b["\u12"]"#] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }

    #[test]
    fn provider_addresses_are_read_in_old_and_new_forms() {
        let text = r#"module.a.provider["registry.opentofu.org/hashicorp/aws"].west["x"]"#;
        let new: ProviderAddress = text.parse().unwrap();
        let old: ProviderAddress = "provider.aws.west".parse().unwrap();
        assert_eq!(new.to_string(), text);
        assert_eq!(old.alias.as_deref(), Some("west"));
        assert!(old.source.same_provider(&new.source));
    }

    #[test]
    fn a_provider_source_cannot_name_a_parent_folder() {
        assert!("../../aws".parse::<ProviderSource>().is_err());
    }
}
