//! Puts a conversation together from its parts, whether it is the user's or a delegate's.

use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use ironhand_agent::agent_types::AgentType;
use ironhand_events::{EventId, EventKind, ModelSpec, Setup, State, Status, WorkspaceInfo};
use ironhand_store::{Lease, Store, Summary};
use ironhand_tools::{Tool, ToolSet};
use ironhand_workspace::Workspace;

use super::ask::Asker;
use super::delegate::Delegating;
use super::gate::Gate;
use super::journal::{Journal, warning};
use super::purse::Purse;
use super::roster::{Role, Roster};
use super::runner::{Runner, offered_setup};
use super::site::Site;
use super::toolbox::{Supplies, Toolbox};
use super::{Builder, Conversation, Shared, agent_files, prompt_files};
use crate::mcp::{self, Servers};
use crate::sandbox::Place;
use crate::{Config, Error, Result, log};

/// What there is to go on from. For a new conversation, nothing.
pub(super) struct Past {
    store: Store,
    lease: Lease,
    last_id: EventId,
    pub state: State,
    /// What to record before anything else.
    first_events: Vec<EventKind>,
}

/// What the settings amount to, once checked.
pub(super) struct Equipment {
    pub config: Config,
    pub roster: Roster,
    pub max_cost: Option<f64>,
}

/// What a conversation shares with all its delegates.
pub(super) struct Ground {
    pub builder: Builder,
    pub config: Config,
    pub workspace: Arc<Workspace>,
    pub place: Place,
    pub agent_types: Vec<AgentType>,
    pub tasks_started: AtomicU32,
    sets: Vec<ToolSet>,
    purse: Option<Arc<Purse>>,
}

/// Whose conversation it is.
pub(super) enum Rank {
    User(Servers),
    Delegate { kind: Box<AgentType>, depth: u8 },
}

impl Past {
    pub(super) async fn new(store: Store, id: &str, delegate_of: Option<String>) -> Result<Self> {
        let (lease, ()) = tokio::try_join!(store.lease(id), store.ensure_room())?;
        let first_events = vec![EventKind::Created { conversation: id.into(), delegate_of }];
        Ok(Self { store, lease, last_id: 0, state: State::default(), first_events })
    }

    pub(super) async fn load(store: Store, id: &str) -> Result<(Self, Summary)> {
        let lease = store.lease(id).await?;
        // Looked up only now, because the last writer may have gone on until just now.
        let found = log::find(&store, id, Path::new(".")).await?;
        let log = log::load(&store, id, found.last_event).await?;
        let state = State::of(&log.events);
        store.ensure_room().await?;
        Ok((
            Self { store, lease, last_id: found.last_event, first_events: log.recovery(&state), state },
            found,
        ))
    }
}

impl Builder {
    /// Assembles a conversation of the user's, on a workspace of its own.
    pub(super) async fn found(
        self,
        mut equipment: Equipment,
        past: Past,
        place: Place,
        (workspace, mut warnings): (Workspace, Vec<String>),
    ) -> Result<Conversation> {
        let (workspace, config) = (Arc::new(workspace), &mut equipment.config);
        let mut names = Toolbox::reserved_names(&config.settings);
        names.extend(self.tools.iter().map(|tool| tool.spec().name));
        let (servers, agent_types) = tokio::join!(
            mcp::connect(config, &workspace, &names),
            agent_files::load(config, &workspace, &mut warnings)
        );
        let mut servers = servers?;
        warnings.append(&mut servers.warnings);

        let sets = servers.sets.iter();
        names.extend(
            sets.flat_map(|set| set.tools.iter().map(|tool| tool.spec().name).chain([set.name.clone()])),
        );
        let unknown = config.settings.tools.iter().flatten().find(|name| !names.contains(name));
        // A resumed conversation's own choice may name what has since gone.
        if let Some(unknown) = unknown.filter(|_| config.is_set("tools")) {
            servers.close().await;
            return Err(Error::config(format!(
                "there is no tool `{unknown}`; the tools are {}",
                names.join(", ")
            )));
        }

        let left =
            equipment.max_cost.map(|most| Arc::new(Purse::new(most - past.state.totals.spent.known_cost)));
        let (purse, sets, config) = (self.purse.clone().or(left), servers.sets.clone(), config.clone());
        let ground = Ground {
            builder: self,
            config,
            workspace,
            place,
            agent_types,
            tasks_started: 0.into(),
            sets,
            purse,
        };
        Arc::new(ground).assemble(equipment, past, Rank::User(servers), warnings).await
    }
}

impl Ground {
    pub(super) fn has_budget(&self) -> bool {
        self.purse.is_some()
    }

    pub(super) async fn assemble(
        self: Arc<Self>,
        Equipment { config, mut roster, max_cost }: Equipment,
        Past { store, lease, last_id, state, first_events }: Past,
        rank: Rank,
        mut warnings: Vec<String>,
    ) -> Result<Conversation> {
        let (servers, kind, depth) = match rank {
            Rank::User(servers) => (Some(servers), None, 0),
            Rank::Delegate { kind, depth } => (None, Some(*kind), depth),
        };
        let (journal, masker) = (Journal::new(store, lease, last_id, state), Arc::new(config.masker()));
        let (settings, model) = (&config.settings, roster.seat(Role::Agent).model.spec().clone());
        let delegating = (depth < settings.delegation.max_depth).then(|| {
            Arc::new(Delegating { ground: self.clone(), parent: journal.clone(), depth: depth + 1 })
                as Arc<dyn Tool>
        });
        let delegating = self.builder.stand_in_for_delegates.clone().or(delegating);
        let tools = Toolbox::new(Supplies {
            settings,
            custom: &self.builder.tools,
            parsers: &self.builder.parsers,
            sets: &self.sets,
            delegating,
            model: &model.name,
            kind: kind.as_ref(),
        });
        if model.code_actions && tools.get("python").is_none() {
            return Err(Error::config(
                "with `--actions code` the model acts through `python`, so that must be among the tools",
            ));
        }
        let role = kind.as_ref().map(|kind| kind.instructions.clone());
        let prompts =
            Arc::new(prompt_files::load(&config, &self.workspace, tools.specs(), role, &mut warnings)?);

        let site = Site::new(&config, journal.clone(), &self.place, self.workspace.clone(), masker.clone());
        let (events, has_unrecorded_step) = {
            let state = journal.state();
            let setup = offered_setup(&prompts, &tools, settings.tools.clone(), &state);
            let mut events = [first_events, announce(&state, site.info.clone(), model, setup)].concat();
            events.extend((max_cost != state.totals.max_cost).then_some(EventKind::Budget { max_cost }));
            if max_cost.is_some() && state.totals.spent.cost().is_none() {
                warnings.push(
                    "The cost of some earlier calls is unknown, and does not count towards max_cost.".into(),
                );
            }
            (events, state.status == Status::Running)
        };
        journal.append(events.into_iter().chain(warnings.into_iter().map(warning))).await?;

        let (next_model, (interrupt, images, warned)) = (Arc::<Mutex<_>>::default(), Default::default());
        let asker = Asker {
            journal: journal.clone(),
            prompts: prompts.clone(),
            roster,
            condenser: self.builder.condenser.clone().unwrap_or_else(|| Arc::new(settings.condenser)),
            max_overflows: settings.stuck.overflows,
            purse: self.purse.clone(),
            next_model: next_model.clone(),
            interrupt,
            images,
            warned,
        };
        let gate = Gate {
            journal: journal.clone(),
            workspace: self.workspace.clone(),
            masker: masker.clone(),
            tools,
            shell: if kind.is_some() { journal.id().chars().take(8).collect() } else { "main".into() },
            is_read_only: kind.as_ref().is_some_and(|kind| kind.is_read_only),
            warned: Mutex::default(),
        };
        let runner = Runner {
            journal: journal.clone(),
            prompts,
            asker,
            gate: Arc::new(gate),
            site,
            servers,
            masker: masker.clone(),
            verify: settings.verify.clone(),
            parsers: self.builder.parsers.clone(),
            has_unrecorded_step,
            shares_budget: kind.is_some() || self.builder.purse.is_some(),
            stuck: settings.stuck,
            max_steps: kind.and_then(|kind| kind.max_steps).unwrap_or(u64::MAX).min(settings.max_steps()),
            max_time: settings.max_time.map(|limit| limit.0),
        };
        let providers = self.builder.providers.clone();
        let shared =
            Shared { config, providers, masker, next_model, controls: Mutex::default(), opened_at: last_id };
        Ok(Conversation { journal, runner: Arc::new(Some(runner).into()), shared: Arc::new(shared) })
    }
}

/// The events that say where, with which model and with which prompt the conversation now works.
fn announce(state: &State, info: WorkspaceInfo, model: ModelSpec, setup: Setup) -> Vec<EventKind> {
    let gone = state.setup.tools.iter().filter(|had| setup.tools.iter().all(|has| has.name != had.name));
    let gone: Vec<_> = gone.map(|tool| format!("`{}`", tool.name)).collect();
    let mut events = vec![EventKind::WorkspaceOpened(info)];
    events.extend((state.model.as_ref() != Some(&model)).then_some(EventKind::ModelSelected { model }));
    events.extend((state.setup != setup).then_some(EventKind::Setup(setup)));
    events.extend((!gone.is_empty()).then(|| warning(format!("No longer on offer: {}.", gone.join(", ")))));
    events
}
