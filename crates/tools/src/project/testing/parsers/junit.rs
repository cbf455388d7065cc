//! JUnit XML, which nearly every runner can write.

use ironhand_events::{TestFailure, TestReport};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::{failure, is_library, merge, own_place};

const JAVA_LIBRARIES: [&str; 6] =
    ["at org.junit.", "at junit.", "at java.", "at jdk.", "at org.apache.maven.", "at org.gradle."];

#[derive(Default)]
struct Case {
    name: String,
    place: Option<String>,
    is_skipped: bool,
    /// The message of its first failure or error.
    problem: Option<String>,
    details: String,
}

/// Reads every document in `text`. One that is broken or cut short gives nothing, as its rest may hold failures.
pub(crate) fn parse(mut text: &str) -> Option<TestReport> {
    let mut reports = Vec::new();
    while let Some(start) = text.find("<testsuite") {
        let mut reader = Reader::from_str(&text[start..]);
        reader.config_mut().expand_empty_elements = true;
        reports.push(document(&mut reader)?);
        text = text.get(start + usize::try_from(reader.buffer_position()).ok()?..)?;
    }
    merge(reports.into_iter())
}

fn document(reader: &mut Reader<&[u8]>) -> Option<TestReport> {
    let mut report = TestReport::new("JUnit XML");
    let (mut case, mut depth, mut is_in_problem, mut declared_failures) =
        (Case::default(), 0_usize, false, 0);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                depth += 1;
                match tag.local_name().as_ref() {
                    "testcase" => case = Case::of(&tag),
                    "skipped" => case.is_skipped = true,
                    "failure" | "error" => {
                        is_in_problem = true;
                        case.problem.get_or_insert(attribute(&tag, "message").unwrap_or_default());
                    }
                    "testsuite" | "testsuites" => {
                        let number = |name| attribute(&tag, name)?.parse::<u32>().ok().map(u64::from);
                        declared_failures = declared_failures
                            .max(["failures", "errors"].into_iter().filter_map(number).sum());
                    }
                    _ => {}
                }
            }
            Event::End(tag) => {
                is_in_problem = false;
                if tag.local_name().as_ref() == "testcase" {
                    std::mem::take(&mut case).add_to(&mut report);
                }
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    // A suite can fail outside any of its cases.
                    report.failed = if report.failed == 0 { declared_failures } else { report.failed };
                    return Some(report);
                }
            }
            Event::Text(text) if is_in_problem => case.details += &text,
            Event::CData(text) if is_in_problem => case.details += &text,
            Event::GeneralRef(name) if is_in_problem => case.details += &unescaped(&format!("&{};", &*name)),
            Event::Eof => return None,
            _ => {}
        }
    }
}

impl Case {
    fn of(tag: &BytesStart) -> Self {
        let name: Vec<_> =
            ["classname", "name"].into_iter().filter_map(|name| attribute(tag, name)).collect();
        let place =
            attribute(tag, "file").zip(attribute(tag, "line")).map(|(file, line)| format!("{file}:{line}"));
        Self { name: name.join(" "), place, ..Self::default() }
    }

    fn add_to(self, report: &mut TestReport) {
        match &self.problem {
            Some(message) => {
                report.failed += 1;
                report.failures.push(self.explain(message));
            }
            None if self.is_skipped => report.skipped += 1,
            None => report.passed += 1,
        }
    }

    fn explain(&self, message: &str) -> TestFailure {
        let is_own =
            |line: &&str| !is_library(line) && !JAVA_LIBRARIES.iter().any(|frame| line.contains(frame));
        let details: Vec<_> = self.details.lines().filter(is_own).collect();
        let place = own_place(&details).or(self.place.clone());
        match message {
            "" => failure(&self.name, place, &details, &[]),
            _ => failure(&self.name, place, &message.lines().collect::<Vec<_>>(), &details),
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    Some(unescaped(&tag.try_get_attribute(name).ok()??.value))
}

fn unescaped(text: &str) -> String {
    unescape(text).unwrap_or(text.into()).into()
}
