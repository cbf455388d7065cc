//! What the user can choose about a workspace.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::{Hello, Limits, VERSION};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::OpenError;
use crate::links::real_or_future;

/// Everything needed to open a workspace. It has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub struct Options {
    pub backend: BackendKind,
    pub sandbox: SandboxSettings,
    /// The directory to work in: absolute, with links resolved.
    pub root: PathBuf,
    /// A copy of `root` to work in instead. Where the backend can, commands see it at the path of `root`.
    pub copy: Option<PathBuf>,
    /// Files that are known to hold credentials, from the root, besides those that the backend finds.
    pub hidden: Vec<PathBuf>,
    /// The program that acts as the executor.
    pub executor: PathBuf,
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
}

/// Where commands run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BackendKind {
    /// On this machine, in a sandbox.
    #[default]
    Native,
    /// On this machine, with all the user's rights.
    Local,
}

/// What confines a native workspace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mechanism {
    /// Bubblewrap where it works, else Landlock.
    #[default]
    Auto,
    /// Namespaces, through the `bwrap` program.
    Bubblewrap,
    /// Landlock with seccomp, which need no install.
    Landlock,
}

/// What commands may reach and use.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// What confines a native workspace.
    pub mechanism: Mechanism,
    /// Whether commands can reach the network.
    pub network: bool,
    /// More paths that commands may read. `~` is the user's home.
    pub read: Vec<PathBuf>,
    /// More paths that commands may read and write.
    pub write: Vec<PathBuf>,
    /// More variables that commands get from the host's environment.
    pub env: Vec<String>,
    /// The memory that all commands may use together. The default is three quarters of the machine's; 0 is no limit.
    pub max_memory_mb: Option<u64>,
    /// The processes and threads that all commands may have together; 0 is no limit.
    pub max_processes: u64,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let (read, write, env) = Default::default();
        Self {
            mechanism: Mechanism::Auto,
            network: true,
            read,
            write,
            env,
            max_memory_mb: None,
            max_processes: 4096,
        }
    }
}

impl Options {
    pub(crate) fn hello(&self, root: &Path, environment: BTreeMap<String, String>) -> Hello {
        let memory =
            self.sandbox.max_memory_mb.map_or(machine_memory() / 4 * 3, |mb| mb.saturating_mul(1 << 20));
        let limits = Limits {
            memory_bytes: Some(memory).filter(|&most| most > 0),
            processes: Some(self.sandbox.max_processes).filter(|&most| most > 0),
        };
        Hello {
            version: VERSION,
            root: root.into(),
            environment,
            home: BTreeMap::new(),
            limits,
            is_read_only: self.read_only,
        }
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
