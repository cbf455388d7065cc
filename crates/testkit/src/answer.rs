//! What the scripted model says, in no provider's format.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::Received;

/// The provider's response to one request.
#[derive(Clone)]
#[must_use]
pub struct Answer {
    pub(crate) content: Content,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) delivery: Delivery,
}

type Decide = dyn FnMut(&Received) -> Answer + Send;

#[derive(Clone)]
pub(crate) enum Content {
    Reply(Script),
    Verbatim { status: u16, content_type: &'static str, body: Vec<u8> },
    Deferred(Arc<Mutex<Decide>>),
}

#[derive(Clone, Default)]
pub(crate) struct Script {
    pub blocks: Vec<Block>,
    pub is_cut_short: bool,
    pub is_unstreamed: bool,
    pub tokens: Option<Tokens>,
}

/// The token counts that a reply reports. A format leaves out those that it has no field for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    /// All that were sent, the two below included.
    pub input: usize,
    pub cache_read: usize,
    pub cache_write: usize,
    /// All that were received, reasoning included.
    pub output: usize,
    pub reasoning: usize,
}

impl Tokens {
    /// Counts without cache or reasoning parts.
    pub fn new(input: usize, output: usize) -> Self {
        Self { input, output, ..Self::default() }
    }

    pub(crate) fn uncached(self) -> usize {
        self.input - self.cache_read - self.cache_write
    }
}

impl Script {
    pub(crate) fn has_calls(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Call { .. }))
    }

    /// Picks among a format's words for the output limit, for calls and for the end of a turn.
    pub(crate) fn stop_reason(&self, [limit, calls, end]: [&'static str; 3]) -> &'static str {
        match (self.is_cut_short, self.has_calls()) {
            (true, _) => limit,
            (false, true) => calls,
            (false, false) => end,
        }
    }

    pub(crate) fn text(&self) -> String {
        self.blocks.iter().map(|block| if let Block::Text(text) = block { text } else { "" }).collect()
    }

    pub(crate) fn thinking(&self) -> String {
        self.blocks.iter().map(|block| if let Block::Thinking(text) = block { text } else { "" }).collect()
    }
}

#[derive(Clone)]
pub(crate) enum Block {
    Text(String),
    Thinking(String),
    Call { id: Option<String>, tool: String, arguments: String },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Whole,
    Broken,
    Stalled,
    LeftOpen,
    HungUp,
}

impl Answer {
    /// Plain text.
    pub fn say(text: impl Into<String>) -> Self {
        Self::block(Block::Text(text.into()))
    }

    /// A tool call.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::raw_call(tool, arguments.to_string())
    }

    /// A call to `terminal`.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::call("terminal", json!({ "command": command.into() }))
    }

    /// A call to `finish`.
    pub fn finish(message: impl Into<String>) -> Self {
        Self::call("finish", json!({ "message": message.into() }))
    }

    /// A tool call whose arguments need not be JSON.
    pub fn raw_call(tool: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::block(Block::Call { id: None, tool: tool.into(), arguments: arguments.into() })
    }

    /// A reply with nothing in it.
    pub fn empty() -> Self {
        Self::new(Content::Reply(Script::default()))
    }

    /// This status and body, as they are.
    pub fn error(status: u16, body: impl ToString) -> Self {
        Self::new(Content::Verbatim {
            status,
            content_type: "application/json",
            body: body.to_string().into(),
        })
    }

    /// This event stream, as it is.
    pub fn events(body: impl Into<Vec<u8>>) -> Self {
        Self::new(Content::Verbatim { status: 200, content_type: "text/event-stream", body: body.into() })
    }

    /// No response at all: the connection just closes.
    pub fn hang_up() -> Self {
        Self { delivery: Delivery::HungUp, ..Self::empty() }
    }

    /// Whatever `decide` returns when the request arrives. It may block; if it panics, the test fails.
    pub fn with(decide: impl FnMut(&Received) -> Self + Send + 'static) -> Self {
        Self::new(Content::Deferred(Arc::new(Mutex::new(decide))))
    }

    /// Adds the blocks of `more` to this reply.
    pub fn and(mut self, mut more: Self) -> Self {
        self.script().blocks.append(&mut more.script().blocks);
        self.script().is_cut_short |= more.script().is_cut_short;
        self
    }

    /// Begins this reply with reasoning, signed where the format signs it.
    pub fn thinking(mut self, text: impl Into<String>) -> Self {
        self.script().blocks.insert(0, Block::Thinking(text.into()));
        self
    }

    /// Gives the call that ends this reply an id, in place of a fresh one.
    pub fn id(mut self, new: impl Into<String>) -> Self {
        let Some(Block::Call { id, .. }) = self.script().blocks.last_mut() else {
            panic!("`id` needs a reply that ends in a call");
        };
        *id = Some(new.into());
        self
    }

    /// Stops at the output limit. If the reply ends in a whole call, that loses the end of its arguments.
    pub fn cut_short(mut self) -> Self {
        let script = self.script();
        script.is_cut_short = true;
        if let Some(Block::Call { arguments, .. }) = script.blocks.last_mut()
            && serde_json::from_str::<Value>(arguments).is_ok()
        {
            arguments.truncate(arguments.trim_end_matches(['"', '}']).len());
        }
        self
    }

    /// Reports these counts, in place of the request's [size](Received::tokens) and ten tokens of output.
    pub fn usage(mut self, tokens: Tokens) -> Self {
        self.script().tokens = Some(tokens);
        self
    }

    /// Replies with one JSON document, though the request asked for a stream.
    pub fn unstreamed(mut self) -> Self {
        self.script().is_unstreamed = true;
        self
    }

    /// Adds a response header.
    pub fn header(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Closes the connection after the content, before the events that end the reply.
    pub fn broken(self) -> Self {
        Self { delivery: Delivery::Broken, ..self }
    }

    /// Falls silent after the content, until the client leaves.
    pub fn stalled(self) -> Self {
        Self { delivery: Delivery::Stalled, ..self }
    }

    /// Sends every event, but never ends the body.
    pub fn left_open(self) -> Self {
        Self { delivery: Delivery::LeftOpen, ..self }
    }

    fn new(content: Content) -> Self {
        Self { content, headers: Vec::new(), delivery: Delivery::Whole }
    }

    fn block(block: Block) -> Self {
        Self::new(Content::Reply(Script { blocks: vec![block], ..Script::default() }))
    }

    #[track_caller]
    fn script(&mut self) -> &mut Script {
        match &mut self.content {
            Content::Reply(script) => script,
            Content::Verbatim { .. } | Content::Deferred(_) => panic!("only a scripted reply has blocks"),
        }
    }
}
