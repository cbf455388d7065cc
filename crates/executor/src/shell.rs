//! A persistent bash on a terminal.
//!
//! The terminal outlives any one bash, so a command that ends the shell leaves background jobs their output.

mod backlog;
mod bash;
pub(crate) mod driver;
pub(crate) mod pty;
mod told;
mod waiting;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use self::backlog::Backlog;
use self::bash::{Bash, Control, News};
use self::pty::Pty;
use self::told::Told;
use self::waiting::Watcher;
use crate::lock;
use crate::processes::{self, ProcessId};
use crate::protocol::{
    Activity, Failure, FailureKind, Hello, Rejoined, ShellProgress, ShellStarted, ShellState,
};

const CTRL_C: u8 = 3;
/// How long a command has to obey Ctrl-C before it is killed.
const INTERRUPT_GRACE: Duration = Duration::from_millis(500);
/// How long a command must be silent between two looks at what it is doing.
const QUIET: Duration = Duration::from_millis(200);

pub(crate) struct Shell {
    setup: Arc<Hello>,
    reaper: Option<ProcessId>,
    pty: Pty,
    inner: Mutex<Inner>,
    /// Wakes whoever waits for output, for its being taken, or for a command's end.
    changed: Notify,
    /// Held while a command is being started.
    starting: tokio::sync::Mutex<()>,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Default)]
struct Inner {
    backlog: Backlog,
    control: Option<Control>,
    running: Option<Running>,
    /// The last command's end, until it has been read.
    ended: Option<Activity>,
    told: Option<Told>,
    commands: u64,
    last_exit_code: i32,
    directory: String,
    /// Jobs that outlived an earlier bash, by id and start time.
    orphans: HashSet<(ProcessId, u64)>,
}

struct Running {
    /// With `earlier_jobs`, this tells the command's processes from older ones.
    started: u64,
    earlier_jobs: HashSet<ProcessId>,
    interrupted: bool,
    /// Whether a second request for the report is queued. A signal can make bash drop the first.
    spare_report: bool,
    watcher: Watcher,
}

impl Shell {
    pub(crate) fn open(setup: Arc<Hello>, reaper: Option<ProcessId>) -> Result<Arc<Self>, Failure> {
        let pty =
            Pty::open().map_err(|error| Failure::other(format!("no terminal could be opened: {error}")))?;
        let (inner, changed, starting, tasks) = Default::default();
        let shell = Arc::new(Self { setup, reaper, pty, inner, changed, starting, tasks });
        lock(&shell.tasks).spawn(shell.clone().collect_output());
        Ok(shell)
    }

    pub(crate) async fn run(
        self: Arc<Self>,
        command: &[u8],
        restore: &ShellState,
        mut needs: Vec<String>,
    ) -> Result<ShellStarted, Failure> {
        let _starting = self.starting.lock().await;
        if lock(&self.inner).running.is_some() {
            return Err(Failure::new(FailureKind::Busy, "the previous command is still running"));
        }
        if command.contains(&0) {
            return Err(Failure::other("a command cannot hold a NUL character; write it as \\0 for printf"));
        }
        if !self.setup.root.is_dir() {
            return Err(Failure::other(format!(
                "the workspace {} no longer exists",
                self.setup.root.display()
            )));
        }
        self.pty.reset()?;
        let new_shell = lock(&self.inner).control.is_none();
        if new_shell {
            let (bash, control) = Bash::start(&self.setup, &self.pty, restore).await?;
            let mut inner = lock(&self.inner);
            (inner.control, inner.last_exit_code) = (Some(control), 0);
            inner.directory.clone_from(&restore.directory);
            let mut tasks = lock(&self.tasks);
            while tasks.try_join_next().is_some() {}
            tasks.spawn(self.clone().follow(bash));
        }

        needs.retain(|name| {
            new_shell && !restore.exports.contains_key(name) && !self.setup.environment.contains_key(name)
        });
        if !needs.is_empty() {
            return Ok(ShellStarted { new_shell, lacks: needs, lost_directory: None });
        }

        let inner = &mut *lock(&self.inner);
        let control =
            inner.control.as_ref().ok_or_else(|| Failure::other("bash ended as soon as it started"))?;
        let is_lost = !inner.directory.is_empty() && !Path::new(&inner.directory).is_dir();
        inner.commands += 1;
        inner.ended = None;
        inner.told.iter_mut().for_each(Told::note_command);
        inner.running = Some(Running {
            started: processes::now_in_ticks(),
            earlier_jobs: processes::children(control.id),
            interrupted: false,
            spare_report: false,
            watcher: Watcher::default(),
        });
        control.send(driver::run(command, inner.last_exit_code, is_lost.then_some(&self.setup.root)));
        control.send(driver::report(inner.commands));
        Ok(ShellStarted { new_shell, lacks: needs, lost_directory: is_lost.then(|| inner.directory.clone()) })
    }

    pub(crate) async fn read(&self, wait_ms: u64) -> (ShellProgress, Vec<u8>) {
        let deadline = Instant::now() + Duration::from_millis(wait_ms.min(u64::from(u32::MAX)));
        let has_news = |inner: &Inner| inner.running.is_none() || !inner.backlog.is_empty();
        let mut stance = Activity::Running;
        while stance == Activity::Running {
            let look_at = Instant::now() + QUIET;
            if timeout_at(deadline.min(look_at), self.until(has_news)).await.is_ok() || deadline <= look_at {
                break;
            }
            stance = self.look_at_quiet_command();
        }

        let mut inner = lock(&self.inner);
        let (bytes, dropped) = inner.backlog.take();
        let activity = match &mut inner.running {
            Some(running) if !bytes.is_empty() => {
                running.watcher = Watcher::default();
                Activity::Running
            }
            Some(_) => stance,
            None => inner.ended.take().unwrap_or(Activity::Idle),
        };
        inner.told.iter_mut().for_each(|told| told.note_reading(&bytes, dropped, &activity));
        self.changed.notify_waiters();
        (ShellProgress { activity, dropped, incidents: Vec::new() }, bytes)
    }

    pub(crate) async fn input(&self, bytes: &[u8]) -> Result<(), Failure> {
        {
            let mut inner = lock(&self.inner);
            let idle = || Failure::new(FailureKind::Idle, "no command is running");
            let running = inner.running.as_mut().ok_or_else(idle)?;
            // A program that took Ctrl-C in its stride, such as a REPL, was not interrupted.
            running.interrupted = bytes.contains(&CTRL_C);
            (running.spare_report, running.watcher) = (false, Watcher::default());
            inner.told.iter_mut().for_each(|told| told.has_acted = true);
        }
        self.pty.type_in(bytes).await
    }

    /// From now on, keeps what the host is told during `action`. That of an earlier one has been recorded.
    pub(crate) fn turn_to(&self, action: u64) {
        let told = &mut lock(&self.inner).told;
        told.take_if(|told| told.action != action);
        told.get_or_insert_with(|| Told::new(action));
    }

    pub(crate) fn rejoin(&self, action: u64) -> Option<Rejoined> {
        let inner = &mut *lock(&self.inner);
        let told = inner.told.as_mut().filter(|told| told.action == action)?;
        inner.backlog.put_back(std::mem::take(&mut told.output));
        inner.ended = inner.ended.take().or(told.ended.take());
        Some(Rejoined { has_acted: told.has_acted })
    }

    pub(crate) async fn interrupt(&self) {
        let obeyed = async {
            // Bash misses a Ctrl-C that falls between two short programs, as in a polling loop.
            while !self.input(&[CTRL_C]).await.is_err_and(|failure| failure.kind == FailureKind::Idle) {
                self.ask_for_spare_report();
                let _ = timeout(INTERRUPT_GRACE / 4, self.until(|inner| inner.running.is_none())).await;
            }
        };
        if timeout(INTERRUPT_GRACE, obeyed).await.is_err() {
            let inner = lock(&self.inner);
            if let (Some(control), Some(running)) = (&inner.control, &inner.running) {
                // Bash goes too, or it would carry on with the rest of the command line.
                processes::signal(control.id, rustix::process::Signal::STOP);
                self.pty.kill_foreground(control.id);
                running.kill_processes(control.id);
                processes::signal(control.id, rustix::process::Signal::KILL);
            }
        }
    }

    /// Ends bash and everything that came from this terminal.
    pub(crate) fn kill(&self) {
        let mut inner = lock(&self.inner);
        if let Some(control) = inner.control.take() {
            self.pty.kill_foreground(control.id);
            processes::kill_tree(control.id);
        }
        if !inner.orphans.is_empty() {
            processes::kill_trees(|process| inner.orphans.contains(&(process.id, process.started)));
        }
        inner.running = None;
        drop(inner);
        lock(&self.tasks).abort_all();
        self.changed.notify_waiters();
    }

    async fn until(&self, condition: impl Fn(&Inner) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&lock(&self.inner)) {
                return;
            }
            changed.await;
        }
    }

    fn look_at_quiet_command(&self) -> Activity {
        self.ask_for_spare_report();
        lock(&self.inner)
            .running
            .as_mut()
            .map_or(Activity::Running, |running| running.watcher.look(&self.pty))
    }

    fn ask_for_spare_report(&self) {
        let inner = &mut *lock(&self.inner);
        if let (Some(control), Some(running)) = (&inner.control, &mut inner.running)
            && !std::mem::replace(&mut running.spare_report, true)
        {
            control.send(driver::report(inner.commands));
        }
    }

    async fn collect_output(self: Arc<Self>) {
        loop {
            // A reader that is merely slow holds the command back. An absent one must not.
            let patience = lock(&self.inner).backlog.patience();
            if let Some(patience) = patience {
                let _ = timeout(patience, self.until(|inner| inner.backlog.is_empty())).await;
            }
            let Some(mut ready) = self.pty.output_ready().await else { return };
            if self.pty.drain_into(&mut lock(&self.inner).backlog) {
                ready.clear_ready();
            }
            self.changed.notify_waiters();
            tokio::task::yield_now().await;
        }
    }

    /// Records the end of each command, and at last of bash itself.
    async fn follow(self: Arc<Self>, mut bash: Bash) {
        loop {
            let news = bash.next().await;
            let inner = &mut *lock(&self.inner);
            let (exit_code, state) = match news {
                News::Report { command, .. } if command != inner.commands || inner.running.is_none() => {
                    continue;
                }
                News::Report { exit_code, state, .. } => {
                    inner.directory.clone_from(&state.directory);
                    (exit_code, Some(state))
                }
                News::Exit(exit_code) => {
                    inner.control = None;
                    inner.orphans.extend(self.find_orphans());
                    (exit_code, None)
                }
            };
            let is_alive = state.is_some();
            if let Some(running) = inner.running.take() {
                if running.interrupted && is_alive {
                    running.kill_processes(bash.id);
                }
                self.pty.drain_into(&mut inner.backlog);
                (inner.ended, inner.last_exit_code) = (Some(Activity::Ended { exit_code, state }), exit_code);
            }
            self.changed.notify_waiters();
            if !is_alive {
                return;
            }
        }
    }

    fn find_orphans(&self) -> impl Iterator<Item = (ProcessId, u64)> {
        let (reaper, own) = (self.reaper, processes::own_id());
        let inherited = processes::all().into_iter().filter(move |p| Some(p.parent) == reaper && p.id != own);
        inherited.map(|process| (process.id, process.started))
    }
}

impl Running {
    fn kill_processes(&self, bash: ProcessId) {
        processes::kill_trees(|process| {
            process.parent == bash
                && process.started >= self.started
                && !self.earlier_jobs.contains(&process.id)
        });
    }
}
