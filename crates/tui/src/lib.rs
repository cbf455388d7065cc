//! The terminal interface: a front end on the SDK.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

pub mod style;
pub mod units;
pub mod words;

use std::path::PathBuf;

use ironhand_sdk::Config;

/// What the command line asks of the interface.
pub struct Start {
    /// Reads the settings and lays the flags over them. Called again after they change on disk.
    pub config: Box<dyn Fn() -> ironhand_sdk::Result<Config> + Send + Sync>,
    /// Given with `-C`.
    pub directory: Option<PathBuf>,
    /// The first message.
    pub task: Option<String>,
    /// A conversation to go on with. The inner `None` lets the user pick one.
    pub resume: Option<Option<String>>,
    /// Work in a git worktree. The inner `None` puts it beside the repository.
    pub worktree: Option<Option<PathBuf>>,
}

/// Takes over the terminal until the user leaves.
pub async fn run(_start: Start) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    Err("the terminal interface is not built yet".into())
}
