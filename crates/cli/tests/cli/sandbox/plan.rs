//! Plan mode.

use ironhand_sdk::{Context, Rewind, ToolError, tool};
use ironhand_testkit::Answer;
use serde_json::json;

use super::machine::{LOCAL, Machine, Setup, assert_succeeded, create};
use crate::sdk::{builder, start};
use crate::trial::{Trial, assert_holds, snapshot};

in_every_setup!(nothing_but_the_sandboxs_own_folders_can_be_written);

fn nothing_but_the_sandboxs_own_folders_can_be_written(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("a", "kept\n");
    machine.trial.write(".openhands/setup.sh", "touch set-up");
    machine.on_host("git init -q");
    let (before, grant) =
        (snapshot(&machine.trial.workspace), format!("sandbox.write={}", machine.outside.display()));
    let run = machine.play(
        &["--plan", "--set", &grant, "--verify", "false"],
        [
            Answer::shell("cat a && touch $TMPDIR/x ~/x"),
            Answer::shell(format!(
                "echo x > a; rm a; mv a b; mkdir c; git add a; touch {}/d",
                machine.outside.display()
            )),
            Answer::call("python", json!({"code": "open('a', 'w')"})),
            create("e"),
            Answer::call("outside_sandbox", json!({"command": "touch f", "reason": "A test."})),
        ],
    );
    assert_succeeded(&run.results[0]);
    assert!(!run.stderr.contains("not writable"), "{}", run.stderr);
    for (result, says) in
        run.results[1..].iter().zip(["In plan mode", "Error", "You are in plan mode", "only to read"])
    {
        assert_holds(result, says);
    }
    assert_eq!((snapshot(&machine.trial.workspace), snapshot(&machine.outside).len()), (before, 0));
    assert_holds(&machine.trial.bodies()[0], "You are in plan mode");
}

#[test]
fn it_needs_a_sandbox_and_lasts_until_it_is_ended() {
    let trial = Trial::new([
        Answer::say("A plan."),
        Answer::shell("touch a"),
        Answer::say("No."),
        Answer::shell("touch b"),
    ]);
    trial.run(&[LOCAL, &["--plan"]].concat()).expect(2).says("cannot honour `--plan`");
    trial.run(&["--plan"]).expect(0);
    trial.resume(&["Go."]).expect(0);
    trial.resume(&["Go.", "--plan=off"]).expect(0);
    assert!(
        !trial.has("a")
            && trial.has("b")
            && !trial.bodies().pop().unwrap().contains("You are in plan mode, until")
    );
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

#[tokio::test]
async fn it_can_be_switched_between_runs_and_binds_custom_tools_but_not_a_rewind() {
    let deploy = async |_: Nothing, _: Context| Ok::<_, ToolError>("deployed");
    let turn = |name: &str| {
        [Answer::shell(format!("touch {name}")).and(Answer::call("deploy", json!({}))), Answer::say("Over.")]
    };
    let trial = Trial::new(["a", "b", "c", "d"].into_iter().flat_map(turn));
    let conversation = start(builder(&trial).tool(tool("deploy", "Deploy.", deploy))).await;
    conversation.run().await.unwrap();
    for (is_planning, name) in [(true, "b"), (true, "c"), (false, "d")] {
        conversation.set_planning(is_planning).await.unwrap();
        if name == "c" {
            conversation.rewind(Rewind::to_step(0).files_only()).await.unwrap();
        }
        conversation.send("Again.").await.unwrap();
        conversation.run().await.unwrap();
        let told = trial.provider.results().pop().unwrap();
        assert_eq!(
            [trial.has(name), told.contains("deployed"), conversation.is_planning()],
            [!is_planning, !is_planning, is_planning]
        );
    }
    assert!(!trial.has("a"));
}
