//! Takes checkpoints of one workspace.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use ironhand_store::Hold;
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::tree::{
    LoadIndex, MAX_FILE_BYTES, SaveIndex, Scan, ScanMore, ScanProgress, ScanRules, Scanned, unpack,
};
use ironhand_workspace::protocol::{Failure, FailureKind};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Change, LeftOut, ObjectId, Result, Trees};

/// Having read this many files, a scan has learnt enough to be worth passing on to the next conversation.
const FILES_WORTH_AN_INDEX: u64 = 200;

/// What is recorded of the files at each step.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointSettings {
    /// Without checkpoints, no file can be put back.
    pub enabled: bool,
    /// Lines as in `.gitignore`, which overrule all others.
    pub exclude: Vec<String>,
    /// The largest file. Values above 50 count as 50.
    pub max_file_mb: u8,
    /// The most that one checkpoint reads of new files.
    pub max_step_mb: u64,
}

impl Default for CheckpointSettings {
    fn default() -> Self {
        Self { enabled: true, exclude: Vec::new(), max_file_mb: 10, max_step_mb: 2_000 }
    }
}

/// Says whether some bytes hold a secret, and so may not be stored.
type SecretFinder = Arc<dyn Fn(ObjectId, &[u8]) -> bool + Send + Sync>;

pub struct Recorder {
    pub(crate) trees: Trees,
    pub(crate) workspace: Arc<Workspace>,
    conversation: String,
    rules: ScanRules,
    finds_secret: SecretFinder,
    /// The last tree that was stored whole.
    base: Option<ObjectId>,
}

#[derive(Debug, Clone)]
pub struct Capture {
    pub root: ObjectId,
    pub left_out: Vec<LeftOut>,
    pub files_read: u64,
    /// The files that were not stored because they hold a secret.
    pub withheld: Vec<ObjectId>,
}

impl Recorder {
    pub fn new(
        trees: Trees,
        workspace: Arc<Workspace>,
        conversation: &str,
        settings: &CheckpointSettings,
        finds_secret: SecretFinder,
    ) -> Self {
        let rules = ScanRules {
            exclude: settings.exclude.clone(),
            hidden: workspace
                .description()
                .hidden
                .iter()
                .map(|path| path.as_os_str().as_bytes().into())
                .collect(),
            forced: BTreeSet::new(),
            is_copy: workspace.description().is_mirrored,
            max_file_bytes: (u64::from(settings.max_file_mb) << 20).min(MAX_FILE_BYTES),
            max_bytes: settings.max_step_mb.saturating_mul(1 << 20),
        };
        Self { trees, workspace, conversation: conversation.into(), rules, finds_secret, base: None }
    }

    /// Scans the whole workspace, and stores what is new. Safe to cancel.
    pub async fn capture(&mut self) -> Result<Capture> {
        self.capture_with(BTreeSet::new()).await
    }

    /// Like [`capture`](Self::capture), but what `first` has stays recorded even once it is ignored, as in git.
    /// Otherwise a line in `.gitignore` could hide a change.
    pub async fn capture_tracking(&mut self, first: ObjectId) -> Result<Capture> {
        let (previous, capture) = (self.base.unwrap_or(first), self.capture().await?);
        // An imported conversation may lack its first tree.
        if !self
            .trees
            .changes(capture.root, previous)
            .await
            .unwrap_or_default()
            .iter()
            .any(Change::is_ignored_in_the_way)
        {
            return Ok(capture);
        }
        let (again, forced) = self.capture_forcing(first).await?;
        self.rules.forced.extend(forced);
        Ok(Capture { withheld: [capture.withheld, again.withheld].concat(), ..again })
    }

    /// Also captures the `forced` paths, though they are ignored.
    pub(crate) async fn capture_with(&mut self, mut forced: BTreeSet<Vec<u8>>) -> Result<Capture> {
        forced.extend(self.rules.forced.iter().cloned());
        let (rules, mut hold) = (ScanRules { forced, ..self.rules.clone() }, None);
        let known = match self.base.take() {
            Some(base) => self.scan_from(base, &rules).await?.map(|batch| (base, batch)),
            None => None,
        };
        let (pinned, (mut progress, mut objects)) = match known {
            Some((base, batch)) => (Some(base), batch),
            None => (None, self.scan_afresh(&rules, self.hold(&mut hold).await?).await?),
        };

        let mut withheld = Vec::new();
        let Scanned { root, files_read, left_out } = loop {
            if !objects.is_empty() {
                withheld.extend(self.store(objects, self.hold(&mut hold).await?).await?);
            }
            match progress {
                ScanProgress::Done(scanned) => break scanned,
                ScanProgress::More => (progress, objects) = self.workspace.call(&ScanMore, &[]).await?,
            }
        };
        if pinned != Some(root) {
            self.trees.0.pin(self.hold(&mut hold).await?, &self.conversation, vec![root.0]).await?;
        }
        self.base = Some(root);
        if files_read >= FILES_WORTH_AN_INDEX
            && let Ok(((), index)) = self.workspace.call(&SaveIndex, &[]).await
        {
            self.trees.0.save_index(&self.directory(), &self.conversation, root.0, index).await?;
        }
        Ok(Capture { root, left_out, files_read, withheld })
    }

    /// `None` if the executor does not know `base`, as after a restart.
    async fn scan_from(&self, base: ObjectId, rules: &ScanRules) -> Result<Option<(ScanProgress, Vec<u8>)>> {
        match self.workspace.call(&Scan { base: Some(base), rules: rules.clone() }, &[]).await {
            Err(Failure { kind: FailureKind::Stale | FailureKind::Disconnected, .. }) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    async fn scan_afresh(&self, rules: &ScanRules, hold: &Hold) -> Result<(ScanProgress, Vec<u8>)> {
        if let Some((root, index)) = self.trees.0.index(hold, &self.directory()).await?
            && self.workspace.call(&LoadIndex, &index).await.is_ok()
            && let Some(batch) = self.scan_from(ObjectId(root), rules).await?
        {
            return Ok(batch);
        }
        Ok(self.workspace.call(&Scan { base: None, rules: rules.clone() }, &[]).await?)
    }

    /// Names each object itself, since the executor is not trusted. Returns those that were withheld.
    async fn store(&self, payload: Vec<u8>, hold: &Hold) -> Result<Vec<ObjectId>> {
        let finds_secret = self.finds_secret.clone();
        let sorted = tokio::task::spawn_blocking(move || {
            let named = unpack(&payload).map(|object| (ObjectId::of(object), object));
            let (withheld, safe): (Vec<_>, Vec<_>) =
                named.partition(|(id, object)| finds_secret(*id, object));
            (
                withheld.into_iter().map(|(id, _)| id).collect(),
                safe.into_iter().map(|(id, object)| (id.0, object.to_vec())).collect(),
            )
        });
        let (withheld, objects) = sorted.await.map_err(Failure::other)?;
        self.trees.0.put(hold, objects).await?;
        Ok(withheld)
    }

    /// Taken only when needed, so that a scan which finds nothing new touches no file of the host's.
    async fn hold<'a>(&self, slot: &'a mut Option<Hold>) -> Result<&'a Hold> {
        Ok(match slot {
            Some(hold) => hold,
            None => slot.insert(self.trees.0.hold().await?),
        })
    }

    fn directory(&self) -> String {
        let description = self.workspace.description();
        // An index is of no use for other files than those that it was made from.
        let elsewhere =
            if description.is_mirrored || description.is_detached { &*description.backend } else { "" };
        format!("{elsewhere}{}", description.directory.display())
    }
}
