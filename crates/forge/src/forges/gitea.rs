//! Gitea and Forgejo. Where they answer as GitHub does, that code serves.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_sdk::{ErrorKind, Result};
use serde_json::json;

use super::github::{self, Github};
use super::{text, titled, unless_absent};
use crate::client::Client;
use crate::model::{Check, Comment, Forge, Issue, NewPull, Thread};
use crate::{Person, Pull, Repository, Subject, escaped};

const DRAFT: &str = "WIP:";

pub(super) struct Gitea(pub Arc<Client>);

#[async_trait]
impl Forge for Gitea {
    async fn user(&self) -> Result<String> {
        self.like_github().user().await
    }

    async fn repositories(&self) -> Result<Vec<Repository>> {
        let mut all = self.0.pages("/user/repos?limit=50", "").await?;
        all.sort_by_cached_key(|it| std::cmp::Reverse(text(&it["updated_at"])));
        Ok(all.iter().map(github::repository).collect())
    }

    async fn repository(&self, name: &str) -> Result<Repository> {
        self.like_github().repository(name).await
    }

    async fn branches(&self, name: &str) -> Result<Vec<String>> {
        self.like_github().branches(name).await
    }

    /// Only an administrator may ask for another's permission. Anybody may ask who can be assigned: that is who can write,
    /// and in an organisation's repository also those of its teams that read.
    async fn can_write(&self, name: &str, person: &Person) -> Result<bool> {
        let refusal = match self.like_github().can_write(name, person).await {
            Err(error) if error.kind() == ErrorKind::Forbidden => error,
            answer => return answer,
        };
        let assignees = self.0.pages(&format!("/repos/{name}/assignees"), "").await?;
        if !assignees.iter().any(|user| text(&user["login"]).eq_ignore_ascii_case(&person.name)) {
            return Ok(false);
        }
        let has_teams = !unless_absent(self.0.get(&format!("/repos/{name}/teams")).await)?.is_null();
        if has_teams { Err(refusal) } else { Ok(true) }
    }

    async fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        self.like_github().issue(name, number).await
    }

    async fn comments(&self, name: &str, subject: Subject) -> Result<Vec<Comment>> {
        self.like_github().comments(name, subject).await
    }

    async fn comment(&self, name: &str, subject: Subject, text: &str) -> Result<()> {
        self.like_github().comment(name, subject, text).await
    }

    async fn pull(&self, name: &str, number: u64) -> Result<Pull> {
        self.like_github().pull(name, number).await
    }

    async fn pulls_from(&self, name: &str, _: &str) -> Result<Vec<Pull>> {
        Ok(self
            .0
            .pages(&format!("/repos/{name}/pulls?state=open&limit=50"), "")
            .await?
            .iter()
            .map(github::pull)
            .collect())
    }

    async fn open_pull(&self, name: &str, new: &NewPull<'_>) -> Result<Pull> {
        self.like_github()
            .open_pull(name, &NewPull { title: &titled(new.title, DRAFT, new.is_draft), ..*new })
            .await
    }

    async fn update_pull(&self, name: &str, pull: &Pull, title: &str, body: &str) -> Result<()> {
        self.like_github()
            .update_pull(name, pull, &titled(title, DRAFT, pull.title.starts_with(DRAFT)), body)
            .await
    }

    /// A thread is all the comments on one line, whichever reviews they are in.
    async fn threads(&self, name: &str, number: u64) -> Result<Vec<Thread>> {
        let mut comments = Vec::new();
        for review in
            self.like_github().reviews(name, number).await?.iter().filter(|it| it["comments_count"] != 0)
        {
            comments.extend(
                self.0
                    .pages(
                        &format!(
                            "/repos/{name}/pulls/{number}/reviews/{}/comments",
                            escaped(&text(&review["id"]))
                        ),
                        "",
                    )
                    .await?,
            );
        }
        comments.sort_by_key(|it| it["id"].as_u64());
        let mut threads = Vec::<Thread>::new();
        for it in &comments {
            let [new, old] =
                ["position", "original_position"].map(|side| it[side].as_i64().unwrap_or_default());
            let (path, line, comment) = (
                text(&it["path"]),
                if new > 0 { new } else { old.saturating_neg() },
                github::said("t", it, "created_at"),
            );
            match threads.iter_mut().find(|thread| (&thread.path, thread.line) == (&path, line)) {
                Some(thread) => thread.comments.push(comment),
                None => threads.push(Thread {
                    id: text(&it["id"]),
                    path,
                    line,
                    is_resolved: it["resolver"].is_object(),
                    comments: vec![comment],
                }),
            }
        }
        Ok(threads)
    }

    async fn reply(&self, name: &str, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let side = if thread.line < 0 { "old_position" } else { "new_position" };
        let review = json!({"event": "COMMENT", "comments": [{"path": thread.path, side: thread.line.unsigned_abs(), "body": text}]});
        self.0.post(&format!("/repos/{name}/pulls/{number}/reviews"), review).await.map(drop)
    }

    async fn checks(&self, name: &str, commit: &str) -> Result<Vec<Check>> {
        let statuses = self
            .0
            .pages(&format!("/repos/{name}/commits/{}/status?limit=50", escaped(commit)), "statuses")
            .await?;
        Ok(statuses.iter().map(|it| github::status(it, "status")).collect())
    }
}

impl Gitea {
    fn like_github(&self) -> Github {
        Github(self.0.clone())
    }
}
