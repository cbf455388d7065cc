//! One row for each host. Prefixes and variables are LiteLLM's and the vendors' own.

use super::Address::{self, Fixed, Own};
use super::{Adoption, Host};
use crate::format::{Chat, Converse, Gemini, Messages, Ollama};
use crate::quirk::Quirk;

/// In order of preference, for a user who has several keys and names no model.
pub(crate) static HOSTS: &[Host] = &[
    Host {
        format: &Messages,
        default_model: Some("claude-sonnet-5-5"),
        families: &["claude-"],
        ..vendor(&["anthropic"], "https://api.anthropic.com", "/v1", &["ANTHROPIC_API_KEY"])
    },
    Host {
        responses: Adoption::All,
        default_model: Some("gpt-5.5"),
        families: &["gpt-", "o1", "o3", "o4"],
        uses_max_completion_tokens: true,
        ..vendor(&["openai"], "https://api.openai.com", "/v1", &["OPENAI_API_KEY"])
    },
    Host {
        format: &Gemini,
        default_model: Some("gemini-3.8-flash"),
        families: &["gemini-"],
        ..vendor(
            &["gemini"],
            "https://generativelanguage.googleapis.com",
            "/v1beta",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        )
    },
    Host {
        default_model: Some("anthropic/claude-sonnet-5.5"),
        quirks: &[Quirk::Gateway, Quirk::NestedEffort],
        ..vendor(&["openrouter"], "https://openrouter.ai", "/api/v1", &["OPENROUTER_API_KEY"])
    },
    Host {
        default_model: Some("deepseek-v4-pro"),
        quirks: &[Quirk::AlwaysReasoningContent, Quirk::ThinkingSwitch],
        ..vendor(&["deepseek"], "https://api.deepseek.com", "/v1", &["DEEPSEEK_API_KEY"])
    },
    Host {
        default_model: Some("mistral-medium-latest"),
        quirks: &[Quirk::NineCharacterIds, Quirk::NoUserAfterResults, Quirk::ReasoningInContent],
        omits_stream_options: true,
        ..vendor(&["mistral"], "https://api.mistral.ai", "/v1", &["MISTRAL_API_KEY"])
    },
    Host {
        default_model: Some("grok-4.7"),
        families: &["grok-"],
        ..vendor(&["xai"], "https://api.x.ai", "/v1", &["XAI_API_KEY"])
    },
    Host {
        default_model: Some("openai/gpt-oss-120b"),
        ..vendor(&["groq"], "https://api.groq.com", "/openai/v1", &["GROQ_API_KEY"])
    },
    Host {
        default_model: Some("zai-org/GLM-5.3"),
        ..vendor(
            &["together_ai"],
            "https://api.together.ai",
            "/v1",
            &["TOGETHER_API_KEY", "TOGETHERAI_API_KEY"],
        )
    },
    Host {
        default_model: Some("glm-5p3"),
        namespace: "accounts/fireworks/models/",
        ..vendor(
            &["fireworks_ai"],
            "https://api.fireworks.ai",
            "/inference/v1",
            &["FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY"],
        )
    },
    Host {
        responses: Adoption::Reasoners,
        uses_max_completion_tokens: true,
        ..host(&["azure"], Address::Azure, &["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"])
    },
    Host { format: &Converse, ..host(&["bedrock"], Address::Bedrock, &["AWS_BEARER_TOKEN_BEDROCK"]) },
    Host { format: &Gemini, ..host(&["vertex_ai"], Address::Vertex, &[]) },
    Host {
        format: &Ollama,
        ..own(
            &["ollama", "ollama_chat"],
            &["OLLAMA_API_BASE", "OLLAMA_HOST"],
            "http://localhost:11434",
            &["OLLAMA_API_KEY"],
        )
    },
    own(
        &["hosted_vllm", "vllm"],
        &["HOSTED_VLLM_API_BASE"],
        "http://localhost:8000",
        &["HOSTED_VLLM_API_KEY"],
    ),
    own(&["lm_studio"], &["LM_STUDIO_API_BASE"], "http://localhost:1234", &["LM_STUDIO_API_KEY"]),
    Host {
        quirks: &[Quirk::Gateway],
        ..own(
            &["litellm_proxy"],
            &["LITELLM_PROXY_API_BASE"],
            "http://localhost:4000",
            &["LITELLM_PROXY_API_KEY"],
        )
    },
];

type Names = &'static [&'static str];

const fn vendor(prefixes: Names, origin: &'static str, path: &'static str, key_variables: Names) -> Host {
    host(prefixes, Fixed { origin, path }, key_variables)
}

const fn own(prefixes: Names, variables: Names, default: &'static str, key_variables: Names) -> Host {
    host(prefixes, Own { variables, default }, key_variables)
}

/// A host of plain Chat Completions.
const fn host(prefixes: Names, address: Address, key_variables: Names) -> Host {
    Host {
        prefixes,
        address,
        format: &Chat,
        responses: Adoption::Forced,
        key_variables,
        default_model: None,
        families: &[],
        namespace: "",
        quirks: &[],
        uses_max_completion_tokens: false,
        omits_stream_options: false,
    }
}
