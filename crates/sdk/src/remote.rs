//! A conversation on a server. [`Conversation`](crate::Conversation) documents it.

mod history;
mod link;
mod replica;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_events::{Decision, EventId, State, Status};
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) use self::link::Link;
pub(crate) use self::replica::Replica;
use crate::conversation::Extent;
use crate::conversation::journal::closed;
use crate::conversation::subscription::Past;
use crate::wire::{self, Activity, Snapshot};
use crate::{
    Config, Error, ModelInfo, Report, Result, Rewind, RewindReport, SlashCommand, Subscription, Survey, lock,
};

/// How long the server holds one request while a run lasts, in seconds.
const POLL: u64 = 25;

/// What a [`Builder`](crate::Builder) asks for.
pub(crate) struct Opening<'a> {
    pub config: &'a Config,
    pub directory: Option<&'a Path>,
    pub worktree: bool,
    pub attended: bool,
    pub waits: bool,
}

#[derive(Clone)]
pub(crate) struct Remote(Arc<Inner>);

struct Inner {
    link: Link,
    id: String,
    replica: Arc<Replica>,
    opened_at: EventId,
    /// Whether a run was queued or under way then.
    was_busy: bool,
    waits: bool,
    model: Mutex<ModelInfo>,
    commands: Mutex<Vec<SlashCommand>>,
    /// Keeps a pause from overtaking the run that it is meant for.
    orders: Arc<tokio::sync::Mutex<()>>,
    /// Ends the present run's wait for an approval.
    stop: Mutex<CancellationToken>,
    closing: CancellationToken,
    _close_if_dropped: DropGuard,
}

impl Opening<'_> {
    fn link(&self) -> Result<&Link> {
        self.config.link.as_ref().ok_or_else(|| Error::internal("there is no server"))
    }

    fn amendment(&self) -> wire::Amendment {
        wire::Amendment {
            title: None,
            attended: self.attended.then_some(true),
            settings: self.config.choices_for_server(),
            secrets: self.config.secrets_for_server(),
            mcp_servers: self
                .config
                .own_servers
                .iter()
                .map(|it| (it.name.clone(), it.fields.clone()))
                .collect(),
        }
    }
}

impl Remote {
    pub(crate) async fn start(opening: Opening<'_>) -> Result<Self> {
        let wire::Amendment { settings, secrets, mcp_servers, .. } = opening.amendment();
        let (directory, worktree, attended) =
            (opening.directory.map(Into::into), opening.worktree, opening.attended);
        let new = wire::NewConversation {
            directory,
            worktree,
            attended,
            settings,
            secrets,
            mcp_servers,
            ..Default::default()
        };
        let snapshot = opening.link()?.call(Method::POST, "/conversations", &new).await?;
        Self::attach(&opening, snapshot, 0).await
    }

    pub(crate) async fn resume(opening: Opening<'_>, name: &str) -> Result<Self> {
        let link = opening.link()?;
        let found = link.find(name, opening.directory.unwrap_or(Path::new("."))).await?;
        let snapshot =
            link.call(Method::PATCH, &format!("/conversations/{}", found.id), &opening.amendment()).await?;
        Self::attach(&opening, snapshot, found.last_event).await
    }

    async fn attach(opening: &Opening<'_>, snapshot: Snapshot, opened_at: EventId) -> Result<Self> {
        let (link, id, closing) = (opening.link()?.clone(), snapshot.summary.id, CancellationToken::new());
        let replica =
            Replica::follow(link.clone(), &id, opening.config.progress.clone(), closing.clone()).await?;
        let (commands, orders, stop) = Default::default();
        let (model, waits, _close_if_dropped) =
            (snapshot.model.into(), opening.waits, closing.clone().drop_guard());
        let inner = Inner {
            link,
            id,
            replica,
            opened_at,
            was_busy: snapshot.activity != Activity::Resting,
            waits,
            model,
            commands,
            orders,
            stop,
            closing,
            _close_if_dropped,
        };
        let remote = Self(Arc::new(inner));
        remote.survey().await?;
        remote.0.replica.reach(snapshot.summary.last_event).await?;
        Ok(remote)
    }

    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.replica.state()
    }

    pub(crate) fn opened_at(&self) -> EventId {
        self.0.opened_at
    }

    pub(crate) fn was_busy(&self) -> bool {
        self.0.was_busy
    }

    pub(crate) fn model(&self) -> ModelInfo {
        lock(&self.0.model).clone()
    }

    pub(crate) async fn survey(&self) -> Result<Survey> {
        let survey: Survey = self.0.link.get(&self.path("/survey")?, &[]).await?;
        lock(&self.0.commands).clone_from(&survey.commands);
        Ok(survey)
    }

    pub(crate) fn slash_commands(&self) -> Vec<SlashCommand> {
        lock(&self.0.commands).clone()
    }

    pub(crate) async fn decide(&self, request: EventId, decision: Decision) -> Result<()> {
        let action = self.state().approvals.get(&request).map_or(0, |(asked, _)| asked.action);
        let ruling = wire::Ruling { action, decision, run: false };
        self.change(Method::POST, &format!("/approvals/{request}"), &ruling).await
    }

    pub(crate) async fn set_planning(&self, is_planning: bool) -> Result<()> {
        let settings = [("plan".into(), Value::from(is_planning))].into();
        self.change(Method::PATCH, "", &wire::Amendment { settings, ..Default::default() }).await
    }

    pub(crate) async fn rename(&self, title: &str) -> Result<()> {
        self.change(Method::PATCH, "", &wire::Amendment { title: Some(title.into()), ..Default::default() })
            .await
    }

    pub(crate) async fn switch_model(&self, name: &str) -> Result<()> {
        self.change(Method::POST, "/model", &wire::ModelChoice { name: name.into() }).await
    }

    pub(crate) async fn condense(&self) -> Result<()> {
        self.change(Method::POST, "/condense", &()).await
    }

    /// The link gives each call a key of its own.
    pub(crate) async fn send(
        &self,
        text: String,
        images: Vec<Vec<u8>>,
        _key: Option<String>,
    ) -> Result<EventId> {
        let images = images.iter().map(|bytes| BASE64_STANDARD.encode(bytes)).collect();
        let wire::Receipt { event } =
            self.post("/messages", &wire::Message { text, images, run: false }).await?;
        self.0.replica.reach(event).await.map(|()| event)
    }

    pub(crate) async fn ask(&self, question: &str) -> Result<String> {
        Ok(self.post::<wire::Words>("/ask", &wire::Words { text: question.into() }).await?.text)
    }

    pub(crate) async fn rewind(&self, rewind: Rewind) -> Result<RewindReport> {
        let report = self.0.link.rewind(self.id(), rewind).await?;
        self.take(self.0.link.get(&self.path("")?, &[]).await?).await.map(|()| report)
    }

    pub(crate) async fn run(&self, extent: Extent) -> Result<Report> {
        self.follow_run(Some(if extent == Extent::Whole { "/run" } else { "/step" })).await
    }

    pub(crate) async fn join_run(&self) -> Result<Report> {
        self.follow_run(None).await
    }

    pub(crate) fn pause(&self) {
        self.halt("/pause");
    }

    pub(crate) fn interrupt(&self) {
        self.halt("/interrupt");
    }

    pub(crate) fn subscribe_after(&self, event: EventId) -> Subscription {
        Subscription::new(Past::Copied(self.0.replica.clone()), self.0.replica.listen(), event)
    }

    pub(crate) async fn close(&self) {
        // An interrupt that is on its way has to arrive.
        let _sent = self.0.orders.lock().await;
        self.0.closing.cancel();
        self.0.replica.end(None);
    }

    async fn follow_run(&self, order: Option<&str>) -> Result<Report> {
        /// Interrupts the run if its future is dropped.
        struct Unfinished<'a>(Option<&'a Remote>);

        impl Drop for Unfinished<'_> {
            fn drop(&mut self) {
                self.0.inspect(|remote| remote.interrupt());
            }
        }

        let mut unfinished = Unfinished(order.map(|_| self));
        let outcome = self.0.closing.run_until_cancelled(self.see_run_through(order)).await;
        unfinished.0 = None;
        outcome.ok_or_else(closed)?
    }

    async fn see_run_through(&self, mut order: Option<&str>) -> Result<Report> {
        let (stop, again) = (CancellationToken::new(), order.unwrap_or("/run"));
        *lock(&self.0.stop) = stop.clone();
        let (spent_before, mut earlier_steps) = (self.state().totals.spent, 0);
        loop {
            if let Some(order) = order.take() {
                let _in_turn = self.0.orders.lock().await;
                self.post::<wire::Run>(order, &()).await?;
            }
            let run: wire::Run = self.0.link.get(&self.path("/run")?, &[("wait", &POLL.to_string())]).await?;
            self.0.replica.reach(run.last_event).await?;
            let is_asking = run.status == Status::WaitingForConfirmation && run.activity != Activity::Queued;
            if run.activity != Activity::Resting && !is_asking {
                continue;
            }
            run.error.map_or(Ok(()), |problem| Err(link::error_of(problem)))?;
            let mut report = run.report.unwrap_or(Report { status: run.status, ..Report::default() });
            (report.steps, report.spent) =
                (report.steps + earlier_steps, self.state().totals.spent.since(&spent_before));
            let answered = self.0.replica.until(|state| state.questions().next().is_none());
            if !(is_asking && self.0.waits) || stop.run_until_cancelled(answered).await.transpose()?.is_none()
            {
                return Ok(report);
            }
            // Whoever answered may have had it go on already.
            order = (self.state().status == Status::WaitingForConfirmation).then_some(again);
            earlier_steps = report.steps;
        }
    }

    fn halt(&self, order: &'static str) {
        lock(&self.0.stop).cancel();
        let (remote, in_turn) = (self.clone(), self.0.orders.clone().try_lock_owned());
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            let _in_turn = match in_turn {
                Ok(in_turn) => in_turn,
                Err(_) => remote.0.orders.clone().lock_owned().await,
            };
            // If the server is out of reach, the run says so.
            let _ = remote.post::<wire::Run>(order, &()).await;
        });
    }

    /// Returns once this side shows the change.
    async fn change(&self, method: Method, rest: &str, body: &impl Serialize) -> Result<()> {
        self.take(self.0.link.call(method, &self.path(rest)?, body).await?).await
    }

    async fn take(&self, snapshot: Snapshot) -> Result<()> {
        *lock(&self.0.model) = snapshot.model;
        self.0.replica.reach(snapshot.summary.last_event).await
    }

    async fn post<T: DeserializeOwned>(&self, rest: &str, body: &impl Serialize) -> Result<T> {
        self.0.link.call(Method::POST, &self.path(rest)?, body).await
    }

    fn path(&self, rest: &str) -> Result<String> {
        if self.0.closing.is_cancelled() {
            Err(closed())
        } else {
            Ok(format!("/conversations/{}{rest}", self.0.id))
        }
    }
}
