//! What a run says about the files that were read. It names settings, and never shows their values.

use std::path::Path;

use ironhand_tools::Masker;

use super::Config;
use super::document::Entry;
use super::source::{Kind, Origin, Source};

const MOST_NAMED: usize = 5;

impl Config {
    /// What the user should know about how their files were read.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.problems(|source| !source.is_incidental);
        warnings.extend(self.sources_to_ask_about().map(ask_for_trust));
        warnings.extend(self.sources.iter().filter_map(exposed_key));
        warnings.extend(self.unsupported());
        warnings
    }

    /// Why a model that the user has set up may not be in sight.
    pub(super) fn reasons_for_no_model(&self) -> Vec<String> {
        let is_about_models = |source: &&Source| {
            let prefixes = ["llm.", "profiles.", "roles."];
            let is_one =
                |name: &str| source.kind == Kind::Dotenv || prefixes.iter().any(|it| name.starts_with(it));
            source.waiting.iter().any(|(name, _)| is_one(name))
        };
        let mut reasons = self.problems(|source| !source.is_incidental || !source.variables.is_empty());
        reasons.extend(self.sources.iter().filter(is_about_models).map(ask_for_trust));
        if let Some(source) = self.sources.iter().find(|source| self.has_model_from_openhands(source)) {
            reasons.push(format!("The model is the one in {}.", source.path.display()));
        }
        reasons
    }

    fn problems(&self, matters: impl Fn(&&Source) -> bool) -> Vec<String> {
        let of_files = self.sources.iter().filter(matters).filter_map(|source| source.problem.as_ref());
        let of_files = of_files.map(|problem| format!("{problem}. That file is not used."));
        of_files.chain(self.stored.as_ref().err().map(ToString::to_string)).collect()
    }

    /// One line for all of OpenHands' files. `agent_settings.json` counts only while its model is the one in use.
    fn unsupported(&self) -> Option<String> {
        let matters = |source: &&Source| {
            let is_in_use = source.path.ends_with("config.toml") || self.has_model_from_openhands(source);
            source.kind == Kind::OpenHands && is_in_use && !source.unsupported.is_empty()
        };
        let files: Vec<_> =
            self.sources.iter().filter(matters).map(|it| it.path.display().to_string()).collect();
        (!files.is_empty()).then(|| {
            format!(
                "Some settings in {} are not supported; `ironhand config` lists them.",
                files.join(" and ")
            )
        })
    }

    fn has_model_from_openhands(&self, source: &Source) -> bool {
        source.kind == Kind::OpenHands
            && matches!(self.origins_of("llm.model"), [Origin::File(path, _)] if *path == source.path)
    }
}

fn ask_for_trust(source: &Source) -> String {
    let named = source.waiting.iter().take(MOST_NAMED).map(|(name, _)| name.escape_debug().to_string());
    let more =
        (source.waiting.len() > MOST_NAMED).then(|| format!("{} more", source.waiting.len() - MOST_NAMED));
    format!(
        "Not used until you trust the file as it is now: {}. Read it, then run: \
         ironhand config trust {}",
        named.chain(more).collect::<Vec<_>>().join(", "),
        as_shell_word(&source.path)
    )
}

/// Of a project's files, only a `.env` can be hidden from commands.
fn exposed_key(source: &Source) -> Option<String> {
    let is_key = |entry: &&Entry| {
        entry.key().ends_with(".api_key") && entry.value.as_str().is_some_and(Masker::can_mask)
    };
    let key = source
        .entries
        .iter()
        .find(is_key)
        .filter(|_| source.digest.is_some() && source.kind != Kind::Dotenv)?;
    Some(format!(
        "{} has a model's key, and commands can read that file. Move the key to `ironhand secret set LLM_API_KEY`.",
        Origin::file(&source.path, key.line)
    ))
}

fn as_shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
