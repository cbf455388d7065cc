//! Begins a copy from a git URL.

use std::path::Path;

use ironhand_executor::protocol::{Exec, Failure, Peer};

use super::git::config_of_clone;
use crate::OpenError;
use crate::policy::environment::has_url_login;

const CLONE: &str = r#"IFS= read -r url; GIT_TERMINAL_PROMPT=0 git clone --quiet -- "$url" . 2>&1"#;
const MAX_OUTPUT: usize = 4096;

pub(super) fn check(url: &str, directory: &Path) -> Result<(), OpenError> {
    let problem = if has_password(url) {
        "has a login, which would enter the sandbox. Clone it yourself, and leave the setting out".into()
    } else if url.trim().is_empty() || url.contains(char::is_control) {
        "is not a git URL".into()
    } else if !std::fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_none()) {
        format!(
            "needs an empty directory to receive the clone, and {} is not. Name one with -C",
            directory.display()
        )
    } else {
        return Ok(());
    };
    Err(OpenError::Settings(format!("sandbox.repository {problem}")))
}

/// Clones it in the sandbox, and readies `directory` to receive that.
pub(super) async fn clone(url: &str, peer: &Peer, directory: &Path) -> Result<(), Failure> {
    let (clone, mut output) = (Exec { command: CLONE.into(), ..Exec::default() }, Vec::new());
    let keep = |_, bytes: &[u8]| output.extend(bytes.iter().take(MAX_OUTPUT - output.len()));
    if peer.stream(&clone, format!("{url}\n").as_bytes(), keep).await?.0.exit_code != 0 {
        return Err(Failure::other(format!(
            "{url} cannot be cloned: {}",
            String::from_utf8_lossy(&output).trim()
        )));
    }
    // The sandbox's own config never comes back.
    std::fs::create_dir_all(directory.join(".git"))?;
    Ok(std::fs::write(directory.join(".git/config"), config_of_clone(url))?)
}

/// The user's name in an ssh URL is no secret, but over HTTP it may be a token.
pub(super) fn has_password(text: &str) -> bool {
    text.to_lowercase().contains("extraheader")
        || text.split_whitespace().any(|word| word.contains("http") && has_url_login(word))
}
