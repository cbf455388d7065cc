//! The reading end of a live conversation.

use std::collections::VecDeque;
use std::sync::Arc;

use ironhand_events::{Delta, Event, EventId};
use ironhand_store::Store;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::journal::{Journal, Signal};
use crate::Result;
use crate::log::PAGE;
use crate::remote::Replica;

/// Every event of a conversation, once and in order, with deltas in between.
///
/// A slow subscriber never slows the conversation. It loses deltas, and no events.
pub struct Subscription {
    past: Past,
    live: Option<Receiver<Signal>>,
    /// The newest event that was taken from the store or the broadcast.
    seen: EventId,
    is_behind: bool,
    backlog: VecDeque<Arc<Event>>,
}

/// Where the events are that the broadcast no longer has.
pub(crate) enum Past {
    Stored { store: Store, conversation: String },
    Copied(Arc<Replica>),
}

/// What a [`Subscription`] yields.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Update {
    /// Something was recorded.
    Event(Arc<Event>),
    /// Something is under way. An event will hold the whole of it.
    Delta(Delta),
}

impl Subscription {
    pub(super) fn of_journal(journal: &Journal, after: EventId) -> Self {
        let past = Past::Stored { store: journal.store().clone(), conversation: journal.id().into() };
        let mut subscription = Self::new(past, journal.listen(), after);
        // Asked after listening, so that no event falls between the store and the broadcast.
        subscription.is_behind =
            subscription.live.is_none() || journal.state().head.is_some_and(|head| head > after);
        subscription
    }

    pub(crate) fn new(past: Past, live: Option<Receiver<Signal>>, after: EventId) -> Self {
        Self { past, live, seen: after, is_behind: true, backlog: VecDeque::new() }
    }

    /// The next update, or `None` once the conversation is closed and all has been told. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Update>> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                return Ok(Some(Update::Event(event)));
            }
            if self.is_behind {
                self.catch_up().await?;
                continue;
            }
            let Some(live) = &mut self.live else {
                return match &self.past {
                    Past::Stored { .. } => Ok(None),
                    Past::Copied(replica) => replica.failure().map_or(Ok(None), Err),
                };
            };
            match live.recv().await {
                Ok(Signal::Event(event)) if event.id > self.seen => {
                    self.seen = event.id;
                    return Ok(Some(Update::Event(event)));
                }
                Ok(Signal::Delta { after, delta }) if after >= self.seen => {
                    return Ok(Some(Update::Delta(delta)));
                }
                Ok(_) => {}
                Err(RecvError::Lagged(_)) => self.is_behind = true,
                Err(RecvError::Closed) => self.live = None,
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        match &self.past {
            Past::Stored { store, conversation } => {
                let page = store.read(conversation, self.seen, PAGE).await?;
                self.is_behind = page.len() == PAGE;
                self.seen = page.last().map_or(self.seen, |record| record.id);
                // The writer has reported the records that cannot be read.
                self.backlog
                    .extend(page.iter().filter_map(|record| Event::decode(&record.bytes).ok()).map(Arc::new));
            }
            Past::Copied(replica) => {
                self.backlog.extend(replica.events_after(self.seen));
                (self.is_behind, self.seen) =
                    (false, self.backlog.back().map_or(self.seen, |event| event.id));
            }
        }
        Ok(())
    }
}
