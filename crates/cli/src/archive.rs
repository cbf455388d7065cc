//! `export`, `import` and `replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use ironhand_sdk::events::Status;
use ironhand_sdk::{Conversation, Difference, ErrorKind, Export, History, Recording};

use crate::args::{self, Common};
use crate::failure::{Exit, Failure};
use crate::inspect::{find, finish_with};
use crate::progress::{Detail, Progress};
use crate::screen::{BAD, CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::{live, units};

const MOST_LINES_OF_A_DIFFERENCE: usize = 6;
const LINE_WIDTH: usize = 200;

pub(crate) async fn export(common: &Common, args: &args::Export) -> Result<Exit, Failure> {
    let (history, conversation) = find(common, &args.target).await?;
    let mut stdout = Watched { inner: io::stdout(), is_closed: false };
    let extent = if args.no_files { Export::WithoutFiles } else { Export::Whole };
    match history.export(&conversation, extent, BufWriter::new(&mut stdout)).await {
        Err(_) if stdout.is_closed => Ok(Exit::Finished),
        outcome => Ok(finish_with(outcome?.warnings)),
    }
}

pub(crate) async fn import(common: &Common, args: &args::Import) -> Result<Exit, Failure> {
    let history = History::open(&common.config()?).await?;
    let created = match args.file.is_dir() {
        true => history.import_openhands(&args.file, common.directory()?).await,
        false => history.import(open(&args.file)?, common.directory()?).await,
    };
    let created = created.map_err(|error| in_file(&args.file, error))?;
    let conversation = created.conversation;
    let steps = units::counted(conversation.steps, "step");
    Screen::stderr().line(
        PLAIN,
        &format!("Imported {steps}, as a conversation of {}.", conversation.directory.display()),
    );
    writeln!(io::stdout(), "{}", conversation.id)?;
    Ok(finish_with(created.warnings))
}

pub(crate) async fn replay(common: &Common, args: &args::Replay) -> Result<Exit, Failure> {
    let recording = Recording::read(open(&args.file)?).map_err(|error| in_file(&args.file, error))?;
    if !args.execute {
        let mut progress = Progress::new(Screen::stdout(), Detail::Brief, recording.id().unwrap_or("?"));
        recording.events.iter().for_each(|event| progress.past_event(event));
        progress.into_screen().finish()?;
        return Ok(Exit::Finished);
    }

    let replay = Conversation::builder()
        .config(common.config()?)
        .directory(common.directory()?)
        .replay(&recording)
        .await?;
    let conversation = replay.conversation().clone();
    let mut progress = Progress::new(Screen::stderr(), Detail::Brief, conversation.id());
    let mut updates = conversation.subscribe();
    let work = live::spawn(vec![conversation.clone()], |_| async { Ok(replay.run().await?) });
    while let Some(update) = updates.next().await? {
        progress.update(&update, true);
    }
    let differences = work.await.map_err(io::Error::from)??;
    progress.into_screen().end_paragraph();
    if conversation.status() != Status::Finished {
        return Err(Failure::interrupted());
    }

    let mut screen = Screen::stdout();
    differences.iter().for_each(|difference| print_difference(&mut screen, difference));
    match differences.len() as u64 {
        0 => screen.line(GOOD, "Every result is as recorded."),
        count => {
            screen.line(CAUTION, &format!("{} differed from the recording.", units::counted(count, "result")))
        }
    }
    screen.finish()?;
    Ok(if differences.is_empty() { Exit::Finished } else { Exit::Failed })
}

/// Shows the lines between those that the two results start and end with alike.
fn print_difference(screen: &mut Screen, Difference { action, recorded, replayed, .. }: &Difference) {
    let call = units::clipped(&action.arguments.to_string(), LINE_WIDTH);
    screen.line(CAUTION, &format!("Step {} differs: {} {call}", action.step, action.tool));
    let [old, new] = [recorded, replayed].map(|text| text.lines().collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let tail =
        old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    for (style, label, lines) in [(BAD, "recorded", &old), (GOOD, "now     ", &new)] {
        let differing = &lines[head..lines.len() - tail];
        for line in differing.iter().take(MOST_LINES_OF_A_DIFFERENCE) {
            screen.line(style, &format!("  {label} {}", units::clipped(line, LINE_WIDTH)));
        }
        if differing.len() > MOST_LINES_OF_A_DIFFERENCE {
            screen.line(FAINT, &format!("  {label} …"));
        }
    }
    screen.end_paragraph();
}

fn open(file: &Path) -> Result<Box<dyn BufRead + Send>, Failure> {
    if file == Path::new("-") {
        return Ok(Box::new(BufReader::new(io::stdin())));
    }
    let opened = File::open(file)
        .map_err(|error| Failure::usage(format!("{} cannot be read: {error}", file.display())))?;
    Ok(Box::new(BufReader::new(opened)))
}

fn in_file(file: &Path, error: ironhand_sdk::Error) -> Failure {
    match error.kind() {
        ErrorKind::Config => Failure::usage(format!("{}: {error}", file.display())),
        _ => error.into(),
    }
}

/// Remembers whether its reader has left.
struct Watched<W> {
    inner: W,
    is_closed: bool,
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner
            .write(bytes)
            .inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
