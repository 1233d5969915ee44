//! Findings with one cause.

use undrift_cloud::{Cause, CauseKind, causes};
use undrift_core::finding::{Finding, FindingId, Kind, Severity};

use super::*;

fn finding(stack: &str, team: &str, actors: Vec<Actor>) -> Finding {
    let question = changed("aws_vpc", json!({}), "tags.team", json!(stack), json!(team));
    Finding {
        stack: Some(stack.to_owned()),
        subject: question.subject,
        changes: question.changes,
        actors,
        ..Finding::new(FindingId(stack.to_owned()), Kind::Changed, Severity::Low, Vec::new())
    }
}

#[tokio::test]
async fn a_sitting_and_a_repeated_change_are_each_one_cause() {
    let by = async |who, minutes| actors(&open_port(), &[opening(Caller::Cli(who), minutes)]).await;
    let findings = [
        finding("a", "one", by(CULPRIT, 20).await),
        finding("a", "two", by(CULPRIT, 1).await),
        finding("a", "after a pause", by(CULPRIT, 90).await),
        finding("a", "someone else", by(BYSTANDER, 10).await),
        finding("b", "growth", vec![]),
        finding("c", "growth", vec![]),
        finding("d", "another value", vec![]),
        finding("e", "(sensitive)", vec![]),
        finding("f", "(sensitive)", vec![]),
    ];
    let sitting = CauseKind::Sitting { who: CULPRIT.to_owned(), from: at(1), to: at(20) };
    assert_eq!(
        causes(&findings),
        [
            Cause { kind: sitting, findings: vec![0, 1] },
            Cause { kind: CauseKind::SameChange { stacks: 2 }, findings: vec![4, 5] }
        ]
    );
}
