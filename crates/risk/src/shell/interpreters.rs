//! Programs that run code from an argument, a file or their input.

use ironhand_events::Risk;

use super::tables::{INTERPRETERS, is_among, lookup};
use super::{Line, Run, Shell};
use crate::code;
use crate::part::{Cover, DYNAMIC, Subject, quoted};
use crate::place::Access;

impl Shell<'_> {
    pub(super) fn interpreter(&mut self, run: &Run<'_>, line: &Line<'_>) -> bool {
        let Some(inline) = lookup(INTERPRETERS, line.program) else { return false };
        let is_shell = is_among("sh bash dash zsh ksh source .", line.program);
        let own = |names| line.all(names).find(|flag| flag.is_leading);
        let script = line.operands.first().copied();
        if run.words.len() == 2 && own("--version|--help|-V|-v").is_some() && run.input.is_none() {
            self.add(run, Risk::Low, Cover::Match, "only reads");
            return true;
        }
        if line.program == "python"
            && let Some(at) = run.words[..line.first_operand].iter().position(|word| word == "-m")
        {
            self.add_inert(run);
            self.run(&Run {
                words: run.words[at + 1..].into(),
                wrapped: run.wrapped.clone(),
                input: run.input,
            });
            return true;
        }
        if is_among("perl ruby", line.program) && own("-i").is_some() {
            line.operands.iter().for_each(|path| _ = self.touch(run, path, Access::Write));
        }
        line.operands.iter().for_each(|path| _ = self.touch(run, path, Access::Read));
        let is_piped = script.is_none_or(|path| path == "-" || path.starts_with("/dev/"))
            || is_shell && own("-s").is_some();
        let code = match own(inline) {
            Some(_) if is_shell => script.map(Into::into),
            Some(_) => Some(line.all(inline).filter_map(|flag| flag.value).collect::<Vec<_>>().join("\n")),
            None if line.program == "node" && own("--test|--check").is_some()
                || is_shell && own("-n").is_some() =>
            {
                self.add(run, Risk::Medium, Cover::Match, "tests or checks the project");
                self.works_here(run);
                return true;
            }
            None if is_piped => run.input.map(String::from),
            None if script.is_some_and(|path| path.contains(DYNAMIC)) => None,
            None if is_shell && script.is_some_and(|path| path.ends_with("bin/activate")) => {
                self.add(run, Risk::Medium, Cover::Match, "activates a Python environment");
                return true;
            }
            None => {
                self.unknown_program(run, Cover::Prefix(line.first_operand + 1));
                return true;
            }
        };
        self.add_inert(run);
        match code {
            None => self.hidden_code(run),
            Some(code) if is_among("source .", line.program) => self.code(run, &code),
            Some(code) if is_shell => self.apart(|shell| shell.code(run, &code)),
            Some(code) if code.contains(DYNAMIC) => self.hidden_code(run),
            Some(code) => {
                let part = code::judge(
                    &format!("The code for {}", quoted(line.program)),
                    &code,
                    self.call.is_sandboxed,
                );
                match part.subject {
                    Subject::Unread(_) => self.unread(&part.reason),
                    // A rule for these words would cover any other input too.
                    _ if own(inline).is_none() => self.unknown_program(run, Cover::Nothing),
                    _ => self.unknown_program(run, Cover::Match),
                }
            }
        }
        true
    }
}
