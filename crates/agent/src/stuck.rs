//! Notices when the agent goes in circles. Only actions and results count, never the words around them.

use std::collections::VecDeque;

use ironhand_events::{Action, Attempt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// How many more rounds a pattern may go on for after its warning.
const GRACE_ROUNDS: usize = 2;
/// The most steps in a cycle that is looked for.
const LONGEST_CYCLE: usize = 3;
/// Arguments that are commentary on a call.
const PROSE: [&str; 2] = ["summary", "security_risk"];

/// The round of each pattern that earns a warning. 0 turns a pattern off.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StuckSettings {
    /// The same action with the same result.
    pub repeats: u8,
    /// The same action failing, whatever its output.
    pub errors: u8,
    /// A cycle of two or three steps, with the same results.
    pub alternations: u8,
    /// Thinking, and nothing else.
    pub thoughts: u8,
    /// Any repetition that waits for a command.
    pub polls: u8,
    /// Overflows in a row that end the run. The model cannot be warned of these.
    pub overflows: u8,
}

impl Default for StuckSettings {
    fn default() -> Self {
        Self { repeats: 4, errors: 3, alternations: 3, thoughts: 4, polls: 60, overflows: 6 }
    }
}

/// Each holds the pattern, in words.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fine,
    Warn(String),
    Stop(String),
}

/// The attempts of one step.
type Step<'a> = &'a [&'a Attempt];

/// The latest `length` steps repeat every `period`.
struct Pattern {
    length: usize,
    period: usize,
    threshold: u8,
    what: &'static str,
}

pub(crate) fn judge(recent: &VecDeque<Attempt>, settings: &StuckSettings) -> Verdict {
    let newest_first: Vec<_> = recent.iter().rev().collect();
    let steps: Vec<Step> = newest_first.chunk_by(|a, b| a.action.step == b.action.step).collect();
    // Where several patterns hold, the one that was due first speaks for all, so that there is one warning.
    let due = patterns(&steps, settings).into_iter().filter(|pattern| pattern.threshold > 0).filter_map(
        |pattern| {
            Some((pattern.length.checked_sub(usize::from(pattern.threshold) * pattern.period)?, pattern))
        },
    );
    let Some((overdue, pattern)) = due.max_by_key(|(overdue, _)| *overdue) else { return Verdict::Fine };
    let words = format!("{} {} times in a row", pattern.what, pattern.length / pattern.period);
    match overdue {
        0 => Verdict::Warn(words),
        _ if overdue >= GRACE_ROUNDS * pattern.period => Verdict::Stop(words),
        _ => Verdict::Fine,
    }
}

fn patterns(steps: &[Step], settings: &StuckSettings) -> Vec<Pattern> {
    let Some(&latest) = steps.first() else { return Vec::new() };
    let count = |holds: &dyn Fn(Step) -> bool| steps.iter().take_while(|step| holds(step)).count();
    let thoughts = count(&|step| step.iter().all(|attempt| attempt.action.tool == "think"));
    if thoughts > 1 {
        let what = "there was thinking and no action";
        return vec![Pattern { length: thoughts, period: 1, threshold: settings.thoughts, what }];
    }

    let mut patterns = Vec::new();
    if !is_poll(latest) {
        let length = count(&|step| step.iter().any(|attempt| attempt.failed) && same_actions(step, latest));
        patterns.push(Pattern {
            length,
            period: 1,
            threshold: settings.errors,
            what: "the same action failed",
        });
    }
    let repeating = |period: usize| {
        let matches = steps.iter().zip(steps.get(period..)?).take_while(|(a, b)| same_results(a, b)).count();
        (matches >= period).then_some((period, matches + period))
    };
    if let Some((period, length)) =
        (1..=LONGEST_CYCLE).filter_map(repeating).rev().max_by_key(|(_, length)| *length)
    {
        let (threshold, what) = match period {
            _ if steps[..period].iter().any(|step| is_poll(step)) => {
                (settings.polls, "waiting brought nothing new")
            }
            1 => (settings.repeats, "the same action gave the same result"),
            _ => (settings.alternations, "the same few actions gave the same results"),
        };
        patterns.push(Pattern { length, period, threshold, what });
    }
    patterns
}

fn same_results(a: Step, b: Step) -> bool {
    a.iter().map(|attempt| attempt.result_hash).eq(b.iter().map(|attempt| attempt.result_hash))
        && same_actions(a, b)
}

fn same_actions(a: Step, b: Step) -> bool {
    fn arguments(action: &Action) -> impl Iterator<Item = (&String, &Value)> {
        action.arguments.as_object().into_iter().flatten().filter(|(name, _)| !PROSE.contains(&name.as_str()))
    }
    let same = |a: &Action, b: &Action| {
        a.tool == b.tool
            && a.invalid == b.invalid
            && arguments(a).count() == arguments(b).count()
            && arguments(a).all(|(name, value)| b.arguments.get(name) == Some(value))
    };
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(&a.action, &b.action))
}

/// Whether the step waited for something: a running command, or the clock.
fn is_poll(step: Step) -> bool {
    step.iter().filter(|attempt| attempt.action.tool == "terminal").any(|attempt| {
        let command = attempt.action.arguments["command"].as_str().unwrap_or_default();
        let mut words = command.split(|c: char| c.is_whitespace() || ";&|(".contains(c));
        attempt.is_unfinished && command.trim().is_empty() || words.any(|word| word == "sleep")
    })
}
