//! Errors, and what is tried again.

use std::time::Duration;

use ironhand_llm::ErrorKind::{self, *};
use ironhand_testkit::{API_KEY, Answer, Provider};
use serde_json::json;

use crate::{APIS, events, greet, model, model_with, outcome};

fn error(status: u16, kind: &str, message: &str) -> Answer {
    Answer::error(status, json!({ "error": { "type": kind, "message": message } }))
}

/// The kind of error that `answer` gives, and the wait before the first retry.
async fn failure(api: &str, answer: Answer) -> (ErrorKind, Option<Duration>) {
    let provider = Provider::start([answer]);
    let model = model(&provider, api);
    let error = greet(&model).await.unwrap_err();
    assert_eq!(error.to_string().lines().count(), 1, "{error}");
    (error.kind(), model.retry_after(&error, 1))
}

#[tokio::test]
async fn errors_are_told_apart_and_only_passing_ones_are_retried() {
    let cases = [
        (error(403, "permission_error", "Not for you"), BadKey),
        (error(429, "insufficient_quota", "Check your plan").header("retry-after", 1), QuotaExhausted),
        (error(400, "invalid_request_error", "Your credit balance is too low"), QuotaExhausted),
        (error(429, "tokens", "Reduce the length of the messages, or wait"), RateLimited),
        (error(400, "", "ThrottlingException: Too many tokens"), RateLimited),
        (error(529, "overloaded_error", "Overloaded"), Server),
        (Answer::error(502, "<html>\n<h1>Bad Gateway</h1>\n</html>"), Server),
        (error(404, "not_found_error", "model: m"), NotFound),
        (Answer::error(200, "<!doctype html>"), NotFound),
        (Answer::error(200, json!({ "status": "ok" })), NotFound),
        (error(400, "", "max_tokens is too large; the maximum context length is 8192"), BadRequest),
        (error(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000"), ContextOverflow),
        (error(400, "exceed_context_size_error", "try increasing it"), ContextOverflow),
        (Answer::error(500, json!({ "error": "no user query found in messages" })), ContextOverflow),
        (
            Answer::error(400, r#"{"message":"It is longer than the model\u0027s context length"}"#),
            ContextOverflow,
        ),
        (Answer::error(400, ""), ContextOverflow),
        (Answer::error(413, ""), ContextOverflow),
        (
            error(400, "", "`thinking` blocks in the latest assistant message cannot be modified"),
            ReasoningRejected,
        ),
        (error(200, "rate_limit_error", "Slow down"), RateLimited),
        (events([json!({ "type": "error", "error": { "type": "overloaded_error" } })]), Server),
        (events([json!({ "error": { "code": 402, "message": "Pay up" } })]), QuotaExhausted),
        (
            events([json!({ "error": { "message": "Input Is Too Long for requested model" } })]),
            ContextOverflow,
        ),
        (Answer::events("error: {\"code\":400,\"message\":\"Bad grammar\"}\n\n"), BadRequest),
        (Answer::say("Let me").broken(), BrokenStream),
        (Answer::shell("ls").broken(), BrokenStream),
        (Answer::events(""), BrokenStream),
        (Answer::events("data: [DONE]\n\n"), BrokenStream),
        (Answer::events("data: {oops\n\n"), BrokenStream),
    ];
    for api in APIS {
        for (index, (answer, expected)) in cases.iter().enumerate() {
            let (kind, wait) = failure(api, answer.clone()).await;
            let is_passing = matches!(expected, RateLimited | Server | BrokenStream);
            assert_eq!((kind, wait.is_some()), (*expected, is_passing), "{api}, case {index}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_the_server_aborts_is_no_success() {
    let aborted = json!({ "choices": [{ "delta": { "content": "Let" }, "finish_reason": "abort" }] });
    assert_eq!(outcome("chat", events([aborted])).await.unwrap_err().kind(), Server);
}

#[tokio::test]
async fn a_stall_ends_at_the_idle_timeout() {
    let stall = async |api| {
        let provider = Provider::start([Answer::say("Let me").stalled()]);
        let model = model_with(&provider, api, json!({ "idle_timeout": 1 }));
        let error = greet(&model).await.unwrap_err();
        assert!(error.to_string().contains("llm.idle_timeout"), "{error}");
        assert!(error.kind() == BrokenStream && model.retry_after(&error, 1).is_some());
    };
    tokio::join!(stall("chat"), stall("messages"));
}

#[tokio::test]
async fn the_wait_that_a_server_asks_for_is_kept_exactly() {
    let limited = |name: &str, value: &str| error(429, "rate_limit_error", "Slow down").header(name, value);
    let dated = limited("retry-after", "Sun, 06 Nov 1994 08:50:07 GMT")
        .header("date", "Sun, 06 Nov 1994 08:49:37 GMT");
    for (answer, millis) in [
        (limited("Retry-After", "60"), Some(60_000)),
        (limited("retry-after", "1.5"), Some(1_500)),
        (limited("retry-after", "1").header("retry-after-ms", 250), Some(250)),
        (dated, Some(30_000)),
        (limited("retry-after", "99999999999"), None),
        (limited("x-should-retry", "false"), None),
    ] {
        assert_eq!(failure("chat", answer).await.1, millis.map(Duration::from_millis));
    }
    for nonsense in ["-1", "NaN", "1e999", "soon"] {
        let wait = failure("chat", limited("retry-after", nonsense)).await.1.unwrap();
        assert!((400..=600).contains(&wait.as_millis()), "{nonsense}: {wait:?}");
    }
}

#[tokio::test]
async fn waits_double_up_to_a_cap_until_retries_run_out() {
    let provider = Provider::start([error(500, "api_error", "Oops")]);
    let model = model_with(&provider, "chat", json!({ "max_retries": 100 }));
    let error = greet(&model).await.unwrap_err();
    for (attempt, seconds) in [(1, 0.5), (2, 1.0), (5, 8.0), (7, 30.0), (100, 30.0)] {
        let ratio = model.retry_after(&error, attempt).unwrap().as_secs_f64() / seconds;
        assert!((0.79..1.21).contains(&ratio), "attempt {attempt}: {ratio}");
    }
    assert_eq!(model.retry_after(&error, 101), None);
}

#[tokio::test]
async fn an_unreachable_endpoint_gets_patience_only_once_it_has_answered() {
    // A bound socket that does not listen refuses connections, and keeps other tests off its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let provider = Provider::start([]);
    let base_url = format!("http://me:SECRET-1@{address}/v1?key=SECRET-2");
    let mistyped = model_with(&provider, "chat", json!({ "base_url": base_url }));
    let error = greet(&mistyped).await.unwrap_err();
    assert_eq!(error.kind(), Unreachable);
    assert!(error.to_string().starts_with(&format!("cannot reach http://{address}/v1/chat/completions (")));
    assert!(!format!("{error:?}").contains("SECRET"), "{error:?}");
    assert!(mistyped.retry_after(&error, 2).is_some() && mistyped.retry_after(&error, 3).is_none());

    let proven = model(&provider, "chat");
    greet(&proven).await.unwrap();
    assert!(proven.retry_after(&error, 10).is_some() && proven.retry_after(&error, 11).is_none());
}

#[tokio::test]
async fn a_kept_connection_that_the_server_closed_is_replaced_once() {
    let closed = Answer::hang_up;
    let provider =
        Provider::start([closed(), Answer::say("one"), closed(), Answer::say("two"), closed(), closed()]);
    let model = model(&provider, "chat");
    for expected in [Err(Unreachable), Ok("one".to_owned()), Ok("two".to_owned()), Err(Unreachable)] {
        assert_eq!(greet(&model).await.map(|reply| reply.text()).map_err(|error| error.kind()), expected);
    }
}

#[tokio::test]
async fn a_wrong_key_gives_one_clear_line_without_the_key() {
    let provider = Provider::start([]);
    let model = model_with(&provider, "chat", json!({ "api_key": "sk-wrong-key" }));
    let expected = format!(
        "{}/chat/completions refused the API key (HTTP 401: Incorrect API key provided: [hidden]). \
         Set LLM_API_KEY to a valid key that may use this model.",
        provider.url()
    );
    assert_eq!(greet(&model).await.unwrap_err().to_string(), expected);
    assert_eq!(provider.refusals().len(), 1);
}

#[tokio::test]
async fn credentials_that_a_provider_repeats_are_hidden() {
    let provider = Provider::responding(|request| {
        let login = request.header("authorization").unwrap();
        // The padding puts the key across the point where long messages are cut.
        Answer::error(400, format!("\x1b[2J {} {login} SECRET@1 {} {API_KEY}", request.path, "x".repeat(420)))
    });
    let base_url = provider.url().replace("//", "//me:SECRET%401@") + "?key=SECRET-2";
    let model = model_with(&provider, "messages", json!({ "base_url": base_url }));
    let message = greet(&model).await.unwrap_err().to_string();
    assert!(message.contains("/v1/messages?key=[hidden] Basic [hidden] [hidden] x"), "{message}");
    assert!(!message.contains(&API_KEY[..4]) && !message.contains('\x1b'), "{message}");
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let elsewhere = Provider::start([]);
    let target = format!("{}/messages", elsewhere.url());
    let error = outcome("messages", Answer::error(307, "").header("location", &target)).await.unwrap_err();
    assert!(error.to_string().contains(&format!("it redirects to {target}")), "{error}");
    assert!(elsewhere.requests().is_empty());
}
