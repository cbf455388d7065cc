//! Works out a project's test command from its files.

use std::path::Path;

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::{Exec, ListDirectory, ShellState};
use serde_json::Value;

use crate::ToolError;
use crate::project::quoted;

const MOST_ENTRIES: usize = 5_000;
const MANIFEST_BYTES: u64 = 1 << 20;
/// By the file that calls for each. Flags make the runner go on after a failure, and name what passed.
const COMMANDS: [(&str, &str); 7] = [
    ("Cargo.toml", "cargo test --no-fail-fast"),
    ("go.mod", "go test -v ./..."),
    ("mvnw", "./mvnw -B test"),
    ("pom.xml", "mvn -B test"),
    ("gradlew", "./gradlew test"),
    ("build.gradle", "gradle test"),
    ("build.gradle.kts", "gradle test"),
];
const LOCK_FILES: [(&str, &str); 3] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun run")];
const PYTHON_FILES: [&str; 5] = ["pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini"];

/// Looks in the shell's directory, and then in those above it, up to the workspace root.
pub(super) async fn command(workspace: &Workspace, shell: &ShellState) -> Result<String, ToolError> {
    let (start, root) = (Path::new(&shell.directory), &workspace.description().root);
    let mut found = None;
    for path in start.ancestors().take_while(|path| *path == start || path.starts_with(root)) {
        found =
            Folder::open(workspace, path).await.project_command(shell).await.map(|command| (path, command));
        if found.is_some() {
            break;
        }
    }
    match found {
        Some((path, command)) if path == start => Ok(command),
        Some((path, command)) => Ok(format!("cd {} && {command}", quoted(&path.to_string_lossy()))),
        None => Folder::open(workspace, start).await.loose_python_command(shell).await.ok_or_else(|| {
            ToolError::new(format!(
                "No tests were found from {}: it has no test script in package.json, no `test` target in a \
                 Makefile, and no Cargo, Go, Maven, Gradle or Python project. Give `command`.",
                start.display()
            ))
        }),
    }
}

struct Folder<'a> {
    workspace: &'a Workspace,
    path: &'a Path,
    names: Vec<String>,
}

impl<'a> Folder<'a> {
    async fn open(workspace: &'a Workspace, path: &'a Path) -> Self {
        let listing =
            workspace.call(&ListDirectory { path: path.into(), max_entries: MOST_ENTRIES }, &[]).await;
        let entries = listing.into_iter().flat_map(|(listing, _)| listing.entries);
        Self { workspace, path, names: entries.map(|entry| entry.name).collect() }
    }

    fn has(&self, wanted: &str) -> bool {
        self.names.iter().any(|name| name == wanted)
    }

    fn has_python_tests(&self) -> bool {
        self.names
            .iter()
            .any(|name| name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py"))
    }

    async fn read(&self, name: &str) -> String {
        let read = self.workspace.read_file(self.path.join(name), MANIFEST_BYTES).await;
        read.map(|(_, bytes)| String::from_utf8_lossy(&bytes).into()).unwrap_or_default()
    }

    async fn project_command(&self, shell: &ShellState) -> Option<String> {
        let package: Value = serde_json::from_str(&self.read("package.json").await).unwrap_or_default();
        if package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified")) {
            let manager = LOCK_FILES.iter().find(|(file, _)| self.has(file)).map_or("npm", |(_, name)| name);
            // Some scripts would otherwise watch for changes, and never end.
            return Some(format!("CI=true {manager} test"));
        }
        if let Some((_, command)) = COMMANDS.iter().find(|(file, _)| self.has(file)) {
            return Some((*command).into());
        }
        if PYTHON_FILES.iter().any(|file| self.has(file)) {
            return Some(self.python_command(shell).await);
        }
        self.read("Makefile").await.lines().any(|line| line.starts_with("test:")).then(|| "make test".into())
    }

    /// For test files with no project around them.
    async fn loose_python_command(&self, shell: &ShellState) -> Option<String> {
        let has_tests = self.has_python_tests()
            || Folder::open(self.workspace, &self.path.join("tests")).await.has_python_tests();
        if has_tests { Some(self.python_command(shell).await) } else { None }
    }

    async fn python_command(&self, shell: &ShellState) -> String {
        let is_activated = shell.exports.get("VIRTUAL_ENV").is_some_and(Option::is_some);
        let environment = [".venv", "venv"].into_iter().find(|name| !is_activated && self.has(name));
        let python = environment.map_or("python3".into(), |name| format!("{name}/bin/python"));
        let command = format!(
            "cd {} && {python} -c 'import importlib.util as u; assert u.find_spec(\"pytest\")'",
            quoted(&self.path.to_string_lossy())
        );
        let probe = Exec { command, shell: shell.clone(), timeout_ms: Some(10_000), ..Exec::default() };
        if self.workspace.exec(&probe, &[]).await.is_ok_and(|output| output.exit_code == 0) {
            return format!("{python} -m pytest");
        }
        // Discovery does not enter a folder that is not a package.
        let tests = self.path.join("tests");
        let tests = Folder::open(self.workspace, &tests).await;
        let is_hidden = tests.has_python_tests() && !tests.has("__init__.py");
        format!("{python} -m unittest{}", if is_hidden { " discover -s tests" } else { "" })
    }
}
