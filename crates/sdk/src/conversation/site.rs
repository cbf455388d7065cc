//! A conversation's log together with its files. Rewinding and forking need this much, and no model.

use std::path::Path;
use std::sync::Arc;

use ironhand_checkpoints::{Capture, Problem};
use ironhand_events::{EventKind, Moment, State, Status, WorkspaceInfo};
use ironhand_store::Store;
use ironhand_tools::Masker;
use ironhand_workspace::Workspace;

use super::assembly::Past;
use super::checkpoints::{Checkpoints, checkpoint};
use super::journal::{Journal, warning};
use crate::sandbox::{self, Place};
use crate::{Config, Error, Result};

pub(crate) struct Site {
    pub(super) journal: Arc<Journal>,
    pub(super) workspace: Arc<Workspace>,
    pub(super) checkpoints: Checkpoints,
    pub(super) info: WorkspaceInfo,
}

impl Site {
    pub(super) fn new(
        config: &Config,
        journal: Arc<Journal>,
        place: &Place,
        workspace: Arc<Workspace>,
        masker: Arc<Masker>,
    ) -> Self {
        workspace.obey(sandbox::guarded_by(journal.fence.clone()));
        let info = place.describe(config, &workspace);
        let checkpoints =
            Checkpoints::new(journal.clone(), workspace.clone(), &config.settings.checkpoints, masker);
        Self { journal, workspace, checkpoints, info }
    }

    /// Opens the files of a log. It keeps what the conversation last had for a backend, a network and plan mode.
    ///
    /// Files that are another machine's own can be reached only there.
    pub(super) async fn open(config: &Config, journal: Arc<Journal>, place: &Place) -> Result<Self> {
        let (last, epoch) = {
            let state = journal.state();
            (state.workspace.clone(), state.head.unwrap_or(0))
        };
        let last = last.unwrap_or_else(|| {
            let mut usual = WorkspaceInfo::default();
            usual.network = true;
            usual
        });
        let workspace = if last.detached {
            let config = config.clone().following(&last)?;
            if !config.is_detached() {
                return Err(Error::config(
                    "its files are on another machine, so it cannot take another workspace",
                ));
            }
            sandbox::reopen(&config, place, journal.id(), epoch, journal.fence.clone()).await?.0
        } else {
            sandbox::open_files(config, place, journal.id()).await?
        };
        let mut site = Self::new(config, journal, place, workspace.into(), Arc::new(config.masker()));
        let here = std::mem::replace(&mut site.info, last);
        if site.info.directions.is_empty() {
            (site.info.backend, site.info.confinement) = (here.backend, here.confinement);
        }
        // A copy elsewhere keeps its path, wherever the directory is.
        if site.info.location.is_none() {
            site.info.seen_at = here.seen_at;
        }
        (site.info.directory, site.info.copy_of, site.info.hidden) =
            (here.directory, here.copy_of, here.hidden);
        Ok(site)
    }

    /// Takes over a stored conversation, at `place` or else where it last worked. A directory that has been
    /// deleted is made again.
    pub(crate) async fn reopen(
        config: &Config,
        store: &Store,
        id: &str,
        place: Option<Place>,
    ) -> Result<Self> {
        let (Past { lease, last_id, state, first_events, .. }, found) = Past::load(store.clone(), id).await?;
        let place = place.map_or_else(
            || {
                let cannot = |error| {
                    Error::not_found(format!(
                        "{} is gone, and cannot be made again: {error}",
                        found.directory
                    ))
                };
                std::fs::create_dir_all(&found.directory).map_err(cannot)?;
                Place::of(&state, Path::new(&found.directory))
            },
            Ok,
        )?;

        let (has_crashed, last_step) = (state.status == Status::Running, state.totals.last_step);
        let mut site = Self::open(config, Journal::new(store.clone(), lease, last_id, state), &place).await?;
        site.journal.append(first_events).await?;
        if has_crashed && last_step > 0 {
            site.checkpoints.begin(last_step, Moment::After);
        }
        Ok(site)
    }

    /// The checkpoint for files that were changed between steps.
    pub(super) fn between_steps(&self, capture: Option<&Capture>) -> EventKind {
        let next_step = self.journal.state().totals.last_step + 1;
        EventKind::Checkpoint(checkpoint(next_step, Moment::Before, capture))
    }

    /// Takes a checkpoint of what a person has changed, unless a step or a rewind is half done.
    pub(super) async fn record_edits(&mut self) -> Result<()> {
        let is_between_steps =
            |state: &State| state.open_actions.is_empty() && state.totals.unfinished_rewind.is_none();
        if !is_between_steps(&self.journal.state()) {
            return Ok(());
        }
        let now = match self.checkpoints.recorder().await? {
            Some(mut recorder) => recorder.capture().await?,
            None => return Ok(()),
        };
        let is_new = self.journal.state().totals.latest_files != Some(now.root.to_string());
        self.journal.append(is_new.then(|| self.between_steps(Some(&now)))).await.map(drop)
    }

    /// Ends the sandbox. Background jobs could change things until then, so it is audited once more.
    pub(crate) async fn close(self) {
        self.checkpoints.close().await;
        self.workspace.close().await;
        let _ = self.journal.append(self.workspace.audit().into_iter().map(warning)).await;
        self.journal.close().await;
    }
}

/// Some sentences on the paths that had to stay as they were.
pub(crate) fn explain(problems: &[Problem], verb: &str) -> Vec<String> {
    const MOST_NAMED: usize = 10;
    let named =
        problems.iter().take(MOST_NAMED).map(|problem| format!("{} {verb}: {}.", problem.path, problem.why));
    let more = (problems.len() > MOST_NAMED)
        .then(|| format!("The same holds for {} more paths.", problems.len() - MOST_NAMED));
    named.chain(more).collect()
}
