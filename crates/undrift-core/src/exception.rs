//! Exceptions: reviewed, dated excuses for findings and gaps, and the hygiene that they need.

use jiff::ToSpan;
use jiff::civil::Date;

use crate::declared::Location;
use crate::finding::{Excuse, Finding, FindingId, Suppression};
use crate::gap::{Gap, GapCode};
use crate::glob;
use crate::path::AttrPath;

/// How long an entry may stand with no review ahead of it.
const MAX_UNREVIEWED_DAYS: i32 = 90;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exception {
    /// An address, with `*`. It also covers the instances and resources inside what it names.
    pub resource: String,
    pub stack: Option<String>,
    pub subject: Subject,
    /// Only this finding, and not, say, the next rule that is added to the same group.
    pub finding: Option<FindingId>,
    pub reason: String,
    pub owner: String,
    pub created: Option<Date>,
    pub review_date: Option<Date>,
    /// The last day on which it is active.
    pub expiry_date: Option<Date>,
    pub location: Location,
}

/// What an exception excuses on the resources that it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    AnyFinding,
    /// Changes at or inside these paths, written with dots and `*`.
    Attributes(Vec<String>),
    /// Gaps with one of these codes. Findings are still reported.
    Gaps(Vec<GapCode>),
}

impl Exception {
    pub fn is_active(&self, today: Date) -> bool {
        self.expiry_date.is_none_or(|last| today <= last)
    }

    /// Whether it names this resource. No address stands for a whole stack, which only `*` names.
    pub fn names(&self, stack: Option<&str>, address: Option<&str>) -> bool {
        let address = address.unwrap_or_default();
        let mut ends = address.match_indices(['.', '[']).map(|(at, _)| at).chain([address.len()]);
        self.stack.as_ref().is_none_or(|pattern| glob::matches(pattern, stack.unwrap_or_default()))
            && ends.any(|end| glob::matches(&self.resource, &address[..end]))
    }

    /// What is wrong with the entry today, if anything.
    pub fn faults(&self, today: Date) -> Vec<String> {
        let mut faults = Vec::new();
        if let Some(last) = self.expiry_date.filter(|_| !self.is_active(today)) {
            faults.push(format!("the exception expired on {last}, and no longer suppresses"));
        }
        match (self.review_date, self.created) {
            (Some(due), _) if due < today => faults.push(format!("its review was due on {due}")),
            (None, Some(made)) if made.saturating_add(MAX_UNREVIEWED_DAYS.days()) < today => {
                faults.push(format!(
                    "it was created on {made}, over {MAX_UNREVIEWED_DAYS} days ago, and has no review ahead"
                ));
            }
            _ => {}
        }
        faults
    }

    /// Moves what it excuses of `finding` into `suppressed`. Returns whether anything is left.
    pub fn apply(&self, finding: &mut Finding, suppressed: &mut Vec<Suppression>) -> bool {
        // Of two stacks that manage one object, the second one's finding is renamed later on.
        let is_it = |id: &FindingId| {
            *id == finding.id
                || *id == finding.id.within(finding.stack.as_deref().unwrap_or_default())
        };
        if !self.names(finding.stack.as_deref(), finding.address.as_deref())
            || !self.finding.as_ref().is_none_or(is_it)
        {
            return true;
        }
        let excused: Vec<AttrPath> = match &self.subject {
            Subject::Gaps(_) => return true,
            Subject::AnyFinding if finding.changes.is_empty() => vec![AttrPath::default()],
            Subject::AnyFinding => finding.changes.drain(..).map(|change| change.path).collect(),
            Subject::Attributes(patterns) => {
                let named =
                    |path: &AttrPath| patterns.iter().any(|pattern| names_path(pattern, path));
                let taken = finding.changes.extract_if(.., |change| named(&change.path));
                taken.map(|change| change.path).collect()
            }
        };
        let gone = !excused.is_empty() && finding.changes.is_empty();
        let whole = finding.severity;
        if !gone && !excused.is_empty() {
            finding.weights.retain(|weight| !excused.contains(&weight.path));
            if let Some(worst) = finding
                .weights
                .iter()
                .max_by_key(|weight| weight.severity)
                .filter(|worst| worst.severity < whole)
            {
                (finding.severity, finding.reasons) = (worst.severity, worst.reasons.clone());
            }
        }
        let reason = format!("{} ({}, {})", self.reason, self.owner, self.location);
        for (position, path) in excused.into_iter().enumerate() {
            // One hidden finding counts once, however many values it had.
            let hides = ((gone || finding.severity < whole) && position == 0).then_some(whole);
            suppressed.push(Suppression {
                stack: finding.stack.clone(),
                address: finding.address.clone(),
                excuse: Excuse { hides, ..Excuse::new(path, "exception", &reason) },
            });
        }
        !gone
    }

    pub fn accepts(&self, gap: &Gap) -> bool {
        matches!(&self.subject, Subject::Gaps(codes) if codes.contains(&gap.problem.code))
            && self.names(gap.stack.as_deref(), gap.address.as_deref())
    }
}

/// Whether `pattern` names `path` or something that holds it. It may be written as reports print
/// paths (`disk[0].tags["a.b"]`), or with dots alone (`disk.tags.a.b`).
pub fn names_path(pattern: &str, path: &AttrPath) -> bool {
    let dotted = pattern.replace("[\"", ".").replace("\"]", "");
    (1..=path.0.len()).map(|length| AttrPath(path.0[..length].to_vec())).any(|prefix| {
        glob::matches(pattern, &prefix.to_string())
            || glob::matches(&dotted, &prefix.keys().collect::<Vec<_>>().join("."))
    })
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::finding::{Kind, Severity};

    fn exception(resource: &str) -> Exception {
        Exception {
            resource: resource.into(),
            stack: None,
            subject: Subject::AnyFinding,
            finding: None,
            reason: "load test".into(),
            owner: "payments".into(),
            created: None,
            review_date: None,
            expiry_date: None,
            location: Location { file: "drift-exceptions.yaml".into(), line: 2 },
        }
    }

    #[test]
    fn an_address_covers_its_instances_and_a_module_its_resources() {
        let names = |pattern, address| exception(pattern).names(Some("prod"), Some(address));
        assert!(names("aws_instance.web", "aws_instance.web[0]"));
        assert!(names("module.app", "module.app[\"eu\"].aws_instance.web"));
        assert!(names("aws_instance.*", "aws_instance.web"));
        assert!(!names("aws_instance.web", "aws_instance.web2"));
        assert!(!names("aws_instance.web[0]", "aws_instance.web[1]"));
        assert!(!names("aws_instance.web", "module.app.aws_instance.web"));
    }

    #[test]
    fn an_entry_for_one_finding_excuses_no_other() {
        let entry = Exception { finding: Some(FindingId("a".into())), ..exception("*") };
        let is_left = |id: &str| {
            let mut finding =
                Finding::new(FindingId(id.into()), Kind::Deleted, Severity::Low, vec![]);
            entry.apply(&mut finding, &mut Vec::new())
        };
        assert!(!is_left("a") && is_left("b"));
    }

    #[test]
    fn dates_turn_on_the_day_after() {
        let day = date(2026, 3, 1);
        let entry = Exception { expiry_date: Some(day), review_date: Some(day), ..exception("*") };
        assert!(entry.is_active(day) && entry.faults(day).is_empty());
        assert!(!entry.is_active(date(2026, 3, 2)));
        assert_eq!(entry.faults(date(2026, 3, 2)).len(), 2);
    }

    #[test]
    fn an_old_entry_needs_a_review_ahead() {
        let old = Exception { created: Some(date(2026, 1, 1)), ..exception("*") };
        assert!(old.faults(date(2026, 4, 1)).is_empty());
        assert_eq!(old.faults(date(2026, 4, 2)).len(), 1);
        let reviewed = Exception { review_date: Some(date(2026, 6, 1)), ..old };
        assert!(reviewed.faults(date(2026, 4, 2)).is_empty());
    }

    #[test]
    fn a_path_may_be_written_as_printed_or_with_dots() {
        let path = AttrPath::attribute("disk").index(0).key("tags").key("a.b");
        for pattern in ["disk", "disk.tags", "disk[0].tags[\"a.b\"]", "disk.tags.a.*"] {
            assert!(names_path(pattern, &path), "{pattern}");
        }
        assert!(!names_path("dis", &path) && !names_path("disk[1]", &path));
    }
}
