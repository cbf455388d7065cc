//! GitLab, where a pull request is a merge request.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_sdk::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{comment, person, text, titled, unless_absent};
use crate::client::Client;
use crate::model::{Check, CheckState, Comment, Forge, Issue, NewPull, Thread};
use crate::{Kind, Person, Pull, Repository, Subject, escaped};

const DRAFT: &str = "Draft:";
/// The lowest role that can push.
const DEVELOPER: u64 = 30;

pub(super) struct Gitlab(pub Arc<Client>);

#[async_trait]
impl Forge for Gitlab {
    async fn user(&self) -> Result<String> {
        Ok(text(&self.0.get("/user").await?["username"]))
    }

    async fn repositories(&self) -> Result<Vec<Repository>> {
        Ok(self
            .0
            .pages("/projects?membership=true&simple=true&order_by=last_activity_at&per_page=100", "")
            .await?
            .iter()
            .map(repository)
            .collect())
    }

    async fn repository(&self, name: &str) -> Result<Repository> {
        Ok(repository(&self.0.get(&project(name)).await?))
    }

    async fn branches(&self, name: &str) -> Result<Vec<String>> {
        Ok(self
            .0
            .pages(&format!("{}/repository/branches?per_page=100", project(name)), "")
            .await?
            .iter()
            .map(|it| text(&it["name"]))
            .collect())
    }

    async fn can_write(&self, name: &str, person: &Person) -> Result<bool> {
        let id = match &*person.id {
            "" => text(&self.0.get(&format!("/users?username={}", escaped(&person.name))).await?[0]["id"]),
            id => id.into(),
        };
        if id.is_empty() {
            return Ok(false);
        }
        let member =
            unless_absent(self.0.get(&format!("{}/members/all/{}", project(name), escaped(&id))).await)?;
        Ok(member["access_level"].as_u64() >= Some(DEVELOPER))
    }

    async fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let issue = self.0.get(&path_of(name, Subject::Issue(number))).await?;
        Ok(Issue {
            title: text(&issue["title"]),
            body: text(&issue["description"]),
            author: person(Kind::Gitlab, &issue["author"]),
            is_open: issue["state"] == "opened",
            is_pull: false,
        })
    }

    async fn comments(&self, name: &str, subject: Subject) -> Result<Vec<Comment>> {
        let mut discussions = self.discussions(name, subject).await?;
        discussions.retain(|it| matches!(subject, Subject::Issue(_)) || !is_thread(it));
        Ok(discussions.iter().flat_map(notes).collect())
    }

    async fn comment(&self, name: &str, subject: Subject, text: &str) -> Result<()> {
        self.0
            .post(&format!("{}/notes", path_of(name, subject)), json!({"body": inert(text)}))
            .await
            .map(drop)
    }

    async fn pull(&self, name: &str, number: u64) -> Result<Pull> {
        Ok(pull(&self.0.get(&path_of(name, Subject::Pull(number))).await?))
    }

    async fn pulls_from(&self, name: &str, branch: &str) -> Result<Vec<Pull>> {
        Ok(self
            .0
            .pages(
                &format!("{}/merge_requests?state=opened&source_branch={}", project(name), escaped(branch)),
                "",
            )
            .await?
            .iter()
            .map(pull)
            .collect())
    }

    async fn open_pull(&self, name: &str, new: &NewPull<'_>) -> Result<Pull> {
        let title = titled(new.title, DRAFT, new.is_draft);
        let body = json!({"title": title, "description": inert(new.body), "source_branch": new.branch, "target_branch": new.base});
        Ok(pull(&self.0.post(&format!("{}/merge_requests", project(name)), body).await?))
    }

    async fn update_pull(&self, name: &str, pull: &Pull, title: &str, body: &str) -> Result<()> {
        let change =
            json!({"title": titled(title, DRAFT, pull.title.starts_with(DRAFT)), "description": inert(body)});
        self.0.send(Method::PUT, &path_of(name, Subject::Pull(pull.number)), change).await.map(drop)
    }

    async fn threads(&self, name: &str, number: u64) -> Result<Vec<Thread>> {
        let thread = |it: &Value| {
            let (first, position) = (&it["notes"][0], &it["notes"][0]["position"]);
            let line =
                position["new_line"].as_i64().or(position["old_line"].as_i64().map(i64::saturating_neg));
            Thread {
                id: text(&it["id"]),
                path: text(&position["new_path"]),
                line: line.unwrap_or_default(),
                is_resolved: first["resolved"] == true,
                comments: notes(it),
            }
        };
        Ok(self
            .discussions(name, Subject::Pull(number))
            .await?
            .iter()
            .filter(|it| is_thread(it))
            .map(thread)
            .collect())
    }

    async fn reply(&self, name: &str, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let path =
            format!("{}/discussions/{}/notes", path_of(name, Subject::Pull(number)), escaped(&thread.id));
        self.0.post(&path, json!({"body": inert(text)})).await.map(drop)
    }

    async fn checks(&self, name: &str, commit: &str) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for job in self
            .0
            .pages(
                &format!("{}/repository/commits/{}/statuses?per_page=100", project(name), escaped(commit)),
                "",
            )
            .await?
        {
            let state = match job["status"].as_str() {
                Some("success") => CheckState::Passed,
                Some("failed") if job["allow_failure"] != true => CheckState::Failed,
                Some("created" | "pending" | "running") => CheckState::Pending,
                _ => CheckState::Other,
            };
            let mut detail = format!("{}\n", text(&job["description"]));
            if state == CheckState::Failed {
                detail += &self
                    .0
                    .log(&format!("{}/jobs/{}/trace", project(name), escaped(&text(&job["id"]))))
                    .await;
            }
            checks.push(Check { name: text(&job["name"]), state, detail });
        }
        Ok(checks)
    }
}

impl Gitlab {
    async fn discussions(&self, name: &str, subject: Subject) -> Result<Vec<Value>> {
        self.0.pages(&format!("{}/discussions?per_page=100", path_of(name, subject)), "").await
    }
}

fn project(name: &str) -> String {
    format!("/projects/{}", escaped(name))
}

fn path_of(name: &str, subject: Subject) -> String {
    let list = if matches!(subject, Subject::Issue(_)) { "issues" } else { "merge_requests" };
    format!("{}/{list}/{}", project(name), subject.number())
}

fn repository(it: &Value) -> Repository {
    Repository { name: text(&it["path_with_namespace"]), default_branch: text(&it["default_branch"]) }
}

fn pull(it: &Value) -> Pull {
    Pull {
        number: it["iid"].as_u64().unwrap_or_default(),
        url: text(&it["web_url"]),
        title: text(&it["title"]),
        body: text(&it["description"]),
        branch: text(&it["source_branch"]),
        commit: text(&it["sha"]),
        base: text(&it["target_branch"]),
        is_open: it["state"] == "opened",
        is_from_fork: it["source_project_id"] != it["target_project_id"],
    }
}

fn is_thread(discussion: &Value) -> bool {
    discussion["individual_note"] == false
}

/// Without GitLab's own, and the internal ones, which the agent's words would make public.
fn notes(discussion: &Value) -> Vec<Comment> {
    let all = discussion["notes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["system"] != true && it["internal"] != true);
    all.map(|it| comment("c", &it["id"], person(Kind::Gitlab, &it["author"]), &it["body"], &it["created_at"]))
        .collect()
}

/// GitLab carries out a line such as `/merge`, with the token's rights.
fn inert(text: &str) -> String {
    let is_action = |line: &str| {
        let word = line.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        word.is_some_and(|word| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    // It drops carriage returns before it looks.
    let text = text.replace('\r', "");
    text.split_inclusive('\n')
        .map(|line| if is_action(line) { line.replacen('/', "\\/", 1) } else { line.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_line_is_a_quick_action() {
        assert_eq!(
            super::inert("a /b\n/merge\n/usr/bin\n /LABEL ~x\n/clo\rse"),
            "a /b\n\\/merge\n/usr/bin\n \\/LABEL ~x\n\\/close"
        );
    }
}
