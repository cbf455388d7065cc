//! Comparing, rewinding and forking stored conversations.

use ironhand_events::timeline::{end_of_step, files_at};
use ironhand_events::{Moment, State, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{History, Summary};
use crate::conversation::checkpoints::tree;
use crate::conversation::fork::fork;
use crate::conversation::rewind::{no_checkpoint, no_such_step};
use crate::conversation::site::{Site, explain};
use crate::{Error, ErrorKind, Fork, Result, Rewind, RewindReport};

/// Changes to files, in the form that `git apply` takes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Patch {
    /// It has the files' own encodings. Paths start at the workspace root.
    pub bytes: Vec<u8>,
    /// What changed and is not in it, in words.
    pub warnings: Vec<String>,
}

/// A conversation that was just made from another, or from an export.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Created {
    /// The new conversation.
    pub conversation: Summary,
    /// What could not be carried over, in words.
    pub warnings: Vec<String>,
}

impl Created {
    #[doc(hidden)]
    pub fn new(conversation: Summary, warnings: Vec<String>) -> Self {
        Self { conversation, warnings }
    }
}

impl History {
    /// What one step changed, or else how the latest checkpoint differs from the start.
    pub async fn diff(&self, conversation: &Summary, step: Option<u64>) -> Result<Patch> {
        if let Some(link) = &self.config.link {
            return link.diff(&conversation.id, step).await;
        }
        let events = self.transcript(conversation).await?.events;
        let state = State::of(&events);
        let (from, to) = match step {
            Some(step) if end_of_step(&events, step).is_none() => return Err(no_such_step(step, &state)),
            Some(step) => (files_at(&events, step, Moment::Before), files_at(&events, step, Moment::After)),
            None => (files_at(&events, 0, Moment::After), state.totals.latest_files.as_deref()),
        };
        let unknown =
            || no_checkpoint(step.unwrap_or(if from.is_none() { 0 } else { state.totals.last_step }));
        let (from, to) = from.zip(to).ok_or_else(unknown)?;
        let changes = self.trees()?.changes(tree(from)?, tree(to)?).await?;
        let (bytes, problems) = ironhand_checkpoints::patch(&self.trees()?, &changes).await?;

        let mut warnings = explain(&problems, "is not in the patch");
        if state.status == Status::Running && step.is_none_or(|step| step == state.totals.last_step) {
            warnings.push(
                "The run has not ended, or was killed, so its last step may have no checkpoint yet.".into(),
            );
        }
        Ok(Patch { bytes, warnings })
    }

    /// Puts back the files and history of a conversation that is not running. The present state is recorded
    /// first, so this can be undone. A directory that has been deleted is made again.
    pub async fn rewind(&self, conversation: &Summary, rewind: Rewind) -> Result<RewindReport> {
        if let Some(link) = &self.config.link {
            return link.rewind(&conversation.id, rewind).await;
        }
        let mut site = Site::reopen(&self.config, self.store()?, &conversation.id, None).await?;
        let report = site.rewind(rewind).await;
        let folder = self.config.folders.mirror(&conversation.id);
        let marked = report.iter().try_for_each(|_| ironhand_workspace::outdate_copy(&folder));
        site.close().await;
        marked.map_err(|error| {
            Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", folder.display()))
        })?;
        report
    }

    /// Makes an independent conversation, with its own copy of the files as they were at a step. What
    /// checkpoints leave out, such as installed dependencies, is copied as it is now.
    pub async fn fork(&self, conversation: &Summary, from: Fork) -> Result<Created> {
        if let Some(link) = &self.config.link {
            return link.fork(&conversation.id, from).await;
        }
        let (id, warnings) = Box::pin(fork(&self.config, self.store()?, conversation, from)).await?;
        Ok(Created { conversation: self.find(&id, ".").await?, warnings })
    }
}
