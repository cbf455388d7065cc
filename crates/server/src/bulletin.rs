//! Tells whoever waits, on this server or another, that something in the store has changed.

use ironhand_sdk::hosting::Fellowship;
use tokio::sync::broadcast;

#[derive(Clone)]
pub(crate) struct Bulletin {
    here: broadcast::Sender<String>,
    fellowship: Option<Fellowship>,
}

/// Hears what is posted from its making on.
pub(crate) struct Watch {
    topics: broadcast::Receiver<String>,
    start: String,
}

impl Bulletin {
    pub(crate) fn new(fellowship: Option<Fellowship>) -> Self {
        Self { here: broadcast::Sender::new(1024), fellowship }
    }

    /// Passes on what other servers post, for ever.
    pub(crate) async fn relay(self) {
        if let Some(fellowship) = &self.fellowship {
            fellowship.listen(|topic| self.post_here(topic)).await;
        }
    }

    /// Nothing depends on its arrival, since those who wait also look by the clock.
    pub(crate) async fn post(&self, topic: &str) {
        self.post_here(topic);
        if let Some(fellowship) = &self.fellowship {
            let _ = fellowship.tell(topic).await;
        }
    }

    pub(crate) fn post_here(&self, topic: &str) {
        let _ = self.here.send(topic.into());
    }

    pub(crate) fn watch(&self, start: impl Into<String>) -> Watch {
        Watch { topics: self.here.subscribe(), start: start.into() }
    }
}

impl Watch {
    /// The next topic that begins so, or an empty one if some may have been missed or `patience` has passed. Safe to cancel.
    pub(crate) async fn next(&mut self, patience: std::time::Duration) -> String {
        let heard = async {
            loop {
                match self.topics.recv().await.unwrap_or_default() {
                    topic if topic.is_empty() || topic.starts_with(&self.start) => return topic,
                    _ => {}
                }
            }
        };
        tokio::time::timeout(patience, heard).await.unwrap_or_default()
    }
}
