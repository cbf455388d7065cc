//! Limits on commands, and that none outlives the host.

use std::fs;
use std::process::Child;

use ironhand_testkit::Answer;
use rustix::process::{Pid, Signal, kill_process};

use super::machine::{LOCAL, Machine, Setup, assert_lacks, assert_succeeded};
use crate::trial::{assert_holds, wait, wait_until};

/// Leaves a job, a daemon and a command running.
const SPRAWL: &str = "sleep 300 & (setsid sh -c 'touch started; exec sleep 300' &); sleep 300";

in_every_setup!(
    a_command_beyond_the_memory_limit_is_killed,
    commands_beyond_the_process_limit_are_killed,
    nothing_outlives_a_killed_host,
    a_killed_executor_is_replaced,
);

fn a_command_beyond_the_memory_limit_is_killed(setup: Setup) {
    let mut machine = Machine::new(setup);
    let fill = |seconds| {
        Answer::shell(format!("python3 -c 'import time; b = b\"x\" * (96 << 20); time.sleep({seconds})'"))
    };
    let reserve =
        Answer::shell("python3 -c 'import mmap, time; m = mmap.mmap(-1, 512 << 20); time.sleep(0.2)'");
    let run = machine.play(&["--set", "sandbox.max_memory_mb=64"], [fill(60.0), reserve]);
    assert_holds(&run.results[0], "[exit code 137]");
    for told in [&run.results[0], &run.stderr] {
        assert_holds(told, "commands may use 64 MiB in all (sandbox.max_memory_mb)");
    }
    assert_eq!(run.results[1], "[exit code 0]");
    assert_succeeded(&machine.play(&["--set", "sandbox.max_memory_mb=200"], [fill(0.2)]).results[0]);
}

fn commands_beyond_the_process_limit_are_killed(setup: Setup) {
    let mut machine = Machine::new(setup);
    let spawn =
        |count, seconds| Answer::shell(format!("(for i in {{1..{count}}}; do sleep {seconds} & done; wait)"));
    // A low memory limit makes the watchdog look often.
    let flags = ["--set", "sandbox.max_processes=20", "--set", "sandbox.max_memory_mb=400"];
    let run = machine.play(&flags, [spawn(150, 60.0), spawn(10, 0.2)]);
    for told in [&run.results[0], &run.stderr] {
        assert_holds(told, "over 20 processes and threads (sandbox.max_processes)");
    }
    assert_succeeded(&run.results[1]);
    assert_lacks(&run.results[1], "killed");
}

/// The descendants of a process, parents first.
fn descendants(parent: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().map(|id| id.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

fn is_alive(id: &i32) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Returns the host, and all that runs under it.
fn sprawl(machine: &mut Machine, flags: &[&str]) -> (Child, Vec<i32>) {
    let _ = fs::remove_file(machine.trial.workspace.join("started"));
    let script = ["export KEPT=kept", SPRAWL, "echo $KEPT"];
    let host = machine.spawn(flags, script.map(Answer::shell));
    wait_until("the daemon", || machine.trial.has("started"));
    let processes = descendants(host.id().cast_signed());
    assert!(processes.len() >= 5, "{processes:?}");
    (host, processes)
}

fn nothing_outlives_a_killed_host(setup: Setup) {
    let mut machine = Machine::new(setup);
    for flags in [&[], LOCAL] {
        let (mut host, processes) = sprawl(&mut machine, flags);
        host.kill().unwrap();
        host.wait().unwrap();
        wait_until("every process to end", || !processes.iter().any(is_alive));
        wait_until("any later process to end", || machine.trial.processes().is_empty());
    }
}

fn a_killed_executor_is_replaced(setup: Setup) {
    let mut machine = Machine::new(setup);
    // Bubblewrap and its first process, or else the supervisor, stand above the executor.
    for depth in 0..if setup.is_bubblewrap() { 3 } else { 2 } {
        let (host, processes) = sprawl(&mut machine, &[]);
        kill_process(Pid::from_raw(processes[depth]).unwrap(), Signal::KILL).unwrap();
        wait_until("the old processes to end", || !processes.iter().any(is_alive));
        wait(host).expect(0);
        let results = machine.trial.provider.results();
        assert_holds(&results[1], "the sandbox ended under this command");
        assert_holds(&results[2], "kept\n[exit code 0]");
    }
}
