//! Which of git's own files travel. Commits come back from a copy; nothing that git would run does.

use ironhand_executor::protocol::mirror::{Manifest, Name};

pub(super) const TOP: &[u8] = b".git/";
pub(super) const INDEX: &[u8] = b"index";
pub(super) const PACKED_REFS: &[u8] = b"packed-refs";
const DATA: [&[u8]; 8] =
    [b"AUTO_MERGE", b"MERGE_MODE", b"MERGE_MSG", INDEX, b"logs", PACKED_REFS, b"refs", b"shallow"];
/// They hold lists of what to do next, which may be to run a command.
const UNDER_WAY: [&[u8]; 3] = [b"rebase-apply", b"rebase-merge", b"sequencer"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Travel {
    /// A file of the project's.
    Freely,
    /// Git's data, which goes both ways unless it is a link.
    AsData,
    /// An object. It goes both ways, but none is ever replaced or removed: either side may still need it.
    AsAddition,
    /// Part of a rebase or the like. Only its end comes back.
    UnderWay,
    OnlyOut,
    Never,
}

/// The git directories that the user has: the top one, and those of submodules and nested repositories.
pub(super) struct Repositories(Vec<Name>);

/// What a path is to git.
pub(super) struct Place<'a> {
    /// The git directory that it is in, with a slash at its end. It is empty for a file of the project's.
    pub repository: &'a [u8],
    pub inside: &'a [u8],
    pub travel: Travel,
}

impl Repositories {
    pub(super) fn of(here: &Manifest) -> Self {
        let folders = here
            .keys()
            .filter_map(|name| name.strip_suffix(b"config"))
            .filter(|folder| folder.ends_with(b"/"));
        let is_repository = |folder: &&[u8]| {
            start_of_git(folder).is_some() && here.contains_key(&[folder, &b"HEAD"[..]].concat())
        };
        // What the sandbox can write in a repository must not pass for another.
        let is_own = |folder: &&[u8]| folder.ends_with(b"/.git/") || folder.starts_with(b".git/modules/");
        let mut all: Vec<Name> =
            folders.filter(is_own).filter(is_repository).chain([TOP]).map(Vec::from).collect();
        all.sort_by_key(|folder| usize::MAX - folder.len());
        Self(all)
    }

    pub(super) fn locate<'a>(&self, name: &'a [u8]) -> Place<'a> {
        let Some(start) = start_of_git(name) else {
            return Place { repository: &[], inside: name, travel: Travel::Freely };
        };
        let known = self.0.iter().find(|folder| name.starts_with(folder));
        let (repository, inside) = name.split_at(known.map_or(start, Vec::len));
        let parts: Vec<_> = inside.split(|&byte| byte == b'/').collect();
        let travel = match &parts[..] {
            [.., last] if last.ends_with(b".lock") => Travel::Never,
            [b"hooks" | b"worktrees", ..] => Travel::Never,
            // It can name other folders of the user's to take objects from.
            [b"objects", second, ..] if second.eq_ignore_ascii_case(b"info") => Travel::Never,
            [b"objects", .., last] if last.starts_with(b"tmp_") || last.starts_with(b"multi-pack-index") => {
                Travel::Never
            }
            _ if known.is_none() || start_of_git(inside).is_some() => Travel::OnlyOut,
            [b"objects" | b"lfs", ..] => Travel::AsAddition,
            [first, ..] if DATA.contains(first) => Travel::AsData,
            [only] if only.ends_with(b"HEAD") || only.starts_with(b"sharedindex.") => Travel::AsData,
            [first, ..] if UNDER_WAY.contains(first) => Travel::UnderWay,
            _ => Travel::OnlyOut,
        };
        Place { repository, inside, travel }
    }
}

impl Place<'_> {
    pub(super) fn is_ref(&self) -> bool {
        self.travel == Travel::AsData && self.inside.starts_with(b"refs/")
    }

    /// Whether a change to it can change which commit is checked out.
    pub(super) fn moves_head(&self) -> bool {
        self.travel == Travel::AsData && (self.inside == b"HEAD" || self.inside.starts_with(b"refs/heads/"))
    }

    pub(super) fn is(&self, inside: &[u8]) -> bool {
        self.travel != Travel::Freely && self.inside == inside
    }

    pub(super) fn beside(&self, inside: &[u8]) -> Name {
        [self.repository, inside].concat()
    }
}

/// Where what is in the first `.git` of a path begins. On a file system that ignores case, any spelling is git's.
pub(super) fn start_of_git(name: &[u8]) -> Option<usize> {
    let mut end = 0;
    name.split(|&byte| byte == b'/').find_map(|part| {
        end += part.len() + 1;
        part.eq_ignore_ascii_case(b".git").then_some(end.min(name.len()))
    })
}

pub(super) fn config_of_clone(url: &str) -> String {
    let url = url.replace('\\', r"\\").replace('"', "\\\"");
    format!(
        "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = \"{url}\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
    )
}
