//! A repository's server, as a program in the sandbox.

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::ProcessStart;
use tokio::io::DuplexStream;

use crate::Program;

pub(super) async fn start(
    program: &Program,
    workspace: &Workspace,
) -> Result<(ironhand_workspace::Program, DuplexStream), String> {
    let directory = program.cwd.iter().map(|cwd| format!("cd -- {}", quote(cwd)));
    let exports =
        program.env.iter().map(|(name, value)| format!("export -- {}", quote(&format!("{name}={value}"))));
    let words: Vec<_> = [&program.command].into_iter().chain(&program.args).map(|word| quote(word)).collect();
    let steps: Vec<_> = directory.chain(exports).chain([format!("exec -- {}", words.join(" "))]).collect();
    let request = ProcessStart { command: steps.join(" && "), ..ProcessStart::default() };
    workspace.start_program(&request).await.map_err(|failure| format!("it could not be started: {failure}"))
}

/// One word for a shell, whatever it holds.
pub(super) fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
