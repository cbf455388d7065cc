//! The SQL.

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use super::error::Fault;
use crate::{Batch, Filter, Lineage, Record, Summary, signed};

pub(crate) fn append(connection: &mut Connection, id: &str, batch: &Batch) -> Result<(), Fault> {
    let (Some(first), Some(last)) = (batch.records.first(), batch.records.last()) else { return Ok(()) };
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if first.id == 1 {
        transaction.execute(
            "INSERT INTO conversations (id, parent) VALUES (?, ?)",
            params![id, batch.summary.parent],
        )?;
    }
    let change = &batch.summary;
    let key: Option<i64> = transaction
        .prepare_cached(
            "UPDATE conversations SET last_event = ?3, directory = coalesce(?4, directory), title = coalesce(?9, title, ?5),
                 status = coalesce(?6, status), steps = coalesce(?7, steps), updated_ms = ?8,
                 copy_of = iif(?4 IS NULL, copy_of, ?10), cost = iif(?11, ?12, cost)
             WHERE id = ?1 AND last_event = ?2 - 1 RETURNING key",
        )?
        .query_row(
            params![
                id,
                signed(first.id),
                signed(last.id),
                change.directory,
                change.title,
                change.status,
                change.steps.map(signed),
                change.updated_ms,
                change.new_title, change.copy_of, change.cost.is_some(), change.cost.flatten()
            ],
            |row| row.get(0),
        )
        .optional()?;
    let key =
        key.ok_or_else(|| std::io::Error::other(format!("something else has changed conversation {id}")))?;

    for record in &batch.records {
        // As text, so that sqlite3's JSON functions work on it.
        let mut insert = transaction.prepare_cached("INSERT INTO events VALUES (?, ?, CAST(? AS TEXT))")?;
        insert.execute(params![key, signed(record.id), record.bytes])?;
    }
    for (blob, bytes) in &batch.blobs {
        transaction
            .prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)")?
            .execute(params![key, blob, bytes])?;
    }
    Ok(transaction.commit()?)
}

pub(crate) fn read(
    connection: &Connection,
    id: &str,
    after: u64,
    limit: usize,
) -> Result<Vec<Record>, Fault> {
    let range = |after: u64, limit: usize| -> Result<Vec<Record>, Fault> {
        let mut query = connection.prepare_cached(
            "SELECT events.id, record FROM events JOIN conversations ON conversation = key
             WHERE conversations.id = ? AND events.id > ? ORDER BY events.id LIMIT ?",
        )?;
        let record = |row: &Row| {
            Ok(Record {
                id: row.get::<_, i64>(0)? as u64,
                bytes: row.get_ref(1)?.as_bytes().unwrap_or_default().into(),
            })
        };
        Ok(query
            .query_map(params![id, signed(after), signed(limit as u64)], record)?
            .collect::<Result<_, _>>()?)
    };
    match range(after, limit) {
        Err(fault) if fault.is_damage() => {}
        outcome => return outcome,
    }
    // A damaged page ends a scan. Asking for each record alone gets those on the other pages.
    let last: i64 =
        connection.query_row("SELECT last_event FROM conversations WHERE id = ?", [id], |row| row.get(0))?;
    let one_by_one =
        (after..last as u64).filter_map(|before| range(before, 1).ok()?.pop().filter(|r| r.id == before + 1));
    Ok(one_by_one.take(limit).collect())
}

pub(crate) fn blob(connection: &Connection, id: &str, blob: &str) -> Result<Option<Vec<u8>>, Fault> {
    let mut query = connection.prepare_cached(
        "SELECT bytes FROM blobs JOIN conversations ON conversation = key WHERE conversations.id = ? AND blobs.id = ?",
    )?;
    Ok(query.query_row([id, blob], |row| row.get(0)).optional()?)
}

pub(crate) fn blob_ids(connection: &Connection, id: &str) -> Result<Vec<String>, Fault> {
    let mut query = connection
        .prepare("SELECT blobs.id FROM blobs JOIN conversations ON conversation = key WHERE conversations.id = ? ORDER BY 1")?;
    Ok(query.query_map([id], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub(crate) fn list(connection: &Connection, filter: &Filter) -> Result<Vec<Summary>, Fault> {
    let mut query = connection.prepare_cached(
        "SELECT id, last_event, directory, coalesce(title, ''), status, steps, updated_ms, copy_of, cost, parent FROM conversations
         WHERE id >= ?1 AND id < ?1 || char(0x10FFFF) AND (?2 IS NULL OR directory = ?2) AND (?4 OR parent IS ?5)
             AND (?6 IS NULL OR instr(coalesce(copy_of, directory), ?6 || '/') = 1 OR instr(?7, ' ' || id || ' '))
         ORDER BY updated_ms DESC, key DESC LIMIT ?3",
    )?;
    let summary = |row: &Row| {
        Ok(Summary {
            id: row.get(0)?,
            last_event: row.get::<_, i64>(1)? as u64,
            directory: row.get(2)?,
            title: row.get(3)?,
            status: row.get(4)?,
            steps: row.get::<_, i64>(5)? as u64,
            updated_ms: row.get(6)?,
            copy_of: row.get(7)?,
            cost: row.get(8)?,
            parent: row.get(9)?,
        })
    };
    let (is_any, parent) = match &filter.lineage {
        Lineage::Any => (true, None),
        Lineage::WithoutParent => (false, None),
        Lineage::ChildOf(parent) => (false, Some(parent)),
    };
    let limit = filter.limit.map_or(-1, |limit| signed(limit as u64));
    let (folder, ids) =
        filter.portion.as_ref().map(|it| (&it.folder, format!(" {} ", it.ids.join(" ")))).unzip();
    Ok(query
        .query_map(params![filter.id_prefix, filter.directory, limit, is_any, parent, folder, ids], summary)?
        .collect::<Result<_, _>>()?)
}

pub(crate) fn delete(connection: &Connection, id: &str) -> Result<(), Fault> {
    connection.execute("DELETE FROM conversations WHERE id = ?", [id])?;
    give_space_back(connection)
}

pub(crate) fn give_space_back(connection: &Connection) -> Result<(), Fault> {
    // Each row that it returns frees one page.
    connection.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?;
    Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}
