//! What the web app stands on. The app itself is tested in a browser, in `web/tests`.

use ironhand_testkit::{API_KEY, Answer, Tokens};
use serde_json::{Value, json};

use super::served::{Served, answer};
use crate::trial::{Trial, assert_holds};

const DOCUMENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");

#[test]
fn the_published_document_is_the_served_one() {
    let trial = Trial::new([]);
    let (_, served) = answer(Served::start(&trial, &[]).bare("GET", "/api/v1/openapi.json"));
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(DOCUMENT, format!("{served:#}\n")).unwrap();
    }
    let published: Value = serde_json::from_slice(&std::fs::read(DOCUMENT).unwrap()).unwrap();
    assert!(published == served, "run this test with UPDATE_OPENAPI=1");
}

#[test]
fn steps_have_their_cost_and_their_files_without_a_sandbox() {
    let answers = [
        Answer::shell("mkdir d; echo one > d/a; ln -s /etc link"),
        Answer::shell("echo two > d/a"),
        Answer::say("Done.\nReally."),
    ];
    let trial = Trial::new(answers.map(|answer| answer.usage(Tokens::new(1000, 0))));
    let server = Served::start(&trial, &["--set", "llm.input_price=250", "--set", "llm.output_price=1"]);
    let at = server.play(json!({}));
    server.post(&format!("{at}/rewind"), json!({"step": 1}));
    server.ok("DELETE", &format!("{at}/sandbox"), Value::Null);

    let steps = server.get(&format!("{at}/steps"));
    let outline = steps["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["tool"], it["subject"], it["is_active"], it["changed_files"], it["cost"]]));
    assert_eq!(
        outline.collect::<Value>(),
        json!([
            ["terminal", "mkdir d; echo one > d/a; ln -s /etc link", true, true, 0.25],
            ["terminal", "echo two > d/a", false, true, 0.25],
            [null, "Done.", false, false, 0.25],
        ])
    );
    assert_eq!(server.get("/conversations")["items"][0]["cost"], 0.75);

    let read = |step: u64| {
        server.request("GET", &format!("{at}/file?path=d/a&step={step}")).send().unwrap().text().unwrap()
    };
    assert_eq!([read(1), read(2)], ["one\n", "two\n"]);
    assert_eq!(
        server.get(&format!("{at}/directory?step=1"))["entries"],
        json!([{"name": "d", "kind": "directory", "target": null}, {"name": "link", "kind": "link", "target": "/etc"}])
    );
    for query in [
        "path=d/a&step=0",
        "path=link/passwd&step=1",
        "path=../work/d/a&step=1",
        "path=/etc/passwd&step=1",
        "path=d&step=1",
    ] {
        server.refuses("GET", &format!("{at}/file?{query}"), Value::Null, 404, "has no file");
    }
    assert_eq!(server.call("GET", &format!("{at}/directory?step=9"), Value::Null).0, 404);
    assert_eq!(server.get(&at)["is_awake"], false);
}

#[test]
fn folders_are_listed_only_inside_the_roots() {
    let trial = Trial::new([]);
    trial.sh("mkdir -p plain repo/.git .hidden; touch file; ln -s .. out");
    let server = Served::start(&trial, &[]);
    let folder = |name: &str, is_repository: bool| json!({"path": trial.workspace.join(name), "is_repository": is_repository});
    let top = server.get("/folders");
    assert_eq!(
        (&top["items"], &top["parent"]),
        (&json!([folder("plain", false), folder("repo", true)]), &Value::Null)
    );
    assert_eq!(server.get("/folders?directory=repo")["parent"], json!(trial.workspace));
    for directory in ["..", "out", "/"] {
        server.refuses("GET", &format!("/folders?directory={directory}"), Value::Null, 403, "roots");
    }
}

#[test]
fn a_trial_of_a_model_gets_no_key_of_the_servers() {
    let (trial, other) = (
        Trial::new([Answer::say("ready")]),
        ironhand_testkit::Provider::start([Answer::say("ready")]).keyless(),
    );
    let server = Served::start(&trial, &[]);
    assert_holds(
        server.post("/models/trial", json!({}))["text"].as_str().unwrap(),
        "openai/scripted answers",
    );
    server.post(
        "/models/trial",
        json!({"settings": {"llm.model": "openai/scripted", "llm.base_url": other.url()}}),
    );
    assert!(!other.requests()[0].header("authorization").unwrap_or_default().contains(API_KEY));
}

#[test]
fn a_client_chooses_only_among_the_images_on_offer() {
    let mut trial = Trial::new([]);
    trial.set_env("DOCKER_HOST", format!("unix://{}/absent.sock", trial.home.display()));
    let server = Served::start(&trial, &["--set", "server.images=python:3.13"]);
    let with = |image: &str| json!({"settings": {"image.name": image}});
    server.refuses("POST", "/conversations", with("alpine"), 403, "image.name");
    server.refuses("PUT", "/settings/image.name", json!({"value": "python:3.13"}), 403, "image.name");
    // It gets as far as looking for Docker.
    server.refuses("POST", "/conversations", with("python:3.13"), 424, "absent.sock");
}
