//! Reads test runners' output. Parsers are pure, and work on plain, masked text.

mod cargo;
mod go;
mod javascript;
pub(super) mod junit;
mod pytest;
mod unittest;

use std::sync::Arc;

use ironhand_events::{TestFailure, TestReport, keep_both_ends, left_out};

use crate::Masker;

const MOST_FAILURES: usize = 100;
const NAME_BYTES: usize = 300;
const MESSAGE_BYTES: usize = 800;
const TRACE_BYTES: usize = 1_500;

/// Reads one test runner's output. Any `Fn(&str) -> Option<TestReport>` is one.
pub trait TestParser: Send + Sync {
    /// `output` is standard output and error together, with no colours or secrets. Returns `None` unless it
    /// is from this parser's runner. Long messages and traces are trimmed afterwards.
    fn parse(&self, output: &str) -> Option<TestReport>;
}

impl<F: Fn(&str) -> Option<TestReport> + Send + Sync> TestParser for F {
    fn parse(&self, output: &str) -> Option<TestReport> {
        self(output)
    }
}

/// One command may run several runners, so the built-in parsers' findings are added up.
pub(super) fn parse(custom: &[Arc<dyn TestParser>], output: &str) -> Option<TestReport> {
    let built_in =
        [pytest::parse, unittest::parse, javascript::jest, javascript::vitest, cargo::parse, go::parse];
    (custom.iter().find_map(|parser| parser.parse(output)))
        .or_else(|| merge(built_in.iter().filter_map(|parse| parse(output))))
        .or_else(|| junit::parse(output))
}

pub(super) fn merge(reports: impl Iterator<Item = TestReport>) -> Option<TestReport> {
    reports.reduce(|mut all, more| {
        if !all.runner.contains(&more.runner) {
            all.runner = format!("{}, {}", all.runner, more.runner);
        }
        all.passed += more.passed;
        all.failed += more.failed;
        all.skipped += more.skipped;
        all.uncounted_passes |= more.uncounted_passes;
        all.failures.extend(more.failures);
        all.failures.truncate(MOST_FAILURES);
        all
    })
}

/// Masks again before it cuts, since a parser may have decoded something.
pub(super) fn trimmed(mut report: TestReport, masker: &Masker) -> TestReport {
    if report.failed == 0 {
        report.failed = report.failures.len() as u64;
    }
    report.failures.truncate(MOST_FAILURES);
    let trim = |text: &mut String, most: usize| {
        masker.mask_in_place(text);
        // The slack leaves alone what was cut before.
        if text.len() > most + 50 {
            *text = keep_both_ends(text, most, left_out).into();
        }
    };
    for TestFailure { name, place, message, trace, .. } in &mut report.failures {
        [name].into_iter().chain(place).for_each(|text| trim(text, NAME_BYTES));
        trim(message, MESSAGE_BYTES);
        trim(trace, TRACE_BYTES);
    }
    report
}

fn failure(name: &str, place: Option<String>, message: &[&str], trace: &[&str]) -> TestFailure {
    let mut failure = TestFailure::new(name.trim(), block(message));
    (failure.place, failure.trace) = (place, block(trace));
    failure
}

/// The lines without blank ones, or the indentation that they share.
fn block(lines: &[&str]) -> String {
    let lines = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
    let indent = lines.clone().map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min();
    lines.map(|line| &line[indent.unwrap_or(0)..]).collect::<Vec<_>>().join("\n")
}

/// Each line that `title` accepts, with the lines up to the next such, or to one that `is_end`.
fn sections<'a, 'b, T>(
    lines: &'b [&'a str],
    title: impl Fn(&'a str) -> Option<T>,
    is_end: impl Fn(&str) -> bool,
) -> Vec<(T, &'b [&'a str])> {
    let section = |(index, line): (usize, &&'a str)| {
        let (name, rest) = (title(line)?, &lines[index + 1..]);
        let length = rest.iter().position(|line| is_end(line) || title(line).is_some());
        Some((name, &rest[..length.unwrap_or(rest.len())]))
    };
    lines.iter().enumerate().filter_map(section).collect()
}

/// The sum of the numbers that stand before any of `words`, as in `2 failed, 3 passed`.
fn count(line: &str, words: &[&str]) -> u64 {
    let all: Vec<_> = line.split([' ', ',', ';']).collect();
    let wanted = all.windows(2).filter(|pair| words.contains(&pair[1]));
    wanted.filter_map(|pair| pair[0].parse::<u32>().ok()).map(u64::from).sum()
}

/// The first `file.ext:line` in a line, without any column.
fn place_in(line: &str) -> Option<String> {
    line.split([' ', '\t', '(', ')', '\'', ',']).find_map(|word| {
        let mut parts = word.trim_start_matches("file://").split(':');
        let (file, number) = (parts.next()?, parts.next()?.parse::<u32>().ok()?);
        let (_, extension) = file.rsplit_once('.')?;
        extension.starts_with(char::is_alphabetic).then(|| format!("{file}:{number}"))
    })
}

/// Whether a line of a trace is about code that is not the project's.
fn is_library(line: &str) -> bool {
    [
        "node_modules/",
        "node:internal",
        "-packages/",
        "/lib/python",
        "/rustc/",
        "/src/testing/",
        "/src/runtime/",
    ]
    .iter()
    .any(|part| line.contains(part))
}

/// The first place in the project's own code.
fn own_place<'a>(lines: impl IntoIterator<Item = &'a &'a str>) -> Option<String> {
    lines.into_iter().filter(|line| !is_library(line)).find_map(|line| place_in(line))
}
