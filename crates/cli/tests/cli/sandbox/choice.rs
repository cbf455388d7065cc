//! Which sandbox is used, and when Ironhand refuses to go on.

use super::machine::{LOCAL, Machine, Setup, assert_lacks, assert_succeeded};

const AUTO: &[&str] = &["--set", "sandbox.mechanism=auto"];
const BROKEN: &str = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

/// Runs its arguments with a seccomp filter under which `landlock_create_ruleset` does not exist.
const WITHOUT_LANDLOCK: &str = "
import ctypes, errno, os, struct, sys
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN, FAIL, ALLOW = 0x20, 0x15, 6, 0x50000, 0x7fff0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2
steps = [(LOAD_NUMBER, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, 444), (RETURN, 0, 0, FAIL | errno.ENOSYS), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack('HP', len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
";

in_every_setup!(a_workspace_that_holds_the_home_is_refused);

fn a_workspace_that_holds_the_home_is_refused(setup: Setup) {
    let mut machine = Machine::new(setup);
    for folder in ["../home", ".."] {
        machine.start(&["-C", folder]).expect(2).says("holds your whole home folder");
        assert!(machine.trial.provider.requests().is_empty());
    }
}

fn break_bubblewrap(machine: &mut Machine) {
    let folder = machine.outside.clone();
    machine.write_program(&folder.join("bwrap"), BROKEN);
    machine.put_on_path(&folder);
}

fn remove_landlock(machine: &mut Machine) {
    machine.launcher = ["python3", "-c", WITHOUT_LANDLOCK].map(Into::into).into();
}

#[test]
#[ignore = "needs root and bubblewrap"]
fn bubblewrap_is_the_first_choice_and_needs_no_landlock() {
    for setup in [Setup::Bubblewrap, Setup::BubblewrapUnprivileged] {
        let mut machine = Machine::new(setup);
        assert_lacks(&machine.start(AUTO).expect(0).says("(bubblewrap sandbox").stderr, "Landlock");
        remove_landlock(&mut machine);
        assert_succeeded(&machine.shell(AUTO, "touch file"));
    }
}

#[test]
fn landlock_stands_in_for_a_broken_or_missing_bubblewrap() {
    let mut machine = Machine::new(Setup::Landlock);
    break_bubblewrap(&mut machine);
    let ended = machine.start(AUTO).expect(0).says("(landlock sandbox");
    ended.says("Using Landlock, the weaker sandbox").says("setting up uid map");
    machine.start(&["--set", "sandbox.mechanism=bubblewrap"]).expect(1).says("bubblewrap cannot be used");

    machine.trial.set_env("PATH", machine.trial.home.display().to_string());
    machine.start(AUTO).expect(0).says("(landlock sandbox").says("`bwrap` is not installed");
}

#[test]
fn with_no_sandbox_nothing_runs_and_the_alternatives_are_named() {
    let mut machine = Machine::new(Setup::Landlock);
    break_bubblewrap(&mut machine);
    remove_landlock(&mut machine);
    let ended = machine.start(AUTO).expect(1).says("no sandbox works here");
    ended.says("Landlock: this kernel does not have it").says("Install bubblewrap").says("--workspace local");
    assert!(machine.trial.provider.requests().is_empty());
    assert_succeeded(&machine.shell(LOCAL, "true"));
}

#[test]
fn local_is_unconfined_and_says_so() {
    let mut machine = Machine::new(Setup::Landlock);
    machine.shell(LOCAL, "touch ../outside/file");
    assert!(machine.outside.join("file").exists());
    machine.start(LOCAL).expect(0).says("(no sandbox").says("commands run with all your rights");
    machine.start(&[LOCAL, &["--network", "off"]].concat()).expect(2).says("cannot honour `--network off`");
}
