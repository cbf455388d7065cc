//! Who belongs to which organisation, and as what.

use ironhand_sdk::hosting::OrganisationSettings;
use ironhand_sdk::wire::Code;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::oidc::Identity;
use super::{Team, digest};
use crate::problem::{Problem, Result};

const LONGEST_EMAIL: usize = 254;

/// A viewer reads what is shared. A member also has conversations. An admin also manages the organisation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Viewer,
    Member,
    Admin,
}

/// One person in one organisation. It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    /// The organisation, a hyphen, and a digest of who the provider says that they are. An address can change hands.
    pub id: String,
    pub organisation: String,
    subject: String,
    pub email: String,
    pub name: String,
    /// `None` once they have been removed.
    pub role: Option<Role>,
    pub signed_in: Timestamp,
}

impl Member {
    pub(crate) fn can_work(&self) -> bool {
        self.role >= Some(Role::Member)
    }

    pub(crate) fn require_work(&self) -> Result<()> {
        let why = match self.role {
            Some(Role::Member | Role::Admin) => return Ok(()),
            Some(Role::Viewer) => "is a viewer, and can only read what is shared; an admin can change that",
            None => "has been removed from the organisation",
        };
        Err(Problem::new(Code::Forbidden, format!("{} {why}", self.email)))
    }
}

impl Team {
    /// Those who have been removed too.
    pub(crate) async fn member(&self, id: &str) -> Result<Option<Member>> {
        let Some((organisation, _)) = id.rsplit_once('-') else { return Ok(None) };
        Ok(self.host.note(&members(organisation), id).await?.map(|member| self.as_configured(member)))
    }

    pub(crate) async fn members(&self, organisation: &str) -> Result<Vec<Member>> {
        let all = self.host.notes_of(&members(organisation), None, usize::MAX).await?;
        Ok(all.into_iter().map(|(_, member)| self.as_configured(member)).collect())
    }

    /// The addresses that get a role when they next sign in.
    pub(crate) async fn invitations(&self, organisation: &str) -> Result<Vec<(String, Role)>> {
        Ok(self.host.notes_of(&invitations(organisation), None, usize::MAX).await?)
    }

    /// The addresses that the server's settings make its admins.
    pub(crate) fn standing_admins(&self, organisation: &str) -> Vec<String> {
        self.organisation(organisation)
            .iter()
            .flat_map(|it| &it.admins)
            .filter_map(|it| tidy_email(it).ok())
            .collect()
    }

    /// Lets in somebody whom the provider has vouched for: to `wanted`, or else where they last were.
    pub(crate) async fn admit(&self, identity: &Identity, wanted: Option<&str>) -> Result<Member> {
        let open = self.places_of(identity).await?;
        let chosen = open.iter().max_by_key(|it| (wanted == Some(&it.organisation), it.signed_in));
        let outside = || {
            Problem::new(
                Code::Forbidden,
                format!("{} is in no organisation here; ask an admin to add you", identity.email),
            )
        };
        let organisation = &chosen.ok_or_else(outside)?.organisation;
        let _turn = self.turnstile.pass(&members(organisation), 1).await?;
        let member = self.place_in(organisation, identity).await?.ok_or_else(outside)?;
        let member = Member { signed_in: Timestamp::now(), ..member };
        std::fs::create_dir_all(self.folder_of(&member)).map_err(Problem::storage)?;
        self.host.set_note(&members(organisation), &member.id, &member).await?;
        self.host.erase_note(&invitations(organisation), &member.email).await?;
        Ok(self.as_configured(member))
    }

    /// All that they can sign in to.
    pub(crate) async fn organisations_of(
        &self,
        Member { subject, email, name, .. }: Member,
    ) -> Result<Vec<String>> {
        let places = self.places_of(&Identity { subject, email, name }).await?;
        Ok(places.into_iter().map(|member| member.organisation).collect())
    }

    /// Gives a role to whoever has this address, or else invites them. `None` removes them, with their tokens and secrets.
    pub(crate) async fn set_role(&self, organisation: &str, email: &str, role: Option<Role>) -> Result<()> {
        let email = tidy_email(email)?;
        if self.standing_admins(organisation).contains(&email) {
            let message =
                format!("the server's settings make {email} an admin, so only its operator can change that");
            return Err(Problem::new(Code::Conflict, message));
        }
        let (_turn, invitations) =
            (self.turnstile.pass(&members(organisation), 1).await?, invitations(organisation));
        let mut known = self.members(organisation).await?;
        known.retain(|member| member.email == email && member.role.is_some());
        match role {
            Some(role) if known.is_empty() => self.host.set_note(&invitations, &email, &role).await?,
            None if known.is_empty() && self.host.note::<Role>(&invitations, &email).await?.is_none() => {
                return Err(Problem::not_found("the organisation has nobody with that address"));
            }
            _ => self.host.erase_note(&invitations, &email).await?,
        }
        for member in known {
            // First, so that a failure leaves a member whom the admin can remove again.
            if role.is_none() {
                self.revoke_all(&member).await?;
                self.unlink_all(&member).await?;
                self.host.erase_belongings(&member.id)?;
            }
            self.host
                .set_note(&members(organisation), &member.id.clone(), &Member { role, ..member })
                .await?;
        }
        self.announce(organisation).await;
        Ok(())
    }

    async fn places_of(&self, identity: &Identity) -> Result<Vec<Member>> {
        let mut places = Vec::new();
        for organisation in self.host.team().organisations.keys().rev() {
            places.extend(self.place_in(organisation, identity).await?);
        }
        Ok(places)
    }

    /// What they would be stored as, if they may come in. Whoever has been removed needs an invitation.
    async fn place_in(&self, organisation: &str, identity: &Identity) -> Result<Option<Member>> {
        let Identity { subject, email, name } = identity.clone();
        let id = format!("{organisation}-{}", digest(&format!("{} {subject}", self.provider.issuer), 24));
        let stored = self.host.note::<Member>(&members(organisation), &id).await?;
        let invited = self.host.note(&invitations(organisation), &email).await?;
        let mut domains = self.organisation(organisation).into_iter().flat_map(|it| &it.domains);
        let is_at_home = domains.any(|domain| email.ends_with(&format!("@{}", domain.to_ascii_lowercase())));
        let (role, signed_in) = match stored {
            Some(member) => (member.role.or(invited), member.signed_in),
            None => (invited.or(is_at_home.then_some(Role::Member)), Timestamp::UNIX_EPOCH),
        };
        let member = Member { id, organisation: organisation.into(), subject, email, name, role, signed_in };
        Ok(self.as_configured(member.clone()).role.map(|_| member))
    }

    fn as_configured(&self, member: Member) -> Member {
        let role = match self.organisation(&member.organisation) {
            Some(_) if self.standing_admins(&member.organisation).contains(&member.email) => {
                Some(Role::Admin)
            }
            Some(_) => member.role,
            None => None,
        };
        Member { role, ..member }
    }

    fn organisation(&self, name: &str) -> Option<&OrganisationSettings> {
        self.host.team().organisations.get(name)
    }
}

/// Only ASCII letters are lowered, since other signs would become them.
pub(crate) fn tidy_email(text: &str) -> Result<String> {
    let email = text.trim().to_ascii_lowercase();
    let is_part = |part: &str| {
        !part.is_empty() && !part.contains(|c: char| c == '@' || c.is_whitespace() || c.is_control())
    };
    match email.split_once('@') {
        Some((name, domain)) if is_part(name) && is_part(domain) && email.len() <= LONGEST_EMAIL => Ok(email),
        _ => Err(Problem::invalid("that is no e-mail address; write one as in name@example.org")),
    }
}

fn members(organisation: &str) -> String {
    format!("members of {organisation}")
}

fn invitations(organisation: &str) -> String {
    format!("invitations to {organisation}")
}
