//! Picks the best attempt: by the check, then by a judging model, then by the smallest patch.

use ironhand_agent::judge;
use ironhand_events::{Choice, Status, StopReason};

use super::Attempt;
use crate::conversation::roster::Role;
use crate::conversation::runner::Runner;
use crate::conversation::stop::{Halt, Stop};
use crate::conversation::{Extent, Local};
use crate::{Error, Report, Result};

/// An attempt whose changes are not known has failed.
pub(super) async fn measure(conversation: &Local, outcome: Result<Report>) -> Attempt {
    let model =
        conversation.journal.state().model.as_ref().map(|model| model.name.clone()).unwrap_or_default();
    let patch = async {
        let (files, trees) = (conversation.journal.first_and_latest()?, conversation.journal.trees());
        let (first, latest) = files.ok_or_else(|| Error::not_found("its checkpoints failed"))?;
        let changes = trees.changes(first, latest).await?;
        Ok::<_, Error>(
            String::from_utf8_lossy(&ironhand_checkpoints::patch(&trees, &changes).await?.0).into_owned(),
        )
    };
    let patch = patch.await;
    let outcome = outcome.and_then(|report| patch.as_ref().map(|_| report).map_err(Error::clone));
    let patch = patch.unwrap_or_default();
    Attempt { id: conversation.id().into(), model, outcome, changed_lines: changed_lines(&patch), patch }
}

fn changed_lines(patch: &str) -> usize {
    let mut is_in_hunk = false;
    let is_change = |line: &&str| {
        is_in_hunk = line.starts_with("@@") || is_in_hunk && !line.starts_with("diff --git");
        is_in_hunk && line.starts_with(['+', '-'])
    };
    patch.lines().filter(is_change).count()
}

pub(super) async fn choose(conversations: &[Local], attempts: &[Attempt], task: &str) -> Choice {
    let mut choice = Choice::default();
    choice.attempts = attempts.iter().map(|attempt| attempt.id.clone()).collect();
    let reports = || {
        attempts
            .iter()
            .enumerate()
            .filter_map(|(index, attempt)| Some((index, attempt.outcome.as_ref().ok()?)))
    };
    let mut candidates: Vec<_> =
        reports().filter(|(_, report)| report.status == Status::Finished).map(|(index, _)| index).collect();
    let has_check =
        conversations.iter().any(|conversation| conversation.journal.state().setup.verify.is_some());
    let deed = if has_check { "passed the check" } else { "finished" };
    let interrupted = "The attempts were interrupted, so none was chosen.";

    choice.reason = match candidates[..] {
        _ if reports().any(|(_, report)| report.reason == Some(StopReason::Interrupted)) => {
            candidates.clear();
            interrupted.into()
        }
        [] => format!("No attempt {deed}."),
        [_] => format!("It alone {deed}."),
        [first, ..] if candidates.iter().all(|&index| attempts[index].patch == attempts[first].patch) => {
            format!("All that {deed} made the same change.")
        }
        _ => {
            let patches =
                candidates.iter().map(|&index| (index + 1, attempts[index].patch.clone())).collect();
            let verdict = ask_judge(&conversations[0], task.into(), patches).await;
            let best = verdict.as_ref().map(|answer| judge::best(answer)).unwrap_or_default();
            let is_best = |index: &usize| best.contains(&(index + 1));
            match verdict {
                Ok(answer) if candidates.iter().any(is_best) => {
                    candidates.retain(is_best);
                    let tie = if candidates.len() > 1 {
                        "It has the smallest patch of those that the judge preferred"
                    } else {
                        "The judge preferred it"
                    };
                    format!("{tie}: {}", answer.trim())
                }
                Err(Halt::Stop(Stop::Paused(StopReason::Interrupted))) => {
                    candidates.clear();
                    interrupted.into()
                }
                failed => {
                    let why = match failed {
                        Ok(_) => "The judge named none of them.".into(),
                        Err(Halt::Failed(error)) => format!("The judge failed: {error}"),
                        Err(Halt::Stop(_)) => "The cost limit left no room for a judge.".into(),
                    };
                    format!("It has the smallest patch of those that {deed}. {why}")
                }
            }
        }
    };
    // Doing nothing is the smallest change of all, and hardly the best.
    let size = |attempt: &Attempt| (attempt.patch.is_empty(), attempt.changed_lines, attempt.patch.len());
    choice.winner = candidates.into_iter().min_by_key(|&index| size(&attempts[index]));
    choice
}

/// The question and its cost go into this conversation's log.
async fn ask_judge(
    conversation: &Local,
    mut task: String,
    patches: Vec<(usize, String)>,
) -> Result<String, Halt> {
    conversation.shared.masker.mask_in_place(&mut task);
    let ask = async move |runner: &mut Runner| {
        let question =
            judge::question(&runner.prompts, &task, &patches, runner.asker.roster.seat(Role::Judge).room())?;
        let answer = runner.asker.ask_aside(Role::Judge, "judge", &question).await?;
        answer.map_err(|error| Halt::from(Error::new(crate::ErrorKind::Model, error)))
    };
    let asked = conversation.with_runner(Extent::Whole, async move |mut runner, controls| {
        runner.asker.begin(controls.interrupt);
        Ok(ask(&mut runner).await)
    });
    asked.await.ok_or_else(crate::conversation::local::already_running)??
}
