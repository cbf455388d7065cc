//! The layout of OpenHands' SDK: `base_state.json`, and events that form a tree.

use ironhand_events::{Outcome, ToolCall};
use serde_json::Value;

use super::{Call, CallResult, Entry, Said, Story, What, items, owned, text};

pub(super) fn read(events: &[Value], state: &Value, meta: &Value) -> Story {
    let mut story = Story {
        id: owned(&state["id"]),
        title: owned(&meta["title"]),
        model: text(&state["agent"]["llm"]["model"]).into(),
        directory: owned(&state["workspace"]["working_dir"]),
        confirm: match text(&state["confirmation_policy"]["kind"]) {
            "AlwaysConfirm" => Some("always"),
            "ConfirmRisky" => Some("risky"),
            _ => None,
        },
        entries: Vec::new(),
    };
    let mut response = None;
    for event in active_branch(events, state) {
        let (id, call) = (text(&event["id"]).to_owned(), text(&event["tool_call_id"]));
        let result = |outcome, said| CallResult { outcome, said, exit_code: None };
        match text(&event["kind"]) {
            "MessageEvent" => story.push(id, event, message(event)),
            "ActionEvent" => {
                let is_sibling =
                    response.replace(&event["llm_response_id"]) == Some(&event["llm_response_id"]);
                let written = &event["tool_call"];
                let function = written.get("function").unwrap_or(written);
                let call = Call {
                    call: ToolCall::new(call, text(&function["name"]), text(&function["arguments"])),
                    result: None,
                };
                match story.entries.last_mut() {
                    Some(Entry { ids, what: What::Reply { calls, .. }, .. })
                        if is_sibling && calls.iter().all(|it| it.result.is_none()) =>
                    {
                        calls.push(call);
                        ids.push(id);
                    }
                    _ => {
                        let (text, reasoning) =
                            (said(&[&event["thought"]]).text, text(&event["reasoning_content"]).into());
                        story.push(id, event, What::Reply { text, reasoning, calls: vec![call] });
                    }
                }
            }
            "ObservationEvent" => story.answer(id, call, observation(event)),
            "AgentErrorEvent" => {
                story.answer(id, call, result(Outcome::Failed, text(&event["error"]).into()))
            }
            "UserRejectObservation" => {
                let why = format!(
                    "Not run, because the user rejected it, saying: {}",
                    text(&event["rejection_reason"])
                );
                story.answer(id, call, result(Outcome::Skipped, why.as_str().into()));
            }
            "Condensation" => {
                let forgotten = items(&event["forgotten_event_ids"]).filter_map(owned).collect();
                story.push(id, event, What::Summary { text: text(&event["summary"]).into(), forgotten });
            }
            _ => {}
        }
    }
    story
}

/// The head and its ancestors, oldest first. An event that names no parent, or a lost one, follows the one before.
fn active_branch<'a>(events: &'a [Value], state: &Value) -> Vec<&'a Value> {
    const ROOT: &str = "__root__";
    let position = |id: &Value, before: usize| {
        events[..before].iter().rposition(|event| id.is_string() && event["id"] == *id)
    };
    let mut next = position(&state["leaf_event_id"], events.len()).or(events.len().checked_sub(1));
    let mut branch = Vec::new();
    while let Some(index) = next.filter(|_| state["head_is_empty"] != true) {
        let parent = &events[index]["parent_id"];
        branch.push(&events[index]);
        next = position(parent, index).or(index.checked_sub(1)).filter(|_| parent != ROOT);
    }
    branch.reverse();
    branch
}

fn message(event: &Value) -> What {
    let (message, content) = (&event["llm_message"], &event["llm_message"]["content"]);
    match (text(&event["source"]), text(&message["role"])) {
        (_, "assistant") => What::Reply {
            text: said(&[content]).text,
            reasoning: text(&message["reasoning_content"]).into(),
            calls: Vec::new(),
        },
        ("user", _) => What::User(said(&[content, &event["extended_content"]])),
        _ => What::Aside(said(&[content]).text),
    }
}

fn observation(event: &Value) -> CallResult {
    let observation = &event["observation"];
    let mut said = said(&[&observation["content"], &event["extended_content"]]);
    if said.text.is_empty() {
        // Before 1.0, each class had a field of its own.
        said.text = ["output", "message", "content"]
            .iter()
            .find_map(|name| owned(&observation[name]))
            .unwrap_or_default();
    }
    let exit_code =
        observation["exit_code"].as_i64().and_then(|code| code.try_into().ok()).filter(|&code| code >= 0);
    let has_failed = observation["is_error"] == true && exit_code.is_none();
    CallResult { outcome: if has_failed { Outcome::Failed } else { Outcome::Done }, said, exit_code }
}

fn said(contents: &[&Value]) -> Said {
    let parts = || contents.iter().flat_map(|content| items(content));
    Said {
        text: parts().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        images: parts().flat_map(|part| items(&part["image_urls"])).filter_map(owned).collect(),
    }
}
