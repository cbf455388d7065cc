//! Turns a conversation's updates into finished lines for the scrollback, and keeps what is still under way.

mod action;
mod check;

use std::collections::BTreeMap;
use std::time::Duration;

use anstyle::Style;
use ironhand_sdk::events::{
    ActionResult, Approval, Block, Decision, Delta, Details, Event, EventId, EventKind, Level, Reply,
    RewindParts, Status, StopReason, WorkspaceInfo, text_of,
};

use self::action::Open;
pub(crate) use self::action::headline;
use crate::markdown::{self, Stream};
use crate::style::{ACCENT, BAD, CAUTION, FAINT, PLAIN, STRONG};
use crate::text::{Breaks, Line, paragraph};
use crate::words::Exhibit;
use crate::{units, words};

const THOUGHT: Style = FAINT.italic();

#[derive(Default)]
pub(crate) struct Transcript {
    pub width: usize,
    finished: Vec<Line>,
    /// Whether the latest finished line is a note, which the next note joins without a gap.
    ends_on_note: bool,
    /// The latest event that was taken in.
    pub seen: EventId,
    pub workspace: Option<WorkspaceInfo>,
    model: String,
    words: Stream,
    reasoning: Stream,
    has_shown_reasoning: bool,
    /// Messages that the agent has not heard yet.
    pub queued: BTreeMap<EventId, String>,
    open: BTreeMap<EventId, Open>,
    /// The check that is running.
    check: Option<String>,
    /// The latest result that was shown only in part, whole.
    shortened: Option<Vec<Line>>,
    /// The open questions.
    asked: BTreeMap<EventId, Approval>,
}

impl Transcript {
    pub(crate) fn take_finished(&mut self) -> Vec<Line> {
        self.settle(false);
        std::mem::take(&mut self.finished)
    }

    /// Forgets a conversation, and keeps what has yet to be printed.
    pub(crate) fn reset(&mut self) {
        *self = Self { width: self.width, finished: std::mem::take(&mut self.finished), ..Self::default() };
    }

    /// Adds lines after a gap.
    pub(crate) fn block(&mut self, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.finished.extend([Line::default()].into_iter().chain(lines));
            self.ends_on_note = false;
        }
    }

    pub(crate) fn note(&mut self, style: Style, text: &str) {
        self.finished.extend((!std::mem::replace(&mut self.ends_on_note, true)).then(Line::default));
        self.finished.extend(paragraph(&Line::default(), style, text, self.width));
    }

    pub(crate) fn warning(&mut self, text: &str) {
        self.note(CAUTION, &format!("warning: {text}"));
    }

    pub(crate) fn error(&mut self, error: &dyn std::fmt::Display) {
        self.note(BAD, &format!("error: {error}"));
    }

    /// Shows what the user has typed.
    pub(crate) fn said(&mut self, text: &str) {
        self.block(paragraph(&Line::new(ACCENT.bold(), "› "), STRONG, text, self.width));
    }

    pub(crate) fn expand(&mut self) {
        match self.shortened.take() {
            Some(lines) => self.block(lines),
            None => self.note(FAINT, "There is no shortened result left to show."),
        }
    }

    /// Takes in past events, and shows at most the last `most` lines of them, behind `notice` if there were more.
    pub(crate) fn replay(&mut self, events: &[&Event], most: usize, notice: &str) {
        let start = self.finished.len();
        events.iter().for_each(|event| self.event(event));
        let end = self.finished.len().saturating_sub(most).max(start);
        let notice = (end > start && most > 0).then(|| [Line::default(), Line::new(FAINT, notice)]);
        self.finished.splice(start..end, notice.into_iter().flatten());
    }

    pub(crate) fn delta(&mut self, delta: &Delta) {
        match delta {
            Delta::Reasoning { text } => self.reasoning.push(text),
            Delta::Text { text } => {
                // Reasoning is over once the words begin.
                if self.words.source().is_empty() {
                    self.finish_reasoning();
                }
                self.words.push(text);
            }
            Delta::Output { action, text } => {
                self.open.get_mut(action).into_iter().for_each(|it| it.hear(text))
            }
            _ => {}
        }
    }

    pub(crate) fn event(&mut self, event: &Event) {
        self.seen = event.id;
        match &event.kind {
            EventKind::WorkspaceOpened(workspace) => self.enter(workspace),
            EventKind::ModelSelected { model } => {
                self.cut_reply_short();
                let before = std::mem::replace(&mut self.model, model.name.clone());
                if !before.is_empty() && before != model.name {
                    self.note(FAINT, &format!("Model: {}", model.name));
                }
            }
            EventKind::UserMessage { content, .. } => _ = self.queued.insert(event.id, text_of(content)),
            EventKind::MessageDelivered { message, .. } | EventKind::MessageBlocked { message, .. } => {
                self.queued.remove(message).into_iter().for_each(|text| self.said(&text));
            }
            EventKind::Reply(reply) => self.reply(reply),
            EventKind::ActionProposed(action) => {
                let root = self.workspace.as_ref().map_or("", WorkspaceInfo::root);
                self.open.insert(event.id, Open::new(action, root));
            }
            EventKind::ActionStarted { action } => {
                self.open.get_mut(action).into_iter().for_each(Open::start)
            }
            EventKind::ActionResult(result) => self.result(result),
            EventKind::ApprovalRequested(approval) => _ = self.asked.insert(event.id, approval.clone()),
            EventKind::ApprovalDecided { request, decision } => self.decided(*request, decision),
            EventKind::Retry { wait_ms, error, .. } => {
                self.cut_reply_short();
                self.warning(&format!(
                    "{error} Retrying in {}.",
                    units::duration(Duration::from_millis(*wait_ms))
                ));
            }
            EventKind::ReasoningDropped => {
                self.warning("The provider rejected earlier reasoning. Retrying without it.")
            }
            EventKind::Nudge { text } => {
                self.note(FAINT, &format!("To the model: {}", units::clipped(text, 200)))
            }
            EventKind::Notice { level: Level::Info, text } => self.note(FAINT, text),
            EventKind::Notice { text, .. } => self.warning(text),
            EventKind::VerificationStarted { command } => self.check = Some(command.clone()),
            EventKind::Verification(verification) => {
                self.check = None;
                self.block(check::finished(verification, self.width));
            }
            EventKind::Rewound(rewound) if rewound.parts != RewindParts::Files => {
                (self.queued, self.open) = Default::default()
            }
            EventKind::Forked { .. } => self.queued.clear(),
            EventKind::Status { status, reason, detail } if *status != Status::Running => {
                self.stopped(*status, *reason, detail.as_deref())
            }
            _ => {}
        }
        words::milestone(&event.kind).into_iter().for_each(|(style, text)| self.note(style, &text));
    }

    /// What is being written and run, each part after a gap.
    pub(crate) fn live(&self, most_output: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        for (stream, style) in [(&self.reasoning, THOUGHT), (&self.words, PLAIN)] {
            let rest = stream.rest(style, self.width, true);
            rows.extend((!rest.is_empty() && !stream.has_begun()).then(Line::default));
            rows.extend(rest.iter().flat_map(|line| line.wrap(self.width, Breaks::Anywhere)));
        }
        let running: Vec<_> = self.open.values().filter(|open| open.is_running()).collect();
        for open in &running {
            rows.push(Line::default());
            rows.extend(open.live(self.width, (most_output / running.len()).max(1)));
        }
        rows.extend(self.check.iter().flat_map(|command| [Line::default(), check::heading(command, FAINT)]));
        rows
    }

    /// Moves what can no longer change from the streams to the finished lines.
    fn settle(&mut self, is_over: bool) {
        for (stream, style) in [(&mut self.reasoning, THOUGHT), (&mut self.words, PLAIN)] {
            let has_begun = stream.has_begun();
            let lines = match is_over {
                true => std::mem::take(stream).rest(style, self.width, false),
                false => stream.take_settled(style, self.width),
            };
            self.ends_on_note &= lines.is_empty();
            self.finished
                .extend((!has_begun && !lines.is_empty()).then(Line::default).into_iter().chain(lines));
        }
    }

    fn finish_reasoning(&mut self) {
        self.has_shown_reasoning |= !self.reasoning.source().is_empty();
        self.settle(true);
    }

    /// What was streamed stays on the screen, although no event will hold it.
    fn cut_reply_short(&mut self) {
        self.settle(true);
        self.has_shown_reasoning = false;
    }

    /// Shows whatever part of the reply has not been streamed. If deltas were lost, that is all of it.
    fn reply(&mut self, reply: &Reply) {
        let thoughts = reply.blocks.iter().filter_map(|block| match block {
            Block::Reasoning { text, .. } if !self.has_shown_reasoning => Some(text.as_str()),
            _ => None,
        });
        for (stream, whole) in [(&mut self.reasoning, thoughts.collect()), (&mut self.words, reply.text())] {
            stream.complete(whole);
        }
        self.cut_reply_short();
    }

    fn result(&mut self, result: &ActionResult) {
        let Some(open) = self.open.remove(&result.action) else { return };
        if let Some(Details::Answer { text }) = &result.details {
            return self.block(markdown::render(text, PLAIN, self.width));
        }
        if let Some(cell) = open.parent().and_then(|parent| self.open.get_mut(&parent)) {
            return cell.adopt(&open, result, self.width);
        }
        let (brief, whole) =
            (open.finished(result, self.width, false), open.finished(result, self.width, true));
        if whole != brief {
            self.shortened = Some(whole);
        }
        self.block(brief);
    }

    /// A decision is shown with its action's result. A delegate's results are not shown, so it gets a line.
    fn decided(&mut self, request: EventId, decision: &Decision) {
        let Some(Approval { action, delegate, subject, .. }) = self.asked.remove(&request) else { return };
        let Some(delegate) = delegate else {
            return self.open.get_mut(&action).into_iter().for_each(|open| open.decided(decision));
        };
        let names = words::exhibits(&subject).into_iter().map(|exhibit| match exhibit {
            Exhibit::Text(name) | Exhibit::Diff { path: name, .. } => name.replace('\n', " "),
        });
        let (what, (style, text)) =
            (units::clipped(&names.collect::<Vec<_>>().join(", "), 60), words::decision(decision));
        self.note(style, &format!("Delegate {} asked about `{what}`. {text}", units::short_id(&delegate)));
    }

    fn enter(&mut self, workspace: &WorkspaceInfo) {
        let before = self.workspace.replace(workspace.clone());
        if before.as_ref().is_none_or(|before| words::place(before) != words::place(workspace)) {
            self.note(FAINT, &format!("Working in {}", words::place(workspace)));
        }
        if workspace.read_only != before.is_some_and(|before| before.read_only) {
            self.note(CAUTION, words::plan_mode(workspace.read_only));
        }
    }

    fn stopped(&mut self, status: Status, reason: Option<StopReason>, detail: Option<&str>) {
        self.cut_reply_short();
        self.check = None;
        match (status, reason, detail) {
            (_, Some(StopReason::Crashed), _) => {
                self.warning("The previous run ended without warning. Everything that it recorded is kept.")
            }
            (_, Some(StopReason::Interrupted), _) => self.note(CAUTION, "Interrupted."),
            (Status::Error, _, Some(detail)) => self.error(&detail),
            (Status::Idle, ..) | (.., None) => {}
            (.., Some(detail)) => self.note(CAUTION, detail),
        }
    }
}
