//! What is sent. The provider refuses an invalid request, so each one here is also checked against its rules.

use ironhand_events::{Block, ToolCall, Turn};
use ironhand_llm::ErrorKind;
use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};

use crate::{APIS, answered, ask, call, encoded, exchange, greet, image, model, model_with, user};

/// The body, once a provider has accepted it.
async fn sent(api: &str, settings: Value, turns: &[Turn]) -> Value {
    let provider = Provider::start([]);
    let model = model_with(&provider, api, settings);
    model.call(encoded(&model, turns), &drop).await.unwrap();
    provider.requests()[0].json()
}

async fn messages(api: &str, turns: &[Turn]) -> Vec<Value> {
    sent(api, json!({ "cache_markers": 0 }), turns).await["messages"].as_array().unwrap().clone()
}

/// Logs hold digests of these bytes, so changing them stops old requests from being rebuilt.
#[test]
fn the_bytes_of_a_request_are_fixed() {
    let turns = [
        user("Hi"),
        answered("", vec![Block::text("On it."), call("a", "{\"c\": \"x \\\" \\\\\",\n \"n\": 1.0}")]),
    ];
    let chat = concat!(
        r#"{"model":"m","stream":true,"stream_options":{"include_usage":true},"tools":[{"type":"function","#,
        r#""function":{"name":"terminal","description":"Runs.","parameters":{"type":"object"}}}],"#,
        r#""messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"},"#,
        r#"{"role":"assistant","content":"On it.","tool_calls":[{"type":"function","id":"a","function":"#,
        r#"{"name":"terminal","arguments":"{\"c\": \"x \\\" \\\\\",\n \"n\": 1.0}"}}]},"#,
        r#"{"role":"tool","tool_call_id":"a","content":"ok"}]}"#,
    );
    let messages = concat!(
        r#"{"model":"m","stream":true,"max_tokens":8192,"#,
        r#""tools":[{"name":"terminal","description":"Runs.","input_schema":{"type":"object"}}],"#,
        r#""system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"messages":["#,
        r#"{"role":"user","content":[{"type":"text","text":"Hi","cache_control":{"type":"ephemeral"}}]},"#,
        r#"{"role":"assistant","content":[{"type":"text","text":"On it."},"#,
        r#"{"type":"tool_use","id":"a","name":"terminal","input":{"c":"x \" \\","n":1.0}}]},"#,
        r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","#,
        r#""content":[{"type":"text","text":"ok"}],"cache_control":{"type":"ephemeral"}}]}]}"#,
    );
    for (api, expected) in APIS.into_iter().zip([chat, messages]) {
        let model = model(&Provider::start([]), api);
        assert_eq!(String::from_utf8(encoded(&model, &turns)).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_call_without_a_result_gets_an_error_directly_after_it() {
    let turns = [user("Hi"), exchange("", vec![call("a", "{}")], vec![]), user("Go on")];
    let chat = messages("chat", &turns).await;
    assert!(chat[3]["content"].as_str().unwrap().starts_with("No result"));
    assert_eq!(chat[4], json!({ "role": "user", "content": "Go on" }));
    let last = &messages("messages", &turns).await[2]["content"];
    assert_eq!((&last[0]["is_error"], &last[1]["text"]), (&json!(true), &json!("Go on")));
}

#[tokio::test]
async fn reasoning_returns_in_order_and_only_to_its_author() {
    for api in APIS {
        let second = Answer::shell("pwd").thinking("Then that.");
        let provider = Provider::start([Answer::shell("ls").thinking("First this.").and(second)]);
        let author = model(&provider, api);
        let reply = greet(&author).await.unwrap();
        let turns = [user("Hi"), answered(&author.spec().author(), reply.blocks)];
        ask(&author, &turns).await.unwrap();
        for other in APIS {
            ask(&model_with(&provider, other, json!({ "model": "other" })), &turns).await.unwrap();
        }

        let requests = provider.requests();
        let messages = &requests[1].json()["messages"];
        if api == "chat" {
            assert_eq!(messages[2]["reasoning_content"], "First this.Then that.");
        } else {
            let kinds: Vec<_> =
                messages[1]["content"].as_array().unwrap().iter().map(|block| &block["type"]).collect();
            assert_eq!(kinds, ["thinking", "tool_use", "thinking", "tool_use"]);
        }
        assert!(requests[2..].iter().all(|request| !request.json().to_string().contains("First this")));
    }
}

#[tokio::test]
async fn other_provider_data_returns_only_to_its_author() {
    let mut signed = ToolCall::new("a", "terminal", "{}");
    signed.raw = Some(json!({ "extra_content": "opaque" }));
    let redacted = Block::Reasoning { text: String::new(), raw: Some(json!({ "data": "opaque" })) };
    for (api, blocks) in
        [("chat", vec![Block::ToolCall(signed)]), ("messages", vec![redacted, call("a", "{}")])]
    {
        for (name, is_returned) in [("m", true), ("other", false)] {
            let body =
                sent(api, json!({}), &[user("Hi"), answered(&format!("{api}:{name}"), blocks.clone())]).await;
            assert_eq!(body.to_string().contains("opaque"), is_returned, "{body}");
        }
    }
}

#[tokio::test]
async fn a_rejected_signature_is_reported_and_the_stripped_history_passes() {
    let provider = Provider::start([]);
    let model = model_with(&provider, "messages", json!({ "reasoning_effort": "low" }));
    let stale = Block::Reasoning { text: "Hmm.".into(), raw: Some(json!({ "signature": "stale" })) };
    let error =
        ask(&model, &[user("Hi"), answered("messages:m", vec![stale, call("a", "{}")])]).await.unwrap_err();
    assert_eq!((error.kind(), provider.refusals().len()), (ErrorKind::ReasoningRejected, 1));

    let stripped = [user("Hi"), answered("messages:m", vec![call("a", "{}")]), user("Go on")];
    ask(&model, &stripped[..2]).await.unwrap();
    ask(&model, &stripped).await.unwrap();
    let is_thinking: Vec<_> =
        provider.requests().iter().map(|sent| sent.json()["thinking"].is_object()).collect();
    assert_eq!(is_thinking, [true, false, true]);
}

#[tokio::test]
async fn cache_markers_keep_to_their_limit_and_the_first_ends_the_request() {
    let mut turns = vec![user("Hi")];
    turns.extend((0..6).map(|_| answered("", vec![call("", "{}")])));
    for (limit, expected) in [(None, 4), (Some(2), 2), (Some(1), 1), (Some(0), 0)] {
        let body = sent("messages", json!({ "cache_markers": limit }), &turns).await;
        assert_eq!(body.to_string().matches("cache_control").count(), expected);
        assert_eq!(body["messages"][12]["content"][0]["cache_control"].is_object(), expected >= 1);
        assert_eq!(body["system"][0]["cache_control"].is_object(), expected >= 2);
    }
}

#[tokio::test]
async fn empty_blocks_and_turns_are_left_out() {
    let unfinished = Block::Reasoning { text: "So".into(), raw: Some(json!({ "signature": "" })) };
    let turns =
        [user("Hi"), answered("messages:m", vec![Block::text(" \n"), unfinished]), user(""), user("Well?")];
    let content = json!([{ "type": "text", "text": "Hi" }, { "type": "text", "text": "Well?" }]);
    assert_eq!(messages("messages", &turns).await, [json!({ "role": "user", "content": content })]);
    assert_eq!(messages("chat", &turns).await.len(), 3);
}

#[tokio::test]
async fn only_json_objects_are_replayed_as_arguments() {
    for arguments in ["", "{\"command\":\"touch ha", "[1]", "{} {}", "{\"half\":\"\\ud83d\"}"] {
        let turns = [user("Hi"), answered("", vec![call("a", arguments)])];
        assert_eq!(messages("chat", &turns).await[2]["tool_calls"][0]["function"]["arguments"], "{}");
        assert_eq!(messages("messages", &turns).await[1]["content"][0]["input"], json!({}));
    }
}

#[tokio::test]
async fn ids_change_only_when_empty_colliding_or_illegal() {
    let long = "x".repeat(46);
    let turns = [
        user("Hi"),
        answered("", ["call_1_1", "", "a", "a", "fn.x:0", &long].map(|id| call(id, "{}")).into()),
    ];
    let ids =
        |calls: &Value| calls.as_array().unwrap().iter().map(|call| call["id"].clone()).collect::<Vec<_>>();
    let chat = ids(&messages("chat", &turns).await[2]["tool_calls"]);
    assert_eq!(chat, ["call_1_1", "call_1_1_1", "a", "call_1_3", "fn.x:0", "call_1_5"]);
    let messages = ids(&messages("messages", &turns).await[1]["content"]);
    assert_eq!(messages, ["call_1_1", "call_1_1_1", "a", "call_1_3", "call_1_4", &long]);

    let own = encoded(&model(&Provider::start([]), "chat"), &[answered("chat:m", vec![call(&long, "{}")])]);
    assert!(String::from_utf8(own).unwrap().contains(&long));
}

#[tokio::test]
async fn images_go_where_the_format_allows_them() {
    let results = vec![vec![image(b"png")], vec![image(b"lost")]];
    let turns = [user("Hi"), exchange("", vec![call("a", "{}"), call("b", "{}")], results)];
    let chat = messages("chat", &turns).await;
    assert!(chat[4]["content"].as_str().unwrap().contains("no longer available"));
    assert_eq!(chat[5]["content"][1]["image_url"]["url"], "data:image/png;base64,cG5n");
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "cG5n" });
    assert_eq!(messages("messages", &turns).await[2]["content"][0]["content"][0]["source"], source);
}
