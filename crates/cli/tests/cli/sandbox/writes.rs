//! Where writes land, and how the user allows more.

use std::os::unix::fs::symlink;

use ironhand_testkit::Answer;

use super::machine::{LOCAL, Machine, Setup, assert_lacks, assert_succeeded, create};
use crate::trial::assert_holds;

in_every_setup!(
    a_write_outside_needs_a_grant,
    the_home_lasts_for_its_project_and_the_temp_folder_is_private,
    the_workspace_can_be_anywhere,
    a_grant_to_read_neither_gives_nor_takes_writing,
    a_granted_folder_is_in_the_home_only_while_granted,
    a_planted_link_widens_nothing,
    the_host_runs_nothing_that_commands_can_write,
    a_missing_settings_folder_cannot_be_planted,
    settings_linked_into_the_workspace_are_not_left_open,
    kernel_settings_are_read_only,
);

fn a_write_outside_needs_a_grant(setup: Setup) {
    let mut machine = Machine::new(setup);
    let outside = machine.outside.clone();
    symlink(&outside, machine.trial.workspace.join("link")).unwrap();
    symlink(outside.join("d"), machine.trial.workspace.join("dangling")).unwrap();
    let script = [
        Answer::shell(format!("mkdir -p {0} && echo made > {0}/a", outside.display())),
        create(outside.join("b")),
        create("link/c"),
        create("dangling"),
        Answer::shell("echo made > link/e"),
    ];
    let made = || ["a", "b", "c", "d", "e"].map(|name| outside.join(name).exists());

    let denied = machine.play(&[], script.clone());
    assert_eq!(made(), [false; 5]);
    for told in [&denied.results[0], &denied.results[1], &denied.results[3], &denied.stderr] {
        assert_holds(told, "--set sandbox.write=PATH");
    }
    let granted = machine.play(&["--set", &format!("sandbox.write={}", outside.display())], script);
    assert_eq!(made(), [true; 5]);
    assert_lacks(&granted.stderr, "sandbox.write=PATH");
}

fn the_home_lasts_for_its_project_and_the_temp_folder_is_private(setup: Setup) {
    let mut machine = Machine::new(setup);
    let look = "ls ~/cached $TMPDIR/scrap 2>/dev/null | sed 's|.*/|has |'";
    let first = machine.shell(&[], &format!("touch ~/cached $TMPDIR/scrap; {look}"));
    assert_eq!(first, "has cached\nhas scrap\n[exit code 0]");
    assert!(!machine.home("cached").exists());
    assert_eq!(machine.shell(&[], look), "has cached\n[exit code 0]");
    assert_eq!(machine.shell(&["-C", "../outside"], look), "[exit code 0]");
}

fn the_workspace_can_be_anywhere(setup: Setup) {
    let elsewhere = if setup == Setup::Landlock { env!("CARGO_TARGET_TMPDIR") } else { "/srv" };
    for (parent, in_home) in [("/tmp", false), ("/var/tmp", true), (elsewhere, false), (elsewhere, true)] {
        let mut machine = Machine::under(setup, parent);
        if in_home {
            machine.trial.workspace = machine.home("my code/project");
        }
        machine.trial.write("../neighbour", "as it was");
        machine.trial.write("given", "given\n");
        let script = [Answer::shell("pwd > place; cat given; echo changed > ../neighbour"), create("edited")];
        assert_holds(&machine.play(&[], script).results[0], "given\n");
        assert_eq!(machine.trial.read("place").trim(), machine.trial.workspace.to_str().unwrap());
        assert_eq!(["edited", "../neighbour"].map(|name| machine.trial.read(name)), ["made\n", "as it was"]);
    }
}

fn a_grant_to_read_neither_gives_nor_takes_writing(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("../outside/notes", "the notes\n");
    machine.trial.write("src/file", "");
    let command = "cat ../outside/notes; echo changed > ../outside/notes; echo changed > src/file";
    assert_lacks(&machine.shell(&[], "cat ../outside/notes"), "the notes");

    let config = format!("[sandbox]\nread = {:?}", [&machine.outside, &machine.trial.workspace.join("src")]);
    machine.trial.write(machine.home(".config/ironhand/config.toml"), config);
    machine.trial.write("src/file", "");
    let result = machine.shell(&[], command);
    assert_holds(&result, "the notes");
    assert_holds(&result, "--set sandbox.write=PATH");
    assert_eq!(
        ["../outside/notes", "src/file"].map(|name| machine.trial.read(name)),
        ["the notes\n", "changed\n"]
    );

    machine.start(&["--set", "sandbox.read=notes"]).expect(2).says("must start with / or ~/");
    machine.start(&["--set", "sandbox.read=~/absent"]).expect(0).says("absent, which does not exist");
}

fn a_granted_folder_is_in_the_home_only_while_granted(setup: Setup) {
    let mut machine = Machine::new(setup);
    let packages = machine.home(".local/lib/python3.99/site-packages");
    machine.trial.write(packages.join("module.py"), "");
    let grant = ["--set", "sandbox.write=~/.local/lib"];
    let touch = |name| format!("mkdir -p ~/.local/lib && touch ~/.local/lib/{name}");

    assert_succeeded(&machine.shell(&[], "ls ~/.local/lib/python3.99/site-packages/*.pth"));
    assert_succeeded(&machine.shell(&grant, &touch("granted")));
    assert_succeeded(&machine.shell(&[], &touch("private")));
    let in_real_home = machine.on_host("cd ~/.local/lib; find . -type f | sort");
    assert_eq!(in_real_home, "./granted\n./python3.99/site-packages/module.py\n");
    machine.start(&grant).expect(0).says("an earlier command made it");
}

fn a_planted_link_widens_nothing(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write(machine.home("diary/page"), "dear diary");
    machine.trial.write(machine.home("tools/bin/tool"), "");
    machine.put_on_path(&machine.home("tools/bin"));
    let (diary, tools) = (machine.home("diary"), machine.home("tools"));
    let flags = ["--set", "sandbox.write=~/tools", "--set", "sandbox.read=~/tools/lib"];
    let (plant, read) = (
        format!("ln -s {} {}/lib", diary.display(), tools.display()),
        format!("cat {}/page", diary.display()),
    );

    assert_succeeded(&machine.shell(&flags, &plant));
    let next = machine.play(&flags, [Answer::shell(&read)]);
    assert_lacks(&next.results[0], "dear diary");
    assert_holds(&next.stderr, "a link that commands could redirect");
    assert_holds(&machine.shell(&["--set", "sandbox.read=~/diary"], &read), "dear diary");
}

fn the_host_runs_nothing_that_commands_can_write(setup: Setup) {
    let mut machine = Machine::new(setup);
    let (tools, mark) = (machine.home("tools"), machine.outside.join("ran"));
    machine.write_program(&tools.join("git"), &format!(": > {}", mark.display()));
    machine.put_on_path(&tools);
    machine.start(&["--set", "sandbox.write=~/tools"]).expect(0);
    assert!(!mark.exists());
    machine.start(&[]).expect(0);
    assert!(mark.exists());

    // A library that cannot be loaded stops whichever new executor looks for it there.
    machine.trial.set_env("LD_LIBRARY_PATH", machine.trial.workspace.display().to_string());
    let plant = "echo broken > libgcc_s.so.1; kill -9 $PPID; sleep 300";
    assert_succeeded(&machine.play(&[], [plant, "rm libgcc_s.so.1"].map(Answer::shell)).results[1]);
}

fn a_missing_settings_folder_cannot_be_planted(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write(machine.home(".config/other"), "");
    let config = machine.home(".config");
    machine.start(&["-C", config.to_str().unwrap()]).expect(2).says("holds Ironhand's own files");

    let plant = "touch ~/.config/free; mkdir -p ~/.config/ironhand; touch ~/.config/ironhand/config.toml";
    let run = machine.play(&["--set", "sandbox.write=~/.config"], [Answer::shell(plant)]);
    assert!(config.join("free").exists());
    if setup.is_bubblewrap() {
        assert!(!config.join("ironhand/config.toml").exists());
    } else {
        assert_holds(&run.stderr, "Landlock cannot hide it");
    }
}

fn kernel_settings_are_read_only(setup: Setup) {
    let mut machine = Machine::new(setup);
    // It opens a harmless one, and writes nothing.
    let open = ": >> /proc/sys/kernel/domainname";
    assert_holds(&machine.shell(&[], open), "[exit code 1]");
    if setup == Setup::Bubblewrap {
        assert_succeeded(&machine.shell(LOCAL, open));
    }
}

fn settings_linked_into_the_workspace_are_not_left_open(setup: Setup) {
    for (name, content) in [("config.toml", ""), ("mcp.json", "{}")] {
        let mut machine = Machine::new(setup);
        machine.trial.write("linked", content);
        machine.trial.write(machine.home(".config/ironhand/.keep"), "");
        symlink(machine.trial.workspace.join("linked"), machine.home(".config/ironhand").join(name)).unwrap();
        machine.start(&[]).expect(2).says("Ironhand's own files").says("linked");
    }
}
