//! Sets up one resource in an estate, and renders what the comparison makes of a live value.

use serde_json::Value;
use undrift_core::compare::{
    self, Baseline, Claimant, Claims, Code, Comparison, Expectation, Memory, Resource,
};
use undrift_core::declared::{Declared, IgnoreChanges};
use undrift_core::finding::Severity;
use undrift_core::knowledge::Facts;
use undrift_core::path::{AttrPath, Step};
use undrift_core::schema::Schema;
use undrift_core::scope::Scope;

#[derive(Clone, Default)]
pub(crate) struct Case {
    pub type_name: &'static str,
    pub recorded: Value,
    /// The state before an upgrade, where that differs.
    pub stored: Option<Value>,
    pub code: Option<Declared>,
    pub schema: Option<Schema>,
    pub ignore_changes: IgnoreChanges,
    pub marks: Vec<AttrPath>,
    /// The rest of the estate: type, attributes and code.
    pub others: Vec<(&'static str, Value, Option<Declared>)>,
    pub open: Vec<Expectation>,
    pub baseline: Option<Baseline>,
}

pub(crate) const KEY: &[u8] = b"a ledger's key";

pub(crate) fn recorded(type_name: &'static str, recorded: Value) -> Case {
    Case { type_name, recorded, ..Case::default() }
}

/// `a.0.b` as a path.
pub(crate) fn path(dotted: &str) -> AttrPath {
    let step = |part: &str| part.parse().map_or(Step::Key(part.into()), Step::Index);
    AttrPath(dotted.split('.').map(step).collect())
}

impl Case {
    pub(crate) fn code(self, arguments: Value) -> Self {
        Self { code: Some((&arguments).into()), ..self }
    }

    pub(crate) fn ignoring(self, dotted: &str) -> Self {
        Self { ignore_changes: IgnoreChanges::Paths(vec![path(dotted)]), ..self }
    }

    pub(crate) fn beside(mut self, type_name: &'static str, attributes: Value) -> Self {
        self.others.push((type_name, attributes, None));
        self
    }

    /// The recorded value with these top-level attributes replaced.
    pub(crate) fn with(&self, changed: Value) -> Value {
        let mut live = self.recorded.clone();
        live.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        live
    }

    pub(crate) fn view<T>(&self, live: &Value, look: impl FnOnce(Resource<'_>, &Claims) -> T) -> T {
        let scope = Scope::of(self.type_name, &self.recorded);
        let (type_name, attributes) = (self.type_name, &self.recorded);
        let own = Claimant { type_name, attributes, scope: &scope, code: None, checked: true };
        let mut claims = Claims::default();
        claims.add(own);
        claims.add_live(Claimant { attributes: live, ..own });
        for (type_name, attributes, code) in &self.others {
            let scope = &Scope::of(type_name, attributes);
            claims.add(Claimant { type_name, attributes, scope, code: code.as_ref(), ..own });
        }
        let resource = Resource {
            facts: &Facts::of(self.type_name),
            schema: self.schema.as_ref(),
            scope: &scope,
            code: self.code.as_ref().map_or(Code::Unknown, Code::Full),
            ignore_changes: &self.ignore_changes,
            stored: self.stored.as_ref().unwrap_or(&self.recorded),
            recorded: &self.recorded,
            live,
            marks: &self.marks,
        };
        look(resource, &claims)
    }

    pub(crate) fn compare(&self, live: &Value) -> Comparison {
        let memory = Memory { key: KEY, open: &self.open, baseline: self.baseline.as_ref() };
        self.view(live, |resource, claims| compare::compare_again(resource, claims, memory))
    }

    /// Nothing is reported, and `rule` is among the reasons why.
    #[track_caller]
    pub(crate) fn quiet(&self, changed: Value, rule: &str) -> &Self {
        let found = self.compare(&self.with(changed));
        assert_eq!(render(&found), "");
        assert!(found.excuses.iter().any(|excuse| excuse.rule == rule), "{:#?}", found.excuses);
        self
    }

    /// Exactly this is reported: a line for each finding, as [`render`] writes it.
    #[track_caller]
    pub(crate) fn drifts(&self, changed: Value, expected: &str) -> &Self {
        assert_eq!(render(&self.compare(&self.with(changed))), expected);
        self
    }

    /// Checks the worst severity once the value at a JSON pointer has become `value`.
    #[track_caller]
    pub(crate) fn check(&self, pointer: &str, value: Value, expected: Option<Severity>) -> &Self {
        let mut live = self.recorded.clone();
        *live.pointer_mut(pointer).expect("the pointer names a recorded value") = value;
        let found = self.compare(&live).differences;
        assert_eq!(found.iter().map(|it| it.severity).max(), expected, "{found:#?}");
        assert!(!format!("{found:?}").contains("fake-secret"), "{found:#?}");
        self
    }

    /// The worst finding has this severity, and a reason that holds these words.
    #[track_caller]
    pub(crate) fn ranks(&self, changed: Value, severity: Severity, words: &str) -> &Self {
        let found = self.compare(&self.with(changed)).differences;
        let worst = found.iter().max_by_key(|found| found.severity).expect("a finding");
        assert_eq!(worst.severity, severity, "{found:#?}");
        assert!(worst.reasons.iter().any(|reason| reason.contains(words)), "{:?}", worst.reasons);
        self
    }
}

pub(crate) fn render(found: &Comparison) -> String {
    let line = |found: &compare::Difference| {
        let changes =
            found.changes.iter().map(|it| format!("{}: {} -> {}", it.path, it.expected, it.actual));
        let absorbed = if found.absorbed { "absorbed " } else { "" };
        format!("{absorbed}{}", changes.collect::<Vec<_>>().join("; ")).replace('"', "'")
    };
    found.differences.iter().map(line).collect::<Vec<_>>().join("\n")
}
