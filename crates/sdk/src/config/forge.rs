//! The settings for GitHub and its kind. The `forge` crate acts on them, through what a front end may add to a [`Config`].

use std::collections::BTreeMap;
use std::sync::Arc;

use ironhand_tools::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

/// Repositories on GitHub, GitLab, Gitea and Bitbucket.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The address of the repository whose issues and pull requests the agent gets tools for.
    pub repository: Option<String>,
    /// The branch that its pull requests are for. The default is the repository's own.
    pub base: Option<String>,
    /// Whether those tools can comment and open pull requests, or only read.
    pub write: bool,
    /// The label that has a server resolve an issue.
    pub label: String,
    /// The mention that does so too, also on a pull request.
    pub mention: String,
    /// The resolver's check for each repository, by names such as `team/app`. A chosen `verify.command` comes first.
    pub checks: BTreeMap<String, String>,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self {
            repository: None,
            base: None,
            write: true,
            label: "fix-me".into(),
            mention: "@ironhand".into(),
            checks: BTreeMap::new(),
        }
    }
}

#[doc(hidden)]
impl Config {
    pub fn forge(&self) -> &ForgeSettings {
        &self.settings.forge
    }

    /// Whether a flag or a client has chosen the check, as opposed to a file.
    pub fn has_chosen_check(&self) -> bool {
        self.is_chosen("verify.command")
    }

    /// The process's variables, which no file and no client has a say in.
    pub fn environment(&self) -> &BTreeMap<String, String> {
        &self.environment
    }

    /// Has a forge's token masked, and kept from commands.
    #[must_use]
    pub fn concealing(mut self, token: &str) -> Self {
        self.forge_tokens.push(token.into());
        self
    }

    /// Replaces the tools that conversations get with these settings, besides their builder's.
    #[must_use]
    pub fn with_tools(self, tools: Vec<Arc<dyn Tool>>) -> Self {
        Self { tools, ..self }
    }
}
