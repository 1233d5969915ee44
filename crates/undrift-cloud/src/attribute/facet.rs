//! One difference within a finding, and what a call's parameters say about it.

use serde_json::Value;
use undrift_core::finding::{Change, Op};
use undrift_core::path::Step;

use super::Question;
use crate::calls::{Effect, Profile};
use crate::leaves::{Leaf, Leaves, canonical, same, squeezed, stem};

/// The differences of one finding that are looked into.
const MAX_FACETS: usize = 32;

/// Maps whose keys each have an author of their own.
const TAG_MAPS: &[&str] =
    &["tags", "tags_all", "labels", "effective_labels", "terraform_labels", "resource_labels"];

/// What one call says about one difference, from the weakest evidence to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Unrelated,
    /// It left something else there, so no call before it is the cause.
    Overwrote,
    /// It wrote to the resource, and the log does not say what.
    Touched,
    /// It writes this attribute, and the values cannot be compared.
    Wrote,
    /// It rewrote the attribute without what is now missing.
    Omitted,
    /// It holds the new value, as may every later call that sends the whole resource.
    Holds,
    /// It added, removed or deleted this very thing.
    Did,
}

pub(super) struct Facet {
    /// Empty for the resource as a whole.
    pub attribute: String,
    /// The innermost name in the change's path, as [`Leaf::field`] spells it.
    field: String,
    /// The values that tell the changed item from its siblings.
    marks: Vec<String>,
    new: Vec<Leaf>,
    gone: Vec<Leaf>,
    /// The item or value is no longer there, or is off.
    unset: bool,
    masked: bool,
}

impl Facet {
    pub(super) fn all(question: &Question) -> Vec<Self> {
        if question.deleted || question.changes.is_empty() {
            return vec![Self {
                attribute: String::new(),
                field: String::new(),
                marks: marks(&question.item.values),
                new: Vec::new(),
                gone: Vec::new(),
                unset: question.deleted,
                masked: false,
            }];
        }
        let changes = question.changes.iter().flat_map(by_tag).take(MAX_FACETS);
        changes.map(|change| Self::new(&question.subject, &change)).collect()
    }

    fn new(subject: &str, change: &Change) -> Self {
        let attribute = change.path.root();
        let keys: Vec<String> = change.path.keys().map(squeezed).collect();
        let field = keys.iter().rev().map(|key| stem(key)).find(|key| !key.is_empty());
        let field = field.unwrap_or_default();
        let (before, after) =
            (Leaves::of(field, &change.expected), Leaves::of(field, &change.actual));
        let only = |one: &Leaves, other: &Leaves| -> Vec<Leaf> {
            let shared = |leaf: &Leaf| {
                other.all.iter().any(|it| it.keys == leaf.keys && it.value == leaf.value)
            };
            one.all.iter().filter(|leaf| !shared(leaf)).cloned().collect()
        };

        // The subject of a finding about a child is its attribute, then the child's own values.
        let label = subject.strip_prefix(attribute).and_then(|rest| rest.strip_prefix(' '));
        let is_whole = change.path.0.len() == 1;
        let mut words: Vec<String> =
            label.into_iter().flat_map(str::split_whitespace).map(Into::into).collect();
        if is_whole {
            let values = || before.all.iter().chain(&after.all);
            words.retain(|word| values().any(|leaf| leaf.value == canonical(word)));
        }
        let tag = change.path.keys().nth(1).filter(|_| TAG_MAPS.contains(&attribute));
        words.extend(tag.map(str::to_owned));

        let marks = marks(&words);
        let emptied = !change.sensitive && after.all.iter().all(Leaf::is_zero);
        Self {
            attribute: attribute.to_owned(),
            field: field.to_owned(),
            new: only(&after, &before),
            gone: only(&before, &after),
            unset: match change.op {
                _ if marks.is_empty() => emptied || change.op == Op::Removed,
                Op::Removed => is_whole || tag.is_some(),
                Op::Added | Op::Modified => false,
            },
            marks,
            masked: change.sensitive && after.all.is_empty(),
        }
    }

    fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Weighs a call that is known to write this attribute.
    pub(super) fn weigh(&self, effect: Effect, sent: &Leaves, profile: &Profile) -> Verdict {
        let did_if = |agrees| if agrees { Verdict::Did } else { Verdict::Overwrote };
        match effect {
            Effect::Clear if self.has_marks() && self.unset => Verdict::Omitted,
            Effect::Clear => did_if(self.unset),
            Effect::Enable => did_if(!self.unset),
            _ if sent.all.is_empty() && effect == Effect::Set && !self.has_marks() => {
                Verdict::Wrote
            }
            _ if sent.all.is_empty() => Verdict::Touched,
            _ if self.has_marks() => self.weigh_item(effect, sent, profile),
            Effect::Add | Effect::Remove => {
                let names = |leaves: &[Leaf]| {
                    let values = leaves.iter().filter(|leaf| !leaf.is_switch() && !leaf.is_zero());
                    let values: Vec<String> = values.map(|leaf| leaf.value.clone()).collect();
                    !values.is_empty() && sent.hold_together(&values)
                };
                match (names(&self.new), names(&self.gone)) {
                    (false, false) => Verdict::Unrelated,
                    (new, gone) => did_if(if effect == Effect::Add { new } else { gone }),
                }
            }
            _ if self.attribute.is_empty() => did_if(!self.unset),
            Effect::Set | Effect::Replace => self.compare(sent, profile, true),
        }
    }

    fn weigh_item(&self, effect: Effect, sent: &Leaves, profile: &Profile) -> Verdict {
        match (effect, sent.hold_together(&self.marks), self.unset) {
            (Effect::Replace, false, true) => Verdict::Omitted,
            (Effect::Replace, false, false) => Verdict::Overwrote,
            (_, false, _) => Verdict::Unrelated,
            (Effect::Remove, true, true) => Verdict::Did,
            (Effect::Remove, true, false) | (_, true, true) => Verdict::Overwrote,
            (_, true, false) => match self.compare(sent, profile, true) {
                Verdict::Overwrote => Verdict::Overwrote,
                _ if effect == Effect::Add && !self.masked => Verdict::Did,
                _ if self.masked => Verdict::Wrote,
                _ => Verdict::Holds,
            },
        }
    }

    /// Weighs a call that can change any attribute that it names. If `is_whole`, it sends the
    /// whole resource, and what it leaves out is cleared.
    pub(super) fn weigh_update(&self, sent: &Leaves, profile: &Profile, is_whole: bool) -> Verdict {
        let attribute = squeezed(&self.attribute);
        let fields = [self.field.as_str(), stem(&attribute)];
        let names = |field: &str| !Self::sent_for(field, sent, profile).is_empty();
        if sent.all.is_empty() {
            Verdict::Touched
        } else if !fields.into_iter().any(names) {
            if is_whole && self.unset { Verdict::Touched } else { Verdict::Unrelated }
        } else if self.has_marks() && (is_whole || names(stem(&attribute))) {
            match self.weigh_item(Effect::Replace, sent, profile) {
                // A patch may merge its entries with those that are there.
                Verdict::Overwrote if !is_whole && !sent.hold_together(&self.marks) => {
                    Verdict::Unrelated
                }
                verdict => verdict,
            }
        } else {
            self.compare(sent, profile, false)
        }
    }

    fn sent_for<'a>(field: &str, sent: &'a Leaves, profile: &Profile) -> Vec<&'a Leaf> {
        match profile.parameter(field) {
            Some(parameter) => sent.under(&[stem(&squeezed(parameter)), field]),
            None => sent.under(&[field]),
        }
    }

    /// Compares the new and the lost values with those sent. If `is_sure`, the call is known to
    /// write the attribute, so a value counts under any parameter's name.
    fn compare(&self, sent: &Leaves, profile: &Profile, is_sure: bool) -> Verdict {
        if self.masked {
            return Verdict::Wrote;
        }
        let is_sent = |leaf: &Leaf| {
            let own = Self::sent_for(leaf.field(), sent, profile);
            let equal =
                |it: &Leaf| same(&it.value, &leaf.value) || (it.is_zero() && leaf.is_zero());
            // An update mask names a field without a value, beside the value itself.
            let has_value = own.iter().any(|it| !it.value.is_empty());
            if own.iter().any(|it| equal(it) && (!has_value || !it.value.is_empty())) {
                Some(true)
            } else if leaf.is_switch() || leaf.is_zero() {
                own.iter().any(|it| it.is_switch() || it.is_zero()).then_some(false)
            } else if (is_sure || leaf.field() != self.field || own.is_empty())
                && own.iter().all(|it| it.field() != leaf.field())
                && sent.all.iter().any(equal)
            {
                Some(true)
            } else {
                (!own.is_empty()).then_some(false)
            }
        };
        let new: Vec<Option<bool>> = self.new.iter().map(is_sent).collect();
        let is_text = |leaf: &&Leaf| {
            !leaf.is_switch() && leaf.value.parse::<f64>().is_err() && !leaf.is_zero()
        };
        let mut gone = self.gone.iter().filter(|leaf| !leaf.is_zero() || self.new.is_empty());
        if new.contains(&Some(false)) {
            Verdict::Overwrote
        } else if new.contains(&Some(true)) {
            Verdict::Holds
        } else if self.new.is_empty() && !self.gone.is_empty() {
            let kept = gone.all(|leaf| is_sent(leaf) == Some(true) || !is_text(&leaf))
                && self.gone.iter().any(|leaf| is_sent(leaf) == Some(true));
            if kept { Verdict::Overwrote } else { Verdict::Omitted }
        } else if gone.any(|leaf| is_sent(leaf) == Some(true))
            || (is_sure && self.new.iter().any(|leaf| is_text(&leaf)))
        {
            Verdict::Overwrote
        } else if is_sure {
            Verdict::Wrote
        } else {
            Verdict::Unrelated
        }
    }
}

/// The values that an API is sure to repeat. It may leave out the ports of "all traffic".
pub(super) fn marks(values: &[String]) -> Vec<String> {
    let spelled = values.iter().map(|value| canonical(value));
    spelled.filter(|value| !matches!(value.as_str(), "" | "0" | "true" | "false")).collect()
}

/// Splits a change to a whole map of tags into one for each key.
fn by_tag(change: &Change) -> Vec<Change> {
    let is_map =
        matches!(&change.path.0[..], [Step::Key(name)] if TAG_MAPS.contains(&name.as_str()));
    let sides = [&change.expected, &change.actual].into_iter().filter_map(Value::as_object);
    let mut keys: Vec<&String> = sides.flat_map(|tags| tags.keys()).collect();
    keys.sort();
    keys.dedup();
    keys.retain(|key| change.expected[key] != change.actual[key]);
    if !is_map || keys.is_empty() {
        return vec![change.clone()];
    }
    let one = |key: &String| Change {
        path: change.path.key(key),
        op: if change.actual[key].is_null() { Op::Removed } else { Op::Modified },
        expected: change.expected[key].clone(),
        actual: change.actual[key].clone(),
        sensitive: change.sensitive,
    };
    keys.into_iter().map(one).collect()
}
