//! Talking to one of the user's servers, outside any conversation.

use std::sync::Arc;

use ironhand_mcp::{Definition, Server, forget_listing};

use super::connect::{host, resolve};
use super::{cache, registry, tokens};
use crate::{Config, Error, ErrorKind, Result};

/// Starts or reaches a server, and returns its own names for its tools. Conversations then get this list.
///
/// It waits as long as for a call, because a first start may have to download the server.
pub async fn check(config: &Config, name: &str) -> Result<Vec<String>> {
    let entry = registry::find(config, name)?;
    let failed =
        |kind, problem| Error::new(kind, format!("the MCP server `{name}` does not work: {problem}"));
    if entry.is_sandboxed() && !entry.is_remote() {
        return Err(Error::config(format!(
            "the MCP server `{name}` runs in a sandbox, so only a conversation starts it"
        )));
    }
    let definition = resolve(config, &entry).map_err(|problem| failed(ErrorKind::Config, problem))?;
    let mut timeouts = config.settings.mcp.timeouts();
    timeouts.start = timeouts.start.max(timeouts.call);
    forget_listing(&cache(config), name);
    let server =
        Server::new(&entry, definition, host(config, Vec::new()), timeouts, Arc::new(config.masker()));
    let tools = server.tools().await;
    server.close().await;
    let tools = tools.map_err(|problem| failed(ErrorKind::Unavailable, problem))?;
    Ok(tools.into_iter().map(|tool| tool.name).collect())
}

/// Logs in to an HTTP server with OAuth. `show` gets the address that the user has to open in a browser.
pub async fn login(config: &Config, name: &str, show: impl FnOnce(&str)) -> Result<()> {
    let failed = |kind, problem: &str| {
        Error::new(kind, format!("the login to `{name}` failed: {}", config.masker().mask(problem)))
    };
    let definition = resolve(config, &registry::find(config, name)?);
    let Definition::Remote(remote) = definition.map_err(|problem| failed(ErrorKind::Config, &problem))?
    else {
        return Err(failed(ErrorKind::Config, "it is a program, so its credentials belong in its `env`"));
    };
    let outcome = ironhand_mcp::login(&remote, &tokens(config, name), show).await;
    outcome.map_err(|problem| failed(ErrorKind::Unavailable, &problem))?;
    forget_listing(&cache(config), name);
    Ok(())
}

/// Erases a server's tokens from this machine, and says whether it had any.
pub fn logout(config: &Config, name: &str) -> Result<bool> {
    forget_listing(&cache(config), name);
    let erased = tokens(config, name).erase();
    erased.map_err(|error| {
        Error::new(ErrorKind::Storage, format!("the tokens of `{name}` cannot be erased: {error}"))
    })
}
