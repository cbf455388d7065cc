//! Which format and which host a request is meant for, as its path shows.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
    Converse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Host {
    /// Whoever defined the format.
    Vendor,
    Azure,
    Vertex,
    DeepSeek,
    Mistral,
    OpenRouter,
}

#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub api: Api,
    pub host: Host,
    /// Present where the path names the model.
    pub model: Option<&'a str>,
}

impl<'a> Route<'a> {
    pub(crate) fn of(path_and_query: &'a str) -> Option<Self> {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let is_dated = query.contains("api-version=");
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let (api, host, model) = match segments[..] {
            ["v1", "chat", "completions"] => (Api::Chat, Host::Vendor, None),
            ["deepseek", "v1", "chat", "completions"] => (Api::Chat, Host::DeepSeek, None),
            ["mistral", "v1", "chat", "completions"] => (Api::Chat, Host::Mistral, None),
            ["openrouter", "v1", "chat", "completions"] => (Api::Chat, Host::OpenRouter, None),
            ["openai", "v1", "chat", "completions"] => (Api::Chat, Host::Azure, None),
            ["openai", "deployments", model, "chat", "completions"] if is_dated => {
                (Api::Chat, Host::Azure, Some(model))
            }
            ["v1", "responses"] => (Api::Responses, Host::Vendor, None),
            ["openai", "v1", "responses"] => (Api::Responses, Host::Azure, None),
            ["openai", "responses"] if is_dated => (Api::Responses, Host::Azure, None),
            ["v1", "messages"] => (Api::Messages, Host::Vendor, None),
            ["v1beta", "models", last] => {
                (Api::Gemini, Host::Vendor, Some(last.strip_suffix(":streamGenerateContent")?))
            }
            ["v1", "projects", .., last] => match last.split_once(':')? {
                (model, "streamGenerateContent") => (Api::Gemini, Host::Vertex, Some(model)),
                (model, "streamRawPredict") => (Api::Messages, Host::Vertex, Some(model)),
                _ => return None,
            },
            ["api", "chat"] => (Api::Ollama, Host::Vendor, None),
            ["model", model, "converse-stream"] => (Api::Converse, Host::Vendor, Some(model)),
            _ => return None,
        };
        Some(Self { api, host, model })
    }
}
