//! The view, as a condenser sees it.

use ironhand_events::{Entry, Origin, State};

/// The model's view, step by step, with its size and its limit. Token counts are estimates.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outline<'a> {
    /// Oldest first. An earlier summary counts as the last step that it covers.
    pub steps: Vec<Step<'a>>,
    /// The size of the next request.
    pub tokens: u64,
    /// The part of `tokens` that no plan can remove: the prompt, the tools and the task.
    pub fixed_tokens: u64,
    /// The most that a request can have and still leave room for a reply, if the model's window is known.
    pub max_tokens: Option<u64>,
    /// Why the condenser is being asked.
    pub cause: Cause,
    pub(super) rate: TokenRate,
}

/// One reply with its results, and whatever was said to the model just before it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step<'a> {
    /// Its number.
    pub number: u64,
    /// Its size.
    pub tokens: u64,
    /// How many messages, calls and results it has.
    pub events: usize,
    /// How many results it has.
    pub results: usize,
    pub(super) entries: &'a [Entry],
}

/// Why a condenser is being asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A step is about to be taken.
    Routine,
    /// The user asked for it.
    Requested,
    /// The provider refused the request as too long. Without a plan, the run stops.
    Overflow,
}

impl<'a> Outline<'a> {
    #[doc(hidden)]
    pub fn of(state: &'a State, max_tokens: Option<u64>, cause: Cause) -> Self {
        let rate = TokenRate::of(state);
        let after_task = state.view.entries().get(1..).unwrap_or_default();
        let bytes = |entries: &[Entry]| entries.iter().map(|entry| entry.bytes).sum::<usize>();
        let step = |entries: &'a [Entry]| Step {
            number: entries[0].step,
            tokens: rate.tokens(bytes(entries)),
            events: entries.iter().map(|entry| (2 * entry.results().count()).max(1)).sum(),
            results: entries.iter().map(|entry| entry.results().count()).sum(),
            entries,
        };
        Self {
            steps: after_task.chunk_by(|a, b| a.step == b.step).map(step).collect(),
            tokens: rate.tokens(state.request_bytes()),
            fixed_tokens: rate.tokens(state.request_bytes() - bytes(after_task)),
            max_tokens,
            cause,
            rate,
        }
    }

    /// How many messages, calls and results the view has, the prompt and the task included.
    pub fn events(&self) -> usize {
        2 + self.steps.iter().map(|step| step.events).sum::<usize>()
    }
}

impl Step<'_> {
    /// The step as plain text.
    pub fn text(&self) -> String {
        self.entries.iter().map(|entry| entry.transcript(usize::MAX)).collect()
    }

    pub(super) fn has_reply(&self) -> bool {
        self.entries.iter().any(|entry| entry.origin == Origin::Model)
    }

    pub(super) fn clearable_bytes(&self, keep_bytes: usize) -> usize {
        self.entries.iter().map(|entry| entry.clearable_bytes(keep_bytes)).sum()
    }
}

/// Bytes to a token, learnt from the provider's own count, so that no tokeniser is needed.
#[derive(Debug, Clone, Copy)]
pub struct TokenRate(f64);

impl Default for TokenRate {
    fn default() -> Self {
        Self(3.5)
    }
}

impl TokenRate {
    pub fn of(state: &State) -> Self {
        // The bounds keep a server that miscounts from hiding an overflow, or from forcing endless summaries.
        let measured =
            state.last_request.map(|last| (last.bytes as f64 / last.tokens as f64).clamp(1.0, 5.0));
        measured.map(Self).unwrap_or_default()
    }

    pub fn tokens(self, bytes: usize) -> u64 {
        (bytes as f64 / self.0).ceil() as u64
    }

    pub fn bytes(self, tokens: u64) -> usize {
        (tokens as f64 * self.0) as usize
    }
}
