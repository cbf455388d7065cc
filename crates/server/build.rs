//! Builds the web app with npm, and lists its files for `src/app.rs`. Without it, the server says how to get it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// `off`, or a folder with an app that is built already.
const CHOICE: &str = "IRONHAND_WEB";
const SOURCES: [&str; 6] =
    ["package.json", "package-lock.json", "index.html", "vite.config.ts", "tsconfig.json", "src"];
const FIX: &str = "Install Node.js 20.19, or 22.12 or later, with npm, run `touch crates/server/build.rs`, and build again.";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed={CHOICE}");
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let built = match env::var_os(CHOICE).filter(|choice| !choice.is_empty()) {
        Some(choice) if choice == "off" => None,
        Some(folder) if Path::new(&folder).join("index.html").is_file() => {
            println!("cargo::rerun-if-changed={}", folder.display());
            Some(fs::canonicalize(folder)?)
        }
        Some(_) => {
            return Err(io::Error::other(format!(
                "{CHOICE} must be `off`, or the absolute path of web/dist"
            )));
        }
        None => build(&out.join("web")).inspect_err(warn).ok(),
    };
    let mut table = String::new();
    if let Some(folder) = &built {
        for file in fs::read_dir(folder.join("assets"))? {
            let path = file?.path();
            let _ =
                writeln!(table, "({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
        }
    }
    let page =
        built.map_or("None".into(), |folder| format!("Some(include_str!({:?}))", folder.join("index.html")));
    let code =
        format!("static PAGE: Option<&str> = {page};\nstatic ASSETS: &[(&str, &[u8])] = &[\n{table}];\n");
    fs::write(out.join("app.rs"), code)?;
    println!("cargo::rustc-env=IRONHAND_WEB_FIX={FIX}");
    Ok(())
}

/// It works in a copy, since a build must leave its sources alone.
fn build(work: &Path) -> io::Result<PathBuf> {
    let web = Path::new("../../web");
    let _ = fs::remove_dir_all(work.join("src"));
    fs::create_dir_all(work)?;
    for name in SOURCES {
        copy(&web.join(name), &work.join(name))?;
        println!("cargo::rerun-if-changed={}", web.join(name).display());
    }
    let (lockfile, installed) =
        (fs::read(work.join("package-lock.json"))?, work.join("node_modules/.installed"));
    if fs::read(&installed).ok().as_ref() != Some(&lockfile) {
        npm(work, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])?;
        fs::write(installed, lockfile)?;
    }
    npm(work, &["run", "build"]).map(|()| work.join("dist"))
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new("npm").args(arguments).current_dir(folder).output();
    let output = output.map_err(|error| io::Error::other(format!("npm cannot be run: {error}")))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let failed = || io::Error::other(format!("`npm {}` failed:\n{}", arguments.join(" "), said.trim()));
    output.status.success().then_some(()).ok_or_else(failed)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to)
            .map(drop)
            .map_err(|error| io::Error::other(format!("{}: {error}", from.display())));
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|it| copy(&it.path(), &to.join(it.file_name()))))
}

fn warn(error: &io::Error) {
    let text =
        format!("This build has no web app, because {error}\n{FIX} {CHOICE}=off builds without it, quietly.");
    text.lines().for_each(|line| println!("cargo::warning={line}"));
}
