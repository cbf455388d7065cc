//! A model that can be called.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use ironhand_events::{Delta, ModelSpec, Reply};
use secrecy::SecretString;

use crate::transport::Transport;
use crate::{LlmError, retry};

/// One model at one endpoint. [`Model::resolve`] makes it.
pub struct Model {
    pub(crate) spec: ModelSpec,
    pub(crate) transport: Transport,
    pub(crate) max_retries: u32,
}

impl Model {
    /// Makes one attempt to get a reply to `body`, which comes from [`encode`](crate::encode).
    /// Dropping the future cancels it.
    ///
    /// The caller fills in the reply's step, author and request digest.
    pub async fn call(
        &self,
        body: impl Into<Bytes>,
        on_delta: &(dyn Fn(Delta) + Send + Sync),
    ) -> Result<Reply, LlmError> {
        let outcome = self.transport.exchange(body.into(), on_delta).await;
        outcome.map_err(|fault| LlmError::new(fault, &self.spec, self.transport.endpoint()))
    }

    /// How long to wait before trying again, or `None` to give up. `attempt` counts the failures so far.
    pub fn retry_after(&self, error: &LlmError, attempt: u32) -> Option<Duration> {
        retry::wait(error, attempt, self.max_retries, self.transport.has_answered())
    }

    /// What shapes its requests.
    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }

    /// The key that requests carry.
    pub fn api_key(&self) -> Option<&SecretString> {
        self.transport.endpoint().key()
    }

    /// The URL that requests go to, without user, password or query.
    pub fn endpoint(&self) -> String {
        self.transport.endpoint().to_string()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("spec", &self.spec)
            .field("endpoint", &self.endpoint())
            .finish_non_exhaustive()
    }
}
