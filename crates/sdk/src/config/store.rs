//! Where conversations are kept: in SQLite, unless an address of PostgreSQL is set.

use std::num::NonZeroU16;
use std::time::Duration;

use ironhand_events::TimeLimit;
use ironhand_store::{BucketAccess, Database, Durability, Store, Transfer, password_in};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use super::credentials::looks_random;
use crate::{Error, Result};

/// Only the environment counts for these, since a server's clients can store secrets.
const URL_VARIABLE: &str = "IRONHAND_STORE_URL";
const PASSWORD_VARIABLE: &str = "IRONHAND_STORE_PASSWORD";
const KEY_ID_VARIABLE: &str = "IRONHAND_BUCKET_KEY_ID";
const SECRET_VARIABLE: &str = "IRONHAND_BUCKET_SECRET";
const LEASE_TIMES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3600);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreSettings {
    /// With SQLite, wait for the disk at every event, so that a power cut loses none.
    fsync: bool,
    /// Use PostgreSQL, as in `postgres://USER@HOST/DATABASE`. The default is IRONHAND_STORE_URL.
    url: Option<String>,
    /// The most connections to PostgreSQL, besides the one that keeps the leases.
    connections: NonZeroU16,
    /// How long a process may be out of touch with PostgreSQL before another can take its conversations.
    #[schemars(extend("default" = "15s"))]
    lease_time: TimeLimit,
    /// With PostgreSQL, keep large files in S3-compatible storage, as in `https://s3.eu-west-1.amazonaws.com/NAME`.
    bucket: Option<String>,
    /// The bucket's region.
    region: String,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            fsync: false,
            url: None,
            connections: const { NonZeroU16::new(8).unwrap() },
            lease_time: TimeLimit::seconds(15),
            bucket: None,
            region: "us-east-1".into(),
        }
    }
}

impl Config {
    pub(crate) async fn open_store(&self) -> Result<Store> {
        match (&self.hosting, self.store_url()) {
            (Some(hosting), _) => Ok(hosting.store.clone()),
            (None, Some(url)) => Ok(Store::connect(self.database(url)?).await?),
            (None, None) if self.settings.store.bucket.is_some() => {
                Err(Error::config("store.bucket goes only with PostgreSQL, so set store.url too"))
            }
            (None, None) => self.open_files_store().await,
        }
    }

    /// Copies the conversations in the data folder to PostgreSQL. Also returns where they were.
    #[doc(hidden)]
    pub async fn migrate_store(&self) -> Result<(Transfer, String)> {
        let (target, source) = (self.open_store().await?, self.open_files_store().await?);
        Ok((Box::pin(source.copy_to(&target)).await?, source.place()))
    }

    /// Each with the name that it is masked by.
    pub(super) fn store_secrets(&self) -> Vec<(&'static str, String)> {
        let mut secrets = Vec::new();
        for url in self.settings.store.url.clone().into_iter().chain(self.exported(URL_VARIABLE)) {
            // One such as `postgres` must not be blotted out of every text that has it.
            secrets.extend(password_in(&url).map(|it| {
                (PASSWORD_VARIABLE, if looks_random(&it) && url.contains(&it) { it } else { url })
            }));
        }
        secrets.extend(
            [PASSWORD_VARIABLE, SECRET_VARIABLE]
                .into_iter()
                .filter_map(|name| Some((name, self.exported(name)?))),
        );
        secrets
    }

    /// An empty setting chooses SQLite, whatever the environment says.
    fn store_url(&self) -> Option<String> {
        self.settings.store.url.clone().or_else(|| self.exported(URL_VARIABLE)).filter(|url| !url.is_empty())
    }

    async fn open_files_store(&self) -> Result<Store> {
        let durability = if self.settings.store.fsync { Durability::PowerCut } else { Durability::Crash };
        Ok(Store::open(self.folders.data.clone(), durability).await?)
    }

    fn database(&self, url: String) -> Result<Database> {
        let StoreSettings { connections, lease_time, bucket, region, .. } = self.settings.store.clone();
        if !LEASE_TIMES.contains(&lease_time.0) {
            return Err(Error::config("store.lease_time must be from a second to an hour"));
        }
        let required = |name: &str| {
            let value = self.exported(name).map(|value| value.trim().to_owned());
            value.ok_or_else(|| Error::config(format!("store.bucket needs {name} in the environment")))
        };
        let bucket = match bucket {
            Some(url) => Some(BucketAccess {
                url,
                region,
                key_id: required(KEY_ID_VARIABLE)?,
                secret: required(SECRET_VARIABLE)?,
            }),
            None => None,
        };
        Ok(Database {
            url: url.trim().into(),
            password: self.exported(PASSWORD_VARIABLE),
            connections: connections.get().into(),
            lease_time: lease_time.0,
            holder: format!("process {} on {}", std::process::id(), crate::hosting::machine_name()),
            bucket,
        })
    }
}
