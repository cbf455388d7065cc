//! What commands may reach, whatever enforces it. It is an allow-list: the rest of the machine is absent.

pub(crate) mod environment;
pub(crate) mod git;
mod machine;
mod system;
mod terms;
mod toolchains;
mod tripwire;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::HomeEntry;

use self::git::Repository;
use self::machine::Machine;
use self::system::SecretSearch;
pub(crate) use self::terms::Terms;
use crate::links::{Resolved, is_within, real, real_or_future};
use crate::options::create_private;
use crate::{OpenError, Options, short_digest};

/// Kept hidden even inside a folder that the user has granted, unless granted by name.
const CREDENTIALS: [&str; 14] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gh",
    ".config/gcloud",
    ".local/share/keyrings",
];
const PLACEHOLDER: &str = "# Ironhand hides this file from the sandbox, because it holds credentials.\n";
pub(crate) const MAX_SMALL_FILE: u64 = 1 << 20;

/// How a tree looks from inside. The deepest rule above a path decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Debug, Default, Clone)]
pub(crate) struct Policy {
    /// By real path, so parents sort before their children.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The links on the way to those trees, with the real path of each.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The project's own home folder, where caches last from one run to the next.
    pub home: PathBuf,
    pub home_entries: BTreeMap<PathBuf, HomeEntry>,
    pub temp: PathBuf,
    pub repository: Option<Repository>,
    pub warnings: Vec<String>,
}

impl Policy {
    /// For commands that use this machine's programs.
    pub(crate) fn for_machine(options: &Options) -> Result<Self, OpenError> {
        Self::new(options, true)
    }

    /// For commands that bring their own system, and get only the project and the grants from here.
    pub(crate) fn for_guest(options: &Options) -> Result<Self, OpenError> {
        Self::new(options, false)
    }

    fn new(options: &Options, shares_machine: bool) -> Result<Self, OpenError> {
        let search = SecretSearch::begin();
        let user_home = options.home().and_then(|home| home.canonicalize().ok());
        let private: Vec<_> = options.private.iter().map(|path| real_or_future(path)).collect();
        check_root(&options.root, user_home.as_deref(), &private)?;
        let mut policy = Self::default();
        let writable = options.writable();
        // Only what exists can be hidden, and a command must not be the first to make a settings folder.
        for path in private.iter().filter(|path| is_within(path, &writable) && !path.exists()) {
            create_private(path)?;
        }

        let machine = shares_machine.then(|| Machine::survey(options)).transpose()?;
        policy.rules.extend(hidden_paths(options, search).into_iter().map(|path| (path, Access::Hidden)));
        policy.rules.insert(options.root.clone(), Access::Write);
        if let Some(machine) = machine {
            policy.allow_machine(machine, options, user_home.as_deref(), &writable);
        }
        policy.allow_repository(options, user_home.as_deref());
        // Matters where homes live under a system folder, such as /opt.
        user_home.map(|home| policy.rules.insert(home, Access::Hidden));
        policy.allow_grants(options, &writable)?;
        policy.hide_env_files(options);
        policy.drop_needless_rules();
        policy.drop_entries_behind_links();
        Ok(policy)
    }

    /// The same, but with only the sandbox's own two folders writable.
    pub(crate) fn without_writes(&self) -> Self {
        let mut policy = self.clone();
        for (path, access) in &mut policy.rules {
            if *access == Access::Write && *path != self.home && *path != self.temp {
                *access = Access::Read;
            }
        }
        policy
    }

    /// Opens one more tree, while the workspace is in use.
    pub(crate) fn grant(&mut self, options: &mut Options, path: &Path, write: bool) -> Result<(), OpenError> {
        let refuse = |why| Err(OpenError::Settings(format!("{} {why}", path.display())));
        if path.canonicalize().ok().as_deref() != Some(path) {
            return refuse("is gone, or has become a link");
        }
        // A tree that commands could write may have changed since, and a mount follows links.
        if is_within(path, &options.writable()) {
            return refuse(
                "is in a folder that the sandbox has already, and what it protects there stays protected",
            );
        }
        let mut wider = options.clone();
        (wider.sandbox.read, wider.sandbox.write) = Default::default();
        if write { &mut wider.sandbox.write } else { &mut wider.sandbox.read }.push(path.into());
        self.allow_grants(&wider, &options.writable())?;
        // These rules were needless as long as nothing above them was granted.
        let hidden = hidden_paths(options, SecretSearch::begin());
        for hidden in hidden.into_iter().filter(|hidden| hidden != path && hidden.starts_with(path)) {
            self.rules.entry(hidden).or_insert(Access::Hidden);
        }
        self.drop_entries_behind_links();
        options.sandbox.write.append(&mut wider.sandbox.write);
        Ok(())
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().filter(|(_, access)| **access == Access::Hidden).map(|(path, _)| path)
    }

    /// The files in the workspace that hold credentials, from its root.
    pub(crate) fn hidden_in_workspace(&self, options: &Options) -> Vec<PathBuf> {
        let found = self.hidden().filter_map(|path| Some(path.strip_prefix(&options.root).ok()?.to_owned()));
        found.chain(options.hidden.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The access that the folder above `path` gives.
    pub(crate) fn inherited(&self, path: &Path) -> Option<Access> {
        path.ancestors().skip(1).find_map(|above| self.rules.get(above).copied())
    }

    fn allow(&mut self, path: Resolved, access: Access) {
        self.links.extend(path.links);
        self.rules.insert(path.real, access);
    }

    fn allow_machine(
        &mut self,
        found: Machine,
        options: &Options,
        user_home: Option<&Path>,
        writable: &[PathBuf],
    ) {
        (self.home, self.temp) = (found.home, found.temp);
        self.rules.extend([&self.home, &self.temp].map(|path| (path.clone(), Access::Write)));
        for path in found.readable {
            if is_within(&path.real, writable) {
                self.links.extend(path.links);
                continue;
            }
            let is_refused = path.is_redirectable(writable)
                || path.real.ancestors().any(|above| self.rules.get(above) == Some(&Access::Hidden))
                || system::is_too_wide(&path.real)
                || user_home.is_some_and(|home| home.starts_with(&path.real));
            if !is_refused {
                self.allow(path, Access::Read);
            }
        }
        self.home_entries = found.home_entries;
        if let Some(executor) = Resolved::new(&options.executor)
            && self.inherited(&executor.real) != Some(Access::Write)
        {
            self.allow(executor, Access::Read);
        }
    }

    fn allow_repository(&mut self, options: &Options, user_home: Option<&Path>) {
        let Some(repository) = Repository::around(&options.root, user_home) else { return };
        // In a subfolder, git must see the rest of the tree, or it would take that for deleted.
        self.rules.entry(repository.top.clone()).or_insert(Access::Read);
        let (writable, frozen) = repository.guarded_paths();
        // From a copy, a repository that was not copied with it is the user's own, and stays as it is.
        let access = |path: &Path| {
            if options.copy.is_some() && !path.starts_with(&options.root) {
                Access::Read
            } else {
                Access::Write
            }
        };
        self.rules.extend(writable.into_iter().map(|path| (path.clone(), access(&path))));
        self.rules.extend(frozen.into_iter().map(|path| (path, Access::Read)));
        self.repository = Some(repository);
    }

    fn allow_grants(&mut self, options: &Options, writable: &[PathBuf]) -> Result<(), OpenError> {
        let grants =
            [("write", &options.sandbox.write, Access::Write), ("read", &options.sandbox.read, Access::Read)];
        for (key, paths, access) in grants {
            for given in paths {
                let path = options.expand_home(given);
                if !path.is_absolute() {
                    let message =
                        format!("sandbox.{key} has `{}`, which must start with / or ~/", given.display());
                    return Err(OpenError::Settings(message));
                }
                let Some(resolved) = Resolved::new(&path) else {
                    self.warnings
                        .push(format!("sandbox.{key} names {}, which does not exist.", path.display()));
                    continue;
                };
                if resolved.is_redirectable(writable) {
                    self.warnings.push(format!(
                        "sandbox.{key} names {}, a link that commands could redirect, so it is ignored. Grant its target.",
                        path.display()
                    ));
                    continue;
                }
                // Tools look for their files under $HOME, which is another folder in the sandbox.
                if let Some(relative) = options.home().and_then(|home| path.strip_prefix(home).ok())
                    && relative.file_name().is_some()
                {
                    self.home_entries.insert(relative.into(), HomeEntry::Link(resolved.real.clone()));
                }
                // A grant to read never takes away the right to write.
                let present = resolved.real.ancestors().find_map(|above| self.rules.get(above).copied());
                if access == Access::Read && present == Some(Access::Write) {
                    self.links.extend(resolved.links);
                } else {
                    self.allow(resolved, access);
                }
            }
        }
        Ok(())
    }

    fn hide_env_files(&mut self, options: &Options) {
        let top = self.repository.as_ref().map_or(&options.root, |repository| &repository.top);
        let folders = options.root.ancestors().take_while(|folder| folder.starts_with(top));
        let grants = options.sandbox.read.iter().chain(&options.sandbox.write);
        let granted: Vec<_> = grants.filter_map(|path| Resolved::new(&options.expand_home(path))).collect();
        let writable = options.writable();
        let is_granted =
            |path: &PathBuf| granted.iter().any(|it| it.real == *path && !it.is_redirectable(&writable));
        // Where a guest's link leads to what it cannot see, a warning would tell it what is there.
        let is_seen = |path: &PathBuf| {
            !options.backend.is_guest()
                || path.starts_with(top)
                || granted.iter().any(|it| path.starts_with(&it.real))
        };
        let is_unread = |path: &Path| path.metadata().is_ok_and(|file| file.len() > MAX_SMALL_FILE);
        let files: BTreeMap<_, _> = folders
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
            .filter(|entry| {
                entry.file_name().as_bytes().starts_with(b".env")
                    || entry.file_name().as_bytes().ends_with(b".env")
            })
            .filter_map(|entry| entry.path().canonicalize().ok())
            .filter(|path| is_seen(path) && !is_granted(path))
            // Without its zero bytes, ASCII saved as UTF-16 matches too.
            .filter_map(|path| read_small(&path).map(|text| (path, text.replace('\0', ""))))
            .filter(|(path, text)| options.holds_secret(text) || is_unread(path))
            .collect();
        let is_projects_variable = |line: &str| {
            let line = line.trim().trim_start_matches("export ");
            line.contains('=')
                && !line.starts_with('#')
                && !line.starts_with("LLM_")
                && !options.holds_secret(line)
        };
        for (path, text) in files {
            if is_unread(&path) {
                self.warnings.push(format!(
                    "{} is too large to search for keys, so it is hidden. If commands need it, name it in sandbox.read.",
                    path.display()
                ));
            } else if text.lines().any(is_projects_variable) {
                self.warnings.push(format!(
                    "{} holds a model key or a secret, so it is hidden wherever the sandbox can do that. If \
                     commands need its other variables, move the key out of the file, or name the file in sandbox.read.",
                    path.display()
                ));
            }
            self.rules.insert(path, Access::Hidden);
        }
    }

    /// Each rule costs a mount. A writable folder inside another stays, because a mount cannot be renamed.
    fn drop_needless_rules(&mut self) {
        for (path, access) in self.rules.clone() {
            if access != Access::Write && access == self.inherited(&path).unwrap_or(Access::Hidden) {
                self.rules.remove(&path);
            }
        }
    }

    /// Such an entry would be made in the user's own folder, which has the real thing.
    fn drop_entries_behind_links(&mut self) {
        let entries = self.home_entries.clone();
        let is_link = |path: &Path| matches!(entries.get(path), Some(HomeEntry::Link(_)));
        self.home_entries.retain(|path, _| !path.ancestors().skip(1).any(is_link));
    }
}

fn hidden_paths(options: &Options, search: SecretSearch) -> Vec<PathBuf> {
    let credentials = options.home().into_iter().flat_map(|home| CREDENTIALS.map(|name| home.join(name)));
    let private = options.private.iter().map(|path| real_or_future(path));
    let mut hidden: Vec<_> = credentials.filter_map(|path| real(&path)).chain(private).collect();
    hidden.extend(search.finish());
    hidden
}

/// Where `path` is on the host: in the copy, if there is one and the path is in the workspace.
///
/// `None` if commands have removed it from the copy, or made it a link to somewhere else.
pub(crate) fn source_of(path: &Path, options: &Options) -> Option<PathBuf> {
    let inside = path.strip_prefix(&options.root).ok();
    let source: PathBuf =
        inside.map_or(path.into(), |inside| options.directory().join(inside).components().collect());
    (source == path || source.canonicalize().is_ok_and(|real| real == source)).then_some(source)
}

/// A file to show in place of a hidden one.
pub(crate) fn placeholder(options: &Options) -> Result<PathBuf, OpenError> {
    let path = create_private(&options.homes)?.join(".hidden");
    if !fs::read(&path).is_ok_and(|text| text == PLACEHOLDER.as_bytes()) {
        fs::write(&path, PLACEHOLDER).map_err(|error| OpenError::cannot_create(&path, &error))?;
    }
    Ok(path)
}

fn check_root(root: &Path, user_home: Option<&Path>, private: &[PathBuf]) -> Result<(), OpenError> {
    let refuse = |holds: String, fix: &str| {
        Err(OpenError::Settings(format!(
            "{} holds {holds}, so a sandbox around it would protect little. {fix}",
            root.display()
        )))
    };
    if user_home.is_some_and(|home| home.starts_with(root)) || root.parent().is_none() {
        return refuse("your whole home folder".into(), "Name a project's folder with -C.");
    }
    match private.iter().find(|path| path.starts_with(root)) {
        Some(path) => refuse(
            format!("Ironhand's own files ({})", path.display()),
            "Move them out of it, or set IRONHAND_HOME to a folder outside it.",
        ),
        None => Ok(()),
    }
}

/// A readable name that is unique to the project's path.
pub fn project_name(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String =
        name.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(24).collect();
    format!("{name}-{}", short_digest(root.as_os_str().as_bytes()))
}

/// Reads a small regular file, without blocking on a pipe that a command has put in its place.
pub(crate) fn read_small(path: &Path) -> Option<String> {
    let flags = rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::NOCTTY;
    path.is_file().then_some(())?;
    let file = fs::OpenOptions::new().read(true).custom_flags(flags.bits().cast_signed()).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_SMALL_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
