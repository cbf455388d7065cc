//! The writing end of a log. An event is stored, then folded, then broadcast, and never in another order.

use std::sync::{Arc, Mutex, MutexGuard};

use ironhand_events::timeline::all_files;
use ironhand_events::{BlobId, Delta, Event, EventId, EventKind, Level, State, Status, StopReason, text_of};
use ironhand_store::{Batch, Fence, Hold, Lease, Record, Store, SummaryChange};
use jiff::Timestamp;
use tokio::sync::broadcast;

use super::assembly::Past;
use super::checkpoints::tree;
use crate::sandbox::Place;
use crate::{Error, ErrorKind, Result, lock, log};

/// A subscriber that falls further behind than this loses deltas, and reads events from the store.
pub(crate) const BROADCAST_CAPACITY: usize = 128;
const TITLE_LENGTH: usize = 100;

pub(crate) struct Journal {
    id: String,
    store: Store,
    pub(super) fence: Fence,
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

impl Entry {
    pub(super) fn of(events: impl IntoIterator<Item = EventKind>) -> Self {
        Self { events: events.into_iter().collect(), blobs: Vec::new() }
    }
}

#[derive(Clone)]
pub(crate) enum Signal {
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
            fence: lease.fence(),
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
        let entry = Entry::of(events);
        async { Ok(self.append_if(entry, |_| true).await?.unwrap_or_default()) }
    }

    /// Appends in a task of its own, so that dropping the future cannot leave the write half done.
    pub(super) async fn append_surely(self: &Arc<Self>, entry: Entry) -> Result<EventId> {
        let journal = self.clone();
        let append = tokio::spawn(async move { journal.append_if(entry, |_| true).await });
        Ok(append.await.map_err(Error::internal)??.unwrap_or_default())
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

        let events = chain(entry.events, writer.last_id, self.state().head);
        let blobs = entry.blobs.into_iter().map(|(id, bytes)| (id.to_string(), bytes)).collect();
        self.write(writer, events, blobs, None).await.map(Some)
    }

    /// Starts a new branch at `parent`. `events` is given the state as it was there.
    pub(super) async fn branch(
        &self,
        parent: EventId,
        events: impl FnOnce(&State) -> Vec<EventKind>,
    ) -> Result<()> {
        let mut writer = self.writer.lock().await;
        let writer = writer.as_mut().ok_or_else(closed)?;
        let past = log::load(&self.store, &self.id, 0).await?.events;
        let mut state = State::of(&past[..past.partition_point(|event| event.id <= parent)]);
        state.totals = self.state().totals.clone();
        let events = chain(events(&state), writer.last_id, Some(parent));
        self.write(writer, events, Vec::new(), Some(state)).await.map(drop)
    }

    /// Stores another conversation's events as those of a new one, which goes on at `place` with `more`.
    /// The objects of their checkpoints must be in the store.
    pub(crate) async fn adopt(
        store: &Store,
        hold: &Hold,
        id: &str,
        mut events: Vec<Event>,
        blobs: Vec<(String, Vec<u8>)>,
        place: &Place,
        mut more: Vec<EventKind>,
    ) -> Result<Arc<Self>> {
        match events.first_mut() {
            Some(Event { id: 1, kind: EventKind::Created { conversation, delegate_of }, .. }) => {
                (*conversation, *delegate_of) = (id.into(), None)
            }
            _ => {
                return Err(Error::config(
                    "the log lacks its first event, so it is not that of a whole conversation",
                ));
            }
        }
        // In the same commit, so that the new conversation can never be found in the old one's directory.
        // Nor does it say where to connect to, since the log may have come from anybody.
        let workspace =
            State::of(&events).workspace.unwrap_or_default().moved_to(place.root.to_string_lossy().into());
        more.push(EventKind::WorkspaceOpened(workspace));
        let last = events.last().map(|event| event.id);
        events.extend(chain(more, last.unwrap_or(0), last));

        let roots = all_files(&events).map(|files| Ok(tree(files)?.0)).collect::<Result<_>>()?;
        let journal = Self::new(store.clone(), store.lease(id).await?, 0, State::default());
        store.objects().pin(hold, id, roots).await?;
        let state = State::of(&events);
        if let Some(writer) = journal.writer.lock().await.as_mut() {
            journal.write(writer, events, blobs, None).await?;
        }
        *journal.state() = state;
        Ok(journal)
    }

    /// Adds an event to a conversation that nobody has open, and leaves what a crash has left as it is.
    pub(crate) async fn append_to_stored(store: &Store, id: &str, event: EventKind) -> Result<()> {
        let (Past { lease, last_id, state, .. }, _) = Past::load(store.clone(), id).await?;
        Self::new(store.clone(), lease, last_id, state).append_surely(Entry::of([event])).await.map(drop)
    }

    /// `base` replaces the state that the events are folded into.
    async fn write(
        &self,
        writer: &mut Writer,
        events: Vec<Event>,
        blobs: Vec<(String, Vec<u8>)>,
        base: Option<State>,
    ) -> Result<EventId> {
        let records =
            events.iter().map(|event| Ok(Record { id: event.id, bytes: serde_json::to_vec(event)? }));
        let records = records.collect::<serde_json::Result<_>>().map_err(Error::internal)?;
        let summary = summarise(&events, &self.state());
        self.store.append(&writer.lease, Batch { records, blobs, summary }).await?;

        if let Some(base) = base {
            *self.state() = base;
        }
        for event in events {
            writer.last_id = event.id;
            self.state().apply(&event);
            self.send(Signal::Event(Arc::new(event)));
        }
        Ok(writer.last_id)
    }

    pub(super) fn broadcast(&self, delta: Delta) {
        let after = self.state().head.unwrap_or(0);
        self.send(Signal::Delta { after, delta });
    }

    pub(super) fn listen(&self) -> Option<broadcast::Receiver<Signal>> {
        lock(&self.subscribers).as_ref().map(broadcast::Sender::subscribe)
    }

    pub(crate) async fn close(&self) {
        self.writer.lock().await.take();
        lock(&self.subscribers).take();
    }

    fn send(&self, signal: Signal) {
        if let Some(subscribers) = &*lock(&self.subscribers) {
            let _ = subscribers.send(signal);
        }
    }
}

pub(crate) fn status(status: Status, reason: Option<StopReason>, detail: Option<String>) -> EventKind {
    EventKind::Status { status, reason, detail }
}

pub(crate) fn warning(text: String) -> EventKind {
    EventKind::Notice { level: Level::Warning, text }
}

pub(crate) fn renamed(title: &str) -> Result<EventKind> {
    let title = title.trim();
    if !(1..=TITLE_LENGTH).contains(&title.chars().count()) || title.contains(char::is_control) {
        return Err(Error::config(format!("a title is one line of 1 to {TITLE_LENGTH} characters")));
    }
    Ok(EventKind::Renamed { title: title.into() })
}

pub(crate) fn closed() -> Error {
    Error::new(ErrorKind::Unavailable, "the conversation is closed; resume it to go on")
}

/// Numbers the events on from `last_id`, each the parent of the next.
fn chain(events: Vec<EventKind>, last_id: EventId, mut parent: Option<EventId>) -> Vec<Event> {
    let time = Timestamp::now();
    events
        .into_iter()
        .zip(last_id + 1..)
        .map(|(kind, id)| Event::new(id, parent.replace(id), time, kind))
        .collect()
}

fn summarise(events: &[Event], before: &State) -> SummaryChange {
    let mut change =
        SummaryChange { updated_ms: Timestamp::now().as_millisecond(), ..SummaryChange::default() };
    let mut status = before.status;
    for event in events {
        match &event.kind {
            EventKind::Created { delegate_of, .. } => change.parent.clone_from(delegate_of),
            EventKind::WorkspaceOpened(workspace) => {
                (change.directory, change.copy_of) =
                    (Some(workspace.directory.clone()), workspace.copy_of.clone())
            }
            EventKind::UserMessage { content, .. } => {
                let text = text_of(content);
                let title = text.trim().lines().next().map(|line| line.chars().take(TITLE_LENGTH).collect());
                change.title = change.title.or(title);
                status = status.after_message();
            }
            EventKind::Renamed { title } => change.new_title = Some(title.clone()),
            EventKind::Reply(reply) => change.steps = Some(reply.step),
            EventKind::Status { status: new, .. } => status = *new,
            _ => {}
        }
    }
    let changes_cost = |event: &Event| {
        matches!(
            event.kind,
            EventKind::Created { .. }
                | EventKind::Reply(_)
                | EventKind::SideCall(_)
                | EventKind::DelegateSpent { .. }
        )
    };
    change.cost = events.iter().any(changes_cost).then(|| before.totals.spent_after(events).cost());
    change.status = serde_json::to_value(status).ok().and_then(|name| Some(name.as_str()?.to_owned()));
    change
}
