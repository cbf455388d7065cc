//! The SDK, the command line and the terminal interface, on a server's conversations.

use ironhand_sdk::events::{Decision, Delta, EventKind, Status, StopReason};
use ironhand_sdk::{Config, Conversation, ErrorKind, Export, Fork, History, Rewind, Update, tool};
use ironhand_testkit::Answer;
use rustix::process::Signal;
use serde_json::json;

use super::HOLD;
use super::served::Served;
use crate::trial::{BINARY, TASK, Trial, assert_holds, wait_until};
use crate::tui::pane::Pane;

/// It has no model and no key.
fn reaching(trial: &Trial, server: &Served) -> Config {
    let config =
        Config::with_environment([("HOME", trial.scratch.path().join("client").display().to_string())]);
    config.unwrap().on_server(&server.url, &server.token).unwrap()
}

fn script() -> Trial {
    Trial::new([
        Answer::shell("echo one > a.txt"),
        Answer::shell("echo two >> a.txt"),
        Answer::shell("rm a.txt"),
        Answer::say("Done."),
    ])
}

/// The same program, for a conversation of either kind.
async fn drive(trial: &Trial, config: Config) {
    let config = config.set("confirm", "always").unwrap();
    let builder = Conversation::builder().config(config.clone()).directory(&trial.workspace);
    let conversation = builder.clone().start().await.unwrap();
    let mut updates = conversation.subscribe();
    conversation.send(TASK).await.unwrap();
    assert_eq!(conversation.run().await.unwrap().status, Status::WaitingForConfirmation);
    let [(question, _)] = conversation.pending_approvals()[..] else { panic!() };
    conversation.decide(question, Decision::Approve).await.unwrap();
    assert_eq!(
        conversation.decide(question + 99, Decision::Approve).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(conversation.step().await.unwrap().steps, 1);
    conversation.rename("Mine").await.unwrap();
    conversation.close().await;
    let mut seen = Vec::new();
    while let Some(update) = updates.next().await.unwrap() {
        seen.extend(if let Update::Event(event) = update { Some(event.id) } else { None });
    }
    assert_eq!(seen, Vec::from_iter(1..=conversation.glance().last_event));

    let conversation = builder.wait_for_approvals().resume("last").await.unwrap();
    let mut updates = conversation.subscribe_after(0);
    let answer = async {
        while let Some(update) = updates.next().await.unwrap() {
            let Update::Event(event) = update else { continue };
            if let EventKind::ApprovalRequested(_) = &event.kind
                && event.id > question
            {
                let decision = if trial.provider.requests().len() < 3 {
                    Decision::Approve
                } else {
                    Decision::Reject { reason: None }
                };
                conversation.decide(event.id, decision).await.unwrap();
            }
        }
    };
    let report = tokio::select! {
        report = conversation.run() => report.unwrap(),
        () = answer => panic!("the subscription ended"),
    };
    assert_eq!((report.answer.as_deref(), report.steps, report.spent.calls), (Some("Done."), 2, 2));
    assert_eq!((conversation.status(), conversation.spent().calls), (Status::Finished, 4));
    assert_eq!(conversation.survey().await.unwrap().files, ["a.txt"]);

    assert_eq!(conversation.rewind(Rewind::to_step(1)).await.unwrap().files_changed, 1);
    assert_eq!((trial.read("a.txt"), conversation.status()), ("one\n".into(), Status::Paused));
    conversation.switch_model("openai/other").await.unwrap();
    conversation.set_planning(true).await.unwrap();
    assert!(conversation.model().name == "openai/other" && conversation.is_planning());
    conversation.close().await;

    let (history, mut export) = (History::open(&config).await.unwrap(), Vec::new());
    let summary = history.find(&conversation.id()[..8], ".").await.unwrap();
    assert_eq!((&*summary.title, summary.steps), ("Mine", 4));
    assert_holds(&String::from_utf8(history.diff(&summary, Some(2)).await.unwrap().bytes).unwrap(), "+two");
    history.export(&summary, Export::WithoutFiles, &mut export).await.unwrap();
    assert_eq!(
        export.split(|&byte| byte == b'\n').count() - 1,
        history.transcript(&summary).await.unwrap().events.len()
    );
    let fork = history.fork(&summary, Fork::at_step(2)).await.unwrap().conversation;
    assert_eq!(trial.read(fork.directory.join("a.txt")), "one\ntwo\n");
    history.delete(&summary).await.unwrap();
    assert_eq!(history.list().await.unwrap(), [fork]);
}

#[tokio::test]
async fn one_program_drives_a_local_conversation() {
    let trial = script();
    drive(&trial, Config::with_environment(&trial.env).unwrap().set("executor", BINARY).unwrap()).await;
}

#[tokio::test]
async fn and_the_same_drives_a_remote_one() {
    let trial = script();
    drive(&trial, reaching(&trial, &Served::start(&trial, &[]))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_followed_across_a_kill_of_the_server() {
    let trial = Trial::new([Answer::shell(HOLD), Answer::shell("echo last; sleep 600")]);
    let mut server = Served::start(&trial, &[]);
    let conversation = Conversation::builder().config(reaching(&trial, &server)).start().await.unwrap();
    let (mut updates, running, mut seen) = (conversation.subscribe(), conversation.clone(), Vec::new());
    conversation.send(TASK).await.unwrap();
    let run = tokio::spawn(async move { running.run().await });
    wait_until("the command", || trial.has("holding"));
    server.stop(Signal::KILL);
    server.start_again();
    trial.provider.wait_for_requests(2);
    wait_until("the next command", || trial.processes().iter().any(|line| line.starts_with("sleep 600")));

    conversation.interrupt();
    assert_eq!(run.await.unwrap().unwrap().reason, Some(StopReason::Interrupted));
    conversation.close().await;
    while let Some(update) = updates.next().await.unwrap() {
        match update {
            Update::Event(event) => seen.push(serde_json::to_value(event).unwrap()),
            update => assert!(matches!(update, Update::Delta(Delta::Output { .. })), "{update:?}"),
        }
    }
    assert_eq!(seen, trial.events());
}

#[tokio::test]
async fn what_cannot_go_to_a_server_is_refused_by_name() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    let (config, builder) = (reaching(&trial, &server), Conversation::builder());
    let custom = tool("mine", "", async |_: serde_json::Map<_, _>, _| Ok("a"));
    for (builder, kind, says) in [
        (builder.clone().config(config.clone()).tool(custom), ErrorKind::Config, "a custom tool cannot"),
        (
            builder.clone().config(config.clone().set("workspace", "local").unwrap()),
            ErrorKind::Forbidden,
            "`workspace`",
        ),
        (
            builder.config(config.on_server(&server.url, "wrong").unwrap()),
            ErrorKind::Forbidden,
            "not the server's token",
        ),
    ] {
        let error = builder.start().await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(says), "{error}");
    }
}

#[test]
fn the_command_line_works_on_a_server() {
    let trial = Trial::new([Answer::shell("echo made | tee a.txt"), Answer::say("It is made.")]);
    let mut server = Served::start(&trial, &[]);
    let url = server.url.clone();
    let there = |arguments: &[&str]| trial.ironhand(&[arguments, &["--server", &url]].concat());
    there(&["run", TASK, "--max-steps", "1"]).expect(3).says("  made").says(&format!("--server {url}"));
    assert_eq!(there(&["run", "--resume", "last"]).expect(0).stdout, "It is made.\n");
    assert_holds(&there(&["diff", "last"]).expect(0).stdout, "+made");
    there(&["rewind", "last", "--step", "0"]).expect(0);
    assert!(
        !trial.has("a.txt")
            && there(&["list"]).stdout.contains(TASK)
            && there(&["show", "last"]).stdout.contains("It is made.")
    );
    there(&["secret", "list"]).expect(2).says("takes no --server");
    server.stop(Signal::TERM);
    there(&["list"]).expect(1).says("Is `ironhand serve` running there?");
}

#[test]
#[ignore = "needs tmux"]
fn the_interface_attaches_to_a_run_and_leaves_it_running() {
    let trial = Trial::new([Answer::shell(HOLD), Answer::shell("touch asked"), Answer::say("All over.")]);
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({"message": TASK}));
    wait_until("the command", || trial.has("holding"));
    let attach = || Pane::start(&trial, &format!("--server {} --last", server.url));

    let pane = attach();
    assert_holds(&pane.shows("› Type to steer"), "touch holding");
    pane.enter("And then this.");
    pane.shows("Queued: And then this.");
    pane.enter("/quit");
    assert_holds(&pane.is_back_at_the_shell(), "still running");
    assert_eq!(server.get(&at)["activity"], "running");

    let pane = attach();
    pane.shows("› Type to steer");
    server.ok("PATCH", &at, json!({"settings": {"confirm": "always"}}));
    trial.write("go", "");
    pane.shows("❯ y  Yes");
    pane.enter("y");
    pane.rests_on("All over.");
    assert!(trial.has("asked") && trial.provider.results()[0].contains("And then this."));
}
