//! GitHub, GitLab and Bitbucket, as `stand_in.py` plays them.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use ironhand_testkit::Answer;
use serde_json::{Value, json};

use super::{Service, trial, with_input};
use crate::trial::{BINARY, Trial, assert_holds, wait};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/forge/stand_in.py");
pub(crate) const TOKEN: &str = "token-of-the-stand-in";
/// Each with its token's variable, that of its address, and what comes before the numbers in its pages' addresses.
pub(crate) const FORGES: [[&str; 5]; 3] = [
    ["github", "GITHUB_TOKEN", "GITHUB_SERVER_URL", "issues", "pull"],
    ["gitlab", "GITLAB_TOKEN", "CI_SERVER_URL", "-/issues", "-/merge_requests"],
    ["bitbucket", "BITBUCKET_TOKEN", "BITBUCKET_URL", "issues", "pull-requests"],
];

/// It has `team/app`, with the file `value` and issue 1.
pub(crate) fn start(trial: &mut Trial, [kind, token, url, ..]: [&str; 5]) -> Service {
    let forge =
        Service::start(Command::new("python3").args([SCRIPT, kind]).arg(trial.scratch.path().join("forge")));
    trial.env.extend([(token.into(), TOKEN.into()), (url.into(), forge.url().into())]);
    forge
}

/// Lays `change` over its state, and returns that.
pub(super) fn state(forge: &Service, change: Value) -> Value {
    forge.call("", "POST", "/state", change)
}

pub(super) fn pushed(trial: &Trial, what: &str) -> String {
    trial.sh(&format!("git --git-dir=../forge/team/app.git {what}"))
}

pub(super) fn said(id: u64, author: &str, on: &str, text: &str) -> Value {
    json!({"id": id, "author": author, "on": on, "text": text})
}

#[test]
fn each_forge_goes_from_an_issue_to_a_follow_up_commit() {
    for forge @ [kind, _, _, issues, pulls] in FORGES {
        let mut trial = trial();
        let forge = start(&mut trial, forge);
        let resolve = |list: &str, number: u64| {
            trial
                .ironhand(&["resolve", &format!("{}/team/app/{list}/{number}", forge.url()), "--json"])
                .expect(0)
        };
        let comments = ["one", "two", "RUN: echo right > value END"]
            .into_iter()
            .zip(1..)
            .map(|(text, id)| said(id, "owner", "issue", text));
        state(&forge, json!({"comments": comments.collect::<Value>(), "refusals": ["rate", 502]}));

        let outcome: Value = serde_json::from_str(&resolve(issues, 1).stdout).unwrap();
        assert_eq!(
            (&outcome["outcome"], &outcome["pull_request"]["number"]),
            (&json!("opened"), &json!(2)),
            "{kind}"
        );
        let pull = &state(&forge, json!({}))["pulls"][0];
        assert_eq!(
            (&pull["draft"], &pull["branch"], &pull["base"]),
            (&json!(true), &json!("ironhand/issue-1"), &json!("main"))
        );
        assert_eq!(pull["body"].as_str().unwrap().contains("\n/merge"), kind != "gitlab");
        resolve(issues, 1).says("has a pull request already");

        let thread = |id: u64, text: &str, is_resolved: bool| json!({"id": id, "author": "owner", "on": "pull", "text": text, "thread": id, "resolved": is_resolved});
        let review = [
            thread(10, "RUN: echo better > value END", false),
            thread(11, "RUN: rm value END", true),
            thread(12, "settled", true),
            said(13, "guest", "pull", "hello"),
        ];
        state(
            &forge,
            json!({"comments": review, "failing": pushed(&trial, "rev-parse ironhand/issue-1").trim()}),
        );
        resolve(pulls, 2).says("Pushed a commit");
        for part in [
            "Thread 1: value, line 1",
            "guest, who has no write access",
            "Check tests: Failed",
            "the cause of the failure",
        ] {
            assert_holds(trial.bodies().last().unwrap(), part);
        }
        assert_eq!(
            [
                pushed(&trial, "show ironhand/issue-1:value"),
                pushed(&trial, "rev-list --count main..ironhand/issue-1")
            ],
            ["better\n", "2\n"]
        );
        let after = state(&forge, json!({}));
        let own: Vec<_> = after["comments"].as_array().unwrap()[4..]
            .iter()
            .map(|it| (&it["thread"], it["text"].as_str().unwrap().lines().next().unwrap()))
            .collect();
        assert_eq!(own, [(&json!(10), "Done as asked."), (&Value::Null, "It is mended.")], "{kind}");
        resolve(pulls, 2).says("Nothing to do");
        assert_eq!(after["pulls"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn each_forge_signs_in_renews_its_token_and_lists_repositories() {
    for forge @ [kind, token, ..] in FORGES {
        let mut trial = trial();
        let forge = start(&mut trial, forge);
        trial.env.remove(token);
        let mut login = trial.spawn(&[
            "forge",
            "login",
            forge.url(),
            "--kind",
            kind,
            "--client-id",
            "app",
            "--port",
            "0",
        ]);
        let page = BufReader::new(login.stderr.take().unwrap()).lines().nth(1).unwrap().unwrap();
        forge.call("", "GET", page.strip_prefix(forge.url()).unwrap(), Value::Null);
        assert_eq!(wait(login).expect(0).stdout, "Signed in as owner.\n");

        let server = crate::server::served::Served::start(&trial, &[]);
        for _ in 0..2 {
            state(&forge, json!({"token": "revoked"}));
            assert_eq!(
                server.get(&format!("/forges/repositories?url={}", forge.url()))["items"]
                    .as_array()
                    .unwrap()
                    .len(),
                3,
                "{kind}"
            );
        }
        assert_eq!(
            server.get(&format!("/forges/branches?url={}/team/app", forge.url()))["items"],
            json!(["main"])
        );
        assert_eq!(
            server.get("/forges")["items"],
            json!([{"url": forge.url(), "kind": kind, "user": "owner", "variable": null}])
        );
        state(&forge, json!({"token": "revoked", "refresh": "revoked"}));
        server.refuses(
            "GET",
            &format!("/forges/repositories?url={}", forge.url()),
            Value::Null,
            403,
            "Sign in again",
        );
        trial.ironhand(&["forge", "remove", forge.url()]).expect(0);
        trial.ironhand(&["forge", "list"]).expect(0).says("There are no accounts");
    }
}

#[test]
fn the_agents_tools_push_only_to_a_branch_of_its_own_and_never_show_the_token() {
    let propose =
        |title: &str| Answer::call("forge_pull_request", json!({"title": title, "description": "Because."}));
    let mut trial = Trial::new([
        Answer::call("forge_read", json!({"number": 1})),
        Answer::shell(
            "env | grep -c stand-in; echo right > value; printf '#!/bin/sh\\ntouch \"$OLDPWD/hooked\" hooked\\n' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push",
        ),
        propose("Mend it, $(touch hit)"),
        Answer::shell("echo more > other"),
        propose("Mend more"),
        Answer::call("forge_comment", json!({"number": 1, "text": "See the pull request."})),
    ]);
    let forge = start(&mut trial, FORGES[0]);
    trial.sh("git clone --quiet ../forge/team/app.git . && mkdir -p .git/hooks");
    // With no sandbox, commands get all the environment but its secrets.
    let results = trial.play(&[
        "--repo",
        &format!("{}/team/app", forge.url()),
        "--workspace",
        "local",
        "--confirm",
        "never",
    ]);
    assert_holds(&results[0], "# issue 1: It is wrong");
    assert!(results[1].starts_with("0\n") && !trial.has("hit") && !trial.has("hooked"), "{results:?}");

    let after = state(&forge, json!({}));
    let [pull] = &after["pulls"].as_array().unwrap()[..] else { panic!("{results:?}") };
    let branch = pull["branch"].as_str().unwrap();
    assert!(branch.starts_with("ironhand/mend-it-touch-hit-") && pull["title"] == "Mend more", "{pull}");
    assert_eq!(
        [pushed(&trial, &format!("log --format=%s main..{branch}")), pushed(&trial, "show main:value")],
        ["Mend more\nMend it, $(touch hit)\n", "wrong\n"]
    );
    assert_holds(after["comments"][0]["text"].as_str().unwrap(), "See the pull request.");
}

#[test]
fn what_cannot_be_resolved_says_why_and_pushes_nothing() {
    let mut trial = trial();
    let forge = start(&mut trial, FORGES[0]);
    trial.set_env("DEPLOY_TOKEN", "a-value-to-keep-to-oneself");
    let url = |rest: &str| format!("{}/team/app{rest}", forge.url());
    let resolve = |rest: &str| trial.ironhand(&["resolve", &url(rest), "--secret", "DEPLOY_TOKEN"]);
    let last_comment =
        || state(&forge, json!({}))["comments"].as_array().unwrap().last().unwrap()["text"].to_string();

    resolve("").expect(2).says("that is a repository");
    resolve("/issues/9").expect(2).says("(404): Not Found");
    trial
        .ironhand(&["resolve", "https://forge.invalid/a/b/issues/1"])
        .expect(2)
        .says("ironhand forge add https://forge.invalid");
    with_input(&trial, &["forge", "add", forge.url(), "--kind", "github"], "a-wrong-token")
        .expect(2)
        .says("(401): Bad credentials");
    state(&forge, json!({"refusals": ["exhausted"]}));
    resolve("/issues/1").expect(1).says("try again in 60 min");
    assert!(trial.provider.requests().is_empty());

    resolve("/issues/1").expect(3).says("It changed no file");
    assert_holds(&last_comment(), "It is mended.");
    state(
        &forge,
        json!({"comments": [said(1, "owner", "issue", "RUN: echo $DEPLOY_TOKEN > leak; git add .; git commit -qm a; git rm -q leak; echo right > value END")]}),
    );
    resolve("/issues/1").expect(2).says("holds a key or a secret");
    assert_holds(&last_comment(), "could not finish");
    assert_eq!(
        (pushed(&trial, "branch --list 'ironhand/*'"), &state(&forge, json!({}))["pulls"]),
        (String::new(), &json!([]))
    );

    // The branch of a pull request that was closed is left as it is.
    pushed(&trial, "branch ironhand/issue-1 main");
    state(&forge, json!({"comments": [said(1, "owner", "issue", "RUN: echo right > value END")]}));
    resolve("/issues/1").expect(0);
    let mut pull = state(&forge, json!({}))["pulls"][0].clone();
    assert_eq!(pull["branch"], "ironhand/issue-1-try2");
    pull["fork"] = true.into();
    state(&forge, json!({"pulls": [pull], "comments": [said(1, "owner", "pull", "RUN: true END")]}));
    resolve("/pull/2").expect(0).says("comes from a fork");
}

#[test]
fn the_actions_script_passes_its_inputs_on_and_gives_its_outputs() {
    let mut trial = trial();
    let forge = start(&mut trial, FORGES[0]);
    state(&forge, json!({"comments": [said(1, "owner", "issue", "RUN: echo right > value END")]}));
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), trial.env["PATH"]);
    for actor in ["guest", "owner"] {
        let mut action = trial.program(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/action"));
        action.envs([
            ("PATH", &*path),
            ("GITHUB_ACTOR", actor),
            ("GITHUB_OUTPUT", "outputs"),
            ("RESOLVE_READY", "true"),
            ("RESOLVE_IMAGE", ""),
        ]);
        action
            .env("RESOLVE_VERIFY", "test \"$(cat value)\" = right")
            .env("RESOLVE_URL", format!("{}/team/app/issues/1", forge.url()));
        wait(action.spawn().unwrap()).expect(0);
    }
    assert_eq!(
        trial.read("outputs"),
        format!(
            "outcome=needless\npull-request=\noutcome=opened\npull-request={}/team/app/pull/2\n",
            forge.url()
        )
    );
    let pull = &state(&forge, json!({}))["pulls"][0];
    assert!(pull["draft"] == false && pull["body"].as_str().unwrap().contains("= right` passed"), "{pull}");
}
