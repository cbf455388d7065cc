//! `cargo test`, with Rust's own test harness.

use std::collections::HashMap;

use ironhand_events::{TestFailure, TestReport};

use super::{count, failure, merge, own_place, place_in, sections};

pub(super) fn parse(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().collect();
    let mut report = merge(lines.split_inclusive(|line| is_totals(line)).filter_map(binary))?;
    // A binary that crashes prints no totals, and the others' would hide it.
    for line in &lines {
        if let Some(how) = line.trim_start().strip_prefix("process didn't exit successfully: ")
            && how.contains("(signal: ")
        {
            report.failed += 1;
            report.failures.push(TestFailure::new(how, ""));
        }
    }
    Some(report)
}

fn is_totals(line: &str) -> bool {
    line.starts_with("test result: ") && line.contains(" passed; ")
}

fn binary(lines: &[&str]) -> Option<TestReport> {
    let totals = lines.last().filter(|line| is_totals(line))?;
    let mut report = TestReport::new("cargo test");
    report.passed = count(totals, &["passed"]);
    report.failed = count(totals, &["failed"]);
    report.skipped = count(totals, &["ignored"]);

    let Some(list) = lines.iter().rposition(|line| *line == "failures:") else { return Some(report) };
    let (lines, names) = lines.split_at(list);
    let captured: HashMap<_, _> =
        sections(lines, |line| line.strip_prefix("---- ")?.strip_suffix(" stdout ----"), |_| false)
            .into_iter()
            .collect();
    // With `--nocapture`, a panic is known by its thread, which is named after the test.
    let is_end = |line: &str| line.starts_with("test ") || ["FAILED", "failures:"].contains(&line);
    let panics: HashMap<_, _> = sections(lines, |line| thread(line).map(|name| (name, line)), is_end)
        .into_iter()
        .map(|((name, line), body)| (name, [&[line], body].concat()))
        .collect();
    for name in names.iter().filter_map(|line| line.strip_prefix("    ")) {
        let body = captured.get(name).copied().or(panics.get(name).map(Vec::as_slice));
        report.failures.push(explain(name, body.unwrap_or_default()));
    }
    Some(report)
}

fn thread(line: &str) -> Option<&str> {
    Some(line.strip_prefix("thread '").filter(|rest| rest.contains(" panicked at "))?.split_once('\'')?.0)
}

fn explain(name: &str, body: &[&str]) -> TestFailure {
    let body: Vec<_> = body.iter().copied().filter(|line| !line.contains("RUST_BACKTRACE=")).collect();
    let Some(panic) = body.iter().position(|line| thread(line).is_some()) else {
        return failure(name, own_place(&body), &body, &[]);
    };
    // Before Rust 1.73 the message was on the same line.
    let start = panic + usize::from(body[panic].ends_with(':'));
    let mut parts = body[start..].split(|line| *line == "stack backtrace:");
    let (message, frames) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let own_frames = frames.windows(2).filter(|pair| pair[1].trim_start().starts_with("at ./")).flatten();
    let trace: Vec<_> = body[..panic].iter().chain(own_frames).copied().collect();
    failure(name, place_in(body[panic]), message, &trace)
}
