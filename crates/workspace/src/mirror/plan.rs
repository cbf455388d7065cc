//! Decides what goes which way. No version of a file that only one side has is ever lost.

use std::collections::{BTreeSet, HashSet};

use ironhand_executor::protocol::mirror::{Differences, Entry, Manifest, Name};
use ironhand_executor::protocol::tree::Kind;

use super::git::{INDEX, PACKED_REFS, Place, Repositories, Travel};

/// Ends the name under which the copy's version is kept, when both sides have changed a file.
const CONFLICT_SUFFIX: &[u8] = b".from-sandbox";

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// What both sides have changed alike.
    pub agreed: Differences,
    /// From the copy to the directory, in the order to make them.
    pub pulls: Vec<Move>,
    pub pushes: Vec<Move>,
    /// How many of the pulls, from the first, are git's objects.
    pub objects: usize,
    pub warnings: BTreeSet<String>,
}

/// Makes `name` on the receiving side what `source` is on the other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Move {
    pub source: Name,
    pub name: Name,
    pub entry: Option<Entry>,
    /// What the receiving side has there.
    pub replaces: Option<Entry>,
}

/// What the sides last had in common, and what each has now.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub common: &'a Manifest,
    pub here: &'a Manifest,
    pub there: &'a Manifest,
}

pub(super) fn plan(sides: Sides<'_>, withheld: &HashSet<Name>) -> Plan {
    let (Sides { common, here, there }, mut plan, mut names) = (sides, Plan::default(), BTreeSet::new());
    for side in [here, there] {
        names.extend(
            side.iter().filter(|(name, entry)| common.get(*name) != Some(entry)).map(|(name, _)| name),
        );
        names.extend(common.keys().filter(|name| !side.contains_key(*name)));
    }
    let is_unknown = |name: &[u8]| {
        withheld.contains(name)
            || [here, there].iter().any(|side| side.get(name).is_some_and(|it| !it.kind.is_captured()))
    };
    names.retain(|name| !is_unknown(name) && !folders_above(name).any(is_unknown));
    if names.is_empty() {
        return plan;
    }
    let repositories = Repositories::of(here);
    let mut places: Vec<_> = names.into_iter().map(|name| (name, repositories.locate(name))).collect();
    // What becomes of the index depends on the branches, and which objects are needed depends on both.
    places.sort_by_key(|(_, place)| (place.travel == Travel::AsAddition, place.is(INDEX)));
    // For each way, the repositories whose data goes that way, and those whose commit changes.
    let [mut pulled, mut pushed, mut moved_there, mut moved_here] = [0; 4].map(|_| HashSet::new());
    for (name, place) in places {
        let (before, repository) = ((plan.pulls.len(), plan.pushes.len()), place.repository);
        let news = News {
            pulls_data: pulled.contains(repository),
            pushes_data: pushed.contains(repository),
            only_sandbox_committed: moved_there.contains(repository) && !moved_here.contains(repository),
        };
        plan.decide(sides, name, &place, news);
        for (is_moved, all, commits) in [
            (plan.pulls.len() > before.0, &mut pulled, &mut moved_there),
            (plan.pushes.len() > before.1, &mut pushed, &mut moved_here),
        ] {
            all.extend((is_moved && place.travel == Travel::AsData).then_some(repository));
            commits.extend((is_moved && place.moves_head()).then_some(repository));
        }
    }
    arrange(&mut plan.pulls, there, &repositories);
    arrange(&mut plan.pushes, here, &repositories);
    plan.objects =
        plan.pulls.partition_point(|it| repositories.locate(&it.name).travel == Travel::AsAddition);
    plan
}

/// What else is happening to a path's repository in this round.
#[derive(Clone, Copy)]
struct News {
    pulls_data: bool,
    pushes_data: bool,
    only_sandbox_committed: bool,
}

impl Sides<'_> {
    fn at(self, name: &[u8]) -> [Option<Entry>; 3] {
        [self.common, self.here, self.there].map(|side| side.get(name).copied())
    }
}

impl Plan {
    fn decide(&mut self, sides: Sides<'_>, name: &Name, place: &Place<'_>, news: News) {
        let [was, mine, theirs] = sides.at(name);
        let pull = Move { source: name.clone(), name: name.clone(), entry: theirs, replaces: mine };
        let push = Move { entry: mine, replaces: theirs, ..pull.clone() };
        if place.travel == Travel::Never {
            return;
        }
        if mine == theirs {
            return self.agreed.push((name.clone(), mine));
        }
        let may_come_back = self.may_come_back(sides, place, theirs, theirs != was);
        if place.travel == Travel::AsAddition {
            // One side may have pruned an object that the other has since come to need.
            match (mine, theirs) {
                (None, _) if may_come_back && (was.is_none() || news.pulls_data) => self.pulls.push(pull),
                (_, None) if was.is_none() || news.pushes_data => self.pushes.push(push),
                _ => {}
            }
            return;
        }
        // A branch that is not a file of its own may have been packed, and moved before that.
        let [packed, my_packed, their_packed] = sides.at(&place.beside(PACKED_REFS));
        let is_packed =
            |entry: Option<Entry>, own_packed| place.is_ref() && entry.is_none() && own_packed != packed;
        let (may_be_mine, may_be_theirs) = (is_packed(mine, my_packed), is_packed(theirs, their_packed));
        if may_be_theirs && mine != was {
            self.warnings.insert(format!(
                "{} was changed here while the sandbox packed its branches. Yours stays; the sandbox's is in packed-refs beside it.",
                String::from_utf8_lossy(name)
            ));
        }
        match () {
            () if !may_come_back => self.pushes.extend((mine != was).then_some(push)),
            () if theirs == was || may_be_theirs && my_packed != packed => self.pushes.push(push),
            () if mine == was && !may_be_mine => self.pulls.push(pull),
            // Git rewrites its index whenever it looks. The one that goes with the new commit is the one that counts.
            () if place.is(INDEX) && news.only_sandbox_committed => self.pulls.push(pull),
            // A change outweighs a removal.
            () if is_nothing(mine) && theirs.is_some() && !may_be_mine => self.pulls.push(pull),
            () => {
                let kept = free_name(name, sides.here, theirs);
                let is_worth_keeping =
                    place.travel == Travel::Freely || place.is_ref() || place.is(PACKED_REFS);
                if is_worth_keeping && !is_nothing(theirs) && !sides.here.contains_key(&kept) {
                    self.pulls.push(Move { name: kept, replaces: None, ..pull });
                }
                self.pushes.push(push);
            }
        }
    }

    /// Warns of a change that the user would miss.
    fn may_come_back(
        &mut self,
        sides: Sides<'_>,
        place: &Place<'_>,
        theirs: Option<Entry>,
        has_changed: bool,
    ) -> bool {
        let (has, repository) = (
            |side: &Manifest, inside| side.contains_key(&place.beside(inside)),
            String::from_utf8_lossy(place.repository),
        );
        let missed = match place.travel {
            Travel::Freely => return true,
            _ if !has(sides.there, b"HEAD") || theirs.is_some_and(|it| it.kind == Kind::Link) => {
                return false;
            }
            _ if has(sides.here, b"reftable/tables.list") => {
                "uses reftable, so commits in the sandbox do not come back"
            }
            Travel::AsData | Travel::AsAddition => return true,
            Travel::UnderWay if theirs.is_none() => return true,
            Travel::UnderWay => {
                "is in the middle of a rebase or the like in the sandbox, whose state does not come back"
            }
            Travel::OnlyOut if place.is(b"HEAD") => {
                "is a new repository in the sandbox. Its files come back, and its history does not"
            }
            Travel::OnlyOut | Travel::Never => return false,
        };
        self.warnings.extend(has_changed.then(|| format!("{repository} {missed}.")));
        false
    }
}

fn is_nothing(entry: Option<Entry>) -> bool {
    entry.is_none_or(|entry| entry.kind == Kind::Folder)
}

/// One that is not taken, or that has this very version already.
fn free_name(name: &[u8], here: &Manifest, version: Option<Entry>) -> Name {
    let mut name = [name, CONFLICT_SUFFIX].concat();
    while here.get(&name).is_some_and(|taken| Some(*taken) != version) {
        name.push(b'+');
    }
    name
}

/// Adds the removal of the folders that `sender` no longer has, and puts each move after those that it needs.
fn arrange(moves: &mut Vec<Move>, sender: &Manifest, repositories: &Repositories) {
    let is_gone = |folder: &&[u8]| {
        let inside = [folder, &b"/"[..]].concat();
        sender.get(*folder).is_none_or(|it| it.kind != Kind::Folder)
            && !sender.range(inside.clone()..).next().is_some_and(|(name, _)| name.starts_with(&inside))
    };
    let removed = moves.iter().filter(|it| it.entry.is_none());
    let mut folders: BTreeSet<Name> =
        removed.flat_map(|it| folders_above(&it.name).filter(is_gone)).map(Vec::from).collect();
    // Git does not know a repository without them.
    folders.retain(|folder| {
        ![&b""[..], b"refs", b"objects"].iter().any(|inside| repositories.locate(folder).is(inside))
    });
    let replaces = Some(Entry::without_content(Kind::Folder));
    moves.extend(folders.into_iter().map(|name| Move { source: name.clone(), name, entry: None, replaces }));
    moves.sort_by_cached_key(|it| match (repositories.locate(&it.name), it.entry) {
        (Place { travel: Travel::AsAddition, .. }, _) => (0, 0),
        (place, _) if place.is(PACKED_REFS) => (1, 0),
        (_, None) => (2, usize::MAX - it.name.len()),
        (_, Some(_)) => (3, 0),
    });
}

fn folders_above(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(at, _)| &name[..at])
}

#[cfg(test)]
mod tests;
