//! WebSockets: opening them, their token, and keeping them alive.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use ironhand_sdk::hosting::ServerSettings;
use ironhand_sdk::wire::Code;
use serde::Serialize;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Interval, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::caller::{action_of, conversation_in, token_in};
use crate::hub::{Access, Caller, Hosted, Hub};
use crate::problem::{Problem, Result};

const TOKEN_DEADLINE: Duration = Duration::from_secs(10);
/// Those that have yet to show the token have seats of their own, so that they cannot keep others out.
const MOST_STRANGERS: usize = 256;
const LARGEST_MESSAGE: usize = 1 << 20;
const PING_EVERY: Duration = Duration::from_secs(20);
/// A client that takes nothing for this long is cut off. It can come back for the rest.
const LONGEST_STALL: Duration = Duration::from_secs(120);
/// A close frame has room for no more.
const LONGEST_REASON: usize = 120;

type Stream = WebSocketStream<TokioIo<Upgraded>>;

#[derive(Clone)]
pub(super) struct Seats {
    known: Arc<Semaphore>,
    strangers: Arc<Semaphore>,
}

/// A request for a WebSocket. Without a token in its headers, the first message must have one.
pub(crate) struct Upgrade {
    hub: Arc<Hub>,
    seats: Seats,
    accept: String,
    upgrade: OnUpgrade,
    caller: Option<Caller>,
    wish: Wish,
}

/// What it asks for.
struct Wish {
    conversation: String,
    action: String,
}

pub(crate) struct Output {
    sink: SplitSink<Stream, Message>,
    pings: Interval,
    pub echo: Arc<Echo>,
}

pub(crate) struct Input {
    stream: SplitStream<Stream>,
    echo: Arc<Echo>,
    /// Ends the socket when its token or its conversation is taken from the client.
    barred: BoxFuture<'static, Problem>,
}

/// A ping and its answer, for those who do not hold the socket.
#[derive(Default)]
pub(crate) struct Echo {
    asked: Notify,
    heard: Notify,
}

/// Why a socket ends.
pub(crate) enum Closing {
    Done,
    /// The client has left.
    Gone,
    Failed(Problem),
}

impl Seats {
    pub(super) fn new(settings: &ServerSettings) -> Self {
        Self {
            known: Semaphore::new(settings.max_sockets.get().into()).into(),
            strangers: Semaphore::new(MOST_STRANGERS).into(),
        }
    }
}

impl FromRequestParts<Arc<Hub>> for Upgrade {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self> {
        let caller = match token_in(&parts.headers) {
            None => None,
            token => Some(hub.identify(token).await?),
        };
        let wish = Wish { conversation: conversation_in(parts).await?, action: action_of(parts) };
        let key = parts.headers.get(header::SEC_WEBSOCKET_KEY).map(|key| derive_accept_key(key.as_bytes()));
        match (key, parts.extensions.remove::<OnUpgrade>(), parts.extensions.remove::<Seats>()) {
            (Some(accept), Some(upgrade), Some(seats)) => {
                Ok(Self { hub: hub.clone(), seats, accept, upgrade, caller, wish })
            }
            _ if caller.is_some() => Err(Problem::invalid("this route is a WebSocket")),
            _ => Err(hub.unauthorized(false)),
        }
    }
}

impl Upgrade {
    /// Takes a token from somewhere else than a header.
    pub(crate) async fn with_token(self, token: Option<&str>) -> Result<Self> {
        match token {
            Some(_) => Ok(Self { caller: Some(self.hub.identify(token).await?), ..self }),
            None => Ok(self),
        }
    }

    /// `talk` gets the socket once its token is known to be right, and hands it back to be closed. Until then,
    /// nothing shows whether the conversation exists.
    pub(crate) async fn accept<F: Future<Output = (Output, Input, Closing)> + Send>(
        self,
        access: Access,
        talk: impl FnOnce(Arc<Hosted>, Output, Input) -> F + Send + 'static,
    ) -> Result<Response> {
        let Self { hub, seats, accept, upgrade, caller, wish } = self;
        if hub.stopping.is_cancelled() {
            return Err(Problem::shutting_down());
        }
        let granted = match caller {
            Some(caller) => Some(wish.grant(&hub, caller, access).await?),
            None => None,
        };
        let mut seat = take_seat(if granted.is_some() { &seats.known } else { &seats.strangers })?;
        hub.tasks.clone().spawn(async move {
            let Ok(stream) = upgrade.await else { return };
            let config = WebSocketConfig::default().read_buffer_size(4 << 10).write_buffer_size(0);
            let config = config.max_message_size(Some(LARGEST_MESSAGE)).max_frame_size(Some(LARGEST_MESSAGE));
            let (sink, stream) =
                WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config))
                    .await
                    .split();
            let pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
            let output = Output { sink, pings, echo: Arc::default() };
            let mut input =
                Input { stream, echo: output.echo.clone(), barred: Box::pin(std::future::pending()) };
            let granted = async {
                if let Some(granted) = granted {
                    return Ok(granted);
                }
                let caller = input.require_token(&hub).await?;
                seat = take_seat(&seats.known)?;
                wish.grant(&hub, caller, access).await
            };
            let granted = granted.await;
            hub.metrics.sockets.inc();
            let (output, input, closing) = match granted {
                Ok((hosted, barred)) => talk(hosted, output, Input { barred, ..input }).await,
                Err(problem) => (output, input, problem.into()),
            };
            hub.metrics.sockets.dec();
            drop(seat);
            close(output, input, closing).await;
        });
        let headers = [
            (header::CONNECTION, "upgrade".into()),
            (header::UPGRADE, "websocket".into()),
            (header::SEC_WEBSOCKET_ACCEPT, accept),
        ];
        Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
    }
}

impl Wish {
    async fn grant(
        &self,
        hub: &Arc<Hub>,
        caller: Caller,
        access: Access,
    ) -> Result<(Arc<Hosted>, BoxFuture<'static, Problem>)> {
        let hosted = hub.find_for(&caller, &self.conversation).await?.require(access);
        if let (Caller::Person(person), Access::Work) = (&caller, access) {
            person.record(&self.action, hosted.is_err()).await;
        }
        hosted.map(|hosted| {
            (hosted.clone(), Box::pin(hub.clone().until_barred(caller, hosted.id.clone(), access)) as _)
        })
    }
}

impl Output {
    pub(crate) async fn send(&mut self, value: &impl Serialize) -> Result<(), Closing> {
        self.put(Message::text(serde_json::to_string(value).map_err(Problem::internal)?)).await
    }

    pub(crate) async fn send_bytes(&mut self, bytes: impl Into<Bytes>) -> Result<(), Closing> {
        self.put(Message::binary(bytes)).await
    }

    /// Waits for `news`, and pings meanwhile.
    pub(crate) async fn wait<T>(&mut self, news: impl Future<Output = T>) -> Result<T, Closing> {
        let mut news = std::pin::pin!(news);
        loop {
            tokio::select! {
                biased;
                _ = self.pings.tick() => self.put(Message::Ping(Bytes::new())).await?,
                () = self.echo.asked.notified() => self.put(Message::Ping(Bytes::new())).await?,
                news = &mut news => return Ok(news),
            }
        }
    }

    async fn put(&mut self, message: Message) -> Result<(), Closing> {
        timeout(LONGEST_STALL, self.sink.send(message)).await.ok().and_then(Result::ok).ok_or(Closing::Gone)
    }
}

impl Input {
    /// The next message, and whether it is text. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<(Bytes, bool), Closing> {
        loop {
            let message = tokio::select! {
                biased;
                problem = &mut self.barred => return Err(problem.into()),
                message = self.stream.next() => message,
            };
            match message {
                Some(Ok(Message::Text(text))) => return Ok((text.into(), true)),
                Some(Ok(Message::Binary(bytes))) => return Ok((bytes, false)),
                Some(Ok(Message::Pong(_))) => self.echo.heard.notify_waiters(),
                Some(Ok(Message::Ping(_) | Message::Frame(_))) => {}
                Some(Err(tokio_tungstenite::tungstenite::Error::Capacity(_))) => {
                    return Err(Problem::new(Code::TooLarge, "a message is over 1 MiB").into());
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(Closing::Gone),
            }
        }
    }

    /// Returns when the client leaves. What it says is ignored.
    pub(crate) async fn until_closed(&mut self) -> Closing {
        loop {
            if let Err(closing) = self.next().await {
                return closing;
            }
        }
    }

    async fn require_token(&mut self, hub: &Hub) -> Result<Caller> {
        let first = timeout(TOKEN_DEADLINE, self.next()).await.ok().and_then(Result::ok);
        let said: serde_json::Value =
            first.and_then(|(bytes, _)| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        match said["token"].as_str().or(said["session_api_key"].as_str()) {
            Some(token) => hub.identify(Some(token)).await,
            None => Err(Problem::new(
                Code::Unauthorized,
                r#"the first message must be {"type":"auth","token":TOKEN}"#,
            )),
        }
    }
}

impl Echo {
    pub(crate) async fn round_trip(&self) {
        let heard = self.heard.notified();
        self.asked.notify_one();
        heard.await;
    }
}

impl From<Problem> for Closing {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

async fn close(mut output: Output, mut input: Input, closing: Closing) {
    let (code, mut reason) = match closing {
        Closing::Done | Closing::Gone => (1000, String::new()),
        Closing::Failed(Problem(problem)) => {
            let code = match problem.code {
                Code::Unauthorized => 4001,
                Code::Forbidden => 4003,
                Code::NotFound => 4004,
                Code::Invalid => 1008,
                Code::TooLarge => 1009,
                Code::ShuttingDown => 1012,
                Code::TooMany => 1013,
                _ => 1011,
            };
            (code, problem.message)
        }
    };
    reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
    let farewell = async {
        let _ = output
            .sink
            .send(Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() })))
            .await;
        // Hanging up on unread bytes could lose the frame.
        while let Some(Ok(_)) = input.stream.next().await {}
    };
    let _ = timeout(Duration::from_secs(1), farewell).await;
}

fn take_seat(seats: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let full = |_| {
        Problem::new(
            Code::TooMany,
            "the server has as many sockets as it takes (server.max_sockets); close one",
        )
    };
    seats.clone().try_acquire_owned().map_err(full)
}
