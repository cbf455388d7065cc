//! Keeps the user's directory and a copy elsewhere alike, in both directions.
//!
//! The directory is what lasts. A copy that is lost is filled from it again, so losing a pod loses at most the step
//! that was under way. Each round compares both sides with what they last had in common, and [plans](plan) from that.

mod clone;
mod git;
mod plan;
mod record;
mod round;
mod side;

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use ironhand_executor::protocol::mirror::{Forced, Name};
use ironhand_executor::protocol::{Failure, Hello, Peer, VERSION};

use self::record::Record;
pub use self::record::outdate_copy;
use self::side::Side;
use crate::policy::Policy;
use crate::{OpenError, Options};

pub(crate) struct Mirror {
    options: Options,
    /// An executor in this process, which only ever lists, reads and writes.
    local: Peer,
    here: Side,
    there: Side,
    record: Record,
    has_history: bool,
    /// Whether the directory has been rewound since the copy was left.
    is_outdated: bool,
    /// What goes in neither direction.
    withheld: HashSet<Name>,
    forced: Forced,
    /// If the sandbox has just changed what is ignored, what was not ignored before that.
    visible: Option<HashSet<Name>>,
    /// Where a file could not come back for one that the survey did not show.
    obstacles: HashSet<Name>,
    /// What is yet to be cloned.
    repository: Option<String>,
    warnings: Vec<String>,
    said: HashSet<String>,
}

impl Mirror {
    pub(crate) async fn new(options: &Options, policy: &Policy) -> Result<Self, OpenError> {
        let (directory, mut warnings) = (options.directory(), Vec::new());
        let repository = options.sandbox.repository.clone().filter(|_| options.epoch == 0);
        repository.iter().try_for_each(|url| clone::check(url, directory))?;
        let mut withheld: HashSet<Name> = policy
            .hidden_in_workspace(options)
            .iter()
            .map(|path| path.as_os_str().as_bytes().into())
            .collect();
        if policy.repository.is_some() && !directory.join(".git").is_dir() {
            withheld.insert(b".git".into());
            warnings.push("The copy is no git repository, since this directory's lies outside it.".into());
        }

        let (near, far) = tokio::io::duplex(1 << 20);
        let ((reader, writer), (far_reader, far_writer)) = (tokio::io::split(near), tokio::io::split(far));
        tokio::spawn(ironhand_executor::serve(far_reader, far_writer, None));
        let local = Peer::start(reader, writer, async |_| Err(Failure::other("the host offers nothing")));
        let hello = Hello { version: VERSION, root: directory.into(), ..Hello::default() };
        local.call(&hello, &[]).await.map_err(|failure| OpenError::Unavailable(failure.message))?;

        let record = Record::load(&options.mirror_folder);
        Ok(Self {
            options: options.clone(),
            local,
            here: Side::default(),
            there: Side::default(),
            has_history: record.is_some(),
            is_outdated: record::outdated_mark(&options.mirror_folder).exists(),
            record: record.unwrap_or_default(),
            withheld,
            forced: crate::policy::git::tracked_but_ignored(options).into_iter().collect(),
            visible: None,
            obstacles: HashSet::new(),
            repository,
            warnings,
            said: HashSet::new(),
        })
    }

    /// Whether a copy has been filled before, and so may hold work.
    pub(crate) fn has_history(&self) -> bool {
        self.has_history
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.retain(|warning| self.said.insert(warning.clone()));
        warnings
    }

    /// Once the copy is gone, there is nothing to remember.
    pub(crate) fn forget(&self) {
        Record::remove(&self.options.mirror_folder);
    }

    /// Has the sandbox clone the repository that it is to start from, if there is one.
    pub(crate) async fn clone_once(&mut self, peer: &Peer) -> Result<(), Failure> {
        let Some(url) = self.repository.take() else { return Ok(()) };
        (self.options.progress)(&format!("Cloning {url}"));
        clone::clone(&url, peer, self.options.directory()).await
    }
}
