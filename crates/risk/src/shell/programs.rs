//! Judges a program by the tables.

use ironhand_events::Risk;

use super::tables::{
    BUILDERS, DIRECTORY_OPTIONS, FILE_OPERANDS, HAZARDS, OUTPUT_OPTIONS, Operands, READERS, SEARCHERS,
    WITH_SUBCOMMANDS, is_among,
};
use super::{Line, Run, Shell};
use crate::part::{Cover, DYNAMIC};
use crate::place::Access;

impl Shell<'_> {
    pub(super) fn program(&mut self, run: &Run<'_>, line: &Line<'_>) {
        self.apart(|shell| {
            for (program, options) in DIRECTORY_OPTIONS {
                let given = line.all(options).filter(|flag| flag.is_leading || line.program != "git");
                if line.best_fit(program).is_some() {
                    given
                        .filter_map(|flag| flag.value)
                        .take(32)
                        .for_each(|path| shell.change_directory(path));
                }
            }
            shell.hazards(run, line);
            shell.special(run, line);
            shell.reads(run, line);
            let writes = shell.writes(run, line);
            shell.purpose(run, line, writes);
        });
    }

    fn hazards(&mut self, run: &Run<'_>, line: &Line<'_>) {
        for (risk, what, entries) in HAZARDS {
            for fit in entries.split(',').filter_map(|entry| line.fit(entry)) {
                self.add(
                    run,
                    *risk,
                    fit.decisive.map_or(Cover::Match, |word| Cover::Naming(word.into())),
                    what,
                );
            }
        }
        if is_among(WITH_SUBCOMMANDS, line.program)
            && line.operands.first().is_some_and(|word| word.contains(DYNAMIC))
        {
            self.unread("Its subcommand is known only when it runs.");
        }
    }

    fn reads(&mut self, run: &Run<'_>, line: &Line<'_>) {
        if is_among("echo printf ls test [ stat touch", line.program) {
            return;
        }
        let access = if is_among(SEARCHERS, line.program) { Access::Search } else { Access::Read };
        let has_pattern =
            is_among("grep egrep fgrep rg ag", line.program) && line.option("-e|-f|--regexp").is_none();
        let values = line
            .options
            .iter()
            .filter(|flag| !flag.name.starts_with("--exclude"))
            .filter_map(|flag| flag.value);
        for path in line.operands.iter().copied().skip(has_pattern.into()).chain(values) {
            self.touch(run, path.rsplit('@').next().unwrap_or(path), access);
        }
        if access == Access::Search && line.operands.len() <= has_pattern.into() {
            self.touch(run, ".", access);
        }
    }

    /// Whether its operands are all the files that it changes.
    fn writes(&mut self, run: &Run<'_>, line: &Line<'_>) -> bool {
        for (_, options) in OUTPUT_OPTIONS.iter().filter(|(entry, _)| line.best_fit(entry).is_some()) {
            for path in line.all(options).filter_map(|flag| flag.value) {
                if self.touch(run, path, Access::Write) == Risk::Medium && line.best_fit(READERS).is_some() {
                    self.add(run, Risk::Medium, Cover::Naming(path.into()), "writes a file");
                }
            }
        }
        let mut writes = false;
        for (entries, which, access) in FILE_OPERANDS {
            let Some(fit) = line.best_fit(entries) else { continue };
            let operands = &line.operands[fit.operands..];
            let has_target = line.option("-t|--target-directory").is_some();
            let (sources, target) = operands.split_at(operands.len().saturating_sub((!has_target).into()));
            let paths = match which {
                Operands::All => operands,
                Operands::Sources => sources,
                Operands::Target => target,
                Operands::AfterScript if line.option("-e|-f|--expression|--file").is_some() => operands,
                Operands::AfterScript | Operands::AfterFirst => operands.get(1..).unwrap_or_default(),
            };
            paths.iter().for_each(|path| _ = self.touch(run, path, *access));
            if let Some(word) =
                fit.decisive.or(paths.first().copied().filter(|_| line.best_fit(READERS).is_some()))
            {
                self.add(run, Risk::Medium, Cover::Naming(word.into()), "changes files");
            }
            writes |= !paths.is_empty() || has_target;
        }
        writes
    }

    /// What it does when no argument makes it worse.
    fn purpose(&mut self, run: &Run<'_>, line: &Line<'_>, writes: bool) {
        let (reader, builder) = (line.best_fit(READERS), line.best_fit(BUILDERS));
        let named = reader.iter().chain(&builder).map(|fit| fit.operands).max().unwrap_or(0);
        let has_subcommand = is_among(WITH_SUBCOMMANDS, line.program);
        let count = named.max(has_subcommand.into());
        // Options before the subcommand would make a prefix say too little or too much.
        let leading =
            run.words.get(1..=count).filter(|words| words.iter().eq(line.operands.iter().take(count)));
        let cover = if leading.is_some() { Cover::Prefix(count + 1) } else { Cover::Match };
        let asks_for_help = matches!(&run.words[1..], [word] if word == "--version" || word == "--help");
        let is_known = has_subcommand || builder.is_some();
        if reader.is_some_and(|fit| fit.operands == named) || asks_for_help && is_known {
            self.add(run, Risk::Low, cover, "only reads");
        } else if writes {
            self.add(run, Risk::Medium, cover, "changes files");
        } else if builder.is_some() {
            self.add(run, Risk::Medium, cover, "may change the workspace");
            self.works_here(run);
        } else {
            self.unknown_program(run, cover);
        }
    }
}
