//! The condensers that come with Ironhand.

use std::num::{NonZeroU64, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, Condenser, Outline, Plan, Step};

/// What a cleared result keeps: enough for its last words and its exit code.
const STUB_BYTES: usize = 50;
/// The latest results that stay whole even when room is short, unless they alone are too much.
const RESULTS_IN_USE: usize = 3;
/// Less than this is not worth any loss of detail.
const SMALLEST_BATCH_BYTES: usize = 16_000;
/// A token that is written to a provider's cache costs about as much as this many reads of it, beyond the first.
const READS_PER_WRITE: u64 = 12;

/// How the model's view is kept small.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CondenserSettings {
    /// `default` clears old output before it summarises, `llm` only summarises, and `none` does neither.
    kind: Kind,
    /// The most messages, calls and results in the view.
    max_size: Option<NonZeroUsize>,
    /// How many of them at the start a summary leaves alone. The prompt and the task are the first two.
    keep_first: usize,
    /// The most tokens in a request, where the model could take more.
    max_tokens: NonZeroU64,
    /// How many of the latest results are not cleared for thrift.
    keep_results: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Default,
    Llm,
    None,
}

impl Default for CondenserSettings {
    fn default() -> Self {
        let max_tokens = const { NonZeroU64::new(160_000).unwrap() };
        Self { kind: Kind::Default, max_size: None, keep_first: 4, max_tokens, keep_results: 20 }
    }
}

impl Condenser for CondenserSettings {
    fn plan(&self, outline: &Outline<'_>) -> Option<Plan> {
        // A limit of our own choosing gives way to a task that is itself near it.
        let chosen = self.max_tokens.get().max(2 * outline.fixed_tokens);
        let limit = outline.max_tokens.map_or(chosen, |window| window.min(chosen));
        // Half of the room is freed at a time, so that it is not needed again soon.
        let goal = limit.saturating_sub(outline.fixed_tokens) / 2;
        let is_too_long = outline.tokens > limit || outline.cause == Cause::Overflow;
        let max_size = self.max_size.map_or(if self.kind == Kind::Llm { 80 } else { 600 }, NonZeroUsize::get);

        match self.kind {
            Kind::None => None,
            _ if outline.cause == Cause::Requested => {
                self.summarise(outline, goal.min((outline.tokens - outline.fixed_tokens) / 4), max_size / 2)
            }
            _ if is_too_long => (self.kind == Kind::Default)
                .then(|| clear_down_to(outline, goal))
                .flatten()
                .or_else(|| {
                    self.summarise(outline, goal, max_size / 2)
                        .filter(|plan| is_worth_it(outline, plan, goal))
                })
                .or_else(|| last_resort(outline, goal)),
            _ if outline.events() > max_size => self.summarise(outline, goal, max_size / 2),
            Kind::Default => clear_for_thrift(outline, self.keep_results),
            Kind::Llm => None,
        }
    }
}

impl CondenserSettings {
    /// Half of `max_size` has to hold the first events, a summary and a step, or each step would need a summary.
    pub fn check(&self) -> Result<(), String> {
        let least = self.keep_first.saturating_add(4).saturating_mul(2);
        match self.max_size.filter(|size| size.get() < least && self.kind != Kind::None) {
            Some(size) => Err(format!(
                "condenser.max_size is {size}: with keep_first = {} it must be at least {least}",
                self.keep_first
            )),
            None => Ok(()),
        }
    }

    /// Keeps the first steps, and as many of the latest as fit in `tokens` and `events`, but at least one.
    fn summarise(&self, outline: &Outline<'_>, tokens: u64, events: usize) -> Option<Plan> {
        let steps = &outline.steps[..outline.steps.iter().rposition(Step::has_reply)?];
        let head = fitting(steps.iter(), tokens / 4, self.keep_first.saturating_sub(2));
        // A summary at the start must be part of the next one, or they would pile up.
        let head = steps[..head].iter().take_while(|step| step.has_reply()).count();
        let kept = steps[..head].iter().chain(&outline.steps[steps.len()..]);
        let (tokens, events) = kept
            .fold((tokens * 3 / 4, events.saturating_sub(3)), |(tokens, events), step| {
                (tokens.saturating_sub(step.tokens), events.saturating_sub(step.events))
            });
        let middle = &steps[head..steps.len() - fitting(steps[head..].iter().rev(), tokens, events)];
        let after_step = steps[..head].last().map_or(0, |step| step.number);
        let through_step = middle.last().filter(|_| middle.iter().any(Step::has_reply))?.number;
        Some(Plan::Summarise { after_step, through_step })
    }
}

/// How many of `steps` fit.
fn fitting<'a>(steps: impl Iterator<Item = &'a Step<'a>>, mut tokens: u64, mut events: usize) -> usize {
    let take = |step: &Step<'_>| {
        (tokens, events) = (tokens.checked_sub(step.tokens)?, events.checked_sub(step.events)?);
        Some(())
    };
    steps.map_while(take).count()
}

/// A summary takes room too, so one of very little frees nothing.
fn is_worth_it(outline: &Outline<'_>, plan: &Plan, goal: u64) -> bool {
    let Plan::Summarise { after_step, through_step } = *plan else { return true };
    let covered = outline.steps.iter().filter(|step| (after_step + 1..=through_step).contains(&step.number));
    covered.map(|step| step.tokens).sum::<u64>() >= goal / 2
}

/// The steps before those that hold the latest `results`.
fn older_than<'a>(outline: &'a Outline<'a>, results: usize) -> &'a [Step<'a>] {
    let mut seen = 0;
    let recent = outline.steps.iter().rev().take_while(|step| {
        let is_needed = seen < results;
        seen += step.results;
        is_needed
    });
    &outline.steps[..outline.steps.len() - recent.count()]
}

/// Clears once carrying old output has cost as much as rewriting the cache will. That keeps the bill within a
/// small factor of the best that hindsight could do, however long the task turns out to be.
fn clear_for_thrift(outline: &Outline<'_>, keep_results: usize) -> Option<Plan> {
    let old = older_than(outline, keep_results.max(1));
    let first = old.iter().position(|step| step.clearable_bytes(STUB_BYTES) > 0)?;
    let (mut freed, mut carried) = (0, 0);
    for step in &old[first..] {
        freed += step.clearable_bytes(STUB_BYTES);
        carried += outline.rate.tokens(freed);
    }
    let rewritten = outline.steps[first..]
        .iter()
        .map(|step| step.tokens)
        .sum::<u64>()
        .saturating_sub(outline.rate.tokens(freed));
    let pays = freed >= SMALLEST_BATCH_BYTES && carried >= READS_PER_WRITE * rewritten;
    pays.then_some(Plan::Clear { through_step: old.last()?.number, keep_bytes: STUB_BYTES })
}

/// Clears the oldest results, if that alone brings the steps down to `goal`.
fn clear_down_to(outline: &Outline<'_>, goal: u64) -> Option<Plan> {
    let excess = outline.rate.bytes((outline.tokens - outline.fixed_tokens).saturating_sub(goal));
    let mut freed = 0;
    let enough = older_than(outline, RESULTS_IN_USE).iter().find(|step| {
        freed += step.clearable_bytes(STUB_BYTES);
        freed > excess
    });
    enough.map(|step| Plan::Clear { through_step: step.number, keep_bytes: STUB_BYTES })
}

/// The latest step is itself too much: cuts its results, and only after an overflow gives up the step.
fn last_resort(outline: &Outline<'_>, goal: u64) -> Option<Plan> {
    let last = outline.steps.iter().rfind(|step| step.has_reply())?;
    let keep_bytes = (outline.rate.bytes(goal / 2) / last.results.max(1)).max(STUB_BYTES);
    if outline.steps.iter().any(|step| step.clearable_bytes(keep_bytes) > 0) {
        return Some(Plan::Clear { through_step: last.number, keep_bytes });
    }
    let is_worth_it = outline.cause == Cause::Overflow && outline.tokens - outline.fixed_tokens > goal;
    is_worth_it.then_some(Plan::Summarise { after_step: 0, through_step: last.number })
}
