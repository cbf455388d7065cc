//! Where each host's name leads. Nothing here is sent anywhere.

use ironhand_llm::key_variables;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::resolve;

#[test]
fn each_vendors_key_alone_gives_a_priced_model_at_its_own_address() {
    for (variable, endpoint) in [
        ("ANTHROPIC_API_KEY", "api.anthropic.com/v1/messages"),
        ("OPENAI_API_KEY", "api.openai.com/v1/responses"),
        (
            "GEMINI_API_KEY",
            "generativelanguage.googleapis.com/v1beta/models/gemini-3.8-flash:streamGenerateContent",
        ),
        ("OPENROUTER_API_KEY", "openrouter.ai/api/v1/chat/completions"),
        ("DEEPSEEK_API_KEY", "api.deepseek.com/v1/chat/completions"),
        ("MISTRAL_API_KEY", "api.mistral.ai/v1/chat/completions"),
        ("XAI_API_KEY", "api.x.ai/v1/chat/completions"),
        ("GROQ_API_KEY", "api.groq.com/openai/v1/chat/completions"),
        ("TOGETHER_API_KEY", "api.together.ai/v1/chat/completions"),
        ("FIREWORKS_API_KEY", "api.fireworks.ai/inference/v1/chat/completions"),
    ] {
        let model = resolve(json!({}), &[(variable, "the-key")]).unwrap();
        assert_eq!(model.endpoint(), format!("https://{endpoint}"));
        assert_eq!(model.api_key().unwrap().expose_secret(), "the-key");
        let facts = model.facts();
        assert!(
            facts.prices.is_some() && facts.context_window.is_some() && facts.tools == Some(true),
            "{model:?}"
        );
        assert!(key_variables().any(|name| name == variable));

        let elsewhere = json!({ "model": model.spec().name, "base_url": "http://box" });
        assert!(resolve(elsewhere, &[(variable, "the-key")]).unwrap().api_key().is_none());
    }
    assert!(
        ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
            .iter()
            .all(|name| key_variables().any(|found| found == *name))
    );
}

#[test]
fn the_model_that_the_first_error_suggests_is_priced() {
    let message = resolve(json!({}), &[]).unwrap_err().to_string();
    let name = message.split_whitespace().find_map(|word| word.strip_prefix("LLM_MODEL=")).unwrap();
    assert!(resolve(json!({ "model": name, "api_key": "key" }), &[]).unwrap().facts().prices.is_some());
}

#[test]
fn names_variables_and_settings_make_the_url() {
    const AZURE: (&str, &str) = ("AZURE_API_BASE", "https://r.openai.azure.com/");
    const NONE: (&str, &str) = ("", "");
    const CLAUDE: &str = "publishers/anthropic/models/claude-x@1:streamRawPredict";
    const ARN: &str = "bedrock/converse/arn:aws:bedrock:eu-west-1:1:profile/p";
    for (name, mut settings, variable, expected) in [
        ("ollama/m", json!({}), NONE, "http://localhost:11434/api/chat"),
        ("ollama_chat/m", json!({}), ("OLLAMA_HOST", "box"), "http://box:11434/api/chat"),
        ("ollama/m", json!({}), ("OLLAMA_HOST", "[::1]:9"), "http://[::1]:9/api/chat"),
        ("ollama/m", json!({ "base_url": "http://box/v1" }), NONE, "http://box/api/chat"),
        (
            "hosted_vllm/org/m",
            json!({}),
            ("HOSTED_VLLM_API_BASE", "http://box/v1"),
            "http://box/v1/chat/completions",
        ),
        ("lm_studio/m", json!({}), NONE, "http://localhost:1234/v1/chat/completions"),
        ("litellm_proxy/gpt-5-codex", json!({}), NONE, "http://localhost:4000/v1/chat/completions"),
        ("openai/gpt-5.5", json!({ "base_url": "http://box" }), NONE, "http://box/v1/chat/completions"),
        ("xai/grok-4.20-multi-agent", json!({}), NONE, "https://api.x.ai/v1/responses"),
        (
            "anthropic/m",
            json!({ "base_url": "https://api.deepseek.com/anthropic" }),
            NONE,
            "https://api.deepseek.com/anthropic/v1/messages",
        ),
        (
            "gemini/m",
            json!({ "base_url": "https://generativelanguage.googleapis.com/v1beta/openai/" }),
            NONE,
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
        ),
        ("azure/d", json!({}), AZURE, "https://r.openai.azure.com/openai/v1/chat/completions"),
        (
            "azure/d",
            json!({ "base_model": "gpt-5.5" }),
            AZURE,
            "https://r.openai.azure.com/openai/v1/responses",
        ),
        (
            "azure/d",
            json!({ "api_version": "2024-10-21" }),
            AZURE,
            "https://r.openai.azure.com/openai/deployments/d/chat/completions",
        ),
        (
            "bedrock/a.b:0",
            json!({}),
            ("AWS_REGION", "us-west-2"),
            "https://bedrock-runtime.us-west-2.amazonaws.com/model/a.b%3A0/converse-stream",
        ),
        (
            ARN,
            json!({}),
            NONE,
            "https://bedrock-runtime.eu-west-1.amazonaws.com/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Aprofile%2Fp/converse-stream",
        ),
        (
            "vertex_ai/gemini-x",
            json!({ "project": "p" }),
            NONE,
            "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google/models/gemini-x:streamGenerateContent",
        ),
        (
            "vertex_ai/claude-x@1",
            json!({ "region": "us-east5" }),
            ("VERTEXAI_PROJECT", "p"),
            &format!("https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/{CLAUDE}"),
        ),
    ] {
        (settings["model"], settings["api_key"]) = (name.into(), "the-key".into());
        assert_eq!(resolve(settings, &[variable]).unwrap().endpoint(), expected);
    }
}

#[test]
fn a_prefix_stays_where_the_host_needs_it() {
    for (name, base_url, wire_name) in [
        ("deepseek/deepseek-v4-pro", "", "deepseek-v4-pro"),
        ("deepseek/deepseek-v4-pro", "https://openrouter.ai/api/v1", "deepseek/deepseek-v4-pro"),
        ("openrouter/deepseek/deepseek-v4-pro", "", "deepseek/deepseek-v4-pro"),
        ("openai/deepseek-v4-pro", "https://api.deepseek.com", "deepseek-v4-pro"),
        ("fireworks_ai/m", "", "accounts/fireworks/models/m"),
    ] {
        let model = resolve(json!({ "model": name, "base_url": base_url, "api_key": "key" }), &[]).unwrap();
        assert_eq!(model.spec().wire_name, wire_name);
    }
}

#[test]
fn only_a_gateway_or_a_base_model_borrows_the_makers_prices() {
    for (name, base_model, is_priced) in [
        ("litellm_proxy/claude-opus-5", "", true),
        ("openrouter/google/gemini-3.8-flash", "", true),
        ("hosted_vllm/gpt-4o", "", false),
        ("hosted_vllm/alias", "openai/gpt-4o", true),
    ] {
        let model =
            resolve(json!({ "model": name, "base_model": base_model, "api_key": "key" }), &[]).unwrap();
        assert_eq!(model.facts().prices.is_some(), is_priced, "{name}");
    }
}

#[test]
fn a_named_variable_holds_the_key() {
    let settings = json!({ "model": "gpt-x", "api_key_env": "WORK_KEY" });
    let model = resolve(settings, &[("WORK_KEY", "for-work"), ("OPENAI_API_KEY", "for-home")]).unwrap();
    assert_eq!(model.secrets().iter().map(ExposeSecret::expose_secret).collect::<Vec<_>>(), ["for-work"]);
}
