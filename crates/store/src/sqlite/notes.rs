//! The SQL for notes.

use rusqlite::{OptionalExtension, params};

use super::Sqlite;
use crate::{StoreError, signed};

impl Sqlite {
    pub(crate) async fn note(&self, id: &str, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let key = [id.to_owned(), name.to_owned()];
        self.with(move |inner| {
            let mut query = inner
                .connection
                .prepare_cached("SELECT bytes FROM notes WHERE conversation = ? AND name = ?")?;
            Ok(query.query_row(key, |row| row.get(0)).optional()?)
        })
        .await
    }

    pub(crate) async fn set_note(
        &self,
        id: &str,
        name: &str,
        bytes: Option<Vec<u8>>,
    ) -> Result<(), StoreError> {
        let (id, name) = (id.to_owned(), name.to_owned());
        self.with(move |inner| {
            let connection = &inner.connection;
            inner.reserve.spend_if_full(|| {
                match &bytes {
                    Some(bytes) => connection
                        .prepare_cached("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)")?
                        .execute(params![id, name, bytes])?,
                    None => connection
                        .prepare_cached("DELETE FROM notes WHERE conversation = ? AND name = ?")?
                        .execute([&id, &name])?,
                };
                Ok(())
            })
        })
        .await
    }

    pub(crate) async fn notes(&self, name: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let name = name.to_owned();
        self.with(move |inner| {
            let mut query = inner
                .connection
                .prepare("SELECT conversation, bytes FROM notes WHERE name = ? ORDER BY rowid")?;
            Ok(query.query_map([name], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub(crate) async fn notes_of(
        &self,
        id: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let key = (id.to_owned(), before.map(String::from), signed(limit as u64));
        self.with(move |inner| {
            let mut query = inner.connection.prepare_cached(
                "SELECT name, bytes FROM notes WHERE conversation = ? AND name < coalesce(?, char(0x10FFFF))
                 ORDER BY name DESC LIMIT ?",
            )?;
            Ok(query.query_map(key, |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Each as its conversation, its name and its bytes.
    pub(crate) async fn all_notes(&self) -> Result<Vec<(String, String, Vec<u8>)>, StoreError> {
        self.with(|inner| {
            let mut query =
                inner.connection.prepare("SELECT conversation, name, bytes FROM notes ORDER BY rowid")?;
            Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
        .await
    }
}
