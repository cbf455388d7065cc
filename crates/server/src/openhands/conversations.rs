//! The routes under `/api/conversations`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::{Decision, EventKind};
use ironhand_sdk::hosting::{Extent, Host};
use ironhand_sdk::wire::{Activity, Code};
use ironhand_sdk::{Fork, Rewind};
use serde_json::{Value, json};
use uuid::Uuid;

use super::events::source_of;
use super::info::{Echo, info};
use super::{Shared, agent, is_given, items, success, text, unsupported};
use crate::api::Made;
use crate::http::{Found, Json};
use crate::hub::{Caller, Halt, Hosted, Newcomer, Order, Owner};
use crate::problem::{Problem, Result};

/// The snapshot that ends a run has to reach the client before it can begin the next.
const SNAPSHOTS_LEAD: Duration = Duration::from_millis(200);

type Answer = Result<Json<Value>>;

pub(super) async fn create(caller: Caller, owner: Owner, Json(request): Json<Value>) -> Result<Made<Value>> {
    let (id, brief) = (new_id(&request["conversation_id"])?, agent::brief(&request)?);
    caller.remark(id);
    let directory = owner.roots.workspace(Path::new(text(&request["workspace"]["working_dir"])))?;
    let first = Some(&request["initial_message"]).filter(|message| is_given(message));
    first.map(read_message).transpose()?;
    let newcomer = Newcomer { id, directory, worktree: request["worktree"] == true, repository: true, brief };
    let (hosted, is_new) = owner.create(newcomer).await?;
    if is_new {
        Echo::of_request(&request).save(&hosted).await?;
        if let Some(message) = first {
            say(&hosted, message, true).await?;
        }
    }
    Ok(Made { body: info(&hosted).await?, is_new })
}

pub(super) async fn describe(Extension(layer): Shared, Found(hosted): Found) -> Answer {
    // The client takes this for a passing failure, and goes on waiting for the next server.
    if hosted.hub.stopping.is_cancelled() {
        return Err(Problem::shutting_down());
    }
    if hosted.activity() == Activity::Resting {
        layer.nudges.polled_at_rest(&hosted);
    }
    info(&hosted).await.map(Json)
}

pub(super) async fn update(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(change): Json<Value>,
) -> Answer {
    if let Some(title) = change["title"].as_str() {
        hosted.rename(title).await?;
    }
    match change["tags"].is_object() {
        true => remember(&layer, &hosted, "tags", &change["tags"]).await,
        false => Ok(success()),
    }
}

pub(super) async fn delete(Extension(layer): Shared, Found(hosted): Found) -> Answer {
    hosted.delete().await?;
    layer.nudges.forget(&hosted);
    Ok(success())
}

pub(super) async fn release(Found(hosted): Found) -> Answer {
    hosted.sleep().await.map(|()| success())
}

pub(super) async fn send(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(message): Json<Value>,
) -> Answer {
    say(&hosted, &message, message["run"] == true).await?;
    layer.nudges.changed(&hosted);
    Ok(success())
}

/// There, running again is how the pending actions are approved.
pub(super) async fn run(Extension(layer): Shared, Found(hosted): Found) -> Answer {
    layer.nudges.await_callbacks(&hosted).await;
    if hosted.activity() != Activity::Resting {
        return Err(Problem::new(Code::Conflict, "the conversation is already running"));
    }
    let is_asking = |state: &ironhand_sdk::hosting::State| state.questions().next().is_some();
    let shown = hosted
        .look(|state| state.open_actions.keys().copied().filter(|_| is_asking(state)).collect())
        .await?;
    let awake = hosted.wake().await?;
    for (question, approval) in awake.pending_approvals() {
        hosted.decide(question, approval.action, Decision::Approve).await?;
    }
    hosted.request_run(Order::new(Extent::Whole).approving(shown)).await?;
    layer.nudges.run_is_awaited(&hosted);
    Ok(success())
}

/// A rejection is recorded, and the model is not asked until the next run.
pub(super) async fn respond(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(answer): Json<Value>,
) -> Answer {
    if answer["accept"].as_bool().ok_or_else(|| Problem::invalid("`accept` must be true or false"))? {
        return run(Extension(layer), Found(hosted)).await;
    }
    let (reason, questions) =
        (answer["reason"].as_str().map(String::from), hosted.wake().await?.pending_approvals());
    for (question, approval) in &questions {
        hosted.decide(*question, approval.action, Decision::Reject { reason: reason.clone() }).await?;
    }
    if !questions.is_empty() {
        layer.nudges.run_is_hidden(&hosted);
        hosted.request_run(Order::new(Extent::Actions)).await?;
        hosted.until_resting().await;
    }
    Ok(success())
}

pub(super) async fn pause(Found(hosted): Found) -> Answer {
    halt(&hosted, Halt::Pause).await
}

pub(super) async fn interrupt(Found(hosted): Found) -> Answer {
    halt(&hosted, Halt::Interrupt).await
}

pub(super) async fn condense(Found(hosted): Found) -> Answer {
    hosted.condense().await.map(|()| success())
}

pub(super) async fn set_policy(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(body): Json<Value>,
) -> Answer {
    let policy = agent::policy(&body["policy"])?;
    hosted.amend(|brief| _ = brief.settings.insert("confirm".into(), policy.into())).await?;
    remember(&layer, &hosted, "confirmation_policy", &body["policy"]).await
}

pub(super) async fn set_analyzer(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(body): Json<Value>,
) -> Answer {
    agent::check_analyzer(&body["security_analyzer"])?;
    remember(&layer, &hosted, "security_analyzer", &body["security_analyzer"]).await
}

pub(super) async fn set_secrets(Found(hosted): Found, Json(body): Json<Value>) -> Answer {
    let secrets = agent::secrets(&body["secrets"])?;
    hosted.amend(|brief| brief.secrets.extend(secrets)).await.map(|()| success())
}

pub(super) async fn ask(Found(hosted): Found, Json(body): Json<Value>) -> Answer {
    Ok(Json(json!({"response": hosted.wake().await?.ask(text(&body["question"])).await?})))
}

/// There, a fork works on the same files.
pub(super) async fn fork(Found(hosted): Found, Json(body): Json<Value>) -> Result<Made<Value>> {
    body["title"].as_str().map(Host::check_title).transpose()?;
    let fork = match body["from_event_id"].as_str() {
        Some(event) => Fork::at_step(step_of(&hosted, event).await?),
        None => Fork::latest(),
    };
    let (copy, _) = hosted.fork(new_id(&body["id"])?, fork.in_place()).await?;
    let mut echo = Echo::of(&hosted).await?;
    echo.0.insert(
        "tags".into(),
        body.get("tags").filter(|tags| tags.is_object()).cloned().unwrap_or(json!({})),
    );
    echo.save(&copy).await?;
    if let Some(title) = body["title"].as_str() {
        copy.rename(title).await?;
    }
    Ok(Made { body: info(&copy).await?, is_new: true })
}

/// The history goes back to the end of the event's step, and the files stay.
pub(super) async fn navigate(
    Extension(layer): Shared,
    Found(hosted): Found,
    Json(body): Json<Value>,
) -> Answer {
    let event = body["event_id"]
        .as_str()
        .ok_or_else(|| unsupported("going back to before the task", "Start a new conversation"))?;
    hosted.rewind(Rewind::to_step(step_of(&hosted, event).await?).history_only()).await?;
    layer.nudges.changed(&hosted);
    info(&hosted).await.map(Json)
}

pub(super) async fn say(hosted: &Arc<Hosted>, message: &Value, runs: bool) -> Result<()> {
    let (mut words, images) = read_message(message)?;
    if let Some(suffix) =
        Echo::of(hosted).await?.get("agent")["agent_context"]["user_message_suffix"].as_str()
    {
        words = format!("{words}\n\n{suffix}");
    }
    hosted.send(words, images, None).await?;
    if runs { hosted.request_run(Order::new(Extent::Whole)).await } else { Ok(()) }
}

async fn halt(hosted: &Hosted, halt: Halt) -> Answer {
    hosted.halt(halt).await?;
    hosted.until_resting().await;
    tokio::time::sleep(SNAPSHOTS_LEAD).await;
    Ok(success())
}

fn read_message(message: &Value) -> Result<(String, Vec<Vec<u8>>)> {
    if !["", "user"].contains(&text(&message["role"])) {
        return Err(unsupported(
            &format!("a message in the role `{}`", text(&message["role"])),
            "Send it as `user`",
        ));
    }
    let content = &message["content"];
    let words: Vec<_> =
        content.as_str().into_iter().chain(items(content).filter_map(|part| part["text"].as_str())).collect();
    let image = |url: &Value| {
        let data = text(url)
            .strip_prefix("data:")
            .and_then(|rest| BASE64_STANDARD.decode(rest.split_once(";base64,")?.1).ok());
        data.ok_or_else(|| unsupported("an image that is only an address", "Send it as a data: URL"))
    };
    let images =
        items(content).flat_map(|part| items(&part["image_urls"])).map(image).collect::<Result<_>>()?;
    Ok((words.join("\n"), images))
}

fn new_id(id: &Value) -> Result<Uuid> {
    let given = id.as_str().map(Uuid::try_parse).transpose();
    match given.map_err(|_| Problem::invalid("a conversation's id must be a UUID"))? {
        Some(id) if id.get_version_num() == 8 => {
            Err(Problem::invalid("UUIDs of version 8 are for the server to give out; choose another id"))
        }
        given => Ok(given.unwrap_or_else(Uuid::new_v4)),
    }
}

async fn remember(layer: &super::Layer, hosted: &Hosted, name: &str, value: &Value) -> Answer {
    let mut echo = Echo::of(hosted).await?;
    echo.0.insert(name.into(), value.clone());
    echo.save(hosted).await?;
    layer.nudges.changed(hosted);
    Ok(success())
}

/// The step that an event is part of, or else the last before it.
async fn step_of(hosted: &Hosted, event: &str) -> Result<u64> {
    let (summary, unknown) =
        (hosted.summary().await?, || Problem::not_found("the conversation has no such event"));
    let source =
        source_of(&hosted.id, event).filter(|&source| source <= summary.last_event).ok_or_else(unknown)?;
    let events = hosted.hub.host.history().transcript(&summary).await?.events;
    let earlier = &events[..events.partition_point(|event| event.id <= source)];
    let branch = ironhand_sdk::hosting::active_branch(earlier);
    let mut steps = earlier.iter().rev().filter(|event| branch.contains(&event.id));
    Ok(steps
        .find_map(|event| if let EventKind::Reply(reply) = &event.kind { Some(reply.step) } else { None })
        .unwrap_or(0))
}
