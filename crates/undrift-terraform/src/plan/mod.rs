//! What a saved plan says of each resource: as recorded, as refreshed, and as planned.
//!
//! `prior_state` is the state *after* the refresh, and the recorded values survive only in
//! `resource_drift`. [`parse`] joins the two, so that nothing else needs to know.

mod configuration;
mod join;
mod json;

use std::collections::BTreeMap;

use serde_json::Value;
use undrift_core::address::Address;
use undrift_core::declared::Declared;
use undrift_core::gap::{GapCode, Problem};
use undrift_core::path::AttrPath;

use crate::state::Instance;
use crate::text::document::{Document, Kind, Unusable};

/// The output of `show -json` for a plan. It holds secrets in clear, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Plan {
    /// Planning failed, so any resource may be one that was never refreshed.
    pub errored: bool,
    /// False if the plan errored, deferred something, or was limited by `-target`. OpenTofu does
    /// not record targets, so they go unnoticed in its refresh-only plans.
    pub complete: bool,
    /// The JSON does not name the mode: this says that resources exist and none has a change.
    pub refresh_only: bool,
    /// When it was made, which tools since Terraform 1.5 record.
    pub made_at: Option<jiff::Timestamp>,
    pub variables: BTreeMap<String, Value>,
    /// Each managed instance that was recorded before the plan, in the order of their addresses.
    pub resources: Vec<PlannedResource>,
    /// What the plan would create or import that was never recorded.
    pub creates: Vec<(Address, Planned)>,
    /// The data sources, as read during the plan.
    pub data: Vec<Instance>,
    pub deferred: Vec<Address>,
}

#[derive(Clone, PartialEq)]
pub struct PlannedResource {
    /// As recorded before the refresh. `sensitive` is the union of the marks on every side.
    pub instance: Instance,
    /// After the refresh; `None` if the provider said that it is gone.
    pub live: Option<Value>,
    /// `None` in a refresh-only plan. In any other, the plan did not get to this resource.
    pub planned: Option<Planned>,
    /// The block's constant arguments; `None` if no block declares it. The JSON leaves out
    /// `dynamic` blocks, so a nested block that is absent here may still be declared.
    pub configured: Option<Declared>,
}

#[derive(Clone, PartialEq)]
pub struct Planned {
    /// As Terraform spells them: `no-op`, `update`, or `delete` and `create`, for example.
    pub actions: Vec<String>,
    pub after: Value,
    /// The parts of `after` that are only known after an apply.
    pub unknown: Vec<AttrPath>,
    /// The parts of `after` that are marked as sensitive.
    pub sensitive: Vec<AttrPath>,
    /// The object exists, and an `import` block would adopt it.
    pub importing: bool,
}

/// Reads the JSON of a plan. `name` is the path to use in a problem.
pub fn parse(bytes: &[u8], name: &str) -> Result<Plan, Problem> {
    const SHOW: &str = "save a plan with `tofu plan -out=PLAN`, then convert it with \
                        `tofu show -json PLAN > plan.json`";
    let problem =
        |what: &str, hint: &str| Problem::new(GapCode::PlanFailed, format!("{name} {what}"), hint);
    let unusable = |why: Unusable| {
        let hint = match why {
            Unusable::BinaryPlan => {
                "convert it in its root module's directory with `tofu show -json PLAN > plan.json`"
            }
            Unusable::Several => "save each plan in a file of its own",
            Unusable::Ciphertext(_) => "decrypt it before the scan",
            _ => SHOW,
        };
        problem(&why.to_string(), hint)
    };
    let document = Document::find(bytes).map_err(unusable)?;
    match document.kind {
        Kind::Plan => document.read().and_then(join::plan).map_err(unusable),
        Kind::State => {
            Err(problem("is a state, not a plan", &format!("pass it to --state, or {SHOW}")))
        }
        Kind::ShownState => Err(problem("is `show -json` of a state, not of a plan", SHOW)),
        Kind::Encrypted => Err(problem("is encrypted by OpenTofu", SHOW)),
    }
}

#[cfg(test)]
mod tests;
