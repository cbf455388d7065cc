//! Long-lived programs that the host talks to through their input and output, such as a kernel or a browser.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::protocol::{Failure, FailureKind, Hello, ProcessEnd, ProcessStart, WindowSize};
use crate::shell::pty;
use crate::{exec, lock, processes};

const CHUNK: usize = 64 << 10;
const STDERR_BYTES: usize = 4 << 10;
/// After the end, output that is this slow to come is an orphan's.
const LAST_WORDS: Duration = Duration::from_millis(20);

type Input = Box<dyn AsyncWrite + Send + Unpin>;
type Output = Box<dyn AsyncRead + Send + Unpin>;

/// A program that has just begun, with our ends of its input and outputs.
struct Started {
    child: Child,
    stdin: Input,
    stdout: Output,
    stderr: Output,
    terminal: Option<OwnedFd>,
}

#[derive(Default)]
pub(crate) struct Programs(Mutex<(u64, HashMap<u64, Arc<Program>>)>);

pub(crate) struct Program {
    input: tokio::sync::Mutex<Input>,
    terminal: Option<OwnedFd>,
    output: tokio::sync::Mutex<mpsc::Receiver<Vec<u8>>>,
    end: watch::Receiver<Option<ProcessEnd>>,
    /// Only the task that waits for the child may signal it, or its id could be another's by then.
    signals: mpsc::UnboundedSender<Signal>,
}

impl Programs {
    pub(crate) fn start(&self, setup: &Hello, request: &ProcessStart) -> Result<u64, Failure> {
        let mut command = processes::bash(setup);
        command
            .arg("-c")
            .arg(exec::after_restoring(&request.shell, &request.command))
            .current_dir(&setup.root);
        let Started { child, stdin, stdout, stderr, terminal } = match request.terminal {
            Some(size) => on_terminal(command, size)?,
            None => on_pipes(command)?,
        };
        let ((chunks, output), (ended, end), (signals, orders)) =
            (mpsc::channel(4), watch::channel(None), mpsc::unbounded_channel());
        tokio::spawn(supervise(child, stdout, stderr, chunks, ended, orders));

        let (last_id, programs) = &mut *lock(&self.0);
        // Far apart in each executor, so that a number from before a restart names nothing.
        *last_id =
            (*last_id).max(std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)) + 1;
        programs.insert(
            *last_id,
            Arc::new(Program { input: stdin.into(), terminal, output: output.into(), end, signals }),
        );
        Ok(*last_id)
    }

    pub(crate) fn get(&self, id: u64) -> Result<Arc<Program>, Failure> {
        lock(&self.0)
            .1
            .get(&id)
            .cloned()
            .ok_or_else(|| Failure::new(FailureKind::NotFound, "the sandbox has restarted"))
    }

    pub(crate) fn kill(&self, id: u64) {
        lock(&self.0).1.remove(&id).inspect(|program| program.signal(Signal::KILL));
    }
}

impl Program {
    pub(crate) async fn read(&self) -> (Option<ProcessEnd>, Vec<u8>) {
        match self.output.lock().await.recv().await {
            Some(bytes) => (None, bytes),
            None => (self.end.borrow().clone(), Vec::new()),
        }
    }

    pub(crate) async fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        Ok(self.input.lock().await.write_all(bytes).await?)
    }

    pub(crate) fn resize(&self, size: WindowSize) -> Result<(), Failure> {
        resize(self.terminal.as_ref().ok_or_else(|| Failure::other("the program has no terminal"))?, size)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let _ = self.signals.send(signal);
    }
}

fn on_pipes(mut command: Command) -> Result<Started, Failure> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(processes::cannot_start_bash)?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(Failure::other("the program has no pipes"));
    };
    Ok(Started {
        child,
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(stderr),
        terminal: None,
    })
}

fn on_terminal(mut command: Command, size: WindowSize) -> Result<Started, Failure> {
    let (master, slave) = pty::open_pair()?;
    resize(&master, size)?;
    command.env("TERM", "xterm-256color").stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
    pty::take_control(&mut command);
    Ok(Started {
        stdin: Box::new(pipe::Sender::from_owned_fd_unchecked(master.try_clone()?)?),
        stdout: Box::new(pipe::Receiver::from_owned_fd_unchecked(master.try_clone()?)?),
        stderr: Box::new(tokio::io::empty()),
        child: command.spawn().map_err(processes::cannot_start_bash)?,
        terminal: Some(master),
    })
}

fn resize(terminal: &OwnedFd, WindowSize { columns, rows }: WindowSize) -> Result<(), Failure> {
    Ok(tcsetwinsize(terminal, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?)
}

async fn supervise(
    mut child: Child,
    mut stdout: Output,
    mut stderr: Output,
    chunks: mpsc::Sender<Vec<u8>>,
    ended: watch::Sender<Option<ProcessEnd>>,
    mut orders: mpsc::UnboundedReceiver<Signal>,
) {
    let (id, (exited, has_exited)) = (child.id().map_or(0, u32::cast_signed), watch::channel(false));
    let wait = async {
        let status = loop {
            tokio::select! {
                status = child.wait() => break status,
                order = orders.recv() => match order.filter(|order| *order != Signal::KILL).zip(Pid::from_raw(id)) {
                    Some((signal, group)) => _ = rustix::process::kill_process_group(group, signal),
                    None => {
                        processes::kill_tree(id);
                        break child.wait().await;
                    }
                },
            }
        };
        exited.send_replace(true);
        status.map_or(-1, processes::exit_code)
    };
    let forward = async {
        while let Some(bytes) = next_chunk(&mut stdout, has_exited.clone()).await
            && chunks.send(bytes).await.is_ok()
        {}
    };
    let keep_tail = async {
        let mut tail = Vec::new();
        while let Some(bytes) = next_chunk(&mut stderr, has_exited.clone()).await {
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
        }
        // A line that was cut could hold half of a secret, which no mask would match.
        let start = tail.iter().position(|&byte| byte == b'\n').filter(|_| tail.len() == STDERR_BYTES);
        String::from_utf8_lossy(&tail[start.unwrap_or(0)..]).trim().to_owned()
    };
    let (exit_code, (), stderr) = tokio::join!(wait, forward, keep_tail);
    ended.send_replace(Some(ProcessEnd { exit_code, stderr }));
}

async fn next_chunk(
    pipe: &mut (impl AsyncReadExt + Unpin),
    mut has_exited: watch::Receiver<bool>,
) -> Option<Vec<u8>> {
    let mut buffer = Vec::with_capacity(CHUNK);
    let size = tokio::select! {
        size = pipe.read_buf(&mut buffer) => size.ok(),
        () = async { _ = has_exited.wait_for(|has| *has).await } => timeout(LAST_WORDS, pipe.read_buf(&mut buffer)).await.ok()?.ok(),
    };
    (size? > 0).then_some(buffer)
}
