//! Exports: JSON Lines with every event, then every blob, then every object of the checkpoints.

use std::io::{self, BufRead, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_checkpoints::ObjectId;
use ironhand_events::timeline::all_files;
use ironhand_events::{
    BlobId, Condensation, Event, EventKind, FORMAT_VERSION, RewindTarget, Rewound, UnreadableEvent,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Created, History, Summary};
use crate::conversation::checkpoints::tree;
use crate::conversation::journal::Journal;
use crate::log::PAGE;
use crate::sandbox::Place;
use crate::{Error, ErrorKind, Result};

const BATCH_BYTES: usize = 4 << 20;

/// How much an export holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// Everything, the checkpoints and so a copy of the project included.
    Whole,
    /// All but the checkpoints' files.
    WithoutFiles,
}

/// The events of an export, or of what `run --json` printed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Recording {
    /// Oldest first. There is at least one.
    pub events: Vec<Event>,
}

enum Line {
    Event(Box<Event>),
    Blob(Vec<u8>),
    Object(Vec<u8>),
}

impl Recording {
    /// Reads JSON Lines.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let mut events = Vec::new();
        for line in lines(input) {
            if let Line::Event(event) = line? {
                events.push(*event);
            }
        }
        Self::checked(events)
    }

    /// The id of the conversation that it is of, if it has that one's start.
    pub fn id(&self) -> Option<&str> {
        match &self.events.first()?.kind {
            EventKind::Created { conversation, .. } => Some(conversation),
            _ => None,
        }
    }

    fn checked(events: Vec<Event>) -> Result<Self> {
        match events.windows(2).find(|pair| pair[0].id >= pair[1].id) {
            _ if events.is_empty() => {
                Err(Error::config("it holds no events. `ironhand export ID` writes a file that does"))
            }
            Some(pair) => Err(Error::config(format!(
                "event {} follows event {}: it must hold one conversation, in order",
                pair[1].id, pair[0].id
            ))),
            None if events.iter().any(|event| event.id > u32::MAX.into()) => {
                Err(Error::config("its events' numbers are damaged"))
            }
            None => Ok(Self { events }),
        }
    }
}

/// How an export went.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exported {
    /// What had to be left out, such as damaged events.
    pub warnings: Vec<String>,
}

impl History {
    /// Writes JSON Lines.
    pub async fn export(
        &self,
        conversation: &Summary,
        extent: Export,
        mut out: impl Write,
    ) -> Result<Exported> {
        let failed = |error: io::Error| {
            Error::new(ErrorKind::Storage, format!("the export could not be written: {error}"))
        };
        if let Some(link) = &self.config.link {
            link.export(&conversation.id, extent, |bytes| out.write_all(bytes).map_err(failed)).await?;
            return out.flush().map(|()| Exported::default()).map_err(failed);
        }
        let (id, mut after, mut written, mut roots) = (&conversation.id, 0, 0, Vec::new());
        while let page = self.store()?.read(id, after, PAGE).await?
            && let Some(last) = page.last()
        {
            after = last.id;
            // An event of unknown kind is kept: a newer version can read it.
            for record in
                page.iter().filter(|record| serde_json::from_slice::<IgnoredAny>(&record.bytes).is_ok())
            {
                out.write_all(&record.bytes).and_then(|()| out.write_all(b"\n")).map_err(failed)?;
                written += 1;
                roots.extend(
                    all_files(Event::decode(&record.bytes).ok().as_slice())
                        .filter_map(|files| tree(files).ok()),
                );
            }
        }
        let mut attach = |kind: &str, name: String, bytes: Vec<u8>| {
            writeln!(
                out,
                "{}",
                json!({"v": FORMAT_VERSION, "kind": kind, kind: name, "base64": BASE64_STANDARD.encode(bytes)})
            )
        };
        for blob in self.store()?.blob_ids(id).await? {
            let bytes = self.store()?.blob(id, &blob).await?.unwrap_or_default();
            attach("blob", blob, bytes).map_err(failed)?;
        }
        if extent == Export::Whole {
            for object in self.trees()?.reachable(roots).await? {
                if let Some(bytes) = self.trees()?.object(object).await? {
                    attach("object", object.to_string(), bytes).map_err(failed)?;
                }
            }
        }
        out.flush().map_err(failed)?;
        let lost = after.max(conversation.last_event) - written;
        let warning = format!("{lost} of the log's events are missing or damaged, and were left out.");
        Ok(Exported { warnings: Vec::from_iter((lost > 0).then_some(warning)) })
    }

    /// Reads an export back. The conversation keeps its id unless that is taken, and belongs to `directory`
    /// whatever the export says. No file there changes until it is rewound or resumed.
    pub async fn import(&self, input: impl BufRead, directory: impl AsRef<Path>) -> Result<Created> {
        let (place, objects) = (Place::at(directory.as_ref())?, self.store()?.objects());
        let hold = objects.hold().await?;
        let (mut events, mut blobs, mut batch, mut batch_bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for line in lines(input) {
            match line? {
                Line::Event(event) => events.push(*event),
                Line::Blob(bytes) => blobs.push((BlobId::of(&bytes).to_string(), bytes)),
                Line::Object(bytes) => {
                    batch_bytes += bytes.len();
                    batch.push((ObjectId::of(&bytes).0, bytes));
                }
            }
            if batch_bytes >= BATCH_BYTES {
                objects.put(&hold, std::mem::take(&mut batch)).await?;
                batch_bytes = 0;
            }
        }
        objects.put(&hold, batch).await?;

        let recording = Recording::checked(events)?;
        let own = recording.id().and_then(|id| uuid::Uuid::try_parse(id).ok()).map(|id| id.to_string());
        let id = self.free_id(own).await;
        let needed = self
            .trees()?
            .reachable(all_files(&recording.events).map(tree).collect::<Result<Vec<_>>>()?)
            .await?;
        let missing = objects.missing(needed.iter().map(|id| id.0).collect()).await?.len();
        let warnings = (missing > 0).then(|| {
            "The export lacks some or all of its checkpoints' files, so those cannot be put back.".into()
        });
        Journal::adopt(self.store()?, &hold, &id, recording.events, blobs, &place, Vec::new()).await?;
        Ok(Created { conversation: self.find(&id, ".").await?, warnings: warnings.into_iter().collect() })
    }

    /// `own`, unless that is taken.
    pub(super) async fn free_id(&self, own: Option<String>) -> String {
        match own {
            Some(id) if self.find(&id, ".").await.is_err() => id,
            _ => uuid::Uuid::new_v4().to_string(),
        }
    }
}

fn lines(input: impl BufRead) -> impl Iterator<Item = Result<Line>> {
    input.split(b'\n').zip(1..).filter_map(|(line, number)| {
        let parsed = line.map_err(|error| error.to_string()).and_then(|line| parse(&line));
        parsed.map_err(|why| Error::config(format!("line {number} cannot be read: {why}"))).transpose()
    })
}

fn parse(line: &[u8]) -> Result<Option<Line>, String> {
    #[derive(Deserialize)]
    struct Attachment {
        kind: String,
        #[serde(alias = "object")]
        blob: String,
        base64: String,
    }

    if line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff") {
        return Err("it is UTF-16. Save the file as UTF-8".into());
    }
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return Ok(None);
    }
    let Ok(Attachment { kind, blob, base64 }) = serde_json::from_slice(line) else {
        let event = Event::decode(line).map_err(|why| match why {
            UnreadableEvent::Damaged(_) => format!("{why}. It should be one line of `ironhand export`"),
            _ => format!("{why}. Upgrade Ironhand"),
        })?;
        return match highest_step(&event.kind) {
            // Counting on from there could overflow.
            step if step > u32::MAX.into() => Err(format!("no conversation has a step {step}")),
            _ => Ok(Some(Line::Event(event.into()))),
        };
    };
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| BlobId::of(bytes).as_str() == blob);
    let bytes = bytes.ok_or("its bytes do not match their digest")?;
    Ok(Some(if kind == "object" { Line::Object(bytes) } else { Line::Blob(bytes) }))
}

fn highest_step(kind: &EventKind) -> u64 {
    match kind {
        EventKind::Reply(reply) => reply.step,
        EventKind::ActionProposed(action) => action.step,
        EventKind::Checkpoint(checkpoint) => checkpoint.step,
        EventKind::Condensed(Condensation::Summarised { after_step, through_step, .. }) => {
            *after_step.max(through_step)
        }
        EventKind::Condensed(Condensation::Cleared { through_step: step, .. })
        | EventKind::Rewound(Rewound { to: RewindTarget::Step(step), .. })
        | EventKind::Forked { step, .. } => *step,
        _ => 0,
    }
}
