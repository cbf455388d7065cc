//! The provider, as a bare HTTP client sees it.

#![allow(clippy::unwrap_used, reason = "a panic is how a test helper fails its test")]

mod rules;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc;

use ironhand_testkit::{API_KEY, Answer, Provider};
use serde_json::{Value, json};

const CHAT: &str = "chat/completions";
const MESSAGES: &str = "messages";

fn all_headers() -> String {
    format!("authorization: Bearer {API_KEY}\r\nx-api-key: {API_KEY}\r\nanthropic-version: 2023-06-01\r\n")
}

fn send(provider: &Provider, path: &str, headers: &str, body: &Value) -> TcpStream {
    let mut stream = TcpStream::connect(provider.url().split('/').nth(2).unwrap()).unwrap();
    let body = body.to_string();
    let head = format!("content-type: application/json\r\ncontent-length: {}\r\n{headers}", body.len());
    stream.write_all(format!("POST /v1/{path} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).unwrap();
    stream
}

fn response(mut stream: TcpStream) -> String {
    let mut response = String::new();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn post(provider: &Provider, path: &str) -> String {
    response(send(provider, path, &all_headers(), &valid(path)))
}

/// A request with two calls and their results.
fn valid(path: &str) -> Value {
    if path == CHAT {
        let call =
            |id| json!({ "id": id, "type": "function", "function": { "name": "f", "arguments": "{}" } });
        let result = |id| json!({ "role": "tool", "tool_call_id": id, "content": id });
        let messages = json!([
            { "role": "user", "content": "Hi" },
            { "role": "assistant", "content": null, "tool_calls": [call("a"), call("b")] },
            result("a"),
            result("b"),
        ]);
        let tools =
            json!([{ "type": "function", "function": { "name": "f", "parameters": { "type": "object" } } }]);
        return json!({ "model": "m", "tools": tools, "messages": messages });
    }
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "f", "input": {} });
    let result = |id| json!({ "type": "tool_result", "tool_use_id": id, "content": [text(id)] });
    let messages = json!([
        { "role": "user", "content": [text("Hi")] },
        { "role": "assistant", "content": [text("On it."), call("a"), call("b")] },
        { "role": "user", "content": [result("a"), result("b")] },
    ]);
    json!({ "model": "m", "max_tokens": 2000, "thinking": { "type": "disabled" }, "messages": messages })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Each case replaces one value in a valid request, and names the refusal that must follow.
fn check_refusals(path: &str, cases: &[(&str, Value, &str)]) {
    let provider = Provider::start([Answer::say("unspent")]);
    for (pointer, value, reason) in cases {
        let mut body = valid(path);
        *body.pointer_mut(pointer).unwrap() = value.clone();
        let response = response(send(&provider, path, &all_headers(), &body));
        let refusals = provider.refusals().concat();
        assert!(refusals.contains(reason), "{pointer} = {value}: {refusals}");
        assert!(
            response.starts_with("HTTP/1.1 400") && response.contains("invalid_request_error"),
            "{response}"
        );
    }
    assert!(post(&provider, path).contains("unspent"));
}

#[test]
fn chat_refuses_invalid_requests() {
    let image = |url| json!([{ "type": "image_url", "image_url": { "url": url } }]);
    check_refusals(
        CHAT,
        &[
            ("/model", json!(""), "model"),
            ("/messages", json!([]), "at least one message"),
            ("/tools", json!([]), "empty array"),
            ("/tools/0/function/name", json!("two words"), "should match pattern"),
            ("/messages/0/content", json!(""), "must not be empty"),
            ("/messages/0/content", image("data:image/bmp;base64,cG5n"), "invalid image"),
            ("/messages/1/tool_calls", json!([]), "empty array"),
            ("/messages/1/tool_calls/1/id", json!("a"), "Duplicate"),
            ("/messages/1/tool_calls/1/id", json!("x".repeat(41)), "1 to 40"),
            ("/messages/1/tool_calls/1/function/arguments", json!("{\"cut"), "JSON object"),
            (
                "/messages/2/content",
                image("data:image/png;base64,cG5n"),
                "only allowed for messages with role 'user'",
            ),
            ("/messages/3/role", json!("user"), "must be followed by tool messages"),
            ("/messages/3/tool_call_id", json!("stray"), "must be a response"),
        ],
    );
}

#[test]
fn messages_refuses_invalid_requests() {
    let marked = json!({ "type": "text", "text": "Hi", "cache_control": { "type": "ephemeral" } });
    let thinking = |signature| json!({ "type": "thinking", "thinking": "Hmm.", "signature": signature });
    let budget = |tokens| json!({ "type": "enabled", "budget_tokens": tokens });
    check_refusals(
        MESSAGES,
        &[
            ("/max_tokens", json!("many"), "max_tokens: Field required"),
            ("/thinking", budget(2000), "less than `max_tokens`"),
            ("/thinking", budget(1024), "Expected `thinking`"),
            ("/messages/0/content", json!([]), "non-empty content"),
            ("/messages/0/content", json!(vec![marked; 5]), "Found 5"),
            ("/messages/0/content/0", json!({ "type": "image" }), "invalid image"),
            ("/messages/1/role", json!("user"), "must alternate"),
            ("/messages/1/content/0", text(" "), "non-whitespace"),
            ("/messages/1/content/0", thinking(""), "Invalid `signature`"),
            ("/messages/1/content/0", thinking("sig0000000000000000"), "Invalid `signature`"),
            ("/messages/1/content/0", json!({ "type": "image" }), "not allowed here"),
            ("/messages/1/content/2/id", json!("a"), "must be unique"),
            ("/messages/1/content/2/id", json!("f.x:0"), "should match pattern"),
            ("/messages/1/content/2/input", json!("{}"), "valid dictionary"),
            ("/messages/2/content/0", text("first"), "immediately after"),
            ("/messages/2/content/1/tool_use_id", json!("stray"), "unexpected `tool_use_id`"),
        ],
    );
}

#[test]
fn wrong_keys_headers_and_paths_are_refused() {
    let provider = Provider::start([]);
    for (path, headers, status, reason) in [
        (CHAT, "authorization: Bearer wrong\r\n", 401, "invalid_api_key"),
        (MESSAGES, "", 401, "authentication_error"),
        (MESSAGES, &format!("x-api-key: {API_KEY}\r\n"), 400, "anthropic-version"),
        ("v1/messages", "", 404, "Invalid URL"),
    ] {
        let response = response(send(&provider, path, headers, &valid(path)));
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")) && response.contains(reason),
            "{response}"
        );
        assert_eq!(provider.refusals().len(), 1);
    }
}

#[test]
#[should_panic(expected = "the provider refused requests")]
fn an_unnoticed_refusal_fails_the_test() {
    response(send(&Provider::start([]), CHAT, "", &valid(CHAT)));
}

#[test]
#[should_panic(expected = "the test's script panicked")]
fn a_panic_in_the_script_fails_the_test() {
    post(&Provider::start([Answer::with(|_| panic!("unexpected request"))]), CHAT);
}

#[test]
fn one_script_serves_both_formats_and_then_says_done() {
    let provider = Provider::start([Answer::say("one"), Answer::finish("two")]);
    assert!(post(&provider, CHAT).contains(r#""content":"one""#));
    assert!(post(&provider, MESSAGES).contains(r#""input":{"message":"two"}"#));
    assert!(post(&provider, CHAT).contains(r#""content":"done""#));
    assert_eq!(provider.results(), ["a\nb", "a\nb"]);
    assert!(provider.requests().iter().all(|request| request.model_turns() == 1));
}

#[test]
fn a_blocked_answer_holds_up_neither_other_requests_nor_the_end() {
    let (_release, released) = mpsc::channel::<()>();
    let (entered, has_entered) = mpsc::channel();
    let provider = Provider::start([Answer::with(move |_| {
        entered.send(()).unwrap();
        let _ = released.recv();
        Answer::say("late")
    })]);
    let mut waiting = send(&provider, CHAT, &all_headers(), &valid(CHAT));
    provider.wait_for_requests(1);
    has_entered.recv().unwrap();
    assert!(post(&provider, CHAT).contains("done"));
    drop(provider);
    assert_eq!(waiting.read(&mut [0]).unwrap(), 0);
}
