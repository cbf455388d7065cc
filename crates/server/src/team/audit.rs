//! Who has done what, for each organisation. Nothing takes an entry away, and none holds a message or a secret.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Member, Person, Team, random};
use crate::lock;
use crate::problem::Result;

const LONGEST_TEXT: usize = 4000;

/// It is stored, so it only gains fields.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditEntry")]
pub(crate) struct Entry {
    #[schemars(with = "String", extend("format" = "date-time"))]
    time: Timestamp,
    email: String,
    /// The name of the API token that was used, if one was.
    token: Option<String>,
    /// A request's method and path, or `sign-in`, `slack` or `jira`.
    action: String,
    detail: Option<String>,
    is_refused: bool,
}

impl Team {
    pub(crate) async fn record(&self, member: &Member, action: &str, detail: Option<String>) {
        self.append(member, Entry::new(member, action, detail)).await;
    }

    /// The newest first, each with the cursor for those before it.
    pub(crate) async fn audit(
        &self,
        organisation: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>> {
        Ok(self.host.notes_of(&shelf(organisation), before, limit).await?)
    }

    /// The deed is done by now, so a failure can only be logged.
    async fn append(&self, member: &Member, entry: Entry) {
        let key = format!("{:020}-{}", entry.time.as_nanosecond(), random(8));
        if let Err(error) = self.host.set_note(&shelf(&member.organisation), &key, &entry).await {
            tracing::error!(%error, email = entry.email, action = entry.action, "the audit log has missed an entry");
        }
    }
}

impl Person {
    pub(crate) async fn record(&self, action: &str, is_refused: bool) {
        let entry = Entry::new(&self.member, action, lock(&self.remark).take());
        self.team.append(&self.member, Entry { token: self.token.name.clone(), is_refused, ..entry }).await;
    }
}

impl Entry {
    fn new(member: &Member, action: &str, detail: Option<String>) -> Self {
        let short = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
        let (email, detail) = (member.email.clone(), detail.as_deref().map(short));
        Self { time: Timestamp::now(), email, token: None, action: short(action), detail, is_refused: false }
    }
}

fn shelf(organisation: &str) -> String {
    format!("audit of {organisation}")
}
