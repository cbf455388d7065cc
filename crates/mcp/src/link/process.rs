//! A server's processes on the host, which never outlive Ironhand.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use ironhand_workspace::protocol::ProcessEnd;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

/// Leads the server's process group, and ends it when its input closes, which even `kill -9` brings about.
const WATCHDOG: &str = "trap '' TERM HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
/// What a server gets after the end of its input, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
const STDERR_BYTES: usize = 4 << 10;

pub(super) struct Process {
    group: Group,
    end: watch::Receiver<Option<ProcessEnd>>,
    _supervisor: JoinSet<()>,
}

/// The watchdog is not waited for while this lives, so the group's id cannot pass to other processes.
struct Group {
    id: Pid,
    _watchdog: Child,
}

impl Process {
    pub(super) fn start(mut command: Command) -> Result<(Self, (ChildStdout, ChildStdin)), String> {
        let failed = |error| format!("it could not be started: {error}");
        let group = Group::new().map_err(failed)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(group.id.as_raw_pid()).spawn().map_err(failed)?;
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (pipes, stderr) = pipes.ok_or("it has no pipes")?;
        let ((ended, end), mut supervisor) = (watch::channel(None), JoinSet::new());
        let id = group.id;
        supervisor.spawn(async move { _ = ended.send_replace(Some(supervise(child, stderr, id).await)) });
        Ok((Self { group, end, _supervisor: supervisor }, pipes))
    }

    pub(super) async fn end_within(&self, limit: Duration) -> Option<ProcessEnd> {
        timeout(limit, self.end.clone().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// Call it once the server's input is closed.
    pub(super) async fn stop(&self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.end_within(GRACE).await;
            let _ = kill_process_group(self.group.id, signal);
        }
        self.end_within(GRACE).await;
    }
}

impl Group {
    fn new() -> std::io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        let watchdog = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self { id: id.ok_or(std::io::ErrorKind::NotFound)?, _watchdog: watchdog })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

async fn supervise(mut child: Child, mut stderr: ChildStderr, group: Pid) -> ProcessEnd {
    let (mut tail, mut is_cut) = (Vec::new(), false);
    let status = {
        let mut listen = std::pin::pin!(async {
            while let Ok(1..) = stderr.read_buf(&mut tail).await {
                is_cut |= tail.drain(..tail.len().saturating_sub(STDERR_BYTES)).len() > 0;
            }
        });
        let (status, has_heard_all) = tokio::select! {
            status = child.wait() => (status, false),
            () = &mut listen => (child.wait().await, true),
        };
        // Its children would hold the pipes open, and hide its death.
        let _ = kill_process_group(group, Signal::KILL);
        if !has_heard_all {
            let _ = timeout(GRACE, listen).await;
        }
        status
    };
    // A line that was cut could hold half of a secret, which no mask would match.
    let start = if is_cut { tail.iter().position(|&byte| byte == b'\n').unwrap_or(tail.len()) } else { 0 };
    ProcessEnd {
        exit_code: status
            .ok()
            .and_then(|status| status.code().or(status.signal().map(|n| 128 + n)))
            .unwrap_or(-1),
        stderr: String::from_utf8_lossy(&tail[start..]).trim().into(),
    }
}
