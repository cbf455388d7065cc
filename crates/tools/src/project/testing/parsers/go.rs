//! `go test`. Only with `-v` does it name the tests that pass.

use std::collections::{HashMap, HashSet};

use ironhand_events::TestReport;

use super::{failure, is_library, merge, own_place, sections};

pub(super) fn parse(output: &str) -> Option<TestReport> {
    let lines: Vec<_> = output.lines().collect();
    let is_end =
        |line: &str| package_verdict(line).is_some() || line.starts_with(['=', '-']) || line == "FAIL";
    let compiled: HashMap<_, _> =
        sections(&lines, |line| line.strip_prefix("# ")?.split(' ').next(), is_end).into_iter().collect();
    let packages = lines.split_inclusive(|line| package_verdict(line).is_some());
    merge(packages.filter_map(|lines| package(lines, &compiled)))
}

/// Whether a package passed, its name, and the rest of its closing line.
fn package_verdict(line: &str) -> Option<(bool, &str, &str)> {
    let (verdict, rest) = line.split_once('\t').filter(|(verdict, _)| ["ok  ", "FAIL"].contains(verdict))?;
    let (name, rest) = rest.split_once(['\t', ' '])?;
    Some((verdict != "FAIL", name, rest))
}

fn package(lines: &[&str], compiled: &HashMap<&str, &[&str]>) -> Option<TestReport> {
    let (last, lines) = lines.split_last()?;
    let (is_ok, package, remark) = package_verdict(last)?;
    let (mut verdicts, mut said, mut current) = (Vec::new(), HashMap::<_, Vec<_>>::new(), "");
    for &line in lines {
        if let Some((verdict, rest)) =
            line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "))
        {
            current = rest.rsplit_once(" (").map_or(rest, |(name, _)| name);
            verdicts.push((verdict, current));
        } else if let Some(rest) = line.strip_prefix("=== ") {
            current = rest.split_whitespace().nth(1).unwrap_or_default();
        } else if !["FAIL", "PASS"].contains(&line) && !line.starts_with("exit status ") {
            said.entry(current).or_default().push(line);
        }
    }

    let mut report = TestReport::new("go test");
    report.uncounted_passes = !lines.iter().any(|line| line.starts_with("=== RUN")) && !remark.contains('[');
    // A test that only holds others is not counted beside them, unless it fails when none of them does.
    let parents = |wanted: fn(&str) -> bool| -> HashSet<_> {
        let names = verdicts.iter().filter(|(verdict, _)| wanted(verdict)).map(|(_, name)| *name);
        names.flat_map(|name| name.match_indices('/').map(move |(at, _)| &name[..at])).collect()
    };
    let (holders, holders_of_failures) = (parents(|_| true), parents(|verdict| verdict == "FAIL"));
    for (verdict, name) in &verdicts {
        let words = said.get(name).map_or(&[][..], Vec::as_slice);
        match *verdict {
            "PASS" => report.passed += u64::from(!holders.contains(name)),
            "SKIP" => report.skipped += 1,
            "FAIL" if !holders_of_failures.contains(name) || !words.is_empty() => {
                report.failures.push(explain(name, words));
            }
            _ => {}
        }
    }
    if !is_ok && report.failures.is_empty() {
        let words = compiled.get(package).copied().or(said.get(current).map(Vec::as_slice));
        report.failures.push(explain(package, words.unwrap_or_default()));
    }
    report.failed = report.failures.len() as u64;
    Some(report)
}

fn explain(name: &str, words: &[&str]) -> ironhand_events::TestFailure {
    let stack = words.iter().position(|line| line.starts_with("goroutine ")).unwrap_or(words.len());
    let (message, stack) = words.split_at(stack);
    let own_frames = stack.windows(2).filter(|pair| pair[1].starts_with('\t') && !is_library(pair[1]));
    let trace: Vec<_> = own_frames.flatten().copied().collect();
    failure(name, own_place(trace.iter().chain(message)), message, &trace)
}
