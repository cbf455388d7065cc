//! Errors, as each provider words them.

use serde_json::{Value, json};

use crate::route::Api;

pub(crate) struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self { status: 400, message: message.to_string() }
    }

    /// Ollama and Bedrock's own models do not say how large the window is.
    pub(crate) fn overflow(api: Api, tokens: usize, window: usize) -> Self {
        Self::invalid(match api {
            Api::Chat => format!(
                "This model's maximum context length is {window} tokens. However, your messages resulted in \
                 {tokens} tokens."
            ),
            Api::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Api::Messages => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Api::Gemini => format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
            ),
            Api::Ollama => "the input length exceeds the context length".to_owned(),
            Api::Converse => "Input is too long for requested model.".to_owned(),
        })
    }

    pub(crate) fn body(&self, api: Api) -> Value {
        let (message, is_key) = (&self.message, self.status == 401);
        match api {
            Api::Chat | Api::Responses => {
                let code = is_key.then_some("invalid_api_key");
                let kind = "invalid_request_error";
                json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
            }
            Api::Messages => {
                let kind = if is_key { "authentication_error" } else { "invalid_request_error" };
                json!({ "type": "error", "error": { "type": kind, "message": message } })
            }
            Api::Gemini => {
                let status = if is_key { "UNAUTHENTICATED" } else { "INVALID_ARGUMENT" };
                json!({ "error": { "code": self.status, "message": message, "status": status } })
            }
            Api::Ollama => json!({ "error": message }),
            Api::Converse => json!({ "message": message }),
        }
    }
}
