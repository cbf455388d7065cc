//! Fuzzed exports and folders of OpenHands'. Each is refused, or becomes a conversation that can be read.

use std::fs;

use ironhand_sdk::{Config, Created, Export, History, Result};
use ironhand_testkit::{Answer, fuzz};
use serde_json::json;

use crate::trial::{BINARY, Trial};

/// Returns how many were taken.
fn check(
    trial: &Trial,
    samples: &[String],
    import: impl AsyncFn(&History, &[u8]) -> Result<Created>,
) -> usize {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let config = Config::with_environment(trial.env.clone()).unwrap().set("executor", BINARY).unwrap();
    let (history, mut taken) = (runtime.block_on(History::open(&config)).unwrap(), 0);
    fuzz(samples, 150, |bytes| {
        runtime.block_on(async {
            let Ok(Created { conversation, .. }) = import(&history, bytes).await else { return };
            let events = history.transcript(&conversation).await.unwrap().events;
            assert_eq!(events.last().map(|event| event.id), Some(conversation.last_event));
            let _ = history.request(&conversation, conversation.steps.saturating_add(1)).await;
            let _ = history.diff(&conversation, None).await;
            let _ = history.export(&conversation, Export::Whole, std::io::sink()).await;
            taken += 1;
        });
    });
    taken
}

#[test]
fn a_fuzzed_export_is_refused_or_readable() {
    let trial = Trial::new([Answer::shell("echo é > a").and(Answer::shell("exit 3")), Answer::shell("rm a")]);
    trial.play(&["--tools", "terminal"]);
    trial.ironhand(&["rewind", "last", "--step", "1"]).expect(0);
    let export = trial.ironhand(&["export", "last"]).expect(0).stdout;
    assert!(
        check(&trial, &[export], async |history, bytes| history.import(bytes, &trial.workspace).await) > 10
    );
}

#[test]
fn a_step_that_could_overflow_is_refused_in_every_kind_of_event() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::shell("touch b")]);
    trial.play(&["--tools", "terminal"]);
    trial.ironhand(&["rewind", "last", "--step", "1"]).expect(0);
    let export = trial.ironhand(&["export", "last"]).expect(0).stdout;
    let ending_with = |kind: &str| {
        let mut last = trial.events().pop().unwrap();
        let event = last.as_object_mut().unwrap();
        event.retain(|key, _| ["v", "id", "time"].contains(&key.as_str()));
        (last["parent"], last["id"]) = (last["id"].clone(), (last["id"].as_u64().unwrap() + 1).into());
        format!("{export}{},{kind}}}\n", last.to_string().trim_end_matches('}'))
    };
    let changed = |before: &str| export.replace(&format!("{before}1"), &format!("{before}STEP"));
    let summary = r#""kind":"condensed","how":"summarised","keep_messages":0,"text":"So.""#;
    for file in [
        changed(r#""reply","step":"#),
        changed(r#""action_proposed","step":"#),
        changed(r#""checkpoint","step":"#),
        changed(r#""to":{"step":"#),
        ending_with(r#""kind":"forked","from":"another","step":STEP"#),
        ending_with(r#""kind":"condensed","how":"cleared","through_step":STEP,"keep_bytes":0,"note":"""#),
        ending_with(&format!(r#"{summary},"after_step":STEP,"through_step":1"#)),
        ending_with(&format!(r#"{summary},"after_step":0,"through_step":STEP"#)),
    ] {
        trial.write("../endless", file.replace("STEP", &u64::MAX.to_string()));
        trial.ironhand(&["import", "../endless"]).expect(2).says("no conversation has a step");
    }
}

#[test]
fn a_fuzzed_folder_of_openhands_is_refused_or_readable() {
    let said = json!([{"type": "text", "text": "é"}, {"image_urls": ["data:image/png;base64,iVBORw0KGgo="]}]);
    let call = json!({"name": "terminal", "arguments": "{\"command\": \"ls\"}"});
    let current = [
        json!({"kind": "MessageEvent", "id": "1", "source": "user", "timestamp": "2026-01-02T03:04:05", "llm_message": {"role": "user", "content": said}}),
        json!({"kind": "ActionEvent", "id": "2", "parent_id": "1", "llm_response_id": "r", "tool_call_id": "c", "tool_call": call, "thought": said}),
        json!({"kind": "ObservationEvent", "id": "3", "tool_call_id": "c", "observation": {"content": said, "exit_code": 2}}),
        json!({"kind": "Condensation", "id": "4", "forgotten_event_ids": ["2", "3"], "summary": "So."}),
        json!({"kind": "MessageEvent", "id": "5", "source": "agent", "llm_message": {"role": "assistant", "content": said}}),
    ];
    let old = [
        json!({"id": 0, "source": "user", "action": "message", "args": {"content": "Hello."}}),
        json!({"id": 1, "source": "agent", "action": "run", "args": {"command": "ls"}}),
        json!({"id": 2, "source": "agent", "observation": "run", "cause": 1, "content": "a", "extras": {"metadata": {"exit_code": 1}}}),
        json!({"id": 3, "action": "condensation", "args": {"forgotten_events_start_id": 1, "forgotten_events_end_id": 2, "summary": "So."}}),
        json!({"id": 4, "source": "agent", "action": "finish", "args": {"final_thought": "Done."}}),
    ];
    let (trial, samples) =
        (Trial::new([]), [current, old].map(|events| events.map(|event| event.to_string()).join("\n")));
    let taken = check(&trial, &samples, async |history, bytes| {
        let _ = fs::remove_dir_all(trial.home.join("theirs"));
        for (number, event) in bytes.split(|byte| *byte == b'\n').enumerate() {
            trial.write(trial.home.join(format!("theirs/events/{number}.json")), event);
        }
        history.import_openhands(trial.home.join("theirs"), &trial.workspace).await
    });
    assert!(taken > 50, "{taken}");
}
