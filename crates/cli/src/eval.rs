//! `ironhand eval`.

mod bar;
mod summary;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ironhand_eval::{
    CancellationToken, Comparison, Ending, Format, Plan, Report, Run, Selection, TaskSet, percent,
};
use ironhand_sdk::hosting::Signals;

use self::bar::Bar;
use crate::args::{Choices, Common};
use crate::failure::{Exit, Failure};
use crate::screen::{BAD, CAUTION, FAINT, Screen};
use crate::{table, units};

const AFTER_HELP: &str = "\
--max-cost, --max-steps and --max-time bound each attempt. One that meets a limit is graded as it stands.

Exit status: 0 every attempt is done, 1 infrastructure errors or a rate under --min-rate, 2 wrong usage or a malformed \
task, 3 the total budget is used up, 130 interrupted.";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A file of tasks (JSON Lines, JSON, CSV or Parquet), or a folder of Harbor's
    #[arg(required = true)]
    tasks: Option<PathBuf>,
    /// The run's folder. One that holds a run is resumed [default: eval-runs/NAME]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The tasks' format [default: by their fields]
    #[arg(long, value_parser = formats())]
    format: Option<Format>,
    /// How many attempts run at once
    #[arg(short = 'j', long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// How often to try each task. Each attempt is graded by itself
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// Stop, resumably, before the whole run costs more than this
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_total_cost: Option<f64>,
    /// Run only these tasks
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these tasks out
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    skip: Vec<String>,
    /// Run only the first N tasks
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Apply each task's own solution in place of the agent, to try the tasks and their grading for free
    #[arg(long)]
    solutions: bool,
    /// Only read the tasks, and list them
    #[arg(long)]
    dry_run: bool,
    /// Fail if less than this share is resolved
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    min_rate: Option<f64>,
    /// Print the report as JSON, in place of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choices: Choices,
}

#[derive(Subcommand)]
enum Command {
    /// Write and sum up a run's report, also while it goes on
    Report {
        /// The run's folder
        run: PathBuf,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Compare two runs, task by task
    Compare {
        /// The folder of the run to compare with
        before: PathBuf,
        /// The other run's folder, which gets the page
        after: PathBuf,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
}

pub(crate) async fn run(common: &Common, args: Args) -> Result<Exit, Failure> {
    let within =
        |path: &Path| common.directory.as_ref().map_or(path.into(), |directory| directory.join(path));
    match &args.command {
        Some(Command::Report { run, json }) => return report(&within(run), *json).map(|_| Exit::Finished),
        Some(Command::Compare { before, after, json }) => {
            return compare(&within(before), &within(after), *json);
        }
        None => {}
    }
    let path = within(&args.tasks.unwrap_or_default());
    let selection = Selection { only: args.only, skip: args.skip, limit: args.limit };
    let set = TaskSet::read(&path, args.format, &selection)?;
    if args.dry_run {
        return list(&set);
    }
    let is_folder_chosen = args.output.is_some();
    let folder = within(&args.output.unwrap_or_else(|| default_folder(&path, args.solutions)));
    let bar = Arc::new(Bar::new(args.attempts > 1));
    let config = args.choices.apply(common.config()?)?.on_progress({
        let bar = bar.clone();
        move |line| bar.say(FAINT, line)
    });
    let run = Run::check(Plan {
        set,
        config,
        folder: folder.clone(),
        is_folder_chosen,
        workers: args.workers.into(),
        attempts: args.attempts,
        total_cost: args.max_total_cost,
        uses_solutions: args.solutions,
    })?;
    let ending = follow(run, &bar).await;
    bar.clear();
    let ending = ending?;
    Ok(conclude(ending, &report(&folder, args.json)?, args.min_rate))
}

/// The first signal has the attempts close their sandboxes. A second ends the process, which the journal can take.
async fn follow(run: Run, bar: &Arc<Bar>) -> Result<Ending, Failure> {
    let (stop, mut signals, listener) = (CancellationToken::new(), Signals::listen()?, bar.clone());
    let obey_signals = async {
        signals.next().await;
        stop.cancel();
        bar.say(CAUTION, "Closing the sandboxes. Interrupt again to quit at once.");
        signals.next().await;
        bar.clear();
        std::process::exit(Exit::Interrupted as i32)
    };
    tokio::select! {
        ending = run.go(stop.clone(), move |news| listener.hear(&news)) => Ok(ending?),
        never = obey_signals => never,
        never = bar.keep_time() => never,
    }
}

fn conclude(ending: Ending, report: &Report, min_rate: Option<f64>) -> Exit {
    let (style, exit, words) = match ending {
        Ending::Interrupted => (CAUTION, Exit::Interrupted, "Interrupted. The same command goes on from here.".into()),
        Ending::OutOfMoney => {
            (CAUTION, Exit::StoppedShort, "The total budget is used up. Go on with a higher --max-total-cost.".into())
        }
        Ending::KeptFailing => (
            BAD,
            Exit::Failed,
            "Stopped, since one attempt after another ended in an error. Fix the cause, and run the same command again.".into(),
        ),
        Ending::Complete if report.counts.errors > 0 => {
            (BAD, Exit::Failed, "The same command tries the attempts with errors again.".into())
        }
        Ending::Complete => match min_rate.filter(|least| report.rate.is_none_or(|rate| rate.value < least - 1e-9)) {
            Some(least) => (BAD, Exit::Failed, format!("That is less than --min-rate, {}.", percent(least))),
            None => return Exit::Finished,
        },
    };
    Screen::stderr().line(style, &words);
    exit
}

fn report(folder: &Path, json: bool) -> Result<Report, Failure> {
    let report = Report::read(folder)?;
    let page = report.write()?;
    // The run's own outcome matters more than a reader that left early.
    match if json { print_json(&report) } else { summary::of_run(&report, &page) } {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(report),
    }
}

fn compare(before: &Path, after: &Path, json: bool) -> Result<Exit, Failure> {
    let (before, after) = (Report::read(before)?, Report::read(after)?);
    let comparison = Comparison::of(&before, &after)?;
    let page = comparison.write()?;
    if json { print_json(&comparison) } else { summary::of_comparison(&comparison, &page) }?;
    Ok(Exit::Finished)
}

fn list(set: &TaskSet) -> Result<Exit, Failure> {
    let rows = set.tasks.iter().map(|task| {
        let words = task.prompt.split_whitespace().collect::<Vec<_>>().join(" ");
        [task.id.clone(), task.image().unwrap_or("-".into()), units::clipped(&words, 100)]
    });
    let mut screen = Screen::stdout();
    table::print(&mut screen, ["ID", "IMAGE", "PROMPT"], rows);
    screen.finish()?;
    let count = units::counted(set.tasks.len() as u64, "task");
    Screen::stderr().line(FAINT, &format!("{count} in the format `{}`. Nothing was run.", set.format));
    Ok(Exit::Finished)
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

fn default_folder(tasks: &Path, uses_solutions: bool) -> PathBuf {
    let real = tasks.canonicalize().unwrap_or(tasks.into());
    let name = if real.is_dir() { real.file_name() } else { tasks.file_stem() }
        .unwrap_or_default()
        .to_string_lossy();
    Path::new("eval-runs").join(if uses_solutions { format!("{name}-solutions") } else { name.into() })
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| {
        Format::ALL.into_iter().find(|format| format.name() == name).ok_or("there is no such format")
    })
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let dollars = text.trim_start_matches('$').parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0);
    dollars.ok_or("give US dollars above 0")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|it| (0.0..=100.0).contains(it));
    percent.map(|percent: f64| percent / 100.0).ok_or("give a number from 0 to 100")
}
