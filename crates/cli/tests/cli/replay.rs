//! `export`, `import` and `replay`.

use ironhand_testkit::Answer;
use serde_json::json;

use crate::models::PNG;
use crate::trial::{Trial, assert_holds, snapshot};

/// Another machine, with no model, that has the export of `recorded` at `~/run.jsonl`.
fn elsewhere(recorded: &Trial, flags: &[&str]) -> (Trial, String) {
    let mut trial = Trial::new([]);
    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    let file = trial.home.join("run.jsonl");
    trial.write(&file, recorded.ironhand(&[&["export", "last"], flags].concat()).expect(0).stdout);
    (trial, file.display().to_string())
}

#[test]
fn a_replay_does_the_work_again_here_and_says_what_differs() {
    let recorded = Trial::new([]);
    let edit = json!({"command": "str_replace", "path": recorded.workspace.join("a"), "old_str": "one", "new_str": "two"});
    let provider = ironhand_testkit::Provider::start([
        Answer::shell("pwd; echo one > a").and(Answer::shell("touch never")).cut_short(),
        Answer::call("file_editor", edit),
        Answer::shell("echo same; cat given; echo same"),
        Answer::finish("All done."),
    ]);
    recorded.write("given", "theirs\n");
    recorded.run(&["--set", &format!("llm.base_url={}", provider.url())]).expect(0);

    let (trial, file) = elsewhere(&recorded, &[]);
    assert_holds(&trial.ironhand(&["replay", &file]).expect(0).stdout, "All done.");
    assert!(!trial.has("a"));

    trial.write("given", "mine\n");
    let report = trial.ironhand(&["replay", &file, "--execute"]).expect(1).stdout;
    assert_holds(&report, "Step 3 differs");
    assert!(
        report.ends_with("  recorded theirs\n  now      mine\n\n1 result differed from the recording.\n"),
        "{report}"
    );
    assert!(trial.read("a") == "two\n" && !trial.has("never"));

    trial.ironhand(&["rewind", "last", "--step", "0"]).expect(0);
    trial.write("given", "theirs\n");
    assert_eq!(
        trial.ironhand(&["replay", &file, "--execute"]).expect(0).stdout,
        "Every result is as recorded.\n"
    );
}

#[test]
fn an_import_is_whole_and_belongs_to_the_directory_that_it_is_read_in() {
    let recorded = Trial::new([
        Answer::call("file_editor", json!({"command": "view", "path": "dot.png"})),
        Answer::shell("mkdir d; echo made > d/a"),
    ]);
    recorded.write("dot.png", PNG);
    recorded.run(&[]).expect(0);

    let (trial, file) = elsewhere(&recorded, &[]);
    let id = trial.ironhand(&["import", &file]).expect(0).stdout;
    let events =
        |trial: &Trial| trial.events().into_iter().filter(|event| event["id"].is_u64()).collect::<Vec<_>>();
    assert!(events(&trial).starts_with(&events(&recorded)) && snapshot(&trial.workspace).is_empty());
    assert_eq!(trial.ironhand(&["show", "last", "--request", "3"]).stdout, recorded.bodies()[2]);
    assert_eq!(trial.ironhand(&["diff", "last"]).stdout, recorded.ironhand(&["diff", "last"]).stdout);
    trial.ironhand(&["rewind", "last", "--step", "2"]).expect(0);
    assert_eq!(snapshot(&trial.workspace), snapshot(&recorded.workspace));
    assert_ne!(trial.ironhand(&["import", &file]).expect(0).stdout, id);

    let (trial, file) = elsewhere(&recorded, &["--no-files"]);
    trial.write("mine", "");
    trial.ironhand(&["import", &file]).expect(0).says("lacks some or all");
    trial.ironhand(&["rewind", "last", "--step", "2"]).expect(1).says("missing or damaged");
    assert!(trial.has("mine"));
}

#[test]
fn a_file_that_is_no_export_is_refused_by_line() {
    let recorded = Trial::new([]);
    recorded.run(&[]).expect(0);
    let (trial, file) = elsewhere(&recorded, &[]);
    let whole = trial.read(&file);
    for (text, says) in [
        (String::new(), "holds no events"),
        (whole[..whole.find('\n').unwrap() + 20].into(), "line 2 cannot be read"),
        (whole.repeat(2), "one conversation, in order"),
        (whole.replacen("\"v\":1", "\"v\":99", 1), "Upgrade Ironhand"),
        (whole.split_once('\n').unwrap().1.into(), "lacks its first event"),
    ] {
        trial.write(&file, text);
        trial.ironhand(&["import", &file]).expect(2).says(says);
    }
    trial.ironhand(&["list"]).says("There are no conversations");
    trial.write(&file, format!("\u{feff}{}\r\n", whole.replace('\n', "\r\n")));
    trial.ironhand(&["import", &file]).expect(0);
}

#[test]
fn the_demo_runs_without_a_key() {
    let mut trial = Trial::new([]);
    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    // The sandbox finds a version manager's Python through the home that it is in. The demo writes nothing there.
    trial.set_env("HOME", std::env::var("HOME").unwrap());
    let printed = trial
        .sh(&format!("IRONHAND=$0 TMPDIR=$PWD {}/../../examples/demo/run 2>&1", env!("CARGO_MANIFEST_DIR")));
    for part in ["scripted", "Every result is as recorded.", "+++ b/stats.py", "back at the start"] {
        assert_holds(&printed, part);
    }
}
