//! A conversation's state, as a fold over its events.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::{
    Action, ActionResult, Block, Content, Details, Event, EventId, EventKind, Exchange, ModelSpec, Outcome,
    Reply, Setup, Status, Stop, StopReason, ToolResult, Turn, Usage, WorkspaceInfo,
};

/// All that is known about a conversation.
///
/// History is a tree. `last_step` and `usage` fold over every event, because numbers are never reused and
/// tokens are never refunded. The rest folds over the active branch: the ancestors of the newest event.
///
/// The fold accepts any sequence of events, so that a log which lost some still opens.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The newest event.
    pub head: Option<EventId>,
    pub last_step: u64,
    pub usage: Usage,
    pub status: Status,
    pub stop_reason: Option<StopReason>,
    pub workspace: Option<WorkspaceInfo>,
    pub setup: Setup,
    pub model: Option<ModelSpec>,
    /// What the model sees.
    pub view: Vec<Arc<Turn>>,
    /// Messages that wait for the results of the current step.
    pub queued: BTreeMap<EventId, Vec<Content>>,
    /// Actions without a result, oldest first.
    pub open_actions: BTreeMap<EventId, OpenAction>,
    /// The agent's answer, once it has ended its turn and nothing has been said to it since.
    pub answer: Option<String>,
    /// Why the latest reply stopped, if nothing has been said to the model since.
    pub last_stop: Option<Stop>,
    /// Nudges since the model last called a tool or heard from the user.
    pub nudges: u32,
    pub tool_state: BTreeMap<String, Value>,
}

/// An action that has no result yet.
#[derive(Debug, Clone, PartialEq)]
pub struct OpenAction {
    pub action: Action,
    pub started: bool,
}

impl State {
    /// Folds a whole log, given in order of id.
    pub fn of(events: &[Event]) -> Self {
        let active = active_branch(events);
        let mut state = Self::default();
        for event in events {
            if active.contains(&event.id) {
                state.apply(event);
            } else {
                state.count(event);
            }
        }
        state
    }

    /// Takes in an event that extends the active branch.
    pub fn apply(&mut self, event: &Event) {
        self.count(event);
        self.head = Some(event.id);
        match &event.kind {
            EventKind::WorkspaceOpened(workspace) => self.workspace = Some(workspace.clone()),
            EventKind::Setup(setup) => self.setup = setup.clone(),
            EventKind::ModelSelected { model } => self.model = Some(model.clone()),
            EventKind::UserMessage { content } => {
                self.queued.insert(event.id, content.clone());
                self.status = self.status.after_message();
            }
            EventKind::MessageDelivered { message } => {
                if let Some(content) = self.queued.remove(message) {
                    self.nudges = 0;
                    self.tell_model(content);
                }
            }
            EventKind::Nudge { text } => {
                self.nudges += 1;
                self.tell_model(vec![Content::text(text)]);
            }
            EventKind::ReasoningDropped => self.drop_reasoning(),
            EventKind::Reply(reply) => self.take_reply(reply),
            EventKind::ActionProposed(action) => {
                self.open_actions.insert(event.id, OpenAction { action: action.clone(), started: false });
            }
            EventKind::ActionStarted { action } => {
                if let Some(open) = self.open_actions.get_mut(action) {
                    open.started = true;
                }
            }
            EventKind::ActionResult(result) => self.take_result(result),
            EventKind::ToolState { key, value: Value::Null } => {
                self.tool_state.remove(key);
            }
            EventKind::ToolState { key, value } => {
                self.tool_state.insert(key.clone(), value.clone());
            }
            EventKind::Status { status, reason, .. } => {
                (self.status, self.stop_reason) = (*status, *reason);
                if *status == Status::Stuck {
                    self.nudges = 0;
                }
            }
            EventKind::Created { .. } | EventKind::Retry { .. } | EventKind::Notice { .. } => {}
        }
    }

    fn count(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Reply(reply) => {
                self.last_step = self.last_step.max(reply.step);
                self.usage += reply.usage.unwrap_or_default();
            }
            // Keeps the number taken even if the reply itself was lost.
            EventKind::ActionProposed(action) => self.last_step = self.last_step.max(action.step),
            _ => {}
        }
    }

    fn tell_model(&mut self, content: Vec<Content>) {
        self.view.push(Arc::new(Turn::User(content)));
        (self.answer, self.last_stop) = (None, None);
    }

    fn take_reply(&mut self, reply: &Reply) {
        let calls = reply.calls().count();
        let text = reply.text();
        let is_answer = calls == 0 && reply.stop == Stop::Complete && !text.trim().is_empty();
        self.answer = is_answer.then_some(text);
        self.last_stop = Some(reply.stop);
        if calls > 0 {
            self.nudges = 0;
        }
        self.view.push(Arc::new(Turn::Model(Exchange {
            step: reply.step,
            author: reply.author.clone(),
            blocks: reply.blocks.clone(),
            results: vec![None; calls],
        })));
    }

    fn take_result(&mut self, result: &ActionResult) {
        let Some(OpenAction { action, .. }) = self.open_actions.remove(&result.action) else { return };
        let is_its_step = |turn: &Turn| matches!(turn, Turn::Model(exchange) if exchange.step == action.step);
        let Some(position) = self.view.iter().rposition(|turn| is_its_step(turn)) else { return };
        if let Turn::Model(exchange) = Arc::make_mut(&mut self.view[position])
            && let Some(slot) = exchange.results.get_mut(action.index)
        {
            let is_error = result.outcome != Outcome::Done;
            *slot = Some(ToolResult { content: result.content.clone(), is_error });
        }
        if let Some(Details::Answer { text }) = &result.details
            && position + 1 == self.view.len()
        {
            self.answer = Some(text.clone());
        }
    }

    fn drop_reasoning(&mut self) {
        for turn in &mut self.view {
            let Turn::Model(exchange) = Arc::make_mut(turn) else { continue };
            exchange.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
            for block in &mut exchange.blocks {
                match block {
                    Block::Text { raw, .. } | Block::Reasoning { raw, .. } => *raw = None,
                    Block::ToolCall(call) => call.raw = None,
                }
            }
        }
    }
}

/// The newest event and its ancestors. Where a parent was lost, the event before it stands in.
fn active_branch(events: &[Event]) -> HashSet<EventId> {
    let mut branch = HashSet::new();
    let mut wanted = EventId::MAX;
    for event in events.iter().rev() {
        if event.id <= wanted {
            branch.insert(event.id);
            let Some(parent) = event.parent else { break };
            wanted = parent;
        }
    }
    branch
}
