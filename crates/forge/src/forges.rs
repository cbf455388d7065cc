//! Each forge's API, behind the one [`Forge`] interface.

mod bitbucket;
mod gitea;
mod github;
mod gitlab;

use std::sync::Arc;

use ironhand_sdk::{ErrorKind, Result};
use serde_json::Value;

use crate::client::Client;
use crate::model::{Comment, Forge};
use crate::{Kind, Person};

pub(crate) fn of(client: Arc<Client>) -> Box<dyn Forge> {
    match client.kind {
        Kind::Github => Box::new(github::Github(client)),
        Kind::Gitlab => Box::new(gitlab::Gitlab(client)),
        Kind::Gitea => Box::new(gitea::Gitea(client)),
        Kind::Bitbucket => Box::new(bitbucket::Bitbucket(client)),
    }
}

pub(crate) fn api_of(kind: Kind, url: &str) -> String {
    let is_hosted =
        ["https://github.com", "https://bitbucket.org"].contains(&url) || url.ends_with(".ghe.com");
    let host = if is_hosted { url.replacen("://", "://api.", 1) } else { url.into() };
    match kind {
        Kind::Github if is_hosted => host,
        Kind::Github => host + "/api/v3",
        Kind::Gitlab => host + "/api/v4",
        Kind::Gitea => host + "/api/v1",
        Kind::Bitbucket => host + "/2.0",
    }
}

/// A string or a number. Forges give null for an empty text, and for the author whose account is gone.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

pub(crate) fn person(kind: Kind, user: &Value) -> Person {
    let (name, id) = match kind {
        Kind::Github | Kind::Gitea => ("login", "login"),
        Kind::Gitlab => ("username", "id"),
        Kind::Bitbucket => ("display_name", "uuid"),
    };
    let suffix = if user["type"] == "app_user" { crate::model::APP } else { "" };
    Person { name: text(&user[name]), id: text(&user[id]) + suffix }
}

/// `prefix` keeps the ids of one list from those of another.
fn comment(prefix: &str, id: &Value, author: Person, body: &Value, time: &Value) -> Comment {
    Comment {
        id: format!("{prefix}{}", text(id)),
        author,
        text: text(body),
        time: text(time).parse().unwrap_or_default(),
    }
}

/// Null in place of an error that says that it is not there.
fn unless_absent(answer: Result<Value>) -> Result<Value> {
    answer.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Value::Null) } else { Err(error) })
}

/// For the forges that know a draft by the start of its title.
fn titled(title: &str, prefix: &str, is_draft: bool) -> String {
    if is_draft && !title.starts_with(prefix) { format!("{prefix} {title}") } else { title.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_api_is_where_its_forge_has_it() {
        for (kind, url, api) in [
            (Kind::Github, "https://github.com", "https://api.github.com"),
            (Kind::Github, "https://team.ghe.com", "https://api.team.ghe.com"),
            (Kind::Github, "https://git.example", "https://git.example/api/v3"),
            (Kind::Gitlab, "https://example.org/gitlab", "https://example.org/gitlab/api/v4"),
            (Kind::Bitbucket, "https://bitbucket.org", "https://api.bitbucket.org/2.0"),
        ] {
            assert_eq!(api_of(kind, url), api);
        }
    }
}
