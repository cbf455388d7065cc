//! Checkpoints and rewinds, and where a step lies among them.
//!
//! History branches, but files have only one past. So checkpoints are looked up in the whole log, where steps
//! and their numbers only ever rise.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Event, EventId, EventKind};

/// The workspace's files at one moment. One is recorded only when they have changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The step that it comes before or after.
    pub step: u64,
    /// Which of the two.
    pub moment: Moment,
    /// The SHA-256 of the stored tree. Without it, the files at this point are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
    /// The SHA-256 of each new file that was not stored, because it holds a secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
}

impl Checkpoint {
    #[doc(hidden)]
    pub fn new(step: u64, moment: Moment, files: Option<String>) -> Self {
        Self { step, moment, files, withheld: Vec::new() }
    }
}

/// Where a checkpoint lies in relation to its step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// What changed was not the agent's doing: it is the start, the user's own edits, or a rewind.
    Before,
    /// The step changed it.
    After,
}

/// The conversation went back. If its history did, this event's parent is where to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rewound {
    /// Counted from 1, undoing included.
    pub number: u32,
    /// Where to.
    pub to: RewindTarget,
    /// What went back.
    pub parts: RewindParts,
    /// The newest event until then.
    pub from_event: EventId,
    /// The files until then, unless checkpoints were off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_files: Option<String>,
}

impl Rewound {
    #[doc(hidden)]
    pub fn new(
        number: u32,
        to: RewindTarget,
        parts: RewindParts,
        from_event: EventId,
        from_files: Option<String>,
    ) -> Self {
        Self { number, to, parts, from_event, from_files }
    }
}

/// A point that a conversation can go back to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RewindTarget {
    /// Just after this step. 0 is the start.
    Step(u64),
    /// Just before the rewind with this number.
    BeforeRewind(u32),
    /// Not back at all: the changes of this winning attempt went into the user's directory.
    Delivery,
}

/// What a rewind puts back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RewindParts {
    /// The files and the history.
    Both,
    /// Only the files.
    Files,
    /// Only the history.
    History,
}

/// The stored tree as of one moment, if it is known. Step 0 is just before the first.
pub fn files_at(events: &[Event], step: u64, moment: Moment) -> Option<&str> {
    let mut checkpoints = events.iter().filter_map(|event| match &event.kind {
        EventKind::Checkpoint(checkpoint) => Some(checkpoint),
        _ => None,
    });
    let latest = (step, moment).max((1, Moment::Before));
    checkpoints.rfind(|checkpoint| (checkpoint.step, checkpoint.moment) <= latest)?.files.as_deref()
}

/// Every stored tree that the log names.
pub fn all_files(events: &[Event]) -> impl Iterator<Item = &str> {
    events.iter().filter_map(|event| match &event.kind {
        EventKind::Checkpoint(checkpoint) => checkpoint.files.as_deref(),
        EventKind::Rewound(rewound) => rewound.from_files.as_deref(),
        _ => None,
    })
}

/// The last event that belongs to a step. Step 0 is the task, as the model first heard it.
pub fn end_of_step(events: &[Event], step: u64) -> Option<EventId> {
    let first_reply = events.iter().position(|event| matches!(event.kind, EventKind::Reply(_)));
    if step == 0 {
        let before = &events[..first_reply.unwrap_or(events.len())];
        let task = before.iter().rfind(|event| matches!(event.kind, EventKind::MessageDelivered { .. }));
        return task.or(before.last()).map(|event| event.id);
    }
    let start = events
        .iter()
        .position(|event| matches!(&event.kind, EventKind::Reply(reply) if reply.step == step))?;
    let is_over = |event: &Event| matches!(event.kind, EventKind::Reply(_) | EventKind::Rewound(_));
    let is_its_own = |event: &&Event| {
        matches!(
            event.kind,
            EventKind::ActionProposed(_)
                | EventKind::ActionStarted { .. }
                | EventKind::ActionResult(_)
                | EventKind::ToolState { .. }
        )
    };
    let own = events[start + 1..].iter().take_while(|event| !is_over(event)).filter(is_its_own);
    Some(own.last().unwrap_or(&events[start]).id)
}
