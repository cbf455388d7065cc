//! Makes an independent conversation from a step of another.

use std::path::{Path, PathBuf};

use ironhand_checkpoints::Restored;
use ironhand_events::timeline::{end_of_step, files_at};
use ironhand_events::{EventKind, Level, Moment, State, Status, StopReason};
use ironhand_store::Store;
use ironhand_workspace::protocol::tree::replace_path;
use serde_json::Value;

use super::checkpoints::tree;
use super::journal::{Journal, status, warning};
use super::rewind::{no_checkpoint, no_such_step};
use super::site::{Site, explain};
use crate::sandbox::Place;
use crate::{Config, Error, Result, Summary, copies, log};

/// Which step to fork from, and where the files go.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Fork {
    pub(crate) step: Option<u64>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) is_worktree: bool,
    is_in_place: bool,
    id: Option<String>,
}

impl Fork {
    /// From the latest step of the present history.
    pub fn latest() -> Self {
        Self::default()
    }

    /// From just after a step. 0 is the start.
    pub fn at_step(step: u64) -> Self {
        Self { step: Some(step), ..Self::default() }
    }

    /// A new or empty folder for the files. The default is one beside the original.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Makes the folder a git worktree on a new branch, in place of a repository of its own.
    pub fn worktree(self) -> Self {
        Self { is_worktree: true, ..self }
    }

    /// Copies only the history. Both conversations then work on the same files, as they are now.
    #[doc(hidden)]
    pub fn in_place(self) -> Self {
        Self { is_in_place: true, ..self }
    }

    #[doc(hidden)]
    pub fn with_id(self, id: uuid::Uuid) -> Self {
        Self { id: Some(id.to_string()), ..self }
    }
}

/// Returns the new conversation's id, and warnings.
pub(crate) async fn fork(
    config: &Config,
    store: &Store,
    source: &Summary,
    fork: Fork,
) -> Result<(String, Vec<String>)> {
    if !config.settings.checkpoints.enabled && !fork.is_in_place {
        return Err(Error::config("a fork needs checkpoints, and checkpoints.enabled is false"));
    }
    let log = log::load(store, &source.id, source.last_event).await?;
    let (mut events, id) = (log.events, fork.id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
    let state = State::of(&events);
    let latest = State::whole_view(&events)
        .entries()
        .iter()
        .rev()
        .find_map(|entry| entry.turn.exchange())
        .map_or(0, |last| last.step);
    let step = fork.step.unwrap_or(latest);
    let end = end_of_step(&events, step).ok_or_else(|| no_such_step(step, &state))?;
    let files = files_at(&events, step, Moment::After).map(String::from);
    // A checkpoint is taken in the background, so it is logged after the end of its step.
    let later =
        events.split_off(events.partition_point(|event| event.id <= end)).into_iter().map(|event| event.kind);
    let last = if step == 0 { (1, Moment::Before) } else { (step, Moment::After) };
    let mut first: Vec<_> = later
        .filter(|kind| matches!(kind, EventKind::Checkpoint(it) if (it.step, it.moment) <= last))
        .collect();
    first.push(EventKind::Forked { from: source.id.clone(), step });

    let mut blobs = Vec::new();
    for blob in store.blob_ids(&source.id).await? {
        blobs.extend(store.blob(&source.id, &blob).await?.map(|bytes| (blob, bytes)));
    }

    let earlier = state.workspace.clone().unwrap_or_default();
    if fork.is_in_place {
        let (place, hold) = (Place::at(&source.directory)?, store.objects().hold().await?);
        let journal = Journal::adopt(store, &hold, &id, events, blobs, &place, first).await?;
        journal.append([EventKind::WorkspaceOpened(earlier), status(Status::Idle, None, None)]).await?;
        return Ok((id, log.loss.into_iter().collect()));
    }
    let files = files.ok_or_else(|| no_checkpoint(step))?;
    let original = match earlier.detached {
        true => Err(Error::config("its files are on another machine, so its fork can be no worktree")),
        false => Place::of(&state, &source.directory),
    };
    // A step that is under way, or was killed, has no checkpoint yet. The copy has its files as far as they got.
    let is_unrecorded = state.status == Status::Running && step == state.totals.last_step && original.is_ok();
    let files = (!is_unrecorded).then_some(files);
    let named_after =
        state.workspace.as_ref().and_then(|it| it.copy_of.as_deref()).map_or(&*source.directory, Path::new);
    let mut copy = if fork.is_worktree {
        copies::worktree(config, &original?, fork.folder.as_deref(), &id).await?
    } else {
        copies::independent(config, named_after, original.as_ref().ok(), fork.folder.as_deref(), &id).await?
    };

    first.extend(fork.is_worktree.then(|| EventKind::Notice {
        level: Level::Info,
        text: format!("On the new branch {}.", copies::branch(&id)),
    }));
    let hold = store.objects().hold().await?;
    let journal = Journal::adopt(store, &hold, &id, events, blobs, &copy.place, first).await?;
    drop(hold);

    let mut site = Site::open(config, journal, &copy.place).await?;
    if !earlier.allowed_hosts.is_empty() {
        (site.info.network, site.info.allowed_hosts) = (earlier.network, earlier.allowed_hosts);
    }
    if !earlier.directions.is_empty() {
        // It goes on with the same backend, but on files of its own.
        (site.info.backend, site.info.confinement, site.info.image) =
            (earlier.backend, earlier.confinement, earlier.image);
        site.info.directions = earlier.directions;
        site.info.directions.retain(|(key, _)| !key.ends_with(".directory"));
    }
    let outcome = site
        .move_in(
            files.as_deref(),
            state.workspace.as_ref().map_or(&source.directory.to_string_lossy(), |it| it.root()),
        )
        .await;
    copy.warnings.extend(log.loss.into_iter().chain(outcome.iter().flatten().cloned()));
    let _ = site.journal.append(copy.warnings.iter().cloned().map(warning)).await;
    site.close().await;
    outcome.map(|_| (id, copy.warnings))
}

impl Site {
    /// Gives the copy the files of its step, and the conversation its new path. Returns warnings.
    async fn move_in(&mut self, files: Option<&str>, old_root: &str) -> Result<Vec<String>> {
        let (target, trees) = (files.map(tree).transpose()?, self.journal.trees());
        let mut recorder =
            self.checkpoints.recorder().await?.ok_or_else(|| Error::internal("checkpoints are off"))?;
        let mut restored = Restored::default();
        if let Some(target) = target {
            let present = recorder.capture_before(target).await?;
            restored = recorder.apply(trees.changes(present.root, target).await?).await?;
        }
        let now = recorder.capture().await?;
        drop(recorder);
        let mut events = vec![self.between_steps(Some(&now))];
        events.extend(self.relocate(old_root));
        events.push(status(Status::Paused, Some(StopReason::Requested), None));
        self.journal.append(events).await?;
        Ok(explain(&restored.problems, "is not as it was at that step"))
    }

    /// The events that move a conversation here from `old_root`.
    pub(super) fn relocate(&self, old_root: &str) -> Vec<EventKind> {
        [vec![EventKind::WorkspaceOpened(self.info.clone())], self.follow_root(old_root)].concat()
    }

    /// The events that tell the tools and the model of the workspace's new path, if it has one.
    pub(super) fn follow_root(&self, old_root: &str) -> Vec<EventKind> {
        let (new_root, state, mut events) = (self.info.root(), self.journal.state(), Vec::new());
        if new_root == old_root {
            return events;
        }
        // Tools remember paths, such as that of an environment which the shell has activated.
        for (key, value) in &state.tool_state {
            let (new_key, new_value) =
                (replace_path(key, old_root, new_root), replace_text(value, old_root, new_root));
            events.extend(
                (new_key != *key).then(|| EventKind::ToolState { key: key.clone(), value: Value::Null }),
            );
            events.extend(
                (new_key != *key || new_value != *value)
                    .then_some(EventKind::ToolState { key: new_key, value: new_value }),
            );
        }
        let has_replied = state.view.entries().iter().any(|entry| entry.turn.exchange().is_some());
        let text = format!(
            "[Ironhand, not the user: the workspace is now {new_root}. Use that in place of {old_root}.]"
        );
        events.extend(has_replied.then_some(EventKind::Nudge { text }));
        events
    }
}

/// `value`, with the path `old` replaced in every string.
pub(super) fn replace_text(value: &Value, old: &str, new: &str) -> Value {
    match value {
        Value::String(text) => replace_path(text, old, new).into(),
        Value::Array(items) => items.iter().map(|item| replace_text(item, old, new)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), replace_text(field, old, new))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}
