use ironhand_events::{Condensation, Origin, text_of};

use super::*;
use crate::condense::{self, Cause, Condenser, CondenserSettings, Outline, Plan, Summariser};

fn settings(table: Value) -> CondenserSettings {
    serde_json::from_value(table).unwrap()
}

fn work(state: &mut State, bytes: usize) {
    let step = state.totals.last_step + 1;
    act(state, "terminal", json!({"command": format!("cat {step}")}), &"x".repeat(bytes), Some(0));
}

/// Carries out plans until there are none, and returns them.
fn settle(
    state: &mut State,
    condenser: &CondenserSettings,
    room: Option<u64>,
    mut cause: Cause,
) -> Vec<Plan> {
    let (prompts, mut plans) = (prompts(&[]).unwrap(), Vec::new());
    while let Some(plan) = condenser.plan(&Outline::of(state, room, cause)) {
        let change = match plan {
            Plan::Clear { through_step, keep_bytes } => {
                condense::clearing(&prompts, through_step, keep_bytes)
            }
            Plan::Summarise { after_step, through_step } => {
                condense::summary(state, &prompts, (after_step, through_step), "notes", room)
            }
            Plan::Replace { .. } => unreachable!(),
        };
        let change = change.unwrap();
        assert!(condense::makes_progress(state, &change), "{plan:?}");
        apply(state, EventKind::Condensed(change));
        plans.push(plan);
        cause = Cause::Routine;
    }
    plans
}

/// Takes `steps` steps, and returns each plan with the step that it followed.
fn play(
    state: &mut State,
    condenser: &CondenserSettings,
    room: Option<u64>,
    steps: u64,
    bytes: usize,
) -> Vec<(u64, Plan)> {
    let mut plans = Vec::new();
    for step in 1..=steps {
        work(state, bytes);
        plans.extend(settle(state, condenser, room, Cause::Routine).into_iter().map(|plan| (step, plan)));
        assert!(room.is_none_or(|room| Outline::of(state, None, Cause::Routine).tokens <= room));
    }
    plans
}

#[test]
fn old_output_is_cleared_in_batches_and_the_latest_stays() {
    let plans = play(&mut begun(), &CondenserSettings::default(), None, 150, 3_000);
    assert!((4..=7).contains(&plans.len()), "{plans:?}");
    for (step, plan) in plans {
        assert_eq!(plan, Plan::Clear { through_step: step - 20, keep_bytes: 50 });
    }
    assert_eq!(play(&mut begun(), &CondenserSettings::default(), None, 150, 300), []);
}

#[test]
fn a_summary_comes_only_when_clearing_is_not_enough() {
    let mut state = begun();
    let plans = play(&mut state, &CondenserSettings::default(), Some(20_000), 1_000, 3_000);
    let is_summary = |(_, plan): &(u64, Plan)| matches!(plan, Plan::Summarise { .. });
    assert!(plans.iter().position(is_summary).unwrap() > 3 && plans.len() < 100, "{plans:?}");
    let origins: Vec<_> = state.view.entries().iter().map(|entry| entry.origin).collect();
    assert_eq!(origins.iter().filter(|&&origin| origin == Origin::Summary).count(), 1);
    assert_eq!(*state.view.turns()[0], Turn::said("the task"));
}

#[test]
fn the_llm_kind_halves_the_events_and_keeps_the_first() {
    let mut state = begun();
    let plans = play(&mut state, &settings(json!({"kind": "llm"})), None, 61, 3_000);
    let summary = |through_step| Plan::Summarise { after_step: 1, through_step };
    assert_eq!(plans, [(40, summary(23)), (61, summary(44))]);
    assert_eq!(Outline::of(&state, None, Cause::Routine).events(), 39);
    assert_eq!(play(&mut begun(), &settings(json!({"kind": "none", "max_size": 5})), None, 60, 30_000), []);
}

#[test]
fn one_huge_result_is_cut_and_a_huge_task_is_named() {
    let mut state = begun();
    work(&mut state, 60_000);
    let plans = settle(&mut state, &CondenserSettings::default(), Some(4_000), Cause::Overflow);
    assert!(matches!(plans[..], [Plan::Clear { through_step: 1, keep_bytes: 2_000.. }]), "{plans:?}");

    let mut state = State::default();
    say(&mut state, &"task ".repeat(7_000));
    assert_eq!(settle(&mut state, &CondenserSettings::default(), Some(4_000), Cause::Overflow), []);
    assert_eq!(condense::largest_part(&state), "the task, at about 10007 tokens");
}

#[test]
fn what_the_user_said_survives_every_summary() {
    let mut state = begun();
    work(&mut state, 10);
    work(&mut state, 10);
    say(&mut state, "never touch vendor/");
    assert!(play(&mut state, &settings(json!({"kind": "llm"})), None, 200, 10).len() > 5);
    assert!(state.view.turns().iter().any(|turn| **turn == Turn::said("never touch vendor/")));
}

#[test]
fn a_new_turn_begins_where_the_opening_thought_is_lost() {
    let mut state = begun();
    let mut opening = reply(&[("terminal", "{}")], Stop::Complete);
    opening.step = 1;
    opening.blocks.insert(0, Block::Reasoning { text: "hm".into(), raw: Some(json!("signed")) });
    apply(&mut state, EventKind::Reply(opening));
    (0..3).for_each(|_| work(&mut state, 10));
    let begins_anew = |span| {
        let summary = condense::summary(&state, &prompts(&[]).unwrap(), span, "notes", None).unwrap();
        matches!(summary, Condensation::Summarised { then: Some(_), .. })
    };
    assert_eq!([(0, 2), (1, 2), (0, 4)].map(begins_anew), [true, false, false]);
}

#[test]
fn a_summariser_that_overflows_reads_everything_in_pieces() {
    let (mut state, prompts) = (begun(), prompts(&[]).unwrap());
    (0..40).for_each(|_| work(&mut state, 1_000));
    let (mut summariser, mut asked) = (Summariser::new(&state, (0, 40), None, None), Vec::new());
    while let Some(request) = summariser.question(&prompts).unwrap() {
        let text = text_of(&request.turns[0].content().cloned().collect::<Vec<_>>());
        if text.len() > 8_000 {
            assert!(summariser.shrink(None));
        } else {
            assert!(
                text.contains("the task")
                    && (asked.is_empty() || text.contains(&format!("notes {}", asked.len())))
            );
            asked.push(text);
            assert!(summariser.answer(&format!("notes {}", asked.len())));
        }
    }
    assert!(
        (1..=40).all(|step| asked.iter().filter(|text| text.contains(&format!("cat {step}\n"))).count() == 1)
    );
    assert_eq!(summariser.notes(), format!("notes {}", asked.len()));

    let mut hopeless = Summariser::new(&state, (0, 40), None, None);
    assert!(std::iter::repeat_with(|| hopeless.shrink(None)).take(20).any(|can| !can));
}
