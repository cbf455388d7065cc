//! Beginning, finding and ending sessions.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use agent_client_protocol::ErrorCode;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CloseSessionRequest, DeleteSessionRequest, InitializeRequest, ListSessionsRequest, LoadSessionRequest,
    NewSessionRequest, ResumeSessionRequest, StopReason,
};
use ironhand_testkit::Answer;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::editor::Editor;
use crate::delegation::team;
use crate::trial::{BINARY, TASK, Trial, assert_holds, signal, wait, wait_until};

#[test]
fn without_a_model_it_greets_and_then_says_what_is_missing() {
    let mut trial = Trial::new([]);
    trial.env.remove("LLM_MODEL");
    let editor = Editor::greet(&trial, &[], InitializeRequest::new(ProtocolVersion::from(7)));
    assert_eq!(editor.greeting.protocol_version, ProtocolVersion::V1);
    assert!(editor.greeting.agent_capabilities.load_session);
    assert_holds(&editor.call(NewSessionRequest::new(&trial.workspace)).unwrap_err().message, "LLM_MODEL");
    // Settings are read for each session, so the editor need not be restarted.
    trial.configure("llm.model = 'openai/scripted'");
    editor.open();
    editor.leave().expect(0);
}

#[test]
fn a_wrong_request_gets_an_error_that_names_the_cause() {
    let trial = Trial::new([]);
    let editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let more = NewSessionRequest::new(&trial.workspace).additional_directories(vec![trial.home.clone()]);
    for (request, why) in [
        (NewSessionRequest::new("work"), "absolute"),
        (NewSessionRequest::new(trial.workspace.join("gone")), "gone"),
        (more, "sandbox.read"),
    ] {
        assert_holds(&editor.call(request).unwrap_err().message, why);
    }
    for id in ["nothing", &session.0[..8]] {
        let loading = editor.call(LoadSessionRequest::new(id.to_owned(), &trial.workspace)).unwrap_err();
        let prompting = editor.wait(editor.begin(&id.to_owned().into(), TASK)).unwrap_err();
        assert_eq!([loading.code, prompting.code], [ErrorCode::RESOURCE_NOT_FOUND; 2]);
    }
    let second = Editor::start(&trial, &[]);
    assert_holds(
        &second.call(LoadSessionRequest::new(session, &trial.workspace)).unwrap_err().message,
        "in use",
    );
}

#[test]
fn sessions_run_side_by_side_each_in_its_own_directory() {
    let trial = team([
        ("One", vec![Answer::shell("touch one; sleep 987")]),
        ("Two", vec![Answer::shell("touch two")]),
    ]);
    trial.write("../other/file", "");
    let mut editor = Editor::start(&trial, &[]);
    let one = editor.open();
    let two =
        editor.call(NewSessionRequest::new(trial.workspace.with_file_name("other"))).unwrap().session_id;
    let turn = editor.begin(&one, "One");
    wait_until("the first to begin", || trial.has("one"));
    editor.cancel(&two);
    assert_eq!(editor.prompt(&two, "Two").statuses(), ["completed"]);
    assert!(trial.has("../other/two"));
    assert_eq!(editor.updates(&one).statuses(), ["in_progress"]);

    editor.call(CloseSessionRequest::new(one.clone())).unwrap();
    assert_eq!(editor.end(turn), StopReason::Cancelled);
    wait_until("its command to end", || !trial.processes().iter().any(|line| line.contains("sleep 987")));
    assert_holds(&editor.wait(editor.begin(&one, TASK)).unwrap_err().message, "is open");
    editor.prompt(&two, "More");
}

#[test]
fn a_conversation_is_listed_replayed_and_carried_on() {
    let create = Answer::call("file_editor", json!({"command": "create", "path": "a", "file_text": "1\n"}));
    let trial = Trial::new([
        Answer::say("Writing.").and(create).thinking("Hm."),
        Answer::call("task_tracker", json!({"command": "plan", "task_list": [{"title": "Rest"}]})),
        Answer::finish("Written."),
        Answer::say("Regretted."),
    ]);
    let mut editor = Editor::start(&trial, &[]);
    let session = editor.open();
    let live = editor.prompt(&session, TASK);
    editor.prompt(&session, "Rewound.");
    editor.open();
    editor.leave().expect(0);
    trial.ironhand(&["rewind", &session.0, "--step", "3"]).expect(0);

    let mut editor = Editor::start(&trial, &[]);
    let list =
        |editor: &Editor, directory| editor.call(ListSessionsRequest::new().cwd(directory)).unwrap().sessions;
    let listed = list(&editor, Some(trial.workspace.clone()));
    assert_eq!(
        listed.iter().map(|it| (&it.session_id, it.title.as_deref())).collect::<Vec<_>>(),
        [(&session, Some(TASK))]
    );
    assert_eq!((list(&editor, None), list(&editor, Some(trial.home.clone()))), (listed, Vec::new()));

    // The second time it is open already.
    for _ in 0..2 {
        let replayed = editor.load(&session);
        assert_eq!(
            [replayed.text("user_message_chunk"), replayed.text("agent_thought_chunk")],
            [TASK, "Hm."]
        );
        assert_eq!(
            (replayed.words(), replayed.calls(), replayed.of("plan")),
            (live.words(), live.calls(), live.of("plan"))
        );
    }
    editor.call(ResumeSessionRequest::new(session.clone(), &trial.workspace)).unwrap();
    assert_eq!(editor.prompt(&session, "And now?").words(), "done");
    let request = trial.bodies().pop().unwrap();
    assert!(request.contains("Writing.") && !request.contains("Regretted."));

    editor.call(DeleteSessionRequest::new(session)).unwrap();
    assert_eq!(list(&editor, None), []);
}

#[test]
fn sandboxes_end_when_the_editor_does_and_the_work_can_be_loaded() {
    for sent in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let trial = Trial::new([Answer::shell("setsid sleep 987 & touch begun; sleep 988")]);
        let mut editor = Editor::start(&trial, &[]);
        let session = editor.open();
        editor.begin(&session, TASK).detach();
        wait_until("the command to begin", || trial.has("begun"));
        if let Some(sent) = sent {
            signal(&editor.agent, sent);
            wait_until("the agent to end", || editor.agent.try_wait().unwrap().is_some());
        }
        let is_killed = sent == Some(Signal::KILL);
        assert_eq!(editor.leave().code, (!is_killed).then_some(0));
        wait_until("the sandbox to end", || trial.processes().is_empty());
        assert_eq!(trial.events_of("status").pop().unwrap()["reason"] == "interrupted", !is_killed);

        let mut editor = Editor::start(&trial, &[]);
        assert_eq!(editor.load(&session).statuses(), ["failed"]);
    }
}

#[test]
fn the_editors_mcp_servers_are_used() {
    let trial = Trial::new([Answer::call("notes__where", json!({}))]);
    trial.write("../home/server.py", include_str!("../mcp/server.py"));
    let args = json!([trial.home.join("server.py"), trial.home.join("log"), "where"]);
    let server = json!({"name": "notes", "command": "python3", "args": args, "env": [{"name": "GIVEN", "value": "yes"}]});
    let old = json!({"type": "sse", "name": "old", "url": trial.provider.origin(), "headers": []});
    let mut editor = Editor::start(&trial, &[]);
    let request = NewSessionRequest::new(&trial.workspace)
        .mcp_servers(serde_json::from_value(json!([server, old])).unwrap());
    let session = editor.call(request).unwrap().session_id;
    let updates = editor.prompt(&session, TASK);
    assert_eq!(updates.statuses(), ["completed"]);
    assert_holds(&updates.words(), "without the MCP server `old`");
    assert_holds(&trial.provider.results()[0], r#""GIVEN": "yes""#);
    editor.leave().expect(0);
    wait_until("the server to end", || trial.processes().is_empty());
}

#[test]
fn standard_output_carries_nothing_but_the_protocol() {
    let trial = Trial::new([Answer::shell("echo noise; echo more >&2")]);
    let hooks = json!({"SessionStart": [{"hooks": [{"command": "cat; echo noise; touch hooked"}]}]});
    trial.write("../home/.config/ironhand/hooks.json", hooks.to_string());
    let mut agent =
        trial.program(BINARY).args(["acp", "--workspace", "local"]).stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (agent.stdin.take().unwrap(), BufReader::new(agent.stdout.take().unwrap()));
    let mut messages = output.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut messages = messages.by_ref().inspect(|message| assert_eq!(message["jsonrpc"], "2.0"));
    let mut exchange = |line: String| {
        writeln!(input, "{line}").unwrap();
        messages.find(|message| message.get("method").is_none()).unwrap()
    };
    let request =
        |method, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    exchange(request("initialize", json!({"protocolVersion": 1})));
    assert_eq!(exchange("not JSON".into())["error"]["code"], -32700);
    assert_eq!(exchange(request("session/dance", json!({})))["error"]["code"], -32601);
    assert_eq!(exchange(request("session/new", json!({})))["error"]["code"], -32602);
    let opened = exchange(request("session/new", json!({"cwd": trial.workspace, "mcpServers": []})));
    let prompt =
        json!({"sessionId": opened["result"]["sessionId"], "prompt": [{"type": "text", "text": TASK}]});
    assert_eq!(exchange(request("session/prompt", prompt))["result"]["stopReason"], "end_turn");
    drop(input);
    assert_eq!(messages.count(), 0);
    assert!(trial.has("hooked"));
    assert_eq!(wait(agent).expect(0).stderr, "");
}
