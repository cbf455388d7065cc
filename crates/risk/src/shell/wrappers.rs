//! Programs that run the command in their arguments.

use ironhand_events::Risk;

use super::tables::{WRAPPERS, is_among};
use super::{Line, Run, Shell};
use crate::part::{Cover, DYNAMIC};
use crate::place::Access;

impl Shell<'_> {
    pub(super) fn wrapper(&mut self, run: &Run<'_>, line: &Line<'_>) -> bool {
        if line.program == "find" {
            self.find(run);
            return true;
        }
        let Some(fit) = line.best_fit(WRAPPERS) else { return false };
        let own = |names| line.all(names).find(|flag| flag.is_leading);
        if line.program == "command" && own("-v|-V").is_some() {
            self.add(run, Risk::Low, Cover::Prefix(2), "only reads");
            return true;
        }
        // Options may follow the wrapper's own operands too.
        let mut inner = run.words[line.first_operand..].to_vec();
        for _ in 0..fit.operands {
            if let Some(first) = inner.first_mut() {
                *first = line.program.into();
            }
            inner.drain(..Line::new(&inner).first_operand);
        }
        match line.program {
            "sudo" | "doas" | "pkexec" => self.add(run, Risk::High, Cover::Match, "acts as another user"),
            _ => self.add_inert(run),
        }
        if is_among("env sudo", line.program) {
            let count = inner.iter().take_while(|word| word.contains('=') || *word == "-").count();
            inner.drain(..count).for_each(|word| self.assignment(&word));
        }
        let mut input = run.input;
        let mut code = None;
        match line.program {
            "xargs" => {
                let slot = own("-I|-i|--replace").map(|flag| flag.value.unwrap_or("{}"));
                match slot.filter(|slot| !slot.is_empty()) {
                    Some(slot) => inner.iter_mut().for_each(|word| *word = word.replace(slot, "\0")),
                    None if inner.is_empty() => {}
                    None => inner.push(DYNAMIC.into()),
                }
                input = None;
            }
            "watch" => code = Some(inner.join(" ")),
            "env" => {
                code = own("-S|--split-string")
                    .map(|flag| format!("{} {}", flag.value.unwrap_or(""), inner.join(" ")))
            }
            "flock" => {
                code = line
                    .option("-c|--command")
                    .filter(|flag| {
                        run.words.get(line.first_operand + 1).is_some_and(|word| word == flag.word)
                    })
                    .and_then(|flag| flag.value.map(Into::into))
            }
            "time" => {
                _ = own("-o|--output").and_then(|flag| flag.value).map(|path| self.file(">", path.into()))
            }
            _ => {}
        }
        let inner = Run { words: inner.into(), wrapped: run.wrapped.clone(), input };
        if is_among("command builtin time", line.program) {
            self.run(&inner);
            return true;
        }
        self.apart(|shell| {
            if let Some(path) = own("-C|--chdir|--directory").and_then(|flag| flag.value) {
                shell.change_directory(path);
            }
            match code {
                Some(code) => shell.code(run, &code),
                None => shell.run(&inner),
            }
        });
        true
    }

    fn find(&mut self, run: &Run<'_>) {
        self.add(run, Risk::Low, Cover::Prefix(1), "only reads");
        let words: Vec<_> =
            run.words[1..].iter().map(String::as_str).skip_while(|word| is_among("-H -L -P", word)).collect();
        let (starts, expression) =
            words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        if starts.len() > 16 {
            self.unread("It is too long to judge.");
        }
        let is_negated = expression.iter().any(|word| is_among("! -not -prune", word));
        let is_name_test = |word: &&str| is_among("-name -iname -path -ipath -regex", word);
        let names: Vec<_> =
            expression.windows(2).filter(|pair| is_name_test(&pair[0])).map(|pair| pair[1]).collect();
        let found = |start: &&str| match () {
            () if !is_negated && names.iter().any(|name| name.trim_matches(['*', '/', '.']) == "git") => {
                format!("{start}/.git")
            }
            () if names.iter().any(|name| *name != "*") || expression.contains(&"-empty") => {
                format!("{start}/…")
            }
            () => (*start).into(),
        };
        let found: Vec<_> =
            if starts.is_empty() { &["."] } else { starts }.iter().take(16).map(found).collect();

        let mut rest = expression.iter().copied();
        while let Some(word) = rest.next() {
            match word {
                "-delete" => {
                    self.add(run, Risk::Medium, Cover::Naming(word.into()), "deletes files");
                    found.iter().for_each(|path| _ = self.touch(run, path, Access::Delete));
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    self.file(">", rest.next().unwrap_or("").into())
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command: Vec<_> = rest.by_ref().take_while(|word| !is_among("; +", word)).collect();
                    for path in &found {
                        let fill = |(at, word): (usize, &&str)| {
                            word.replace("{}", if at == 0 { "\0" } else { path })
                        };
                        self.apart(|shell| {
                            shell.run(&Run::alone(command.iter().enumerate().map(fill).collect()))
                        });
                    }
                }
                _ => {}
            }
        }
    }
}
