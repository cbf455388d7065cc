//! The SQL for objects. Holds and sweeps are leases: each takes its own and then looks for the other's, so they never overlap.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_postgres::Row;

use super::Postgres;
use super::leases::PAUSE;
use crate::objects::{Children, Marker, pack, unpack};
use crate::{Hold, Id, Lease, StoreError};

/// No conversation's id has a space.
const SWEEP: &str = "sweep ";
const HOLD: &str = "hold ";
/// How long a sweep keeps new checkpoints waiting for those under way to end.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const BATCH: usize = 500;
const PIN: &str = "
    WITH fence AS (SELECT FROM leases WHERE name = $1 AND holder = $2 FOR SHARE),
    pinned AS (INSERT INTO roots SELECT $3, unnest($4::bytea[]) FROM fence ON CONFLICT DO NOTHING)
    SELECT EXISTS (SELECT FROM fence)";
const ERASE: &str = "
    WITH fence AS (SELECT FROM leases WHERE name = $1 AND holder = $2 FOR SHARE)
    DELETE FROM objects USING fence WHERE id = ANY ($3) RETURNING id, bytes IS NULL";

impl Postgres {
    pub(crate) async fn hold(&self) -> Result<Hold, StoreError> {
        loop {
            let lease = self.lease(&self.unique_name(HOLD).await?).await?;
            if !self.is_any_leased(SWEEP).await? {
                return Ok(Hold { _lock: None, lease: Some(lease) });
            }
            drop(lease);
            self.until_none_is_leased(SWEEP, None).await?;
        }
    }

    pub(crate) async fn put(&self, objects: Vec<(Id, Vec<u8>)>) -> Result<(), StoreError> {
        let mut missing = self.missing(objects.iter().map(|(id, _)| *id).collect()).await?;
        let packing = tokio::task::spawn_blocking(move || {
            let mut new: Vec<_> = objects.iter().filter(|(id, _)| missing.remove(id)).collect();
            // In one order, so that two writers cannot wait for each other.
            new.sort_by_key(|(id, _)| id);
            new.into_iter().map(|(id, bytes)| (*id, (key(id), pack(bytes)))).unzip::<_, _, Vec<_>, Vec<_>>()
        });
        let (ids, packed) = packing.await.map_err(|error| self.link.explain(&error))?;
        let insert =
            "INSERT INTO objects SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT DO NOTHING";
        self.link.query(insert, &[&slices(&ids), &self.bucket.stow(packed).await?]).await.map(drop)
    }

    pub(crate) async fn get(&self, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.get_all(&[id]).await?.remove(&id))
    }

    pub(crate) async fn missing(&self, ids: Vec<Id>) -> Result<HashSet<Id>, StoreError> {
        let query = "SELECT wanted FROM unnest($1::bytea[]) AS wanted WHERE NOT EXISTS (SELECT FROM objects WHERE id = wanted)";
        Ok(self.link.query(query, &[&slices(&ids)]).await?.iter().filter_map(id_in).collect())
    }

    pub(crate) async fn pin(
        &self,
        hold: &Hold,
        conversation: &str,
        roots: Vec<Id>,
    ) -> Result<(), StoreError> {
        let lease = hold.lease.as_ref().ok_or(StoreError::Lost)?;
        let is_pinned =
            self.link.ask(PIN, &[&lease.id(), &lease.holder(), &conversation, &slices(&roots)]).await?;
        is_pinned.then_some(()).ok_or(StoreError::Lost)
    }

    pub(crate) async fn save_index(
        &self,
        directory: &str,
        conversation: &str,
        root: Id,
        bytes: Vec<u8>,
    ) -> Result<(), StoreError> {
        let write = "
            INSERT INTO indexes VALUES ($1, $2, $3, $4) ON CONFLICT (directory) DO UPDATE SET conversation = $2, root = $3, bytes = $4";
        self.link.query(write, &[&directory, &conversation, &&root[..], &bytes]).await.map(drop)
    }

    pub(crate) async fn index(&self, directory: &str) -> Result<Option<(Id, Vec<u8>)>, StoreError> {
        let rows =
            self.link.query("SELECT root, bytes FROM indexes WHERE directory = $1", &[&directory]).await?;
        Ok(rows.first().and_then(|row| Some((id_in(row)?, row.get(1)))))
    }

    /// Nearly all of the search is done before anybody is kept waiting.
    pub(crate) async fn release(&self, conversation: &str, children: Children) -> Result<(), StoreError> {
        let unpin = "WITH indexed AS (DELETE FROM indexes WHERE conversation = $1) DELETE FROM roots WHERE conversation = $1";
        self.link.query(unpin, &[&conversation]).await?;
        let (mut unneeded, mut marker) = (self.ids("SELECT id FROM objects").await?, Marker::default());
        let absent = self.mark(&mut marker, children).await?;
        unneeded.retain(|id| !marker.is_needed(id));
        if unneeded.is_empty() {
            return Ok(());
        }
        let sweep = self.lease(&self.unique_name(SWEEP).await?).await?;
        self.until_none_is_leased(HOLD, Some(Instant::now() + LONGEST_WAIT)).await?;
        // Another sweep may have erased them, and a new checkpoint brought them back.
        marker.visit_again(absent);
        self.mark(&mut marker, children).await?;
        unneeded.retain(|id| !marker.is_needed(id));
        self.erase(&sweep, &unneeded).await
    }

    async fn erase(&self, sweep: &Lease, ids: &[Id]) -> Result<(), StoreError> {
        for batch in ids.chunks(BATCH) {
            let erased = self.link.query(ERASE, &[&sweep.id(), &sweep.holder(), &slices(batch)]).await?;
            for id in erased.iter().filter(|row| row.get(1)).filter_map(id_in) {
                self.bucket.erase(&key(&id), sweep).await?;
            }
        }
        Ok(())
    }

    /// Returns the folders that were not stored.
    async fn mark(&self, marker: &mut Marker, children: Children) -> Result<Vec<Id>, StoreError> {
        let mut absent = Vec::new();
        marker.add_roots(self.ids("SELECT DISTINCT id FROM roots").await?);
        while let batch = std::iter::from_fn(|| marker.next()).take(BATCH).collect::<Vec<_>>()
            && !batch.is_empty()
        {
            let found = self.get_all(&batch).await?;
            found.values().for_each(|bytes| marker.add(children(bytes)));
            absent.extend(batch.into_iter().filter(|id| !found.contains_key(id)));
        }
        Ok(absent)
    }

    async fn get_all(&self, ids: &[Id]) -> Result<HashMap<Id, Vec<u8>>, StoreError> {
        let mut found = HashMap::new();
        for row in
            self.link.query("SELECT id, bytes FROM objects WHERE id = ANY ($1)", &[&slices(ids)]).await?
        {
            let packed = self.bucket.fetch(&key(row.get(0)), row.get(1)).await?;
            found.extend(id_in(&row).zip(packed.as_deref().and_then(unpack)));
        }
        Ok(found)
    }

    async fn ids(&self, query: &str) -> Result<Vec<Id>, StoreError> {
        Ok(self.link.query(query, &[]).await?.iter().filter_map(id_in).collect())
    }

    async fn is_any_leased(&self, start: &str) -> Result<bool, StoreError> {
        self.link
            .ask("SELECT EXISTS (SELECT FROM leases WHERE name >= $1 AND name < $1 || '~')", &[&start])
            .await
    }

    async fn until_none_is_leased(&self, start: &str, deadline: Option<Instant>) -> Result<(), StoreError> {
        while self.is_any_leased(start).await? {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(self.link.failed(
                    "it is busy. The conversation is erased, and its checkpoints go with the next deletion"
                        .into(),
                ));
            }
            sleep(PAUSE).await;
            self.evict_the_dead().await?;
        }
        Ok(())
    }
}

fn key(id: &[u8]) -> String {
    id.iter().fold("objects/".into(), |key, byte| format!("{key}{byte:02x}"))
}

fn slices(ids: &[Id]) -> Vec<&[u8]> {
    ids.iter().map(|id| &id[..]).collect()
}

fn id_in(row: &Row) -> Option<Id> {
    row.get::<_, &[u8]>(0).try_into().ok()
}
