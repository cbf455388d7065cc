//! Whose settings, folders and conversations they are: the operator's, or on a team one member's.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ironhand_sdk::hosting::{Brief, Policy, Portion, Tenancy};
use ironhand_sdk::wire::{Code, Listing};
use ironhand_sdk::{Config, Summary};

use super::{Halt, Hosted, Hub, Roots};
use crate::lock;
use crate::problem::{Problem, Result};
use crate::team::{ACCESS, Member, Team};
use crate::turnstile::Turn;

const ROUND: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Owner {
    pub hub: Arc<Hub>,
    pub roots: Roots,
    pub tenant: Option<Tenant>,
}

/// A member, with the policy as it was when this was made.
#[derive(Clone)]
pub(crate) struct Tenant {
    team: Arc<Team>,
    pub member: Member,
    policy: Policy,
}

impl Tenant {
    async fn is_out(&self) -> bool {
        self.team.member(&self.member.id).await.is_ok_and(|now| now.is_none_or(|now| !now.can_work()))
    }
}

impl Hub {
    /// Whoever has the server's own token. Schedules and forges' deliveries are theirs too.
    pub(crate) fn operator(self: &Arc<Self>) -> Owner {
        Owner { hub: self.clone(), roots: self.roots.clone(), tenant: None }
    }

    pub(crate) async fn owner(self: &Arc<Self>, team: &Arc<Team>, member: Member) -> Result<Owner> {
        let (roots, policy) =
            (Roots::of_person(team.folder_of(&member)), team.policy(&member.organisation).await?);
        Ok(Owner { hub: self.clone(), roots, tenant: Some(Tenant { team: team.clone(), member, policy }) })
    }

    /// Fails if they may no longer work.
    pub(crate) async fn owner_of(self: &Arc<Self>, summary: &Summary) -> Result<Owner> {
        let Some((team, id)) = self.team.as_ref().zip(self.keeper_of(summary)) else {
            return Ok(self.operator());
        };
        let unknown =
            || Problem::new(Code::Forbidden, "the conversation's owner is not known to this server");
        let member = team.member(id).await?.ok_or_else(unknown)?;
        member.require_work()?;
        self.owner(team, member).await
    }

    /// The id of the member whose conversation it is.
    pub(crate) fn keeper_of<'a>(&self, summary: &'a Summary) -> Option<&'a str> {
        self.team.as_ref()?.keeper_of(summary.project())
    }

    /// Whether a conversation is this server's.
    pub(crate) fn holds(&self, summary: &Summary) -> bool {
        self.keeper_of(summary).is_some() || self.roots.show(summary)
    }
}

impl Owner {
    /// Empty for the operator.
    pub(crate) fn id(&self) -> &str {
        self.tenant.as_ref().map_or("", |tenant| &tenant.member.id)
    }

    pub(crate) fn has(&self, summary: &Summary) -> bool {
        self.hub.holds(summary) && self.hub.keeper_of(summary).unwrap_or_default() == self.id()
    }

    pub(crate) fn require_work(&self) -> Result<()> {
        self.tenant.iter().try_for_each(|tenant| tenant.member.require_work())
    }

    /// Whether the policy is the same, as far as that goes.
    pub(crate) fn has_same_sandbox(&self, later: &Self) -> bool {
        self.tenant.iter().zip(&later.tenant).all(|(own, later)| own.policy.gives_same_sandbox(&later.policy))
    }

    /// Whether they are known to have lost the right to work since.
    pub(crate) async fn is_out(&self) -> bool {
        match &self.tenant {
            Some(tenant) => tenant.is_out().await,
            None => false,
        }
    }

    /// Those that their conversations may choose.
    pub(crate) fn images(&self) -> Vec<String> {
        let allowed = self.tenant.as_ref().and_then(|tenant| tenant.policy.images.as_ref());
        let all = self.hub.host.settings().images.iter();
        all.filter(|image| allowed.is_none_or(|allowed| allowed.contains(image))).cloned().collect()
    }

    /// The settings as they are now, for no conversation yet.
    pub(crate) fn config(&self) -> Result<Config> {
        match &self.tenant {
            Some(_) => self.config_in(None),
            None => Ok(super::overall(&self.hub.configure, self.roots.first())?),
        }
    }

    /// With all that they have saved.
    pub(crate) fn saved_config(&self) -> Result<Config> {
        Ok(self.hub.host.as_saved(self.config()?)?)
    }

    pub(crate) fn config_for(&self, directory: &Path, brief: &Brief) -> Result<Config> {
        Ok(ironhand_forge::equip(self.hub.host.admit(self.config_in(Some(directory))?, brief)?)?)
    }

    pub(super) fn config_in(&self, directory: Option<&Path>) -> Result<Config> {
        let config = (self.hub.configure)(directory)?;
        let Some(Tenant { team, member, policy }) = &self.tenant else { return Ok(config) };
        let tenancy =
            Tenancy { person: member.id.clone(), policy: policy.clone(), meter: team.meter(member) };
        Ok(self.hub.host.let_to(config, tenancy)?)
    }

    /// Their own conversations and those shared with them, the most recently changed first.
    pub(crate) async fn list(&self) -> Result<Vec<Listing>> {
        let (host, mut shared) = (&self.hub.host, HashMap::new());
        let all = match &self.tenant {
            Some(Tenant { team, member, .. }) => {
                shared.extend(team.shared_with(member).await?);
                let folder = self.roots.first().to_string_lossy().into();
                host.list(Portion { folder, ids: shared.keys().cloned().collect() }).await?
            }
            None => host.history().list().await?,
        };
        let describe = |summary: Summary| {
            let shared_by = if self.has(&summary) { None } else { Some(shared.remove(&summary.id)?) };
            Some(Listing { activity: self.hub.activity_of(&summary), summary, shared_by })
        };
        Ok(all.into_iter().filter_map(describe).collect())
    }

    /// For an id that a client has chosen, and that is in the store.
    pub(super) async fn find_again(&self, id: &str) -> Result<Arc<Hosted>> {
        let hosted = self.hub.find(id).await?;
        match self.has(&hosted.summary().await?) {
            true => Ok(hosted),
            false => Err(Problem::new(Code::Conflict, "that id is taken; choose another")),
        }
    }
}

impl Hosted {
    pub(crate) async fn owner(&self) -> Result<Owner> {
        match self.hub.team {
            Some(_) => self.hub.owner_of(&self.summary().await?).await,
            None => Ok(self.hub.operator()),
        }
    }

    /// Whether its sandbox was made under another policy than the present one.
    pub(super) async fn is_behind_policy(&self) -> Result<bool> {
        let Some(Tenant { team, member, policy }) = lock(&self.tenant).clone() else { return Ok(false) };
        Ok(!policy.gives_same_sandbox(&team.policy(&member.organisation).await?))
    }

    /// Waits until its owner's policy lets a run begin.
    pub(super) async fn owners_turns(&self) -> Result<Vec<Turn>> {
        match self.owner().await?.tenant {
            Some(Tenant { team, member, .. }) => team.turns_to_run(&member).await,
            None => Ok(Vec::new()),
        }
    }
}

/// Ends the runs and sandboxes of those who may no longer work.
pub(super) async fn evict(hub: Arc<Hub>) {
    let mut changes = hub.bulletin.watch(ACCESS);
    while let Some(topic) = hub.stopping.run_until_cancelled(changes.next(ROUND)).await {
        let mut verdicts = HashMap::new();
        for hosted in hub.all_hosted() {
            let Some(tenant) = lock(&hosted.tenant).clone() else { continue };
            let member = &tenant.member;
            if !topic.is_empty() && topic != format!("{ACCESS}{}", member.organisation) {
                continue;
            }
            if !verdicts.contains_key(&member.id) {
                verdicts.insert(member.id.clone(), tenant.is_out().await);
            }
            if verdicts[&member.id] {
                hub.tasks.spawn(async move {
                    let _ = hosted.halt(Halt::Interrupt).await;
                    hosted.shut_down().await;
                });
            }
        }
    }
}
