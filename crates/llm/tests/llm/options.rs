//! Settings, as each format spells them.

use ironhand_events::Request;
use ironhand_llm::{Images, encode};
use serde_json::{Value, json};

use crate::resolve;

/// The fields of a request that settings can change.
fn options(name: &str, mut settings: Value) -> Value {
    const FIXED: [&str; 8] =
        ["model", "stream", "stream_options", "messages", "input", "contents", "truncate", "shift"];
    (settings["model"], settings["api_key"], settings["region"]) = (name.into(), "key".into(), "eu".into());
    let body = encode(resolve(settings, &[]).unwrap().spec(), &Request::default(), &Images::new()).unwrap();
    let mut body: serde_json::Map<_, _> = serde_json::from_slice(&body).unwrap();
    body.retain(|key, _| !FIXED.contains(&key.as_str()));
    Value::Object(body)
}

fn effort(effort: &str) -> Value {
    json!({ "reasoning_effort": effort })
}

#[test]
fn options_take_the_form_that_the_model_knows() {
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
        ("gpt-5.5", json!({ "api": "chat" }), json!({})),
        ("gpt-5.5", json!({ "api": "chat", "max_output_tokens": 9 }), json!({ "max_completion_tokens": 9 })),
        ("groq/m", effort("none"), effort("none")),
        ("deepseek/m", effort("max"), effort("max")),
        ("deepseek/m", effort("none"), json!({ "thinking": { "type": "disabled" } })),
        ("openrouter/m", effort("low"), json!({ "reasoning": { "effort": "low" } })),
        ("claude-opus-5", json!({ "context_window": 8000 }), json!({ "max_tokens": 2000 })),
        ("gpt-5.5", local, json!({ "max_tokens": 9, "temperature": 0.5 })),
        ("claude-sonnet-5-5", json!({}), json!({ "max_tokens": 32000 })),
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

#[test]
fn responses_asks_for_reasoning_only_where_there_is_some() {
    let include = json!(["reasoning.encrypted_content"]);
    let limits = json!({ "max_output_tokens": 99, "temperature": 0.5 });
    for (name, settings, mut expected) in [
        ("gpt-4o", limits.clone(), limits),
        ("gpt-5.5", json!({}), json!({ "include": include, "reasoning": { "summary": "auto" } })),
        ("gpt-5.5", effort("none"), json!({ "reasoning": { "effort": "none" } })),
        (
            "gpt-5.5",
            effort("max"),
            json!({ "include": include, "reasoning": { "effort": "max", "summary": "auto" } }),
        ),
        ("gpt-unlisted", json!({}), json!({ "include": include })),
    ] {
        expected["store"] = false.into();
        assert_eq!(options(name, settings), expected, "{name}");
    }
}

#[test]
fn gemini_takes_a_level_from_version_3_and_a_budget_before() {
    for (name, level, expected) in [
        ("gemini-3.8-flash", "max", json!({ "includeThoughts": true, "thinkingLevel": "HIGH" })),
        ("gemini-3.8-flash", "none", json!({ "thinkingLevel": "MINIMAL" })),
        ("gemini-3.1-pro-preview", "none", json!({ "thinkingLevel": "LOW" })),
        ("gemini-2.5-flash", "max", json!({ "includeThoughts": true, "thinkingBudget": 24576 })),
        ("gemini-2.5-flash", "none", json!({ "thinkingBudget": 0 })),
        ("gemini-2.5-pro", "none", json!({ "thinkingBudget": 128 })),
    ] {
        assert_eq!(
            options(name, effort(level)),
            json!({ "generationConfig": { "thinkingConfig": expected } })
        );
    }
    let limited = options("gemini-x", json!({ "max_output_tokens": 9, "temperature": 0.5 }));
    assert_eq!(limited, json!({ "generationConfig": { "maxOutputTokens": 9, "temperature": 0.5 } }));
}

#[test]
fn bedrock_passes_each_vendor_its_own_reasoning_options() {
    let adaptive = json!({ "type": "adaptive", "display": "summarized" });
    for (name, expected) in [
        (
            "us.anthropic.claude-opus-4-6-v1",
            json!({ "thinking": adaptive, "output_config": { "effort": "low" } }),
        ),
        (
            "us.anthropic.claude-sonnet-4-20250514-v1:0",
            json!({ "thinking": { "type": "enabled", "budget_tokens": 2048 } }),
        ),
        (
            "us.amazon.nova-2-lite-v1:0",
            json!({ "reasoningConfig": { "type": "enabled", "maxReasoningEffort": "low" } }),
        ),
        ("openai.gpt-oss-120b-1:0", effort("low")),
        ("us.openai.gpt-5.5", json!({ "reasoning": { "effort": "low" } })),
    ] {
        assert_eq!(
            options(&format!("bedrock/{name}"), effort("low"))["additionalModelRequestFields"],
            expected
        );
    }
    let old = options("bedrock/us.anthropic.claude-3-opus-20240229-v1:0", json!({ "temperature": 0.5 }));
    assert_eq!(old, json!({ "inferenceConfig": { "maxTokens": 4096, "temperature": 0.5 } }));
}

#[test]
fn ollama_is_asked_for_the_window_that_the_facts_name() {
    for (mut settings, window) in [
        (json!({}), 32_768),
        (json!({ "context_window": 100_000 }), 100_000),
        (json!({ "base_model": "groq/openai/gpt-oss-20b" }), 32_768),
    ] {
        assert_eq!(options("ollama/m", settings.clone()), json!({ "options": { "num_ctx": window } }));
        settings["model"] = "ollama/m".into();
        assert_eq!(resolve(settings, &[]).unwrap().facts().context_window, Some(window));
    }
    for (name, level, think) in [
        ("qwen3", "none", json!(false)),
        ("qwen3", "low", json!(true)),
        ("gpt-oss:20b", "max", json!("high")),
    ] {
        assert_eq!(options(&format!("ollama/{name}"), effort(level))["think"], think);
    }
}
