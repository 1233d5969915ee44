//! Groups findings that have one cause.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use undrift_core::actor::Actor;
use undrift_core::finding::Finding;

/// The longest pause within one sitting.
const MAX_PAUSE: SignedDuration = SignedDuration::from_mins(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    pub kind: CauseKind,
    /// Positions in the list that was given: two or more, in order.
    pub findings: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CauseKind {
    /// One caller's changes, with no long pause between them.
    Sitting { who: String, from: Timestamp, to: Timestamp },
    /// The same new value on resources of one type, in this many stacks.
    SameChange { stacks: usize },
}

/// No finding is in two causes, and the largest cause comes first.
pub fn causes(findings: &[Finding]) -> Vec<Cause> {
    let mut causes = sittings(findings);
    let taken: BTreeSet<usize> = causes.iter().flat_map(|it| &it.findings).copied().collect();

    let mut alike: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (at, finding) in findings.iter().enumerate() {
        // Masked values look alike without being so.
        if taken.contains(&at) || finding.changes.iter().any(|change| change.sensitive) {
            continue;
        }
        let changes: Vec<_> =
            finding.changes.iter().map(|it| (&it.path, it.op, &it.actual)).collect();
        let who = finding.actors.first().map(Actor::label);
        if !changes.is_empty() {
            let likeness = (finding.kind, &finding.type_name, &finding.subject, changes, who);
            alike.entry(format!("{likeness:?}")).or_default().push(at);
        }
    }
    for members in alike.into_values() {
        let stacks = members.iter().map(|at| &findings[*at].stack).collect::<BTreeSet<_>>().len();
        if stacks > 1 {
            causes.push(Cause { kind: CauseKind::SameChange { stacks }, findings: members });
        }
    }
    causes.sort_by_key(|cause| (std::cmp::Reverse(cause.findings.len()), cause.findings[0]));
    causes
}

fn sittings(findings: &[Finding]) -> Vec<Cause> {
    // An email address is one person under any role, but a session called `deploy` may be anyone.
    fn who(actor: &Actor) -> (&str, &str) {
        (actor.label(), if actor.label().contains('@') { "" } else { &actor.principal })
    }
    let mut authored: Vec<(usize, &Actor)> = findings
        .iter()
        .enumerate()
        .filter_map(|(at, finding)| Some((at, finding.actors.first()?)))
        .collect();
    authored.sort_by_key(|(_, actor)| (who(actor), actor.time));
    let runs = authored
        .chunk_by(|(_, a), (_, b)| who(a) == who(b) && b.time.duration_since(a.time) <= MAX_PAUSE);
    let cause = |run: &[(usize, &Actor)]| {
        let [(_, first), .., (_, last)] = run else { return None };
        let kind =
            CauseKind::Sitting { who: first.label().to_owned(), from: first.time, to: last.time };
        let members: BTreeSet<usize> = run.iter().map(|(at, _)| *at).collect();
        Some(Cause { kind, findings: members.into_iter().collect() })
    };
    runs.filter_map(cause).collect()
}
