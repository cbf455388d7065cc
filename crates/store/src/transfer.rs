//! Copies all of a store in SQLite to one in PostgreSQL. If it is cut off, doing it again completes it.

use std::collections::HashSet;

use crate::postgres::Postgres;
use crate::sqlite::ObjectFile;
use crate::{Backend, Batch, Filter, Record, Store, StoreError, Summary, SummaryChange};

const PAGE: usize = 500;
const MOST_BYTES: usize = 16 << 20;

/// What came of it, in conversations.
#[derive(Debug, Default, PartialEq)]
pub struct Transfer {
    pub copied: usize,
    pub there_already: usize,
    /// Those that have gone on in both stores. Neither side is changed.
    pub diverged: Vec<String>,
}

impl Store {
    /// This store stays as it is. It fails if one of its conversations is open.
    pub async fn copy_to(&self, target: &Self) -> Result<Transfer, StoreError> {
        let (Backend::Sqlite(log), Backend::Sqlite(objects), Backend::Postgres(postgres)) =
            (&self.backend, &self.objects.0, &target.backend)
        else {
            return Err(StoreError::Settings(
                "set store.url to the database that the conversations are to go to".into(),
            ));
        };
        let (all, notes) = (self.list(Filter::default()).await?, log.all_notes().await?);
        if let Some(id) = self.leased(all.iter().map(|it| it.id.clone()).collect()).await?.into_iter().next()
        {
            drop(self.lease(&id).await?);
        }
        let holds = (objects.hold().await?, postgres.hold().await?);
        copy_objects(objects, postgres).await?;

        let copy_notes = async |is_wanted: &(dyn Fn(&str) -> bool + Sync)| {
            for (id, name, bytes) in notes.iter().filter(|(id, ..)| is_wanted(id)) {
                target.set_note(id, name, Some(bytes.clone())).await?;
            }
            Ok::<_, StoreError>(())
        };
        let mut transfer = Transfer::default();
        for summary in all.iter().rev() {
            let (id, _still) = (&summary.id, self.lease(&summary.id).await?);
            let found = target.list(Filter { id_prefix: id.clone(), ..Filter::default() }).await?;
            let there = found.iter().find(|it| it.id == *id).map_or(0, |it| it.last_event);
            let common = there.min(summary.last_event);
            if common > 0
                && self.page(summary, common - 1).await?.first()
                    != target.read(id, common - 1, 1).await?.first()
            {
                transfer.diverged.push(id.clone());
            } else if there >= summary.last_event {
                transfer.there_already += 1;
            } else {
                // The records go last, since they tell whether a conversation is complete.
                postgres.pin(&holds.1, id, objects.roots(id).await?).await?;
                for blob in self.blob_ids(id).await? {
                    let bytes = self.blob(id, &blob).await?.unwrap_or_default();
                    postgres.put_blob(id, (blob, bytes)).await?;
                }
                copy_notes(&|owner| owner == id).await?;
                self.copy_records(summary, there, target).await?;
                transfer.copied += 1;
            }
        }
        let known: HashSet<_> = all.iter().map(|it| it.id.as_str()).collect();
        copy_notes(&|owner| !known.contains(owner)).await.map(|()| transfer)
    }

    async fn copy_records(&self, of: &Summary, mut after: u64, target: &Self) -> Result<(), StoreError> {
        let lease = target.lease(&of.id).await?;
        while let records = self.page(of, after).await?
            && let Some(last) = records.last()
        {
            after = last.id;
            let summary = SummaryChange {
                directory: Some(of.directory.clone()),
                copy_of: of.copy_of.clone(),
                parent: of.parent.clone(),
                title: None,
                new_title: Some(of.title.clone()).filter(|title| !title.is_empty()),
                status: Some(of.status.clone()),
                steps: Some(of.steps),
                cost: Some(of.cost),
                updated_ms: of.updated_ms,
            };
            target.append(&lease, Batch { records, blobs: Vec::new(), summary }).await?;
        }
        Ok(())
    }

    /// A record that cannot be read becomes an empty one, which is as damaged and leaves no gap.
    async fn page(&self, of: &Summary, after: u64) -> Result<Vec<Record>, StoreError> {
        let mut found = self.read(&of.id, after, PAGE).await?.into_iter().peekable();
        let record = |id| found.next_if(|it| it.id == id).unwrap_or(Record { id, bytes: Vec::new() });
        Ok((after + 1..=of.last_event).take(PAGE).map(record).collect())
    }
}

async fn copy_objects(from: &ObjectFile, to: &Postgres) -> Result<(), StoreError> {
    for ids in from.all().await?.chunks(PAGE) {
        let (mut batch, mut size) = (Vec::new(), 0);
        for id in to.missing(ids.into()).await? {
            let Some(bytes) = from.get(id).await? else { continue };
            size += bytes.len();
            batch.push((id, bytes));
            if size > MOST_BYTES {
                to.put(std::mem::take(&mut batch)).await?;
                size = 0;
            }
        }
        to.put(batch).await?;
    }
    Ok(())
}
