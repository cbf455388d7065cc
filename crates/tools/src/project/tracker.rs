//! The `task_tracker` tool: a to-do list that lives in the log.

use async_trait::async_trait;
use ironhand_events::ToolSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Tool, ToolError, ToolOutput, parse_arguments, spec_of};

/// Also the key of the list in the tools' state.
const NAME: &str = "task_tracker";
/// The list is carried through every summary, so it has to stay small.
const MAX_LIST_BYTES: usize = 16_000;

pub(super) struct TaskTracker;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: Option<Command>,
    task_list: Option<Vec<Task>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Plan,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Task {
    title: String,
    notes: Option<String>,
    status: Option<Status>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Todo,
    InProgress,
    Done,
}

#[async_trait]
impl Tool for TaskTracker {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>(NAME, include_str!("../../prompts/task_tracker.md"))
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        arguments["command"] == "view" || arguments["command"].is_null() && arguments["task_list"].is_null()
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let refuse = |why: &str| Err(ToolError::new(format!("{why} The list was not changed.")));
        let Arguments { command, task_list } = parse_arguments(arguments)?;
        let mut tasks = match (command, task_list) {
            (Some(Command::View), Some(tasks)) if !tasks.is_empty() => {
                return refuse("`view` takes no `task_list`. To save one, use `plan`.");
            }
            (Some(Command::View), _) | (None, None) => {
                let list = context.0.state(NAME).unwrap_or(Value::Array(Vec::new()));
                return Ok(ToolOutput::from(show(&Vec::deserialize(&list)?)).with_value(list));
            }
            (Some(Command::Plan), None) => return refuse("`plan` needs `task_list`, with every task."),
            (_, Some(tasks)) => tasks,
        };
        if tasks.iter().any(|task| task.title.trim().is_empty()) {
            return refuse("Every task needs a `title`.");
        }
        for task in &mut tasks {
            task.notes.get_or_insert_default();
            task.status.get_or_insert(Status::Todo);
        }
        let mut list = serde_json::to_value(&tasks)?;
        context.0.masker().mask_json(&mut list);
        if list.to_string().len() > MAX_LIST_BYTES {
            return refuse(&format!(
                "The list is over {MAX_LIST_BYTES} bytes. Shorten notes, or drop finished tasks."
            ));
        }
        context.0.set_state(NAME, list.clone());
        let done = tasks.iter().filter(|task| task.status == Some(Status::Done)).count();
        Ok(ToolOutput::from(format!("Saved: {done} of {} done.", tasks.len())).with_value(list))
    }
}

fn show(tasks: &[Task]) -> String {
    let row = |(number, task): (usize, &Task)| {
        let status = match task.status {
            Some(Status::Done) => "done",
            Some(Status::InProgress) => "in_progress",
            Some(Status::Todo) | None => "todo",
        };
        let notes = task.notes.iter().flat_map(|notes| notes.lines()).map(|line| format!("\n   {line}"));
        format!("{number}. [{status}] {}{}", task.title, notes.collect::<String>())
    };
    if tasks.is_empty() {
        return "The list is empty.".into();
    }
    (1..).zip(tasks).map(row).collect::<Vec<_>>().join("\n")
}
