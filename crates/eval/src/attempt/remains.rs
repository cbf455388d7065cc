//! What is left to do when an attempt has ended, however it ended: counting its cost, and clearing up.

use std::path::PathBuf;

use ironhand_sdk::events::{EventKind, Level};
use ironhand_sdk::hosting::evaluation::discard;
use ironhand_sdk::{Conversation, ErrorKind, Export, Result, Transcript};
use uuid::Uuid;

use crate::record::{Outcome, Record};
use crate::report::trajectory;
use crate::run::Shared;

/// Not in the run's folder: a sandbox can read the git repository around its workspace, which may hold the answers.
pub(super) fn directory(id: Uuid) -> PathBuf {
    std::env::temp_dir().join(format!("ironhand-eval-{}", id.simple()))
}

/// Completes the record from the conversation's log, and appends it to the journal.
pub(super) async fn settle(shared: &Shared, mut record: Record) -> Result<Record> {
    match shared.history.find(&record.id, ".").await {
        Ok(summary) => {
            let (transcript, mut export) = (shared.history.transcript(&summary).await?, Vec::new());
            (record.steps, record.spent) = (summary.steps, transcript.spent);
            shared.history.export(&summary, Export::WithoutFiles, &mut export).await?;
            shared.folder.save(&record, trajectory::EVENTS, export)?;
            shared.folder.save(&record, trajectory::PAGE, trajectory::page(&record, &transcript.events)?)?;
            opening_warnings(&transcript).for_each(|warning| shared.warn(warning));
        }
        // It did not get as far as a conversation.
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    shared.folder.append(&record)?;
    if let Ok(id) = record.id.parse() {
        let config = shared.config.clone();
        let removal = tokio::task::spawn_blocking(move || discard(&config, &directory(id), &id.to_string()));
        if let Ok(Err(error)) = removal.await {
            shared.warn(&format!("{} could not be removed: {error}", directory(id).display()));
        }
    }
    Ok(record)
}

/// Settles an attempt whose process was killed.
pub(crate) async fn recover(shared: &Shared, record: Record) -> Result<Record> {
    if let Ok(summary) = shared.history.find(&record.id, ".").await {
        let events = shared.history.transcript(&summary).await?.events;
        let lasts =
            events.iter().any(|event| matches!(&event.kind, EventKind::WorkspaceOpened(it) if it.lasting));
        // A pod or a daemon would otherwise wait for hours. Closing its conversation ends it.
        if lasts {
            match Conversation::builder().config(shared.config.clone()).resume(&record.id).await {
                Ok(conversation) => conversation.close().await,
                Err(error) => {
                    shared.warn(&format!("The sandbox of a killed attempt may still be there: {error}"))
                }
            }
        }
    }
    settle(
        shared,
        Record { outcome: Outcome::Abandoned, detail: Some("the run was killed".into()), ..record },
    )
    .await
}

/// Those about the sandbox and the settings. The later ones are about one attempt, and its trajectory shows them.
fn opening_warnings(transcript: &Transcript) -> impl Iterator<Item = &str> {
    let kinds = transcript.events.iter().map(|event| &event.kind);
    kinds.take_while(|kind| !matches!(kind, EventKind::Reply(_))).filter_map(|kind| match kind {
        EventKind::Notice { level: Level::Warning, text } => Some(text.as_str()),
        _ => None,
    })
}
