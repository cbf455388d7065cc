//! Faults of every kind at random moments. `IRONHAND_SOAK` is how many.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use ironhand_testkit::{Answer, Provider};
use rustix::process::{Pid, Signal, kill_process};

use crate::crash::check_exactly_once;
use crate::trial::{BINARY, MODELS, Trial, signal, wait_until};

/// For each conversation.
const FAULTS: u64 = 20;
const AT_ONCE: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillAgent,
    KillAgentAsItRecovers,
    KillExecutor,
    CutStream,
    StallStream,
    FillDisk,
}

struct Soak {
    /// Before the trial, whose folder it is in.
    disk: Disk,
    trial: Trial,
    /// What the model does to its next reply.
    mishap: Arc<Mutex<Option<Fault>>>,
    steps: Arc<AtomicU64>,
    agent: Option<Child>,
    random: Rng,
}

struct Disk(PathBuf);

#[test]
#[ignore = "needs root, to mount a small disk"]
fn every_run_outlasts_faults_at_random_moments() {
    let wanted: u64 = std::env::var("IRONHAND_SOAK").map_or(FAULTS * AT_ONCE, |text| text.parse().unwrap());
    let (seeds, counts) = (AtomicU64::new(0), Mutex::new(BTreeMap::<Fault, u64>::new()));
    let work = || {
        while let seed = seeds.fetch_add(1, Ordering::Relaxed)
            && seed * FAULTS < wanted
        {
            Soak::new(seed)
                .go()
                .into_iter()
                .for_each(|fault| *counts.lock().unwrap().entry(fault).or_default() += 1);
        }
    };
    thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let counts = counts.into_inner().unwrap();
    println!("{counts:?}");
    assert!(counts.len() == 6 && counts.values().sum::<u64>() >= wanted);
}

impl Soak {
    fn new(seed: u64) -> Self {
        let (mishap, steps) = (Arc::new(Mutex::new(None)), Arc::new(AtomicU64::new(0)));
        let (next, counter) = (mishap.clone(), steps.clone());
        let mut trial = Trial::with_provider(Provider::responding(move |request| {
            if !request.offers_tools() || request.latest_text().contains("Stop now.") {
                return Answer::say("So far, so good.");
            }
            let step = counter.fetch_add(1, Ordering::Relaxed);
            let [first, second] =
                ["a", "b"].map(|word| Answer::shell(format!("echo {step}{word} >> ran; sleep 0.01")));
            match (next.lock().unwrap().take(), first.and(second)) {
                (Some(Fault::CutStream), answer) => answer.broken(),
                (Some(_), answer) => answer.stalled(),
                (None, answer) => answer,
            }
        }));
        let disk = Disk::at(trial.scratch.path().join("disk"));
        trial.set_env("IRONHAND_HOME", disk.0.display());
        trial.write(disk.0.join("config.toml"), "max_steps = 100000\nllm.idle_timeout = 1");
        trial.run(&["--max-steps", "1"]).expect(3);
        Self { disk, trial, mishap, steps, agent: None, random: Rng::with_seed(seed) }
    }

    fn go(mut self) -> Vec<Fault> {
        use Fault::*;
        let kinds = [KillAgent, KillAgentAsItRecovers, KillExecutor, CutStream, StallStream, FillDisk];
        let faults: Vec<_> = (0..FAULTS).map(|_| self.random.choice(kinds).unwrap()).collect();
        for &fault in &faults {
            self.await_progress();
            self.dawdle(30);
            self.inflict(fault);
        }
        self.await_progress();
        self.kill_agent();
        self.trial.resume(&["Stop now."]).expect(0);
        wait_until("every process to end", || self.trial.processes().is_empty());
        let printed =
            String::from_utf8_lossy(&fs::read(self.trial.home.join("events")).unwrap()).into_owned();
        let acknowledged: Vec<_> =
            printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        assert!(acknowledged.len() as u64 > FAULTS);
        check_exactly_once(&self.trial, &acknowledged);
        faults
    }

    fn inflict(&mut self, fault: Fault) {
        match fault {
            Fault::KillAgent => self.kill_agent(),
            Fault::KillAgentAsItRecovers => {
                self.kill_agent();
                self.start_agent();
                self.dawdle(200);
                self.kill_agent();
            }
            Fault::KillExecutor => {
                let is_executor = |id: &i32| {
                    fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.ends_with(b"\0executor\0"))
                };
                let mut all = descendants(self.agent.as_ref().unwrap().id() as i32);
                all.retain(is_executor);
                let _ = kill_process(Pid::from_raw(self.random.choice(all).unwrap()).unwrap(), Signal::KILL);
            }
            Fault::CutStream | Fault::StallStream => {
                *self.mishap.lock().unwrap() = Some(fault);
                wait_until("the reply that fails", || self.mishap.lock().unwrap().is_none());
            }
            Fault::FillDisk => {
                let filler = self.disk.0.join("filler");
                let full =
                    std::io::copy(&mut std::io::repeat(1), &mut File::create(&filler).unwrap()).unwrap_err();
                assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
                self.dawdle(300);
                fs::remove_file(filler).unwrap();
                // Only a full disk may end a run.
                let before = self.steps.load(Ordering::Relaxed);
                wait_until("the run to end or go on", || {
                    self.has_ended() || self.steps.load(Ordering::Relaxed) > before + 3
                });
                if self.has_ended() {
                    assert_eq!(
                        self.agent.take().unwrap().wait().unwrap().code(),
                        Some(1),
                        "{}",
                        self.errors()
                    );
                }
            }
        }
    }

    /// Until three more commands have run, in a run that is resumed if need be.
    fn await_progress(&mut self) {
        if self.agent.is_none() {
            self.start_agent();
        }
        let before = self.trial.read("ran").lines().count();
        wait_until("the run to go on", || {
            assert!(!self.has_ended(), "{}", self.errors());
            self.trial.read("ran").lines().count() > before + 2
        });
    }

    fn start_agent(&mut self) {
        wait_until("every process to end", || self.trial.processes().is_empty());
        let [events, errors] = ["events", "errors"]
            .map(|name| File::options().create(true).append(true).open(self.trial.home.join(name)).unwrap());
        // A kill may have left half a line.
        std::io::Write::write_all(&mut &events, b"\n").unwrap();
        let mut command = self.trial.program(BINARY);
        command.args(["run", "--resume", "last", "--json", "--model", self.random.choice(MODELS).unwrap()]);
        self.agent = Some(command.stdout(events).stderr(errors).spawn().unwrap());
    }

    fn kill_agent(&mut self) {
        let mut agent = self.agent.take().unwrap();
        signal(&agent, Signal::KILL);
        assert_eq!(agent.wait().unwrap().code(), None, "{}", self.errors());
    }

    fn has_ended(&mut self) -> bool {
        self.agent.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    fn dawdle(&mut self, most_ms: u64) {
        sleep(Duration::from_micros(self.random.u64(..most_ms * 1000)));
    }

    fn errors(&self) -> String {
        let events = self.trial.read(self.trial.home.join("events"));
        format!(
            "{}{}",
            self.trial.read(self.trial.home.join("errors")),
            events.lines().last().unwrap_or_default()
        )
    }
}

impl Drop for Soak {
    fn drop(&mut self) {
        self.agent.iter_mut().for_each(|agent| drop((agent.kill(), agent.wait())));
    }
}

impl Disk {
    fn at(folder: PathBuf) -> Self {
        fs::create_dir(&folder).unwrap();
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=32m", "small"])
                .arg(&folder)
                .status()
                .unwrap()
                .success()
        );
        Self(folder)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn descendants(id: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let listed: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    listed
        .split_whitespace()
        .flat_map(|child| [vec![child.parse().unwrap()], descendants(child.parse().unwrap())].concat())
        .collect()
}
