//! Finds the kinds of delegate that the project and the user have defined.

use std::path::{Path, PathBuf};

use ironhand_agent::agent_types::AgentType;
use ironhand_workspace::Workspace;

use crate::Config;
use crate::source::{Source, user_home};

const FOLDERS: [&str; 2] = [".agents/agents", ".openhands/agents"];
const MOST_FILES: usize = 50;

/// The first of each name wins: a client's, the project's, then the user's, then the built-in ones.
pub(super) async fn load(
    config: &Config,
    workspace: &Workspace,
    warnings: &mut Vec<String>,
) -> Vec<AgentType> {
    let in_home = user_home(config).into_iter().flat_map(|home| FOLDERS.map(|folder| home.join(folder)));
    let users =
        [config.folders.config.join("agents")].into_iter().chain(in_home).map(|it| (Source::User, it));
    let folders: Vec<(_, PathBuf)> = FOLDERS
        .map(|it| (Source::Project(workspace), Path::new(it).into()))
        .into_iter()
        .chain(users)
        .collect();
    let brought = config.brief().into_iter().flat_map(|brief| &brief.agents);
    let mut files: Vec<(_, PathBuf, _)> =
        brought.map(|(name, text)| (Ok(text.clone()), format!("{name}.md").into(), true)).collect();
    for (source, folder) in folders {
        let mut entries = source.list(&folder).await;
        entries.retain(|entry| entry.is_definition());
        if entries.len() > MOST_FILES {
            warnings
                .push(format!("{} has over {MOST_FILES} delegates, and not all are used.", folder.display()));
            entries.truncate(MOST_FILES);
        }
        for entry in entries {
            files.push((source.text(&entry.path).await, entry.path, matches!(source, Source::Project(_))));
        }
    }

    let mut kinds = Vec::new();
    for (text, path, is_projects) in files {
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
    kinds
        .into_iter()
        .chain(AgentType::built_in().to_vec())
        .filter(|kind| seen.insert(kind.name.clone()))
        .collect()
}
