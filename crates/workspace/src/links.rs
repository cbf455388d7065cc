//! Where a path leads, and through which links.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The kernel's own bound.
const MAX_LINKS: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Resolved {
    pub real: PathBuf,
    /// Each link on the way, by where it really lies, with the real path that it leads to.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Resolved {
    /// `None` if the path leads nowhere.
    pub(crate) fn new(path: &Path) -> Option<Self> {
        let (real, mut links) = (real(path)?, BTreeMap::new());
        let mut pending = Vec::from_iter((real != path).then(|| path.to_owned()));
        while let Some(path) = pending.pop() {
            // With a slash at its end, a link would be followed and not read.
            for step in path.components().as_path().ancestors() {
                let Ok(target) = fs::read_link(step) else { continue };
                let folder = step.parent()?.canonicalize().ok()?;
                if links.insert(folder.join(step.file_name()?), step.canonicalize().ok()?).is_none() {
                    pending.push(folder.join(target));
                }
            }
            (links.len() <= MAX_LINKS).then_some(())?;
        }
        Some(Self { real, links })
    }

    /// Whether whoever can write in `writable` could make the path lead elsewhere.
    pub(crate) fn is_redirectable(&self, writable: &[PathBuf]) -> bool {
        self.links.keys().any(|link| is_within(link, writable))
    }

    /// Whether whoever can write in `writable` decides what is found at the path.
    pub(crate) fn is_controlled(&self, writable: &[PathBuf]) -> bool {
        is_within(&self.real, writable) || self.is_redirectable(writable)
    }
}

pub(crate) fn is_within(path: &Path, trees: &[PathBuf]) -> bool {
    trees.iter().any(|tree| path.starts_with(tree))
}

/// For a path that is often absent. One call tells that, while resolving it takes one for each folder on the way.
pub(crate) fn real(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}

/// The real path that `path` has, or would have once created.
pub(crate) fn real_or_future(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?;
        Some(real(above)?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_link_of_a_chain_is_found() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().canonicalize().unwrap().join(name);
        ["etc", "var", "run/dns"].iter().for_each(|name| fs::create_dir_all(at(name)).unwrap());
        symlink("../var/run/dns/", at("etc/dns")).unwrap();
        symlink(at("run"), at("var/run")).unwrap();

        let resolved = Resolved::new(&at("etc/dns/")).unwrap();
        let links = [(at("etc/dns"), at("run/dns")), (at("var/run"), at("run"))].into();
        assert_eq!(resolved, Resolved { real: at("run/dns"), links });
        assert_eq!(["var", "run"].map(|name| resolved.is_redirectable(&[at(name)])), [true, false]);
        assert_eq!(real_or_future(&at("etc/dns/not/yet")), at("run/dns/not/yet"));
    }
}
