//! Runs a test command and reads its results, for `run_tests` and for the check before finishing.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ironhand_events::{TestReport, TestRun};
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::{Exec, Expect, Failure, RemoveFile, ShellState};

use super::parsers::{self, TestParser};
use crate::project::quoted;
use crate::{Masker, plain_text};

/// Stands for the middle of an output that is too long to keep.
pub(super) const GAP: &str = "\n[... too much output: the middle was dropped ...]\n";
const HEAD_BYTES: usize = 2 << 20;
const TAIL_BYTES: usize = 6 << 20;
const LONGEST_LINE: usize = 64 << 10;
const REPORT_BYTES: u64 = 16 << 20;
const REPORT_SEARCH_MS: u64 = 10_000;
/// File times advance in ticks of up to 10 ms.
const TICK: Duration = Duration::from_millis(11);

#[doc(hidden)]
pub struct TestJob<'a> {
    pub workspace: &'a Workspace,
    pub masker: &'a Masker,
    pub command: &'a str,
    pub shell: ShellState,
    pub timeout: Duration,
    /// Asked before the built-in ones.
    pub parsers: &'a [Arc<dyn TestParser>],
}

impl TestJob<'_> {
    /// Also returns the output, and hands it to `watch` as it comes, both masked. Dropping the future kills
    /// the command.
    pub async fn run(&self, mut watch: impl FnMut(&str)) -> Result<(TestRun, String), Failure> {
        static JOBS: AtomicU64 = AtomicU64::new(0);
        // Marks the start by the sandbox's own clock. Only report files that are newer can be this run's.
        let name = format!("tests-began-{}-{}", std::process::id(), JOBS.fetch_add(1, Ordering::Relaxed));
        let mark = self.workspace.description().temp.join(name);
        let is_marked = self.workspace.write_file(&mark, &[], Expect::Anything).await.is_ok();
        tokio::time::sleep(TICK).await;

        let mut output = Output::default();
        let exec =
            self.exec(format!("exec 2>&1; {}", self.command), self.timeout.as_millis().try_into().ok());
        let collect = |_, bytes: &[u8]| output.push(bytes, self.masker, &mut watch);
        let end = self.workspace.exec_streaming(&exec, &[], collect).await?;
        let output = output.finish(self.masker, &mut watch);

        let mut report = parsers::parse(self.parsers, &output);
        if report.is_none() && is_marked {
            report = self.read_report_files(&mark).await;
        }
        let _ = self.workspace.call(&RemoveFile { path: mark, expect: Expect::Anything }, &[]).await;
        let mut run = TestRun::default();
        (run.command, run.exit_code, run.timed_out) = (self.command.into(), end.exit_code, end.timed_out);
        run.report = report.map(|report| parsers::trimmed(report, self.masker));
        Ok((run, output))
    }

    fn exec(&self, command: String, timeout_ms: Option<u64>) -> Exec {
        Exec { command, timeout_ms, shell: self.shell.clone(), ..Exec::default() }
    }

    /// The JUnit XML that the run wrote, below its directory or at a path in its command. If any of it cannot
    /// be read there is no report, since a part could look like a pass.
    async fn read_report_files(&self, mark: &Path) -> Option<TestReport> {
        let words = self.command.split([' ', '=', '"', '\'', ';']);
        let named = words.filter(|word| word.starts_with('/') && word.ends_with(".xml"));
        let command = format!(
            r#"find "$PWD/" {} \( -name .git -o -name node_modules \) -prune -o -name '*.xml' -type f -newer {} -exec grep -l '<testsuite' {{}} +"#,
            named.map(quoted).collect::<Vec<_>>().join(" "),
            quoted(&mark.to_string_lossy()),
        );
        let found = self.workspace.exec(&self.exec(command, Some(REPORT_SEARCH_MS)), &[]).await.ok()?;
        if found.timed_out || found.truncated {
            return None;
        }
        let listing = String::from_utf8_lossy(&found.stdout);
        let paths: std::collections::BTreeSet<_> = listing.lines().map(Path::new).collect();
        let mut all = None;
        for path in paths {
            let (_, bytes) = self.workspace.read_file(path, REPORT_BYTES).await.ok()?;
            let report = parsers::junit::parse(&String::from_utf8_lossy(&bytes))?;
            all = parsers::merge(all.into_iter().chain([parsers::trimmed(report, self.masker)]));
        }
        all
    }
}

/// The two ends of an output, made plain and masked before anything is dropped.
#[derive(Default)]
struct Output {
    unfinished_line: Vec<u8>,
    /// Text that may be the start of a secret.
    unmasked: String,
    head: String,
    tail: String,
    has_gap: bool,
}

impl Output {
    fn push(&mut self, bytes: &[u8], masker: &Masker, watch: &mut impl FnMut(&str)) {
        let line = &mut self.unfinished_line;
        line.extend(bytes);
        let end = match line.iter().rposition(|&byte| byte == b'\n') {
            Some(newline) => newline + 1,
            None if line.len() < LONGEST_LINE => return,
            // Before the last character, which may be incomplete.
            None => {
                line.iter().rposition(|byte| byte & 0xc0 != 0x80).filter(|&at| at > 0).unwrap_or(line.len())
            }
        };
        self.unmasked += &plain_text(line.drain(..end).as_slice());
        let text = masker.mask_stream(&mut self.unmasked);
        self.keep(&text, watch);
    }

    fn finish(mut self, masker: &Masker, watch: &mut impl FnMut(&str)) -> String {
        let rest = std::mem::take(&mut self.unmasked) + &plain_text(&self.unfinished_line);
        self.keep(&masker.mask(&rest), watch);
        self.head + if self.has_gap { GAP } else { "" } + &self.tail
    }

    fn keep(&mut self, text: &str, watch: &mut impl FnMut(&str)) {
        if !text.is_empty() {
            watch(text);
        }
        if self.head.len() < HEAD_BYTES { &mut self.head } else { &mut self.tail }.push_str(text);
        if self.tail.len() > TAIL_BYTES + HEAD_BYTES {
            self.tail.drain(..self.tail.floor_char_boundary(self.tail.len() - TAIL_BYTES));
            self.has_gap = true;
        }
    }
}
