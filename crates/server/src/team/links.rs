//! Which account on Slack or Jira is whose. A member gets a code here, and says it there.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Member, Team, digest, random};
use crate::problem::Result;
use crate::telemetry::word;

const CODES: &str = "link codes";
const ACCOUNTS: &str = "linked accounts";
const CODE_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Service {
    Slack,
    Jira,
}

#[derive(Serialize, Deserialize)]
struct Offer {
    digest: String,
    made: Timestamp,
}

impl Team {
    /// It holds once, and replaces the member's last.
    pub(crate) async fn link_code(&self, member: &Member) -> Result<String> {
        let code = random(20);
        self.host
            .set_note(CODES, &member.id, &Offer { digest: digest(&code, 64), made: Timestamp::now() })
            .await?;
        Ok(code)
    }

    /// Returns whose the account now is, if the code holds.
    pub(crate) async fn link(&self, service: Service, account: &str, code: &str) -> Result<Option<Member>> {
        let _turn = self.turnstile.pass(CODES, 1).await?;
        let offers = self.host.notes_of::<Offer>(CODES, None, usize::MAX).await?;
        let Some((id, offer)) = offers.into_iter().find(|(_, offer)| offer.digest == digest(code, 64)) else {
            return Ok(None);
        };
        self.host.erase_note(CODES, &id).await?;
        if offer.made.checked_add(CODE_LIFE).is_ok_and(|end| end < Timestamp::now()) {
            return Ok(None);
        }
        self.host.set_note(ACCOUNTS, &key(service, account), &id).await?;
        self.host.set_note(&shelf(&id), &word(service), &account).await?;
        self.member(&id).await
    }

    /// A link holds while both ends point to each other, so replacing one ends it.
    pub(crate) async fn linked(&self, service: Service, account: &str) -> Result<Option<Member>> {
        let Some(id) = self.host.note::<String>(ACCOUNTS, &key(service, account)).await? else {
            return Ok(None);
        };
        match self.host.note::<String>(&shelf(&id), &word(service)).await? {
            Some(own) if own == account => self.member(&id).await,
            _ => Ok(None),
        }
    }

    pub(crate) async fn account_of(&self, member: &Member, service: Service) -> Result<Option<String>> {
        let Some(account) = self.host.note::<String>(&shelf(&member.id), &word(service)).await? else {
            return Ok(None);
        };
        Ok(self.linked(service, &account).await?.filter(|linked| linked.id == member.id).map(|_| account))
    }

    pub(crate) async fn unlink(&self, member: &Member, service: Service) -> Result<()> {
        Ok(self.host.erase_note(&shelf(&member.id), &word(service)).await?)
    }

    pub(super) async fn unlink_all(&self, member: &Member) -> Result<()> {
        self.host.erase_note(CODES, &member.id).await?;
        self.unlink(member, Service::Slack).await?;
        self.unlink(member, Service::Jira).await
    }
}

fn key(service: Service, account: &str) -> String {
    format!("{} {account}", word(service))
}

fn shelf(member: &str) -> String {
    format!("links of {member}")
}
