//! Opens a conversation. Nothing is recorded until the models, the tools and the sandbox are all in order.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ironhand_agent::Prompts;
use ironhand_agent::condense::Condenser;
use ironhand_events::{EventId, EventKind, ModelSpec, State, Status, StopReason, WorkspaceInfo};
use ironhand_llm::Model;
use ironhand_llm::provider::Provider;
use ironhand_store::{Lease, Store};
use ironhand_tools::Tool;
use ironhand_workspace::Workspace;

use super::ask::Asker;
use super::gate::Gate;
use super::journal::{Journal, status, warning};
use super::roster::{Role, Roster, require_prices};
use super::runner::Runner;
use super::toolbox::Toolbox;
use super::{Conversation, Shared, prompt_files};
use crate::config::Providers;
use crate::{Config, Error, Result, log, sandbox};

/// Chooses what a [`Conversation`] works on, and with.
#[derive(Default, Clone)]
#[must_use]
pub struct Builder {
    config: Option<Config>,
    directory: Option<PathBuf>,
    model: Option<String>,
    tools: Vec<Arc<dyn Tool>>,
    providers: Providers,
    condenser: Option<Arc<dyn Condenser>>,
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

/// What the settings amount to, once checked.
struct Equipment {
    config: Config,
    roster: Roster,
    tools: Toolbox,
    max_cost: Option<f64>,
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

    /// The agent's model: a profile, or `provider/name`. It overrides the setting `llm.model`.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Adds a tool. It replaces a built-in tool of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Has `provider` answer for the model of this name, wherever that is chosen: as the agent, in a profile,
    /// for a role or as a fallback.
    pub fn provider(mut self, model: impl Into<String>, provider: impl Provider + 'static) -> Self {
        self.providers.insert(model.into(), Arc::new(provider));
        self
    }

    /// Replaces the condenser that the `[condenser]` settings describe.
    pub fn condenser(self, condenser: impl Condenser + 'static) -> Self {
        Self { condenser: Some(Arc::new(condenser)), ..self }
    }

    /// Starts the sandbox, and begins a new conversation.
    pub async fn start(self) -> Result<Conversation> {
        let config = self.settings()?;
        let root = sandbox::resolve_directory(self.directory.as_deref().unwrap_or(Path::new(".")))?;
        let equipment = self.equip(config, &State::default())?;
        let (id, config) = (uuid::Uuid::new_v4().to_string(), &equipment.config);

        let begin = async {
            let store = config.open_store().await?;
            let (lease, ()) = tokio::try_join!(store.lease(&id), store.ensure_room())?;
            let first_events = vec![EventKind::Created { conversation: id.clone() }];
            Ok::<_, Error>(Past { store, lease, last_id: 0, state: State::default(), first_events })
        };
        // Each takes a few milliseconds of waiting, which may as well be the same ones.
        let (past, workspace) = tokio::join!(begin, sandbox::open(config, root, &id));
        self.assemble(equipment, past?, workspace?).await
    }

    /// Goes on with a conversation, named by its id, a unique prefix, or `last`: the latest in the directory.
    ///
    /// It keeps its choice of built-in tools, its cost limit, and a network that was off, unless the settings
    /// say otherwise.
    pub async fn resume(self, name: &str) -> Result<Conversation> {
        let mut config = self.settings()?;
        let store = config.open_store().await?;
        let found = log::find(&store, name, self.directory.as_deref().unwrap_or(Path::new("."))).await?;
        let lease = store.lease(&found.id).await?;
        // Looked up again, because the last writer may have gone on until just now.
        let found = log::find(&store, &found.id, Path::new(".")).await?;
        let log = log::load(&store, &found.id, found.last_event).await?;
        let state = State::of(&log.events);

        let root = match &self.directory {
            Some(directory) => sandbox::resolve_directory(directory)?,
            None => sandbox::resolve_directory(Path::new(&found.directory)).map_err(|error| {
                Error::new(error.kind(), format!("{error}. Restore it, or name its new place with -C"))
            })?,
        };
        keep_earlier_choices(&mut config, &state);
        let equipment = self.equip(config, &state)?;
        store.ensure_room().await?;
        let workspace = sandbox::open(&equipment.config, root, &found.id).await?;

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
        self.assemble(equipment, past, workspace).await
    }

    fn settings(&self) -> Result<Config> {
        let config = self.config.clone().map_or_else(Config::load, Ok)?;
        self.model.iter().try_fold(config, |config, model| config.set("llm.model", model))
    }

    fn equip(&self, mut config: Config, state: &State) -> Result<Equipment> {
        let roster = Roster::new(&config, &self.providers)?;
        config.model_secrets = roster.models().flat_map(Model::secrets).collect();
        let tools = Toolbox::new(config.settings.tools.as_deref(), self.tools.clone())?;
        let given = config.settings.max_cost.map(|dollars| dollars.0);
        let max_cost = given.or(state.totals.max_cost).filter(|dollars| dollars.is_finite());
        if max_cost.is_some() {
            roster.models().try_for_each(require_prices)?;
        }
        Ok(Equipment { config, roster, tools, max_cost })
    }

    async fn assemble(
        self,
        Equipment { config, mut roster, tools, max_cost }: Equipment,
        Past { store, lease, last_id, state, mut first_events }: Past,
        (workspace, mut warnings): (Workspace, Vec<String>),
    ) -> Result<Conversation> {
        let prompts = Arc::new(prompt_files::load(&config, &workspace, tools.specs(), &mut warnings)?);
        first_events.extend(announce(&state, &workspace, roster.seat(Role::Agent).model.spec(), &prompts));
        first_events.extend((max_cost != state.totals.max_cost).then_some(EventKind::Budget { max_cost }));
        if max_cost.is_some() && state.totals.spent.cost().is_none() {
            warnings.push(
                "The cost of some earlier calls is unknown, and does not count towards max_cost.".into(),
            );
        }
        first_events.extend(warnings.into_iter().map(warning));

        let (journal, masker) = (Journal::new(store, lease, last_id, state), Arc::new(config.masker()));
        journal.append(first_events).await?;
        let (settings, next_model) = (&config.settings, Arc::<Mutex<_>>::default());
        let (interrupt, images, warned) = Default::default();
        let asker = Asker {
            journal: journal.clone(),
            prompts: prompts.clone(),
            roster,
            condenser: self.condenser.unwrap_or_else(|| Arc::new(settings.condenser)),
            max_overflows: settings.stuck.overflows,
            next_model: next_model.clone(),
            interrupt,
            images,
            warned,
        };
        let runner = Runner {
            journal: journal.clone(),
            prompts,
            asker,
            gate: Gate::new(journal.clone(), workspace, masker.clone(), tools),
            stuck: settings.stuck,
            max_steps: settings.max_steps(),
            max_time: settings.max_time.map(|limit| limit.0),
        };
        let shared = Shared {
            config,
            providers: self.providers,
            masker,
            next_model,
            controls: Mutex::default(),
            opened_at: last_id,
        };
        Ok(Conversation { journal, runner: Arc::new(Some(runner).into()), shared: Arc::new(shared) })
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
