//! From an issue to a pull request and on to a follow-up commit, on a real Gitea.

use std::process::Command;

use aws_lc_rs::hmac;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Service, trial, with_input};
use crate::server::served::{Served, answer};
use crate::trial::{Trial, assert_holds, wait_until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/rigs/services/gitea");
const SECRET: &str = "a secret for the tests";
const CHECK: &str = "grep -q right value";

/// `owner/app` has the file `value`. Ironhand is `bot`, who can write and no more, and `guest` can only read.
struct Gitea(Service);

impl Gitea {
    fn start(trial: &Trial) -> Self {
        let gitea = Self(Service::start(Command::new(SCRIPT).arg(trial.scratch.path().join("gitea"))));
        gitea.call(
            "POST",
            "/user/repos",
            json!({"name": "app", "private": true, "auto_init": true, "default_branch": "main"}),
        );
        gitea.post("/contents/value", json!({"content": "d3JvbmcK"}));
        for (name, permission) in [("bot", "write"), ("guest", "read")] {
            let user = json!({"username": name, "email": format!("{name}@example.invalid"), "password": gitea.0.1[2], "must_change_password": false});
            gitea.call("POST", "/admin/users", user);
            gitea.call(
                "PUT",
                &format!("/repos/owner/app/collaborators/{name}"),
                json!({"permission": permission}),
            );
        }
        // Only a password makes a token.
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client
            .post(format!("{}/api/v1/users/bot/tokens", gitea.0.url()))
            .basic_auth("bot", Some(&gitea.0.1[2]));
        let order = json!({"name": "test", "scopes": ["read:user", "write:issue", "write:repository"]});
        let (_, token) = answer(request.header("Content-Type", "application/json").body(order.to_string()));
        let added = with_input(
            trial,
            &["forge", "add", gitea.0.url(), "--kind", "gitea"],
            token["sha1"].as_str().unwrap(),
        );
        assert_eq!(added.expect(0).stdout, "Signed in as bot.\n");
        gitea
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.0.call(&self.0.1[1], method, &format!("/api/v1{path}"), body)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call("GET", &format!("/repos/owner/app{path}"), Value::Null)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", &format!("/repos/owner/app{path}"), body)
    }

    fn page(&self, rest: &str) -> String {
        format!("{}/owner/app/{rest}", self.0.url())
    }

    fn review(&self, number: u64, summary: &str, text: &str) {
        let comments = json!([{"path": "value", "new_position": 1, "body": text}]);
        self.post(
            &format!("/pulls/{number}/reviews"),
            json!({"event": "COMMENT", "body": summary, "comments": comments}),
        );
    }

    fn comments(&self, number: u64) -> Vec<String> {
        self.get(&format!("/issues/{number}/comments"))
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["body"].as_str().unwrap().into())
            .collect()
    }
}

#[test]
#[ignore = "needs Gitea"]
fn by_command() {
    let trial = trial();
    let gitea = Gitea::start(&trial);
    gitea.post("/issues", json!({"title": "The value is wrong", "body": "RUN: echo worse > value END"}));
    let resolve = |page: &str, more: &[&str]| {
        trial.ironhand(
            &[&["resolve", &gitea.page(page), "--verify", CHECK, "--set", "verify.retries=0"], more].concat(),
        )
    };

    resolve("issues/1", &[]).expect(3).says("The check still fails");
    assert_eq!((gitea.get("/pulls"), gitea.get("/branches").as_array().unwrap().len()), (json!([]), 1));
    assert_holds(&gitea.comments(1)[0], "opened no pull request. The check still fails.");

    for text in ["first", "second", "RUN: echo right > value; env > env.txt; cat .git/config >> env.txt END"]
    {
        gitea.post("/issues/1/comments", json!({"body": text}));
    }
    assert_holds(&resolve("issues/1", &["--dry-run"]).expect(0).stdout, "-wrong\n+right\n");
    resolve("issues/1", &["--asked-by", "guest"]).expect(0).says("no write access");
    assert_eq!((gitea.get("/pulls"), gitea.comments(1).len()), (json!([]), 4));

    let url = resolve("issues/1", &["--asked-by", "owner"]).expect(0).stdout;
    let pull = gitea.get("/pulls/2");
    assert_eq!(
        (url.trim(), &pull["title"], &pull["draft"]),
        (&*gitea.page("pulls/2"), &json!("WIP: Mend the value"), &json!(true))
    );
    for part in ["Fixes #1.", "It is mended.", "**Check:** `grep -q right value` passed", "**Cost:**"] {
        assert_holds(pull["body"].as_str().unwrap(), part);
    }
    assert_eq!(gitea.get("/pulls/2/commits")[0]["commit"]["message"], "Mend the value\n\nIt was wrong.\n");
    // A token would have been masked, and the push refused.
    assert!(
        !gitea.get("/raw/env.txt?ref=ironhand/issue-1").to_string().to_lowercase().contains("authorization")
    );

    let asked = trial.provider.requests().len();
    assert_eq!(resolve("issues/1", &[]).expect(0).says("has a pull request already").stdout, url);
    gitea.post("/issues/2/comments?sudo=guest", json!({"body": "RUN: echo outsider > value END"}));
    resolve("pulls/2", &[]).expect(0).says("Nothing to do");
    assert_eq!(trial.provider.requests().len(), asked);

    gitea.review(2, "", "RUN: echo right again > value END");
    gitea.post(
        &format!("/statuses/{}", pull["head"]["sha"].as_str().unwrap()),
        json!({"state": "failure", "context": "lint", "description": "a line is too short"}),
    );
    resolve("issues/2", &[]).expect(0).says("Pushed a commit");
    for part in [
        "guest, who has no write access",
        "Thread 1: value, line 1",
        "owner [unanswered]",
        "a line is too short",
    ] {
        assert_holds(trial.bodies().last().unwrap(), part);
    }
    assert_eq!(gitea.get("/raw/value?ref=ironhand/issue-1"), "right again\n");
    let reply = gitea.get(&format!("/pulls/2/reviews/{}/comments", gitea.get("/pulls/2/reviews")[1]["id"]));
    assert_holds(reply[0]["body"].as_str().unwrap(), "Done as asked.");
    wait_until("the new head", || gitea.get("/pulls/2")["head"]["sha"] != pull["head"]["sha"]);
    resolve("pulls/2", &[]).expect(0).says("Nothing to do");
    assert_eq!(gitea.get("/pulls").as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs Gitea"]
fn by_webhook() {
    let mut trial = trial();
    trial.set_env("IRONHAND_FORGE_SECRET", SECRET);
    trial.configure(&format!("[forge.checks]\n\"owner/app\" = \"{CHECK}\"\n"));
    let gitea = Gitea::start(&trial);
    let mut server = Served::start(&trial, &[]);
    let hook =
        json!({"url": format!("{}/hooks/forge", server.url), "content_type": "json", "secret": SECRET});
    let events = ["issues", "issue_label", "issue_comment", "pull_request_comment", "pull_request_review"];
    gitea.post("/hooks", json!({"type": "gitea", "active": true, "events": events, "config": hook}));
    let conversations = |server: &Served| server.get("/conversations")["items"].as_array().unwrap().clone();

    gitea.post("/issues", json!({"title": "The value is wrong", "body": "RUN: echo right > value; touch .git/begun; sleep 600 END"}));
    gitea.post("/issues/1/comments?sudo=guest", json!({"body": "@ironhand do it"}));
    wait_until("the refusal", || server.log().contains("the sender has no write access"));
    let labels = ["fix-me", "bug"]
        .map(|name| gitea.post("/labels", json!({"name": name, "color": "#000000"}))["id"].clone());
    gitea.post("/issues/1/labels", json!({"labels": [labels[0]]}));
    let has_begun = |it: &Value| trial.has(format!("{}/.git/begun", it["directory"].as_str().unwrap()));
    wait_until("the command", || conversations(&server).iter().any(has_begun));

    server.stop(Signal::KILL);
    server.start_again();
    wait_until("the pull request", || gitea.get("/pulls") != json!([]));
    assert_holds(gitea.get("/pulls/2")["body"].as_str().unwrap(), "`grep -q right value` passed");
    gitea.post("/issues/1/labels", json!({"labels": [labels[1]]}));

    gitea.review(2, "@ironhand see my remark", "RUN: echo right again > value END");
    wait_until("the answer", || !gitea.comments(2).is_empty());
    assert_eq!(gitea.get("/raw/value?ref=ironhand/issue-1"), "right again\n");
    assert_holds(&gitea.comments(2)[0], "It is mended.");

    let event = json!({"action": "created", "comment": {"body": "@ironhand"}, "issue": {"number": 1}, "sender": {"login": "owner"}, "repository": {"html_url": gitea.page("")}});
    let deliver = |secret: &str| {
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), event.to_string().as_bytes());
        let signature: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        answer(
            server
                .bare("POST", "/hooks/forge")
                .header("X-Gitea-Event", "issue_comment")
                .header("X-Gitea-Signature", signature)
                .body(event.to_string()),
        )
        .0
    };
    assert_eq!([deliver("another secret"), deliver(SECRET), deliver(SECRET)], [401, 202, 200]);
    wait_until("the refusal", || gitea.comments(1).len() > 1);
    assert_eq!(deliver(SECRET), 200);
    assert_holds(&gitea.comments(1)[1], "has a pull request already");
    assert_eq!((gitea.comments(1).len(), gitea.comments(2).len(), conversations(&server).len()), (2, 1, 2));
}

#[test]
#[ignore = "needs Gitea"]
fn a_member_who_only_reads_is_never_taken_for_a_writer() {
    let trial = trial();
    let gitea = Gitea::start(&trial);
    let post = |path: &str, body| gitea.call("POST", path, body);
    let let_bot = |permission: &str| {
        gitea.call("PUT", "/repos/team/app/collaborators/bot", json!({"permission": permission}))
    };
    post("/orgs", json!({"username": "team"}));
    post("/orgs/team/repos", json!({"name": "app", "private": true}));
    let units = json!({"repo.code": "read", "repo.issues": "read", "repo.pulls": "read"});
    let team = post(
        "/orgs/team/teams",
        json!({"name": "readers", "permission": "read", "includes_all_repositories": true, "units_map": units}),
    );
    gitea.call("PUT", &format!("/teams/{}/members/guest", team["id"]), Value::Null);
    post("/repos/team/app/issues", json!({"title": "It is wrong"}));
    let url = format!("{}/team/app/issues/1", gitea.0.url());
    let asked_by = |name: &str| trial.ironhand(&["resolve", &url, "--asked-by", name]);

    let_bot("write");
    asked_by("guest").expect(2).says("(403)");
    let_bot("admin");
    asked_by("guest").expect(0).says("no write access");
    asked_by("owner").expect(2).says("has no commit to begin from");
    assert!(trial.provider.requests().is_empty());
}
