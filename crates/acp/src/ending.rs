//! How the end of a run is told.

use agent_client_protocol::v1::schema::StopReason;
use ironhand_sdk::Report;
use ironhand_sdk::events::{self, Status, Stop};

use crate::markdown::inline;

/// `last` is how the model's last reply stopped.
pub(crate) fn stop_reason(report: &Report, last: Option<Stop>) -> StopReason {
    match (report.status, report.reason, last) {
        (_, Some(events::StopReason::StepLimit), _) => StopReason::MaxTurnRequests,
        // A run with a message ends idle only if a hook kept that back.
        (Status::Idle, ..) | (Status::Stuck, _, Some(Stop::Refusal)) => StopReason::Refusal,
        (Status::Stuck, _, Some(Stop::OutputLimit)) => StopReason::MaxTokens,
        _ => StopReason::EndTurn,
    }
}

/// What a stop reason cannot say.
pub(crate) fn remarks(report: &Report) -> Vec<String> {
    let tests = report.verification.iter().flat_map(|check| check.changed_tests.iter().flatten());
    let tests: Vec<_> = tests.map(|test| inline(&test.path)).collect();
    let review = (!tests.is_empty())
        .then(|| format!("Review the test files that were changed: {}.", tests.join(", ")));
    let rollback =
        report.rolled_back.is_some().then(|| "The files were rolled back (verify.rollback).".into());
    [report.detail.clone(), review, rollback].into_iter().flatten().collect()
}
