//! The log has unified diffs, and the protocol wants the text before and after. Each hunk becomes one such pair.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{Diff, ToolCallContent, ToolCallLocation};

pub(crate) struct Change {
    pub content: Vec<ToolCallContent>,
    pub location: ToolCallLocation,
}

pub(crate) fn read(path: PathBuf, unified: &str) -> Change {
    let is_new = unified.starts_with("--- /dev/null");
    let (mut hunks, mut note) = (Vec::<[String; 2]>::new(), None);
    let (mut line_number, mut first_change) = (1_u32, None);
    let mut lines = unified.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let start =
                ranges.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            line_number = start.unwrap_or(1).max(1);
            hunks.push(Default::default());
            continue;
        }
        let Some(hunk) = hunks.last_mut() else { continue };
        let (sign, mut text) = line.split_at_checked(1).unwrap_or_default();
        if lines.next_if(|next| next.starts_with('\\')).is_some() {
            text = text.strip_suffix('\n').unwrap_or(text);
        }
        match sign {
            " " => {
                hunk.iter_mut().for_each(|side| side.push_str(text));
                line_number = line_number.saturating_add(1);
            }
            "-" | "+" => {
                hunk[usize::from(sign == "+")].push_str(text);
                first_change.get_or_insert(line_number);
            }
            // It says that the diff was cut.
            _ => note = Some(line.trim_end()),
        }
    }
    if hunks.is_empty() && !unified.is_empty() {
        hunks.push(Default::default());
    }
    let diffs =
        hunks.into_iter().map(|[old, new]| Diff::new(&path, new).old_text((!is_new).then_some(old)).into());
    let content = diffs.chain(note.map(ToolCallContent::from)).collect();
    Change { content, location: ToolCallLocation::new(path).line(first_change) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn hunks_become_pairs_of_texts() {
        let unified = "--- a\n+++ a\n@@ -4,2 +4,2 @@\n same\n--- old\n+++ new\n@@ -20 +20 @@\n-end\n\
            \\ No newline at end of file\n+end\n[diff cut: 3 more lines]\n";
        let change = super::read("/a".into(), unified);
        let wanted = json!([
            {"type": "diff", "path": "/a", "oldText": "same\n-- old\n", "newText": "same\n++ new\n"},
            {"type": "diff", "path": "/a", "oldText": "end", "newText": "end\n"},
            {"type": "content", "content": {"type": "text", "text": "[diff cut: 3 more lines]"}},
        ]);
        assert_eq!((json!(change.content), change.location.line), (wanted, Some(5)));
    }
}
