//! A conversation's steps in outline, for a timeline and a chart that need not read every event.

use std::collections::HashMap;

use ironhand_sdk::events::{Action, Event, EventId, EventKind, Moment, Usage};
use ironhand_sdk::hosting::active_branch;
use schemars::JsonSchema;
use serde::Serialize;

use super::settings::List;
use crate::http::Json;
use crate::hub::Seen;
use crate::problem::Result;

const SUBJECT_LENGTH: usize = 100;
/// The arguments that say best what a call is about, in that order.
const SUBJECTS: [&str; 9] =
    ["pattern", "path", "command", "code", "url", "description", "prompt", "message", "thought"];

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Step {
    step: u64,
    /// Its reply. The rest of its events follow that.
    event: EventId,
    /// False if a rewind has left it behind. It can still be gone back to.
    is_active: bool,
    /// The first that it called.
    tool: Option<String>,
    /// The start of that call's main argument, or else of its words.
    subject: String,
    changed_files: bool,
    /// Whether the model's view was made smaller just before it.
    condensed: bool,
    usage: Option<Usage>,
    /// US dollars for its reply, if the price is known.
    cost: Option<f64>,
    /// And for its delegates, and for summaries and other side calls until the next step.
    other_cost: f64,
}

pub(super) async fn list_steps(Seen { hosted, .. }: Seen) -> Result<Json<List<Step>>> {
    let transcript = hosted.hub.host.history().transcript(&hosted.summary().await?).await?;
    Ok(Json(List { items: outline(&transcript.events) }))
}

fn outline(events: &[Event]) -> Vec<Step> {
    let (active, mut steps) = (active_branch(events), Vec::<Step>::new());
    let (mut next, mut delegates) = (Step::default(), HashMap::new());
    for event in events {
        match &event.kind {
            EventKind::Reply(reply) => steps.push(Step {
                step: reply.step,
                event: event.id,
                is_active: active.contains(&event.id),
                subject: start_of(&reply.text()),
                usage: reply.usage,
                cost: reply.cost,
                ..std::mem::take(&mut next)
            }),
            EventKind::ActionProposed(action) => {
                if let Some(step) = numbered(&mut steps, action.step).filter(|step| step.tool.is_none()) {
                    (step.tool, step.subject) = (Some(action.tool.clone()), subject_of(action));
                }
            }
            EventKind::Checkpoint(checkpoint) if checkpoint.moment == Moment::After => {
                numbered(&mut steps, checkpoint.step)
                    .into_iter()
                    .for_each(|step| step.changed_files = checkpoint.files.is_some());
            }
            EventKind::Condensed(_) => next.condensed = true,
            EventKind::SideCall(call) => {
                steps.last_mut().unwrap_or(&mut next).other_cost += call.cost.unwrap_or_default()
            }
            EventKind::DelegateSpent { conversation, spent } => {
                let so_far: f64 = spent.values().map(|spent| spent.known_cost).sum();
                steps.last_mut().unwrap_or(&mut next).other_cost +=
                    so_far - delegates.insert(conversation, so_far).unwrap_or_default();
            }
            _ => {}
        }
    }
    steps
}

fn numbered(steps: &mut [Step], number: u64) -> Option<&mut Step> {
    steps.iter_mut().rev().find(|step| step.step == number)
}

fn subject_of(action: &Action) -> String {
    start_of(SUBJECTS.iter().find_map(|name| action.arguments[name].as_str()).unwrap_or_default())
}

fn start_of(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().chars().take(SUBJECT_LENGTH).collect()
}
