//! Why a call failed, in words that tell the user what to do.

mod classify;
pub(crate) mod figures;

use ironhand_events::ModelSpec;

use crate::endpoint::Endpoint;
use crate::retry::Hint;

const DETAIL_CHARS: usize = 500;

/// A failed call. It displays as one line with the cause and the fix, and never holds a credential.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct LlmError {
    kind: ErrorKind,
    message: String,
    /// All that the provider said, masked and in lowercase.
    complaint: String,
    pub(crate) hint: Hint,
}

/// The kinds of failure that call for different responses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The key is missing or wrong, or may not use this model.
    BadKey,
    /// The account has no credit left, so waiting does not help.
    QuotaExhausted,
    /// Too many requests or tokens for now.
    RateLimited,
    /// The server is overloaded, or failed.
    Server,
    /// The connection failed before any answer came.
    Unreachable,
    /// The reply stalled, ended early or could not be read.
    BrokenStream,
    /// The request does not fit the model's context window.
    ContextOverflow,
    /// The provider rejected earlier reasoning. The request may pass without it.
    ReasoningRejected,
    /// The provider rejected an image. The request may pass without images.
    ImageRejected,
    /// The server has no such model, or the address is not a model's endpoint.
    NotFound,
    /// The provider rejected the request for another reason.
    BadRequest,
}

impl LlmError {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The model's real context window in tokens, if this is an overflow that names it.
    pub fn context_limit(&self) -> Option<u64> {
        figures::context_limit(&self.complaint).filter(|_| self.kind == ErrorKind::ContextOverflow)
    }

    pub(crate) fn complaint(&self) -> &str {
        &self.complaint
    }

    /// A custom provider has no `endpoint`.
    pub(crate) fn new(fault: Fault, spec: &ModelSpec, endpoint: Option<&Endpoint>) -> Self {
        let mask = |text: &str| endpoint.map_or_else(|| text.to_owned(), |endpoint| endpoint.mask(text));
        let (refusal, new_key) =
            endpoint.map_or(("refused the credentials", "Check them"), |endpoint| endpoint.auth.refusal());
        let endpoint = endpoint.map_or_else(|| "the custom provider".to_owned(), Endpoint::to_string);
        let model = &spec.name;
        let (cause, fix) = match fault.kind {
            ErrorKind::BadKey => (format!("{endpoint} {refusal}"), new_key),
            ErrorKind::QuotaExhausted => (
                format!("the account's quota at {endpoint} is used up"),
                "Add credit or raise its limit, or use another key",
            ),
            ErrorKind::RateLimited => (
                format!("{endpoint} is rate limiting {model}"),
                "Try again later, or raise the account's limits",
            ),
            ErrorKind::Server => {
                (format!("the server at {endpoint} failed"), "Try again later, or use another model")
            }
            ErrorKind::Unreachable => (
                format!("cannot reach {endpoint}"),
                "Check LLM_BASE_URL, the network, and that the server is running",
            ),
            ErrorKind::BrokenStream => (
                format!("the reply from {endpoint} broke off"),
                "Check the server and the network, and try again",
            ),
            ErrorKind::ContextOverflow => (
                format!("the conversation does not fit the context window of {model}"),
                "Use a model or server with a larger window, or start a new conversation",
            ),
            ErrorKind::ReasoningRejected => (
                format!("{model} rejected the reasoning in earlier replies"),
                "If this persists, start a new conversation",
            ),
            ErrorKind::ImageRejected => {
                (format!("{model} rejected an image"), "If the model cannot see, set llm.vision = false")
            }
            ErrorKind::NotFound => {
                (format!("{endpoint} does not serve {model}"), "Check LLM_MODEL and LLM_BASE_URL")
            }
            ErrorKind::BadRequest => (
                format!("{endpoint} rejected the request for {model}"),
                "Check LLM_MODEL and the [llm] settings",
            ),
        };
        // Masking comes first, or the cut could leave half of a key.
        let detail = one_line(&mask(&fault.detail));
        let message = format!("{cause} ({detail}). {}.", fault.fix.unwrap_or(fix));
        let complaint = mask(&format!("{} {}", fault.detail, fault.body)).to_lowercase();
        Self { kind: fault.kind, message, complaint, hint: fault.hint }
    }
}

/// A failure as it was seen, before it is masked and put into words. `detail` may hold credentials.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) struct Fault {
    pub kind: ErrorKind,
    detail: String,
    /// The provider's whole error, which may name a parameter or a limit beside its sentence.
    body: String,
    /// Advice more exact than that of its kind.
    fix: Option<&'static str>,
    hint: Hint,
}

impl Fault {
    pub(crate) fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), body: String::new(), fix: None, hint: Hint::None }
    }

    pub(crate) fn broken(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::BrokenStream, detail)
    }

    /// An error that the provider described. One inside a stream has no `status`.
    pub(crate) fn reported(status: Option<u16>, body: &str) -> Self {
        let (kind, message) = classify::read(status, body);
        let detail = match status {
            Some(status) if message.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}: {message}"),
            None => message,
        };
        Self { body: body.to_owned(), fix: classify::fix(body), ..Self::new(kind, detail) }
    }

    pub(crate) fn with_fix(self, fix: &'static str) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint, ..self }
    }
}

/// A server's words, made short and safe for a terminal.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(DETAIL_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.trim_end_matches('.').to_owned(),
    }
}
