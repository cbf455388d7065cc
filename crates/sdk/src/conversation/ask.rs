//! Gets one reply from the model, through as many attempts as that takes.

use std::sync::Arc;

use ironhand_events::{BlobId, EventKind, Reply};
use ironhand_llm::{Bytes, ErrorKind as Failure, Images, Model};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::{Error, ErrorKind, Result, log};

pub(super) struct Asker {
    journal: Arc<Journal>,
    model: Model,
    images: Images,
}

impl Asker {
    pub(super) fn new(journal: Arc<Journal>, model: Model) -> Self {
        Self { journal, model, images: Images::new() }
    }

    /// Returns `None` if interrupted. Whatever changes the request between attempts is logged first.
    pub(super) async fn ask(&mut self, interrupt: &CancellationToken) -> Result<Option<Reply>> {
        let (mut failures, mut has_dropped_reasoning) = (0, false);
        loop {
            self.journal.store().ensure_room().await?;
            let body = self.encode().await?;
            let on_delta = |delta| self.journal.broadcast(delta);
            let error = match interrupt.run_until_cancelled(self.model.call(body.clone(), &on_delta)).await {
                None => return Ok(None),
                Some(Ok(reply)) => return Ok(Some(self.sign(reply, &body))),
                Some(Err(error)) => error,
            };

            if error.kind() == Failure::ReasoningRejected
                && !std::mem::replace(&mut has_dropped_reasoning, true)
            {
                self.journal.append([EventKind::ReasoningDropped]).await?;
                continue;
            }
            failures += 1;
            let wait = self
                .model
                .retry_after(&error, failures)
                .ok_or_else(|| Error::new(ErrorKind::Model, &error))?;
            let retry = EventKind::Retry {
                attempt: failures,
                wait_ms: wait.as_millis() as u64,
                error: error.to_string(),
            };
            self.journal.append([retry]).await?;
            if interrupt.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                return Ok(None);
            }
        }
    }

    async fn encode(&mut self) -> Result<Bytes> {
        let request = ironhand_agent::request(&self.journal.state());
        log::load_images(self.journal.store(), self.journal.id(), &request, &mut self.images).await?;
        Ok(ironhand_llm::encode(self.model.spec(), &request, &self.images).map_err(Error::internal)?.into())
    }

    fn sign(&self, mut reply: Reply, request: &[u8]) -> Reply {
        reply.step = self.journal.state().last_step + 1;
        reply.author = self.model.spec().author();
        reply.request_digest = Some(BlobId::of(request));
        reply
    }
}
