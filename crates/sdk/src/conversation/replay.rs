//! Runs a recorded conversation's actions again, with no model.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ironhand_agent::DELEGATING_TOOL;
use ironhand_events::{
    Action, ActionResult, Block, Content, Event, EventId, EventKind, Reply, State, Status, StopReason,
    active_branch,
};
use ironhand_llm::provider::{Deltas, ErrorKind, Failure, Provider, Request};
use ironhand_workspace::protocol::tree::replace_path;

use super::desk::Audience;
use super::fork::replace_text;
use super::journal::status;
use super::local::already_running;
use super::runner::{Controls, Runner};
use super::{Builder, Conversation, Extent, Local};
use crate::{Recording, Result, async_trait, log, tool};

/// The name that stands where a model's would.
const MODEL: &str = "replay";

/// A new conversation that repeats a recorded one. [`Builder::replay`] makes it.
pub struct Replay {
    local: Local,
    conversation: Conversation,
    cues: Vec<Cue>,
}

/// An action whose result is not the recorded one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The action, as it was run again.
    pub action: Action,
    /// What the recording has, with the present workspace's path in place of its own.
    pub recorded: String,
    /// What came of it now.
    pub replayed: String,
}

enum Cue {
    Message(Vec<Content>),
    /// Each action has the result to expect, unless it never ran.
    Step(Reply, Vec<(Action, Option<String>)>),
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct AnyTask {
    #[expect(dead_code, reason = "a cell may pass it by position")]
    prompt: String,
}

struct Nobody;

#[async_trait]
impl Provider for Nobody {
    async fn reply(&self, _: Request, _: Deltas<'_>) -> Result<Reply, Failure> {
        Err(Failure::new(ErrorKind::NotFound, "a replay has no model; resume it with one"))
    }
}

impl Builder {
    /// Starts a sandbox in which to run the actions of a recording's present history again. No model is needed.
    pub async fn replay(mut self, recording: &Recording) -> Result<Replay> {
        let mut config = self.settings()?;
        config.require_local("a replay")?;
        config.forget(&["fallback", "roles", "max_cost", "verify", "llm"]);
        // A delegate's actions are in a log of its own, and it would need a model.
        let pass_over = async |_: AnyTask, _| Ok("Not run: a replay does not repeat the work of delegates.");
        self.stand_in_for_delegates = Some(Arc::new(tool(DELEGATING_TOOL, "", pass_over)));
        self.audience = Audience::Nobody;
        let builder = self.config(config).provider(MODEL, Nobody).model(MODEL);
        let local = builder.clone().start_here(builder.settings()?).await?;
        let root = |state: &State| state.workspace.as_ref().map(|workspace| workspace.root().to_owned());
        let cues = cues(&recording.events, &root(&local.state()).unwrap_or_default());
        Ok(Replay { conversation: local.clone().into(), local, cues })
    }
}

impl Replay {
    /// The new conversation, to follow, interrupt and close. It has checkpoints like any other.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// Runs the actions, and says where results differ. After an interrupt the conversation is paused.
    pub async fn run(self) -> Result<Vec<Difference>> {
        let work = async |mut runner: tokio::sync::OwnedMappedMutexGuard<_, Runner>, controls| {
            runner.replay(self.cues, controls).await
        };
        self.local.with_runner(Extent::Whole, work).await.ok_or_else(already_running)?
    }
}

impl Runner {
    async fn replay(&mut self, cues: Vec<Cue>, controls: Controls) -> Result<Vec<Difference>> {
        self.begin(&controls).await?;
        let mut expected = HashMap::new();
        for cue in cues.into_iter().take_while(|_| !controls.interrupt.is_cancelled()) {
            match cue {
                Cue::Message(content) => {
                    let message =
                        self.journal.append([EventKind::UserMessage { content, key: None }]).await?;
                    self.journal
                        .append([EventKind::MessageDelivered { message, context: Vec::new() }])
                        .await?;
                }
                Cue::Step(reply, actions) => {
                    expected.extend(
                        actions.iter().filter_map(|(action, result)| {
                            Some(((action.step, action.index), result.clone()?))
                        }),
                    );
                    self.dispatch(reply, actions.into_iter().map(|(action, _)| action).collect()).await?;
                    self.act(&controls.interrupt).await?;
                }
            }
        }
        self.site.checkpoints.settle(&controls.interrupt).await?;
        let end = match controls.interrupt.is_cancelled() {
            true => status(Status::Paused, Some(StopReason::Interrupted), None),
            false => status(Status::Finished, None, None),
        };
        self.journal.append([end]).await?;

        let events = log::load(self.journal.store(), self.journal.id(), 0).await?.events;
        let results = results(&events);
        let differences = events.iter().filter_map(|event| {
            let EventKind::ActionProposed(action @ Action { parent: None, .. }) = &event.kind else {
                return None;
            };
            let (recorded, replayed) =
                (expected.remove(&(action.step, action.index))?, results.get(&event.id)?.text());
            (recorded != replayed).then(|| Difference { action: action.clone(), recorded, replayed })
        });
        Ok(differences.collect())
    }
}

/// The results of the actions that were started.
fn results<'a>(events: impl IntoIterator<Item = &'a Event>) -> HashMap<EventId, &'a ActionResult> {
    let (mut results, mut started) = (HashMap::new(), HashSet::new());
    for event in events {
        match &event.kind {
            EventKind::ActionStarted { action } => _ = started.insert(*action),
            EventKind::ActionResult(result) if started.contains(&result.action) => {
                _ = results.insert(result.action, result)
            }
            _ => {}
        }
    }
    results
}

fn cues(events: &[Event], root: &str) -> Vec<Cue> {
    let active = active_branch(events);
    let events: Vec<_> = events.iter().filter(|event| active.contains(&event.id)).collect();
    let results = results(events.iter().copied());
    let (mut cues, mut messages, mut old_root, mut step) = (Vec::new(), HashMap::new(), root, 0);
    for event in events {
        match (&event.kind, cues.last_mut()) {
            (EventKind::WorkspaceOpened(workspace), _) if workspace.root().len() > 1 => {
                old_root = workspace.root()
            }
            (EventKind::UserMessage { content, .. }, _) => _ = messages.insert(event.id, content),
            (EventKind::MessageDelivered { message, .. }, _) => {
                cues.extend(messages.remove(message).cloned().map(Cue::Message))
            }
            (EventKind::Reply(recorded), _) => {
                let mut reply = Reply::new(recorded.blocks.clone(), recorded.stop, None);
                reply.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
                step += 1;
                (reply.step, reply.author, reply.cost) = (step, MODEL.into(), Some(0.0));
                cues.push(Cue::Step(reply, Vec::new()));
            }
            (EventKind::ActionProposed(recorded), Some(Cue::Step(_, actions)))
                if recorded.parent.is_none() =>
            {
                let mut action = Action::new(
                    step,
                    recorded.index,
                    &recorded.tool,
                    replace_text(&recorded.arguments, old_root, root),
                );
                let result =
                    results.get(&event.id).map(|result| replace_path(&result.text(), old_root, root));
                action.invalid = result.is_none().then(|| "Not run, as in the recording.".into());
                actions.push((action, result));
            }
            _ => {}
        }
    }
    cues
}
