//! What a backend must provide.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;

use async_trait::async_trait;
use ironhand_executor::protocol::Hello;
use tokio::io::{AsyncRead, AsyncWrite};

/// Starts or reaches an executor.
#[async_trait]
pub trait Backend: Send + Sync {
    fn description(&self) -> &Description;

    /// Called again whenever the last executor has gone.
    async fn connect(&self) -> Result<Connection, OpenError>;

    /// Changes what the next executor may reach.
    fn change_reach(&self, _change: &Reach) -> Result<(), OpenError> {
        Err(OpenError::no_sandbox(&self.description().backend))
    }

    /// Warnings about changes since the last call that the sandbox could not prevent.
    fn audit(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A change to what commands may reach.
#[derive(Debug, Clone)]
pub enum Reach {
    /// Whether they can write only in their temp and home folders.
    ReadOnly(bool),
    /// One more tree, by its real path.
    Grant { path: PathBuf, write: bool },
}

/// A byte stream to an executor.
pub struct Connection {
    pub reader: Box<dyn AsyncRead + Unpin + Send>,
    pub writer: Box<dyn AsyncWrite + Unpin + Send>,
    pub hello: Hello,
    /// Completes when the executor is gone, with whatever it printed about why.
    pub ended: Pin<Box<dyn Future<Output = String> + Send>>,
}

/// What a workspace is like, as the user and the model are told.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub backend: String,
    /// What keeps commands in, such as `bubblewrap`. `None` is nothing.
    pub confinement: Option<String>,
    pub network: bool,
    /// Whether commands can write only in their temp and home folders.
    pub read_only: bool,
    /// The workspace, as commands see it.
    pub root: PathBuf,
    /// The workspace, as the user sees it.
    pub directory: PathBuf,
    /// Whether this backend shows a copy at the path of its original.
    pub keeps_path_of_copies: bool,
    /// Files in it that hold credentials, from the root. What commands read there may be a stand-in.
    pub hidden: Vec<PathBuf>,
    /// The private temp folder, as commands see it.
    pub temp: PathBuf,
    /// The private home folder, as commands see it.
    pub home: PathBuf,
    /// Whether the user's other folders seem not to exist, as opposed to being closed.
    pub hides_folders: bool,
    /// How programs word the error that this sandbox gives them for a forbidden write.
    pub denial_signs: &'static [&'static str],
    /// What may be written, and how the user can allow more.
    pub denial_advice: String,
}

/// Why a workspace could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The user asked for something that cannot be done.
    #[error("{0}")]
    Settings(String),
    /// The system cannot do it, or not now.
    #[error("{0}")]
    Unavailable(String),
}

impl OpenError {
    pub(crate) fn no_sandbox(backend: &str) -> Self {
        Self::Settings(format!(
            "the `{backend}` workspace has no sandbox, so it cannot honour `--plan`; use `native`"
        ))
    }

    pub(crate) fn cannot_create(path: &Path, error: &io::Error) -> Self {
        Self::Unavailable(format!("{} could not be created: {error}", path.display()))
    }
}
