//! Judges one simple command, by what kind of thing its first word is.

use ironhand_events::Risk;

use super::tables::{CODE_VARIABLES, is_among};
use super::{Line, Run, Shell};
use crate::glob::Glob;
use crate::part::{Cover, DYNAMIC};
use crate::place::Access;

impl Shell<'_> {
    pub(super) fn run(&mut self, run: &Run<'_>) {
        let Some(name) = run.words.first() else { return };
        self.nested(run.words.iter().map(|word| word.len() + 8).sum(), |shell| {
            if name.contains([DYNAMIC, '*', '?']) || name.contains('[') && name != "[" {
                shell.add(run, Risk::Low, Cover::Nothing, "names no fixed program");
                return shell.hidden_code(run);
            }
            let line = Line::new(&run.words);
            // `./ls` is not the `ls` that the tables know.
            let is_installed = |folder: &str| is_among("bin sbin .bin", super::base_name(folder));
            if name
                .rsplit_once('/')
                .is_some_and(|(folder, name)| !is_installed(folder) && !is_among("gradlew mvnw", name))
            {
                shell.unknown_program(run, Cover::Prefix(1));
            }
            if !(shell.builtin(run, &line) || shell.wrapper(run, &line) || shell.interpreter(run, &line)) {
                shell.program(run, &line);
            }
        });
    }

    fn builtin(&mut self, run: &Run<'_>, line: &Line<'_>) -> bool {
        let first = line.operands.first().copied();
        match line.program {
            "cd" | "pushd" | "popd" => {
                let is_back = line.program != "cd" && first.is_none() || first == Some("-");
                self.change_directory(if is_back { "\0" } else { first.unwrap_or("~") });
            }
            "export" | "declare" | "typeset" | "local" | "readonly" if first.is_some() => {
                line.operands
                    .iter()
                    .filter(|word| word.contains(['=', DYNAMIC]))
                    .for_each(|word| self.assignment(word));
            }
            "read" => line.operands.iter().for_each(|name| self.assignment(&format!("{name}={DYNAMIC}"))),
            "printf" if line.option("-v").is_some() => {
                self.assignment(&format!("{}={DYNAMIC}", first.unwrap_or("")))
            }
            "set" if run.words.len() > 1 => {}
            "set" | "export" | "declare" | "printenv" | "env"
                if first.is_none() && line.option("-S|--split-string").is_none() =>
            {
                match self.call.is_sandboxed {
                    true => self.add(run, Risk::Low, Cover::Match, "only reads"),
                    false => self.add(
                        run,
                        Risk::High,
                        Cover::Match,
                        "prints the environment, which may hold credentials",
                    ),
                }
            }
            "eval" => self.code(run, &run.words[1..].join(" ")),
            "trap" => self.apart(|shell| shell.code(run, first.filter(|code| *code != "-").unwrap_or(""))),
            "alias" if first.is_some() => {
                self.add(run, Risk::Unknown, Cover::Match, "changes what later commands mean");
                for (_, code) in line.operands.iter().filter_map(|word| word.split_once('=')) {
                    self.apart(|shell| shell.code(run, code));
                }
            }
            name if is_among(
                ": true false exit return break continue shift unset wait shopt umask",
                name,
            ) => {}
            _ => return false,
        }
        self.add_inert(run);
        true
    }

    /// Shell code in an argument.
    pub(super) fn code(&mut self, run: &Run<'_>, code: &str) {
        if code.contains(DYNAMIC) {
            self.hidden_code(run);
        }
        self.script(code);
    }

    /// `word` is `NAME=value`.
    pub(super) fn assignment(&mut self, word: &str) {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let name = name.trim_end_matches('+');
        let run = Run::alone(vec![word.into()]);
        let runs_code = CODE_VARIABLES.split_whitespace().any(|pattern| Glob::new(pattern).matches(name));
        let is_switched_off = (name.ends_with("PAGER") || name.ends_with("EDITOR"))
            && ["", "cat", "true", ":"].contains(&value);
        if runs_code && !is_switched_off || name.contains(DYNAMIC) {
            self.add(
                &run,
                Risk::Unknown,
                Cover::Naming(word.into()),
                "changes what other commands run or reach",
            );
        }
        self.touch(&run, value, Access::Read);
    }
}
