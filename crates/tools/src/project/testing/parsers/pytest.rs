//! pytest, at any verbosity and traceback style.

use ironhand_events::{TestFailure, TestReport};

use super::{count, failure, merge, own_place, sections};

pub(super) fn parse(output: &str) -> Option<TestReport> {
    merge(output.split("= test session starts =").filter_map(session))
}

fn session(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().collect();
    // The last, since a test may print anything.
    let totals = lines.iter().rev().find(|line| is_totals(line))?;
    let mut report = TestReport::new("pytest");
    report.passed = count(totals, &["passed", "xpassed"]);
    report.failed = count(totals, &["failed", "error", "errors"]);
    report.skipped = count(totals, &["skipped", "xfailed"]);

    let parts = sections(&lines, |line| banner(line, '=').filter(|_| !is_totals(line)), |_| false);
    let part =
        |wanted: &'static str| parts.iter().filter(move |(title, _)| *title == wanted).map(|(_, body)| *body);
    let summary = |prefix: &str| -> Vec<_> {
        let lines = part("short test summary info").flatten();
        lines.filter_map(|line| line.strip_prefix(prefix)).map(name_and_message).collect()
    };
    for (title, prefix) in [("ERRORS", "ERROR "), ("FAILURES", "FAILED ")] {
        let named = summary(prefix);
        let is_captured = |line: &str| line.starts_with("--") && line.contains("- Captured ");
        let told: Vec<_> =
            part(title).flat_map(|body| sections(body, |line| banner(line, '_'), is_captured)).collect();
        if told.is_empty() {
            report.failures.extend(named.iter().map(|(name, message)| TestFailure::new(*name, *message)));
        }
        for (index, (title, body)) in told.iter().enumerate() {
            // The summary has the same order, and names that can be run again.
            let name =
                named.get(index).filter(|_| named.len() == told.len()).map_or(*title, |(name, _)| name);
            report.failures.push(explain(name, body));
        }
    }
    Some(report)
}

/// `2 failed, 3 passed in 0.10s`, perhaps between rows of `=`.
fn is_totals(line: &str) -> bool {
    let Some((counts, time)) = line.trim_matches(['=', ' ']).rsplit_once(" in ") else { return false };
    let is_count = |part: &str| part.split_once(' ').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    let is_time =
        time.split(['s', ' ']).next().is_some_and(|time| time.contains('.') && time.parse::<f64>().is_ok());
    let outcomes = ["passed", "failed", "error", "errors", "skipped", "xfailed", "xpassed", "deselected"];
    is_time && (counts == "no tests ran" || counts.split(", ").all(is_count) && count(counts, &outcomes) > 0)
}

fn banner(line: &str, rule: char) -> Option<&str> {
    let title = line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule);
    // Frames are set apart by `_ _ _`.
    title.strip_prefix(' ')?.strip_suffix(' ').filter(|title| title.contains(|c| c != rule && c != ' '))
}

/// A parameter's id, in brackets, may hold ` - ` too.
fn name_and_message(line: &str) -> (&str, &str) {
    let (name, message) = line.split_once(" - ").unwrap_or((line, ""));
    match line.find("] - ") {
        _ if !name.contains('[') => (name, message),
        Some(end) => (&line[..=end], &line[end + 4..]),
        None => (line, ""),
    }
}

fn explain(name: &str, body: &[&str]) -> TestFailure {
    let is_error = |line: &&str| line.starts_with("E  ") || *line == "E";
    let (errors, mut trace): (Vec<_>, Vec<_>) = body.iter().copied().partition(is_error);
    trace.retain(|line| line.contains(|c| !matches!(c, '_' | '^' | ' ')) && !line.starts_with("self = <"));
    let place = own_place(trace.iter().rev().filter(|line| !line.starts_with([' ', '>'])));
    let mut message: Vec<_> = errors.iter().map(|line| &line[1..]).collect();
    if message.is_empty() {
        message.extend(trace.pop());
    }
    failure(name, place, &message, &trace)
}
