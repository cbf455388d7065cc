use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::{Block, Condensation, ToolCall, UnreadableEvent, Usage};

#[derive(Default)]
struct Log {
    events: Vec<Event>,
    steps: u64,
}

impl Log {
    fn push(&mut self, kind: EventKind) -> EventId {
        let id = self.events.len() as u64 + 1;
        self.events.push(Event::new(id, self.events.last().map(|e| e.id), Timestamp::UNIX_EPOCH, kind));
        id
    }

    fn queue(&mut self, text: &str) -> EventId {
        self.push(EventKind::UserMessage { content: vec![Content::text(text)], key: None })
    }

    fn say(&mut self, text: &str) {
        let message = self.queue(text);
        self.push(EventKind::MessageDelivered { message, context: Vec::new() });
    }

    /// A reply with `calls` calls, which all share one id. Returns the actions.
    fn reply(&mut self, text: &str, calls: usize) -> Vec<EventId> {
        self.steps += 1;
        let mut blocks =
            vec![Block::Reasoning { text: "hm".into(), raw: Some(json!("sig")) }, Block::text(text)];
        blocks.extend((0..calls).map(|_| Block::ToolCall(ToolCall::new("same", "terminal", "{}"))));
        let mut reply = Reply::new(blocks, Stop::Complete, Some(Usage::new(10, 1)));
        reply.step = self.steps;
        self.push(EventKind::Reply(reply));
        let step = self.steps;
        (0..calls)
            .map(|i| self.push(EventKind::ActionProposed(Action::new(step, i, "terminal", json!({})))))
            .collect()
    }

    fn close(&mut self, action: EventId, text: &str) {
        self.push(EventKind::ActionStarted { action });
        self.push(EventKind::ActionResult(ActionResult::new(
            action,
            Outcome::Done,
            vec![Content::text(text)],
        )));
    }

    fn state(&self) -> State {
        State::of(&self.events)
    }
}

#[derive(Debug, Clone)]
enum Move {
    Say(String),
    Step { text: String, calls: usize, message_meanwhile: bool },
    Nudge,
    Remember(u8),
}

fn logs() -> impl Strategy<Value = Log> {
    let one = prop_oneof![
        ".{0,8}".prop_map(Move::Say),
        (".{0,8}", 0..4usize, any::<bool>()).prop_map(|(text, calls, message_meanwhile)| Move::Step {
            text,
            calls,
            message_meanwhile
        }),
        Just(Move::Nudge),
        any::<u8>().prop_map(Move::Remember),
    ];
    prop::collection::vec(one, 1..20).prop_map(|moves| {
        let mut log = Log::default();
        for next in moves {
            match next {
                Move::Say(text) => log.say(&text),
                Move::Step { text, calls, message_meanwhile } => {
                    let queued = message_meanwhile.then(|| log.queue("meanwhile"));
                    for (index, action) in log.reply(&text, calls).into_iter().enumerate().rev() {
                        log.close(action, &format!("{}.{index}", log.steps));
                    }
                    queued.map(|message| {
                        log.push(EventKind::MessageDelivered { message, context: Vec::new() })
                    });
                }
                Move::Nudge => _ = log.push(EventKind::Nudge { text: "go on".into() }),
                Move::Remember(n) => {
                    _ = log.push(EventKind::ToolState { key: (n % 3).to_string(), value: json!(n) })
                }
            }
        }
        log
    })
}

impl std::fmt::Debug for Log {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.events.fmt(f)
    }
}

fn assert_results_sit_with_their_calls(state: &State, all_present: bool) {
    for turn in &state.view.turns() {
        let Turn::Model(exchange) = &**turn else { continue };
        for (index, (_, result)) in exchange.calls().enumerate() {
            match result {
                Some(result) => {
                    assert_eq!(result.content, [Content::text(format!("{}.{index}", exchange.step))])
                }
                None => assert!(!all_present),
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn reopening_anywhere_gives_the_live_state(log in logs(), cut in any::<prop::sample::Index>()) {
        let stored: Vec<_> =
            log.events.iter().map(|e| Event::decode(&serde_json::to_vec(e).unwrap()).unwrap()).collect();
        let cut = cut.index(stored.len());
        let mut state = State::of(&stored[..cut]);
        stored[cut..].iter().for_each(|event| state.apply(event));
        prop_assert_eq!(&state, &log.state());
        prop_assert!(state.open_actions.is_empty() && state.queued.is_empty());
        assert_results_sit_with_their_calls(&state, true);
    }

    #[test]
    fn the_view_grows_only_at_its_end(log in logs()) {
        let (mut state, mut asked) = (State::default(), Vec::new());
        for event in &log.events {
            if matches!(event.kind, EventKind::Reply(_)) {
                prop_assert!(state.view.turns().starts_with(&asked));
                asked = state.view.turns();
            }
            state.apply(event);
        }
    }

    #[test]
    fn a_lost_event_costs_at_most_one_turn(mut log in logs(), lost in any::<prop::sample::Index>()) {
        let whole = log.state();
        log.events.remove(lost.index(log.events.len()));
        let state = log.state();
        prop_assert!(state.view.entries().len() + 1 >= whole.view.entries().len());
        assert_results_sit_with_their_calls(&state, false);
    }

    #[test]
    fn a_branch_forgets_its_siblings_but_not_their_cost(mut log in logs(), fork in any::<prop::sample::Index>()) {
        let fork = fork.index(log.events.len());
        let (before, whole) = (State::of(&log.events[..=fork]), log.state());
        let id = log.push(EventKind::Retry { attempt: 1, wait_ms: 0, error: String::new() });
        log.events.last_mut().unwrap().parent = before.head;
        let expected = State { head: Some(id), totals: whole.totals, ..before };
        prop_assert_eq!(log.state(), expected);
    }
}

#[test]
fn plain_text_is_an_answer_until_the_user_speaks_again() {
    let mut log = Log::default();
    log.say("task");
    log.reply(" \n", 0);
    assert_eq!(log.state().answer, None);
    log.reply("done", 0);
    assert_eq!(log.state().answer.as_deref(), Some("done"));
    log.say("one more thing");
    assert_eq!(log.state().answer, None);
}

#[test]
fn dropped_reasoning_stays_out_while_later_reasoning_is_kept() {
    let mut log = Log::default();
    log.reply("one", 0);
    log.push(EventKind::ReasoningDropped);
    log.reply("two", 0);
    let blocks = |turn: &Arc<Turn>| match &**turn {
        Turn::Model(exchange) => exchange.blocks.len(),
        Turn::User(_) => 0,
    };
    assert_eq!(log.state().view.turns().iter().map(blocks).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn unreadable_records_say_why() {
    let decode = |record: &str| Event::decode(record.as_bytes()).unwrap_err();
    let head = r#""id":2,"parent":1,"time":"2026-01-01T00:00:00Z""#;
    assert!(
        matches!(decode(&format!(r#"{{"v":1,{head},"kind":"dance"}}"#)), UnreadableEvent::UnknownKind(k) if k == "dance")
    );
    assert!(matches!(
        decode(&format!(r#"{{"v":9,{head},"kind":"nudge","text":""}}"#)),
        UnreadableEvent::NewerFormat(9)
    ));
    assert!(matches!(decode(&format!(r#"{{"v":1,{head},"kind":"nudge"}}"#)), UnreadableEvent::Damaged(_)));
    assert!(matches!(decode("\0\0\0\0"), UnreadableEvent::Damaged(_)));
}

fn transcript(state: &State) -> String {
    state.view.entries().iter().map(|entry| entry.transcript(usize::MAX)).collect()
}

#[test]
fn a_later_clearing_leaves_what_an_earlier_one_cleared_as_it_is() {
    let mut log = Log::default();
    log.say("task");
    for output in ["é".repeat(500), "short".into(), "b".repeat(1000), "c".repeat(1000)] {
        let action = log.reply("", 1)[0];
        log.close(action, &output);
    }
    let clear = |step| EventKind::Condensed(Condensation::cleared(step, 6, "[see {step}]".into()));
    log.push(clear(2));
    let first = log.state().view.turns();
    log.push(clear(3));
    let state = log.state();
    assert_eq!(state.view.turns()[..3], first[..3]);
    let results: Vec<_> = state
        .view
        .entries()
        .iter()
        .flat_map(|entry| entry.results())
        .map(|r| crate::text_of(&r.content))
        .collect();
    assert_eq!(results, ["[see 1]\nééé", "short", "[see 3]\nbbbbbb", &"c".repeat(1000)]);
    assert_eq!(
        State::whole_view(&log.events).entries()[1].results().next().unwrap().content,
        [Content::text("é".repeat(500))]
    );
}

#[test]
fn a_summary_keeps_the_task_and_the_latest_messages() {
    let mut log = Log::default();
    for message in ["task", "old", "recent", "newest"] {
        log.say(message);
        log.reply(&format!("about {message}"), 0);
    }
    log.push(EventKind::Condensed(Condensation::summarised((0, 3), 1, "gist".into(), None)));
    assert_eq!(
        transcript(&log.state()),
        "[the user]\ntask\n[the user]\nrecent\n[earlier summary]\ngist\n[the user]\nnewest\n[step 4]\nabout newest\n"
    );
}
