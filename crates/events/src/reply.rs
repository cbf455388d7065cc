//! What a model says.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BlobId, is_default};

/// One complete answer from a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reply {
    /// The step that this reply opens, counted from 1.
    pub step: u64,
    /// Who wrote it: see [`ModelSpec::author`](crate::ModelSpec::author).
    pub author: String,
    /// Its parts, in the order that they arrived.
    pub blocks: Vec<Block>,
    /// Why the model stopped writing.
    pub stop: Stop,
    /// Token counts, unless the provider gave none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// US dollars, if the price is known. Without `usage` it is an estimate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The digest of the request's body, against which a rebuilt request is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_digest: Option<BlobId>,
}

impl Reply {
    /// A reply that is not yet part of a conversation.
    pub fn new(blocks: Vec<Block>, stop: Stop, usage: Option<Usage>) -> Self {
        Self { blocks, stop, usage, ..Self::default() }
    }

    /// The name of the model that wrote it.
    pub fn model(&self) -> &str {
        self.author.split_once(':').map_or(&self.author, |(_, name)| name)
    }

    /// The words meant for the user, without reasoning.
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text.as_str()),
            Block::Reasoning { .. } | Block::ToolCall(_) => None,
        });
        texts.collect()
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(Block::as_call)
    }
}

/// One part of a reply. `raw` is the provider's own data, such as a signature, kept verbatim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Words for the user.
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        raw: Option<Value>,
    },
    /// The model's thinking. `text` is empty where the provider hides it.
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        raw: Option<Value>,
    },
    /// A request to use a tool.
    ToolCall(ToolCall),
}

impl Block {
    /// A text block without provider data.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), raw: None }
    }

    /// The call, if this block is one.
    pub fn as_call(&self) -> Option<&ToolCall> {
        match self {
            Self::ToolCall(call) => Some(call),
            Self::Text { .. } | Self::Reasoning { .. } => None,
        }
    }
}

/// A tool call, as the model wrote it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id. It may be empty or repeat another.
    pub id: String,
    /// The tool's name. It may name no tool.
    pub name: String,
    /// The arguments. They should be a JSON object, but may be cut short or malformed.
    pub arguments: String,
    /// The provider's own data, kept verbatim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Value>,
}

impl ToolCall {
    /// A call without provider data.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), raw: None }
    }
}

/// Why a model stopped writing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// It had said all that it wanted to, tool calls included.
    #[default]
    Complete,
    /// It reached its output limit, so the last block may be cut short.
    OutputLimit,
    /// The model or the provider's filter declined to go on.
    Refusal,
}

/// Token counts, for one call or summed over many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All tokens sent, those read from or written to the cache included.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: u64,
    /// The part of `input` that was written to the provider's cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// All tokens received, reasoning included.
    pub output: u64,
    /// The part of `output` that was reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
}

impl Usage {
    /// Counts without cache or reasoning parts.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            cache_read: self.cache_read.saturating_sub(earlier.cache_read),
            cache_write: self.cache_write.saturating_sub(earlier.cache_write),
            output: self.output.saturating_sub(earlier.output),
            reasoning: self.reasoning.saturating_sub(earlier.reasoning),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}
