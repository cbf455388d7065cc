//! What becomes of a job once its run is over.

use ironhand_sdk::events::Status;
use ironhand_sdk::{Conversation, Report, Result, hosting};

use super::{Delivery, Job, Outcome, wording};
use crate::git::{Arrival, Tip};
use crate::model::NewPull;
use crate::{Project, Subject, publish, wrong};

const MESSAGE_PROMPT: &str = include_str!("message.md");

impl Job {
    /// Call it before the run.
    pub async fn check(&self, conversation: &Conversation) -> Result<()> {
        publish::require_git(conversation).await
    }

    /// Delivers what a run has made, or says on the forge why there is nothing. It can be dropped at any point.
    pub async fn conclude(
        &self,
        project: &Project,
        conversation: &Conversation,
        report: &Report,
        delivery: Delivery,
    ) -> Result<Outcome> {
        let outcome = self.deliver(project, conversation, report, delivery).await?;
        if let Outcome::Failed(why) = &outcome
            && delivery != Delivery::DryRun
        {
            project
                .comment(self.subject, &wording::failure(self.subject, why, report, conversation), &[])
                .await?;
        }
        Ok(outcome)
    }

    async fn deliver(
        &self,
        project: &Project,
        conversation: &Conversation,
        report: &Report,
        delivery: Delivery,
    ) -> Result<Outcome> {
        if report.status != Status::Finished {
            return Ok(Outcome::Failed(wording::why_stopped(report)));
        }
        // Straight after the check, since a background job may go on writing.
        let shell = hosting::workbench(conversation)?;
        if let Err(why) = publish::stage(&shell).await? {
            return Ok(Outcome::Failed(why));
        }
        // A commit with a plain message is better than none.
        let asked = conversation.ask(MESSAGE_PROMPT).await.unwrap_or_default();
        let message = wording::commit_message(&asked, self.subject, &self.title);
        let base = match self.subject {
            Subject::Issue(_) => project.fetch(&self.start).await?,
            Subject::Pull(_) => self.origin.clone(),
        };
        let arrival = project.collect(&shell, &self.start, base.clone(), &message).await?;
        let arrival = match (arrival, self.subject) {
            (None, Subject::Issue(_)) => return Ok(Outcome::Failed("It changed no file.".into())),
            (None, _) if delivery == Delivery::DryRun => return Ok(Outcome::Patch(Vec::new())),
            (None, _) => return self.answer(project, conversation, report, None).await,
            (Some(arrival), _) if delivery == Delivery::DryRun => {
                return arrival.patch().await.map(Outcome::Patch);
            }
            (Some(arrival), _) => arrival,
        };
        match (self.push(project, &arrival, &base).await?, self.subject) {
            (Err(why), _) => Ok(Outcome::Failed(why)),
            (Ok(()), Subject::Pull(_)) => {
                self.answer(project, conversation, report, Some(arrival.head)).await
            }
            (Ok(()), Subject::Issue(number)) => {
                let new = NewPull {
                    title: message.lines().next().unwrap_or_default(),
                    body: &wording::description(number, report, conversation),
                    branch: &self.branch,
                    base: &self.start,
                    is_draft: delivery == Delivery::Draft,
                };
                project.open_or_update(&new).await.map(Outcome::Opened)
            }
        }
    }

    /// The inner error says what has happened on the forge, or to the history, that rules it out.
    async fn push(&self, project: &Project, arrival: &Arrival<'_>, base: &str) -> Result<Result<(), String>> {
        let moved = |branch| {
            Ok(Err(format!("Somebody changed the branch {branch} meanwhile. Ask again if more is needed.")))
        };
        let tip = match self.subject {
            // What was taken out of it would come back.
            Subject::Issue(_) if !arrival.is_ancestor(&self.origin, base).await? => {
                return moved(&self.start);
            }
            Subject::Issue(_) => Tip::Absent,
            Subject::Pull(_) if !arrival.is_ancestor(&self.origin, &arrival.head).await? => {
                return Ok(Err("It rewrote commits that were pushed already.".into()));
            }
            Subject::Pull(number)
                if !project.forge.pull(&project.address.repository, number).await?.is_open =>
            {
                return Ok(Err("The pull request was merged or closed meanwhile.".into()));
            }
            Subject::Pull(_) => Tip::At(&self.origin),
        };
        let authorisation = project.client.git_authorisation().await?;
        let Err(error) = arrival.push(&self.branch, tip, &authorisation).await else { return Ok(Ok(())) };
        match (project.mirror.branches(&self.branch, &authorisation).await?.get(&self.branch), tip) {
            (None, Tip::Absent) => Err(error),
            (Some(found), Tip::At(expected)) if found == expected => Err(error),
            _ => moved(&self.branch),
        }
    }

    async fn answer(
        &self,
        project: &Project,
        conversation: &Conversation,
        report: &Report,
        commit: Option<String>,
    ) -> Result<Outcome> {
        let (now, name) = (project.read(self.subject).await?, &project.address.repository);
        let (summary, replies) = wording::split_answer(report.answer.as_deref().unwrap_or_default());
        for (number, thread, waiting) in
            self.threads.iter().filter(|(.., waiting)| !waiting.iter().all(|id| now.is_answered(id)))
        {
            let reply = wording::reply(replies.get(number).unwrap_or(&summary), commit.as_deref());
            project
                .forge
                .reply(name, self.subject.number(), thread, &project.signed(&reply, waiting))
                .await?;
        }
        // The conversation's own id tells whether an earlier try got this far.
        let own = conversation.id().replace('-', "");
        if !now.is_answered(&own) {
            let text = wording::follow_up(&summary, commit.as_deref(), report, conversation);
            project.comment(self.subject, &text, &[&self.comments[..], &[own]].concat()).await?;
        }
        now.pull.map(|pull| Outcome::Answered(pull, commit)).ok_or_else(|| wrong("it is no pull request"))
    }
}
