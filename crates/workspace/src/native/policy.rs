//! What commands may reach, whatever enforces it. It is an allow-list: the rest of the machine is absent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::HomeEntry;
use sha2::{Digest, Sha256};

use super::git::{self, Repository};
use super::{system, toolchains};
use crate::options::create_private;
use crate::{OpenError, Options};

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
const MAX_SMALL_FILE: u64 = 1 << 20;

/// How a tree looks from inside. The deepest rule above a path decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Debug, Default)]
pub(super) struct Policy {
    /// By real path, so parents sort before their children.
    pub rules: BTreeMap<PathBuf, Access>,
    /// Paths that reach a tree through links, with the real path of each.
    pub aliases: BTreeMap<PathBuf, PathBuf>,
    /// The project's own home folder, where caches last from one run to the next.
    pub home: PathBuf,
    pub home_entries: BTreeMap<PathBuf, HomeEntry>,
    pub temp: PathBuf,
    pub repository: Option<Repository>,
    pub warnings: Vec<String>,
}

impl Policy {
    pub(super) fn new(options: &Options) -> Result<Self, OpenError> {
        let user_home = options.home().and_then(|home| home.canonicalize().ok());
        let private: Vec<_> = options.private.iter().filter_map(|path| path.canonicalize().ok()).collect();
        check_root(&options.root, user_home.as_deref(), &private)?;
        let home = create_private(&options.homes.join(project_name(&options.root)))?;
        let mut policy = Self { home, temp: create_private(&options.temp)?, ..Self::default() };

        let credentials = user_home.iter().flat_map(|home| CREDENTIALS.map(|name| home.join(name)));
        let hidden =
            credentials.filter_map(|path| path.canonicalize().ok()).chain(private).chain(system::secrets());
        policy.rules.extend(hidden.map(|path| (path, Access::Hidden)));
        for path in [options.root.clone(), policy.home.clone(), policy.temp.clone()] {
            policy.rules.insert(path, Access::Write);
        }

        policy.allow_toolchains(options, user_home.as_deref());
        policy.allow_repository(options, user_home.as_deref());
        // Matters where homes live under a system folder, such as /opt.
        user_home.map(|home| policy.rules.insert(home, Access::Hidden));
        policy.allow_grants(options)?;
        policy.hide_env_files(options);
        policy.drop_needless_rules();
        Ok(policy)
    }

    /// The access that the folder above `path` gives.
    pub(super) fn inherited(&self, path: &Path) -> Option<Access> {
        path.ancestors().skip(1).find_map(|above| self.rules.get(above).copied())
    }

    fn allow(&mut self, path: &Path, real: PathBuf, access: Access) {
        if path != real {
            self.aliases.insert(path.into(), real.clone());
        }
        self.rules.insert(real, access);
    }

    fn allow_toolchains(&mut self, options: &Options, user_home: Option<&Path>) {
        let found = toolchains::find(options);
        for path in system::READABLE.iter().map(Path::new).chain(found.readable.iter().map(PathBuf::as_path))
        {
            // A path inside the workspace could be a link that a command has pointed anywhere.
            let Some(real) = path.canonicalize().ok().filter(|_| !path.starts_with(&options.root)) else {
                continue;
            };
            let is_ruled =
                real.ancestors().any(|above| self.rules.get(above).is_some_and(|&a| a != Access::Read));
            if !is_ruled
                && !system::is_too_wide(&real)
                && !user_home.is_some_and(|home| home.starts_with(&real))
            {
                self.allow(path, real, Access::Read);
            }
        }
        self.home_entries = found.home_entries;
        if let Ok(executor) = options.executor.canonicalize()
            && self.inherited(&executor) != Some(Access::Write)
        {
            self.allow(&options.executor, executor, Access::Read);
        }
    }

    fn allow_repository(&mut self, options: &Options, user_home: Option<&Path>) {
        self.home_entries.insert(".gitconfig".into(), HomeEntry::File(git::user_config(options)));
        let Some(repository) = Repository::around(&options.root, user_home) else { return };
        // In a subfolder, git must see the rest of the tree, or it would take that for deleted.
        self.rules.entry(repository.top.clone()).or_insert(Access::Read);
        let (writable, frozen) = repository.guarded_paths();
        self.rules.extend(writable.into_iter().map(|path| (path, Access::Write)));
        self.rules.extend(frozen.into_iter().map(|path| (path, Access::Read)));
        self.repository = Some(repository);
    }

    fn allow_grants(&mut self, options: &Options) -> Result<(), OpenError> {
        let grants =
            [("read", &options.sandbox.read, Access::Read), ("write", &options.sandbox.write, Access::Write)];
        for (key, paths, access) in grants {
            for given in paths {
                let path = match (given.strip_prefix("~"), options.home()) {
                    (Ok(rest), Some(home)) => home.join(rest),
                    _ => given.clone(),
                };
                if !path.is_absolute() {
                    let message =
                        format!("sandbox.{key} has `{}`, which must start with / or ~/", given.display());
                    return Err(OpenError::Settings(message));
                }
                let Ok(real) = path.canonicalize() else {
                    self.warnings
                        .push(format!("sandbox.{key} names {}, which does not exist.", path.display()));
                    continue;
                };
                if path.starts_with(&options.root) && !real.starts_with(&options.root) {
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
                    self.home_entries.insert(relative.into(), HomeEntry::Link(real.clone()));
                }
                if access == Access::Write || self.rules.get(&real) != Some(&Access::Write) {
                    self.allow(&path, real, access);
                }
            }
        }
        Ok(())
    }

    fn hide_env_files(&mut self, options: &Options) {
        let top = self.repository.as_ref().map_or(&options.root, |repository| &repository.top);
        let folders = options.root.ancestors().take_while(|folder| folder.starts_with(top));
        let files: BTreeSet<_> = folders
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
            .filter(|entry| {
                entry.file_name().as_bytes().starts_with(b".env")
                    || entry.file_name().as_bytes().ends_with(b".env")
            })
            .filter_map(|entry| entry.path().canonicalize().ok())
            // Without its zero bytes, ASCII saved as UTF-16 matches too.
            .filter(|path| read_small(path).is_some_and(|text| options.holds_secret(&text.replace('\0', ""))))
            .collect();
        self.rules.extend(files.into_iter().map(|path| (path, Access::Hidden)));
    }

    /// Each rule costs a mount. A writable folder inside another stays, because a mount cannot be renamed.
    fn drop_needless_rules(&mut self) {
        for (path, access) in self.rules.clone() {
            if access != Access::Write && access == self.inherited(&path).unwrap_or(Access::Hidden) {
                self.rules.remove(&path);
            }
        }
    }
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
            "Set IRONHAND_HOME to a folder outside it.",
        ),
        None => Ok(()),
    }
}

/// A readable name that is unique to the project's path.
fn project_name(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String =
        name.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(24).collect();
    let digest: String =
        Sha256::digest(root.as_os_str().as_bytes())[..8].iter().map(|b| format!("{b:02x}")).collect();
    format!("{name}-{digest}")
}

/// Reads a small regular file, without blocking on a pipe that a command has put in its place.
pub(super) fn read_small(path: &Path) -> Option<String> {
    let flags = rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::NOCTTY;
    path.is_file().then_some(())?;
    let file = fs::OpenOptions::new().read(true).custom_flags(flags.bits().cast_signed()).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_SMALL_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
