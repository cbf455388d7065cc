//! Runs commands on the user's machine, with no sandbox: their own hooks, and what they have approved.

use ironhand_workspace::protocol::Exec;
use ironhand_workspace::{BackendKind, CommandOutput, Workspace};
use tokio::sync::OnceCell;

use crate::Config;
use crate::sandbox::{self, Place};

/// Its executor starts with the first command.
pub(crate) struct HostShell {
    config: Config,
    place: Place,
    conversation: String,
    workspace: OnceCell<Workspace>,
}

impl HostShell {
    pub(crate) fn new(config: &Config, place: &Place, conversation: &str) -> Self {
        let mut config = config.clone();
        (config.settings.workspace, config.settings.sandbox) = (BackendKind::Local, Default::default());
        let place = Place { read_only: false, ..place.clone() };
        Self { config, place, conversation: conversation.into(), workspace: OnceCell::new() }
    }

    /// Where commands start.
    pub(crate) fn directory(&self) -> String {
        self.place.directory().to_string_lossy().into()
    }

    /// Dropping the future kills the command.
    pub(crate) async fn exec(&self, exec: &Exec, input: &[u8]) -> Result<CommandOutput, String> {
        let open = async || {
            sandbox::open(&self.config, &self.place, &self.conversation).await.map(|opened| opened.0)
        };
        let workspace = self.workspace.get_or_try_init(open).await.map_err(|error| error.to_string())?;
        workspace.exec(exec, input).await.map_err(|failure| failure.to_string())
    }

    pub(crate) async fn close(&self) {
        if let Some(workspace) = self.workspace.get() {
            workspace.stop().await;
        }
    }
}
