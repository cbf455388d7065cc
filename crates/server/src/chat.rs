//! Slack and Jira, where a team's people ask for work and get the answers. This is how each is heard and spoken to.

pub(crate) mod jira;
pub(crate) mod slack;

use std::time::Duration;

use ironhand_sdk::hosting::Host;
use ironhand_sdk::{Error, ErrorKind};
use reqwest::{RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::jira::Jira;
use self::slack::Slack;
use crate::outbound;
use crate::team::Service;

const TRIES: u32 = 3;
const LONGEST_WAIT: u64 = 30;

/// Those that are set up.
pub(crate) struct Chats {
    slack: Option<Slack>,
    jira: Option<Jira>,
}

/// Something that a person has said to the agent. It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Said {
    /// The same each time that it is delivered.
    pub id: String,
    /// Their account there.
    pub sender: String,
    pub thread: Thread,
    pub text: String,
}

/// Where answers go. It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Thread {
    Slack {
        channel: String,
        start: String,
    },
    /// With the `visibility` of the comment that asked, if that was restricted.
    Jira {
        issue: String,
        visibility: Option<Value>,
    },
}

/// What a conversation that begins in a thread should know of it.
#[derive(Default)]
pub(crate) struct Background {
    pub title: Option<String>,
    pub text: String,
}

pub(crate) struct Failure {
    pub why: String,
    pub may_pass: bool,
}

impl Thread {
    pub(crate) fn service(&self) -> Service {
        match self {
            Self::Slack { .. } => Service::Slack,
            Self::Jira { .. } => Service::Jira,
        }
    }

    pub(crate) fn key(&self) -> String {
        match self {
            Self::Slack { channel, start } => format!("slack {channel} {start}"),
            Self::Jira { issue, visibility: None } => format!("jira {issue}"),
            // What one audience has said must not reach another through a later answer.
            Self::Jira { issue, visibility: Some(to) } => {
                format!("jira {issue} {} {}", to["type"], to["value"])
            }
        }
    }
}

impl Chats {
    pub(crate) fn new(host: &Host) -> Result<Self, Error> {
        let chats = Self { slack: Slack::new(host)?, jira: Jira::new(host)? };
        match host.team().issuer {
            None if !chats.mentions().is_empty() => Err(Error::new(
                ErrorKind::Config,
                "Slack and Jira start conversations for a team's people, so set team.issuer, or leave them out",
            )),
            _ => Ok(chats),
        }
    }

    /// What a message for the agent begins with on each.
    pub(crate) fn mentions(&self) -> Vec<(Service, String)> {
        let slack = self.slack.as_ref().map(|_| (Service::Slack, "@Ironhand".into()));
        slack
            .into_iter()
            .chain(self.jira.as_ref().map(|jira| (Service::Jira, jira.mention.clone())))
            .collect()
    }

    /// With `only_for`, Slack shows it to nobody else.
    pub(crate) async fn post(
        &self,
        thread: &Thread,
        text: &str,
        only_for: Option<&str>,
    ) -> Result<(), Failure> {
        match (thread, &self.slack, &self.jira) {
            (Thread::Slack { channel, start }, Some(slack), _) => {
                slack.post(channel, start, text, only_for).await
            }
            (Thread::Jira { issue, visibility }, _, Some(jira)) => {
                jira.comment(issue, visibility.as_ref(), text).await
            }
            _ => Err(Failure::lasting("the server is no longer set up for it")),
        }
    }

    pub(crate) async fn background(&self, said: &Said) -> Result<Background, Failure> {
        match (&said.thread, &self.slack, &self.jira) {
            (Thread::Slack { channel, start }, Some(slack), _) => {
                Ok(slack.background(channel, start, &said.id).await)
            }
            (Thread::Jira { issue, .. }, _, Some(jira)) => jira.background(issue).await,
            _ => Ok(Background::default()),
        }
    }
}

impl Failure {
    fn lasting(why: impl ToString) -> Self {
        Self { why: why.to_string(), may_pass: false }
    }
}

/// Returns the answer's JSON. Only what was surely not carried out is sent again here.
async fn send(request: impl Fn() -> RequestBuilder) -> Result<Value, Failure> {
    let passing = |why| Failure { why, may_pass: true };
    let mut tries = 1..TRIES;
    loop {
        let response = request().send().await.map_err(|error| passing(outbound::cause(error)))?;
        let (status, wait) = (response.status(), response.headers().get("Retry-After"));
        let wait = wait.and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(1);
        match status {
            StatusCode::TOO_MANY_REQUESTS if wait <= LONGEST_WAIT && tries.next().is_some() => {
                tokio::time::sleep(Duration::from_secs(wait)).await;
            }
            _ if status.is_success() => {
                return Ok(
                    serde_json::from_slice(&response.bytes().await.unwrap_or_default()).unwrap_or_default()
                );
            }
            _ => {
                let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                return Err(Failure { why: format!("it answered {status}"), may_pass });
            }
        }
    }
}

/// The start of `text`, and a mark if that is not all.
fn shortened(text: &str, most: usize) -> String {
    match text.len() > most {
        true => format!("{}… (The rest is in the conversation.)", &text[..text.floor_char_boundary(most)]),
        false => text.into(),
    }
}

/// Returns the token. Without `is_wanted`, both may be missing.
fn credentials(host: &Host, [secret, token]: [&str; 2], is_wanted: bool) -> Result<Option<String>, Error> {
    match (host.variable(secret), host.variable(token)) {
        (Some(_), Some(token)) => Ok(Some(token)),
        (None, None) if !is_wanted => Ok(None),
        _ => Err(Error::new(ErrorKind::Config, format!("set both {secret} and {token}"))),
    }
}
