//! Puts files and history back. The log only grows: a rewind is an event, and starts a new branch.

use ironhand_checkpoints::{Kind, ObjectId};
use ironhand_events::timeline::{end_of_step, files_at};
use ironhand_events::{
    Event, EventId, EventKind, Moment, RewindParts, RewindTarget, Rewound, State, Status, StopReason,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoints::{describe, tree};
use super::journal::status;
use super::site::{Site, explain};
use crate::{Error, Result, log};

/// Where to go back to, and with what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Rewind {
    /// `None` undoes the latest rewind.
    pub(crate) to: Option<RewindTarget>,
    pub(crate) parts: RewindParts,
}

impl Rewind {
    /// To just after a step, on whatever branch it is. 0 is the start, with the task and nothing else.
    pub fn to_step(step: u64) -> Self {
        Self { to: Some(RewindTarget::Step(step)), parts: RewindParts::Both }
    }

    /// To just before the latest rewind, in the parts that it changed. That is a rewind too, so undoing twice changes nothing.
    pub fn undo() -> Self {
        Self { to: None, parts: RewindParts::Both }
    }

    /// To just before the rewind with this number.
    pub fn undo_number(number: u32) -> Self {
        Self { to: Some(RewindTarget::BeforeRewind(number)), ..Self::undo() }
    }

    /// Leaves the history as it is, and tells the model about the files.
    pub fn files_only(self) -> Self {
        Self { parts: RewindParts::Files, ..self }
    }

    /// Leaves the files as they are, and tells the model so.
    pub fn history_only(self) -> Self {
        Self { parts: RewindParts::History, ..self }
    }
}

/// What a rewind did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RewindReport {
    /// Its record. [`Rewind::undo_number`] takes its number.
    pub rewound: Rewound,
    /// How many files were written or removed.
    pub files_changed: usize,
    /// The paths that could not be put back, in words.
    pub warnings: Vec<String>,
    /// What checkpoints leave out and so stays as it is, in words.
    pub left_out: Vec<String>,
}

/// A point to go back to. What is `None` stays.
struct Destination {
    to: RewindTarget,
    event: Option<EventId>,
    files: Option<ObjectId>,
}

impl Site {
    pub(crate) async fn rewind(&mut self, rewind: Rewind) -> Result<RewindReport> {
        self.checkpoints.recorder().await?;
        let events = log::load(self.journal.store(), self.journal.id(), 0).await?.events;
        let destination = locate(&events, rewind, &self.journal.state())?;
        let note = match (destination.to, destination.event, destination.files) {
            (RewindTarget::Step(step), None, _) => {
                Some(format!("The user has put the files back to how they were after step {step}."))
            }
            (_, None, _) => Some("The user has put the files back to how they were earlier.".into()),
            (RewindTarget::Step(_), _, None) => {
                Some("The files may have changed since you last saw them.".into())
            }
            _ => None,
        };
        self.go_back(destination, note).await
    }

    /// Puts the files back to how a run found them.
    pub(super) async fn roll_back(&mut self, first_step: u64) -> Result<RewindReport> {
        self.checkpoints.recorder().await?;
        let events = log::load(self.journal.store(), self.journal.id(), 0).await?.events;
        let files =
            files_at(&events, first_step, Moment::Before).ok_or_else(|| no_checkpoint(first_step - 1))?;
        let destination =
            Destination { to: RewindTarget::Step(first_step - 1), event: None, files: Some(tree(files)?) };
        let note = format!(
            "The check did not pass, so the files are back to how they were before step {first_step}."
        );
        self.go_back(destination, Some(note)).await
    }

    async fn go_back(
        &mut self,
        Destination { to, event, files }: Destination,
        note: Option<String>,
    ) -> Result<RewindReport> {
        self.workspace.synchronise().await;
        if event.is_some() {
            // The shell has to start again from the directory and exports of that step.
            self.workspace.stop().await;
        }
        let present = match (self.checkpoints.recorder().await?, files) {
            (Some(mut recorder), Some(target)) => Some(recorder.capture_before(target).await?),
            (Some(mut recorder), None) => Some(recorder.capture().await?),
            (None, Some(_)) => {
                return Err(Error::config("files cannot be rewound while checkpoints.enabled is false"));
            }
            (None, None) => None,
        };
        let changes = match present.as_ref().zip(files) {
            Some((present, target)) => Some(self.journal.trees().changes(present.root, target).await?),
            None => None,
        };

        // The way back is on record before the first file changes.
        let parts = match (event, files) {
            (None, _) => RewindParts::Files,
            (_, None) => RewindParts::History,
            _ => RewindParts::Both,
        };
        let (number, head, setup) = {
            let state = self.journal.state();
            (state.totals.rewinds + 1, state.head.unwrap_or(0), state.setup.clone())
        };
        let rewound = Rewound::new(number, to, parts, head, present.as_ref().map(|it| it.root.to_string()));
        let mut events =
            vec![EventKind::Rewound(rewound.clone()), EventKind::WorkspaceOpened(self.info.clone())];
        let has_note = note.is_some();
        events.extend(note.map(|text| EventKind::Nudge {
            text: format!("[Ironhand, not the user: {text} Look before you rely on them.]"),
        }));
        events.extend(changes.is_none().then(|| self.between_steps(present.as_ref())));
        let finish = |then: &State| {
            events.extend((then.setup != setup).then_some(EventKind::Setup(setup)));
            events.push(match then.answer {
                Some(_) if !has_note => status(Status::Finished, None, None),
                _ => status(Status::Paused, Some(StopReason::Rewound), None),
            });
            events
        };
        self.journal.branch(event.unwrap_or(head), finish).await?;

        let mut report =
            RewindReport { rewound, files_changed: 0, warnings: Vec::new(), left_out: Vec::new() };
        let Some(changes) = changes else { return Ok(report) };
        let (restored, now) = match self.checkpoints.recorder().await? {
            Some(mut recorder) => (recorder.apply(changes).await?, recorder.capture().await?),
            None => return Ok(report),
        };
        self.workspace.synchronise().await;
        self.journal.append([self.between_steps(Some(&now))]).await?;
        (report.files_changed, report.warnings) =
            (restored.changed, explain(&restored.problems, "was not put back"));
        report.left_out =
            now.left_out.iter().filter(|group| group.kind != Kind::Special).map(describe).collect();
        Ok(report)
    }
}

fn locate(events: &[Event], Rewind { to, mut parts }: Rewind, state: &State) -> Result<Destination> {
    let latest = || state.totals.rewind_to_undo.map(RewindTarget::BeforeRewind);
    let to = to.or_else(latest).ok_or_else(|| Error::not_found("there is no rewind to undo"))?;
    let (event, files) = match to {
        RewindTarget::Step(step) => {
            let event = end_of_step(events, step).ok_or_else(|| no_such_step(step, state))?;
            let files = files_at(events, step, Moment::After);
            (
                event,
                if parts == RewindParts::History {
                    None
                } else {
                    Some(files.ok_or_else(|| no_checkpoint(step))?)
                },
            )
        }
        RewindTarget::BeforeRewind(number) => {
            let rewound = events.iter().find_map(|event| match &event.kind {
                EventKind::Rewound(rewound) if rewound.number == number => Some(rewound),
                _ => None,
            });
            let missing = || {
                Error::not_found(format!(
                    "there is no rewind {number}; this conversation has had {}",
                    state.totals.rewinds
                ))
            };
            let rewound = rewound.ok_or_else(missing)?;
            if parts == RewindParts::Both {
                parts = rewound.parts;
            }
            (rewound.from_event, rewound.from_files.as_deref().filter(|_| parts != RewindParts::History))
        }
        _ => return Err(Error::internal("a rewind is of an unknown kind")),
    };
    Ok(Destination {
        to,
        event: Some(event).filter(|_| parts != RewindParts::Files),
        files: files.map(tree).transpose()?,
    })
}

pub(crate) fn no_such_step(step: u64, state: &State) -> Error {
    Error::not_found(format!(
        "there is no step {step}; this conversation's are 1 to {}, and 0 is its start",
        state.totals.last_step
    ))
}

pub(crate) fn no_checkpoint(step: u64) -> Error {
    Error::not_found(format!(
        "the files at step {step} are not known: checkpoints were off, or that one failed"
    ))
}
