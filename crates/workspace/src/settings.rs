//! What the user can choose about a workspace.

mod places;
mod values;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::places::Files;
pub use self::places::{DockerSettings, KubernetesSettings, RemoteSettings, SshSettings};
pub use self::values::HostPattern;
pub(crate) use self::values::{Cpus, Port, THIS_MACHINE};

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
    /// In a container.
    Docker,
    /// In a pod.
    Kubernetes,
    /// On a machine that `ssh` reaches.
    Ssh,
    /// Where `ironhand executor --listen` runs.
    Remote,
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
    /// If there are any, commands can reach only these hosts: such as `pypi.org`, `*.crates.io` or `mirror:8080`.
    pub allow_hosts: Vec<HostPattern>,
    /// The sandbox's ports to offer on this machine's loopback: such as 3000, or "8080:3000" to offer it as 8080.
    pub ports: Vec<Port>,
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
    /// The processors that a container or pod may keep busy.
    pub max_cpus: Option<Cpus>,
    /// A git URL for the sandbox to clone. The directory must be empty, and receives the clone with its changes.
    pub repository: Option<String>,
    /// Leave a pod, or a copy on another machine, in place when a run ends, so that a resumed one finds it as it was.
    pub keep: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let (allow_hosts, ports, read, write, env) = Default::default();
        Self {
            mechanism: Mechanism::Auto,
            network: true,
            allow_hosts,
            ports,
            read,
            write,
            env,
            max_memory_mb: None,
            max_processes: 4096,
            max_cpus: None,
            repository: None,
            keep: false,
        }
    }
}

impl BackendKind {
    pub const ALL: [Self; 6] =
        [Self::Native, Self::Local, Self::Docker, Self::Kubernetes, Self::Ssh, Self::Remote];

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Local => "local",
            Self::Docker => "docker",
            Self::Kubernetes => "kubernetes",
            Self::Ssh => "ssh",
            Self::Remote => "remote",
        }
    }

    /// Whether commands run in an image or on another machine.
    pub fn is_guest(self) -> bool {
        !matches!(self, Self::Native | Self::Local)
    }

    pub fn is_sandbox(self) -> bool {
        matches!(self, Self::Native | Self::Docker | Self::Kubernetes)
    }
}

impl SandboxSettings {
    /// Whether commands reach the allowed hosts, and only those, through this machine.
    pub(crate) fn is_proxied(&self) -> bool {
        self.network && !self.allow_hosts.is_empty()
    }

    pub(crate) fn has_own_network(&self) -> bool {
        self.network && self.allow_hosts.is_empty()
    }
}
