//! Follows a conversation from any event on, whether it is awake, asleep, or written by another process.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ironhand_sdk::events::{Delta, Event, EventId};
use ironhand_sdk::wire::Activity;
use ironhand_sdk::{Subscription, Update};
use tokio::sync::watch;

use super::Hosted;
use super::hosted::Now;
use crate::problem::{Problem, Result};

const PAGE: usize = 256;
/// How often the store is asked about a sleeping conversation, which the command line may have open.
const POLL: Duration = Duration::from_secs(1);

/// Yields every event once and in order. A slow reader loses deltas, and holds nobody up.
pub(crate) struct Feed {
    hosted: Arc<Hosted>,
    now: watch::Receiver<Now>,
    generation: u64,
    seen: EventId,
    live: Option<Subscription>,
    backlog: VecDeque<Event>,
    /// With the count of runs, so that a whole run cannot pass unnoticed.
    told: Option<(Activity, u64)>,
}

pub(crate) enum News {
    Event(Arc<Event>),
    Delta(Delta),
    /// It follows every event until then.
    Activity(Activity),
}

impl Feed {
    pub(crate) fn new(hosted: Arc<Hosted>, after: EventId) -> Self {
        Self {
            now: hosted.now.subscribe(),
            generation: hosted.generation(),
            hosted,
            seen: after,
            live: None,
            backlog: VecDeque::new(),
            told: None,
        }
    }

    /// Fails once the conversation is erased, or the server has stopped. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<News> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                return Ok(News::Event(event.into()));
            }
            let (conversation, standing) = match &*self.now.borrow_and_update() {
                now if now.erasures != self.generation => {
                    return Err(Problem::not_found("the conversation has been deleted"));
                }
                now if now.has_moved => return Err(Problem::moving()),
                now => (now.conversation.clone(), (now.activity, now.runs)),
            };
            let is_current = match conversation {
                Some(conversation) => {
                    self.live.get_or_insert_with(|| conversation.subscribe_after(self.seen));
                    conversation.state().head <= Some(self.seen)
                }
                None if self.read_store().await? => continue,
                None => true,
            };
            // A run that a shutdown has paused is not over, nor one that another server has taken.
            if self.told != Some(standing) && self.hosted.has_lost_its_claim().await {
                return Err(Problem::moving());
            }
            if is_current
                && !self.hosted.hub.stopping.is_cancelled()
                && self.told.replace(standing) != Some(standing)
            {
                return Ok(News::Activity(standing.0));
            }
            if let Some(news) = self.wait().await? {
                return Ok(news);
            }
        }
    }

    /// Has the activity told again, once all events so far have been.
    pub(crate) fn repeat_activity(&mut self) {
        self.told = None;
    }

    /// Returns whether there was anything new.
    async fn read_store(&mut self) -> Result<bool> {
        self.live = None;
        let (events, last) = self.hosted.hub.host.events(&self.hosted.id, self.seen, PAGE).await?;
        (self.backlog, self.seen) = (events.into(), last.unwrap_or(self.seen));
        Ok(last.is_some())
    }

    async fn wait(&mut self) -> Result<Option<News>> {
        let Some(live) = &mut self.live else {
            let waited = self
                .hosted
                .hub
                .stopped
                .run_until_cancelled(tokio::time::timeout(POLL, self.now.changed()))
                .await;
            return if waited.is_some() || self.read_store().await? {
                Ok(None)
            } else {
                Err(Problem::shutting_down())
            };
        };
        let update = tokio::select! {
            biased;
            update = live.next() => update?,
            _ = self.now.changed() => return Ok(None),
        };
        Ok(match update {
            Some(Update::Event(event)) => {
                self.seen = event.id;
                Some(News::Event(event))
            }
            Some(Update::Delta(delta)) => Some(News::Delta(delta)),
            Some(_) => None,
            None => {
                // It is being closed.
                self.live = None;
                tokio::task::yield_now().await;
                None
            }
        })
    }
}
