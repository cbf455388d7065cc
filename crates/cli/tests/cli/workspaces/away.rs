//! The backends whose executor is a daemon on another machine.

use std::fs;

use ironhand_testkit::Answer;
use serde_json::json;

use super::servers::Relay;
use super::site::{Place, Site, TOKEN, service};
use crate::trial::{TASK, assert_holds, wait_until};

super::in_places!([kubernetes, ssh, websocket] [
    a_killed_clients_command_is_collected_and_not_repeated,
    a_dropped_connection_goes_unnoticed,
]);
mod in_place {
    use super::a_directory_there_is_worked_on_in_place;

    crate::workspaces::in_places!([ssh, socket][a_directory_there_is_worked_on_in_place]);
}

/// Waits for the user to make a file, which reaches the copy when a run starts.
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done";

fn a_killed_clients_command_is_collected_and_not_repeated(place: Place) {
    let site = Site::new(
        place,
        [
            Answer::shell("greet() { echo hi; }"),
            Answer::shell(format!(
                "echo ran >> log; echo before-$((1+1)); {UNTIL_GO}; echo after-$((1+2)); (exit 5)"
            ))
            .and(Answer::shell("greet; cat log")),
        ],
    );
    site.start(&[]).until("before-2").kill();
    site.write("go", "");
    site.resume(&["--confirm", "never"]).expect(0);
    let results = site.provider.results();
    ["before-2\nafter-3\n[exit code 5]", "hi\nran\n[exit code 0]"]
        .iter()
        .for_each(|part| assert_holds(&results[1], part));
    assert_eq!(site.read("log"), "ran\n");
}

fn a_dropped_connection_goes_unnoticed(place: Place) {
    let cell = "import time\nfor n in range(60):\n    print(f'line {n}', flush=True)\n    time.sleep(0.05)\nkept = 42";
    let mut site = Site::new(place, [cell, "kept"].map(|code| Answer::call("python", json!({"code": code}))));
    let port_in = |text: &str, before: &str| -> u16 {
        text.split_once(before)
            .unwrap()
            .1
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    let relay = match place {
        Place::Kubernetes => {
            let config = fs::read_to_string(service("kubernetes/config")).unwrap();
            let (port, copy) = (port_in(&config, "127.0.0.1:"), site.home.join("kubeconfig"));
            let relay = Relay::to(port);
            fs::write(&copy, config.replace(&format!(":{port}"), &format!(":{}", relay.port))).unwrap();
            site.set("kubernetes.kubeconfig", copy.display());
            relay
        }
        Place::Ssh => {
            let port = port_in(&fs::read_to_string(service("ssh/config")).unwrap(), "Port ");
            let (relay, alias) = (Relay::to(port), format!("-oHostKeyAlias=[127.0.0.1]:{port}"));
            site.set(
                "ssh.arguments",
                json!(["-F", service("ssh/config"), "-p", relay.port.to_string(), alias]),
            );
            relay
        }
        _ => {
            let relay = Relay::to(port_in(site.setting("remote.url"), "127.0.0.1:"));
            site.set("remote.url", format!("ws://127.0.0.1:{}", relay.port));
            relay
        }
    };
    let run = site.start(&[]).until("line 1");
    assert!(relay.cut() > 0);
    run.finish().expect(0);
    assert!(relay.cut() > 0, "it never connected again");
    let results = site.provider.results();
    assert_holds(&results[0], &(0..60).map(|n| format!("line {n}")).collect::<Vec<_>>().join("\n"));
    assert_holds(&results[1], "42");
}

fn a_directory_there_is_worked_on_in_place(place: Place) {
    let mut site = Site::running(place, &["cat theirs; ls mine; echo changed > theirs"]);
    let (there, key) =
        (site.home.with_file_name("there"), format!("{}.directory", site.setting("workspace")));
    site.write("mine", "stays");
    site.set(&key, there.display()).run(&[]).expect(1).says("there cannot be used there");
    site.write(there.join("theirs"), "original\n");
    let results = site.play();
    ["original", "No such file"].iter().for_each(|part| assert_holds(&results[0], part));
    assert!(site.read(there.join("theirs")) == "changed\n" && !site.has("theirs"));

    site.ironhand(&["rewind", "last", "--step", "0"]).expect(0);
    assert!(
        site.read(there.join("theirs")) == "original\n"
            && site.read("mine") == "stays"
            && !site.has("theirs")
    );
    site.run(&["--attempts", "2"]).expect(2).says("directory elsewhere");
}

#[test]
fn a_command_that_ended_while_nobody_was_there_is_collected_through_a_new_listener() {
    let mut site = Site::running(
        Place::Socket,
        &["echo begun-$((1+1)); until [ -e ~/go ]; do sleep 0.05; done; echo result; touch ~/done"],
    );
    site.start(&[]).until("begun-2").kill();
    let mut listener = site.listener.take().unwrap();
    listener.kill().and_then(|()| listener.wait()).unwrap();
    site.write(site.far_home().join("go"), "");
    wait_until("the command to end", || site.far_home().join("done").exists());

    let url = site.setting("remote.url").to_owned();
    site.resume(&[]).expect(1).says("cannot be reached");
    site.listen(&url).resume(&["--confirm", "never"]).expect(0);
    assert_holds(&site.provider.results()[0], "begun-2\nresult\n[exit code 0]");
    let workspaces = site.far_home().join(".cache/ironhand-guest/workspaces");
    assert_eq!(fs::read_dir(workspaces).unwrap().count(), 0);
}

#[test]
fn a_command_whose_daemon_is_gone_too_is_lost_with_those_behind_it() {
    let waiting = "echo begun-$((1+1)); until [ -e ~/go ]; do sleep 0.05; done; kill -KILL $PPID";
    let site = Site::new(Place::Socket, [Answer::shell(waiting).and(Answer::shell("touch dependent"))]);
    site.start(&[]).until("begun-2").kill();
    site.write(site.far_home().join("go"), "");
    wait_until("the daemon to end", || site.processes().iter().all(|line| !line.contains("bash")));
    site.resume(&["--confirm", "never"]).expect(0);
    ["its result is lost", "Not run"].iter().for_each(|part| assert_holds(&site.provider.results()[0], part));
    assert!(!site.has("dependent"));
}

#[test]
fn a_listener_admits_only_its_token_and_keeps_it_from_commands() {
    let mut site = Site::running(
        Place::WebSocket,
        &[
            "echo token=${IRONHAND_EXECUTOR_TOKEN-none}",
            &format!("echo {} | rev", TOKEN.chars().rev().collect::<String>()),
        ],
    );
    site.set_env("IRONHAND_EXECUTOR_TOKEN", "another-token-0123456789");
    site.run(&[]).expect(1).says("does not accept the token");
    site.env.remove("IRONHAND_EXECUTOR_TOKEN");
    site.run(&[]).expect(2).says("needs its token");
    assert!(!site.far_home().exists());

    site.set_env("IRONHAND_EXECUTOR_TOKEN", TOKEN);
    let results = site.play();
    assert_holds(&results[0], "token=none");
    assert_holds(&results[1], "<secret:IRONHAND_EXECUTOR_TOKEN>");
}

#[test]
fn what_a_backend_cannot_honour_is_refused_by_name() {
    let site = Site::running(Place::Socket, &[]);
    for (flags, name) in [
        (&["--plan"][..], "--plan"),
        (&["--network", "off"], "--network off"),
        (&["--image", "any"], "--image"),
        (&["--set", "sandbox.allow_hosts=example.org"], "sandbox.allow_hosts"),
        (&["--set", "docker.runtime=runsc"], "docker.runtime"),
        (&["--set", "sandbox.max_cpus=1"], "sandbox.max_cpus"),
        (&["--set", "sandbox.write=/tmp"], "sandbox.write"),
    ] {
        let mut command = site.program(crate::trial::BINARY);
        let run = command.args(["run", TASK]).args(site.flags()).args(flags).spawn().unwrap();
        crate::trial::wait(run).expect(2).says(&format!("the `remote` workspace cannot honour `{name}`"));
    }
}

#[test]
fn an_imported_log_cannot_say_where_to_connect() {
    let site = Site::running(Place::Socket, &["true"]);
    site.play();
    site.write(site.home.join("export"), site.ironhand(&["export", "last"]).expect(0).stdout);
    site.ironhand(&["delete", "last"]).expect(0);
    site.ironhand(&["import", site.home.join("export").to_str().unwrap()]).expect(0);
    site.resume(&["Again."]).expect(0);
    assert_eq!(site.events_of("workspace_opened").last().unwrap()["backend"], "native");
}

#[test]
#[ignore = "needs sshd"]
fn ssh_says_why_it_cannot_connect() {
    let mut site = Site::running(Place::Ssh, &[]);
    site.set("ssh.arguments", json!(["-F", service("ssh/config"), "-l", "nobody-at-all"]));
    site.run(&[]).expect(1).says("rig cannot be reached").says("Permission denied");
    site.unset("ssh.host").run(&[]).expect(2).says("--set ssh.host=HOST");
}

#[test]
fn an_interrupt_ends_a_run_whose_sandbox_is_out_of_reach_and_a_resume_brings_the_rest() {
    let mut site = Site::running(
        Place::Socket,
        &["touch made; echo begun-$((1+1)); until [ -e go ]; do sleep 0.05; done"],
    );
    let (run, url) = (site.start(&[]).until("begun-2"), site.setting("remote.url").to_owned());
    let mut listener = site.listener.take().unwrap();
    listener.kill().and_then(|()| listener.wait()).unwrap();
    let run = run.until("(os error 111)");
    crate::trial::signal(&run.child, rustix::process::Signal::INT);
    run.finish().expect(130).says("The copy is left where it is");
    assert!(!site.has("made"));
    site.listen(&url).resume(&["--confirm", "never"]).expect(0);
    assert!(site.has("made"));
}

#[test]
fn a_daemon_that_no_host_can_reach_ends_with_its_commands() {
    let site = Site::running(Place::Socket, &["echo begun-$((1+1)); sleep 300"]);
    let is_sleeping = || site.processes().iter().any(|line| line.starts_with("sleep 300"));
    site.start(&[]).until("begun-2").kill();
    wait_until("the command", is_sleeping);
    fs::remove_dir_all(site.far_home().join(".cache")).unwrap();
    wait_until("its end", || !is_sleeping());
}
