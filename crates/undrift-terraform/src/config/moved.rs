//! Follows `moved` blocks, and the move that Terraform makes unasked when `count` comes or goes.

use std::collections::{HashMap, HashSet};

use undrift_core::address::{Address, InstanceKey, Mode, ModulePath, ModuleStep};
use undrift_core::gap::Problem;

use super::Config;
use super::module::Repetition;
use super::syntax::{Block, Word};

/// The most `moved` blocks that one address is followed through.
const MAX_MOVES: usize = 256;

/// One module's `moved` blocks, by where each moves from.
#[derive(Default)]
pub(super) struct Moves {
    by_origin: HashMap<Endpoint, Endpoint>,
    /// Both ends of every move, without their last keys.
    mentioned: HashSet<Endpoint>,
}

/// A module or a resource, relative to the module that holds the block.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Endpoint {
    /// Module calls; the last is the resource's name if there is a type.
    steps: Vec<ModuleStep>,
    resource_type: Option<(Mode, String)>,
}

pub(super) fn follow(config: &Config, address: &Address) -> Address {
    let mut current = address.clone();
    // A block moves an address once, or moving a module into its own child would never end.
    let mut used = Vec::new();
    while used.len() < MAX_MOVES
        && let Some(next) = step(config, &current, &mut used)
    {
        current = next;
    }
    implied(config, current)
}

/// Applies one block. A module's own moves come before those of the modules that call it.
fn step(config: &Config, address: &Address, used: &mut Vec<(usize, Endpoint)>) -> Option<Address> {
    (0..=address.module.0.len()).rev().find_map(|depth| {
        let (outer, _) = address.module.0.split_at(depth);
        let moves = &config.node(outer)?.module.moves.by_origin;
        if moves.is_empty() {
            return None;
        }
        let whole = Endpoint::of(address, depth);
        (1..=whole.steps.len()).rev().find_map(|length| {
            let is_resource = length == whole.steps.len();
            let resource_type = whole.resource_type.clone().filter(|_| is_resource);
            let exact = Endpoint { steps: whole.steps[..length].to_vec(), resource_type };
            let (from, to) = match moves.get_key_value(&exact) {
                Some((from, to)) => (from, to.clone()),
                // Only a block with a key at neither end moves every instance.
                None => {
                    let (from, to) = moves.get_key_value(&exact.with_key(None))?;
                    to.key().is_none().then(|| (from, to.with_key(exact.key().cloned())))?
                }
            };
            let this = (depth, from.clone());
            if used.contains(&this) {
                return None;
            }
            used.push(this);
            let mut steps = [outer, &to.steps, &whole.steps[length..]].concat();
            let ModuleStep { name, key } = steps.pop()?;
            let type_name = to.resource_type.map_or_else(|| address.type_name.clone(), |it| it.1);
            Some(Address { module: ModulePath(steps), mode: address.mode, type_name, name, key })
        })
    })
}

fn implied(config: &Config, mut address: Address) -> Address {
    let name = (address.mode, address.type_name.clone(), address.name.clone());
    let resource = config.node(&address.module.0).and_then(|node| node.module.resources.get(&name));
    let key = match (resource.map(|resource| &resource.repetition), &address.key) {
        (Some(Repetition::Count(_)), None) => Some(InstanceKey::Index(0)),
        (Some(Repetition::Single | Repetition::Enabled(_)), Some(InstanceKey::Index(0))) => None,
        _ => return address,
    };
    let mentioned = (0..=address.module.0.len()).any(|depth| {
        let endpoint = Endpoint::of(&address, depth).with_key(None);
        config
            .node(&address.module.0[..depth])
            .is_some_and(|it| it.module.moves.mentioned.contains(&endpoint))
    });
    if !mentioned {
        address.key = key;
    }
    address
}

impl Moves {
    pub(super) fn add(&mut self, block: &Block) -> Result<(), Problem> {
        let end = |name| Endpoint::parse(&block.body.attribute(name)?.expr.words()?);
        let ends = end("from").zip(end("to"));
        let Some((from, to)) =
            ends.filter(|(a, b)| a.resource_type.is_some() == b.resource_type.is_some())
        else {
            let hint = "give `from` and `to` the addresses of two resources, or of two modules";
            return Err(block.span.problem("a `moved` block is not valid", hint));
        };
        self.mentioned.extend([from.with_key(None), to.with_key(None)]);
        self.by_origin.insert(from, to);
        Ok(())
    }
}

impl Endpoint {
    /// The address as the module `depth` calls below the root sees it.
    fn of(address: &Address, depth: usize) -> Self {
        let last = ModuleStep { name: address.name.clone(), key: address.key.clone() };
        let steps = address.module.0[depth..].iter().cloned().chain([last]).collect();
        Self { steps, resource_type: Some((address.mode, address.type_name.clone())) }
    }

    fn parse(mut words: &[Word]) -> Option<Self> {
        let mut endpoint = Self { steps: Vec::new(), resource_type: None };
        while endpoint.resource_type.is_none() && !words.is_empty() {
            let (mode, unprefixed) = match words {
                [Word::Name(prefix), rest @ ..] if prefix == "data" => (Mode::Data, rest),
                [Word::Name(prefix), rest @ ..] if prefix == "resource" => (Mode::Managed, rest),
                _ => (Mode::Managed, words),
            };
            let [Word::Name(kind), Word::Name(name), rest @ ..] = unprefixed else { return None };
            let (key, rest) = match rest {
                [Word::Key(key), rest @ ..] => (Some(key.clone()), rest),
                rest => (None, rest),
            };
            endpoint.steps.push(ModuleStep { name: name.clone(), key });
            endpoint.resource_type = (kind != "module").then(|| (mode, kind.clone()));
            words = rest;
        }
        words.is_empty().then_some(endpoint)
    }

    fn key(&self) -> Option<&InstanceKey> {
        self.steps.last()?.key.as_ref()
    }

    fn with_key(&self, key: Option<InstanceKey>) -> Self {
        let mut changed = self.clone();
        if let Some(last) = changed.steps.last_mut() {
            last.key = key;
        }
        changed
    }
}
