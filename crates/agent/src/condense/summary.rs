//! Summaries: the questions that make one, and the change that puts it into the view.

use ironhand_events::{Block, Condensation, Entry, Origin, Request, State, Turn, keep_both_ends, left_out};

use super::TokenRate;
use crate::prompts::Prompt;
use crate::{PromptError, Prompts, side_request};

/// What a summariser is shown of each argument and result.
const EXCERPT_BYTES: usize = 3_000;
const LONGEST_SUMMARY_BYTES: usize = 12_000;
/// Below this, a piece holds too little to be worth a call.
const SMALLEST_PIECE_BYTES: usize = 600;
const MOST_FILES_LISTED: usize = 100;

/// Reads a span of the view in as many pieces as the summarising model needs, carrying its notes along.
#[derive(Debug)]
pub struct Summariser {
    task: String,
    record: String,
    /// How much of `record` the notes cover.
    read: usize,
    notes: String,
    summary_bytes: usize,
    piece_bytes: usize,
}

impl Summariser {
    /// `room` is the agent's limit in tokens, and `window` that of the model which summarises.
    pub fn new(
        state: &State,
        (after_step, through_step): (u64, u64),
        room: Option<u64>,
        window: Option<u64>,
    ) -> Self {
        let span = state.view.span(after_step, through_step);
        let covered: usize = span.iter().map(|entry| entry.bytes).sum();
        let room = room.map_or(usize::MAX, |tokens| TokenRate::of(state).bytes(tokens) / 8);
        let mut summariser = Self {
            task: state.view.entries().first().map(|task| task.transcript(usize::MAX)).unwrap_or_default(),
            record: span.iter().map(|entry| entry.transcript(EXCERPT_BYTES)).collect(),
            read: 0,
            notes: String::new(),
            summary_bytes: LONGEST_SUMMARY_BYTES.min(room).min(covered.max(2_000) / 2),
            piece_bytes: usize::MAX,
        };
        summariser.fit(window);
        summariser
    }

    /// The next question, or `None` once everything has been read.
    pub fn question(&self, prompts: &Prompts) -> Result<Option<Request>, PromptError> {
        let piece = self.piece();
        if piece.is_empty() {
            return Ok(None);
        }
        let task = keep_both_ends(&self.task, (self.piece_bytes / 4).min(LONGEST_SUMMARY_BYTES), left_out);
        let mut text = format!("<task>\n{task}</task>\n\n");
        if !self.notes.is_empty() {
            text +=
                &format!("<earlier_notes>\n{}\n</earlier_notes>\n\n", self.short_notes(self.piece_bytes / 2));
        }
        text += &format!("<record>\n{piece}</record>\n\nWrite the notes now.");
        // Eight bytes to a word leaves slack for a model that overshoots.
        let system =
            prompts.render(Prompt::Summarise { words: self.summary_bytes.min(self.piece_bytes / 2) / 8 })?;
        Ok(Some(side_request(&system, Turn::said(text))))
    }

    /// Takes the answer to the last question. Returns false if it was empty, and an excerpt stands in.
    pub fn answer(&mut self, notes: &str) -> bool {
        let (piece, has_notes) = (self.piece(), !notes.trim().is_empty());
        let length = piece.len();
        self.notes = if has_notes {
            notes.trim().into()
        } else {
            format!("{}\n{}", self.notes, keep_both_ends(piece, self.summary_bytes / 2, left_out))
        };
        self.read += length;
        has_notes
    }

    /// Makes the questions smaller after an overflow. Returns false if they cannot get any smaller.
    pub fn shrink(&mut self, window: Option<u64>) -> bool {
        let was = self.piece_bytes.min(self.piece().len().max(2 * SMALLEST_PIECE_BYTES));
        self.piece_bytes = was / 2;
        self.fit(window);
        was > SMALLEST_PIECE_BYTES
    }

    pub fn notes(&self) -> String {
        self.short_notes(self.summary_bytes)
    }

    /// A piece takes under half of the window. The prompt, the task, the notes and the reply share the rest.
    fn fit(&mut self, window: Option<u64>) {
        let most = window.map_or(usize::MAX, |tokens| TokenRate::default().bytes(tokens) * 2 / 5);
        self.piece_bytes = self.piece_bytes.min(most).max(SMALLEST_PIECE_BYTES);
    }

    fn short_notes(&self, most: usize) -> String {
        keep_both_ends(self.notes.trim(), most, left_out).into()
    }

    fn piece(&self) -> &str {
        let rest = &self.record[self.read..];
        let piece = &rest[..rest.floor_char_boundary(self.piece_bytes)];
        let last_step =
            piece.rfind("\n[step ").filter(|&at| piece.len() < rest.len() && at > piece.len() / 2);
        last_step.map_or(piece, |at| &piece[..=at])
    }
}

/// Puts `notes` in the place of some steps. `room` is the agent's limit in tokens.
pub fn summary(
    state: &State,
    prompts: &Prompts,
    (after_step, through_step): (u64, u64),
    notes: &str,
    room: Option<u64>,
) -> Result<Condensation, PromptError> {
    let span = state.view.span(after_step, through_step);
    let room = TokenRate::of(state).bytes(room.unwrap_or(u64::MAX).min(100_000));
    let mut left = room / 8;
    let messages = span.iter().rev().filter(|entry| entry.origin == Origin::User);
    let keep_messages =
        messages.map_while(|entry| left.checked_sub(entry.bytes).map(|rest| left = rest)).count();

    let files = state.edited_files.iter().take(MOST_FILES_LISTED.min(room / 1_000));
    let edited_files: Vec<_> = files.map(String::as_str).collect();
    let to_do = state.tool_state.get("task_tracker");
    let text = prompts.render(Prompt::Summary {
        summary: notes,
        through_step,
        edited_files: &edited_files,
        to_do,
    })?;
    let then =
        needs_new_turn(state, span, through_step).then(|| prompts.render(Prompt::GoOn {})).transpose()?;
    Ok(Condensation::summarised((after_step, through_step), keep_messages, text, then))
}

/// Some providers want a run of calls to open with the thinking that began it. Where the summary takes that
/// away, a word in the user's role begins a new run.
fn needs_new_turn(state: &State, span: &[Entry], through_step: u64) -> bool {
    let thinks = |entry: &Entry| {
        let blocks = entry.turn.exchange().map_or(&[][..], |exchange| &exchange.blocks);
        blocks.iter().any(|block| matches!(block, Block::Reasoning { raw: Some(_), .. }))
    };
    let tail = state.view.span(through_step, u64::MAX);
    let is_one_run = tail.iter().all(|entry| entry.origin == Origin::Model);
    state.answer.is_none()
        && is_one_run
        && span.iter().any(thinks)
        && tail.first().is_some_and(|first| !thinks(first))
}
