//! An executor that is a child of this process.

mod cgroup;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ironhand_executor::protocol::Hello;
use ironhand_executor::{LAUNCH_VARIABLE, Launch};
use rustix::fs::Access;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use self::cgroup::ProcessCap;
use crate::links::Resolved;
use crate::{Connection, OpenError, Options};

const MAX_LAST_WORDS: u64 = 4096;

/// A command that runs this very program again, or the configured executor.
pub(crate) fn executor_command(options: &Options) -> Command {
    let mut command =
        Command::new(if is_own_executor(options) { Path::new("/proc/self/exe") } else { &options.executor });
    command.arg0(&options.executor).arg("executor");
    command
}

/// Where any process can read the executor.
pub(crate) fn executor_file(options: &Options) -> PathBuf {
    let own = Path::new("/proc/self").canonicalize().ok().filter(|_| is_own_executor(options));
    own.map_or(options.executor.clone(), |process| process.join("exe"))
}

/// Commands may be able to replace the file, but not what the link in `/proc` leads to.
fn is_own_executor(options: &Options) -> bool {
    cfg!(target_os = "linux") && std::env::current_exe().is_ok_and(|own| own == options.executor)
}

/// Runs `command`, which must end up starting an executor, with nothing of the host's environment.
pub(crate) async fn spawn(
    mut command: Command,
    launch: &Launch,
    hello: Hello,
    options: &Options,
) -> Result<Connection, OpenError> {
    let program = PathBuf::from(command.get_program());
    let started = async {
        command.env_clear().env(LAUNCH_VARIABLE, launch.encode()?).current_dir("/");
        // A program built on the SDK may need this to load at all.
        command.envs(library_path(options).map(|paths| ("LD_LIBRARY_PATH", paths)));
        // A group of its own keeps the terminal's Ctrl-C from reaching it.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);

        let ((send_pipes, pipes), (send_last_words, last_words)) = (oneshot::channel(), oneshot::channel());
        let max_processes = hello.limits.processes;
        // Bubblewrap dies with the thread that started it, so that thread must be one that waits for it.
        std::thread::Builder::new().name("executor".into()).spawn(move || {
            let cap = max_processes.and_then(ProcessCap::enter);
            let mut child = match command.spawn() {
                Ok(child) => child,
                Err(error) => return drop(send_pipes.send(Err(error))),
            };
            // Commands inherit this, so that they go first when memory runs out. Inside, /proc may be read-only.
            #[cfg(target_os = "linux")]
            let _ = std::fs::write(format!("/proc/{}/oom_score_adj", child.id()), "500");
            let _ = send_pipes.send(
                child.stdout.take().zip(child.stdin.take()).ok_or_else(|| io::Error::other("no pipes")),
            );
            let mut words = Vec::new();
            child.stderr.take().map(|stderr| stderr.take(MAX_LAST_WORDS).read_to_end(&mut words));
            let _ = child.wait();
            drop(cap);
            let _ = send_last_words.send(String::from_utf8_lossy(&words).trim().to_owned());
        })?;

        let (stdout, stdin) = pipes.await.map_err(io::Error::other)??;
        io::Result::Ok(Connection {
            reader: Box::new(pipe::Receiver::from_owned_fd(stdout.into())?),
            writer: Box::new(pipe::Sender::from_owned_fd(stdin.into())?),
            hello,
            ended: Box::pin(async { last_words.await.unwrap_or_default() }),
        })
    };
    started.await.map_err(|error| {
        OpenError::Unavailable(format!("{} could not be started: {error}", program.display()))
    })
}

/// Finds a program for the host to run, never one that a command could have supplied.
pub(crate) fn find_trusted(name: &str, options: &Options) -> Option<PathBuf> {
    let writable = options.writable();
    let mut candidates = std::env::split_paths(options.environment.get("PATH")?).map(|path| path.join(name));
    candidates.find(|program| {
        program.is_file()
            && rustix::fs::access(program, Access::EXEC_OK).is_ok()
            && is_trusted(program, &writable)
    })
}

/// The part of the host's library path where no command can leave a library. It is used before confinement.
pub(crate) fn library_path(options: &Options) -> Option<OsString> {
    let (paths, writable) = (std::env::var_os("LD_LIBRARY_PATH")?, options.writable());
    std::env::join_paths(std::env::split_paths(&paths).filter(|path| is_trusted(path, &writable))).ok()
}

fn is_trusted(path: &Path, writable: &[PathBuf]) -> bool {
    path.is_absolute() && Resolved::new(path).is_some_and(|resolved| !resolved.is_controlled(writable))
}
