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

use std::path::PathBuf;

use ironhand_events::TimeLimit;
use ironhand_mcp::{Definition, Entry, Timeouts, Tokens};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::connect::{Servers, connect};
pub use self::registry::{Listed, Server, add, file, list, remove, set_enabled};
pub(crate) use self::registry::{put, uses_variable};
pub use self::session::{check, login, logout};
use crate::Config;

/// How MCP servers are used. The servers themselves are in `mcp.json`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpSettings {
    /// How long a server may take to start and list its tools.
    #[schemars(extend("default" = "20s"))]
    start_timeout: TimeLimit,
    /// How long one call may take.
    #[schemars(extend("default" = "5m"))]
    call_timeout: TimeLimit,
    /// How much the servers may add to the first request.
    upfront_bytes: usize,
    /// Whether a repository's `.mcp.json` is used. By default it is, if there is a sandbox.
    repository: Option<bool>,
}

impl Default for McpSettings {
    fn default() -> Self {
        let (start_timeout, call_timeout) = (TimeLimit::seconds(20), TimeLimit::seconds(300));
        Self { start_timeout, call_timeout, upfront_bytes: 1000, repository: None }
    }
}

impl McpSettings {
    fn timeouts(&self) -> Timeouts {
        Timeouts { start: self.start_timeout.0, call: self.call_timeout.0 }
    }
}

/// A server as a client of `ironhand serve` has described it. It gets nothing from the host.
pub(crate) fn of_client(fields: &serde_json::Value) -> crate::Result<Server> {
    let wrong = |problem| crate::Error::config(format!("an MCP server is wrong: {problem}"));
    if !fields.is_object() {
        return Err(wrong("it must be an object with a `command` or a `url`".into()));
    }
    let server = Server(fields.clone()).sandboxed();
    server.clone().named(String::new()).resolve(&|_| Some("unknown".into())).map_err(wrong)?;
    Ok(server)
}

/// Fails if a client's server is at an address that they may not name.
pub(crate) fn check_reach(config: &Config, server: &Server) -> crate::Result<()> {
    match server.clone().named(String::new()).resolve(&|_| None) {
        Ok(Definition::Remote(remote)) => config.reach().check(&remote.url),
        _ => Ok(()),
    }
}

/// The names and values of the servers' credentials, to be masked.
pub(crate) fn secrets(config: &Config) -> Vec<(String, String)> {
    let of_server = |entry: Entry| {
        let written = entry.secrets(&|name| config.variable(name));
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
    config.own_data().join("mcp")
}

fn cache(config: &Config) -> PathBuf {
    if config.is_tenants() { config.own_data().join("mcp-cache") } else { config.folders.cache.join("mcp") }
}
