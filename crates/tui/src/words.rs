//! What events are called, in the interface and in the progress of `ironhand run` alike.

use anstyle::Style;
use ironhand_sdk::events::{
    Action, Approval, Condensation, Decision, EventKind, RewindParts, RewindTarget, Rewound, Subject,
    WorkspaceInfo,
};
use serde_json::Value;

use crate::style::{CAUTION, FAINT, GOOD, reveal};
use crate::units;

pub const ARGUMENTS_WIDTH: usize = 160;

/// A verb, and what it acts on.
pub fn action<'a>(action: &'a Action, directory: &str) -> (&'a str, String) {
    let arguments = &action.arguments;
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let path =
        text("path").strip_prefix(directory).and_then(|rest| rest.strip_prefix('/')).unwrap_or(text("path"));
    let one_line = |text: &str| units::clipped(&text.replace('\n', " "), ARGUMENTS_WIDTH);
    match action.tool.as_str() {
        tool if action.invalid.is_some() => (tool, String::new()),
        "think" => ("think", text("thought").trim().into()),
        "terminal" if arguments["reset"] == true => ("reset $", text("command").into()),
        "terminal" if text("command").is_empty() => ("wait", String::new()),
        "terminal" if arguments["is_input"] == true => ("type", text("command").into()),
        "terminal" => ("$", text("command").into()),
        "python" => ("python", text("code").trim_matches('\n').into()),
        "file_editor" => {
            let range =
                arguments["view_range"].as_array().map(|range| format!(" {}", Value::from(&range[..])));
            let verb = match text("command") {
                verb @ ("view" | "create") => verb,
                "undo_edit" => "undo",
                _ => "edit",
            };
            (verb, format!("{path}{}", range.unwrap_or_default()))
        }
        "apply_patch" => {
            let headers =
                text("patch").lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
            ("patch", one_line(&headers.map(|(_, path)| path).collect::<Vec<_>>().join(", ")))
        }
        tool @ ("grep" | "glob") => {
            let places = [path, text("include")].into_iter().filter(|place| !place.is_empty());
            (tool, one_line(&places.fold(text("pattern").to_owned(), |all, place| all + " in " + place)))
        }
        "run_tests" => ("test", text("command").into()),
        "skill_command" => ("$", text("command").into()),
        "invoke_skill" => ("skill", one_line(text("name"))),
        "notes" if text("add").is_empty() => ("forget", one_line(text("remove"))),
        "notes" => ("note", one_line(text("add"))),
        "outside_sandbox" if text("command").is_empty() => ("reach", path.to_string()),
        "outside_sandbox" => ("outside $", text("command").into()),
        "task_tracker" => ("plan", String::new()),
        "task" => {
            let summary = if text("description").is_empty() { text("prompt") } else { text("description") };
            let kind = arguments["subagent_type"].as_str().map(|kind| format!("{kind}: "));
            ("delegate", one_line(&(kind.unwrap_or_default() + summary)))
        }
        "load_tools" => ("load", text("name").into()),
        "fetch" => ("fetch", one_line(text("url"))),
        tool if tool.starts_with("browser_") => {
            let values =
                arguments.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
                    Value::String(text) => Some(text.clone()),
                    Value::Number(number) => Some(number.to_string()),
                    // A stored session holds cookies.
                    _ => (*value == true).then(|| name.clone()),
                });
            let words: Vec<_> =
                [tool["browser_".len()..].replace('_', " ")].into_iter().chain(values).collect();
            ("browser", one_line(&words.join(" ")))
        }
        tool => (tool, one_line(&arguments.to_string())),
    }
}

/// The sentence for an event between steps, if one says it all.
pub fn milestone(event: &EventKind) -> Option<(Style, String)> {
    Some(match event {
        EventKind::Condensed(Condensation::Cleared { through_step, .. }) => {
            (FAINT, format!("Cut long output up to step {through_step} from the model's view."))
        }
        EventKind::Condensed(Condensation::Summarised { after_step, through_step, .. }) => {
            (FAINT, format!("Summarised steps {} to {through_step}.", after_step + 1))
        }
        EventKind::Rewound(rewound) => (CAUTION, format!("Rewind {}: {}", rewound.number, rewind(rewound))),
        EventKind::Forked { from, step } => {
            (CAUTION, format!("Forked from {} after step {step}.", units::short_id(from)))
        }
        EventKind::Choice(choice) => {
            let winner = choice.winner.and_then(|index| choice.attempts.get(index));
            let winner = winner.map(|id| format!("{} won. ", units::short_id(id))).unwrap_or_default();
            (FAINT, format!("One of {} attempts. {winner}{}", choice.attempts.len(), choice.reason))
        }
        EventKind::MessageBlocked { reason, .. } => {
            (CAUTION, format!("A hook blocked the message: {reason}"))
        }
        _ => return None,
    })
}

pub fn rewind(rewound: &Rewound) -> String {
    let what = match rewound.parts {
        RewindParts::Files => "The files are",
        RewindParts::History => "The history is",
        _ => "Files and history are",
    };
    match rewound.to {
        RewindTarget::Step(0) => format!("{what} back at the start."),
        RewindTarget::Step(step) => format!("{what} back at just after step {step}."),
        RewindTarget::BeforeRewind(number) => format!("{what} back at just before rewind {number}."),
        _ => format!("{what} back at an earlier point."),
    }
}

/// A directory, with what confines the commands in it.
pub fn place(workspace: &WorkspaceInfo) -> String {
    let sandbox =
        workspace.confinement.as_ref().map_or("no sandbox".into(), |name| format!("{name} sandbox"));
    let network = match (workspace.network, workspace.allowed_hosts.len()) {
        (false, _) => "network off".into(),
        (true, 0) => "network on".into(),
        (true, 1) => "1 host allowed".into(),
        (true, count) => format!("{count} hosts allowed"),
    };
    let location = workspace
        .location
        .as_ref()
        .map(|at| format!("{} {at}", if workspace.detached { "on" } else { "copied to" }));
    let parts: Vec<_> =
        location.into_iter().chain([sandbox]).chain(workspace.image.clone()).chain([network]).collect();
    format!(
        "{} ({})",
        if workspace.detached { workspace.root() } else { &workspace.directory },
        parts.join(", ")
    )
}

pub fn plan_mode(is_on: bool) -> &'static str {
    if is_on {
        "Plan mode: the workspace is read-only."
    } else {
        "Plan mode is over: the agent can change files."
    }
}

/// What an approval asks.
pub fn question(approval: &Approval) -> String {
    let question = match &approval.subject {
        Subject::Command { .. } => "Run this command?".into(),
        Subject::Code { .. } => "Run this Python code?".into(),
        Subject::Edit { .. } => "Make this change?".into(),
        Subject::OutsideCommand { directory, .. } => {
            format!("Run this command OUTSIDE the sandbox, with all your rights, in {}?", name(directory))
        }
        Subject::Path { write: true, .. } => "Let the sandbox read and WRITE this path?".into(),
        Subject::Path { .. } => "Let the sandbox read this path?".into(),
        _ => format!("Call {} with these arguments?", name(&approval.tool)),
    };
    match &approval.delegate {
        Some(delegate) => format!("Delegate {} asks: {question}", units::short_id(delegate)),
        None => question,
    }
}

/// A part of what an approval is for, whole and with nothing invisible in it.
pub enum Exhibit {
    Text(String),
    Diff { path: String, diff: String },
}

pub fn exhibits(subject: &Subject) -> Vec<Exhibit> {
    let text = match subject {
        Subject::Command { command: text }
        | Subject::Code { code: text }
        | Subject::OutsideCommand { command: text, .. }
        | Subject::Path { path: text, .. } => text.clone(),
        Subject::Edit { files } => {
            let diff = |diff: &str| reveal(&diff.replace("\r\n", "\n"));
            return files
                .iter()
                .map(|it| Exhibit::Diff { path: name(&it.path), diff: diff(&it.diff) })
                .collect();
        }
        Subject::Call { arguments } => format!("{arguments:#}"),
        other => format!("{other:#?}"),
    };
    vec![Exhibit::Text(reveal(&text))]
}

/// Why the user is asked.
pub fn grounds(approval: &Approval) -> String {
    format!("Risk: {}. {}", approval.risk, name(&approval.reason)).trim_end().into()
}

pub fn decision(decision: &Decision) -> (Style, String) {
    match decision {
        Decision::Approve => (GOOD, "Approved.".into()),
        Decision::ApproveAlways => (GOOD, "Approved, and remembered for this project.".into()),
        Decision::Reject { reason: Some(reason) } => (CAUTION, format!("Rejected: {reason}")),
        Decision::Reject { reason: None } => (CAUTION, "Rejected.".into()),
        _ => (CAUTION, "Withdrawn without an answer.".into()),
    }
}

/// Foreign text within a line of ours, which must not be able to start another.
pub(crate) fn name(text: &str) -> String {
    reveal(text).replace('\n', "␊")
}
