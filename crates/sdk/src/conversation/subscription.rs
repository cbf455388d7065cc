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

/// Every event of a conversation, once and in order, with deltas in between.
///
/// A slow subscriber never slows the conversation. It loses deltas, and no events.
pub struct Subscription {
    store: Store,
    conversation: String,
    live: Option<Receiver<Signal>>,
    /// The newest event that was taken from the store or the broadcast.
    seen: EventId,
    is_behind: bool,
    backlog: VecDeque<Event>,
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
    pub(super) fn new(journal: &Journal, after: EventId) -> Self {
        let (store, conversation) = (journal.store().clone(), journal.id().into());
        let live = journal.listen();
        // Asked after listening, so that no event falls between the store and the broadcast.
        let is_behind = live.is_none() || journal.state().head.is_some_and(|head| head > after);
        Self { store, conversation, live, seen: after, is_behind, backlog: VecDeque::new() }
    }

    /// The next update, or `None` once the conversation is closed and all has been told. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Update>> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                return Ok(Some(Update::Event(Arc::new(event))));
            }
            if self.is_behind {
                let page = self.store.read(&self.conversation, self.seen, PAGE).await?;
                self.is_behind = page.len() == PAGE;
                self.seen = page.last().map_or(self.seen, |record| record.id);
                // The writer has reported the records that cannot be read.
                self.backlog.extend(page.iter().filter_map(|record| Event::decode(&record.bytes).ok()));
                continue;
            }
            let Some(live) = &mut self.live else { return Ok(None) };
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
}
