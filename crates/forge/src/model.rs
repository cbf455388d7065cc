//! What every forge has, in the same words.

use async_trait::async_trait;
use ironhand_sdk::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ends the id of an app on GitHub.
pub(crate) const APP: &str = "[bot]";

/// `repository` is always a name such as `team/app`, which [`Address`](crate::Address) has checked.
#[async_trait]
pub(crate) trait Forge: Send + Sync {
    /// The name of whoever the token belongs to.
    async fn user(&self) -> Result<String>;
    async fn repositories(&self) -> Result<Vec<Repository>>;
    async fn repository(&self, repository: &str) -> Result<Repository>;
    async fn branches(&self, repository: &str) -> Result<Vec<String>>;
    async fn can_write(&self, repository: &str, person: &Person) -> Result<bool>;

    async fn issue(&self, repository: &str, number: u64) -> Result<Issue>;
    /// Those that belong to no review thread, the summaries of reviews included.
    async fn comments(&self, repository: &str, subject: Subject) -> Result<Vec<Comment>>;
    async fn comment(&self, repository: &str, subject: Subject, text: &str) -> Result<()>;

    async fn pull(&self, repository: &str, number: u64) -> Result<Pull>;
    /// The open ones, among which are all those from a branch of this name.
    async fn pulls_from(&self, repository: &str, branch: &str) -> Result<Vec<Pull>>;
    async fn open_pull(&self, repository: &str, new: &NewPull<'_>) -> Result<Pull>;
    /// A draft stays one.
    async fn update_pull(&self, repository: &str, pull: &Pull, title: &str, body: &str) -> Result<()>;
    async fn threads(&self, repository: &str, number: u64) -> Result<Vec<Thread>>;
    async fn reply(&self, repository: &str, number: u64, thread: &Thread, text: &str) -> Result<()>;

    async fn checks(&self, repository: &str, commit: &str) -> Result<Vec<Check>>;
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Repository {
    /// Such as `team/app`.
    pub name: String,
    /// Empty if it has no commit.
    pub default_branch: String,
}

/// GitLab and Bitbucket number the two apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Issue(u64),
    Pull(u64),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    /// What the forge looks permissions up by. Empty if only the name is known.
    pub id: String,
}

pub(crate) struct Issue {
    pub title: String,
    pub body: String,
    pub author: Person,
    pub is_open: bool,
    /// GitHub and Gitea answer for a pull request's number too.
    pub is_pull: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Comment {
    /// No other on its issue or pull request has it.
    pub id: String,
    pub author: Person,
    pub text: String,
    pub time: Timestamp,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub branch: String,
    pub base: String,
    #[serde(skip)]
    pub(crate) body: String,
    #[serde(skip)]
    pub(crate) commit: String,
    #[serde(skip)]
    pub(crate) is_open: bool,
    #[serde(skip)]
    pub(crate) is_from_fork: bool,
}

pub(crate) struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub branch: &'a str,
    pub base: &'a str,
    pub is_draft: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Thread {
    /// What a reply names it by.
    pub id: String,
    pub path: String,
    /// Negative on the side of what was removed, and 0 for none.
    pub line: i64,
    pub is_resolved: bool,
    pub comments: Vec<Comment>,
}

pub(crate) struct Check {
    pub name: String,
    pub state: CheckState,
    /// For one that failed, with the end of its log where the forge has that.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CheckState {
    Passed,
    Failed,
    Pending,
    /// It was skipped or cancelled, or is allowed to fail.
    Other,
}

impl Person {
    /// An installed app or a CI job, which no forge lists among those who can write. No person can have such an id.
    pub(crate) fn is_app(&self) -> bool {
        self.id.ends_with(APP) || matches!(&*self.id, "gitea-actions" | "forgejo-actions")
    }
}

impl Subject {
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Issue(number) => write!(f, "issue {number}"),
            Self::Pull(number) => write!(f, "pull request {number}"),
        }
    }
}
