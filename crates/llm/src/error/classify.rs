//! Reading providers' error bodies. They agree on little, so this goes by status and by phrase.

use serde_json::Value;

use super::ErrorKind;

const OVERFLOW: &[&str] = &[
    // Anthropic
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    // OpenAI, vLLM, OpenRouter
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length is",
    // llama.cpp
    "exceed_context_size_error",
    "exceeds the available context size",
    // Ollama, which gives the second once it has trimmed the user's message away
    "prompt too long; exceeded max context length",
    "no user query found in messages",
    "input length exceeds the context length",
    "exceeds the maximum number of tokens allowed", // Gemini
    "input is too long for requested model",        // Bedrock
    "maximum prompt length is",                     // xAI
    "reduce the length of the messages",            // Groq
    "too large for model with",                     // Mistral
    "is longer than the model's context length",    // Together
    "greater than the context length",              // LM Studio
    "prompt token count of",                        // Copilot
    "exceeded model token limit",                   // Kimi
    "context window exceeds limit",                 // MiniMax
    "range of input length should be",              // DashScope
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit balance is too low",
    "spend_limit_exceeded",
    "reached your specified api usage limits",
    // The name of a daily quota at Google
    "perday",
];

const REASONING: &[&str] = &["signature", "cannot be modified", "expected `thinking`"];

/// These need no mention of thinking beside them.
const REPLAY: &[&str] = &[
    // Gemini
    "thought signature",
    "thought_signature",
    // Responses
    "invalid_encrypted_content",
    "could not be verified",
    "required following item",
    "required 'reasoning' item",
    "items are not persisted",
];

/// Local servers and OpenRouter say these with a status that means something else.
const BLINDNESS: &[&str] = &["image input", "unable to make llava embedding", "failed to load image"];

/// Google, xAI and AWS say these with the status 400.
const BAD_KEY: &[&str] = &["api key not valid", "api_key_invalid", "incorrect api key provided"];
const NO_MODEL: &[&str] = &["model_not_found", "model identifier is invalid", "is not a valid model id"];

const FIXES: &[(&str, &str)] = &[
    ("does not support tools", "Set llm.actions = \"text\", or use another model"),
    ("support tool use", "Set llm.actions = \"text\", or use another model"),
    (
        "with an inference profile",
        "Put the profile's prefix, such as `us.` or `global.`, before the model's id",
    ),
    ("requires more system memory", "Lower llm.context_window, or use a smaller model"),
    ("DeploymentNotFound", "Name the model as azure/DEPLOYMENT"),
];

/// Errors inside a stream have a name where others have a status.
const STATUS_BY_NAME: &[(&str, u16)] = &[
    ("authentication_error", 401),
    ("invalid_api_key", 401),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("model_not_found", 404),
    ("rate_limit", 429),
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    ("invalid_image", 400),
    ("validationexception", 400),
];

/// The kind of an error, and the provider's own sentence about it.
pub(super) fn read(status: Option<u16>, body: &str) -> (ErrorKind, String) {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps its error in a list.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let sentence = [&error["message"], error, &json["detail"]].into_iter().find_map(Value::as_str);
    let sentence = sentence.unwrap_or(body).trim();

    let text = format!("{body} {sentence}").to_lowercase();
    let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    let status = status
        .or(code.filter(|code| (400..600).contains(code)))
        .or_else(|| STATUS_BY_NAME.iter().find(|(name, _)| text.contains(name)).map(|(_, status)| *status));
    (kind(status.unwrap_or(500), &text), sentence.to_owned())
}

/// Advice for errors that have one likely cause.
pub(super) fn fix(body: &str) -> Option<&'static str> {
    FIXES.iter().find(|(phrase, _)| body.contains(phrase)).map(|(_, fix)| *fix)
}

fn kind(status: u16, text: &str) -> ErrorKind {
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status {
        _ if status == 402 || has_any(QUOTA) => ErrorKind::QuotaExhausted,
        _ if status == 429 || text.contains("throttlingexception") => ErrorKind::RateLimited,
        401 | 403 => ErrorKind::BadKey,
        400 if has_any(BAD_KEY) => ErrorKind::BadKey,
        // It may go on to quote the window, but a shorter history would not help.
        _ if text.contains("max_tokens is too large") => ErrorKind::BadRequest,
        _ if status == 413 || has_any(OVERFLOW) => ErrorKind::ContextOverflow,
        // Cerebras says no more than this.
        400 if text.trim().is_empty() => ErrorKind::ContextOverflow,
        400 | 404 if text.contains("thinking") && has_any(REASONING) || has_any(REPLAY) => {
            ErrorKind::ReasoningRejected
        }
        _ if has_any(NO_MODEL) => ErrorKind::NotFound,
        _ if has_any(BLINDNESS) => ErrorKind::ImageRejected,
        // Groq's models that cannot see take only a string.
        400 | 415 | 422 if has_any(&["image", "content must be a string", "multimodal"]) => {
            ErrorKind::ImageRejected
        }
        404 | 405 | 501 => ErrorKind::NotFound,
        408 | 409 | 424 | 500.. => ErrorKind::Server,
        _ => ErrorKind::BadRequest,
    }
}
