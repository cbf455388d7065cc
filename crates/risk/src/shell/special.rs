//! Hazards that do not fit a table.

use ironhand_events::Risk;

use super::tables::is_among;
use super::{Line, Run, Shell};
use crate::part::{Cover, DYNAMIC};
use crate::place::Access;
use crate::web::{self, Reach};

const SENDING: [(&str, &str); 2] = [
    (
        "curl",
        "-d|-F|-T|--data|--data-raw|--data-binary|--data-ascii|--data-urlencode|--json|--form|--form-string|--upload-file",
    ),
    ("wget", "--post-data|--post-file|--body-data|--body-file"),
];
const ROUTINE_GIT_SETTINGS: [&str; 7] = [
    "user.",
    "color.",
    "advice.",
    "init.defaultbranch",
    "commit.gpgsign",
    "core.quotepath",
    "core.pager=cat",
];

impl Shell<'_> {
    pub(super) fn special(&mut self, run: &Run<'_>, line: &Line<'_>) {
        let mut flag = |risk, word: &str, what| self.add(run, risk, Cover::Naming(word.into()), what);
        match line.program {
            "git" => self.git(run, line),
            "curl" | "wget" => self.download(run, line),
            "rsync" => {
                let remote = line.operands.iter().filter(|word| word.contains(':'));
                remote.for_each(|word| flag(Risk::High, word, "reaches another machine"));
            }
            "dd" => {
                for (name, path) in line.operands.iter().filter_map(|word| word.split_once('=')) {
                    self.touch(run, path, if name == "of" { Access::Write } else { Access::Read });
                }
            }
            "kill" => {
                if let Some(word) = run.words.iter().skip(2).find(|word| *word == "-1") {
                    flag(Risk::High, word, "ends every process");
                }
                if !self.call.is_sandboxed && !line.operands.iter().all(|word| word.starts_with('%')) {
                    self.add(
                        run,
                        Risk::Unknown,
                        Cover::Naming(line.operands.join(" ")),
                        "may end any of your processes",
                    );
                }
            }
            "sed" | "awk" | "gawk" | "mawk" => {
                let mut scripts: Vec<_> = line.all("-e|--expression").filter_map(|flag| flag.value).collect();
                if scripts.is_empty() {
                    scripts.extend(line.operands.first());
                }
                let acts = if line.program == "sed" { sed_acts } else { awk_acts };
                for script in scripts.into_iter().filter(|script| acts(script)) {
                    flag(Risk::Unknown, script, "has a script that may run commands or write files");
                }
            }
            _ => {}
        }
    }

    fn git(&mut self, run: &Run<'_>, line: &Line<'_>) {
        let mut flag = |risk, word: &str, what| self.add(run, risk, Cover::Naming(word.into()), what);
        let is_routine =
            |setting: &str| ROUTINE_GIT_SETTINGS.iter().any(|name| setting.to_lowercase().starts_with(name));
        let mut has_alias = false;
        for option in
            line.all("-c|--config-env|--exec-path|--git-dir|--work-tree").filter(|flag| flag.is_leading)
        {
            let setting = option.value.unwrap_or(option.word);
            has_alias |= setting.starts_with("alias.");
            if !is_routine(setting) {
                flag(Risk::Unknown, setting, "has a setting that can make git run or change anything");
            }
        }
        match line.operands[..] {
            ["push", ref refs @ ..] => {
                let forced = refs.iter().filter(|name| name.starts_with(['+', ':']));
                forced.for_each(|name| flag(Risk::High, name, "overwrites or deletes what is published"));
            }
            ["config", "get" | "list", ..] => {}
            ["config", "set", name, _, ..] | ["config", name, _, ..] if !is_routine(name) => {
                flag(Risk::High, name, "changes git's settings, which can make it run programs");
            }
            _ => {}
        }
        if has_alias {
            self.unread("It defines an alias for git, which could stand for anything.");
        }
    }

    fn download(&mut self, run: &Run<'_>, line: &Line<'_>) {
        self.has_downloaded = true;
        let addresses = line.operands.iter().copied().chain(line.all("--url").filter_map(|flag| flag.value));
        let reaches: Vec<_> =
            addresses.map(|word| (word, web::parse(word).map(|url| web::reach(&url)))).collect();
        for (word, _) in reaches.iter().filter(|(_, reach)| *reach == Some(Reach::Metadata)) {
            self.add(
                run,
                Risk::High,
                Cover::Naming((*word).into()),
                "asks where a cloud hands out credentials",
            );
        }
        if reaches.iter().all(|(_, reach)| *reach == Some(Reach::ThisMachine)) {
            return;
        }
        let sending =
            SENDING.iter().filter(|(name, _)| *name == line.program).flat_map(|(_, names)| line.all(names));
        let changing =
            line.all("-X|--request|--method").filter(|flag| !is_among("GET HEAD", flag.value.unwrap_or("")));
        if let Some(flag) = sending.chain(changing).next() {
            self.add(run, Risk::High, Cover::Naming(flag.word.into()), "sends data to another machine");
        } else if run.words.iter().any(|word| word.contains(DYNAMIC)) {
            self.add(run, Risk::Unknown, Cover::Nothing, "makes a request that is known only when it runs");
        }
    }
}

/// Whether a script has the command or flag `e`, `w` or `W`.
fn sed_acts(script: &str) -> bool {
    fn skip_to(end: char, chars: &mut std::str::Chars<'_>) {
        while let Some(c) = chars.next().filter(|c| *c != end) {
            if c == '\\' {
                chars.next();
            }
        }
    }
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        match c {
            'e' | 'w' | 'W' => return true,
            '/' => skip_to('/', &mut chars),
            '\\' => _ = chars.next().map(|end| skip_to(end, &mut chars)),
            's' | 'y' => {
                let Some(end) = chars.next() else { break };
                skip_to(end, &mut chars);
                skip_to(end, &mut chars);
                let flags =
                    chars.as_str().trim_start_matches(|c: char| "gpiImM".contains(c) || c.is_ascii_digit());
                chars = flags.chars();
            }
            'a' | 'i' | 'c' | 'r' | 'R' | '#' => skip_to('\n', &mut chars),
            ':' | 'b' | 't' | 'T' => _ = chars.find(|c| ";\n".contains(*c)),
            _ => {}
        }
    }
    false
}

fn awk_acts(script: &str) -> bool {
    let code: String = script.split('"').step_by(2).collect::<String>().replace("||", "");
    let redirects =
        |statement: &str| statement.split_once("print").is_some_and(|(_, rest)| rest.contains(['>', '|']));
    code.contains("system")
        || code.contains("getline") && code.contains('|')
        || code.split([';', '}', '\n']).any(redirects)
}
