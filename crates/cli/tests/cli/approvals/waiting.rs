//! Runs that wait in place for an answer.

use std::time::Duration;

use ironhand_sdk::events::{Approval, Decision, EventId, EventKind, Status, StopReason};
use ironhand_sdk::{Builder, Conversation, ErrorKind, Subscription, Update};
use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use crate::delegation::{task, team};
use crate::sdk::{builder, start};
use crate::trial::{TASK, Trial, assert_holds};

fn asking(trial: &Trial, allowed: &str) -> Builder {
    trial.configure(&format!("confirm = 'always'\napprovals.allow = [{allowed}]"));
    builder(trial).wait_for_approvals()
}

async fn next_question(updates: &mut Subscription) -> (EventId, Approval) {
    loop {
        if let Update::Event(event) = updates.next().await.unwrap().unwrap()
            && let EventKind::ApprovalRequested(approval) = &event.kind
        {
            return (event.id, approval.clone());
        }
    }
}

/// Runs to the end, while `answer` deals with the questions.
async fn run(
    conversation: &Conversation,
    answer: impl AsyncFnOnce(&mut Subscription),
) -> ironhand_sdk::Report {
    let mut updates = conversation.subscribe();
    tokio::join!(conversation.run(), answer(&mut updates)).0.unwrap()
}

#[tokio::test]
async fn always_is_remembered_for_the_project() {
    let mut trial = Trial::new([Answer::shell("mkdir -p a"), Answer::shell("mkdir -p a && mkdir -p a")]);
    let conversation = start(asking(&trial, "")).await;
    let report = run(&conversation, async |updates| {
        let (id, approval) = next_question(updates).await;
        assert_eq!(conversation.pending_approvals(), [(id, approval)]);
        conversation.decide(id, Decision::ApproveAlways).await.unwrap();
        assert_eq!(conversation.decide(id, Decision::Approve).await.unwrap_err().kind(), ErrorKind::NotFound);
    });
    assert_eq!(report.await.status, Status::Finished);
    conversation.close().await;

    for (directory, exit) in [(".", 0), ("a", 3)] {
        trial.provider = Provider::start([Answer::shell("mkdir -p a")]);
        trial.set_env("LLM_BASE_URL", trial.provider.url());
        trial.run(&["-C", directory]).expect(exit);
    }
}

#[tokio::test]
async fn the_wait_for_an_answer_is_not_on_a_cells_clock() {
    let code = "terminal(command='touch a')\nterminal(command='touch b')\nprint('through')";
    let warm = Answer::call("python", json!({"code": "1"}));
    let trial = Trial::new([warm, Answer::call("python", json!({"code": code, "timeout": 3}))]);
    let conversation = start(asking(&trial, "'python'")).await;
    run(&conversation, async |updates| {
        for wait in [3200, 0] {
            let (id, _) = next_question(updates).await;
            tokio::time::sleep(Duration::from_millis(wait)).await;
            conversation.decide(id, Decision::Approve).await.unwrap();
        }
    })
    .await;
    assert_eq!(trial.provider.results()[1], "through");
}

#[tokio::test]
async fn an_interrupt_withdraws_the_question() {
    let trial = Trial::new([Answer::shell("touch a")]);
    let conversation = start(asking(&trial, "")).await;
    let report = run(&conversation, async |updates| {
        next_question(updates).await;
        while conversation.status() != Status::WaitingForConfirmation {
            updates.next().await.unwrap();
        }
        conversation.interrupt();
    });
    assert_eq!(report.await.reason, Some(StopReason::Interrupted));
    assert_eq!(trial.events_of("approval_decided")[0]["decision"]["answer"], "withdrawn");
    assert_eq!(conversation.run().await.unwrap().status, Status::Finished);
    assert!(conversation.pending_approvals().is_empty() && !trial.has("a"));
}

#[tokio::test]
async fn delegates_ask_at_once_and_each_gets_its_own_answer() {
    let trial = team([
        (TASK, vec![task("One").and(task("Two"))]),
        ("One", vec![Answer::shell("touch one")]),
        ("Two", vec![Answer::shell("touch two")]),
    ]);
    let conversation = start(asking(&trial, "'task'")).await;
    let report = run(&conversation, async |updates| {
        for (id, approval) in [next_question(updates).await, next_question(updates).await] {
            let is_one = format!("{:?}", approval.subject).contains("touch one");
            let decision =
                if is_one { Decision::Approve } else { Decision::Reject { reason: Some("Not two.".into()) } };
            assert!(approval.delegate.is_some());
            conversation.decide(id, decision).await.unwrap();
        }
    });
    assert_holds(&report.await.answer.unwrap(), "saying: Not two.");
    assert!(trial.has("one") && !trial.has("two"));
}
