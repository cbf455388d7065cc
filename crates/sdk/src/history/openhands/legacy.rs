//! The layout of OpenHands 0.x: numbered actions and observations. Its pickles are not read.

use std::collections::{HashMap, HashSet};

use ironhand_events::{Outcome, ToolCall};
use serde_json::{Value, json};

use super::{Call, CallResult, Said, Story, What, items, owned, text};

/// Actions that only steer OpenHands itself.
const INTERNAL: [&str; 7] =
    ["system", "recall", "null", "change_agent_state", "condensation_request", "loop_recovery", "reject"];

#[derive(Default)]
struct Reader {
    story: Story,
    /// The call that each action stands for.
    calls: HashMap<String, String>,
    /// The latest reply's calls that have no result yet. Each has an action of its own, and in confirmation mode two.
    known: HashSet<String>,
    /// The call of a delegate, whose own events come before its result.
    delegation: Option<String>,
}

pub(super) fn read(events: &[Value], metadata: &Value) -> Story {
    let mut reader = Reader::default();
    (reader.story.id, reader.story.title) = (owned(&metadata["conversation_id"]), owned(&metadata["title"]));
    for event in events {
        let id = event["id"].to_string();
        match (event["action"].as_str(), event["observation"].as_str()) {
            (_, Some("delegate")) => {
                let report = format!("{}\n{}", text(&event["content"]), event["extras"]["outputs"]);
                let result =
                    CallResult { outcome: Outcome::Done, said: report.trim().into(), exit_code: None };
                reader.story.answer(id, &reader.delegation.take().unwrap_or_default(), result);
            }
            _ if reader.delegation.is_some() => {}
            (Some(action), _) => reader.action(id, action, event, events.len()),
            (_, Some(observation)) => reader.observation(id, observation, event),
            (None, None) => {}
        }
    }
    reader.story
}

impl Reader {
    fn action(&mut self, id: String, action: &str, event: &Value, count: usize) {
        let (arguments, is_users) = (&event["args"], event["source"] == "user");
        let reply = |text: &str, calls| What::Reply { text: text.into(), reasoning: String::new(), calls };
        let what = match action {
            _ if INTERNAL.contains(&action) => return,
            "message" if is_users => {
                let images =
                    items(&arguments["image_urls"]).chain(items(&arguments["images_urls"])).filter_map(owned);
                What::User(Said { text: text(&arguments["content"]).into(), images: images.collect() })
            }
            "message" => reply(text(&arguments["content"]), Vec::new()),
            "condensation" => {
                let [first, last] =
                    ["start", "end"].map(|end| arguments[format!("forgotten_events_{end}_id")].as_u64());
                let range = first
                    .zip(last)
                    .into_iter()
                    .flat_map(|(first, last)| first..=last)
                    .take(count)
                    .map(|id| id.to_string());
                let forgotten =
                    items(&arguments["forgotten_event_ids"]).map(Value::to_string).chain(range).collect();
                What::Summary { text: text(&arguments["summary"]).into(), forgotten }
            }
            "run" if is_users => {
                What::Aside(format!("[The user has run this command: {}]", text(&arguments["command"])))
            }
            _ if is_users => return,
            _ => {
                let (call, calls, words) = self.calls_of(&id, action, event);
                self.calls.insert(id.clone(), call.clone());
                if !self.known.contains(&call) {
                    self.known = calls.iter().map(|call| call.id.clone()).collect();
                    self.story.push(
                        id.clone(),
                        event,
                        reply(&words, calls.into_iter().map(|call| Call { call, result: None }).collect()),
                    );
                }
                self.delegation = (action == "delegate").then(|| call.clone());
                if action == "finish" {
                    self.known.clear();
                    let said = text(&arguments["final_thought"]).into();
                    self.story.answer(
                        id,
                        &call,
                        CallResult { outcome: Outcome::Done, said, exit_code: None },
                    );
                }
                return;
            }
        };
        self.story.push(id, event, what);
    }

    /// The action's own call, all those of its reply, and that reply's words.
    fn calls_of(&mut self, id: &str, action: &str, event: &Value) -> (String, Vec<ToolCall>, String) {
        let (metadata, arguments) = (&event["tool_call_metadata"], &event["args"]);
        let (response, own) = (&metadata["model_response"], text(&metadata["tool_call_id"]));
        let message = &response["choices"][0]["message"];
        let written = items(&message["tool_calls"]).map(|call| {
            ToolCall::new(
                text(&call["id"]),
                text(&call["function"]["name"]),
                text(&call["function"]["arguments"]),
            )
        });
        let calls: Vec<_> = written.collect();
        if calls.iter().any(|call| call.id == own) {
            self.story.model = text(&response["model"]).into();
            return (own.into(), calls, text(&message["content"]).into());
        }
        // The oldest versions kept only the action.
        let (tool, arguments) = match action {
            "run" => ("terminal", json!({"command": arguments["command"]})),
            "run_ipython" => ("python", json!({"code": arguments["code"]})),
            "finish" => (
                "finish",
                json!({"message": arguments["final_thought"].as_str().unwrap_or(text(&arguments["thought"]))}),
            ),
            other => (other, arguments.clone()),
        };
        let call = format!("call_{id}");
        (
            call.clone(),
            vec![ToolCall::new(call, tool, arguments.to_string())],
            text(&event["args"]["thought"]).into(),
        )
    }

    fn observation(&mut self, id: String, observation: &str, event: &Value) {
        let (content, extras) = (text(&event["content"]), &event["extras"]);
        self.story.directory = self
            .story
            .directory
            .take()
            .or(owned(&extras["working_dir"]))
            .or(owned(&extras["metadata"]["working_dir"]));
        let Some(call) = self.calls.remove(&event["cause"].to_string()) else {
            if observation == "error" || observation == "run" && event["source"] == "user" {
                self.story.push(id, event, What::Aside(format!("[{content}]")));
            }
            return;
        };
        let exit_code = extras["metadata"]["exit_code"].as_i64().or(extras["exit_code"].as_i64());
        let outcome = match observation {
            "user_rejected" => Outcome::Skipped,
            _ if observation == "error" || content.starts_with("ERROR:\n") => Outcome::Failed,
            _ => Outcome::Done,
        };
        let said =
            Said { text: content.into(), images: items(&extras["image_urls"]).filter_map(owned).collect() };
        let exit_code = exit_code.and_then(|code| code.try_into().ok()).filter(|&code| code >= 0);
        self.known.remove(&call);
        self.story.answer(id, &call, CallResult { outcome, said, exit_code });
    }
}
