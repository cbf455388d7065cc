//! The Helm chart on a real cluster, and the Compose file.

use std::process::Child;

use ironhand_testkit::API_KEY;
use ironhand_testkit::rigs::PostgresServer;
use serde_json::{Value, json};

use super::site::{DEBIAN, Place, Site, service};
use crate::server::rig;
use crate::trial::{BINARY, assert_holds, wait};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const IMAGE: &str = "rig.test/ironhand:1";
const NODE: &str = "10.77.0.1";

/// Leads one of the node's ports to a port here.
struct Door(Child);

impl Door {
    /// Also returns the address as pods have to write it.
    fn to(site: &Site, url: &str, port: u16) -> (Self, String) {
        let here = url.split(['/', '@']).find(|part| part.starts_with("127.0.0.1:")).unwrap();
        let listen = format!("UNIX-LISTEN:{},fork", service(&format!("kubernetes/door-{port}")).display());
        let door = site.program("socat").args([listen, format!("TCP:{here},nodelay")]).spawn().unwrap();
        (Self(door), url.replace(here, &format!("{NODE}:{port}")))
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The Dockerfile's own last stage, with the binary under test in place of one that it builds.
fn load_image(site: &Site) {
    let [engine, cluster] =
        ["docker/socket", "kubernetes/containerd.sock"].map(|it| service(it).display().to_string());
    site.sh(&format!(
        "export DOCKER_HOST=unix://{engine}; mkdir image; cd image; cp {ROOT}/Dockerfile .; strip -o ironhand {BINARY}
         sed -i '/ AS web$/,/^FROM runtime$/{{/^FROM runtime$/!d}}; s|--from=build /source/target/release/||' Dockerfile
         docker build --quiet --network none --build-arg BASE={DEBIAN} --build-arg PACKAGES= --tag {IMAGE} .
         docker save {IMAGE} | ctr --address {cluster} --namespace k8s.io images import -"
    ));
}

#[test]
#[ignore = "needs Kubernetes, Docker, PostgreSQL and Helm"]
fn the_chart_installs_and_a_task_runs_through_it() {
    let database = PostgresServer::start();
    let site = Site::running(Place::Kubernetes, &["echo $((6*7)) > answer; cat /etc/hostname; env"]);
    let ((_database, store), (_model, model)) =
        (Door::to(&site, &database.url, 7001), Door::to(&site, &site.provider.url(), 7002));
    load_image(&site);
    site.sh("mkdir -m 777 volume");
    let variables = json!({
        "IRONHAND_STORE_URL": format!("{store}?sslmode=disable"), "SESSION_API_KEY": "token-of-the-chart-0123",
        "LLM_MODEL": site.env["LLM_MODEL"], "LLM_API_KEY": API_KEY, "LLM_BASE_URL": model,
    });
    let volume = json!({"capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": site.workspace.join("volume")}});
    let object = |kind: &str, metadata: Value, rest: Value| {
        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        object.to_string()
    };
    site.write(
        "before.json",
        [
            object(
                "Namespace",
                json!({"name": "team", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}),
                json!({}),
            ),
            object("Secret", json!({"name": "keys", "namespace": "team"}), json!({"stringData": variables})),
            object("PersistentVolume", json!({"name": "team"}), json!({"spec": volume})),
        ]
        .concat(),
    );
    site.tool("kubectl", &["create", "-f", "before.json"]);
    let settings = json!({"image.pull": "never", "verify.command": "[ \"$(cat answer)\" = 42 ] && true"});
    site.write(
        "values.json",
        json!({"image": IMAGE, "secret": "keys", "sandboxes": {"image": DEBIAN}, "settings": settings})
            .to_string(),
    );
    let helm = |arguments: &[&str]| {
        wait(
            site.program(rig("IRONHAND_DEPLOY", "helm"))
                .args(arguments)
                .arg("--namespace=team")
                .spawn()
                .unwrap(),
        )
    };
    let (chart, kubectl) = (format!("{ROOT}/deploy/chart"), |arguments: &[&str]| {
        site.tool("kubectl", &[&["--namespace=team"], arguments].concat())
    });
    helm(&["install", "agents", &chart]).expect(1).says("set `image`");
    helm(&["install", "agents", &chart, "--values=values.json"]).expect(0);
    let rollout = site
        .program("kubectl")
        .args(["--namespace=team", "rollout", "status", "deployment/agents", "--timeout=180s"])
        .output()
        .unwrap();
    assert!(
        rollout.status.success(),
        "{}\n{}",
        kubectl(&["get", "events"]),
        kubectl(&["logs", "deployment/agents", "--all-containers", "--ignore-errors"])
    );

    let pods = kubectl(&["get", "pods", "--output=name"]);
    let [first, second] = pods.lines().collect::<Vec<_>>()[..] else { panic!("{pods}") };
    let through = |pod: &str, arguments: &[&str]| {
        kubectl(&[&["exec", pod, "--", "ironhand", "--server=http://localhost:8000"], arguments].concat())
    };
    through(first, &["run", "-C", "app", "Find the answer."]);
    assert_eq!(site.read("volume/projects/app/answer"), "42\n");
    let result = &site.provider.results()[0];
    assert!(result.starts_with("ironhand-") && !result.contains("IRONHAND_STORE"), "{result}");
    let id = serde_json::from_str::<Value>(&through(second, &["list", "--json"])).unwrap()["id"].take();
    assert_holds(&through(second, &["diff", id.as_str().unwrap()]), "+42");

    let may = |what: &str| {
        site.sh(&format!("kubectl auth can-i --as system:serviceaccount:team:agents {what} || true"))
    };
    let asked = [
        "create pods -n agents-sandboxes",
        "get secrets -n agents-sandboxes",
        "create pods -n team",
        "list pods -A",
    ];
    assert_eq!(asked.map(may), ["yes\n", "no\n", "no\n", "no\n"]);
    helm(&["uninstall", "agents"]).expect(0);
    assert_holds(&kubectl(&["get", "persistentvolumeclaims"]), "agents");
}

#[test]
#[ignore = "needs Compose and PostgreSQL"]
fn the_compose_file_is_valid_and_its_command_starts_a_server() {
    let (database, mut site) = (PostgresServer::start(), Site::new(Place::Docker, []));
    let config = |site: &Site| {
        let mut compose = site.program(rig("IRONHAND_DEPLOY", "docker-compose"));
        wait(
            compose
                .args(["--file", &format!("{ROOT}/deploy/compose.yaml"), "config", "--format=json"])
                .spawn()
                .unwrap(),
        )
    };
    config(&site).expect(1).says("required variable");
    let password = database.url.split([':', '@']).nth(2).unwrap();
    for (name, value) in [
        ("DATABASE_PASSWORD", password),
        ("SESSION_API_KEY", "token-of-the-compose-file"),
        ("DOCKER_GROUP", "1"),
        ("SANDBOX_IMAGE", DEBIAN),
    ] {
        site.set_env(name, value);
    }
    let server =
        serde_json::from_str::<Value>(&config(&site).expect(0).stdout).unwrap()["services"]["server"].take();
    let here = database.url.replace(&format!(":{password}"), "");
    for (name, value) in server["environment"].as_object().unwrap() {
        site.set_env(name, value.as_str().unwrap().replace("postgres://ironhand@database/ironhand", &here));
    }
    site.sh("mkdir projects");
    let command = server["command"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let flags: Vec<_> = command.filter(|it| !["serve", "--host=0.0.0.0"].contains(it)).collect();
    let served = crate::server::served::Served::start(&site, &flags);
    assert_eq!(served.get(&served.play(json!({})))["workspace"]["backend"], "docker");
}
