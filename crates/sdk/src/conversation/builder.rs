//! Opens a conversation. Nothing is recorded until the model, the tools and the sandbox are all in order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_agent::{Prompts, Surroundings};
use ironhand_events::{
    EventId, EventKind, Level, ModelSpec, State, Status, StopReason, ToolSpec, WorkspaceInfo,
};
use ironhand_store::{Lease, Store};
use ironhand_tools::Tool;
use ironhand_workspace::Workspace;

use super::Conversation;
use super::ask::Asker;
use super::gate::Gate;
use super::journal::Journal;
use super::runner::{Runner, status};
use super::toolbox::Toolbox;
use crate::config::read_text;
use crate::{Config, Error, Result, log, sandbox};

/// Chooses what a [`Conversation`] works on, and with.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Option<Config>,
    directory: Option<PathBuf>,
    tools: Vec<Arc<dyn Tool>>,
}

/// What there is to go on from. For a new conversation, nothing.
struct Past {
    store: Store,
    lease: Lease,
    last_id: EventId,
    state: State,
    /// What to record before anything else.
    first_events: Vec<EventKind>,
}

impl Builder {
    /// The settings. The default is [`Config::load`].
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// The directory to work in. The default is the current one, or a resumed conversation's own.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Adds a tool. It replaces a built-in tool of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Starts the sandbox, and begins a new conversation.
    pub async fn start(self) -> Result<Conversation> {
        let config = self.config.map_or_else(Config::load, Ok)?;
        let root = sandbox::resolve_directory(self.directory.as_deref().unwrap_or(Path::new(".")))?;
        let (model, tools) = (config.model()?, Toolbox::new(config.settings.tools.as_deref(), self.tools)?);
        let id = uuid::Uuid::new_v4().to_string();

        let begin = async {
            let store = config.open_store().await?;
            let (lease, ()) = tokio::try_join!(store.lease(&id), store.ensure_room())?;
            let first_events = vec![EventKind::Created { conversation: id.clone() }];
            Ok::<_, Error>(Past { store, lease, last_id: 0, state: State::default(), first_events })
        };
        // Each takes a few milliseconds of waiting, which may as well be the same ones.
        let (past, workspace) = tokio::join!(begin, sandbox::open(&config, root, &id));
        assemble(&config, past?, workspace?, model, tools).await
    }

    /// Goes on with a conversation, named by its id, a unique prefix, or `last`: the latest in the directory.
    ///
    /// It keeps its choice of built-in tools, and a network that was off, unless the settings say otherwise.
    pub async fn resume(self, name: &str) -> Result<Conversation> {
        let mut config = self.config.map_or_else(Config::load, Ok)?;
        let store = config.open_store().await?;
        let found = log::find(&store, name, self.directory.as_deref().unwrap_or(Path::new("."))).await?;
        let lease = store.lease(&found.id).await?;
        // Looked up again, because the last writer may have gone on until just now.
        let found = log::find(&store, &found.id, Path::new(".")).await?;
        let log = log::load(&store, &found).await?;
        let state = State::of(&log.events);

        let root = match &self.directory {
            Some(directory) => sandbox::resolve_directory(directory)?,
            None => sandbox::resolve_directory(Path::new(&found.directory)).map_err(|error| {
                Error::new(error.kind(), format!("{error}. Restore it, or name its new place with -C"))
            })?,
        };
        keep_earlier_choices(&mut config, &state);
        let (model, tools) = (config.model()?, Toolbox::new(config.settings.tools.as_deref(), self.tools)?);
        store.ensure_room().await?;
        let workspace = sandbox::open(&config, root, &found.id).await?;

        let may_have_lost_a_start =
            state.open_actions.keys().next().is_some_and(|&first| log.last_lost > Some(first));
        let mut first_events: Vec<_> = log.loss.into_iter().map(warning).collect();
        first_events.extend(
            ironhand_agent::recover(&state, may_have_lost_a_start).into_iter().map(EventKind::ActionResult),
        );
        first_events.extend(
            (state.status == Status::Running)
                .then(|| status(Status::Paused, Some(StopReason::Crashed), None)),
        );
        let past = Past { store, lease, last_id: found.last_event, state, first_events };
        assemble(&config, past, workspace, model, tools).await
    }
}

fn keep_earlier_choices(config: &mut Config, state: &State) {
    if !config.is_set("sandbox.network") {
        config.settings.sandbox.network = state.workspace.as_ref().is_none_or(|workspace| workspace.network);
    }
    if !config.is_set("tools") && !state.setup.system_prompt.is_empty() {
        let built_in = Toolbox::built_in_specs().into_iter().map(|spec| spec.name);
        config.settings.tools =
            Some(built_in.filter(|name| state.setup.tools.iter().any(|had| had.name == *name)).collect());
    }
}

async fn assemble(
    config: &Config,
    past: Past,
    (workspace, mut warnings): (Workspace, Vec<String>),
    model: ironhand_llm::Model,
    tools: Toolbox,
) -> Result<Conversation> {
    let Past { store, lease, last_id, state, mut first_events } = past;
    let prompts = render_prompts(config, &workspace, tools.specs(), &mut warnings)?;
    first_events.extend(announce(&state, &workspace, model.spec(), &prompts));
    first_events.extend(warnings.into_iter().map(warning));

    let (journal, masker) = (Journal::new(store, lease, last_id, state), Arc::new(config.masker()));
    journal.append(first_events).await?;
    let runner = Runner {
        journal: journal.clone(),
        prompts,
        asker: Asker::new(journal.clone(), model),
        gate: Gate::new(journal.clone(), workspace, masker.clone(), tools),
    };
    let (runner, max_steps) = (Arc::new(Some(runner).into()), config.settings.max_steps.get());
    Ok(Conversation { journal, masker, runner, controls: Arc::default(), max_steps, opened_at: last_id })
}

/// The events that say where, with which model and with which prompt the conversation now works.
fn announce(state: &State, workspace: &Workspace, model: &ModelSpec, prompts: &Prompts) -> Vec<EventKind> {
    let (description, setup) = (workspace.description(), prompts.setup());
    let mut info = WorkspaceInfo::default();
    (info.directory, info.backend) = (description.root.to_string_lossy().into(), description.backend.clone());
    (info.confinement, info.network) = (description.confinement.clone(), description.network);

    let mut events = vec![EventKind::WorkspaceOpened(info)];
    events.extend(
        (state.model.as_ref() != Some(model)).then(|| EventKind::ModelSelected { model: model.clone() }),
    );
    events.extend((state.setup != *setup).then(|| EventKind::Setup(setup.clone())));
    let gone = state.setup.tools.iter().filter(|had| setup.tools.iter().all(|has| has.name != had.name));
    events.extend(gone.map(|tool| warning(format!("The tool `{}` is no longer on offer.", tool.name))));
    events
}

fn render_prompts(
    config: &Config,
    workspace: &Workspace,
    tools: Vec<ToolSpec>,
    warnings: &mut Vec<String>,
) -> Result<Prompts> {
    let folder = config.folders.prompts();
    let mut replacements = BTreeMap::new();
    for file in Prompts::file_names(&tools) {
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
        platform: workspace.platform().into(),
        sandboxed: description.confinement.is_some(),
        network: description.network,
    };
    Prompts::render(&replacements, &surroundings, tools)
        .map_err(|error| Error::config(format!("in {}, {error}", folder.display())))
}

fn warning(text: String) -> EventKind {
    EventKind::Notice { level: Level::Warning, text }
}
