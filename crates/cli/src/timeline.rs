//! `diff`, `rewind` and `fork`.

use std::io::{self, IsTerminal, Write};

use ironhand_sdk::{Fork, Rewind, RewindReport};

use crate::args::{self, Common};
use crate::failure::{Exit, Failure};
use crate::inspect::{find, finish_with};
use crate::progress::{describe_rewind, diff_style};
use crate::screen::{FAINT, PLAIN, Screen};
use crate::units;

pub(crate) async fn diff(common: &Common, args: &args::Diff) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, &args.target).await?;
    let patch = history.diff(&conversation, args.step).await?;
    if io::stdout().is_terminal() {
        let mut screen = Screen::stdout();
        String::from_utf8_lossy(&patch.bytes).lines().for_each(|line| screen.line(diff_style(line), line));
        screen.finish()?;
    } else {
        io::stdout().write_all(&patch.bytes).and_then(|()| io::stdout().flush())?;
    }
    if patch.bytes.is_empty() {
        Screen::stderr().line(FAINT, "No recorded file changed.");
    }
    Ok(finish_with(patch.warnings))
}

pub(crate) async fn rewind(common: &Common, args: &args::Rewind) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, &args.target).await?;
    let rewind = match (args.step, args.undo.flatten()) {
        (Some(step), _) => Rewind::to_step(step),
        (_, Some(number)) => Rewind::undo_number(number),
        _ => Rewind::undo(),
    };
    let rewind = match args.only.as_deref() {
        Some("files") => rewind.files_only(),
        Some(_) => rewind.history_only(),
        None => rewind,
    };
    let report = history.rewind(&conversation, rewind).await?;
    print_rewind(&mut Screen::stderr(), &report, &conversation.id);
    Ok(Exit::Finished)
}

pub(crate) fn print_rewind(screen: &mut Screen, report: &RewindReport, id: &str) {
    let changed = units::counted(report.files_changed as u64, "file");
    screen.line(PLAIN, &format!("{} {changed} changed.", describe_rewind(&report.rewound)));
    report.warnings.iter().for_each(|warning| screen.warning(warning));
    report.left_out.iter().for_each(|text| screen.line(FAINT, text));
    screen.line(
        FAINT,
        &format!("Undo with: ironhand rewind {} --undo={}", units::short_id(id), report.rewound.number),
    );
}

pub(crate) async fn fork(common: &Common, args: &args::Fork) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, &args.target).await?;
    let mut fork = args.step.map_or(Fork::latest(), Fork::at_step);
    if let Some(folder) = &args.into {
        fork = fork.folder(folder);
    }
    let created = history.fork(&conversation, if args.worktree { fork.worktree() } else { fork }).await?;
    let (mut screen, fork) = (Screen::stderr(), created.conversation);
    screen.line(PLAIN, &format!("Forked after step {} into {}.", fork.steps, fork.directory.display()));
    screen
        .line(FAINT, &format!("Go on with: ironhand run --resume {} \"MESSAGE\"", units::short_id(&fork.id)));
    writeln!(io::stdout(), "{}", fork.id)?;
    Ok(finish_with(created.warnings))
}
