//! `/sockets/events/{id}`.
//!
//! The client's `run()` returns at the first snapshot that is not `running`, and ignores those that come before it has
//! read the answer to its request. So a snapshot follows a run's last event, and comes again whenever the client polls.

use std::sync::Arc;

use axum::Extension;
use axum::response::Response;
use ironhand_sdk::events::Delta;
use ironhand_sdk::wire::Activity;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::events::{Translator, error};
use super::info::info;
use super::{Shared, conversations};
use crate::http::{Closing, Found, Input, Output, Query, Upgrade};
use crate::hub::{Feed, Hosted, News};
use crate::problem::Result;

pub(super) struct Nudges(broadcast::Sender<Arc<str>>);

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
        Self(broadcast::Sender::new(256))
    }
}

impl Nudges {
    pub(super) fn send(&self, hosted: &Hosted) {
        let _ = self.0.send(hosted.id.as_str().into());
    }
}

pub(super) async fn follow(
    Extension(layer): Shared,
    upgrade: Upgrade,
    Query(options): Query<Options>,
    found: Result<Found>,
) -> Result<Response> {
    upgrade.with_token(options.session_api_key.as_deref())?.accept(found, async move |hosted, mut output, mut input| {
        let closing = tokio::select! {
            Err::<(), _>(closing) = tell(&hosted, &options, layer.nudges.0.subscribe(), &mut output) => closing,
            Err::<(), _>(closing) = listen(&hosted, &mut input) => closing,
        };
        (output, input, closing)
    })
}

async fn tell(
    hosted: &Arc<Hosted>,
    options: &Options,
    mut nudges: broadcast::Receiver<Arc<str>>,
    output: &mut Output,
) -> Result<(), Closing> {
    let mut translator = Translator::new(hosted.clone()).await?;
    let since = match options.resend_mode.as_deref() {
        Some("since") => options.after_timestamp.as_deref(),
        mode => (mode == Some("all") || options.resend_all).then_some(""),
    };
    for event in translator.catch_up().await? {
        if since.is_some_and(|since| event["timestamp"].as_str() >= Some(since)) {
            output.send(&event).await?;
        }
    }

    let mut feed = Feed::new(hosted.clone(), translator.seen);
    loop {
        let nudge = async { while nudges.recv().await.is_ok_and(|id| *id != hosted.id) {} };
        let news = output.wait(async {
            tokio::select! {
                biased;
                news = feed.next() => news.map(Some),
                () = nudge => Ok(None),
            }
        });
        let events = match news.await?? {
            Some(News::Event(event)) => translator.take(&event).await,
            Some(News::Delta(delta)) if translator.is_streaming() => {
                Vec::from_iter(streamed(delta).map(|delta| translator.passing(delta)))
            }
            Some(News::Delta(_)) => continue,
            Some(News::Activity(activity)) => snapshot(hosted, activity, &translator).await?,
            None => {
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
            sent.await.map_err(crate::problem::Problem::internal)??;
        }
    }
}

async fn snapshot(hosted: &Hosted, activity: Activity, translator: &Translator) -> Result<Vec<Value>> {
    let mut value = info(hosted).await?;
    // It may have ended since, and then that run's events have yet to be sent.
    if activity != Activity::Resting {
        value["execution_status"] = "running".into();
    }
    let is_logged = hosted.look(|state| state.status == ironhand_sdk::events::Status::Error).await?;
    let failure = hosted.failure().filter(|_| value["execution_status"] == "error" && !is_logged);
    let snapshot = json!({"kind": "ConversationStateUpdateEvent", "source": "environment", "key": "full_state", "value": value});
    let events =
        failure.map(|problem| error("ServerError", &problem.0.message)).into_iter().chain([snapshot]);
    Ok(events.map(|event| translator.passing(event)).collect())
}

fn streamed(delta: Delta) -> Option<Value> {
    let (field, text) = match delta {
        Delta::Text { text } => ("content", text),
        Delta::Reasoning { text } => ("reasoning_content", text),
        _ => return None,
    };
    Some(json!({"kind": "StreamingDeltaEvent", "source": "agent", field: text}))
}
