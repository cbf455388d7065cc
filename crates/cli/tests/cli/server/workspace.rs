//! Files, commands and terminals.

use ironhand_testkit::Answer;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::served::{Served, Socket};
use crate::trial::{Trial, assert_holds, wait_until};

fn shows(socket: &mut Socket, wanted: &str) -> String {
    let mut screen = String::new();
    socket.until(|piece| {
        screen += piece.as_str().unwrap_or_else(|| panic!("{piece} after {screen:?}"));
        screen.contains(wanted)
    });
    screen
}

#[test]
fn files_of_any_size_go_in_and_come_out_whole() {
    let trial = Trial::new([]);
    trial.sh("echo old > run.sh; chmod +x run.sh; ln -s run.sh link");
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({}));
    let large: Vec<_> = (0..17_000_000_u32).map(|index| (index % 251) as u8).collect();
    for (path, bytes) in [("deep/er/large", &large[..]), ("link", b"\0\xff"), ("empty", b"")] {
        let file = format!("{at}/file?path={path}");
        assert_eq!(server.request("PUT", &file).body(bytes.to_vec()).send().unwrap().status(), 204);
        assert!(server.request("GET", &file).send().unwrap().bytes().unwrap() == bytes, "{path}");
    }
    trial.sh("test -x run.sh -a -L link");
    server.ok("DELETE", &format!("{at}/file?path=link"), Value::Null);
    let entry = |name, kind| json!({"name": name, "kind": kind, "target": null});
    let entries = [entry("deep", "directory"), entry("empty", "file"), entry("run.sh", "file")];
    assert_eq!(server.get(&format!("{at}/directory")), json!({"entries": entries, "total": 3}));
    server.refuses("GET", &format!("{at}/file?path=absent"), Value::Null, 404, "absent");
    server.refuses("GET", &format!("{at}/file?path=deep"), Value::Null, 400, "it is a directory");
}

#[test]
fn a_command_keeps_its_outputs_apart_and_its_secrets_masked() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({"secrets": {"DEPLOY": "dummy-deploy-value"}}));
    let run = |command: Value| server.post(&format!("{at}/commands"), command);
    assert_eq!(
        run(json!({"command": "cat; echo $DEPLOY >&2; exit 3", "input": "in"})),
        json!({"exit_code": 3, "stdout": "in", "stderr": "<secret:DEPLOY>\n", "timed_out": false, "truncated": false})
    );
    assert_eq!(run(json!({"command": "sleep 600", "timeout": 1}))["timed_out"], true);
    assert!(server.events(&at).iter().all(|event| event["kind"] != "action_proposed"));
}

#[test]
fn a_terminal_is_a_real_one_in_the_sandbox() {
    let trial = Trial::new([Answer::shell("cat $TMPDIR/note")]);
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({"secrets": {"DEPLOY": "dummy-deploy-value"}}));
    let mut socket = server.socket(&format!("{at}/terminal?columns=90&rows=30"));
    socket.0.send(Message::binary("stty size; echo shared > $TMPDIR/note; echo é$DEPLOY\r")).unwrap();
    assert_holds(&shows(&mut socket, "é<secret:DEPLOY>"), "30 90\r\n");
    socket.send(json!({"type": "resize", "columns": 50, "rows": 10}));
    socket.send(json!({"type": "input", "text": "stty size; sleep 600\r"}));
    shows(&mut socket, "10 50");
    wait_until("the command", || trial.processes().iter().any(|line| line.starts_with("sleep")));
    socket.send(json!({"type": "input", "text": "\u{3}"}));
    shows(&mut socket, "^C");
    // The start of the secret, which has to appear all the same.
    socket.send(json!({"type": "input", "text": "dum"}));
    shows(&mut socket, "dum");
    socket.send(json!({"type": "input", "text": "\u{15}exit 7\r"}));
    assert_eq!(socket.until(Value::is_object).last().unwrap(), &json!({"type": "exit", "exit_code": 7}));

    server.post(&format!("{at}/messages"), json!({"text": "Look."}));
    server.settle(&at);
    assert_holds(&trial.provider.results()[0], "shared");
    let mut left = server.socket(&format!("{at}/terminal"));
    left.send(json!({"type": "input", "text": "sleep 600\r"}));
    wait_until("the command", || trial.processes().iter().any(|line| line.starts_with("sleep")));
    drop(left);
    wait_until("it to end with its socket", || {
        trial.processes().iter().all(|line| !line.starts_with("sleep"))
    });
}
