//! Connections to the database, and trying again while it is away.

use std::borrow::Cow;
use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Database;
use crate::StoreError;

/// How long the database may be away before work fails.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// After this, a machine that does not answer counts as away.
const SILENCE: Duration = Duration::from_secs(10);

pub(super) type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Link {
    /// With no password.
    pub place: String,
    config: Config,
    tls: MakeRustlsConnect,
    pool: Pool,
}

/// An address, without the parameters for TLS, which the driver does not know in full.
struct Address {
    config: Config,
    mode: Option<String>,
    authority_file: Option<String>,
}

impl Link {
    pub(super) fn new(database: &Database) -> Result<Self, StoreError> {
        let Address { mut config, mode, authority_file } = Address::parse(&database.url)?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|it| it.is_loopback()),
            Host::Unix(_) => true,
        };
        let is_encrypted = match mode.as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => {
                authority_file.is_some() || !config.get_hosts().iter().all(is_local)
            }
            Some(_) => return Err(wrong("its sslmode must be `disable` or `verify-full`")),
        };
        config.ssl_mode(if is_encrypted { SslMode::Require } else { SslMode::Disable });
        config
            .connect_timeout(SILENCE)
            .tcp_user_timeout(SILENCE * 3)
            .keepalives_idle(SILENCE)
            .keepalives_interval(SILENCE);
        if let Some(password) = database.password.as_ref().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("ironhand");
        }
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => return Err(wrong("it names no host")),
        };
        let (port, name) =
            (config.get_ports().first().unwrap_or(&5432), config.get_dbname().unwrap_or_default());
        let place = format!("postgres://{host}:{port}/{name}");
        let tls = MakeRustlsConnect::new(tls(is_encrypted, authority_file.as_deref()).map_err(wrong)?);
        let pool =
            Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(database.connections).build();
        Ok(Self { place, config, tls, pool: pool.map_err(wrong)? })
    }

    /// With no second try.
    pub(super) async fn client(&self) -> Result<Object, StoreError> {
        self.pool.get().await.map_err(|error| self.explain(&error))
    }

    /// One outside the pool, with the task that ends when it does.
    pub(super) async fn own_client(&self) -> Result<(Client, JoinSet<()>), tokio_postgres::Error> {
        let ((client, connection), mut task) = (self.config.connect(self.tls.clone()).await?, JoinSet::new());
        task.spawn(async { drop(connection.await) });
        Ok((client, task))
    }

    /// Hands `hear` the payload of each notification, until the connection ends. The first is empty.
    pub(super) async fn listen(&self, hear: impl Fn(&str)) -> Result<(), tokio_postgres::Error> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        let receive = async {
            while let Some(message) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message? {
                    hear(notification.payload());
                }
            }
            Ok(())
        };
        let subscribe = async { client.batch_execute("LISTEN ironhand").await.map(|()| hear("")) };
        tokio::try_join!(receive, subscribe).map(drop)
    }

    /// The statement may be run more than once.
    pub(super) async fn query(&self, sql: &str, values: Values<'_>) -> Result<Vec<Row>, StoreError> {
        let (mut deadline, mut pause) = (None, Duration::from_millis(20));
        loop {
            let attempt = async {
                let client = self.pool.get().await?;
                Ok(client.query(&client.prepare_cached(sql).await?, values).await?)
            };
            match attempt.await {
                Err(PoolError::Backend(error))
                    if is_passing(&error)
                        && Instant::now() < *deadline.get_or_insert(Instant::now() + PATIENCE) => {}
                outcome => return outcome.map_err(|error| self.explain(&error)),
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// For a statement that returns one truth value.
    pub(super) async fn ask(&self, sql: &str, values: Values<'_>) -> Result<bool, StoreError> {
        Ok(self.query(sql, values).await?.first().is_some_and(|row| row.get(0)))
    }

    pub(super) fn explain(&self, error: &(dyn Error + 'static)) -> StoreError {
        let cause = innermost(error).replace('\n', " ");
        let fix = match &cause {
            it if it.contains("does not support TLS") => {
                ". If the network is trusted, add ?sslmode=disable to store.url"
            }
            it if it.contains("certificate") => ". Name its authority with ?sslrootcert=FILE in store.url",
            it if it.contains("password") => {
                ". Give the password in store.url, or as IRONHAND_STORE_PASSWORD"
            }
            _ => "",
        };
        self.failed(cause + fix)
    }

    pub(super) fn failed(&self, cause: String) -> StoreError {
        StoreError::Remote { place: self.place.clone(), cause }
    }
}

impl Address {
    fn parse(url: &str) -> Result<Self, StoreError> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(wrong("it must be like postgres://USER@HOST/DATABASE"));
        }
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        if start.matches('@').count() > 1 {
            return Err(wrong("write an @ in its user or password as %40"));
        }
        let mut parameters: Vec<_> = query.split('&').filter(|it| !it.is_empty()).collect();
        let mut take = |name: &str| {
            let found = parameters.extract_if(.., |it| it.starts_with(name)).last()?;
            Some(percent_encoding::percent_decode_str(&found[name.len()..]).decode_utf8_lossy().into_owned())
        };
        let (mode, authority_file) = (take("sslmode="), take("sslrootcert=").filter(|file| file != "system"));
        // The driver's own words could show a part of the password.
        let config = format!("{start}?{}", parameters.join("&")).parse().map_err(|_| {
            wrong("it has a wrong port or parameter, or a password whose signs are not percent-encoded")
        })?;
        Ok(Self { config, mode, authority_file })
    }
}

pub fn password_in(url: &str) -> Option<String> {
    Some(String::from_utf8_lossy(Address::parse(url).ok()?.config.get_password()?).into())
}

/// PostgreSQL takes no NUL in a text.
pub(super) fn text(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

pub(super) fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The certificate and its name are always checked.
fn tls(is_encrypted: bool, authority_file: Option<&str>) -> Result<ClientConfig, Box<dyn Error>> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    match authority_file {
        _ if !is_encrypted => {}
        None => return Ok(builder.with_platform_verifier()?.with_no_client_auth()),
        Some(file) => {
            let unreadable = |error| format!("its sslrootcert, {file}, cannot be read: {error}");
            for certificate in CertificateDer::pem_file_iter(file).map_err(unreadable)? {
                roots.add(certificate.map_err(unreadable)?)?;
            }
        }
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// A lost connection, a deadlock, too many connections, a database that stops or starts, or a standby yet to be promoted.
fn is_passing(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        Some(state) => {
            ["08", "40", "53300", "57P0", "25006"].iter().any(|start| state.code().starts_with(start))
        }
        None => error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>()),
    }
}

fn wrong(why: impl std::fmt::Display) -> StoreError {
    StoreError::Settings(format!("store.url cannot be used: {why}"))
}
