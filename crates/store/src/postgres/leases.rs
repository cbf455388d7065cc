//! Leases as rows. Every statement that needs one locks its row, so none succeeds once the lease has been taken away.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::term::Term;
use super::{Postgres, Standing};
use crate::lease::Proof;
use crate::{Holder, Lease, StoreError, lock};

const OTHER_HOLDER: &str = "
    SELECT id, holders.name, address, is_alive(holders) FROM leases JOIN holders ON holder = id
    WHERE leases.name = $1 AND id <> $2";
/// A row of its own may be left from a lease that has just been dropped.
const TAKE: &str = "
    WITH own AS (SELECT id FROM holders WHERE id = $2 FOR KEY SHARE),
    taken AS (
        INSERT INTO leases SELECT $1, id, $3 FROM own
        ON CONFLICT (name) DO UPDATE SET serial = $3 WHERE leases.holder = $2 RETURNING 1)
    SELECT EXISTS (SELECT FROM own), EXISTS (SELECT FROM taken)";
const RELEASE: &str = "
    WITH gone AS (DELETE FROM leases WHERE name = $1 AND holder = $2 AND serial = $3 RETURNING name)
    SELECT pg_notify('ironhand', substr(name, length($4) + 1)) FROM gone WHERE starts_with(name, $4)";
/// Starts the name of a claim's lease, as no conversation's id can.
const CLAIM: &str = "home ";
/// A lease that has been dropped takes a moment to go.
const ATTEMPTS: u32 = 20;
pub(super) const GRACE: Duration = Duration::from_secs(1);
pub(super) const PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct LeaseRow {
    name: String,
    term: Arc<Term>,
    serial: i64,
    may_be_stored: bool,
}

/// What servers that share a database have besides the store.
#[derive(Clone)]
pub struct Fellowship(pub(crate) Arc<Postgres>);

impl Postgres {
    pub(crate) async fn lease(&self, id: &str) -> Result<Lease, StoreError> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            match self.try_lease(id).await? {
                Ok(lease) => return Ok(lease),
                Err(_) if attempts.next().is_some() => sleep(PAUSE).await,
                Err(holder) => return Err(StoreError::InUse { id: id.into(), holder: holder.name }),
            }
        }
    }

    pub(crate) async fn leased(&self, ids: Vec<String>) -> Result<HashSet<String>, StoreError> {
        let query = "
            WITH living AS MATERIALIZED (SELECT id FROM holders WHERE is_alive(holders))
            SELECT name FROM leases JOIN living ON holder = id WHERE name = ANY ($1)";
        Ok(self.link.query(query, &[&ids]).await?.iter().map(|row| row.get(0)).collect())
    }

    /// The inner error is whoever has it.
    pub(super) async fn try_lease(&self, name: &str) -> Result<Result<Lease, Holder>, StoreError> {
        loop {
            let term = self.terms.present().await?;
            if !lock(&term.held).insert(name.into()) {
                return Ok(Err(Holder { id: term.holder, name: "this process".into(), address: None }));
            }
            let serial = term.serial.fetch_add(1, Ordering::Relaxed);
            let mut row = LeaseRow { name: name.into(), term: term.clone(), serial, may_be_stored: false };
            match self.link.query(OTHER_HOLDER, &[&name, &term.holder]).await?.first() {
                Some(it) if it.get(3) => {
                    return Ok(Err(Holder { id: it.get(0), name: it.get(1), address: it.get(2) }));
                }
                Some(_) => self.evict_the_dead().await?,
                None => {}
            }
            row.may_be_stored = true;
            // In a task of its own, so that its release cannot overtake it if this future is dropped.
            let taking = tokio::spawn(async move {
                (term.link.query(TAKE, &[&row.name, &term.holder, &serial]).await, row)
            });
            let (answer, row) = taking.await.map_err(|error| self.link.explain(&error))?;
            match answer?.first().map(|it| (it.get(0), it.get(1))) {
                Some((true, true)) => return Ok(Ok(Lease { id: name.into(), proof: Proof::Row(row) })),
                Some((true, false)) => {}
                // The term is lost, as its next heartbeat will find.
                _ => sleep(PAUSE).await,
            }
        }
    }

    /// One that no other lease can have.
    pub(super) async fn unique_name(&self, start: &str) -> Result<String, StoreError> {
        let term = self.terms.present().await?;
        Ok(format!("{start}{} {}", term.holder, term.serial.fetch_add(1, Ordering::Relaxed)))
    }

    /// One that has only lost its connection gets a moment to come back.
    pub(super) async fn evict_the_dead(&self) -> Result<(), StoreError> {
        let query = "SELECT id FROM holders WHERE NOT is_alive(holders)";
        let dead: Vec<i32> = self.link.query(query, &[]).await?.iter().map(|row| row.get(0)).collect();
        if !dead.is_empty() {
            sleep(GRACE).await;
            self.link
                .query("DELETE FROM holders WHERE id = ANY ($1) AND NOT is_alive(holders)", &[&dead])
                .await?;
        }
        Ok(())
    }
}

impl Fellowship {
    /// Tells others where this server is reached. Call it before any lease is taken.
    pub fn announce(&self, address: String) {
        let _ = self.0.terms.address.set(address);
    }

    pub fn lease_time(&self) -> Duration {
        self.0.terms.lasts
    }

    /// Becomes the one server for whatever `key` names. The inner error is the one that is.
    pub async fn claim(&self, key: &str) -> Result<Result<Lease, Holder>, StoreError> {
        self.0.try_lease(&format!("{CLAIM}{key}")).await
    }

    /// Claims one of these keys, if any is free.
    pub async fn claim_any(&self, keys: &[String]) -> Result<Option<Lease>, StoreError> {
        let names: Vec<_> = keys.iter().map(|key| format!("{CLAIM}{key}")).collect();
        let taken = self.0.leased(names.clone()).await?;
        for name in names.iter().filter(|name| !taken.contains(*name)) {
            if let Ok(lease) = self.0.try_lease(name).await? {
                return Ok(Some(lease));
            }
        }
        Ok(None)
    }

    /// The ids of the servers that are alive.
    pub async fn servers(&self) -> Result<HashSet<i32>, StoreError> {
        let query = "SELECT id FROM holders WHERE address IS NOT NULL AND is_alive(holders)";
        Ok(self.0.link.query(query, &[]).await?.iter().map(|row| row.get(0)).collect())
    }
}

impl LeaseRow {
    pub(crate) fn standing(&self) -> watch::Receiver<Standing> {
        self.term.standing.clone()
    }
}

impl Lease {
    /// What a statement finds its row by, beside its name.
    pub(super) fn holder(&self) -> Option<i32> {
        self.row().map(|row| row.term.holder)
    }
}

impl Drop for LeaseRow {
    fn drop(&mut self) {
        lock(&self.term.held).remove(&self.name);
        if self.may_be_stored {
            let (term, name, serial) = (self.term.clone(), std::mem::take(&mut self.name), self.serial);
            self.term.runtime.spawn(async move {
                // A row that stayed would keep others out for as long as this process lives.
                while term.link.query(RELEASE, &[&name, &term.holder, &serial, &CLAIM]).await.is_err() {
                    sleep(GRACE).await;
                }
            });
        }
    }
}
