//! The named rules that excuse a difference.

use serde_json::Value;

use super::canonical::Place;
use super::diff::{self, Delta, Diff};
use super::{Comparer, Resource};
use crate::declared::{Declared, IgnoreChanges};
use crate::finding::Excuse;
use crate::knowledge::{Entry, Scaled};
use crate::path::{AttrPath, Step};
use crate::schema::Attribute;
use crate::{glob, value};

impl<'a> Comparer<'a> {
    /// Records what is excused, and returns the rest.
    pub(super) fn sift(&mut self, diff: Diff<'a>) -> Vec<Delta<'a>> {
        self.found.excuses.extend(diff.respelled);
        let mut excuses: Vec<_> = diff.deltas.iter().map(|delta| self.excuse(delta)).collect();

        // A version stamp or a hash is noise beside the change that moved it, and evidence alone.
        let configured_changed = diff.deltas.iter().zip(&excuses).any(|(delta, excuse)| {
            excuse.is_none() && delta.place.attribute.is_some_and(is_configurable)
        });
        for (delta, excuse) in diff.deltas.iter().zip(&mut excuses) {
            if excuse.is_none() {
                *excuse = self.follows(delta, &diff.deltas, configured_changed);
            }
        }

        let mut kept = Vec::new();
        for (delta, excuse) in diff.deltas.into_iter().zip(excuses) {
            match excuse {
                Some(excuse) => self.found.excuses.push(excuse),
                None => kept.push(delta),
            }
        }
        kept
    }

    fn excuse(&self, delta: &Delta<'a>) -> Option<Excuse> {
        let path = &delta.place.path;
        let facts = self.resource.facts;
        self.ignored(path)
            .or_else(|| self.volatile(delta))
            .or_else(|| by(path, &facts.blind, |_| value::is_empty(&delta.actual)))
            .or_else(|| {
                by(path, &facts.delegated, |entry| {
                    self.claims.delegates(entry, self.resource, Some(delta))
                })
            })
            .or_else(|| self.default(delta))
            .or_else(|| self.added_key(delta))
            .or_else(|| self.matches_code(delta))
            .or_else(|| facts.scaled.iter().find_map(|entry| self.scaled(entry, delta)))
    }

    pub(super) fn ignored(&self, path: &AttrPath) -> Option<Excuse> {
        let ignored = match self.resource.ignore_changes {
            IgnoreChanges::All => true,
            IgnoreChanges::Paths(prefixes) => prefixes.iter().any(|prefix| {
                prefix.0.len() <= path.0.len()
                    && prefix.0.iter().zip(&path.0).all(|steps| self.is_same_step(steps))
            }),
        };
        ignored.then(|| Excuse::new(path.clone(), "ignore_changes", "The code ignores it"))
    }

    /// `tags_all` is reported as `tags`, so ignoring it must count for that name.
    fn is_same_step(&self, (ignored, step): (&Step, &Step)) -> bool {
        let (Step::Key(ignored), Step::Key(name)) = (ignored, step) else {
            return ignored == step;
        };
        ignored == name
            || self.resource.facts.superseded.iter().any(|entry| {
                let own = |pattern: &str| pattern.rsplit('.').next() == Some(name);
                entry.by == *ignored && entry.paths.iter().any(|pattern| own(&pattern.0))
            })
    }

    fn volatile(&self, delta: &Delta<'a>) -> Option<Excuse> {
        let Place { path, attribute, in_map, .. } = &delta.place;
        // A rule for every type only knows a name, which a user's own key or setting may share.
        let users_own = *in_map || attribute.is_some_and(|attribute| !attribute.computed);
        by(path, &self.resource.facts.volatile, |entry| {
            let is_news = entry.except.iter().any(|value| value::resembles(&delta.actual, value));
            let applies = entry
                .when
                .as_ref()
                .is_none_or(|pattern| value::resembles(self.resource.recorded, pattern));
            applies
                && !(is_news
                    || self.resource.code.sets(path)
                    || (users_own && entry.types.iter().any(|ty| ty == "*")))
        })
    }

    fn default(&self, delta: &Delta<'a>) -> Option<Excuse> {
        let Delta { place, expected, actual } = delta;
        let is = |side: &Value, default: &Value| {
            side.is_null() || diff::same(place, side, default) || *side == value::pruned(default)
        };
        let known = by(&place.path, &self.resource.facts.default, |entry| {
            let default = match &entry.value {
                // A block that appears is reported as an item, without the list around it.
                Value::Array(items) if items.len() == 1 => &items[0],
                default => default,
            };
            [expected, actual].iter().all(|side| *side == "" || is(side, default))
        });
        // The older plugin SDK cannot tell unset from zero, and picks either. It also gives every
        // resource an optional, computed `id`, which is how it shows.
        let id = self.resource.schema.and_then(|schema| schema.block.attributes.get("id"));
        let zero = id.is_some_and(|id| id.optional && id.computed)
            && !place.in_map
            && expected.is_null()
            && !place.path.get(self.resource.live).is_array()
            && value::is_zero(actual);
        let reason = "This provider reads an unset attribute back as false or zero";
        known.or_else(|| zero.then(|| Excuse::new(place.path.clone(), "unset-zero", reason)))
    }

    /// Keys of a map that came from the platform, or from the provider's default tags.
    fn added_key(&self, delta: &Delta<'a>) -> Option<Excuse> {
        let Resource { facts, code, recorded, .. } = self.resource;
        let path = &delta.place.path;
        let key = path.keys().last().filter(|_| delta.place.in_map)?;
        let declared = match code.arguments().map(|arguments| arguments.get(path)) {
            // Without code, a key that state holds and live has lost may well be the user's.
            None | Some(Declared::Unknown(_)) => delta.actual.is_null(),
            Some(declared) => !declared.is_null(),
        };
        let inherited = delta.expected.is_null() && recorded["tags"][key] == delta.actual;
        by(path, &facts.inherited_tags, |_| inherited).or_else(|| {
            by(path, &facts.platform_keys, |entry| {
                !declared && entry.keys.iter().any(|pattern| glob::matches(pattern, key))
            })
        })
    }

    /// Live is what the code now says, and only state is behind.
    fn matches_code(&self, delta: &Delta<'a>) -> Option<Excuse> {
        let Resource { code, live, .. } = self.resource;
        let arguments = code.arguments()?;
        let path = &delta.place.path;
        let says = |place: &Place<'_>| {
            let declared = arguments.get(&place.path).known().unwrap_or_default();
            !declared.is_null() && loosely_same(place, &declared, place.path.get(live))
        };
        // Among several blocks, the code's order need not be that of the provider's answer.
        let unambiguous = (0..path.0.len()).all(|depth| {
            AttrPath(path.0[..depth].to_vec())
                .get(live)
                .as_array()
                .is_none_or(|list| list.len() == 1)
        });
        let whole = !delta.place.in_map || delta.place.is_json();
        let matches =
            (whole && says(&self.root().field(path.root()))) || (unambiguous && says(&delta.place));
        matches.then(|| Excuse::new(path.clone(), MATCHES_CODE.0, MATCHES_CODE.1))
    }

    fn scaled(&self, entry: &Scaled, delta: &Delta<'a>) -> Option<Excuse> {
        let path = &delta.place.path;
        let count = value::number(&delta.actual).filter(|_| entry.covers(path))?;
        let beside = AttrPath(path.0.split_last()?.1.to_vec());
        let holders = match entry.scaler {
            Some(_) => self.claims.scalers(entry, self.resource, beside.get(self.resource.live)),
            None => vec![beside.get(self.resource.recorded)],
        };
        let (min, max) = holders.into_iter().find_map(|holder| {
            let bound = |name: &str| value::number(value::select(holder, name).first()?);
            Some((bound(&entry.min)?, bound(&entry.max)?))
        })?;
        let mut excuse = Excuse::new(path.clone(), &entry.name, &entry.reason);
        if self.resource.code.arguments().is_none() || self.resource.code.sets(path) {
            excuse.warning = Some(format!(
                "an apply would set it back from {count} to {}; add it to `ignore_changes`",
                delta.expected
            ));
        }
        (min..=max).contains(&count).then_some(excuse)
    }

    fn follows(
        &self,
        delta: &Delta<'a>,
        all: &[Delta<'a>],
        configured_changed: bool,
    ) -> Option<Excuse> {
        let facts = self.resource.facts;
        let path = &delta.place.path;
        let derived = by(path, &facts.derived, |entry| {
            all.iter().map(|other| &other.place.path).any(|other| {
                if entry.from.is_empty() {
                    !facts.derived.iter().any(|entry| entry.covers(other))
                        && !facts.volatile.iter().any(|entry| entry.covers(other))
                } else {
                    entry.from.iter().any(|pattern| pattern.covers(other))
                }
            })
        });
        let side_effect = configured_changed
            && delta
                .place
                .attribute
                .is_some_and(|attribute| attribute.computed && !attribute.optional)
            && !crate::judge::is_label(path)
            && !facts.impact.iter().any(|entry| entry.covers(path));
        let reason = "The provider computes it, and a reported change to this resource explains it";
        derived.or_else(|| side_effect.then(|| Excuse::new(path.clone(), "side-effect", reason)))
    }
}

pub(super) const MATCHES_CODE: (&str, &str) =
    ("matches-code", "The code accepts the live value, and only state is behind");

/// The excuse of the first entry that covers `path` and passes `test`.
fn by<E: Entry>(path: &AttrPath, entries: &[&E], test: impl Fn(&E) -> bool) -> Option<Excuse> {
    let entry = entries.iter().find(|entry| entry.covers(path) && test(entry))?;
    Some(Excuse::new(path.clone(), entry.name(), entry.reason()))
}

fn is_configurable(attribute: &Attribute) -> bool {
    attribute.required || attribute.optional || attribute.nesting.is_some()
}

/// Code may write `"5"` for 5, which Terraform converts.
pub(super) fn loosely_same(place: &Place<'_>, declared: &Value, live: &Value) -> bool {
    fn as_text(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(as_text).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key, as_text(field))).collect()
            }
            scalar => value::text(scalar).into(),
        }
    }
    diff::same(place, &as_text(declared), &as_text(live))
}
