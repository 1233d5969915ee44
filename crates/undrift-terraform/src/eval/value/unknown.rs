//! Why a value is not known. No reason ever holds a value from the code.

use std::collections::BTreeSet;
use std::sync::Arc;

/// What it would take to evaluate something.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Missing {
    /// Root variables that have no value.
    pub variables: BTreeSet<String>,
    /// Whether it refers to a resource or a data source that is not in the state at hand.
    pub state: bool,
    /// An obstacle that neither variables nor state would remove.
    pub other: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Unknown {
    why: Arc<str>,
    missing: Arc<Missing>,
    fails: bool,
}

impl Unknown {
    /// Terraform might know the value, but we cannot tell it.
    pub(crate) fn because(why: impl Into<String>) -> Self {
        let why = why.into();
        Self::lacking(&why.clone(), Missing { other: Some(why), ..Missing::default() })
    }

    /// Terraform would stop with an error. Only for certain errors, because `try` catches these.
    pub(crate) fn invalid(why: impl Into<String>) -> Self {
        Self { fails: true, ..Self::because(why) }
    }

    pub(crate) fn too_large() -> Self {
        Self::because("a value is too large or too deeply nested to evaluate")
    }

    pub(crate) fn variable(name: &str, why: &str) -> Self {
        Self::lacking(why, Missing { variables: [name.to_owned()].into(), ..Missing::default() })
    }

    pub(crate) fn state(why: &str) -> Self {
        Self::lacking(why, Missing { state: true, ..Missing::default() })
    }

    fn lacking(why: &str, missing: Missing) -> Self {
        Self { why: why.into(), missing: Arc::new(missing), fails: false }
    }

    /// One unknown that lacks all that these lack. Its reason is the first error, or the first.
    pub(crate) fn join<'u>(all: impl IntoIterator<Item = &'u Self>) -> Option<Self> {
        let mut all = all.into_iter();
        let mut joined = all.next()?.clone();
        for next in all {
            if next.fails && !joined.fails {
                (joined.why, joined.fails) = (Arc::clone(&next.why), true);
            }
            if !joined.missing.covers(&next.missing) {
                let missing = Arc::make_mut(&mut joined.missing);
                missing.variables.extend(next.missing.variables.iter().cloned());
                missing.state |= next.missing.state;
                missing.other = missing.other.take().or_else(|| next.missing.other.clone());
            }
        }
        Some(joined)
    }

    pub(crate) fn why(&self) -> &str {
        &self.why
    }

    pub(crate) fn missing(&self) -> &Missing {
        &self.missing
    }

    pub(crate) fn fails(&self) -> bool {
        self.fails
    }

    pub(super) fn settled(&self, place: &str) -> Self {
        Self::because(format!("{} ({place})", self.why))
    }
}

impl Missing {
    fn covers(&self, other: &Self) -> bool {
        other.variables.is_subset(&self.variables)
            && (self.state || !other.state)
            && (self.other.is_some() || other.other.is_none())
    }
}
