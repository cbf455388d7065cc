//! One bash process.

use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout};
use tokio::sync::mpsc;

use super::driver::{self, Exports, Report};
use super::pty::{self, Pty};
use crate::processes::{self, ProcessId};
use crate::protocol::{Failure, Hello, ShellState};

/// Nobody is there to page through output or close an editor.
const UNATTENDED: [(&str, &str); 11] = [
    ("TERM", "dumb"),
    ("PS1", ""),
    ("PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// The listening side.
pub(super) struct Bash {
    pub id: ProcessId,
    child: Child,
    reports: ChildStdout,
    buffer: Vec<u8>,
    baseline: Exports,
}

/// The commanding side.
pub(super) struct Control {
    pub id: ProcessId,
    lines: mpsc::UnboundedSender<String>,
}

pub(super) enum News {
    Report { command: u64, exit_code: i32, state: ShellState },
    Exit(i32),
}

impl Bash {
    pub(super) async fn start(
        setup: &Hello,
        pty: &Pty,
        restore: &ShellState,
    ) -> Result<(Self, Control), Failure> {
        let mut command = processes::bash(setup);
        command.args(["--noediting", "-i"]).envs(UNATTENDED).current_dir(&setup.root);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(pty.slave().try_clone()?);
        pty::take_control(&mut command);
        let mut child = command.spawn().map_err(processes::cannot_start_bash)?;
        let (Some(id), Some(mut stdin), Some(reports)) =
            (child.id(), child.stdin.take(), child.stdout.take())
        else {
            return Err(Failure::other("bash has no pipes"));
        };
        let id = id.cast_signed();
        // When the machine runs out of memory, commands should go before the user's own programs.
        let _ = std::fs::write(format!("/proc/{id}/oom_score_adj"), "500");

        let (lines, mut queue) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = queue.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let control = Control { id, lines };
        control.send(driver::PRELUDE.to_owned() + &driver::report(0));
        let mut bash = Self { id, child, reports, buffer: Vec::new(), baseline: Exports::new() };
        let first = bash.next_report().await;
        bash.baseline =
            first.map_err(|code| Failure::other(format!("bash ended at once, with status {code}")))?.exports;
        control.send(driver::restore(restore));
        Ok((bash, control))
    }

    pub(super) async fn next(&mut self) -> News {
        match self.next_report().await {
            Ok(report) => News::Report {
                command: report.command,
                exit_code: report.exit_code,
                state: report.state(&self.baseline),
            },
            Err(exit_code) => News::Exit(exit_code),
        }
    }

    /// The next report, or else the exit code of bash. A subshell may keep the pipe open after it.
    async fn next_report(&mut self) -> Result<Report, i32> {
        loop {
            if let Some(report) = Report::take(&mut self.buffer) {
                return Ok(report);
            }
            self.buffer.reserve(16 << 10);
            tokio::select! {
                biased;
                Ok(1..) = self.reports.read_buf(&mut self.buffer) => {}
                status = self.child.wait() => return Err(status.map_or(1, processes::exit_code)),
            }
        }
    }
}

impl Control {
    /// A bash that is gone shows up as [`News::Exit`].
    pub(super) fn send(&self, lines: String) {
        let _ = self.lines.send(lines);
    }
}
