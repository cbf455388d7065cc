//! What the Docker backend takes to get ready and to run a command, beside the `docker` program.
//!
//! `cargo bench --bench docker -- IMAGE`, with an image that the engine in `DOCKER_HOST`, or the usual one, has.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a benchmark fails")]

mod common;

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ironhand_testkit::{Answer, Provider};

use self::common::{median, milliseconds};

const ROUNDS: usize = 9;
const STEPS: usize = 21;

fn main() {
    let image = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).expect("name an image");
    let (scratch, name) =
        (tempfile::tempdir().unwrap(), format!("ironhand-benchmark-{}", std::process::id()));
    let (home, project) = (scratch.path().join("home"), scratch.path().join("project"));
    std::fs::create_dir(&project).unwrap();

    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| {
            let run = docker(&["run", "--pull", "never", "--name", &name, &image, "true"]);
            docker(&["rm", &name]);
            docker(&["run", "--detach", "--interactive", "--name", &name, &image, "bash"]);
            let exec = median((0..STEPS).map(|_| docker(&["exec", &name, "true"])));
            docker(&["rm", "--force", &name]);
            let (ready, step) = ironhand(&home, &project, &image);
            [ready, run, step, exec]
        })
        .collect();
    let [ready, run, step, exec] =
        [0, 1, 2, 3].map(|figure| median(rounds.iter().map(|round| round[figure])));
    println!("{image}, medians of {ROUNDS} rounds");
    println!(
        "start to the first command's result: {ready:.0} ms; docker run: {run:.0} ms; ratio {:.2}",
        ready / run
    );
    println!("a step that runs a command: {step:.1} ms; docker exec: {exec:.1} ms; ratio {:.3}", step / exec);
}

/// The milliseconds that it took.
fn docker(arguments: &[&str]) -> f64 {
    let started = Instant::now();
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    milliseconds(started.elapsed())
}

/// The milliseconds until the model has the first command's result, and from each later request to the next.
fn ironhand(home: &Path, project: &Path, image: &str) -> (f64, f64) {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let provider = Provider::responding({
        let arrivals = arrivals.clone();
        move |request| {
            arrivals.lock().unwrap().push(Instant::now());
            if request.model_turns() <= STEPS {
                Answer::shell(format!("echo {}", request.model_turns()))
            } else {
                Answer::say("Done.")
            }
        }
    });
    let started = Instant::now();
    let output = common::ironhand(home, project, &provider)
        .args(["run", "Work."])
        .args(["--workspace", "docker", "--image", image])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(provider.results().iter().all(|result| result.ends_with("[exit code 0]")));
    let arrivals = arrivals.lock().unwrap();
    (
        milliseconds(arrivals[1] - started),
        median(arrivals[1..].windows(2).map(|pair| milliseconds(pair[1] - pair[0]))),
    )
}
