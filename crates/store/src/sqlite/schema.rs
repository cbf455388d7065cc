//! Opens the database, and brings it up to date.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::error::Fault;
use crate::{Durability, StoreError};

pub(crate) const FILE: &str = "ironhand.db";
/// Only ever added to. A database's `user_version` is how many of these it has had.
pub(crate) const LOG: &[&str] = &[
    include_str!("../../migrations/log/0001.sql"),
    include_str!("../../migrations/log/0002.sql"),
    include_str!("../../migrations/log/0003.sql"),
];
pub(crate) const OBJECTS: &[&str] = &[include_str!("../../migrations/objects/0001.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn open(folder: &Path, migrations: &[&str], durability: Durability) -> Result<Connection, Fault> {
    let path = folder.join(FILE);
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(
        None,
        "synchronous",
        if durability == Durability::PowerCut { "FULL" } else { "NORMAL" },
    )?;
    connection.pragma_update(None, "foreign_keys", true)?;
    // Always on, because rows leave copies behind whenever a page splits.
    connection.pragma_update(None, "secure_delete", true)?;
    migrate(&mut connection, &path, migrations)?;
    Ok(connection)
}

pub(crate) fn migrate(connection: &mut Connection, path: &Path, migrations: &[&str]) -> Result<(), Fault> {
    let known = migrations.len() as u32;
    let version_of =
        |connection: &Connection| match connection
            .pragma_query_value(None, "user_version", |row| row.get(0))?
        {
            found if found > known => {
                Err(Fault::from(StoreError::Newer { place: path.display().to_string(), found, known }))
            }
            found => Ok(found),
        };
    match version_of(connection)? {
        found if found == known => return Ok(()),
        0 => set_file_format(connection)?,
        _ => {}
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Asked again, because another process may have done it meanwhile.
    for migration in &migrations[version_of(&transaction)? as usize..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", known)?;
    Ok(transaction.commit()?)
}

fn set_file_format(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        // SQLite does not apply its busy timeout to a change of journal mode.
        match connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
