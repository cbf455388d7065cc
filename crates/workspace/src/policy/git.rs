//! Lets commands commit, without letting them leave code for the user's git to run.
//!
//! A command may have written anything under the workspace, so a pointer from there to another folder
//! counts only if that folder points back.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::read_small;
use crate::{Options, process};

/// In a git directory, these decide what git runs, or where it looks for the rest.
const SENSITIVE: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// How deep under `modules` to look for the git directories of submodules.
const MODULE_DEPTH: u32 = 4;
/// The user's settings that carry over. The rest may hold tokens, or name programs such as a signer.
const SHARED_SETTINGS: &str = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol))$";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// This working tree's git directory.
    own: PathBuf,
    /// The one with the objects and hooks. It differs in a linked worktree.
    common: PathBuf,
}

impl Repository {
    /// The user's repository that holds `root`. One that holds the whole home folder does not count.
    pub(crate) fn around(root: &Path, home: Option<&Path>) -> Option<Self> {
        let mut folders =
            root.ancestors().take_while(|folder| !home.is_some_and(|home| home.starts_with(folder)));
        let (top, entry) =
            folders.find_map(|folder| Some((folder, folder.join(".git").symlink_metadata().ok()?)))?;
        if top != root && entry.uid() != rustix::process::geteuid().as_raw() || entry.is_symlink() {
            return None;
        }
        let dot_git = top.join(".git");
        if entry.is_dir() {
            return Some(Self { top: top.into(), own: dot_git.clone(), common: dot_git });
        }

        let resolve = |base: &Path, pointer: &str| base.join(pointer.trim()).canonicalize().ok();
        let own = resolve(top, read_small(&dot_git)?.strip_prefix("gitdir:")?)?;
        let is_worktree = own.parent()?.ends_with("worktrees")
            && read_small(&own.join("gitdir")).and_then(|back| resolve(&own, &back)) == Some(dot_git);
        let is_submodule = || {
            settings(&own.join("config"), "worktree")
                .iter()
                .any(|back| resolve(&own, back).as_deref() == Some(top))
        };
        let common = if is_worktree {
            own.parent()?.parent()?
        } else {
            (own.starts_with(top) || is_submodule()).then_some(&own)?
        };
        common.join("objects").is_dir().then(|| Self {
            top: top.into(),
            common: common.into(),
            own: own.clone(),
        })
    }

    /// The folders that must be writable but stay in place, and the paths in them that must be read-only.
    pub(crate) fn guarded_paths(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        // Git takes a missing hooks folder for an empty one, and only what exists can be protected.
        let _ = fs::create_dir(self.common.join("hooks"));
        let directories =
            [self.common.clone(), self.own.clone()].into_iter().chain(self.submodule_directories());
        let (mut pinned, mut frozen) = (Vec::new(), Vec::new());
        for directory in directories {
            pinned.extend(
                directory.ancestors().take_while(|above| above.starts_with(&self.common)).map(PathBuf::from),
            );
            frozen.extend(SENSITIVE.iter().chain(&["gitdir"]).map(|name| directory.join(name)));
        }
        frozen.extend(Some(self.top.join(".git")).filter(|pointer| pointer.is_file()));
        // A link is left to the tripwire: mounting it would expose its target.
        frozen.retain(|path| path.symlink_metadata().is_ok_and(|entry| !entry.is_symlink()));
        (pinned, frozen)
    }

    /// Every path, present or not, through which a command could get the user's git to run something.
    pub(crate) fn sensitive_paths(&self) -> Vec<PathBuf> {
        let worktrees = subfolders(&self.common.join("worktrees"));
        let directories =
            [self.common.clone()].into_iter().chain(worktrees).chain(self.submodule_directories());
        let mut paths: Vec<_> =
            directories.flat_map(|directory| SENSITIVE.map(|name| directory.join(name))).collect();
        let config = self.common.join("config");
        paths.extend(settings(&config, "hookspath").iter().map(|hooks| self.top.join(hooks)));
        paths.extend(settings(&config, "path").iter().map(|included| self.common.join(included)));
        paths
    }

    fn submodule_directories(&self) -> Vec<PathBuf> {
        let (mut found, mut level) = (Vec::new(), vec![self.common.join("modules")]);
        for _ in 0..MODULE_DEPTH {
            let below = level.iter().flat_map(|folder| subfolders(folder));
            let (directories, folders): (Vec<_>, Vec<_>) =
                below.partition(|folder| folder.join("HEAD").is_file());
            level = folders
                .into_iter()
                .chain(directories.iter().map(|directory| directory.join("modules")))
                .collect();
            found.extend(directories);
        }
        found
    }
}

/// The real folders in a real folder. No link is followed.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries =
        (!folder.is_symlink()).then(|| fs::read_dir(folder).ok()).flatten().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}

/// The values of one key in a config file, in whatever section.
fn settings(config: &Path, key: &str) -> Vec<String> {
    let text = read_small(config).unwrap_or_default();
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let values = pairs.filter(|(name, _)| name.trim().eq_ignore_ascii_case(key));
    values.map(|(_, value)| value.trim().trim_matches('"').to_owned()).collect()
}

/// The sandbox's `~/.gitconfig`: the user's identity, or else a stand-in so that commits work.
pub(crate) fn user_config(options: &Options) -> String {
    let mut config = String::from("[user]\nname = Ironhand\nemail = ironhand@localhost\n");
    for entry in read_user_settings(options).unwrap_or_default().split('\0') {
        let Some(((section, key), value)) =
            entry.split_once('\n').and_then(|(name, value)| Some((name.split_once('.')?, value)))
        else {
            continue;
        };
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let _ = writeln!(config, "[{section}]\n{key} = \"{value}\"");
    }
    config
}

/// Asks git, since only it can follow conditional includes.
fn read_user_settings(options: &Options) -> Option<String> {
    let arguments = ["config", "--global", "--includes", "--null", "--get-regexp", SHARED_SETTINGS];
    String::from_utf8(ask(options, &arguments)?).ok()
}

/// The files that git tracks although a rule ignores them.
pub(crate) fn tracked_but_ignored(options: &Options) -> Vec<Vec<u8>> {
    let mut arguments = vec!["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
    // Those that Ironhand ignores by itself.
    arguments.extend(["--exclude=node_modules/", "--exclude=__pycache__/"]);
    let listed = ask(options, &arguments).unwrap_or_default();
    listed.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect()
}

/// Only for questions that read. Even those can run a repository's programs, to watch its files or fetch an object.
fn ask(options: &Options, arguments: &[&str]) -> Option<Vec<u8>> {
    let mut git = Command::new(process::find_trusted("git", options)?);
    let wanted = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
    git.env_clear().envs(options.environment.iter().filter(|(name, _)| wanted.contains(&name.as_str())));
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
    // Git would take any folder with the right files for a repository, and only `.git` is guarded.
    git.args(["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false"]);
    git.args(arguments).current_dir(&options.root).stdin(Stdio::null()).stderr(Stdio::null());
    Some(git.output().ok()?.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_to_another_repository_counts_only_if_that_points_back() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, own) = (base.join("tree"), base.join("main/.git/worktrees/tree"));
        [&root, &own, &base.join("main/.git/objects")]
            .iter()
            .for_each(|path| fs::create_dir_all(path).unwrap());
        for target in [base.join("main/.git"), own.clone()] {
            fs::write(root.join(".git"), format!("gitdir: {}\n", target.display())).unwrap();
            assert_eq!(Repository::around(&root, None), None);
        }
        fs::write(own.join("gitdir"), format!("{}\n", root.join(".git").display())).unwrap();
        assert_eq!(Repository::around(&root, None).unwrap().common, base.join("main/.git"));
    }
}
