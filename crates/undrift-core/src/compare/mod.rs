//! Compares what was intended for one resource with what is live. Start at [`compare`].
//!
//! Values are first put into one spelling (`canonical`, `diff`). What still differs is excused by a
//! named rule (`excuse`), or else judged and masked (`mask`). Lists of rules, routes and policies
//! take another way (`children`), because other resources (`claims`) may declare their items.

mod canonical;
mod children;
mod claims;
mod diff;
mod excuse;
mod items;
mod mask;
mod prepare;
mod probe;
#[cfg(test)]
mod tests;
mod unapplied;

use std::collections::BTreeMap;

use serde_json::Value;

use self::canonical::Place;
pub use self::claims::{Claimant, Claims};
use self::diff::{Delta, Diff};
pub(crate) use self::items::protocol_name;
pub use self::mask::{MASK, Secrets};
pub use self::probe::{Lookup, lookups};
pub use self::unapplied::unapplied;
use crate::declared::{Declared, IgnoreChanges};
use crate::finding::{Change, Excuse, Origin, Severity};
use crate::judge::{self, Case};
use crate::knowledge::{Entry, Facts};
use crate::path::AttrPath;
use crate::schema::Schema;
use crate::scope::Scope;
use crate::value;

/// The three views of one resource instance.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub facts: &'a Facts,
    /// A saved plan comes without one.
    pub schema: Option<&'a Schema>,
    pub scope: &'a Scope,
    pub code: Code<'a>,
    pub ignore_changes: &'a IgnoreChanges,
    /// The attributes as state holds them, before the provider upgraded them.
    pub stored: &'a Value,
    pub recorded: &'a Value,
    /// With what the [`lookups`] found, each under its own attribute.
    pub live: &'a Value,
    /// Paths that state, a plan or code marks as sensitive.
    pub marks: &'a [AttrPath],
}

/// How much is known of a resource's arguments.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Unknown,
    /// From a plan's `configuration`, which leaves out `dynamic` blocks.
    Outline(&'a Declared),
    Full(&'a Declared),
}

impl<'a> Code<'a> {
    fn arguments(self) -> Option<&'a Declared> {
        match self {
            Self::Unknown => None,
            Self::Outline(arguments) | Self::Full(arguments) => Some(arguments),
        }
    }

    /// Whether the code writes a value there, be it one that could not be evaluated.
    fn sets(self, path: &AttrPath) -> bool {
        self.arguments().is_some_and(|arguments| !arguments.get(path).is_null())
    }
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    pub excuses: Vec<Excuse>,
    /// Values that are set, but that no read can show, each with the reason.
    pub blind_spots: Vec<(AttrPath, &'static str)>,
}

/// What one finding is about: an attribute, or one item of a list of children. Masked.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    /// Tells it from the resource's other differences, and holds from run to run. Not for showing.
    pub key: String,
    pub subject: String,
    pub changes: Vec<Change>,
    pub severity: Severity,
    pub reasons: Vec<String>,
    pub origin: Origin,
    pub absorbed: bool,
    /// It is drift only because no state in the estate claims it.
    pub unclaimed: bool,
}

/// Everything in which `resource` differs: each part is reported, or excused by name.
pub fn compare(resource: Resource<'_>, claims: &Claims) -> Comparison {
    let prepared = prepare::prepare(resource, claims);
    let secrets = Secrets::of(resource);
    let resource = Resource { recorded: &prepared.expected, live: &prepared.live, ..resource };
    let mut comparer = Comparer { resource, claims, secrets, found: Comparison::default() };
    comparer.found.excuses = prepared.excuses.clone();
    comparer.attributes(&prepared.absorbed);
    for family in &resource.facts.children {
        comparer.children(family);
    }
    comparer.blind_spots();

    let mut found = comparer.found;
    for excuse in &mut found.excuses {
        excuse.path = comparer.secrets.visible(&excuse.path);
    }
    found.excuses.dedup();
    found
}

/// The severity of a resource's deletion, with the reasons.
pub fn deletion(resource: Resource<'_>) -> (Severity, Vec<String>) {
    let verdict = judge::deletion(resource.facts, resource.scope, resource.recorded);
    let secrets = Secrets::of(resource);
    verdict.conclude(|reason| resource.marks.is_empty() && !secrets.appear_in(reason))
}

struct Comparer<'a> {
    resource: Resource<'a>,
    claims: &'a Claims,
    secrets: Secrets<'a>,
    found: Comparison,
}

impl<'a> Comparer<'a> {
    fn root(&self) -> Place<'a> {
        Place::root(self.resource.facts, self.resource.schema.map(|schema| &schema.block))
    }

    /// Compares every attribute that is not a list of children.
    fn attributes(&mut self, absorbed: &[&str]) {
        let Resource { facts, recorded, live, .. } = self.resource;
        let sides = [recorded, live].into_iter().filter_map(Value::as_object);
        let names: std::collections::BTreeSet<_> = sides.flat_map(|side| side.keys()).collect();
        let mut diff = Diff::default();
        for name in names {
            if !facts.children.iter().any(|family| family.attribute() == name) {
                diff.walk(&self.root().field(name), &recorded[name], &live[name]);
            }
        }

        let mut groups: BTreeMap<String, Vec<Delta<'a>>> = BTreeMap::new();
        for delta in self.sift(diff) {
            groups.entry(delta.place.path.root().to_owned()).or_default().push(delta);
        }
        for (name, deltas) in groups {
            // Each attribute is judged by what it alone adds to the live resource.
            let mut before = live.clone();
            if let Some(fields) = before.as_object_mut() {
                fields.insert(name.clone(), recorded[&name].clone());
            }
            let mut difference = self.judge(&name, &before, live, &deltas);
            let path = AttrPath::attribute(&name);
            if difference.severity == Severity::Low && self.is_new_attribute(&deltas) {
                let reason = "State was written by a provider that did not have this attribute";
                self.found.excuses.push(Excuse::new(path, "provider-upgrade", reason));
                continue;
            }
            if let Some(reason) = self.made_by_the_cloud(&deltas, difference.severity) {
                difference.origin = Origin::Provider;
                (difference.severity, difference.reasons) = (Severity::Low, vec![reason.into()]);
            }
            difference.absorbed = absorbed.contains(&name.as_str());
            difference.unclaimed = !self.resource.code.sets(&path)
                && facts.delegated.iter().any(|entry| entry.covers(&path));
            self.found.differences.push(difference);
        }
    }

    /// Judges and masks what happened to `attribute` between two versions of the resource.
    fn judge(
        &self,
        attribute: &str,
        before: &Value,
        after: &Value,
        deltas: &[Delta<'a>],
    ) -> Difference {
        let Resource { facts, scope, .. } = self.resource;
        let clear: Vec<Change> = deltas.iter().map(Delta::change).collect();
        let verdict =
            judge::change(&Case { facts, scope, attribute, before, after, changes: &clear });
        let mut changes: Vec<Change> =
            clear.iter().map(|change| self.secrets.mask(change)).collect();
        changes.dedup();
        let sensitive = changes.iter().any(|change| change.sensitive);
        let (severity, reasons) =
            verdict.conclude(|reason| !sensitive && !self.secrets.appear_in(reason));
        Difference {
            key: attribute.to_owned(),
            subject: attribute.to_owned(),
            changes,
            severity,
            reasons,
            origin: Origin::Unknown,
            absorbed: false,
            unclaimed: false,
        }
    }

    /// Why the cloud itself is the likely author, if it is.
    fn made_by_the_cloud(&self, deltas: &[Delta<'a>], severity: Severity) -> Option<&'static str> {
        let Resource { facts, code, recorded, .. } = self.resource;
        let upgraded = |delta: &Delta<'_>| {
            facts.upgrade.iter().any(|entry| entry.covers(&delta.place.path))
                && recorded["auto_minor_version_upgrade"] != false
                && judge::is_minor_upgrade(&delta.expected, &delta.actual)
        };
        let filled_in = |delta: &Delta<'_>| {
            delta.expected.is_null()
                && value::is_empty(delta.place.path.get(recorded))
                && !delta.place.in_map
                && !code.sets(&delta.place.path)
                && delta.place.attribute.is_some_and(|attribute| attribute.computed)
        };
        if deltas.iter().all(upgraded) {
            Some("a minor version upgrade, which the cloud makes by itself")
        } else if severity == Severity::Low && deltas.iter().all(filled_in) {
            Some("a value that the code leaves to the cloud, which now reports one")
        } else {
            None
        }
    }

    /// Whether state has no entry at all, not even null, for what changed.
    fn is_new_attribute(&self, deltas: &[Delta<'a>]) -> bool {
        deltas.iter().all(|delta| {
            let steps = &delta.place.path.0;
            let has = |depth: usize| {
                let parent = AttrPath(steps[..depth].to_vec()).get(self.resource.stored);
                match (parent, &steps[depth]) {
                    (Value::Object(fields), crate::path::Step::Key(key)) => {
                        fields.contains_key(key)
                    }
                    _ => true,
                }
            };
            let is_tag = judge::is_label(&delta.place.path);
            !is_tag && (!has(0) || (!delta.place.in_map && !has(steps.len() - 1)))
        })
    }

    fn blind_spots(&mut self) {
        let Resource { facts, schema, code, recorded, .. } = self.resource;
        let mut spots = BTreeMap::new();
        if !facts.blind.is_empty() {
            value::leaves(&AttrPath::default(), recorded, &mut |path, leaf| {
                if let Some(entry) = facts.blind.iter().find(|entry| entry.covers(path))
                    && !value::is_zero(leaf)
                {
                    spots.insert(AttrPath::attribute(path.root()), entry.reason.as_str());
                }
            });
        }
        for (name, attribute) in schema.iter().flat_map(|schema| &schema.block.attributes) {
            let path = || AttrPath::attribute(name);
            if attribute.write_only && code.sets(&path()) {
                spots.insert(path(), "It is write-only, so state does not record it");
            }
        }
        self.found.blind_spots.extend(spots);
    }
}
