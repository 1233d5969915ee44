//! Which providers the code needs, and the names that modules know them by.

use std::collections::BTreeMap;
use std::fmt;

use undrift_core::address::{ProviderAddress, ProviderSource};
use undrift_core::gap::Problem;

use super::Config;
use super::module::{Module, Repetition, unescape};
use super::syntax::{Access, Attribute, Block, Body, Expr, Span};
use crate::eval::constant;

/// A provider that the code needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    pub source: ProviderSource,
    /// The version constraints of every module, as written. All must hold.
    pub constraints: Vec<String>,
}

/// What one module calls a provider configuration, such as `aws.west`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProviderName {
    pub(crate) local: String,
    pub(crate) alias: Option<String>,
}

pub(crate) struct ProviderBlock {
    /// Without meta-arguments.
    pub(crate) body: Body,
    pub(crate) repetition: Repetition,
    version: Option<String>,
}

/// A reference to a provider configuration, from a resource or a module call.
pub(crate) struct Passed {
    pub(crate) name: ProviderName,
    /// Picks one instance of a provider that has `for_each`.
    pub(crate) key: Option<Expr>,
}

/// An entry of `required_providers`.
pub(super) struct Required {
    source: Option<ProviderSource>,
    version: Option<String>,
}

impl Config {
    /// The providers that any module requires, configures or has resources of, but not the built-in one.
    pub fn requirements(&self) -> Vec<Requirement> {
        let mut found: Vec<Requirement> = Vec::new();
        for (_, node) in self.nodes() {
            let module = &node.module;
            let required = module.required.iter().map(|(local, it)| (local, &it.version));
            let configured = module.providers.iter().map(|(name, it)| (&name.local, &it.version));
            let used = module.resources.values().map(|resource| &resource.provider.name.local);
            let implied = used.chain(&module.other_providers).map(|local| (local, &None));
            for (local, version) in required.chain(configured).chain(implied) {
                let Some(source) = module.source_of(local).filter(|it| !it.is_builtin()) else {
                    continue;
                };
                let known = found.iter().position(|it| it.source.same_provider(&source));
                let position = known.unwrap_or_else(|| {
                    found.push(Requirement { source, constraints: Vec::new() });
                    found.len() - 1
                });
                let constraints = &mut found[position].constraints;
                constraints.extend(version.clone().filter(|it| !constraints.contains(it)));
            }
        }
        found.sort_by(|a, b| a.source.cmp(&b.source));
        found
    }

    /// Every `provider` block. The addresses have no keys.
    pub fn provider_blocks(&self) -> Vec<ProviderAddress> {
        let mut found = Vec::new();
        for (path, node) in self.nodes() {
            found.extend(node.module.providers.keys().filter_map(|name| {
                let (source, alias) = (node.module.source_of(&name.local)?, name.alias.clone());
                Some(ProviderAddress { module: path.clone(), source, alias, key: None })
            }));
        }
        found
    }
}

impl Module {
    pub(crate) fn source_of(&self, local: &str) -> Option<ProviderSource> {
        self.required.get(local).and_then(|it| it.source.clone()).or_else(|| local.parse().ok())
    }
}

impl ProviderName {
    pub(super) fn of_block(block: &Block) -> Self {
        let alias = block.body.attribute("alias").and_then(|alias| text(&alias.expr));
        Self { local: block.label(0).to_owned(), alias }
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

impl ProviderBlock {
    pub(super) fn new(block: Block) -> (ProviderName, Self) {
        let name = ProviderName::of_block(&block);
        let mut body = block.body;
        body.take("alias");
        let version = body.take("version").and_then(|version| text(&version.expr));
        let repetition = body.take("for_each").map_or(Repetition::Single, Repetition::ForEach);
        unescape(&mut body);
        (name, Self { body, repetition, version })
    }

    /// An empty block in a child module only says that the caller passes the provider in.
    pub(crate) fn is_empty(&self) -> bool {
        self.body.attributes.is_empty() && self.body.blocks.is_empty()
    }
}

impl Passed {
    pub(super) fn new(expr: &Expr, span: &Span) -> Result<Self, Problem> {
        Self::parse(expr).ok_or_else(|| malformed(span))
    }

    /// The default provider of a resource type.
    pub(super) fn implied(type_name: &str) -> Self {
        let local = type_name.split('_').next().unwrap_or(type_name).to_owned();
        Self { name: ProviderName { local, alias: None }, key: None }
    }

    /// The entries of a module call's `providers`.
    pub(super) fn all(written: &Attribute) -> Result<BTreeMap<ProviderName, Self>, Problem> {
        let Expr::Object(entries) = &written.expr else { return Err(malformed(&written.span)) };
        let read = |expr| Self::new(expr, &written.span);
        entries.iter().map(|(inside, outside)| Ok((read(inside)?.name, read(outside)?))).collect()
    }

    fn parse(expr: &Expr) -> Option<Self> {
        let (local, accesses) = expr.as_reference()?;
        let (alias, key) = match accesses.as_slice() {
            [] => (None, None),
            [Access::Attribute(alias)] => (Some(alias.clone()), None),
            [Access::Attribute(alias), Access::Index(key)] => {
                (Some(alias.clone()), Some(key.clone()))
            }
            _ => return None,
        };
        Some(Self { name: ProviderName { local, alias }, key })
    }
}

impl Required {
    pub(super) fn new(entry: &Attribute) -> Result<Self, Problem> {
        // Until Terraform 0.13 an entry was a version constraint alone.
        let Expr::Object(fields) = &entry.expr else {
            return Ok(Self { source: None, version: text(&entry.expr) });
        };
        let field = |name| {
            fields.iter().find(|(key, _)| key.as_text() == Some(name)).and_then(|it| text(&it.1))
        };
        let source = field("source").map(|source| source.parse()).transpose().map_err(|_| {
            let what = format!("the source of provider `{}` is not valid", entry.name);
            entry.span.problem(what, "write it as `namespace/name` or `host/namespace/name`")
        })?;
        Ok(Self { source, version: field("version") })
    }
}

fn text(expr: &Expr) -> Option<String> {
    constant(expr).text().ok().map(|text| text.to_string())
}

fn malformed(span: &Span) -> Problem {
    span.problem("a reference to a provider is not valid", "write it as `aws` or `aws.alias`")
}
