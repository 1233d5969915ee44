//! The calls on one resource, and which of them left it as it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use undrift_core::actor::{Actor, Certainty, Via};
use undrift_core::finding::Origin;

use super::facet::Verdict;
use crate::event::Outcome;

/// The calls kept for one finding. Past it the weakest go first, and the oldest among those.
const MAX_SIGHTINGS: usize = 128;

/// By event or operation id, so that duplicates and an operation's entries fall together.
#[derive(Default)]
pub(super) struct Timeline(BTreeMap<u64, Sighting>);

pub(super) struct Sighting {
    pub actor: Actor,
    pub ended: Timestamp,
    pub outcome: Outcome,
    /// One for each facet.
    pub verdicts: Vec<Verdict>,
    /// Whether the verdicts rest on the call's parameters.
    pub informed: bool,
}

impl Timeline {
    pub(super) fn add(&mut self, id: u64, mut sighting: Sighting) {
        if let Some(mut other) = self.0.remove(&id) {
            if other.actor.time < sighting.actor.time {
                std::mem::swap(&mut sighting.actor, &mut other.actor);
            }
            if other.informed && !sighting.informed {
                (sighting.verdicts, sighting.informed) = (other.verdicts, true);
            }
            sighting.ended = sighting.ended.max(other.ended);
            sighting.outcome = sighting.outcome.max(other.outcome);
        }
        self.0.insert(id, sighting);
        if self.0.len() > MAX_SIGHTINGS {
            let weakest = self.0.iter().min_by_key(|(_, it)| (it.is_decisive(), it.actor.time));
            if let Some(id) = weakest.map(|(id, _)| *id) {
                self.0.remove(&id);
            }
        }
    }

    /// The author of each facet, the surest first.
    pub(super) fn actors(
        &self,
        facets: usize,
        since: Option<Timestamp>,
        until: Timestamp,
    ) -> Vec<Actor> {
        let mut calls: Vec<&Sighting> = (self.0.values())
            .filter(|call| matches!(call.outcome, Outcome::Accepted | Outcome::Succeeded))
            // CloudTrail's times are whole seconds.
            .filter(|call| since.is_none_or(|since| call.ended.as_second() >= since.as_second()))
            .filter(|call| call.actor.time <= until)
            .collect();
        calls.sort_by_key(|call| call.actor.time);
        let mut actors: Vec<Actor> =
            (0..facets).filter_map(|facet| author(&calls, facet, since.is_some())).collect();
        actors.sort_by_key(|actor| Reverse((actor.confidence, actor.time)));
        let mut distinct: Vec<Actor> = Vec::new();
        for actor in actors {
            if !distinct.iter().any(|it| same_caller(it, &actor) && it.event == actor.event) {
                distinct.push(actor);
            }
        }
        distinct
    }
}

impl Sighting {
    fn is_decisive(&self) -> bool {
        self.outcome == Outcome::Failed
            || self.verdicts.iter().any(|it| !matches!(it, Verdict::Unrelated | Verdict::Touched))
    }
}

fn author(calls: &[&Sighting], facet: usize, is_bounded: bool) -> Option<Actor> {
    // An apply writes what the code says, so it is a cause only where it holds the drifted value.
    // With no earlier check to go by, any run of Terraform may be the apply that made the resource.
    let is_apply = |actor: &Actor| {
        actor.origin == Origin::Pipeline
            || (actor.via == Via::Terraform && !(is_bounded && actor.origin == Origin::Human))
    };
    let verdict = |call: &Sighting| match call.verdicts[facet] {
        Verdict::Touched if is_apply(&call.actor) => Verdict::Touched,
        Verdict::Wrote | Verdict::Omitted if is_apply(&call.actor) => Verdict::Overwrote,
        verdict => verdict,
    };
    // Calls within one second have no known order, so neither undoes the other.
    let undone = calls.iter().rfind(|call| verdict(call) == Verdict::Overwrote);
    let standing =
        calls.iter().filter(|call| undone.is_none_or(|it| call.actor.time >= it.actor.time));
    let best = standing.clone().map(|call| verdict(call)).max()?;
    let mut suspects: Vec<&Sighting> =
        standing.filter(|call| verdict(call) == best).copied().collect();
    if best == Verdict::Touched {
        let applied = suspects.iter().rposition(|call| is_apply(&call.actor));
        suspects.drain(..applied.map_or(0, |at| at + 1));
    }
    let (first, last) = (*suspects.first()?, *suspects.last()?);
    let is_alone = suspects.iter().all(|call| same_caller(&call.actor, &first.actor));
    let (call, confidence) = match best {
        Verdict::Did if is_alone => (last, Certainty::High),
        Verdict::Holds if is_alone => (first, Certainty::High),
        Verdict::Did | Verdict::Wrote => (last, Certainty::Medium),
        // Those who sent the same value later changed nothing.
        Verdict::Holds | Verdict::Omitted => (first, Certainty::Medium),
        Verdict::Touched if is_alone => (last, Certainty::Low),
        Verdict::Touched | Verdict::Overwrote | Verdict::Unrelated => return None,
    };
    let confidence = if call.outcome == Outcome::Accepted { Certainty::Low } else { confidence };
    Some(Actor { confidence, ..call.actor.clone() })
}

fn same_caller(a: &Actor, b: &Actor) -> bool {
    a.principal == b.principal && a.name == b.name
}
