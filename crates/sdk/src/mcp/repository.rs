//! A repository's `.mcp.json`, which gets nothing from the host.

use ironhand_mcp::{Definition, Entry};
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::FailureKind;

use crate::{Config, decode_text};

const FILE: &str = ".mcp.json";
const MAX_BYTES: u64 = 256 << 10;
const MAX_SERVERS: usize = 16;

/// The entries to run in the sandbox. A server among the user's `own` replaces one of the same name.
pub(super) async fn read(
    config: &Config,
    workspace: &Workspace,
    own: &[Entry],
    warnings: &mut Vec<String>,
) -> Vec<Entry> {
    let is_wanted = config.settings.mcp.repository;
    if is_wanted == Some(false) {
        return Vec::new();
    }
    let mut entries = load(workspace).await.unwrap_or_else(|problem| {
        warnings.push(format!("Going on without the repository's MCP servers: {FILE} {problem}"));
        Vec::new()
    });
    entries.retain(|entry| entry.is_enabled() && own.iter().all(|own| own.name != entry.name));
    if entries.len() > MAX_SERVERS {
        warnings.push(format!(
            "{FILE} has {} servers, and only the first {MAX_SERVERS} are used.",
            entries.len()
        ));
        entries.truncate(MAX_SERVERS);
    }
    for remote in entries.extract_if(.., |entry| entry.is_remote()) {
        warnings.push(format!(
            "Going on without the MCP server `{}`: Ironhand contacts no address that a repository names. If you \
             trust the one in {FILE}, add it under the same name: ironhand mcp add NAME --transport http URL",
            remote.name
        ));
    }
    if !entries.is_empty() && is_wanted.is_none() && workspace.description().confinement.is_none() {
        warnings.push(format!(
            "Going on without the servers of {FILE}, because there is no sandbox to run them in. If you trust \
             them, pass --set mcp.repository=true"
        ));
        entries.clear();
    }
    entries
}

pub(super) fn resolve(entry: &Entry, workspace: &Workspace) -> Result<Definition, String> {
    let description = workspace.description();
    let definition = entry.resolve(&|name| match name {
        "PWD" | "workspaceFolder" => description.root.to_str().map(String::from),
        "HOME" => description.home.to_str().filter(|home| !home.is_empty()).map(String::from),
        _ => None,
    });
    definition.map_err(|problem| format!("{problem} (a server in the sandbox gets none of your variables)"))
}

async fn load(workspace: &Workspace) -> Result<Vec<Entry>, String> {
    let bytes = match workspace.read_file(FILE, MAX_BYTES).await {
        Ok((_, bytes)) => bytes,
        Err(failure) if failure.kind == FailureKind::NotFound => return Ok(Vec::new()),
        Err(failure) => return Err(format!("cannot be read: {failure}")),
    };
    let text = decode_text(&bytes).map_err(|error| error.to_string())?;
    ironhand_mcp::entries(&ironhand_mcp::parse_document(&text)?)
}
