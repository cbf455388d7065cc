//! The rules of the other formats and hosts, through `check`.

use ironhand_testkit::check;
use serde_json::{Value, json};

use crate::{CHAT, valid};

/// Each case sets one field of a valid body, and names the refusal that must follow.
fn check_refusals(format: &str, valid: Value, cases: &[(&str, Value, &str)]) {
    assert_eq!(check(format, valid.to_string().as_bytes()), Ok(()));
    for (pointer, value, reason) in cases {
        let (mut body, (parent, field)) = (valid.clone(), pointer.rsplit_once('/').unwrap());
        body.pointer_mut(parent).unwrap()[field] = value.clone();
        let refusal = check(format, body.to_string().as_bytes()).err().unwrap_or_default();
        assert!(refusal.contains(reason), "{pointer} = {value}: {refusal}");
    }
}

#[test]
fn responses_refuses_invalid_requests() {
    let user = json!({ "type": "message", "role": "user", "content": "Hi" });
    let reasoning = json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "e" });
    let call = json!({ "type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": "{}" });
    let result = json!({ "type": "function_call_output", "call_id": "a", "output": "ok" });
    check_refusals(
        "responses",
        json!({ "model": "m", "store": false, "input": [user, reasoning, call, result] }),
        &[
            ("/store", json!(true), "must be false"),
            ("/input/1/encrypted_content", Value::Null, "not persisted"),
            ("/input", json!([user, reasoning, user]), "required following item"),
            ("/input", json!([user, call, result]), "required 'reasoning' item"),
            ("/input", json!([user, reasoning, call]), "No tool output"),
        ],
    );
}

#[test]
fn gemini_refuses_invalid_requests() {
    const PROPERTY: &str = "/tools/0/functionDeclarations/0/parameters/properties/p";
    let call = json!({ "functionCall": { "name": "f", "args": {} }, "thoughtSignature": "s" });
    let contents = json!([
        { "role": "user", "parts": [{ "text": "Hi" }] },
        { "role": "model", "parts": [call] },
        { "role": "user", "parts": [{ "functionResponse": { "name": "f", "response": {} } }] },
    ]);
    let parameters = json!({ "type": "object", "properties": { "p": { "type": "string" } } });
    check_refusals(
        "gemini",
        json!({ "tools": [{ "functionDeclarations": [{ "name": "f", "parameters": parameters }] }], "contents": contents }),
        &[
            ("/contents/0/role", json!("model"), "immediately after a user turn"),
            ("/contents/1/parts/0/thoughtSignature", Value::Null, "missing a thought_signature"),
            ("/contents/2/parts", json!([{ "text": "Hi" }]), "must match"),
            (PROPERTY, json!({ "$ref": "#" }), "Unknown name '$ref'"),
            (PROPERTY, json!({ "type": ["string", "null"] }), "not one type"),
            (PROPERTY, json!({ "type": "array" }), "items"),
        ],
    );
}

#[test]
fn converse_refuses_invalid_requests() {
    let result = json!({ "toolResult": { "toolUseId": "a", "content": [{ "text": "ok" }] } });
    let messages = json!([
        { "role": "user", "content": [{ "text": "Hi" }] },
        { "role": "assistant", "content": [{ "toolUse": { "toolUseId": "a", "name": "f", "input": {} } }] },
        { "role": "user", "content": [result] },
    ]);
    let tool = json!({ "toolSpec": { "name": "f", "inputSchema": { "json": { "type": "object" } } } });
    check_refusals(
        "bedrock-llama",
        json!({ "toolConfig": { "tools": [tool] }, "messages": messages }),
        &[
            ("/system", json!([{ "cachePoint": { "type": "default" } }]), "prompt caching"),
            ("/messages/0/role", json!("assistant"), "must start with a user"),
            ("/messages/2/content", json!([result, { "text": "Hi" }]), "in the same turn"),
            ("/messages/2/content/0/toolResult/status", json!("error"), "doesn't support"),
        ],
    );
    let without_tools = json!({ "messages": messages }).to_string();
    assert!(check("converse", without_tools.as_bytes()).unwrap_err().contains("toolConfig"));
}

#[test]
fn ollama_refuses_what_it_would_get_wrong() {
    check_refusals(
        "ollama",
        json!({ "model": "m", "options": { "num_ctx": 1 }, "messages": [{ "role": "user", "content": "Hi" }] }),
        &[
            ("/options", json!({}), "num_ctx"),
            ("/messages/0/images", json!(["data:image/png;base64,cG5n"]), "illegal base64"),
            ("/messages/0/role", json!("tool"), "followed by its result"),
        ],
    );
}

#[test]
fn hosts_add_rules_to_chat() {
    for (host, reason) in [("deepseek", "must be passed back"), ("mistral", "length of 9")] {
        assert!(check(host, valid(CHAT).to_string().as_bytes()).unwrap_err().contains(reason));
    }
}
