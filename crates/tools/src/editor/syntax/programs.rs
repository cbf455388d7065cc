//! The sandbox's own parsers. Each gets the text as its input, and none runs it.

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::Exec;

use super::Finding;
use crate::project::quoted;

const TIMEOUT_MS: u64 = 5_000;

/// Runs the first working `$1` on the `PATH` that is not the repository's, away from the repository's settings.
/// A virtual environment's link to a Python outside is followed. Version managers' shims search the `PATH`
/// again, so it loses the repository's folders. Rustup's programs go by the name they are called.
const LAUNCHER: &str = r#"root=$(pwd -P); cd / || exit; name=$1; shift
    candidates=$(type -aP "$name"); IFS=: read -ra folders <<<"$PATH"; safe=
    for folder in "${folders[@]}"; do
        cd -P -- "$folder" 2>/dev/null && [[ $PWD/ != "$root"/* ]] && safe+=:$PWD
        cd /
    done
    export PATH=${safe#:} RUSTUP_AUTO_INSTALL=0
    while IFS= read -r -u 3 found; do
        real=$(realpath -- "$found") && [[ $real != "$root"/* ]] || continue
        [[ $real == */rustup ]] && exec -a "$name" "$real" "$@"
        [[ $found == "$root"/* ]] && found=$real
        "$found" "$@"; status=$?
        ((status == 126 || status == 127)) || exit "$status"
    done 3<<<"$candidates"
    exit 127"#;

pub(super) struct Program {
    name: &'static str,
    /// The arguments for each dialect. Text is broken only if it is none of them.
    dialects: &'static [&'static [&'static str]],
    /// The line and the message, from standard error.
    read: fn(&str) -> Option<(usize, &str)>,
    /// Whether the text and the line at fault suggest an extension that the program does not know.
    is_foreign: fn(&str, &str) -> bool,
}

pub(super) static PYTHON: Program = Program {
    name: "python3",
    dialects: &[&[
        "-ISc",
        r#"import sys, _ast
try: compile(sys.stdin.buffer.read().decode(), "<text>", "exec", _ast.PyCF_ONLY_AST)
except SyntaxError as e: sys.exit("at:%s: %s (Python %d.%d)" % (e.lineno, e.msg, *sys.version_info[:2]))"#,
    ]],
    read: |errors| numbered(errors, "at:"),
    // Notebooks kept as scripts.
    is_foreign: |_, line| line.starts_with(['%', '!']),
};

pub(super) static YAML: Program = Program {
    name: "python3",
    dialects: &[&[
        "-Ic",
        r#"import sys, yaml
try: list(yaml.parse(sys.stdin.buffer.read(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
except yaml.MarkedYAMLError as e: sys.exit("at:%d: %s" % (e.problem_mark.line + 1, e.problem))"#,
    ]],
    read: |errors| numbered(errors, "at:"),
    // Helm's charts, and what only YAML 1.2 allows inside brackets.
    is_foreign: |text, line| {
        text.replace("${{", "").contains("{{") || line.contains(['[', '{']) && line.contains('?')
    },
};

pub(super) static JAVASCRIPT: Program = Program {
    name: "node",
    dialects: &[&["--check", "--input-type=module"], &["--check", "--input-type=commonjs"]],
    read: |errors| Some((numbered(errors, "[stdin]:")?.0, after(errors, "SyntaxError: ")?)),
    // Flow, JSX, decorators, and what is newer than some versions of Node.js.
    is_foreign: |text, line| {
        ["@flow", "</", "/>"].iter().any(|mark| text.contains(mark))
            || line.contains('@')
            || ["using ", "await using ", "import type "].iter().any(|start| line.starts_with(start))
            || [" with {", " assert {"].iter().any(|attributes| line.contains(attributes))
    },
};

/// Node.js has had a TypeScript parser since 22.13.
pub(super) static TYPESCRIPT: Program = Program {
    name: "node",
    dialects: &[&[
        "--no-warnings",
        "-e",
        r#"try { require("module").stripTypeScriptTypes(require("fs").readFileSync(0, "utf8"), { sourceUrl: "text" }) }
catch (e) {
  const line = /^text:(\d+)/.exec(e.stack)?.[1];
  if (e.code == "ERR_INVALID_TYPESCRIPT_SYNTAX" && !/not supported/.test(e.message)) console.error(`at:${line}: ${e.message}`);
  // Such syntax as `enum` is valid, and is refused only after the text has been parsed.
  process.exit(e.code == "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX" ? 0 : 1);
}"#,
    ]],
    read: |errors| numbered(errors, "at:"),
    is_foreign: |_, _| false,
};

pub(super) static RUST: Program = Program {
    name: "rustfmt",
    dialects: &[&["--color=never", "--edition=2024"], &["--color=never", "--edition=2015"]],
    read: |errors| {
        let (line, _) = numbered(errors, "--> <stdin>:")?;
        let (kind, message) = errors.lines().find(|line| line.starts_with("error"))?.split_once(": ")?;
        (kind != "error[internal]").then_some((line, message))
    },
    // A fragment for `include!`.
    is_foreign: |text, _| text.trim_start().starts_with(['[', '{', '(', '&', '"']),
};

pub(super) static GO: Program = Program {
    name: "gofmt",
    dialects: &[&[]],
    read: |errors| numbered(errors, "<standard input>:"),
    is_foreign: |_, _| false,
};

pub(super) static SHELL: Program = Program {
    name: "bash",
    dialects: &[&["--noprofile", "--norc", "-O", "extglob", "-n"]],
    read: |errors| numbered(errors.lines().find(|line| !line.contains("warning: "))?, ": line "),
    // A script that hands itself over to another language.
    is_foreign: |text, _| text.lines().take(10).any(|line| line.contains("exec") && line.contains("$0")),
};

impl Program {
    pub(super) async fn check(&self, workspace: &Workspace, text: &str) -> Finding {
        let mut furthest = (0, String::new());
        for arguments in self.dialects {
            let words: Vec<_> = [&self.name].into_iter().chain(*arguments).map(|word| quoted(word)).collect();
            let command = format!("set -- {}; {LAUNCHER}", words.join(" "));
            let exec = Exec { command, timeout_ms: Some(TIMEOUT_MS), ..Exec::default() };
            let Ok(output) = workspace.exec(&exec, text.as_bytes()).await else { return Finding::Unknown };
            if output.exit_code == 0 {
                return Finding::Sound;
            }
            match (self.read)(&String::from_utf8_lossy(&output.stderr)) {
                // The dialect that got furthest is the likeliest.
                Some((line, message)) if line > furthest.0 => furthest = (line, message.into()),
                Some(_) => {}
                None => return Finding::Unknown,
            }
        }
        let (line, message) = furthest;
        let at_fault = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        if (self.is_foreign)(text, at_fault.trim_start()) {
            Finding::Unknown
        } else {
            Finding::Broken { line, message }
        }
    }
}

/// The rest of the line in which `mark` first is.
fn after<'a>(errors: &'a str, mark: &str) -> Option<&'a str> {
    errors.split_once(mark)?.1.lines().next()
}

/// Reads `LINE[:COLUMN][: MESSAGE]` after `mark`.
fn numbered<'a>(errors: &'a str, mark: &str) -> Option<(usize, &'a str)> {
    let rest = after(errors, mark)?;
    let (place, message) = rest.split_once(": ").unwrap_or((rest, ""));
    Some((place.split(':').next()?.parse().ok()?, message))
}
