//! A conversation as OpenHands' client expects to be told of it.

use ironhand_sdk::events::{Outcome, Status, StopReason};
use ironhand_sdk::hosting::State;
use ironhand_sdk::wire::Activity;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::agent::USUAL_ITERATIONS;
use super::{fields, is_given, items, text};
use crate::hub::Hosted;
use crate::problem::Result;

const NOTE: &str = "openhands";
/// The fields of a request that the client wants back, and that hold nothing secret.
const ECHOED: [&str; 7] = [
    "client_tools",
    "confirmation_policy",
    "max_iterations",
    "security_analyzer",
    "stuck_detection",
    "tags",
    "tool_module_qualnames",
];
const SHOWN_OF_A_MODEL: [&str; 6] =
    ["model", "usage_id", "temperature", "max_input_tokens", "max_output_tokens", "stream"];

/// What the client said of itself. It is stored in the clear, so it has no key, secret or address.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Echo(pub Map<String, Value>);

impl Echo {
    pub(super) fn of_request(request: &Value) -> Self {
        let given = ECHOED.into_iter().filter(|name| !request[name].is_null());
        let mut echo: Map<_, _> = given.map(|name| (name.into(), request[name].clone())).collect();
        let (agent, context) = (&request["agent"], &request["agent"]["agent_context"]);
        let mut shown = json!({
            "kind": "Agent",
            "llm": pick(&agent["llm"], &SHOWN_OF_A_MODEL),
            "tools": items(&agent["tools"]).map(|tool| pick(tool, &["name"])).collect::<Value>(),
        });
        if is_given(&context["user_message_suffix"]) {
            shown["agent_context"] = pick(context, &["user_message_suffix"]);
        }
        echo.insert("agent".into(), shown);
        Self(echo)
    }

    /// A conversation that began elsewhere has an empty one.
    pub(super) async fn of(hosted: &Hosted) -> Result<Self> {
        Ok(hosted.hub.host.note(&hosted.id, NOTE).await?.unwrap_or_default())
    }

    pub(super) async fn save(&self, hosted: &Hosted) -> Result<()> {
        Ok(hosted.hub.host.set_note(&hosted.id, NOTE, self).await?)
    }

    pub(super) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }
}

pub(super) async fn info(hosted: &Hosted) -> Result<Value> {
    // In this order, so that a run that has just ended is not missed.
    let (activity, has_failed) = (hosted.activity(), hosted.failure().is_some());
    let (echo, summary) = (Echo::of(hosted).await?, hosted.summary().await?);
    let usage_id =
        Some(text(&echo.get("agent")["llm"]["usage_id"])).filter(|id| !id.is_empty()).unwrap_or("default");
    let describe = |state: &State| {
        let model = state.model.as_ref().map_or("", |model| &model.name);
        let (spent, usage) = (state.totals.spent, state.totals.spent.usage);
        let tokens = json!({
            "model": model,
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "cache_read_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
            "reasoning_tokens": usage.reasoning,
        });
        let metrics = json!({"model_name": model, "accumulated_cost": spent.known_cost, "accumulated_token_usage": tokens});
        let policy = match state.setup.guards.confirm.as_deref() {
            None => "NeverConfirm",
            Some("risky") => "ConfirmRisky",
            Some(_) => "AlwaysConfirm",
        };
        json!({
            "id": summary.id,
            "title": summary.title,
            "updated_at": summary.updated,
            "execution_status": match activity {
                Activity::Resting if has_failed => "error",
                Activity::Resting => resting_status(state),
                Activity::Queued | Activity::Running => "running",
            },
            "agent": {"kind": "Agent", "llm": {"model": model, "usage_id": usage_id}, "tools": []},
            "workspace": {"kind": "LocalWorkspace", "working_dir": summary.directory},
            "persistence_dir": "",
            "max_iterations": USUAL_ITERATIONS,
            "confirmation_policy": {"kind": policy},
            "stats": {"usage_to_metrics": {usage_id: metrics}},
            "tool_module_qualnames": {},
            "client_tools": [],
        })
    };
    let mut info = hosted.look(describe).await?;
    echo.0.iter().for_each(|(name, value)| info[name] = value.clone());
    Ok(info)
}

/// What has stopped a run short is an error there, unless the user did.
pub(super) fn error_code(status: Status, reason: Option<StopReason>) -> Option<&'static str> {
    match (status, reason) {
        (Status::Error, _) => Some("AgentError"),
        (_, Some(StopReason::StepLimit)) => Some("MaxIterationsReached"),
        (_, Some(StopReason::CostLimit)) => Some("MaxBudgetReached"),
        (_, Some(StopReason::TimeLimit)) => Some("TimeLimitReached"),
        (_, Some(StopReason::Unverified)) => Some("CheckFailed"),
        _ => None,
    }
}

fn resting_status(state: &State) -> &'static str {
    let last_results =
        state.view.entries().last().and_then(|entry| entry.turn.exchange()).map(|it| &it.results);
    let was_refused = last_results.into_iter().flatten().flatten().last().is_some_and(|result| {
        super::kinds::refusal(Outcome::Skipped, &ironhand_sdk::events::text_of(&result.content)).is_some()
            && result.is_error
    });
    match state.status {
        _ if error_code(state.status, state.stop_reason).is_some() => "error",
        Status::Paused if was_refused || state.stop_reason == Some(StopReason::Rewound) => "idle",
        Status::Paused | Status::Running => "paused",
        Status::WaitingForConfirmation => "waiting_for_confirmation",
        Status::Finished => "finished",
        Status::Stuck => "stuck",
        _ => "idle",
    }
}

fn pick(object: &Value, names: &[&str]) -> Value {
    let kept = fields(object).filter(|(name, value)| names.contains(&name.as_str()) && !value.is_null());
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
