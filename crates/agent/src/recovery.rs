//! Closes the actions that a run left open.

use ironhand_events::{ActionResult, Content, EventId, OpenAction, Outcome, State};

/// The tool whose work has a log of its own, and so can go on after a crash without repeating anything.
pub const DELEGATING_TOOL: &str = "task";

/// Results for the actions that must not run after a crash. A started action never runs again, nor do those
/// behind it, which may depend on it. Nor does any when `log_is_damaged`, since its start may have been lost.
pub fn recover(state: &State, log_is_damaged: bool) -> Vec<ActionResult> {
    let can_go_on = |open: &OpenAction| {
        !log_is_damaged && open.started && open.action.tool == DELEGATING_TOOL && open.action.parent.is_none()
    };
    let others = || state.open_actions.iter().filter(|(_, open)| !can_go_on(open));
    if !log_is_damaged && others().all(|(_, open)| !open.started) {
        return Vec::new();
    }
    others()
        .map(|(&action, open)| {
            close(action, open.started || log_is_damaged, "an earlier call was interrupted")
        })
        .collect()
}

/// Results for the actions that were still open when the run was interrupted.
pub fn skip_open_actions(state: &State) -> Vec<ActionResult> {
    state
        .open_actions
        .iter()
        .map(|(&action, open)| close(action, open.started, "the run was interrupted"))
        .collect()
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
