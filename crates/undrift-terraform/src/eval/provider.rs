//! Finds the block that configures a provider, and evaluates it.

use std::rc::Rc;

use undrift_core::address::{InstanceKey, ModulePath, ProviderAddress, ProviderSource};
use undrift_core::declared::Declared;
use undrift_core::gap::{GapCode, Problem};

use super::Evaluator;
use super::scope::{ModuleInstance, Scope};
use super::value::Value;
use crate::config::module::{Module, Repetition};
use crate::config::providers::{Passed, ProviderBlock, ProviderName};

/// A provider configuration, in the module that really configures it.
pub(super) struct Configured<'a> {
    pub(super) address: ProviderAddress,
    module: Rc<ModuleInstance<'a>>,
    /// `None` for a default provider that has no block.
    block: Option<&'a ProviderBlock>,
}

impl<'a> Evaluator<'a> {
    /// The object of a provider's arguments, from the block that configures it: its own, or the one
    /// that its module inherits or is passed.
    pub fn provider(&self, address: &ProviderAddress) -> Result<Declared, Problem> {
        Ok(self.provider_value(address)?.to_declared())
    }

    pub(super) fn provider_value(&self, address: &ProviderAddress) -> Result<Value, Problem> {
        self.steps.set(0);
        let module = self.module_at(&address.module).map_err(|at| self.no_module(address, at))?;
        let Configured { address, module, block } = self.configured(module, address.clone())?;
        let Some(block) = block else { return Ok(Value::object([])) };
        // A provider that gained or lost `for_each` is not the one that state recorded.
        if matches!(block.repetition, Repetition::ForEach(_)) != address.key.is_some() {
            return Err(no_longer_declared(&address));
        }
        let key = address.key.as_ref();
        Ok(self.in_instance(&module, &block.repetition, key, |scope| self.body(&block.body, scope)))
    }

    /// The configuration that a resource's or a module call's reference to a provider means.
    pub(super) fn passed(
        &self,
        passed: &Passed,
        scope: &Scope<'_, 'a>,
    ) -> Result<Configured<'a>, Problem> {
        let problem = |why: &str| {
            let cause = format!("cannot tell which provider `{}` is: {why}", passed.name);
            Problem::new(
                GapCode::ProviderConfig,
                cause,
                "give values to the variables that select it",
            )
        };
        let key = passed.key.as_ref().map(|key| self.expr(key, scope).text()).transpose();
        let address = ProviderAddress {
            module: scope.module.path.clone(),
            source: scope
                .module
                .code()
                .source_of(&passed.name.local)
                .ok_or_else(|| problem("its name is not valid"))?,
            alias: passed.name.alias.clone(),
            key: key
                .map_err(|unknown| problem(unknown.why()))?
                .map(|key| InstanceKey::Name(key.to_string())),
        };
        self.configured(Rc::clone(scope.module), address)
    }

    fn configured(
        &self,
        module: Rc<ModuleInstance<'a>>,
        address: ProviderAddress,
    ) -> Result<Configured<'a>, Problem> {
        let block = named(module.code(), module.code().providers.iter(), &address);
        if let Some((caller, call)) = &module.caller
            && block.is_none_or(ProviderBlock::is_empty)
        {
            if let Some(passed) = named(module.code(), call.providers.iter(), &address) {
                return self.in_instance(caller, &call.repetition, module.key(), |it| {
                    self.passed(passed, it)
                });
            }
            if address.alias.is_none() {
                let address = ProviderAddress { module: caller.path.clone(), ..address };
                return self.configured(Rc::clone(caller), address);
            }
        }
        if block.is_none() && address.alias.is_some() {
            return Err(no_longer_declared(&address));
        }
        Ok(Configured { address, module, block })
    }

    fn no_module(&self, address: &ProviderAddress, at: usize) -> Problem {
        let steps = &address.module.0;
        let caller = self.module_at(&ModulePath(steps[..at].to_vec())).ok();
        let unavailable =
            caller.and_then(|it| it.node.children.get(&steps[at].name)?.as_ref().err());
        unavailable.cloned().unwrap_or_else(|| no_longer_declared(address))
    }
}

/// The entry whose name, in this module, means the provider.
fn named<'c, T>(
    module: &Module,
    entries: impl Iterator<Item = (&'c ProviderName, &'c T)> + Clone,
    address: &ProviderAddress,
) -> Option<&'c T> {
    let find = |same: &dyn Fn(&ProviderSource) -> bool| {
        let mut aliased = entries.clone().filter(|(name, _)| name.alias == address.alias);
        aliased
            .find(|(name, _)| module.source_of(&name.local).is_some_and(|it| same(&it)))
            .map(|it| it.1)
    };
    // A state from before Terraform 0.13 names a provider by its type alone, which reads as HashiCorp's.
    find(&|source| source.same_provider(&address.source)).or_else(|| {
        find(&|source| {
            address.source.namespace == "hashicorp" && source.name == address.source.name
        })
    })
}

fn no_longer_declared(address: &ProviderAddress) -> Problem {
    Problem::new(
        GapCode::ProviderConfig,
        format!("the code does not declare `{address}`"),
        "scan the revision that was deployed, or restore the provider block until its resources are gone",
    )
}
