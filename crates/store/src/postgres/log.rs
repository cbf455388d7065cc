//! The SQL for records, blobs and notes.

use tokio_postgres::Row;

use super::Postgres;
use super::link::text;
use crate::{Batch, Filter, Lease, Lineage, Record, StoreError, Summary, signed};

const APPEND: &str = "
    WITH fence AS (SELECT FROM leases WHERE name = $1 AND holder = $2 FOR SHARE),
    head AS (
        INSERT INTO conversations AS old (id, last_event, directory, copy_of, title, parent, status, steps, cost, updated_ms)
        SELECT $1, $4, coalesce($5, ''), $6, coalesce($8::text, $7::text), $9, coalesce($10, ''), coalesce($11::bigint, 0), $13, $14
        FROM fence WHERE $3::bigint = 1 OR EXISTS (SELECT FROM conversations WHERE id = $1)
        ON CONFLICT (id) DO UPDATE SET
            last_event = $4, directory = coalesce($5, old.directory), title = coalesce($8, old.title, $7),
            copy_of = CASE WHEN $5 IS NULL THEN old.copy_of ELSE $6 END, status = coalesce($10, old.status),
            steps = coalesce($11, old.steps), cost = CASE WHEN $12 THEN $13 ELSE old.cost END, updated_ms = $14
        WHERE old.last_event = $3 - 1 RETURNING key),
    records AS (INSERT INTO events SELECT key, new.* FROM head, unnest($15::bigint[], $16::bytea[]) AS new),
    attached AS (INSERT INTO blobs SELECT $1, new.* FROM head, unnest($17::text[], $18::bytea[]) AS new ON CONFLICT DO NOTHING)
    SELECT EXISTS (SELECT FROM fence), EXISTS (SELECT FROM head)";
const DELETE: &str = "
    WITH fence AS (SELECT FROM leases WHERE name = $1 AND holder = $2 FOR SHARE),
    log AS (DELETE FROM conversations USING fence WHERE id = $1),
    attached AS (DELETE FROM blobs USING fence WHERE conversation = $1),
    noted AS (DELETE FROM notes USING fence WHERE conversation = $1)
    SELECT EXISTS (SELECT FROM fence)";
const COLUMNS: &str =
    "id, last_event, directory, copy_of, parent, coalesce(title, ''), status, steps, cost, updated_ms";

impl Postgres {
    pub(crate) async fn append(
        &self,
        lease: &Lease,
        Batch { records, blobs, summary }: Batch,
    ) -> Result<(), StoreError> {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        let (blob_ids, blobs) = self.stow_blobs(lease.id(), blobs).await?;
        let (ids, bytes): (Vec<_>, Vec<_>) = records.iter().map(|it| (signed(it.id), &it.bytes[..])).unzip();
        let [title, new_title] = [&summary.title, &summary.new_title].map(|it| it.as_deref().map(text));
        let rows = self
            .link
            .query(
                APPEND,
                &[
                    &lease.id(),
                    &lease.holder(),
                    &signed(first.id),
                    &signed(last.id),
                    &summary.directory,
                    &summary.copy_of,
                    &title,
                    &new_title,
                    &summary.parent,
                    &summary.status,
                    &summary.steps.map(signed),
                    &summary.cost.is_some(),
                    &summary.cost.flatten(),
                    &summary.updated_ms,
                    &ids,
                    &bytes,
                    &blob_ids,
                    &blobs,
                ],
            )
            .await?;
        match rows.first().map(|row| (row.get(0), row.get(1))) {
            Some((true, true)) => Ok(()),
            // The answer to an earlier try may have been lost.
            Some((true, false))
                if self.read(lease.id(), first.id.saturating_sub(1), records.len()).await? == records =>
            {
                Ok(())
            }
            Some((true, false)) => {
                Err(self.link.failed(format!("something else has changed conversation {}", lease.id())))
            }
            _ => Err(StoreError::Lost),
        }
    }

    pub(crate) async fn read(&self, id: &str, after: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        let query = "
            SELECT id, record FROM events WHERE conversation = (SELECT key FROM conversations WHERE id = $1) AND id > $2
            ORDER BY id LIMIT $3";
        let rows = self.link.query(query, &[&text(id), &signed(after), &signed(limit as u64)]).await?;
        Ok(rows.iter().map(|row| Record { id: row.get::<_, i64>(0) as u64, bytes: row.get(1) }).collect())
    }

    pub(crate) async fn blob(&self, id: &str, blob: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let query = "SELECT bytes FROM blobs WHERE conversation = $1 AND id = $2";
        match self.link.query(query, &[&text(id), &text(blob)]).await?.first() {
            Some(row) => self.bucket.fetch(&blob_key(id, blob), row.get(0)).await,
            None => Ok(None),
        }
    }

    pub(crate) async fn blob_ids(&self, id: &str) -> Result<Vec<String>, StoreError> {
        let rows =
            self.link.query("SELECT id FROM blobs WHERE conversation = $1 ORDER BY id", &[&text(id)]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Apart from any record, for a conversation that is being brought over.
    pub(crate) async fn put_blob(&self, id: &str, blob: (String, Vec<u8>)) -> Result<(), StoreError> {
        let (ids, blobs) = self.stow_blobs(id, vec![blob]).await?;
        let insert =
            "INSERT INTO blobs SELECT $1, * FROM unnest($2::text[], $3::bytea[]) ON CONFLICT DO NOTHING";
        self.link.query(insert, &[&id, &ids, &blobs]).await.map(drop)
    }

    pub(crate) async fn list(&self, filter: Filter) -> Result<Vec<Summary>, StoreError> {
        let (lineage, parent) = match &filter.lineage {
            Lineage::Any => ("$4::text IS NULL", None),
            Lineage::WithoutParent => ("parent IS NULL AND $4::text IS NULL", None),
            Lineage::ChildOf(parent) => ("parent = $4", Some(parent)),
        };
        // `0` is the character after `/`.
        let portion = match filter.portion {
            Some(_) => {
                r#"(coalesce(copy_of, directory) COLLATE "C" > $5 || '/' AND coalesce(copy_of, directory) COLLATE "C" < $5 || '0'
                    OR id = ANY ($6))"#
            }
            None => "$5::text IS NULL AND $6::text[] IS NULL",
        };
        let (folder, ids) = filter.portion.as_ref().map(|it| (&it.folder, &it.ids)).unzip();
        let query = format!(
            "SELECT {COLUMNS} FROM conversations WHERE id >= $1 AND id < $1 || '~' AND ($2::text IS NULL OR directory = $2)
             AND {lineage} AND {portion} ORDER BY updated_ms DESC, key DESC LIMIT $3"
        );
        let (directory, limit) =
            (filter.directory.as_deref().map(text), filter.limit.map(|limit| signed(limit as u64)));
        let rows = self
            .link
            .query(&query, &[&text(&filter.id_prefix), &directory, &limit, &parent, &folder, &ids])
            .await?;
        Ok(rows.iter().map(summary).collect())
    }

    /// The bucket first, so that a failure leaves nothing there that no row names.
    pub(crate) async fn delete(&self, lease: Lease) -> Result<(), StoreError> {
        let query = "SELECT id FROM blobs WHERE conversation = $1 AND bytes IS NULL";
        for row in self.link.query(query, &[&lease.id()]).await? {
            self.bucket.erase(&blob_key(lease.id(), row.get(0)), &lease).await?;
        }
        self.link.ask(DELETE, &[&lease.id(), &lease.holder()]).await?.then_some(()).ok_or(StoreError::Lost)
    }

    pub(crate) async fn note(&self, id: &str, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let query = "SELECT bytes FROM notes WHERE conversation = $1 AND name = $2";
        Ok(self.link.query(query, &[&text(id), &text(name)]).await?.first().map(|row| row.get(0)))
    }

    pub(crate) async fn set_note(
        &self,
        id: &str,
        name: &str,
        bytes: Option<Vec<u8>>,
    ) -> Result<(), StoreError> {
        let write = "
            INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (conversation, name) DO UPDATE SET bytes = $3, written = DEFAULT";
        match bytes {
            Some(bytes) => self.link.query(write, &[&id, &name, &bytes]).await,
            None => {
                self.link
                    .query("DELETE FROM notes WHERE conversation = $1 AND name = $2", &[&id, &name])
                    .await
            }
        }
        .map(drop)
    }

    pub(crate) async fn notes(&self, name: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let rows = self
            .link
            .query("SELECT conversation, bytes FROM notes WHERE name = $1 ORDER BY written", &[&name])
            .await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub(crate) async fn notes_of(
        &self,
        id: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let query = "
            SELECT name, bytes FROM notes WHERE conversation = $1 AND name < coalesce($2, chr(1114111))
            ORDER BY name DESC LIMIT $3";
        let rows = self.link.query(query, &[&text(id), &before.map(text), &signed(limit as u64)]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// Returns their ids, and what the database is to hold of each.
    async fn stow_blobs(
        &self,
        id: &str,
        blobs: Vec<(String, Vec<u8>)>,
    ) -> Result<(Vec<String>, Vec<Option<Vec<u8>>>), StoreError> {
        let (ids, keyed): (Vec<_>, Vec<_>) =
            blobs.into_iter().map(|(blob, bytes)| (blob.clone(), (blob_key(id, &blob), bytes))).unzip();
        Ok((ids, self.bucket.stow(keyed).await?))
    }
}

/// Escaped, so that no id can lead to another's key.
fn blob_key(conversation: &str, blob: &str) -> String {
    format!(
        "blobs/{conversation}/{}",
        percent_encoding::utf8_percent_encode(blob, percent_encoding::NON_ALPHANUMERIC)
    )
}

fn summary(row: &Row) -> Summary {
    Summary {
        id: row.get(0),
        last_event: row.get::<_, i64>(1) as u64,
        directory: row.get(2),
        copy_of: row.get(3),
        parent: row.get(4),
        title: row.get(5),
        status: row.get(6),
        steps: row.get::<_, i64>(7) as u64,
        cost: row.get(8),
        updated_ms: row.get(9),
    }
}
