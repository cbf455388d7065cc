mod condense;
mod stuck;
mod text_actions;

use std::collections::BTreeMap;

use ironhand_events::{
    Action, ActionResult, Block, Details, Event, EventKind, Outcome, Reply, Stop, ToolCall, ToolSpec,
};
use serde_json::{Value, json};

use super::*;

fn terminal() -> ToolSpec {
    let properties = json!({
        "command": {"type": "string"}, "timeout": {"type": "number"}, "reset": {"type": "boolean"},
        "range": {"type": "array", "items": {"type": "integer"}},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": ["command"]});
    ToolSpec { name: "terminal".into(), description: "Runs {{ things }}.".into(), parameters }
}

fn prompts(replacements: &[(&str, &str)]) -> Result<Prompts, PromptError> {
    let replacements: BTreeMap<_, _> =
        replacements.iter().map(|(file, text)| (file.to_string(), text.to_string())).collect();
    Prompts::new(
        replacements,
        &Surroundings { workspace: "/w/<{{x}}>".into(), ..Default::default() },
        vec![terminal()],
    )
}

fn reply(calls: &[(&str, &str)], stop: Stop) -> Reply {
    Reply::new(
        calls
            .iter()
            .map(|(name, arguments)| Block::ToolCall(ToolCall::new("id", *name, *arguments)))
            .collect(),
        stop,
        None,
    )
}

fn apply(state: &mut State, kind: EventKind) {
    state.apply(&Event::new(state.head.unwrap_or(0) + 1, state.head, jiff::Timestamp::UNIX_EPOCH, kind));
}

fn decide(state: &State) -> Next {
    next(state, &prompts(&[]).unwrap(), &StuckSettings::default()).unwrap()
}

fn say(state: &mut State, text: &str) {
    apply(state, EventKind::UserMessage { content: vec![Content::text(text)], key: None });
    apply(state, EventKind::MessageDelivered { message: state.head.unwrap(), context: Vec::new() });
}

fn begun() -> State {
    let mut state = State::default();
    apply(&mut state, EventKind::Setup(prompts(&[]).unwrap().setup().clone()));
    say(&mut state, "the task");
    state
}

/// One step with one call, under words that differ every time.
fn act(state: &mut State, tool: &str, arguments: Value, output: &str, exit_code: Option<i32>) {
    let mut reply = reply(&[(tool, &arguments.to_string())], Stop::Complete);
    reply.step = state.totals.last_step + 1;
    reply.blocks.insert(0, Block::text(format!("Try number {}.", reply.step)));
    let action = Action::new(reply.step, 0, tool, arguments);
    apply(state, EventKind::Reply(reply));
    apply(state, EventKind::ActionProposed(action));
    let mut result = ActionResult::new(state.head.unwrap(), Outcome::Done, vec![Content::text(output)]);
    result.details = Some(Details::Command { exit_code, status: String::new() });
    apply(state, EventKind::ActionResult(result));
}

#[track_caller]
fn check(name: &str, arguments: &str, expected: Result<Value, &str>) {
    let action = actions(&reply(&[(name, arguments)], Stop::Complete), &[terminal()]).remove(0);
    match (action.invalid, expected) {
        (None, Ok(arguments)) => {
            assert_eq!((action.tool.as_str(), action.arguments), ("terminal", arguments))
        }
        (Some(why), Err(part)) => assert!(why.contains(part), "{why}"),
        mismatch => panic!("{mismatch:?}"),
    }
}

#[test]
fn arguments_are_converted_by_schema() {
    check(
        "terminal",
        r#"{"timeout":"10","reset":"True","range":"[1,\"20\", 3.0]"}"#,
        Ok(json!({"timeout": 10, "reset": true, "range": [1, 20, 3]})),
    );
    check(
        "terminal",
        r#"{"command":"[1]","timeout":null,"extra":"2"}"#,
        Ok(json!({"command": "[1]", "extra": "2"})),
    );
    check("terminal", r#"{"command":42,"timeout":"soon"}"#, Ok(json!({"command": "42", "timeout": "soon"})));
    check("terminal", r#""{\"command\":\"ls\"}""#, Ok(json!({"command": "ls"})));
    check("execute_bash", "", Ok(json!({})));
}

#[test]
fn calls_that_cannot_run_say_why() {
    check("terminal", r#"{"command":"ls"#, Err("not valid JSON"));
    check("terminal", "[1]", Err("must be a JSON object"));
    check("str_replace_editor", "{}", Err("no tool named `str_replace_editor`. The tools are: terminal."));
}

#[test]
fn the_call_that_met_the_output_limit_never_runs() {
    let cut = reply(
        &[("terminal", r#"{"command":"ls"}"#), ("terminal", r#"{"command":"rm -r /tmp"}"#)],
        Stop::OutputLimit,
    );
    let invalid: Vec<_> =
        actions(&cut, &[terminal()]).iter().map(|action| action.invalid.is_some()).collect();
    assert_eq!(invalid, [false, true]);
}

#[test]
fn useless_replies_are_nudged_three_times() {
    let mut state = State::default();
    assert_eq!(decide(&state), Next::Wait);
    apply(&mut state, EventKind::UserMessage { content: vec![Content::text("task")], key: None });
    apply(&mut state, EventKind::MessageDelivered { message: 1, context: Vec::new() });
    for (stop, part) in
        [(Stop::Complete, "no text"), (Stop::OutputLimit, "cut off"), (Stop::Complete, "no text")]
    {
        assert_eq!(decide(&state), Next::Ask);
        apply(
            &mut state,
            EventKind::Reply(Reply::new(vec![Block::Reasoning { text: "hm".into(), raw: None }], stop, None)),
        );
        let Next::Nudge(text) = decide(&state) else { panic!("no nudge") };
        assert!(text.contains(part));
        apply(&mut state, EventKind::Nudge { text });
    }
    apply(&mut state, EventKind::Reply(reply(&[], Stop::Complete)));
    assert_eq!(decide(&state), Next::GiveUp("The model's last 4 replies were empty.".into()));
}

#[test]
fn after_a_crash_only_an_untouched_batch_in_a_whole_log_may_run() {
    let mut state = State::default();
    (0..2).for_each(|index| {
        apply(&mut state, EventKind::ActionProposed(Action::new(1, index, "terminal", json!({}))))
    });
    let outcomes = |state: &State, damaged| {
        recover(state, damaged).iter().map(|result| result.outcome).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(&state, false), []);
    assert_eq!(outcomes(&state, true), [Outcome::Interrupted; 2]);
    apply(&mut state, EventKind::ActionStarted { action: 1 });
    assert_eq!(outcomes(&state, false), [Outcome::Interrupted, Outcome::Skipped]);
}

#[test]
fn users_can_replace_or_extend_any_prompt() {
    let built_in = prompts(&[]).unwrap().setup().system_prompt.clone();
    assert!(built_in.contains("/w/<{{x}}>") && built_in.contains("reply in plain text"));
    let replaced = prompts(&[
        ("system.md", "{{ default }}\nUse {{ tools[0] }}."),
        ("tools/terminal.md", "{{ default }} Careful."),
    ]);
    let setup = replaced.unwrap().setup().clone();
    assert_eq!(*setup.system_prompt, format!("{built_in}\nUse terminal."));
    assert_eq!(setup.tools[0].description, "Runs {{ things }}. Careful.");
    let error = prompts(&[("system.md", "\n{{ wrokspace }}")]).unwrap_err().to_string();
    assert!(error.contains("system.md:2") && error.contains("undefined"), "{error}");
    let error = prompts(&[("summary.md", "{{ digest }}")]).unwrap_err().to_string();
    assert!(error.contains("summary.md:1") && error.contains("summary, through_step"), "{error}");
}
