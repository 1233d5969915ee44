//! Writes made outside the pipeline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use undrift_core::actor::{Actor, bounded};
use undrift_core::finding::Severity;
use undrift_core::gap::{GapCode, Problem};
use undrift_core::scope::Scope;

use crate::attribute::target::{Mention, mentions};
use crate::calls::Calls;
use crate::event::{Cloud, Event, Outcome, Standing};
use crate::identities::{Identities, Role};
use crate::leaves::Leaves;
use crate::source::{self, Sink, Sources, Window};

/// The calls outside the allow-list that one audit holds.
const MAX_CALLS: usize = 100_000;
/// The calls, and the resources, that one entry lists.
const MAX_LISTED: usize = 50;
const REVIEW_WITHIN: SignedDuration = SignedDuration::from_hours(48);

#[derive(Debug, Default)]
pub struct Audit {
    /// The most severe first.
    pub writes: Vec<OutOfBand>,
    pub problems: Vec<Problem>,
}

/// What one caller did to one resource in one sitting, or all of one break-glass session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutOfBand {
    /// The same from any source, and in any window that overlaps the sitting.
    pub key: String,
    pub scope: Scope,
    /// Empty if the calls name none.
    pub resources: Vec<String>,
    /// The first calls, in order. Never empty.
    pub actors: Vec<Actor>,
    /// The number of successful writes, listed or not.
    pub writes: usize,
    pub severity: Severity,
    /// The weightiest first.
    pub reasons: Vec<String>,
    /// Set for a break-glass session, and only then.
    pub review_due: Option<Timestamp>,
}

/// Lists the successful writes by anyone who is not a pipeline or a service.
pub async fn audit(window: &Window, sources: &Sources, identities: &Identities) -> Audit {
    let collector = Arc::new(Collector {
        window: *window,
        identities: identities.clone(),
        calls: Mutex::default(),
    });
    let mut problems = source::read(sources, window, |_| Some(*window), collector.clone()).await;
    let calls =
        std::mem::take(&mut *collector.calls.lock().unwrap_or_else(PoisonError::into_inner));
    if calls.len() >= MAX_CALLS {
        problems.push(Problem::new(
            GapCode::Skipped,
            format!("only {MAX_CALLS} of the calls outside the allow-list are listed"),
            "list your pipelines and services as identities, or audit a shorter time",
        ));
    }

    let mut groups: BTreeMap<String, Vec<Call>> = BTreeMap::new();
    for call in calls.into_values() {
        let began_in_time = call.actor.time <= window.until;
        if began_in_time && matches!(call.outcome, Outcome::Accepted | Outcome::Succeeded) {
            groups.entry(call.group.clone()).or_default().push(call);
        }
    }
    let mut writes: Vec<OutOfBand> = groups.into_values().filter_map(summarise).collect();
    writes.sort_by_key(|write| (Reverse(write.severity), write.actors.first().map(|it| it.time)));
    Audit { writes, problems }
}

struct Collector {
    window: Window,
    identities: Identities,
    calls: Mutex<HashMap<u64, Call>>,
}

struct Call {
    group: String,
    scope: Scope,
    resource: Option<String>,
    actor: Actor,
    writes: bool,
    is_break_glass: bool,
    outcome: Outcome,
    reasons: Vec<(Severity, &'static str)>,
}

impl Sink for Collector {
    /// Any use of a break-glass identity is reviewed, even if it only looked.
    fn wants_reads(&self) -> bool {
        !self.identities.break_glass.is_empty()
    }

    fn take(&self, event: &Event) {
        let writes = event.writes && !Calls::of(event.cloud).is_harmless(event);
        let is_break_glass = match self.identities.role(event) {
            Role::BreakGlass => true,
            Role::Outsider if writes => false,
            _ => return,
        };
        // The outcome of an operation may be logged after the window ends.
        let is_early = self.window.since.is_some_and(|it| event.time.as_second() < it.as_second());
        let is_void = event.time > self.window.until || event.outcome == Outcome::Failed;
        if is_early || (is_void && event.operation.is_none()) {
            return;
        }
        let mut call = Call::new(event, self.identities.actor(event), writes, is_break_glass);
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(other) = calls.remove(&event.key()) {
            call.outcome = call.outcome.max(other.outcome);
            call.reasons.extend(other.reasons);
            call.reasons.sort();
            call.reasons.dedup();
            if other.actor.time < call.actor.time {
                (call.actor, call.group) = (other.actor, other.group);
            }
        }
        if calls.len() < MAX_CALLS {
            calls.insert(event.key(), call);
        }
    }
}

impl Call {
    fn new(event: &Event, actor: Actor, writes: bool, is_break_glass: bool) -> Self {
        let is_regional = !is_break_glass && event.service != "iam" && event.cloud == Cloud::Aws;
        let scope = Scope {
            cloud: event.cloud.name().to_owned(),
            account: event.account.as_deref().map(bounded),
            region: event.region.as_deref().filter(|_| is_regional).map(bounded),
        };
        let resource = writes.then(|| resource(event)).flatten();
        // Without a session, a day stands for the sitting: a gap between calls would move with
        // the window.
        let sitting =
            actor.session.clone().unwrap_or_else(|| event.time.strftime("%F").to_string());
        let subject = match &resource {
            _ if is_break_glass => "break-glass".to_owned(),
            Some(resource) => format!("{} {resource}", bounded(&event.service)),
            None => actor.event.clone(),
        };
        let place = [&scope.account, &scope.region].map(|part| part.as_deref().unwrap_or("-"));
        let group =
            [place[0], place[1], &actor.principal, actor.label(), &sitting, &subject].join(" ");

        let mut reasons = if writes { risks(event) } else { Vec::new() };
        if is_break_glass {
            reasons.push((Severity::High, "a break-glass identity was used, which needs a review"));
        }
        match event.caller.standing {
            Standing::Root => {
                reasons.push((Severity::Critical, "the account's root user was used"))
            }
            _ if reasons.is_empty() => {
                reasons.push((Severity::Low, "it was changed outside the pipeline"))
            }
            _ => {}
        }
        Self {
            group,
            scope,
            resource,
            actor,
            writes,
            is_break_glass,
            outcome: event.outcome,
            reasons,
        }
    }
}

fn risks(event: &Event) -> Vec<(Severity, &'static str)> {
    let sent = Leaves::of("", event.delta.as_ref().map_or(&event.request, |(added, _)| added));
    let risks = Calls::of(event.cloud).risk.iter().filter(|risk| {
        risk.calls.contain(&event.call)
            && (risk.holding.is_empty()
                || risk.holding.iter().any(|values| sent.hold_in_fields(values)))
    });
    risks.map(|risk| (risk.severity, risk.reason.as_str())).collect()
}

/// The name of the call's target, which for a new resource is in the response.
fn resource(event: &Event) -> Option<String> {
    if event.cloud != Cloud::Aws {
        return event.target.as_deref().map(bounded);
    }
    let entries = Calls::of(Cloud::Aws).resource.iter();
    let entries = entries.filter(|it| it.service.as_ref().is_none_or(|it| *it == event.service));
    let call = event.call.to_ascii_lowercase();
    let rank = |mention: &Mention<'_>| {
        let listed = |key: &String| key.eq_ignore_ascii_case(&mention.key);
        let is_listed = entries.clone().any(|entry| entry.keys.iter().any(listed));
        let noun = mention.noun();
        // An access key's id is half a credential, and some ids only name the request.
        let is_private = matches!(noun.as_deref(), Some("accesskey" | "request" | "external"));
        let place =
            noun.as_ref().and_then(|noun| call.find(noun.as_str()).filter(|_| !noun.is_empty()));
        let is_candidate =
            is_listed || place.is_some() || (noun.is_some() && !mention.key.contains('.'));
        (is_candidate && !is_private).then_some((
            place.is_none(),
            mention.in_response,
            !is_listed,
            place,
        ))
    };
    let mentions = mentions(event);
    let ranked = mentions.iter().filter_map(|mention| Some((rank(mention)?, mention.text)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, text)| bounded(text))
}

fn summarise(mut calls: Vec<Call>) -> Option<OutOfBand> {
    calls.sort_by(|a, b| (a.actor.time, &a.actor.event_id).cmp(&(b.actor.time, &b.actor.event_id)));
    let first = calls.first()?;
    let reasons: BTreeSet<_> = calls
        .iter()
        .flat_map(|call| &call.reasons)
        .map(|(it, reason)| (Reverse(*it), *reason))
        .collect();
    let severity = reasons.first()?.0.0;
    let resources: BTreeSet<_> = calls.iter().filter_map(|call| call.resource.clone()).collect();
    let writes = calls.iter().filter(|call| call.writes).count();
    let listed = calls.iter().filter(|call| call.writes || writes == 0);
    // The window may open in mid-session, so the session's own start counts where it is logged.
    let began =
        first.actor.session.as_ref().and_then(|it| it.parse().ok()).unwrap_or(first.actor.time);
    Some(OutOfBand {
        key: first.group.clone(),
        scope: first.scope.clone(),
        resources: resources.into_iter().take(MAX_LISTED).collect(),
        actors: listed.take(MAX_LISTED).map(|call| call.actor.clone()).collect(),
        writes,
        severity,
        reasons: (reasons.iter())
            .filter(|(it, _)| it.0 > Severity::Low || severity == Severity::Low)
            .map(|(_, reason)| (*reason).to_owned())
            .collect(),
        review_due: first.is_break_glass.then(|| began.checked_add(REVIEW_WITHIN).unwrap_or(began)),
    })
}
