//! A place where commands run and files change: a [`Backend`] starts or reaches an executor, and a
//! [`Workspace`] talks to it.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows of models or agents.

mod backend;
mod client;
mod links;
mod local;
mod native;
mod options;
mod process;
mod program;

pub use backend::{Backend, Connection, Description, OpenError, Reach};
pub use client::{CommandOutput, Workspace};
pub use ironhand_executor::protocol;
pub use native::project_name;
pub use options::{BackendKind, Mechanism, Options, SandboxSettings};
pub use program::Program;

/// Opens the workspace that `options` describe, and returns it with any warnings for the user.
pub async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    match options.backend {
        BackendKind::Native => native::open(options).await,
        BackendKind::Local if options.read_only => Err(OpenError::no_sandbox("local")),
        BackendKind::Local => local::open(options).await,
    }
}
