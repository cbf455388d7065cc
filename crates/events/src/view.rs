//! What the model sees of the history, and the ways in which that is made smaller.

mod transcript;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BlobId, Block, Content, Exchange, ToolResult, Turn, keep_both_ends};

/// What the framing of one message or call adds to its text.
const FRAMING_BYTES: usize = 24;
/// As much text as would take the tokens of a typical image.
const IMAGE_BYTES: usize = 6_000;
/// With less room than this, a cleared result keeps only its end, where the outcome is.
const BYTES_FOR_BOTH_ENDS: usize = 400;

/// The turns of the active branch, oldest first, as far as condensing has left them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct View {
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub turn: Arc<Turn>,
    pub origin: Origin,
    /// Words in the user's role belong to the step that answers them, and a summary to the last that it covers.
    pub step: u64,
    /// A measure of its size, in which tokens are roughly linear.
    pub bytes: usize,
    /// How much of each result a clearing left.
    cleared_to: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    Nudge,
    Summary,
    Model,
}

/// One change that makes the view smaller. The log keeps what the view loses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "how", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condensation {
    /// Up to `through_step`, results lost their images, and all but `keep_bytes` of their text.
    /// `note` marks each gap, with `{step}` replaced by the number.
    #[non_exhaustive]
    Cleared { through_step: u64, keep_bytes: usize, note: String },
    /// The steps after `after_step` and up to `through_step` gave way to `text`.
    #[non_exhaustive]
    Summarised {
        after_step: u64,
        through_step: u64,
        /// How many of the user's messages among them stay word for word, counted from the latest.
        /// The first of the conversation always stays.
        keep_messages: usize,
        text: String,
        /// Said at the end of the view, where the provider needs a new turn to begin.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        then: Option<String>,
    },
}

impl Condensation {
    #[doc(hidden)]
    pub fn cleared(through_step: u64, keep_bytes: usize, note: String) -> Self {
        Self::Cleared { through_step, keep_bytes, note }
    }

    #[doc(hidden)]
    pub fn summarised(
        (after_step, through_step): (u64, u64),
        keep_messages: usize,
        text: String,
        then: Option<String>,
    ) -> Self {
        Self::Summarised { after_step, through_step, keep_messages, text, then }
    }
}

impl View {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn turns(&self) -> Vec<Arc<Turn>> {
        self.entries.iter().map(|entry| entry.turn.clone()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.bytes).sum()
    }

    /// Each image with its media type, oldest first.
    pub fn images(&self) -> impl DoubleEndedIterator<Item = (&BlobId, &str)> {
        self.entries.iter().flat_map(|entry| entry.turn.content()).filter_map(|part| match part {
            Content::Image { blob, media_type } => Some((blob, media_type.as_str())),
            Content::Text { .. } => None,
        })
    }

    /// The entries that a summary of these steps covers. The very first is the task, and never among them.
    pub fn span(&self, after_step: u64, through_step: u64) -> &[Entry] {
        &self.entries[self.range(after_step, through_step)]
    }

    pub fn condense(&mut self, condensation: &Condensation) {
        match condensation {
            Condensation::Cleared { through_step, keep_bytes, note } => {
                let old = self.entries.iter_mut().take_while(|entry| entry.step <= *through_step);
                old.for_each(|entry| entry.clear(*keep_bytes, note));
            }
            Condensation::Summarised { after_step, through_step, keep_messages, text, then } => {
                let range = self.range(*after_step, *through_step);
                let messages =
                    self.entries[range.clone()].iter().filter(|entry| entry.origin == Origin::User);
                let mut kept: Vec<_> = messages.rev().take(*keep_messages).cloned().collect();
                kept.reverse();
                kept.push(Entry::new(Turn::said(text), Origin::Summary, *through_step));
                self.entries.splice(range, kept);
                if let Some(text) = then {
                    let step = self
                        .entries
                        .last()
                        .map_or(0, |last| last.step + u64::from(last.origin == Origin::Model));
                    self.push(Turn::said(text), Origin::Nudge, step);
                }
            }
        }
    }

    pub(crate) fn push(&mut self, turn: Turn, origin: Origin, step: u64) {
        self.entries.push(Entry::new(turn, origin, step));
    }

    /// Returns whether the result belongs to the last turn.
    pub(crate) fn fill(&mut self, step: u64, index: usize, result: ToolResult) -> bool {
        let is_its_step = |entry: &Entry| entry.origin == Origin::Model && entry.step == step;
        let Some(position) = self.entries.iter().rposition(is_its_step) else { return false };
        self.entries[position].edit_exchange(|exchange| {
            if let Some(slot) = exchange.results.get_mut(index) {
                *slot = Some(result);
            }
        });
        position + 1 == self.entries.len()
    }

    pub(crate) fn drop_reasoning(&mut self) {
        for entry in &mut self.entries {
            entry.edit_exchange(|exchange| {
                exchange.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
                for block in &mut exchange.blocks {
                    match block {
                        Block::Text { raw, .. } | Block::Reasoning { raw, .. } => *raw = None,
                        Block::ToolCall(call) => call.raw = None,
                    }
                }
            });
        }
    }

    pub(crate) fn replace_image(&mut self, image: &BlobId, text: &str) {
        let is_it = |part: &Content| matches!(part, Content::Image { blob, .. } if blob == image);
        for entry in self.entries.iter_mut().filter(|entry| entry.turn.content().any(is_it)) {
            let parts = Arc::make_mut(&mut entry.turn).content_mut();
            parts.filter(|part| is_it(part)).for_each(|part| *part = Content::text(text));
            entry.bytes = measure(&entry.turn);
        }
    }

    fn range(&self, after_step: u64, through_step: u64) -> std::ops::Range<usize> {
        let end_of = |step| self.entries.partition_point(|entry| entry.step <= step);
        let start = end_of(after_step).max(1).min(self.entries.len());
        start..end_of(through_step).max(start)
    }
}

impl Entry {
    fn new(turn: Turn, origin: Origin, step: u64) -> Self {
        Self { bytes: measure(&turn), turn: Arc::new(turn), origin, step, cleared_to: None }
    }

    /// The results of its calls.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.turn.exchange().into_iter().flat_map(|exchange| exchange.results.iter().flatten())
    }

    /// About how much a clearing to `keep_bytes` would free.
    pub fn clearable_bytes(&self, keep_bytes: usize) -> usize {
        if self.cleared_to.is_some_and(|left| left <= keep_bytes) {
            return 0;
        }
        let excess = |result: &ToolResult| content_bytes(&result.content).saturating_sub(keep_bytes);
        self.results().filter(|result| is_worth_clearing(result, keep_bytes)).map(excess).sum()
    }

    /// An entry that was cleared as far already stays as it is, or each batch would break the whole cache.
    fn clear(&mut self, keep_bytes: usize, note: &str) {
        if self.clearable_bytes(keep_bytes) == 0 {
            return;
        }
        self.cleared_to = Some(keep_bytes);
        let note = note.replace("{step}", &self.step.to_string());
        self.edit_exchange(|exchange| {
            for result in
                exchange.results.iter_mut().flatten().filter(|result| is_worth_clearing(result, keep_bytes))
            {
                let text = crate::text_of(&result.content);
                let short = if keep_bytes >= BYTES_FOR_BOTH_ENDS && text.len() > keep_bytes {
                    keep_both_ends(&text, keep_bytes, |_| note.clone()).into()
                } else {
                    format!(
                        "{note}\n{}",
                        &text[text.ceil_char_boundary(text.len().saturating_sub(keep_bytes))..]
                    )
                };
                result.content = vec![Content::text(short)];
            }
        });
    }

    fn edit_exchange(&mut self, edit: impl FnOnce(&mut Exchange)) {
        if self.origin == Origin::Model
            && let Turn::Model(exchange) = Arc::make_mut(&mut self.turn)
        {
            edit(exchange);
            self.bytes = measure(&self.turn);
        }
    }
}

/// The note that marks a gap takes room too, and a few lines are not worth losing.
fn is_worth_clearing(result: &ToolResult, keep_bytes: usize) -> bool {
    const SMALLEST_GAIN: usize = 270;
    content_bytes(&result.content) > keep_bytes.saturating_add(SMALLEST_GAIN)
}

fn measure(turn: &Turn) -> usize {
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len(),
        Block::ToolCall(call) => call.name.len() + call.arguments.len() + 2 * FRAMING_BYTES,
    };
    let said: usize = turn.exchange().map_or(0, |exchange| exchange.blocks.iter().map(block).sum());
    FRAMING_BYTES + said + content_bytes(turn.content())
}

fn content_bytes<'a>(content: impl IntoIterator<Item = &'a Content>) -> usize {
    let size = |part: &Content| match part {
        Content::Text { text } => text.len(),
        Content::Image { .. } => IMAGE_BYTES,
    };
    content.into_iter().map(size).sum()
}
