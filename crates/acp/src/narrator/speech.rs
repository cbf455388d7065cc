//! The agent's words and thoughts. An editor joins chunks that follow each other, and can take none back.

use agent_client_protocol::v1::schema::{ContentChunk, SessionUpdate};
use ironhand_sdk::events::{Block, Reply};

#[derive(Default)]
pub(super) struct Speech {
    words: Stream,
    thoughts: Stream,
    /// The words of the last reply.
    said: String,
}

#[derive(Default)]
struct Stream {
    /// What has been sent of the reply under way.
    sent: String,
    /// Whether the next chunk would run on from an earlier text.
    needs_gap: bool,
}

impl Stream {
    fn more(&mut self, text: &str) -> Option<ContentChunk> {
        if text.is_empty() {
            return None;
        }
        self.sent.push_str(text);
        let gap = if std::mem::take(&mut self.needs_gap) { "\n\n" } else { "" };
        Some(ContentChunk::new(format!("{gap}{text}").into()))
    }

    /// What was not streamed. If deltas were lost on the way, that is all of it again.
    fn finish(&mut self, whole: &str) -> Option<ContentChunk> {
        let rest = whole.trim_start().strip_prefix(self.sent.trim()).map(|rest| {
            let trailing = &self.sent[self.sent.trim_end().len()..];
            rest.strip_prefix(trailing).unwrap_or(rest)
        });
        if rest.is_none() {
            self.abandon();
        }
        let chunk = self.more(rest.unwrap_or(whole));
        self.abandon();
        chunk
    }

    fn abandon(&mut self) {
        self.needs_gap |= !std::mem::take(&mut self.sent).is_empty();
    }

    fn paragraph(&mut self, text: &str) -> ContentChunk {
        let gap = if self.needs_gap || !self.sent.is_empty() { "\n\n" } else { "" };
        self.needs_gap = true;
        ContentChunk::new(format!("{gap}{text}").into())
    }
}

impl Speech {
    pub(super) fn words(&mut self, text: &str) -> Vec<SessionUpdate> {
        Vec::from_iter(self.words.more(text).map(SessionUpdate::AgentMessageChunk))
    }

    pub(super) fn thoughts(&mut self, text: &str) -> Vec<SessionUpdate> {
        Vec::from_iter(self.thoughts.more(text).map(SessionUpdate::AgentThoughtChunk))
    }

    pub(super) fn reply(&mut self, reply: &Reply) -> Vec<SessionUpdate> {
        let reasoning = reply.blocks.iter().filter_map(|block| match block {
            Block::Reasoning { text, .. } => Some(text.as_str()),
            _ => None,
        });
        self.said = reply.text();
        let thoughts =
            self.thoughts.finish(&reasoning.collect::<String>()).map(SessionUpdate::AgentThoughtChunk);
        thoughts
            .into_iter()
            .chain(self.words.finish(&self.said).map(SessionUpdate::AgentMessageChunk))
            .collect()
    }

    /// Models often say their answer, and then finish with the same words.
    pub(super) fn answer(&mut self, text: &str) -> Vec<SessionUpdate> {
        if self.said.trim() == text.trim() { Vec::new() } else { self.paragraph(text) }
    }

    pub(super) fn paragraph(&mut self, text: &str) -> Vec<SessionUpdate> {
        vec![SessionUpdate::AgentMessageChunk(self.words.paragraph(text))]
    }

    pub(super) fn thought(&mut self, text: &str) -> Vec<SessionUpdate> {
        vec![SessionUpdate::AgentThoughtChunk(self.thoughts.paragraph(text))]
    }

    /// The reply under way will never be completed.
    pub(super) fn abandon(&mut self) {
        self.words.abandon();
        self.thoughts.abandon();
    }

    /// Something else has come between, so the next words begin a message.
    pub(super) fn end(&mut self) {
        (self.words, self.thoughts) = Default::default();
    }
}
