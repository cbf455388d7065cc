//! Past conversations. Nothing here needs a model, and reading one does not disturb its writer.

mod archive;
mod openhands;
mod timeline;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ironhand_checkpoints::Trees;
use ironhand_events::{BlobId, Event, EventId, EventKind, Spending, State, Status};
use ironhand_llm::Images;
use ironhand_store::{Filter, Lineage, Portion, Store};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::archive::{Export, Exported, Recording};
pub use self::timeline::{Created, Patch};
use crate::{Config, Error, ErrorKind, Result, copies, log};

/// All of the user's conversations.
#[derive(Clone)]
pub struct History {
    /// There is none here if the conversations are on a server.
    store: Option<Store>,
    config: Config,
}

/// A conversation, in brief.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub id: String,
    /// The start of its first message.
    pub title: String,
    /// The directory that it last worked in.
    pub directory: PathBuf,
    /// For an attempt that has not been applied, the directory that its own is a copy of.
    pub copy_of: Option<PathBuf>,
    /// Where it stands. One whose process died is paused.
    pub status: Status,
    /// How many steps it has taken.
    pub steps: u64,
    /// US dollars so far, unless the price of some call is unknown.
    pub cost: Option<f64>,
    /// When it last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub updated: Timestamp,
    /// The number of its newest event.
    pub last_event: EventId,
}

/// A conversation's events.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Transcript {
    /// Every event that can be read, oldest first.
    pub events: Vec<Event>,
    /// The tokens and money that it has used.
    pub spent: Spending,
    /// The same for each model, by name.
    pub spent_by_model: BTreeMap<String, Spending>,
    /// Which events cannot be read, if any.
    pub warning: Option<String>,
}

/// A request, rebuilt from the log.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PastRequest {
    /// The HTTP body.
    pub body: Vec<u8>,
    /// Set if the body differs from the one that was sent.
    pub warning: Option<String>,
}

impl Summary {
    /// The user's directory that its work is for.
    pub fn project(&self) -> &Path {
        self.copy_of.as_ref().unwrap_or(&self.directory)
    }
}

impl History {
    /// Opens the store that `config` names.
    pub async fn open(config: &Config) -> Result<Self> {
        let store = if config.link.is_some() { None } else { Some(config.open_store().await?) };
        Ok(Self { store, config: config.clone() })
    }

    /// Every conversation but those of delegates, the most recently changed first.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        if let Some(link) = &self.config.link {
            return link.list(&[]).await;
        }
        self.list_stored(None).await
    }

    pub(crate) async fn list_stored(&self, portion: Option<Portion>) -> Result<Vec<Summary>> {
        let filter = Filter { lineage: Lineage::WithoutParent, portion, ..Filter::default() };
        self.summarise(self.store()?.list(filter).await?).await
    }

    /// Finds a conversation by its id, by a unique prefix, or as `last`: the latest in `directory`.
    pub async fn find(&self, name: &str, directory: impl AsRef<Path>) -> Result<Summary> {
        if let Some(link) = &self.config.link {
            return link.find(name, directory.as_ref()).await;
        }
        let found = log::find(self.store()?, name, directory.as_ref()).await?;
        Ok(self.summarise(vec![found]).await?.remove(0))
    }

    /// Reads a conversation's events.
    pub async fn transcript(&self, conversation: &Summary) -> Result<Transcript> {
        let log = match &self.config.link {
            Some(link) => {
                log::Log { events: link.events(&conversation.id).await?, loss: None, last_lost: None }
            }
            None => log::load(self.store()?, &conversation.id, conversation.last_event).await?,
        };
        let totals = State::of(&log.events).totals;
        Ok(Transcript {
            spent: totals.spent,
            spent_by_model: totals.spent_by_model,
            events: log.events,
            warning: log.loss,
        })
    }

    /// Rebuilds the request that a step answered. The step after the last gives the one that went
    /// unanswered, or would come next.
    pub async fn request(&self, conversation: &Summary, step: u64) -> Result<PastRequest> {
        let events = log::load(self.store()?, &conversation.id, conversation.last_event).await?.events;
        let reply = events.iter().enumerate().find_map(|(index, event)| match &event.kind {
            EventKind::Reply(reply) if reply.step == step => Some((index, reply)),
            _ => None,
        });
        let state = State::of(&events[..reply.map_or(events.len(), |(index, _)| index)]);
        let Some(model) =
            state.model.as_ref().filter(|_| reply.is_some() || step == state.totals.last_step + 1)
        else {
            let message = format!(
                "there is no request {step}; this conversation's are 1 to {}",
                state.totals.last_step + 1
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        };

        let (request, mut images) = (ironhand_agent::request(&state), Images::new());
        log::load_images(self.store()?, &conversation.id, &request, &mut images).await?;
        let body = ironhand_llm::encode(model, &request, &images).map_err(Error::config)?;
        let sent = reply.and_then(|(_, reply)| reply.request_digest.as_ref());
        let warning = sent.is_some_and(|sent| *sent != BlobId::of(&body)).then(|| {
            "This differs from what was sent: the log is damaged, or another version of Ironhand sent it."
                .into()
        });
        Ok(PastRequest { body, warning })
    }

    /// The body of a request that was not a step, such as for a summary. They are counted from 1.
    pub async fn side_request(&self, conversation: &Summary, number: usize) -> Result<Vec<u8>> {
        let events = self.transcript(conversation).await?.events;
        let calls = events.iter().filter_map(|event| match &event.kind {
            EventKind::SideCall(call) => Some(call),
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no side request {number}; this conversation has {}", calls.len()),
            )
        };
        let call = number.checked_sub(1).and_then(|index| calls.get(index)).ok_or_else(missing)?;
        self.store()?.blob(&conversation.id, call.request.as_str()).await?.ok_or_else(missing)
    }

    /// Erases a conversation, with its delegates, its checkpoints, its temp folder and, for an attempt, its copy of the files.
    /// A directory of the user's stays as it is, a fork's or a worktree's included.
    pub async fn delete(&self, conversation: &Summary) -> Result<()> {
        if let Some(link) = &self.config.link {
            return link.delete(&conversation.id).await;
        }
        let (id, folders) = (&conversation.id, &self.config.folders);
        let (mut leases, mut waiting) = (Vec::new(), vec![id.clone()]);
        while let Some(id) = waiting.pop() {
            leases.push(self.store()?.lease(&id).await?);
            let delegates =
                self.store()?.list(Filter { lineage: Lineage::ChildOf(id), ..Filter::default() }).await?;
            waiting.extend(delegates.into_iter().map(|delegate| delegate.id));
        }
        for lease in leases.into_iter().rev() {
            self.store()?.delete(lease).await?;
        }
        let released = self.trees()?.release(id).await;
        for folder in [folders.temp(id), folders.copy(id), folders.mirror(id)] {
            copies::remove(&folder).map_err(|error| {
                Error::new(
                    ErrorKind::Storage,
                    format!("the conversation is erased, but {} is left: {error}", folder.display()),
                )
            })?;
        }
        Ok(released?)
    }

    fn store(&self) -> Result<&Store> {
        let absent = || Error::config("that needs the store itself, so do it on the server's machine");
        self.store.as_ref().ok_or_else(absent)
    }

    fn trees(&self) -> Result<Trees> {
        Ok(Trees(self.store()?.objects().clone()))
    }

    async fn summarise(&self, all: Vec<ironhand_store::Summary>) -> Result<Vec<Summary>> {
        let status_of = |stored: &ironhand_store::Summary| -> Status {
            serde_json::from_value(stored.status.as_str().into()).unwrap_or_default()
        };
        let running = all.iter().filter(|stored| status_of(stored) == Status::Running);
        let leased = self.store()?.leased(running.map(|stored| stored.id.clone()).collect()).await?;
        let summary = |stored: ironhand_store::Summary| Summary {
            status: match status_of(&stored) {
                Status::Running if !leased.contains(&stored.id) => Status::Paused,
                status => status,
            },
            id: stored.id,
            title: stored.title,
            directory: stored.directory.into(),
            steps: stored.steps,
            cost: stored.cost,
            copy_of: stored.copy_of.map(PathBuf::from),
            updated: Timestamp::from_millisecond(stored.updated_ms).unwrap_or_default(),
            last_event: stored.last_event,
        };
        Ok(all.into_iter().map(summary).collect())
    }
}
