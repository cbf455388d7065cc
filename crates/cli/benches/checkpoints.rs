//! What checkpoints add to a step that changes one file in a large tree, beside what git needs for the same.
//!
//! `cargo bench --bench checkpoints [-- FILES]`
#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

mod common;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ironhand_testkit::{Answer, Provider};

use self::common::{median, milliseconds};

const STEPS: usize = 21;
const FILES_IN_A_FOLDER: usize = 25;

fn main() {
    let files = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(50_000);
    let scratch = tempfile::tempdir().unwrap();
    let (home, tree) = (scratch.path().join("home"), scratch.path().join("tree"));
    for number in 0..files {
        let folder = number / FILES_IN_A_FOLDER;
        let folder = tree.join(format!("{}/{}", folder / 50, folder % 50));
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join(format!("{number}.rs")),
            format!("const VALUE: usize = {number};\n").repeat(70),
        )
        .unwrap();
    }
    fs::write(tree.join(".gitignore"), "/target\n*.log\n").unwrap();

    let git = |script: &str| {
        let started = Instant::now();
        let mut bash = Command::new("bash");
        assert!(
            bash.args(["-ec", script]).current_dir(&tree).stdout(Stdio::null()).status().unwrap().success()
        );
        milliseconds(started.elapsed())
    };
    let git_first = git("git init -q && git add -A && git write-tree");
    let with_git =
        median((0..STEPS).map(|step| git(&format!("echo {step} >> 0/0/0.rs; git add -A && git write-tree"))));

    let run = |is_on, delay| steps(&home, &tree, is_on, delay);
    let (first, again) = (run(true, Duration::ZERO), run(true, Duration::ZERO));
    let added = median(again[1..].iter().copied()) - median(run(false, Duration::ZERO)[1..].iter().copied());
    let [on, off] =
        [true, false].map(|is_on| median(run(is_on, Duration::from_secs(1))[1..].iter().copied()));

    println!("{files} files, medians of {STEPS} steps that each change one");
    println!(
        "added to a step, instant model: {added:.1} ms; git add -A && git write-tree: {with_git:.1} ms; ratio {:.2}",
        added / with_git
    );
    println!("added to a step, model that takes 1 s: {:.1} ms ({on:.1} against {off:.1})", on - off);
    println!(
        "first checkpoint: {:.0} ms, and {:.0} ms in the next conversation; git: {git_first:.0} ms",
        first[0], again[0]
    );
}

/// The milliseconds from each reply to the next request.
fn steps(home: &Path, tree: &Path, has_checkpoints: bool, delay: Duration) -> Vec<f64> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let provider = Provider::responding({
        let times = times.clone();
        move |request| {
            let (arrived, step) = (Instant::now(), request.model_turns());
            std::thread::sleep(delay);
            times.lock().unwrap().push((arrived, Instant::now()));
            if step <= STEPS {
                Answer::shell(format!("echo {step} >> 0/0/0.rs"))
            } else {
                Answer::say("Done.")
            }
        }
    });
    let setting = format!("checkpoints.enabled={has_checkpoints}");
    let output =
        common::ironhand(home, tree, &provider).args(["run", "Work.", "--set", &setting]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !said.contains("No checkpoint"), "{said}");
    times.lock().unwrap().windows(2).map(|pair| milliseconds(pair[1].0 - pair[0].1)).collect()
}
