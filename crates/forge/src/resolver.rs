//! From an issue to a pull request, and from a review to a follow-up commit.
//!
//! A front end has a [`Job`] prepared, runs a conversation on it in its own way, and has the job concluded. The job can be
//! stored in between. What has been done is read from the forge, so doing any part again makes no duplicate.

mod conclusion;
mod wording;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use ironhand_sdk::{Config, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::Thread;
use crate::project::OWN_BRANCHES;
use crate::reading::Reading;
use crate::{Project, Pull, Subject};

const ISSUE_PROMPT: &str = include_str!("resolver/issue.md");
const PULL_PROMPT: &str = include_str!("resolver/pull.md");

/// It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub subject: Subject,
    /// The conversation's first message.
    pub task: String,
    title: String,
    branch: String,
    /// The branch that the work began at. For a pull request that is its own.
    start: String,
    /// The commit that it began at.
    origin: String,
    /// Each thread that is to be answered: its number in the task, itself, and the comments in it that wait.
    threads: Vec<(usize, Thread, Vec<String>)>,
    /// The other comments that wait.
    comments: Vec<String>,
}

pub enum Prepared {
    Job(Job),
    /// With why, and the pull request that is there already.
    Needless(String, Option<Pull>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Draft,
    Ready,
    /// Nothing is pushed or posted.
    DryRun,
}

pub enum Outcome {
    Opened(Pull),
    /// With the new commit, unless there were only answers to give.
    Answered(Pull, Option<String>),
    Patch(Vec<u8>),
    /// With why.
    Failed(String),
}

impl Project {
    /// Waits until no other resolver on this machine works on it. That holds while the result is kept.
    pub async fn take_turn(&self, subject: Subject, on_wait: impl FnOnce()) -> Result<File> {
        let name = subject.number().to_string();
        match self.mirror.try_lock(&name)? {
            Some(turn) => Ok(turn),
            None => {
                on_wait();
                self.mirror.lock(&name).await
            }
        }
    }

    /// Reads what is asked, and makes the working copy in `folder`, which must not be there yet.
    pub async fn prepare(&self, subject: Subject, base: Option<&str>, folder: &Path) -> Result<Prepared> {
        let reading = self.read(subject).await?;
        if !reading.is_open {
            return Ok(Prepared::Needless(format!("The {} is closed.", reading.subject), reading.pull));
        }
        match &reading.pull {
            Some(pull) => self.prepare_pull(&reading, pull, folder).await,
            None => self.prepare_issue(&reading, base, folder).await,
        }
    }

    /// The settings for the job's conversation. Its agent can only read the forge: the resolver does the rest, after the check.
    pub fn settings(&self, config: &Config) -> BTreeMap<String, Value> {
        let check =
            config.forge().checks.get(&self.address.repository).filter(|_| !config.has_chosen_check());
        let settings =
            [("forge.repository", json!(self.address.repository_url())), ("forge.write", json!(false))];
        settings
            .into_iter()
            .chain(check.map(|command| ("verify.command", json!(command))))
            .map(|(key, value)| (key.into(), value))
            .collect()
    }

    /// Tells whoever asked on the forge why nothing is done.
    pub async fn decline(&self, subject: Subject, why: &str) -> Result<()> {
        self.comment(subject, &format!("Ironhand has nothing to do here. {why}"), &[]).await
    }

    /// Tells the people on the forge that it could not be done. The cause may name this machine's affairs, so it stays here.
    pub async fn apologise(&self, subject: Subject) -> Result<()> {
        self.comment(subject, wording::BROKE, &[]).await
    }

    async fn prepare_issue(&self, reading: &Reading, base: Option<&str>, folder: &Path) -> Result<Prepared> {
        let first = format!("{OWN_BRANCHES}issue-{}", reading.subject.number());
        let mut taken = self.mirror.branches(&first, &self.client.git_authorisation().await?).await?;
        taken.retain(|name, _| *name == first || name.starts_with(&format!("{first}-try")));
        for branch in taken.keys() {
            if let Some(pull) = self.pull_from(branch).await? {
                return Ok(Prepared::Needless(
                    format!("It has a pull request already: {}", pull.url),
                    Some(pull),
                ));
            }
        }
        let branch = [first.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{first}-try{number}")))
            .find(|name| !taken.contains_key(name));
        let (branch, start) = (branch.unwrap_or(first), self.base(base).await?);
        let origin = self.check_out(folder, &branch, &[&start]).await?;
        Ok(Prepared::Job(Job { branch, start, origin, ..self.job(reading, ISSUE_PROMPT) }))
    }

    async fn prepare_pull(&self, reading: &Reading, pull: &Pull, folder: &Path) -> Result<Prepared> {
        reading.require_access()?;
        let threads = reading
            .threads
            .iter()
            .zip(1..)
            .map(|(thread, number)| (number, thread.clone(), reading.waiting_in(&thread.comments)));
        let (threads, comments): (Vec<_>, _) =
            (threads.filter(|(.., waiting)| !waiting.is_empty()).collect(), reading.waiting_comments());
        let needless = match reading.failing().next() {
            _ if pull.is_from_fork => {
                Some("It comes from a fork, and Ironhand pushes only to the repository itself.")
            }
            _ if pull.branch == self.base(None).await? => {
                Some("It comes from the default branch, to which Ironhand never pushes.")
            }
            None if threads.is_empty() && comments.is_empty() => {
                Some("No check fails, and no comment of somebody with write access is unanswered.")
            }
            _ => None,
        };
        if let Some(why) = needless {
            return Ok(Prepared::Needless(why.into(), Some(pull.clone())));
        }
        let origin = self.check_out(folder, &pull.branch, &[&pull.branch, &pull.base]).await?;
        Ok(Prepared::Job(Job {
            branch: pull.branch.clone(),
            start: pull.branch.clone(),
            origin,
            threads,
            comments,
            ..self.job(reading, PULL_PROMPT)
        }))
    }

    fn job(&self, reading: &Reading, prompt: &str) -> Job {
        let (subject, title) =
            (reading.subject, reading.title.split_whitespace().collect::<Vec<_>>().join(" "));
        let task = format!(
            "Resolve {subject} of {}: {title}\n\n{prompt}\n{}",
            self.address.repository,
            reading.text()
        );
        Job {
            subject,
            task,
            title,
            branch: String::new(),
            start: String::new(),
            origin: String::new(),
            threads: Vec::new(),
            comments: Vec::new(),
        }
    }
}
