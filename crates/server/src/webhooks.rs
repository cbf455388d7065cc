//! Posts every event to the operator's addresses, in batches, signed as the Standard Webhooks specification says.
//!
//! The log is the queue: all that is kept is how far each address has got in each conversation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::{BlobId, EventId};
use ironhand_sdk::hosting::Host;
use ironhand_sdk::{Error, ErrorKind};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};

use crate::hub::{Hub, Subject};
use crate::{lock, outbound};

const SECRET_VARIABLE: &str = "IRONHAND_WEBHOOK_SECRET";
const MOST_EVENTS: usize = 100;
/// A single larger event goes alone.
const MOST_BYTES: usize = 512 << 10;
/// How long events are gathered before a batch goes.
const GATHERING: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How long a deletion waits for the last events to be delivered.
const LAST_CHANCE: Duration = Duration::from_secs(3);

pub(crate) struct Webhooks(Vec<Arc<Endpoint>>);

struct Endpoint {
    url: Url,
    /// The name of the note that holds a conversation's [`Position`]. The address may hold a credential.
    note: String,
    key: hmac::Key,
    client: Client,
    /// The conversations that may have news, each with when it is next tried, and how long it has last waited.
    waiting: Mutex<HashMap<String, (Instant, Duration)>>,
    /// Held for a delivery, which keeps batches in order.
    sending: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Position {
    delivered: EventId,
    /// The end of the latest batch that was sent. Until it is taken, that same batch is sent again.
    offered: EventId,
}

impl Webhooks {
    pub(crate) fn new(host: &Host) -> Result<Self, Error> {
        let wrong = |message: String| Error::new(ErrorKind::Config, message);
        let endpoint = |address: &String| {
            let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url
                .ok_or_else(|| wrong("each of server.webhooks must start with https:// or http://".into()))?;
            let key = host
                .variable(SECRET_VARIABLE)
                .and_then(|secret| BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok());
            let key = key.filter(|key| key.len() >= 24).ok_or_else(|| {
                wrong(format!("webhooks are signed, so set {SECRET_VARIABLE}, such as to whsec_$(openssl rand -base64 32)"))
            })?;
            let client = outbound::client(&url)?;
            let (note, (waiting, sending)) =
                (format!("webhook {}", BlobId::of(address.as_bytes())), Default::default());
            Ok(Arc::new(Endpoint {
                url,
                note,
                key: hmac::Key::new(hmac::HMAC_SHA256, &key),
                client,
                waiting,
                sending,
            }))
        };
        host.settings().webhooks.iter().map(endpoint).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn begin(&self, hub: &Arc<Hub>) {
        self.0.iter().for_each(|endpoint| drop(tokio::spawn(endpoint.clone().keep_delivering(hub.clone()))));
    }

    /// Finds what the last server had not delivered.
    pub(crate) async fn continue_all(&self, hub: &Hub) -> Result<(), Error> {
        for endpoint in &self.0 {
            for (id, Position { delivered, .. }) in hub.host.notes(&endpoint.note).await? {
                let summary = hub.host.history().find(&id, ".").await;
                if summary.is_ok_and(|summary| summary.last_event > delivered && hub.holds(&summary)) {
                    endpoint.notice(&id);
                }
            }
        }
        Ok(())
    }

    /// Has what follows `last_event` delivered, unless the conversation is known already.
    pub(crate) async fn enrol(&self, host: &Host, id: &str, last_event: EventId) -> Result<(), Error> {
        for endpoint in &self.0 {
            if host.note::<Position>(id, &endpoint.note).await?.is_none() {
                host.set_note(id, &endpoint.note, &Position { delivered: last_event, offered: last_event })
                    .await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn withdraw(&self, host: &Host, id: &str) {
        for endpoint in &self.0 {
            let _ = host.erase_note(id, &endpoint.note).await;
        }
    }

    pub(crate) fn notice(&self, id: &str) {
        self.0.iter().for_each(|endpoint| endpoint.notice(id));
    }

    /// Tries to deliver all of a conversation that is about to be erased.
    pub(crate) async fn flush(&self, hub: &Hub, id: &str) {
        for endpoint in &self.0 {
            let all = async { while endpoint.deliver(hub, id).await == Ok(true) {} };
            let _ = tokio::time::timeout(LAST_CHANCE, all).await;
        }
    }
}

impl Endpoint {
    fn notice(&self, id: &str) {
        lock(&self.waiting).entry(id.into()).or_insert((Instant::now(), GATHERING));
    }

    /// It never gives up.
    async fn keep_delivering(self: Arc<Self>, hub: Arc<Hub>) {
        loop {
            tokio::time::sleep(GATHERING).await;
            let due: Vec<_> =
                lock(&self.waiting).extract_if(|_, (time, _)| *time <= Instant::now()).collect();
            for (id, (_, waited)) in due {
                // Only its home delivers, which keeps the batches in order.
                if hub.has_peers() && matches!(hub.locate(&Subject::Stored(id.clone())).await, Ok(Err(_))) {
                    continue;
                }
                match self.deliver(&hub, &id).await {
                    Ok(false) => {}
                    Ok(true) => self.notice(&id),
                    Err(error) => {
                        tracing::warn!(
                            host = self.url.host_str(),
                            conversation = id,
                            error,
                            "a webhook failed"
                        );
                        lock(&self.waiting)
                            .insert(id, (Instant::now() + waited, LONGEST_WAIT.min(waited * 2)));
                    }
                }
            }
        }
    }

    /// Sends one batch, and returns whether there was one.
    async fn deliver(&self, hub: &Hub, id: &str) -> Result<bool, String> {
        let (_sending, host, failed) =
            (self.sending.lock().await, &hub.host, |error: Error| error.to_string());
        let Some(Position { delivered, offered }) = host.note(id, &self.note).await.map_err(failed)? else {
            return Ok(false);
        };
        let most = if offered > delivered { (offered - delivered) as usize } else { MOST_EVENTS };
        let (events, Some(mut last)) = host.events(id, delivered, most).await.map_err(failed)? else {
            return Ok(false);
        };
        let (mut batch, mut size) = (Vec::new(), 0);
        for event in events {
            let text = serde_json::json!(event).to_string();
            size += text.len();
            if size > MOST_BYTES && !batch.is_empty() {
                last = event.id - 1;
                break;
            }
            batch.push(text);
        }
        host.set_note(id, &self.note, &Position { delivered, offered: last }).await.map_err(failed)?;
        let body = format!(
            r#"{{"type":"conversation.events","conversation":"{id}","events":[{}]}}"#,
            batch.join(",")
        );
        let posted = self.post(&format!("{id}_{}_{last}", delivered + 1), body).await;
        hub.metrics.count_delivery(posted.is_ok());
        posted?;
        host.set_note(id, &self.note, &Position { delivered: last, offered: last })
            .await
            .map(|()| true)
            .map_err(failed)
    }

    async fn post(&self, name: &str, body: String) -> Result<(), String> {
        let time = jiff::Timestamp::now().as_second();
        let signature =
            BASE64_STANDARD.encode(hmac::sign(&self.key, format!("{name}.{time}.{body}").as_bytes()));
        let request = self.client.post(self.url.clone()).header("Content-Type", "application/json");
        let request = request.header("webhook-id", name).header("webhook-timestamp", time);
        match request.header("webhook-signature", format!("v1,{signature}")).body(body).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("it answered {}", response.status())),
            Err(error) if error.is_timeout() => Err("it did not answer in time".into()),
            Err(_) => Err("it cannot be reached".into()),
        }
    }
}
