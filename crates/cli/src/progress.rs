//! Tells a conversation as it happens, or afterwards.

mod actions;
mod milestones;
mod output;

use std::collections::HashMap;
use std::time::Duration;

use ironhand_sdk::Update;
use ironhand_sdk::events::{
    Action, ActionResult, Block, Delta, Details, Event, EventId, EventKind, Level, Reply, Status, StopReason,
    WorkspaceInfo, text_of,
};
pub(crate) use ironhand_tui::style::diff_style;
use ironhand_tui::words;
pub(crate) use ironhand_tui::words::rewind as describe_rewind;

use self::output::LiveOutput;
use crate::screen::{BAD, CAUTION, FAINT, PLAIN, STRONG, Screen};
use crate::units;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// The two ends of long output, and nothing of the files that were read.
    Brief,
    Full,
}

pub(crate) struct Progress {
    screen: Screen,
    detail: Detail,
    id: String,
    workspace: Option<WorkspaceInfo>,
    model: String,
    /// Actions that have not been shown yet.
    proposed: HashMap<EventId, Action>,
    outputs: HashMap<EventId, LiveOutput>,
    /// The action whose heading is the latest on the screen.
    introduced: Option<EventId>,
    /// What has been shown of the reply under way.
    words: String,
    reasoning: String,
    ends_on_words: bool,
    /// The step whose number is still to be shown, beside its first action.
    unnumbered_step: Option<u64>,
}

impl Progress {
    pub(crate) fn new(screen: Screen, detail: Detail, id: &str) -> Self {
        let (workspace, model, proposed, outputs, words, reasoning) = Default::default();
        Self {
            screen,
            detail,
            id: units::short_id(id).into(),
            workspace,
            model,
            proposed,
            outputs,
            introduced: None,
            words,
            reasoning,
            ends_on_words: false,
            unnumbered_step: None,
        }
    }

    /// Takes in actions that were proposed before the first event that this will see.
    pub(crate) fn expect(&mut self, actions: Vec<(EventId, Action)>) {
        self.proposed.extend(actions);
    }

    /// `with_messages` also shows the task and the answer.
    pub(crate) fn update(&mut self, update: &Update, with_messages: bool) {
        match update {
            Update::Event(event) if with_messages => self.past_event(event),
            Update::Event(event) => self.event(event),
            Update::Delta(delta) => self.delta(delta),
            _ => {}
        }
    }

    fn delta(&mut self, delta: &Delta) {
        match delta {
            Delta::Text { text } => stream(&mut self.screen, PLAIN, &mut self.words, text),
            Delta::Reasoning { text } => stream(&mut self.screen, FAINT.italic(), &mut self.reasoning, text),
            // What a call inside a cell prints is the cell's business.
            Delta::Output { action, text }
                if self.proposed.get(action).is_none_or(|it| it.parent.is_none()) =>
            {
                self.outputs.entry(*action).or_default().push(&mut self.screen, text);
            }
            _ => {}
        }
    }

    fn event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::WorkspaceOpened(workspace) => self.workspace(workspace),
            EventKind::ModelSelected { model } if model.name != self.model => {
                (self.model, self.words, self.reasoning) = (model.name.clone(), String::new(), String::new());
                self.screen.line(FAINT, &format!("Model: {}", model.name));
            }
            EventKind::Reply(reply) => self.reply(reply),
            EventKind::ActionProposed(action) => _ = self.proposed.insert(event.id, action.clone()),
            EventKind::ActionStarted { action }
                if !self.proposed.get(action).is_some_and(actions::is_quick_read) =>
            {
                self.introduce(*action)
            }
            EventKind::ActionResult(result) => self.result(result),
            EventKind::Retry { wait_ms, error, .. } => {
                (self.words, self.reasoning) = Default::default();
                self.screen.warning(&format!(
                    "{error} Retrying in {}.",
                    units::duration(Duration::from_millis(*wait_ms))
                ));
            }
            EventKind::ReasoningDropped => {
                self.screen.warning("The provider rejected earlier reasoning. Retrying without it.")
            }
            EventKind::Nudge { text } => {
                let shown = text.lines().next().filter(|_| self.detail == Detail::Brief).unwrap_or(text);
                self.screen.line(CAUTION, &format!("To the model: {shown}"));
            }
            EventKind::Notice { level: Level::Info, text } => self.screen.line(FAINT, text),
            EventKind::Notice { text, .. } => self.screen.warning(text),
            EventKind::Status { reason: Some(StopReason::Crashed), .. } => {
                self.screen
                    .warning("The previous run ended without warning. Everything that it recorded is kept.");
            }
            other => milestones::print(&mut self.screen, other, self.detail),
        }
    }

    /// Also shows what a live run leaves to its caller: the task, the answer and why it stopped.
    pub(crate) fn past_event(&mut self, event: &Event) {
        self.event(event);
        let (style, text) = match &event.kind {
            EventKind::UserMessage { content, .. } => {
                (STRONG, format!("> {}", text_of(content).replace('\n', "\n> ")))
            }
            EventKind::ActionResult(ActionResult { details: Some(Details::Answer { text }), .. }) => {
                (PLAIN, text.clone())
            }
            EventKind::Status { status: Status::Error, detail: Some(detail), .. } => {
                (BAD, format!("error: {detail}"))
            }
            EventKind::Status { detail: Some(detail), .. } => (CAUTION, detail.clone()),
            EventKind::Status { reason: Some(StopReason::Interrupted), .. } => {
                (CAUTION, "Interrupted.".into())
            }
            _ => return,
        };
        self.screen.end_paragraph();
        self.screen.line(style, &text);
    }

    /// Whether the last reply was words alone, which then are the answer.
    pub(crate) fn ends_on_words(&self) -> bool {
        self.ends_on_words
    }

    pub(crate) fn into_screen(self) -> Screen {
        self.screen
    }

    fn workspace(&mut self, workspace: &WorkspaceInfo) {
        let before = self.workspace.replace(workspace.clone());
        let was_planning = before.as_ref().is_some_and(|before| before.read_only);
        if before.is_none_or(|before| words::place(&before) != words::place(workspace)) {
            self.screen.end_paragraph();
            self.screen.line(FAINT, &format!("Conversation {} in {}", self.id, words::place(workspace)));
        }
        if workspace.read_only != was_planning {
            self.screen.line(CAUTION, words::plan_mode(workspace.read_only));
        }
    }

    /// Shows whatever part of the reply has not been streamed.
    fn reply(&mut self, reply: &Reply) {
        let thoughts = reply.blocks.iter().filter_map(|block| match block {
            Block::Reasoning { text, .. } => Some(text.as_str()),
            _ => None,
        });
        let parts = [
            (FAINT.italic(), thoughts.collect(), &mut self.reasoning),
            (PLAIN, reply.text(), &mut self.words),
        ];
        for (style, whole, shown) in parts {
            let rest = whole.strip_prefix(shown.as_str()).unwrap_or_else(|| {
                shown.clear();
                &whole
            });
            stream(&mut self.screen, style, shown, rest);
            shown.clear();
        }
        self.screen.end_line();
        self.unnumbered_step = Some(reply.step);
        self.ends_on_words = reply.calls().next().is_none();
    }

    fn introduce(&mut self, id: EventId) {
        let Some(action) = self.proposed.get(&id) else { return };
        let directory = self.workspace.as_ref().map_or("", WorkspaceInfo::root);
        actions::introduce(&mut self.screen, action, &mut self.unnumbered_step, directory);
        self.introduced = action.parent.or(Some(id));
    }

    /// Calls that run together end in any order, so a result may need its heading again.
    fn result(&mut self, result: &ActionResult) {
        let lacks_heading = self.proposed.get(&result.action).is_some_and(|action| match action.parent {
            Some(_) => actions::never_started(action, result),
            None => self.introduced != Some(result.action),
        });
        if lacks_heading {
            self.introduce(result.action);
        }
        let (action, output) = (self.proposed.remove(&result.action), self.outputs.remove(&result.action));
        actions::conclude(&mut self.screen, action.as_ref(), result, output.unwrap_or_default(), self.detail);
    }
}

/// Shows more of a text, which gets a paragraph of its own once it has something in it.
fn stream(screen: &mut Screen, style: anstyle::Style, shown: &mut String, more: &str) {
    if !shown.trim_start().is_empty() {
        screen.write(style, more);
    } else if !more.trim_start().is_empty() {
        screen.end_paragraph();
        screen.write(style, more.trim_start());
    }
    shown.push_str(more);
}
