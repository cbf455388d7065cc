//! What one server tells all the others, through PostgreSQL's notifications. A topic only says where to look.

use tokio::time::sleep;

use super::Fellowship;
use super::leases::GRACE;
use crate::StoreError;

impl Fellowship {
    /// This server hears it too.
    pub async fn tell(&self, topic: &str) -> Result<(), StoreError> {
        self.0.link.query("SELECT pg_notify('ironhand', $1)", &[&topic]).await.map(drop)
    }

    /// Hands `hear` each topic, and the key of each claim that is given up. An empty one comes once it listens, and
    /// again whenever some may have been missed. It never returns.
    pub async fn listen(&self, hear: impl Fn(&str)) {
        loop {
            let _ = self.0.link.listen(&hear).await;
            sleep(GRACE).await;
        }
    }
}
