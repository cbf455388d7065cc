//! Actions and observations in OpenHands' classes.
//!
//! The client refuses a field that it does not know, a value of the wrong type, and a class that it has not imported.
//! So whatever does not fit one of these goes as an MCP tool's, which takes anything.

use ironhand_sdk::events::{Action, ActionResult, Details, Outcome};
use serde_json::{Value, json};

use super::info::Echo;
use super::{fields, items, text};

type Fits = fn(&Value) -> bool;

/// A tool's name, its classes' name, and its fields. The first so many of those are required.
type Class = (&'static str, &'static str, usize, &'static [(&'static str, Fits)]);

const TEXT: Fits = Value::is_string;
const FLAG: Fits = Value::is_boolean;
const CLASSES: [Class; 10] = [
    (
        "terminal",
        "Terminal",
        1,
        &[("command", TEXT), ("is_input", FLAG), ("reset", FLAG), ("timeout", |it| it.as_f64() >= Some(0.0))],
    ),
    (
        "file_editor",
        "FileEditor",
        2,
        &[
            ("command", |it| ["view", "create", "str_replace", "insert", "undo_edit"].contains(&text(it))),
            ("path", TEXT),
            ("file_text", TEXT),
            ("old_str", TEXT),
            ("new_str", TEXT),
            ("insert_line", Value::is_u64),
            ("view_range", |it| it.is_array() && items(it).all(Value::is_i64)),
        ],
    ),
    (
        "task_tracker",
        "TaskTracker",
        0,
        &[("command", |it| ["view", "plan"].contains(&text(it))), ("task_list", is_task_list)],
    ),
    (
        "task",
        "Task",
        1,
        &[("prompt", TEXT), ("subagent_type", TEXT), ("description", TEXT), ("resume", TEXT)],
    ),
    ("glob", "Glob", 1, &[("pattern", TEXT), ("path", TEXT)]),
    ("grep", "Grep", 1, &[("pattern", TEXT), ("path", TEXT), ("include", TEXT)]),
    ("apply_patch", "ApplyPatch", 1, &[("patch", TEXT)]),
    ("finish", "Finish", 1, &[("message", TEXT)]),
    ("think", "Think", 1, &[("thought", TEXT)]),
    ("invoke_skill", "InvokeSkill", 1, &[("name", TEXT)]),
];
/// Every client has their classes.
const BUILT_IN: [&str; 3] = ["finish", "think", "invoke_skill"];

pub(super) fn action(action: &Action, echo: &Echo) -> Value {
    let given = fields(&action.arguments).filter(|(_, value)| !value.is_null());
    let mut whole: Value = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    whole["kind"] = match (class(action, echo), client_tool(action, echo)) {
        (_, true) => format!("ClientAction_{}", action.tool).into(),
        (Some(class), _) => format!("{class}Action").into(),
        (None, _) => return json!({"kind": "MCPToolAction", "data": whole}),
    };
    whole
}

pub(super) fn observation(action: &Action, result: &ActionResult, echo: &Echo, content: Value) -> Value {
    let (arguments, said) = (&action.arguments, result.text());
    let or_here = |path: &Value| path.as_str().unwrap_or(".").to_owned();
    let found = || said.lines().filter(|line| !line.is_empty() && !line.starts_with(['[', ' ']));
    let class = if client_tool(action, echo) { Some("ClientTool") } else { class(action, echo) };
    let mut observation = match (class, &result.details) {
        (Some("Terminal"), details) => {
            let exit_code =
                if let Some(Details::Command { exit_code, .. }) = details { *exit_code } else { None };
            json!({"command": arguments["command"], "exit_code": exit_code.unwrap_or(-1), "metadata": {"exit_code": exit_code.unwrap_or(-1)}})
        }
        (Some("FileEditor"), _) => {
            json!({"command": arguments["command"], "path": arguments["path"], "prev_exist": arguments["command"] != "create"})
        }
        (Some("TaskTracker"), _) => match arguments.get("task_list").filter(|list| list.is_array()) {
            Some(list) => json!({"command": "plan", "task_list": list}),
            None => json!({"command": "view"}),
        },
        (Some("Task"), details) => {
            let id = if let Some(Details::Delegation { conversation }) = details { conversation } else { "" };
            let status = if result.outcome == Outcome::Done { "completed" } else { "error" };
            json!({"task_id": id, "subagent": arguments["subagent_type"].as_str().unwrap_or("general-purpose"), "status": status})
        }
        (Some("Glob"), _) => {
            json!({"files": found().collect::<Value>(), "pattern": arguments["pattern"], "search_path": or_here(&arguments["path"])})
        }
        (Some("Grep"), _) => {
            json!({"matches": found().collect::<Value>(), "pattern": arguments["pattern"], "search_path": or_here(&arguments["path"])})
        }
        (Some("InvokeSkill"), _) => json!({"skill_name": arguments["name"]}),
        (Some(_), _) => json!({}),
        (None, _) => json!({"tool_name": action.tool}),
    };
    observation["kind"] = format!("{}Observation", class.unwrap_or("MCPTool")).into();
    (observation["content"], observation["is_error"]) = (content, (result.outcome != Outcome::Done).into());
    observation
}

/// Who kept an action from running, and why.
pub(super) fn refusal(outcome: Outcome, said: &str) -> Option<(&'static str, &str)> {
    let why = said.strip_prefix("Not run, because ").filter(|_| outcome == Outcome::Skipped)?;
    match why.strip_prefix("a hook blocked it: ") {
        Some(reason) => Some(("hook", reason)),
        None => why
            .starts_with("the user")
            .then(|| ("user", why.strip_prefix("the user rejected it, saying: ").unwrap_or(why))),
    }
}

fn class(action: &Action, echo: &Echo) -> Option<&'static str> {
    let (tool, class, required, known) = CLASSES.into_iter().find(|(tool, ..)| *tool == action.tool)?;
    let fits = |(name, value): (&String, &Value)| {
        value.is_null() || known.iter().any(|(own, fits)| own == name && fits(value))
    };
    let is_imported = BUILT_IN.contains(&tool) || echo.get("tool_module_qualnames").get(tool).is_some();
    let is_whole = known[..required].iter().all(|(name, _)| !action.arguments[name].is_null());
    (is_imported && is_whole && fields(&action.arguments).all(fits)).then_some(class)
}

/// Whether it calls one of the client's own tools, with arguments of the types that that one's class will check.
fn client_tool(action: &Action, echo: &Echo) -> bool {
    let schema = items(echo.get("client_tools"))
        .find(|tool| tool["name"] == action.tool)
        .map(|tool| &tool["parameters"]);
    schema.is_some_and(|schema| conforms(&action.arguments, schema, true))
}

fn conforms(value: &Value, schema: &Value, is_closed: bool) -> bool {
    let is_of = |kind: &str| match kind {
        "string" => value.is_string(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array() && items(value).all(|item| conforms(item, &schema["items"], false)),
        "object" => {
            let field = |(name, field): (&String, &Value)| {
                field.is_null()
                    || schema["properties"].get(name).map_or(!is_closed, |own| conforms(field, own, false))
            };
            value.is_object()
                && fields(value).all(field)
                && items(&schema["required"]).all(|name| !value[text(name)].is_null())
        }
        "null" => value.is_null(),
        _ => true,
    };
    let has_type = if schema["type"].is_array() {
        items(&schema["type"]).map(text).any(is_of)
    } else {
        is_of(text(&schema["type"]))
    };
    has_type && schema["enum"].as_array().is_none_or(|options| options.contains(value))
}

fn is_task_list(list: &Value) -> bool {
    let fits = |(name, value): (&String, &Value)| match name.as_str() {
        "status" => ["todo", "in_progress", "done"].contains(&text(value)),
        name => ["title", "notes"].contains(&name) && value.is_string(),
    };
    list.is_array() && items(list).all(|task| task["title"].is_string() && fields(task).all(fits))
}
