//! What a model is asked, in no provider's format.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Block, Content, ToolCall};

/// A whole request. Its parts are shared with the state, so building one copies no text.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt.
    pub system: Arc<str>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// The history, oldest first.
    pub turns: Vec<Arc<Turn>>,
}

impl Request {
    /// A request from its parts.
    pub fn new(system: Arc<str>, tools: Arc<[ToolSpec]>, turns: Vec<Arc<Turn>>) -> Self {
        Self { system, tools, turns }
    }
}

/// A tool as the model sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    /// The name that the model calls.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// One unit of history. A call and its result share a turn, so nothing can come between them.
#[derive(Debug, Clone, PartialEq)]
pub enum Turn {
    /// Words in the user's role.
    User(Vec<Content>),
    /// A reply, and what its calls returned.
    Model(Exchange),
}

impl Turn {
    /// Text in the user's role.
    pub fn said(text: impl Into<String>) -> Self {
        Self::User(vec![Content::text(text)])
    }

    /// The exchange, if it is the model's turn.
    pub fn exchange(&self) -> Option<&Exchange> {
        match self {
            Self::Model(exchange) => Some(exchange),
            Self::User(_) => None,
        }
    }

    /// What the model is told in this turn: a message, or results.
    pub fn content(&self) -> impl DoubleEndedIterator<Item = &Content> {
        let (said, results) = match self {
            Self::User(content) => (&content[..], &[][..]),
            Self::Model(exchange) => (&[][..], &exchange.results[..]),
        };
        said.iter().chain(results.iter().flatten().flat_map(|result| &result.content))
    }

    pub(crate) fn content_mut(&mut self) -> impl Iterator<Item = &mut Content> {
        let (said, results) = match self {
            Self::User(content) => (&mut content[..], &mut [][..]),
            Self::Model(exchange) => (&mut [][..], &mut exchange.results[..]),
        };
        said.iter_mut().chain(results.iter_mut().flatten().flat_map(|result| &mut result.content))
    }
}

/// A reply with the results of its calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    /// The step, counted from 1.
    pub step: u64,
    /// Who wrote the reply: see [`ModelSpec::author`](crate::ModelSpec::author).
    pub author: String,
    /// The reply.
    pub blocks: Vec<Block>,
    /// One slot for each call in `blocks`, in order. A slot is empty while the log has no result for it.
    pub results: Vec<Option<ToolResult>>,
}

impl Exchange {
    /// Each call with its result.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, Option<&ToolResult>)> {
        let calls = self.blocks.iter().filter_map(Block::as_call);
        calls.enumerate().map(|(index, call)| (call, self.results.get(index).and_then(Option::as_ref)))
    }
}

/// What the model is told about one call.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    /// The text and images.
    pub content: Vec<Content>,
    /// Whether the call failed, or never ran.
    pub is_error: bool,
}
