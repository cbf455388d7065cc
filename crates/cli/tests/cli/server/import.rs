//! Conversation folders that OpenHands' own packages have written.

use std::path::Path;

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use super::openhands::{client, obedient};
use super::{beside_tests, rig};
use crate::trial::{Trial, assert_holds, wait};

/// Imports it, goes on with it, and returns what the model then gets.
fn go_on(trial: &mut Trial, folder: &str) -> String {
    trial.provider = Provider::start([Answer::say("Gone on.")]);
    trial.set_env("LLM_BASE_URL", trial.provider.url());
    let imported = trial.ironhand(&["import", folder]).expect(0);
    assert!(!imported.stderr.contains("warning"), "{}", imported.stderr);
    assert_eq!(trial.resume(&["What next?"]).expect(0).stdout, "Gone on.\n");
    trial.bodies().remove(0)
}

#[test]
#[ignore = "needs the clients' rig"]
fn the_present_layout_is_imported_and_continued() {
    let mut trial = Trial::with_provider(obedient());
    let store = trial.home.join("conversations").display().to_string();
    let folder = client(&trial, &["write", &store]).lines().last().unwrap().to_owned();
    trial.ironhand(&["import", &store]).expect(2).says(&format!("Name one, such as {folder}"));

    let request = go_on(&mut trial, &folder);
    for part in ["An aside.", r"current-42\n", "[exit code 3]", "notes.txt", "It has no result", "What next?"]
    {
        assert_holds(&request, part);
    }
    assert!(
        !request.contains("abandoned") && !request.contains(r"early-1\n") && !trial.has("never"),
        "{request}"
    );
    let events = trial.events();
    assert_eq!(
        events[0]["conversation"].as_str().unwrap().replace('-', ""),
        Path::new(&folder).file_name().unwrap().to_str().unwrap()
    );
    assert_eq!(trial.events_of("tool_state")[0]["value"][0]["title"], "Check");
    assert_eq!(trial.events_of("setup").last().unwrap()["guards"]["confirm"], "always");
    assert_eq!(trial.events_of("workspace_opened").last().unwrap()["network"], true);
    assert_holds(&trial.ironhand(&["show", "last"]).stdout, "early-1");
}

#[test]
#[ignore = "needs the rig of the old OpenHands"]
fn the_old_layout_is_imported_and_continued() {
    let (mut trial, elsewhere) = (Trial::new([]), tempfile::tempdir().unwrap());
    let mut python = trial.program(rig("IRONHAND_OPENHANDS_LEGACY", "python"));
    python.arg(beside_tests("write_legacy.py")).args([&trial.home.join("store"), elsewhere.path()]);
    let folder = wait(python.spawn().unwrap()).expect(0).stdout.trim().to_owned();

    let request = go_on(&mut trial, &folder);
    let told = [
        "Make notes.txt.",
        r"legacy-42\n[exit code 0]",
        "[exit code 3]",
        "no_such_tool",
        "Shall I check",
        "Go on.",
        "All done.",
        "the workspace is now",
    ];
    let places: Vec<_> = told
        .iter()
        .map(|part| request.find(part).unwrap_or_else(|| panic!("no {part} in {request}")))
        .collect();
    assert!(
        places.is_sorted() && !request.contains("execute_bash") && !request.contains("It has no result"),
        "{request}"
    );
    let second = trial.events_of("action_proposed").into_iter().filter(|action| action["step"] == 2);
    assert_eq!(second.map(|action| action["tool"].clone()).collect::<Vec<_>>(), ["file_editor", "terminal"]);
}

#[test]
fn what_cannot_be_read_is_named_and_the_rest_is_kept() {
    let trial = Trial::new([]);
    trial.ironhand(&["import", "."]).expect(2).says("no conversation folder of OpenHands");
    trial.write("old/events/1.json", "{");
    trial.ironhand(&["import", "old"]).expect(2).says("nothing was said in it").says("1.json is left out");

    let run = json!({"id": 3, "source": "agent", "action": "run", "args": {"command": "touch never"}});
    trial.write(
        "old/events/0.json",
        json!({"id": 0, "source": "user", "action": "message", "args": {"content": "Hello."}}).to_string(),
    );
    trial.write("old/events/3.json", format!("\u{feff}{run}"));
    trial
        .ironhand(&["import", "old"])
        .expect(0)
        .says("1.json is left out")
        .says("1 of its events' files are missing");
    trial.resume(&[]).expect(0);
    assert!(trial.bodies()[0].contains("It has no result") && !trial.has("never"));
}
