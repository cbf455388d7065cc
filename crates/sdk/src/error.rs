//! The one error type.

use std::fmt;

use ironhand_checkpoints::CheckpointError;
use ironhand_store::StoreError;
use ironhand_workspace::OpenError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something failed. The message names the cause and the fix, and holds no key.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or an argument is wrong or missing.
    Config,
    /// There is no such conversation, step or directory.
    NotFound,
    /// The conversation is in use, already running or closed, or its server is out of reach.
    Unavailable,
    /// A server does not allow it, or does not know the token.
    Forbidden,
    /// The model could not be reached, or refused the request.
    Model,
    /// No sandbox could be started.
    Sandbox,
    /// The log could not be read or written.
    Storage,
    /// A bug in Ironhand.
    Internal,
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn config(message: impl ToString) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("{cause}. This is a bug in Ironhand; please report it"))
    }
}

/// Shows the message, because this is what a `main` that returns an error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[doc(hidden)]
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = match error {
            StoreError::InUse { .. } | StoreError::Lost => ErrorKind::Unavailable,
            StoreError::Settings(_) => ErrorKind::Config,
            _ => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

#[doc(hidden)]
impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Settings(message) => Self::config(message),
            OpenError::Unavailable(message) => Self::new(ErrorKind::Sandbox, message),
        }
    }
}

#[doc(hidden)]
impl From<CheckpointError> for Error {
    fn from(error: CheckpointError) -> Self {
        match error {
            CheckpointError::Store(error) => error.into(),
            CheckpointError::Executor(failure) => Self::new(ErrorKind::Sandbox, failure),
            CheckpointError::Lost(_) => Self::new(ErrorKind::Storage, error),
        }
    }
}
