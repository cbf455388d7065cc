use std::time::Duration;

use insta::assert_snapshot;
use ironhand_sdk::events::Delta;
use ironhand_sdk::{Todo, TodoStatus};
use serde_json::json;

use super::Rig;
use crate::painter::Painter;
use crate::view::Activity;

const MARKDOWN: &str = "# What changed

The **parser** now keeps `tabs`, as [the format](https://example.org/spec) asks, and so on until this has to wrap.
日本語の文章には空白がないので、どの文字の後でも折り返せるはずです。これがその例です。

1. One item that is long enough to be wrapped, and to hang below its own number
1. Another
   - nested

     ```sh
     make test
     ```
   -

```rust
fn main() {

\tprintln!(\"*not* emphasis\");
}
```

| File | Lines | Note |
|---|--:|---|
| src/parser.rs | 120 | rewritten, so that it takes every kind of input that there is |
| 表.rs | 3 | new |

> A quote

Heading
---
- [x] done";
const DIFF: &str = "--- a/sum.py\n+++ b/sum.py\n@@ -1,3 +1,3 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n \n\
                    @@ -40,2 +40,2 @@\n--- a comment\n+++counter\n end\n";

/// A run with something of everything.
fn busy(width: u16, height: u16) -> Rig {
    let mut rig = Rig::new(width, height);
    let said = |text| json!({ "content": [{ "type": "text", "text": text }] });
    let message = rig.event("user_message", said("Fix the sum."));
    rig.event("message_delivered", json!({ "message": message }));
    rig.view.activity =
        Some(Activity { label: "Working", since: rig.now, is_run: true, can_interrupt: true });
    rig.reply("I will fix it, and test it.");
    let edit = rig.start("file_editor", json!({ "command": "str_replace", "path": "sum.py" }));
    rig.finish(edit, "Edited.", json!({ "type": "edit", "path": "sum.py", "diff": DIFF }));
    let build = rig.start("terminal", json!({ "command": "make" }));
    let output: String = (1..=30).map(|number| format!("compiling part {number}\n")).collect();
    rig.finish(
        build,
        &(output + "[exit code 2]"),
        json!({ "type": "command", "exit_code": 2, "status": "exit code 2" }),
    );

    let todo = |(title, status): (&str, TodoStatus)| {
        let mut todo = Todo::default();
        (todo.title, todo.status) = (title.into(), status);
        todo
    };
    rig.view.todo =
        [("Fix the sum", TodoStatus::Done), ("Test it", TodoStatus::Started), ("Tidy up", TodoStatus::Open)]
            .map(todo)
            .into();
    let action = rig.start("terminal", json!({ "command": "pytest" }));
    rig.delta(Delta::Output { action, text: "collected 3 items\n10%\r90%".into() });
    let action = rig.start("task", json!({ "description": "find callers", "prompt": "Find them." }));
    rig.delta(Delta::Output { action, text: "[find callers] grep add\n".into() });
    rig.event("user_message", said("Also update the docs."));
    let figures = &mut rig.view.figures;
    (figures.context_tokens, figures.spent.calls, figures.spent.known_cost) = (Some(24_000), 3, 0.42);
    rig.wait(Duration::from_secs(12));
    rig
}

#[test]
fn a_run_on_a_small_and_on_a_large_screen() {
    assert_snapshot!("run_80x24", busy(80, 24).text());
    assert_snapshot!("run_200x50", busy(200, 50).text());
}

#[test]
fn no_screen_is_too_small() {
    for (width, height) in [(2, 2), (3, 24), (80, 2), (7, 5)] {
        let mut rig = busy(width, height);
        rig.reply(MARKDOWN);
        rig.view.composer.paste("日本語 and more");
        assert!(rig.text().replace(['\n', ' '], "").contains("fnmain(){"), "{width}x{height}");
    }
}

#[test]
fn markdown_ends_up_the_same_however_it_arrives() {
    let mut whole = Rig::new(60, 12);
    whole.reply(MARKDOWN);
    assert_snapshot!("markdown", whole.text());
    for size in [1, 2, 7, 50] {
        let mut rig = Rig::new(60, 12);
        for chunk in MARKDOWN.chars().collect::<Vec<_>>().chunks(size) {
            rig.delta(Delta::Text { text: chunk.iter().collect() });
        }
        assert!(rig.text().contains("What changed"), "it is shown before the reply is over");
        rig.reply(MARKDOWN);
        assert_eq!(rig.text(), whole.text(), "in chunks of {size}");
    }
}

#[test]
fn a_reply_whose_deltas_were_lost_is_shown_whole() {
    let mut rig = Rig::new(60, 12);
    rig.delta(Delta::Text { text: "One.\n\nThree.\n\nFour.\n\nFi".into() });
    rig.reply("One.\n\nTwo.\n\nThree.\n\nFour.\n\nFive.");
    assert!(rig.text().contains("One.\n\nTwo.\n\nThree.\n\nFour.\n\nFive."));
}

#[test]
fn words_before_a_call_written_as_text_are_shown_once() {
    let mut rig = Rig::new(60, 12);
    rig.delta(Delta::Text { text: "One.\n\nTwo.\n\n<function=terminal>\n".into() });
    rig.reply("One.\n\nTwo.");
    assert!(rig.text().starts_with("One.\n\nTwo.\n\n›"), "{}", rig.text());
}

#[test]
fn a_shortened_result_can_be_seen_whole() {
    let mut rig = busy(80, 24);
    assert!(!rig.text().contains("part 15\n"));
    rig.view.transcript.expand();
    assert!(rig.text().contains("part 15\n"));
}

#[test]
fn no_escape_in_foreign_text_reaches_the_terminal() {
    let evil = "a\x1b]52;c;b3duZWQ=\x07\x1b[5n\u{9b}6n\u{202e}\x08b &#27;[7n";
    let mut rig = Rig::new(80, 24);
    rig.delta(Delta::Reasoning { text: evil.into() });
    rig.reply(&format!("{evil}\n\n```{evil}\n{evil}\n```\n[a](<{evil}>)\n\n|{evil}|\n|-|\n|{evil}|"));
    let action = rig.start(evil, json!({ "command": evil }));
    rig.delta(Delta::Output { action, text: evil.into() });
    rig.finish(action, evil, json!({ "type": "patch", "files": [{ "path": evil, "diff": evil }] }));
    rig.event("notice", json!({ "level": "warning", "text": evil }));
    rig.view.composer.paste(evil);
    rig.view.figures.model.name = evil.into();
    assert!(rig.text().contains("a␛]52;c;b3duZWQ=␇"));
    for part in ["\x1b]", "\x07", "\x1b[5n", "\x1b[7n", "\u{9b}", "\u{202e}", "\x08"] {
        assert!(!rig.bytes.contains(part), "{part:?}");
    }
}

#[test]
fn a_diff_is_coloured_unless_colour_is_off() {
    for (has_colour, green) in [(true, vt100::Color::Idx(2)), (false, vt100::Color::Default)] {
        let mut rig = Rig::new(80, 24);
        rig.painter = Painter::new(has_colour);
        let edit = rig.start("file_editor", json!({ "command": "str_replace", "path": "sum.py" }));
        rig.finish(edit, "Edited.", json!({ "type": "edit", "path": "sum.py", "diff": DIFF }));
        let cells = || (0..80).map(|column| rig.terminal.screen().cell(4, column).unwrap());
        let picked_out: Vec<_> =
            cells().filter(|it| it.inverse()).map(|it| (it.contents(), it.fgcolor())).collect();
        assert_eq!(picked_out, [("+", green)]);
        assert_eq!(cells().any(|it| it.fgcolor() != vt100::Color::Default), has_colour);
    }
}
