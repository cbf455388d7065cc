//! Steering a conversation through the SDK.

use std::sync::{Arc, mpsc};

use ironhand_sdk::events::{Delta, EventKind, Status, StopReason};
use ironhand_sdk::{
    Builder, Config, Context, Conversation, ErrorKind, Subscription, ToolError, Update, tool,
};
use ironhand_testkit::{API_KEY, Answer};
use serde_json::json;

use crate::trial::{BINARY, TASK, Trial, assert_holds, wait_until};

const HOLD: &str = "echo holding; until [ -e go ]; do sleep 0.01; done; echo released";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Command {
    line: String,
}

pub(crate) fn builder(trial: &Trial) -> Builder {
    let config = Config::with_environment(&trial.env).unwrap().set("executor", BINARY).unwrap();
    Conversation::builder().config(config).directory(&trial.workspace)
}

pub(crate) async fn start(builder: Builder) -> Conversation {
    let conversation = builder.start().await.unwrap();
    conversation.send(TASK).await.unwrap();
    conversation
}

async fn until_output(updates: &mut Subscription) {
    while !matches!(updates.next().await.unwrap().unwrap(), Update::Delta(Delta::Output { .. })) {}
}

#[tokio::test]
async fn a_message_sent_mid_command_is_recorded_at_once_and_heard_after_the_result() {
    let trial = Trial::new([Answer::shell(HOLD)]);
    let conversation = start(builder(&trial)).await;
    let mut updates = conversation.subscribe();
    let steer = async {
        until_output(&mut updates).await;
        assert_eq!(conversation.run().await.unwrap_err().kind(), ErrorKind::Unavailable);
        let id = conversation.send("Also do this.").await.unwrap();
        assert_eq!(trial.events().last().unwrap()["id"], id);
        trial.write("go", "");
    };
    assert_eq!(tokio::join!(conversation.run(), steer).0.unwrap().answer.as_deref(), Some("done"));
    assert_eq!(trial.provider.results(), ["holding\nreleased\n[exit code 0]\nAlso do this."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_sent_during_the_final_reply_is_still_answered() {
    let (release, released) = mpsc::channel();
    let slow = Answer::with(move |_| released.recv().map(|()| Answer::finish("First.")).unwrap());
    let trial = Trial::new([slow, Answer::say("Second.")]);
    let conversation = start(builder(&trial)).await;
    let run = tokio::spawn({
        let conversation = conversation.clone();
        async move { conversation.run().await }
    });
    trial.provider.wait_for_requests(1);
    conversation.send("One more thing.").await.unwrap();
    release.send(()).unwrap();
    assert_eq!(run.await.unwrap().unwrap().answer.as_deref(), Some("Second."));
    let first = trial.ironhand(&["show", "last", "--request", "1"]).expect(0).stdout;
    assert!(first.as_bytes() == trial.provider.requests()[0].body);
}

#[tokio::test]
async fn a_step_is_one_reply_with_its_actions_and_a_pause_waits_for_one() {
    let trial = Trial::new([
        Answer::shell("touch a").and(Answer::shell("touch b")),
        Answer::shell(HOLD).and(Answer::shell("touch c")),
    ]);
    let conversation = builder(&trial).start().await.unwrap();
    assert_eq!(conversation.run().await.unwrap().status, Status::Idle);
    conversation.send(TASK).await.unwrap();
    let report = conversation.step().await.unwrap();
    assert_eq!((report.status, report.steps, trial.has("b")), (Status::Paused, 1, true));

    let mut updates = conversation.subscribe();
    let pause = async {
        until_output(&mut updates).await;
        conversation.pause();
        trial.write("go", "");
    };
    let report = tokio::join!(conversation.run(), pause).0.unwrap();
    assert_eq!(
        (report.reason, trial.has("c"), trial.provider.requests().len()),
        (Some(StopReason::Requested), true, 2)
    );
    assert_eq!(conversation.step().await.unwrap().status, Status::Finished);
}

#[tokio::test]
async fn an_interrupt_keeps_the_shell_and_so_does_dropping_the_run() {
    let trial = Trial::new([
        Answer::shell(format!("mine=42; {HOLD}")),
        Answer::shell(HOLD),
        Answer::shell("echo $mine"),
    ]);
    let conversation = start(builder(&trial)).await;
    let mut updates = conversation.subscribe();
    let interrupt = async {
        until_output(&mut updates).await;
        conversation.interrupt();
    };
    assert_eq!(tokio::join!(conversation.run(), interrupt).0.unwrap().reason, Some(StopReason::Interrupted));

    let mut updates = conversation.subscribe();
    tokio::select! {
        _ = conversation.run() => panic!("the command ended by itself"),
        () = until_output(&mut updates) => {}
    }
    assert_eq!(conversation.run().await.unwrap().status, Status::Finished);
    assert_eq!(trial.provider.results()[2], "42\n[exit code 0]");
}

#[tokio::test]
async fn a_subscriber_that_never_reads_holds_nothing_up_and_misses_no_event() {
    let trial = Trial::new((0..150).map(|n| Answer::say("Next.").and(Answer::shell(format!("echo {n}")))));
    let conversation = start(builder(&trial)).await;
    let (stalled, from_the_middle) = (conversation.subscribe(), conversation.subscribe_after(300));
    conversation.run().await.unwrap();
    conversation.close().await;

    let last = trial.events().len() as u64;
    for (mut updates, first) in [(stalled, 1), (from_the_middle, 301), (conversation.subscribe_after(0), 1)] {
        let mut ids = Vec::new();
        while let Some(update) = updates.next().await.unwrap() {
            let Update::Event(event) = update else { panic!("a stale delta: {update:?}") };
            ids.push(event.id);
        }
        assert_eq!(ids, (first..=last).collect::<Vec<_>>());
    }
    assert_eq!(conversation.send("Hello?").await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn deltas_add_up_to_their_event() {
    let trial = Trial::new([Answer::say("Several words, in pieces.")]);
    let conversation = start(builder(&trial)).await;
    let mut updates = conversation.subscribe();
    let follow = async {
        let mut pieces = Vec::new();
        loop {
            match updates.next().await.unwrap().unwrap() {
                Update::Delta(Delta::Text { text }) => pieces.push(text),
                Update::Event(event) if matches!(event.kind, EventKind::Reply(_)) => return pieces,
                _ => {}
            }
        }
    };
    let pieces = tokio::join!(follow, conversation.run()).0;
    assert!(pieces.len() > 1 && pieces.concat() == "Several words, in pieces.", "{pieces:?}");
}

#[tokio::test]
async fn a_custom_tool_works_in_the_sandbox_and_its_failures_are_only_results() {
    async fn run(Command { line }: Command, context: Context) -> Result<String, ToolError> {
        assert_ne!(line, "panic");
        let output = context.exec(line).await?;
        context.write_file("out/last", &output.stdout).await?;
        Ok(format!(
            "{}|{}|{}",
            String::from_utf8(output.stdout)?,
            String::from_utf8(output.stderr)?,
            output.exit_code
        ))
    }
    let lines = [
        "echo out; echo err >&2; sleep 300 & exit 3",
        "panic",
        "printf '\\377'",
        "cat key; seq 100000",
        "touch ../escaped",
    ];
    let trial = Trial::new(lines.map(|line| Answer::call("run", json!({"line": line}))));
    trial.write("key", API_KEY);
    let conversation = start(builder(&trial).tool(tool("run", "Runs a line.", run))).await;
    conversation.run().await.unwrap();

    let results = trial.provider.results();
    assert_eq!(results[0], "out\n|err\n|3");
    assert_holds(&results[1], "The tool crashed");
    assert_holds(&results[2], "invalid utf-8");
    assert!(
        results[3].starts_with("<secret:LLM_API_KEY>1\n")
            && results[3].ends_with("100000\n||0")
            && results[3].len() < 65_000
    );
    assert!(trial.has("out/last") && !trial.has("../escaped"));

    drop(conversation);
    tokio::task::spawn_blocking(move || {
        wait_until("the sandbox to end", || trial.processes().is_empty());
        trial.resume(&["Again."]).expect(0).says("No longer on offer: `run`");
    })
    .await
    .unwrap();
}

#[tokio::test]
async fn an_interrupt_ends_a_custom_tool_and_its_command() {
    let trial = Arc::new(Trial::new([Answer::call("run", json!({"line": "sleep 300; true"}))]));
    let run = tool("run", "Runs a line.", async |Command { line }, context: Context| {
        context.progress("starting");
        context.exec(line).await.map(|_| "ended")
    });
    let conversation = start(builder(&trial).tool(run)).await;
    let sleeps = |wanted: bool| {
        let trial = trial.clone();
        tokio::task::spawn_blocking(move || {
            wait_until("sleep", || trial.processes().iter().any(|p| p.starts_with("sleep")) == wanted)
        })
    };
    let interrupt = async {
        sleeps(true).await.unwrap();
        conversation.interrupt();
    };
    assert_eq!(tokio::join!(conversation.run(), interrupt).0.unwrap().reason, Some(StopReason::Interrupted));
    sleeps(false).await.unwrap();
}

#[tokio::test]
async fn mistakes_in_setting_up_are_named() {
    let trial = Trial::new([]);
    let misnamed = tool("my tool", "", async |_: Command, _| Ok(""));
    assert_holds(
        &builder(&trial).tool(misnamed).start().await.unwrap_err().to_string(),
        "`my tool` needs a name",
    );
    let unstructured = tool("bare", "", async |_: String, _| Ok(""));
    assert_holds(&builder(&trial).tool(unstructured).start().await.unwrap_err().to_string(), "as a struct");
    let without_init = builder(&trial).config(Config::with_environment(&trial.env).unwrap());
    assert_holds(&without_init.start().await.unwrap_err().to_string(), "ironhand_sdk::init()");
}

#[tokio::test]
async fn last_passes_over_a_conversation_in_which_nothing_was_said() {
    let trial = Trial::new([]);
    trial.run(&[]).expect(0);
    builder(&trial).start().await.unwrap().close().await;
    assert_holds(&trial.ironhand(&["show", "last"]).expect(0).stdout, TASK);
}
