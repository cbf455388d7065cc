//! Brings the winner's changes to the user's directory, and never over edits made meanwhile.

use std::collections::HashMap;

use ironhand_checkpoints::{Change, Item, Kind};
use ironhand_events::{EventKind, RewindParts, RewindTarget, Rewound, Status};
use ironhand_store::Store;

use crate::conversation::journal::status;
use crate::conversation::site::{Site, explain};
use crate::sandbox::Place;
use crate::{Config, Error, Result};

/// Returns the conflicts, and warnings.
pub(crate) async fn deliver(
    config: &Config,
    store: &Store,
    id: &str,
    place: Place,
) -> Result<(Vec<String>, Vec<String>)> {
    let mut site = Site::reopen(config, store, id, Some(place)).await?;
    let outcome = site.take_over().await;
    site.close().await;
    outcome
}

/// Takes in what a person has changed in an attempt's copy since its last step.
pub(crate) async fn record_copy(config: &Config, store: &Store, id: &str) -> Result<()> {
    let mut site = Site::reopen(config, store, id, None).await?;
    let outcome = site.record_edits().await;
    site.close().await;
    outcome
}

impl Site {
    async fn take_over(&mut self) -> Result<(Vec<String>, Vec<String>)> {
        let old_root =
            self.journal.state().workspace.as_ref().map(|it| it.root().to_owned()).unwrap_or_default();
        let unrecorded = || Error::internal("the winner has no checkpoints");
        let ((first, last), trees) =
            (self.journal.first_and_latest()?.ok_or_else(unrecorded)?, self.journal.trees());
        let present = self.checkpoints.recorder().await?.ok_or_else(unrecorded)?.capture().await?;
        let users: HashMap<_, _> = trees
            .changes(first, present.root)
            .await?
            .into_iter()
            .map(|change| (change.path, change.after))
            .collect();

        let mut changes = trees.changes(first, last).await?;
        changes.retain(|change| users.get(&change.path) != Some(&change.after));
        let is_folder = |side: Option<Item>| side.is_some_and(|item| item.kind == Kind::Folder);
        let clashes = |change: &&Change| {
            change.is_known()
                && users
                    .get(&change.path)
                    .is_some_and(|&theirs| !(is_folder(theirs) && is_folder(change.after)))
        };
        let mut conflicts: Vec<_> = changes
            .iter()
            .filter(clashes)
            .map(|change| format!("{}: it was edited meanwhile", String::from_utf8_lossy(&change.path)))
            .collect();
        let is_ignored = |change: &Change| {
            change.before.iter().chain(&change.after).all(|item| item.kind == Kind::Ignored)
        };
        changes.retain(|change| !is_ignored(change));
        let obstacles =
            self.checkpoints.recorder().await?.ok_or_else(unrecorded)?.obstacles(changes.clone()).await?;
        conflicts.extend(obstacles.into_iter().map(|problem| format!("{}: {}", problem.path, problem.why)));
        if !conflicts.is_empty() {
            return Ok((conflicts, Vec::new()));
        }

        // Recorded as a rewind is, so that it can be undone to just this moment, even if it is cut short.
        let (number, head) = {
            let state = self.journal.state();
            (state.totals.rewinds + 1, state.head.unwrap_or(0))
        };
        let delivery = Rewound::new(
            number,
            RewindTarget::Delivery,
            RewindParts::Files,
            head,
            Some(present.root.to_string()),
        );
        self.journal
            .append(self.relocate(&old_root).into_iter().chain([EventKind::Rewound(delivery)]))
            .await?;
        let mut recorder = self.checkpoints.recorder().await?.ok_or_else(unrecorded)?;
        let (applied, now) = (recorder.apply(changes).await?, recorder.capture().await?);
        drop(recorder);
        let events: [EventKind; 2] = [self.between_steps(Some(&now)), status(Status::Finished, None, None)];
        self.journal.append(events).await?;
        Ok((Vec::new(), explain(&applied.problems, "was not applied")))
    }
}
