//! Turns a reply's calls into actions.

use ironhand_events::{Action, Block, EventId, Reply, Stop, ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

use crate::agent_types::TOOL_ALIASES;
use crate::arguments;

const LABEL: &str = "security_risk";
const MOST_TOOLS_NAMED: usize = 40;
/// Names that models learnt from other agents.
const ALIASES: [(&str, &str); 6] = [
    ("execute_ipython_cell", "python"),
    ("bash", "terminal"),
    ("execute_bash", "terminal"),
    ("str_replace", "file_editor"),
    ("str_replace_editor", "file_editor"),
    ("str_replace_based_edit_tool", "file_editor"),
];

/// One action for each call, in order. One that cannot run says why in [`Action::invalid`].
pub fn actions(reply: &Reply, tools: &[ToolSpec]) -> Vec<Action> {
    // Some servers close the brackets of a call that was cut short, so valid JSON proves nothing.
    let last_is_cut =
        reply.stop == Stop::OutputLimit && matches!(reply.blocks.last(), Some(Block::ToolCall(_)));
    let count = reply.calls().count();
    let action = |(index, call): (usize, &ToolCall)| {
        let checked = match reply.stop {
            Stop::Refusal => Err("The reply was stopped by the provider's filter, so this call was not run.".into()),
            _ if last_is_cut && index + 1 == count => Err(
                "Your reply reached its output limit inside this call, so it was not run. Do the work in smaller pieces.".into(),
            ),
            _ => check(call, tools),
        };
        match checked {
            Ok((tool, arguments)) => labelled(Action::new(reply.step, index, &tool.name, arguments)),
            Err(why) => {
                let mut action = Action::new(reply.step, index, &call.name, Value::Object(Map::new()));
                action.invalid = Some(why);
                action
            }
        }
    };
    reply.calls().enumerate().map(action).collect()
}

/// The action for a call that the cell `parent` makes.
pub fn inner_action(parent: EventId, step: u64, tool: &ToolSpec, arguments: &Value) -> Action {
    let converted = arguments::parse(&arguments.to_string(), &tool.parameters);
    let mut action = labelled(Action::new(step, 0, &tool.name, converted.clone().unwrap_or_default()));
    (action.parent, action.invalid) =
        (Some(parent), converted.err().map(|why| format!("The arguments {why}.")));
    action
}

/// Our name for a tool that other agents call by this one.
pub fn our_name(name: &str) -> &str {
    let mut aliases = ALIASES.into_iter().chain(TOOL_ALIASES);
    aliases.find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, ours)| ours)
}

/// A tool's own name, and those that other agents have for it.
pub fn names_of(tool: &str) -> impl Iterator<Item = &str> {
    let aliases = ALIASES.into_iter().chain(TOOL_ALIASES).filter(move |(_, ours)| *ours == tool);
    [tool].into_iter().chain(aliases.map(|(alias, _)| alias))
}

/// Invites the model to say how risky its calls of `tool` are.
pub fn ask_for_label(tool: &mut ToolSpec) {
    tool.parameters["properties"][LABEL] = json!({
        "type": "string",
        "enum": ["LOW", "MEDIUM", "HIGH"],
        "description": "HIGH has the user asked first.",
    });
}

/// Moves the model's label from the arguments onto the action.
fn labelled(mut action: Action) -> Action {
    let word = action.arguments[LABEL].as_str().map(|word| Value::from(word.trim().to_lowercase()));
    action.label = word.and_then(|word| serde_json::from_value(word).ok());
    if let (Some(_), Some(arguments)) = (action.label, action.arguments.as_object_mut()) {
        arguments.shift_remove(LABEL);
    }
    action
}

fn check<'a>(call: &ToolCall, tools: &'a [ToolSpec]) -> Result<(&'a ToolSpec, Value), String> {
    let named = |name: &str| tools.iter().find(|tool| tool.name == name);
    let aliased = || named(ALIASES.iter().find(|(alias, _)| *alias == call.name)?.1);
    let Some(tool) = named(&call.name).or_else(aliased) else {
        let names: Vec<_> = tools.iter().take(MOST_TOOLS_NAMED).map(|tool| tool.name.as_str()).collect();
        return Err(format!("There is no tool named `{}`. The tools are: {}.", call.name, names.join(", ")));
    };
    let arguments = arguments::parse(&call.arguments, &tool.parameters);
    arguments
        .map(|arguments| (tool, arguments))
        .map_err(|why| format!("The arguments {why}, so the call was not run."))
}
