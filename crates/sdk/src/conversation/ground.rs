//! What a conversation shares with all its delegates, and how that is gathered.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use ironhand_agent::agent_types::AgentType;
use ironhand_events::Guards;
use ironhand_tools::ToolSet;
use ironhand_workspace::Workspace;

use super::assembly::{Equipment, Past, Rank};
use super::desk::Desk;
use super::purse::Purse;
use super::roster::Role;
use super::runner::Session;
use super::toolbox::Toolbox;
use super::{Builder, Local, agent_files};
use crate::approvals::Policy;
use crate::hooks::Hooks;
use crate::host::HostShell;
use crate::knowledge::Knowledge;
use crate::sandbox::Place;
use crate::{Config, Error, Result, lock, mcp};

pub(super) struct Ground {
    pub builder: Builder,
    pub config: Config,
    pub workspace: Arc<Workspace>,
    pub host: Arc<HostShell>,
    pub place: Place,
    pub agent_types: Vec<AgentType>,
    pub tasks_started: AtomicU32,
    pub sets: Vec<ToolSet>,
    pub purse: Option<Arc<Purse>>,
    pub desk: Arc<Desk>,
    pub hooks: Arc<Hooks>,
    pub knowledge: Arc<Knowledge>,
}

impl Builder {
    /// Assembles a conversation of the user's, on a workspace of its own.
    pub(super) async fn found(
        self,
        equipment: Equipment,
        past: Past,
        place: Place,
        (workspace, warnings): (Workspace, Vec<String>),
    ) -> Result<Local> {
        let (workspace, is_new) = (Arc::new(workspace), past.last_id == 0);
        let conversation = self.gather(equipment, past, place, workspace.clone(), warnings).await;
        match conversation {
            Ok(_) => {}
            Err(_) if is_new => workspace.close().await,
            // A command from before a crash may still be running there.
            Err(_) => workspace.leave().await,
        }
        conversation
    }

    async fn gather(
        self,
        mut equipment: Equipment,
        past: Past,
        place: Place,
        workspace: Arc<Workspace>,
        from_sandbox: Vec<String>,
    ) -> Result<Local> {
        let model = equipment.roster.seat(Role::Agent).model.spec().name.clone();
        let config = &equipment.config;
        let mut warnings = [config.warnings(), from_sandbox].concat();
        let is_sandboxed = workspace.description().confinement.is_some();
        let desk =
            Desk::new(config, place.own_folder(config).join("allowed.txt"), self.audience, is_sandboxed)?;
        let host = Arc::new(HostShell::new(config, &place, past.id(), &workspace));
        let hooks =
            Hooks::load(config, past.id(), (&workspace, &host), self.hooks.clone(), &mut warnings).await?;

        let mut names = Toolbox::reserved_names().to_vec();
        names.extend(self.tools.iter().map(|tool| tool.spec().name));
        let mut of_agents = Vec::new();
        let (servers, knowledge, agent_types) = tokio::join!(
            mcp::connect(config, &workspace, &names),
            Knowledge::load(config, &workspace, &model, &mut warnings),
            agent_files::load(config, &workspace, &mut of_agents),
        );
        warnings.append(&mut of_agents);
        let mut servers = servers?;
        warnings.append(&mut servers.warnings);

        let sets = servers.sets.iter();
        names.extend(
            sets.flat_map(|set| set.tools.iter().map(|tool| tool.spec().name).chain([set.name.clone()])),
        );
        warnings.extend(hooks.idle_matchers(&names).chain(desk.idle_rules(&names)));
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
        let session = Session::new(&config, servers, host.clone());
        let ground = Ground {
            builder: self,
            config,
            workspace,
            host,
            place,
            agent_types,
            tasks_started: 0.into(),
            sets,
            purse,
            desk: desk.into(),
            hooks: hooks.into(),
            knowledge: knowledge.into(),
        };
        Arc::new(ground).assemble(equipment, past, Rank::User(session.into()), warnings).await
    }
}

impl Ground {
    pub(super) fn guards(&self, earlier: &Guards) -> Guards {
        let mut guards = Guards::default();
        guards.confirm = Some(*lock(&self.desk.policy))
            .filter(|&policy| policy > Policy::Never)
            .map(|policy| policy.name().into());
        guards.deny.clone_from(&self.config.own_deny_rules);
        let secrets: BTreeSet<_> =
            self.config.passed_secrets().into_keys().chain(earlier.secrets.clone()).collect();
        guards.secrets = secrets.into_iter().collect();
        guards.hooks.clone_from(&self.hooks.projects_digest);
        guards
    }
}
