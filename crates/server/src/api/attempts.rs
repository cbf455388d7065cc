//! Several attempts at one task, side by side.

use ironhand_sdk::events::{Choice, Event, EventKind, Verification};
use ironhand_sdk::wire::Snapshot;
use schemars::JsonSchema;
use serde::Serialize;

use crate::http::{Found, Json};
use crate::hub::{Caller, Delivery, Hosted, Seen, Stage};
use crate::problem::Result;

/// How far back from a log's end its check and its choice are looked for.
const TAIL: u64 = 500;

#[derive(Serialize, JsonSchema)]
pub(super) struct Attempts {
    /// Empty unless the conversation is one of several. One that has been applied has no `copy_of`.
    items: Vec<Attempt>,
    /// Whether one is yet to be chosen and applied.
    is_open: bool,
    choice: Option<Choice>,
    /// What kept the winner, or part of it, from being applied.
    problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Attempt {
    conversation: Snapshot,
    /// Its latest check.
    verification: Option<Verification>,
}

pub(super) async fn list_attempts(caller: Caller, Seen { hosted, .. }: Seen) -> Result<Json<Attempts>> {
    let contest = hosted.contest().await?;
    // Those of the command line are known only by their choice, which a fork has copied.
    let choice = latest(&hosted, |kind| match kind {
        EventKind::Choice(choice) if choice.attempts.contains(&hosted.id) => Some(choice),
        _ => None,
    });
    let choice = choice.await?;
    let (ids, stage) = match contest {
        Some(contest) => (contest.attempts, contest.stage),
        None => (choice.iter().flat_map(|choice| choice.attempts.clone()).collect(), Stage::Over(Vec::new())),
    };
    let (mut items, mut is_cut_short) = (Vec::new(), false);
    for attempt in hosted.hub.find_all(&ids).await? {
        // Each attempt is shared by itself.
        if hosted.hub.find_for(&caller, &attempt.id).await.is_err() {
            continue;
        }
        let verification = latest(&attempt, |kind| match kind {
            EventKind::Verification(verification) => Some(verification),
            _ => None,
        });
        let conversation = attempt.snapshot().await?;
        is_cut_short |= conversation.summary.copy_of.is_none()
            && attempt.look(|state| state.totals.unfinished_rewind.is_some()).await?;
        items.push(Attempt { verification: verification.await?, conversation });
    }
    let (is_open, mut problems) = match stage {
        Stage::Over(problems) => (false, problems),
        Stage::Open | Stage::Won(_) => (true, Vec::new()),
    };
    if is_cut_short && !is_open {
        problems.push("Applying it was cut short, so the files are half way. Rewind it to its last step to complete that, or undo it.".into());
    }
    Ok(Json(Attempts { items, is_open, choice, problems }))
}

pub(super) async fn apply_attempt(Found(hosted): Found) -> Result<Json<Delivery>> {
    hosted.apply().await.map(Json)
}

async fn latest<T>(hosted: &Hosted, pick: impl Fn(EventKind) -> Option<T>) -> Result<Option<T>> {
    let after = hosted.summary().await?.last_event.saturating_sub(TAIL);
    let (events, _) = hosted.hub.host.events(&hosted.id, after, TAIL as usize).await?;
    Ok(events.into_iter().rev().find_map(|Event { kind, .. }| pick(kind)))
}
