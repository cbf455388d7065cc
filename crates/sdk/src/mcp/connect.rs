//! Gives a conversation its servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_mcp::{Definition, Entry, Host, Place, Server};
use ironhand_tools::ToolSet;
use ironhand_workspace::Workspace;
use tokio::task::JoinSet;

use super::{registry, repository};
use crate::{Config, Result};

/// One conversation's servers.
#[derive(Default)]
pub(crate) struct Servers {
    pub sets: Vec<ToolSet>,
    pub warnings: Vec<String>,
    all: Vec<Arc<Server>>,
}

/// `taken` holds the names of the other tools.
pub(crate) async fn connect(
    config: &Config,
    workspace: &Arc<Workspace>,
    taken: &[String],
) -> Result<Servers> {
    let (own, mut warnings) = (registry::read(config)?, Vec::new());
    let declared = repository::read(config, workspace, &own, &mut warnings).await;
    if own.is_empty() && declared.is_empty() {
        return Ok(Servers { warnings, ..Servers::default() });
    }

    let (settings, masker) = (&config.settings.mcp, Arc::new(config.masker()));
    let (host, sandbox) = (host(config, untrusted(config, workspace)), Place::Sandbox(workspace.clone()));
    let own = own.iter().filter(|entry| entry.is_enabled()).map(|entry| match entry.is_sandboxed() {
        true if !entry.is_remote() => (entry, repository::resolve(entry, workspace), &sandbox),
        _ => (entry, resolve(config, entry), &host),
    });
    let declared = declared.iter().map(|entry| (entry, repository::resolve(entry, workspace), &sandbox));
    let mut all = Vec::new();
    for (entry, definition, place) in own.chain(declared) {
        match definition {
            Ok(definition) => {
                all.push(Arc::new(Server::new(
                    entry,
                    definition,
                    place.clone(),
                    settings.timeouts(),
                    masker.clone(),
                )));
            }
            Err(problem) => {
                warnings.push(format!("Going on without the MCP server `{}`: {problem}", entry.name))
            }
        }
    }
    let (sets, more) = ironhand_mcp::offer(&all, taken, settings.upfront_bytes).await;
    warnings.extend(more);
    warnings.iter_mut().for_each(|warning| masker.mask_in_place(warning));
    Ok(Servers { sets, warnings, all })
}

impl Servers {
    /// Ends the servers' processes.
    pub(crate) async fn close(self) {
        let closing = self.all.into_iter().map(|server| async move { server.close().await });
        closing.collect::<JoinSet<()>>().join_all().await;
    }
}

pub(super) fn resolve(config: &Config, entry: &Entry) -> Result<Definition, String> {
    if config.own_servers.iter().any(|own| own.name == entry.name) {
        super::check_reach(config, &super::Server(entry.fields.clone()))
            .map_err(|error| error.to_string())?;
    }
    let definition = entry.resolve(&|name| config.variable(name).filter(|_| !entry.is_sandboxed()));
    definition.map_err(|problem| format!("{problem} (in {})", registry::file_of(config, entry).display()))
}

pub(super) fn host(config: &Config, untrusted: Vec<PathBuf>) -> Place {
    let (environment, data, cache) = (config.environment.clone(), super::data(config), super::cache(config));
    Place::Host(Arc::new(Host { environment, untrusted, data, cache }))
}

/// The trees that commands can write.
fn untrusted(config: &Config, workspace: &Workspace) -> Vec<PathBuf> {
    let (description, home) = (workspace.description(), config.environment.get("HOME").map(Path::new));
    let granted = config.settings.sandbox.write.iter().map(|path| match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.clone(),
    });
    let fixed = [
        description.root.clone(),
        description.directory.clone(),
        config.folders.homes(),
        config.folders.temps(),
    ];
    granted
        .chain(fixed)
        .filter(|tree| tree.is_absolute())
        .map(|tree| tree.canonicalize().unwrap_or(tree))
        .collect()
}
