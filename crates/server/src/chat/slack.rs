//! Slack's Events API, and the three methods of its Web API that are needed.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use ironhand_sdk::Error;
use ironhand_sdk::hosting::Host;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{Background, Failure, Said, Thread, credentials, send, shortened};
use crate::http::{Json, Signed, is_signature};
use crate::hub::Hub;
use crate::outbound;
use crate::problem::Result;

const SECRET_VARIABLE: &str = "IRONHAND_SLACK_SECRET";
const TOKEN_VARIABLE: &str = "IRONHAND_SLACK_TOKEN";
/// An older delivery may be a replay.
const OLDEST_SECONDS: u64 = 300;
/// Slack cuts at 40,000 characters, and escaping can make five of one.
const LONGEST_POST: usize = 7000;
const LONGEST_BACKGROUND: usize = 20_000;
const PASSING_ERRORS: [&str; 5] =
    ["fatal_error", "internal_error", "ratelimited", "request_timeout", "service_unavailable"];

pub(super) struct Slack {
    api: String,
    token: String,
    http: Client,
}

/// Slack waits three seconds for the answer, so the work comes after it.
pub(crate) async fn take_delivery(State(hub): State<Arc<Hub>>, request: Request) -> Result<Json<Value>> {
    let now = jiff::Timestamp::now().as_second();
    let verify = |headers: &HeaderMap, body: &[u8], secret: &str| verify(headers, body, secret, now);
    let Signed { event, .. } = Signed::read(&hub, request, SECRET_VARIABLE, verify).await?;
    match event["type"] == "url_verification" {
        true => Ok(Json(json!({"challenge": event["challenge"]}))),
        false => hub.hear(read(&event)).await.map(Json),
    }
}

fn verify(headers: &HeaderMap, body: &[u8], secret: &str, now: i64) -> Option<()> {
    let time = headers.get("X-Slack-Request-Timestamp")?.to_str().ok()?;
    let message = [format!("v0:{time}:").as_bytes(), body].concat();
    let is_fresh = time.parse::<i64>().ok()?.abs_diff(now) <= OLDEST_SECONDS;
    (is_fresh && is_signature(headers.get("X-Slack-Signature")?.as_bytes(), "v0=", secret, &message))
        .then_some(())
}

fn read(delivery: &Value) -> Option<Said> {
    let event =
        Some(&delivery["event"]).filter(|it| it["type"] == "app_mention" && it["bot_id"].is_null())?;
    let (channel, time, mut text) =
        (event["channel"].as_str()?, event["ts"].as_str()?, event["text"].as_str()?.to_owned());
    for bot in
        delivery["authorizations"].as_array().into_iter().flatten().filter_map(|it| it["user_id"].as_str())
    {
        text = text.replace(&format!("<@{bot}>"), "");
    }
    Some(Said {
        // An edit comes as another event, about the same message.
        id: format!("slack {channel} {time}"),
        sender: format!("{}/{}", delivery["team_id"].as_str()?, event["user"].as_str()?),
        thread: Thread::Slack {
            channel: channel.into(),
            start: event["thread_ts"].as_str().unwrap_or(time).into(),
        },
        text: plain(&text).trim().into(),
    })
}

/// As it was typed. Slack puts each link between `<` and `>`, with its label after a `|`.
fn plain(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inner, rest) = piece.split_once('>').unwrap_or((piece, ""));
        whole += &match inner.split_once('|') {
            Some((target, label)) if label.is_empty() || target == label => target.into(),
            // It has taken a word such as `setup.py` for an address.
            Some((target, label))
                if ["http://", "mailto:", "tel:"].iter().any(|it| target.strip_prefix(it) == Some(label)) =>
            {
                label.into()
            }
            Some((target, label)) => format!("{label} ({target})"),
            None => inner.to_owned(),
        };
        whole += rest;
    }
    whole.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

impl Slack {
    pub(super) fn new(host: &Host) -> Result<Option<Self>, Error> {
        let Some(token) = credentials(host, [SECRET_VARIABLE, TOKEN_VARIABLE], false)? else {
            return Ok(None);
        };
        let api = &host.team().slack.api;
        let http = outbound::client(&outbound::safe_url("team.slack.api", api)?)?;
        Ok(Some(Self { api: api.trim_end_matches('/').into(), token, http }))
    }

    /// Escaped, it can notify nobody and disguise no link. Slack fetches no address that is in it.
    pub(super) async fn post(
        &self,
        channel: &str,
        start: &str,
        text: &str,
        only_for: Option<&str>,
    ) -> Result<(), Failure> {
        let text =
            shortened(text, LONGEST_POST).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let (method, body) = match only_for.and_then(|sender| sender.split_once('/')) {
            // In a thread that has no reply yet it would not be shown.
            Some((_, user)) => {
                ("chat.postEphemeral", json!({"channel": channel, "user": user, "text": text}))
            }
            None => (
                "chat.postMessage",
                json!({"channel": channel, "thread_ts": start, "text": text, "unfurl_links": false, "unfurl_media": false}),
            ),
        };
        let request = || {
            self.http
                .post(format!("{}/{method}", self.api))
                .header("Content-Type", "application/json; charset=utf-8")
        };
        self.call(|| request().body(body.to_string())).await.map(drop)
    }

    /// The messages before the one with this id. Without the scope to read them, the agent hears that they are missing.
    pub(super) async fn background(&self, channel: &str, start: &str, id: &str) -> Background {
        let time = id.rsplit(' ').next().unwrap_or_default();
        let address = format!("{}/conversations.replies", self.api);
        let query = [("channel", channel), ("ts", start), ("latest", time), ("limit", "100")];
        let (Ok(url), true) = (reqwest::Url::parse_with_params(&address, query), start != time) else {
            return Background::default();
        };
        let text = match self.call(|| self.http.get(url.clone())).await {
            Ok(answer) => {
                let earlier =
                    answer["messages"].as_array().into_iter().flatten().filter(|it| it["ts"] != time);
                let line = |it: &Value| {
                    Some(format!(
                        "@{}: {}",
                        it["user"].as_str().unwrap_or("app"),
                        plain(it["text"].as_str()?)
                    ))
                };
                let lines: Vec<_> = earlier.filter_map(line).collect();
                let whole = lines.join("\n");
                let first = whole.ceil_char_boundary(whole.len().saturating_sub(LONGEST_BACKGROUND));
                format!("What was said before in this Slack thread, by anybody there:\n\n{}", &whole[first..])
            }
            Err(Failure { why, .. }) => {
                format!("This was said in a Slack thread, whose earlier messages cannot be read: {why}.")
            }
        };
        Background { title: None, text }
    }

    async fn call(&self, request: impl Fn() -> RequestBuilder) -> Result<Value, Failure> {
        let answer = send(|| request().bearer_auth(&self.token)).await?;
        match answer["error"].as_str().unwrap_or("something that is not Slack's") {
            _ if answer["ok"] == true => Ok(answer),
            error => Err(Failure {
                why: format!("it answered {error}"),
                may_pass: PASSING_ERRORS.contains(&error),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_as_it_was_typed() {
        for (sent, typed) in [
            ("fix <http://setup.py|setup.py> &amp;&amp; a &lt; b", "fix setup.py && a < b"),
            (
                "in <https://f.test/a/b>, see <https://f.test/c|this>",
                "in https://f.test/a/b, see this (https://f.test/c)",
            ),
            ("<https://f.test/a|https://f.test/a> &amp;lt;", "https://f.test/a &lt;"),
            ("ask <@U1> in <#C1|> <", "ask @U1 in #C1 "),
        ] {
            assert_eq!(plain(sent), typed);
        }
    }
}
