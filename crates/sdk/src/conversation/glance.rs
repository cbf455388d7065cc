//! What a front end shows of a conversation, besides its events, and of one that has not begun.

use std::path::Path;

use ironhand_agent::condense::TokenRate;
use ironhand_events::{EventId, State};
use ironhand_llm::{LlmSettings, Model, provider_of};
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::search::{Glob, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Local;
use crate::knowledge::Knowledge;
use crate::sandbox::{self, Place};
use crate::{Config, Error, ErrorKind, Result, SlashCommand, lock};

const MOST_FILES: usize = 50_000;
const LISTING_TIMEOUT_MS: u64 = 3000;

/// How a conversation stands at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Glance {
    /// Its newest event.
    pub last_event: EventId,
    /// About how many tokens its next request will have.
    pub context_tokens: u64,
    /// The agent's to-do list.
    pub todo: Vec<Todo>,
}

/// An item on the agent's to-do list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Todo {
    /// What is to be done.
    pub title: String,
    /// How far it has got.
    pub status: TodoStatus,
}

/// How far an item on the to-do list has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoStatus {
    /// It waits.
    #[default]
    Open,
    /// The agent is at it.
    Started,
    /// It is done.
    Done,
}

/// A model, in brief.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ModelInfo {
    /// As `provider/name`.
    pub name: String,
    /// How many tokens its context holds, if that is known.
    pub context_window: Option<u64>,
}

/// What the user can name in a message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Survey {
    /// The workspace's files that git would not ignore, the newest first. In a huge one, only some.
    pub files: Vec<String>,
    /// The user's and the project's skills.
    pub commands: Vec<SlashCommand>,
}

impl Glance {
    #[doc(hidden)]
    pub fn of(state: &State) -> Self {
        let tasks = state.tool_state.get("task_tracker").and_then(Value::as_array).into_iter().flatten();
        let todo = tasks.map(|task| Todo {
            title: task["title"].as_str().unwrap_or_default().into(),
            status: match task["status"].as_str() {
                Some("in_progress") => TodoStatus::Started,
                Some("done") => TodoStatus::Done,
                _ => TodoStatus::Open,
            },
        });
        Self {
            last_event: state.head.unwrap_or(0),
            context_tokens: TokenRate::of(state).tokens(state.request_bytes()),
            todo: todo.collect(),
        }
    }
}

impl Local {
    pub(crate) fn model(&self) -> ModelInfo {
        if let Some(model) = &*lock(&self.shared.next_model) {
            return describe(model);
        }
        let (config, providers) = (&self.shared.config, &self.shared.providers);
        let spec = self.journal.state().model.clone().unwrap_or_default();
        // The log names the model, and not the profile that may have given it a window.
        let others = config.settings.profiles.keys().chain([&spec.name]);
        let others = others.map(|name| config.named_model("the log", name, providers));
        let mut known = [config.agent_model(providers)].into_iter().chain(others).flatten();
        let found = known.find(|model| model.spec().name == spec.name).as_ref().map(describe);
        found.unwrap_or(ModelInfo { name: spec.name.clone(), context_window: spec.context_window })
    }

    pub(crate) async fn survey(&self) -> Result<Survey> {
        let workspace = self.shared.workspace.upgrade().ok_or_else(super::journal::closed)?;
        Ok(Survey { files: files(&workspace).await?, commands: self.slash_commands() })
    }
}

/// What a conversation with some settings would start with. Nothing is recorded.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct Preview<'a>(&'a Config);

impl<'a> Preview<'a> {
    /// For these settings.
    pub fn of(config: &'a Config) -> Self {
        Self(config)
    }

    /// The agent's model, or `None` if the user has yet to choose one, or a server does. It is not called.
    pub fn model(self) -> Result<Option<ModelInfo>> {
        let settings = &self.0.settings;
        match self.0.agent_model(&Default::default()) {
            _ if self.0.link.is_some() => Ok(None),
            Err(_) if settings.llm.model.is_none() && settings.roles.agent.is_none() => Ok(None),
            model => Ok(Some(describe(&model?))),
        }
    }

    /// The name of each profile, with that of its model.
    pub fn profiles(self) -> Vec<(String, String)> {
        let profiles = self.0.settings.profiles.iter();
        profiles.map(|(name, llm)| (name.clone(), llm.model.clone().unwrap_or_default())).collect()
    }

    /// For each vendor that needs nothing but a key: the key's variable, and the default model.
    pub fn vendors() -> Vec<(&'static str, String)> {
        let default_model = |variable| {
            let with_key = |name: &str| (name == variable).then(|| "key".to_owned());
            Some((variable, Model::resolve(&LlmSettings::default(), &with_key).ok()?.spec().name.clone()))
        };
        let mut vendors: Vec<_> = ironhand_llm::key_variables().filter_map(default_model).collect();
        vendors.dedup_by(|(_, one), (_, other)| provider_of(one) == provider_of(other));
        vendors
    }

    /// Whether it would be in plan mode.
    pub fn is_planning(self) -> bool {
        self.0.settings.plan
    }

    /// Where conversations are stored. No sandbox can reach it.
    pub fn data_folder(self) -> &'a Path {
        &self.0.folders.data
    }

    /// `text` as its log would have it, with keys and secrets masked.
    pub fn mask(self, text: &str) -> String {
        self.0.masker().mask(text).into_owned()
    }

    /// Looks around `directory`, from a sandbox that lasts only as long as that takes.
    pub async fn survey(self, directory: &Path) -> Result<Survey> {
        if self.0.link.is_some() {
            return Ok(Survey::default());
        }
        let workspace = sandbox::open_files(self.0, &Place::at(directory)?, "preview").await?;
        let files = files(&workspace).await;
        let knowledge = Knowledge::load(self.0, &workspace, "", &mut Vec::new()).await;
        workspace.stop().await;
        Ok(Survey { files: files?, commands: knowledge.commands() })
    }
}

fn describe(model: &Model) -> ModelInfo {
    ModelInfo { name: model.spec().name.clone(), context_window: model.facts().context_window }
}

async fn files(workspace: &Workspace) -> Result<Vec<String>> {
    let scope = Scope {
        path: Default::default(),
        glob: None,
        max_results: MOST_FILES,
        timeout_ms: LISTING_TIMEOUT_MS,
    };
    let found = workspace.call(&Glob(scope), &[]).await;
    Ok(found.map_err(|failure| Error::new(ErrorKind::Sandbox, failure))?.0.items)
}
