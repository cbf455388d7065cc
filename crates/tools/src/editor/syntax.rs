//! Notices when an edit breaks a file's syntax. When in doubt it says nothing.
//!
//! JSON and TOML are parsed here. For other languages, the sandbox's own tools parse the text without
//! running it.

mod data;
mod programs;

use std::path::Path;

use self::programs::Program;
use super::document::Document;
use super::lines;
use crate::Host;

const MAX_BYTES: usize = 1 << 20;
const MESSAGE_WIDTH: usize = 200;

enum Finding {
    Sound,
    Broken {
        line: usize,
        message: String,
    },
    /// There is no checker, it failed, or the text is in a dialect that it does not know.
    Unknown,
}

#[derive(Clone, Copy)]
enum Checker {
    Json { is_strict: bool },
    Toml,
    Program(&'static Program),
}

/// What to tell the model, if `after` has a syntax error and `before` had none.
pub(super) async fn warning(
    host: &dyn Host,
    path: &str,
    before: Option<&Document>,
    after: &Document,
) -> Option<String> {
    let checker = Checker::of(Path::new(path), after.text())?;
    let compare = async {
        let Finding::Broken { line, message } = checker.check(host, after.text()).await else { return None };
        match before {
            Some(before) if !matches!(checker.check(host, before.text()).await, Finding::Sound) => None,
            _ => Some((line.clamp(1, lines::count(after.text()).max(1)), message)),
        }
    };
    let (line, message) = host.interrupt().run_until_cancelled(compare).await??;
    let message = host.masker().mask(message.trim());
    Some(format!(
        "Warning: {path} now has a syntax error at line {line}: {}",
        lines::cut(&message, MESSAGE_WIDTH)
    ))
}

impl Checker {
    fn of(path: &Path, text: &str) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        // `#![...]` is Rust.
        let shebang = text
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("#!"))
            .filter(|rest| !rest.starts_with('['));
        let runs_with = |names: &[&str]| {
            shebang.is_some_and(|line| line.split(['/', ' ']).any(|word| names.contains(&word)))
        };
        Some(Self::Program(
            match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
                "json" => {
                    return Some(Self::Json { is_strict: ["package.json", "composer.json"].contains(&name) });
                }
                "toml" => return Some(Self::Toml),
                "py" | "pyi" => &programs::PYTHON,
                "js" | "mjs" | "cjs" => &programs::JAVASCRIPT,
                // Declaration files follow other rules.
                "ts" | "mts" | "cts" if !name.contains(".d.") => &programs::TYPESCRIPT,
                "rs" => &programs::RUST,
                "go" => &programs::GO,
                "yaml" | "yml" => &programs::YAML,
                "sh" | "bash" if shebang.is_none() => &programs::SHELL,
                "sh" | "bash" | "" if runs_with(&["sh", "bash"]) => &programs::SHELL,
                "" if runs_with(&["python3"]) => &programs::PYTHON,
                _ => return None,
            },
        ))
    }

    async fn check(self, host: &dyn Host, text: &str) -> Finding {
        if text.len() > MAX_BYTES {
            return Finding::Unknown;
        }
        let finding = match self {
            Self::Json { is_strict } => data::json(text, is_strict),
            Self::Toml => data::toml(text),
            Self::Program(program) => program.check(host.workspace(), text).await,
        };
        match finding {
            Finding::Broken { line, .. } if is_template(text, line) => Finding::Unknown,
            finding => finding,
        }
    }
}

/// Templates keep the extension of what they become.
fn is_template(text: &str, error_line: usize) -> bool {
    let is_tag =
        |line: &str| ["{% ", "{%- ", "{{- ", "<%"].iter().any(|tag| line.trim_start().starts_with(tag));
    let line = text.lines().nth(error_line.saturating_sub(1)).unwrap_or_default().replace("${{", "");
    text.lines().any(is_tag)
        || [("{{", "}}"), ("<%", "%>")]
            .iter()
            .any(|(open, close)| line.contains(open) && line.contains(close))
}
