//! The settings of the backends that run commands in an image or on another machine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ironhand_events::TimeLimit;
use schemars::JsonSchema;
use serde::Deserialize;

/// For `--workspace docker`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DockerSettings {
    /// The engine's address, in place of DOCKER_HOST.
    pub host: Option<String>,
    /// The Docker context to use, in place of the current one.
    pub context: Option<String>,
    pub files: Files,
    /// The OCI runtime, such as `runsc` for gVisor.
    pub runtime: Option<String>,
    /// The Docker network to join, in place of the default bridge.
    pub network: Option<String>,
    /// More mounts, each as SOURCE:TARGET or SOURCE:TARGET:ro. A source is a path or a volume's name.
    pub mounts: Vec<String>,
    /// Whether commands can become root in the container, to install packages. If not, they have no capabilities.
    pub sudo: bool,
}

/// How the workspace gets into a container.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Files {
    /// Mounted if the engine is on a Unix socket, else copied.
    #[default]
    Auto,
    Mount,
    /// Copied in, with changes coming back after each step.
    Copy,
}

/// For `--workspace kubernetes`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct KubernetesSettings {
    /// The file to use, in place of KUBECONFIG or ~/.kube/config. With none, a pod's own credentials are used.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The default is the context's.
    pub namespace: Option<String>,
    pub runtime_class: Option<String>,
    /// The labels that a node must have, each as KEY=VALUE.
    pub node_selector: Vec<String>,
    /// The taints that a node may have, each as KEY or KEY=VALUE.
    pub tolerations: Vec<String>,
    /// The secrets to pull the image with.
    pub pull_secrets: Vec<String>,
    /// What the pod asks to have set aside, such as `cpu = "500m"`.
    pub requests: BTreeMap<String, String>,
    /// Its limits besides sandbox.max_memory_mb and max_cpus, such as `ephemeral-storage = "20Gi"`.
    pub limits: BTreeMap<String, String>,
    /// A PersistentVolumeClaim for the copy of the workspace, so that it outlasts the pod.
    pub volume_claim: Option<String>,
    /// The user to run as, in place of the image's. Other than root, it gets no capabilities.
    pub user: Option<u32>,
    /// The cluster ends a pod that is this old. A run that is still going gets a new one.
    #[schemars(extend("default" = "12h"))]
    pub deadline: TimeLimit,
    /// How long a pod may take to start.
    #[schemars(extend("default" = "5m"))]
    pub start_timeout: TimeLimit,
}

/// For `--workspace ssh`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SshSettings {
    /// Whatever `ssh` takes: a name from its configuration, or USER@HOST.
    pub host: Option<String>,
    /// More arguments for `ssh`.
    pub arguments: Vec<String>,
    /// A directory there to work in, in place of a copy of this one.
    pub directory: Option<PathBuf>,
}

/// For `--workspace remote`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RemoteSettings {
    /// What `ironhand executor --listen` prints: unix:PATH, ws://HOST:PORT, or wss:// behind a proxy.
    pub url: Option<String>,
    /// A directory there to work in, in place of a copy of this one.
    pub directory: Option<PathBuf>,
}

impl Default for DockerSettings {
    fn default() -> Self {
        let (host, context, files, runtime, network, mounts) = Default::default();
        Self { host, context, files, runtime, network, mounts, sudo: true }
    }
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        let (kubeconfig, context, namespace, runtime_class, volume_claim, user) = Default::default();
        let (node_selector, tolerations, pull_secrets, requests, limits) = Default::default();
        let [deadline, start_timeout] = [12 * 3600, 300].map(TimeLimit::seconds);
        Self {
            kubeconfig,
            context,
            namespace,
            runtime_class,
            node_selector,
            tolerations,
            pull_secrets,
            requests,
            limits,
            volume_claim,
            user,
            deadline,
            start_timeout,
        }
    }
}
