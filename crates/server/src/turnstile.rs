//! Lets only so many tasks at once do a thing, on all servers together.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ironhand_sdk::Error;
use ironhand_sdk::hosting::{Fellowship, Lease};

use crate::bulletin::Bulletin;
use crate::lock;

/// A server that dies gives its turns up without a word.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Turnstile {
    fellowship: Option<Fellowship>,
    bulletin: Bulletin,
    /// Where there is only one server.
    taken: Arc<Mutex<HashSet<String>>>,
    /// On each server, tasks pass in the order that they came.
    queues: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// It lasts until it is dropped.
pub(crate) enum Turn {
    Shared { _lease: Lease },
    Local { key: String, taken: Arc<Mutex<HashSet<String>>>, bulletin: Bulletin },
}

impl Turnstile {
    pub(crate) fn new(fellowship: Option<Fellowship>, bulletin: Bulletin) -> Self {
        Self { fellowship, bulletin, taken: Arc::default(), queues: Mutex::default() }
    }

    /// Waits until fewer than `most` have a turn of this name.
    pub(crate) async fn pass(&self, name: &str, most: u16) -> Result<Turn, Error> {
        let queue = {
            let mut queues = lock(&self.queues);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(name).and_then(Weak::upgrade).unwrap_or_default();
            queues.insert(name.into(), Arc::downgrade(&queue));
            queue
        };
        let (_first, mut freed) = (queue.lock().await, self.bulletin.watch(format!("turn {name} ")));
        loop {
            if let Some(turn) = self.try_pass(name, most).await? {
                return Ok(turn);
            }
            freed.next(LONGEST_WAIT).await;
        }
    }

    pub(crate) async fn try_pass(&self, name: &str, most: u16) -> Result<Option<Turn>, Error> {
        let keys: Vec<_> = (0..most).map(|number| format!("turn {name} {number}")).collect();
        if let Some(fellowship) = &self.fellowship {
            return Ok(fellowship.claim_any(&keys).await?.map(|lease| Turn::Shared { _lease: lease }));
        }
        let key = keys.into_iter().find(|key| lock(&self.taken).insert(key.clone()));
        Ok(key.map(|key| Turn::Local { key, taken: self.taken.clone(), bulletin: self.bulletin.clone() }))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Self::Local { key, taken, bulletin } = self {
            lock(taken).remove(key);
            bulletin.post_here(key);
        }
    }
}
