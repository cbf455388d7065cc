//! `ironhand run`, when nothing goes wrong with the machine.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use ironhand_testkit::{API_KEY, Answer};
use serde_json::json;

use crate::trial::{BINARY, MODELS, TASK, Trial, assert_holds, json_lines, wait, wait_until};

fn replace(path: &str, old: &str, new: &str) -> Answer {
    Answer::call(
        "file_editor",
        json!({"command": "str_replace", "path": path, "old_str": old, "new_str": new}),
    )
}

#[test]
fn a_bug_is_fixed_and_told_through_either_wire_format() {
    for model in MODELS {
        let trial = Trial::new([
            Answer::say("First I run the test.").and(Answer::shell("sh test.sh")),
            Answer::call("think", json!({"thought": "It subtracts."}))
                .and(replace("add.sh", "$1 - $2", "$1 + $2")),
            Answer::shell("sh test.sh"),
            Answer::finish("Fixed the sign."),
        ]);
        trial.write("add.sh", "echo $(($1 - $2))\n");
        trial.write("test.sh", "sum=$(sh add.sh 2 3); echo sum is $sum; test $sum = 5\n");
        let ended = trial.run(&["--model", model]).expect(0);

        assert_eq!((&*trial.read("add.sh"), &*ended.stdout), ("echo $(($1 + $2))\n", "Fixed the sign.\n"));
        let results = trial.provider.results();
        assert_eq!([&results[0], &results[2]], ["sum is -1\n[exit code 1]", "sum is 5\n[exit code 0]"]);
        let story = "\n\nFirst I run the test.\n\n[1] $ sh test.sh\n  sum is -1\n  exit code 1\n\nIt subtracts.\n\n\
                     [2] edit add.sh\n  @@ -1 +1 @@\n  -echo $(($1 - $2))\n  +echo $(($1 + $2))\n\n\
                     [3] $ sh test.sh\n  sum is 5\n\nFinished · 4 steps · ";
        ended.says(story).says(" tokens in").says(" sandbox, network on)");
        assert!(trial.provider.requests()[0].body.len() < 12_000);
    }
}

#[test]
fn output_is_shown_while_the_command_runs() {
    let trial =
        Trial::new([Answer::shell("echo early-$((6*7)); until [ -e go ]; do sleep 0.01; done; seq 1000")]);
    let progress = trial.scratch.path().join("progress");
    let agent = trial
        .program(BINARY)
        .args(["run", TASK])
        .stderr(fs::File::create(&progress).unwrap())
        .spawn()
        .unwrap();
    wait_until("the live output", || fs::read_to_string(&progress).unwrap().contains("early-42"));
    trial.write("go", "");
    wait(agent).expect(0);
    let shown = fs::read_to_string(&progress).unwrap();
    assert!(
        shown.contains("  14\n  …\n") && shown.contains("  999\n  1000\n") && shown.lines().count() < 50,
        "{shown}"
    );
}

#[test]
fn diffs_are_coloured_and_no_other_escape_reaches_the_terminal() {
    let mut trial =
        Trial::new([Answer::say("\x1b]0;title\x07\u{9b}2J").and(replace("a", "old", "new\x1b[2J"))]);
    trial.write("a", "old\n");
    trial.set_env("CLICOLOR_FORCE", 1);
    let ended =
        trial.run(&[]).expect(0).says("\x1b[31m  -old\x1b[0m").says("\x1b[32m  +new␛[2J").says("␛]0;title␇");
    assert!(!ended.stderr.contains(['\x07', '\u{9b}']));
    trial.set_env("NO_COLOR", 1);
    assert!(!trial.ironhand(&["show", "last"]).expect(0).stdout.contains('\x1b'));
}

#[test]
fn the_task_can_come_from_a_file_or_from_stdin() {
    let trial = Trial::new([]);
    trial.write(
        "task.txt",
        "\u{feff}Line one.\r\nLine é.\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    trial.ironhand(&["run", "-f", "task.txt"]).expect(0);
    let mut agent = trial.program(BINARY).args(["run", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    agent.stdin.take().unwrap().write_all("Line one.\nLine é.\n".as_bytes()).unwrap();
    assert_eq!(wait(agent).expect(0).stdout, "done\n");
    let tasks: Vec<_> = trial
        .provider
        .requests()
        .iter()
        .map(|request| request.json()["messages"][1]["content"].clone())
        .collect();
    assert_eq!(tasks, ["Line one.\nLine é."; 2]);
}

#[test]
fn json_prints_the_log_and_nothing_else() {
    let trial = Trial::new([Answer::shell("echo hi"), Answer::finish("Said it.")]);
    let ended = trial.run(&["--json"]).expect(0);
    let events = json_lines(&ended.stdout);
    assert_eq!((&events, &*ended.stderr), (&trial.events(), ""));
    let kinds = events.iter().map(|event| event["kind"].as_str().unwrap()).filter(|kind| *kind != "notice");
    // The first checkpoint races the first reply, and only has to come before the first action.
    let position = |wanted| kinds.clone().position(|kind| kind == wanted).unwrap();
    assert!(position("checkpoint") < position("action_started"));
    let kinds = kinds.filter(|kind| *kind != "checkpoint");
    assert_eq!(
        kinds.collect::<Vec<_>>().join(" "),
        "created workspace_opened model_selected setup user_message status message_delivered \
         reply action_proposed action_started action_result tool_state reply action_proposed action_started action_result status"
    );
    for (index, event) in events.iter().enumerate().skip(1) {
        assert_eq!([&event["v"], &event["id"], &event["parent"]], [1, index + 1, index]);
    }
}

#[test]
fn the_step_limit_stops_a_run_that_can_then_go_on() {
    let trial = Trial::new((1..=3).map(|n| Answer::shell(format!("echo {n} >> steps"))));
    trial
        .run(&["--max-steps", "2", "--tools", "terminal"])
        .expect(3)
        .says("limit of 2 steps")
        .says("--resume");
    assert_eq!(trial.read("steps"), "1\n2\n");
    trial.resume(&["--max-steps", "2"]).expect(0).says("Finished · 2 steps");
    assert_eq!(trial.read("steps"), "1\n2\n3\n");

    // The prefix, and with it the choice of tools, lasts through the restart.
    let requests: Vec<_> = trial.provider.requests().iter().map(|request| request.json()).collect();
    for pair in requests.windows(2) {
        let [before, after] = [0, 1].map(|index| pair[index]["messages"].as_array().unwrap());
        assert!(after.starts_with(before) && pair[1]["tools"].as_array().unwrap().len() == 1);
    }
}

#[test]
fn a_finished_conversation_repeats_its_answer_or_takes_another_task() {
    let trial = Trial::new([Answer::finish("First."), Answer::say("Second.")]);
    trial.run(&["--network", "off"]).expect(0);
    assert_eq!(trial.resume(&[]).expect(0).says("network off").stdout, "First.\n");
    assert_eq!(
        trial.resume(&["And more.", "--network", "on"]).expect(0).says("network on").stdout,
        "Second.\n"
    );
    assert_holds(&trial.provider.results()[0], "And more.");
    assert_eq!(trial.provider.requests().len(), 2);
}

#[test]
fn what_the_editor_has_seen_and_can_undo_survives_a_restart() {
    let undo = Answer::call("file_editor", json!({"command": "undo_edit", "path": "a"}));
    let trial = Trial::new([replace("a", "one", "two"), Answer::say("Edited."), undo]);
    trial.write("a", "one\r\n");
    trial.run(&[]).expect(0);
    assert_eq!(trial.read("a"), "two\r\n");
    trial.resume(&["Undo that."]).expect(0);
    assert_eq!(trial.read("a"), "one\r\n");
}

#[test]
fn the_model_key_is_masked_everywhere() {
    let view = Answer::call("file_editor", json!({"command": "view", "path": "notes"}));
    let trial = Trial::new([
        Answer::shell("export K=$(head -1 notes); cat notes"),
        view,
        replace("notes", "other", "OTHER"),
    ]);
    trial.write("notes", format!("{API_KEY}\nother\n"));
    let ended = trial.ironhand(&["run", &format!("Use {API_KEY}")]).expect(0);
    assert_eq!(trial.read("notes"), format!("{API_KEY}\nOTHER\n"));
    trial.provider.results().iter().for_each(|result| assert_holds(result, "<secret:LLM_API_KEY>"));

    let stored = trial.program("grep").arg("-rl").arg(API_KEY).arg(&trial.home).output().unwrap();
    assert_eq!((stored.status.code(), &*String::from_utf8_lossy(&stored.stdout)), (Some(1), ""));
    let sent = String::from_utf8(trial.provider.requests().pop().unwrap().body).unwrap();
    assert!(!(ended.stderr + &sent).contains(API_KEY));
}

#[test]
fn users_can_replace_the_prompts() {
    let trial = Trial::new([]);
    let prompts = trial.home.join(".config/ironhand/prompts");
    trial.write(prompts.join("system.md"), "\u{feff}Work in {{ workspace }}.\r\nBe brief.\r\n");
    trial.write(prompts.join("tools/terminal.md"), "Runs bash.");
    trial.write(prompts.join("System.md.txt"), "");
    trial.run(&[]).expect(0).says("System.md.txt is not used");
    let request = trial.provider.requests()[0].json();
    assert_eq!(
        request["messages"][0]["content"],
        format!("Work in {}.\nBe brief.", trial.workspace.display())
    );
    assert_eq!(request["tools"][0]["function"]["description"], "Runs bash.");

    trial.write(prompts.join("system.md"), "{{ nothing }}");
    trial.run(&[]).expect(2).says("the prompt system.md cannot be rendered");
}

#[test]
fn settings_count_on_both_sides_of_a_command() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::shell("touch b")]);
    let before = ["--set", "approvals.deny=terminal(touch *)", "--set", "max_steps=9"];
    trial.ironhand(&[&before[..], &["run", "Work.", "--set", "max_steps=1"]].concat()).expect(3);
    assert!(!trial.has("a") && trial.bodies().len() == 1);
    for place in 0..3 {
        let mut words =
            vec!["--set", "max_steps=1", "mcp", "--set", "max_steps=2", "list", "--set", "max_steps=3"];
        words[1 + 3 * place] = "no_such_key=1";
        trial.ironhand(&words).expect(2).says("no_such_key");
    }
}

#[test]
fn a_word_that_was_meant_otherwise_starts_no_run() {
    let trial = Trial::new([]);
    for (words, fix) in [
        (&["run", "--plan", "off"][..], "write --plan=off"),
        (&["--headless", "--plan", "on"], "write --plan=on"),
        (&["run", "--worktree", "../beside"], "write --worktree=../beside"),
        (&["--headless", "docter"], "Did you mean `doctor`?"),
        (&["lsit"], "Did you mean `list`?"),
        (&["run", "Work.", "--attempts", "0"], "1 to 32 attempts"),
        (&["run", "Work.", "--max-steps", "0"], "a whole number from 1"),
        (&["resolve", "nope"], "names no repository"),
    ] {
        trial.ironhand(words).expect(2).says(fix);
    }
    assert_eq!(trial.bodies().len(), 0);
    for words in
        [&["--headless", "-t", "lint"][..], &["--headless", "test"], &["run", "lint"], &["run", "off"]]
    {
        trial.ironhand(words).expect(0);
    }
}

#[test]
fn wrong_usage_is_one_clear_error_and_leaves_nothing_behind() {
    let mut trial = Trial::new([]);
    trial.write("file", "");
    let cases: [(&[&str], &str); 9] = [
        (&["run"], "<TASK>"),
        (&["run", " "], "the task is empty"),
        (&["run", "-f", "absent.txt"], "absent.txt cannot be read"),
        (&["run", TASK, "-C", "absent"], "the workspace absent does not exist"),
        (&["run", TASK, "-C", "file"], "the workspace file is not a directory"),
        (&["run", TASK, "--tools", "terminal,shell"], "no tool `shell`; the tools are terminal, file_editor"),
        (&["run", TASK, "--set", "sandbox.netwrok=off"], "no setting `sandbox.netwrok`"),
        (&["run", TASK, "--max-steps", "0"], "--max-steps"),
        (&["run", "--resume", "last"], "there is no conversation in"),
    ];
    for (args, message) in cases {
        trial.ironhand(args).expect(2).says(message);
    }
    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    let unset = trial.run(&[]).expect(2).says("ANTHROPIC_API_KEY").says("localhost");
    assert_eq!(unset.stderr.lines().count(), 3);
    assert!(trial.provider.requests().is_empty());
    assert_eq!(trial.ironhand(&["list"]).expect(0).stdout, "");
}
