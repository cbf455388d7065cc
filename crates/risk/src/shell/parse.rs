//! Calls tree-sitter, and keeps from it the input that its C code does not survive.

use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// The parser reports progress about every hundred operations.
const MOST_REPORTS: usize = 5_000;

pub(super) fn parse(script: &str) -> Option<Tree> {
    // The grammar takes some of these for spaces, and bash does not.
    if script.contains(['\r', '\x0b', '\x0c']) {
        return None;
    }
    // The scanner indexes C's character tables with whole code points. Offsets stay the same.
    let plain = |byte: u8| if byte.is_ascii() && byte != 0 { byte } else { b'%' };
    let mut bytes: Vec<_> = script.bytes().map(plain).chain(*b"\n").collect();
    // The grammar joins a line that begins with a backslash to the one before. Before a letter, that is only a word.
    for (at, _) in script.match_indices("\n\\") {
        bytes[at + 1] = bytes[at + 2].is_ascii_alphanumeric().then_some(b'%')?;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut progress = |_: &ParseState| {
        reports += 1;
        if reports > MOST_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut |at, _| bytes.get(at..).unwrap_or_default(), None, Some(options))
}
