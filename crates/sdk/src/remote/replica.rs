//! This side's copy of a conversation's log, which a socket keeps up to date across reconnections.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::StreamExt;
use ironhand_events::{Event, EventId, State};
use ironhand_workspace::Progress;
use reqwest::Upgraded;
use tokio::sync::{broadcast, watch};
use tokio_tungstenite::WebSocketStream;
use tokio_util::sync::CancellationToken;

use super::link::{Link, RETRY_WAIT};
use crate::conversation::journal::{BROADCAST_CAPACITY, Signal, closed};
use crate::wire::Frame;
use crate::{Error, ErrorKind, Result, lock};

/// The server pings three times in this.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub(crate) struct Replica {
    events: Mutex<Vec<Arc<Event>>>,
    state: Mutex<State>,
    subscribers: Mutex<Option<broadcast::Sender<Signal>>>,
    position: watch::Sender<Position>,
}

#[derive(Default)]
struct Position {
    /// It counts the events that this version cannot read too.
    seen: EventId,
    has_ended: bool,
    failure: Option<Error>,
}

impl Replica {
    pub(super) async fn follow(
        link: Link,
        id: &str,
        progress: Progress,
        closing: CancellationToken,
    ) -> Result<Arc<Self>> {
        let (path, (events, state, position)) = (format!("/conversations/{id}/socket"), Default::default());
        let subscribers = Some(broadcast::Sender::new(BROADCAST_CAPACITY)).into();
        let (replica, socket) =
            (Arc::new(Self { events, state, subscribers, position }), link.socket(&path, &[]).await?);
        let own = replica.clone();
        tokio::spawn(async move {
            own.end(closing.run_until_cancelled(own.keep_up(socket, &link, &path, progress)).await)
        });
        Ok(replica)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn events_after(&self, after: EventId) -> Vec<Arc<Event>> {
        let events = lock(&self.events);
        events[events.partition_point(|event| event.id <= after)..].to_vec()
    }

    /// Why it is no longer kept up, unless it was closed.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.position.borrow().failure.clone()
    }

    pub(super) fn listen(&self) -> Option<broadcast::Receiver<Signal>> {
        lock(&self.subscribers).as_ref().map(broadcast::Sender::subscribe)
    }

    pub(super) async fn reach(&self, event: EventId) -> Result<()> {
        self.wait_for(|position| position.seen >= event).await
    }

    pub(super) async fn until(&self, holds: impl Fn(&State) -> bool) -> Result<()> {
        self.wait_for(|_| holds(&self.state())).await
    }

    pub(super) fn end(&self, failure: Option<Error>) {
        self.position.send_modify(|position| {
            (position.has_ended, position.failure) = (true, position.failure.take().or(failure))
        });
        lock(&self.subscribers).take();
    }

    async fn wait_for(&self, holds: impl Fn(&Position) -> bool) -> Result<()> {
        let mut positions = self.position.subscribe();
        let position = positions
            .wait_for(|position| position.has_ended || holds(position))
            .await
            .map_err(Error::internal)?;
        if holds(&position) { Ok(()) } else { Err(position.failure.clone().unwrap_or_else(closed)) }
    }

    /// Returns why it cannot go on.
    async fn keep_up(
        &self,
        mut socket: WebSocketStream<Upgraded>,
        link: &Link,
        path: &str,
        progress: Progress,
    ) -> Error {
        loop {
            while let Ok(Some(Ok(message))) = tokio::time::timeout(LONGEST_SILENCE, socket.next()).await {
                if message.is_text() {
                    self.take(&message.into_data());
                }
            }
            let (after, mut has_told) = (self.position.borrow().seen.to_string(), false);
            socket = loop {
                tokio::time::sleep(RETRY_WAIT).await;
                match link.socket(path, &[("after", &after)]).await {
                    Ok(socket) => break socket,
                    Err(error) if error.kind() != ErrorKind::Unavailable => return error,
                    Err(_) if std::mem::replace(&mut has_told, true) => {}
                    Err(_) => progress(&format!("Waiting for {} to come back.", link.address())),
                }
            };
        }
    }

    fn take(&self, frame: &[u8]) {
        let (signal, seen) = match serde_json::from_slice(frame) {
            Ok(Frame::Event { event }) => (Some(Signal::Event(event.clone())), self.apply(event)),
            Ok(Frame::Delta { delta }) => {
                (Some(Signal::Delta { after: self.state().head.unwrap_or(0), delta }), 0)
            }
            Ok(Frame::Activity { .. } | Frame::Unknown) => return,
            Err(_) => {
                let newer: serde_json::Value = serde_json::from_slice(frame).unwrap_or_default();
                (None, newer["event"]["id"].as_u64().unwrap_or(0))
            }
        };
        if let Some((subscribers, signal)) = lock(&self.subscribers).as_ref().zip(signal) {
            let _ = subscribers.send(signal);
        }
        if seen > 0 {
            self.position.send_modify(|position| position.seen = seen);
        }
    }

    fn apply(&self, event: Arc<Event>) -> EventId {
        let (mut events, mut state) = (lock(&self.events), self.state());
        events.push(event.clone());
        if event.parent >= state.head {
            state.apply(&event);
        } else {
            *state = State::of(&events.iter().map(|event| Event::clone(event)).collect::<Vec<_>>());
        }
        event.id
    }
}
