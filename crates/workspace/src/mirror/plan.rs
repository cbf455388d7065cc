//! Decides what goes which way. No version of a file that only one side has is ever lost.

use std::collections::{BTreeSet, HashSet};

use ironhand_executor::protocol::mirror::{Differences, Entry, Manifest, Name};
use ironhand_executor::protocol::tree::Kind;

use super::git::{self, Travel};

/// Ends the name under which the copy's version is kept, when both sides have changed a file.
const CONFLICT_SUFFIX: &[u8] = b".from-sandbox";

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// What both sides have changed alike.
    pub agreed: Differences,
    /// From the copy to the directory, in the order to make them.
    pub pulls: Vec<Move>,
    pub pushes: Vec<Move>,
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

pub(super) fn plan(common: &Manifest, here: &Manifest, there: &Manifest, withheld: &HashSet<Name>) -> Plan {
    let differ = |side: &'_ Manifest| -> Vec<Name> {
        let changed =
            side.iter().filter(|(name, entry)| common.get(*name) != Some(entry)).map(|(name, _)| name);
        changed.chain(common.keys().filter(|name| !side.contains_key(*name))).cloned().collect()
    };
    let (names, mut plan) =
        (differ(here).into_iter().chain(differ(there)).collect::<BTreeSet<_>>(), Plan::default());
    let are_packed_refs_disputed = {
        let [was, mine, theirs] = [common, here, there].map(|side| side.get(git::PACKED_REFS));
        mine != was && theirs != was && mine != theirs
    };
    for name in names {
        let is_unknown = |above: &[u8]| {
            withheld.contains(above)
                || [here, there].iter().any(|side| side.get(above).is_some_and(|it| !it.kind.is_captured()))
        };
        let ([was, mine, theirs], travel) =
            ([common, here, there].map(|side| side.get(&name).copied()), git::travel(&name));
        if travel == Travel::Never || is_unknown(&name) || folders_above(&name).any(is_unknown) {
            continue;
        }
        let pull = Move { source: name.clone(), name: name.clone(), entry: theirs, replaces: mine };
        let push = Move { entry: mine, replaces: theirs, ..pull.clone() };
        let is_ref = name.starts_with(git::REFS);
        let may_come_back = match travel {
            Travel::Freely => true,
            _ if !there.contains_key(git::HEAD) || theirs.is_some_and(|it| it.kind == Kind::Link) => false,
            // A branch that seems removed may only have been packed.
            Travel::AsData => !(is_ref && theirs.is_none() && are_packed_refs_disputed),
            Travel::AsAddition => was.is_none() && mine.is_none(),
            Travel::OnlyOut | Travel::Never => false,
        };
        match () {
            () if mine == theirs => plan.agreed.push((name, mine)),
            () if travel == Travel::AsAddition && !may_come_back => {
                plan.pushes.extend((was.or(theirs).is_none()).then_some(push))
            }
            () if !may_come_back => plan.pushes.extend((mine != was).then_some(push)),
            () if theirs == was => plan.pushes.push(push),
            // A change outweighs a removal. Git rewrites its index whenever it looks, so the one that goes with the commits wins.
            () if mine == was || is_nothing(mine) && theirs.is_some() || name == git::INDEX => {
                plan.pulls.push(pull)
            }
            () => {
                if !is_nothing(theirs) && (travel == Travel::Freely || is_ref) {
                    plan.pulls.push(Move { name: free_name(&name, here, theirs), replaces: None, ..pull });
                    plan.pulls.pop_if(|kept| here.contains_key(&kept.name));
                }
                plan.pushes.push(push);
            }
        }
    }
    arrange(&mut plan.pulls, there);
    arrange(&mut plan.pushes, here);
    plan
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
fn arrange(moves: &mut Vec<Move>, sender: &Manifest) {
    let is_gone = |folder: &&[u8]| {
        let inside = [folder, &b"/"[..]].concat();
        sender.get(*folder).is_none_or(|it| it.kind != Kind::Folder)
            && !sender.range(inside.clone()..).next().is_some_and(|(name, _)| name.starts_with(&inside))
    };
    let removed = moves.iter().filter(|it| it.entry.is_none());
    let mut folders: BTreeSet<Name> =
        removed.flat_map(|it| folders_above(&it.name).filter(is_gone)).map(Vec::from).collect();
    // Git does not know a repository without them.
    folders.retain(|folder| ![&b".git"[..], b".git/refs", b".git/objects"].contains(&&folder[..]));
    let replaces = Some(Entry::without_content(Kind::Folder));
    moves.extend(folders.into_iter().map(|name| Move { source: name.clone(), name, entry: None, replaces }));
    moves.sort_by_cached_key(|it| match (git::travel(&it.name), it.entry) {
        (Travel::AsAddition, _) => (0, 0),
        _ if it.name == git::PACKED_REFS => (1, 0),
        (_, None) => (2, usize::MAX - it.name.len()),
        (_, Some(_)) => (3, 0),
    });
}

fn folders_above(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use ironhand_executor::protocol::tree::ObjectId;

    use super::*;

    /// Each word is NAME=CONTENT. `@` is a link, and `?` is unreadable.
    fn manifest(words: &str) -> Manifest {
        let entry = |content: &str| Entry {
            kind: [("@", Kind::Link), ("?", Kind::Unreadable)]
                .iter()
                .find(|it| it.0 == content)
                .map_or(Kind::File, |it| it.1),
            id: ObjectId::of(content.as_bytes()),
            ..Entry::without_content(Kind::File)
        };
        words
            .split_whitespace()
            .map(|word| word.split_once('=').unwrap())
            .map(|(name, it)| (name.into(), entry(it)))
            .collect()
    }

    /// A move is `<` towards the directory or `>` towards the copy, then `-` if it is a removal.
    #[track_caller]
    fn check(common: &str, here: &str, there: &str, expected: &str) {
        let Plan { pulls, pushes, .. } =
            plan(&manifest(common), &manifest(here), &manifest(there), &[b".env".into()].into());
        let moves = pulls.iter().map(|it| ('<', it)).chain(pushes.iter().map(|it| ('>', it)));
        let words = moves.map(|(way, it)| {
            format!("{way}{}{}", if it.entry.is_none() { "-" } else { "" }, it.name.escape_ascii())
        });
        assert_eq!(words.collect::<Vec<_>>().join(" "), expected);
    }

    #[test]
    fn each_change_goes_to_the_other_side() {
        check("a=1 b=1 d/e/c=1", "a=2 b=1 d/e/c=1 n=1", "a=1 b=2", "<-d/e/c <-d/e <-d <b >a >n");
        check("d/a=1", "d/a=1", "d=1", "<-d/a <-d <d");
        check("a=1", "a=2", "a=2", "");
    }

    #[test]
    fn no_version_is_lost_when_both_sides_have_changed() {
        check("a=1", "a=2", "a=3", "<a.from-sandbox >a");
        check("a=1 a.from-sandbox=0", "a=2 a.from-sandbox=0", "a=3 a.from-sandbox=0", "<a.from-sandbox+ >a");
        check("a=1 b=1", "b=2", "a=2", "<a >b");
    }

    #[test]
    fn what_is_withheld_or_cannot_be_read_is_left_alone() {
        check("d/a=1", "d/a=1 .env=key", "d=?", "");
        check("", "", ".env=planted", "");
    }

    #[test]
    fn commits_come_back_and_nothing_that_git_would_run() {
        let same = ".git/HEAD=1 .git/config=1 .git/objects/aa/1=1 .git/objects/aa/2=1";
        let planted = ".git/hooks/pre-commit=1 .git/commondir=1 .GIT/config=1 sub/.git/config=1 other/.git=1 \
                       .git/objects/info/alternates=1 .git/refs/link=@ .git/modules/a/config=1";
        let there = format!(
            ".git/HEAD=1 .git/config=2 .git/objects/aa/1=2 .git/objects/bb/1=1 .git/refs/heads/a=1 {planted}"
        );
        check(same, same, &there, "<.git/objects/bb/1 <.git/refs/heads/a");
    }

    #[test]
    fn a_branch_stays_when_the_file_that_it_was_packed_into_cannot_come_back() {
        let same = ".git/HEAD=1 .git/refs/heads/a=1";
        check(
            same,
            &format!("{same} .git/packed-refs=1"),
            ".git/HEAD=1 .git/packed-refs=2",
            ">.git/packed-refs",
        );
    }
}
