//! `ironhand resolve`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use ironhand_forge::resolver::{Delivery, Job, Outcome, Prepared};
use ironhand_forge::{Person, Project, Pull};
use ironhand_sdk::events::{Spending, StopReason};
use ironhand_sdk::{Config, Conversation};
use serde_json::json;

use crate::args::{Choices, Common};
use crate::failure::{Exit, Failure};
use crate::progress::{Detail, Progress};
use crate::screen::{CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::{inspect, live, run, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address of an issue or a pull request
    url: String,
    /// Print the patch, and neither push nor post anything
    #[arg(long)]
    dry_run: bool,
    /// Open the pull request as ready for review, and not as a draft
    #[arg(long)]
    ready: bool,
    /// The branch to begin from and merge into [default: the repository's own]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Do nothing unless this user has write access, for a job that anybody's comment can start
    #[arg(long, value_name = "USER")]
    asked_by: Option<String>,
    /// Print the outcome as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choices: Choices,
}

/// How it ended, besides its outcome.
#[derive(Default)]
struct Work {
    conversation: Option<String>,
    spent: Spending,
}

pub(crate) async fn run(common: &Common, args: Args) -> Result<Exit, Failure> {
    if common.server.is_some() {
        return Err(Failure::usage(
            "`resolve` works on this machine; a server resolves what its webhook brings",
        ));
    }
    let (config, mut screen) = (args.choices.apply(common.over(Config::load()?)?)?, Screen::stderr());
    let project = Project::at(&config, &args.url)?;
    let subject = project.address.subject.ok_or_else(|| {
        Failure::usage("that is a repository; give the address of an issue or a pull request")
    })?;
    if let Some(name) = args.asked_by.clone()
        && !project.can_write(&Person { name, id: String::new() }).await?
    {
        return args.needless("Whoever asked has no write access.", None);
    }
    let _turn = project
        .take_turn(subject, || screen.line(FAINT, "Waiting for another run that is resolving it."))
        .await?;

    let parent = common.directory.clone().unwrap_or_else(std::env::temp_dir);
    let cannot = |error| Failure::usage(format!("no folder can be made in {}: {error}", parent.display()));
    let mut scratch =
        tempfile::Builder::new().prefix("ironhand-resolve-").tempdir_in(&parent).map_err(cannot)?;
    let folder = scratch.path().canonicalize()?.join(project.address.name());
    screen.line(FAINT, &format!("Reading {subject} of {}.", project.address.repository));
    let job = match project
        .prepare(subject, args.base.as_deref().or(config.forge().base.as_deref()), &folder)
        .await?
    {
        Prepared::Job(job) => job,
        Prepared::Needless(why, pull) => return args.needless(&why, pull.as_ref()),
    };

    let mut work = Work::default();
    let outcome = args.work(common, job, &folder, &mut work).await;
    if let Some(id) =
        work.conversation.as_ref().filter(|_| matches!(outcome, Err(_) | Ok(Outcome::Failed(_))))
    {
        scratch.disable_cleanup(true);
        screen.line(
            FAINT,
            &format!(
                "Its files stay in {}. Look at it with: ironhand show {}",
                folder.display(),
                units::short_id(id)
            ),
        );
    }
    args.report(outcome?, &work)
}

impl Args {
    async fn work(
        &self,
        common: &Common,
        job: Job,
        folder: &Path,
        work: &mut Work,
    ) -> Result<Outcome, Failure> {
        let config = self.choices.apply(common.over(Config::load_in(Some(folder))?)?)?;
        let settings = Project::at(&config, &self.url)?.settings(&config);
        let config = ironhand_forge::equip(
            settings.into_iter().try_fold(config, |config, (key, value)| config.set(&key, value))?,
        )?;
        let project = Project::at(&config, &self.url)?;
        let conversation = Conversation::builder().config(config).directory(folder).start().await?;
        work.conversation = Some(conversation.id().into());

        let delivery = match (self.dry_run, self.ready) {
            (true, _) => Delivery::DryRun,
            (_, true) => Delivery::Ready,
            _ => Delivery::Draft,
        };
        let (updates, running) = (conversation.subscribe(), conversation.clone());
        let resolving = live::spawn(vec![conversation.clone()], |signalled| async move {
            let resolve = async {
                job.check(&running).await?;
                running.send(&job.task).await?;
                let report = running.run().await?;
                if report.reason == Some(StopReason::Interrupted) {
                    return Ok(None);
                }
                signalled.unless_first(job.conclude(&project, &running, &report, delivery)).await.transpose()
            };
            let outcome: ironhand_sdk::Result<_> = resolve.await;
            if outcome.is_err() && delivery != Delivery::DryRun && signalled.check().is_ok() {
                // The first error is the one to report.
                let _ = project.apologise(job.subject).await;
            }
            outcome?.ok_or_else(Failure::interrupted)
        });
        let mut progress = Progress::new(Screen::stderr(), Detail::Brief, conversation.id());
        let _ = run::print_progress(updates, &mut progress).await;
        progress.into_screen().end_paragraph();
        let outcome = resolving.await.map_err(io::Error::from)?;
        work.spent = conversation.spent();
        outcome
    }

    fn report(&self, outcome: Outcome, work: &Work) -> Result<Exit, Failure> {
        let (name, words, pull, patch) = match &outcome {
            Outcome::Opened(pull) => ("opened", "Opened a pull request.", Some(pull), None),
            Outcome::Answered(pull, Some(_)) => ("pushed", "Pushed a commit, and replied.", Some(pull), None),
            Outcome::Answered(pull, None) => ("answered", "Replied, with no change.", Some(pull), None),
            Outcome::Patch(patch) => ("patch", "Nothing was pushed or posted.", None, Some(patch)),
            Outcome::Failed(why) => ("failed", why.as_str(), None, None),
        };
        let (is_success, mut screen) = (name != "failed", Screen::stderr());
        screen.write(if is_success { GOOD } else { CAUTION }, words);
        screen.write(
            FAINT,
            &format!(" · {} · {}\n", units::tokens(work.spent.usage), units::cost(&work.spent)),
        );
        match patch {
            _ if self.json => inspect::print_json_line(&json!({
                "success": is_success, "outcome": name, "reason": (!is_success).then_some(words), "pull_request": pull,
                "patch": patch.map(|patch| String::from_utf8_lossy(patch)), "conversation": work.conversation, "cost": work.spent.cost(),
            }))?,
            Some(patch) if !io::stdout().is_terminal() => io::stdout().write_all(patch)?,
            Some(patch) => Screen::stdout().line(PLAIN, &String::from_utf8_lossy(patch)),
            None => pull.iter().for_each(|pull| Screen::stdout().line(PLAIN, &pull.url)),
        }
        Ok(if is_success { Exit::Finished } else { Exit::StoppedShort })
    }

    fn needless(&self, why: &str, pull: Option<&Pull>) -> Result<Exit, Failure> {
        Screen::stderr().line(PLAIN, &format!("Nothing to do. {why}"));
        match self.json {
            true => inspect::print_json_line(
                &json!({"success": true, "outcome": "needless", "reason": why, "pull_request": pull}),
            )?,
            false => pull.iter().for_each(|pull| Screen::stdout().line(PLAIN, &pull.url)),
        }
        Ok(Exit::Finished)
    }
}
