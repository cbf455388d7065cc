//! Who may read a conversation besides its owner.

use serde::{Deserialize, Serialize};

use super::{Member, Team};
use crate::problem::Result;

/// It is a note of the conversation's, and goes with it. It is stored, so it only gains fields.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sharing {
    /// The owner's e-mail address.
    pub owner: String,
    pub is_for_all: bool,
    /// Members' ids.
    pub people: Vec<String>,
}

impl Sharing {
    fn includes(&self, member: &Member) -> bool {
        self.is_for_all || self.people.contains(&member.id)
    }
}

impl Team {
    pub(crate) async fn sharing(&self, organisation: &str, conversation: &str) -> Result<Sharing> {
        Ok(self.host.note(conversation, &note(organisation)).await?.unwrap_or_default())
    }

    pub(crate) async fn share(&self, owner: &Member, conversation: &str, sharing: &Sharing) -> Result<()> {
        match sharing.is_for_all || !sharing.people.is_empty() {
            true => self.host.set_note(conversation, &note(&owner.organisation), sharing).await?,
            false => self.host.erase_note(conversation, &note(&owner.organisation)).await?,
        }
        self.announce(&owner.organisation).await;
        Ok(())
    }

    /// A delegate is shared with the conversation that it works for.
    pub(crate) async fn is_shared_with(&self, reader: &Member, conversation: &str) -> Result<bool> {
        let mut next = Some(conversation.to_owned());
        while let Some(id) = next {
            if self.sharing(&reader.organisation, &id).await?.includes(reader) {
                return Ok(true);
            }
            next = self.host.parent_of(&id).await?;
        }
        Ok(false)
    }

    /// Conversations' ids, each with its owner's address.
    pub(crate) async fn shared_with(&self, reader: &Member) -> Result<Vec<(String, String)>> {
        let all = self.host.notes::<Sharing>(&note(&reader.organisation)).await?.into_iter();
        Ok(all
            .filter(|(_, sharing)| sharing.includes(reader))
            .map(|(id, sharing)| (id, sharing.owner))
            .collect())
    }
}

/// So nobody outside the organisation finds it.
fn note(organisation: &str) -> String {
    format!("shared in {organisation}")
}
