//! What commands cannot read or connect to.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use ironhand_testkit::{API_KEY, Answer};

use super::machine::{LOCAL, Machine, Setup, assert_lacks, assert_succeeded, view};
use crate::trial::assert_holds;

in_every_setup!(
    credentials_and_ironhands_files_are_hidden,
    the_model_key_is_in_no_environment,
    an_env_file_with_the_key_is_hidden_or_warned_about,
    other_variables_need_a_grant,
    files_left_open_for_the_host_are_closed,
    the_hosts_sockets_are_out_of_reach,
    the_network_is_on_until_turned_off,
);

/// Output is masked, so commands look for the key themselves and say only whether they found it.
fn find_key_in(files: &str) -> String {
    let (start, end) = API_KEY.split_at(4);
    format!("if grep -qs '{start}''{end}' {files}; then echo found; else echo absent; fi")
}

fn credentials_and_ironhands_files_are_hidden(setup: Setup) {
    let mut machine = Machine::new(setup);
    let files = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".netrc",
        ".cargo/credentials.toml",
        ".config/gh/hosts.yml",
        ".config/ironhand/config.toml",
        ".local/share/ironhand/file",
        ".cache/ironhand/homes/other-project/file",
        ".npmrc",
        "notes",
    ];
    files.iter().for_each(|name| machine.trial.write(machine.home(name), "# token = made-up\n"));
    machine.trial.write(machine.home(".cargo/bin/tool"), "");
    machine.put_on_path(&machine.home(".cargo/bin"));
    let home = machine.trial.home.display().to_string();
    let read = format!("for f in {}; do grep -qs made-up {home}/$f && echo $f; done; true", files.join(" "));
    let script = [Answer::shell(read), view(machine.home(files[0]))];
    let mut readable = |flags: &[&str]| {
        let results = machine.play(flags, script.clone()).results;
        let names = files.into_iter().filter(|name| results[0].lines().any(|line| line == *name));
        (names.collect::<Vec<_>>(), results[1].contains("made-up"))
    };

    assert_eq!(readable(&[]), (vec![], false));
    assert_eq!(readable(&["--set", "sandbox.read=~"]), (vec![".npmrc", "notes"], false));
    assert_eq!(readable(&["--set", "sandbox.read=~/.ssh"]), (vec![files[0]], true));
    assert_eq!(readable(LOCAL), (files.into(), true));
}

fn the_model_key_is_in_no_environment(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.set_env("COPY", format!("Bearer {API_KEY}"));
    machine.launcher = ["sh", "-c", "echo $$ > host.pid; exec \"$@\"", "sh"].map(Into::into).into();
    // The shell and its ancestors up to the host, or up to the first process of a namespace.
    let look = format!(
        "p=$$; files=; while [ ${{p:-0}} != 0 ]; do files+=\" /proc/$p/environ\"; [ $p = $(<host.pid) ] && break; \
         p=$(sed -n 's/^PPid:\\s*//p' /proc/$p/status); done; {}",
        find_key_in("$files")
    );
    let run = machine.play(&["--set", "sandbox.env=COPY"], [Answer::shell(&look)]);
    assert_holds(&run.results[0], "absent");
    assert_holds(&run.stderr, "sandbox.env names COPY, which holds a model key");
    assert_holds(&machine.shell(LOCAL, &look), "found");
}

fn an_env_file_with_the_key_is_hidden_or_warned_about(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write(".env", format!("LLM_API_KEY={API_KEY}\n"));
    machine.trial.write(".env.example", "PORT=8000\n");
    let look =
        format!("cat .env.example; ln .env linked; mv .env moved; {}", find_key_in(".env linked moved"));
    let run = machine.play(&[], [Answer::shell(look)]);
    assert_holds(&run.results[0], "PORT=8000");
    assert_holds(&run.results[0], if setup.is_bubblewrap() { "absent" } else { "found" });
    let warning = ".env holds credentials, and Landlock cannot hide it";
    assert_eq!(run.stderr.contains(warning), !setup.is_bubblewrap(), "{}", run.stderr);
}

fn other_variables_need_a_grant(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.set_env("DEPLOY_TOKEN", "made-up");
    machine.trial.set_env("PIP_INDEX_URL", "http://me:pw@127.0.0.1/");
    machine.trial.set_env("TZ", "UTC");
    let show = "echo \"$TZ,$DEPLOY_TOKEN,$PIP_INDEX_URL.\"";
    let run = machine.play(&[], [Answer::shell(show)]);
    assert_holds(&run.results[0], "UTC,,.");
    assert_holds(&run.stderr, "`--set sandbox.env=PIP_INDEX_URL` passes it on");
    let grants = ["--set", "sandbox.env=DEPLOY_TOKEN", "--set", "sandbox.env=PIP_INDEX_URL"];
    assert_holds(&machine.shell(&grants, show), "UTC,made-up,http://me:pw@127.0.0.1/.");
}

fn files_left_open_for_the_host_are_closed(setup: Setup) {
    let mut machine = Machine::new(setup);
    let launch = "exec 7>../outside/log; echo launcher >&7; exec \"$@\"";
    machine.launcher = ["sh", "-c", launch, "sh"].map(Into::into).into();
    assert_holds(&machine.shell(&[], "echo command >&7"), "Bad file descriptor");
    assert_eq!(machine.trial.read("../outside/log"), "launcher\n");
}

fn the_hosts_sockets_are_out_of_reach(setup: Setup) {
    let mut machine = Machine::new(setup);
    let path = machine.outside.join("socket");
    let name = path.to_str().unwrap();
    let _named = UnixListener::bind(&path).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let script = ["", "\\0"].map(|prefix| {
        Answer::shell(format!(
            "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{prefix}{name}')\""
        ))
    });
    for flags in [&[][..], &["--network", "off"]] {
        machine
            .play(flags, script.clone())
            .results
            .iter()
            .for_each(|result| assert_holds(result, "Error: [Errno"));
    }
    machine.play(LOCAL, script).results.iter().for_each(|result| assert_succeeded(result));
}

fn the_network_is_on_until_turned_off(setup: Setup) {
    let mut machine = Machine::new(setup);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let connect = Answer::shell(format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()));

    let off = machine.play(&["--network", "off"], [connect.clone()]);
    assert_holds(&off.results[0], "[exit code 1]");
    assert_holds(&off.stderr, &format!("({} sandbox, network off)", setup.mechanism()));
    server.accept().unwrap_err();

    let on = machine.play(&[], [connect]);
    assert_succeeded(&on.results[0]);
    assert_holds(&on.stderr, &format!("({} sandbox, network on)", setup.mechanism()));
    assert_lacks(&on.stderr, "weaker");
    server.accept().unwrap();
}
