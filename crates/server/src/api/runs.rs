//! Messages, runs and approvals.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::Status;
use ironhand_sdk::hosting::{Extent, State};
use ironhand_sdk::wire::{Activity, Message, Receipt, Ruling, Run, Snapshot};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use crate::http::{Found, Json, Query, RetryKey, Segment};
use crate::hub::{Halt, Hosted, Order, Seen};
use crate::problem::{Problem, Result};

const LONGEST_WAIT: u16 = 3600;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Patience {
    /// Wait up to this many seconds for it to end, or to need an approval.
    #[schemars(range(max = LONGEST_WAIT))]
    wait: Option<u16>,
}

pub(super) async fn send_message(
    Found(hosted): Found,
    RetryKey(key): RetryKey,
    Json(message): Json<Message>,
) -> Result<Json<Receipt>> {
    let images = message.images.iter().map(|text| BASE64_STANDARD.decode(text)).collect::<Result<_, _>>();
    let event = hosted
        .send(message.text, images.map_err(|_| Problem::invalid("an image is not in Base64"))?, key)
        .await?;
    // At a second try, the first one's run may have heard it already.
    if message.run && hosted.look(|state| state.queued.contains_key(&event)).await? {
        hosted.request_run(Order::new(Extent::Whole)).await?;
    }
    Ok(Json(Receipt { event }))
}

pub(super) async fn start_run(Found(hosted): Found) -> Result<Json<Run>> {
    start(&hosted, Extent::Whole).await
}

pub(super) async fn take_step(Found(hosted): Found) -> Result<Json<Run>> {
    start(&hosted, Extent::Step).await
}

pub(super) async fn get_run(
    Seen { hosted, .. }: Seen,
    Query(Patience { wait }): Query<Patience>,
) -> Result<Json<Run>> {
    if wait > Some(LONGEST_WAIT) {
        return Err(Problem::invalid(format!("`wait` can be at most {LONGEST_WAIT}")));
    }
    // A question from inside a call does not end the run. Any other does so a moment after it is asked.
    let mut was_asking = false;
    for _ in 0..wait.unwrap_or(0) {
        if timeout(Duration::from_secs(1), hosted.until_resting()).await.is_ok() {
            break;
        }
        let is_asking = hosted
            .look(|it| it.status == Status::WaitingForConfirmation && it.questions().next().is_some())
            .await?;
        if std::mem::replace(&mut was_asking, is_asking)
            && is_asking
            && hosted.activity() == Activity::Running
        {
            break;
        }
    }
    // Its pause is no end: the next server goes on with it.
    if hosted.hub.stopping.is_cancelled() {
        Err(Problem::shutting_down())
    } else {
        hosted.run().await.map(Json)
    }
}

pub(super) async fn pause(Found(hosted): Found) -> Result<Json<Run>> {
    hosted.halt(Halt::Pause).await?;
    hosted.run().await.map(Json)
}

pub(super) async fn interrupt(Found(hosted): Found) -> Result<Json<Run>> {
    hosted.halt(Halt::Interrupt).await?;
    hosted.run().await.map(Json)
}

pub(super) async fn decide(
    Found(hosted): Found,
    Segment(question): Segment,
    Json(ruling): Json<Ruling>,
) -> Result<Json<Snapshot>> {
    let question = question
        .parse()
        .map_err(|_| Problem::not_found("a question's id is the number of the event that asks it"))?;
    hosted.decide(question, ruling.action, ruling.decision).await?;
    // At a second try, the run may have gone on already.
    let is_answered =
        |state: &State| state.approvals.get(&question).is_some_and(|(_, answer)| answer.is_some());
    if ruling.run && hosted.look(is_answered).await? {
        hosted.request_run(Order::new(Extent::Whole)).await?;
    }
    hosted.snapshot().await.map(Json)
}

async fn start(hosted: &Arc<Hosted>, extent: Extent) -> Result<Json<Run>> {
    hosted.request_run(Order::new(extent)).await?;
    hosted.run().await.map(Json)
}
