//! `ironhand run --attempts`.

use std::collections::HashSet;
use std::io;
use std::time::Instant;

use ironhand_sdk::events::{Event, EventKind, Level, Status, StopReason};
use ironhand_sdk::{Attempt, AttemptsReport, Builder, Conversation, Update};
use tokio::sync::mpsc;

use crate::failure::{Exit, Failure};
use crate::screen::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::{inspect, live, run, table, units};

const LINE_WIDTH: usize = 110;

pub(crate) async fn run(builder: Builder, count: usize, task: String, json: bool) -> Result<Exit, Failure> {
    let (started, mut screen) = (Instant::now(), Screen::stderr());
    if !json {
        screen
            .line(FAINT, &format!("Copying the workspace for {}.", units::counted(count as u64, "attempt")));
    }
    let attempts = builder.attempts(count).await?;
    let conversations = attempts.conversations().to_vec();
    let mut events = merged_events(&conversations);
    let work = live::spawn(conversations.clone(), |signalled| async move {
        let report = attempts.run(task).await?;
        Ok((report, signalled))
    });

    let mut warned = HashSet::new();
    while let Some((number, event)) = events.recv().await {
        if json {
            let mut line = serde_json::to_value(&event).map_err(io::Error::from)?;
            line["attempt"] = number.into();
            // A reader that leaves early must not end the attempts.
            let _ = inspect::print_json_line(&line);
        } else {
            print_event(&mut screen, number, &event, &mut warned);
        }
    }
    let (report, signalled) = work.await.map_err(io::Error::from)??;
    if !json {
        print_report(&mut screen, &report, &conversations, started)?;
    }
    match report.applied() {
        Some(_) => Ok(Exit::Finished),
        None if report.attempts.iter().all(|attempt| attempt.outcome.is_err()) => Ok(Exit::Failed),
        None => signalled.check().map(|()| Exit::StoppedShort),
    }
}

/// Every attempt's events, each with the attempt's number.
fn merged_events(conversations: &[Conversation]) -> mpsc::Receiver<(usize, Event)> {
    let (sender, events) = mpsc::channel(64);
    for (mut updates, number) in conversations.iter().map(Conversation::subscribe).zip(1..) {
        let sender = sender.clone();
        tokio::spawn(async move {
            while let Ok(Some(update)) = updates.next().await {
                if let Update::Event(event) = update {
                    let _ = sender.send((number, Event::clone(&event))).await;
                }
            }
        });
    }
    events
}

/// One line for each thing that matters, since several attempts speak at once.
fn print_event(screen: &mut Screen, number: usize, event: &Event, warned: &mut HashSet<String>) {
    let (style, text) = match &event.kind {
        EventKind::ModelSelected { model } => (FAINT, format!("Model: {}", model.name)),
        EventKind::ActionProposed(action) => {
            let words = ["command", "path"].iter().filter_map(|name| action.arguments[name].as_str());
            let label = if action.tool == "terminal" { "$" } else { &action.tool };
            (
                PLAIN,
                units::clipped(&[label].into_iter().chain(words).collect::<Vec<_>>().join(" "), LINE_WIDTH),
            )
        }
        EventKind::Verification(check) if check.passed() => (GOOD, "The check passed.".into()),
        EventKind::Verification(_) => (BAD, "The check failed.".into()),
        EventKind::Retry { error, .. } => (CAUTION, format!("{error} Retrying.")),
        EventKind::Notice { level: Level::Warning, text } if warned.insert(text.clone()) => {
            (CAUTION, format!("warning: {text}"))
        }
        EventKind::Status { detail: Some(detail), .. } => (CAUTION, detail.clone()),
        _ => return,
    };
    screen.write(ACCENT, &format!("[{number}] "));
    screen.write(style, &text);
    screen.end_line();
}

fn print_report(
    screen: &mut Screen,
    report: &AttemptsReport,
    conversations: &[Conversation],
    started: Instant,
) -> io::Result<()> {
    let rows = report.attempts.iter().zip(conversations).zip(1..).map(
        |((attempt, conversation), number): (_, usize)| {
            let (id, lines) = (units::short_id(&attempt.id).into(), attempt.changed_lines.to_string());
            [
                number.to_string(),
                id,
                attempt.model.clone(),
                outcome(attempt).into(),
                lines,
                units::cost(&conversation.spent()),
            ]
        },
    );
    screen.end_paragraph();
    table::print(screen, ["", "ID", "MODEL", "OUTCOME", "LINES", "COST"], rows);
    screen.end_paragraph();

    let Some((index, winner)) = report.choice.winner.map(|index| (index, &report.attempts[index])) else {
        screen.line(CAUTION, &format!("{} Your files are as they were.", report.choice.reason));
        screen.line(FAINT, "Look at an attempt with `ironhand show ID` or `ironhand diff ID`.");
        return Ok(());
    };
    let id = units::short_id(&winner.id);
    screen.line(PLAIN, &format!("Attempt {} wins. {}", index + 1, report.choice.reason));
    report.warnings.iter().for_each(|warning| screen.warning(warning));
    if let Ok(run) = &winner.outcome {
        run::print_changed_tests(screen, run);
        screen.end_paragraph();
        run::print_answer(run.answer.as_deref().unwrap_or_default(), false)?;
    }
    if report.conflicts.is_empty() {
        screen.write(GOOD, "Applied");
        screen.write(
            FAINT,
            &format!(
                " · {} · undo with: ironhand rewind {id} --undo=1\n",
                units::duration(started.elapsed())
            ),
        );
    } else {
        screen.line(CAUTION, &format!("Nothing was applied:\n  {}", report.conflicts.join("\n  ")));
        screen.line(FAINT, &format!("Merge it yourself with: ironhand diff {id} | git apply --reject"));
    }
    Ok(())
}

fn outcome(attempt: &Attempt) -> &'static str {
    let Ok(report) = &attempt.outcome else { return "error" };
    match (report.status, report.reason) {
        (Status::Finished, _) if report.verification.is_some() => "passed",
        (Status::Finished, _) => "finished",
        (_, Some(StopReason::Unverified)) => "check fails",
        (_, Some(StopReason::Interrupted)) => "interrupted",
        (Status::Stuck, _) => "stuck",
        _ => "hit a limit",
    }
}
