//! The workspace with no agent on it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ironhand_workspace::protocol::{Exec, Expect, Failure, FailureKind, MAX_PAYLOAD};
use ironhand_workspace::{CommandOutput, Workspace};

use super::Place;
use crate::{Config, Error, ErrorKind, Result, copies};

/// A place to run commands and change files, for an agent or a program of your own. It needs no model.
///
/// The [`Config`] chooses the backend and its limits, as it does for a conversation. Nothing is logged, masked or
/// asked about. A relative path starts at the workspace's root.
///
/// ```no_run
#[doc = include_str!("../../examples/sandbox.rs")]
/// ```
pub struct Sandbox {
    pub(crate) workspace: Arc<Workspace>,
    warnings: Vec<String>,
    temp: std::path::PathBuf,
}

impl Sandbox {
    /// Starts a sandbox around `directory`.
    pub async fn open(config: &Config, directory: impl AsRef<Path>) -> Result<Self> {
        config.require_local("a sandbox without an agent")?;
        config.check_secrets()?;
        let place = Place { read_only: config.settings.plan, ..Place::at(directory.as_ref())? };
        config.check_place(&place)?;
        let name = uuid::Uuid::new_v4().to_string();
        let (workspace, warnings) = super::open(config, &place, &name).await?;
        Ok(Self { workspace: workspace.into(), warnings, temp: config.folders.temp(&name) })
    }

    /// The workspace, as commands see it.
    pub fn root(&self) -> &Path {
        &self.workspace.description().root
    }

    /// What is weaker than the settings ask for, as found at the start.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Runs a bash command in the root, with no input. It is killed at the timeout, or if the future is dropped.
    ///
    /// A command that fails is no error. If the sandbox itself dies, that is one, and the next call starts another.
    pub async fn exec(&self, command: &str, timeout: Duration) -> Result<CommandOutput> {
        let exec = Exec {
            command: command.into(),
            timeout_ms: timeout.as_millis().try_into().ok(),
            ..Exec::default()
        };
        self.workspace.exec(&exec, &[]).await.map_err(failed)
    }

    /// Reads a file of up to 64 MiB.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let read = self.workspace.read_file(path.as_ref(), MAX_PAYLOAD as u64).await;
        Ok(read.map_err(|failure| failed_at(path.as_ref(), failure))?.1)
    }

    /// Replaces or makes a file of up to 64 MiB, all at once.
    pub async fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let written = self.workspace.write_file(path.as_ref(), content.as_ref(), Expect::Anything).await;
        written.map(drop).map_err(|failure| failed_at(path.as_ref(), failure))
    }

    /// Copies a file of any size from this machine into the sandbox, and returns its size.
    pub async fn upload(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<u64> {
        self.workspace.upload(from.as_ref(), to.as_ref()).await.map_err(failed)
    }

    /// Copies a file of any size from the sandbox to this machine, and returns its size.
    pub async fn download(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<u64> {
        self.workspace.download(from.as_ref(), to.as_ref()).await.map_err(failed)
    }

    /// Where commands work on a copy, brings their changes to the directory, and yours to the copy.
    ///
    /// Returns the warnings since the last call, such as for a conflict, a refused host or a replaced container.
    pub async fn synchronise(&self) -> Vec<String> {
        self.workspace.synchronise().await;
        [self.workspace.news().await, self.workspace.audit()].concat()
    }

    /// Brings the last changes back, ends every process, and removes the container, pod or copy. Returns warnings.
    pub async fn close(self) -> Vec<String> {
        self.end().await;
        self.workspace.audit()
    }

    pub(crate) async fn end(&self) {
        self.workspace.close().await;
        let _ = copies::remove(&self.temp);
    }
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sandbox").field("root", &self.root()).finish_non_exhaustive()
    }
}

/// Has Docker pull or build the image that the settings describe. Returns its name, and warnings.
#[doc(hidden)]
pub async fn provide_image(config: &Config, directory: &Path) -> Result<(String, Vec<String>)> {
    Ok(ironhand_workspace::provide_image(&super::options(config, &Place::at(directory)?, "image")?).await?)
}

fn failed(failure: Failure) -> Error {
    Error::new(
        if failure.kind == FailureKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Sandbox },
        failure,
    )
}

fn failed_at(path: &Path, Failure { kind, message }: Failure) -> Error {
    failed(Failure::new(kind, format!("{}: {message}", path.display())))
}
