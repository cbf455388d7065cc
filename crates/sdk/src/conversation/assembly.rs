//! Puts a conversation together from its parts, whether it is the user's or a delegate's.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ironhand_agent::Surroundings;
use ironhand_agent::agent_types::AgentType;
use ironhand_events::{EventId, EventKind, ModelSpec, Risk, Setup, State, Status, WorkspaceInfo};
use ironhand_llm::Model;
use ironhand_store::{Lease, Store, Summary};
use ironhand_tools::Tool;

use super::ask::Asker;
use super::delegate::Delegating;
use super::desk::Audience;
use super::gate::Gate;
use super::ground::Ground;
use super::journal::{Journal, warning};
use super::local::{Local, Shared};
use super::roster::{Role, Roster};
use super::runner::{Runner, Session, offered_setup};
use super::site::Site;
use super::toolbox::{Supplies, Toolbox};
use super::{outside, prompt_files};
use crate::hooks::HOOKS_FILE;
use crate::knowledge::{Notes, SkillCommand, SkillTool};
use crate::{Config, Error, Result, log};

/// The tools whose calls the model is invited to rate.
const RATED_TOOLS: [&str; 4] = ["terminal", "python", "file_editor", "apply_patch"];

/// What there is to go on from. For a new conversation, nothing.
pub(super) struct Past {
    store: Store,
    pub lease: Lease,
    pub last_id: EventId,
    pub state: State,
    /// What to record before anything else.
    pub first_events: Vec<EventKind>,
}

/// What the settings amount to, once checked.
pub(super) struct Equipment {
    pub config: Config,
    pub roster: Roster,
    pub max_cost: Option<f64>,
}

impl Equipment {
    /// Does what the first request needs and no sandbox is needed for. It is meant for the time that one takes to start.
    pub(super) async fn prepare(&self) {
        Toolbox::reserved_names();
        AgentType::built_in();
        self.roster.models().take(1).for_each(Model::prepare);
    }
}

/// Whose conversation it is.
pub(super) enum Rank {
    User(Box<Session>),
    Delegate { kind: Box<AgentType>, depth: u8, users_journal: Arc<Journal> },
}

impl Past {
    pub(super) fn id(&self) -> &str {
        self.lease.id()
    }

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
        Ok((
            Self { store, lease, last_id: found.last_event, first_events: log.recovery(&state), state },
            found,
        ))
    }
}

impl Ground {
    pub(super) async fn assemble(
        self: Arc<Self>,
        Equipment { config, mut roster, max_cost }: Equipment,
        Past { store, lease, last_id, state, first_events }: Past,
        rank: Rank,
        mut warnings: Vec<String>,
    ) -> Result<Local> {
        let (journal, masker) = (Journal::new(store, lease, last_id, state), Arc::new(config.masker()));
        let (session, kind, depth, users_journal) = match rank {
            Rank::User(session) => (Some(*session), None, 0, journal.clone()),
            Rank::Delegate { kind, depth, users_journal } => (None, Some(*kind), depth, users_journal),
        };
        let (settings, model) = (&config.settings, roster.seat(Role::Agent).model.spec().clone());
        let asks_from = kind.as_ref().and_then(|kind| kind.asks_from);
        let delegating = (depth < settings.delegation.max_depth).then(|| {
            let (ground, parent, users_journal) = (self.clone(), journal.clone(), users_journal.clone());
            Arc::new(Delegating { ground, parent, users_journal, asks_from, depth: depth + 1 })
                as Arc<dyn Tool>
        });
        let mut more = Vec::from_iter(self.builder.stand_in_for_delegates.clone().or(delegating));
        let briefing = self.briefing(kind.as_ref(), &mut more, &mut warnings);
        let has_way_out = self.workspace.description().confinement.is_some()
            && (config.hosting.is_none() || settings.server.outside_sandbox);
        let (browser, window) = ironhand_browser::browser(&settings.browser);
        let tools = Toolbox::new(Supplies {
            settings,
            custom: &[&config.tools[..], &self.builder.tools].concat(),
            parsers: &self.builder.parsers,
            sets: &self.sets,
            browser,
            outside: has_way_out.then(|| outside::tool_set(&config, self.host.clone(), !briefing.attended)),
            more,
            model: &model.name,
            kind: kind.as_ref(),
        });
        if model.code_actions && tools.get("python").is_none() {
            return Err(Error::config(
                "with `--actions code` the model acts through `python`, so that must be among the tools",
            ));
        }
        let mut specs = tools.specs();
        let is_rated =
            |name: &str| self.desk.asks_from(asks_from) == Some(Risk::Unknown) && RATED_TOOLS.contains(&name);
        specs.iter_mut().filter(|spec| is_rated(&spec.name)).for_each(ironhand_agent::ask_for_label);
        let prompts = Arc::new(prompt_files::load(&config, &self.workspace, specs, briefing, &mut warnings)?);

        let site = Site::new(&config, journal.clone(), &self.place, self.workspace.clone(), masker.clone());
        let earlier = journal.state().workspace.clone();
        let has_crashed = kind.is_none() && journal.state().status == Status::Running;
        let left = earlier.iter().filter(|it| has_crashed && it.lasting && it.location != site.info.location);
        warnings.extend(left.filter_map(|it| it.location.as_ref()).map(|location| {
            format!("The last run was cut off at {location}. Its command, and what that has changed, are left there.")
        }));
        // Another backend has the files at another path.
        let is_moved =
            |earlier: &WorkspaceInfo| !earlier.directions.is_empty() || !site.info.directions.is_empty();
        let moved =
            earlier.filter(is_moved).map(|earlier| site.follow_root(earlier.root())).unwrap_or_default();
        let (events, has_unrecorded_step) = {
            let state = journal.state();
            let mut setup = offered_setup(&prompts, &tools, site.info.read_only, &state)?;
            (setup.chosen_tools, setup.guards) = (settings.tools.clone(), self.guards(&state.setup.guards));
            let gone = state
                .setup
                .guards
                .secrets
                .iter()
                .filter(|name| kind.is_none() && config.variable(name).is_none());
            warnings.extend(gone.map(|name| format!("The secret {name} is no longer set, so it is not masked if a command has left it in a file.")));
            if state.setup.guards.hooks.is_some()
                && state.setup.guards.hooks != setup.guards.hooks
                && kind.is_none()
            {
                warnings.push(format!("{HOOKS_FILE} has changed since this conversation last ran. If you did not change it, the agent may have."));
            }
            let mut events =
                [first_events, announce(&state, site.info.clone(), model, setup), moved].concat();
            events.extend((max_cost != state.totals.max_cost).then_some(EventKind::Budget { max_cost }));
            if max_cost.is_some() && state.totals.spent.cost().is_none() {
                warnings.push(
                    "The cost of some earlier calls is unknown, and does not count towards max_cost.".into(),
                );
            }
            (events, matches!(state.status, Status::Running | Status::WaitingForConfirmation))
        };
        journal.append(events.into_iter().chain(warnings.into_iter().map(warning))).await?;

        let mut asker = Asker::new(journal.clone(), prompts.clone(), roster, &config, self.purse.clone());
        asker.condenser = self.builder.condenser.clone().unwrap_or(asker.condenser);
        let next_model = asker.next_model.clone();
        let gate = Gate {
            journal: journal.clone(),
            workspace: self.workspace.clone(),
            masker: masker.clone(),
            tools,
            shell: if kind.is_some() { log::short_id(journal.id()).into() } else { "main".into() },
            is_read_only: kind.as_ref().is_some_and(|kind| kind.is_read_only),
            warned: Mutex::default(),
            asks_from,
            desk: self.desk.clone(),
            users_journal,
            hooks: self.hooks.clone(),
            knowledge: self.knowledge.clone(),
            remarks: Default::default(),
        };
        let runner = Runner {
            journal: journal.clone(),
            prompts: prompts.clone(),
            asker,
            gate: Arc::new(gate),
            site,
            session,
            masker: masker.clone(),
            verify: settings.verify.clone(),
            parsers: self.builder.parsers.clone(),
            has_unrecorded_step,
            shares_budget: kind.is_some() || self.builder.purse.is_some(),
            stuck: settings.stuck,
            max_steps: kind.and_then(|kind| kind.max_steps).unwrap_or(u64::MAX).min(settings.max_steps()),
            max_time: settings.max_time.map(|limit| limit.0),
        };
        let shared = Shared {
            config,
            providers: self.builder.providers.clone(),
            masker,
            prompts,
            purse: self.purse.clone(),
            next_model,
            switched_to: Mutex::default(),
            controls: Mutex::default(),
            opened_at: last_id,
            desk: self.desk.clone(),
            knowledge: self.knowledge.clone(),
            workspace: Arc::downgrade(&self.workspace),
            window,
        };
        Ok(Local { journal, runner: Arc::new(Some(runner).into()), shared: Arc::new(shared) })
    }

    /// What an agent is told of the project. The tools that go with that are added to `tools`.
    fn briefing(
        &self,
        kind: Option<&AgentType>,
        tools: &mut Vec<Arc<dyn Tool>>,
        warnings: &mut Vec<String>,
    ) -> Surroundings {
        let mut briefing = Surroundings {
            role: kind.map(|kind| kind.instructions.clone()),
            attended: kind.is_none() && self.desk.audience == Audience::Conversing,
            instructions: self.knowledge.instructions.clone(),
            skills: self.knowledge.listed(),
            ..Surroundings::default()
        };
        for (kind, skill) in
            kind.into_iter().flat_map(|kind| kind.skills.iter().map(|skill| (&kind.name, skill)))
        {
            match self.knowledge.passage(skill) {
                Some(passage) => briefing.instructions.push(passage),
                None => {
                    warnings.push(format!("The agent `{kind}` names the skill `{skill}`, and there is none."))
                }
            }
        }
        if !briefing.skills.is_empty() {
            tools.push(Arc::new(SkillTool(self.knowledge.clone())));
        }
        tools.extend(self.knowledge.has_commands().then(|| Arc::new(SkillCommand) as Arc<dyn Tool>));
        if self.config.settings.knowledge.notes {
            let notes = Notes(self.place.own_folder(&self.config).join("notes.md"));
            briefing.notes = notes.read(warnings).map(|text| self.config.masker().mask(&text).into());
            tools.extend(kind.is_none().then(|| Arc::new(notes) as Arc<dyn Tool>));
        }
        briefing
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
