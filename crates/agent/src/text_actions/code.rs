//! Calls as fenced blocks of Python.

use ironhand_events::{Reply, ToolCall};
use serde_json::{Value, json};

use super::parse::{replace_with_calls, unquoted_lines};

pub(super) const TOOL: &str = "python";

/// Turns the Python blocks in the reply's text into calls, up to the first words after them.
pub fn read_cells(reply: &mut Reply) {
    replace_with_calls(reply, |line| opening_fence(line).is_some(), read_cell);
}

pub(super) fn has_open_cell(text: &str) -> bool {
    unquoted_lines(text).any(|(_, line)| opening_fence(line).is_some())
}

/// A call that was made in another way, by an earlier model, appears as the Python that would make it.
pub(super) fn write_cell(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let code = match arguments["code"].as_str().filter(|_| call.name == TOOL) {
        Some(code) => code.into(),
        None => format!("{}(**{})", call.name, literal(&arguments)),
    };
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(if code.lines().any(|line| line.starts_with("```")) { longest + 1 } else { 3 });
    format!("{fence}python\n{code}\n{fence}")
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, field)| format!("{}: {}", json!(name), literal(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}

pub(super) fn opening_fence(line: &str) -> Option<&str> {
    let tag = line.trim_start_matches('`');
    let fence = &line[..line.len() - tag.len()];
    (fence.len() >= 3 && ["python", "py", "python3"].contains(&tag.trim())).then_some(fence)
}

/// A fence inside a triple-quoted string, as in a README being written, does not end the block.
fn read_cell(text: &str) -> Option<(ToolCall, &str)> {
    let (first, body) = text.split_once('\n')?;
    let (fence, mut end, mut ends) = (opening_fence(first)?, 0, Vec::new());
    for line in body.split_inclusive('\n') {
        ends.extend((line.trim_end() == fence).then_some((end, end + line.len())));
        end += line.len();
    }
    let is_outside_strings = |(end, _): &&(usize, usize)| {
        ["\"\"\"", "'''"].iter().all(|quote| body[..*end].matches(quote).count().is_multiple_of(2))
    };
    let (end, after) = *ends.iter().find(is_outside_strings).or(ends.first())?;
    let code = body[..end].strip_suffix('\n').unwrap_or(&body[..end]);
    Some((ToolCall::new("", TOOL, json!({"code": code}).to_string()), &body[after..]))
}
