//! Jest and Vitest, with their default reporters.

use ironhand_events::{TestFailure, TestReport};

use super::{count, failure, is_library, own_place, sections};

pub(super) fn jest(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().collect();
    let mut report = totals("jest", &lines, "Test Suites: ", "Tests: ")?;
    let (mut file, mut is_repeat) = ("", false);
    let is_file =
        |line: &str| ["FAIL ", "PASS ", " FAIL ", " PASS "].iter().any(|mark| line.starts_with(mark));
    let is_mark = |line: &str| {
        is_file(line)
            || ["  ● ", "Test Suites: ", "Summary of all failing tests"].iter().any(|m| line.starts_with(m))
    };
    for (mark, body) in sections(&lines, |line| is_mark(line).then_some(line), |_| false) {
        match mark.strip_prefix("  ● ") {
            None if is_file(mark) => file = mark.trim_start()[5..].trim(),
            None => is_repeat = mark.starts_with("Summary"),
            Some(_) if is_repeat => {}
            Some("Console") => {}
            Some("Test suite failed to run") => {
                report.failed += 1;
                report.failures.push(explain(file, body, "at "));
            }
            // Warnings, such as of open handles, have the same bullet.
            Some(_) if report.failed == 0 => {}
            Some(name) => report.failures.push(explain(name, body, "at ")),
        }
    }
    Some(report)
}

pub(super) fn vitest(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().collect();
    let mut report = totals("vitest", &lines, "Test Files  ", "Tests  ")?;
    let told = sections(&lines, |line| line.strip_prefix(" FAIL  "), |line| line.starts_with('⎯'));
    // Tests that fail alike are listed together, above one explanation.
    let mut shared: &[&str] = &[];
    for (name, body) in told.into_iter().rev() {
        shared = if body.is_empty() { shared } else { body };
        report.failures.push(explain(name.split(" [ ").next().unwrap_or(name), shared, "❯ "));
    }
    report.failures.reverse();
    for (title, body) in
        sections(&lines, |line| Some(line.strip_prefix('⎯')?.trim_matches(['⎯', ' '])), |_| false)
    {
        if let Some(suites) = title.strip_prefix("Failed Suites ") {
            report.failed += u64::from(suites.parse::<u32>().unwrap_or(1));
        } else if ["Unhandled Rejection", "Unhandled Error", "Uncaught Exception"].contains(&title) {
            report.failed += 1;
            report.failures.push(explain(title, body, "❯ "));
        }
    }
    Some(report)
}

/// Adds up every line of test counts that follows a line of file counts.
fn totals(runner: &str, lines: &[&str], files: &str, tests: &str) -> Option<TestReport> {
    let mut report = None;
    for pair in lines.windows(2).filter(|pair| pair[0].trim_start().starts_with(files)) {
        let Some(counts) = pair[1].trim_start().strip_prefix(tests) else { continue };
        let report = report.get_or_insert_with(|| TestReport::new(runner));
        report.passed += count(counts, &["passed"]);
        report.failed += count(counts, &["failed"]);
        report.skipped += count(counts, &["skipped", "todo"]);
    }
    report
}

/// The message comes first, then an excerpt of the source and the frames, which start with `frame`.
fn explain(name: &str, body: &[&str], frame: &str) -> TestFailure {
    let is_frame = |line: &&str| line.trim_start().starts_with(frame);
    let is_source = |line: &&str| {
        line.split_once('|').is_some_and(|(margin, _)| margin.trim_matches(['>', ' ']).parse::<u32>().is_ok())
    };
    let (message, rest) =
        body.split_at(body.iter().position(|line| is_frame(line) || is_source(line)).unwrap_or(body.len()));
    let trace: Vec<_> = rest.iter().copied().filter(|line| !(is_frame(line) && is_library(line))).collect();
    failure(name, own_place(rest.iter().filter(|line| is_frame(line))), message, &trace)
}
