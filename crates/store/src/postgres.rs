//! A store in PostgreSQL, which many machines can share.
//!
//! Every change is one statement that can be repeated. So a process that stalls holds no lock, and one that loses its
//! connection just tries again.

mod bucket;
mod leases;
mod link;
mod log;
mod news;
mod objects;
mod schema;
mod term;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use self::bucket::Bucket;
pub use self::bucket::BucketAccess;
pub use self::leases::Fellowship;
pub(crate) use self::leases::LeaseRow;
use self::link::Link;
pub use self::link::password_in;
pub(crate) use self::term::Standing;
use self::term::Terms;
use crate::StoreError;

/// How to reach a store. It has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub struct Database {
    pub url: String,
    /// For an address that has none.
    pub password: Option<String>,
    pub connections: usize,
    /// How long this process may be out of touch before it loses its leases.
    pub lease_time: Duration,
    /// What others are told that it is, when it is in their way.
    pub holder: String,
    pub bucket: Option<BucketAccess>,
}

pub(crate) struct Postgres {
    link: Arc<Link>,
    terms: Terms,
    bucket: Bucket,
}

impl Postgres {
    pub(crate) async fn connect(database: Database) -> Result<Self, StoreError> {
        let link = Arc::new(Link::new(&database)?);
        let store_id = schema::prepare(&link).await?;
        let bucket = Bucket::new(database.bucket, store_id)?;
        Ok(Self { terms: Terms::new(link.clone(), database.holder, database.lease_time), link, bucket })
    }

    pub(crate) fn place(&self) -> &str {
        &self.link.place
    }
}
