//! Turns what people say on Slack and Jira into conversations, and takes the answers back.
//!
//! Each person has a conversation of their own in a thread, so nobody steers with another's secrets or budget.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ironhand_forge::Project;
use ironhand_sdk::Error;
use ironhand_sdk::events::{EventId, Status};
use ironhand_sdk::hosting::{Brief, Extent, derived_id};
use ironhand_sdk::wire::{Activity, Code};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Hosted, Hub, Newcomer, Order, Owner, Subject};
use crate::chat::{Failure, Said, Thread};
use crate::problem::{Problem, Result};
use crate::team::Team;
use crate::telemetry::word;

/// A note from before a delivery is answered until its conversation has it. It is also the topic of a new one.
const ARRIVAL: &str = "arrival";
/// And these from then on.
const HEARD: &str = "deliveries heard";
/// A conversation's note, for as long as its thread waits for an answer.
const DEBT: &str = "answer owed";
/// What has failed for the moment is tried again this often.
const ROUND: Duration = Duration::from_secs(30);

/// It is stored, so it only gains fields.
#[derive(Serialize, Deserialize)]
struct Arrival {
    conversation: String,
    member: String,
    said: Said,
}

/// It is stored, so it only gains fields.
#[derive(Serialize, Deserialize)]
struct Debt {
    thread: Thread,
    /// The last question that the thread was told of.
    asked_at: Option<EventId>,
}

impl Hub {
    /// Returns once it cannot be lost, with the answer for the service.
    pub(crate) async fn hear(self: &Arc<Self>, said: Option<Said>) -> Result<Value> {
        let Some((said, team)) = said.zip(self.team.as_ref()) else {
            return Ok(json!({"outcome": "ignored"}));
        };
        if self.host.note::<bool>(HEARD, &said.id).await?.is_some() {
            return Ok(json!({"outcome": "seen before"}));
        }
        let (service, settings) = (said.thread.service(), format!("{}/settings/account", team.url));
        let notice = match (
            said.text.split_whitespace().collect::<Vec<_>>().as_slice(),
            team.linked(service, &said.sender).await?,
        ) {
            (&["link", code], _) if code.len() > 16 => match team.link(service, &said.sender, code).await? {
                Some(member) => {
                    team.record(&member, &word(service), Some(format!("linked {}", said.sender))).await;
                    format!("Your account is now linked to {}.", member.email)
                }
                None => format!("That code is wrong, used or too old. Get a new one at {settings}"),
            },
            (_, None) => format!("I do not know you yet. Link your account at {settings}"),
            (_, Some(member)) if !member.can_work() => {
                "Your role in Ironhand does not let you start work.".into()
            }
            (_, Some(member)) => {
                let conversation = derived_id(&format!("{} of {}", said.thread.key(), member.id)).to_string();
                let answer = json!({"outcome": "accepted", "conversation": conversation});
                self.host
                    .set_note(&said.id.clone(), ARRIVAL, &Arrival { conversation, member: member.id, said })
                    .await?;
                self.bulletin.post(ARRIVAL).await;
                return Ok(answer);
            }
        };
        self.host.set_note(HEARD, &said.id, &true).await?;
        let hub = self.clone();
        self.tasks.spawn(async move { hub.say(&said.thread, &notice, Some(&said.sender)).await });
        Ok(json!({"outcome": "answered"}))
    }

    /// Only a conversation's home does anything.
    async fn tend(self: Arc<Self>, id: String) {
        let work = async {
            let (Some(team), Ok(hosted)) = (&self.team, self.locate(&Subject::Wanted(id.clone())).await?)
            else {
                return Ok(());
            };
            let _alone = hosted.errand.lock().await;
            // Another run would replace the answer that is still to be posted.
            if !hosted.answer(team).await? {
                return Ok(());
            }
            for (key, arrival) in
                self.host.notes::<Arrival>(ARRIVAL).await?.into_iter().filter(|(_, it)| it.conversation == id)
            {
                if self.host.note::<bool>(HEARD, &key).await?.is_none() {
                    match hosted.take_in(team, &arrival).await {
                        Err(problem) if problem.is(Code::ShuttingDown) || problem.is(Code::Storage) => {
                            return Err(problem);
                        }
                        Err(problem) => {
                            _ = self
                                .say(&arrival.said.thread, &format!("I could not begin: {problem}"), None)
                                .await
                        }
                        Ok(()) => {}
                    }
                    self.host.set_note(HEARD, &key, &true).await?;
                }
                self.host.erase_note(&key, ARRIVAL).await?;
            }
            hosted.answer(team).await.map(drop)
        };
        if let Err(problem) = work.await
            && !problem.is(Code::ShuttingDown)
        {
            tracing::error!(conversation = id, error = %problem, "a thread has to wait");
        }
    }

    /// Returns whether it is worth another try.
    async fn say(&self, thread: &Thread, text: &str, only_for: Option<&str>) -> bool {
        let Err(Failure { why, may_pass }) = self.chats.post(thread, text, only_for).await else {
            return false;
        };
        tracing::error!(service = word(thread.service()), error = why, "a reply could not be posted");
        may_pass
    }
}

impl Hosted {
    /// For when a run has ended.
    pub(super) fn report_back(&self) {
        if !self.hub.chats.mentions().is_empty() {
            self.hub.tasks.spawn(self.hub.clone().tend(self.id.clone()));
        }
    }

    /// An earlier try may have been cut off at any point.
    async fn take_in(
        self: &Arc<Self>,
        team: &Arc<Team>,
        Arrival { member, said, .. }: &Arrival,
    ) -> Result<()> {
        let member = team.member(member).await?.ok_or_else(|| Problem::not_found("your account is gone"))?;
        member.require_work()?;
        let owner = self.hub.owner(team, member.clone()).await?;
        let is_new = !self.is_stored().await?
            || self.look(|it| it.totals.last_step == 0 && it.queued.is_empty()).await?;
        let text = if is_new { self.begin_thread(team, &owner, said).await? } else { said.text.clone() };
        let event = self.send(text, Vec::new(), Some(said.id.clone())).await?;
        if self.look(|state| state.queued.contains_key(&event)).await? {
            self.request_run(Order::new(Extent::Whole)).await?;
        }
        self.hub.host.set_note(&self.id, DEBT, &Debt { thread: said.thread.clone(), asked_at: None }).await?;
        team.record(&member, &word(said.thread.service()), Some(format!("a message to {}", self.id))).await;
        Ok(())
    }

    /// Makes the conversation if need be, and returns its first message.
    async fn begin_thread(&self, team: &Team, owner: &Owner, said: &Said) -> Result<String> {
        let background = self.hub.chats.background(said).await.map_err(|Failure { why, may_pass }| {
            Problem::new(
                if may_pass { Code::Storage } else { Code::Conflict },
                format!("the issue cannot be read: {why}"),
            )
        })?;
        let text = format!("{}\n\n{}", said.text, background.text).trim().to_owned();
        if text.is_empty() {
            return Err(Problem::invalid("say what you would like done"));
        }
        if self.is_stored().await? {
            return Ok(text);
        }
        let (id, config) = (Uuid::try_parse(&self.id).map_err(Problem::internal)?, owner.saved_config()?);
        let words = text.split(|c: char| c.is_whitespace() || "<>()[]|\"".contains(c));
        let mut named = words
            .filter(|word| word.starts_with("http"))
            .map(|url| url.trim_end_matches(['.', ',', ':', ';', '!', '?']));
        let repository = named.find_map(|url| Some(Project::at(&config, url).ok()?.address.repository_url()));
        let repository = repository.or(config.forge().repository.clone());

        let mut brief = Brief { attended: true, ..Brief::default() };
        let directory = match &repository {
            Some(url) => owner.clone_for(id, url, "".as_ref(), &mut brief).await?,
            None => format!("{}-{}", word(said.thread.service()), &self.id[..8]).into(),
        };
        owner.create(Newcomer { id, directory, worktree: false, repository: false, brief }).await?;
        if let Some(title) = background.title {
            // Its first message gives it one otherwise.
            let _ = self.rename(&title).await;
        }
        let place = repository
            .unwrap_or("an empty folder, since you named no repository that you have an account for".into());
        self.hub
            .say(
                &said.thread,
                &format!("I am on it, in {place}. Follow along at {}/c/{}", team.url, self.id),
                None,
            )
            .await;
        Ok(text)
    }

    /// Tells the thread how the run has ended, if it waits for that and the run has. `false` if that has to be tried again.
    async fn answer(&self, team: &Team) -> Result<bool> {
        let (hub, link) = (&self.hub, format!("{}/c/{}", team.url, self.id));
        let Some(Debt { thread, asked_at }) = hub.host.note(&self.id, DEBT).await? else { return Ok(true) };
        let run = self.run().await?;
        let (report, is_asking) =
            (run.report.unwrap_or_default(), run.status == Status::WaitingForConfirmation);
        // A question from inside a call does not end the run.
        if !is_asking && (run.activity != Activity::Resting || hub.is_run_wanted(&self.id).await?) {
            return Ok(true);
        }
        let question = self.look(|state| state.questions().next().map(|(id, _)| id)).await?;
        let text = match (run.error, report.answer.filter(|answer| !answer.trim().is_empty())) {
            _ if is_asking && (question.is_none() || question == asked_at) => return Ok(true),
            _ if is_asking => format!("An action needs your approval, at {link}"),
            (Some(problem), _) => format!("The run failed: {}\n{link}", problem.message),
            (None, Some(answer)) => answer,
            (None, None) if run.status == Status::Finished => format!("Done. {link}"),
            (None, None) => format!("I have stopped. {}\n{link}", report.detail.unwrap_or_default()),
        };
        match hub.say(&thread, &text, None).await {
            true => return Ok(false),
            false if is_asking => {
                hub.host.set_note(&self.id, DEBT, &Debt { thread, asked_at: question }).await?
            }
            false => hub.host.erase_note(&self.id, DEBT).await?,
        }
        Ok(true)
    }
}

pub(super) async fn watch(hub: Arc<Hub>) {
    let mut arrivals = hub.bulletin.watch(ARRIVAL);
    // One may have come before it watched.
    let (mut topic, mut last_round) = (Some(ARRIVAL.to_owned()), Instant::now());
    while let Some(heard) = topic {
        let outcome = if heard.is_empty() || last_round.elapsed() >= ROUND {
            last_round = Instant::now();
            continue_all(&hub).await
        } else {
            tend_all(&hub, Vec::new()).await
        };
        if let Err(error) = outcome {
            tracing::error!(%error, "what has arrived from Slack and Jira cannot be read");
        }
        topic = hub.stopping.run_until_cancelled(arrivals.next(ROUND)).await;
    }
}

/// Takes up what the last server left. Its runs must have been queued by now.
pub(super) async fn continue_all(hub: &Arc<Hub>) -> Result<(), Error> {
    if hub.chats.mentions().is_empty() {
        return Ok(());
    }
    tend_all(hub, hub.host.notes::<Debt>(DEBT).await?.into_iter().map(|(id, _)| id).collect()).await
}

/// These conversations, and those for which something has arrived.
async fn tend_all(hub: &Arc<Hub>, ids: Vec<String>) -> Result<(), Error> {
    let arrived =
        hub.host.notes::<Arrival>(ARRIVAL).await?.into_iter().map(|(_, arrival)| arrival.conversation);
    for id in arrived.chain(ids).collect::<BTreeSet<_>>() {
        hub.tasks.spawn(hub.clone().tend(id));
    }
    Ok(())
}
