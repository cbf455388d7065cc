//! A process's place among the holders of leases. One heartbeat keeps all its leases, and they are lost together.

use std::collections::HashSet;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Client;

use super::link::{Link, PATIENCE};
use crate::StoreError;

/// The lock is taken before anybody can see the row.
const ENROL: &str = "
    WITH forgotten AS (DELETE FROM holders WHERE renewed < now() - interval '1 day' AND NOT is_alive(holders))
    INSERT INTO holders (name, address, renewed, lasts) VALUES ($1, $2, clock_timestamp(), make_interval(secs => $3))
    RETURNING id, pg_advisory_lock_shared('holders'::regclass::integer, id)::text";
const RENEW: &str = "
    UPDATE holders SET renewed = clock_timestamp() WHERE id = $1
    RETURNING pg_advisory_lock_shared('holders'::regclass::integer, id)::text";
const PAUSE: Duration = Duration::from_millis(100);

/// Begins a term when one is needed: at the first lease, and after one has been lost.
pub(super) struct Terms {
    link: Arc<Link>,
    name: String,
    pub address: OnceLock<String>,
    pub lasts: Duration,
    present: tokio::sync::Mutex<Option<Arc<Term>>>,
}

pub(super) struct Term {
    pub holder: i32,
    pub link: Arc<Link>,
    pub standing: watch::Receiver<Standing>,
    /// The names of its leases, those that are being taken included.
    pub held: Mutex<HashSet<String>>,
    pub serial: AtomicI64,
    pub runtime: Handle,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// Nobody can take over before then, unless its connection ends, which changes this.
    SureUntil(Instant),
    Lost,
}

impl Terms {
    pub(super) fn new(link: Arc<Link>, name: String, lasts: Duration) -> Self {
        Self { link, name, address: OnceLock::new(), lasts, present: None.into() }
    }

    pub(super) async fn present(&self) -> Result<Arc<Term>, StoreError> {
        let mut present = self.present.lock().await;
        match present.clone().filter(|term| *term.standing.borrow() != Standing::Lost) {
            Some(term) => Ok(term),
            None => Ok(present
                .insert(self.begin().await.map_err(|error| self.link.explain(&error))?.into())
                .clone()),
        }
    }

    async fn begin(&self) -> Result<Term, tokio_postgres::Error> {
        let (connection, asked) = (self.link.own_client().await?, Instant::now());
        let row = connection
            .0
            .query_one(ENROL, &[&self.name, &self.address.get(), &self.lasts.as_secs_f64()])
            .await?;
        let (holder, link, lasts) = (row.get(0), self.link.clone(), self.lasts);
        let (report, standing) = watch::channel(Standing::SureUntil(asked + lasts));
        tokio::spawn(async move {
            tokio::select! {
                () = report.closed() => {}
                () = keep(&link, holder, lasts, connection, &report) => { report.send_replace(Standing::Lost); }
            }
        });
        let (held, serial) = Default::default();
        Ok(Term { holder, link: self.link.clone(), standing, held, serial, runtime: Handle::current() })
    }
}

impl Standing {
    pub(crate) async fn is_good(mut standing: watch::Receiver<Self>) -> bool {
        let known = standing.wait_for(|now| !matches!(now, Self::SureUntil(end) if *end <= Instant::now()));
        timeout(PATIENCE, known).await.is_ok_and(|now| now.is_ok_and(|now| *now != Self::Lost))
    }
}

/// Returns once the term is lost.
async fn keep(
    link: &Link,
    holder: i32,
    lasts: Duration,
    first: (Client, JoinSet<()>),
    report: &watch::Sender<Standing>,
) {
    let mut connection = Some(first);
    loop {
        let asked = Instant::now();
        if let Some((client, ended)) = &mut connection {
            match timeout(lasts, client.query_opt(RENEW, &[&holder])).await {
                Ok(Ok(Some(_))) => {
                    report.send_replace(Standing::SureUntil(asked + lasts));
                    let _ = timeout(lasts / 4, ended.join_next()).await;
                    continue;
                }
                Ok(Ok(None)) => return,
                _ => {}
            }
        }
        // Its lock has gone with the connection.
        report.send_replace(Standing::SureUntil(asked));
        sleep(PAUSE).await;
        connection = link.own_client().await.ok();
    }
}
