//! `/sockets/events/{id}`.
//!
//! The client's `run()` returns at the first snapshot that is not `running`, even one that was sent before that run. So a
//! whole snapshot goes only at the start and after a run, and other changes go a field at a time. The client ignores a
//! snapshot that comes before it has read the answer to its request, so that is sent again if it goes on polling.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::Extension;
use axum::response::Response;
use ironhand_sdk::events::{Delta, EventKind, Status};
use ironhand_sdk::wire::Activity;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::events::{Translator, error};
use super::info::info;
use super::{Shared, conversations, fields};
use crate::http::{Closing, Echo, Input, Output, Query, Upgrade};
use crate::hub::{Access, Feed, Hosted, News};
use crate::lock;
use crate::problem::{Problem, Result};

const LONGEST_CALLBACK: Duration = Duration::from_secs(2);

/// What requests have to tell a conversation's sockets.
pub(super) struct Nudges {
    sender: broadcast::Sender<(Arc<str>, Extent)>,
    runs: Mutex<HashMap<String, Run>>,
    /// The sockets that have seen no run yet, each with its conversation.
    fresh: Mutex<Vec<(String, Weak<Echo>)>>,
}

/// How much of the state is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Changes,
    Whole,
}

/// A conversation's latest run, until the client says something more.
enum Run {
    /// It has polled since that ended.
    Awaited { has_polled: bool },
    /// It only records a rejection, and the client knows of no run.
    Hidden,
}

#[derive(Deserialize)]
pub(super) struct Options {
    session_api_key: Option<String>,
    resend_mode: Option<String>,
    #[serde(default)]
    resend_all: bool,
    after_timestamp: Option<String>,
}

impl Default for Nudges {
    fn default() -> Self {
        Self { sender: broadcast::Sender::new(1024), runs: Mutex::default(), fresh: Mutex::default() }
    }
}

impl Nudges {
    pub(super) fn changed(&self, hosted: &Hosted) {
        // A hidden run stays so, since a socket may not have got to its end yet.
        lock(&self.runs).retain(|id, run| {
            *id != hosted.id || matches!(run, Run::Hidden) || hosted.activity() != Activity::Resting
        });
        let _ = self.sender.send((hosted.id.as_str().into(), Extent::Changes));
    }

    pub(super) fn forget(&self, hosted: &Hosted) {
        lock(&self.runs).remove(&hosted.id);
    }

    /// A client's callbacks may still be busy with its first snapshot, which would then end the coming run at once.
    /// It answers a ping only after them.
    pub(super) async fn await_callbacks(&self, hosted: &Hosted) {
        let fresh: Vec<_> = lock(&self.fresh).extract_if(.., |(id, _)| *id == hosted.id).collect();
        let all_answered = async {
            for echo in fresh.into_iter().filter_map(|(_, echo)| echo.upgrade()) {
                echo.round_trip().await;
            }
        };
        let _ = tokio::time::timeout(LONGEST_CALLBACK, all_answered).await;
    }

    fn connected(&self, hosted: &Hosted, output: &Output) {
        let mut fresh = lock(&self.fresh);
        fresh.retain(|(_, echo)| echo.strong_count() > 0);
        fresh.push((hosted.id.clone(), Arc::downgrade(&output.echo)));
    }

    pub(super) fn run_is_awaited(&self, hosted: &Hosted) {
        lock(&self.runs).insert(hosted.id.clone(), Run::Awaited { has_polled: false });
    }

    pub(super) fn run_is_hidden(&self, hosted: &Hosted) {
        lock(&self.runs).insert(hosted.id.clone(), Run::Hidden);
    }

    /// The first poll may only have crossed the snapshot.
    pub(super) fn polled_at_rest(&self, hosted: &Hosted) {
        if let Some(Run::Awaited { has_polled }) = lock(&self.runs).get_mut(&hosted.id)
            && std::mem::replace(has_polled, true)
        {
            let _ = self.sender.send((hosted.id.as_str().into(), Extent::Whole));
        }
    }

    fn after_run(&self, hosted: &Hosted) -> Extent {
        if matches!(lock(&self.runs).get(&hosted.id), Some(Run::Hidden)) {
            Extent::Changes
        } else {
            Extent::Whole
        }
    }
}

pub(super) async fn follow(
    Extension(layer): Shared,
    upgrade: Upgrade,
    Query(options): Query<Options>,
) -> Result<Response> {
    upgrade
        .with_token(options.session_api_key.as_deref())
        .await?
        .accept(Access::Work, async move |hosted, mut output, mut input| {
            let closing = tokio::select! {
                Err::<(), _>(closing) = tell(&hosted, &options, &layer.nudges, &mut output) => closing,
                Err::<(), _>(closing) = listen(&hosted, &mut input) => closing,
            };
            (output, input, closing)
        })
        .await
}

async fn tell(
    hosted: &Arc<Hosted>,
    options: &Options,
    nudges: &Nudges,
    output: &mut Output,
) -> Result<(), Closing> {
    let (mut nudged, mut translator) = (nudges.sender.subscribe(), Translator::new(hosted.clone()).await?);
    nudges.connected(hosted, output);
    let since = match options.resend_mode.as_deref() {
        Some("since") => options.after_timestamp.as_deref(),
        mode => (mode == Some("all") || options.resend_all).then_some(""),
    };
    for event in translator.catch_up().await? {
        if since.is_some_and(|since| event["timestamp"].as_str() >= Some(since)) {
            output.send(&event).await?;
        }
    }

    let (mut feed, mut told) = (Feed::new(hosted.clone(), translator.seen), Value::Null);
    loop {
        let nudge = async {
            loop {
                match nudged.recv().await {
                    Ok((id, _)) if *id != hosted.id => {}
                    nudge => break nudge.map_or(Extent::Changes, |(_, extent)| extent),
                }
            }
        };
        let news = output.wait(async {
            tokio::select! {
                biased;
                news = feed.next() => news.map(Ok),
                extent = nudge => Ok(Err(extent)),
            }
        });
        let events = match news.await?? {
            Ok(News::Event(event)) => {
                // The client prints the totals beside each reply.
                if matches!(event.kind, EventKind::Reply(_)) && !told.is_null() {
                    output.send(&translator.passing(update("stats", &info(hosted).await?["stats"]))).await?;
                }
                translator.take(&event).await
            }
            Ok(News::Delta(delta)) if translator.is_streaming() => {
                Vec::from_iter(streamed(delta).map(|delta| translator.passing(delta)))
            }
            Ok(News::Delta(_)) => continue,
            Ok(News::Activity(activity)) => {
                let extent = if told.is_null() { Extent::Whole } else { nudges.after_run(hosted) };
                state(hosted, activity, extent, &mut told)
                    .await?
                    .into_iter()
                    .map(|it| translator.passing(it))
                    .collect()
            }
            Err(Extent::Changes) if told.is_null() => continue,
            Err(Extent::Changes) => {
                let events = state(hosted, hosted.activity(), Extent::Changes, &mut told).await?;
                events.into_iter().map(|it| translator.passing(it)).collect()
            }
            Err(Extent::Whole) => {
                feed.repeat_activity();
                continue;
            }
        };
        for event in events {
            output.send(&event).await?;
        }
    }
}

/// Other clients send messages here, and each starts a run.
async fn listen(hosted: &Arc<Hosted>, input: &mut Input) -> Result<(), Closing> {
    loop {
        let message: Value = serde_json::from_slice(&input.next().await?.0).unwrap_or_default();
        if message.get("content").is_some() {
            let (hosted, tasks) = (hosted.clone(), &hosted.hub.tasks);
            let sent = tasks.spawn(async move { conversations::say(&hosted, &message, true).await });
            sent.await.map_err(Problem::internal)??;
        }
    }
}

/// `told` is the state as the client has it.
async fn state(hosted: &Hosted, activity: Activity, extent: Extent, told: &mut Value) -> Result<Vec<Value>> {
    let mut value = info(hosted).await?;
    // It may have ended since, and then that run's events have yet to be sent.
    if activity != Activity::Resting {
        value["execution_status"] = "running".into();
    }
    let before = std::mem::replace(told, value);
    if extent == Extent::Changes {
        return Ok(fields(told)
            .filter(|(key, value)| before[key] != **value)
            .map(|(key, value)| update(key, value))
            .collect());
    }
    let is_logged = hosted.look(|state| state.status == Status::Error).await?;
    let failure = hosted.failure().filter(|_| told["execution_status"] == "error" && !is_logged);
    Ok(failure
        .map(|problem| error("ServerError", &problem.0.message))
        .into_iter()
        .chain([update("full_state", told)])
        .collect())
}

fn update(key: &str, value: &Value) -> Value {
    json!({"kind": "ConversationStateUpdateEvent", "source": "environment", "key": key, "value": value})
}

fn streamed(delta: Delta) -> Option<Value> {
    let (field, text) = match delta {
        Delta::Text { text } => ("content", text),
        Delta::Reasoning { text } => ("reasoning_content", text),
        _ => return None,
    };
    Some(json!({"kind": "StreamingDeltaEvent", "source": "agent", field: text}))
}
