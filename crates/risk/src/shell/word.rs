//! The value of a word, once quotes are gone and braces are expanded.

use tree_sitter::Node;

use crate::part::DYNAMIC;

// Unquoted braces and commas, until they are expanded. Unicode keeps these for a program's own use.
const OPEN: char = '\u{fdd0}';
const COMMA: char = '\u{fdd1}';
const CLOSE: char = '\u{fdd2}';
const MOST_EXPANSIONS: usize = 64;

pub(super) fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.start_byte()..node.end_byte().min(source.len())).unwrap_or("\0")
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// The words that these nodes become.
pub(super) fn words(nodes: &[Node<'_>], source: &str) -> Vec<String> {
    let (mut words, mut end) = (Vec::<String>::new(), None);
    for node in nodes {
        // The grammar splits a word at a continued line, and bash does not.
        let gap = end.and_then(|end| source.get(end..node.start_byte()));
        if !gap.is_some_and(|gap| gap.split("\\\n").all(str::is_empty)) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut() {
            append(word, *node, source, 0);
        }
        end = Some(node.end_byte());
    }
    words.into_iter().flat_map(expand).collect()
}

fn append(word: &mut String, node: Node<'_>, source: &str, depth: usize) {
    let raw = text(node, source);
    let inner = |start: usize| raw.get(start..raw.len().saturating_sub(1)).unwrap_or("\0");
    match node.kind() {
        _ if depth > 8 => word.push(DYNAMIC),
        "command_name" | "concatenation" | "variable_assignment" | "translated_string" => {
            children(node).into_iter().for_each(|child| append(word, child, source, depth + 1));
        }
        "raw_string" => word.push_str(inner(1)),
        "ansi_c_string" if !raw.contains('\\') => word.push_str(inner(2)),
        "string" => {
            let mut at = node.start_byte() + 1;
            for child in children(node).into_iter().filter(|c| c.is_named() && c.kind() != "string_content") {
                // An expansion's node may begin with the spaces before it.
                let spaces = text(child, source).len() - text(child, source).trim_start().len();
                unescape(word, source.get(at..child.start_byte() + spaces).unwrap_or(""), true);
                append(word, child, source, depth + 1);
                at = child.end_byte();
            }
            unescape(word, source.get(at..node.end_byte().saturating_sub(1)).unwrap_or(""), true);
        }
        "simple_expansion" | "expansion" | "command_substitution" => match raw.trim() {
            "$HOME" | "${HOME}" if word.is_empty() => word.push('~'),
            "$PWD" | "${PWD}" | "$(pwd)" if word.is_empty() => word.push('.'),
            "$TMPDIR" | "${TMPDIR}" if word.is_empty() => word.push_str("/tmp"),
            _ => word.push(DYNAMIC),
        },
        "process_substitution" => word.push_str("/dev/fd/1"),
        "brace_expression" => word.push_str(raw),
        "$" if source.get(node.end_byte()..).is_some_and(|rest| rest.starts_with('"')) => {}
        "ansi_c_string" => word.push(DYNAMIC),
        _ if node.child_count() == 0 => unescape(word, raw, false),
        _ => word.push(DYNAMIC),
    }
}

fn unescape(word: &mut String, raw: &str, is_quoted: bool) {
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('\n') => {}
                Some(next) if !is_quoted || "$`\"\\".contains(next) => word.push(next),
                next => word.extend([c].into_iter().chain(next)),
            },
            '{' if !is_quoted => word.push(OPEN),
            ',' if !is_quoted => word.push(COMMA),
            '}' if !is_quoted => word.push(CLOSE),
            c => word.push(c),
        }
    }
}

fn expand(word: String) -> Vec<String> {
    let (mut done, mut waiting) = (Vec::new(), vec![word]);
    let plain = |text: &str| text.replace(OPEN, "{").replace(COMMA, ",").replace(CLOSE, "}");
    for _ in 0..4 * MOST_EXPANSIONS {
        let Some(word) = waiting.pop() else { return done };
        let innermost =
            word.rsplit_once(OPEN).and_then(|(before, rest)| Some((before, rest.split_once(CLOSE)?)));
        match innermost {
            None => done.push(plain(&word)),
            Some(_) if word.len() > 4096 || done.len() + waiting.len() > MOST_EXPANSIONS => break,
            Some((before, (list, after))) if list.contains(COMMA) => {
                let choices = list.rsplit(COMMA).take(2 * MOST_EXPANSIONS);
                waiting.extend(choices.map(|choice| format!("{before}{choice}{after}")));
                if waiting.len() > MOST_EXPANSIONS {
                    break;
                }
            }
            Some((before, (list, after))) if list.contains("..") => {
                waiting.push(format!("{before}{DYNAMIC}{after}"))
            }
            Some((before, (list, after))) => waiting.push(format!("{before}{{{list}}}{after}")),
        }
    }
    vec![DYNAMIC.into()]
}

/// Whether text that the grammar took as plain has a substitution after all.
pub(super) fn hides_substitution(text: &str) -> bool {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '`' => return true,
            '$' if chars.peek() == Some(&'(') => return true,
            _ => {}
        }
    }
    false
}
