//! Which paths a scan leaves out.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{CWD, Mode, OFlags};

use crate::protocol::tree::ScanRules;

/// Left out even where no `.gitignore` says so. Any such file can say otherwise.
const BUILT_IN: &str = "node_modules/\n__pycache__/";
/// A folder that holds one of these is a cache, or a Python environment.
pub(crate) const MARKERS: [&[u8]; 2] = [b"CACHEDIR.TAG", b"pyvenv.cfg"];
const MAX_RULES_BYTES: u64 = 1 << 20;

/// Compiled rules, by hash. Compiling takes milliseconds, and most scans need none.
pub(crate) type Matchers = HashMap<u64, Gitignore>;

/// The rules in force in the folder that a scan is in.
pub(crate) struct Ignores<'a> {
    root: &'a Path,
    rules: &'a ScanRules,
    /// The last decides.
    layers: Vec<Layer>,
    users: Layer,
    matchers: &'a mut Matchers,
}

struct Layer {
    folder: PathBuf,
    text: String,
    /// Of this layer and all before it.
    hash: u64,
}

impl<'a> Ignores<'a> {
    pub(crate) fn new(root: &'a Path, rules: &'a ScanRules, matchers: &'a mut Matchers) -> Self {
        let users = Layer { folder: root.into(), text: rules.exclude.join("\n"), hash: hash(rules) };
        let mut ignores = Self { root, rules, layers: Vec::new(), users, matchers };
        ignores.push(root.into(), BUILT_IN.into());
        if let Some(top) = root
            .ancestors()
            .position(|folder| folder.join(".git").exists())
            .filter(|&top| top > 0 && !rules.is_copy)
        {
            for folder in root.ancestors().take(top + 1).skip(1).collect::<Vec<_>>().into_iter().rev() {
                for file in [".git/info/exclude", ".gitignore"] {
                    ignores.push(folder.into(), read(CWD, &folder.join(file)));
                }
            }
        }
        ignores
    }

    /// Takes in a folder's own rules. Returns what [`leave`](Self::leave) needs.
    pub(crate) fn enter(
        &mut self,
        folder: BorrowedFd<'_>,
        path: &[u8],
        has_git: bool,
        has_rules: bool,
    ) -> usize {
        let depth = self.layers.len();
        for (file, _) in
            [(".git/info/exclude", has_git), (".gitignore", has_rules)].iter().filter(|(_, has)| *has)
        {
            self.push(self.root.join(OsStr::from_bytes(path)), read(folder, Path::new(file)));
        }
        depth
    }

    pub(crate) fn leave(&mut self, depth: usize) {
        self.layers.truncate(depth);
    }

    pub(crate) fn hash(&self) -> u64 {
        self.layers.last().unwrap_or(&self.users).hash
    }

    /// `Some(true)` if a rule leaves the path out, and `Some(false)` if one asks for it.
    pub(crate) fn verdict(&mut self, path: &[u8], is_folder: bool) -> Option<bool> {
        if self.rules.hidden.contains(path) {
            return Some(true);
        }
        let is_forced = self.rules.forced.contains(path);
        let whole = self.root.join(OsStr::from_bytes(path));
        let mut layers = self
            .layers
            .iter()
            .filter(|_| !is_forced)
            .chain([&self.users])
            .rev()
            .filter(|layer| !layer.text.is_empty());
        let verdict = layers.find_map(|layer| {
            let matcher = self.matchers.entry(layer.hash).or_insert_with(|| compile(&layer.text));
            let found = matcher.matched(whole.strip_prefix(&layer.folder).ok()?, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdict.or(is_forced.then_some(false))
    }

    fn push(&mut self, folder: PathBuf, text: String) {
        self.layers.push(Layer { hash: hash(&(self.hash(), &folder, &text)), folder, text });
    }
}

/// Like git, this passes over a line that is no pattern.
fn compile(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    text.trim_start_matches('\u{feff}').lines().for_each(|line| _ = builder.add_line(None, line));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn read(folder: BorrowedFd<'_>, file: &Path) -> String {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut bytes = Vec::new();
    if let Ok(file) = rustix::fs::openat(folder, file, flags, Mode::empty()) {
        let _ = std::fs::File::from(file).take(MAX_RULES_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into()
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
