//! Makes the tables, and brings them up to date.

use tokio_postgres::error::SqlState;

use super::Link;
use crate::StoreError;

/// Only ever added to. `ironhand.version` is how many of these a database has had.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/postgres/0001.sql")];
const STANDING: &str = "SELECT version, id FROM ironhand";
/// The lock has others wait, and the timeout keeps a process that stalls from holding it.
const BEGINNING: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(hashtext('ironhand'));
    CREATE TABLE IF NOT EXISTS ironhand AS SELECT 0 AS version, gen_random_uuid()::text AS id";

/// Returns the id that the store got when it was made.
pub(super) async fn prepare(link: &Link) -> Result<String, StoreError> {
    let (mut client, known) = (link.client().await?, MIGRATIONS.len() as i32);
    let migrate = async {
        match client.query_one(STANDING, &[]).await {
            Ok(row) if row.try_get::<_, i32>(0)? >= known => return Ok(row),
            Err(error) if error.code() != Some(&SqlState::UNDEFINED_TABLE) => return Err(error),
            _ => {}
        }
        let transaction = client.transaction().await?;
        transaction.batch_execute(BEGINNING).await?;
        // Asked again, because another process may have done it meanwhile.
        let row = transaction.query_one(STANDING, &[]).await?;
        for migration in MIGRATIONS.iter().skip(row.try_get::<_, i32>(0)? as usize) {
            transaction.batch_execute(migration).await?;
        }
        transaction.execute("UPDATE ironhand SET version = greatest(version, $1)", &[&known]).await?;
        transaction.commit().await.map(|()| row)
    };
    let row = migrate.await.map_err(|error| link.explain(&error))?;
    match row.get::<_, i32>(0) {
        found if found > known => {
            Err(StoreError::Newer { place: link.place.clone(), found: found as u32, known: known as u32 })
        }
        _ => Ok(row.get(1)),
    }
}
