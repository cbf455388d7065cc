//! Reads the folder that OpenHands keeps for a conversation, as one of ours that can be continued.

mod current;
mod legacy;
mod scribe;

use std::fs;
use std::path::{Path, PathBuf};

use ironhand_events::{Outcome, ToolCall};
use jiff::Timestamp;
use serde_json::Value;

use self::scribe::Scribe;
use super::{Created, History};
use crate::conversation::journal::Journal;
use crate::sandbox::Place;
use crate::{Error, Result, decode_text};

const MOST_NAMED: usize = 3;

/// What both layouts come to.
#[derive(Default)]
struct Story {
    id: Option<String>,
    title: Option<String>,
    model: String,
    /// Where it worked, if that is known.
    directory: Option<String>,
    /// Our name for its policy, if it asked before acting.
    confirm: Option<&'static str>,
    entries: Vec<Entry>,
}

struct Entry {
    /// The events that it was made from.
    ids: Vec<String>,
    time: Option<Timestamp>,
    what: What,
}

enum What {
    User(Said),
    /// Something that the model was told, and not by the user.
    Aside(String),
    Reply {
        text: String,
        reasoning: String,
        calls: Vec<Call>,
    },
    Summary {
        text: String,
        forgotten: Vec<String>,
    },
}

#[derive(Default)]
struct Said {
    text: String,
    /// As `data:` URLs, or as addresses.
    images: Vec<String>,
}

struct Call {
    call: ToolCall,
    result: Option<CallResult>,
}

struct CallResult {
    outcome: Outcome,
    said: Said,
    exit_code: Option<i32>,
}

impl History {
    /// Reads one of OpenHands' conversation folders, in its present layout or in that of version 0.x. The conversation
    /// belongs to `directory`, keeps its id unless that is taken, and has no checkpoints of its past.
    pub async fn import_openhands(
        &self,
        folder: impl AsRef<Path>,
        directory: impl AsRef<Path>,
    ) -> Result<Created> {
        let (store, place, mut warnings) = (self.store()?, Place::at(directory.as_ref())?, Vec::new());
        let story = read(folder.as_ref(), &mut warnings)?;
        let own = story.id.as_deref().and_then(|id| uuid::Uuid::try_parse(id).ok()).map(|id| id.to_string());
        let id = self.free_id(own).await;
        let (events, blobs) =
            Scribe::new(&self.config.masker(), &mut warnings).write(story, &place.root.to_string_lossy());
        Journal::adopt(store, &store.objects().hold().await?, &id, events, blobs, &place, Vec::new()).await?;
        Ok(Created { conversation: self.find(&id, ".").await?, warnings })
    }
}

fn read(folder: &Path, warnings: &mut Vec<String>) -> Result<Story> {
    let mut files: Vec<_> =
        entries(&folder.join("events")).filter_map(|file| Some((number_of(&file)?, file))).collect();
    files.sort();
    if files.is_empty() {
        return Err(no_conversation(folder));
    }
    let mut events = Vec::new();
    for (_, file) in &files {
        match read_json(file) {
            Ok(event) => events.push(event),
            Err(why) => warnings.push(format!("{} is left out, because it {why}.", file.display())),
        }
    }
    let missing = files.windows(2).map(|pair| (pair[1].0 - pair[0].0).saturating_sub(1)).sum::<u64>();
    warnings.extend((missing > 0).then(|| format!("{missing} of its events' files are missing.")));

    let is_current = events.iter().any(|event| event["kind"].is_string());
    let mut beside = |name: &str| match folder.join(name) {
        file if file.exists() => read_json(&file).unwrap_or_else(|why| {
            warnings.push(format!("{} is not used, because it {why}.", file.display()));
            Value::Null
        }),
        _ => Value::Null,
    };
    let mut story = match is_current {
        true => current::read(&events, &beside("base_state.json"), &beside("meta.json")),
        false => legacy::read(&events, &beside("metadata.json")),
    };
    story.id = story.id.or(folder.file_name().map(|name| name.to_string_lossy().into()));
    if story.entries.is_empty() {
        return Err(Error::config(format!(
            "nothing was said in it, as far as its events can be read. {}",
            warnings.join(" ")
        )));
    }
    Ok(story)
}

/// From `event-00012-ID.json`, or from `12.json`.
fn number_of(file: &Path) -> Option<u64> {
    let name = file.file_name()?.to_str()?.strip_suffix(".json")?;
    name.strip_prefix("event-").map_or(name, |rest| rest.split('-').next().unwrap_or(rest)).parse().ok()
}

/// The error completes a sentence about the file.
fn read_json(file: &Path) -> Result<Value, String> {
    let bytes = fs::read(file).map_err(|error| format!("cannot be read: {error}"))?;
    let text = decode_text(&bytes).map_err(|error| error.to_string())?;
    let value: Value = serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))?;
    Some(value).filter(Value::is_object).ok_or_else(|| "is not a JSON object".into())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn no_conversation(folder: &Path) -> Error {
    let places = [folder.into(), folder.join("conversations"), folder.join("sessions")];
    let mut inside: Vec<_> =
        places.iter().flat_map(|place| entries(place)).filter(|it| it.join("events").is_dir()).collect();
    inside.sort();
    let named: Vec<_> = inside.iter().take(MOST_NAMED).map(|path| path.to_string_lossy()).collect();
    Error::config(match inside.len() {
        0 => "it is no conversation folder of OpenHands', which has its events in `events/`".into(),
        count => {
            format!("it holds {count} of OpenHands' conversations. Name one, such as {}", named.join(" or "))
        }
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// OpenHands writes local times with no zone, which are taken for UTC.
fn time_of(event: &Value) -> Option<Timestamp> {
    let written = text(&event["timestamp"]);
    written.parse().or_else(|_| format!("{written}Z").parse()).ok()
}

impl Story {
    fn push(&mut self, id: String, event: &Value, what: What) {
        self.entries.push(Entry { ids: vec![id], time: time_of(event), what });
    }

    /// Gives a result to the latest call of that id.
    fn answer(&mut self, id: String, call: &str, result: CallResult) {
        for Entry { ids, what, .. } in self.entries.iter_mut().rev() {
            if let What::Reply { calls, .. } = what
                && let Some(found) = calls.iter_mut().find(|it| it.call.id == call && it.result.is_none())
            {
                found.result = Some(result);
                return ids.push(id);
            }
        }
    }
}

impl From<&str> for Said {
    fn from(text: &str) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }
}
