//! Which of git's own files travel. Commits come back from a copy; nothing that git would run does.

pub(super) const HEAD: &[u8] = b".git/HEAD";
pub(super) const INDEX: &[u8] = b".git/index";
pub(super) const PACKED_REFS: &[u8] = b".git/packed-refs";
pub(super) const REFS: &[u8] = b".git/refs/";
/// What can come back, by its name in the top `.git`.
const DATA: [&[u8]; 12] = [
    b"HEAD",
    b"MERGE_HEAD",
    b"MERGE_MODE",
    b"MERGE_MSG",
    b"ORIG_HEAD",
    b"index",
    b"lfs",
    b"logs",
    b"objects",
    b"packed-refs",
    b"refs",
    b"shallow",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Travel {
    /// A file of the project's.
    Freely,
    /// Git's data, which goes both ways unless it is a link.
    AsData,
    /// An object. It goes both ways, but none is ever replaced or removed: either side may still need it.
    AsAddition,
    OnlyOut,
    Never,
}

pub(super) fn travel(name: &[u8]) -> Travel {
    let parts: Vec<_> = name.split(|&byte| byte == b'/').collect();
    // On a file system that ignores case, any spelling is git's.
    let Some(at) = parts.iter().position(|part| part.eq_ignore_ascii_case(b".git")) else {
        return Travel::Freely;
    };
    let is_top = at == 0 && parts[0] == b".git";
    match &parts[at + 1..] {
        [.., last] if last.ends_with(b".lock") => Travel::Never,
        [b"hooks" | b"worktrees", ..] => Travel::Never,
        // It can name other folders of the user's to take objects from.
        [b"objects", second, ..] if second.eq_ignore_ascii_case(b"info") => Travel::Never,
        [b"objects", .., last] if last.starts_with(b"tmp_") || last.starts_with(b"multi-pack-index") => {
            Travel::Never
        }
        [b"objects" | b"lfs", ..] if is_top => Travel::AsAddition,
        [first, ..] if is_top && (DATA.contains(first) || first.starts_with(b"sharedindex.")) => {
            Travel::AsData
        }
        _ => Travel::OnlyOut,
    }
}

pub(super) fn is_in_top_repository(name: &[u8]) -> bool {
    name.starts_with(b".git/")
}

pub(super) fn config_of_clone(url: &str) -> String {
    let url = url.replace('\\', r"\\").replace('"', "\\\"");
    format!(
        "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = \"{url}\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
    )
}
