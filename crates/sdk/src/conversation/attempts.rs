//! Several conversations try one task at once, each on a copy, and the best one's changes reach the user.

mod choose;
mod deliver;

use ironhand_events::{Choice, EventKind, State};

pub(crate) use self::deliver::{deliver, record_copy};
use super::desk::Audience;
use super::journal::warning;
use super::purse::Purse;
use super::{Builder, Conversation, Extent, Local, Report};
use crate::sandbox::Place;
use crate::{Config, Error, Result, copies};

/// Of one task at once.
pub const MOST_ATTEMPTS: u8 = 32;

/// Conversations that are ready to try the same task. [`Builder::attempts`] makes them.
pub struct Attempts {
    conversations: Vec<Local>,
    handles: Vec<Conversation>,
    config: Config,
    place: Place,
}

/// How one attempt went.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attempt {
    /// Its conversation's id.
    pub id: String,
    /// The model that it ended with.
    pub model: String,
    /// How its run ended.
    pub outcome: Result<Report>,
    /// How many lines its patch adds and removes.
    pub changed_lines: usize,
    patch: String,
}

/// How all the attempts went.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AttemptsReport {
    /// In the order of [`Attempts::conversations`].
    pub attempts: Vec<Attempt>,
    /// Which one won, and why.
    pub choice: Choice,
    /// The paths whose change cannot be applied, each with why. If there are any, nothing was applied.
    pub conflicts: Vec<String>,
    /// What else of the winner's could not be applied, in words.
    pub warnings: Vec<String>,
}

impl AttemptsReport {
    /// The winner, if its changes are now in the user's directory.
    pub fn applied(&self) -> Option<&Attempt> {
        self.attempts.get(self.choice.winner.filter(|_| self.conflicts.is_empty())?)
    }
}

impl Builder {
    /// Copies the directory `count` times, and starts a conversation on each copy.
    ///
    /// They take the models in the setting `attempts.models` in turn, and share `max_cost`.
    pub async fn attempts(mut self, count: usize) -> Result<Attempts> {
        // An attempt that waited could not be compared with the others.
        self.audience = Audience::Nobody;
        let ids = (0..count.min(usize::from(MOST_ATTEMPTS) + 1)).map(|_| uuid::Uuid::new_v4().to_string());
        self.attempts_as(ids.collect()).await
    }

    pub(crate) async fn attempts_as(mut self, ids: Vec<String>) -> Result<Attempts> {
        let config = self.settings()?;
        config.require_local("attempts")?;
        let place = self.place(&config)?;
        let problem = match &config.settings {
            _ if !(1..=MOST_ATTEMPTS.into()).contains(&ids.len()) => {
                Some(format!("there can be 1 to {MOST_ATTEMPTS} attempts"))
            }
            _ if self.worktree.is_some() => {
                Some("attempts have copies of their own, so they take no worktree".into())
            }
            settings if config.is_detached() || settings.sandbox.repository.is_some() => Some(
                "attempts are copies of this directory, so they take no repository or directory elsewhere"
                    .into(),
            ),
            settings if !settings.checkpoints.enabled => {
                Some("attempts need checkpoints, and checkpoints.enabled is false".into())
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| Err(Error::config(problem)))?;
        self.purse = self.purse.or_else(|| config.cost_limit().map(|most| Purse::new(most).into()));

        let mut models = config.settings.attempts.models.iter().cycle();
        let equip = |_| {
            let mut own =
                models.next().map_or(Ok(config.clone()), |model| config.with_agent(model.trim()))?;
            // A loser's files never reach the user anyway, and stay to be looked at.
            own.settings.verify.rollback = false;
            self.equip(own, &State::default())
        };
        let equipment = ids.iter().map(equip).collect::<Result<Vec<_>>>()?;

        let mut conversations = Vec::new();
        let begin = async {
            for ((equipment, id), copy) in
                equipment.into_iter().zip(&ids).zip(copies::stand_ins(&config, &place, &ids).await?)
            {
                let notices = copy.warnings.into_iter().map(warning).collect();
                conversations.push(self.clone().begin(equipment, id, copy.place, notices).await?);
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = begin.await {
            ids[conversations.len()..].iter().for_each(|id| _ = copies::remove(&config.folders.copy(id)));
            return Err(error);
        }
        let handles = conversations.iter().cloned().map(Conversation::from).collect();
        Ok(Attempts { conversations, handles, config, place })
    }
}

impl Attempts {
    /// To follow them, or to interrupt them.
    pub fn conversations(&self) -> &[Conversation] {
        &self.handles
    }

    /// Runs them all, chooses, applies the winner's changes and closes every conversation.
    ///
    /// The winner then belongs to the user's directory, where it can be resumed and rewound. All keep
    /// their copies until they are deleted. If any is interrupted, nothing is chosen.
    pub async fn run(self, task: impl Into<String>) -> Result<AttemptsReport> {
        let compared = self.run_and_compare(&task.into()).await;
        for conversation in &self.conversations {
            conversation.close().await;
        }
        let mut report = compared?;
        if let Some(winner) = report.choice.winner {
            let store = self.conversations[winner].journal.store();
            (report.conflicts, report.warnings) =
                deliver(&self.config, store, &report.attempts[winner].id, self.place).await?;
        }
        Ok(report)
    }

    async fn run_and_compare(&self, task: &str) -> Result<AttemptsReport> {
        let mut runs = tokio::task::JoinSet::new();
        for conversation in &self.handles {
            conversation.send(task).await?;
        }
        for (index, conversation) in self.conversations.iter().cloned().enumerate() {
            runs.spawn(async move { (index, conversation.run(Extent::Whole).await) });
        }
        let mut outcomes = runs.join_all().await;
        outcomes.sort_by_key(|(index, _)| *index);
        compare(&self.conversations, outcomes.into_iter().map(|(_, outcome)| outcome).collect(), task).await
    }
}

/// Chooses among attempts that have stopped, and records that in each one's log.
pub(crate) async fn compare(
    conversations: &[Local],
    outcomes: Vec<Result<Report>>,
    task: &str,
) -> Result<AttemptsReport> {
    let mut attempts = Vec::new();
    for (conversation, outcome) in conversations.iter().zip(outcomes) {
        attempts.push(choose::measure(conversation, outcome).await);
    }
    let choice = choose::choose(conversations, &attempts, task).await;
    for conversation in conversations {
        conversation.record(EventKind::Choice(choice.clone())).await?;
    }
    Ok(AttemptsReport { attempts, choice, conflicts: Vec::new(), warnings: Vec::new() })
}
