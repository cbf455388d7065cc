//! How an action and its result look as a tool call.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    ToolCall, ToolCallLocation, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use ironhand_sdk::events::{ActionResult, Details, Outcome};
use serde_json::Value;

use crate::diff;
use crate::markdown::{fenced, visible};

const TITLE_WIDTH: usize = 200;

pub(crate) fn describe(id: String, tool: &str, arguments: &Value, root: &Path) -> ToolCall {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let paths: Vec<_> = match tool {
        "file_editor" | "grep" | "glob" => arguments["path"].as_str().into_iter().collect(),
        "apply_patch" => {
            let headers =
                text("patch").lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File:"));
            headers.map(|(_, path)| path.trim()).collect()
        }
        _ => Vec::new(),
    };
    let short =
        |path: &&str| Path::new(path).strip_prefix(root).unwrap_or(Path::new(path)).display().to_string();
    let files = paths.iter().map(short).collect::<Vec<_>>().join(", ");
    let (kind, verb, subject) = match (tool, text("command")) {
        ("terminal", command) if arguments["reset"] == true => {
            (ToolKind::Execute, "Restart the shell", command)
        }
        ("terminal", "") => (ToolKind::Execute, "Wait for the command", ""),
        ("terminal", input) if arguments["is_input"] == true => (ToolKind::Execute, "Type", input),
        ("terminal", command) => (ToolKind::Execute, "", command),
        ("run_tests", command) => (ToolKind::Execute, "Run tests", command),
        ("python", _) => (ToolKind::Execute, "Python", text("code")),
        ("outside_sandbox", "") => (ToolKind::Other, "Open to the sandbox", text("path")),
        ("outside_sandbox", command) => (ToolKind::Execute, "Outside the sandbox", command),
        ("file_editor", "view") => (ToolKind::Read, "Read", &*files),
        ("file_editor", "create") => (ToolKind::Edit, "Write", &*files),
        ("file_editor" | "apply_patch", _) => (ToolKind::Edit, "Edit", &*files),
        ("grep", _) => (ToolKind::Search, "Search", text("pattern")),
        ("glob", _) => (ToolKind::Search, "Find files", text("pattern")),
        ("recall", _) => (ToolKind::Search, "Recall", text("query")),
        ("fetch" | "browser_navigate", _) => (ToolKind::Fetch, "Open", text("url")),
        ("task", _) => {
            (ToolKind::Other, "Delegate", arguments["description"].as_str().unwrap_or(text("prompt")))
        }
        ("task_tracker", _) => (ToolKind::Think, "To-do list", ""),
        ("invoke_skill", _) => (ToolKind::Read, "Skill", text("name")),
        ("load_tools", _) => (ToolKind::Other, "Load tools", text("name")),
        _ => (ToolKind::Other, tool, ""),
    };
    let line = arguments["view_range"][0].as_u64().and_then(|line| u32::try_from(line).ok());
    let locations = paths.iter().map(|path| ToolCallLocation::new(root.join(path)).line(line)).collect();
    ToolCall::new(id, title(verb, subject))
        .name(tool)
        .kind(kind)
        .locations(locations)
        .raw_input(arguments.clone())
}

pub(crate) fn title(verb: &str, subject: &str) -> String {
    let subject = subject.trim();
    let first: String = subject.lines().next().unwrap_or_default().chars().take(TITLE_WIDTH).collect();
    let more = if first.len() < subject.len() { " …" } else { "" };
    let joint = if verb.is_empty() || subject.is_empty() { "" } else { ": " };
    visible(&format!("{verb}{joint}{first}{more}"))
}

pub(crate) fn conclude(result: &ActionResult, root: &Path) -> ToolCallUpdateFields {
    let has_failed = match &result.details {
        Some(Details::Command { exit_code, .. }) => exit_code.is_some_and(|code| code != 0),
        Some(Details::Tests(run)) => run.exit_code != 0 || run.report.is_some() && !run.passed(),
        _ => false,
    };
    let fields = ToolCallUpdateFields::new().status(status(result.outcome == Outcome::Done && !has_failed));
    let text = result.text();
    let changes = match &result.details {
        Some(Details::Edit { path, diff }) => vec![diff::read(root.join(path), diff)],
        Some(Details::Patch { files }) => {
            files.iter().map(|file| diff::read(root.join(&file.path), &file.diff)).collect()
        }
        Some(Details::Delegation { .. }) => return fields.content(vec![text.into()]),
        _ => return fields.content(Vec::from_iter((!text.is_empty()).then(|| fenced("", &text).into()))),
    };
    let locations: Vec<_> = changes.iter().map(|change| change.location.clone()).collect();
    let warnings =
        text.lines().filter(|line| line.starts_with("Warning: ")).map(|line| fenced("", line).into());
    let content: Vec<_> = changes.into_iter().flat_map(|change| change.content).chain(warnings).collect();
    fields.locations(locations).content(content)
}

pub(crate) fn status(is_good: bool) -> ToolCallStatus {
    if is_good { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}
