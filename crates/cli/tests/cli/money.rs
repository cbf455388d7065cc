//! Tokens, cost, and the limits on money and time.

use ironhand_testkit::{Answer, Tokens};

use crate::condensing::{readings, summarising};
use crate::trial::{Trial, assert_holds};

const PRICES: &str = "[llm]\ninput_price = 10\noutput_price = 100\ncache_read_price = 1";

/// Steps of ten cents each.
fn dimes(steps: usize) -> impl Iterator<Item = Answer> {
    (0..steps).map(|step| Answer::shell(format!("echo {step}")).usage(Tokens::new(2_000, 800)))
}

#[test]
fn cost_is_shown_for_each_call_each_model_and_the_whole() {
    let tokens = Tokens { cache_read: 10_000, reasoning: 300, ..Tokens::new(12_000, 1_000) };
    let trial =
        Trial::new([Answer::shell("true").usage(tokens), Answer::say("One.").usage(Tokens::new(2_000, 0))]);
    trial.configure(PRICES);
    trial.run(&[]).expect(0).says("14.0k tokens in (10.0k cached), 1.0k out · $0.15");
    assert_eq!(trial.events_of("reply")[0]["cost"], 0.13);

    trial.configure("");
    trial.resume(&["More.", "--model", "mystery"]).expect(0).says("cost unknown");
    let bill = trial.ironhand(&["show", "last", "--cost"]).expect(0).stdout;
    let rows: Vec<_> = bill.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[1], "step 1 openai/scripted 12000 10000 0 1000 300 $0.13");
    assert!(rows[3].starts_with("step 3 mystery") && rows[3].ends_with("unknown"), "{bill}");
    assert!(rows.contains(&"2 openai/scripted 14000 10000 0 1000 300 $0.15".into()), "{bill}");
    assert_holds(&bill, "$0.15 and an unknown cost");
}

#[test]
fn the_cost_limit_is_kept_across_runs_until_it_is_raised() {
    let trial = Trial::new(dimes(6));
    trial.configure(PRICES);
    trial.run(&["--max-cost", "0.35"]).expect(3).says("has cost $0.3000").says("limit of $0.35");
    trial.resume(&[]).expect(3);
    assert_eq!(trial.provider.requests().len(), 3);
    trial.resume(&["--max-cost", "0.45"]).expect(3);
    assert_eq!(trial.provider.requests().len(), 4);
    trial.resume(&["--max-cost", "none"]).expect(0);
}

#[test]
fn summaries_count_towards_the_bill() {
    let trial = Trial::with_provider(summarising(readings(9)));
    trial.configure(&format!("condenser = {{ kind = 'llm', max_size = 16 }}\n{PRICES}"));
    trial.run(&["--set", "condenser.max_size=8"]).expect(2).says("must be at least 16");
    let ended = trial.run(&[]).expect(0);
    let cost = |kind| trial.events_of(kind).iter().map(|event| event["cost"].as_f64().unwrap()).sum::<f64>();
    assert!(cost("side_call") > 0.01);
    ended.says(&format!("${:.2}", cost("reply") + cost("side_call")));
}

#[test]
fn a_cost_limit_needs_every_price() {
    let trial = Trial::new([]);
    trial
        .run(&["--max-cost", "1"])
        .expect(2)
        .says("price of openai/scripted is unknown")
        .says("llm.input_price");
    let with_fallback = ["--max-cost", "1", "--model", "openai/gpt-4o", "--set", "fallback=openai/other"];
    trial.run(&with_fallback).expect(2).says("price of openai/other is unknown");
    assert!(trial.provider.requests().is_empty());
}

#[test]
fn a_server_that_counts_nothing_or_too_little_is_noticed() {
    let uncounted = r#"data: {"choices":[{"index":0,"delta":{"content":"Hi."},"finish_reason":"stop"}]}"#;
    let trial = Trial::new([
        Answer::events(format!("{uncounted}\n\ndata: [DONE]\n\n")),
        Answer::say("Hi.").usage(Tokens::new(2_048, 2)),
    ]);
    trial.configure(PRICES);
    trial.run(&[]).expect(0).says("its cost is estimated");
    assert!(trial.events_of("reply")[0]["cost"].as_f64().unwrap() > 0.01);
    trial.resume(&[&"long ".repeat(10_000)]).expect(0).says("may be cutting the conversation short");
}

#[test]
fn the_time_limit_cuts_off_a_command_or_a_model() {
    for slow in [Answer::shell("sleep 600"), Answer::say("Half").stalled()] {
        let trial = Trial::new([slow]);
        trial.run(&["--max-time", "2s"]).expect(3).says("limit of 2s (max_time)");
        trial.resume(&[]).expect(0);
    }
}
