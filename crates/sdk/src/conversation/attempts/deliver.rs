//! Brings the winner's changes to the user's directory, and never over edits made meanwhile.

use std::collections::HashMap;

use ironhand_checkpoints::{Change, Item, Kind};
use ironhand_events::{EventKind, Status};
use ironhand_store::Store;

use crate::conversation::checkpoints::tree;
use crate::conversation::journal::status;
use crate::conversation::site::{Site, explain};
use crate::sandbox::Place;
use crate::{Config, Error, Result, copies};

/// Returns the conflicts, and warnings.
pub(super) async fn deliver(
    config: &Config,
    store: &Store,
    id: &str,
    place: Place,
) -> Result<(Vec<String>, Vec<String>)> {
    let mut site = Site::reopen(config, store, id, Some(place)).await?;
    let outcome = site.take_over().await;
    site.close().await;
    let (conflicts, mut warnings) = outcome?;
    if conflicts.is_empty() {
        let copy = config.folders.copy(id);
        warnings.extend(
            copies::remove(&copy)
                .err()
                .map(|error| format!("{} could not be removed: {error}.", copy.display())),
        );
    }
    Ok((conflicts, warnings))
}

impl Site {
    async fn take_over(&mut self) -> Result<(Vec<String>, Vec<String>)> {
        let (files, old_root) = {
            let state = self.journal.state();
            let root = state.workspace.as_ref().map(|workspace| workspace.root().to_owned());
            (
                state.totals.first_files.clone().zip(state.totals.latest_files.clone()),
                root.unwrap_or_default(),
            )
        };
        let unrecorded = || Error::internal("the winner has no checkpoints");
        let ((first, last), trees) = (files.ok_or_else(unrecorded)?, self.journal.trees());
        let present = self.checkpoints.recorder().await?.ok_or_else(unrecorded)?.capture().await?;
        let users: HashMap<_, _> = trees
            .changes(tree(&first)?, present.root)
            .await?
            .into_iter()
            .map(|change| (change.path, change.after))
            .collect();

        let mut changes = trees.changes(tree(&first)?, tree(&last)?).await?;
        changes.retain(|change| users.get(&change.path) != Some(&change.after));
        let is_folder = |side: Option<Item>| side.is_some_and(|item| item.kind == Kind::Folder);
        let clashes = |change: &&Change| {
            change.is_known()
                && users
                    .get(&change.path)
                    .is_some_and(|&theirs| !(is_folder(theirs) && is_folder(change.after)))
        };
        let conflicts: Vec<_> = changes
            .iter()
            .filter(clashes)
            .map(|change| String::from_utf8_lossy(&change.path).into())
            .collect();
        if !conflicts.is_empty() {
            return Ok((conflicts, Vec::new()));
        }

        self.journal
            .append(self.relocate(&old_root).into_iter().chain([self.between_steps(Some(&present))]))
            .await?;
        let mut recorder = self.checkpoints.recorder().await?.ok_or_else(unrecorded)?;
        let (applied, now) = (recorder.apply(changes).await?, recorder.capture().await?);
        drop(recorder);
        let events: [EventKind; 2] = [self.between_steps(Some(&now)), status(Status::Finished, None, None)];
        self.journal.append(events).await?;
        Ok((Vec::new(), explain(&applied.problems, "was not applied")))
    }
}
