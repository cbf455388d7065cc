//! What holds on every backend.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use ironhand_sdk::Sandbox;
use ironhand_testkit::Answer;
use rustix::process::Signal;
use serde_json::json;

use super::site::{Place, Site};
use crate::trial::{assert_holds, signal, snapshot};

super::in_places!([local, native, docker, docker_copy, kubernetes, ssh, socket, websocket] [
    the_shell_lasts_and_takes_input,
    the_editor_is_exact,
    python_shares_the_shells_place_and_keeps_its_variables,
    a_file_of_200_megabytes_goes_in_and_out,
    steps_are_recorded_and_rewound,
    an_interrupt_ends_the_command_and_the_run_resumes,
    a_lost_executor_is_replaced,
]);

fn the_shell_lasts_and_takes_input(place: Place) {
    let mut site = Site::new(
        place,
        [
            Answer::shell("mkdir sub; cd sub; export KEEP=41; greet() { echo \"hi $1\"; }; (exit 7)"),
            Answer::shell(
                "greet $(basename $PWD)-$((KEEP+1)); printf 'a\\tb\\n' >&2; echo key=${LLM_API_KEY-none} $PASSED",
            ),
            Answer::shell("read -r -p 'Name? ' name; echo \"got $name\" | tee name.txt"),
            Answer::call("terminal", json!({"command": "Ada", "is_input": true})),
            Answer::shell("seq 300000; echo last"),
        ],
    );
    site.set_env("PASSED", "passed-secret-1");
    let results = site.set("secrets", "PASSED").play();
    assert_holds(&results[0], "exit code 7");
    assert_holds(&results[1], "hi sub-42\na\tb\nkey=none <secret:PASSED>\n[exit code 0]");
    assert_holds(&results[2], "waiting for input");
    assert_holds(&results[4], "300000\nlast");
    assert_eq!(site.read("sub/name.txt"), "got Ada\n");
}

fn the_editor_is_exact(place: Place) {
    let edit =
        |path| json!({"command": "str_replace", "path": path, "old_str": "two", "new_str": "2\nand more"});
    let site = Site::new(
        place,
        [
            Answer::call("file_editor", edit("link")),
            Answer::call(
                "file_editor",
                json!({"command": "create", "path": "new/é.txt", "file_text": "a\tb\n"}),
            ),
            Answer::call("grep", json!({"pattern": "and more"})),
        ],
    );
    site.sh(r"printf 'caf\xe9\r\ntwo\r\n' > script; chmod 755 script; ln -s script link");
    assert_holds(&site.play()[2], "script");
    let script = site.workspace.join("script");
    assert_eq!(fs::read(&script).unwrap(), b"caf\xe9\r\n2\r\nand more\r\n");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(site.workspace.join("link").is_symlink() && site.read("new/é.txt") == "a\tb\n");
}

fn python_shares_the_shells_place_and_keeps_its_variables(place: Place) {
    let mut site = Site::new(
        place,
        [
            Answer::shell("mkdir sub; cd sub; export GREETING=hello"),
            Answer::call("python", json!({"code": "import os\nanswer = 6 * 7"})),
            Answer::call("python", json!({"code": "open('out', 'w').write(os.environ['GREETING'])\nanswer"})),
        ],
    );
    // A version manager's shim needs the real home.
    let path = format!("/usr/bin:{}", site.env["PATH"]);
    site.set_env("PATH", path);
    assert_holds(&site.play()[2], "42");
    assert_eq!(site.read("sub/out"), "hello");
}

fn a_file_of_200_megabytes_goes_in_and_out(place: Place) {
    const BLOCK: usize = 1_000_000;
    let site = Site::running(place, &[]);
    let (sent, back, mut block) = (site.home.join("sent"), site.home.join("back"), vec![0; BLOCK]);
    fastrand::Rng::with_seed(1).fill(&mut block);
    let mut file = File::create(&sent).unwrap();
    for number in 0..200 {
        block[0] = number;
        file.write_all(&block).unwrap();
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let sandbox = Sandbox::open(&site.config(), &site.workspace).await.unwrap();
        assert_eq!(sandbox.upload(&sent, "big").await.unwrap(), 200_000_000);
        let counted =
            sandbox.exec("wc -c <big; ls -A >&2; echo end >>big", Duration::from_secs(60)).await.unwrap();
        assert_eq!((&counted.stdout[..], &counted.stderr[..]), (&b"200000000\n"[..], &b"big\n"[..]));
        assert_eq!(sandbox.download("big", &back).await.unwrap(), 200_000_004);
        assert_eq!(sandbox.close().await, [""; 0]);
    });
    for copy in [back, site.workspace.join("big")] {
        let (mut file, mut found) = (File::open(copy).unwrap(), vec![0; BLOCK]);
        for number in 0..200 {
            block[0] = number;
            file.read_exact(&mut found).unwrap();
            assert!(found == block, "block {number} differs");
        }
        assert_eq!(std::io::read_to_string(file).unwrap(), "end\n");
    }
}

fn steps_are_recorded_and_rewound(place: Place) {
    let mut site = Site::running(
        place,
        &["echo one >> kept; mkdir -p a/b; echo x > a/b/c", "rm -r a gone; ln -s kept link; chmod +x kept"],
    );
    site.sh("echo start > kept; echo soon > gone");
    let start = snapshot(&site.workspace);
    site.play();
    let end = snapshot(&site.workspace);
    assert!(!site.has("a") && !site.has("gone") && site.read("link") == "start\none\n");
    assert_holds(&site.ironhand(&["diff", "last", "--step", "1"]).expect(0).stdout, "+one");

    site.ironhand(&["rewind", "last", "--step", "0"]).expect(0);
    assert_eq!(snapshot(&site.workspace), start);
    site.ironhand(&["rewind", "last", "--undo"]).expect(0);
    assert_eq!(snapshot(&site.workspace), end);

    // And while the sandbox is up.
    site.script(&["echo later > kept", "cat kept"]);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let builder = ironhand_sdk::Conversation::builder().config(site.config()).directory(&site.workspace);
        let conversation = builder.start().await.unwrap();
        conversation.send("Go.").await.unwrap();
        conversation.step().await.unwrap();
        assert_eq!(site.read("kept"), "later\n");
        conversation.rewind(ironhand_sdk::Rewind::to_step(0)).await.unwrap();
        assert_eq!(snapshot(&site.workspace), end);
        conversation.run().await.unwrap();
        conversation.close().await;
    });
    assert_holds(site.provider.results().last().unwrap(), "start\none\n");
}

fn an_interrupt_ends_the_command_and_the_run_resumes(place: Place) {
    let site =
        Site::running(place, &["echo ran >> log; echo begun-$((1+1)); sleep 300; echo on >> log", "cat log"]);
    let run = site.start(&[]).until("begun-2");
    signal(&run.child, Signal::INT);
    run.finish().expect(130);
    assert_eq!(site.read("log"), "ran\n");

    // Only `local` has to be asked for again.
    site.resume(if place == Place::Local {
        &["--workspace", "local", "--confirm", "never"]
    } else {
        &["--confirm", "never"]
    })
    .expect(0);
    let (results, opened) = (site.provider.results(), site.events_of("workspace_opened"));
    assert_holds(&results[0], "interrupted");
    assert_holds(&results[1], "ran\n[exit code 0]");
    assert_eq!(
        opened.iter().map(|it| it["backend"].as_str().unwrap()).collect::<Vec<_>>(),
        [site.setting("workspace"); 2]
    );
}

fn a_lost_executor_is_replaced(place: Place) {
    let site = Site::running(
        place,
        &[
            "mkdir sub; cd sub; export KEEP=41",
            "echo ran >> log; kill -KILL $PPID; sleep 300",
            "cat log; echo $((KEEP+1))",
        ],
    );
    let results = site.play();
    assert_holds(&results[1], "the sandbox ended under this command");
    assert_holds(&results[2], "This is a new shell");
    assert_holds(&results[2], "ran\n42\n[exit code 0]");
    assert_eq!(site.read("sub/log"), "ran\n");
}
