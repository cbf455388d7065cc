//! Logs, metrics and traces. All three follow from a conversation's events, and none holds what was said in it.

mod metrics;
mod traces;

use std::sync::Arc;

use ironhand_sdk::events::{EventKind, Status};
use ironhand_sdk::{Subscription, Update};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

pub(crate) use self::metrics::Metrics;
pub(crate) use self::traces::Traces;
use crate::hub::Hub;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// Writes the server's log to standard error, a line for each record.
pub fn start_logging(format: LogFormat) {
    // An open page reads all the time, which would bury the rest at a terminal.
    let level = if format == LogFormat::Text { Level::INFO } else { Level::DEBUG };
    let own =
        tracing_subscriber::registry().with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let _ = match format {
        LogFormat::Text => tracing::subscriber::set_global_default(own.with(lines)),
        LogFormat::Json => {
            tracing::subscriber::set_global_default(own.with(lines.json().flatten_event(true)))
        }
    };
}

/// Follows a conversation for as long as it is awake.
pub(crate) async fn observe(hub: Arc<Hub>, id: String, mut updates: Subscription) {
    let mut trace = hub.traces.of(&id);
    while let Ok(Some(update)) = updates.next().await {
        let Update::Event(event) = update else { continue };
        hub.metrics.count(&event);
        hub.webhooks.notice(&id);
        trace.iter_mut().for_each(|trace| trace.take(&event));
        if let EventKind::Status { status, .. } = event.kind
            && status != Status::Running
        {
            tracing::info!(conversation = id, status = word(status), "a run has stopped");
        }
    }
}

/// A plain enum's name, as the log has it.
pub(crate) fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
