//! The conversations that the server hosts. It knows nothing of HTTP.

mod access;
mod contest;
mod feed;
mod home;
mod hosted;
mod inbox;
mod lifecycle;
mod owner;
mod resolving;
mod roots;
mod runs;
mod schedules;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ironhand_forge::SignIn;
use ironhand_sdk::events::Status;
use ironhand_sdk::hosting::Host;
use ironhand_sdk::wire::Activity;
use ironhand_sdk::{Config, Error, ErrorKind, Summary};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::access::{Access, Caller, Seen};
pub(crate) use self::contest::{Delivery, Stage};
pub(crate) use self::feed::{Feed, News};
use self::home::Homes;
pub(crate) use self::home::{Peer, Subject};
pub(crate) use self::hosted::Hosted;
pub(crate) use self::lifecycle::Newcomer;
pub(crate) use self::owner::Owner;
pub(crate) use self::roots::Roots;
pub(crate) use self::runs::{Halt, Order};
use self::schedules::Schedule;
use crate::bulletin::Bulletin;
use crate::chat::Chats;
use crate::problem::{Problem, Result};
use crate::team::Team;
use crate::telemetry::{Metrics, Traces};
use crate::turnstile::Turnstile;
use crate::webhooks::Webhooks;
use crate::{Configure, lock};

const MOST_RUNS_VARIABLE: &str = "OH_MAX_CONCURRENT_RUNS";
const LONGEST_CLOSING: Duration = Duration::from_secs(45);
const LONGEST_SWEEP_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Hub {
    pub host: Arc<Host>,
    /// The operator's.
    pub roots: Roots,
    pub team: Option<Arc<Team>>,
    pub chats: Chats,
    pub max_runs: usize,
    pub metrics: Metrics,
    pub traces: Traces,
    pub webhooks: Webhooks,
    /// Cancelled as a shutdown begins, when that will wait no longer, and once every conversation is closed.
    pub stopping: CancellationToken,
    pub out_of_time: CancellationToken,
    pub stopped: CancellationToken,
    /// What has to end before the process does.
    pub tasks: TaskTracker,
    /// Those that wait for a browser to come back from a forge, the oldest first, each with its owner's id.
    pub sign_ins: Mutex<Vec<(String, SignIn)>>,
    pub bulletin: Bulletin,
    turnstile: Arc<Turnstile>,
    configure: Configure,
    /// `None` unless other servers can share the store.
    homes: Option<Homes>,
    /// Those that are in use, or were lately.
    hosted: Mutex<HashMap<String, Arc<Hosted>>>,
    /// One for each run that may be under way. They are handed out in the order of asking.
    turns: Semaphore,
}

impl Hub {
    pub(crate) async fn open(configure: Configure, directory: &Path) -> Result<Arc<Self>, Error> {
        let show = |line: &str| tracing::info!("{line}");
        let configure: Configure = Box::new(move |directory| Ok(configure(directory)?.on_progress(show)));
        let host = Arc::new(Host::open(overall(&configure, directory)?).await?);
        let roots = Roots::new(&host.settings().roots, directory, host.variable("HOME").as_deref())?;
        roots.all().iter().try_for_each(|root| host.check_root(root))?;
        let max_runs = match host.variable(MOST_RUNS_VARIABLE).filter(|_| host.settings().max_runs.is_none())
        {
            Some(text) => {
                text.parse::<std::num::NonZeroU16>().map(|most| most.get().into()).map_err(|_| {
                    Error::new(
                        ErrorKind::Config,
                        format!("{MOST_RUNS_VARIABLE} must be a number from 1 to 65535"),
                    )
                })?
            }
            None => host.settings().max_runs(),
        };
        Schedule::all(&host)?;
        let (traces, webhooks) = (Traces::new(&host).await?, Webhooks::new(&host)?);
        let (metrics, stopping, out_of_time, stopped, tasks, sign_ins, hosted) = Default::default();
        let turns = Semaphore::new(max_runs);
        let bulletin = Bulletin::new(host.fellowship());
        let turnstile = Arc::new(Turnstile::new(host.fellowship(), bulletin.clone()));
        Ok(Arc::new(Self {
            team: Team::open(&host, &roots, &bulletin, &turnstile)?,
            chats: Chats::new(&host)?,
            bulletin,
            turnstile,
            homes: host.fellowship().map(Homes::new),
            host,
            roots,
            max_runs,
            metrics,
            traces,
            webhooks,
            stopping,
            out_of_time,
            stopped,
            tasks,
            sign_ins,
            configure,
            hosted,
            turns,
        }))
    }

    /// Takes up what the last server left, and starts the work in the background.
    pub(crate) async fn begin(self: &Arc<Self>) -> Result<(), Error> {
        self.take_up_all().await?;
        self.webhooks.begin(self);
        tokio::spawn(sweep(Arc::downgrade(self)));
        tokio::spawn(home::watch(self.clone()));
        tokio::spawn(self.bulletin.clone().relay());
        if self.team.is_some() {
            tokio::spawn(owner::evict(self.clone()));
            tokio::spawn(inbox::watch(self.clone()));
        }
        Schedule::all(&self.host)?
            .into_iter()
            .for_each(|schedule| drop(self.tasks.spawn(schedule.keep(self.clone()))));
        Ok(())
    }

    /// It leaves alone what is being seen to, here or elsewhere.
    async fn take_up_all(self: &Arc<Self>) -> Result<(), Error> {
        runs::continue_all(self).await?;
        contest::continue_all(self).await?;
        resolving::continue_all(self).await?;
        inbox::continue_all(self).await?;
        self.webhooks.continue_all(self).await
    }

    /// By its id, or a unique prefix.
    pub(crate) async fn find(self: &Arc<Self>, name: &str) -> Result<Arc<Hosted>> {
        let known = lock(&self.hosted).get(name).filter(|hosted| hosted.exists()).cloned();
        if let Some(hosted) = known {
            return Ok(hosted);
        }
        let summary = match self.host.history().find(name, ".").await {
            Ok(summary) if name != "last" && self.holds(&summary) => summary,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => return Err(unknown()),
        };
        Ok(self.slot(&summary.id))
    }

    /// Of a run on another server, only its log tells.
    pub(crate) fn activity_of(&self, summary: &Summary) -> Activity {
        match lock(&self.hosted).get(&summary.id).map_or(Activity::Resting, |hosted| hosted.activity()) {
            Activity::Resting if self.has_peers() && summary.status == Status::Running => Activity::Running,
            activity => activity,
        }
    }

    pub(crate) fn all_hosted(&self) -> Vec<Arc<Hosted>> {
        lock(&self.hosted).values().cloned().collect()
    }

    /// Runs pause after their step, and go on when the next server starts.
    pub(crate) async fn shut_down(&self) {
        self.stopping.cancel();
        let closing = self.all_hosted().into_iter().map(|hosted| async move { hosted.shut_down().await });
        let mut closed = std::pin::pin!(closing.collect::<JoinSet<()>>().join_all());
        if timeout(self.host.settings().shutdown_time.0, &mut closed).await.is_err() {
            self.out_of_time.cancel();
            // What is still starting then is left as a crash would leave it.
            let _ = timeout(LONGEST_CLOSING, closed).await;
        }
        self.stopped.cancel();
    }

    /// The one place that stands for this id, whether or not there is such a conversation yet.
    fn slot(self: &Arc<Self>, id: &str) -> Arc<Hosted> {
        let mut all = lock(&self.hosted);
        let hosted = all.entry(id.into()).or_insert_with(|| Hosted::new(self, id));
        hosted.clone()
    }
}

fn unknown() -> Problem {
    Problem::not_found("there is no such conversation, or that prefix fits several")
}

/// An agent can break its project's settings, and that stops only the conversations there.
fn overall(configure: &Configure, directory: &Path) -> Result<Config, Error> {
    configure(Some(directory)).or_else(|error| {
        let config = configure(None)?;
        tracing::warn!("going on without the project's settings: {error}");
        Ok(config)
    })
}

/// Ends the sandboxes that nobody has used for a while, and forgets those conversations.
async fn sweep(hub: Weak<Hub>) {
    while let Some(hub) = hub.upgrade().filter(|hub| !hub.stopping.is_cancelled()) {
        let idle_time = hub.host.settings().idle_time.0;
        tokio::time::sleep(LONGEST_SWEEP_WAIT.min(idle_time / 4)).await;
        lock(&hub.hosted)
            .retain(|_, hosted| Arc::strong_count(hosted) > 1 || !hosted.is_forgettable(idle_time));
        for hosted in hub.all_hosted().into_iter().filter(|hosted| hosted.is_idle(idle_time)) {
            hub.tasks.spawn(async move { hosted.sleep_if_idle(idle_time).await });
        }
    }
}
