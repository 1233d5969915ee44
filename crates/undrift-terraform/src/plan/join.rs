//! Joins a plan's prior state, drift and changes into one entry for each instance.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use undrift_core::address::{Address, Mode, ModulePath, ProviderAddress};
use undrift_core::path::AttrPath;

use super::json::{Change, File, Module, Name, ResourceChange};
use super::{Plan, Planned, PlannedResource};
use crate::state::{Instance, instance_key};
use crate::text::document::Unusable;

/// Instances by address and deposed key.
type Resources = BTreeMap<(Address, Option<String>), PlannedResource>;

pub(super) fn plan(file: File) -> Result<Plan, Unusable> {
    if !matches!(file.format_version.split('.').next(), Some("0" | "1")) {
        return Err(Unusable::Damaged("is in a plan format newer than version 1".into()));
    }
    let mut prior = Vec::new();
    let is_whole = file.prior_state.is_some();
    if let Some(values) = file.prior_state.and_then(|state| state.values) {
        collect(values.root_module, &mut prior)?;
    }
    let (mut data, managed): (Vec<_>, _) =
        prior.into_iter().partition(|instance| instance.address.mode == Mode::Data);
    let mut resources = Resources::new();
    for instance in managed {
        let live = Some(instance.attributes.clone());
        entry(&mut resources, instance).live = live;
    }
    for (instance, change) in managed_changes(file.resource_drift)? {
        if change.before.is_null() {
            continue;
        }
        let resource = entry(&mut resources, instance);
        resource.instance.sensitive.extend(marks_of(&change));
        // A rename is listed too, as `no-op`.
        let is_noop = change.actions == ["no-op"] && !change.after.is_null();
        resource.instance.attributes = if is_noop { change.after.clone() } else { change.before };
        resource.live = Some(change.after).filter(|after| !after.is_null());
    }

    let changes = managed_changes(file.resource_changes)?;
    let refresh_only = changes.is_empty() && !resources.is_empty() && !file.errored;
    let creates = apply_changes(&mut resources, changes);

    let configuration = file.configuration.unwrap_or_default();
    let blocks = configuration.index();
    let mut resources: Vec<_> = resources.into_values().collect();
    for resource in &mut resources {
        resource.configured = blocks.arguments(&resource.instance.address);
        resource.instance.sensitive.sort();
        resource.instance.sensitive.dedup();
    }
    for instance in resources.iter_mut().map(|resource| &mut resource.instance).chain(&mut data) {
        blocks.complete_provider(instance);
    }

    let mut deferred = BTreeSet::new();
    for change in file.deferred_changes.into_iter().flatten().map(|entry| entry.resource_change) {
        // A module whose instances are not known yet is written `module.app[*]`.
        let instance = named(&change.module_address.replace("[*]", ""), change.name)?;
        deferred.extend(instance.map(|instance| instance.address));
    }
    // A normal plan has an entry, if only `no-op`, for every live resource that it looked at.
    let passed_over = |resource: &PlannedResource| {
        resource.planned.is_none() && resource.live.is_some() && resource.instance.deposed.is_none()
    };
    let partial = is_whole && !refresh_only && resources.iter().any(passed_over);
    Ok(Plan {
        errored: file.errored,
        complete: file.complete.unwrap_or(true) && !file.errored && deferred.is_empty() && !partial,
        refresh_only,
        made_at: file.timestamp.and_then(|time| time.parse().ok()),
        variables: file.variables.into_iter().flatten().map(|(name, v)| (name, v.value)).collect(),
        resources,
        creates,
        data,
        deferred: deferred.into_iter().collect(),
    })
}

/// Gives each recorded resource its change, and returns the changes that are left over.
fn apply_changes(
    resources: &mut Resources,
    changes: Vec<(Instance, Change)>,
) -> Vec<(Address, Planned)> {
    let mut creates = Vec::new();
    for (instance, change) in changes {
        let key = (instance.address.clone(), instance.deposed.clone());
        let sensitive = marks_of(&change);
        let planned = Planned {
            unknown: marks(&change.after_unknown),
            sensitive: marks(&change.after_sensitive),
            importing: change.importing.is_some(),
            actions: change.actions,
            after: change.after,
        };
        if planned.importing {
            // The refresh put it into `prior_state`, but no state records it yet.
            resources.remove(&key);
            creates.push((instance.address, planned));
        } else if resources.contains_key(&key) || !change.before.is_null() {
            let resource = entry(resources, instance);
            // Some tools strip `prior_state` from a plan before they store it.
            if resource.instance.attributes.is_null() {
                resource.live = Some(change.before.clone());
                resource.instance.attributes = change.before;
            }
            resource.instance.sensitive.extend(sensitive);
            resource.planned = Some(planned);
        } else if planned.actions.iter().any(|action| action == "create") {
            creates.push((instance.address, planned));
        }
    }
    creates
}

fn entry(resources: &mut Resources, instance: Instance) -> &mut PlannedResource {
    resources
        .entry((instance.address.clone(), instance.deposed.clone()))
        .or_insert(PlannedResource { instance, live: None, planned: None, configured: None })
}

fn collect(module: Module, instances: &mut Vec<Instance>) -> Result<(), Unusable> {
    for resource in module.resources {
        let Some(instance) = named(&module.address, resource.name)? else { continue };
        let identity_version = resource.identity_schema_version.unwrap_or_default();
        instances.push(Instance {
            tainted: resource.tainted,
            schema_version: resource.schema_version,
            attributes: resource.values.into(),
            sensitive: marks(&resource.sensitive_values),
            identity: resource.identity.map(|identity| (identity_version, identity)),
            ..instance
        });
    }
    module.child_modules.into_iter().try_for_each(|child| collect(child, instances))
}

fn managed_changes(
    changes: Option<Vec<ResourceChange>>,
) -> Result<Vec<(Instance, Change)>, Unusable> {
    let mut managed = Vec::new();
    for change in changes.into_iter().flatten().filter(|change| change.name.mode != "data") {
        let instance = named(&change.module_address, change.name)?;
        managed.extend(instance.map(|instance| (instance, change.change)));
    }
    Ok(managed)
}

/// An instance with no values yet, or `None` for an ephemeral resource, which is never recorded.
fn named(module: &str, name: Name) -> Result<Option<Instance>, Unusable> {
    let label = format!("{}.{}", name.type_name, name.name);
    let malformed = || {
        let label = label.escape_debug();
        Unusable::Damaged(format!("lists {label} with a malformed address or provider"))
    };
    let mode = match name.mode.as_str() {
        "managed" => Mode::Managed,
        "data" => Mode::Data,
        "ephemeral" => return Ok(None),
        _ => return Err(malformed()),
    };
    let implied = name.type_name.split('_').next().unwrap_or_default();
    let source = if name.provider_name.is_empty() { implied } else { &name.provider_name };
    let source = source.parse().map_err(|_| malformed())?;
    Ok(Some(Instance {
        address: Address {
            module: module.parse().map_err(|_| malformed())?,
            mode,
            key: instance_key(&name.index).ok_or_else(malformed)?,
            type_name: name.type_name,
            name: name.name,
        },
        deposed: name.deposed.filter(|key| !key.is_empty()),
        tainted: false,
        provider: ProviderAddress { module: ModulePath::default(), source, alias: None, key: None },
        schema_version: 0,
        attributes: Value::Null,
        flat: None,
        sensitive: Vec::new(),
        private: Vec::new(),
        identity: None,
    }))
}

fn marks_of(change: &Change) -> Vec<AttrPath> {
    [marks(&change.before_sensitive), marks(&change.after_sensitive)].concat()
}

/// The paths at which a tree of marks is `true`. An empty object or list marks nothing.
fn marks(tree: &Value) -> Vec<AttrPath> {
    fn walk(tree: &Value, path: &AttrPath, found: &mut Vec<AttrPath>) {
        match tree {
            Value::Bool(true) => found.push(path.clone()),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(i, item)| walk(item, &path.index(i), found));
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| walk(field, &path.key(key), found));
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk(tree, &AttrPath::default(), &mut found);
    found
}
