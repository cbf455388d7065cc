//! What a front end shows of a conversation, besides its events.

/// How full the model's context is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContextUse {}
