//! Our log as OpenHands' events. One of ours becomes none, one or several, each with an id that never changes.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::Extension;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::{
    Action, ActionResult, Block, Condensation, Content, Event, EventId, EventKind, Outcome, Reply, Status,
    StopReason,
};
use ironhand_sdk::hosting::{keep_both_ends, left_out};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::info::{Echo, error_code};
use super::{Shared, kinds};
use crate::http::{Found, Json, Query};
use crate::hub::Hosted;
use crate::lock;
use crate::problem::{Problem, Result};

/// The client hangs up on a frame of over 1 MiB.
const LARGEST_EVENT: usize = 900_000;
const LARGEST_IMAGE: usize = 300_000;
const LARGEST_PAGE: usize = 100;
const BATCH: usize = 512;
/// How many conversations' translations are kept, since the client reads every page after every run.
const MOST_KEPT: usize = 16;

pub(super) struct Translator {
    hosted: Arc<Hosted>,
    echo: Echo,
    /// The last of our events that it has taken.
    pub seen: EventId,
    /// In microseconds. The client sorts by time, so no two events may have the same.
    clock: i64,
    has_prompt: bool,
    reply: Option<(EventId, Reply)>,
    open: HashMap<EventId, (Action, String)>,
    /// What a summary can make the model forget, with the step of each.
    remembered: Vec<(u64, String)>,
    step: u64,
}

type Translated = Arc<tokio::sync::Mutex<(Translator, Vec<Value>)>>;

/// By each conversation's id and generation, the latest first.
#[derive(Default)]
pub(super) struct Pages(Mutex<VecDeque<((String, u64), Translated)>>);

#[derive(Deserialize)]
pub(super) struct Page {
    page_id: Option<String>,
    limit: Option<usize>,
    sort_order: Option<String>,
    kind: Option<String>,
}

pub(super) async fn search(
    Extension(layer): Shared,
    Found(hosted): Found,
    Query(page): Query<Page>,
) -> Result<Json<Value>> {
    let translated = layer.pages.of(hosted).await?;
    let (translator, all) = &mut *translated.lock().await;
    all.extend(translator.catch_up().await?);

    let is_wanted = |event: &&Value| {
        page.kind.as_deref().is_none_or(|kind| kind.rsplit('.').next() == event["kind"].as_str())
    };
    let mut found: Vec<_> = all.iter().filter(is_wanted).collect();
    if page.sort_order.as_deref() == Some("TIMESTAMP_DESC") {
        found.reverse();
    }
    let start = page.page_id.map_or(Some(0), |id| found.iter().position(|event| event["id"] == id));
    let rest =
        &found[start.ok_or_else(|| Problem::invalid("`page_id` is no event of this conversation"))?..];
    let size = page.limit.unwrap_or(LARGEST_PAGE).clamp(1, LARGEST_PAGE);
    Ok(Json(
        json!({"items": rest[..size.min(rest.len())], "next_page_id": rest.get(size).map(|event| &event["id"])}),
    ))
}

impl Pages {
    async fn of(&self, hosted: Arc<Hosted>) -> Result<Translated> {
        let key = (hosted.id.clone(), hosted.generation());
        let kept =
            lock(&self.0).iter().find(|(own, _)| *own == key).map(|(_, translated)| translated.clone());
        let translated = match kept {
            Some(translated) => translated,
            None => Arc::new((Translator::new(hosted).await?, Vec::new()).into()),
        };
        let mut all = lock(&self.0);
        all.retain(|((id, _), _)| *id != key.0);
        all.truncate(MOST_KEPT - 1);
        all.push_front((key, translated.clone()));
        Ok(translated)
    }
}

impl Translator {
    pub(super) async fn new(hosted: Arc<Hosted>) -> Result<Self> {
        let (echo, (seen, clock, has_prompt, reply, open, remembered, step)) =
            (Echo::of(&hosted).await?, Default::default());
        Ok(Self { hosted, echo, seen, clock, has_prompt, reply, open, remembered, step })
    }

    /// Translates what the store has beyond what has been taken.
    pub(super) async fn catch_up(&mut self) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        while let (events, Some(last)) =
            self.hosted.hub.host.events(&self.hosted.id, self.seen, BATCH).await?
        {
            for event in events {
                all.extend(self.take(&event).await);
            }
            self.seen = last;
        }
        Ok(all)
    }

    pub(super) async fn take(&mut self, event: &Event) -> Vec<Value> {
        let bodies = self.translate(event).await;
        self.seen = event.id;
        let complete = |(index, mut body): (usize, Value)| {
            self.clock = event.time.as_microsecond().max(self.clock + 1);
            (body["id"], body["timestamp"]) =
                (id_of(&self.hosted.id, event.id, index).into(), timestamp(self.clock).into());
            fit(body)
        };
        bodies.into_iter().enumerate().map(complete).collect()
    }

    /// Whether the client has asked for its model's words as they come.
    pub(super) fn is_streaming(&self) -> bool {
        self.echo.get("agent")["llm"]["stream"] != false
    }

    /// An event that is not stored, and sorts after all that have been sent.
    pub(super) fn passing(&self, mut body: Value) -> Value {
        let time = Timestamp::now().as_microsecond().max(self.clock);
        (body["id"], body["timestamp"]) = (Uuid::new_v4().to_string().into(), timestamp(time).into());
        fit(body)
    }

    async fn translate(&mut self, event: &Event) -> Vec<Value> {
        let own_id = id_of(&self.hosted.id, event.id, 0);
        let body = match &event.kind {
            EventKind::Setup(setup) if !std::mem::replace(&mut self.has_prompt, true) => {
                return vec![
                    json!({"kind": "SystemPromptEvent", "source": "agent", "system_prompt": words(&setup.system_prompt), "tools": []}),
                ];
            }
            EventKind::UserMessage { content, .. } => message("user", "user", self.content(content).await),
            EventKind::Nudge { text } => message("environment", "user", json!([words(text)])),
            EventKind::Reply(reply) => {
                (self.reply, self.step) = (Some((event.id, reply.clone())), reply.step);
                if reply.calls().next().is_some() {
                    return Vec::new();
                }
                let mut body = message("agent", "assistant", json!([words(&reply.text())]));
                body["llm_response_id"] = own_id.as_str().into();
                body
            }
            EventKind::ActionProposed(action) if action.parent.is_none() => self.action(event.id, action),
            EventKind::ActionResult(result) => match self.open.remove(&result.action) {
                Some((action, call)) => self.observation(&action, &call, result).await,
                None => return Vec::new(),
            },
            EventKind::MessageBlocked { reason, .. } => {
                let hook = json!({
                    "kind": "HookExecutionEvent", "source": "hook", "hook_event_type": "UserPromptSubmit", "hook_command": "",
                    "success": false, "blocked": true, "exit_code": 2, "reason": reason,
                });
                return vec![hook];
            }
            EventKind::CondensationRequested => {
                return vec![json!({"kind": "CondensationRequest", "source": "environment"})];
            }
            EventKind::Condensed(Condensation::Summarised { after_step, through_step, text, .. }) => {
                let is_covered =
                    |(step, _): &mut (u64, String)| (after_step + 1..=*through_step).contains(step);
                let forgotten: Vec<_> =
                    self.remembered.extract_if(.., is_covered).map(|(_, id)| id).collect();
                let offset = 1 + self.remembered.iter().filter(|(step, _)| step <= after_step).count();
                let summary = json!({
                    "kind": "Condensation", "source": "environment", "forgotten_event_ids": forgotten, "summary": text,
                    "summary_offset": offset, "llm_response_id": own_id,
                });
                return vec![summary];
            }
            EventKind::Status { status, reason, detail } => return stop(*status, *reason, detail.as_deref()),
            _ => return Vec::new(),
        };
        self.remembered.push((self.step, own_id));
        vec![body]
    }

    fn action(&mut self, id: EventId, action: &Action) -> Value {
        let (reply_id, reply) = self.reply.clone().unwrap_or_default();
        let (call, is_first) = (reply.calls().nth(action.index), action.index == 0);
        // A provider's id may be empty, or repeat another.
        let is_usable = |call: &&str| !call.is_empty() && self.open.values().all(|(_, other)| other != call);
        let call_id =
            call.map(|call| call.id.as_str()).filter(is_usable).map_or(format!("call_{id}"), String::from);
        let arguments = call.map_or(action.arguments.to_string(), |call| call.arguments.clone());
        let thought = Some(reply.text()).filter(|text| is_first && !text.is_empty());
        let mut body = json!({
            "kind": "ActionEvent",
            "source": "agent",
            "thought": thought.iter().map(|text| words(text)).collect::<Value>(),
            "tool_name": action.tool,
            "tool_call_id": call_id,
            "tool_call": {"id": call_id, "name": action.tool, "arguments": arguments, "origin": "completion"},
            "llm_response_id": id_of(&self.hosted.id, reply_id, 0),
            "security_risk": action.label.map_or("UNKNOWN".into(), |risk| risk.to_string().to_uppercase()),
        });
        if action.invalid.is_none() {
            body["action"] = kinds::action(action, &self.echo);
        }
        let reasoning = reply.blocks.iter().filter_map(|block| {
            if let Block::Reasoning { text, .. } = block { Some(text.as_str()) } else { None }
        });
        if let Some(reasoning) =
            Some(reasoning.collect::<String>()).filter(|text| is_first && !text.is_empty())
        {
            body["reasoning_content"] = reasoning.into();
        }
        self.open.insert(id, (action.clone(), call_id));
        body
    }

    async fn observation(&self, action: &Action, call: &str, result: &ActionResult) -> Value {
        let (said, action_id) = (result.text(), id_of(&self.hosted.id, result.action, 0));
        let mut body = match kinds::refusal(result.outcome, &said) {
            Some((source, reason)) => json!({
                "kind": "UserRejectObservation", "source": "environment", "action_id": action_id,
                "rejection_reason": reason, "rejection_source": source,
            }),
            None if action.invalid.is_some() || result.outcome == Outcome::Skipped => {
                json!({"kind": "AgentErrorEvent", "source": "agent", "error": said})
            }
            None => {
                let observation =
                    kinds::observation(action, result, &self.echo, self.content(&result.content).await);
                json!({"kind": "ObservationEvent", "source": "environment", "action_id": action_id, "observation": observation})
            }
        };
        (body["tool_name"], body["tool_call_id"]) = (action.tool.as_str().into(), call.into());
        body
    }

    async fn content(&self, content: &[Content]) -> Value {
        let mut parts = Vec::new();
        for part in content {
            parts.push(match part {
                Content::Text { text } => words(text),
                Content::Image { media_type, blob } => match self.hosted.hub.host.blob(&self.hosted.id, blob.as_str()).await {
                    Ok(Some(bytes)) if bytes.len() <= LARGEST_IMAGE / content.len() => {
                        json!({"type": "image", "image_urls": [format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))]})
                    }
                    _ => words(&format!("[An image: /api/v1/conversations/{}/blobs/{blob}]", self.hosted.id)),
                },
                _ => continue,
            });
        }
        parts.into()
    }
}

/// The conversation's id, with the number of our event and a count in place of its end.
fn id_of(conversation: &str, event: EventId, index: usize) -> String {
    let (start, _) = Uuid::try_parse(conversation).unwrap_or_default().as_u64_pair();
    Uuid::from_u64_pair(start, 1 << 63 | event << 8 | index as u64).to_string()
}

/// The event of ours that one of theirs was made from.
pub(super) fn source_of(conversation: &str, id: &str) -> Option<EventId> {
    let (_, end) = Uuid::try_parse(id).ok()?.as_u64_pair();
    let event = (end & !(1 << 63)) >> 8;
    (id_of(conversation, event, end as usize & 0xff) == id).then_some(event)
}

pub(super) fn error(code: &str, detail: &str) -> Value {
    json!({"kind": "ConversationErrorEvent", "source": "environment", "code": code, "detail": detail})
}

/// The status itself goes only in snapshots. A stored one would be replayed to a client that reconnects in a later run.
fn stop(status: Status, reason: Option<StopReason>, detail: Option<&str>) -> Vec<Value> {
    let stop = match (error_code(status, reason), reason) {
        (Some(code), _) => error(code, detail.unwrap_or_default()),
        (None, Some(StopReason::Requested)) => json!({"kind": "PauseEvent", "source": "user"}),
        (None, Some(StopReason::Interrupted)) => json!({"kind": "InterruptEvent", "source": "user"}),
        _ => return Vec::new(),
    };
    vec![stop]
}

fn message(source: &str, role: &str, content: Value) -> Value {
    json!({"kind": "MessageEvent", "source": source, "llm_message": {"role": role, "content": content}})
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn timestamp(microseconds: i64) -> String {
    format!("{:.6}", Timestamp::from_microsecond(microseconds).unwrap_or_default())
        .trim_end_matches('Z')
        .into()
}

/// Cuts the middle out of the longest texts, until the client can take it.
fn fit(mut event: Value) -> Value {
    fn cut(value: &mut Value, most: usize) {
        match value {
            Value::String(text) if text.len() > most => {
                *text = keep_both_ends(text, most, left_out).into_owned()
            }
            Value::Array(items) => {
                items.truncate(most);
                items.iter_mut().for_each(|item| cut(item, most));
            }
            Value::Object(fields) => fields.values_mut().for_each(|field| cut(field, most)),
            _ => {}
        }
    }

    let mut most = LARGEST_EVENT;
    while most > 200 && event.to_string().len() > LARGEST_EVENT {
        most /= 2;
        cut(&mut event, most);
    }
    event
}
