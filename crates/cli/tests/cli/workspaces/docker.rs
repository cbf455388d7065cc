//! What is Docker's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use ironhand_testkit::{API_KEY, Answer};
use serde_json::{Value, json};

use super::servers::{Files, free_port};
use super::site::{BARE, DEBIAN, Place, Site, service};
use crate::trial::{BINARY, TASK, assert_holds, snapshot, wait, wait_until};

const UNTIL_GO: &str = "echo begun-$((1+1)); until [ -e go ]; do sleep 0.05; done";

impl Site {
    /// The names of the latest conversation's containers.
    fn containers(&self) -> String {
        self.containers_of(&self.id())
    }

    fn containers_of(&self, id: &str) -> String {
        self.tool(
            "docker",
            &[
                "ps",
                "--all",
                "--format",
                "{{.Names}}",
                "--filter",
                &format!("label=ironhand.conversation={id}"),
            ],
        )
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_image_needs_nothing_but_bash() {
    for (image, libc) in [(BARE, "getconf: command not found"), ("rig.test/old:1", "glibc 2.17")] {
        let create = json!({"command": "create", "path": "made", "file_text": "text"});
        let mut site = Site::new(
            Place::Docker,
            [Answer::shell("getconf GNU_LIBC_VERSION; pwd"), Answer::call("file_editor", create)],
        );
        site.unset("workspace")
            .unset("image.name")
            .run(&["--image", image])
            .expect(0)
            .says(&format!("docker sandbox, {image}"));
        assert_holds(&site.provider.results()[0], &format!("{libc}\n{}\n", site.workspace.display()));
        assert_eq!((site.read("made"), site.containers()), ("text".into(), String::new()));
    }
}

#[test]
#[ignore = "needs Docker and root"]
fn files_belong_to_the_user_who_can_still_use_apt() {
    // One id is huge, and the image has the other as `_apt`.
    for (user, name) in [(2_000_000_000, "ironhand"), (42, "_apt")] {
        let mut site = Site::running(Place::Docker, &[]);
        let served = site.home.with_file_name("served");
        site.write(
            served.join("tiny/DEBIAN/control"),
            "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: tiny\n",
        );
        site.write(
            served.join("tiny/DEBIAN/postinst"),
            "#!/bin/sh\necho \"configured as $(id -u)\" > /usr/share/tiny\n",
        );
        site.sh(&format!(
            "cd {}; chmod 755 tiny/DEBIAN/postinst; dpkg-deb -b tiny tiny.deb; cp tiny/DEBIAN/control Packages
             printf 'Filename: tiny.deb\\nSize: %s\\nSHA256: %s\\n' $(stat -c %s tiny.deb) $(sha256sum <tiny.deb | cut -c-64) >> Packages",
            served.display()
        ));
        let repository = Files::serve(served).address;
        let install = format!(
            "echo 'deb [trusted=yes] http://{repository} /' | sudo tee /etc/apt/sources.list; \
             apt-get update -qq && apt-get install -y -qq tiny; cat /usr/share/tiny"
        );
        let create = json!({"command": "create", "path": "by/editor", "file_text": "text"});
        site.provider = ironhand_testkit::Provider::start([
            Answer::shell(
                "touch by-shell; sudo -E mkdir -p by-root/deep; git init -q; git add .; git commit -qm a && id -un",
            ),
            Answer::call("file_editor", create),
            Answer::shell(install),
            Answer::shell(
                "cp -a /etc/skel copied; touch armed; chown 0:0 armed; chmod 4755 armed; echo id -u | sudo -s; sudo -Hu nobody id -un; bash -lc 'sudo id -u'; sudo -l",
            ),
        ]);
        let (url, scratch) = (site.provider.url(), site.scratch.path().to_owned());
        site.set_env("LLM_BASE_URL", url);
        site.set("sandbox.allow_hosts", repository);
        fs::set_permissions(&scratch, Permissions::from_mode(0o755)).unwrap();
        fs::copy(BINARY, scratch.join("ironhand")).unwrap();
        site.sh(&format!("chown -R {user}:{user} . ~"));

        let (mut command, sockets_group) =
            (site.program(scratch.join("ironhand")), service("docker/socket").metadata().unwrap().gid());
        wait(command.args(["run", TASK]).args(site.flags()).uid(user).gid(sockets_group).spawn().unwrap())
            .expect(0);
        let results = site.provider.results();
        assert_holds(&results[0], &format!("{name}\n[exit code 0]"));
        assert_holds(&results[2], "configured as 0\n[exit code 0]");
        assert_holds(&results[3], "0\nnobody\n0\nsudo: -l is not supported");
        assert_eq!(site.workspace.join("armed").metadata().unwrap().mode() & 0o7777, 0o755);
        let strangers = snapshot(&site.workspace)
            .into_keys()
            .filter(|path| site.workspace.join(path).metadata().unwrap().uid() != user);
        assert!(site.has("by-root/deep") && site.has("by/editor") && strangers.count() == 0);
    }
}

#[test]
#[ignore = "needs Docker"]
fn the_container_has_its_limits_and_mounts_and_no_port_or_secret() {
    let look = "grep CapEff /proc/self/status; ls /sys/class/net; cat /data/file .env; touch /data/new .git/hooks/x; type sudo";
    let mut site = Site::running(Place::Docker, &[UNTIL_GO, look]);
    site.write(site.home.join("data/file"), "mounted\n");
    site.commit_all();
    site.write(".env", format!("LLM_API_KEY={API_KEY}\n"));
    site.set_env("PASSED", "passed-secret-1");
    site.set("secrets", "PASSED")
        .set("docker.mounts", "~/data:/data:ro")
        .set("docker.runtime", "other")
        .set("docker.sudo", false);
    site.set("sandbox.max_memory_mb", 300).set("sandbox.max_cpus", 0.5).set("sandbox.max_processes", 100);
    let run = site.start(&["--network", "off"]).until("begun-2");
    let container = site.json("docker", &["inspect", &site.containers()])[0].take();
    site.write("go", "");
    run.finish().expect(0);

    let keys =
        ["Memory", "NanoCpus", "PidsLimit", "Runtime", "NetworkMode", "CapDrop", "SecurityOpt", "Privileged"];
    let expected =
        json!([300 << 20, 500_000_000, 356, "other", "none", ["ALL"], ["no-new-privileges"], false]);
    assert_eq!(keys.iter().map(|key| container["HostConfig"][key].clone()).collect::<Value>(), expected);
    assert!(
        container["NetworkSettings"]["Ports"] == json!({})
            && !container.to_string().contains("passed-secret")
    );
    let seen = &site.provider.results()[1];
    for part in [
        "CapEff:\t0000000000000000\nlo\nmounted\n# Ironhand hides",
        "'/data/new': Read-only",
        "hooks/x': Read-only",
        "sudo: not found",
    ] {
        assert_holds(seen, part);
    }
}

#[test]
#[ignore = "needs Docker"]
fn running_out_of_memory_or_processes_is_named() {
    let mut site = Site::running(
        Place::Docker,
        &[
            "python3 -c 'a = b\"x\" * 900_000_000'",
            "for i in $(seq 90); do sleep 300 & done; wait",
            "echo alive",
        ],
    );
    let results = site.set("sandbox.max_memory_mb", 200).set("sandbox.max_processes", 50).play();
    ["ran out of memory", "200 MiB", "exit code 137"].iter().for_each(|part| assert_holds(&results[0], part));
    assert_holds(&results[1], "sandbox.max_processes");
    assert_holds(&results[2], "alive\n[exit code 0]");
}

#[test]
#[ignore = "needs Docker"]
fn a_container_that_dies_is_started_again_and_one_that_is_removed_is_replaced() {
    let site = Site::running(
        Place::Docker,
        &[
            "touch /installed; echo first-$((1+1)); sleep 300",
            "ls /installed; echo second-$((1+1)); sleep 300",
            "ls /installed; echo alive > file",
        ],
    );
    let run = site.start(&[]).until("first-2");
    site.tool("docker", &["kill", &site.containers()]);
    let run = run.until("second-2");
    site.tool("docker", &["rm", "--force", &site.containers()]);
    run.finish().expect(0).says("The container has been replaced");
    let results = site.provider.results();
    assert_holds(&results[0], "the container stopped with exit code 137");
    ["/installed\nsecond-2", "The container has been replaced"]
        .iter()
        .for_each(|part| assert_holds(&results[1], part));
    assert_holds(&results[2], "No such file");
    assert_eq!((site.read("file"), site.containers()), ("alive\n".into(), String::new()));
}

#[test]
#[ignore = "needs Docker"]
fn a_crashed_runs_container_stops_and_is_reaped_and_a_live_ones_is_not() {
    let mut site = Site::running(Place::Docker, &[UNTIL_GO]);
    let (live, live_id) = (site.start(&[]).until("begun-2"), site.id());
    let _first_model = std::mem::replace(&mut site.provider, ironhand_testkit::Provider::start([]));
    site.script(&[UNTIL_GO]).start(&[]).until("begun-2").kill();
    let (left, crashed_id) = (site.containers(), site.id());
    wait_until("it to stop", || site.json("docker", &["inspect", &left])[0]["State"]["Running"] == false);

    site.script(&[]).play();
    assert!(site.containers_of(&crashed_id).is_empty() && !site.containers_of(&live_id).is_empty());
    site.write("go", "");
    live.finish().expect(0);
}

#[test]
#[ignore = "needs Docker"]
fn a_resume_keeps_what_the_flags_chose_and_not_what_a_file_has_since_lost() {
    let mut site = Site::running(Place::Docker, &[]);
    ["one", "two", "three"]
        .iter()
        .for_each(|name| site.write(site.home.join(name).join("file"), format!("{name}\n")));
    site.configure(&format!("image.name = '{BARE}'\ndocker.mounts = ['~/one:/one']"));
    site.set("docker.mounts", "~/two:/two").play();
    site.configure(&format!("image.name = '{BARE}'"));
    site.script(&["cat /*/file /made; type python3"]);
    site.resume(&[
        "Again.",
        "--set",
        "docker.mounts=~/three:/three",
        "--set",
        "image.setup=echo made > /made",
    ])
    .expect(0);
    let seen = site.provider.results().pop().unwrap();
    assert!(
        seen.contains("three\ntwo\nmade\npython3 is")
            && !seen.contains("one\n")
            && seen.contains("This is a new container"),
        "{seen}"
    );
    site.set("docker.mounts", "~:/home").run(&[]).expect(2).says("unprotected");
}

#[test]
#[ignore = "needs Docker"]
fn commands_get_the_images_preload_and_the_proxy_of_the_users_docker() {
    let mut site = Site::running(Place::Docker, &["echo $LD_PRELOAD $https_proxy; sudo id -u"]);
    site.write("Dockerfile", "FROM rig.test/old:1\nENV LD_PRELOAD=/lib64/libpthread.so.0");
    site.write(
        site.home.join(".docker/config.json"),
        r#"{"proxies": {"default": {"httpsProxy": "http://proxy.test:1"}}}"#,
    );
    let results = site.unset("image.name").set("image.dockerfile", "Dockerfile").play();
    assert_holds(&results[0], "/lib64/libpthread.so.0 http://proxy.test:1\n0\n");
}

#[test]
#[ignore = "needs Docker"]
fn plan_mode_makes_the_workspace_read_only() {
    let site = Site::running(Place::Docker, &["touch file; touch /tmp/scratch"]);
    site.run(&["--plan"]).expect(0);
    ["Read-only file system", "exit code 0"]
        .iter()
        .for_each(|part| assert_holds(&site.provider.results()[0], part));
    assert!(!site.has("file"));
}

#[test]
#[ignore = "needs Docker and sshd"]
fn an_engine_is_found_through_a_context_and_reached_over_tcp_and_ssh() {
    let mut site = Site::running(Place::Docker, &[]);
    let (socket, port, log) =
        (site.env.remove("DOCKER_HOST").unwrap(), free_port(), site.home.join("requests"));
    let mut relay = site.program("socat");
    relay
        .arg("-r")
        .arg(&log)
        .args([format!("TCP-LISTEN:{port},bind=127.0.0.1,fork"), socket.replace("unix://", "UNIX:")]);
    site.listener = Some(relay.spawn().unwrap());
    wait_until("the relay", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    site.tool("docker", &["context", "create", "far", "--docker", &format!("host=tcp://127.0.0.1:{port}")]);
    site.tool("docker", &["context", "use", "far"]);
    site.script(&["pwd > where"]).run(&[]).expect(0).says(&format!("copied to tcp://127.0.0.1:{port}"));
    assert_eq!(site.read("where"), "/workspace/work\n");
    let version = site.tool("docker", &["version", "--format", "{{.Server.APIVersion}}"]);
    assert_holds(
        &String::from_utf8_lossy(&fs::read(log).unwrap()),
        &format!("POST /v{version}/containers/create"),
    );

    // The user's `ssh` is one that knows the rig, and whose far end knows the engine.
    let wrapper = site.home.join("bin/ssh");
    site.write(
        &wrapper,
        format!(
            "#!/bin/bash\nexec /usr/bin/ssh -F {} \"${{@:1:$#-1}}\" \"DOCKER_HOST={socket} ${{!#}}\"",
            service("ssh/config").display()
        ),
    );
    fs::set_permissions(&wrapper, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", site.home.display(), site.env["PATH"]);
    site.set_env("PATH", path);
    site.set_env("DOCKER_HOST", "ssh://rig");
    site.script(&["echo ssh > where"]).set("image.name", BARE).run(&[]).expect(0).says("copied to ssh://rig");
    assert_eq!(site.read("where"), "ssh\n");
    site.set("docker.context", "none").run(&[]).expect(2).says("there is no Docker context `none`");
}

#[test]
#[ignore = "needs Docker"]
fn a_container_that_cannot_start_says_why_and_leaves_nothing() {
    let mut site = Site::running(Place::Docker, &[]);
    site.sh(&format!("mkdir -p ~/empty/bin; cp /bin/busybox ~/empty/bin/sh; tar -C ~/empty -c . | docker import - rig.test/no-bash:1
        mkdir ~/arm; cd ~/arm; docker save {BARE} | tar x; config=$(python3 -c 'import json; print(json.load(open(\"manifest.json\"))[0][\"Config\"])')
        sed -i s/amd64/arm64/ $config; sed -i s/bare/arm/ manifest.json; rm -f repositories; tar c . | docker load"));
    site.set("image.name", "rig.test/no-bash:1").run(&[]).expect(1).says("the image has no bash");
    assert_eq!(
        site.tool("docker", &["ps", "--all", "--quiet", "--filter", "ancestor=rig.test/no-bash:1"]),
        ""
    );
    site.set("image.name", "rig.test/arm:1")
        .run(&[])
        .expect(2)
        .says("name it in the setting executors.linux-aarch64");
    site.set("executors.linux-aarch64", "/bin/busybox").run(&[]).expect(1).says("applet not found");
    site.set("image.name", DEBIAN)
        .set("docker.runtime", "runsc")
        .run(&[])
        .expect(1)
        .says("`docker info` lists those");
}

#[test]
fn without_an_engine_nothing_runs() {
    let mut site = Site::running(Place::Native, &["touch ran"]);
    let socket = format!("unix://{}/none", site.home.display());
    site.set("workspace", "docker")
        .set("docker.host", &socket)
        .run(&[])
        .expect(1)
        .says(&format!("Docker cannot be reached at {socket}"));
    assert!(!site.has("ran"));
}
