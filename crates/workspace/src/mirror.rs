//! Keeps the user's directory and a copy elsewhere alike, in both directions.
//!
//! The directory is what lasts. A copy that is lost is filled from it again, so losing a pod loses at most the step
//! that was under way. Each round compares both sides with what they last had in common, and [plans](plan) from that.

mod git;
mod plan;
mod side;

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ironhand_executor::protocol::mirror::{Forced, Manifest, Name};
use ironhand_executor::protocol::{Exec, Failure, FailureKind, Hello, Peer, VERSION};
use serde::{Deserialize, Serialize};

use self::plan::{Move, Plan};
use self::side::{Side, transfer};
use crate::policy::environment::has_url_login;
use crate::policy::{Policy, read_small};
use crate::{OpenError, Options, Progress};

/// Rises with any change to [`Record`]. One in another format counts as empty, which loses no file.
const FORMAT: u32 = 1;
/// A transfer of this size is worth a word.
const NOTICEABLE_BYTES: u64 = 5_000_000;
const MOST_PROBLEMS_NAMED: usize = 5;
const CLONE: &str = r#"IFS= read -r url; GIT_TERMINAL_PROMPT=0 git clone --quiet -- "$url" . 2>&1"#;

pub(crate) struct Mirror {
    directory: PathBuf,
    /// An executor in this process, which only ever lists, reads and writes.
    local: Peer,
    here: Side,
    there: Side,
    record: Record,
    record_file: PathBuf,
    has_history: bool,
    /// What goes in neither direction.
    withheld: HashSet<Name>,
    forced: Forced,
    repository: Option<String>,
    progress: Progress,
    warnings: Vec<String>,
    said: HashSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    copy_id: String,
    common: Manifest,
}

impl Mirror {
    pub(crate) async fn new(options: &Options, policy: &Policy) -> Result<Self, OpenError> {
        let directory = options.directory().to_owned();
        let repository = options.sandbox.repository.clone().filter(|_| options.epoch == 0);
        if let Some(url) = &repository {
            check_clone(url, options)?;
        }
        let mut withheld: HashSet<Name> = policy
            .hidden_in_workspace(options)
            .iter()
            .map(|path| path.as_os_str().as_bytes().into())
            .collect();
        let mut warnings = Vec::new();
        if policy.repository.is_some() && !directory.join(".git").is_dir() {
            withheld.insert(b".git".into());
            warnings.push("The copy is no git repository, since this directory's lies outside it.".into());
        }
        if read_small(&directory.join(".git/config"))
            .is_some_and(|it| has_password(&it) || options.holds_secret(&it))
        {
            withheld.insert(b".git/config".into());
            warnings.push(".git/config holds a login, so the copy does not get it.".into());
        }

        let (near, far) = tokio::io::duplex(1 << 20);
        let ((reader, writer), (far_reader, far_writer)) = (tokio::io::split(near), tokio::io::split(far));
        tokio::spawn(ironhand_executor::serve(far_reader, far_writer, None));
        let local = Peer::start(reader, writer, async |_| Err(Failure::other("the host offers nothing")));
        let hello = Hello { version: VERSION, root: directory.clone(), ..Hello::default() };
        local.call(&hello, &[]).await.map_err(|failure| OpenError::Unavailable(failure.message))?;

        let stored = std::fs::read(&options.mirror_record).unwrap_or_default();
        let record =
            postcard::from_bytes::<(u32, Record)>(&stored).ok().filter(|(format, _)| *format == FORMAT);
        Ok(Self {
            directory,
            local,
            here: Side::default(),
            there: Side::default(),
            has_history: record.is_some(),
            record: record.map(|(_, record)| record).unwrap_or_default(),
            record_file: options.mirror_record.clone(),
            withheld,
            forced: crate::policy::git::tracked_but_ignored(options).into_iter().collect(),
            repository,
            progress: options.progress.clone(),
            warnings,
            said: HashSet::new(),
        })
    }

    /// Whether a copy has been filled before, and so may hold work.
    pub(crate) fn has_history(&self) -> bool {
        self.has_history
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.retain(|warning| self.said.insert(warning.clone()));
        warnings
    }

    /// Once the copy is gone, there is nothing to remember.
    pub(crate) fn forget(&self) {
        let _ = std::fs::remove_file(&self.record_file);
    }

    /// Takes note of a new executor. What is missing from a copy that is new has not been deleted.
    pub(crate) async fn meet(&mut self, peer: &Peer, copy_id: String) -> Result<(), Failure> {
        if self.record.copy_id != copy_id {
            self.forced.extend(std::mem::take(&mut self.record.common).into_keys());
            self.record.copy_id = copy_id;
        }
        let Some(url) = self.repository.take() else { return Ok(()) };
        (self.progress)(&format!("Cloning {url}"));
        let (clone, mut output) = (Exec { command: CLONE.into(), ..Exec::default() }, Vec::new());
        let keep = |_, bytes: &[u8]| output.extend(bytes.iter().take(4096usize.saturating_sub(output.len())));
        if peer.stream(&clone, format!("{url}\n").as_bytes(), keep).await?.0.exit_code != 0 {
            return Err(Failure::other(format!(
                "{url} cannot be cloned: {}",
                String::from_utf8_lossy(&output).trim()
            )));
        }
        // The sandbox's own config never comes back.
        std::fs::create_dir_all(self.directory.join(".git"))?;
        Ok(std::fs::write(self.directory.join(".git/config"), git::config_of_clone(&url))?)
    }

    /// Returns whether the directory now has all that the copy has.
    pub(crate) async fn synchronise(&mut self, peer: &Peer) -> Result<bool, Failure> {
        self.survey(peer).await?;
        if !self.there.manifest.contains_key(git::HEAD) {
            // Commands may wreck their own repository, but not the user's with it.
            self.record.common.retain(|name, _| !git::is_in_top_repository(name));
        }
        let Plan { agreed, pulls, pushes } =
            plan::plan(&self.record.common, &self.here.manifest, &self.there.manifest, &self.withheld);
        if agreed.is_empty() && pulls.is_empty() && pushes.is_empty() && self.has_history {
            return Ok(true);
        }
        agreed.into_iter().for_each(|(name, entry)| self.record.note(name, entry));
        let moved = self.carry_out(peer, pulls, pushes).await;
        self.save()?;
        moved
    }

    /// A file that has come to be ignored would seem deleted, so whatever seems deleted is asked for by name.
    async fn survey(&mut self, peer: &Peer) -> Result<(), Failure> {
        let mut asked = self.forced.clone();
        loop {
            tokio::try_join!(self.here.survey(&self.local, &asked), self.there.survey(peer, &asked))?;
            let (sides, count) = ([&self.here.manifest, &self.there.manifest], asked.len());
            let missing =
                self.record.common.keys().filter(|name| sides.iter().any(|side| !side.contains_key(*name)));
            asked.extend(missing.filter(|name| !git::is_in_top_repository(name)).cloned());
            if asked.len() == count {
                asked.retain(|name| sides.iter().any(|side| side.contains_key(name)));
                self.forced = asked;
                return Ok(());
            }
        }
    }

    async fn carry_out(
        &mut self,
        peer: &Peer,
        pulls: Vec<Move>,
        mut pushes: Vec<Move>,
    ) -> Result<bool, Failure> {
        let mut outcomes = Vec::new();
        self.announce(&pulls, "from");
        let pulled = transfer(peer, &self.local, &pulls, &mut outcomes).await;
        let failed: HashSet<_> =
            outcomes.iter().filter(|(_, failure)| failure.is_some()).map(|(it, _)| &it.source).collect();
        // The copy's version of a file is replaced only once it is safe here.
        pushes.retain(|push| !failed.contains(&push.name));
        let is_complete = failed.is_empty();
        self.conclude(outcomes, "brought back");
        pulled?;

        let mut outcomes = Vec::new();
        self.announce(&pushes, "to");
        let pushed = transfer(&self.local, peer, &pushes, &mut outcomes).await;
        self.conclude(outcomes, "put into the sandbox");
        pushed.map(|()| is_complete)
    }

    fn announce(&self, moves: &[Move], direction: &str) {
        let bytes =
            moves.iter().filter_map(|it| it.entry).fold(0u64, |sum, entry| sum.saturating_add(entry.size));
        if bytes >= NOTICEABLE_BYTES {
            (self.progress)(&format!("Copying {:.0} MB {direction} the sandbox", bytes as f64 / 1e6));
        }
    }

    fn conclude(&mut self, outcomes: Vec<(&Move, Option<Failure>)>, verb: &str) {
        let mut problems = Vec::new();
        for (done, failure) in outcomes {
            let [source, name] = [&done.source, &done.name].map(|name| String::from_utf8_lossy(name));
            match failure {
                None if source == name => self.record.note(done.name.clone(), done.entry),
                None => self.warnings.push(format!(
                    "{source} was changed both here and in the sandbox. Yours stays, and the sandbox's is now {name}."
                )),
                // The next round sees what it has become.
                Some(Failure { kind: FailureKind::Stale, .. }) => {}
                Some(failure) => problems.push(format!("{source} could not be {verb}: {failure}.")),
            }
        }
        let more = problems.split_off(problems.len().min(MOST_PROBLEMS_NAMED)).len();
        self.warnings
            .extend(problems.into_iter().chain((more > 0).then(|| format!("Nor could {more} more paths."))));
    }

    fn save(&mut self) -> Result<(), Failure> {
        let (bytes, unfinished) = (
            postcard::to_stdvec(&(FORMAT, &self.record)).map_err(Failure::other)?,
            self.record_file.with_extension("new"),
        );
        self.record_file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(&unfinished, bytes)?;
        self.has_history = true;
        Ok(std::fs::rename(unfinished, &self.record_file)?)
    }
}

impl Record {
    fn note(&mut self, name: Name, entry: Option<ironhand_executor::protocol::mirror::Entry>) {
        match entry {
            Some(entry) => self.common.insert(name, entry),
            None => self.common.remove(&name),
        };
    }
}

fn check_clone(url: &str, options: &Options) -> Result<(), OpenError> {
    let problem = if has_password(url) {
        "has a login, which would enter the sandbox. Clone it yourself, and leave the setting out".into()
    } else if url.trim().is_empty() || url.contains(char::is_control) {
        "is not a git URL".into()
    } else if !std::fs::read_dir(options.directory()).is_ok_and(|mut entries| entries.next().is_none()) {
        format!(
            "needs an empty directory to receive the clone, and {} is not. Name one with -C",
            options.directory().display()
        )
    } else {
        return Ok(());
    };
    Err(OpenError::Settings(format!("sandbox.repository {problem}")))
}

/// The user's name in an ssh URL is no secret, but over HTTP it may be a token.
fn has_password(text: &str) -> bool {
    text.to_lowercase().contains("extraheader")
        || text.split_whitespace().any(|word| word.contains("http") && has_url_login(word))
}
