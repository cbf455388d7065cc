//! Where servers share a database, each conversation that is in use has one of them as its home, which alone serves it.
//!
//! A home is claimed by whichever server is asked first, and kept until the conversation is forgotten or the server is gone.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use ironhand_sdk::Error;
use ironhand_sdk::hosting::{Fellowship, Holder, Lease};
use tokio_util::sync::CancellationToken;

use super::{Halt, Hosted, Hub};
use crate::lock;
use crate::problem::{Problem, Result};

const LONGEST_WATCH: Duration = Duration::from_secs(2);
/// A server may come and go between two looks.
const ROUND: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Homes {
    pub fellowship: Fellowship,
    /// Attempts at one task share the claim of the first.
    claims: Mutex<HashMap<String, Weak<Lease>>>,
    /// The other servers that requests have gone to.
    peers: Mutex<HashMap<i32, CancellationToken>>,
}

/// What has a home.
pub(crate) enum Subject {
    /// A conversation, by its id or a unique prefix.
    Stored(String),
    /// The id of one that may not have been made yet.
    Wanted(String),
    /// What a server keeps in memory apart from any conversation.
    Common,
}

/// Another server, that is a conversation's home.
pub(crate) struct Peer {
    pub address: String,
    pub gone: CancellationToken,
}

impl Homes {
    pub(super) fn new(fellowship: Fellowship) -> Self {
        Self { fellowship, claims: Mutex::default(), peers: Mutex::default() }
    }

    async fn claim(&self, key: &str) -> Result<Result<Arc<Lease>, Peer>> {
        loop {
            if let Some(own) =
                lock(&self.claims).get(key).and_then(Weak::upgrade).filter(|it| !it.fence().is_broken())
            {
                return Ok(Ok(own));
            }
            match self.fellowship.claim(key).await.map_err(Error::from)?.map(Arc::new) {
                Ok(own) => {
                    lock(&self.claims).insert(key.into(), Arc::downgrade(&own));
                    return Ok(Ok(own));
                }
                Err(Holder { id, address: Some(address), .. }) => {
                    return Ok(Err(Peer { address, gone: lock(&self.peers).entry(id).or_default().clone() }));
                }
                // Another task here is asking too.
                Err(_) => tokio::time::sleep(PAUSE).await,
            }
        }
    }

    /// Returns the servers that are alive, and ends the connections to the rest.
    async fn look_around(&self) -> Result<HashSet<i32>, Error> {
        lock(&self.claims).retain(|_, claim| claim.strong_count() > 0);
        let known: HashSet<_> = lock(&self.peers).keys().copied().collect();
        let living = self.fellowship.servers().await?;
        known
            .difference(&living)
            .filter_map(|id| lock(&self.peers).remove(id))
            .for_each(|gone| gone.cancel());
        Ok(living)
    }
}

impl Hub {
    pub(crate) fn has_peers(&self) -> bool {
        self.homes.is_some()
    }

    /// Tells the others where this server is. Call it before anything is claimed.
    pub(crate) fn announce(&self, address: String) {
        self.homes.iter().for_each(|homes| homes.fellowship.announce(address.clone()));
    }

    /// The conversation, once what its last home left has been taken up; or else the server that has it.
    pub(crate) async fn locate(self: &Arc<Self>, subject: &Subject) -> Result<Result<Arc<Hosted>, Peer>> {
        loop {
            let hosted = match subject {
                Subject::Stored(name) => self.find(name).await?,
                Subject::Wanted(id) => self.slot(id),
                Subject::Common => self.slot("common").touched(),
            };
            match hosted.claim().await {
                Ok(Some(peer)) => return Ok(Err(peer)),
                Ok(None) => {
                    return hosted
                        .taken_over
                        .get_or_try_init(|| hosted.take_over())
                        .await
                        .map(|()| Ok(hosted.clone()));
                }
                Err(_) if hosted.has_moved() => {}
                Err(problem) => return Err(problem),
            }
        }
    }
}

impl Hosted {
    /// Makes this server its home, unless another is.
    pub(super) async fn claim(self: &Arc<Self>) -> Result<Option<Peer>> {
        let Some(homes) = &self.hub.homes else { return Ok(None) };
        if self.claim.get().is_none() {
            let first = self.contest().await?.and_then(|contest| contest.attempts.into_iter().next());
            match homes.claim(first.as_ref().unwrap_or(&self.id)).await? {
                Ok(claim) => drop(self.claim.set(claim)),
                Err(peer) => return Ok(Some(peer)),
            }
        }
        if self.has_lost_its_claim().await {
            self.move_out();
            return Err(Problem::moving());
        }
        Ok(None)
    }

    pub(crate) async fn require_home(self: &Arc<Self>) -> Result<()> {
        self.claim().await?.map_or(Ok(()), |_| Err(Problem::moving()))
    }

    /// From then on, its notes are another server's.
    pub(super) async fn has_lost_its_claim(&self) -> bool {
        match self.claim.get() {
            Some(claim) => self.has_moved() || !claim.fence().holds().await,
            None => false,
        }
    }

    pub(super) fn has_moved(&self) -> bool {
        self.now.borrow().has_moved
    }

    pub(super) async fn until_moved(&self) {
        let _ = self.now.subscribe().wait_for(|now| now.has_moved).await;
    }

    async fn take_over(self: &Arc<Self>) -> Result<()> {
        let others = self.hub.find_all(&self.contest().await?.unwrap_or_default().attempts).await?;
        for hosted in others.iter().chain([self]) {
            hosted.take_up_run().await?;
        }
        self.hub.webhooks.notice(&self.id);
        let hosted = self.clone();
        self.hub.tasks.spawn(async move { hosted.settle_contest().await });
        Ok(())
    }

    /// Drops all that this server had of it. The fences keep that from touching the log or the sandbox.
    fn move_out(self: &Arc<Self>) {
        if !self.now.send_if_modified(|now| !std::mem::replace(&mut now.has_moved, true)) {
            return;
        }
        tracing::warn!(conversation = self.id, "its lease was lost, so it is let go");
        lock(&self.hub.hosted).retain(|_, hosted| !Arc::ptr_eq(hosted, self));
        self.now.send_modify(|now| now.halt = Some(Halt::Interrupt));
        let hosted = self.clone();
        self.hub.tasks.spawn(async move { hosted.shut_down().await });
    }
}

/// Takes up the work of each server that goes, and lets go of what this one has lost.
pub(super) async fn watch(hub: Arc<Hub>) {
    let Some(homes) = &hub.homes else { return };
    let (pause, mut known, mut last_round) =
        (LONGEST_WATCH.min(homes.fellowship.lease_time() / 4), None, Instant::now());
    while hub.stopping.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        let mut has_lost_one = false;
        for hosted in hub.all_hosted() {
            if hosted.has_lost_its_claim().await {
                hosted.move_out();
                has_lost_one = true;
            }
        }
        let look = async {
            let living = homes.look_around().await?;
            let has_one_gone = known.as_ref().is_none_or(|known: &HashSet<_>| !known.is_subset(&living));
            if has_one_gone || has_lost_one || last_round.elapsed() > ROUND {
                hub.take_up_all().await?;
                last_round = Instant::now();
            }
            Ok::<_, Error>(living)
        };
        known = look
            .await
            .inspect_err(|error| tracing::error!(%error, "the other servers cannot be watched"))
            .ok();
    }
}
