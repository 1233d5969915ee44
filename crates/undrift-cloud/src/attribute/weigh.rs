//! What a call on a resource says about each difference in a finding.

use serde_json::Value;

use super::Question;
use super::facet::{self, Facet, Verdict};
use super::target::Mention;
use crate::calls::{Effect, Profile};
use crate::event::{Cloud, Event, google};
use crate::leaves::{Leaves, canonical, squeezed};

/// A question, made ready for matching.
pub(super) struct Inquiry {
    pub question: Question,
    pub cloud: Cloud,
    pub profile: Profile,
    pub facets: Vec<Facet>,
}

/// What a call does to the resource as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Create,
    Delete,
    /// Changes the attributes that its parameters name.
    Update,
    /// Sends the whole resource, and creates it if need be.
    Put,
    /// Named like an update of this type, which has no entry that says so.
    Guessed,
}

impl Inquiry {
    pub(super) fn new(question: &Question) -> Option<Self> {
        let cloud = Cloud::named(&question.scope.cloud)?;
        let (profile, facets) = (Profile::of(cloud, &question.type_name), Facet::all(question));
        Some(Self { question: question.clone(), cloud, profile, facets })
    }

    /// One verdict for each facet.
    pub(super) fn weigh(&self, event: &Event, mention: &Mention<'_>) -> Vec<Verdict> {
        let action = self.action(event).filter(|_| mention.child.is_none());
        let mut sent = Leaves::of("", &event.request);
        if let Some(child) = mention.child {
            sent.add("name", &child.into());
        }
        let weigh = |facet: &Facet| {
            let verdict = match (self.profile.effect(&event.call, Some(&facet.attribute)), action) {
                (_, Some(Action::Create)) => self.weigh_action(facet, Action::Create, &sent),
                _ if mention.in_response => Verdict::Unrelated,
                (Some(effect), _) => self.weigh_effect(facet, effect, event, &sent),
                (None, Some(action)) => self.weigh_action(facet, action, &sent),
                (None, None) => Verdict::Unrelated,
            };
            if action == Some(Action::Guessed) { verdict.min(Verdict::Omitted) } else { verdict }
        };
        self.facets.iter().map(weigh).collect()
    }

    fn weigh_effect(&self, facet: &Facet, effect: Effect, event: &Event, sent: &Leaves) -> Verdict {
        if let Some((added, removed)) = &event.delta {
            let side = |effect, grants: &Value| {
                let sent = Leaves::of("", grants);
                (!sent.all.is_empty() && self.is_about_item(facet, &sent))
                    .then(|| facet.weigh(effect, &sent, &self.profile))
            };
            // A call that removes an item and adds it again has replaced it.
            let sides = [side(Effect::Add, added), side(Effect::Remove, removed)];
            let mut verdicts = sides.into_iter().flatten();
            return verdicts.find(|it| *it != Verdict::Unrelated).unwrap_or(Verdict::Unrelated);
        }
        let mut sent = sent.clone();
        // The console revokes a rule by its id, and only the response says which rule that was.
        if effect == Effect::Remove {
            sent.add("", &event.response);
        }
        let ids = &self.question.item.ids;
        let by_id = sent.all.iter().any(|leaf| ids.iter().any(|id| canonical(id) == leaf.value));
        if by_id && self.question.deleted && effect == Effect::Remove {
            Verdict::Did
        } else if by_id || self.is_about_item(facet, &sent) {
            facet.weigh(effect, &sent, &self.profile)
        } else {
            Verdict::Unrelated
        }
    }

    /// Whether a call on a standalone child's parent is about that child and not about a sibling.
    fn is_about_item(&self, facet: &Facet, sent: &Leaves) -> bool {
        // The facet of a whole child has the child's values as its own marks.
        facet.attribute.is_empty() || sent.hold_together(&facet::marks(&self.question.item.values))
    }

    fn weigh_action(&self, facet: &Facet, action: Action, sent: &Leaves) -> Verdict {
        let is_whole = facet.attribute.is_empty();
        match action {
            Action::Delete if self.question.deleted => Verdict::Did,
            Action::Delete => Verdict::Overwrote,
            // It was there after all, so an earlier deletion was undone.
            _ if self.question.deleted => Verdict::Overwrote,
            Action::Create if is_whole => Verdict::Did,
            Action::Put if is_whole => Verdict::Touched,
            _ if is_whole || !self.is_about_item(facet, sent) => Verdict::Unrelated,
            Action::Create => match facet.weigh_update(sent, &self.profile, false) {
                Verdict::Holds => Verdict::Holds,
                _ => Verdict::Overwrote,
            },
            _ => facet.weigh_update(sent, &self.profile, action == Action::Put),
        }
    }

    fn action(&self, event: &Event) -> Option<Action> {
        let (profile, call) = (&self.profile, event.call.as_str());
        if profile.lists(|entry| &entry.delete, call) {
            return Some(Action::Delete);
        } else if profile.lists(|entry| &entry.create, call) {
            return Some(Action::Create);
        } else if profile.lists(|entry| &entry.update, call) {
            return Some(Action::Update);
        }
        match self.cloud {
            Cloud::Aws if profile.effect(call, None).is_some() => None,
            Cloud::Aws => self.guess(call),
            // A grant goes by the name of the resource that it is on.
            Cloud::Google
                if self.question.type_name.contains("_iam_")
                    && !self.question.item.values.is_empty() =>
            {
                None
            }
            Cloud::Google => {
                let verb = google::verb(call);
                // `delete` or `DeleteTopic`, but not `deleteAccessConfig`.
                let is = |word| {
                    verb.strip_prefix(word)
                        .is_some_and(|noun| squeezed(&self.question.type_name).ends_with(noun))
                };
                if is("delete") {
                    Some(Action::Delete)
                } else if is("create") || is("insert") {
                    Some(Action::Create)
                } else if verb == "update" || is("replace") {
                    Some(Action::Put)
                } else {
                    (is("patch") || is("update")).then_some(Action::Update)
                }
            }
            Cloud::Azure => match call.rsplit('/').next()?.to_ascii_lowercase().as_str() {
                _ if event.service == "microsoft.resources"
                    && call.to_ascii_lowercase().contains("/tags/") =>
                {
                    None
                }
                "delete" => Some(Action::Delete),
                "write" => Some(Action::Put),
                _ => None,
            },
        }
    }

    /// The general rule for AWS: the call must be named after the type, as `DeleteQueue` is.
    fn guess(&self, call: &str) -> Option<Action> {
        let call = call.to_ascii_lowercase();
        let noun = |verbs: &[&str]| verbs.iter().find_map(|verb| call.strip_prefix(verb));
        let type_name = &self.question.type_name;
        let is_type = |noun: &str| !noun.is_empty() && squeezed(type_name).ends_with(noun);
        let last_word = type_name.rsplit('_').next()?;
        let is_unlisted = self.profile.service().is_none();
        if noun(&["delete", "terminate", "deregister"]).is_some_and(is_type) {
            is_unlisted.then_some(Action::Delete)
        } else if noun(&["create", "register"]).is_some_and(is_type) {
            is_unlisted.then_some(Action::Create)
        } else {
            let noun = noun(&["update", "modify", "put", "set"])?;
            noun.contains(last_word).then_some(Action::Guessed)
        }
    }
}
