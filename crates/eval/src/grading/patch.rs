//! What the agent has changed in a repository, as a patch. Git runs in the sandbox.

use ironhand_sdk::Result;

use crate::shell::{CHORE_TIME, Shell, failure, quote};

/// Stores the files as a tree, and leaves the index alone. So it does not matter what the agent commits or stages,
/// or what was uncommitted in the image.
const STORE: &str = r#"set -e
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT
index=$(git rev-parse --git-dir)/index
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE=$scratch/index
git add --all --ignore-errors >&2 || true
tree=$(git write-tree)
"#;
const DIFF: &str = "diff-tree -r -p --binary --no-renames";

/// The files as they are now, to compare with later.
pub(crate) async fn baseline(shell: &Shell) -> Result<String> {
    Ok(shell.chore("reading the repository", &format!("{STORE}echo $tree"), &[]).await?.trim().into())
}

/// The inner error says how the agent has left the repository without a patch to be had.
pub(crate) async fn since(shell: &Shell, baseline: &str) -> Result<Result<String, String>> {
    let trees = format!("{} $tree", quote(baseline));
    let as_text = format!("{STORE}git {DIFF} {trees}");
    // A prediction is JSON, which has no room for other encodings than UTF-8. Git's binary form is ASCII.
    let as_binary = format!(
        "{STORE}echo '* -diff' >\"$scratch/all\"; git -c core.attributesFile=\"$scratch/all\" {DIFF} {trees}"
    );
    let mut ran = shell.0.exec(&as_text, "".as_ref(), &[], CHORE_TIME).await?;
    if ran.stdout.contains(char::REPLACEMENT_CHARACTER) {
        ran = shell.0.exec(&as_binary, "".as_ref(), &[], CHORE_TIME).await?;
    }
    Ok(match ran.exit_code {
        0 if ran.truncated => Err("its patch is larger than 16 MiB".into()),
        0 => Ok(ran.stdout),
        _ => Err(format!("it left no usable repository: git {}", failure(&ran))),
    })
}
