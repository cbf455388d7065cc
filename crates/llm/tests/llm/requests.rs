//! What is sent. The provider refuses an invalid request, so each one here is also checked against its rules.

use ironhand_events::{BlobId, Block, Content, Exchange, Request, ToolCall, ToolResult, Turn};
use ironhand_llm::{ErrorKind, Images, Model, encode};
use ironhand_testkit::{Answer, Provider};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{APIS, ask, greet, model, model_with, request, resolve, user};

fn call(id: &str, arguments: &str) -> Block {
    Block::ToolCall(ToolCall::new(id, "terminal", arguments))
}

fn image(bytes: &[u8]) -> Content {
    Content::Image { media_type: "image/png".into(), blob: BlobId::of(bytes) }
}

fn exchange(author: &str, blocks: Vec<Block>, results: Vec<Vec<Content>>) -> Turn {
    let results = results.into_iter().map(|content| Some(ToolResult { content, is_error: false })).collect();
    Turn::Model(Exchange { step: 1, author: author.into(), blocks, results })
}

fn answered(author: &str, blocks: Vec<Block>) -> Turn {
    let results = blocks.iter().filter_map(Block::as_call).map(|_| vec![Content::text("ok")]).collect();
    exchange(author, blocks, results)
}

fn encoded(model: &Model, turns: &[Turn]) -> Vec<u8> {
    let images = Images::from([(BlobId::of(b"png"), b"png".as_slice().into())]);
    encode(model.spec(), &request(turns), &images).unwrap()
}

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

#[test]
fn options_take_the_form_that_the_model_knows() {
    let options = |name: &str, mut settings: Value| {
        (settings["model"], settings["api_key"]) = (name.into(), "key".into());
        let body =
            encode(resolve(settings, &[]).unwrap().spec(), &Request::default(), &Images::new()).unwrap();
        let mut body: serde_json::Map<_, _> = serde_json::from_slice(&body).unwrap();
        body.retain(|key, _| !["model", "stream", "stream_options", "messages"].contains(&key.as_str()));
        Value::Object(body)
    };
    let effort = |effort: &str| json!({ "reasoning_effort": effort });
    let budget = |limit, budget| {
        json!({
            "max_tokens": limit,
            "thinking": { "type": "enabled", "budget_tokens": budget },
        })
    };
    let adaptive = |effort: &str| {
        let thinking = json!({ "type": "adaptive", "display": "summarized" });
        json!({ "max_tokens": 32000, "thinking": thinking, "output_config": { "effort": effort } })
    };
    let local = json!({ "base_url": "http://box", "max_output_tokens": 9, "temperature": 0.5 });
    for (name, settings, expected) in [
        ("gpt-5.5", json!({}), json!({})),
        ("gpt-5.5", json!({ "max_output_tokens": 9 }), json!({ "max_completion_tokens": 9 })),
        ("gpt-5.5", effort("none"), effort("none")),
        ("gpt-5.5", local, json!({ "max_tokens": 9, "temperature": 0.5 })),
        ("claude-sonnet-5-6", json!({}), json!({ "max_tokens": 32000 })),
        ("claude-opus-5", effort("none"), json!({ "max_tokens": 32000, "thinking": { "type": "disabled" } })),
        ("claude-opus-5", effort("minimal"), adaptive("low")),
        ("claude-opus-4-6", effort("high"), adaptive("high")),
        ("claude-opus-4-20250514", effort("high"), budget(32000, 16384)),
        ("claude-haiku-4-5", effort("max"), budget(32000, 24000)),
        ("claude-3-7-sonnet-latest", effort("low"), budget(8192, 2048)),
    ] {
        assert_eq!(options(name, settings), expected, "{name}");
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

fn any_turn() -> impl Strategy<Value = Turn> {
    let content = || {
        vec(
            prop_oneof![
                "[a ]{0,2}".prop_map(Content::text),
                "png|lost".prop_map(|name| image(name.as_bytes()))
            ],
            0..3,
        )
    };
    let block = prop_oneof![
        "[a ]{0,2}".prop_map(Block::text),
        Just(Block::Reasoning {
            text: "Hmm.".into(),
            raw: Some(json!({ "field": "reasoning", "data": "d" }))
        }),
        ("|a|a:b|call_1_[01]", "|run|no such", r#"|\{|\{"a": 1\}"#)
            .prop_map(|(id, name, arguments)| Block::ToolCall(ToolCall::new(id, name, arguments))),
    ];
    let exchange = ("chat:m|messages:m", vec(block, 0..4), vec(content(), 0..3))
        .prop_map(|(author, blocks, results)| exchange(&author, blocks, results));
    prop_oneof![1 => content().prop_map(Turn::User), 3 => exchange]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_history_is_accepted_and_grows_only_at_the_end(middle in vec(any_turn(), 0..8)) {
        let turns = [vec![user("Hi")], middle, vec![user("Go on")]].concat();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for api in APIS {
            let provider = Provider::start([]);
            let model = model_with(&provider, api, json!({ "cache_markers": 0 }));
            let whole = encoded(&model, &turns);
            runtime.block_on(model.call(whole.clone(), &drop)).unwrap();
            for count in 1..turns.len() {
                let earlier = String::from_utf8(encoded(&model, &turns[..count])).unwrap();
                prop_assert!(whole.starts_with(earlier.trim_end_matches([']', '}']).as_bytes()), "{earlier}");
            }
        }
    }
}
