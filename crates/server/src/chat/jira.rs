//! Jira Cloud's webhooks, and reading and commenting on an issue.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use ironhand_sdk::hosting::Host;
use ironhand_sdk::{Error, ErrorKind};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Background, Failure, Said, Thread, credentials, send, shortened};
use crate::http::{Json, Signed, is_signature};
use crate::hub::Hub;
use crate::outbound;
use crate::problem::Result;

const SECRET_VARIABLE: &str = "IRONHAND_JIRA_SECRET";
const TOKEN_VARIABLE: &str = "IRONHAND_JIRA_TOKEN";
/// Begins each of its comments, so that none begins with the mention and calls it again.
const SIGNATURE: &str = "[Ironhand] ";
/// Jira takes 32,767 characters, the structure around the text included.
const LONGEST_COMMENT: usize = 10_000;
const MOST_LINES: usize = 300;
const LABEL_TASK: &str = "Work on this Jira issue.";

pub(super) struct Jira {
    url: String,
    email: String,
    token: String,
    label: String,
    pub mention: String,
    http: Client,
}

pub(crate) async fn take_delivery(State(hub): State<Arc<Hub>>, request: Request) -> Result<Json<Value>> {
    let Signed { event, .. } = Signed::read(&hub, request, SECRET_VARIABLE, verify).await?;
    hub.hear(hub.chats.jira.as_ref().and_then(|jira| jira.read(&event))).await.map(Json)
}

fn verify(headers: &HeaderMap, body: &[u8], secret: &str) -> Option<()> {
    is_signature(headers.get("X-Hub-Signature")?.as_bytes(), "sha256=", secret, body).then_some(())
}

impl Jira {
    pub(super) fn new(host: &Host) -> Result<Option<Self>, Error> {
        let settings = host.team().jira.clone();
        let Some(token) = credentials(host, [SECRET_VARIABLE, TOKEN_VARIABLE], settings.url.is_some())?
        else {
            return Ok(None);
        };
        let (url, wrong) =
            (settings.url.unwrap_or_default(), |message| Error::new(ErrorKind::Config, message));
        let http = outbound::client(&outbound::safe_url("team.jira.url", &url)?)?;
        let email = settings
            .email
            .ok_or_else(|| wrong("set team.jira.email to the address of the token's account"))?;
        let (label, mention) = (settings.label, settings.mention.trim().to_lowercase());
        if mention.is_empty()
            || SIGNATURE.to_lowercase().starts_with(&mention)
            || label.is_empty()
            || label.contains(' ')
        {
            return Err(wrong(
                "team.jira.label must be one word, and team.jira.mention one such as @ironhand",
            ));
        }
        Ok(Some(Self { url: url.trim_end_matches('/').into(), email, token, label, mention, http }))
    }

    /// The header that names a delivery is not signed, so the change itself is what is known again.
    fn read(&self, event: &Value) -> Option<Said> {
        let (issue, comment) = (id(&event["issue"]["id"])?, &event["comment"]);
        let is_label = |name: &str| name.eq_ignore_ascii_case(&self.label);
        let has_label = |list: &Value| list.as_str().is_some_and(|list| list.split(' ').any(is_label));
        let adds_label = |it: &Value| {
            it["field"] == "labels" && has_label(&it["toString"]) && !has_label(&it["fromString"])
        };
        let (change, sender, text) = match event["webhookEvent"].as_str()? {
            "jira:issue_created"
                if event["issue"]["fields"]["labels"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .any(is_label) =>
            {
                ("creation".into(), &event["user"], LABEL_TASK.into())
            }
            "jira:issue_updated" if event["changelog"]["items"].as_array()?.iter().any(adds_label) => {
                (format!("change {}", id(&event["changelog"]["id"])?), &event["user"], LABEL_TASK.into())
            }
            "comment_created" => {
                let body = text_of(&comment["body"]);
                let (start, rest) = body.trim_start().split_at_checked(self.mention.len())?;
                let is_call = start.to_lowercase() == self.mention
                    && !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-');
                let text = is_call.then(|| rest.trim_start_matches([':', ',']).trim().to_owned())?;
                (format!("comment {}", id(&comment["id"])?), &comment["author"], text)
            }
            _ => return None,
        };
        Some(Said {
            id: format!("jira {issue} {change}"),
            sender: sender["accountId"].as_str()?.into(),
            thread: Thread::Jira {
                issue,
                visibility: comment.get("visibility").filter(|it| it.is_object()).cloned(),
            },
            text,
        })
    }

    /// As plain text in Atlassian's document format, and on a service desk as an internal note.
    pub(super) async fn comment(
        &self,
        issue: &str,
        visibility: Option<&Value>,
        text: &str,
    ) -> Result<(), Failure> {
        let most = text
            .match_indices('\n')
            .nth(MOST_LINES)
            .map_or(LONGEST_COMMENT, |(end, _)| end.min(LONGEST_COMMENT));
        let (text, mut nodes) = (format!("{SIGNATURE}{}", shortened(text, most)), Vec::new());
        for line in text.lines() {
            nodes.extend((!nodes.is_empty()).then(|| json!({"type": "hardBreak"})));
            nodes.extend((!line.is_empty()).then(|| json!({"type": "text", "text": line})));
        }
        let mut body = json!({
            "body": {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": nodes}]},
            "properties": [{"key": "sd.public.comment", "value": {"internal": true}}],
        });
        if let Some(visibility) = visibility {
            body["visibility"] = visibility.clone();
        }
        let request = || self.request(Method::POST, &format!("3/issue/{issue}/comment"));
        send(|| request().header("Content-Type", "application/json").body(body.to_string())).await.map(drop)
    }

    /// Version 2 gives the description as text. Comments are left out, since the sender may not see them all.
    pub(super) async fn background(&self, issue: &str) -> Result<Background, Failure> {
        let found =
            send(|| self.request(Method::GET, &format!("2/issue/{issue}?fields=summary,description")))
                .await?;
        let [key, summary, description] =
            [&found["key"], &found["fields"]["summary"], &found["fields"]["description"]].map(text_of);
        let text = format!("Jira issue {key}: {summary}\n\n{description}");
        Ok(Background { title: Some(format!("{key} {summary}")), text })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/rest/api/{path}", self.url))
            .basic_auth(&self.email, Some(&self.token))
    }
}

/// Jira sends its ids as text or as numbers. Only digits pass, since one goes into a path.
fn id(value: &Value) -> Option<String> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(|id| id.to_string())
}

/// Of a field that is text, or a document.
fn text_of(node: &Value) -> String {
    let inner: String = node["content"].as_array().into_iter().flatten().map(text_of).collect();
    let own = [node, &node["text"], &node["attrs"]["text"], &node["attrs"]["url"]]
        .into_iter()
        .find_map(Value::as_str);
    let ends_line =
        ["codeBlock", "hardBreak", "heading", "paragraph"].iter().any(|kind| node["type"] == *kind);
    format!("{}{inner}{}", own.unwrap_or_default(), if ends_line { "\n" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_in_atlassians_documentation_holds() {
        let signature = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9";
        let headers =
            HeaderMap::from_iter([("x-hub-signature".parse().unwrap(), signature.parse().unwrap())]);
        assert!(verify(&headers, b"Hello World!", "It's a Secret to Everybody").is_some());
        assert!(verify(&headers, b"Hello World?", "It's a Secret to Everybody").is_none());
    }
}
