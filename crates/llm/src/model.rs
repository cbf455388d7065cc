//! A model that can be called.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ironhand_events::{Delta, ModelSpec, Reply};
use secrecy::{ExposeSecret, SecretString};

use crate::adapt::Adapter;
use crate::auth::Auth;
use crate::error::Fault;
use crate::provider::{Deltas, Provider};
use crate::transport::Transport;
use crate::{ErrorKind, Facts, LlmError, retry};

/// A URL may hold ordinary words such as `true`, which must not be masked in all output.
const SHORTEST_SECRET: usize = 8;

/// One model at one endpoint. [`Model::resolve`] or [`Model::custom`] makes it.
pub struct Model {
    pub(crate) spec: ModelSpec,
    pub(crate) facts: Facts,
    pub(crate) backend: Backend,
    pub(crate) adapter: Adapter,
    pub(crate) max_retries: u32,
}

pub(crate) enum Backend {
    Http(Box<Transport>),
    Custom(Arc<dyn Provider>),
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
        let outcome = match &self.backend {
            Backend::Http(transport) => transport.exchange(body.into(), on_delta).await,
            Backend::Custom(provider) => ask(&**provider, body.into(), Deltas(on_delta)).await,
        };
        outcome.map_err(|fault| LlmError::new(fault, &self.spec, self.transport().map(Transport::endpoint)))
    }

    /// Does ahead of the first call what needs no network: above all, it reads the system's certificates.
    pub fn prepare(&self) {
        if let Some(endpoint) = self.transport().map(Transport::endpoint) {
            // The call reports a failure.
            let _ = endpoint.network.client(&endpoint.url);
        }
    }

    /// How long to wait before trying again, or `None` to give up. `attempt` counts the failures so far.
    pub fn retry_after(&self, error: &LlmError, attempt: u32) -> Option<Duration> {
        retry::wait(error, attempt, self.max_retries, self.transport().is_none_or(Transport::has_answered))
    }

    /// Changes the [spec](Self::spec) so that a request that failed with `error` may pass, and says how.
    ///
    /// It helps where the provider rejected a parameter or the output allowance. Repeated calls come to
    /// `None`, which means that nothing more can be done.
    pub fn adapt(&mut self, error: &LlmError) -> Option<String> {
        self.adapter.adapt(&mut self.spec, error)
    }

    /// What shapes its requests.
    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }

    /// What the catalogue and the settings say about it.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The key that requests carry, unless they carry none or are signed.
    pub fn api_key(&self) -> Option<&SecretString> {
        match &self.transport()?.endpoint().auth {
            Auth::Key { key, .. } => Some(key),
            Auth::None | Auth::Aws(_) | Auth::Google(_) => None,
        }
    }

    /// Every secret that it holds, for masking: its key, cloud credentials, and passwords in URLs.
    ///
    /// An access token joins them once a call has fetched one.
    pub fn secrets(&self) -> Vec<SecretString> {
        let mut secrets = self.transport().map(|http| http.endpoint().secrets()).unwrap_or_default();
        secrets.retain(|secret| secret.expose_secret().len() >= SHORTEST_SECRET);
        secrets
    }

    /// The URL that requests go to, without user, password or query.
    pub fn endpoint(&self) -> String {
        self.transport().map_or_else(|| "a custom provider".to_owned(), |http| http.endpoint().to_string())
    }

    fn transport(&self) -> Option<&Transport> {
        match &self.backend {
            Backend::Http(transport) => Some(transport),
            Backend::Custom(_) => None,
        }
    }
}

async fn ask(provider: &dyn Provider, body: Bytes, deltas: Deltas<'_>) -> Result<Reply, Fault> {
    let request = serde_json::from_slice(&body).map_err(|error| {
        Fault::new(ErrorKind::BadRequest, format!("it was encoded for another model: {error}"))
    })?;
    provider.reply(request, deltas).await.map_err(|failure| failure.into_fault())
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("spec", &self.spec)
            .field("endpoint", &self.endpoint())
            .finish_non_exhaustive()
    }
}
