//! Starts, replaces and ends a workspace's executor, with all that has to follow it from one to the next.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ironhand_executor::protocol::{End, Failure, Peer, Welcome};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::mirror::Mirror;
use crate::tunnel::Tunnels;
use crate::{Backend, Connection, Fence, OpenError, Options, lock};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const END_TIMEOUT: Duration = Duration::from_secs(2);
/// A daemon may have a large copy to remove, and an engine may be slow to say why a container has gone.
const GUEST_END_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a run that is over still waits for a lost connection. A resume can do the rest.
const LAST_PATIENCE: Duration = Duration::from_secs(5);

const TAKEN_OVER: &str = "another process has taken this workspace over";

/// What the host does for an executor.
#[derive(Default)]
pub(crate) struct Services {
    mirror: Option<Mutex<Mirror>>,
    tunnels: Tunnels,
    /// Whether a daemon is left running at the end.
    keeps: bool,
    fence: OnceLock<Fence>,
}

pub(super) struct Core {
    pub backend: Box<dyn Backend>,
    pub news: std::sync::Mutex<Vec<String>>,
    services: Services,
    link: Mutex<Option<Link>>,
    warnings: std::sync::Mutex<Vec<String>>,
    has_begun: AtomicBool,
    is_closed: AtomicBool,
}

struct Link {
    peer: Arc<Peer>,
    ended: Pin<Box<dyn Future<Output = String> + Send>>,
}

impl Services {
    pub(crate) fn new(options: &Options, mirror: Option<Mirror>) -> Self {
        let fence = options.fence.clone().map(OnceLock::from).unwrap_or_default();
        Self {
            mirror: mirror.map(Mutex::new),
            tunnels: Tunnels::new(options),
            keeps: options.sandbox.keep,
            fence,
        }
    }
}

impl Core {
    pub(super) fn new(backend: Box<dyn Backend>, services: Services) -> Self {
        let (news, link, warnings, has_begun, is_closed) = Default::default();
        Self { backend, news, services, link, warnings, has_begun, is_closed }
    }

    pub(super) async fn begin(&self) -> Result<Welcome, OpenError> {
        if let Some(mirror) = &self.services.mirror
            && mirror.lock().await.is_outdated()
        {
            // Its shell, and any command in it, belong to steps that have been undone.
            self.end(self.greet().await?.0, false).await;
        }
        let (link, welcome) = self.connect().await?;
        *self.link.lock().await = Some(link);
        self.has_begun.store(true, Ordering::Relaxed);
        let refused = self.services.tunnels.offer_ports().await;
        lock(&self.warnings).extend(refused);
        Ok(welcome)
    }

    pub(super) async fn peer(&self) -> Result<Arc<Peer>, Failure> {
        if self.is_taken_over().await {
            return Err(Failure::other(TAKEN_OVER));
        }
        let mut link = self.link.lock().await;
        if let Some(dead) = link.take_if(|link| link.peer.is_closed()) {
            let last_words = self.hang_up(dead).await;
            lock(&self.news)
                .extend((!last_words.is_empty()).then(|| format!("The sandbox ended: {last_words}")));
        }
        if let Some(link) = &*link {
            return Ok(link.peer.clone());
        }
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Failure::other("the workspace is closed"));
        }
        let restarted = Box::pin(self.connect()).await;
        let (new, _) =
            restarted.map_err(|error| Failure::other(format!("the sandbox could not restart: {error}")))?;
        Ok(link.insert(new).peer.clone())
    }

    pub(super) async fn news(&self) -> Vec<String> {
        let has_died = self.link.lock().await.as_ref().is_some_and(|link| link.peer.is_closed());
        if has_died && let Err(failure) = self.peer().await {
            lock(&self.news).push(format!("Commands cannot run, because {failure}"));
        }
        let own = std::mem::take(&mut *lock(&self.news));
        [own, self.backend.news(), self.services.tunnels.take_refusals()].concat()
    }

    pub(super) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// Returns whether the directory has all that the copy has.
    pub(super) async fn synchronise(&self) -> bool {
        let Some(mirror) = &self.services.mirror else { return true };
        let outcome = async {
            let peer = self.peer().await?;
            self.synchronise_over(mirror, &peer).await
        };
        Box::pin(outcome).await.unwrap_or_else(|failure| {
            lock(&self.warnings).push(format!("The latest changes could not be brought back: {failure}."));
            false
        })
    }

    /// Nothing is ended unless `change` succeeds.
    pub(super) async fn stop(
        &self,
        change: impl FnOnce(&dyn Backend) -> Result<(), OpenError>,
    ) -> Result<(), OpenError> {
        let mut link = self.link.lock().await;
        change(&*self.backend)?;
        if let Some(old) = link.take() {
            self.end(old, false).await;
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        let (is_lasting, has_begun) =
            (self.backend.description().is_lasting, self.has_begun.load(Ordering::Relaxed));
        if self.is_closed.load(Ordering::Relaxed) {
            return;
        }
        let is_complete = if has_begun {
            let out_of_reach = async {
                while self.backend.time_out_of_reach() < LAST_PATIENCE {
                    sleep(LAST_PATIENCE / 20).await;
                }
            };
            tokio::select! {
                biased;
                is_complete = self.synchronise() => is_complete,
                () = out_of_reach => false,
            }
        } else {
            // A start that fails must not destroy what a killed run has left there.
            !self.services.mirror.iter().any(|mirror| mirror.try_lock().is_ok_and(|it| it.has_history()))
        };
        let link = self.let_go().await;
        // Its pod and its copy are another's now.
        if self.is_taken_over().await {
            return;
        }
        if is_lasting && (self.services.keeps && has_begun || !is_complete) {
            let warning = "The copy is left where it is, so that resuming can bring the rest back.";
            lock(&self.warnings).extend((!is_complete).then(|| warning.into()));
            return;
        }
        if let Some(old) = link.filter(|_| self.backend.time_out_of_reach() < LAST_PATIENCE) {
            self.end(old, true).await;
        }
        self.backend.release().await;
        if let Some(mirror) = self.services.mirror.as_ref().filter(|_| !self.backend.description().keeps_copy)
        {
            mirror.lock().await.forget();
        }
    }

    pub(super) async fn leave(&self) {
        self.let_go().await;
    }

    pub(super) fn obey(&self, fence: Fence) {
        let _ = self.services.fence.set(fence);
    }

    async fn is_taken_over(&self) -> bool {
        match self.services.fence.get() {
            Some(holds) => !holds().await,
            None => false,
        }
    }

    async fn let_go(&self) -> Option<Link> {
        let mut link = self.link.lock().await;
        self.is_closed.store(true, Ordering::Relaxed);
        self.services.tunnels.close();
        link.take()
    }

    async fn greet(&self) -> Result<(Link, Welcome), OpenError> {
        if self.is_taken_over().await {
            return Err(OpenError::Unavailable(TAKEN_OVER.into()));
        }
        self.require_same_directory()?;
        let Connection { reader, writer, hello, ended } = self.backend.connect().await?;
        let peer = Peer::start(reader, writer, async |request| {
            Err(Failure::other(format!("the host does not offer `{}`", request.method)))
        });
        let link = Link { peer: Arc::new(peer), ended };
        let too_slow =
            |_| Failure::other(format!("the executor did not answer within {} s", START_TIMEOUT.as_secs()));
        let welcome =
            match timeout(START_TIMEOUT, link.peer.call(&hello, &[])).await.map_err(too_slow).flatten() {
                Ok((welcome, _)) => welcome,
                Err(failure) => {
                    let last_words = self.end(link, false).await;
                    return Err(OpenError::Unavailable(if last_words.is_empty() {
                        failure.message
                    } else {
                        last_words
                    }));
                }
            };
        if let Err(error) = self.require_same_directory() {
            self.end(link, false).await;
            return Err(error);
        }
        self.backend.welcomed(&welcome);
        Ok((link, welcome))
    }

    /// A sandbox around a folder above this one can swap it for a link, which a new executor would follow.
    fn require_same_directory(&self) -> Result<(), OpenError> {
        let description = self.backend.description();
        match description.directory.canonicalize() {
            Ok(real) if real != description.directory && !description.is_detached => {
                Err(OpenError::Unavailable(format!(
                    "{} has become a link to another place",
                    description.directory.display()
                )))
            }
            _ => Ok(()),
        }
    }

    async fn connect(&self) -> Result<(Link, Welcome), OpenError> {
        let (link, welcome) = self.greet().await?;
        if let Some(mirror) = &self.services.mirror {
            let filled = Box::pin(async {
                mirror.lock().await.clone_once(&link.peer).await?;
                self.synchronise_over(mirror, &link.peer).await
            });
            if let Err(failure) = filled.await {
                let is_expendable = !mirror.lock().await.has_history();
                self.end(link, is_expendable).await;
                return Err(OpenError::Unavailable(format!(
                    "the files could not be put into the sandbox: {failure}"
                )));
            }
        }
        self.services.tunnels.lead_to(&link.peer);
        Ok((link, welcome))
    }

    async fn synchronise_over(&self, mirror: &Mutex<Mirror>, peer: &Peer) -> Result<bool, Failure> {
        let mut mirror = mirror.lock().await;
        let outcome = mirror.synchronise(peer).await;
        lock(&self.warnings).extend(mirror.take_warnings());
        outcome
    }

    /// Returns the executor's last words. Only a daemon has to be told; any other ends with its connection.
    async fn end(&self, link: Link, discards: bool) -> String {
        if self.backend.description().is_lasting {
            let _ = timeout(GUEST_END_TIMEOUT, link.peer.call(&End { discards }, &[])).await;
        }
        self.hang_up(link).await
    }

    async fn hang_up(&self, Link { peer, ended }: Link) -> String {
        peer.close();
        let patience =
            if self.backend.description().image.is_some() { GUEST_END_TIMEOUT } else { END_TIMEOUT };
        timeout(patience, ended).await.unwrap_or_default()
    }
}
