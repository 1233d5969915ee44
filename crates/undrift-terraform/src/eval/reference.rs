//! Resolves references: variables, locals, paths, resources and module outputs.
//!
//! A reference to something undeclared is unknown rather than an error, since `try` does not catch it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use undrift_core::address::{Address, InstanceKey, Mode, ModuleStep};

use super::Evaluator;
use super::scope::{ModuleInstance, Scope, assemble};
use super::value::{Marks, Unknown, Value};
use crate::config::files::clean;
use crate::config::module::Repetition;
use crate::config::syntax::Access;
use crate::state::Instance;

/// State's instances by the current address of their block, then by key.
pub(super) type Records<'a> = HashMap<Address, BTreeMap<Option<InstanceKey>, &'a Instance>>;

impl<'a> Evaluator<'a> {
    /// The value that a reference starts with, and the accesses that are left to apply to it.
    pub(super) fn reference<'x>(
        &self,
        root: &str,
        accesses: &'x [Access],
        scope: &Scope<'_, 'a>,
    ) -> (Value, &'x [Access]) {
        use Access::Attribute as Name;
        let module = scope.module;
        match (root, accesses) {
            ("var", [Name(name), rest @ ..]) => (self.variable(module, name), rest),
            ("local", [Name(name), rest @ ..]) => (self.local(module, name), rest),
            ("path", [Name(name), rest @ ..]) => (self.path(module, name), rest),
            ("terraform" | "tofu", [Name(name), rest @ ..])
                if matches!(name.as_str(), "workspace" | "env")
                    && !self.context.workspace.is_empty() =>
            {
                (self.context.workspace.into(), rest)
            }
            ("module", [Name(name), rest @ ..]) => self.module_call(name, rest, scope),
            ("data", [Name(type_name), Name(name), rest @ ..]) => {
                (self.recorded(module, Mode::Data, type_name, name), rest)
            }
            ("resource", [Name(type_name), Name(name), rest @ ..]) => {
                (self.recorded(module, Mode::Managed, type_name, name), rest)
            }
            ("ephemeral", [Name(type_name), Name(name), rest @ ..]) => {
                let why =
                    format!("`ephemeral.{type_name}.{name}` exists only during a plan or an apply");
                (Value::from(Unknown::because(why)).sensitive(true), rest)
            }
            ("terraform" | "tofu" | "self" | "count" | "each", [Name(name), rest @ ..]) => {
                (Unknown::because(format!("`{root}.{name}` has no value here")).into(), rest)
            }
            (_, [Name(name), rest @ ..]) => {
                (self.recorded(module, Mode::Managed, root, name), rest)
            }
            _ => (Unknown::because("a name is not a reference").into(), &[]),
        }
    }

    fn variable(&self, module: &Rc<ModuleInstance<'a>>, name: &str) -> Value {
        let Some(variable) = module.code().variables.get(name) else {
            return undeclared("var", name);
        };
        let value = self.once(module, variable, || {
            let given = match &module.caller {
                None => self.variables.0.get(name).cloned(),
                Some((caller, call)) => call.body.attribute(name).map(|input| {
                    let value = self.in_instance(caller, &call.repetition, module.key(), |scope| {
                        self.attribute(input, scope)
                    });
                    variable.accept(&value).settled(&|| input.span.location().to_string())
                }),
            };
            given.or_else(|| variable.default.clone()).unwrap_or_else(|| match module.caller {
                None => Unknown::variable(name, &format!("variable `{name}` has no value")).into(),
                Some(_) => {
                    Unknown::because(format!("`{}` is not given `{name}`", module.path)).into()
                }
            })
        });
        value.sensitive(variable.sensitive)
    }

    fn local(&self, module: &Rc<ModuleInstance<'a>>, name: &str) -> Value {
        let Some(local) = module.code().locals.get(name) else { return undeclared("local", name) };
        self.once(module, local, || self.attribute(local, &Scope::of(module)))
    }

    fn path(&self, module: &ModuleInstance<'a>, name: &str) -> Value {
        let path = match name {
            "root" => Default::default(),
            "module" => module.node.relative_dir.clone(),
            "cwd" => match std::path::absolute(&self.config.dir) {
                Ok(dir) => clean(&dir),
                Err(_) => return Unknown::because("`path.cwd` has no value here").into(),
            },
            _ => return undeclared("path", name),
        };
        if path.as_os_str().is_empty() {
            ".".into()
        } else {
            path.to_string_lossy().replace('\\', "/").into()
        }
    }

    /// A resource or a data source: the instances that the code gives, with their recorded values.
    fn recorded(
        &self,
        module: &Rc<ModuleInstance<'a>>,
        mode: Mode,
        type_name: &str,
        name: &str,
    ) -> Value {
        let key = (mode, type_name.to_owned(), name.to_owned());
        let Some(resource) = module.code().resources.get(&key) else {
            return undeclared(type_name, name);
        };
        self.once(module, resource, || {
            let block = Address {
                module: module.path.clone(),
                mode,
                type_name: key.1,
                name: key.2,
                key: None,
            };
            let keys = self
                .instance_keys(module, &resource.repetition)
                .or_else(|unknown| self.recorded_keys(&block, &resource.repetition).ok_or(unknown));
            let instance = |key: Option<InstanceKey>| {
                (key.clone(), self.instance(Address { key, ..block.clone() }))
            };
            match keys {
                Ok(keys) => {
                    assemble(&resource.repetition, keys.into_iter().map(instance).collect())
                }
                Err(unknown) => unknown,
            }
        })
    }

    /// The instances that the last apply made, for when `count` or `for_each` is unknown.
    fn recorded_keys(
        &self,
        block: &Address,
        repetition: &Repetition,
    ) -> Option<Vec<Option<InstanceKey>>> {
        let keys: Vec<_> = self.records().get(block)?.keys().cloned().collect();
        let fits = keys.iter().zip(0..).all(|(key, position)| match repetition {
            Repetition::Count(_) => *key == Some(InstanceKey::Index(position)),
            Repetition::ForEach(_) => matches!(key, Some(InstanceKey::Name(_))),
            Repetition::Single | Repetition::Enabled(_) => key.is_none(),
        });
        fits.then_some(keys)
    }

    fn instance(&self, address: Address) -> Value {
        let record = self.record(&address);
        let attributes = self.context.data.get(&address).or(record.map(|it| &it.attributes));
        let value = match attributes {
            Some(attributes) => {
                Value::from_state(attributes, record.map_or(&[], |it| &it.sensitive))
            }
            None => Unknown::state(&format!("`{address}` is not in the state")).into(),
        };
        if address.mode == Mode::Managed {
            return value;
        }
        let mut sources = self.sources.borrow_mut();
        sources.push(address);
        value.marked(&Marks::of_source(sources.len() - 1))
    }

    pub(super) fn record(&self, address: &Address) -> Option<&'a Instance> {
        self.records().get(&Address { key: None, ..address.clone() })?.get(&address.key).copied()
    }

    fn records(&self) -> &Records<'a> {
        self.records.get_or_init(|| {
            let mut records = Records::new();
            for instance in self.context.state.instances.iter().filter(|it| it.deposed.is_none()) {
                let mut address = self.config.current_address(&instance.address);
                let stayed = address == instance.address;
                let key = address.key.take();
                // A move to an address that is taken does not happen.
                let slot = records.entry(address).or_default().entry(key).or_insert(instance);
                if stayed {
                    *slot = instance;
                }
            }
            records
        })
    }

    /// Evaluates no more instances and outputs than the accesses ask for, since two modules may
    /// each take an output of the other.
    fn module_call<'x>(
        &self,
        name: &str,
        accesses: &'x [Access],
        scope: &Scope<'_, 'a>,
    ) -> (Value, &'x [Access]) {
        let caller = scope.module;
        let Some(call) = caller.code().calls.get(name) else {
            return (undeclared("module", name), &[]);
        };
        // Each instance stands as its key until it is known which outputs are wanted.
        let outline = self.once(caller, &call.repetition, || {
            match self.instance_keys(caller, &call.repetition) {
                Ok(keys) => {
                    let entry = |key: Option<InstanceKey>| {
                        (key.clone(), key.as_ref().map_or(true.into(), Value::from))
                    };
                    assemble(&call.repetition, keys.into_iter().map(entry).collect())
                }
                Err(unknown) => unknown,
            }
        });
        let outputs = |stand_in: &Value, wanted: Option<&str>| {
            if stand_in.is_null() || stand_in.as_unknown().is_some() {
                return stand_in.clone();
            }
            let step = ModuleStep { name: name.to_owned(), key: stand_in.as_key() };
            self.outputs(caller, step, wanted).marked(&stand_in.marks)
        };
        match (&call.repetition, accesses) {
            (Repetition::Single | Repetition::Enabled(_), _) => {
                (outputs(&outline, first_name(accesses)), accesses)
            }
            (_, [Access::Index(_) | Access::Attribute(_), rest @ ..]) => {
                (outputs(&self.access(outline, &accesses[..1], scope), first_name(rest)), rest)
            }
            (Repetition::Count(_), [Access::Splat(each), ..]) => {
                (outline.map_items(|it| outputs(it, first_name(each))), accesses)
            }
            _ => (self.once(caller, call, || outline.map_items(|it| outputs(it, None))), accesses),
        }
    }

    /// An object of one module instance's outputs: all of them, or just the one that is wanted.
    fn outputs(
        &self,
        caller: &Rc<ModuleInstance<'a>>,
        step: ModuleStep,
        wanted: Option<&str>,
    ) -> Value {
        let name = step.name.clone();
        let Some(module) = self.child(caller, step) else {
            return Unknown::because(format!("the code of module `{name}` is not at hand")).into();
        };
        let declared = &module.code().outputs;
        let names: BTreeSet<&str> =
            wanted.map_or_else(|| declared.keys().map(String::as_str).collect(), |it| [it].into());
        Value::object(names.into_iter().filter_map(|name| {
            let output = declared.get(name)?;
            let value =
                self.once(&module, output, || self.attribute(&output.value, &Scope::of(&module)));
            Some((name.to_owned(), value.sensitive(output.sensitive)))
        }))
    }
}

fn first_name(accesses: &[Access]) -> Option<&str> {
    match accesses.first()? {
        Access::Attribute(name) => Some(name),
        Access::Index(key) => key.as_text(),
        Access::Splat(each) => first_name(each),
    }
}

fn undeclared(kind: &str, name: &str) -> Value {
    Unknown::because(format!("`{kind}.{name}` is not declared")).into()
}
