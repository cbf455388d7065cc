//! Finds the user's own prompts.

use std::collections::BTreeMap;

use ironhand_agent::{Prompts, Surroundings};
use ironhand_events::ToolSpec;
use ironhand_workspace::Workspace;

use crate::config::read_text;
use crate::{Config, Error, Result};

/// `briefing` has what does not follow from the settings and the workspace.
pub(super) fn load(
    config: &Config,
    workspace: &Workspace,
    tools: Vec<ToolSpec>,
    briefing: Surroundings,
    warnings: &mut Vec<String>,
) -> Result<Prompts> {
    let folder = config.folders.prompts();
    let mut replacements = BTreeMap::new();
    let is_absent = folder.try_exists().is_ok_and(|exists| !exists);
    for file in Prompts::file_names(&tools).filter(|_| !is_absent) {
        replacements.extend(read_text(&folder.join(&file))?.map(|template| (file, template)));
    }
    for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.to_lowercase().contains(".md")
            && !name.ends_with('~')
            && !name.starts_with('.')
            && !replacements.contains_key(&name)
        {
            let known: Vec<_> = Prompts::file_names(&[]).collect();
            warnings.push(format!(
                "{} is not used. The prompts are {} and tools/NAME.md.",
                entry.path().display(),
                known.join(", ")
            ));
        }
    }

    let description = workspace.description();
    let surroundings = Surroundings {
        workspace: description.root.to_string_lossy().into(),
        opening: config
            .brief()
            .and_then(|brief| Some(config.masker().mask(brief.system_prompt.as_ref()?).into())),
        platform: workspace.platform().into(),
        sandboxed: description.confinement.is_some(),
        contained: description.image.is_some(),
        can_install: description.can_install,
        elsewhere: description.location.is_some(),
        mirrored: description.is_mirrored,
        network: description.network,
        allowed_hosts: description.allowed_hosts.clone(),
        secrets: config.passed_secrets().into_keys().collect(),
        verify: config.settings.check().map(|command| config.masker().mask(command).into()),
        ..briefing
    };
    Prompts::new(replacements, &surroundings, tools)
        .map_err(|error| Error::config(format!("in {}, {error}", folder.display())))
}
