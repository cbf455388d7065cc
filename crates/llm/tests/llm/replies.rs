//! What comes back.

use std::sync::Mutex;

use ironhand_events::{Block, Delta, Stop, ToolCall, Usage};
use ironhand_llm::{Images, encode};
use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};

use crate::{APIS, events, greet, model, model_with, outcome, request, resolve, user};

#[tokio::test]
async fn streamed_and_plain_replies_agree() {
    for api in APIS {
        let answer = Answer::say("Voilà").thinking("Hmm.").and(Answer::shell("ls").id("a"));
        let streamed = outcome(api, answer.clone()).await.unwrap();
        assert!(matches!(&streamed.blocks[0], Block::Reasoning { text, raw: Some(_) } if text == "Hmm."));
        let call = Block::ToolCall(ToolCall::new("a", "terminal", r#"{"command":"ls"}"#));
        assert_eq!(streamed.blocks[1..], [Block::text("Voilà"), call]);
        assert_eq!((streamed.stop, streamed.usage.unwrap().output), (Stop::Complete, 10));
        assert_eq!(outcome(api, answer.unstreamed()).await.unwrap(), streamed);
        assert_eq!(outcome(api, Answer::empty()).await.unwrap().blocks, []);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn words_arrive_before_the_end_and_dropping_the_call_hangs_up() {
    for api in APIS {
        let provider = Provider::start([Answer::say("a").stalled()]);
        let model = model(&provider, api);
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let call = tokio::spawn(async move {
            let sender = Mutex::new(Some(sender));
            let body = encode(model.spec(), &request(&[user("Hi")]), &Images::new()).unwrap();
            model.call(body, &|delta| sender.lock().unwrap().take().unwrap().send(delta).unwrap()).await
        });
        assert_eq!(receiver.await.unwrap(), Delta::Text { text: "a".into() });
        call.abort();
        provider.wait_for_hangup();
    }
}

#[tokio::test]
async fn call_fragments_are_correlated_by_whatever_they_have() {
    const X: &str = r#"{"x":1}"#;
    const Y: &str = r#"{"y":2}"#;
    // Each fragment is an index, an id, a name and arguments. Negative or empty means absent.
    type Fragment = (i32, &'static str, &'static str, &'static str);
    let (x1, x2, y1, y2) = (&X[..4], &X[4..], &Y[..4], &Y[4..]);
    let cases: [(&str, &[Fragment], [&str; 2]); 10] = [
        (
            "interleaved",
            &[(0, "a", "f", x1), (1, "b", "f", y1), (0, "", "", x2), (1, "", "", y2)],
            ["a", "b"],
        ),
        ("no ids", &[(0, "", "f", x1), (1, "", "f", y1), (0, "", "", x2), (1, "", "", y2)], ["", ""]),
        (
            "no indexes",
            &[(-1, "a", "f", x1), (-1, "b", "f", y1), (-1, "a", "", x2), (-1, "b", "", y2)],
            ["a", "b"],
        ),
        ("neither", &[(-1, "", "f", x1), (-1, "", "", x2), (-1, "", "f", ""), (-1, "", "", Y)], ["", ""]),
        ("one index", &[(0, "a", "f", x1), (0, "", "", x2), (0, "b", "f", y1), (0, "", "", y2)], ["a", "b"]),
        ("one index, no ids", &[(0, "", "f", X), (0, "", "f", Y)], ["", ""]),
        ("one id", &[(0, "a", "f", X), (1, "a", "f", Y)], ["a", "a"]),
        (
            "fresh ids",
            &[(0, "a", "f", x1), (0, "c", "", x2), (1, "b", "f", y1), (1, "d", "", y2)],
            ["a", "b"],
        ),
        (
            "repeated heads",
            &[(0, "a", "f", x1), (0, "a", "f", x2), (0, "a", "f", ""), (1, "b", "f", Y)],
            ["a", "b"],
        ),
        ("sent twice", &[(0, "a", "f", X), (1, "b", "f", Y), (0, "a", "f", X)], ["a", "b"]),
    ];
    for (case, fragments, [first, second]) in cases {
        let chunks = fragments.iter().map(|&(index, id, name, arguments)| {
            let present = |text: &'static str| Some(text).filter(|text| !text.is_empty());
            let function = json!({ "name": present(name), "arguments": arguments });
            let call = json!({ "index": u32::try_from(index).ok(), "id": present(id), "function": function });
            json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
        });
        // Many servers say `stop` after calls, and send no `[DONE]`.
        let finish = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] });
        let reply = outcome("chat", events(chunks.chain([finish]))).await.unwrap();
        let expected = [ToolCall::new(first, "f", X), ToolCall::new(second, "f", Y)].map(Block::ToolCall);
        assert_eq!((reply.blocks, reply.stop), (expected.into(), Stop::Complete), "{case}");
    }
}

#[tokio::test]
async fn the_output_limit_is_reported_with_the_raw_arguments() {
    for api in APIS {
        let reply = outcome(api, Answer::shell("touch half").cut_short()).await.unwrap();
        assert_eq!(reply.stop, Stop::OutputLimit);
        assert_eq!(reply.calls().next().unwrap().arguments, r#"{"command":"touch half"#);
    }
}

#[tokio::test]
async fn refusals_and_cached_tokens_are_read() {
    let mut expected = Usage::new(100, 9);
    (expected.cache_read, expected.cache_write, expected.reasoning) = (60, 30, 4);
    let chat = json!({
        "choices": [{ "delta": { "refusal": "No." }, "finish_reason": "stop" }],
        "usage": {
            "prompt_tokens": 100,
            "completion_tokens": 9,
            "prompt_tokens_details": { "cached_tokens": 60, "cache_write_tokens": 30 },
            "completion_tokens_details": { "reasoning_tokens": 4 },
        },
    });
    let input =
        json!({ "input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30 });
    let output = json!({
        "input_tokens": null,
        "output_tokens": 9,
        "output_tokens_details": { "thinking_tokens": 4 },
    });
    let messages = vec![
        json!({ "type": "message_start", "message": { "usage": input } }),
        json!({
            "type": "content_block_start",
            "index": 0,
            "content_block": { "type": "text", "text": "No." },
        }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "yet_unknown" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "refusal" }, "usage": output }),
    ];
    for (api, stream) in APIS.into_iter().zip::<[Vec<Value>; 2]>([vec![chat], messages]) {
        let reply = outcome(api, events(stream)).await.unwrap();
        assert_eq!(
            (reply.blocks, reply.stop, reply.usage),
            (vec![Block::text("No.")], Stop::Refusal, Some(expected))
        );
    }
}

#[tokio::test]
async fn a_custom_endpoint_needs_no_prefix_and_no_key() {
    let provider = Provider::start([]).keyless();
    let settings = json!({ "model": "org/model", "base_url": provider.url() });
    let model = resolve(settings, &[("OPENAI_API_KEY", "not-for-this-server")]).unwrap();
    assert_eq!(greet(&model).await.unwrap().text(), "done");
    let request = &provider.requests()[0];
    assert_eq!((&request.json()["model"], request.header("authorization")), (&json!("org/model"), None));
}

#[tokio::test]
async fn calls_share_a_connection() {
    for api in APIS {
        let provider = Provider::start([Answer::say("one"), Answer::error(500, "oops")]);
        let model = model(&provider, api);
        for is_ok in [true, false, true] {
            assert_eq!(greet(&model).await.is_ok(), is_ok);
        }
        assert_eq!(provider.requests().iter().map(|request| request.connection).max(), Some(0));
    }
}

#[tokio::test]
async fn a_body_left_open_after_the_last_event_is_not_waited_for() {
    for api in APIS {
        let provider = Provider::start([Answer::say("whole").left_open()]);
        let model = model_with(&provider, api, json!({ "idle_timeout": i64::MAX }));
        assert_eq!(greet(&model).await.unwrap().text(), "whole");
        assert_eq!(greet(&model).await.unwrap().text(), "done");
    }
}
