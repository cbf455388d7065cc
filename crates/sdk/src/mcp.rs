//! MCP servers, as the user has set them up.

use std::sync::Arc;

use ironhand_tools::ToolSet;
use ironhand_workspace::Workspace;
use serde::Deserialize;

use crate::{Config, Result};

/// The `[mcp]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpSettings {}

/// One conversation's servers.
pub(crate) struct Servers {
    pub sets: Vec<ToolSet>,
    pub warnings: Vec<String>,
}

/// The names and values of the servers' credentials, to be masked.
pub(crate) fn secrets(_: &Config) -> Vec<(String, String)> {
    Vec::new()
}

/// `taken` holds the names of the other tools.
pub(crate) async fn connect(
    config: &Config,
    _workspace: &Arc<Workspace>,
    _taken: &[String],
) -> Result<Servers> {
    let McpSettings {} = config.settings.mcp;
    Ok(Servers { sets: Vec::new(), warnings: Vec::new() })
}

impl Servers {
    /// Ends the servers' processes.
    pub(crate) async fn close(self) {}
}
