//! What a run says about the files that were read. It names settings, and never shows their values.

use std::path::Path;

use ironhand_tools::Masker;

use super::Config;
use super::credentials::looks_random;
use super::document::Entry;
use super::source::{Kind, Origin, Source};

const MOST_NAMED: usize = 5;
/// OpenHands' variables, each with the setting that takes its place.
pub(super) const UNREAD_VARIABLES: [(&str, &str); 4] = [
    ("LLM_API_VERSION", "llm.api_version"),
    ("MAX_BUDGET_PER_TASK", "max_cost"),
    ("MAX_ITERATIONS", "max_steps"),
    ("SANDBOX_VOLUMES", "sandbox.write"),
];

impl Config {
    /// What the user should know about how their files were read.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.problems(|source| !source.is_incidental);
        warnings.extend(self.sources_to_ask_about().map(ask_for_trust));
        warnings.extend(self.sources.iter().filter_map(exposed_key));
        warnings.extend(self.unsupported());
        warnings.extend(self.unread_variables());
        warnings.extend(self.left_out());
        warnings
    }

    /// The keys and addresses that were kept apart.
    fn left_out(&self) -> impl Iterator<Item = String> {
        let of_file = |source: &Source| {
            Some(format!(
                "The model, key and address in {} go together, and none is used while {} is set. Unset it to use them.",
                source.path.display(),
                source.set_aside_by?
            ))
        };
        let of_profile = self.profile_without_exported_key().map(|name| {
            format!(
                "LLM_API_KEY is not used, because the agent's model is the profile `{name}`. To use it there, set \
                 profiles.{name}.api_key_env to LLM_API_KEY."
            )
        });
        self.sources.iter().filter_map(of_file).chain(self.keys_left_out.values().cloned()).chain(of_profile)
    }

    fn unread_variables(&self) -> impl Iterator<Item = String> {
        let is_given = |name: &str| {
            let mut in_force = self.sources.iter().filter(|source| source.is_in_force());
            self.exported(name).is_some() || in_force.any(|it| it.unsupported.iter().any(|key| key == name))
        };
        let unread =
            UNREAD_VARIABLES.into_iter().filter(move |(name, key)| is_given(name) && !self.is_set(key));
        unread.map(|(name, key)| format!("The variable {name} is not supported: set `{key}` instead."))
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
        reasons.extend(self.left_out());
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

    /// One line for all of OpenHands' files. `agent_settings.json` does not count: OpenHands fills it with defaults.
    fn unsupported(&self) -> Option<String> {
        let matters = |source: &&Source| {
            let is_in_use =
                source.path.ends_with("config.toml") && (source.is_trusted || !source.is_incidental);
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
        let is_real =
            |key| Masker::can_mask(key) && (source.is_trusted || !source.is_incidental && looks_random(key));
        entry.key().ends_with(".api_key") && entry.value.as_str().is_some_and(is_real)
    };
    let key = source
        .entries
        .iter()
        .find(is_key)
        .filter(|_| source.digest.is_some() && source.kind != Kind::Dotenv)?;
    Some(format!(
        "{} has a model's key, and commands can read that file. Move the key to `ironhand secret set NAME`, and \
         give that name as `api_key_env`.",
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
