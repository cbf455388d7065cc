//! Turns a conversation's events and deltas into session updates. No I/O happens here.

mod speech;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentChunk, Notice, NoticeSeverity, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate,
    ToolCall, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use ironhand_sdk::Update;
use ironhand_sdk::events::{
    Action, ActionResult, Approval, Content, Decision, Delta, Details, Event, EventId, EventKind, Level,
    Stop, Subject,
};
use serde_json::{Value, json};

use self::speech::Speech;
use crate::markdown::fenced;
use crate::{calls, permission};

/// How much of a running call's output is shown.
const TAIL_BYTES: usize = 8_000;

pub(crate) struct Narrator {
    /// The workspace, as the editor names it.
    root: PathBuf,
    shows_notices: bool,
    speech: Speech,
    /// The calls that the editor has and that are not over, by the event that began each.
    open: HashMap<EventId, Open>,
    /// Calls that are shown only if they fail or need approval.
    unshown: HashMap<EventId, Action>,
    /// The call that each question is about.
    asked: HashMap<EventId, EventId>,
    check: Option<EventId>,
    last_stop: Option<Stop>,
}

struct Open {
    call: ToolCall,
    output: String,
    has_news: bool,
}

impl Narrator {
    pub(crate) fn new(root: PathBuf, shows_notices: bool) -> Self {
        let (speech, open, unshown, asked) = Default::default();
        Self { root, shows_notices, speech, open, unshown, asked, check: None, last_stop: None }
    }

    pub(crate) fn last_stop(&self) -> Option<Stop> {
        self.last_stop
    }

    pub(crate) fn say(&mut self, text: &str) -> Vec<SessionUpdate> {
        self.speech.paragraph(text)
    }

    /// The history that the model has: none of what was rewound or blocked, nor what mattered only at the time.
    pub(crate) fn replay(&mut self, events: &[Event]) -> Vec<SessionUpdate> {
        let (mut branch, mut wanted) = (Vec::new(), Some(EventId::MAX));
        for event in events.iter().rev() {
            if Some(event.id) <= wanted {
                branch.push(event);
                wanted = event.parent;
            }
        }
        let blocked = branch.iter().filter_map(|event| match event.kind {
            EventKind::MessageBlocked { message, .. } => Some(message),
            _ => None,
        });
        let blocked: HashSet<_> = blocked.collect();
        let tell = |event: &Event| match &event.kind {
            EventKind::UserMessage { content, .. } if !blocked.contains(&event.id) => {
                self.speech.end();
                let text = |part: &Content| match part {
                    Content::Text { text } => text.clone(),
                    _ => "\n[image]".into(),
                };
                content
                    .iter()
                    .map(|part| SessionUpdate::UserMessageChunk(ContentChunk::new(text(part).into())))
                    .collect()
            }
            EventKind::Notice { .. } | EventKind::Retry { .. } | EventKind::Condensed(_) => Vec::new(),
            _ => self.event(event),
        };
        branch.into_iter().rev().flat_map(tell).collect()
    }

    pub(crate) fn update(&mut self, update: &Update) -> Vec<SessionUpdate> {
        match update {
            Update::Event(event) => self.event(event),
            Update::Delta(Delta::Text { text }) => self.speech.words(text),
            Update::Delta(Delta::Reasoning { text }) => self.speech.thoughts(text),
            Update::Delta(Delta::Output { action, text }) => {
                if let Some(Open { output, has_news, .. }) = self.open.get_mut(action) {
                    output.push_str(text);
                    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES)));
                    *has_news = true;
                }
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    /// The output that has come since this was last called.
    pub(crate) fn outputs(&mut self) -> Vec<SessionUpdate> {
        let changed = self.open.iter_mut().filter(|(_, open)| open.has_news).map(|(id, open)| {
            open.has_news = false;
            change(*id, ToolCallUpdateFields::new().content(vec![fenced("", &open.output).into()]))
        });
        changed.collect()
    }

    /// The call that a question is about, with all that the user needs to answer it.
    pub(crate) fn question(&self, request: EventId, approval: &Approval) -> ToolCallUpdate {
        let open = self.asked.get(&request).and_then(|id| self.open.get(id));
        let call = open.map_or_else(|| self.call_of(request, approval), |open| open.call.clone());
        call.status(ToolCallStatus::Pending).content(permission::explain(approval, &self.root)).into()
    }

    fn event(&mut self, event: &Event) -> Vec<SessionUpdate> {
        let running = || ToolCallUpdateFields::new().status(ToolCallStatus::InProgress);
        match &event.kind {
            EventKind::UserMessage { .. } => {
                self.speech.end();
                Vec::new()
            }
            EventKind::Reply(reply) => {
                self.last_stop = Some(reply.stop);
                self.speech.reply(reply)
            }
            EventKind::ActionProposed(action)
                if ["think", "finish", "task_tracker"].contains(&&*action.tool) =>
            {
                self.unshown.insert(event.id, action.clone());
                action.arguments["thought"]
                    .as_str()
                    .map(|thought| self.speech.thought(thought))
                    .unwrap_or_default()
            }
            EventKind::ActionProposed(action) => self.propose(event.id, action),
            EventKind::ActionStarted { action } if self.open.contains_key(action) => {
                vec![change(*action, running())]
            }
            EventKind::ActionResult(result) => self.result(result),
            EventKind::ApprovalRequested(approval) if approval.delegate.is_some() => {
                self.asked.insert(event.id, event.id);
                self.begin(event.id, self.call_of(event.id, approval))
            }
            EventKind::ApprovalRequested(approval) => {
                self.asked.insert(event.id, approval.action);
                self.reveal(approval.action)
            }
            EventKind::ApprovalDecided { request, decision } => {
                let is_approved = matches!(decision, Decision::Approve | Decision::ApproveAlways);
                match self.asked.remove(request) {
                    // What comes of a delegate's action is in its own log.
                    Some(id) if id == *request => {
                        self.end(id, ToolCallUpdateFields::new().status(calls::status(is_approved)))
                    }
                    Some(id) if is_approved && self.open.contains_key(&id) => vec![change(id, running())],
                    _ => Vec::new(),
                }
            }
            EventKind::ToolState { key, value } if key == "task_tracker" => vec![plan(value)],
            EventKind::VerificationStarted { command } => {
                self.check = Some(event.id);
                let call = ToolCall::new(event.id.to_string(), calls::title("Check", command));
                self.begin(event.id, call.kind(ToolKind::Execute).status(ToolCallStatus::InProgress))
            }
            EventKind::Verification(check) => self.end_check(check.passed(), &check.output),
            EventKind::Status { .. } | EventKind::ModelSelected { .. } => {
                self.speech.abandon();
                self.end_check(false, "It was cut short.")
            }
            EventKind::Retry { wait_ms, error, .. } => {
                self.speech.abandon();
                self.notice(Level::Warning, &format!("{error} Retrying in {} s.", wait_ms.div_ceil(1000)))
            }
            EventKind::Condensed(_) => {
                self.notice(Level::Info, "The model's view of earlier steps was condensed.")
            }
            EventKind::Notice { level, text } => self.notice(*level, text),
            _ => Vec::new(),
        }
    }

    fn propose(&mut self, id: EventId, action: &Action) -> Vec<SessionUpdate> {
        self.begin(id, calls::describe(id.to_string(), &action.tool, &action.arguments, &self.root))
    }

    fn reveal(&mut self, id: EventId) -> Vec<SessionUpdate> {
        self.unshown.remove(&id).map(|action| self.propose(id, &action)).unwrap_or_default()
    }

    fn begin(&mut self, id: EventId, call: ToolCall) -> Vec<SessionUpdate> {
        self.speech.end();
        self.open.insert(id, Open { call: call.clone(), output: String::new(), has_news: false });
        vec![SessionUpdate::ToolCall(call)]
    }

    fn end(&mut self, id: EventId, fields: ToolCallUpdateFields) -> Vec<SessionUpdate> {
        Vec::from_iter(self.open.remove(&id).map(|_| change(id, fields)))
    }

    fn end_check(&mut self, passed: bool, output: &str) -> Vec<SessionUpdate> {
        let fields = ToolCallUpdateFields::new()
            .status(calls::status(passed))
            .content(vec![fenced("", output).into()]);
        self.check.take().map(|id| self.end(id, fields)).unwrap_or_default()
    }

    fn result(&mut self, result: &ActionResult) -> Vec<SessionUpdate> {
        let fields = calls::conclude(result, &self.root);
        let mut updates = match fields.status {
            Some(ToolCallStatus::Failed) => self.reveal(result.action),
            _ => Vec::new(),
        };
        self.unshown.remove(&result.action);
        updates.extend(self.end(result.action, fields));
        if let Some(Details::Answer { text }) = &result.details {
            updates.extend(self.speech.answer(text));
        }
        updates
    }

    /// A call for a question whose action is in another log.
    fn call_of(&self, request: EventId, approval: &Approval) -> ToolCall {
        let arguments = match &approval.subject {
            Subject::Command { command } | Subject::OutsideCommand { command, .. } => {
                json!({ "command": command })
            }
            Subject::Code { code } => json!({ "code": code }),
            Subject::Path { path, .. } => json!({ "path": path }),
            Subject::Edit { files } => json!({ "path": files.first().map(|file| &file.path) }),
            Subject::Call { arguments } => arguments.clone(),
            _ => Value::Null,
        };
        let mut call = calls::describe(request.to_string(), &approval.tool, &arguments, &self.root);
        call.title = calls::title("A delegate asks", &call.title);
        call
    }

    pub(crate) fn notice(&mut self, level: Level, text: &str) -> Vec<SessionUpdate> {
        match (self.shows_notices, level) {
            (true, Level::Info) => vec![SessionUpdate::Notice(Notice::new(NoticeSeverity::Info, text))],
            (true, _) => vec![SessionUpdate::Notice(Notice::new(NoticeSeverity::Warning, text))],
            (false, Level::Info) => self.say(text),
            (false, _) => self.say(&format!("**Warning:** {text}")),
        }
    }
}

fn change(id: EventId, fields: ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.to_string(), fields))
}

fn plan(tasks: &Value) -> SessionUpdate {
    let entries = tasks.as_array().into_iter().flatten().map(|task| {
        let status = match task["status"].as_str() {
            Some("done") => PlanEntryStatus::Completed,
            Some("in_progress") => PlanEntryStatus::InProgress,
            _ => PlanEntryStatus::Pending,
        };
        PlanEntry::new(task["title"].as_str().unwrap_or_default(), PlanEntryPriority::Medium, status)
    });
    SessionUpdate::Plan(Plan::new(entries.collect()))
}
