//! The commands that look at conversations and at the set-up, or tidy up.

use std::io::{self, Write};

use ironhand_sdk::{Health, History, Summary};
use jiff::Timestamp;

use crate::args::{Common, List, Show, Target};
use crate::config::{despite_project, directory, lenient};
use crate::failure::{Exit, Failure};
use crate::progress::{Detail, Progress};
use crate::screen::{BAD, CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::{bill, table, units};

const TITLE_WIDTH: usize = 50;

pub(crate) async fn list(common: &Common, args: &List) -> Result<Exit, Failure> {
    let mut conversations = History::open(&lenient(common)?).await?.list().await?;
    if let Some(directory) = &common.directory {
        let directory = directory.canonicalize().or_else(|_| std::path::absolute(directory))?;
        conversations.retain(|conversation| conversation.directory == directory);
    }
    if args.json {
        conversations.iter().try_for_each(print_json_line)?;
    } else if conversations.is_empty() {
        Screen::stderr().line(PLAIN, "There are no conversations. Start one with: ironhand run \"TASK\"");
    } else {
        print_table(&conversations)?;
    }
    Ok(Exit::Finished)
}

fn print_table(conversations: &[Summary]) -> io::Result<()> {
    let (now, home) = (Timestamp::now().as_second(), std::env::home_dir().unwrap_or_default());
    let cells = |conversation: &Summary| {
        let directory = match conversation.directory.strip_prefix(&home) {
            Ok(rest) if home.parent().is_some() => format!("~/{}", rest.display()),
            _ => conversation.directory.display().to_string(),
        };
        [
            units::short_id(&conversation.id).into(),
            conversation.status.to_string(),
            conversation.steps.to_string(),
            units::age(now - conversation.updated.as_second()),
            directory,
            units::clipped(&conversation.title, TITLE_WIDTH),
        ]
    };
    let mut screen = Screen::stdout();
    table::print(
        &mut screen,
        ["ID", "STATUS", "STEPS", "UPDATED", "DIRECTORY", "TASK"],
        conversations.iter().map(cells),
    );
    screen.finish()
}

pub(crate) async fn show(common: &Common, args: &Show) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, &args.target).await?;
    if let Some(step) = args.request {
        let request = history.request(&conversation, step).await?;
        print_body(&request.body)?;
        return Ok(finish_with(request.warning));
    }
    if let Some(number) = args.side_request {
        print_body(&history.side_request(&conversation, number).await?)?;
        return Ok(Exit::Finished);
    }

    let (transcript, mut screen) = (history.transcript(&conversation).await?, Screen::stdout());
    if args.cost {
        bill::print_calls(&mut screen, &transcript);
    } else {
        let mut progress =
            Progress::new(screen, if args.full { Detail::Full } else { Detail::Brief }, &conversation.id);
        transcript.events.iter().for_each(|event| progress.past_event(event));
        screen = progress.into_screen();
        screen.end_paragraph();
    }
    if args.cost || transcript.spent_by_model.len() > 1 {
        bill::print_models(&mut screen, &transcript);
    }
    let figures = [
        conversation.status.to_string(),
        units::counted(conversation.steps, "step"),
        units::tokens(transcript.spent.usage),
        units::cost(&transcript.spent),
    ];
    screen.line(FAINT, &figures.join(" · "));
    screen.finish()?;
    Ok(finish_with(transcript.warning))
}

fn print_body(body: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(body)?;
    // Only for the sake of the prompt: a pipe gets exactly the bytes that were sent.
    if io::IsTerminal::is_terminal(&stdout) {
        writeln!(stdout)?;
    }
    stdout.flush()
}

pub(crate) async fn delete(common: &Common, target: &Target) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, target).await?;
    history.delete(&conversation).await?;
    let (id, title) = (units::short_id(&conversation.id), units::clipped(&conversation.title, TITLE_WIDTH));
    Screen::stderr().line(PLAIN, &format!("Deleted {id}: {title}"));
    Ok(Exit::Finished)
}

pub(crate) async fn doctor(common: &Common) -> Result<Exit, Failure> {
    let (config, mistake) = despite_project(common)?;
    let mut screen = Screen::stdout();
    let mut print = |health, subject: &str, detail: &str| {
        let (style, word) = match health {
            Health::Good => (GOOD, "ok"),
            Health::Warning => (CAUTION, "warning"),
            _ => (BAD, "failed"),
        };
        screen.write(style, &format!("{word:9}"));
        screen.write(PLAIN, &format!("{subject:9}{}\n", detail.replace('\n', &format!("\n{:18}", ""))));
    };
    let absent = if config.file().exists() { "" } else { " (none, so the defaults apply)" };
    print(Health::Good, "config", &format!("{}{absent}", config.file().display()));
    mistake.iter().for_each(|mistake| print(Health::Bad, "config", mistake));
    let checks = ironhand_sdk::doctor(&config, directory(common, &config)).await;
    checks.iter().for_each(|check| print(check.health, check.subject, &check.detail));
    screen.finish()?;
    let has_failed = mistake.is_some() || checks.iter().any(|check| check.health == Health::Bad);
    Ok(if has_failed { Exit::Failed } else { Exit::Finished })
}

pub(crate) fn print_json_line(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

pub(crate) async fn find(common: &Common, target: &Target) -> Result<(History, Summary), Failure> {
    let config = lenient(common)?;
    let history = History::open(&config).await?;
    let conversation = history.find(&target.id, directory(common, &config)).await?;
    Ok((history, conversation))
}

pub(crate) fn finish_with(warnings: impl IntoIterator<Item = String>) -> Exit {
    for warning in warnings {
        Screen::stderr().warning(&warning);
    }
    Exit::Finished
}
