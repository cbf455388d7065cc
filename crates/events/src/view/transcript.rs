//! An entry as plain text, for a summariser or a search.

use serde_json::{Map, Value};

use super::{Entry, Origin};
use crate::{Block, Content, ToolCall, Turn, keep_both_ends, left_out};

impl Entry {
    /// Each argument and result is cut to `most` bytes. What the user said is never cut.
    pub fn transcript(&self, most: usize) -> String {
        let cut = |text: &str| keep_both_ends(text, most, left_out).into_owned();
        let exchange = match (&*self.turn, self.origin) {
            (Turn::Model(exchange), _) => exchange,
            (Turn::User(content), Origin::User) => return format!("[the user]\n{}\n", words(content)),
            (Turn::User(content), Origin::Summary) => {
                return format!("[earlier summary]\n{}\n", words(content));
            }
            (Turn::User(content), _) => return format!("[reminder]\n{}\n", cut(&words(content))),
        };
        let mut text = format!("[step {}]\n", exchange.step);
        for block in &exchange.blocks {
            if let Block::Text { text: said, .. } = block {
                text += &format!("{}\n", cut(said.trim()));
            }
        }
        for (call, result) in exchange.calls() {
            text += &format!("[call: {}]\n{}", call.name, arguments(call, cut));
            if let Some(result) = result {
                let label = if result.is_error { "error" } else { "result" };
                text += &format!("[{label}]\n{}\n", cut(&words(&result.content)));
            }
        }
        text
    }
}

/// Strings appear unescaped, so that they read well and can be searched for.
fn arguments(call: &ToolCall, cut: impl Fn(&str) -> String) -> String {
    let Ok(fields) = serde_json::from_str::<Map<String, Value>>(&call.arguments) else {
        return format!("{}\n", cut(&call.arguments));
    };
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {}\n", cut(text)),
        other => format!("{name}: {}\n", cut(&other.to_string())),
    };
    fields.iter().map(line).collect()
}

fn words(content: &[Content]) -> String {
    let parts = content.iter().map(|part| match part {
        Content::Text { text } => text.as_str(),
        Content::Image { .. } => "[an image]",
    });
    parts.collect::<Vec<_>>().join("\n")
}
