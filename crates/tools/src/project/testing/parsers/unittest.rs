//! Python's unittest, and so Django's runner too.

use std::collections::HashSet;

use ironhand_events::{TestFailure, TestReport};

use super::{failure, is_library, merge, sections};

pub(super) fn parse(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let mut start = 0;
    merge(lines.windows(2).enumerate().filter_map(|(index, pair)| {
        let (ran, rest) = pair[0].strip_prefix("Ran ")?.split_once(" test")?;
        let is_verdict = ["OK", "FAILED", "NO TESTS RAN"].iter().any(|word| pair[1].starts_with(word));
        let ran = ran.parse::<u32>().ok().filter(|_| is_verdict && rest.contains(" in "))?;
        Some(run(&lines[std::mem::replace(&mut start, index)..index], ran.into(), pair[1]))
    }))
}

fn run(lines: &[&str], ran: u64, verdict: &str) -> TestReport {
    let number = |key: &str| -> u64 {
        let mut pairs = verdict.split(['(', ',', ')']).filter_map(|part| part.trim().split_once('='));
        pairs
            .find(|(name, _)| *name == key)
            .and_then(|(_, value)| value.parse::<u32>().ok())
            .unwrap_or(0)
            .into()
    };
    let mut report = TestReport::new("unittest");
    let told = sections(lines, |line| is_rule(line, '=').then_some(()), |_| false);
    report.failures = told.iter().filter_map(|(_, body)| explain(body)).collect();
    report.failed = number("failures") + number("errors") + number("unexpected successes");
    report.skipped = number("skipped") + number("expected failures");

    // The runner counts each failing subtest, and fixtures that fail, though neither is a test that ran.
    let tests: HashSet<_> =
        report.failures.iter().filter_map(|failure| failure.name.split(')').next()).collect();
    let fixtures = ["setUpClass ", "tearDownClass ", "setUpModule ", "tearDownModule "];
    let fixtures =
        tests.iter().filter(|name| fixtures.iter().any(|fixture| name.starts_with(fixture))).count();
    report.failed = report.failed.saturating_sub((report.failures.len() - tests.len()) as u64);
    report.passed = (ran + fixtures as u64).saturating_sub(report.failed + report.skipped);
    report
}

fn is_rule(line: &str, mark: char) -> bool {
    line.len() == 70 && line.chars().all(|c| c == mark)
}

fn explain(body: &[&str]) -> Option<TestFailure> {
    let (kind, name) = body.first()?.split_once(": ")?;
    match kind {
        "UNEXPECTED SUCCESS" => {
            return Some(TestFailure::new(name, "It passed, and is marked as expected to fail."));
        }
        "FAIL" | "ERROR" => {}
        _ => return None,
    }
    let body = body.split(|line| is_rule(line, '-')).nth(1)?;
    let body = body.split(|line| ["Stdout:", "Stderr:"].contains(line)).next()?;
    let last_frame = body.iter().rposition(|line| line.starts_with("  File \"")).unwrap_or(0);
    let message_start = (last_frame..body.len()).find(|&index| !body[index].starts_with(' '));
    let (trace, message) = body.split_at(message_start.unwrap_or(body.len()));
    let place = trace.iter().rev().filter(|line| !is_library(line)).find_map(|line| {
        let (file, rest) = line.strip_prefix("  File \"")?.split_once("\", line ")?;
        Some(format!("{file}:{}", rest.split(',').next()?))
    });
    let says_something =
        |line: &&str| !line.starts_with("Traceback (") && line.contains(|c| !"~^ ".contains(c));
    Some(failure(name, place, message, &trace.iter().copied().filter(says_something).collect::<Vec<_>>()))
}
