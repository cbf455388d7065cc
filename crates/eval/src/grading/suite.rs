//! SWE-bench's grading: a patch is applied in a new container, a script runs the tests, and its log is read.

use std::time::Duration;

use ironhand_sdk::Result;
use serde::Serialize;

use super::Grade;
use super::logs::{Parser, Status, Statuses};
use crate::record::Outcome;
use crate::shell::{CHORE_TIME, Shell, failure};

/// The official harness's default.
const TEST_TIME: Duration = Duration::from_secs(1800);
const START: &str = ">>>>> Start Test Output";
const END: &str = ">>>>> End Test Output";
const EXIT_CODE: &str = ">>>>> Test Exit Code: ";
/// What a patch can hardly have caused. It counts only if no test ran.
const SIGNS_OF_A_BROKEN_MACHINE: [&str; 4] = [
    "Cannot allocate memory",
    "Could not resolve host",
    "Temporary failure in name resolution",
    "No space left on device",
];

#[derive(Debug, Serialize)]
pub(crate) struct Suite {
    pub script: String,
    pub parser: Parser,
    pub must_fix: Vec<String>,
    pub must_keep: Vec<String>,
    /// For runners that name only the tests that fail.
    pub counts_only_failures: bool,
}

impl Suite {
    /// `shell` is in a container that the agent has not touched.
    pub(crate) async fn grade(&self, shell: &Shell, patch: &str) -> Result<Grade> {
        let applied = shell.run("git apply --verbose -", patch.as_bytes(), CHORE_TIME).await?;
        if applied.exit_code != 0 {
            return Ok(Grade::unresolved(format!("applying its patch {}", failure(&applied)))
                .with_log(applied.stdout));
        }
        let script = "script=$(mktemp) && cat >\"$script\" && bash -uxo pipefail \"$script\" </dev/null";
        let ran = shell.run(script, self.script_with_exit_code().as_bytes(), TEST_TIME).await?;
        let grade = match (ran.timed_out, ran.truncated) {
            (true, _) => Grade::unresolved("the tests timed out"),
            (_, true) => Grade::new(Outcome::Error, "the tests printed more than 16 MiB"),
            _ => self.judge(&ran.stdout),
        };
        Ok(grade.with_log(ran.stdout))
    }

    /// The script's own exit code is that of its cleaning up.
    fn script_with_exit_code(&self) -> String {
        let Some(marker) = self.script.find(END) else { return self.script.clone() };
        let (before, rest) = self.script.split_at(self.script[..marker].rfind('\n').map_or(0, |end| end + 1));
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        format!("{before}tests_ended_with=$?\n{line}\necho \"{EXIT_CODE}$tests_ended_with\"\n{after}")
    }

    fn judge(&self, log: &str) -> Grade {
        // The official harness reads the log as Python does a text file.
        let log = log.replace("\r\n", "\n").replace('\r', "\n");
        let Some((_, rest)) = log.split_once(START) else {
            return Grade::new(Outcome::Error, "`eval_script` did not get as far as the tests");
        };
        let Some((output, after)) = rest.split_once(END) else {
            return Grade::unresolved("the tests did not run to their end");
        };
        let statuses = Some(self.parser.read(output)).filter(|it| !it.is_empty());
        let statuses = statuses.unwrap_or_else(|| self.parser.read(&log));
        if statuses.is_empty() {
            return match SIGNS_OF_A_BROKEN_MACHINE.iter().find(|sign| log.contains(*sign)) {
                Some(sign) => Grade::new(Outcome::Error, format!("no test ran, and the log says: {sign}")),
                None => Grade::unresolved("no test ran"),
            };
        }
        let exit_code =
            after.lines().find_map(|line| line.strip_prefix(EXIT_CODE)).filter(|&code| code != "0");
        // A patch can print whatever it likes.
        if let Some(code) =
            exit_code.filter(|_| !statuses.values().any(|it| matches!(it, Status::Failed | Status::Error)))
        {
            return Grade::unresolved(format!(
                "the log shows no failure, but the tests ended with exit code {code}"
            ));
        }
        let lists = [("FAIL_TO_PASS", &self.must_fix, false), ("PASS_TO_PASS", &self.must_keep, true)];
        let faults = lists.into_iter().filter_map(|(list, tests, may_be_skipped)| {
            let failing: Vec<_> =
                tests.iter().filter(|test| !self.passes(test, &statuses, may_be_skipped)).collect();
            Some(format!(
                "{} of {} in {list} did not pass, such as {}",
                failing.len(),
                tests.len(),
                failing.first()?
            ))
        });
        match faults.collect::<Vec<_>>().join("; ") {
            faults if faults.is_empty() => Grade::resolved(),
            faults => Grade::unresolved(faults),
        }
    }

    fn passes(&self, test: &str, statuses: &Statuses, may_be_skipped: bool) -> bool {
        if self.counts_only_failures {
            return statuses.get(test) != Some(&Status::Failed);
        }
        let status = statuses.get(test).copied().or_else(|| status_of_cut_name(test, statuses));
        status.is_some_and(|status| status.is_pass() || may_be_skipped && status == Status::Skipped)
    }
}

/// SWE-bench Verified has names that end at a space inside their parameters. All tests that start so must agree.
fn status_of_cut_name(name: &str, statuses: &Statuses) -> Option<Status> {
    let mut found = statuses.iter().filter(|(test, _)| test.starts_with(name)).map(|(_, status)| *status);
    let first = found.next().filter(|_| name.matches('[').count() > name.matches(']').count())?;
    found.all(|status| status.is_pass() == first.is_pass()).then_some(first)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::{END, EXIT_CODE, Parser, START, Suite};
    use crate::Outcome;

    /// The tests of the command line check these same cases against the official package.
    #[derive(Deserialize)]
    struct Case {
        parser: String,
        lines: Vec<String>,
        exit_code: i32,
        must_fix: Vec<String>,
        must_keep: Vec<String>,
        #[serde(default)]
        fail_only: bool,
        statuses: serde_json::Value,
        resolved: bool,
    }

    #[test]
    fn logs_are_read_and_graded_as_by_the_official_harness() {
        for line in include_str!("cases.jsonl").lines() {
            let case: Case = serde_json::from_str(line).unwrap();
            let (parser, output) = (Parser::named(&case.parser).unwrap(), case.lines.join("\n"));
            assert_eq!(serde_json::json!(parser.read(&output)), case.statuses, "{line}");
            let (must_fix, must_keep) = (case.must_fix, case.must_keep);
            let suite = Suite {
                script: String::new(),
                parser,
                must_fix,
                must_keep,
                counts_only_failures: case.fail_only,
            };
            let log = format!("+ : '{START}'\n{output}\n+ : '{END}'\n{EXIT_CODE}{}\n", case.exit_code);
            let expected = if case.resolved { Outcome::Resolved } else { Outcome::Unresolved };
            assert_eq!(suite.judge(&log).outcome, expected, "{line}");
        }
    }

    #[test]
    fn a_broken_machine_is_no_wrong_answer() {
        let (must_fix, must_keep) = (vec!["a".into()], Vec::new());
        let suite = Suite {
            script: String::new(),
            parser: Parser::Pytest,
            must_fix,
            must_keep,
            counts_only_failures: false,
        };
        let outcome =
            |output: &str| suite.judge(&format!("Could not resolve host\n{START}\n{output}\n{END}")).outcome;
        assert_eq!([outcome(""), outcome("FAILED a")], [Outcome::Error, Outcome::Unresolved]);
        assert_eq!(suite.judge("conda: command not found").outcome, Outcome::Error);
    }
}
