//! Tells merged code that nobody applied from a plan's answer to drift.

use serde_json::Value;

use super::canonical::Place;
use super::diff::{self, Diff};
use super::{Resource, Secrets};
use crate::finding::Change;
use crate::knowledge::Entry;
use crate::path::AttrPath;

/// The masked changes by which `planned` goes beyond both state and live. What it merely puts back
/// as state has it is drift, and what is `unknown` until the apply says nothing.
pub fn unapplied(resource: Resource<'_>, planned: &Value, unknown: &[AttrPath]) -> Vec<Change> {
    let Resource { facts, recorded, live, .. } = resource;
    let root = Place::root(facts, resource.schema.map(|schema| &schema.block));
    let mut diff = Diff::default();
    for (name, wanted) in planned.as_object().into_iter().flatten() {
        let place = root.field(name);
        let repeats_own = facts.superseded.iter().any(|entry| {
            let changes =
                |own: &String| !diff::same(&root.field(own), &planned[own], &recorded[own]);
            let mut names = recorded.as_object().into_iter().flat_map(|fields| fields.keys());
            (entry.by == *name || entry.also.contains(name))
                && names.any(|own| entry.names(&AttrPath::attribute(own)) && changes(own))
        });
        if !repeats_own && !diff::same(&place, wanted, &live[name]) {
            diff.walk(&place, &recorded[name], wanted);
        }
    }
    diff.deltas.retain(|delta| !unknown.iter().any(|path| delta.place.path.starts_with(path)));

    let secrets = Secrets::of(Resource { live: planned, ..resource });
    let change = |mut delta: diff::Delta<'_>| {
        // The code's value is the expected one.
        std::mem::swap(&mut delta.expected, &mut delta.actual);
        secrets.mask(&delta.change())
    };
    diff.deltas.into_iter().map(change).collect()
}
