//! The executor as a process: how it starts, and how it takes everything with it when it ends.

use std::ffi::{OsStr, OsString};
use std::future::pending;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Once};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use crate::confine::{self, LandlockPolicy};
use crate::container::{self, Container};
use crate::daemon;
use crate::processes::{self, ProcessId};
use crate::protocol::websocket::TOKEN_VARIABLE;

/// Holds a [`Launch`] as JSON. Its presence tells a program that it was started as an executor.
pub const LAUNCH_VARIABLE: &str = "IRONHAND_EXECUTOR_LAUNCH";

/// Holds a guest's own `LD_PRELOAD`, which is for its commands. It may not suit the libraries that the executor brings.
pub const PRELOAD_VARIABLE: &str = "IRONHAND_EXECUTOR_PRELOAD";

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
    /// Supervise as the first process of a container.
    Contain(Container),
    /// In such a container, run the further arguments as root.
    AsRoot { users_trees: Vec<PathBuf> },
    /// Join standard input and output to the daemon of this name, whose folder is in `base`.
    Attach { name: String, base: Option<PathBuf> },
    /// Supervise a daemon, whose listening socket is standard input.
    Daemon { folder: PathBuf },
    /// Serve as that daemon.
    Lasting { folder: PathBuf },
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
    std::process::exit(outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "executor: {error}");
        1
    }))
}

/// Returns the exit status.
fn start() -> io::Result<i32> {
    let launch = match std::env::var(LAUNCH_VARIABLE) {
        Ok(text) => serde_json::from_str(&text)?,
        Err(_) => Launch::Supervise { policy: None },
    };
    if !matches!(launch, Launch::AsRoot { .. }) {
        withhold_inherited_descriptors();
    }
    let parent = rustix::process::getppid();
    let outcome = match launch {
        Launch::AsRoot { users_trees } => return container::run_as_root(&users_trees),
        Launch::Attach { name, base } => return daemon::attach(&name, base).map(|()| 0),
        Launch::Supervise { policy } => supervise(
            &Launch::Supervised,
            move |_| policy.as_ref().map_or(Ok(()), confine::restrict_thread),
            || {},
        ),
        Launch::Contain(container) => {
            let ending = container.ending()?;
            supervise(&Launch::Supervised, move |child| container.prepare(child), ending)
        }
        Launch::Daemon { folder } => {
            let _ = rustix::process::setsid();
            supervise(&Launch::Lasting { folder }, |_| Ok(()), || {})
        }
        Launch::Supervised => work(serve_standard_streams(parent.map(Pid::as_raw_pid)), end_of(parent)),
        Launch::Lasting { folder } => {
            work(daemon::serve(folder, parent.map(Pid::as_raw_pid)), end_of(parent))
        }
        Launch::Namespaced => {
            confine::seal_namespace();
            work(serve_standard_streams(Some(1)), pending())
        }
    };
    end_descendants();
    outcome.map(|()| 0)
}

/// How this executor was started, up to the word `executor`. That may begin with a loader and its options.
pub(crate) fn own_command_line() -> Vec<OsString> {
    let mut words: Vec<OsString> = match std::fs::read("/proc/self/cmdline") {
        Ok(line) => line.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).into()).collect(),
        Err(_) => std::env::args_os().collect(),
    };
    words.truncate(words.iter().skip(1).position(|word| word == "executor").unwrap_or(0) + 1);
    words.push("executor".into());
    words
}

/// Starts this executor again.
pub(crate) fn own_command(launch: &Launch) -> io::Result<Command> {
    // The link still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let (mut command, mut words) = (Command::new(program), own_command_line().into_iter());
    command.arg0(words.next().unwrap_or_default()).args(words);
    command.env(LAUNCH_VARIABLE, launch.encode()?).env_remove(TOKEN_VARIABLE);
    Ok(command)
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

fn work(serving: impl Future<Output = io::Result<()>>, until: impl Future<Output = ()>) -> io::Result<()> {
    confine::shield_from_commands();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        tokio::select! {
            served = serving => served,
            () = until => Ok(()),
        }
    });
    runtime.shutdown_background();
    served
}

async fn serve_standard_streams(reaper: Option<ProcessId>) -> io::Result<()> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("a backend starts this. To serve other machines, pass --listen"));
    }
    let reader = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?);
    let writer = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?);
    match (reader, writer) {
        (Ok(reader), Ok(writer)) => crate::serve(reader, writer, reaper).await,
        // Some container runtimes give sockets. Threads can wait for those, unless the attempt above has got in the way.
        _ => {
            for stream in [io::stdin().as_fd(), io::stdout().as_fd()] {
                rustix::io::ioctl_fionbio(stream, false)?;
            }
            crate::serve(tokio::io::stdin(), tokio::io::stdout(), reaper).await;
        }
    }
    Ok(())
}

/// `prepare` runs on the thread that starts the child. What it confines binds that thread and its children, so the
/// rest of this process stays out of their reach. `ending` runs once they are all gone.
fn supervise(
    child: &Launch,
    prepare: impl FnOnce(&mut Command) -> io::Result<()> + Send + 'static,
    ending: impl Fn() + Send + Sync + 'static,
) -> io::Result<()> {
    processes::become_reaper();
    let (mut command, has_one_host) = (own_command(child)?, matches!(child, Launch::Supervised));
    let starter =
        std::thread::Builder::new().spawn(move || prepare(&mut command).and_then(|()| command.spawn()))?;
    let child = starter.join().map_err(|_| io::Error::other("confining it panicked"))??.id().cast_signed();

    let once = Once::new();
    let end = Arc::new(move || {
        once.call_once(|| {
            end_descendants();
            ending();
        })
    });
    // The child notices a dead host too, unless a command has stopped it.
    if has_one_host {
        let end = end.clone();
        std::thread::Builder::new().spawn(move || {
            wait_for(io::stdin(), PollFlags::HUP);
            end();
            std::process::exit(0)
        })?;
    }
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((ended, _))) if ended.as_raw_pid() != child => {}
            Ok(None) | Err(rustix::io::Errno::INTR) => {}
            // An error means that the other thread has waited for them all.
            Ok(Some(_)) | Err(_) => break,
        }
    }
    end();
    Ok(())
}

fn end_descendants() {
    let own = processes::own_id();
    processes::kill_trees(|process| process.parent == own);
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
}
