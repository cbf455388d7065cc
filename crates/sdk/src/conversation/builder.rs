//! Opens a conversation. Nothing is recorded until the models, the tools and the sandbox are all in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_agent::condense::Condenser;
use ironhand_events::{EventKind, Level, State};
use ironhand_llm::Model;
use ironhand_llm::provider::Provider;
use ironhand_tools::Tool;
use ironhand_tools::project::TestParser;
use ironhand_workspace::BackendKind;

use super::assembly::{Equipment, Past};
use super::desk::Audience;
use super::journal::warning;
use super::purse::Purse;
use super::roster::{Roster, require_prices};
use super::toolbox::{Toolbox, check_custom};
use super::{Conversation, Handle, Local};
use crate::approvals::Policy;
use crate::config::Providers;
use crate::hooks::{Closure, Input, Point, Verdict};
use crate::remote::{Opening, Remote};
use crate::sandbox::{self, Place};
use crate::{Config, Error, Result, copies, log};

/// Chooses what a [`Conversation`] works on, and with.
#[derive(Default, Clone)]
#[must_use]
pub struct Builder {
    config: Option<Config>,
    directory: Option<PathBuf>,
    model: Option<String>,
    /// A server gives its clients their choice of id.
    pub(crate) id: Option<String>,
    pub(super) tools: Vec<Arc<dyn Tool>>,
    pub(super) parsers: Vec<Arc<dyn TestParser>>,
    pub(super) providers: Providers,
    pub(super) condenser: Option<Arc<dyn Condenser>>,
    /// The inner `None` puts it beside the repository.
    pub(super) worktree: Option<Option<PathBuf>>,
    /// Answers `task` in place of a delegate.
    pub(super) stand_in_for_delegates: Option<Arc<dyn Tool>>,
    pub(crate) purse: Option<Arc<Purse>>,
    servers: Vec<ironhand_mcp::Entry>,
    pub(super) audience: Audience,
    pub(super) hooks: Vec<(Point, Closure)>,
}

impl Builder {
    /// The settings. The default is [`Config::load_in`] the directory.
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

    /// Adds an MCP server for this conversation alone. It runs on the host, and replaces one of the user's of that name.
    pub fn mcp_server(mut self, name: impl Into<String>, server: crate::mcp::Server) -> Self {
        self.servers.push(server.named(name.into()));
        self
    }

    /// Teaches `run_tests` and the check another runner's output. Yours are asked in order, before the built-in
    /// ones, and the first answer stands.
    pub fn test_parser(mut self, parser: impl TestParser + 'static) -> Self {
        self.parsers.push(Arc::new(parser));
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

    /// Runs `hook` at this point, before any hook from a file. See [`hooks`](crate::hooks).
    pub fn hook<F: Future<Output = Verdict> + Send + 'static>(
        mut self,
        point: Point,
        hook: impl Fn(Input) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.push((point, Arc::new(move |input| Box::pin(hook(input)))));
        self
    }

    /// Has a run wait for [`Conversation::decide`], where it would otherwise end as waiting for confirmation.
    pub fn wait_for_approvals(self) -> Self {
        Self { audience: self.audience.max(Audience::Approving), ..self }
    }

    /// Says that a person follows the conversation. Runs [wait for approvals](Self::wait_for_approvals), and the
    /// model is told that it can ask questions.
    pub fn attended(self) -> Self {
        Self { audience: Audience::Conversing, ..self }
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
    pub fn start(self) -> impl Future<Output = Result<Conversation>> + Send {
        // It is large, and each future that held it would be too. In a debug build that overflows a thread's stack.
        Box::pin(async {
            let config = self.settings()?;
            Ok(Conversation(match &config.link {
                Some(_) => Handle::Remote(Remote::start(self.opening(&config)?).await?),
                None => Handle::Local(Box::pin(self.start_here(config)).await?),
            }))
        })
    }

    pub(super) async fn start_here(self, config: Config) -> Result<Local> {
        let place = self.place(&config)?;
        let id = self.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let equipment = self.equip(config, &State::default())?;
        let Some(folder) = &self.worktree else { return self.begin(equipment, &id, place, Vec::new()).await };
        if equipment.config.is_detached() {
            return Err(Error::config(
                "a directory of another machine's is worked on in place, so it takes no worktree",
            ));
        }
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
    ) -> Result<Local> {
        let config = &equipment.config;
        let place = Place { read_only: config.settings.plan, ..place };
        let past = async { Past::new(config.open_store().await?, id, None).await };
        // The sandbox is the slowest, so it goes first, and the rest is done while it starts.
        let (workspace, past, ()) =
            tokio::join!(sandbox::open(config, &place, id), past, equipment.prepare());
        if let (Err(_), Ok((workspace, _))) = (&past, &workspace) {
            workspace.close().await;
        }
        let conversation = Box::pin(self.found(equipment, past?, place, workspace?)).await?;
        conversation.journal.append(notices).await?;
        Ok(conversation)
    }

    /// Goes on with a conversation, named by its id, a unique prefix, or `last`: the latest in the directory.
    ///
    /// It goes back to its container's image, its pod or its machine, unless [`Config::set`] names another. It keeps
    /// its choice of tools, its cost limit and its check, unless the settings say otherwise. Its sandbox, its policy for
    /// approvals, plan mode and a network that was off are loosened only by [`Config::set`].
    pub fn resume(self, name: &str) -> impl Future<Output = Result<Conversation>> + Send {
        Box::pin(async move {
            if self.worktree.is_some() {
                return Err(Error::config(
                    "a worktree is for a new conversation; fork this one to give it one",
                ));
            }
            let config = self.settings()?;
            Ok(Conversation(match &config.link {
                Some(_) => Handle::Remote(Remote::resume(self.opening(&config)?, name).await?),
                None => Handle::Local(Box::pin(self.resume_here(config, name)).await?),
            }))
        })
    }

    async fn resume_here(self, mut config: Config, name: &str) -> Result<Local> {
        let store = config.open_store().await?;
        let found = log::find(
            &store,
            name,
            self.directory.as_deref().or(config.directory()).unwrap_or(Path::new(".")),
        )
        .await?;
        let (past, found) = Past::load(store.clone(), &found.id).await?;
        store.ensure_room().await?;
        let state = &past.state;
        if self.config.is_none() && self.directory.is_none() {
            config = Self { directory: Some(found.directory.as_str().into()), ..self.clone() }.settings()?;
        }

        let place = match &self.directory {
            Some(directory)
                if !directory.canonicalize().is_ok_and(|it| it == Path::new(&found.directory)) =>
            {
                Place::at(directory)?
            }
            _ => Place::of(state, Path::new(&found.directory)).map_err(|error| {
                let fix = "Name its new place with -C, or bring its files back with `ironhand rewind`";
                Error::new(error.kind(), format!("{error}. {fix}"))
            })?,
        };
        config.check_place(&place)?;
        let mut config = state.workspace.iter().try_fold(config, Config::following)?;
        keep_earlier_choices(&mut config, state);
        let place = Place { read_only: config.settings.plan, ..place };
        let equipment = self.equip(config, state)?;
        let reopened =
            sandbox::reopen(&equipment.config, &place, &found.id, past.last_id, past.lease.fence());
        let (workspace, ()) = tokio::join!(reopened, equipment.prepare());
        Box::pin(self.found(equipment, past, place, workspace?)).await
    }

    pub(crate) fn place(&self, config: &Config) -> Result<Place> {
        let place = Place::at(self.directory.as_deref().or(config.directory()).unwrap_or(Path::new(".")))?;
        config.check_place(&place).map(|()| place)
    }

    /// What to ask of a server. Code of this program's cannot go there.
    fn opening<'a>(&'a self, config: &'a Config) -> Result<Opening<'a>> {
        let own = [
            (!self.tools.is_empty(), "a custom tool"),
            (!self.parsers.is_empty(), "a test parser"),
            (!self.providers.is_empty(), "a custom provider"),
            (self.condenser.is_some(), "a custom condenser"),
            (!self.hooks.is_empty(), "a hook that is a closure"),
            (matches!(self.worktree, Some(Some(_))), "a worktree in a folder of your choice"),
        ];
        own.into_iter()
            .filter(|(is_used, _)| *is_used)
            .try_for_each(|(_, what)| config.require_local(what))?;
        Ok(Opening {
            config,
            directory: self.directory.as_deref(),
            worktree: self.worktree.is_some(),
            attended: self.audience == Audience::Conversing,
            waits: self.audience >= Audience::Approving,
        })
    }

    pub(super) fn settings(&self) -> Result<Config> {
        let mut config =
            self.config.clone().map_or_else(|| Config::load_in(self.directory.as_deref()), Ok)?;
        config.own_servers.extend(self.servers.iter().cloned());
        self.model.iter().try_fold(config, |config, model| config.set("llm.model", model))
    }

    pub(super) fn equip(&self, mut config: Config, state: &State) -> Result<Equipment> {
        config.check_secrets()?;
        let roster = Roster::new(&config, &self.providers)?;
        config.model_secrets.extend(roster.models().flat_map(Model::secrets));
        config.settings.condenser.check().map_err(Error::config)?;
        check_custom(&self.tools)?;
        let given = config.settings.max_cost.map(|dollars| dollars.0);
        let max_cost = given.or(state.totals.max_cost).filter(|dollars| dollars.is_finite());
        if max_cost.is_some() {
            roster.models().try_for_each(require_prices)?;
        }
        let settings = &config.settings;
        if settings.verify.rollback && !(settings.checkpoints.enabled && settings.check().is_some()) {
            return Err(Error::config("a rollback needs a check (--verify), and checkpoints"));
        }
        Ok(Equipment { config, roster, max_cost })
    }
}

/// Fails if these settings would keep a conversation from starting, as far as that shows without a sandbox.
pub(crate) fn check_start(config: Config) -> Result<()> {
    let Equipment { config, .. } = Conversation::builder().equip(config, &State::default())?;
    let (own, servers) = (Toolbox::reserved_names(), crate::mcp::list(&config)?);
    let is_known = |name: &String| own.contains(name) || servers.iter().any(|it| name.starts_with(&it.name));
    match config.settings.tools.iter().flatten().find(|name| !is_known(name)) {
        Some(name) => Err(Error::config(format!("there is no tool `{name}`; there are {}", own.join(", ")))),
        None => Ok(()),
    }
}

/// A log may have come from anybody, so it can only make things stricter. Only a flag can make them looser again.
fn keep_earlier_choices(config: &mut Config, state: &State) {
    let (earlier, guards) = (state.workspace.as_ref(), &state.setup.guards);
    // On a team, today's policy decides.
    let network = earlier.filter(|_| !config.is_tenants());
    if !config.is_chosen("sandbox.network") {
        config.settings.sandbox.network &= network.is_none_or(|workspace| workspace.network);
    }
    let allowed = network.map_or(&[][..], |workspace| &workspace.allowed_hosts);
    let is_untouched = config.settings.sandbox.allow_hosts.is_empty()
        && !["sandbox.network", "sandbox.allow_hosts"].iter().any(|key| config.is_chosen(key));
    if !allowed.is_empty() && (is_untouched || config.has_added_to("sandbox.allow_hosts")) {
        let sandbox = &mut config.settings.sandbox;
        let earlier = allowed.iter().filter_map(|host| host.clone().try_into().ok());
        let missing: Vec<_> = earlier.filter(|host| !sandbox.allow_hosts.contains(host)).collect();
        sandbox.allow_hosts.extend(missing);
        sandbox.network &= !sandbox.allow_hosts.is_empty();
    }
    if !config.is_chosen("plan") {
        config.settings.plan |= earlier.is_some_and(|workspace| workspace.read_only);
    }
    let had_sandbox = earlier.is_some_and(|workspace| workspace.confinement.is_some());
    if had_sandbox && !config.is_chosen("workspace") && !config.settings.workspace.is_sandbox() {
        config.settings.workspace = BackendKind::Native;
    }
    if !config.is_chosen("confirm") {
        let kept = guards.confirm.as_deref().and_then(Policy::named).filter(|&policy| policy > Policy::Never);
        config.settings.confirm = config.settings.confirm.max(kept);
    }
    // A secret that commands no longer get is still masked.
    let passed = config.passed_secrets();
    let withheld = guards.secrets.iter().filter(|name| !passed.contains_key(*name));
    let values: Vec<_> = withheld.filter_map(|name| config.environment.get(name).cloned()).collect();
    config.model_secrets.extend(values.into_iter().map(Into::into));
    if !config.is_chosen("approvals.deny") {
        config.own_deny_rules.clone_from(&guards.deny);
        config.settings.approvals.deny.extend(guards.deny.iter().cloned());
    }
    if !config.is_set("verify.command") {
        config.settings.verify.command.clone_from(&state.setup.verify);
    }
    if !config.is_set("tools") {
        config.settings.tools.clone_from(&state.setup.chosen_tools);
    }
}
