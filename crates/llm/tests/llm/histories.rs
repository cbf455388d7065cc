//! Any history at all, in every format.

use std::sync::Arc;

use ironhand_events::{Block, Content, Request, ToolCall, Turn};
use ironhand_llm::encode;
use ironhand_testkit::{FORMATS, Provider, check};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{encoded, exchange, image, images, model_of, request};

/// Stands for the author of whichever model is asked.
const OWN: &str = "own";

fn any_raw() -> impl Strategy<Value = Option<Value>> {
    let raws = [
        json!({ "field": "reasoning_content", "signature": "s", "encrypted_content": "e", "thoughtSignature": "t", "id": "i" }),
        json!({ "field": "content", "data": "d", "redactedContent": "r" }),
        json!({ "id": "bare" }),
    ];
    prop::option::weighted(0.8, prop::sample::select(raws.to_vec()))
}

fn any_turn() -> impl Strategy<Value = Turn> {
    let part =
        prop_oneof!["[a ]{0,2}".prop_map(Content::text), "png|lost".prop_map(|name| image(name.as_bytes()))];
    let content = vec(part, 0..3);
    let call = ("|a|a:b|call_1_[01]|c00000100|x{70}", "|run|no such", r#"|\{|\{"a": 1\}"#, any_raw());
    let block = prop_oneof![
        ("[a ]{0,2}", any_raw()).prop_map(|(text, raw)| Block::Text { text, raw }),
        ("|Hmm", any_raw()).prop_map(|(text, raw)| Block::Reasoning { text, raw }),
        call.prop_map(|(id, name, arguments, raw)| {
            let mut call = ToolCall::new(id, name, arguments);
            call.raw = raw;
            Block::ToolCall(call)
        }),
    ];
    let reply = ("own|other", vec(block, 0..4), vec(content.clone(), 0..3))
        .prop_map(|(author, blocks, results)| exchange(&author, blocks, results));
    prop_oneof![1 => content.prop_map(Turn::User), 3 => reply]
}

/// A model keeps to its own rules, so its ids are made short and plain.
fn signed_by(author: &str, turns: &[Turn]) -> Vec<Turn> {
    let mut turns = turns.to_vec();
    for turn in &mut turns {
        let Turn::Model(exchange) = turn else { continue };
        if exchange.author == OWN {
            exchange.author = author.to_owned();
            for block in &mut exchange.blocks {
                if let Block::ToolCall(call) = block {
                    call.id = call.id.replace(':', "_").chars().take(40).collect();
                }
            }
        }
    }
    turns
}

/// All of a body that the next must repeat: not its closing brackets, nor a prompt that stood in for the user.
fn lasting(body: &str) -> &str {
    let open = body.trim_end_matches([']', '}']);
    match open.strip_suffix("\"Continue.\"") {
        Some(before) => before[..before.rfind("\"role\":\"user\"").unwrap()]
            .trim_end_matches("{\"type\":\"message\",")
            .trim_end_matches(['{', ',', '}', ']']),
        None => open,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_history_is_accepted(turns in vec(any_turn(), 0..8), system in "| |Be brief", has_tools: bool, thinks: bool) {
        let provider = Provider::start([]);
        for format in FORMATS {
            let model = model_of(format.name, &provider, json!({ "reasoning_effort": thinks.then_some("low") }));
            let mut request = request(&signed_by(&model.spec().author(), &turns));
            let tools = if has_tools { std::mem::take(&mut request.tools) } else { Arc::default() };
            let body = encode(model.spec(), &Request::new(system.as_str().into(), tools, request.turns), &images()).unwrap();
            prop_assert_eq!(check(format.name, &body), Ok(()), "{}: {}", format.name, String::from_utf8_lossy(&body));
        }
    }

    #[test]
    fn requests_grow_only_at_the_end(turns in vec(any_turn(), 1..8)) {
        let provider = Provider::start([]);
        for format in FORMATS {
            let model = model_of(format.name, &provider, json!({ "cache_markers": 0 }));
            let turns = signed_by(&model.spec().author(), &turns);
            let body = |count: usize| String::from_utf8(encoded(&model, &turns[..count])).unwrap();
            let whole = body(turns.len());
            for earlier in (1..turns.len()).map(body) {
                prop_assert!(whole.starts_with(lasting(&earlier)), "{}:\n{earlier}\n{whole}", format.name);
            }
        }
    }
}
