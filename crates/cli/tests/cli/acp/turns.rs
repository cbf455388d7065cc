//! What the editor sends in a prompt, and what it is told during the turn.

use agent_client_protocol::ErrorCode;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{InitializeRequest, PromptRequest, StopReason};
use ironhand_testkit::Answer;
use serde_json::{Value, json};

use super::editor::Editor;
use crate::models::refusal;
use crate::trial::{TASK, Trial, assert_holds, wait_until};

const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

#[test]
fn words_and_reasoning_are_told_once_however_they_arrive() {
    let trial = Trial::new([
        Answer::say("First.").and(Answer::call("think", json!({"thought": "Aha."}))).thinking("Hm."),
        Answer::say("Second.").and(Answer::finish("Third.")).unstreamed(),
        Answer::say("Same.").and(Answer::finish("Same.")),
    ]);
    trial.configure("[llm]\ncontext_window = 100000\ninput_price = 1\noutput_price = 1");
    let mut editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let updates = editor.prompt(&session, TASK);
    assert_eq!(updates.words(), "First.\n\nSecond.\n\nThird.");
    assert_eq!(updates.text("agent_thought_chunk"), "Hm.\n\nAha.");
    assert_eq!((updates.calls().len(), updates.of("user_message_chunk").len()), (0, 0));
    let usage = updates.of("usage_update")[1];
    assert!(
        usage["size"] == 100_000
            && usage["used"].as_u64() > Some(0)
            && usage["cost"]["amount"].as_f64() > Some(0.0)
    );
    assert_eq!(editor.prompt(&session, "Again.").words(), "Same.");
}

#[test]
fn calls_have_kinds_places_diffs_and_outcomes() {
    let edit = |arguments| Answer::call("file_editor", arguments);
    let tasks = json!([{"title": "Read", "status": "done"}, {"title": "Fix", "status": "in_progress"}, {"title": "Test"}]);
    let trial = Trial::new([
        Answer::call("task_tracker", json!({"command": "plan", "task_list": tasks})),
        edit(json!({"command": "view", "path": "a.txt", "view_range": [2, 3]})),
        edit(json!({"command": "str_replace", "path": "a.txt", "old_str": "two", "new_str": "2"})),
        Answer::call(
            "apply_patch",
            json!({"patch": "*** Begin Patch\n*** Add File: b.txt\n+new\n*** End Patch"}),
        ),
        Answer::call("grep", json!({"pattern": "three"})),
        Answer::shell("echo '```'\nfalse"),
        Answer::call("task_tracker", json!({"command": "plan"})),
    ]);
    trial.write("a.txt", "one\ntwo\nthree\n");
    let mut editor = Editor::start(&trial, &["--verify", "test -e b.txt"]);
    let updates = editor.prompt(&editor.open(), TASK);
    let calls = updates.calls();
    let brief: Vec<_> =
        calls.iter().map(|call| json!([call["title"], call["kind"], call["status"]])).collect();
    let wanted = json!([
        ["Read: a.txt", "read", "completed"],
        ["Edit: a.txt", "edit", "completed"],
        ["Edit: b.txt", "edit", "completed"],
        ["Search: three", "search", "completed"],
        ["echo '```' …", "execute", "failed"],
        ["To-do list", "think", "failed"],
        ["Check: test -e b.txt", "execute", "completed"],
    ]);
    assert_eq!(json!(brief), wanted);
    let [a, b] = ["a.txt", "b.txt"].map(|name| trial.workspace.join(name));
    assert_eq!([&calls[0]["locations"], &calls[1]["locations"]], [&json!([{"path": a, "line": 2}]); 2]);
    let diff =
        json!([{"type": "diff", "path": a, "oldText": "one\ntwo\nthree\n", "newText": "one\n2\nthree\n"}]);
    assert_eq!(calls[1]["content"], diff);
    assert_eq!(calls[2]["content"], json!([{"type": "diff", "path": b, "newText": "new\n"}]));
    assert_eq!(calls[4]["content"][0]["content"]["text"], "````\n```\n[exit code 1]\n````");
    let entries = updates.of("plan")[0]["entries"].as_array().unwrap();
    let entries: Vec<_> = entries.iter().map(|entry| json!([entry["content"], entry["status"]])).collect();
    assert_eq!(json!(entries), json!([["Read", "completed"], ["Fix", "in_progress"], ["Test", "pending"]]));
}

#[test]
fn output_is_live_and_cancelling_ends_the_command_or_the_reply() {
    let trial = Trial::new([
        Answer::shell("echo $((6 * 7))nd; sleep 987"),
        Answer::say("Half a").stalled(),
        Answer::say("Back."),
    ]);
    let mut editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let turn = editor.begin(&session, TASK);
    assert_eq!(editor.hear("42nd")["sessionUpdate"], "tool_call_update");
    let queued = editor.begin(&session, "Never sent.");
    editor.cancel(&session);
    assert_eq!([editor.end(turn), editor.end(queued)], [StopReason::Cancelled; 2]);
    assert_eq!(editor.updates(&session).statuses(), ["failed"]);
    wait_until("the command to end", || !trial.processes().iter().any(|line| line.contains("sleep 987")));

    // An editor need not wait for the cancelled turn before it sends the next.
    let turn = editor.begin(&session, "Go on.");
    editor.hear("agent_message_chunk");
    editor.cancel(&session);
    let next = editor.begin(&session, "Once more.");
    assert_eq!([editor.end(turn), editor.end(next)], [StopReason::Cancelled, StopReason::EndTurn]);
    assert!(editor.updates(&session).words().ends_with("Back."));
    assert!(!trial.bodies().concat().contains("Never sent."));
}

#[test]
fn a_cancellation_right_behind_its_prompt_is_not_lost() {
    let trial = Trial::new(std::iter::repeat_n(Answer::say("Waiting").stalled(), 10));
    let editor = Editor::start(&trial, &[]);
    let session = editor.open();
    for round in 0..10 {
        let turn = editor.begin(&session, TASK);
        if round % 2 == 0 {
            editor.cancel(&session)
        } else {
            turn.cancel().unwrap()
        }
        assert_eq!(editor.end(turn), StopReason::Cancelled);
    }
}

#[test]
fn mentions_attachments_and_images_reach_the_model() {
    let trial = Trial::new([]);
    trial.configure("llm.vision = true");
    let editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let send = |blocks: Value| {
        editor.call(PromptRequest::new(session.clone(), serde_json::from_value(blocks).unwrap()))
    };
    send(json!([
        {"type": "text", "text": "Compare "},
        {"type": "resource_link", "name": "a b", "uri": "file:///p/a%20b.rs"},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": "file:///p/c.md#L1:2", "text": "```\nunsaved\n"}},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
    ]))
    .unwrap();
    let wanted = "Compare `/p/a b.rs` with `/p/c.md#L1:2`\n\n`/p/c.md#L1:2`, as the editor has it:\n````\n```\nunsaved\n````";
    assert_holds(&trial.provider.requests()[0].latest_text(), wanted);
    assert_holds(&trial.bodies()[0], PIXEL);

    for (blocks, why) in [
        (json!([]), "the message is empty"),
        (json!([{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]), "no audio"),
        (json!([{"type": "image", "mimeType": "image/png", "data": "?"}]), "not in base64"),
        (json!([{"type": "image", "mimeType": "image/png", "data": "AAAA"}]), "an image cannot be sent"),
        (
            json!([{"type": "resource", "resource": {"uri": "note://1", "blob": "AAAA"}}]),
            "note://1 is neither",
        ),
    ] {
        assert_holds(&send(blocks).unwrap_err().message, why);
    }
    assert_eq!(trial.bodies().len(), 1);
}

#[test]
fn a_turn_that_stops_short_says_why() {
    let filtered =
        json!({"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": "content_filter"}]});
    let filtered = Answer::events(format!("data: {filtered}\n\ndata: [DONE]\n\n"));
    let hook = json!({"UserPromptSubmit": [{"hooks": [{"command": "if grep -q Forbidden; then echo Not so. >&2; exit 2; fi"}]}]});
    for (script, steps, text, reason, why) in [
        (vec![Answer::shell("true")], "1", TASK, StopReason::MaxTurnRequests, "limit of 1 steps"),
        (vec![Answer::say("And").cut_short(); 9], "9", TASK, StopReason::MaxTokens, "output limit"),
        (vec![filtered], "9", TASK, StopReason::Refusal, "declined"),
        (vec![], "9", "Forbidden", StopReason::Refusal, "A hook blocked the message: Not so."),
    ] {
        let trial = Trial::new(script);
        trial.write(".openhands/hooks.json", hook.to_string());
        let mut editor = Editor::start(&trial, &["--max-steps", steps]);
        let session = editor.open();
        assert_eq!(editor.end(editor.begin(&session, text)), reason);
        assert_holds(&editor.updates(&session).words(), why);
    }
}

#[test]
fn a_failed_check_is_shown_with_what_came_of_it() {
    let trial = Trial::new([Answer::shell("echo pass > test_a.py")]);
    trial.write("test_a.py", "assert False\n");
    trial.configure("[verify]\nretries = 0\nrollback = true");
    let mut editor = Editor::start(&trial, &["--verify", "false"]);
    let updates = editor.prompt(&editor.open(), TASK);
    assert_eq!(updates.statuses(), ["completed", "failed"]);
    for text in ["The check still fails", "changed: `test_a.py`", "rolled back"] {
        assert_holds(&updates.words(), text);
    }
}

#[test]
fn a_providers_failure_is_the_prompts_error_and_a_retry_is_a_notice() {
    let busy = || refusal(429, "rate_limit_error", "Slow down").header("retry-after", 0);
    let trial = Trial::new([
        refusal(400, "invalid_request_error", "No such thing"),
        busy(),
        Answer::say("Fine."),
        busy(),
    ]);
    let mut editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let error = editor.wait(editor.begin(&session, TASK)).unwrap_err();
    assert!(error.code == ErrorCode::INTERNAL_ERROR && error.message.contains("No such thing"), "{error:?}");
    let words = editor.prompt(&session, "Try again.").words();
    assert!(
        words.starts_with("**Warning:**") && words.contains("Slow down") && words.ends_with("\n\nFine."),
        "{words}"
    );

    let capabilities = serde_json::from_value(json!({"session": {"notices": {}}})).unwrap();
    let mut editor = Editor::greet(
        &trial,
        &[],
        InitializeRequest::new(ProtocolVersion::V1).client_capabilities(capabilities),
    );
    let updates = editor.prompt(&editor.open(), TASK);
    assert_holds(updates.of("notice").last().unwrap()["title"].as_str().unwrap(), "Slow down");
    assert_eq!(updates.words(), "done");
}

#[test]
fn commands_are_offered_and_obeyed() {
    let trial = Trial::new([]);
    trial.write(
        ".agents/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.",
    );
    let mut editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let offered = editor.hear("available_commands_update");
    let names: Vec<_> =
        offered["availableCommands"].as_array().unwrap().iter().map(|command| &command["name"]).collect();
    assert_eq!(names, ["condense", "model", "tidy"]);
    assert_eq!(editor.prompt(&session, "/model openai/other").words(), "The model is openai/other.");
    editor.prompt(&session, "/tidy the hall");
    assert_eq!(trial.provider.requests()[0].json()["model"], "other");
    assert_holds(&trial.bodies()[0], "Sweep the floor.");
    assert_ne!(editor.prompt(&session, "/condense").words(), "");
    assert_eq!(
        (trial.events_of("condensation_requested").len(), trial.events_of("user_message").len()),
        (1, 1)
    );
}
