//! Closes the actions that a run left open.

use ironhand_events::{ActionResult, Content, EventId, OpenAction, Outcome, State};

/// The tool whose work has a log of its own, and so can go on after a crash without repeating anything.
pub const DELEGATING_TOOL: &str = "task";

/// The tool whose result a lasting executor keeps. It is asked for that, and runs nothing again.
const COLLECTED_TOOL: &str = "terminal";

/// Results for the actions that must not run after a crash. A started action never runs again, nor do those
/// behind it, which may depend on it. Nor does any when `log_is_damaged`, since its start may have been lost.
///
/// A delegate goes on. So that its report can be told, a cell that was waiting for one stays open until then. A
/// command of the model's own stays open too, if it ran where it could outlive the crash.
pub fn recover(state: &State, log_is_damaged: bool) -> Vec<ActionResult> {
    let is_lasting = state.workspace.as_ref().is_some_and(|workspace| workspace.lasting);
    let goes_on = |OpenAction { action, started }: &OpenAction| {
        let is_collected = is_lasting && action.tool == COLLECTED_TOOL && action.parent.is_none();
        !log_is_damaged && *started && (action.tool == DELEGATING_TOOL || is_collected)
    };
    let cells: Vec<_> = state
        .open_actions
        .values()
        .filter(|open| goes_on(open))
        .filter_map(|open| open.action.parent)
        .collect();
    let others = || state.open_actions.iter().filter(|(id, open)| !goes_on(open) && !cells.contains(id));
    if !log_is_damaged
        && cells.is_empty()
        && others().all(|(_, open)| !open.started && open.action.parent.is_none())
    {
        return Vec::new();
    }
    others()
        .map(|(&action, open)| {
            close(action, open.started || log_is_damaged, "an earlier call was interrupted")
        })
        .collect()
}

/// The result of a cell that a crash ended, once the task that it was waiting for has given `report`.
pub fn close_cell(cell: EventId, report: &str) -> ActionResult {
    let mut result = close(cell, true, "");
    result
        .content
        .push(Content::text(format!("The task that it was waiting for went on, and gave this:\n{report}")));
    result
}

/// Results for all the open actions. `why` completes "Not run, because ...".
pub fn skip_open_actions(state: &State, why: &str) -> Vec<ActionResult> {
    state.open_actions.iter().map(|(&action, open)| close(action, open.started, why)).collect()
}

fn close(action: EventId, may_have_started: bool, why_not_run: &str) -> ActionResult {
    let (outcome, text) = if may_have_started {
        let text = "Interrupted: Ironhand stopped while this call was running, and its result is lost. \
                    It may have done some or all of its work, so check before you repeat it.";
        (Outcome::Interrupted, text.into())
    } else {
        (Outcome::Skipped, format!("Not run, because {why_not_run}."))
    };
    ActionResult::new(action, outcome, vec![Content::text(text)])
}
