//! Finds the kinds of delegate that the project and the user have defined.

use std::path::{Path, PathBuf};

use ironhand_agent::agent_types::AgentType;
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::ListDirectory;

use crate::{Config, decode_text};

const FOLDERS: [&str; 2] = [".agents/agents", ".openhands/agents"];
const MOST_FILES: usize = 50;
const LARGEST_FILE: u64 = 256 << 10;

/// The first of each name wins: the project's, then the user's, then the built-in ones.
pub(super) async fn load(
    config: &Config,
    workspace: &Workspace,
    warnings: &mut Vec<String>,
) -> Vec<AgentType> {
    let mut files = Vec::new();
    for folder in FOLDERS.map(Path::new) {
        let listing =
            workspace.call(&ListDirectory { path: folder.into(), max_entries: MOST_FILES }, &[]).await;
        let paths =
            listing.into_iter().flat_map(|(listing, _)| listing.entries).map(|entry| folder.join(entry.name));
        for path in paths.filter(|path| is_definition(path)) {
            let bytes = workspace.read_file(&path, LARGEST_FILE).await;
            files.push((path, bytes.map(|(_, bytes)| bytes).map_err(|failure| failure.to_string()), true));
        }
    }
    let home = config.environment.get("HOME").map(Path::new).filter(|home| home.is_absolute());
    let in_home = home.into_iter().flat_map(|home| FOLDERS.map(|folder| home.join(folder)));
    for folder in [config.folders.config.join("agents")].into_iter().chain(in_home) {
        let mut paths: Vec<PathBuf> =
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let read =
            |path: PathBuf| (path.clone(), std::fs::read(path).map_err(|error| error.to_string()), false);
        files.extend(paths.into_iter().filter(|path| is_definition(path)).map(read));
    }

    let mut kinds = Vec::new();
    for (path, bytes, is_projects) in files {
        let text = bytes
            .map_err(|why| format!("cannot be read: {why}"))
            .and_then(|bytes| decode_text(&bytes).map_err(|why| why.to_string()));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut kind = match text.and_then(|text| AgentType::parse(&stem, &config.masker().mask(&text))) {
            Ok(kind) => kind,
            Err(why) => {
                warnings.push(format!("{} is not used, because it {why}.", path.display()));
                continue;
            }
        };
        // Only the user decides which providers see their code, and what is spent there.
        let is_allowed = |model: &String| {
            config.settings.profiles.contains_key(model) || !is_projects && model.contains('/')
        };
        if let Some(model) = kind.model.take_if(|model| !is_allowed(model)) {
            warnings.push(format!(
                "{} names the model `{model}`, which is not one of your profiles, so it gets the usual one.",
                path.display()
            ));
        }
        if !kind.unsupported.is_empty() {
            warnings.push(format!(
                "In {}, these have no effect: {}.",
                path.display(),
                kind.unsupported.join(", ")
            ));
        }
        kinds.push(kind);
    }
    let mut seen = std::collections::HashSet::new();
    kinds.into_iter().chain(AgentType::built_in()).filter(|kind| seen.insert(kind.name.clone())).collect()
}

fn is_definition(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".md") && name != "readme.md" && !name.starts_with('.')
}
