//! Tasks from Slack and Jira, which stand-ins play as their documentation describes them.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_testkit::rigs::PostgresServer;
use ironhand_testkit::{Received, stand_in};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{DELEGATE, Office, RUN, URL, column, set_policy, sign_in};
use crate::forge::stand_in as forges;
use crate::server::served::{Caller, answer};
use crate::trial::{assert_holds, wait_until};

const SECRET: &str = "the-signing-secret-0123";
const TOKEN: &str = "the-token-of-the-bot-0123";

/// What has been posted, each as its path and its body.
#[derive(Clone, Default)]
struct Posts {
    all: Arc<Mutex<Vec<(String, Value)>>>,
    /// The statuses that the next posts get, the last first.
    refusals: Arc<Mutex<Vec<u16>>>,
}

impl Posts {
    fn of(office: &mut Office) -> Self {
        let posts = Self::default();
        let own = posts.clone();
        let origin = stand_in(move |request| own.answer(request));
        for service in ["SLACK", "JIRA"] {
            office.set_env(&format!("IRONHAND_{service}_SECRET"), SECRET);
            office.set_env(&format!("IRONHAND_{service}_TOKEN"), TOKEN);
        }
        office
            .set("team.slack.api", format!("{origin}/api"))
            .set("team.jira.url", origin)
            .set("team.jira.email", "bot@acme.test");
        posts
    }

    fn answer(&self, request: &Received) -> (u16, Value) {
        let (path, given) = (request.path.as_str(), request.header("authorization").unwrap_or_default());
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("bot@acme.test:{TOKEN}")));
        match path.starts_with("/api/") {
            true if given != format!("Bearer {TOKEN}") => {
                return (200, json!({"ok": false, "error": "invalid_auth"}));
            }
            false if given != login => return (401, json!({"errorMessages": []})),
            _ => {}
        }
        match path.split('?').next().unwrap() {
            "/api/conversations.replies" => (
                200,
                json!({"ok": true, "messages": [{"user": "U9", "ts": "1.0", "text": "It fails &amp; hangs."}]}),
            ),
            "/rest/api/2/issue/10001" => (
                200,
                json!({"key": "APP-7", "fields": {"summary": "Count", "description": format!("{RUN}echo one | tee count")}}),
            ),
            "/api/chat.postMessage" | "/api/chat.postEphemeral" | "/rest/api/3/issue/10001/comment" => {
                if let Some(status) = self.refusals.lock().unwrap().pop() {
                    return (status, json!({"ok": false}));
                }
                self.all.lock().unwrap().push((path.into(), request.json()));
                (200, json!({"ok": true}))
            }
            _ => (404, json!({})),
        }
    }

    /// Takes the next that holds `text`.
    #[track_caller]
    fn expect(&self, text: &str) -> (String, Value) {
        let mut found = None;
        wait_until(text, || {
            found =
                self.all.lock().unwrap().extract_if(.., |(_, body)| body.to_string().contains(text)).next();
            found.is_some()
        });
        found.unwrap()
    }

    fn left(&self) -> Vec<(String, Value)> {
        self.all.lock().unwrap().clone()
    }
}

fn signature(secret: &str, message: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), message.as_bytes());
    tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_slack(server: &Caller, body: &Value, secret: &str, age: u64) -> (u16, Value) {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - age;
    let request = server.bare("POST", "/hooks/slack").header("X-Slack-Request-Timestamp", time);
    let signed = format!("v0={}", signature(secret, &format!("v0:{time}:{body}")));
    answer(request.header("X-Slack-Signature", signed).body(body.to_string()))
}

/// In the thread that began at `1.0`.
fn mention(server: &Caller, user: &str, time: &str, text: &str) -> Value {
    let event = json!({"type": "app_mention", "user": user, "channel": "C1", "ts": time, "thread_ts": "1.0", "text": format!("<@UBOT> {text}")});
    let body = json!({"type": "event_callback", "team_id": "T1", "authorizations": [{"user_id": "UBOT", "is_bot": true}], "event": event});
    let (status, said) = from_slack(server, &body, SECRET, 0);
    assert_eq!(status, 200, "{said}");
    said
}

fn from_jira(server: &Caller, mut body: Value, secret: &str) -> (u16, Value) {
    body["issue"]["id"] = "10001".into();
    let signed = format!("sha256={}", signature(secret, &body.to_string()));
    answer(server.bare("POST", "/hooks/jira").header("X-Hub-Signature", signed).body(body.to_string()))
}

fn comment(id: &str, text: &str) -> Value {
    json!({"webhookEvent": "comment_created", "comment": {"id": id, "author": {"accountId": "5b10:a"}, "body": text}})
}

fn labelling(id: &str, from: &str, to: &str) -> Value {
    let items = json!([{"field": "labels", "fieldtype": "jira", "fromString": from, "toString": to}]);
    json!({"webhookEvent": "jira:issue_updated", "user": {"accountId": "5b10:a"}, "changelog": {"id": id, "items": items}})
}

fn link_command(person: &Caller) -> String {
    format!("link {}", person.post("/links", Value::Null)["text"].as_str().unwrap())
}

#[test]
fn only_signed_deliveries_from_linked_people_who_may_work_are_taken() {
    let mut office = Office::without_engine();
    let (posts, server) = (Posts::of(&mut office), office.serve());
    let challenge = json!({"type": "url_verification", "challenge": "3eZb"});
    assert_eq!(from_slack(&server, &challenge, SECRET, 0), (200, json!({"challenge": "3eZb"})));
    assert_eq!(
        [("wrong", 0), (SECRET, 400)].map(|(secret, age)| from_slack(&server, &challenge, secret, age).0),
        [401, 401]
    );
    assert_eq!(from_jira(&server, labelling("1", "", "ironhand"), "wrong").0, 401);
    assert_eq!(
        ["/hooks/slack", "/hooks/jira"].map(|path| answer(server.bare("POST", path).body("{}")).0),
        [401, 401]
    );
    for idle in [
        labelling("1", "ironhand", "bug ironhand"),
        labelling("2", "", "ironhand-not"),
        comment("1", "Ask @ironhand"),
        comment("2", "@ironhands"),
    ] {
        assert_eq!(from_jira(&server, idle, SECRET).1["outcome"], "ignored");
    }

    mention(&server, "U1", "2.0", "Do it.");
    let (path, notice) = posts.expect(&format!("{URL}/settings/account"));
    assert_eq!((&*path, &notice["user"]), ("/api/chat.postEphemeral", &json!("U1")));
    let [admin, one] = ["admin@acme.test", "one@acme.test"].map(|email| sign_in(&server, email));
    let command = link_command(&one);
    mention(&server, "U1", "3.0", &command);
    posts.expect("linked to one@acme.test");
    assert_eq!(mention(&server, "U1", "3.0", &command)["outcome"], "seen before");
    mention(&server, "U2", "4.0", &command);
    posts.expect("wrong, used or too old");
    assert_eq!(one.get("/me")["account"]["links"][0]["account"], "T1/U1");

    mention(&server, "U1", "5.0", "Do it.");
    posts.expect("I could not begin");
    admin.ok("PUT", "/organisation/members/one@acme.test", json!({"role": "viewer"}));
    mention(&server, "U1", "6.0", "Do it.");
    posts.expect("does not let you start work");
    one.ok("DELETE", "/links/slack", Value::Null);
    mention(&server, "U1", "7.0", "Do it.");
    posts.expect("I do not know you yet");
    assert_eq!((posts.left(), office.provider.requests().len()), (vec![], 0));
}

#[test]
#[ignore = "needs Docker and PostgreSQL"]
fn a_slack_thread_is_answered_once_through_redeliveries_and_the_death_of_its_server() {
    let (database, mut office) = (PostgresServer::start(), Office::new());
    office.set_env("IRONHAND_STORE_URL", &database.url);
    let (posts, mut first) = (Posts::of(&mut office), office.serve());
    let [one, two] = ["one@acme.test", "two@acme.test"].map(|email| sign_in(&first, email));
    for (person, user, time) in [(&one, "U1", "2.0"), (&two, "U2", "3.0")] {
        mention(&first, user, time, &link_command(person));
        posts.expect("now linked");
    }
    let task = format!("{RUN}echo '&lt;!channel&gt;' | tee -a log");
    let id = mention(&first, "U1", "4.0", &task)["conversation"].as_str().unwrap().to_owned();
    posts.expect(&format!("{URL}/c/{id}"));
    let (_, reply) = posts.expect("Heard");
    assert_eq!(
        reply,
        json!({"channel": "C1", "thread_ts": "1.0", "text": "Heard: &lt;!channel&gt;", "unfurl_links": false, "unfurl_media": false})
    );
    assert_holds(&office.provider.requests()[0].latest_text(), "@U9: It fails & hangs.");

    let second = office.serve();
    let (one, at) = (sign_in(&second, "one@acme.test"), format!("/conversations/{id}"));
    posts.refusals.lock().unwrap().push(429);
    std::thread::scope(|scope| {
        for server in [&*first, &*second, &*first, &*second] {
            scope.spawn(|| {
                (
                    mention(server, "U1", "4.0", &task),
                    mention(server, "U1", "5.0", &format!("{RUN}echo more >> log; wc -l log")),
                )
            });
        }
    });
    posts.expect("Heard: 2 log");
    assert_ne!(mention(&first, "U2", "6.0", "Hello.")["conversation"], id);
    posts.expect("I am on it");
    posts.expect("Heard: Hello.");

    // A socket hears only the output that comes after it opens.
    mention(&second, "U1", "7.0", &format!("{RUN}while sleep 0.5; do echo waiting-$((1+1)); done"));
    one.socket(&format!("{at}/socket")).until(|message| message.to_string().contains("waiting-2"));
    first.stop(Signal::KILL);
    assert_holds(&posts.expect("Heard").1.to_string(), "Interrupted");
    let messages = one.events(&at).into_iter().filter(|event| event["kind"] == "user_message");
    assert_eq!(
        (messages.count(), column(&one.get("/conversations"), "id"), posts.left()),
        (3, vec![json!(id)], vec![])
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_jira_label_starts_work_and_comments_go_on_with_it() {
    let mut office = Office::new();
    let (posts, mut server) = (Posts::of(&mut office), office.serve());
    let [admin, one] = ["admin@acme.test", "one@acme.test"].map(|email| sign_in(&server, email));
    from_jira(&server, comment("1", &format!("@Ironhand {}", link_command(&one))), SECRET);
    posts.expect("now linked");
    let said = from_jira(&server, labelling("2", "bug", "bug Ironhand"), SECRET).1;
    let at = format!("/conversations/{}", said["conversation"].as_str().unwrap());
    posts.expect("I am on it");
    let text = json!([{"type": "paragraph", "content": [{"type": "text", "text": "[Ironhand] Heard: one"}]}]);
    assert_eq!(posts.expect("Heard").1["body"], json!({"type": "doc", "version": 1, "content": text}));
    assert_eq!(one.get(&at)["title"], "APP-7 Count");
    assert_eq!(from_jira(&server, labelling("2", "bug", "bug Ironhand"), SECRET).1["outcome"], "seen before");

    one.ok("PATCH", &at, json!({"settings": {"confirm": "always"}}));
    from_jira(&server, comment("3", &format!("@ironhand: {RUN}echo two >> count; cat count")), SECRET);
    posts.expect("needs your approval");
    // The answer cannot be posted, and is still owed after another comment and a restart.
    posts.refusals.lock().unwrap().extend([503; 50]);
    let question = &one.get(&at)["questions"][0];
    one.post(
        &format!("{at}/approvals/{}", question["id"]),
        json!({"action": question["action"], "answer": "approve"}),
    );
    wait_until("the failure", || server.log().contains("a reply could not be posted"));
    from_jira(&server, comment("5", "@ironhand Thanks."), SECRET);
    wait_until("another", || server.log().matches("a reply could not be posted").count() > 1);
    server.stop(Signal::TERM);
    posts.refusals.lock().unwrap().clear();
    server.start_again();
    let (_, reply) = posts.expect("Heard: one");
    assert_eq!(reply["body"]["content"][0]["content"][2]["text"], "two");
    posts.expect("Heard: Thanks.");

    let mut restricted = comment("6", "@ironhand Quietly.");
    restricted["comment"]["visibility"] = json!({"type": "role", "value": "Developers"});
    assert_ne!(from_jira(&server, restricted, SECRET).1["conversation"], said["conversation"]);
    for text in ["I am on it", "Heard"] {
        assert_eq!(posts.expect(text).1["visibility"]["value"], "Developers");
    }

    set_policy(&admin, json!({"budget_per_person": 0}));
    from_jira(&server, comment("4", "@ironhand More."), SECRET);
    posts.expect("Your budget for this month");
    assert_eq!(posts.left(), []);
}

#[test]
#[ignore = "needs Docker"]
fn a_linked_repository_is_cloned_with_the_persons_own_account_alone() {
    let mut office = Office::new();
    // This gives the server an account there.
    let forge = forges::start(&mut office, forges::FORGES[0]);
    let (posts, server) = (Posts::of(&mut office), office.serve());
    let [admin, one, two] =
        ["admin", "one", "two"].map(|name| sign_in(&server, &format!("{name}@acme.test")));
    set_policy(&admin, json!({"addresses": [forge.url().trim_start_matches("http://")]}));
    one.ok("PUT", "/forges", json!({"kind": "github", "url": forge.url(), "token": forges::TOKEN}));
    let repository = format!("{}/team/app", forge.url());
    let task = format!(
        "See <{repository}/issues/1|this>.\n{RUN}echo holds $(cat value 2>/dev/null || echo nothing)"
    );

    for (person, user, place, value) in
        [(&one, "1", &*repository, "wrong"), (&two, "2", "an empty folder", "nothing")]
    {
        mention(&server, user, &format!("2.{user}"), &link_command(person));
        posts.expect("now linked");
        mention(&server, user, &format!("3.{user}"), &task);
        posts.expect(&format!("I am on it, in {place}"));
        posts.expect(&format!("Heard: holds {value}"));
    }
}

#[test]
#[ignore = "needs Docker"]
fn the_thread_hears_of_a_delegates_question() {
    let mut office = Office::new();
    office.set("confirm", "always");
    let (posts, server) = (Posts::of(&mut office), office.serve());
    let one = sign_in(&server, "one@acme.test");
    mention(&server, "U1", "2.0", &link_command(&one));
    posts.expect("now linked");
    let said = mention(&server, "U1", "3.0", &format!("{DELEGATE}{RUN}echo inner-$((1+1))"));
    let at = format!("/conversations/{}", said["conversation"].as_str().unwrap());
    posts.expect("I am on it");
    for _delegating_then_running in 0..2 {
        posts.expect("needs your approval");
        let question = &one.get(&at)["questions"][0];
        let approval = json!({"action": question["action"], "answer": "approve"});
        one.post(&format!("{at}/approvals/{}", question["id"]), approval);
    }
    posts.expect("inner-2");
    assert_eq!(posts.left(), []);
}
