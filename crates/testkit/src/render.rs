//! An answer in each provider's format.

mod chat;
mod converse;
mod gemini;
mod messages;
mod ollama;
mod responses;

use serde_json::{Value, json};

pub use self::converse::frame;
use crate::answer::{Content, Delivery, Script};
use crate::http::Response;
use crate::route::{Api, Host};
use crate::rules::Subject;
use crate::{Answer, Received, Tokens};

const OUTPUT_TOKENS: usize = 10;

/// The request that is being answered.
pub(crate) struct Context<'a> {
    pub request: &'a Received,
    pub subject: Subject<'a>,
    /// Its place among all requests, counted from 1.
    pub serial: usize,
}

struct Stream {
    content_type: &'static str,
    chunks: Vec<Vec<u8>>,
    /// The chunks that end the reply.
    closing: Vec<Vec<u8>>,
}

pub(crate) fn response(answer: Answer, context: &Context<'_>) -> Response {
    let mut response = match answer.content {
        Content::Reply(script) => context.reply(&script),
        Content::Verbatim { status, content_type, body } => Response::new(status, content_type, vec![body]),
        Content::Deferred(decide) => {
            let decided = decide.lock().unwrap()(context.request);
            self::response(decided, context)
        }
    };
    response.headers.extend(answer.headers);
    if answer.delivery != Delivery::Whole {
        response.delivery = answer.delivery;
    }
    response
}

impl Context<'_> {
    fn reply(&self, script: &Script) -> Response {
        type Render<T> = fn(&Context<'_>, &Script) -> T;
        let api = self.subject.route.api;
        let (stream, document): (Render<Stream>, Render<Value>) = match api {
            Api::Chat => (chat::stream, chat::document),
            Api::Responses => (responses::stream, responses::document),
            Api::Messages => (messages::stream, messages::document),
            Api::Gemini => (gemini::stream, gemini::document),
            Api::Ollama => (ollama::stream, ollama::document),
            Api::Converse => (converse::stream, converse::document),
        };
        let asks_for_stream = match api {
            Api::Chat | Api::Responses | Api::Messages => self.body()["stream"] == true,
            Api::Gemini => self.request.path.contains("alt=sse"),
            Api::Ollama => self.body()["stream"] != false,
            Api::Converse => true,
        };
        if script.is_unstreamed || !asks_for_stream {
            return Response::json(200, &document(self, script));
        }
        let Stream { content_type, chunks, closing } = stream(self, script);
        Response { closing, ..Response::new(200, content_type, chunks) }
    }

    fn body(&self) -> &Value {
        self.subject.body
    }

    fn call_id(&self, given: &Option<String>, position: usize) -> String {
        given.clone().unwrap_or_else(|| match self.subject.route.host {
            Host::Mistral => format!("s{:05}n{position:02}", self.serial),
            _ => format!("scripted_{}_{position}", self.serial),
        })
    }

    fn tokens(&self, script: &Script) -> Tokens {
        script.tokens.unwrap_or(Tokens::new(self.request.tokens(), OUTPUT_TOKENS))
    }
}

impl Stream {
    fn events(chunks: Vec<String>, closing: Vec<String>) -> Self {
        let [chunks, closing] =
            [chunks, closing].map(|all| all.into_iter().map(String::into_bytes).collect());
        Self { content_type: "text/event-stream", chunks, closing }
    }
}

fn data_event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

fn typed_event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\n{}", data_event(&data))
}

/// For servers that parse arguments themselves: they lose a call that was cut short, and empty a malformed one.
fn whole_arguments(arguments: &str, script: &Script) -> Option<Value> {
    serde_json::from_str(arguments).ok().or_else(|| (!script.is_cut_short).then(|| json!({})))
}

/// `text` in up to three pieces, so that clients have something to put together.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let [first, second] = [1, 2].map(|thirds| text.floor_char_boundary(text.len() * thirds / 3));
    [&text[..first], &text[first..second], &text[second..]].into_iter().filter(|piece| !piece.is_empty())
}
