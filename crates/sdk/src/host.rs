//! Runs commands on the user's machine, with no sandbox: their own hooks, and what they have approved.

use std::sync::{Arc, Weak};

use ironhand_workspace::protocol::Exec;
use ironhand_workspace::{CommandOutput, Workspace};
use tokio::sync::OnceCell;

use crate::Config;
use crate::sandbox::{self, Place};

/// Its executor starts with the first command.
pub(crate) struct HostShell {
    config: Config,
    place: Place,
    conversation: String,
    workspace: OnceCell<Workspace>,
    /// The agent's, which may work on a copy.
    sandbox: Weak<Workspace>,
}

impl HostShell {
    pub(crate) fn new(config: &Config, place: &Place, conversation: &str, sandbox: &Arc<Workspace>) -> Self {
        let (config, place, sandbox) = (config.clone(), place.clone(), Arc::downgrade(sandbox));
        Self { config, place, conversation: conversation.into(), workspace: OnceCell::new(), sandbox }
    }

    /// Where commands start.
    pub(crate) fn directory(&self) -> String {
        self.place.directory().to_string_lossy().into()
    }

    /// Dropping the future kills the command.
    pub(crate) async fn exec(&self, exec: &Exec, input: &[u8]) -> Result<CommandOutput, String> {
        let open = || sandbox::open_unconfined(&self.config, &self.place, &self.conversation);
        let workspace = self.workspace.get_or_try_init(open).await.map_err(|error| error.to_string())?;
        self.synchronise().await;
        let output = workspace.exec(exec, input).await.map_err(|failure| failure.to_string());
        self.synchronise().await;
        output
    }

    /// A formatter must see what the agent has just written, and the agent what the formatter made of it.
    async fn synchronise(&self) {
        if let Some(sandbox) = self.sandbox.upgrade() {
            sandbox.synchronise().await;
        }
    }

    pub(crate) async fn close(&self) {
        if let Some(workspace) = self.workspace.get() {
            workspace.stop().await;
        }
    }
}
