//! The executor as a process: how it starts, and how it takes everything with it when it ends.

use std::future::pending;
use std::io::{self, Write};
use std::os::fd::{AsFd, RawFd};
use std::process::Command;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use crate::confine::{self, LandlockPolicy};
use crate::processes::{self, ProcessId};

/// Holds a [`Launch`] as JSON. Its presence tells a program that it was started as an executor.
pub const LAUNCH_VARIABLE: &str = "IRONHAND_EXECUTOR_LAUNCH";

/// How an executor process is to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launch {
    /// Serve from a child, confined if there is a policy, and stay behind to end whatever it leaves.
    Supervise { policy: Option<LandlockPolicy> },
    /// Serve as that child.
    Supervised,
    /// Serve inside a PID namespace, whose first process does the supervising.
    Namespaced,
}

impl Launch {
    /// The value for [`LAUNCH_VARIABLE`].
    pub fn encode(&self) -> io::Result<String> {
        Ok(serde_json::to_string(self)?)
    }
}

/// Turns this process into an executor that speaks on standard input and output.
pub fn run() -> ! {
    // A thread of its own, because the caller may be inside an async runtime.
    let outcome = std::thread::Builder::new()
        .spawn(start)
        .and_then(|thread| thread.join().unwrap_or_else(|_| Err(io::Error::other("it panicked"))));
    if let Err(error) = &outcome {
        let _ = writeln!(io::stderr(), "executor: {error}");
    }
    end_with_descendants(i32::from(outcome.is_err()))
}

fn start() -> io::Result<()> {
    withhold_inherited_descriptors();
    let launch = match std::env::var(LAUNCH_VARIABLE) {
        Ok(text) => serde_json::from_str(&text)?,
        Err(_) => Launch::Supervise { policy: None },
    };
    match launch {
        Launch::Supervise { policy } => supervise(policy),
        Launch::Supervised => {
            let supervisor = rustix::process::getppid();
            serve_standard_streams(supervisor.map(Pid::as_raw_pid), end_of(supervisor))
        }
        Launch::Namespaced => {
            confine::seal_namespace();
            serve_standard_streams(Some(1), pending())
        }
    }
}

/// Whatever started the host may have left files or sockets open, and no sandbox checks those.
fn withhold_inherited_descriptors() {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|&number| number > libc::STDERR_FILENO) {
        #[expect(unsafe_code)]
        // SAFETY: this only sets a flag, and fails harmlessly on a number that is not open.
        unsafe {
            libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC)
        };
    }
}

/// Without its supervisor, an executor could neither hold commands to their limits nor end their orphans.
async fn end_of(#[cfg_attr(not(target_os = "linux"), expect(unused))] supervisor: Option<Pid>) {
    #[cfg(target_os = "linux")]
    if let Some(Ok(ended)) =
        supervisor.map(|pid| rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()))
    {
        let _ = tokio::task::spawn_blocking(move || wait_for(ended, PollFlags::IN)).await;
        return processes::become_reaper();
    }
    pending().await
}

fn wait_for(source: impl AsFd, event: PollFlags) {
    while rustix::event::poll(&mut [PollFd::new(&source, event)], None) == Err(rustix::io::Errno::INTR) {}
}

fn serve_standard_streams(reaper: Option<ProcessId>, until: impl Future<Output = ()>) -> io::Result<()> {
    confine::shield_from_commands();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let needs_pipes =
            |error| io::Error::other(format!("its input and output must be pipes from a host ({error})"));
        let reader =
            pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?).map_err(needs_pipes)?;
        let writer =
            pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?).map_err(needs_pipes)?;
        tokio::select! {
            () = crate::serve(reader, writer, reaper) => {}
            () = until => {}
        }
        Ok(())
    });
    runtime.shutdown_background();
    served
}

fn supervise(policy: Option<LandlockPolicy>) -> io::Result<()> {
    processes::become_reaper();
    // The link still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    std::os::unix::process::CommandExt::arg0(&mut command, std::env::args_os().next().unwrap_or_default());
    command.args(std::env::args_os().skip(1)).env(LAUNCH_VARIABLE, Launch::Supervised.encode()?);

    // Confinement binds a thread and its children, so the rest of this process stays out of their reach.
    let starter = std::thread::Builder::new().spawn(move || {
        policy.as_ref().map_or(Ok(()), confine::restrict_thread)?;
        command.spawn()
    })?;
    let child = starter.join().map_err(|_| io::Error::other("confining it panicked"))??.id().cast_signed();

    // The child notices a dead host too, unless a command has stopped it.
    std::thread::Builder::new().spawn(|| {
        wait_for(io::stdin(), PollFlags::HUP);
        end_with_descendants(0)
    })?;
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((ended, _))) if ended.as_raw_pid() == child => return Ok(()),
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn end_with_descendants(status: i32) -> ! {
    let own = processes::own_id();
    processes::kill_trees(|process| process.parent == own);
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    std::process::exit(status)
}
