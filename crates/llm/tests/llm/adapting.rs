//! Learning from what a provider refuses.

use ironhand_llm::ErrorKind::{self, *};
use ironhand_llm::LlmError;
use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};

use crate::{answered, ask, call, greet, model_of, outcome, user};

fn refusal(status: u16, message: &str) -> Answer {
    Answer::error(status, json!({ "error": { "message": message } }))
}

async fn failure(status: u16, message: &str) -> LlmError {
    outcome("chat", refusal(status, message)).await.unwrap_err()
}

#[tokio::test]
async fn every_hosts_overflow_is_known_with_the_window_that_it_names() {
    for (message, window) in [
        ("prompt is too long: 9000 tokens > 8192 maximum", true),
        ("input length and `max_tokens` exceed context limit: 8000 + 500 > 8192", true),
        ("request_too_large", false),
        ("context_length_exceeded: Input tokens exceed the configured limit of 8192 tokens", true),
        ("Your input exceeds the context window of this model", false),
        ("This endpoint's maximum context length is 8192 tokens", true),
        ("request (9000 tokens) exceeds the available context size (8192 tokens)", true),
        ("prompt too long; exceeded max context length by 7 tokens", false),
        ("The input token count (9000) exceeds the maximum number of tokens allowed (8192)", true),
        ("Input is too long for requested model", false),
        ("This model's maximum prompt length is 8192 but the request contains 9000 tokens", true),
        ("Please reduce the length of the messages or completion", false),
        ("Prompt contains 9000 tokens, too large for model with 8192 maximum context length", true),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens)", true),
        (
            "The number of tokens to keep is greater than the context length (n_keep: 9000 >= n_ctx: 8192)",
            true,
        ),
        ("prompt token count of 9000 exceeds the limit of 8192", true),
        ("Your request exceeded model token limit: 8192", true),
        ("invalid params, context window exceeds limit", false),
        ("Range of input length should be [1, 8192]", true),
    ] {
        let error = failure(400, message).await;
        assert_eq!(
            (error.kind(), error.context_limit()),
            (ContextOverflow, window.then_some(8192)),
            "{message}"
        );
    }
}

#[tokio::test]
async fn errors_with_a_misleading_status_are_read_by_their_words() {
    let cases: [(_, _, ErrorKind); 9] = [
        (400, "messages.1.content.0.image.source.base64: image exceeds 5 MB maximum", ImageRejected),
        (400, "messages[1].content must be a string", ImageRejected),
        (500, "image input is not supported - hint: you may need to provide the mmproj", ImageRejected),
        (404, "No endpoints found that support image input", ImageRejected),
        (400, "API key not valid. Please pass a valid API key.", BadKey),
        (400, "The provided model identifier is invalid.", NotFound),
        (404, "Items are not persisted when `store` is set to false", ReasoningRejected),
        (429, "GenerateRequestsPerDayPerProjectPerModel", QuotaExhausted),
        (429, "GenerateRequestsPerMinutePerProjectPerModel", RateLimited),
    ];
    for (status, message, kind) in cases {
        assert_eq!(failure(status, message).await.kind(), kind, "{message}");
    }
    assert!(failure(400, "m does not support tools").await.to_string().contains("llm.actions"));
}

#[tokio::test]
async fn the_wait_in_googles_error_is_kept() {
    let body = json!({ "error": { "message": "Wait", "details": [{}, { "retryDelay": "36.5s" }] } });
    let provider = Provider::start([Answer::error(429, body)]);
    let model = model_of("gemini", &provider, json!({}));
    assert_eq!(model.retry_after(&greet(&model).await.unwrap_err(), 1).unwrap().as_millis(), 36_500);
}

#[tokio::test]
async fn a_rejected_parameter_is_changed_and_then_nothing_more() {
    let gone = Value::Null;
    let allowance = |tokens: u32| json!({ "max_output_tokens": tokens });
    let warm = json!({ "temperature": 0.5 });
    for (format, settings, message, pointer, expected) in [
        ("chat", &warm, "Unsupported value: 'temperature'", "/temperature", &gone),
        (
            "converse",
            &warm,
            "`temperature` is deprecated for this model",
            "/inferenceConfig/temperature",
            &gone,
        ),
        ("chat", &json!({}), "Unrecognized request argument: stream_options", "/stream_options", &gone),
        (
            "responses",
            &allowance(999),
            "Unsupported parameter: max_output_tokens",
            "/max_output_tokens",
            &gone,
        ),
        (
            "responses",
            &json!({}),
            "You must be verified to generate reasoning summaries",
            "/reasoning",
            &gone,
        ),
        ("responses", &json!({}), "Encrypted content is not supported with this model", "/include", &gone),
        (
            "gemini",
            &json!({ "reasoning_effort": "low" }),
            "Thinking level is not supported",
            "/generationConfig",
            &gone,
        ),
        ("ollama", &json!({ "reasoning_effort": "low" }), "\"m\" does not support thinking", "/think", &gone),
        ("converse", &json!({}), "This model does not allow prompt caching", "/system/1", &gone),
        (
            "chat",
            &allowance(20_000),
            "max_tokens is too large. This model supports at most 16384",
            "/max_tokens",
            &json!(16_384),
        ),
        (
            "chat",
            &allowance(8192),
            "The maximum context length is 8192 tokens. You requested 8200 (8 in the messages, 8192 in the completion)",
            "/max_tokens",
            &json!(2048),
        ),
    ] {
        let provider = Provider::start([refusal(400, message)]);
        let mut model = model_of(format, &provider, settings.clone());
        let error = greet(&model).await.unwrap_err();
        assert!(model.adapt(&error).is_some(), "{message}");
        assert_eq!(model.adapt(&error), None, "{message}");
        greet(&model).await.unwrap();
        let [before, after] = [0, 1].map(|index| provider.requests()[index].json().pointer(pointer).cloned());
        assert!(before.is_some() && before != after, "{message}");
        assert_eq!(&after.unwrap_or_default(), expected, "{message}");
    }
}

#[tokio::test]
async fn the_output_limit_tries_its_other_name() {
    let provider = Provider::start([refusal(400, "Unsupported parameter: 'max_tokens'")]);
    let mut model = model_of("chat", &provider, json!({ "max_output_tokens": 999 }));
    model.adapt(&greet(&model).await.unwrap_err()).unwrap();
    greet(&model).await.unwrap();
    assert_eq!(provider.requests()[1].json()["max_completion_tokens"], 999);
}

#[tokio::test]
async fn a_hosts_rules_are_learned_when_the_name_hides_them() {
    let turns = [user("Hi"), answered("", vec![call("a", "{}")]), user("Go on")];
    for (format, lessons) in [("deepseek", 1), ("mistral", 3)] {
        let provider = Provider::start([]);
        let mut model = model_of(format, &provider, json!({ "model": "alias" }));
        while let Err(error) = ask(&model, &turns).await {
            model.adapt(&error).unwrap();
        }
        assert_eq!(provider.refusals().len(), lessons);
    }
}

#[tokio::test]
async fn reasoning_that_a_host_will_not_read_is_kept_back() {
    let script =
        [Answer::shell("ls").thinking("Hmm."), refusal(400, "property 'reasoning_content' is unsupported")];
    let provider = Provider::start(script);
    let mut model = model_of("chat", &provider, json!({ "reasoning_effort": "low" }));
    let turns = [user("Hi"), answered(&model.spec().author(), greet(&model).await.unwrap().blocks)];
    model.adapt(&ask(&model, &turns).await.unwrap_err()).unwrap();
    ask(&model, &turns).await.unwrap();
    let body = provider.requests()[2].json();
    assert!(!body.to_string().contains("Hmm.") && body["reasoning_effort"] == "low", "{body}");
}
