//! Pulling and building images.

use ironhand_testkit::API_KEY;
use serde_json::json;

use super::site::{BARE, DEBIAN, Place, Site};
use crate::trial::{Ended, assert_holds, wait};

impl Site {
    fn image(&self) -> Ended {
        wait(self.command(&["image"]).spawn().unwrap())
    }

    /// Makes an image differ from those of other tests and runs.
    fn mark(&self) -> String {
        self.scratch.path().file_name().unwrap().to_str().unwrap().trim_start_matches('.').to_lowercase()
    }
}

#[test]
#[ignore = "needs Docker and its registry"]
fn a_missing_image_is_pulled_with_progress() {
    let mut site = Site::running(Place::Docker, &["wc -c < /noise"]);
    let name = format!("127.0.0.1:5000/{}", site.mark());
    site.sh(&format!("cd ~; head -c 9000000 /dev/urandom > noise; printf 'FROM {BARE}\\nCOPY noise /' > Dockerfile
        tar c Dockerfile noise | DOCKER_BUILDKIT=0 docker build -q -t {name} -; docker push -q {name}; docker rmi {name}"));
    site.set("image.name", &name).set("image.pull", "never").run(&[]).expect(2).says("may not pull it");
    site.unset("image.pull").run(&[]).expect(0).says(&format!("Pulling {name}: ")).says(" of 9.0 MB");
    assert_holds(&site.provider.results()[0], "9000000");
    assert!(!site.image().expect(0).stderr.contains("Pulling"));
    site.set("image.name", format!("{name}:none"))
        .run(&[])
        .expect(1)
        .says("cannot be pulled")
        .says("manifest unknown");
}

#[test]
#[ignore = "needs Docker"]
fn a_specification_is_built_once() {
    let mut site = Site::running(Place::Docker, &["cat /made /usr/share/tiny"]);
    let base = format!("rig.test/{}:1", site.mark());
    // Its apt has a repository of its own, since a build here has no network.
    site.write(
        site.home.join("tiny/DEBIAN/control"),
        "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: tiny\n",
    );
    site.write(site.home.join("tiny/usr/share/tiny"), "from the package\n");
    site.sh(&format!("cd ~; dpkg-deb -b tiny tiny.deb; cp tiny/DEBIAN/control Packages; printf 'Filename: tiny.deb\\nSize: %s\\nSHA256: %s\\n' $(stat -c %s tiny.deb) $(sha256sum <tiny.deb | cut -c-64) >> Packages
        echo 'deb [trusted=yes] file:/repository /' > sources.list
        printf 'FROM {DEBIAN}\\nCOPY Packages tiny.deb /repository/\\nCOPY sources.list /etc/apt/\\nUSER nobody' > Dockerfile
        tar c Dockerfile Packages tiny.deb sources.list | DOCKER_BUILDKIT=0 docker build -q -t {base} -"));
    site.set("image.name", base)
        .set("image.packages", "tiny")
        .set("image.setup", json!(["echo \"one\ntwo\" > /made"]));
    site.run(&[]).expect(0).says("Building ironhand-sandbox:");
    assert_holds(&site.provider.results()[0], "one\ntwo\nfrom the package\n");

    let again = site.image().expect(0);
    assert!(again.stdout.starts_with("ironhand-sandbox:") && again.stderr.is_empty(), "{again:?}");
    site.set("image.setup", "echo the cause; exit 3")
        .image()
        .expect(1)
        .says("could not be built")
        .says("\n  the cause");
}

#[test]
#[ignore = "needs Docker"]
fn a_dockerfile_is_built_again_only_for_what_it_copies_and_never_on_resume() {
    let mut site =
        Site::running(Place::Docker, &["ls -A /copied; cat /copied/list; echo 'RUN false' >> Dockerfile"]);
    site.write("Dockerfile", format!("FROM {BARE}\nCOPY list .env* /copied/\n"));
    site.write(".env", format!("LLM_API_KEY={API_KEY}\n"));
    site.write("list", site.mark());
    let first = site.unset("image.name").set("image.dockerfile", "Dockerfile").image().expect(0).stdout;
    assert_eq!(site.image().expect(0).stdout, first);
    site.write("list", site.mark() + " and more\n");
    assert_ne!(site.image().expect(0).stdout, first);

    assert_holds(&site.play()[0], &format!("list\n{} and more\n", site.mark()));
    assert!(!site.provider.results()[0].contains(".env"));
    site.script(&["true"]).resume(&["Again."]).expect(0).says("docker sandbox, ironhand-sandbox:");
    site.image().expect(1).says("RUN false");
}

#[test]
#[ignore = "needs Docker"]
fn a_projects_build_has_the_network_only_if_the_sandbox_does_or_the_user_asks() {
    let mut site = Site::running(Place::Docker, &["cat /platform; ls /copied"]);
    let steps = "ARG TARGETOS\nRUN ls /sys/class/net/eth0 && echo $TARGETOS > /platform\nCOPY . /copied";
    site.write("Dockerfile", format!("FROM {BARE}\nENV MARK={}\n{steps}", site.mark()));
    site.write("Dockerfile.dockerignore", "Dockerfile*\nprivate");
    ["private", "public"].iter().for_each(|name| site.write(name, ""));
    site.unset("image.name").set("image.dockerfile", "Dockerfile").set("sandbox.network", false);
    site.run(&[]).expect(1).says("`ironhand image` builds it with the network");
    site.image().expect(0);
    assert_holds(&site.play()[0], "linux\npublic\n");

    site.write("Dockerfile", format!("FROM {BARE}\nRUN --mount=type=cache,target=/cache true"));
    site.image().expect(1).says("pass `--image NAME`");
    site.write("Dockerfile", "FROM 127.0.0.1:5000/none");
    site.set("image.pull", "never").image().expect(2).says("may not pull it");
}

#[test]
#[ignore = "needs Docker"]
fn a_devcontainer_gives_its_image_or_its_build() {
    let mut site = Site::running(Place::Docker, &["cat /word /file"]);
    let file = ".devcontainer/devcontainer.json";
    site.unset("image.name").set("image.devcontainer", file);
    site.write(file, format!("// The image.\n{{\"image\": \"{BARE}\", \"features\": {{}},}}"));
    assert_eq!(site.image().expect(0).says("these are not applied: features").stdout.trim(), BARE);

    site.write("file", site.mark());
    site.write(
        ".devcontainer/Dockerfile",
        format!("FROM {BARE} AS dev\nARG WORD\nCOPY file /\nRUN echo $WORD > /word\nFROM dev\nRUN false"),
    );
    let build = json!({"dockerfile": "Dockerfile", "context": "..", "target": "dev", "args": {"WORD": "given", "KEY": "${localEnv:LLM_API_KEY}"}});
    site.write(file, json!({"build": build}).to_string());
    site.run(&[]).expect(0).says("not applied: build.args.KEY");
    assert_holds(&site.provider.results()[0], &format!("given\n{}", site.mark()));

    site.write(file, r#"{"build": {"dockerfile": "Dockerfile", "context": "../../home"}}"#);
    site.image().expect(2).says("where a build may not read");
    site.write(file, r#"{"dockerComposeFile": "compose.yaml"}"#);
    site.image().expect(2).says("Compose files are not supported");
}
