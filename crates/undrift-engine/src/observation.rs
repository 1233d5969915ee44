//! What an engine saw of a stack. Every engine ends here, so that judging is written once.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use undrift_core::finding::{Confidence, Finding};
use undrift_core::gap::{Gap, GapCode};
use undrift_core::schema::Schema;

use crate::Engine;
use crate::estate::stack::Item;

#[derive(Clone)]
pub(crate) struct Observed {
    pub engine: Engine,
    /// By position among the stack's items. An item that could not be read has a gap in its place.
    pub resources: BTreeMap<usize, Observation>,
    pub gaps: Vec<Gap>,
    /// When it was so: the time of a plan, and else that of the reads.
    pub at: Timestamp,
    /// `None` unless a plan has looked for unapplied code.
    pub unapplied: Option<Vec<Finding>>,
}

#[derive(Clone)]
pub(crate) struct Observation {
    pub schema: Option<Arc<Schema>>,
    /// What state holds, in the layout of the provider at hand.
    pub recorded: Value,
    pub live: Live,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Live {
    Present(Value),
    Gone(Confidence),
}

impl Observed {
    pub(crate) fn by(engine: Engine) -> Self {
        Self {
            engine,
            at: Timestamp::now(),
            resources: BTreeMap::new(),
            gaps: Vec::new(),
            unapplied: None,
        }
    }

    /// Takes in a direct second look at some of the stack's `items`. Where the direct engine could
    /// not even try, the first look stands.
    pub(crate) fn confirm(&mut self, second: Self, items: &[Item]) {
        self.resources.extend(second.resources);
        for gap in second
            .gaps
            .into_iter()
            .filter(|gap| gap.address.is_some() || gap.problem.code == GapCode::WrongAccount)
        {
            let doubted = |item: &Item| {
                gap.address.as_ref().is_none_or(|address| *address == item.address.to_string())
            };
            self.resources.retain(|at, seen| {
                seen.live != Live::Gone(Confidence::Unconfirmed) || !doubted(&items[*at])
            });
            self.gaps.push(gap);
        }
    }

    pub(crate) fn add_unapplied(&mut self, found: Result<Vec<Finding>, Gap>) {
        match found {
            Ok(findings) => self.unapplied = Some(findings),
            Err(gap) => self.gaps.push(gap),
        }
    }
}

impl Observation {
    /// The recorded and live values. A resource that is gone is null.
    pub(crate) fn sides(&self) -> (&Value, &Value) {
        match &self.live {
            Live::Present(live) => (&self.recorded, live),
            Live::Gone(_) => (&self.recorded, &Value::Null),
        }
    }
}
