//! What a state records, and [`parse`], for which unreadable never means empty.

mod flat;
mod v3;
mod v4;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use undrift_core::address::{Address, ProviderAddress};
use undrift_core::gap::{GapCode, Problem};
use undrift_core::path::AttrPath;

pub(crate) use self::v4::instance_key;
use crate::text::document::{Document, Kind, Unusable};

/// One workspace's state. It holds secrets in clear, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub serial: u64,
    pub lineage: String,
    /// The values of the root module's outputs.
    pub outputs: BTreeMap<String, Value>,
    /// Managed resources and data sources, in the file's order.
    pub instances: Vec<Instance>,
}

/// One recorded object.
#[derive(Clone, PartialEq)]
pub struct Instance {
    pub address: Address,
    /// Set on an object that was replaced, and that the next apply will destroy.
    pub deposed: Option<String>,
    pub tainted: bool,
    pub provider: ProviderAddress,
    pub schema_version: u64,
    /// Untyped JSON, as written. Where the state is flat, this is rebuilt from `flat`, with every
    /// scalar a string.
    pub attributes: Value,
    /// The flat keys (`tags.%`) of an object last written by Terraform 0.11 or earlier.
    pub flat: Option<BTreeMap<String, String>>,
    /// The paths that the state marks as sensitive.
    pub sensitive: Vec<AttrPath>,
    /// The provider's own opaque data, decoded from base64.
    pub private: Vec<u8>,
    /// The resource's identity and the version of its schema, where one is recorded.
    pub identity: Option<(u64, Value)>,
}

/// Reads a state of any format version. `name` is the path or URI to use in a problem.
pub fn parse(bytes: &[u8], name: &str) -> Result<State, Problem> {
    let refuse = |code, what: &str, hint| Err(Problem::new(code, format!("{name} {what}"), hint));
    let document = Document::find(bytes).map_err(|why| unusable(name, &why))?;
    match document.kind {
        Kind::State => {}
        Kind::Encrypted => {
            return refuse(
                GapCode::StateEncrypted,
                "is encrypted by OpenTofu",
                "set TF_ENCRYPTION as you do for `tofu`, or decrypt it with `tofu state pull`",
            );
        }
        Kind::Plan => {
            return refuse(GapCode::StateUnreadable, "is a plan, not a state", "pass it to --plan");
        }
        Kind::ShownState => {
            return refuse(
                GapCode::StateUnreadable,
                "is `show -json` of a state, which leaves out the provider that each resource uses",
                "save the state itself with `tofu state pull > state.json`",
            );
        }
    }
    let header: Header = document.read().map_err(|why| unusable(name, &why))?;
    let state = match header.version {
        4 => v4::read(&document),
        1..=3 => v3::read(&document),
        version => {
            return refuse(
                GapCode::StateUnreadable,
                &format!("has state format version {version}, and only 1 to 4 are known"),
                "upgrade undrift, or use `--engine plan`",
            );
        }
    };
    // Terraform 0.11 copied the backend's settings into real states too, so only a file with no
    // resources is the one that `init` writes.
    if header.backend.is_some() && !state.as_ref().is_ok_and(|state| !state.instances.is_empty()) {
        return refuse(
            GapCode::StateUnreadable,
            "holds the backend settings that `init` saved, not a state",
            "scan the root module's directory, or save its state with `tofu state pull`",
        );
    }
    state.map_err(|why| unusable(name, &why))
}

#[derive(Deserialize)]
struct Header {
    version: u64,
    backend: Option<serde::de::IgnoredAny>,
}

fn unusable(name: &str, why: &Unusable) -> Problem {
    let (code, hint) = match why {
        Unusable::Ciphertext(tool) => {
            (GapCode::StateEncrypted, format!("decrypt it with {tool} before the scan"))
        }
        Unusable::BinaryPlan | Unusable::Messages => (
            GapCode::StateUnreadable,
            "convert a saved plan with `tofu show -json PLAN > plan.json`, and pass that to --plan"
                .to_owned(),
        ),
        Unusable::Several => {
            (GapCode::StateUnreadable, "save each state in a file of its own".to_owned())
        }
        _ => (
            GapCode::StateUnreadable,
            "check that `tofu state pull` can read it; if not, restore an earlier version"
                .to_owned(),
        ),
    };
    Problem::new(code, format!("{name} {why}"), hint)
}

#[cfg(test)]
mod tests;
