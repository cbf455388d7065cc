//! Starting, finding and ending processes. Without `/proc`, the table is empty and only groups can be ended.

use std::collections::{HashMap, HashSet};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Signal};

use crate::protocol::{Failure, Hello};

pub(crate) type ProcessId = i32;

/// Bounds the wait for a process that cannot be killed, such as one stuck on a dead network mount.
const KILL_ROUNDS: usize = 200;

/// A bash in a session of its own, with only the host's chosen environment.
pub(crate) fn bash(setup: &Hello) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("bash");
    command.env_clear().envs(&setup.environment).args(["--noprofile", "--norc"]);
    let prepare = || {
        rustix::process::setsid()?;
        // Orphans then stay in this tree, where an interrupt can find them.
        become_reaper();
        // `nohup` and `&` leave signals ignored, and Ctrl-C would do nothing.
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM] {
            #[expect(unsafe_code)]
            // SAFETY: restoring a default disposition installs no handler.
            unsafe {
                libc::signal(signal, libc::SIG_DFL)
            };
        }
        Ok(())
    };
    #[expect(unsafe_code)]
    // SAFETY: `prepare` makes only async-signal-safe system calls, and does not allocate.
    unsafe {
        command.pre_exec(prepare)
    };
    command
}

pub(crate) fn become_reaper() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

pub(crate) fn cannot_start_bash(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Failure::other("bash was not found in the sandbox; install it, or put it on PATH")
        }
        _ => Failure::other(format!("bash could not be started: {error}")),
    }
}

/// The status as a shell would report it.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

pub(crate) fn own_id() -> ProcessId {
    std::process::id().cast_signed()
}

/// A living process.
#[derive(Debug, Clone)]
pub(crate) struct Process {
    pub id: ProcessId,
    pub name: String,
    pub parent: ProcessId,
    pub group: ProcessId,
    pub cpu_ticks: u64,
    pub threads: u64,
    /// In ticks since boot. With `id`, it names one process for good.
    pub started: u64,
    pub resident_pages: u64,
}

impl Process {
    fn read(id: ProcessId) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let threads = field(20)?;
        if matches!(fields[0], "Z" | "X") && threads <= 1 {
            return None;
        }
        Some(Self {
            id,
            name: name.into(),
            parent: field(4)? as ProcessId,
            group: field(5)? as ProcessId,
            cpu_ticks: field(14)? + field(15)?,
            threads,
            started: field(22)?,
            resident_pages: field(24)?,
        })
    }
}

/// Every living process that this one can see.
pub(crate) fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// The processes that `is_root` picks, with all their descendants.
pub(crate) fn trees(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, rest): (Vec<_>, Vec<_>) = all().into_iter().partition(is_root);
    let mut children = HashMap::<ProcessId, Vec<Process>>::new();
    for process in rest {
        children.entry(process.parent).or_default().push(process);
    }
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.id).unwrap_or_default());
        next += 1;
    }
    found
}

/// The children of a single-threaded process. Quick enough to call for every command.
pub(crate) fn children(parent: ProcessId) -> HashSet<ProcessId> {
    match fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")) {
        Ok(list) => list.split_whitespace().filter_map(|id| id.parse().ok()).collect(),
        Err(_) => all().iter().filter(|process| process.parent == parent).map(|process| process.id).collect(),
    }
}

/// The present moment, on the clock of [`Process::started`].
pub(crate) fn now_in_ticks() -> u64 {
    #[cfg(target_os = "linux")]
    let clock = rustix::time::ClockId::Boottime;
    #[cfg(not(target_os = "linux"))]
    let clock = rustix::time::ClockId::Monotonic;
    let (now, rate) = (rustix::time::clock_gettime(clock), rustix::param::clock_ticks_per_second());
    now.tv_sec as u64 * rate + now.tv_nsec as u64 * rate / 1_000_000_000
}

pub(crate) fn signal(id: ProcessId, signal: Signal) {
    if let Some(pid) = Pid::from_raw(id) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Kills the trees that `is_root` picks, again and again, since they may be forking.
pub(crate) fn kill_trees(is_root: impl Fn(&Process) -> bool) {
    for _ in 0..KILL_ROUNDS {
        let victims = trees(&is_root);
        if victims.is_empty() {
            return;
        }
        // All stop before any dies, so that no parent reacts to a child's death by starting another.
        for next in [Signal::STOP, Signal::KILL] {
            victims.iter().for_each(|victim| signal(victim.id, next));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Kills all that this executor has started, and the orphans that `reaper` has inherited.
pub(crate) fn kill_commands(reaper: ProcessId) {
    let own = own_id();
    kill_trees(|process| process.parent == own || process.parent == reaper && process.id != own);
}

/// Kills a child that [`bash`] started, with all its descendants. It must not have been waited for yet.
pub(crate) fn kill_tree(leader: ProcessId) {
    // The leader goes last, because it inherits the orphans.
    signal(leader, Signal::STOP);
    kill_trees(|process| process.parent == leader);
    if let Some(group) = Pid::from_raw(leader) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}
