//! GitHub and GitHub Enterprise. Gitea has the same shapes for much of it.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_sdk::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{comment, person, text, unless_absent};
use crate::client::{Client, words};
use crate::model::{Check, CheckState, Comment, Forge, Issue, NewPull, Thread};
use crate::{Kind, Person, Pull, Repository, Subject, escaped, failed};

/// Only GraphQL tells whether a thread is resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { isResolved path line originalLine diffSide comments(first: 1) { nodes { fullDatabaseId } } }
  } } }
}";

pub(super) struct Github(pub Arc<Client>);

#[async_trait]
impl Forge for Github {
    async fn user(&self) -> Result<String> {
        Ok(text(&self.0.get("/user").await?["login"]))
    }

    async fn repositories(&self) -> Result<Vec<Repository>> {
        Ok(self.0.pages("/user/repos?sort=pushed&per_page=100", "").await?.iter().map(repository).collect())
    }

    async fn repository(&self, name: &str) -> Result<Repository> {
        Ok(repository(&self.0.get(&format!("/repos/{name}")).await?))
    }

    async fn branches(&self, name: &str) -> Result<Vec<String>> {
        Ok(self
            .0
            .pages(&format!("/repos/{name}/branches?per_page=100"), "")
            .await?
            .iter()
            .map(|it| text(&it["name"]))
            .collect())
    }

    async fn can_write(&self, name: &str, person: &Person) -> Result<bool> {
        let answer =
            self.0.get(&format!("/repos/{name}/collaborators/{}/permission", escaped(&person.name))).await;
        Ok(matches!(unless_absent(answer)?["permission"].as_str(), Some("write" | "admin" | "owner")))
    }

    async fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let issue = self.0.get(&format!("/repos/{name}/issues/{number}")).await?;
        Ok(Issue {
            title: text(&issue["title"]),
            body: text(&issue["body"]),
            author: person(Kind::Github, &issue["user"]),
            is_open: issue["state"] == "open",
            is_pull: issue["pull_request"].is_object(),
        })
    }

    async fn comments(&self, name: &str, subject: Subject) -> Result<Vec<Comment>> {
        let plain = self
            .0
            .pages(&format!("/repos/{name}/issues/{}/comments?per_page=100", subject.number()), "")
            .await?;
        let reviews = match subject {
            Subject::Pull(number) => self.reviews(name, number).await?,
            Subject::Issue(_) => Vec::new(),
        };
        let summaries = reviews.iter().map(|it| said("r", it, "submitted_at"));
        Ok(plain.iter().map(|it| said("c", it, "created_at")).chain(summaries).collect())
    }

    async fn comment(&self, name: &str, subject: Subject, text: &str) -> Result<()> {
        self.0
            .post(&format!("/repos/{name}/issues/{}/comments", subject.number()), json!({"body": text}))
            .await
            .map(drop)
    }

    async fn pull(&self, name: &str, number: u64) -> Result<Pull> {
        Ok(pull(&self.0.get(&format!("/repos/{name}/pulls/{number}")).await?))
    }

    async fn pulls_from(&self, name: &str, branch: &str) -> Result<Vec<Pull>> {
        let head = escaped(&format!("{}:{branch}", name.split('/').next().unwrap_or_default()));
        Ok(self
            .0
            .pages(&format!("/repos/{name}/pulls?state=open&head={head}"), "")
            .await?
            .iter()
            .map(pull)
            .collect())
    }

    async fn open_pull(&self, name: &str, new: &NewPull<'_>) -> Result<Pull> {
        let body = json!({"title": new.title, "body": new.body, "head": new.branch, "base": new.base, "draft": new.is_draft});
        Ok(pull(&self.0.post(&format!("/repos/{name}/pulls"), body).await?))
    }

    async fn update_pull(&self, name: &str, pull: &Pull, title: &str, body: &str) -> Result<()> {
        self.0
            .send(
                Method::PATCH,
                &format!("/repos/{name}/pulls/{}", pull.number),
                json!({"title": title, "body": body}),
            )
            .await
            .map(drop)
    }

    async fn threads(&self, name: &str, number: u64) -> Result<Vec<Thread>> {
        let comments =
            self.0.pages(&format!("/repos/{name}/pulls/{number}/comments?per_page=100"), "").await?;
        let ((owner, name), mut threads, mut after) =
            (name.split_once('/').unwrap_or_default(), Vec::new(), Value::Null);
        // On a server of one's own it is beside the REST API, and not below it.
        let path = if self.0.url == "https://github.com" || self.0.url.ends_with(".ghe.com") {
            "/graphql"
        } else {
            "/../graphql"
        };
        while !comments.is_empty() {
            let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
            let answer = self.0.post(path, json!({"query": THREADS, "variables": variables})).await?;
            let page = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
            let unread = || {
                failed(format!(
                    "{} did not give the review threads: {}",
                    self.0.url,
                    words(&answer["errors"])
                ))
            };
            threads.extend(
                page["nodes"].as_array().ok_or_else(unread)?.iter().map(|node| thread(node, &comments)),
            );
            match &page["pageInfo"] {
                more if more["hasNextPage"] == true && more["endCursor"] != after => {
                    after = more["endCursor"].clone()
                }
                _ => break,
            }
        }
        Ok(threads)
    }

    async fn reply(&self, name: &str, number: u64, thread: &Thread, text: &str) -> Result<()> {
        self.0
            .post(
                &format!("/repos/{name}/pulls/{number}/comments/{}/replies", escaped(&thread.id)),
                json!({"body": text}),
            )
            .await
            .map(drop)
    }

    async fn checks(&self, name: &str, commit: &str) -> Result<Vec<Check>> {
        let at = format!("/repos/{name}/commits/{}", escaped(commit));
        let mut checks: Vec<_> = self
            .0
            .pages(&format!("{at}/status?per_page=100"), "statuses")
            .await?
            .iter()
            .map(|it| status(it, "state"))
            .collect();
        for run in self.0.pages(&format!("{at}/check-runs?per_page=100"), "check_runs").await? {
            let state = match run["conclusion"].as_str() {
                None => CheckState::Pending,
                Some("success") => CheckState::Passed,
                Some("failure" | "timed_out") => CheckState::Failed,
                Some(_) => CheckState::Other,
            };
            let mut detail = ["title", "summary", "text"].map(|part| text(&run["output"][part])).join("\n");
            if state == CheckState::Failed && run["app"]["slug"] == "github-actions" {
                detail += &self
                    .0
                    .log(&format!("/repos/{name}/actions/jobs/{}/logs", escaped(&text(&run["id"]))))
                    .await;
            }
            checks.push(Check { name: text(&run["name"]), state, detail });
        }
        Ok(checks)
    }
}

impl Github {
    /// Those that their authors have sent.
    pub(super) async fn reviews(&self, name: &str, number: u64) -> Result<Vec<Value>> {
        let mut reviews =
            self.0.pages(&format!("/repos/{name}/pulls/{number}/reviews?per_page=100"), "").await?;
        reviews.retain(|review| review["state"] != "PENDING");
        Ok(reviews)
    }
}

pub(super) fn repository(it: &Value) -> Repository {
    // Gitea names one before it is there.
    let default_branch = if it["empty"] == true { String::new() } else { text(&it["default_branch"]) };
    Repository { name: text(&it["full_name"]), default_branch }
}

pub(super) fn pull(it: &Value) -> Pull {
    Pull {
        number: it["number"].as_u64().unwrap_or_default(),
        url: text(&it["html_url"]),
        title: text(&it["title"]),
        body: text(&it["body"]),
        branch: text(&it["head"]["ref"]),
        commit: text(&it["head"]["sha"]),
        base: text(&it["base"]["ref"]),
        is_open: it["state"] == "open",
        is_from_fork: it["head"]["repo"]["id"] != it["base"]["repo"]["id"],
    }
}

pub(super) fn said(prefix: &str, it: &Value, time: &str) -> Comment {
    comment(prefix, &it["id"], person(Kind::Github, &it["user"]), &it["body"], &it[time])
}

pub(super) fn status(it: &Value, field: &str) -> Check {
    let state = match it[field].as_str() {
        Some("success") => CheckState::Passed,
        Some("failure" | "error") => CheckState::Failed,
        Some("pending") => CheckState::Pending,
        _ => CheckState::Other,
    };
    Check {
        name: text(&it["context"]),
        state,
        detail: format!("{}\n{}", text(&it["description"]), text(&it["target_url"])),
    }
}

fn thread(node: &Value, comments: &[Value]) -> Thread {
    let id = text(&node["comments"]["nodes"][0]["fullDatabaseId"]);
    let own = comments
        .iter()
        .filter(|it| [&it["id"], &it["in_reply_to_id"]].into_iter().any(|own| text(own) == id));
    let line = node["line"].as_i64().or(node["originalLine"].as_i64()).unwrap_or_default();
    Thread {
        comments: own.map(|it| said("t", it, "created_at")).collect(),
        id: id.clone(),
        path: text(&node["path"]),
        line: if node["diffSide"] == "LEFT" { line.saturating_neg() } else { line },
        is_resolved: node["isResolved"] == true,
    }
}
