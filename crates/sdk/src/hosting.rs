//! What the server and the other front ends need beyond the public API. It is no part of that.
#![allow(missing_docs, reason = "internal to Ironhand")]

mod administration;
mod belongings;
mod editor;
pub mod evaluation;
mod sealed;
mod signals;
mod snapshots;
mod tenancy;
mod workbench;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use ironhand_browser::Picture;
use ironhand_events::{Choice, Event, EventId, ToolSpec};
pub use ironhand_events::{State, active_branch, keep_both_ends, left_out};
pub use ironhand_mcp::await_browser;
use ironhand_store::Store;
pub use ironhand_store::{Fellowship, Holder, Lease, Portion};
pub use ironhand_workspace::protocol::{DirectoryEntry, EntryKind, Listing as Directory, WindowSize};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::administration::UsersSettings;
pub use self::administration::{Change, Profile, SkillInfo};
pub(crate) use self::belongings::Belongings;
pub use self::editor::Editor;
pub use self::sealed::SealedFile;
pub use self::signals::Signals;
pub use self::tenancy::{Meter, Permit, Policy, Reach, Tenancy};
pub use self::workbench::{Ran, TerminalInput, TerminalOutput, Workbench};
pub use crate::config::{
    ForgeSettings, OrganisationSettings, ScheduleSettings, ServerSettings, TeamSettings,
};
pub use crate::conversation::attempts::MOST_ATTEMPTS;
use crate::conversation::journal::{Journal, renamed};
pub use crate::conversation::{Extent, Purse, delegate_id};
use crate::conversation::{Handle, Local, attempts};
pub use crate::doctor::try_model;
use crate::{
    Builder, Config, Conversation, Error, ErrorKind, History, Report, Result, Sandbox, Summary, log, secrets,
};

/// Stands in for the key of an address that needs none.
pub(crate) const NO_KEY: &str = "none";
const MOST_ENTRIES: usize = 10_000;
const LONGEST_CHECK: std::time::Duration = std::time::Duration::from_secs(5);
const BRIEF: &str = "brief";
const TOKEN_VARIABLE: &str = "SESSION_API_KEY";

/// What a client has asked for one conversation. It is stored, encrypted, so it only gains fields.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub settings: BTreeMap<String, Value>,
    /// The model that has since replaced the one in the settings.
    pub switched_to: Option<String>,
    /// `None` is the stored secret of that name.
    pub secrets: BTreeMap<String, Option<String>>,
    pub mcp_servers: BTreeMap<String, Value>,
    pub hooks: Option<Value>,
    pub instructions: Option<String>,
    pub system_prompt: Option<String>,
    /// Markdown, by the path that its file would have.
    pub skills: BTreeMap<String, String>,
    /// Markdown, by name.
    pub agents: BTreeMap<String, String>,
    /// Tools that the client carries out when it sees the call. The model hears only that it was passed on.
    pub client_tools: Vec<ToolSpec>,
    pub attended: bool,
    /// Refuses a call from inside another that needs approval, where a run would otherwise wait.
    pub never_waits: bool,
}

/// One server's hold on the user's files and store.
pub struct Host {
    store: Store,
    history: History,
    /// The settings as the server started with them.
    terms: Config,
    users: Mutex<UsersSettings>,
    token: String,
}

impl Brief {
    pub(crate) fn has_key(&self) -> bool {
        self.settings
            .get("llm.api_key")
            .is_some_and(|key| !key.is_null() && key.as_str().is_none_or(|it| !it.trim().is_empty()))
    }
}

impl Host {
    pub async fn open(terms: Config) -> Result<Self> {
        terms.check_key_flags()?;
        let (store, token) = (terms.open_store().await?, token(&terms)?);
        let history = History::open(&terms.clone().hosting(&store, &Brief::default())?).await?;
        Ok(Self { store, history, users: UsersSettings::new(&terms).into(), terms, token })
    }

    pub fn settings(&self) -> &ServerSettings {
        &self.terms.settings.server
    }

    pub fn team(&self) -> &TeamSettings {
        &self.terms.settings.team
    }

    /// From the environment, a trusted `.env` or the stored secrets.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.terms.variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Fails if a sandbox around a folder in this real path could change what runs outside it.
    pub fn check_root(&self, root: &Path) -> Result<()> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let home = self.terms.environment.get("HOME").map(|home| real(Path::new(home)));
        let overlaps = |own: &std::path::PathBuf| real(own).starts_with(root) || root.starts_with(real(own));
        let problem = match self.terms.folders.private().into_iter().find(overlaps) {
            _ if !self.is_sandboxed() => return Ok(()),
            _ if home.is_some_and(|home| home.starts_with(root)) => "holds your whole home folder".into(),
            Some(own) => format!("overlaps Ironhand's own files ({})", own.display()),
            None => return Ok(()),
        };
        Err(Error::config(format!(
            "the root {} {problem}, which clients must not reach. Name a folder of projects with --root",
            root.display()
        )))
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn is_token_generated(&self) -> bool {
        self.variable(TOKEN_VARIABLE).is_none()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.terms.backend().is_sandbox()
    }

    pub fn backend(&self) -> &'static str {
        self.terms.backend().name()
    }

    /// Whether all pods get one volume, and so each other's files.
    pub fn shares_a_volume(&self) -> bool {
        self.backend() == "kubernetes" && self.terms.settings.kubernetes.volume_claim.is_some()
    }

    /// `None` unless other servers can share its store.
    pub fn fellowship(&self) -> Option<Fellowship> {
        self.store.fellowship()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// `config` for a conversation with this brief, unless that asks for what a client may not have.
    pub fn admit(&self, mut config: Config, brief: &Brief) -> Result<Config> {
        config.model_secrets.push(self.token.as_str().into());
        config.hosting(&self.store, brief)
    }

    /// `config` as one person on a team has it.
    pub fn let_to(&self, config: Config, tenancy: Tenancy) -> Result<Config> {
        config.for_tenant(tenancy, self.terms.backend())
    }

    pub fn check_policy(&self, policy: &Policy) -> Result<()> {
        self.terms.check_policy(policy)
    }

    /// Takes out of a brief what the server has since come to forbid, and returns those keys.
    pub fn outlaw(config: &Config, brief: &mut Brief) -> Vec<String> {
        let is_forbidden = |key: &String, value: &mut Value| {
            !key.starts_with("llm.") && !key.starts_with("profiles.") && config.vet(key, value).is_err()
        };
        brief.settings.extract_if(.., is_forbidden).map(|(key, _)| key).collect()
    }

    /// Fails if the store cannot be read, or has no room.
    pub async fn check(&self) -> Result<()> {
        let silent = |_| Error::new(ErrorKind::Storage, "the store does not answer");
        tokio::time::timeout(LONGEST_CHECK, self.store.note("", BRIEF)).await.map_err(silent)??;
        Ok(self.store.ensure_room().await?)
    }

    /// Those that can be read among the `count` that follow `after`.
    pub async fn events(
        &self,
        id: &str,
        after: EventId,
        count: usize,
    ) -> Result<(Vec<Event>, Option<EventId>)> {
        let records = self.store.read(id, after, count).await?;
        let events = records.iter().filter_map(|record| Event::decode(&record.bytes).ok());
        Ok((events.collect(), records.last().map(|record| record.id)))
    }

    /// The conversation that a delegate works for.
    pub async fn parent_of(&self, id: &str) -> Result<Option<String>> {
        Ok(log::find(&self.store, id, Path::new(".")).await?.parent)
    }

    pub async fn list(&self, portion: Portion) -> Result<Vec<Summary>> {
        self.history.list_stored(Some(portion)).await
    }

    pub async fn state(&self, id: &str) -> Result<State> {
        Ok(State::of(&log::load(&self.store, id, 0).await?.events))
    }

    pub async fn blob(&self, id: &str, blob: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.store.blob(id, blob).await?)
    }

    /// For a conversation that is not open.
    pub async fn rename(&self, id: &str, title: &str) -> Result<()> {
        Journal::append_to_stored(&self.store, id, renamed(&self.terms.masker().mask(title))?).await
    }

    pub fn check_title(title: &str) -> Result<()> {
        renamed(title).map(drop)
    }

    /// One that began elsewhere has an empty one.
    pub async fn brief(&self, id: &str) -> Result<Brief> {
        let sealed = self.store.note(id, BRIEF).await?;
        sealed.map_or(Ok(Brief::default()), |sealed| secrets::unseal(&self.terms.folders, &sealed))
    }

    pub async fn set_brief(&self, id: &str, brief: &Brief) -> Result<()> {
        let sealed = (*brief != Brief::default()).then(|| secrets::seal(&self.terms.folders, brief));
        Ok(self.store.set_note(id, BRIEF, sealed.transpose()?).await?)
    }

    /// A damaged one counts as none.
    pub async fn note<T: serde::de::DeserializeOwned>(&self, id: &str, name: &str) -> Result<Option<T>> {
        Ok(self.store.note(id, name).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub async fn set_note(&self, id: &str, name: &str, note: &impl Serialize) -> Result<()> {
        Ok(self.store.set_note(id, name, Some(serde_json::to_vec(note).map_err(Error::internal)?)).await?)
    }

    pub async fn erase_note(&self, id: &str, name: &str) -> Result<()> {
        Ok(self.store.set_note(id, name, None).await?)
    }

    /// Every conversation's note of this name, the least recently written first.
    pub async fn notes<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Vec<(String, T)>> {
        Ok(readable(self.store.notes(name).await?))
    }

    /// The notes under one id, which need not be a conversation's, by falling name from just before `before`.
    pub async fn notes_of<T: serde::de::DeserializeOwned>(
        &self,
        id: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, T)>> {
        Ok(readable(self.store.notes_of(id, before, limit).await?))
    }

    /// Brings the changes of an attempt that is not open to the directory in `config`. Returns the conflicts, and warnings.
    pub async fn deliver(&self, config: &Config, id: &str) -> Result<(Vec<String>, Vec<String>)> {
        attempts::record_copy(config, &self.store, id).await?;
        attempts::deliver(config, &self.store, id, Conversation::builder().place(config)?).await
    }

    /// Where a server keeps files for a moment, out of every sandbox's reach.
    pub fn spool(&self) -> &Path {
        &self.terms.folders.data
    }
}

fn readable<T: serde::de::DeserializeOwned>(notes: Vec<(String, Vec<u8>)>) -> Vec<(String, T)> {
    notes.into_iter().filter_map(|(key, bytes)| Some((key, serde_json::from_slice(&bytes).ok()?))).collect()
}

/// The same for the same text. It is of version 8, which no client may choose, so none can take it first.
pub fn derived_id(text: &str) -> uuid::Uuid {
    let digest = ironhand_events::BlobId::of(text.as_bytes());
    let bytes = uuid::Uuid::try_parse(&digest.as_str()[..32]).unwrap_or_default().into_bytes();
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// A generated one is kept, so that links and clients outlast a restart.
fn token(config: &Config) -> Result<String> {
    if let Some(token) = config.variable(TOKEN_VARIABLE).filter(|token| !token.trim().is_empty()) {
        return Ok(token.trim().into());
    }
    let file = config.server_token_file();
    let failed =
        |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", file.display()));
    let _lock = ironhand_mcp::lock_beside(&file).map_err(failed)?;
    if let Some(token) = config.server_token() {
        return Ok(token);
    }
    let token = [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()].map(|half| half.simple().to_string()).concat();
    ironhand_mcp::write_private(&file, token.as_bytes()).map_err(failed)?;
    Ok(token)
}

impl Config {
    /// The token of a server that this user runs on this machine, if it made its own.
    #[doc(hidden)]
    pub fn server_token(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.server_token_file()).ok()?;
        Some(text.trim().to_owned()).filter(|token| !token.is_empty())
    }

    /// `max_cost` in US dollars, if there is one.
    #[doc(hidden)]
    pub fn cost_limit(&self) -> Option<f64> {
        self.settings.max_cost.map(|dollars| dollars.0).filter(|dollars| dollars.is_finite())
    }

    fn server_token_file(&self) -> std::path::PathBuf {
        self.folders.data.join("server/token")
    }
}

pub fn with_id(mut builder: Builder, id: uuid::Uuid) -> Builder {
    builder.id = Some(id.to_string());
    builder
}

pub fn with_purse(mut builder: Builder, purse: Option<Arc<Purse>>) -> Builder {
    builder.purse = purse;
    builder
}

/// Like [`Builder::attempts`], for a caller who runs each by itself.
pub async fn start_attempts(builder: Builder, ids: Vec<String>) -> Result<Vec<Conversation>> {
    Ok(Box::pin(builder.attempts_as(ids)).await?.conversations().to_vec())
}

/// Compares attempts as they stand, and records the choice. One that was interrupted has only dropped out.
pub async fn choose(conversations: &[Conversation], task: &str) -> Result<Choice> {
    let all = conversations.iter().map(|it| local(it).cloned()).collect::<Result<Vec<_>>>()?;
    let outcomes =
        all.iter().map(|it| Ok(Report { status: it.state().status, ..Report::default() })).collect();
    Ok(attempts::compare(&all, outcomes, task).await?.choice)
}

/// What the agent's browser shows, if it is running.
pub async fn browser_picture(conversation: &Conversation) -> Result<Option<Picture>> {
    Ok(local(conversation)?.browser_picture().await)
}

pub async fn send(
    conversation: &Conversation,
    text: String,
    images: Vec<Vec<u8>>,
    key: Option<String>,
) -> Result<EventId> {
    local(conversation)?.send(text, images, key).await
}

pub async fn record_edits(conversation: &Conversation) -> Result<()> {
    local(conversation)?.record_edits().await
}

pub async fn run(conversation: &Conversation, extent: Extent) -> Result<Report> {
    local(conversation)?.run(extent).await
}

/// Asks as `config` says, from the next action on.
pub fn adopt_policy(conversation: &Conversation, config: &Config) -> Result<()> {
    local(conversation).map(|local| local.set_policy(config.settings.confirm))
}

pub fn workbench(conversation: &Conversation) -> Result<Workbench> {
    local(conversation)?.workbench()
}

pub fn workbench_of(sandbox: &Sandbox, config: &Config) -> Workbench {
    Workbench::new(sandbox.workspace.clone(), config.masker().into())
}

/// Like [`Sandbox::close`], while others still hold it.
pub async fn close(sandbox: &Sandbox) {
    sandbox.end().await;
}

fn local(conversation: &Conversation) -> Result<&Local> {
    match &conversation.0 {
        Handle::Local(local) => Ok(local),
        Handle::Remote(_) => Err(Error::internal("a server's conversation is on another server")),
    }
}
