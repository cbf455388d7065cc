//! Finds the calls in a reply's text.
//!
//! A call starts a line that is outside any code block, so quoted examples never run. Besides the form that
//! the prompt teaches, the JSON form that many open models were trained on is understood.

use ironhand_events::{Block, Reply, ToolCall, ToolSpec};
use serde_json::{Map, Value};

const FUNCTION: &str = "<function=";
const WRAPPER: &str = "<tool_call>";
const PARAMETER: &str = "<parameter=";
const END_FUNCTION: &str = "</function>";
const END_WRAPPER: &str = "</tool_call>";
const END_PARAMETER: &str = "</parameter>";

/// Turns the calls in the reply's text into blocks. Only those that follow the first directly count, since a
/// model that writes on has imagined their results.
pub fn read_calls(reply: &mut Reply) {
    replace_with_calls(reply, starts_call, read_call);
}

pub(super) fn replace_with_calls(
    reply: &mut Reply,
    starts_call: fn(&str) -> bool,
    read_call: fn(&str) -> Option<(ToolCall, &str)>,
) {
    let text = reply.text();
    let Some((start, _)) = unquoted_lines(&text).find(|(_, line)| starts_call(line)) else { return };
    let (mut calls, mut rest) = (Vec::new(), &text[start..]);
    while let Some((call, after)) = read_call(rest.trim_start()) {
        calls.push(Block::ToolCall(call));
        rest = after;
    }
    if calls.is_empty() {
        return;
    }
    let words = |text: &str| (!text.trim().is_empty()).then(|| Block::text(text));
    reply.blocks.retain(|block| matches!(block, Block::Reasoning { .. }));
    reply.blocks.extend(words(&text[..start]).into_iter().chain(calls).chain(words(rest)));
}

/// Whether an answer holds what looks like a call to one of the tools, and is not quoted.
pub(super) fn has_stray_call(text: &str, tools: &[ToolSpec]) -> bool {
    let is_call = |words: &str| {
        words.contains(WRAPPER)
            || tools.iter().any(|tool| words.contains(&format!("{FUNCTION}{}", tool.name)))
    };
    let is_quotation = |line: &str| line.starts_with(['>', '\t']) || line.starts_with("    ");
    unquoted_lines(text).any(|(_, line)| !is_quotation(line) && line.split('`').step_by(2).any(is_call))
}

/// Passes on streamed text up to the first line that starts a call.
#[derive(Debug, Default)]
pub struct Prose {
    line: String,
    passed: usize,
    has_ended: bool,
    is_code: bool,
}

impl Prose {
    /// `is_code` says that calls are blocks of Python.
    pub fn new(is_code: bool) -> Self {
        Self { is_code, ..Self::default() }
    }

    /// What can be shown now.
    pub fn take(&mut self, more: &str) -> String {
        let mut shown = String::new();
        for piece in more.split_inclusive('\n') {
            self.line += piece;
            let is_whole = piece.ends_with('\n');
            let (starts_call, may_start_call) = match self.is_code {
                true => (
                    is_whole && super::code::opening_fence(&self.line).is_some(),
                    !is_whole && self.line.starts_with('`'),
                ),
                false => (
                    starts_call(&self.line),
                    [FUNCTION, WRAPPER].iter().any(|start| start.starts_with(&self.line)),
                ),
            };
            self.has_ended |= starts_call;
            if !self.has_ended && !may_start_call {
                shown += &self.line[std::mem::replace(&mut self.passed, self.line.len())..];
            }
            if is_whole {
                (self.line, self.passed) = Default::default();
            }
        }
        shown
    }
}

fn starts_call(line: &str) -> bool {
    line.starts_with(FUNCTION) || line.starts_with(WRAPPER)
}

/// The lines outside code blocks and written-out thinking, and those that open a block, each with its offset.
pub(super) fn unquoted_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Some chat templates open the thinking themselves, so that the reply has only its end.
    let starts_in_thought =
        text.split_once("\n</think>").is_some_and(|(before, _)| !before.contains("<think>"));
    let (mut offset, mut closer) = (0, starts_in_thought.then_some("</think>"));
    text.split_inclusive('\n').filter_map(move |line| {
        let (start, bare) = (offset, line.trim());
        offset += line.len();
        match closer {
            Some("</think>") if bare.contains("</think>") => closer = None,
            Some(fence) if bare.starts_with(fence) && bare.trim_start_matches(&fence[..1]).is_empty() => {
                closer = None
            }
            Some(_) => {}
            None if bare.starts_with("<think>") && !bare.contains("</think>") => closer = Some("</think>"),
            None if bare.starts_with("```") && !bare.trim_start_matches('`').contains('`')
                || bare.starts_with("~~~") =>
            {
                closer = Some(&bare[..bare.len() - bare.trim_start_matches(&bare[..1]).len()]);
                return Some((start, line));
            }
            None => return Some((start, line)),
        }
        None
    })
}

/// The call at the start of `text`, and what follows it.
fn read_call(text: &str) -> Option<(ToolCall, &str)> {
    let Some(inside) = text.strip_prefix(WRAPPER).map(str::trim_start) else { return read_function(text) };
    let (call, rest) = read_function(inside).or_else(|| read_json(inside))?;
    Some((call, rest.trim_start().strip_prefix(END_WRAPPER).unwrap_or(rest)))
}

fn read_json(text: &str) -> Option<(ToolCall, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let call = values.next()?.ok()?;
    let arguments = call.get("arguments").map_or("{}".into(), Value::to_string);
    Some((ToolCall::new("", call["name"].as_str()?, arguments), &text[values.byte_offset()..]))
}

fn read_function(text: &str) -> Option<(ToolCall, &str)> {
    let (name, mut rest) = read_tag(text, FUNCTION)?;
    let mut arguments = Map::new();
    loop {
        rest = rest.trim_start();
        if let Some(after) = rest.strip_prefix(END_FUNCTION) {
            return Some((ToolCall::new("", name, Value::Object(arguments).to_string()), after));
        }
        let (parameter, body) = read_tag(rest, PARAMETER)?;
        let (value, after) = read_value(body)?;
        arguments.insert(parameter.into(), value.into());
        rest = after;
    }
}

fn read_tag<'a>(text: &'a str, opening: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = text.strip_prefix(opening)?.split_once('>')?;
    (!name.contains('\n')).then_some((name.trim().trim_matches('"'), rest))
}

/// A value may itself hold the closing tag, so that counts only before the next parameter or the end.
fn read_value(body: &str) -> Option<(&str, &str)> {
    let (value, rest) = body.match_indices(END_PARAMETER).find_map(|(end, tag)| {
        let rest = body[end + tag.len()..].trim_start();
        (rest.starts_with(PARAMETER) || rest.starts_with(END_FUNCTION)).then_some((&body[..end], rest))
    })?;
    // A value that starts on the line after its tag also ends on the line before the closing one.
    let value = value.strip_prefix('\n').map_or(value, |value| value.strip_suffix('\n').unwrap_or(value));
    Some((value, rest))
}
