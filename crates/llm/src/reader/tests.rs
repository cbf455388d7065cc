use std::sync::Mutex;

use ironhand_events::{Block, Delta, Stop, ToolCall, Usage};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::format::{Chat, Converse, Messages, Ollama};

/// The reply, and the text and reasoning that were streamed on the way.
fn read<'a>(
    format: &dyn Format,
    chunks: impl Iterator<Item = &'a [u8]>,
) -> Result<(Reply, [String; 2]), Fault> {
    let streamed = Mutex::new([String::new(), String::new()]);
    let on_delta = |delta| match delta {
        Delta::Text { text } => streamed.lock().unwrap()[0] += &text,
        Delta::Reasoning { text } => streamed.lock().unwrap()[1] += &text,
        other => panic!("a model sent {other:?}"),
    };
    let mut reader = Reader::new(format);
    for chunk in chunks {
        reader.push(chunk, &on_delta)?;
    }
    Ok((reader.finish(&on_delta)?, streamed.into_inner().unwrap()))
}

/// The events of a reply that reasons, speaks and calls, each of which says `words`.
fn sample(is_chat: bool, words: &[String]) -> (&'static dyn Format, Vec<String>, Reply) {
    let all = words.concat();
    let each = |event: &dyn Fn(&String) -> Value| words.iter().map(event).collect::<Vec<_>>();
    let reply = |raw| {
        let call = Block::ToolCall(ToolCall::new("a", "run", &all));
        let blocks = vec![Block::Reasoning { text: all.clone(), raw: Some(raw) }, Block::text(&all), call];
        Reply::new(blocks, Stop::Complete, Some(Usage::new(7, 3)))
    };
    if is_chat {
        let chunk = |delta| json!({ "choices": [{ "delta": delta }] });
        let events = [
            each(&|word| chunk(json!({ "reasoning": word }))),
            each(&|word| chunk(json!({ "content": word }))),
            vec![chunk(json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "run" } }] }))],
            each(&|word| chunk(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": word } }] }))),
            vec![json!({
                "choices": [{ "finish_reason": "tool_calls" }],
                "usage": { "prompt_tokens": 7, "completion_tokens": 3 },
            })],
        ];
        let events = events.iter().flatten().map(Value::to_string).chain(["[DONE]".to_owned()]);
        return (&Chat, events.collect(), reply(json!({ "field": "reasoning" })));
    }
    let start =
        |index, block| vec![json!({ "type": "content_block_start", "index": index, "content_block": block })];
    let delta = |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let events = [
        vec![json!({ "type": "message_start", "message": { "usage": { "input_tokens": 7 } } })],
        start(0, json!({ "type": "thinking" })),
        each(&|word| delta(0, json!({ "type": "thinking_delta", "thinking": word }))),
        vec![delta(0, json!({ "type": "signature_delta", "signature": "s" }))],
        start(1, json!({ "type": "text" })),
        each(&|word| delta(1, json!({ "type": "text_delta", "text": word }))),
        start(2, json!({ "type": "tool_use", "id": "a", "name": "run", "input": {} })),
        each(&|word| delta(2, json!({ "type": "input_json_delta", "partial_json": word }))),
        vec![json!({
            "type": "message_delta",
            "delta": { "stop_reason": "tool_use" },
            "usage": { "output_tokens": 3 },
        })],
        vec![json!({ "type": "message_stop" })],
    ];
    (&Messages, events.iter().flatten().map(Value::to_string).collect(), reply(json!({ "signature": "s" })))
}

fn words() -> impl Strategy<Value = Vec<String>> {
    vec("[a-c \"\\\\\n\r:é→🦀\u{2028}]{1,6}", 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_of_a_stream_gives_the_same_reply(
        is_chat: bool,
        words in words(),
        end in "\n|\r\n|\r",
        space in " ?",
        bom in "\u{feff}?",
        sizes in vec(1..24_usize, 1..8),
    ) {
        let (format, events, expected) = sample(is_chat, &words);
        // A break inside an event makes a line end that is counted twice show.
        let frame = |event: &String| event.replacen('{', &format!("{{{end}data:"), 1);
        let framed = events.iter().map(|event| format!("data:{space}{}{end}: note{end}{end}", frame(event)));
        let stream = bom + &framed.collect::<String>();
        let mut rest = stream.as_bytes();
        let chunks = sizes.iter().cycle().map_while(|&size| {
            rest.split_off(..size.min(rest.len())).filter(|chunk| !chunk.is_empty())
        });
        prop_assert_eq!(read(format, chunks), Ok((expected, [words.concat(), words.concat()])));
    }

    #[test]
    fn a_stream_cut_before_the_model_stops_is_an_error(
        is_chat: bool,
        words in words(),
        cut: prop::sample::Index,
    ) {
        let (format, events, _) = sample(is_chat, &words);
        let framed: String =
            events[..events.len() - 1].iter().map(|event| format!("data: {event}\n\n")).collect();
        let kept = &framed.as_bytes()[..cut.index(framed.trim_end().len())];
        prop_assert_eq!(read(format, [kept].into_iter()).unwrap_err().kind, ErrorKind::BrokenStream);
    }
}

#[test]
fn lines_and_frames_may_be_split_or_cut_anywhere() {
    let frame = |kind, payload| ironhand_testkit::aws_frame("event", kind, &payload);
    let frames = [
        frame("contentBlockDelta", json!({ "contentBlockIndex": 0, "delta": { "text": "é\n🦀" } })),
        frame("messageStop", json!({ "stopReason": "end_turn" })),
    ];
    let lines = "{\"message\":{\"content\":\"é\\n🦀\"},\"done\":false}\r\n\n{\"done\":true}";
    let formats: [(&dyn Format, _); 2] = [(&Converse, frames.concat()), (&Ollama, lines.into())];
    for (format, stream) in formats {
        for size in 1..stream.len() {
            assert_eq!(read(format, stream.chunks(size)).unwrap().0.blocks, [Block::text("é\n🦀")]);
            assert_eq!(read(format, stream.chunks(size).take(1)).unwrap_err().kind, ErrorKind::BrokenStream);
        }
    }
}

#[test]
fn an_endless_line_or_document_is_cut_off() {
    for start in ["data: ", "{"] {
        let filler = vec![b'x'; EVENT_LIMIT + 1];
        assert_eq!(read(&Chat, [start.as_bytes(), &filler].into_iter()), Err(too_large()));
    }
}

#[test]
fn an_endless_stream_is_cut_off() {
    let mut reader = Reader { allowance: 1000, ..Reader::new(&Chat) };
    let event = b"data: {\"choices\":[{\"delta\":{\"content\":\"more\"}}]}\n\n";
    assert_eq!((0..100).try_for_each(|_| reader.push(event, &drop)), Err(too_large()));
}

#[test]
fn endless_blocks_are_cut_off() {
    let event = b"data: {\"type\":\"content_block_start\"}\n\n";
    let outcome = read(&Messages, std::iter::repeat_n(event.as_slice(), 2000));
    assert_eq!(outcome, Err(Fault::broken("it has over 1024 parts")));
}
