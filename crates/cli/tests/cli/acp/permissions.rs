//! Approvals and plan mode.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
use agent_client_protocol::v1::schema::{
    NewSessionRequest, RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
    SetSessionModeRequest, StopReason,
};
use ironhand_testkit::Answer;
use serde_json::json;

use super::editor::Editor;
use crate::delegation::{task, team};
use crate::trial::{TASK, Trial, assert_holds, wait_until};

const ALWAYS_ASK: [&str; 2] = ["--confirm", "always"];

#[test]
fn the_user_allows_once_or_always_or_rejects() {
    let create = Answer::call("file_editor", json!({"command": "create", "path": "e", "file_text": "new\n"}));
    let trial = Trial::new(
        ["touch a", "touch b", "touch c", "mkdir d"].map(Answer::shell).into_iter().chain([create]),
    );
    let mut editor = Editor::start(&trial, &ALWAYS_ASK);
    let session = editor.open();
    let turn = editor.begin(&session, TASK);

    let first = editor.question();
    assert_eq!(first.shown()["toolCallId"], editor.hear("touch a")["toolCallId"]);
    for text in ["Risk: medium", r"```sh\ntouch a\n```", "`terminal(touch *)`"] {
        assert_holds(&first.shown()["content"].to_string(), text);
    }
    assert!(!trial.has("a"));
    first.choose(AllowOnce);
    editor.question().choose(AllowAlways);
    let third = editor.question();
    assert_eq!(third.shown()["title"], "mkdir d");
    third.choose(RejectOnce);
    let edit = editor.question();
    assert_eq!(
        edit.shown()["content"][1],
        json!({"type": "diff", "path": trial.workspace.join("e"), "newText": "new\n"})
    );
    edit.choose(AllowOnce);

    assert_eq!(editor.end(turn), StopReason::EndTurn);
    assert_eq!(["a", "b", "c", "d", "e"].map(|name| trial.has(name)), [true, true, true, false, true]);
    assert_eq!(
        editor.updates(&session).statuses(),
        ["completed", "completed", "completed", "failed", "completed"]
    );
}

#[test]
fn nothing_but_a_yes_runs_an_action() {
    let trial = Trial::new(["touch a", "touch b", "touch c", "touch d"].map(Answer::shell));
    let editor = Editor::start(&trial, &ALWAYS_ASK);
    let session = editor.open();
    let respond =
        |outcome| editor.question().responder.respond(RequestPermissionResponse::new(outcome)).unwrap();

    let turn = editor.begin(&session, TASK);
    editor.question().responder.respond_with_error(Error::method_not_found()).unwrap();
    respond(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new("perhaps")));
    respond(RequestPermissionOutcome::Cancelled);
    assert_eq!(editor.end(turn), StopReason::Cancelled);

    let turn = editor.begin(&session, "Go on.");
    let late = editor.question();
    editor.cancel(&session);
    assert_eq!(editor.end(turn), StopReason::Cancelled);
    wait_until("the question to be taken back", || late.responder.cancellation().is_cancelled());
    late.choose(AllowOnce);
    assert_eq!(editor.end(editor.begin(&session, "Stop there.")), StopReason::EndTurn);

    assert_eq!(std::fs::read_dir(&trial.workspace).unwrap().count(), 0);
    let answers: Vec<_> =
        trial.events_of("approval_decided").iter().map(|it| it["decision"]["answer"].clone()).collect();
    assert_eq!(answers, ["reject", "reject", "withdrawn", "withdrawn"]);
}

#[test]
fn delegates_ask_side_by_side() {
    let trial = team([
        (TASK, vec![task("One").and(task("Two"))]),
        ("One", vec![Answer::shell("touch one")]),
        ("Two", vec![Answer::shell("touch two")]),
    ]);
    trial.configure("approvals.allow = ['task']");
    let mut editor = Editor::start(&trial, &ALWAYS_ASK);
    let session = editor.open();
    let turn = editor.begin(&session, TASK);
    let mut questions = [editor.question(), editor.question()];
    questions.sort_by_key(|question| question.request.tool_call.fields.title.clone());
    let [one, two] = questions;
    assert_eq!(one.shown()["title"], "A delegate asks: touch one");
    two.choose(RejectOnce);
    one.choose(AllowOnce);
    assert_eq!(editor.end(turn), StopReason::EndTurn);
    assert!(trial.has("one") && !trial.has("two"));
    let statuses = editor.updates(&session).statuses();
    assert_eq!((statuses.len(), statuses.iter().filter(|status| *status == "completed").count()), (4, 3));
}

#[test]
fn leaving_the_sandbox_is_shown_for_what_it_is() {
    let arguments = json!({"command": "echo a\u{202e}b\u{1b}[2K", "reason": "A test."});
    let trial = Trial::new([Answer::call("outside_sandbox", arguments)]);
    let editor = Editor::start(&trial, &[]);
    let turn = editor.begin(&editor.open(), TASK);
    let question = editor.question();
    let shown = question.shown()["content"][1]["content"]["text"].as_str().unwrap().to_owned();
    assert_holds(&shown, "**outside the sandbox**");
    assert_holds(&shown, r"echo a\u{202e}b\u{1b}[2K");
    assert!(question.request.options.iter().all(|option| option.kind != AllowAlways));
    question.choose(RejectOnce);
    assert_eq!(editor.end(turn), StopReason::EndTurn);
}

#[test]
fn a_question_that_an_unattended_run_left_is_asked_in_the_editor() {
    let trial = Trial::new([Answer::shell("touch a")]);
    trial.run(&ALWAYS_ASK).expect(3);
    let session = trial.events()[0]["conversation"].as_str().unwrap().to_owned().into();
    let mut editor = Editor::start(&trial, &[]);
    let replayed = editor.load(&session).calls();
    let turn = editor.begin(&session, "Go on.");
    let question = editor.question();
    assert_eq!(question.shown()["toolCallId"], replayed[0]["toolCallId"]);
    question.choose(AllowOnce);
    assert_eq!(editor.end(turn), StopReason::EndTurn);
    assert!(trial.has("a"));
}

#[test]
fn plan_mode_holds_and_can_change_during_a_turn() {
    let trial = Trial::new([
        Answer::shell("touch planned"),
        Answer::say("A plan."),
        Answer::shell("touch begun; until [ -e go ]; do sleep 0.01; done"),
        Answer::shell("touch late"),
    ]);
    let mut editor = Editor::start(&trial, &["--plan"]);
    let opened = editor.call(NewSessionRequest::new(&trial.workspace)).unwrap();
    assert_eq!(&*opened.modes.unwrap().current_mode_id.0, "plan");
    let session = opened.session_id;
    let mode = |name: &'static str| SetSessionModeRequest::new(session.clone(), name);
    editor.prompt(&session, TASK);
    editor.call(mode("work")).unwrap();

    let turn = editor.begin(&session, "Do it.");
    wait_until("the command to begin", || trial.has("begun"));
    let change = editor.connection.send_request(mode("plan"));
    // Commands are taken in order, so this answer shows that the change has arrived.
    assert_holds(&editor.call(mode("yolo")).unwrap_err().message, "choose work or plan");
    trial.write("go", "");
    editor.wait(change).unwrap();
    assert_eq!(editor.end(turn), StopReason::EndTurn);
    assert!(!trial.has("planned") && !trial.has("late"));
    let updates = editor.updates(&session);
    assert_eq!(updates.statuses(), ["completed", "failed"]);
    assert_eq!(
        updates.of("current_mode_update").iter().map(|it| &it["currentModeId"]).collect::<Vec<_>>(),
        ["work", "plan"]
    );
}
