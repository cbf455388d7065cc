//! The writing end of a log. An event is stored, then folded, then broadcast, and never in another order.

use std::sync::{Arc, Mutex, MutexGuard};

use ironhand_events::{BlobId, Delta, Event, EventId, EventKind, Level, State, Status, StopReason, text_of};
use ironhand_store::{Batch, Lease, Record, Store, SummaryChange};
use jiff::Timestamp;
use tokio::sync::broadcast;

use crate::{Error, ErrorKind, Result, lock};

/// A subscriber that falls further behind than this loses deltas, and reads events from the store.
const BROADCAST_CAPACITY: usize = 128;
const TITLE_LENGTH: usize = 100;

pub(super) struct Journal {
    id: String,
    store: Store,
    /// Held for the whole of an append. `None` once closed.
    writer: tokio::sync::Mutex<Option<Writer>>,
    state: Mutex<State>,
    subscribers: Mutex<Option<broadcast::Sender<Signal>>>,
}

struct Writer {
    lease: Lease,
    /// Differs from the state's head when the newest record cannot be read.
    last_id: EventId,
}

/// Things that are recorded together, or not at all.
pub(super) struct Entry {
    pub events: Vec<EventKind>,
    pub blobs: Vec<(BlobId, Vec<u8>)>,
}

#[derive(Clone)]
pub(super) enum Signal {
    Event(Arc<Event>),
    /// `after` is the newest event at the time, which tells a subscriber whether the delta is stale.
    Delta {
        after: EventId,
        delta: Delta,
    },
}

impl Journal {
    pub(super) fn new(store: Store, lease: Lease, last_id: EventId, state: State) -> Arc<Self> {
        Arc::new(Self {
            id: lease.id().into(),
            store,
            writer: Some(Writer { lease, last_id }).into(),
            state: state.into(),
            subscribers: Some(broadcast::Sender::new(BROADCAST_CAPACITY)).into(),
        })
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Returns the id of the newest event. The future must not be dropped before it completes.
    pub(super) fn append<E: IntoIterator<Item = EventKind>>(
        &self,
        events: E,
    ) -> impl Future<Output = Result<EventId>> + use<'_, E> {
        let entry = Entry { events: events.into_iter().collect(), blobs: Vec::new() };
        async { Ok(self.append_if(entry, |_| true).await?.unwrap_or_default()) }
    }

    /// Appends only if `condition` holds of the state just before.
    pub(super) async fn append_if(
        &self,
        entry: Entry,
        condition: impl FnOnce(&State) -> bool,
    ) -> Result<Option<EventId>> {
        let mut writer = self.writer.lock().await;
        let writer = writer.as_mut().ok_or_else(closed)?;
        if !condition(&self.state()) {
            return Ok(None);
        }
        if entry.events.is_empty() {
            return Ok(Some(writer.last_id));
        }

        let (time, mut parent) = (Timestamp::now(), self.state().head);
        let numbered = entry.events.into_iter().zip(writer.last_id + 1..);
        let events: Vec<_> =
            numbered.map(|(kind, id)| Event::new(id, parent.replace(id), time, kind)).collect();
        let records =
            events.iter().map(|event| Ok(Record { id: event.id, bytes: serde_json::to_vec(event)? }));
        let batch = Batch {
            records: records.collect::<serde_json::Result<_>>().map_err(Error::internal)?,
            blobs: entry.blobs.into_iter().map(|(id, bytes)| (id.to_string(), bytes)).collect(),
            summary: summarise(&events, &self.state(), time),
        };
        self.store.append(&writer.lease, batch).await?;

        for event in events {
            writer.last_id = event.id;
            self.state().apply(&event);
            self.send(Signal::Event(Arc::new(event)));
        }
        Ok(Some(writer.last_id))
    }

    pub(super) fn broadcast(&self, delta: Delta) {
        let after = self.state().head.unwrap_or(0);
        self.send(Signal::Delta { after, delta });
    }

    pub(super) fn listen(&self) -> Option<broadcast::Receiver<Signal>> {
        lock(&self.subscribers).as_ref().map(broadcast::Sender::subscribe)
    }

    pub(super) async fn close(&self) {
        self.writer.lock().await.take();
        lock(&self.subscribers).take();
    }

    fn send(&self, signal: Signal) {
        if let Some(subscribers) = &*lock(&self.subscribers) {
            let _ = subscribers.send(signal);
        }
    }
}

pub(super) fn status(status: Status, reason: Option<StopReason>, detail: Option<String>) -> EventKind {
    EventKind::Status { status, reason, detail }
}

pub(super) fn warning(text: String) -> EventKind {
    EventKind::Notice { level: Level::Warning, text }
}

pub(super) fn closed() -> Error {
    Error::new(ErrorKind::Unavailable, "the conversation is closed; resume it to go on")
}

fn summarise(events: &[Event], before: &State, time: Timestamp) -> SummaryChange {
    let mut change = SummaryChange { updated_ms: time.as_millisecond(), ..SummaryChange::default() };
    let mut status = before.status;
    for event in events {
        match &event.kind {
            EventKind::WorkspaceOpened(workspace) => change.directory = Some(workspace.directory.clone()),
            EventKind::UserMessage { content } => {
                let text = text_of(content);
                change.title =
                    text.trim().lines().next().map(|line| line.chars().take(TITLE_LENGTH).collect());
                status = status.after_message();
            }
            EventKind::Reply(reply) => change.steps = Some(reply.step),
            EventKind::Status { status: new, .. } => status = *new,
            _ => {}
        }
    }
    change.status = serde_json::to_value(status).ok().and_then(|name| Some(name.as_str()?.to_owned()));
    change
}
