//! The editor through a real executor. Most cases use one file, `f`.

mod edits;
mod history;
mod patches;
mod properties;
mod syntax;
mod views;

use std::sync::Arc;

use ironhand_events::text_of;
use serde_json::{Value, json};

use super::FileEditor;
use crate::Tool;
use crate::testing::Bench;

/// Makes one call on a file that holds `before`, and compares its bytes and the reply.
async fn check(before: impl AsRef<[u8]>, call: Value, after: impl AsRef<[u8]>, says: &[&str]) {
    let bench = bench_with(before).await;
    let reply = run(&bench, call.clone()).await.unwrap_or_else(|error| format!("error: {error}"));
    assert_eq!(content(&bench), after.as_ref().escape_ascii().to_string(), "{call}: {reply}");
    assert_eq!(reply.starts_with("error: "), says.first() == Some(&"error: "), "{call}: {reply}");
    for words in says {
        assert!(reply.contains(words), "{call}: no {words:?} in {reply}");
    }
}

async fn check_refused(before: impl AsRef<[u8]>, call: Value, says: &[&str]) {
    check(&before, call, &before, &[&["error: "], says].concat()).await;
}

async fn bench_with(bytes: impl AsRef<[u8]>) -> Arc<Bench> {
    let bench = Bench::new().await;
    put(&bench, bytes);
    bench
}

async fn run(bench: &Arc<Bench>, call: Value) -> Result<String, String> {
    let result = bench.call(&FileEditor, call).await;
    result.map(|output| text_of(&output.content)).map_err(|error| error.to_string())
}

fn put(bench: &Bench, bytes: impl AsRef<[u8]>) {
    std::fs::write(bench.root.join("f"), bytes).unwrap();
}

fn bytes(bench: &Bench) -> Vec<u8> {
    std::fs::read(bench.root.join("f")).unwrap()
}

/// The file's bytes, escaped so that a failure can be read.
fn content(bench: &Bench) -> String {
    bytes(bench).escape_ascii().to_string()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn view() -> Value {
    json!({"command": "view", "path": "f"})
}

fn create(text: &str) -> Value {
    json!({"command": "create", "path": "f", "file_text": text})
}

fn replace(old: &str, new: &str) -> Value {
    json!({"command": "str_replace", "path": "f", "old_str": old, "new_str": new})
}

fn insert(after: i64, new: &str) -> Value {
    json!({"command": "insert", "path": "f", "insert_line": after, "new_str": new})
}

fn replace_lines(first: i64, last: i64, new: &str) -> Value {
    json!({"command": "replace_lines", "path": "f", "line_range": [first, last], "new_str": new})
}

fn undo() -> Value {
    json!({"command": "undo_edit", "path": "f"})
}

fn with(mut call: Value, name: &str, value: impl Into<Value>) -> Value {
    call[name] = value.into();
    call
}

#[test]
fn the_spec_is_small_and_holds_no_template_syntax() {
    let spec = FileEditor.spec();
    let size = serde_json::to_string(&spec).unwrap().len();
    assert!(size < 1600, "{size}");
    assert!(["{{", "{%", "{#"].iter().all(|syntax| !spec.description.contains(syntax)));
    assert_eq!(spec.parameters["required"], json!(["command", "path"]));
}

#[tokio::test]
async fn a_wrong_argument_is_named_with_the_fix() {
    for (call, says) in [
        (with(view(), "command", "delete"), "`str_replace`"),
        (with(view(), "path", ""), "`path` is empty"),
        (with(create("x"), "path", "~/x"), "absolute path"),
        (with(view(), "command", "create"), "`file_text` is missing"),
        (with(insert(0, "x"), "command", "create"), "content as `file_text`"),
        (with(replace("a", "b"), "new_str", Value::Null), "`new_str` is missing"),
        (with(replace("a", "b"), "view_range", [1, 1]), "use insert or replace_lines"),
        (with(insert(1, "x"), "insert_line", Value::Null), "`insert_line` is missing"),
        (with(insert(1, "x"), "insert_text", "y"), "Give only `new_str`"),
        (with(view(), "view_range", [1]), "must be [first, last]"),
        (replace_lines(0, 1, "x"), "counted from 1"),
        (replace_lines(2, 1, "x"), "last not before first"),
    ] {
        check_refused("a\n", call, &[says, "Nothing was done."]).await;
    }
}

#[tokio::test]
async fn extra_and_blank_arguments_are_ignored() {
    let call = json!({
        "command": "insert", "path": "f", "insert_line": 1, "insert_text": "b", "summary": "add b",
        "security_risk": "LOW", "file_text": "", "old_str": null, "new_str": "", "view_range": [],
    });
    check("a\n", call, "a\nb\n", &[]).await;
}
