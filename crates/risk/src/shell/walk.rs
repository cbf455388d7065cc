//! Finds the commands, assignments and redirections in a syntax tree.

use std::path::PathBuf;

use ironhand_events::Risk;
use tree_sitter::Node;

use super::parse::parse;
use super::word::{children, hides_substitution, text, words};
use super::{MOST_DIRECTORIES, Run, Shell};
use crate::part::{Cover, DYNAMIC};
use crate::place::Access;

const HIDDEN: &str = "It has a substitution that cannot be read.";

/// What a command's redirections add to it.
#[derive(Default)]
struct Redirected<'t> {
    /// The grammar takes arguments after a redirection for more of its targets.
    arguments: Vec<Node<'t>>,
    input: Option<String>,
    /// It also puts the rest of a here-document's line inside the redirection.
    rest: Vec<Node<'t>>,
}

impl Shell<'_> {
    pub(super) fn script(&mut self, source: &str) {
        self.nested(source.len(), |shell| {
            let tree = parse(source);
            if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
                shell.unread("It cannot be parsed as bash.");
            }
            if let Some(tree) = tree {
                shell.walk(tree.root_node(), source, &[]);
            }
        });
    }

    /// The grammar hangs `redirects` on a whole list, though they belong to its last command.
    fn walk<'t>(&mut self, node: Node<'t>, source: &str, redirects: &[Node<'t>]) {
        self.nested(0, |shell| match node.kind() {
            "command" | "declaration_command" | "unset_command" => shell.simple(node, source, redirects),
            "list" | "pipeline" | "negated_command" => shell.sequence(node, source, redirects),
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let mut all: Vec<_> =
                    children(node).into_iter().filter(|child| Some(*child) != body).collect();
                all.extend(redirects);
                match body {
                    Some(body) => shell.walk(body, source, &all),
                    None => shell.with_redirects(&all, source, |_, _| {}),
                }
            }
            _ => shell.with_redirects(redirects, source, |shell, _| shell.other(node, source)),
        });
    }

    fn other(&mut self, node: Node<'_>, source: &str) {
        let raw = text(node, source);
        match node.kind() {
            "comment" | "raw_string" | "ansi_c_string" => {}
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                self.with_redirects(&[node], source, |_, _| {});
            }
            "command_substitution" if raw.trim_start().starts_with('`') && raw.contains("\\`") => {
                self.unread(HIDDEN)
            }
            "subshell" | "command_substitution" | "process_substitution" => {
                self.apart(|shell| shell.sequence(node, source, &[]));
            }
            "variable_assignment" => {
                self.sequence(node, source, &[]);
                words(&[node], source).iter().for_each(|word| self.assignment(word));
            }
            "for_statement" | "c_style_for_statement" | "while_statement" => {
                if let Some(name) = node.child_by_field_name("variable") {
                    self.assignment(&format!("{}={DYNAMIC}", text(name, source)));
                }
                let (trail, parts) = (self.trail.len(), self.parts.len());
                self.sequence(node, source, &[]);
                if self.trail.len() > trail && self.parts[parts..].iter().any(|part| part.risk > Risk::Low) {
                    self.unread("It changes directory in a loop, so its paths could be anywhere.");
                }
            }
            // In double quotes, single quotes inside `${...}` protect nothing.
            "expansion" if raw.contains('\'') && hides_substitution(raw) => self.unread(HIDDEN),
            _ if node.child_count() > 0 => self.sequence(node, source, &[]),
            _ if hides_substitution(raw) => self.unread(HIDDEN),
            _ => {}
        }
    }

    /// Only `&&` makes sure that a `cd` before it has worked.
    fn sequence<'t>(&mut self, node: Node<'t>, source: &str, redirects: &[Node<'t>]) {
        let mut nodes = children(node);
        let is_sure = node.kind() == "list" && nodes.iter().any(|child| child.kind() == "&&");
        nodes.retain(Node::is_named);
        let (before, mark) = (self.directories.clone(), self.trail.len());
        for (index, child) in nodes.iter().enumerate() {
            self.walk(*child, source, if index + 1 == nodes.len() { redirects } else { &[] });
            if !is_sure {
                self.widen(&before, mark);
            }
        }
    }

    fn widen(&mut self, before: &[PathBuf], mark: usize) {
        let count = self.trail.len().saturating_sub(mark);
        if count > 0 {
            self.nested(count * MOST_DIRECTORIES, |shell| {
                shell.directories = before.to_vec();
                for index in mark..mark + count {
                    shell.may_be_in(shell.trail[index].clone());
                }
            });
        }
    }

    fn simple<'t>(&mut self, node: Node<'t>, source: &str, outer: &[Node<'t>]) {
        let (mut redirects, mut arguments) = (outer.to_vec(), Vec::new());
        for child in children(node) {
            match child.kind() {
                kind if kind.ends_with("_redirect") => redirects.push(child),
                "variable_assignment" if node.kind() == "command" => self.walk(child, source, &[]),
                "subshell" | "comment" => self.walk(child, source, &[]),
                _ => arguments.push(child),
            }
        }
        self.with_redirects(&redirects, source, |shell, redirected| {
            arguments.extend(&redirected.arguments);
            arguments.sort_by_key(Node::start_byte);
            arguments.iter().for_each(|argument| shell.walk(*argument, source, &[]));
            shell.run(&Run { input: redirected.input.as_deref(), ..Run::alone(words(&arguments, source)) });
        });
    }

    fn with_redirects<'t>(
        &mut self,
        nodes: &[Node<'t>],
        source: &str,
        judge: impl FnOnce(&mut Self, &Redirected<'t>),
    ) {
        let mut redirected = Redirected::default();
        nodes.iter().for_each(|node| self.redirect(*node, source, &mut redirected));
        let (before, mark) = (self.directories.clone(), self.trail.len());
        judge(self, &redirected);
        for node in redirected.rest {
            self.widen(&before, mark);
            self.walk(node, source, &[]);
        }
    }

    fn redirect<'t>(&mut self, node: Node<'t>, source: &str, found: &mut Redirected<'t>) {
        let nodes = children(node);
        let named = nodes.iter().copied().filter(|node| node.is_named() && node.kind() != "file_descriptor");
        let named: Vec<_> = named.collect();
        match (node.kind(), named.split_first()) {
            ("heredoc_redirect", Some((start, rest))) => {
                let is_literal = text(*start, source).contains(['\'', '"', '\\']);
                found.arguments.extend(node.children_by_field_name("argument", &mut node.walk()));
                for child in rest {
                    match child.kind() {
                        "heredoc_body" if is_literal => found.input = Some(text(*child, source).into()),
                        "heredoc_body" => found.input = Some(self.heredoc(*child, source)),
                        "heredoc_end" => {}
                        kind if kind.ends_with("_redirect") => {
                            self.nested(0, |shell| shell.redirect(*child, source, found))
                        }
                        _ if found.arguments.contains(child) => {}
                        _ => found.rest.push(*child),
                    }
                }
            }
            ("herestring_redirect", _) => {
                self.sequence(node, source, &[]);
                found.input = Some(words(&named, source).join(" "));
            }
            ("file_redirect", Some((target, rest))) => {
                let operator = nodes.iter().find(|node| !node.is_named()).map_or(">", Node::kind);
                if operator.ends_with('-') {
                    return found.arguments.extend(named);
                }
                let is_joined = |next: &&Node<'_>| next.start_byte() == target.end_byte();
                let (target, rest) = named.split_at(1 + rest.iter().take_while(is_joined).count());
                found.arguments.extend(rest);
                target.iter().for_each(|node| self.walk(*node, source, &[]));
                words(target, source).into_iter().for_each(|path| self.file(operator, path));
            }
            ("file_redirect", None) => {}
            _ => self.walk(node, source, &[]),
        }
    }

    pub(super) fn file(&mut self, operator: &str, path: String) {
        if operator.ends_with('&') && path.chars().all(|c| c.is_ascii_digit() || c == '-') {
            return;
        }
        let (sign, access) = if operator.contains('>') { (">", Access::Write) } else { ("<", Access::Read) };
        let run = Run::alone(vec![sign.into(), path]);
        match self.touch(&run, &run.words[1], access) {
            Risk::Low => self.add_inert(&run),
            _ => self.add(&run, Risk::Medium, Cover::Match, "writes a file"),
        }
    }

    /// The text of a here-document in which expansions happen.
    fn heredoc(&mut self, body: Node<'_>, source: &str) -> String {
        let (mut content, mut at) = (String::new(), body.start_byte());
        for child in children(body).into_iter().filter(|child| child.kind() != "heredoc_content") {
            content.push_str(source.get(at..child.start_byte()).unwrap_or(""));
            content.push(DYNAMIC);
            self.walk(child, source, &[]);
            at = child.end_byte();
        }
        content.push_str(source.get(at..body.end_byte().min(source.len())).unwrap_or(""));
        if hides_substitution(&content) {
            self.unread(HIDDEN);
        }
        content.replace("\\$", "$").replace("\\`", "`")
    }
}
