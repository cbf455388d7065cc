//! Everything that a backend is told.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use ironhand_executor::protocol::{Guest, Hello, HomeEntry, Limits, VERSION};

use crate::links::real_or_future;
use crate::policy::{environment, git};
use crate::{
    BackendKind, Description, DockerSettings, ImageSettings, KubernetesSettings, OpenError, RemoteSettings,
    SandboxSettings, SshSettings,
};

/// Takes a line about something slow that is under way.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// Tells whether this process still has the right to the workspace. One that has lost it touches nothing more.
pub type Fence = Arc<dyn Fn() -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// Everything needed to open a workspace. It has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub struct Options {
    pub backend: BackendKind,
    /// The same each time that this workspace is opened. It has only lower-case letters, digits and hyphens.
    pub name: String,
    /// 0 the first time, and higher with each later one.
    pub epoch: u64,
    pub fence: Option<Fence>,
    pub sandbox: SandboxSettings,
    pub image: ImageSettings,
    /// The image that it had last time, to use again if the engine still has it.
    pub earlier_image: Option<String>,
    pub docker: DockerSettings,
    pub kubernetes: KubernetesSettings,
    pub ssh: SshSettings,
    pub remote: RemoteSettings,
    /// What a listening executor asks for.
    pub token: Option<String>,
    /// The directory to work in: absolute, with links resolved.
    pub root: PathBuf,
    /// A copy of `root` to work in instead. Where the backend can, commands see it at the path of `root`.
    pub copy: Option<PathBuf>,
    /// Files that are known to hold credentials, from the root, besides those that the backend finds.
    pub hidden: Vec<PathBuf>,
    /// The program that acts as the executor.
    pub executor: PathBuf,
    /// Those for other systems, by names such as `linux-aarch64`.
    pub executors: BTreeMap<String, PathBuf>,
    /// The host's environment, from which commands get theirs.
    pub environment: BTreeMap<String, String>,
    /// Values that commands must not find in their environment or in a `.env` file.
    pub secrets: Vec<String>,
    /// Secrets that commands do get, as variables, by name.
    pub passed: BTreeMap<String, String>,
    /// Whether commands may write only in their temp and home folders.
    pub read_only: bool,
    /// The host program's own folders, which commands must not reach.
    pub private: Vec<PathBuf>,
    /// Where each project's home folder is kept.
    pub homes: PathBuf,
    /// This workspace's temp folder.
    pub temp: PathBuf,
    /// For what can be made again. Commands cannot write there.
    pub cache: PathBuf,
    /// For what this workspace and its copy elsewhere last had in common.
    pub mirror_folder: PathBuf,
    /// The size beyond which no checkpoint can bring a file back.
    pub largest_recorded_file: u64,
    pub progress: Progress,
}

impl Options {
    /// What holds whatever the backend.
    pub(crate) fn description(&self) -> Description {
        let allowed = self.sandbox.allow_hosts.iter().filter(|_| self.sandbox.network);
        Description {
            backend: self.backend.name().into(),
            network: self.sandbox.network,
            allowed_hosts: allowed.map(ToString::to_string).collect(),
            root: self.root.clone(),
            directory: self.directory().into(),
            hidden: self.hidden.clone(),
            ..Description::default()
        }
    }

    pub(crate) fn hello(&self, root: &Path, environment: BTreeMap<String, String>) -> Hello {
        let limits = Limits {
            memory_bytes: self.memory_bytes(true),
            processes: Some(self.sandbox.max_processes).filter(|&most| most > 0),
        };
        Hello {
            version: VERSION,
            root: root.into(),
            environment,
            limits,
            is_read_only: self.read_only,
            is_proxied: self.sandbox.is_proxied(),
            ..Hello::default()
        }
    }

    pub(crate) fn hello_to_guest(&self, root: &Path, guest: Guest) -> Hello {
        let mut hello = Hello { guest: Some(guest), ..self.hello(root, environment::for_guest(self)) };
        hello.limits.memory_bytes = self.memory_bytes(false);
        // Another machine's home is the user's own, and stays as it is.
        hello.home.extend(
            guest
                .is_contained
                .then(|| (".config/git/config".into(), HomeEntry::File(git::user_config(self)))),
        );
        hello
    }

    /// The default is for this machine, and says nothing of another.
    pub(crate) fn memory_bytes(&self, is_here: bool) -> Option<u64> {
        let chosen = self.sandbox.max_memory_mb.map(|mb| mb.saturating_mul(1 << 20));
        chosen.or(is_here.then(|| machine_memory() / 4 * 3)).filter(|&most| most > 0)
    }

    /// What a copy elsewhere is called.
    pub(crate) fn copy_name(&self) -> &Path {
        Path::new(self.root.file_name().unwrap_or("project".as_ref()))
    }

    /// The host's environment, for a program of the user's such as `ssh`.
    pub(crate) fn environment_without_secrets(&self) -> BTreeMap<String, String> {
        let mut environment = self.environment.clone();
        environment.retain(|_, value| !self.holds_secret(value));
        environment
    }

    /// The directory whose files change.
    pub(crate) fn directory(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.root)
    }

    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| text.contains(secret))
    }

    /// The real paths of the trees that commands can write. The host must trust nothing in them.
    pub(crate) fn writable(&self) -> Vec<PathBuf> {
        let granted = self.sandbox.write.iter().map(|path| self.expand_home(path));
        let all =
            granted.chain([&self.root, &self.homes, &self.temp].map(PathBuf::clone)).chain(self.copy.clone());
        all.filter(|path| path.is_absolute()).map(|path| real_or_future(&path)).collect()
    }

    pub(crate) fn expand_home(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }

    /// The user's real home.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.environment.get("HOME").map(Path::new).filter(|home| home.is_absolute())
    }
}

/// Makes a folder that only the user can enter, and returns its real path.
pub(crate) fn create_private(path: &Path) -> Result<PathBuf, OpenError> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.and_then(|()| path.canonicalize()).map_err(|error| OpenError::cannot_create(path, &error))
}

#[cfg(target_os = "linux")]
fn machine_memory() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram as u64).saturating_mul(system.mem_unit.into())
}

/// Without `/proc` nothing could be measured against a limit.
#[cfg(not(target_os = "linux"))]
fn machine_memory() -> u64 {
    0
}
