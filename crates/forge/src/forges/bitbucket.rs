//! Bitbucket Cloud.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_sdk::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{comment, person, text};
use crate::client::Client;
use crate::model::{Check, CheckState, Comment, Forge, Issue, NewPull, Thread};
use crate::{Kind, Person, Pull, Repository, Subject, escaped};

pub(super) struct Bitbucket(pub Arc<Client>);

#[async_trait]
impl Forge for Bitbucket {
    async fn user(&self) -> Result<String> {
        Ok(text(&self.0.get("/user").await?["display_name"]))
    }

    /// It has no list across workspaces.
    async fn repositories(&self) -> Result<Vec<Repository>> {
        let mut all = Vec::new();
        for access in self.values("/user/workspaces?pagelen=100").await? {
            let workspace = escaped(&text(&access["workspace"]["slug"]));
            all.extend(
                self.values(&format!(
                    "/repositories/{workspace}?role=contributor&sort=-updated_on&pagelen=100"
                ))
                .await?
                .iter()
                .map(repository),
            );
        }
        Ok(all)
    }

    async fn repository(&self, name: &str) -> Result<Repository> {
        Ok(repository(&self.0.get(&format!("/repositories/{name}")).await?))
    }

    async fn branches(&self, name: &str) -> Result<Vec<String>> {
        Ok(self
            .values(&format!("/repositories/{name}/refs/branches?pagelen=100"))
            .await?
            .iter()
            .map(|it| text(&it["name"]))
            .collect())
    }

    /// Only an administrator of the repository may ask. Names are not unique here, so a bare one has to be a UUID.
    async fn can_write(&self, name: &str, person: &Person) -> Result<bool> {
        let ((workspace, slug), id) = (
            name.split_once('/').unwrap_or_default(),
            if person.id.is_empty() { &person.name } else { &person.id },
        );
        let all = self
            .values(&format!("/workspaces/{workspace}/permissions/repositories/{slug}?pagelen=100"))
            .await?;
        Ok(all.iter().any(|it| {
            it["user"]["uuid"] == **id && matches!(it["permission"].as_str(), Some("write" | "admin"))
        }))
    }

    async fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let issue = self.0.get(&path_of(name, Subject::Issue(number))).await?;
        Ok(Issue {
            title: text(&issue["title"]),
            body: text(&issue["content"]["raw"]),
            author: person(Kind::Bitbucket, &issue["reporter"]),
            is_open: matches!(issue["state"].as_str(), Some("submitted" | "new" | "open" | "on hold")),
            is_pull: false,
        })
    }

    async fn comments(&self, name: &str, subject: Subject) -> Result<Vec<Comment>> {
        let all = self.all_comments(name, subject).await?;
        Ok(all.iter().filter(|it| !first_of(it, &all)["inline"].is_object()).map(said).collect())
    }

    async fn comment(&self, name: &str, subject: Subject, text: &str) -> Result<()> {
        self.0
            .post(&format!("{}/comments", path_of(name, subject)), json!({"content": {"raw": text}}))
            .await
            .map(drop)
    }

    async fn pull(&self, name: &str, number: u64) -> Result<Pull> {
        Ok(pull(&self.0.get(&path_of(name, Subject::Pull(number))).await?))
    }

    async fn pulls_from(&self, name: &str, branch: &str) -> Result<Vec<Pull>> {
        let filter = escaped(&format!("source.branch.name = {} AND state = \"OPEN\"", json!(branch)));
        Ok(self
            .values(&format!("/repositories/{name}/pullrequests?q={filter}"))
            .await?
            .iter()
            .map(pull)
            .collect())
    }

    async fn open_pull(&self, name: &str, new: &NewPull<'_>) -> Result<Pull> {
        let [source, destination] = [new.branch, new.base].map(|name| json!({"branch": {"name": name}}));
        let body = json!({"title": new.title, "description": new.body, "source": source, "destination": destination, "draft": new.is_draft});
        Ok(pull(&self.0.post(&format!("/repositories/{name}/pullrequests"), body).await?))
    }

    async fn update_pull(&self, name: &str, pull: &Pull, title: &str, body: &str) -> Result<()> {
        // What is left out would be cleared.
        let path = path_of(name, Subject::Pull(pull.number));
        let present = self.0.get(&path).await?;
        let change = json!({"title": title, "description": body, "reviewers": present["reviewers"], "draft": present["draft"]});
        self.0.send(Method::PUT, &path, change).await.map(drop)
    }

    async fn threads(&self, name: &str, number: u64) -> Result<Vec<Thread>> {
        let all = self.all_comments(name, Subject::Pull(number)).await?;
        let thread = |first: &Value| Thread {
            id: text(&first["id"]),
            path: text(&first["inline"]["path"]),
            line: first["inline"]["to"]
                .as_i64()
                .or(first["inline"]["from"].as_i64().map(i64::saturating_neg))
                .unwrap_or_default(),
            is_resolved: first["resolution"].is_object(),
            comments: all.iter().filter(|it| first_of(it, &all)["id"] == first["id"]).map(said).collect(),
        };
        Ok(all.iter().filter(|it| it["inline"].is_object() && it["parent"].is_null()).map(thread).collect())
    }

    async fn reply(&self, name: &str, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let body = json!({"content": {"raw": text}, "parent": {"id": thread.id.parse::<u64>().ok()}});
        self.0.post(&format!("{}/comments", path_of(name, Subject::Pull(number))), body).await.map(drop)
    }

    async fn checks(&self, name: &str, commit: &str) -> Result<Vec<Check>> {
        let check = |it: &Value| {
            let state = match it["state"].as_str() {
                Some("SUCCESSFUL") => CheckState::Passed,
                Some("FAILED") => CheckState::Failed,
                Some("INPROGRESS") => CheckState::Pending,
                _ => CheckState::Other,
            };
            Check {
                name: it["name"].as_str().map_or(text(&it["key"]), String::from),
                state,
                detail: format!("{}\n{}", text(&it["description"]), text(&it["url"])),
            }
        };
        Ok(self
            .values(&format!("/repositories/{name}/commit/{}/statuses?pagelen=100", escaped(commit)))
            .await?
            .iter()
            .map(check)
            .collect())
    }
}

impl Bitbucket {
    async fn values(&self, path: &str) -> Result<Vec<Value>> {
        self.0.pages(path, "values").await
    }

    /// A deleted one is still there, with no text.
    async fn all_comments(&self, name: &str, subject: Subject) -> Result<Vec<Value>> {
        let mut all = self.values(&format!("{}/comments?pagelen=100", path_of(name, subject))).await?;
        all.retain(|it| it["pending"] != true);
        Ok(all)
    }
}

fn path_of(name: &str, subject: Subject) -> String {
    let list = if matches!(subject, Subject::Issue(_)) { "issues" } else { "pullrequests" };
    format!("/repositories/{name}/{list}/{}", subject.number())
}

fn repository(it: &Value) -> Repository {
    Repository { name: text(&it["full_name"]), default_branch: text(&it["mainbranch"]["name"]) }
}

fn pull(it: &Value) -> Pull {
    let (source, destination) = (&it["source"], &it["destination"]);
    Pull {
        number: it["id"].as_u64().unwrap_or_default(),
        url: text(&it["links"]["html"]["href"]),
        title: text(&it["title"]),
        body: text(&it["summary"]["raw"]),
        branch: text(&source["branch"]["name"]),
        commit: text(&source["commit"]["hash"]),
        base: text(&destination["branch"]["name"]),
        is_open: it["state"] == "OPEN",
        is_from_fork: source["repository"]["uuid"] != destination["repository"]["uuid"],
    }
}

fn said(it: &Value) -> Comment {
    comment("c", &it["id"], person(Kind::Bitbucket, &it["user"]), &it["content"]["raw"], &it["created_on"])
}

/// The comment that this one is an answer to, at any depth, or else itself.
fn first_of<'a>(comment: &'a Value, all: &'a [Value]) -> &'a Value {
    let parent = |child: &&'a Value| all.iter().find(|it| it["id"] == child["parent"]["id"]);
    std::iter::successors(Some(comment), parent).take(all.len()).last().unwrap_or(comment)
}
