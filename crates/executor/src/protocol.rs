//! Multiplexed requests, responses and streams over any byte stream.
//!
//! Both ends are a [`Peer`], so either can ask the other. Each [`Operation`] is a JSON header, with raw bytes
//! beside it in both directions.

pub mod fetch;
mod frame;
pub mod mirror;
mod operations;
mod peer;
pub mod search;
pub mod sockets;
pub mod tether;
pub mod tree;
pub mod websocket;

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use frame::{Channel, MAX_PAYLOAD};
pub use operations::*;
pub use peer::{Incoming, Peer, Response, Streamer};

/// Rises whenever an older peer would misread a message. A new operation alone does not raise it.
pub const VERSION: u32 = 1;

/// Something that one peer can ask of the other.
pub trait Operation: Serialize + DeserializeOwned {
    const METHOD: &'static str;
    type Output: Serialize + DeserializeOwned;
}

/// Why an operation failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    NotFound,
    /// Permissions or a read-only mount forbid it.
    Denied,
    IsDirectory,
    TooLarge,
    /// The file is not what the write expected.
    Stale,
    /// The shell is running another command.
    Busy,
    /// No command is running to take the input.
    Idle,
    /// The other end is gone.
    Disconnected,
    #[serde(other)]
    Other,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn other(message: impl ToString) -> Self {
        Self::new(FailureKind::Other, message.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => FailureKind::NotFound,
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => FailureKind::Denied,
            io::ErrorKind::IsADirectory => FailureKind::IsDirectory,
            _ => FailureKind::Other,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<rustix::io::Errno> for Failure {
    fn from(error: rustix::io::Errno) -> Self {
        io::Error::from(error).into()
    }
}
