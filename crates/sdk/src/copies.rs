//! Copies of a workspace, for forks, worktrees and attempts. They are made inside a sandbox on the original.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::Exec;
use ironhand_workspace::protocol::tree::CopyTree;

use crate::sandbox::{self, Place};
use crate::{Config, Error, ErrorKind, Result};

const MOST_PROBLEMS_NAMED: usize = 5;

/// A directory that now holds the workspace's files.
pub(crate) struct Copy {
    pub place: Place,
    pub warnings: Vec<String>,
}

/// A project of its own, in `folder` or else beside the original. Without an original, it starts empty.
pub(crate) async fn independent(
    config: &Config,
    from: &Path,
    original: Option<&Place>,
    folder: Option<&Path>,
    id: &str,
) -> Result<Copy> {
    let place = Place::at(&create_empty(folder.map_or(beside(from, id), PathBuf::from), from)?)?;
    let Some(original) = original else { return Ok(Copy { place, warnings: Vec::new() }) };
    let workspace = open(config, original, [place.root.clone()], id).await?;
    let warnings = copy(&workspace, &place.root, &[], true).await;
    workspace.stop().await;
    let mut warnings = warnings?;
    if repository_top(&original.root).is_some() && !place.root.join(".git").exists() {
        warnings.push("The copy is no git repository, since the original's lies outside it. A worktree would share that one.".into());
    }
    Ok(Copy { place, warnings })
}

/// A git worktree on a new branch, with the original's uncommitted and ignored files.
pub(crate) async fn worktree(
    config: &Config,
    original: &Place,
    folder: Option<&Path>,
    id: &str,
) -> Result<Copy> {
    let no_repository = || {
        Error::config(format!(
            "{} is not in a git repository, so it can have no worktree",
            original.root.display()
        ))
    };
    let top = repository_top(&original.root).ok_or_else(no_repository)?;
    if original.copy.is_some() {
        return Err(Error::config(
            "an attempt's repository is only a copy, so it can have no worktree; fork it without one",
        ));
    }
    let tree = Place::at(&create_empty(folder.map_or(beside(top, id), PathBuf::from), top)?)?.root;
    let inside = original.root.strip_prefix(top).unwrap_or(Path::new(""));
    let make = async {
        let workspace = open(config, original, [tree.clone()], id).await?;
        let made = async {
            add_worktree(&workspace, &tree, inside, &branch(id)).await?;
            let place = Place::at(&tree.join(inside))?;
            let warnings = copy(&workspace, &place.root, &[".git"], true).await?;
            Ok(Copy { place, warnings })
        };
        let made = made.await;
        workspace.stop().await;
        made
    };
    make.await.inspect_err(|_| _ = fs::remove_dir(&tree))
}

pub(crate) fn branch(id: &str) -> String {
    format!("ironhand/{}", crate::log::short_id(id))
}

/// One copy for each id, in Ironhand's own folder, each to stand in for the original.
pub(crate) async fn stand_ins(config: &Config, original: &Place, ids: &[String]) -> Result<Vec<Copy>> {
    let create = |id: &String| {
        let folder = config.folders.copy(id);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|error| cannot_create(&folder, &error))?;
        Ok(Place::at(&folder)?.root)
    };
    let folders = ids.iter().map(create).collect::<Result<Vec<_>>>()?;
    let workspace =
        open(config, original, folders.clone(), ids.first().map_or("copies", String::as_str)).await?;
    let (relocate, mut copies) = (!workspace.description().keeps_path_of_copies, Vec::new());
    for folder in folders {
        let mut warnings = copy(&workspace, &folder, &[], relocate).await?;
        warnings.extend(relocate.then(|| {
            "Without bubblewrap, each attempt works at a path of its own. What is installed inside the project \
             is adjusted to that; an environment outside it still refers to the original."
                .into()
        }));
        copies.push(Copy { place: Place { copy: Some(folder), ..original.clone() }, warnings });
    }
    workspace.stop().await;
    Ok(copies)
}

/// Removes a folder of Ironhand's, even where commands have made parts of it read-only. No link is followed.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        outcome => return outcome,
    }
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        waiting.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    fs::remove_dir_all(folder)
}

async fn open(
    config: &Config,
    original: &Place,
    targets: impl IntoIterator<Item = PathBuf>,
    id: &str,
) -> Result<Workspace> {
    let mut config = config.clone();
    config.settings.sandbox.write.extend(targets);
    sandbox::open_files(&config, original, id).await
}

/// Returns warnings.
async fn copy(workspace: &Workspace, to: &Path, skip: &[&str], relocate: bool) -> Result<Vec<String>> {
    let hidden = &workspace.description().hidden;
    let skip = skip.iter().map(PathBuf::from).chain(hidden.iter().cloned()).collect();
    let (problems, _) =
        workspace.call(&CopyTree { to: to.into(), skip, relocate }, &[]).await.map_err(|failure| {
            Error::new(
                ErrorKind::Storage,
                format!("the workspace could not be copied to {}: {failure}", to.display()),
            )
        })?;
    let secret =
        hidden.iter().map(|path| format!("{} was not copied: it holds a model key.", path.display()));
    let failed = problems
        .iter()
        .take(MOST_PROBLEMS_NAMED)
        .map(|it| format!("{} was not copied: {}.", it.path, it.why));
    let more = problems.len().checked_sub(MOST_PROBLEMS_NAMED).filter(|&more| more > 0);
    Ok(secret.chain(failed).chain(more.map(|more| format!("{more} more paths were not copied."))).collect())
}

async fn add_worktree(workspace: &Workspace, tree: &Path, inside: &Path, branch: &str) -> Result<()> {
    // Only what lies outside the workspace is checked out. The rest is copied, as it is now.
    const SCRIPT: &str = r#"set -e -o pipefail
        read -rd '' tree; read -rd '' inside; read -rd '' branch
        git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
        git rev-parse --quiet --verify HEAD >/dev/null || { echo 'git is missing, or the repository has no commit' >&2; exit 1; }
        git worktree add --quiet --no-checkout -b "$branch" "$tree" HEAD
        cd "$tree"
        git reset --quiet
        if [ -n "$inside" ]; then
            git ls-files -z -- ":(exclude,literal)$inside" | git checkout-index -z --stdin
            mkdir -p -- "$inside"
        fi"#;
    let input = format!("{}\0{}\0{branch}\0", tree.display(), inside.display());
    let exec = Exec { command: format!("IFS=; {SCRIPT}"), ..Exec::default() };
    let output = workspace
        .exec(&exec, input.as_bytes())
        .await
        .map_err(|failure| Error::new(ErrorKind::Sandbox, failure))?;
    match output.exit_code {
        0 => Ok(()),
        _ => Err(Error::config(format!(
            "no worktree could be made: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

fn repository_top(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok())
}

fn beside(original: &Path, id: &str) -> PathBuf {
    original.with_file_name(format!(
        "{}-{}",
        original.file_name().unwrap_or_default().to_string_lossy(),
        crate::log::short_id(id)
    ))
}

fn create_empty(folder: PathBuf, original: &Path) -> Result<PathBuf> {
    let is_new = !folder.exists();
    fs::create_dir_all(&folder).map_err(|error| cannot_create(&folder, &error))?;
    let problem = if folder.canonicalize().is_ok_and(|real| real.starts_with(original)) {
        "is inside the original"
    } else if !fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none()) {
        "is not empty"
    } else {
        return Ok(folder);
    };
    if is_new {
        let _ = fs::remove_dir(&folder);
    }
    Err(Error::config(format!("{} {problem}: name a new folder elsewhere", folder.display())))
}

fn cannot_create(folder: &Path, error: &io::Error) -> Error {
    Error::config(format!("{} cannot be created: {error}. Name another folder", folder.display()))
}
