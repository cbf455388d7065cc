//! Reads a conversation back from the store, whatever has happened to it.

use std::collections::HashSet;
use std::path::Path;

use ironhand_events::{BlobId, Content, Event, EventId, EventKind, Request, State, Status, StopReason};
use ironhand_llm::Images;
use ironhand_store::{Filter, Lineage, Store, Summary};

use crate::conversation::journal::{status, warning};
use crate::{Error, ErrorKind, Result};

/// Records to read at a time.
/// How many conversations with nothing in them `last` looks past.
const MOST_EMPTY: usize = 50;
pub(crate) const PAGE: usize = 512;
const MAX_PROBLEMS_NAMED: usize = 5;

pub(crate) struct Log {
    pub events: Vec<Event>,
    /// What could not be read, in words for the user.
    pub loss: Option<String>,
    /// The newest event that could not be read.
    pub last_lost: Option<EventId>,
}

impl Log {
    /// What to record first on taking the conversation over: what was lost, and what a crash left open.
    pub(crate) fn recovery(&self, state: &State) -> Vec<EventKind> {
        let may_have_lost_a_start =
            state.open_actions.keys().next().is_some_and(|&first| self.last_lost > Some(first));
        let mut events: Vec<_> = self.loss.clone().into_iter().map(warning).collect();
        let results = ironhand_agent::recover(state, may_have_lost_a_start);
        let was_cut_off = state.status == Status::WaitingForConfirmation && !results.is_empty();
        events.extend(results.into_iter().map(EventKind::ActionResult));
        events.extend(
            (state.status == Status::Running || was_cut_off)
                .then(|| status(Status::Paused, Some(StopReason::Crashed), None)),
        );
        events
    }
}

/// `last_event` is the number that the log should end on.
pub(crate) async fn load(store: &Store, conversation: &str, last_event: EventId) -> Result<Log> {
    let (mut events, mut problems, mut last_lost, mut seen) = (Vec::new(), Vec::new(), None, 0);
    let mut lose = |first: EventId, last: EventId, why: &str| {
        last_lost = Some(last);
        problems.push(if first == last {
            format!("event {first}: {why}")
        } else {
            format!("events {first}-{last}: {why}")
        });
    };
    loop {
        let page = store.read(conversation, seen, PAGE).await?;
        for record in &page {
            if record.id > seen + 1 {
                lose(seen + 1, record.id - 1, "missing");
            }
            match Event::decode(&record.bytes) {
                Ok(event) if event.id == record.id => events.push(event),
                Ok(_) => lose(record.id, record.id, "it is damaged (its number is wrong)"),
                Err(why) => lose(record.id, record.id, &why.to_string()),
            }
            seen = record.id;
        }
        if page.len() < PAGE {
            break;
        }
    }
    if seen < last_event {
        lose(seen + 1, last_event, "missing");
    }
    let more = if problems.len() > MAX_PROBLEMS_NAMED { "; and more" } else { "" };
    problems.truncate(MAX_PROBLEMS_NAMED);
    let loss = last_lost
        .map(|_| format!("Part of the log cannot be read, and is left out ({}{more}).", problems.join("; ")));
    Ok(Log { events, loss, last_lost })
}

/// Finds a conversation by its id, by a unique prefix, or as `last`: the latest in `directory`.
pub(crate) async fn find(store: &Store, name: &str, directory: &Path) -> Result<Summary> {
    let not_found =
        |what: String| Error::new(ErrorKind::NotFound, format!("{what}; `ironhand list` shows them all"));
    if name == "last" {
        let directory =
            directory.canonicalize().or_else(|_| std::path::absolute(directory)).unwrap_or(directory.into());
        let filter = Filter {
            directory: Some(directory.to_string_lossy().into()),
            lineage: Lineage::WithoutParent,
            limit: Some(MOST_EMPTY),
            ..Filter::default()
        };
        // An editor opens a conversation with each window, whether or not anything is said in it.
        let recent = store.list(filter).await?;
        let latest =
            recent.iter().find(|it| !it.title.is_empty() || it.steps > 0).or(recent.first()).cloned();
        return latest
            .ok_or_else(|| not_found(format!("there is no conversation in {}", directory.display())));
    }
    let mut found = store
        .list(Filter { id_prefix: name.to_ascii_lowercase(), limit: Some(2), ..Filter::default() })
        .await?;
    match (found.pop(), found.pop()) {
        (Some(only), None) if !name.is_empty() => Ok(only),
        (Some(_), Some(_)) if !name.is_empty() => {
            Err(not_found(format!("several conversations begin with `{name}`")))
        }
        _ => Err(not_found(format!("there is no conversation `{name}`"))),
    }
}

/// Makes `images` hold just those that `request` shows.
pub(crate) async fn load_images(
    store: &Store,
    conversation: &str,
    request: &Request,
    images: &mut Images,
) -> Result<()> {
    let wanted: HashSet<&BlobId> =
        request.turns.iter().flat_map(|turn| turn.content()).filter_map(Content::blob).collect();
    images.retain(|blob, _| wanted.contains(blob));
    for blob in wanted {
        if !images.contains_key(blob)
            && let Some(bytes) = store.blob(conversation, blob.as_str()).await?
        {
            images.insert(blob.clone(), bytes.into());
        }
    }
    Ok(())
}

/// Enough of an id to tell it from the others.
pub(crate) fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
