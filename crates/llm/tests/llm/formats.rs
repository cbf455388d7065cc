//! What every format must do, and what single ones add.

use std::sync::Mutex;

use ironhand_events::{Block, Content, Delta, Stop, Turn, Usage};
use ironhand_llm::ErrorKind;
use ironhand_testkit::{Answer, FORMATS, Provider, Tokens, aws_frame};
use serde_json::{Value, json};

use crate::{answered, ask, call, encoded, events, exchange, greet, image, model_of, user};

/// The body, once the format's provider has accepted it.
async fn sent(format: &str, settings: Value, turns: &[Turn]) -> Value {
    let provider = Provider::start([]);
    ask(&model_of(format, &provider, settings), turns).await.unwrap();
    provider.requests()[0].json()
}

#[tokio::test]
async fn a_tool_loop_runs_with_its_reasoning_returned_only_to_its_author() {
    for format in FORMATS.iter().map(|format| format.name) {
        let answer = Answer::say("Voilà").thinking("Hmm.").and(Answer::shell("ls")).and(Answer::shell("pwd"));
        for answer in [answer.clone(), answer.unstreamed()] {
            let provider = Provider::start([answer, Answer::say("Over")]);
            let model = model_of(format, &provider, json!({ "reasoning_effort": "low" }));
            let shown = Mutex::new([String::new(), String::new()]);
            let show = |delta| match delta {
                Delta::Reasoning { text } => shown.lock().unwrap()[0] += &text,
                Delta::Text { text } => shown.lock().unwrap()[1] += &text,
                other => panic!("a model sent {other:?}"),
            };
            let reply = model.call(encoded(&model, &[user("Hi")]), &show).await.unwrap();
            assert_eq!(shown.into_inner().unwrap(), ["Hmm.", "Voilà"], "{format}");
            assert!(matches!(&reply.blocks[0], Block::Reasoning { text, .. } if text == "Hmm."), "{format}");
            let calls: Vec<_> = reply.calls().map(|call| [&call.name, &call.arguments]).collect();
            assert_eq!(calls, [["terminal", r#"{"command":"ls"}"#], ["terminal", r#"{"command":"pwd"}"#]]);
            assert_eq!((reply.text().as_str(), reply.stop), ("Voilà", Stop::Complete));

            let id = reply.calls().next().unwrap().id.clone();
            let mut turns = vec![user("Hi"), answered(&model.spec().author(), reply.blocks)];
            let last = ask(&model, &turns).await.unwrap();
            turns.extend([answered(&model.spec().author(), last.blocks), user("Thanks")]);
            ask(&model, &turns).await.unwrap();
            // Gemini takes back only the signature.
            let mark = if format.contains("gemini") { "\"thoughtSignature\":\"sig" } else { "Hmm." };
            let second = &provider.requests()[1];
            assert!([mark, &id].iter().all(|text| second.json().to_string().contains(text)), "{second:?}");
            assert_eq!(second.latest_text(), "ok\nok", "{format}");

            for other in FORMATS.iter().filter(|other| other.name != format) {
                let body = encoded(&model_of(other.name, &provider, json!({})), &turns);
                assert_eq!(ironhand_testkit::check(other.name, &body), Ok(()));
                assert!(!String::from_utf8(body).unwrap().contains(mark), "{format} to {}", other.name);
            }
        }
    }
}

#[tokio::test]
async fn replies_that_end_badly_are_told_apart() {
    for format in FORMATS.iter().map(|format| format.name) {
        let script = [Answer::say("Let me").cut_short(), Answer::empty(), Answer::shell("ls").broken()];
        let provider = Provider::start(script).with_window(1000);
        let model = model_of(format, &provider, json!({}));
        assert_eq!(greet(&model).await.unwrap().stop, Stop::OutputLimit, "{format}");
        assert_eq!(greet(&model).await.unwrap().blocks, [], "{format}");
        assert_eq!(greet(&model).await.unwrap_err().kind(), ErrorKind::BrokenStream, "{format}");
        let error = ask(&model, &[user(&"word ".repeat(1000))]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextOverflow, "{error}");
        let is_silent = ["responses", "ollama", "converse"].contains(&model.spec().api.as_str());
        assert_eq!(error.context_limit(), (!is_silent).then_some(1000), "{error}");
    }
}

#[tokio::test]
async fn every_kind_of_token_is_counted_where_the_format_reports_it() {
    for format in FORMATS {
        let tokens = Tokens { input: 100, cache_read: 60, cache_write: 30, output: 9, reasoning: 4 };
        let provider = Provider::start([Answer::say("Hi").usage(tokens)]);
        let model = model_of(format.name, &provider, json!({}));
        let mut expected = Usage::new(100, 9);
        (expected.cache_read, expected.cache_write, expected.reasoning) = match model.spec().api.as_str() {
            "gemini" => (60, 0, 4),
            "converse" => (60, 30, 0),
            "ollama" => (0, 0, 0),
            _ => (60, 30, 4),
        };
        assert_eq!(greet(&model).await.unwrap().usage, Some(expected), "{}", format.name);
    }
}

#[tokio::test]
async fn hosts_own_ways_of_counting_are_understood() {
    let counts = |mut more: Value| {
        (more["prompt_tokens"], more["completion_tokens"]) = (100.into(), 9.into());
        more
    };
    let apart = json!({ "total_tokens": 113, "completion_tokens_details": { "reasoning_tokens": 4 } });
    for (mut chunk, expected) in [
        (json!({ "usage": counts(apart) }), (0, 13)),
        (json!({ "usage": counts(json!({ "prompt_cache_hit_tokens": 60 })) }), (60, 9)),
        (json!({ "x_groq": { "usage": counts(json!({})) } }), (0, 9)),
    ] {
        chunk["choices"] = json!([{ "finish_reason": "stop" }]);
        let usage = crate::outcome("chat", events([chunk])).await.unwrap().usage.unwrap();
        assert_eq!((usage.cache_read, usage.output), expected);
    }
}

#[tokio::test]
async fn images_reach_a_model_that_sees_and_a_note_one_that_does_not() {
    let results = vec![vec![image(b"png")], vec![Content::text("Look"), image(b"png")]];
    let turns =
        [Turn::User(vec![image(b"png")]), exchange("", vec![call("a", "{}"), call("b", "{}")], results)];
    for format in FORMATS {
        for (vision, expected) in [(true, [3, 0]), (false, [0, 3])] {
            let body = sent(format.name, json!({ "vision": vision }), &turns).await.to_string();
            assert_eq!(
                ["cG5n", "cannot see images"].map(|text| body.matches(text).count()),
                expected,
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn claude_gets_cache_markers_wherever_it_is_hosted() {
    let mut turns = vec![user("Hi")];
    turns.extend((0..6).map(|_| answered("", vec![call("", "{}"), call("", "{}")])));
    for (format, marker) in
        [("converse", "cachePoint"), ("openrouter", "cache_control"), ("vertex-claude", "cache_control")]
    {
        for (limit, expected) in [(None, 4), (Some(1), 1)] {
            let body = sent(format, json!({ "cache_markers": limit }), &turns).await;
            assert_eq!(body.to_string().matches(marker).count(), expected, "{format}");
            assert!(body["messages"].as_array().unwrap().last().unwrap().to_string().contains(marker));
        }
    }
}

#[tokio::test]
async fn gemini_gets_a_placeholder_only_for_the_first_of_unsigned_calls() {
    let turns = [user("Hi"), answered("", vec![call("a", "{}"), call("b", "{}")])];
    let parts = &sent("gemini", json!({}), &turns).await["contents"][1]["parts"];
    let signatures = [0, 1].map(|index| parts[index]["thoughtSignature"].as_str());
    assert_eq!(signatures, [Some("skip_thought_signature_validator"), None]);

    let old = model_of("gemini", &Provider::start([]), json!({ "model": "gemini/gemini-2.5-pro" }));
    let body: Value = serde_json::from_slice(&encoded(&old, &turns)).unwrap();
    assert_eq!(
        body["contents"][1]["parts"][0],
        json!({ "functionCall": { "name": "terminal", "args": {} } })
    );
}

#[tokio::test]
async fn responses_keeps_reasoning_items_apart_and_drops_those_that_lead_nowhere() {
    let twice = Answer::shell("ls").thinking("Two.").thinking("One.").and(Answer::empty().thinking("Cut."));
    let provider = Provider::start([twice]);
    let model = model_of("responses", &provider, json!({}));
    let reply = greet(&model).await.unwrap();
    ask(&model, &[user("Hi"), answered(&model.spec().author(), reply.blocks)]).await.unwrap();
    let input = &provider.requests()[1].json()["input"];
    let ids: Vec<_> = input.as_array().unwrap().iter().map(|item| item["id"].as_str()).collect();
    assert_eq!(ids, [None, Some("rs_1_0"), Some("rs_1_1"), Some("fc_1_2"), None]);
}

#[tokio::test]
async fn stale_reasoning_is_reported_as_such() {
    let raw =
        Some(json!({ "signature": "stale", "encrypted_content": "stale", "thoughtSignature": "stale" }));
    let blocks = vec![Block::Reasoning { text: "Hmm.".into(), raw }, call("a", "{}")];
    for format in ["responses", "gemini", "converse"] {
        let provider = Provider::start([]);
        let model = model_of(format, &provider, json!({}));
        let error =
            ask(&model, &[user("Hi"), answered(&model.spec().author(), blocks.clone())]).await.unwrap_err();
        assert_eq!((error.kind(), provider.refusals().len()), (ErrorKind::ReasoningRejected, 1), "{error}");
    }
}

#[tokio::test]
async fn failures_inside_each_kind_of_stream_are_read() {
    let exception =
        |kind, message: &str| Answer::events(aws_frame("exception", kind, &json!({ "message": message })));
    let mut damaged = aws_frame("event", "messageStop", &json!({ "stopReason": "end_turn" }));
    *damaged.iter_mut().nth_back(7).unwrap() = b'x';
    let failed =
        json!({ "status": "failed", "error": { "code": "context_length_exceeded", "message": "No" } });
    let finish = |reason: &str| events([json!({ "candidates": [{ "finishReason": reason }] })]);
    for (format, answer, expected) in [
        ("converse", exception("throttlingException", "Too many tokens"), Err(ErrorKind::RateLimited)),
        ("converse", exception("validationException", "Bad"), Err(ErrorKind::BadRequest)),
        ("converse", exception("modelStreamErrorException", "Oops"), Err(ErrorKind::Server)),
        ("converse", Answer::events(damaged), Err(ErrorKind::BrokenStream)),
        (
            "responses",
            events([json!({ "type": "response.failed", "response": failed })]),
            Err(ErrorKind::ContextOverflow),
        ),
        (
            "responses",
            events([json!({ "type": "error", "code": "rate_limit_exceeded" })]),
            Err(ErrorKind::RateLimited),
        ),
        (
            "ollama",
            Answer::events("{\"done\":false}\n{\"error\":\"the runner died\"}\n"),
            Err(ErrorKind::Server),
        ),
        ("ollama", Answer::events("{\"choices\":[]}"), Err(ErrorKind::NotFound)),
        ("gemini", finish("MALFORMED_FUNCTION_CALL"), Err(ErrorKind::Server)),
        ("gemini", finish("SAFETY"), Ok(Stop::Refusal)),
        ("gemini", events([json!({ "promptFeedback": { "blockReason": "OTHER" } })]), Ok(Stop::Refusal)),
    ] {
        let outcome = greet(&model_of(format, &Provider::start([answer]), json!({}))).await;
        assert_eq!(
            outcome.as_ref().map(|reply| reply.stop).map_err(|error| error.kind()),
            expected,
            "{outcome:?}"
        );
    }
}

#[test]
fn a_fuzzed_stream_is_an_error_or_a_reply_that_can_be_sent_back() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for format in ["chat", "responses", "messages", "gemini", "ollama", "converse"] {
        let whole = Answer::say("Voilà").thinking("Hmm.").and(Answer::shell("ls")).and(Answer::shell("pwd"));
        let next = std::sync::Arc::new(Mutex::new(whole.clone()));
        let provider = Provider::responding({
            let next = next.clone();
            move |_| next.lock().unwrap().clone()
        });
        let model = model_of(format, &provider, json!({ "reasoning_effort": "low" }));
        runtime.block_on(ask(&model, &[user("Hi")])).unwrap();
        let (asked, client) = (
            provider.requests().remove(0),
            reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
        );
        let samples = [whole.clone(), whole.unstreamed()].map(|answer| {
            *next.lock().unwrap() = answer;
            let again = client.post(format!("{}{}", provider.origin(), asked.path)).body(asked.body.clone());
            let again =
                asked.headers.iter().fold(again, |request, (name, value)| request.header(name, value));
            runtime.block_on(async { again.send().await.unwrap().bytes().await.unwrap() })
        });
        let mut replies = 0;
        ironhand_testkit::fuzz(&samples, 200, |bytes| {
            *next.lock().unwrap() = Answer::events(bytes);
            let Ok(reply) = runtime.block_on(ask(&model, &[user("Hi")])) else { return };
            reply.usage.map(|usage| model.facts().cost(usage));
            let body = encoded(&model, &[user("Hi"), answered(&model.spec().author(), reply.blocks)]);
            assert!(serde_json::from_slice::<Value>(&body).unwrap().is_object());
            replies += 1;
        });
        assert!(replies > 10, "{format}: {replies}");
    }
}
