//! What the user's own server is started with, so that no repository or model supplies its code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tokio::process::Command;

use crate::Program;
use crate::files::create_private;

/// All that a server inherits, besides a cleaned `PATH`.
const INHERITED: [&str; 16] = [
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
const CODE_EXTENSIONS: [&str; 11] = ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "php", "pl", "go", "jar"];
/// Bounds a loop of links.
const MAX_LINKS: usize = 256;
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The machine that Ironhand runs on.
pub struct Host {
    pub environment: BTreeMap<String, String>,
    /// Real paths of the trees that a repository or a model controls.
    pub untrusted: Vec<PathBuf>,
    /// A private folder for tokens, and for servers to work in.
    pub data: PathBuf,
    /// A private folder for lists of tools.
    pub cache: PathBuf,
}

impl Host {
    pub(crate) fn command(&self, program: &Program) -> Result<Command, String> {
        let path =
            program.env.get("PATH").or(self.environment.get("PATH")).map_or(USUAL_PATH, String::as_str);
        let is_trusted = |folder: &PathBuf| folder.is_absolute() && !self.is_untrusted(folder);
        let folders: Vec<_> = std::env::split_paths(path).filter(is_trusted).collect();
        let directory = self.directory(program)?;
        let executable = self.find(program, &folders, &directory)?;

        let args: Vec<_> = program.args.iter().map(|arg| self.expand_home(arg)).collect();
        let scripts = args.iter().map(|arg| directory.join(arg)).filter(|file| is_code(file));
        if let Some(file) =
            scripts.chain([executable.clone(), directory.clone()]).find(|file| self.is_untrusted(file))
        {
            return Err(format!(
                "it would run outside the sandbox, but the agent can change {}. Move that out of the workspace, \
                 or declare the server in the repository's .mcp.json, to run it in the sandbox",
                file.display()
            ));
        }

        let mut command = Command::new(executable);
        let inherited = INHERITED.into_iter().filter_map(|name| self.environment.get_key_value(name));
        command.args(args).current_dir(directory).env_clear().envs(inherited).envs(&program.env);
        // An empty `PATH` would mean the working directory.
        let path = std::env::join_paths(folders).ok().filter(|path| !path.is_empty());
        command.env("PATH", path.unwrap_or(USUAL_PATH.into()));
        Ok(command)
    }

    fn directory(&self, program: &Program) -> Result<PathBuf, String> {
        if let Some(cwd) = &program.cwd {
            let cwd = Some(self.expand_home(cwd)).filter(|cwd| cwd.is_absolute() && cwd.is_dir());
            return cwd.ok_or_else(|| "`cwd` must be the full path of a folder that exists".into());
        }
        // Launchers such as npx and uv look for a project in every folder above their own.
        let own = self.data.join("work");
        Ok(if create_private(&own).is_ok() && !self.is_untrusted(&own) { own } else { "/".into() })
    }

    fn find(&self, program: &Program, folders: &[PathBuf], directory: &Path) -> Result<PathBuf, String> {
        let found = match &program.command {
            path if path.contains('/') => {
                Some(directory.join(self.expand_home(path))).filter(|file| can_run(file))
            }
            name => folders.iter().map(|folder| folder.join(name)).find(|file| can_run(file)),
        };
        found.ok_or_else(|| match program.command.split_once(' ') {
            Some((first, _)) => {
                format!("`command` must be a program alone: move what follows `{first}` to `args`")
            }
            None => format!(
                "there is no program `{}` outside the workspace: install it, or give its full path",
                program.command
            ),
        })
    }

    /// A link in an untrusted tree can be turned anywhere, so each step of the way counts.
    fn is_untrusted(&self, path: &Path) -> bool {
        let (mut pending, mut links) = (vec![path.to_owned()], 0);
        while let Some(path) = pending.pop() {
            for step in path.ancestors() {
                if step
                    .canonicalize()
                    .is_ok_and(|real| self.untrusted.iter().any(|tree| real.starts_with(tree)))
                {
                    return true;
                }
                if let (Ok(target), Some(folder), ..MAX_LINKS) = (step.read_link(), step.parent(), links) {
                    pending.push(folder.join(target));
                    links += 1;
                }
            }
        }
        false
    }

    fn expand_home(&self, word: &str) -> PathBuf {
        match (word.strip_prefix("~/"), self.environment.get("HOME")) {
            (Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => word.into(),
        }
    }
}

fn can_run(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok()
}

/// As opposed to data, such as a database or a folder to serve.
fn is_code(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    extension.map_or_else(|| can_run(file), |extension| CODE_EXTENSIONS.contains(&extension))
}
