//! An executor that is a child of this process.

mod cgroup;

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ironhand_executor::protocol::Hello;
use ironhand_executor::{LAUNCH_VARIABLE, Launch};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use self::cgroup::ProcessCap;
use crate::{Connection, OpenError, Options};

const MAX_LAST_WORDS: u64 = 4096;

/// A command that runs this very program again, or the configured executor.
pub(crate) fn executor_command(options: &Options) -> Command {
    // Commands may be able to replace the file, but not what this link leads to.
    let is_self =
        cfg!(target_os = "linux") && std::env::current_exe().is_ok_and(|own| own == options.executor);
    let mut command = Command::new(if is_self { Path::new("/proc/self/exe") } else { &options.executor });
    command.arg0(&options.executor).arg("executor");
    command
}

/// Runs `command`, which must end up starting an executor, with nothing of the host's environment.
pub(crate) async fn spawn(
    mut command: Command,
    launch: &Launch,
    hello: Hello,
) -> Result<Connection, OpenError> {
    let program = PathBuf::from(command.get_program());
    let started = async {
        command.env_clear().env(LAUNCH_VARIABLE, launch.encode()?).current_dir("/");
        // A program built on the SDK may need this to load at all.
        command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|paths| ("LD_LIBRARY_PATH", paths)));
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

/// Finds a program for the host to run, never one that the workspace could have supplied.
pub(crate) fn find_trusted(name: &str, options: &Options) -> Option<PathBuf> {
    let is_outside = |path: &Path| {
        let granted = options.sandbox.write.iter();
        granted
            .chain([&options.root, &options.homes, &options.temp])
            .all(|writable| !path.starts_with(writable))
    };
    let folders = std::env::split_paths(options.environment.get("PATH")?);
    folders.filter(|folder| folder.is_absolute() && is_outside(folder)).find_map(|folder| {
        let program = folder.join(name).canonicalize().ok().filter(|real| is_outside(real) && real.is_file());
        program.map(|_| folder.join(name))
    })
}
