//! Choosing a model. Nothing here is sent anywhere.

use ironhand_llm::LlmSettings;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::resolve;

const VENDOR_KEYS: [(&str, &str); 2] = [("ANTHROPIC_API_KEY", "key-a"), ("OPENAI_API_KEY", "key-o")];

#[test]
fn names_and_urls_choose_format_endpoint_and_key() {
    const ANTHROPIC: &str = "https://api.anthropic.com/v1/messages key-a";
    const OPENAI: &str = "https://api.openai.com/v1/responses key-o";
    const CHAT: &str = "http://box:1/v1/chat/completions none";
    const MESSAGES: &str = "http://box:1/v1/messages none";
    for (model, base_url, api, wire_name, target) in [
        ("anthropic/claude-x", "", "", "claude-x", ANTHROPIC),
        ("claude-x", "", "", "claude-x", ANTHROPIC),
        ("claude-x", "https://api.anthropic.com", "", "claude-x", ANTHROPIC),
        ("openai/gpt-x", "", "", "gpt-x", OPENAI),
        ("gpt-x", "", "", "gpt-x", OPENAI),
        ("openai/gpt-x", "http://box:1", "", "gpt-x", CHAT),
        ("claude-x", "http://box:1/", "", "claude-x", CHAT),
        ("Qwen/Qwen3", "http://box:1/v1/", "", "Qwen/Qwen3", CHAT),
        ("openai/openai/gpt-oss", "http://box:1/v1/chat/completions/", "", "openai/gpt-oss", CHAT),
        ("anthropic/claude-x", "http://box:1", "", "claude-x", MESSAGES),
        ("openai/m", "http://box:1/v1", "messages", "m", MESSAGES),
        ("m", "http://box:1/v1/messages", "", "m", MESSAGES),
        ("m", "http://box:1/v1beta/openai/", "", "m", "http://box:1/v1beta/openai/chat/completions none"),
        ("m", "http://box:1/anthropic", "messages", "m", "http://box:1/anthropic/v1/messages none"),
        ("gpt-x", "http://api.openai.com", "", "gpt-x", "http://api.openai.com/v1/chat/completions none"),
    ] {
        let found =
            resolve(json!({ "model": model, "base_url": base_url, "api": api }), &VENDOR_KEYS).unwrap();
        let key = found.api_key().map_or("none", ExposeSecret::expose_secret);
        let found = (found.spec().wire_name.as_str(), &*format!("{} {key}", found.endpoint()));
        assert_eq!(found, (wire_name, target), "{model} at {base_url}");
    }
}

#[test]
fn a_vendors_key_alone_picks_its_default_model() {
    for (env, name) in VENDOR_KEYS.into_iter().zip(["anthropic/claude-sonnet-5-5", "openai/gpt-5.5"]) {
        let model = resolve(json!({ "api_key": "for-someone-else" }), &[env]).unwrap();
        assert_eq!((&*model.spec().name, model.api_key().unwrap().expose_secret()), (name, env.1));
    }
}

#[test]
fn without_a_model_the_error_has_three_lines_and_a_local_way() {
    let message = resolve(json!({}), &[("OPENAI_API_KEY", " ")]).unwrap_err().to_string();
    assert_eq!(message.lines().count(), 3);
    assert!(message.contains("ANTHROPIC_API_KEY") && message.contains("LLM_BASE_URL=http://localhost"));
}

#[test]
fn whitespace_around_a_setting_is_ignored() {
    let settings = json!({ "model": " new ", "api_key": "key\r\n", "base_url": "http://box:1\n" });
    let model = resolve(settings, &[]).unwrap();
    assert_eq!(model.spec().name, "new");
    assert_eq!(model.api_key().unwrap().expose_secret(), "key");
    assert_eq!(model.endpoint(), "http://box:1/v1/chat/completions");
}

#[test]
fn bad_settings_are_named() {
    let thinking = |name: &str, value| json!({ "api": "messages", "reasoning_effort": "low", name: value });
    for (overrides, expected) in [
        (json!({ "model": "" }), "llm.model (LLM_MODEL) is not set"),
        (json!({ "model": "openai/" }), "add the model's name"),
        (json!({ "model": "org/model", "base_url": "" }), "set LLM_BASE_URL"),
        (json!({ "model": "gpt-x", "base_url": "" }), "set it, or OPENAI_API_KEY"),
        (json!({ "base_url": "localhost:8080" }), "does not begin with http://"),
        (json!({ "base_url": "http://box:port" }), "llm.base_url (LLM_BASE_URL) is not a URL"),
        (json!({ "api": "grpc" }), "llm.api is `grpc`: use one of chat, responses, messages"),
        (json!({ "api_key_env": "UNSET" }), "llm.api_key_env names a variable that is not set"),
        (json!({ "base_model": "nothing" }), "llm.base_model is `nothing`"),
        (json!({ "ca_file": "/dev/null" }), "llm.ca_file is /dev/null, which holds no certificate"),
        (json!({ "model": "azure/d" }), "set it, or AZURE_API_KEY"),
        (json!({ "model": "azure/d", "api_key": "k", "base_url": "" }), "AZURE_API_BASE"),
        (json!({ "model": "bedrock/m" }), "llm.region is not set"),
        (json!({ "model": "bedrock/m", "region": "x.test/" }), "llm.region is `x.test/`"),
        (json!({ "model": "bedrock/m", "region": "eu" }), "aws configure export-credentials"),
        (json!({ "model": "bedrock/m", "api": "chat" }), "use converse"),
        (json!({ "model": "vertex_ai/m" }), "gcloud auth application-default login"),
        (json!({ "model": "vertex_ai/m", "api_key": "k" }), "llm.project is not set"),
        (json!({ "model": "vertex_ai/meta/llama" }), "use a Gemini or a Claude model"),
        (json!({ "api": "chat", "base_url": "http://box/v1/messages" }), "ends in /messages"),
        (json!({ "api_key": "two\nlines" }), "llm.api_key"),
        (json!({ "api_key": "curly”" }), "llm.api_key"),
        (json!({ "temperature": 7 }), "llm.temperature is 7"),
        (json!({ "reasoning_effort": "huge" }), "llm.reasoning_effort is `huge`"),
        (json!({ "max_output_tokens": 0 }), "llm.max_output_tokens is 0"),
        (json!({ "api": "messages", "cache_markers": 5 }), "llm.cache_markers is 5"),
        (thinking("temperature", 0), "llm.temperature cannot be combined"),
        (thinking("max_output_tokens", 1000), "no room to think"),
    ] {
        let mut settings = json!({ "model": "m", "base_url": "http://box:1" });
        settings.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        let message = resolve(settings, &[]).unwrap_err().to_string();
        assert!(message.contains(expected), "{overrides}: {message}");
    }
}

#[test]
fn credentials_stay_out_of_debug_output_and_setting_errors() {
    for base_url in
        ["http://me:SECRET-1@box/v1?key=SECRET-2", "http://me:SECRET-1@box:port", "me:SECRET-1@box"]
    {
        let settings = json!({ "model": "m", "api_key": "SECRET-3", "base_url": base_url });
        let parsed: LlmSettings = serde_json::from_value(settings.clone()).unwrap();
        let shown = format!("{parsed:?} {:?}", resolve(settings, &[]));
        assert!(!shown.contains("SECRET"), "{shown}");
    }
}
