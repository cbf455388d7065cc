//! Opens a conversation. Nothing is recorded until the models, the tools and the sandbox are all in order.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ironhand_agent::Prompts;
use ironhand_agent::condense::Condenser;
use ironhand_events::{EventId, EventKind, Level, ModelSpec, State, Status, WorkspaceInfo};
use ironhand_llm::Model;
use ironhand_llm::provider::Provider;
use ironhand_store::{Lease, Store};
use ironhand_tools::Tool;
use ironhand_workspace::Workspace;

use super::ask::Asker;
use super::gate::Gate;
use super::journal::{Journal, warning};
use super::purse::Purse;
use super::roster::{Role, Roster, require_prices};
use super::runner::Runner;
use super::site::Site;
use super::toolbox::Toolbox;
use super::{Conversation, Shared, prompt_files};
use crate::config::Providers;
use crate::sandbox::{self, Place};
use crate::{Config, Error, Result, copies, log};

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
    /// The inner `None` puts it beside the repository.
    pub(super) worktree: Option<Option<PathBuf>>,
    pub(super) purse: Option<Arc<Purse>>,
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
pub(super) struct Equipment {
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

    /// Has a new conversation work in a git worktree of its own, on a new branch, beside the repository.
    /// It starts with the directory's files as they are, uncommitted and ignored ones included.
    pub fn worktree(self) -> Self {
        Self { worktree: Some(None), ..self }
    }

    /// Like [`worktree`](Self::worktree), in a new or empty folder of your choice.
    pub fn worktree_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { worktree: Some(Some(folder.into())), ..self }
    }

    /// Starts the sandbox, and begins a new conversation.
    pub async fn start(self) -> Result<Conversation> {
        let (config, place) = (self.settings()?, self.place()?);
        let (equipment, id) = (self.equip(config, &State::default())?, uuid::Uuid::new_v4().to_string());
        let Some(folder) = &self.worktree else { return self.begin(equipment, &id, place, Vec::new()).await };
        let copy = copies::worktree(&equipment.config, &place, folder.as_deref(), &id).await?;
        let branch = EventKind::Notice {
            level: Level::Info,
            text: format!("On the new branch {}.", copies::branch(&id)),
        };
        let notices = [branch].into_iter().chain(copy.warnings.into_iter().map(warning)).collect();
        self.begin(equipment, &id, copy.place, notices).await
    }

    pub(super) async fn begin(
        self,
        equipment: Equipment,
        id: &str,
        place: Place,
        notices: Vec<EventKind>,
    ) -> Result<Conversation> {
        let config = &equipment.config;
        let begin = async {
            let store = config.open_store().await?;
            let (lease, ()) = tokio::try_join!(store.lease(id), store.ensure_room())?;
            let first_events = vec![EventKind::Created { conversation: id.into() }];
            Ok::<_, Error>(Past { store, lease, last_id: 0, state: State::default(), first_events })
        };
        // Each takes a few milliseconds of waiting, which may as well be the same ones.
        let (past, workspace) = tokio::join!(begin, sandbox::open(config, &place, id));
        let conversation = self.assemble(equipment, past?, &place, workspace?).await?;
        conversation.journal.append(notices).await?;
        Ok(conversation)
    }

    /// Goes on with a conversation, named by its id, a unique prefix, or `last`: the latest in the directory.
    ///
    /// It keeps its choice of built-in tools, its cost limit, its check, and a network that was off, unless the settings
    /// say otherwise.
    pub async fn resume(self, name: &str) -> Result<Conversation> {
        if self.worktree.is_some() {
            return Err(Error::config("a worktree is for a new conversation; fork this one to give it one"));
        }
        let mut config = self.settings()?;
        let store = config.open_store().await?;
        let found = log::find(&store, name, self.directory.as_deref().unwrap_or(Path::new("."))).await?;
        let lease = store.lease(&found.id).await?;
        // Looked up again, because the last writer may have gone on until just now.
        let found = log::find(&store, &found.id, Path::new(".")).await?;
        let log = log::load(&store, &found.id, found.last_event).await?;
        let state = State::of(&log.events);

        let place = match &self.directory {
            Some(directory)
                if !directory.canonicalize().is_ok_and(|it| it == Path::new(&found.directory)) =>
            {
                Place::at(directory)?
            }
            _ => Place::of(&state, Path::new(&found.directory)).map_err(|error| {
                let fix = "Name its new place with -C, or bring its files back with `ironhand rewind`";
                Error::new(error.kind(), format!("{error}. {fix}"))
            })?,
        };
        keep_earlier_choices(&mut config, &state);
        let equipment = self.equip(config, &state)?;
        store.ensure_room().await?;
        let workspace = sandbox::open(&equipment.config, &place, &found.id).await?;
        let past =
            Past { store, lease, last_id: found.last_event, first_events: log.recovery(&state), state };
        self.assemble(equipment, past, &place, workspace).await
    }

    pub(super) fn place(&self) -> Result<Place> {
        Place::at(self.directory.as_deref().unwrap_or(Path::new(".")))
    }

    pub(super) fn settings(&self) -> Result<Config> {
        let config = self.config.clone().map_or_else(Config::load, Ok)?;
        self.model.iter().try_fold(config, |config, model| config.set("llm.model", model))
    }

    pub(super) fn equip(&self, mut config: Config, state: &State) -> Result<Equipment> {
        let roster = Roster::new(&config, &self.providers)?;
        config.model_secrets = roster.models().flat_map(Model::secrets).collect();
        let tools = Toolbox::new(config.settings.tools.as_deref(), self.tools.clone())?;
        let given = config.settings.max_cost.map(|dollars| dollars.0);
        let max_cost = given.or(state.totals.max_cost).filter(|dollars| dollars.is_finite());
        if max_cost.is_some() {
            roster.models().try_for_each(require_prices)?;
        }
        let settings = &config.settings;
        if settings.verify.rollback && !(settings.checkpoints.enabled && settings.check().is_some()) {
            return Err(Error::config("a rollback needs a check (--verify), and checkpoints"));
        }
        Ok(Equipment { config, roster, tools, max_cost })
    }

    async fn assemble(
        self,
        Equipment { config, mut roster, tools, max_cost }: Equipment,
        Past { store, lease, last_id, state, mut first_events }: Past,
        place: &Place,
        (workspace, mut warnings): (Workspace, Vec<String>),
    ) -> Result<Conversation> {
        let prompts = Arc::new(prompt_files::load(&config, &workspace, tools.specs(), &mut warnings)?);
        first_events.extend(announce(
            &state,
            place.describe(&workspace),
            roster.seat(Role::Agent).model.spec(),
            &prompts,
        ));
        first_events.extend((max_cost != state.totals.max_cost).then_some(EventKind::Budget { max_cost }));
        if max_cost.is_some() && state.totals.spent.cost().is_none() {
            warnings.push(
                "The cost of some earlier calls is unknown, and does not count towards max_cost.".into(),
            );
        }
        first_events.extend(warnings.into_iter().map(warning));

        let has_unrecorded_step = state.status == Status::Running;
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
            purse: self.purse,
            next_model: next_model.clone(),
            interrupt,
            images,
            warned,
        };
        let site = Site::new(&config, journal.clone(), place, workspace, masker.clone());
        let runner = Runner {
            journal: journal.clone(),
            prompts,
            asker,
            gate: Gate::new(journal.clone(), site.workspace.clone(), masker.clone(), tools),
            site,
            masker: masker.clone(),
            verify: settings.verify.clone(),
            has_unrecorded_step,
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
    if !config.is_set("verify.command") {
        config.settings.verify.command.clone_from(&state.setup.verify);
    }
    if !config.is_set("tools") && !state.setup.system_prompt.is_empty() {
        let built_in = Toolbox::built_in_specs().into_iter().map(|spec| spec.name);
        config.settings.tools =
            Some(built_in.filter(|name| state.setup.tools.iter().any(|had| had.name == *name)).collect());
    }
}

/// The events that say where, with which model and with which prompt the conversation now works.
fn announce(state: &State, info: WorkspaceInfo, model: &ModelSpec, prompts: &Prompts) -> Vec<EventKind> {
    let setup = prompts.setup();
    let mut events = vec![EventKind::WorkspaceOpened(info)];
    events.extend(
        (state.model.as_ref() != Some(model)).then(|| EventKind::ModelSelected { model: model.clone() }),
    );
    events.extend((state.setup != *setup).then(|| EventKind::Setup(setup.clone())));
    let gone = state.setup.tools.iter().filter(|had| setup.tools.iter().all(|has| has.name != had.name));
    events.extend(gone.map(|tool| warning(format!("The tool `{}` is no longer on offer.", tool.name))));
    events
}
