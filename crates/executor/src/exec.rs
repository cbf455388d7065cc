//! Runs one command without a terminal, keeping its two outputs apart.

use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::processes::{self, ProcessId};
use crate::protocol::{Channel, Exec, ExecEnd, Failure, Hello, ShellState, Streamer};
use crate::shell::driver;

const CHUNK: usize = 64 << 10;
/// Reads after the command's end. It covers the largest pipe, yet a chatty background job cannot go on.
const LAST_READS: usize = 16;

pub(crate) async fn run(
    setup: &Hello,
    exec: Exec,
    input: &[u8],
    streamer: &Streamer,
) -> Result<ExecEnd, Failure> {
    let directory = exec.directory.map_or(setup.root.clone(), |directory| setup.root.join(directory));
    if !directory.is_dir() {
        return Err(Failure::other(format!("{} is not a directory", directory.display())));
    }
    let mut command = processes::bash(setup);
    command.arg("-c").arg(after_restoring(&exec.shell, &exec.command)).current_dir(directory);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(processes::cannot_start_bash)?;
    let mut tree = KillOnDrop(child.id().map(u32::cast_signed));
    let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(Failure::other("the command has no pipes"));
    };

    let (ended, has_ended) = tokio::sync::watch::channel(false);
    let supervise = async {
        let feed = async move {
            let _ = stdin.write_all(input).await;
            drop(stdin);
            std::future::pending::<()>().await;
        };
        let timeout = exec.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let timed_out = tokio::select! {
            _ = child.wait() => false,
            _ = tokio::time::timeout(timeout, feed) => true,
        };
        tree.0.take().filter(|_| timed_out).into_iter().for_each(processes::kill_tree);
        let status = child.wait().await;
        ended.send_replace(true);
        Ok(ExecEnd { exit_code: processes::exit_code(status?), timed_out, incidents: Vec::new() })
    };
    let (end, (), ()) = tokio::try_join!(
        supervise,
        forward(&mut stdout, Channel::Stdout, streamer, has_ended.clone()),
        forward(&mut stderr, Channel::Stderr, streamer, has_ended),
    )?;
    Ok(end)
}

pub(crate) fn after_restoring(shell: &ShellState, command: &str) -> String {
    match driver::restore(shell) {
        restore if restore.is_empty() => command.into(),
        // On one line, so that the command's own lines keep their numbers in errors.
        restore => format!("{{ {} }} 2>/dev/null; {command}", restore.replace('\n', "; ")),
    }
}

/// Stops with the command, not at end-of-file: a background job may hold the pipe open for ever.
async fn forward(
    pipe: &mut (impl AsyncRead + AsFd + Unpin),
    channel: Channel,
    streamer: &Streamer,
    mut has_ended: tokio::sync::watch::Receiver<bool>,
) -> Result<(), Failure> {
    let mut buffer = vec![0; CHUNK];
    loop {
        let size = tokio::select! {
            biased;
            _ = has_ended.wait_for(|ended| *ended) => break,
            size = pipe.read(&mut buffer) => size?,
        };
        if size == 0 {
            return Ok(());
        }
        streamer.send(channel, &buffer[..size]).await?;
    }
    for _ in 0..LAST_READS {
        let Ok(size @ 1..) = rustix::io::read(&*pipe, &mut buffer[..]) else { break };
        streamer.send(channel, &buffer[..size]).await?;
    }
    Ok(())
}

struct KillOnDrop(Option<ProcessId>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.into_iter().for_each(processes::kill_tree);
    }
}
