//! The rules of Ollama's own API. It refuses little, so this also refuses what it would silently get wrong.

use serde_json::Value;

use super::{Verdict, at, check_fields, check_tool_name, is_base64, require, string};
use crate::received::list;

pub(super) fn check(body: &Value) -> Verdict {
    check_fields(body, "model stream truncate shift think options tools messages")?;
    require(body["options"]["num_ctx"].is_u64(), "without num_ctx the prompt is cut to 4096 tokens")?;
    for tool in list(&body["tools"]) {
        check_tool_name(&tool["function"]["name"])?;
        let mut properties = tool["function"]["parameters"]["properties"].as_object().into_iter().flatten();
        require(properties.all(|(_, schema)| schema.is_object()), "cannot unmarshal into api.ToolProperty")?;
    }
    let mut awaited = Vec::new();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        at(format_args!("messages[{index}]"), check_message(message, &mut awaited))?;
    }
    require(awaited.is_empty(), "a call has no result")
}

/// Results are matched with calls by their order. `awaited` holds the tools' names, last first.
fn check_message<'a>(message: &'a Value, awaited: &mut Vec<&'a Value>) -> Verdict {
    check_fields(message, "role content thinking images tool_calls tool_name tool_call_id")?;
    require(message["content"].is_string(), "cannot unmarshal into content of type string")?;
    require(list(&message["images"]).iter().all(|image| is_base64(string(image))), "illegal base64 data")?;
    let expected = (message["role"] == "tool").then_some(&message["tool_name"]);
    require(awaited.pop() == expected, "each call must be followed by its result, with `tool_name`")?;
    for call in list(&message["tool_calls"]).iter().rev() {
        require(
            call["function"]["arguments"].is_object(),
            "cannot unmarshal into api.ToolCallFunctionArguments",
        )?;
        awaited.push(&call["function"]["name"]);
    }
    Ok(())
}
