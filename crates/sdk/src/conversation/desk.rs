//! Where questions for the user wait. Delegates' are asked in the user's own conversation too.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ironhand_events::{Approval, Decision, EventId, EventKind, Level, Risk, State, Status};
use ironhand_risk::{Rule, Rules};
use tokio_util::sync::CancellationToken;

use super::journal::{Entry, Journal, status};
use crate::approvals::Policy;
use crate::config::read_text;
use crate::{Config, Error, ErrorKind, Result, lock};

/// Who there is to ask.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Audience {
    /// Nobody, ever: what needs approval is refused.
    Nobody,
    /// Somebody, once the run has ended.
    #[default]
    Later,
    /// Somebody who approves while it runs.
    Approving,
    /// Somebody who answers the model's questions too.
    Conversing,
}

pub(super) struct Desk {
    pub audience: Audience,
    pub policy: Mutex<Policy>,
    /// Whether a run ends at a question where it can, although somebody is there. That frees a server's sandbox.
    ends_run_to_ask: bool,
    pub rules: Mutex<Rules>,
    /// The project's remembered approvals, a rule on each line.
    file: PathBuf,
    /// What was approved through this process. A log may have come from anybody, so its word is not enough.
    approved: Mutex<HashSet<EventId>>,
    waited: Mutex<Duration>,
}

pub(super) enum Answer {
    Yes,
    /// The user's reason, if they gave one.
    No(Option<String>),
    /// The question stays open, and the run has to end.
    Later,
    Unanswered,
}

impl Desk {
    pub(super) fn new(
        config: &Config,
        file: PathBuf,
        audience: Audience,
        is_sandboxed: bool,
    ) -> Result<Self> {
        let parse =
            |place: &str, text: &str| crate::approvals::parse_rule(place, text).map_err(Error::config);
        let (settings, mut rules) = (&config.settings.approvals, Rules::default());
        rules.allow =
            settings.allow.iter().map(|rule| parse("approvals.allow", rule)).collect::<Result<_>>()?;
        rules.deny = settings.deny.iter().map(|rule| parse("approvals.deny", rule)).collect::<Result<_>>()?;
        for line in read_text(&file)?.unwrap_or_default().lines().map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                rules.allow.push(parse(&file.to_string_lossy(), line)?);
            }
        }
        let (approved, waited) = Default::default();
        let (policy, ends_run_to_ask) =
            (config.settings.confirm.unwrap_or(Policy::usual(is_sandboxed)).into(), config.hosting.is_some());
        Ok(Self { audience, policy, ends_run_to_ask, rules: rules.into(), file, approved, waited })
    }

    /// Warnings about the deny rules that none of these tools would ever meet.
    pub(super) fn idle_rules(&self, tools: &[String]) -> Vec<String> {
        let rules = lock(&self.rules);
        let idle = rules.deny.iter().filter(|rule| !tools.iter().any(|tool| rule.names(tool)));
        idle.map(|rule| format!("The rule `{rule}` in approvals.deny names no tool, so it forbids nothing."))
            .collect()
    }

    /// The least risk that the user is asked about, by their policy and an agent's own.
    pub(super) fn asks_from(&self, own: Option<Risk>) -> Option<Risk> {
        lock(&self.policy).asks_from().into_iter().chain(own).min()
    }

    pub(super) fn time_waited(&self) -> Duration {
        *lock(&self.waited)
    }

    /// Asks, unless this very question has been asked already. The future must not be dropped before it completes.
    pub(super) async fn ask(
        &self,
        journal: &Journal,
        question: &Approval,
        can_be_later: bool,
        interrupt: &CancellationToken,
    ) -> Result<Answer> {
        let is_present = self.audience >= Audience::Approving && !(self.ends_run_to_ask && can_be_later);
        if !(is_present || can_be_later && self.audience >= Audience::Later) {
            return Ok(Answer::Unanswered);
        }
        let is_same_action =
            |asked: &Approval| (asked.action, &asked.delegate) == (question.action, &question.delegate);
        let earlier =
            journal.state().approvals.clone().into_iter().rfind(|(_, (asked, _))| is_same_action(asked));
        let request = match earlier {
            Some((id, (_, Some(Decision::Reject { .. })))) => id,
            Some((id, (asked, answer)))
                if asked.subject == question.subject
                    && (answer.is_none() || lock(&self.approved).contains(&id)) =>
            {
                id
            }
            outdated => {
                let withdrawn =
                    outdated.filter(|(_, (_, answer))| answer.is_none()).map(|(id, _)| withdrawal(id));
                journal
                    .append(withdrawn.into_iter().chain([EventKind::ApprovalRequested(question.clone())]))
                    .await?
            }
        };

        if is_present {
            self.wait(journal, request, interrupt).await?;
        } else if !journal.state().queued.keys().any(|&message| message > request)
            && is_open(&journal.state(), request)
        {
            return Ok(Answer::Later);
        }
        // The user has interrupted, or has written a message in place of an answer.
        journal.append_if(Entry::of([withdrawal(request)]), |state| is_open(state, request)).await?;
        let decision = journal.state().approvals.get(&request).and_then(|(_, decision)| decision.clone());
        Ok(match decision {
            Some(Decision::Approve | Decision::ApproveAlways) => Answer::Yes,
            Some(Decision::Reject { reason }) => Answer::No(reason),
            _ => Answer::No(None),
        })
    }

    async fn wait(&self, journal: &Journal, request: EventId, interrupt: &CancellationToken) -> Result<()> {
        let (Some(mut signals), started) = (journal.listen(), Instant::now()) else { return Ok(()) };
        let waiting = Entry::of([status(Status::WaitingForConfirmation, None, None)]);
        journal
            .append_if(waiting, |state| state.status == Status::Running && is_open(state, request))
            .await?;
        while is_open(&journal.state(), request) {
            use tokio::sync::broadcast::error::RecvError::Closed;
            if matches!(interrupt.run_until_cancelled(signals.recv()).await, None | Some(Err(Closed))) {
                break;
            }
        }
        *lock(&self.waited) += started.elapsed();
        let is_last = |state: &State| state.approvals.keys().all(|&id| id == request || !is_open(state, id));
        let running = Entry::of([status(Status::Running, None, None)]);
        journal
            .append_if(running, |state| state.status == Status::WaitingForConfirmation && is_last(state))
            .await
            .map(drop)
    }

    /// The future must not be dropped before it completes.
    pub(super) async fn decide(&self, journal: &Journal, request: EventId, decision: Decision) -> Result<()> {
        let settled = || {
            Error::not_found(format!(
                "no approval {request} is waiting; it may have been answered or withdrawn"
            ))
        };
        let asked = journal.state().approvals.get(&request).filter(|(_, answer)| answer.is_none()).cloned();
        let (question, mut events) = (asked.ok_or_else(settled)?.0, Vec::new());
        if decision == Decision::ApproveAlways && !question.remember.is_empty() {
            self.remember(&question.remember)?;
            let text = format!(
                "From now on this project allows {}. The list is in {}.",
                question.remember.join(", "),
                self.file.display()
            );
            events.push(EventKind::Notice { level: Level::Info, text });
        }
        let is_approval = matches!(decision, Decision::Approve | Decision::ApproveAlways);
        events.insert(0, EventKind::ApprovalDecided { request, decision });
        let settle = |state: &State| {
            let is_open = is_open(state, request);
            lock(&self.approved).extend((is_open && is_approval).then_some(request));
            is_open
        };
        journal.append_if(Entry::of(events), settle).await?.map(drop).ok_or_else(settled)
    }

    fn remember(&self, rules: &[String]) -> Result<()> {
        let failed = |error| {
            Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", self.file.display()))
        };
        let parsed: Vec<Rule> =
            rules.iter().map(|rule| rule.parse().map_err(Error::config)).collect::<Result<_>>()?;
        let _lock = ironhand_mcp::lock_beside(&self.file).map_err(failed)?;
        let before = read_text(&self.file)?.unwrap_or_default();
        let new = rules.iter().map(String::as_str).filter(|rule| !before.lines().any(|line| line == *rule));
        let text: String = before.lines().chain(new).map(|line| format!("{line}\n")).collect();
        ironhand_mcp::write_private(&self.file, text.as_bytes()).map_err(failed)?;
        lock(&self.rules).allow.extend(parsed);
        Ok(())
    }
}

fn is_open(state: &State, request: EventId) -> bool {
    state.approvals.get(&request).is_some_and(|(_, decision)| decision.is_none())
}

fn withdrawal(request: EventId) -> EventKind {
    EventKind::ApprovalDecided { request, decision: Decision::Withdrawn }
}
