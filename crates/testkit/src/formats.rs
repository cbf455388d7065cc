//! Every way in which Ironhand can talk to a [`Provider`].

use serde_json::{Value, json};

use crate::{API_KEY, AWS_KEY_ID, Provider};

/// A wire format, or a host with rules of its own. The first six are named as `llm.api` names them.
pub static FORMATS: &[Format] = &[
    Format::new("chat", "openai/gpt-4o", "/v1", "/chat/completions"),
    Format::new("responses", "openai/gpt-5.5", "/v1/responses", ""),
    Format::new("messages", "anthropic/claude-sonnet-4-5", "/v1", "/messages"),
    Format::new("gemini", "gemini/gemini-3.8-flash", "/v1beta", "/models/m:streamGenerateContent"),
    Format::new("ollama", "ollama/qwen3", "", "/api/chat"),
    Format {
        has_key: false,
        variables: &[
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", AWS_KEY_ID),
            ("AWS_SECRET_ACCESS_KEY", API_KEY),
        ],
        ..Format::new(
            "converse",
            "bedrock/us.anthropic.claude-sonnet-5-5",
            "",
            "/model/claude/converse-stream",
        )
    },
    Format {
        variables: &[("AWS_REGION", "us-east-1")],
        ..Format::new(
            "bedrock-llama",
            "bedrock/us.meta.llama4-scout-17b-instruct-v1:0",
            "",
            "/model/m/converse-stream",
        )
    },
    Format::new("azure", "azure/gpt-4o", "/openai/v1", "/chat/completions"),
    Format::new("azure-responses", "azure/gpt-5.5", "/openai/v1", "/responses"),
    Format {
        variables: &[("VERTEXAI_PROJECT", "test")],
        ..Format::new(
            "vertex-gemini",
            "vertex_ai/gemini-3.8-flash",
            "/v1",
            "/projects/p/m:streamGenerateContent",
        )
    },
    Format {
        variables: &[("VERTEXAI_PROJECT", "test")],
        ..Format::new("vertex-claude", "vertex_ai/claude-sonnet-4-5", "/v1", "/projects/p/m:streamRawPredict")
    },
    Format::new("deepseek", "deepseek/deepseek-v4-flash", "/deepseek/v1", "/chat/completions"),
    Format::new("mistral", "mistral/mistral-medium-latest", "/mistral/v1", "/chat/completions"),
    Format::new(
        "openrouter",
        "openrouter/anthropic/claude-sonnet-4.5",
        "/openrouter/v1",
        "/chat/completions",
    ),
];

/// One row of [`FORMATS`].
#[derive(Debug)]
pub struct Format {
    /// Its name in [`check`](crate::check).
    pub name: &'static str,
    /// A model that speaks it.
    pub model: &'static str,
    base_path: &'static str,
    /// What follows `base_path` in a typical request.
    endpoint: &'static str,
    has_key: bool,
    variables: &'static [(&'static str, &'static str)],
}

impl Format {
    /// The row with this name.
    #[track_caller]
    pub fn named(name: &str) -> &'static Self {
        FORMATS.iter().find(|format| format.name == name).expect("a format should have this name")
    }

    /// The variables that point Ironhand at `provider`. They need no settings beside them.
    pub fn environment(&self, provider: &Provider) -> Vec<(&'static str, String)> {
        let mut all = vec![
            ("LLM_MODEL", self.model.to_owned()),
            ("LLM_BASE_URL", provider.origin() + self.base_path),
            ("LLM_API_KEY", self.key().to_owned()),
        ];
        all.extend(self.variables.iter().map(|(name, value)| (*name, (*value).to_owned())));
        all
    }

    /// The `[llm]` table that the `LLM_` variables of the environment amount to.
    pub fn settings(&self, provider: &Provider) -> Value {
        json!({ "model": self.model, "base_url": provider.origin() + self.base_path, "api_key": self.key() })
    }

    pub(crate) fn typical_path(&self) -> String {
        [self.base_path, self.endpoint].concat()
    }

    const fn new(
        name: &'static str,
        model: &'static str,
        base_path: &'static str,
        endpoint: &'static str,
    ) -> Self {
        Self { name, model, base_path, endpoint, has_key: true, variables: &[] }
    }

    fn key(&self) -> &'static str {
        if self.has_key { API_KEY } else { "" }
    }
}
