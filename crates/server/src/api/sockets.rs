//! The socket that follows a conversation, and the one that is a terminal in its sandbox.

use std::num::NonZeroU16;

use axum::response::Response;
use ironhand_sdk::events::EventId;
use ironhand_sdk::hosting::{TerminalInput, WindowSize};
use ironhand_sdk::wire::Frame;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::http::{Closing, Input, Query, Upgrade};
use crate::hub::{Access, Feed, News};
use crate::problem::{Problem, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Position {
    /// The last event that you have. The default is none.
    #[serde(default)]
    after: EventId,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Size {
    columns: NonZeroU16,
    rows: NonZeroU16,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum TerminalMessage {
    /// From the client: keys, as an alternative to a binary message.
    Input { text: String },
    /// From the client.
    Resize { columns: NonZeroU16, rows: NonZeroU16 },
    /// From the server, as its last.
    Exit { exit_code: i32 },
    /// From the client, as its first, unless the headers had the token.
    Auth { token: String },
}

impl Default for Size {
    fn default() -> Self {
        const { Self { columns: NonZeroU16::new(80).unwrap(), rows: NonZeroU16::new(24).unwrap() } }
    }
}

pub(super) async fn follow(upgrade: Upgrade, Query(Position { after }): Query<Position>) -> Result<Response> {
    upgrade
        .accept(Access::Read, async move |hosted, mut output, mut input| {
            let tell = async {
                if after > hosted.summary().await?.last_event {
                    return Err(Problem::invalid("`after` is beyond the conversation's last event").into());
                }
                let mut feed = Feed::new(hosted, after);
                loop {
                    let frame = match output.wait(feed.next()).await?? {
                        News::Event(event) => Frame::Event { event },
                        News::Delta(delta) => Frame::Delta { delta },
                        News::Activity(activity) => Frame::Activity { activity },
                    };
                    output.send(&frame).await?;
                }
            };
            let closing = tokio::select! {
                Err::<(), _>(closing) = tell => closing,
                closing = input.until_closed() => closing,
            };
            (output, input, closing)
        })
        .await
}

pub(super) async fn terminal(upgrade: Upgrade, Query(size): Query<Size>) -> Result<Response> {
    upgrade
        .accept(Access::Work, async move |hosted, mut output, mut input| {
            let talk = async {
                let awake = hosted.wake().await?;
                let opened = awake.workbench()?.terminal(window(size.columns, size.rows)).await;
                let (mut keys, mut screen) = opened.map_err(Problem::from)?;
                let show = async {
                    loop {
                        match output.wait(screen.next()).await? {
                            Ok(text) => output.send_bytes(text).await?,
                            Err(exit_code) => return output.send(&TerminalMessage::Exit { exit_code }).await,
                        }
                    }
                };
                tokio::select! {
                    shown = show => shown,
                    typed = pass_keys(&mut input, &mut keys) => typed,
                }
            };
            let closing = talk.await.err().unwrap_or(Closing::Done);
            (output, input, closing)
        })
        .await
}

async fn pass_keys(input: &mut Input, keys: &mut TerminalInput) -> Result<(), Closing> {
    loop {
        let (bytes, is_text) = input.next().await?;
        match is_text.then(|| serde_json::from_slice(&bytes)) {
            None => keys.type_in(&bytes).await,
            Some(Ok(TerminalMessage::Input { text })) => keys.type_in(text.as_bytes()).await,
            Some(Ok(TerminalMessage::Resize { columns, rows })) => keys.resize(window(columns, rows)).await,
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                return Err(Problem::invalid(format!("a text message is wrong: {error}")).into());
            }
        }
    }
}

fn window(columns: NonZeroU16, rows: NonZeroU16) -> WindowSize {
    WindowSize { columns: columns.get(), rows: rows.get() }
}
