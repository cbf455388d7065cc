//! `ironhand run`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use ironhand_sdk::events::{Status, StopReason};
use ironhand_sdk::{Conversation, Report, Subscription, Update, read_at_most};

use crate::args::{Common, Run};
use crate::failure::{Exit, Failure};
use crate::progress::{Detail, Progress};
use crate::screen::{CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::{approval, attempts, live, timeline, units};

const LARGEST_TASK: u64 = 16 << 20;

pub(crate) async fn run(common: &Common, args: Run) -> Result<Exit, Failure> {
    let task = read_task(&args)?;
    let started = Instant::now();
    let project = common.project(args.resume.as_deref()).await?;
    let config = args.apply(common.config_in(project.as_deref())?)?;
    // A server keeps what it was asked for.
    let flags = config.server().map_or(args.choices.to_repeat(), |url| format!(" --server {url}"));
    let mut builder = Conversation::builder().config(config);
    if let Some(directory) = &common.directory {
        builder = builder.directory(directory);
    }
    builder = match &args.worktree {
        Some(Some(folder)) => builder.worktree_in(folder),
        Some(None) => builder.worktree(),
        None => builder,
    };
    if let Some(count) = args.attempts {
        return attempts::run(builder, count, task.unwrap_or_default(), args.json).await;
    }
    let can_ask = approval::can_ask(&args);
    let builder = if can_ask { builder.wait_for_approvals() } else { builder };
    let conversation = match &args.resume {
        Some(id) => builder.resume(id).await?,
        None => builder.start().await?,
    };
    if let Err(failure) = approval::decide_by_flag(&conversation, &args).await {
        conversation.close().await;
        return Err(failure);
    }
    if let Some(task) = task {
        conversation.send(task).await?;
    }
    let earlier = conversation.pending_approvals();

    let updates = conversation.subscribe();
    let mut progress = Progress::new(Screen::stderr(), Detail::Brief, conversation.id());
    progress.expect(conversation.open_actions());
    let running = conversation.clone();
    let work = live::spawn(vec![conversation.clone()], |signalled| async move {
        if args.condense {
            running.condense().await?;
            signalled.check()?;
        }
        Ok(running.run().await?)
    });
    let printed = match (args.json, can_ask) {
        (true, _) => print_json(updates).await,
        (_, true) => approval::follow_and_ask(&conversation, earlier, updates, &mut progress).await,
        _ => {
            let printed = print_progress(updates, &mut progress).await;
            let still_open = conversation.pending_approvals().into_iter().filter(|it| earlier.contains(it));
            still_open.for_each(|question| approval::show(&mut progress, question));
            printed
        }
    };
    let outcome = work.await.map_err(io::Error::from)?;

    let resume = format!("ironhand run --resume {}{flags}", units::short_id(conversation.id()));
    let answer_was_streamed = progress.ends_on_words();
    let mut screen = progress.into_screen();
    screen.end_paragraph();
    let report = match outcome {
        Ok(report) => report,
        Err(failure) => {
            let exit = failure.report();
            screen.line(FAINT, &format!("Nothing is lost. Go on with: {resume}"));
            return Ok(exit);
        }
    };
    if !args.json {
        if let Some(answer) = &report.answer {
            print_answer(answer, answer_was_streamed)?;
        }
        if let Some(rollback) = &report.rolled_back {
            timeline::print_rewind(&mut screen, rollback, conversation.id());
        }
        print_closing(&mut screen, &report, started, &resume);
    }
    // The run's own outcome matters more than a reader that left early.
    Ok(printed.err().map(Failure::report).filter(|&exit| exit != Exit::Finished).unwrap_or(exit_of(&report)))
}

pub(crate) fn read_task(args: &Run) -> Result<Option<String>, Failure> {
    let (source, bytes) = match (args.task.as_deref(), &args.file) {
        (Some("-"), _) => ("standard input".into(), read_at_most(io::stdin(), LARGEST_TASK)),
        (Some(task), _) => ("the task".into(), Ok(task.into())),
        (None, Some(file)) => {
            (file.display().to_string(), File::open(file).and_then(|file| read_at_most(file, LARGEST_TASK)))
        }
        (None, None) => return Ok(None),
    };
    let bytes = bytes.map_err(|error| Failure::usage(format!("{source} cannot be read: {error}")))?;
    let task =
        ironhand_sdk::decode_text(&bytes).map_err(|error| Failure::usage(format!("{source} {error}")))?;
    if task.trim().is_empty() {
        return Err(Failure::usage(format!("{source} is empty: say what Ironhand should do")));
    }
    Ok(Some(task.trim_end().into()))
}

pub(crate) async fn print_progress(
    mut updates: Subscription,
    progress: &mut Progress,
) -> Result<(), Failure> {
    while let Some(update) = updates.next().await? {
        progress.update(&update, false);
    }
    Ok(())
}

async fn print_json(mut updates: Subscription) -> Result<(), Failure> {
    while let Some(update) = updates.next().await? {
        if let Update::Event(event) = update {
            crate::inspect::print_json_line(&event)?;
        }
    }
    Ok(())
}

pub(crate) fn print_answer(answer: &str, was_streamed: bool) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return writeln!(io::stdout(), "{}", answer.trim_end());
    }
    let mut screen = Screen::stdout();
    if !(was_streamed && io::stderr().is_terminal()) {
        screen.line(PLAIN, answer.trim());
        screen.end_paragraph();
    }
    screen.finish()
}

fn print_closing(screen: &mut Screen, report: &Report, started: Instant, resume: &str) {
    let (style, word) = match (report.status, report.reason) {
        (Status::Finished, _) if report.verification.is_some() => (GOOD, "Verified"),
        (Status::Finished, _) => (GOOD, "Finished"),
        (_, Some(StopReason::Interrupted)) => (CAUTION, "Interrupted"),
        _ => (CAUTION, "Stopped"),
    };
    if let Some(detail) = &report.detail {
        screen.line(CAUTION, detail);
    }
    print_changed_tests(screen, report);
    screen.write(style, word);
    let figures = [
        units::counted(report.steps, "step"),
        units::tokens(report.spent.usage),
        units::cost(&report.spent),
        units::duration(started.elapsed()),
    ];
    screen.write(FAINT, &format!(" · {}\n", figures.join(" · ")));
    match report.status {
        Status::Finished | Status::Idle => {}
        Status::WaitingForConfirmation => {
            screen.line(FAINT, &format!("Go on with: {resume} --approve, or --reject REASON"))
        }
        _ => screen.line(FAINT, &format!("Go on with: {resume}")),
    }
}

pub(crate) fn print_changed_tests(screen: &mut Screen, report: &Report) {
    match report.verification.as_ref().map(|check| check.changed_tests.as_deref()) {
        None | Some(Some([])) => {}
        Some(None) => {
            screen.warning("Without checkpoints, it is not known whether the agent changed any test.")
        }
        Some(Some(tests)) => {
            screen.line(CAUTION, "Review the test files that were changed:");
            for test in tests {
                screen.line(
                    CAUTION,
                    &format!("  {}{}", test.path, if test.deleted { " (deleted)" } else { "" }),
                );
            }
        }
    }
}

fn exit_of(report: &Report) -> Exit {
    match (report.status, report.reason) {
        (Status::Finished, _) => Exit::Finished,
        (Status::Idle, _) => Exit::Usage,
        (_, Some(StopReason::Interrupted)) => Exit::Interrupted,
        _ => Exit::StoppedShort,
    }
}
