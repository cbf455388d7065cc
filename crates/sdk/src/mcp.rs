//! The user's MCP servers, whose tools every conversation gets. They are kept in [`file`](file()).
//!
//! ```no_run
//! use ironhand_sdk::Config;
//! use ironhand_sdk::mcp::{self, Server};
//!
//! let server = Server::url("https://mcp.example.com/mcp").header("Authorization", "Bearer ${NOTES_TOKEN}");
//! mcp::add(&Config::load()?, "notes", server)?;
//! # Ok::<(), ironhand_sdk::Error>(())
//! ```

mod connect;
mod registry;
mod repository;
mod session;

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use ironhand_mcp::{Entry, Timeouts, Tokens};
use serde::Deserialize;

pub(crate) use self::connect::{Servers, connect};
pub use self::registry::{Listed, Server, add, file, list, remove, set_enabled};
pub use self::session::{check, login, logout};
use crate::Config;

/// The `[mcp]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpSettings {
    /// In seconds.
    start_timeout: Option<NonZeroU64>,
    call_timeout: Option<NonZeroU64>,
    /// How much the servers may add to the first request.
    upfront_bytes: Option<usize>,
    /// Whether a repository's `.mcp.json` is used. By default it is, if there is a sandbox.
    repository: Option<bool>,
}

impl McpSettings {
    fn timeouts(&self) -> Timeouts {
        let seconds =
            |given: Option<NonZeroU64>, usual| Duration::from_secs(given.map_or(usual, NonZeroU64::get));
        Timeouts { start: seconds(self.start_timeout, 20), call: seconds(self.call_timeout, 300) }
    }

    fn upfront_bytes(&self) -> usize {
        self.upfront_bytes.unwrap_or(1000)
    }
}

/// The names and values of the servers' credentials, to be masked.
pub(crate) fn secrets(config: &Config) -> Vec<(String, String)> {
    let of_server = |entry: Entry| {
        let written = entry.secrets(&|name| config.environment.get(name).cloned());
        let values = written.into_iter().chain(tokens(config, &entry.name).secrets());
        values.map(move |value| (format!("mcp.{}", entry.name), value))
    };
    // A file that cannot be read stops `connect`.
    registry::read(config).unwrap_or_default().into_iter().flat_map(of_server).collect()
}

fn tokens(config: &Config, server: &str) -> Tokens {
    Tokens::of(&data(config), server)
}

fn data(config: &Config) -> PathBuf {
    config.folders.data.join("mcp")
}

fn cache(config: &Config) -> PathBuf {
    config.folders.cache.join("mcp")
}
