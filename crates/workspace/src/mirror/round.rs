//! One round of bringing the two sides level.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ironhand_executor::protocol::mirror::Name;
use ironhand_executor::protocol::{Failure, FailureKind, Peer};

use super::clone::has_password;
use super::git::{TOP, start_of_git};
use super::plan::{Move, Plan, Sides, plan};
use super::side::transfer;
use super::{Mirror, record};
use crate::policy::{git, read_small};

/// A transfer of this size is worth a word.
const NOTICEABLE_BYTES: u64 = 5_000_000;
const MOST_NAMED: usize = 5;
/// The files that decide what is ignored.
const RULES: [&[u8]; 3] = [b".gitignore", b"CACHEDIR.TAG", b"pyvenv.cfg"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Back,
    Out,
}

impl Mirror {
    /// Returns whether the directory now has all that the copy has.
    pub(crate) async fn synchronise(&mut self, peer: &Peer) -> Result<bool, Failure> {
        let (is_complete, needs_another) = self.round(peer).await?;
        Ok(if needs_another { self.round(peer).await?.0 } else { is_complete })
    }

    /// Also returns whether it has changed what the next round would see.
    async fn round(&mut self, peer: &Peer) -> Result<(bool, bool), Failure> {
        let is_new = self.survey(peer).await?;
        let sides =
            Sides { common: &self.record.common, here: &self.here.manifest, there: &self.there.manifest };
        let Plan { agreed, pulls, mut pushes, objects, warnings } = plan(sides, &self.withheld);
        self.warnings.extend(warnings);
        pushes.retain(|push| !self.withhold_login(&push.name));
        if agreed.is_empty() && pulls.is_empty() && pushes.is_empty() && !is_new {
            return Ok((true, false));
        }
        agreed.into_iter().for_each(|(name, entry)| self.record.note(name, entry));
        let is_rule = |pull: &Move| {
            pull.name.rsplit(|&byte| byte == b'/').next().is_some_and(|last| RULES.contains(&last))
        };
        if pulls.iter().any(is_rule) {
            self.visible =
                Some(self.here.manifest.keys().chain(pulls.iter().map(|pull| &pull.name)).cloned().collect());
        }
        // A survey has to name the copy's new repository before a command can replace it.
        let has_new_repository =
            self.there.identity.repository.is_none() && pushes.iter().any(|push| push.name.starts_with(TOP));
        let moved = self.carry_out(peer, &pulls, objects, pushes).await;
        self.record.save(&self.options.mirror_folder)?;
        self.has_history = true;

        let count = self.forced.len();
        if pulls.iter().any(|pull| pull.name.strip_prefix(TOP) == Some(b"index")) {
            // What the agent has added by force. A file that is here already is not the agent's to ask for.
            let added = git::tracked_but_ignored(&self.options)
                .into_iter()
                .filter(|name| self.path(name).symlink_metadata().is_err());
            self.forced.extend(added.collect::<Vec<_>>());
        }
        Ok((moved?, has_new_repository || self.visible.is_some() || self.forced.len() > count))
    }

    /// Returns whether the record has changed.
    ///
    /// A file that has come to be ignored would seem deleted, so whatever seems deleted is asked for by name.
    async fn survey(&mut self, peer: &Peer) -> Result<bool, Failure> {
        let (mut asked, mut is_new) = (self.forced.clone(), false);
        loop {
            tokio::try_join!(self.here.survey(&self.local, &asked), self.there.survey(peer, &asked))?;
            let (sides, count) = ([&self.here.manifest, &self.there.manifest], asked.len());
            let forgotten =
                self.record.meet(&self.there.identity).inspect(|_| is_new = true).unwrap_or_default();
            let missing =
                self.record.common.keys().filter(|name| sides.iter().any(|side| !side.contains_key(*name)));
            let unseen = forgotten.iter().filter(|name| !self.here.manifest.contains_key(*name));
            asked.extend(missing.chain(unseen).filter(|name| start_of_git(name).is_none()).cloned());
            if asked.len() == count {
                asked.retain(|name| sides.iter().any(|side| side.contains_key(name)));
                self.forced = asked;
                break;
            }
        }
        if let Some(visible) = self.visible.take() {
            let exposed = self
                .here
                .manifest
                .keys()
                .filter(|name| !visible.contains(*name) && start_of_git(name).is_none());
            let exposed: Vec<_> = exposed.cloned().collect();
            let lines = exposed.iter().map(|name| {
                format!(
                    "{} is no longer ignored, since the sandbox changed the rules. It stays out of the copy.",
                    text(name)
                )
            });
            self.warn_of_some(lines.collect());
            self.withheld.extend(exposed);
        }
        if std::mem::take(&mut self.is_outdated) {
            self.record.common.retain(|name, _| start_of_git(name).is_some());
            let theirs = self.there.manifest.iter().filter(|(name, _)| start_of_git(name).is_none());
            self.record.common.extend(theirs.map(|(name, entry)| (name.clone(), *entry)));
            self.record.save(&self.options.mirror_folder)?;
            let _ = fs::remove_file(record::outdated_mark(&self.options.mirror_folder));
        }
        Ok(is_new)
    }

    fn withhold_login(&mut self, name: &Name) -> bool {
        let is_config = start_of_git(name).is_some() && name.ends_with(b"/config");
        let has_login = is_config
            && read_small(&self.path(name))
                .is_some_and(|it| has_password(&it) || self.options.holds_secret(&it));
        if has_login {
            self.withheld.insert(name.clone());
            self.warnings.push(format!("{} holds a login, so the copy does not get it.", text(name)));
        }
        has_login
    }

    async fn carry_out(
        &mut self,
        peer: &Peer,
        pulls: &[Move],
        objects: usize,
        mut pushes: Vec<Move>,
    ) -> Result<bool, Failure> {
        let (objects, rest) = pulls.split_at(objects);
        let mut failed = self.send(peer, objects, Way::Back).await?;
        // A branch must not arrive without its commits.
        let (mut rest, held): (Vec<_>, Vec<_>) =
            rest.iter().cloned().partition(|it| failed.is_empty() || start_of_git(&it.name).is_none());
        failed.extend(
            held.into_iter().chain(rest.extract_if(.., |pull| !self.set_aside(pull))).map(|pull| pull.source),
        );
        failed.extend(self.send(peer, &rest, Way::Back).await?);
        // The copy's version of a file is replaced only once it is safe here.
        pushes.retain(|push| !failed.contains(&push.name));
        self.send(peer, &pushes, Way::Out).await?;
        Ok(failed.iter().all(|name| self.withheld.contains(name)))
    }

    /// A file that seems deleted may have been moved into an ignored folder, which goes with the copy. So one that
    /// no checkpoint can bring back is kept. Returns whether the pull may go ahead.
    fn set_aside(&mut self, pull: &Move) -> bool {
        let old =
            pull.replaces.filter(|old| pull.entry.is_none() && old.size > self.options.largest_recorded_file);
        let is_moved = |id| self.there.manifest.values().any(|entry| entry.id == id);
        let Some(old) = old.filter(|old| start_of_git(&pull.name).is_none() && !is_moved(old.id)) else {
            return true;
        };
        let (from, folder) = (
            self.path(&pull.name),
            self.options.mirror_folder.join("removed").join(&old.id.to_string()[..8]),
        );
        let to = folder.join(from.file_name().unwrap_or_default());
        let keep = || {
            fs::hard_link(&from, &to)
                .or_else(|_| if to.exists() { Ok(()) } else { fs::copy(&from, &to).map(drop) })
        };
        let (kept, name) = (fs::create_dir_all(&folder).and_then(|()| keep()), text(&pull.name));
        self.warnings.push(match &kept {
            Ok(()) => format!("{name} is gone from the sandbox and too large for a checkpoint, so it is kept as {}.", to.display()),
            Err(error) => format!("{name} is gone from the sandbox, but stays here, since it could not be kept elsewhere: {error}."),
        });
        kept.is_ok()
    }

    /// Returns the sources of the moves that failed.
    async fn send(&mut self, peer: &Peer, moves: &[Move], way: Way) -> Result<HashSet<Name>, Failure> {
        let (from, to, direction, verb) = match way {
            Way::Back => (peer, &self.local, "from", "brought back"),
            Way::Out => (&self.local, peer, "to", "put into the sandbox"),
        };
        let bytes =
            moves.iter().filter_map(|it| it.entry).fold(0u64, |sum, entry| sum.saturating_add(entry.size));
        if bytes >= NOTICEABLE_BYTES {
            (self.options.progress)(&format!("Copying {:.0} MB {direction} the sandbox", bytes as f64 / 1e6));
        }
        let (mut outcomes, mut failed, mut problems) = (Vec::new(), HashSet::new(), Vec::new());
        let sent = transfer(from, to, moves, &mut outcomes).await;
        for (done, failure) in outcomes {
            failed.extend(failure.is_some().then(|| done.source.clone()));
            let (source, name) = (text(&done.source), text(&done.name));
            let is_in_the_way = || {
                way == Way::Back
                    && done.replaces.is_none()
                    && self.path(&done.name).symlink_metadata().is_ok()
            };
            match failure {
                None if source == name => self.record.note(done.name.clone(), done.entry),
                None => self.warnings.push(format!(
                    "{source} was changed both here and in the sandbox. Yours stays, and the sandbox's is now {name}."
                )),
                // The second time, it was not merely made just now.
                Some(Failure { kind: FailureKind::Stale, .. }) if is_in_the_way() && !self.obstacles.insert(done.name.clone()) => {
                    self.withheld.insert(done.source.clone());
                    problems.push(format!("{source} is not brought back, because an ignored file of yours has that name."));
                }
                // The next round sees what it has become.
                Some(Failure { kind: FailureKind::Stale, .. }) => {}
                Some(failure) => problems.push(format!("{source} could not be {verb}: {failure}.")),
            }
        }
        self.warn_of_some(problems);
        sent.map(|()| failed)
    }

    fn warn_of_some(&mut self, mut lines: Vec<String>) {
        let more = lines.split_off(lines.len().min(MOST_NAMED)).len();
        self.warnings.extend(
            lines.into_iter().chain((more > 0).then(|| format!("The same holds for {more} more paths."))),
        );
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.options.directory().join(OsStr::from_bytes(name))
    }
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into()
}
