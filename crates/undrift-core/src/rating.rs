//! The user's own say in how severe a finding is.

use crate::exception::names_path;
use crate::finding::{Finding, Severity};
use crate::glob;

/// Keeps the severity of the findings that it matches within bounds.
#[derive(Debug, Clone)]
pub struct Rating {
    pub stack: Option<String>,
    pub type_name: Option<String>,
    pub path: Option<String>,
    pub at_least: Severity,
    pub at_most: Severity,
    pub reason: Option<String>,
}

impl Rating {
    pub fn apply(&self, finding: &mut Finding) {
        let fits = |pattern: &Option<String>, text: &Option<String>| {
            pattern.as_ref().is_none_or(|pattern| {
                text.as_ref().is_some_and(|text| glob::matches(pattern, text))
            })
        };
        if !fits(&self.stack, &finding.stack) || !fits(&self.type_name, &finding.type_name) {
            return;
        }
        // One named change is enough to raise a finding, but all must be named to lower it.
        let (any, all) = self.path.as_ref().map_or((true, true), |pattern| {
            let named =
                finding.changes.iter().filter(|change| names_path(pattern, &change.path)).count();
            (named > 0, named > 0 && named == finding.changes.len())
        });
        let (verb, severity) = match finding.severity {
            severity if any && severity < self.at_least => ("raised", self.at_least),
            severity if all && severity > self.at_most => ("lowered", self.at_most),
            _ => return,
        };
        let why = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        finding.reasons.push(format!("{verb} from {} by undrift.toml{why}", finding.severity));
        finding.severity = severity;
    }
}
