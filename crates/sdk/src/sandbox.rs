//! Opens a conversation's workspace, with this program or another as its executor.

mod alone;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use ironhand_events::{EventId, State, WorkspaceInfo};
use ironhand_store::Fence;
use ironhand_workspace::protocol::websocket::TOKEN_VARIABLE;
use ironhand_workspace::{BackendKind, Options, SandboxSettings, Workspace};

pub use self::alone::{Sandbox, provide_image};
use crate::{Config, Error, ErrorKind, Result};

/// A conversation's temp folder goes once it has not been opened or changed for this long.
const TEMP_LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

static CAN_BE_EXECUTOR: AtomicBool = AtomicBool::new(false);

/// Lets this program be its own executor, the part that runs inside the sandbox. Call it first in `main`.
///
/// When the program has been started as an executor, this never returns. Where `main` is not yours, as in
/// tests, set `executor` in the [`Config`] to the path of an `ironhand` binary instead.
pub fn init() {
    if std::env::var_os(ironhand_executor::LAUNCH_VARIABLE).is_some() {
        run_executor();
    }
    CAN_BE_EXECUTOR.store(true, Ordering::Relaxed);
}

/// Serves the executor's protocol on standard input and output, then ends the process.
#[doc(hidden)]
pub fn run_executor() -> ! {
    ironhand_executor::run()
}

/// Where a conversation works.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub root: PathBuf,
    /// A copy that stands in for `root`.
    pub copy: Option<PathBuf>,
    /// What an earlier process found to hold a key, which this one may not know.
    pub hidden: Vec<PathBuf>,
    pub read_only: bool,
}

impl Place {
    pub(crate) fn at(directory: &Path) -> Result<Self> {
        Ok(Self { root: resolve_directory(directory)?, copy: None, hidden: Vec::new(), read_only: false })
    }

    /// Where a conversation last worked.
    pub(crate) fn of(state: &State, directory: &Path) -> Result<Self> {
        let hidden =
            state.workspace.iter().flat_map(|workspace| &workspace.hidden).map(PathBuf::from).collect();
        let place = Self { hidden, ..Self::at(directory)? };
        Ok(match state.workspace.as_ref().and_then(|workspace| workspace.copy_of.as_ref()) {
            Some(original) => Self { root: original.into(), copy: Some(place.root), ..place },
            None => place,
        })
    }

    /// The directory whose files change.
    pub(crate) fn directory(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.root)
    }

    /// Where Ironhand keeps what belongs to the project and to no one conversation.
    pub(crate) fn own_folder(&self, config: &Config) -> PathBuf {
        config.folders.data.join("projects").join(ironhand_workspace::project_name(&self.root))
    }

    pub(crate) fn describe(&self, config: &Config, workspace: &Workspace) -> WorkspaceInfo {
        let (description, text) =
            (workspace.description(), |path: &Path| path.to_string_lossy().into_owned());
        let mut info = WorkspaceInfo::default();
        (info.directory, info.backend) = (text(&description.directory), description.backend.clone());
        (info.confinement, info.network) = (description.confinement.clone(), description.network);
        (info.image, info.location) = (description.image.clone(), description.location.clone());
        (info.lasting, info.detached) = (description.is_lasting, description.is_detached);
        (info.allowed_hosts, info.directions) = (description.allowed_hosts.clone(), config.directions());
        info.read_only = description.read_only;
        info.hidden = description.hidden.iter().map(|path| text(path)).collect();
        info.copy_of = self.copy.is_some().then(|| text(&self.root));
        info.seen_at = (description.root != description.directory).then(|| text(&description.root));
        info
    }
}

/// Returns the workspace of a new conversation, with warnings for the user.
pub(crate) async fn open(
    config: &Config,
    place: &Place,
    conversation: &str,
) -> Result<(Workspace, Vec<String>)> {
    config.check_choices()?;
    start(options(config, place, conversation)?).await
}

/// The same for one whose log has got to `last_event`.
pub(crate) async fn reopen(
    config: &Config,
    place: &Place,
    conversation: &str,
    last_event: EventId,
    fence: Fence,
) -> Result<(Workspace, Vec<String>)> {
    config.check_choices()?;
    start(Options {
        epoch: last_event,
        fence: Some(guarded_by(fence)),
        ..options(config, place, conversation)?
    })
    .await
}

pub(crate) fn guarded_by(fence: Fence) -> ironhand_workspace::Fence {
    std::sync::Arc::new(move || {
        let fence = fence.clone();
        Box::pin(async move { fence.holds().await })
    })
}

/// A workspace on the directory itself, for Ironhand's own work on its files: to list, copy or rewind them. That
/// needs no image, pod or other machine.
pub(crate) async fn open_files(config: &Config, place: &Place, conversation: &str) -> Result<Workspace> {
    let mut options = options(config, place, conversation)?;
    let (chosen, sandbox) = (options.backend, &mut options.sandbox);
    (sandbox.allow_hosts, sandbox.ports, sandbox.max_cpus, sandbox.repository) = Default::default();
    if !chosen.is_guest() {
        return Ok(start(options).await?.0);
    }
    match start(Options { backend: BackendKind::Native, ..options.clone() }).await {
        // As on macOS. None of that work runs anything of the repository's or the model's. But a link that is
        // swapped in at the right moment could lead one person's to another's files.
        Err(error) if error.kind() == ErrorKind::Sandbox && !config.is_tenants() => {
            Ok(start(unconfined(options)).await?.0)
        }
        opened => Ok(opened?.0),
    }
}

/// For the user's own commands.
pub(crate) async fn open_unconfined(config: &Config, place: &Place, conversation: &str) -> Result<Workspace> {
    let mut options = unconfined(options(config, place, conversation)?);
    // A variable such as BASH_ENV would run a client's code out here.
    options.passed = config.passed_secrets();
    config.clients_secrets().for_each(|(name, _)| _ = options.passed.remove(&name));
    Ok(start(options).await?.0)
}

fn unconfined(options: Options) -> Options {
    Options { backend: BackendKind::Local, sandbox: SandboxSettings::default(), read_only: false, ..options }
}

fn options(config: &Config, place: &Place, conversation: &str) -> Result<Options> {
    let (folders, settings) = (&config.folders, &config.settings);
    Ok(Options {
        backend: config.backend(),
        name: conversation.into(),
        epoch: 0,
        fence: None,
        sandbox: settings.sandbox.clone(),
        image: settings.image.clone(),
        earlier_image: config.earlier_image.clone(),
        docker: settings.docker.clone(),
        kubernetes: settings.kubernetes.clone(),
        ssh: settings.ssh.clone(),
        remote: settings.remote.clone(),
        token: config.variable(TOKEN_VARIABLE).filter(|token| !token.trim().is_empty()),
        root: place.root.clone(),
        copy: place.copy.clone(),
        hidden: place.hidden.clone(),
        executor: executor(config)?,
        executors: settings.executors.clone(),
        environment: config.environment.clone(),
        secrets: config.masker().values().into(),
        passed: config.task_variables.clone().into_iter().chain(config.passed_secrets()).collect(),
        read_only: place.read_only,
        private: folders.private(),
        homes: folders.homes(),
        temp: folders.temp(conversation),
        cache: folders.cache.clone(),
        mirror_folder: folders.mirror(conversation),
        largest_recorded_file: u64::from(settings.checkpoints.max_file_mb.min(50)) << 20,
        progress: config.progress.clone(),
    })
}

async fn start(options: Options) -> Result<(Workspace, Vec<String>)> {
    let _ = File::open(&options.temp).and_then(|temp| temp.set_modified(SystemTime::now()));
    let opened = Box::pin(ironhand_workspace::open(&options)).await;
    match opened {
        Ok(_) if !is_time_to_sweep() => {}
        Ok(_) => drop(std::thread::Builder::new().spawn(move || options.temp.parent().map(remove_old_temps))),
        Err(_) => drop(fs::remove_dir(&options.temp)),
    }
    Ok(opened?)
}

/// The real path of a directory to work in.
fn resolve_directory(directory: &Path) -> Result<PathBuf> {
    let problem = match directory.canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => return Ok(real),
        Ok(real) if real.is_dir() => "has a path that is not UTF-8; rename it".into(),
        Ok(_) => "is not a directory".into(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be opened: {error}"),
    };
    Err(Error::new(ErrorKind::NotFound, format!("the workspace {} {problem}", directory.display())))
}

fn executor(config: &Config) -> Result<PathBuf> {
    match &config.settings.executor {
        Some(path) => path
            .canonicalize()
            .map_err(|error| Error::config(format!("the executor {}: {error}", path.display()))),
        None if CAN_BE_EXECUTOR.load(Ordering::Relaxed) => std::env::current_exe().map_err(|error| {
            Error::new(ErrorKind::Sandbox, format!("this program cannot find its own file: {error}"))
        }),
        None => Err(Error::config(
            "there is no executor: call `ironhand_sdk::init()` first in `main`, or set `executor` to an `ironhand` binary",
        )),
    }
}

/// A server opens many sandboxes.
fn is_time_to_sweep() -> bool {
    static LAST_HOUR: AtomicU64 = AtomicU64::new(0);
    let hour = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() / 3600);
    LAST_HOUR.swap(hour, Ordering::Relaxed) != hour
}

fn remove_old_temps(temps: &Path) {
    for entry in fs::read_dir(temps).into_iter().flatten().flatten() {
        if entry.metadata().ok().and_then(|entry| entry.modified().ok()?.elapsed().ok()) > Some(TEMP_LIFETIME)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
