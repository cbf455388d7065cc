//! Finds the compilers and tools that the user installed outside the system's folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::HomeEntry;

use super::environment::{NAMING_PATHS, has_url_login};
use super::read_small;
use crate::Options;

/// Version managers, which look for themselves under `$HOME`.
const MANAGERS: &[&str] = &[
    ".rustup",
    ".pyenv",
    ".nvm",
    ".volta",
    ".fnm",
    ".nodenv",
    ".rbenv",
    ".rvm",
    ".rubies",
    ".goenv",
    ".sdkman",
    ".jdks",
    ".asdf",
    ".ghcup",
    ".opam",
    ".elan",
    ".local/share/mise/installs",
    ".local/share/fnm",
];

/// Installs that programs on `PATH` link to by absolute path.
const INSTALLS: &[&str] = &[
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/pypoetry",
    ".local/share/pnpm/global",
    ".bun/install/global",
    ".nix-profile",
    "sdk",
];

/// Settings such as registry mirrors. A file that seems to hold a credential is left out.
const SETTINGS: &[&str] = &[
    ".cargo/config.toml",
    ".cargo/config",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/go/env",
    ".config/git/ignore",
    ".config/mise/config.toml",
    ".tool-versions",
    ".python-version",
];
const CREDENTIAL_WORDS: [&str; 6] = ["token", "password", "secret", "auth", "key", "credential"];

/// A folder with one of these is a whole toolchain.
const TOOLCHAIN_MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "go.env", "release"];
/// What the programs in any other `bin` folder may need beside it. The rest of its parent may be anything.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "Cellar", "opt"];

#[derive(Default)]
pub(crate) struct Toolchains {
    /// Paths to read. They may not exist.
    pub readable: Vec<PathBuf>,
    pub home_entries: BTreeMap<PathBuf, HomeEntry>,
}

pub(crate) fn find(options: &Options) -> Toolchains {
    let mut found = Toolchains::default();
    let paths_in = |name: &str| {
        let list = options.environment.get(name).into_iter().flat_map(std::env::split_paths);
        list.filter(|path| path.is_absolute()).map(|path| path.components().collect::<PathBuf>())
    };
    found.readable.extend(NAMING_PATHS.iter().chain(&["LD_LIBRARY_PATH"]).flat_map(|name| paths_in(name)));
    for folder in paths_in("PATH") {
        if let Some(prefix) =
            folder.parent().filter(|_| folder.ends_with("bin") || folder.ends_with("condabin"))
        {
            if TOOLCHAIN_MARKS.iter().any(|mark| prefix.join(mark).exists()) {
                found.readable.push(prefix.into());
            } else if Some(prefix) != options.home() {
                found.readable.extend(BESIDE_BIN.map(|name| prefix.join(name)));
                // ~/.local/share is where desktop programs keep their data.
                found.readable.extend((!prefix.ends_with(".local")).then(|| prefix.join("share")));
            }
        }
        found.readable.push(folder);
    }
    if let Some(home) = options.home() {
        found.add_from_home(home, options);
    }
    found
}

impl Toolchains {
    fn add_from_home(&mut self, home: &Path, options: &Options) {
        self.readable.extend(INSTALLS.iter().map(|name| home.join(name)));
        let managers = MANAGERS.iter().filter(|name| home.join(name).exists());
        let settings = SETTINGS.iter().filter(|name| {
            read_small(&home.join(name))
                .is_some_and(|text| !seems_secret(&text) && !options.holds_secret(&text))
        });
        for name in managers.chain(settings) {
            self.readable.push(home.join(name));
            self.home_entries.insert(name.into(), HomeEntry::Link(home.join(name)));
        }

        // Packages from `pip install --user` stay importable, while new ones go to the sandbox's own home.
        for python in fs::read_dir(home.join(".local/lib")).into_iter().flatten().flatten() {
            let packages = Path::new(".local/lib").join(python.file_name()).join("site-packages");
            if home.join(&packages).is_dir() {
                self.readable.push(home.join(&packages));
                let line = format!("{}\n", home.join(&packages).display());
                self.home_entries.insert(packages.join("users-own-packages.pth"), HomeEntry::File(line));
            }
        }
    }
}

fn seems_secret(settings: &str) -> bool {
    let settings = settings.to_lowercase();
    let mut names = settings.lines().filter_map(|line| Some(line.rsplit_once(['=', ':'])?.0));
    has_url_login(&settings) || names.any(|name| CREDENTIAL_WORDS.iter().any(|word| name.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::seems_secret;

    #[test]
    fn settings_with_credentials_are_told_from_mirrors() {
        let secret = [
            "//host/:_authToken=abc",
            "npmAuthToken: abc",
            "[registry]\ntoken = \"a\"",
            "index-url = https://a:b@host/",
        ];
        assert_eq!(secret.map(seems_secret), [true; 4]);
        let plain = ["registry=https://mirror.example/", "[build]\njobs = 2", "*.key\n.DS_Store"];
        assert_eq!(plain.map(seems_secret), [false; 3]);
    }
}
