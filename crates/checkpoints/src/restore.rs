//! Makes the workspace like a stored tree, without losing anything that is not stored.

use std::collections::BTreeSet;

use ironhand_workspace::protocol::tree::{BATCH_BYTES, Operation, Restore, pack};

use crate::{Capture, Change, Kind, ObjectId, Problem, Recorder, Result};

const MOST_CHANGES_IN_A_BATCH: usize = 1_000;

#[derive(Debug, Clone, Default)]
pub struct Restored {
    /// How many files and links were written or removed.
    pub changed: usize,
    /// What differs from the tree still.
    pub problems: Vec<Problem>,
}

impl Recorder {
    /// Captures the present, together with whatever `target` has that has since come to be ignored.
    pub async fn capture_before(&mut self, target: ObjectId) -> Result<Capture> {
        Ok(self.capture_forcing(target).await?.0)
    }

    /// Also returns the ignored paths that it took in.
    pub(crate) async fn capture_forcing(&mut self, target: ObjectId) -> Result<(Capture, BTreeSet<Vec<u8>>)> {
        let mut forced = BTreeSet::new();
        loop {
            let (present, count) = (self.capture_with(forced.clone()).await?, forced.len());
            let changes = self.trees.changes(present.root, target).await?;
            forced
                .extend(changes.into_iter().filter(Change::is_ignored_in_the_way).map(|change| change.path));
            if forced.len() == count {
                return Ok((present, forced));
            }
        }
    }

    /// What [`apply`](Self::apply) would have to leave undone.
    pub async fn obstacles(&self, changes: Vec<Change>) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        self.possible(changes, &mut problems).await.map(|_| problems)
    }

    /// Makes changes that [`Trees::changes`](crate::Trees::changes) gave. A path stays unless it is as before its change.
    pub async fn apply(&self, changes: Vec<Change>) -> Result<Restored> {
        let mut restored = Restored::default();
        let changes = self.possible(changes, &mut restored.problems).await?;
        let is_folder = |change: &Change| {
            [change.before, change.after].map(|side| side.is_some_and(|item| item.kind == Kind::Folder))
        };

        let (mut batch, mut payload) = (Restore::default(), Vec::new());
        let removals = changes.iter().rev().filter_map(|change| {
            let [was_folder, is_folder] = is_folder(change);
            let expected = change.before.filter(|_| change.after.is_none() || was_folder != is_folder)?;
            Some((change, Operation::Remove { expected }))
        });
        let additions = changes.iter().filter_map(|change| match (change.files(), is_folder(change)) {
            ([expected, Some(after)], _) => {
                Some((change, Operation::Write { expected, kind: after.kind, mode: after.mode }))
            }
            (_, [false, true]) => Some((change, Operation::MakeFolder)),
            _ => None,
        });
        let modes = changes.iter().rev().filter_map(|change| {
            let after = change.after.filter(|after| after.kind == Kind::Folder)?;
            let is_right =
                change.before.is_some_and(|before| (before.kind, before.mode) == (after.kind, after.mode));
            (!is_right).then_some((change, Operation::SetFolderMode(after.mode)))
        });
        let operations: Vec<_> = removals.chain(additions).chain(modes).collect();

        for (change, operation) in operations {
            if let (Operation::Write { .. }, Some(after)) = (operation, change.after) {
                let Some(content) = self.trees.object(after.id).await? else {
                    restored.problems.push(Problem::new(&change.path, "its checkpoint is damaged"));
                    continue;
                };
                pack(&mut payload, &content);
            }
            batch.changes.push((change.path.clone(), operation));
            if payload.len() >= BATCH_BYTES || batch.changes.len() >= MOST_CHANGES_IN_A_BATCH {
                restored.problems.extend(
                    self.workspace.call(&std::mem::take(&mut batch), &std::mem::take(&mut payload)).await?.0,
                );
            }
        }
        restored.problems.extend(self.workspace.call(&batch, &payload).await?.0);

        let failed: BTreeSet<_> = restored.problems.iter().map(|problem| problem.path.as_str()).collect();
        let done = changes.iter().filter(|change| {
            change.changes_a_file() && !failed.contains(&*String::from_utf8_lossy(&change.path))
        });
        restored.changed = done.count();
        Ok(restored)
    }

    /// The changes whose two sides are both stored.
    async fn possible(&self, mut changes: Vec<Change>, problems: &mut Vec<Problem>) -> Result<Vec<Change>> {
        let ids = changes.iter().filter(|change| change.is_known()).flat_map(Change::files).flatten();
        let missing = self.trees.0.missing(ids.map(|item| item.id.0).collect()).await?;
        changes.retain(|change| {
            let why = match (change.before.map(|item| item.kind), change.after.map(|item| item.kind)) {
                _ if change.is_known() => {
                    if change.files().iter().flatten().all(|item| !missing.contains(&item.id.0)) {
                        return true;
                    }
                    "it was not stored, because it holds a secret or its checkpoint is damaged"
                }
                (Some(Kind::TooLarge), Some(after)) if after.is_captured() => {
                    "it is now too large to record first"
                }
                (Some(_), Some(after)) if after.is_captured() => "it cannot be recorded first",
                (_, Some(Kind::TooLarge)) => "it was too large to record",
                (None, Some(Kind::Ignored)) => {
                    "it was ignored, so it was not recorded. If it has been renamed, undo this to get it back"
                }
                (_, Some(Kind::Unreadable)) => "it could not be read at the time",
                _ => return false,
            };
            problems.push(Problem::new(&change.path, why));
            false
        });
        Ok(changes)
    }
}
