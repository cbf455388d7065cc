//! A place where commands run and files change: a [`Backend`] starts or reaches an executor, and a
//! [`Workspace`] talks to it.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows of models or agents.

mod abilities;
mod away;
mod backend;
mod client;
mod docker;
mod kit;
mod kubernetes;
mod links;
mod local;
mod mirror;
mod native;
mod options;
mod policy;
mod process;
mod program;
mod remote;
mod settings;
mod ssh;
mod tunnel;

pub use backend::{Backend, Connection, Description, OpenError, Reach};
pub use client::{CommandOutput, Workspace};
pub use docker::provide_image;
pub use ironhand_docker::ImageSettings;
pub use ironhand_executor::protocol;
pub use mirror::outdate_copy;
pub use options::{Fence, Options, Progress};
pub use policy::project_name;
pub use program::Program;
pub use settings::{
    BackendKind, DockerSettings, HostPattern, KubernetesSettings, Mechanism, RemoteSettings, SandboxSettings,
    SshSettings,
};

/// Opens the workspace that `options` describe, and returns it with any warnings for the user.
pub async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    abilities::check(options)?;
    // Boxed, so that a run pays only for the backend that it uses.
    match options.backend {
        BackendKind::Native => native::open(options).await,
        BackendKind::Local => local::open(options).await,
        BackendKind::Docker => Box::pin(docker::open(options)).await,
        BackendKind::Kubernetes => Box::pin(kubernetes::open(options)).await,
        BackendKind::Ssh => Box::pin(ssh::open(options)).await,
        BackendKind::Remote => Box::pin(remote::open(options)).await,
    }
}

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Enough of a SHA-256 to tell things apart, in hexadecimal.
fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
