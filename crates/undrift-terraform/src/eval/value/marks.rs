//! What a value passes on to everything that is made from it.

use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Marks {
    pub(crate) sensitive: bool,
    /// The evaluator's numbers for the data sources that went into the value, sorted.
    sources: Option<Arc<[usize]>>,
}

impl Marks {
    pub(crate) fn of_source(source: usize) -> Self {
        Self { sensitive: false, sources: Some(Arc::new([source])) }
    }

    pub(crate) fn sources(&self) -> &[usize] {
        self.sources.as_deref().unwrap_or_default()
    }

    pub(crate) fn join<'m>(all: impl IntoIterator<Item = &'m Self>) -> Self {
        let mut joined = Self::default();
        let mut others = Vec::new();
        for marks in all {
            joined.sensitive |= marks.sensitive;
            match (&joined.sources, &marks.sources) {
                (None, sources) => joined.sources.clone_from(sources),
                (Some(first), Some(next)) if !Arc::ptr_eq(first, next) => others.push(next),
                _ => {}
            }
        }
        if !others.is_empty() {
            others.sort_by_key(|sources| sources.as_ptr());
            others.dedup_by_key(|sources| sources.as_ptr());
            let mut sources = joined.sources().to_vec();
            sources.extend(others.into_iter().flat_map(|sources| sources.iter()));
            sources.sort();
            sources.dedup();
            joined.sources = Some(sources.into());
        }
        joined
    }
}
