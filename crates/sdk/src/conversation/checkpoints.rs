//! Takes checkpoints in the background, while the model is thinking.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ironhand_checkpoints::{Capture, CheckpointSettings, Kind, LeftOut, ObjectId, Recorder, Trees};
use ironhand_events::{Checkpoint, EventKind, Level, Moment};
use ironhand_tools::Masker;
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::tree::decode_folder;
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::journal::{Journal, warning};
use crate::{Error, ErrorKind, Result};

/// How long an interrupted run still waits for its last checkpoint.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
const MOST_NAMED: usize = 5;

pub(super) struct Checkpoints {
    journal: Arc<Journal>,
    workspace: Arc<Workspace>,
    /// `None` if checkpoints are off.
    taker: Option<Arc<Mutex<Taker>>>,
    /// The latest scan, which waits for those before it.
    pending: Option<JoinHandle<Result<()>>>,
    give_up: CancellationToken,
    _give_up_when_dropped: DropGuard,
}

struct Taker {
    recorder: Recorder,
    trees: Trees,
    masker: Arc<Masker>,
    /// What the user has been told is left out.
    said: HashSet<String>,
}

impl Checkpoints {
    pub(super) fn new(
        journal: Arc<Journal>,
        workspace: Arc<Workspace>,
        settings: &CheckpointSettings,
        masker: Arc<Masker>,
    ) -> Self {
        // A rewind may run without the key that an earlier process knew to keep out.
        let known: HashSet<ObjectId> =
            journal.state().totals.withheld.iter().filter_map(|id| id.parse().ok()).collect();
        let finder = masker.clone();
        let finds_secret =
            Arc::new(move |id, bytes: &[u8]| known.contains(&id) || finder.finds_secret(bytes));
        let recorder =
            Recorder::new(journal.trees(), workspace.clone(), journal.id(), settings, finds_secret);
        let taker = Taker { recorder, trees: journal.trees(), masker, said: HashSet::new() };
        let taker = settings.enabled.then(|| Arc::new(Mutex::new(taker)));
        let give_up = CancellationToken::new();
        Self {
            journal,
            workspace,
            taker,
            pending: None,
            _give_up_when_dropped: give_up.clone().drop_guard(),
            give_up,
        }
    }

    /// Starts a scan, after bringing a copy and its directory level. Nothing may
    /// change the workspace until it has [settled](Self::settle).
    pub(super) fn begin(&mut self, step: u64, moment: Moment) {
        let (earlier, journal, taker, give_up) =
            (self.pending.take(), self.journal.clone(), self.taker.clone(), self.give_up.clone());
        let mirrored = self.workspace.description().is_mirrored.then(|| self.workspace.clone());
        self.pending = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier {
                earlier.await.map_err(Error::internal)??;
            }
            if let Some(workspace) = mirrored {
                give_up.run_until_cancelled(workspace.synchronise()).await;
                journal.append(workspace.audit().into_iter().map(warning)).await?;
            }
            let first = journal.state().totals.first_files.as_deref().and_then(|files| files.parse().ok());
            let (capture, mut events) = match taker {
                Some(taker) => taker.lock().await.take(first, &give_up).await,
                None => (None, Vec::new()),
            };
            let checkpoint = checkpoint(step, moment, capture.as_ref());
            if journal.state().totals.latest_files != checkpoint.files {
                events.insert(0, EventKind::Checkpoint(checkpoint));
            }
            journal.append(events).await.map(drop)
        }));
    }

    /// Waits for the scans under way. Returns false if an interrupt cut the wait short; they then go on.
    pub(super) async fn settle(&mut self, interrupt: &CancellationToken) -> Result<bool> {
        let Some(pending) = &mut self.pending else { return Ok(true) };
        let out_of_patience = async {
            interrupt.cancelled().await;
            tokio::time::sleep(INTERRUPT_GRACE).await;
        };
        tokio::select! {
            outcome = pending => {
                self.pending = None;
                outcome.map_err(Error::internal)?.map(|()| true)
            }
            () = out_of_patience => Ok(false),
        }
    }

    /// For work on the files between runs. `None` if checkpoints are off.
    pub(super) async fn recorder(&mut self) -> Result<Option<impl std::ops::DerefMut<Target = Recorder>>> {
        self.settle(&CancellationToken::new()).await?;
        Ok(match &self.taker {
            Some(taker) => Some(MutexGuard::map(taker.lock().await, |taker| &mut taker.recorder)),
            None => None,
        })
    }

    pub(super) async fn close(mut self) {
        self.give_up.cancel();
        let _ = self.settle(&CancellationToken::new()).await;
    }
}

impl Taker {
    /// Also returns what to tell the user.
    async fn take(
        &mut self,
        first: Option<ObjectId>,
        give_up: &CancellationToken,
    ) -> (Option<Capture>, Vec<EventKind>) {
        let capture = async {
            match first {
                Some(first) => self.recorder.capture_tracking(first).await,
                None => self.recorder.capture().await,
            }
        };
        let capture = match give_up.run_until_cancelled(capture).await {
            Some(Ok(capture)) => capture,
            failed => {
                let why = failed
                    .and_then(Result::err)
                    .map_or("the run ended first".into(), |error| error.to_string());
                return (
                    None,
                    vec![warning(format!(
                        "No checkpoint was taken here, so the files cannot be rewound to this point: {why}."
                    ))],
                );
            }
        };
        let mut notices = Vec::new();
        for group in capture.left_out.iter().filter(|group| group.kind != Kind::Special) {
            // Ignored files come and go all the time, and once is enough to say so.
            let (level, key) = match group.kind {
                Kind::Ignored => (Level::Info, String::new()),
                _ => (Level::Warning, describe(group)),
            };
            notices.extend(self.said.insert(key).then(|| EventKind::Notice { level, text: describe(group) }));
        }
        if !capture.withheld.is_empty() {
            let text = self.masker.mask(&withheld(&self.trees, &capture).await).into_owned();
            notices.extend(self.said.insert(text.clone()).then(|| warning(text)));
        }
        (Some(capture), notices)
    }
}

pub(super) fn checkpoint(step: u64, moment: Moment, capture: Option<&Capture>) -> Checkpoint {
    let mut checkpoint = Checkpoint::new(step, moment, capture.map(|capture| capture.root.to_string()));
    checkpoint.withheld =
        capture.iter().flat_map(|capture| &capture.withheld).map(ObjectId::to_string).collect();
    checkpoint
}

pub(super) fn describe(LeftOut { kind, count, paths }: &LeftOut) -> String {
    let what = match kind {
        Kind::Ignored => "what is ignored",
        Kind::TooLarge => "what is too large (checkpoints.max_file_mb, max_step_mb)",
        Kind::Special => "sockets and pipes",
        _ => "what cannot be read",
    };
    let more = count
        .checked_sub(paths.len() as u64)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"));
    format!("Checkpoints leave out {what}: {}{}.", paths.join(", "), more.unwrap_or_default())
}

async fn withheld(trees: &Trees, capture: &Capture) -> String {
    let (mut paths, mut folders) = (Vec::new(), vec![(String::new(), capture.root)]);
    while let Some((folder, id)) = folders.pop() {
        let bytes = trees.object(id).await.ok().flatten().unwrap_or_default();
        for (name, item) in decode_folder(&bytes).into_iter().flatten() {
            let path = || format!("{folder}{}", String::from_utf8_lossy(name));
            if capture.withheld.contains(&item.id) {
                paths.push(path());
            } else if item.kind == Kind::Folder {
                folders.push((path() + "/", item.id));
            }
        }
    }
    paths.sort();
    let rest = paths.split_off(paths.len().min(MOST_NAMED)).len();
    let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
    format!("Checkpoints leave out the files that hold a model key or a secret: {}{more}.", paths.join(", "))
}

impl Journal {
    pub(super) fn trees(&self) -> Trees {
        Trees(self.store().objects().clone())
    }

    /// The trees of the first and of the latest checkpoint, if both are known.
    pub(super) fn first_and_latest(&self) -> Result<Option<(ObjectId, ObjectId)>> {
        let totals = &self.state().totals;
        let both = totals.first_files.as_deref().zip(totals.latest_files.as_deref());
        both.map(|(first, latest)| Ok((tree(first)?, tree(latest)?))).transpose()
    }
}

/// The tree that a log names.
pub(crate) fn tree(files: &str) -> Result<ObjectId> {
    files
        .parse()
        .map_err(|why| Error::new(ErrorKind::Storage, format!("the log names a checkpoint wrongly: {why}")))
}
