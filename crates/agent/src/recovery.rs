//! Closes the actions that a run left open.

use ironhand_events::{ActionResult, Content, OpenAction, Outcome, State};

/// Results for the actions that must not run after a crash. A started action never runs again, nor do those
/// behind it, which may depend on it. Nor does any when `log_is_damaged`, since its start may have been lost.
pub fn recover(state: &State, log_is_damaged: bool) -> Vec<ActionResult> {
    if !log_is_damaged && state.open_actions.values().all(|open| !open.started) {
        return Vec::new();
    }
    let close = |(&action, open): (_, &OpenAction)| {
        let (outcome, text) = if open.started || log_is_damaged {
            let text = "Interrupted: Ironhand stopped while this call was running, and its result is lost. \
                        It may have done some or all of its work, so check before you repeat it.";
            (Outcome::Interrupted, text)
        } else {
            (Outcome::Skipped, "Not run, because an earlier call was interrupted.")
        };
        ActionResult::new(action, outcome, vec![Content::text(text)])
    };
    state.open_actions.iter().map(close).collect()
}

/// Results for the actions that had not started when the run was interrupted.
pub fn skip_open_actions(state: &State) -> Vec<ActionResult> {
    let content = vec![Content::text("Not run, because the run was interrupted.")];
    state
        .open_actions
        .keys()
        .map(|&action| ActionResult::new(action, Outcome::Skipped, content.clone()))
        .collect()
}
