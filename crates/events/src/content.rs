//! What users and tools say to the model.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// One part of a user's message or of a tool's result.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Plain text.
    Text { text: String },
    /// An image, whose bytes are stored beside the log.
    Image { media_type: String, blob: BlobId },
}

impl Content {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// Where its bytes are, if it is an image.
    pub fn blob(&self) -> Option<&BlobId> {
        match self {
            Self::Image { blob, .. } => Some(blob),
            Self::Text { .. } => None,
        }
    }
}

/// The text parts of `content`, one to a line.
pub fn text_of(content: &[Content]) -> String {
    let texts = content.iter().filter_map(|part| match part {
        Content::Text { text } => Some(text.as_str()),
        Content::Image { .. } => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// At most `most` bytes of `text`, half from each end. `gap` words the line between, given the bytes left out.
pub fn keep_both_ends(text: &str, most: usize, gap: impl FnOnce(usize) -> String) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n{}\n{}", &text[..head], gap(tail - head), &text[tail..]).into()
}

/// The usual words for a gap in a text.
pub fn left_out(bytes: usize) -> String {
    format!("[... {bytes} bytes left out ...]")
}

/// Names some bytes by their SHA-256 digest, in lowercase hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BlobId(String);

impl BlobId {
    /// The name of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The digest.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
