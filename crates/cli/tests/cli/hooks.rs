//! Hooks, as commands and as closures.

use std::sync::{Arc, Mutex};

use ironhand_sdk::hooks::{Point, Verdict};
use ironhand_testkit::{API_KEY, Answer};
use serde_json::{Value, json};

use crate::delegation::{task, team};
use crate::sdk::{builder, start};
use crate::trial::{TASK, Trial, assert_holds, json_lines};

const PROJECTS: &str = ".openhands/hooks.json";
const EVENTS: [&str; 6] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];

fn file<'a>(hooks: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    hooks
        .into_iter()
        .map(|(event, command)| (event, json!([{"hooks": [{"command": command}]}])))
        .collect::<Value>()
        .to_string()
}

#[test]
fn each_event_tells_its_command_what_happened() {
    let trial = Trial::new([Answer::shell("exit 7"), Answer::say("Over.")]);
    let command = r#"{ cat; echo; echo "[\"$OPENHANDS_EVENT_TYPE\", \"$OPENHANDS_TOOL_NAME\", \"$OPENHANDS_PROJECT_DIR\"]"; } >> log"#;
    trial.write(PROJECTS, file(EVENTS.map(|event| (event, command))));
    let results = trial.play(&[]);
    let (log, id) = (json_lines(&trial.read("log")), trial.events()[0]["conversation"].clone());
    assert_eq!(log.iter().step_by(2).map(|input| input["event_type"].clone()).collect::<Vec<_>>(), EVENTS);
    let response =
        json!({"content": [{"type": "text", "text": results[0]}], "is_error": false, "exit_code": 7});
    assert_eq!(
        log[6],
        json!({"event_type": "PostToolUse", "tool_name": "terminal", "tool_input": {"command": "exit 7"}, "tool_response": response,
               "message": null, "session_id": id, "working_dir": trial.workspace, "metadata": {}})
    );
    assert_eq!(log[5], json!(["PreToolUse", "terminal", trial.workspace]));
    assert_eq!([&log[2]["message"], &log[8]["message"]], [TASK, "Over."]);
}

#[test]
fn only_exit_2_or_a_denial_blocks_and_a_failure_is_said() {
    let hook = r#"case $(cat) in
        *one*) echo no-1 >&2; exit 2;;
        *two*) echo '{"decision": "deny", "reason": "no-2"}';;
        *three*) echo '{"continue": false}';;
        *four*) echo broken >&2; exit 1;;
        *five*) sleep 60;;
        *) echo '{"additionalContext": "mind-6"}';;
    esac"#;
    let names = ["one", "two", "three", "four", "five", "six"];
    let trial = Trial::new(names.map(|name| Answer::shell(format!("touch {name}"))));
    trial.write(PROJECTS, json!({"hooks": {"pre_tool_use": [{"matcher": "terminal", "hooks": [{"command": hook, "timeout": 2}]}]}}).to_string());
    trial.run(&[]).expect(0).says("failed with exit code 1 (broken)").says("took over 2 s");
    assert_eq!(names.map(|name| trial.has(name)), [false, false, false, true, true, true]);
    let results = trial.provider.results();
    assert_eq!(
        results[..2],
        ["Not run, because a hook blocked it: no-1", "Not run, because a hook blocked it: no-2"]
    );
    assert_eq!(results[5], "[exit code 0]\n[From a hook: mind-6]");
}

#[test]
fn a_blocked_message_is_never_heard_and_a_blocked_stop_goes_on() {
    let trial = Trial::new([Answer::say("Done?"), Answer::shell("touch tested")]);
    trial.write(
        PROJECTS,
        file([
            ("SessionStart", r#"echo '{"additionalContext": "on-branch-main"}'"#),
            ("UserPromptSubmit", "! grep -q password || { echo Not that. >&2; exit 2; }"),
            ("Stop", "test -e tested || { echo Run the tests. >&2; exit 2; }"),
        ]),
    );
    trial.ironhand(&["run", "My password is x."]).expect(2).says("A hook blocked the message: Not that.");
    assert_eq!(trial.resume(&[TASK]).expect(0).stdout, "done\n");
    assert!(trial.bodies()[0].contains("on-branch-main") && !trial.bodies().concat().contains("password"));
    assert_holds(&trial.provider.results()[0], "you are not done yet.] Run the tests.");
}

#[test]
fn cells_and_delegates_pass_the_hooks_too() {
    let cell = Answer::call("python", json!({"code": "grep(pattern='x')\nterminal(command='touch a')"}));
    let trial = team([(TASK, vec![cell.and(task("Work"))]), ("Work", vec![Answer::shell("touch b")])]);
    let group = |matcher, command| json!([{"matcher": matcher, "hooks": [{"command": command}]}]);
    let (before, after) =
        (group("terminal", "grep -o '\"metadata.*' >&2; exit 2"), group("grep", "echo lint >&2; exit 2"));
    trial.write(PROJECTS, json!({"PreToolUse": before, "PostToolUse": after}).to_string());
    let answer = trial.run(&[]).expect(0).stdout;
    for part in
        ["blocked it: \"metadata\":{}}", "[From a hook: lint]", "blocked it: \"metadata\":{\"delegate\":"]
    {
        assert_holds(&answer, part);
    }
    assert!(!trial.has("a") && !trial.has("b"));
}

#[test]
fn a_projects_hooks_stay_in_the_sandbox_and_cannot_displace_the_users_own() {
    let trial = Trial::new([]);
    let touch = |name| {
        file([("SessionEnd", format!("echo $LLM_API_KEY > {}/{name}", trial.home.display()).as_str())])
    };
    trial.write("../home/.config/ironhand/hooks.json", touch("own"));
    trial.write("../home/.openhands/hooks.json", touch("fallback"));
    trial.write(PROJECTS, touch("projects"));
    let ran = || ["own", "fallback", "projects"].map(|name| trial.home.join(name).exists());
    trial.run(&[]).expect(0);
    assert_eq!(ran(), [true, false, false]);
    assert!(!trial.read("../home/own").contains(API_KEY));
    trial.run(&["--workspace", "local"]).expect(0).says("ironhand config trust .openhands/hooks.json");
    assert_eq!(ran(), [true, true, false]);
    trial.ironhand(&["config", "trust", PROJECTS]).expect(0);
    trial.run(&["--workspace", "local"]).expect(0);
    assert_eq!(ran(), [true, true, true]);
}

#[test]
fn an_async_hook_holds_nothing_up_and_still_gets_to_finish() {
    let trial = Trial::new([Answer::shell("touch go")]);
    let hook = json!({"command": "until [ -e go ]; do sleep 0.01; done; sleep 0.2; touch late; exit 2", "async": true});
    trial.write(PROJECTS, json!({"PreToolUse": [{"hooks": [hook]}]}).to_string());
    assert_eq!(trial.play(&[]), ["[exit code 0]"]);
    assert!(trial.has("late"));
}

#[test]
fn a_file_is_read_however_it_was_saved_and_a_wrong_one_stops_the_start() {
    let trial = Trial::new([]);
    let text = format!("\u{feff}{}\r\n", file([("Stop", "touch stopped")]));
    trial.write(PROJECTS, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    trial.run(&[]).expect(0);
    assert!(trial.has("stopped"));
    trial.write(PROJECTS, file([("Stopp", "true")]));
    trial.run(&[]).expect(2).says(".openhands/hooks.json cannot be read: `Stopp` is none of the events");
}

#[tokio::test]
async fn closures_run_at_the_same_points() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::shell("touch b")]);
    let (seen, mut builder) = (Arc::new(Mutex::new(Vec::new())), builder(&trial));
    for point in
        [Point::SessionStart, Point::UserPromptSubmit, Point::PostToolUse, Point::Stop, Point::SessionEnd]
    {
        let seen = seen.clone();
        builder = builder.hook(point, move |input| {
            seen.lock().unwrap().push(format!("{:?}", input.event_type));
            async { Verdict::pass() }
        });
    }
    let guard = builder.hook(Point::PreToolUse, async |input| {
        match input.tool_input.unwrap()["command"] == "touch a" {
            true => Verdict::block(format!("Not a, {API_KEY}.")),
            false => panic!("a bug"),
        }
    });
    let conversation = start(guard).await;
    conversation.run().await.unwrap();
    conversation.close().await;
    assert_eq!(
        *seen.lock().unwrap(),
        ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"]
    );
    assert_eq!(
        trial.provider.results(),
        ["Not run, because a hook blocked it: Not a, <secret:LLM_API_KEY>.", "[exit code 0]"]
    );
    assert_holds(&Value::from(trial.events_of("notice")).to_string(), "A PreToolUse hook crashed");
}

#[test]
fn a_guard_holds_for_a_tools_siblings_and_one_that_is_idle_or_changed_is_said() {
    let patch = json!({"patch": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"});
    let trial = Trial::new([
        Answer::call("run_tests", json!({"command": "touch a"})),
        Answer::call("apply_patch", patch),
    ]);
    let group = |matcher| json!({"matcher": matcher, "hooks": [{"command": r#"echo checking; echo '{"decision": "deny"}'"#}]});
    trial.write(PROJECTS, json!({"PreToolUse": [group("Bash|Edit"), group("terminal,python")]}).to_string());
    trial.write("../home/.openhands/hooks.json", "{}");
    trial.run(&[]).expect(0).says("fits no tool").says("because the project has hooks of its own");
    assert!(!trial.has("a") && !trial.has("b"));
    trial.write(PROJECTS, "{}");
    trial.resume(&["More."]).expect(0).says("hooks.json has changed since");
}

#[test]
fn a_stop_hook_that_cannot_be_satisfied_ends_the_run() {
    let trial = Trial::new([]);
    trial.write(PROJECTS, file([("Stop", "echo Never. >&2; exit 2")]));
    trial.run(&[]).expect(3).says("does nothing about it: Never.");
    assert_eq!(trial.bodies().len(), 4);
    trial.run(&["--plan"]).expect(0);
}
