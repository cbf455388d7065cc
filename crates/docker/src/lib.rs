//! Reaches the Docker engine that the user's `docker` would, and has it pull or build a sandbox's image.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows of executors or containers.

mod build;
mod context;
mod devcontainer;
mod endpoint;
mod engine;
mod image;
mod registry;

pub use engine::{Engine, EngineChoice, is_not_found};
pub use image::{Image, ImageSettings, Project, Pull};

/// Takes a line about something slow that is under way.
pub type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that cannot be done.
    #[error("{0}")]
    Settings(String),
    /// The engine cannot do it, or not now.
    #[error("{0}")]
    Unavailable(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// The engine's own words, or else the innermost cause, such as "Permission denied".
pub fn explain(error: &bollard::errors::Error) -> String {
    use bollard::errors::Error::{DockerResponseServerError, DockerStreamError};
    fn innermost(error: &dyn std::error::Error) -> String {
        error.source().map_or_else(|| error.to_string(), innermost)
    }
    match error {
        DockerResponseServerError { message, .. } | DockerStreamError { error: message } => {
            message.trim().into()
        }
        other => innermost(other),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
