//! Splits a bash command into parts: each simple command, each redirection, and each hazard in their arguments.

mod command;
mod interpreters;
mod line;
mod parse;
mod programs;
mod special;
mod tables;
mod walk;
mod word;
mod wrappers;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use ironhand_events::Risk;

pub(crate) use self::line::{Line, base_name};
use crate::Call;
use crate::part::{Command, Cover, DYNAMIC, Part, Subject, Words, quoted};
use crate::place::{self, Access};

const DEEPEST: usize = 150;
const MOST_DIRECTORIES: usize = 16;
const MOST_PARTS: usize = 5_000;
/// Bytes to parse and judge, counting again what `eval`, wrappers and braces repeat.
const BUDGET: usize = 1 << 20;

struct Shell<'a> {
    call: &'a Call<'a>,
    whole: Rc<str>,
    parts: Vec<Part>,
    /// Where the shell may be, since a `cd` can fail or be skipped.
    directories: Vec<PathBuf>,
    /// Every place that a `cd` has led to.
    trail: Vec<PathBuf>,
    has_downloaded: bool,
    has_unread: bool,
    depth: usize,
    budget: usize,
}

/// A simple command.
struct Run<'a> {
    words: Words,
    wrapped: Words,
    /// The here-document or here-string that it reads.
    input: Option<&'a str>,
}

pub(crate) fn parts(call: &Call<'_>, directory: &Path, command: &str) -> Vec<Part> {
    let mut shell = Shell {
        call,
        whole: command.into(),
        parts: Vec::new(),
        directories: vec![directory.into()],
        trail: Vec::new(),
        has_downloaded: false,
        has_unread: false,
        depth: 0,
        budget: BUDGET,
    };
    match command.contains(DYNAMIC) {
        true => shell.unread("It has a NUL character."),
        false => shell.script(command),
    }
    if shell.parts.is_empty() {
        shell.parts.push(Part::new(Risk::Low, "It runs no program.", Subject::Occasion));
    }
    shell.parts
}

impl Run<'_> {
    fn alone(words: Vec<String>) -> Self {
        let words = Words::from(words);
        Self { wrapped: words.clone(), words, input: None }
    }
}

impl Shell<'_> {
    /// `what` follows the command in a sentence.
    fn add(&mut self, run: &Run<'_>, risk: Risk, cover: Cover, what: &str) {
        let start: Vec<_> = run.words.iter().take(40).map(String::as_str).collect();
        let reason = format!("{} {what}.", quoted(&start.join(" ")));
        let command = Command { words: run.words.clone(), wrapped: run.wrapped.clone(), cover };
        match self.parts.len() < MOST_PARTS {
            true => self.parts.push(Part::new(risk, reason, Subject::Command(command))),
            false => self.unread("It is too long to judge."),
        }
    }

    fn add_inert(&mut self, run: &Run<'_>) {
        let at = self.parts.len();
        self.add(run, Risk::Low, Cover::Match, "changes no file");
        if let Some(part) = self.parts.get_mut(at).filter(|part| part.risk == Risk::Low) {
            part.is_inert = true;
        }
    }

    fn unread(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.has_unread, true) {
            self.parts.push(Part::new(Risk::Unknown, reason, Subject::Unread(self.whole.clone())));
        }
    }

    /// Code that is not in the command's text.
    fn hidden_code(&mut self, run: &Run<'_>) {
        self.unread("It runs code that is known only when it runs.");
        if self.has_downloaded {
            self.add(run, Risk::High, Cover::Nothing, "may run code straight from the network");
        }
    }

    fn unknown_program(&mut self, run: &Run<'_>, cover: Cover) {
        match self.call.is_sandboxed {
            true => self.add(run, Risk::Medium, cover, "may change the workspace"),
            false => self.add(run, Risk::Unknown, cover, "could do anything, and there is no sandbox"),
        }
        self.works_here(run);
    }

    /// A program that changes things is taken to change its directory.
    fn works_here(&mut self, run: &Run<'_>) {
        let judged = self.directories.iter().map(|path| (place::judge(self.call, path, Access::Write), path));
        if let Some(((risk, remark), path)) = judged.max().filter(|((risk, _), _)| *risk > Risk::Medium) {
            let what = format!("runs in {}{remark}", quoted(&path.to_string_lossy()));
            self.add(run, risk, Cover::Nothing, &what);
        }
    }

    /// Adds a part if the place is a risky one, and returns its risk either way.
    fn touch(&mut self, run: &Run<'_>, path: &str, access: Access) -> Risk {
        let judge = |directory: &Path| place::judge(self.call, &place::resolve(directory, path), access);
        let (risk, remark) =
            self.directories.iter().map(|from| judge(from)).max().unwrap_or((Risk::Unknown, ""));
        if risk > Risk::Medium {
            let is_in_words = judge(self.call.root).0 >= risk;
            let cover = if is_in_words { Cover::Naming(path.into()) } else { Cover::Nothing };
            self.add(run, risk, cover, &format!("{} {}{remark}", access.verb(), quoted(path)));
        }
        risk
    }

    fn change_directory(&mut self, path: &str) {
        let reached: Vec<_> = self.directories.drain(..).map(|from| place::resolve(&from, path)).collect();
        let known =
            |path: PathBuf| if path.as_os_str().len() > 4096 { DYNAMIC.to_string().into() } else { path };
        for path in reached.into_iter().map(known) {
            self.trail.push(path.clone());
            self.may_be_in(path);
        }
    }

    fn may_be_in(&mut self, path: PathBuf) {
        let path = if self.directories.len() < MOST_DIRECTORIES { path } else { DYNAMIC.to_string().into() };
        if !self.directories.contains(&path) {
            self.directories.push(path);
        }
    }

    /// In another process, whose `cd` does not last.
    fn apart(&mut self, judge: impl FnOnce(&mut Self)) {
        let (directories, mark) = (self.directories.clone(), self.trail.len());
        judge(self);
        self.directories = directories;
        self.trail.truncate(mark);
    }

    /// Bounds the stack and the work. `size` is in bytes.
    fn nested(&mut self, size: usize, judge: impl FnOnce(&mut Self)) {
        if self.depth >= DEEPEST || size > self.budget || self.parts.len() >= MOST_PARTS {
            self.budget = self.budget.saturating_sub(size);
            return self.unread("It is too long or too deeply nested to judge.");
        }
        self.budget -= size;
        self.depth += 1;
        judge(self);
        self.depth -= 1;
    }
}
