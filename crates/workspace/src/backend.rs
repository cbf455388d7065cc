//! What a backend must provide.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use ironhand_executor::protocol::{Hello, Welcome};
use tokio::io::{AsyncRead, AsyncWrite};

/// Starts or reaches an executor.
#[async_trait]
pub trait Backend: Send + Sync {
    fn description(&self) -> &Description;

    /// Called again whenever the last executor has gone.
    async fn connect(&self) -> Result<Connection, OpenError>;

    /// Changes what the next executor may reach.
    fn change_reach(&self, _change: &Reach) -> Result<(), OpenError> {
        Err(OpenError::Settings(format!(
            "this `{}` workspace cannot honour `--plan` or a grant; use `native`",
            self.description().backend
        )))
    }

    /// Takes in what a new executor says of its surroundings.
    fn welcomed(&self, _welcome: &Welcome) {}

    /// What has become of the sandbox since the last call, for the model and the user.
    fn news(&self) -> Vec<String> {
        Vec::new()
    }

    /// For how long it has been trying to make a lost connection again.
    fn time_out_of_reach(&self) -> Duration {
        Duration::ZERO
    }

    /// Removes whatever [`connect`](Self::connect) has made. The executor has ended.
    async fn release(&self) {}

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
    /// The image that commands run in, if they do.
    pub image: Option<String>,
    /// Where the other machine or the pod is, for the user.
    pub location: Option<String>,
    /// Whether the executor outlives the host, and keeps what a command has done for the next one.
    pub is_lasting: bool,
    /// Whether `root` is a copy of `directory`, whose changes come back.
    pub is_mirrored: bool,
    /// Whether that copy is on a volume that outlasts the sandbox.
    pub keeps_copy: bool,
    /// Whether `root` is on another machine, and has nothing to do with `directory`.
    pub is_detached: bool,
    /// Whether [`Reach::Grant`] can be honoured.
    pub takes_grants: bool,
    /// Whether commands can install system packages.
    pub can_install: bool,
    pub network: bool,
    /// If there are any, the network leads only to these.
    pub allowed_hosts: Vec<String>,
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

impl Description {
    /// With the paths that only a guest itself knows.
    pub(crate) fn settled(&self, Welcome { root, temp, home, .. }: &Welcome) -> Self {
        Self { root: root.clone(), temp: temp.clone(), home: home.clone(), ..self.clone() }
    }
}

impl OpenError {
    pub(crate) fn cannot_create(path: &Path, error: &io::Error) -> Self {
        Self::Unavailable(format!("{} could not be created: {error}", path.display()))
    }
}

impl From<ironhand_docker::Error> for OpenError {
    fn from(error: ironhand_docker::Error) -> Self {
        match error {
            ironhand_docker::Error::Settings(message) => Self::Settings(message),
            ironhand_docker::Error::Unavailable(message) => Self::Unavailable(message),
        }
    }
}
