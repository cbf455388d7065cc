//! A conversation's state, as a fold over its events.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::{
    Action, ActionResult, Approval, Condensation, Content, Decision, Details, Event, EventId, EventKind,
    Exchange, ModelSpec, Origin, Outcome, Reply, RewindParts, RewindTarget, Rewound, Setup, Status, Stop,
    StopReason, ToolResult, Totals, Turn, View, WorkspaceInfo,
};

/// How many finished actions are remembered, to notice repetition.
const RECENT_ATTEMPTS: usize = 512;

/// All that is known about a conversation.
///
/// History is a tree. `totals` folds over every event, and the rest over the active branch: the ancestors of
/// the newest event.
///
/// The fold accepts any sequence of events, so that a log which lost some still opens.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The newest event.
    pub head: Option<EventId>,
    pub totals: Totals,
    pub status: Status,
    pub stop_reason: Option<StopReason>,
    pub workspace: Option<WorkspaceInfo>,
    pub setup: Setup,
    setup_bytes: usize,
    pub model: Option<ModelSpec>,
    pub view: View,
    /// The latest request that the present model counted.
    pub last_request: Option<Measure>,
    pub wants_condensing: bool,
    /// The last step whose results condensing has touched.
    pub condensed_through: u64,
    /// Messages that wait for the results of the current step.
    pub queued: BTreeMap<EventId, Vec<Content>>,
    /// Actions without a result, oldest first.
    pub open_actions: BTreeMap<EventId, OpenAction>,
    /// The questions about those, and about delegates' actions, with the answers so far.
    pub approvals: BTreeMap<EventId, (Approval, Option<Decision>)>,
    /// The latest finished actions since the user spoke or the agent was stuck, oldest first.
    pub recent: VecDeque<Attempt>,
    /// The agent's answer, once it has ended its turn and nothing has been said to it since.
    pub answer: Option<String>,
    /// An answer given from inside a cell, which stands only if the cell ends well.
    answer_in_cell: Option<String>,
    /// Why the latest reply stopped, if nothing has been said to the model since.
    pub last_stop: Option<Stop>,
    /// Nudges since the model last called a tool or heard from the user.
    pub nudges: u32,
    pub edited_files: BTreeSet<String>,
    pub tool_state: BTreeMap<String, Value>,
}

/// An action that has no result yet.
#[derive(Debug, Clone, PartialEq)]
pub struct OpenAction {
    pub action: Action,
    pub started: bool,
}

/// An action, with what is needed to compare its result with another.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub action: Action,
    pub result_hash: u64,
    /// The call failed, or its command did.
    pub failed: bool,
    /// It left a command running.
    pub is_unfinished: bool,
}

/// One request's size by [`State::request_bytes`], and by its provider's count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Measure {
    pub bytes: usize,
    pub tokens: u64,
}

impl State {
    /// Folds a whole log, given in order of id.
    pub fn of(events: &[Event]) -> Self {
        Self::fold(events, |_| true)
    }

    /// The view as it would be had nothing been condensed or replaced.
    pub fn whole_view(events: &[Event]) -> View {
        Self::fold(events, |kind| !matches!(kind, EventKind::Condensed(_) | EventKind::ImageReplaced { .. }))
            .view
    }

    fn fold(events: &[Event], counts: impl Fn(&EventKind) -> bool) -> Self {
        let active = active_branch(events);
        let mut state = Self::default();
        for event in events {
            if active.contains(&event.id) && counts(&event.kind) {
                state.apply(event);
            } else {
                state.totals.count(event);
            }
        }
        state
    }

    /// The approvals that wait for an answer, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = (EventId, &Approval)> {
        self.approvals.iter().filter(|(_, (_, answer))| answer.is_none()).map(|(&id, (asked, _))| (id, asked))
    }

    /// A measure of the next request's size, in which tokens are roughly linear.
    pub fn request_bytes(&self) -> usize {
        self.setup_bytes + self.view.bytes()
    }

    /// Takes in an event that extends the active branch.
    pub fn apply(&mut self, event: &Event) {
        self.totals.count(event);
        self.head = Some(event.id);
        match &event.kind {
            EventKind::WorkspaceOpened(workspace) => self.workspace = Some(workspace.clone()),
            EventKind::Setup(setup) => {
                let tools = serde_json::to_vec(&setup.tools).map_or(0, |json| json.len());
                (self.setup, self.setup_bytes) = (setup.clone(), setup.system_prompt.len() + tools);
            }
            EventKind::ModelSelected { model } => {
                self.last_request.take_if(|_| self.model.as_ref().is_none_or(|old| old.name != model.name));
                self.model = Some(model.clone());
            }
            EventKind::UserMessage { content, .. } => {
                self.queued.insert(event.id, content.clone());
                self.status = self.status.after_message();
            }
            EventKind::MessageBlocked { message, .. } => _ = self.queued.remove(message),
            EventKind::MessageDelivered { message, context } => {
                if let Some(mut content) = self.queued.remove(message) {
                    content.extend(context.iter().cloned());
                    self.start_afresh();
                    self.tell_model(Turn::User(content), Origin::User);
                }
            }
            EventKind::Nudge { text } => {
                self.nudges += 1;
                self.tell_model(Turn::said(text), Origin::Nudge);
            }
            EventKind::ReasoningDropped => self.view.drop_reasoning(),
            EventKind::ImageReplaced { image, text } => self.view.replace_image(image, text),
            EventKind::CondensationRequested => self.wants_condensing = true,
            EventKind::Condensed(condensation) => {
                self.wants_condensing = false;
                let (Condensation::Cleared { through_step, .. }
                | Condensation::Summarised { through_step, .. }) = condensation;
                self.condensed_through = self.condensed_through.max(*through_step);
                self.view.condense(condensation);
            }
            EventKind::Reply(reply) => self.take_reply(reply),
            EventKind::ActionProposed(action) => {
                self.open_actions.insert(event.id, OpenAction { action: action.clone(), started: false });
            }
            EventKind::ApprovalRequested(approval) => {
                self.approvals.insert(event.id, (approval.clone(), None));
            }
            EventKind::ApprovalDecided { request, decision } => {
                if let Some((_, answer @ None)) = self.approvals.get_mut(request) {
                    *answer = Some(decision.clone());
                }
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
                    self.start_afresh();
                }
            }
            // What the user had typed ahead was meant for the future that is now gone.
            EventKind::Rewound(Rewound {
                to: RewindTarget::Step(_),
                parts: RewindParts::Both | RewindParts::History,
                ..
            })
            | EventKind::Forked { .. } => self.queued.clear(),
            EventKind::Created { .. }
            | EventKind::Renamed { .. }
            | EventKind::DelegateSpent { .. }
            | EventKind::Checkpoint(_)
            | EventKind::Rewound(_)
            | EventKind::VerificationStarted { .. }
            | EventKind::Verification(_)
            | EventKind::Choice(_)
            | EventKind::Retry { .. }
            | EventKind::Notice { .. }
            | EventKind::Budget { .. }
            | EventKind::SideCall(_) => {}
        }
    }

    fn start_afresh(&mut self) {
        self.nudges = 0;
        self.recent.clear();
    }

    fn tell_model(&mut self, turn: Turn, origin: Origin) {
        self.view.push(turn, origin, self.totals.last_step + 1);
        (self.answer, self.last_stop) = (None, None);
    }

    fn take_reply(&mut self, reply: &Reply) {
        let calls = reply.calls().count();
        let text = reply.text();
        let is_answer = calls == 0 && reply.stop == Stop::Complete && !text.trim().is_empty();
        self.answer = is_answer.then_some(text);
        (self.last_stop, self.wants_condensing) = (Some(reply.stop), false);
        if calls > 0 {
            self.nudges = 0;
        }
        if let Some(usage) = reply.usage.filter(|usage| usage.input > 0) {
            self.last_request = Some(Measure { bytes: self.request_bytes(), tokens: usage.input });
        }
        let (step, author, blocks) = (reply.step, reply.author.clone(), reply.blocks.clone());
        let exchange = Exchange { step, author, blocks, results: vec![None; calls] };
        self.view.push(Turn::Model(exchange), Origin::Model, step);
    }

    fn take_result(&mut self, result: &ActionResult) {
        let Some(OpenAction { action, .. }) = self.open_actions.remove(&result.action) else { return };
        let is_idle = self.open_actions.is_empty();
        self.approvals.retain(|_, (it, _)| !is_idle && (it.delegate.is_some() || it.action != result.action));
        let told = ToolResult { content: result.content.clone(), is_error: result.outcome != Outcome::Done };
        let is_latest = action.parent.is_none() && self.view.fill(action.step, action.index, told);
        match &result.details {
            Some(Details::Answer { text }) if action.parent.is_some() => {
                self.answer_in_cell = Some(text.clone())
            }
            Some(Details::Answer { text }) if is_latest => self.answer = Some(text.clone()),
            Some(details) => self.edited_files.extend(details.edited_paths().into_iter().map(String::from)),
            None => {}
        }
        if action.parent.is_some() {
            return;
        }
        if let Some(answer) =
            self.answer_in_cell.take().filter(|_| is_latest && result.outcome == Outcome::Done)
        {
            self.answer = Some(answer);
        }
        if self.recent.len() == RECENT_ATTEMPTS {
            self.recent.pop_front();
        }
        // Calls that run in parallel end in any order.
        let place =
            self.recent.partition_point(|it| (it.action.step, it.action.index) < (action.step, action.index));
        self.recent.insert(place, Attempt::of(action, result));
    }
}

impl Attempt {
    fn of(action: Action, result: &ActionResult) -> Self {
        let mut hasher = DefaultHasher::new();
        result.content.hash(&mut hasher);
        let exit_code = match &result.details {
            Some(Details::Command { exit_code, .. }) => *exit_code,
            Some(Details::Tests(run)) => Some(run.exit_code),
            _ => Some(0),
        };
        Self {
            action,
            result_hash: hasher.finish(),
            failed: result.outcome == Outcome::Failed || exit_code.is_some_and(|code| code != 0),
            is_unfinished: exit_code.is_none(),
        }
    }
}

/// The newest event and its ancestors. Where a parent was lost, the event before it stands in.
pub fn active_branch(events: &[Event]) -> HashSet<EventId> {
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
