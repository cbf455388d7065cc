//! What a person lets through the sandbox while the agent works.

use ironhand_testkit::Answer;
use serde_json::{Value, json};

use crate::trial::{Trial, assert_holds};

fn ask(mut arguments: Value) -> Answer {
    arguments["reason"] = "The task needs it.".into();
    Answer::call("outside_sandbox", arguments)
}

#[test]
fn one_command_runs_outside_and_no_policy_or_rule_can_grant_that() {
    let command = "cat ~/token; echo key=$LLM_API_KEY >&2; exit 4";
    let trial = Trial::new([ask(json!({"command": command})), ask(json!({"command": command}))]);
    trial.write("../home/token", "from-the-host\n");
    trial.configure("confirm = 'never'\napprovals.allow = ['outside_sandbox', 'terminal']");
    trial.run(&["--always-approve"]).expect(3);
    let asked = trial.events_of("approval_requested").remove(0);
    assert_eq!(
        asked["subject"],
        json!({"type": "outside_command", "command": command, "directory": trial.workspace})
    );
    assert_eq!(
        (&asked["reason"], &asked["remember"]),
        (&json!("The agent says: The task needs it."), &Value::Null)
    );
    trial.resume(&["--approve"]).expect(3);
    assert_eq!(trial.provider.results(), ["from-the-host\nkey=\n[exit code 4]"]);
    trial.resume(&["--set", "approvals.deny=terminal(cat *)"]).expect(0);
    assert_holds(&trial.provider.results()[1], "forbids it");
}

fn a_granted_path_opens_and_the_credentials_in_it_stay_closed(mechanism: &str) {
    let probe = || {
        Answer::shell(
            "cat $ABOVE/home/notes $ABOVE/home/.ssh/id $ABOVE/home/.config/ironhand/*; touch $ABOVE/home/x $ABOVE/sibling/x",
        )
    };
    let trial = Trial::new([
        Answer::shell("export ABOVE=${PWD%/*}"),
        probe(),
        ask(json!({"path": "~"})),
        probe(),
        ask(json!({"path": "../sibling", "write": true})),
        probe(),
    ]);
    trial.configure(&format!("sandbox.mechanism = '{mechanism}' # private-3"));
    [("home/notes", "open-1"), ("home/.ssh/id", "private-2"), ("sibling/a", "")]
        .iter()
        .for_each(|(path, text)| trial.write(format!("../{path}"), text));
    trial.run(&[]).expect(3);
    assert_eq!(
        trial.events_of("approval_requested")[0]["subject"],
        json!({"type": "path", "path": trial.home, "write": false})
    );
    trial.resume(&["--approve"]).expect(3);
    assert!(!trial.has("../sibling/x"));
    trial.resume(&["--approve"]).expect(0);
    let results = trial.provider.results();
    assert_eq!([1, 3].map(|step| results[step].contains("open-1")), [false, true]);
    assert!(!results.concat().contains("private-") && !trial.has("../home/x") && trial.has("../sibling/x"));
}

#[test]
fn a_grant_holds_under_landlock() {
    a_granted_path_opens_and_the_credentials_in_it_stay_closed("landlock");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_grant_holds_under_bubblewrap() {
    a_granted_path_opens_and_the_credentials_in_it_stay_closed("bubblewrap");
}

#[test]
fn nobody_is_asked_for_what_cannot_be_granted() {
    let cases = [
        ("../link", "leads to"),
        (".git/hooks", "is in the workspace"),
        ("~/.local/share/ironhand", "is Ironhand's own"),
        ("../absent", "does not exist"),
    ];
    let trial = Trial::new(cases.map(|(path, _)| ask(json!({"path": path, "write": true}))));
    trial.sh("ln -s home ../link");
    for (result, (_, says)) in trial.play(&[]).iter().zip(cases) {
        assert_holds(result, says);
    }
}

#[test]
fn landlock_refuses_to_open_credentials_along_with_a_folder() {
    let trial = Trial::new([ask(json!({"path": "~", "write": true})), Answer::shell("cat ../home/.aws/key")]);
    trial.write("../home/.aws/key", "private");
    trial.configure("sandbox.mechanism = 'landlock'");
    trial.run(&[]).expect(3);
    trial.resume(&["--approve"]).expect(0);
    assert_holds(&trial.provider.results()[0], "Landlock cannot hide");
    assert_holds(&trial.provider.results()[1], "Permission denied");
}
