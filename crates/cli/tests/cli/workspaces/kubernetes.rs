//! What is Kubernetes' own.

use serde_json::{Value, json};

use super::site::{BARE, DEBIAN, Place, Site, service};
use crate::trial::{BINARY, TASK, assert_holds, wait, wait_until};

impl Site {
    /// Gives it a namespace of its own, in which `manifest` is applied.
    fn with_namespace(mut self, manifest: &str) -> Self {
        let name =
            self.scratch.path().file_name().unwrap().to_str().unwrap().trim_start_matches('.').to_lowercase();
        self.tool("kubectl", &["create", "namespace", &name]);
        self.set("kubernetes.namespace", &name);
        wait_until("its account", || self.objects("serviceaccounts").len() == 1);
        self.write(self.home.join("manifest"), manifest.replace("NAME", &name));
        (!manifest.is_empty())
            .then(|| self.kubectl(&["apply", "--filename", self.home.join("manifest").to_str().unwrap()]));
        self
    }

    fn kubectl(&self, arguments: &[&str]) -> String {
        self.tool("kubectl", &[&["--namespace", self.setting("kubernetes.namespace")], arguments].concat())
    }

    fn objects(&self, kind: &str) -> Vec<Value> {
        let list: Value = serde_json::from_str(&self.kubectl(&["get", kind, "--output", "json"])).unwrap();
        list["items"].as_array().unwrap().clone()
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_pod_is_as_asked_and_goes_with_its_policy() {
    let class = "apiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: NAME}\nhandler: runc";
    let look = "id -u; ls /var/run/secrets; touch made; echo begun-$((1+1)); until [ -e /tmp/go ]; do sleep 0.1; done";
    let mut site = Site::running(Place::Kubernetes, &[look]).with_namespace(class);
    let name = site.setting("kubernetes.namespace").to_owned();
    site.kubectl(&["label", "namespace", &name, "pod-security.kubernetes.io/enforce=restricted"]);
    site.set("image.name", BARE).set("sandbox.max_memory_mb", 400).set("sandbox.max_cpus", 1.5);
    for (key, value) in [
        ("requests.cpu", "10m"),
        ("runtime_class", &name),
        ("node_selector", "kubernetes.io/hostname=rig"),
        ("pull_secrets", "login"),
        ("deadline", "30m"),
    ] {
        site.set(&format!("kubernetes.{key}"), value);
    }
    site.run(&[]).expect(1).says("violates PodSecurity");

    let run = site.set("kubernetes.user", 1234).start(&["--network", "off"]).until("begun-2");
    let (pod, policy) = (site.objects("pods").remove(0), site.objects("networkpolicies").remove(0));
    site.kubectl(&["exec", pod["metadata"]["name"].as_str().unwrap(), "--", "touch", "/tmp/go"]);
    run.finish().expect(0).says("only if the cluster's network plugin enforces");
    ["1234\n", "No such file"].iter().for_each(|part| assert_holds(&site.provider.results()[0], part));
    assert!(site.has("made"));

    let keys = [
        "activeDeadlineSeconds",
        "automountServiceAccountToken",
        "runtimeClassName",
        "nodeSelector",
        "imagePullSecrets",
    ];
    let expected = json!([1800, false, name, {"kubernetes.io/hostname": "rig"}, [{"name": "login"}]]);
    assert_eq!(keys.iter().map(|key| pod["spec"][key].clone()).collect::<Value>(), expected);
    let resources =
        json!({"limits": {"cpu": "1500m", "memory": "400Mi"}, "requests": {"cpu": "10m", "memory": "400Mi"}});
    assert_eq!(pod["spec"]["containers"][0]["resources"], resources);
    let selector =
        json!({"matchLabels": {"ironhand/conversation": pod["metadata"]["labels"]["ironhand/conversation"]}});
    assert_eq!(policy["spec"], json!({"podSelector": selector, "policyTypes": ["Ingress", "Egress"]}));
    wait_until("both to go", || site.objects("pods,networkpolicies").is_empty());
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_cannot_start_says_why_and_is_removed() {
    let mut site = Site::running(Place::Kubernetes, &[]).with_namespace("");
    site.set("image.name", "rig.test/none:1").run(&[]).expect(1).says("cannot start: ErrImageNeverPull");
    site.set("image.name", DEBIAN)
        .set("kubernetes.start_timeout", 4)
        .set("kubernetes.node_selector", "disk=none");
    site.run(&[])
        .expect(1)
        .says("kubernetes.start_timeout")
        .says("didn't match Pod's node affinity/selector");
    site.unset("kubernetes.node_selector")
        .set("kubernetes.runtime_class", "none")
        .run(&[])
        .expect(1)
        .says("RuntimeClass \"none\" not found");
    site.set("image.packages", "git").run(&[]).expect(2).says("cannot honour `image.packages`");
    wait_until("every pod to go", || site.objects("pods").is_empty());
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_is_deleted_or_past_its_deadline_is_replaced() {
    let site = Site::running(
        Place::Kubernetes,
        &[
            "echo kept > file",
            "echo first-$((1+1)); sleep 300",
            "echo second-$((1+1)); sleep 300",
            "cat file",
        ],
    );
    let site = site.with_namespace("");
    let run = site.start(&[]).until("first-2");
    let name = format!("ironhand-{}", site.id());
    site.kubectl(&["delete", "pod", &name, "--wait=false"]);
    let run = run.until("second-2");
    site.kubectl(&["patch", "pod", &name, "--patch", r#"{"spec": {"activeDeadlineSeconds": 1}}"#]);
    run.finish().expect(0);
    let results = site.provider.results();
    assert_holds(&results[1], "and has been replaced");
    assert_holds(&results[2..].concat(), "and has been replaced");
    assert_holds(&results[3], "kept\n");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_claim_keeps_ignored_files_from_pod_to_pod_and_a_repository_is_cloned_onto_it() {
    let folder = tempfile::tempdir().unwrap();
    let both = "accessModes: [ReadWriteOnce], storageClassName: NAME";
    let manifest = format!(
        "apiVersion: v1\nkind: PersistentVolume\nmetadata: {{name: NAME}}\nspec: {{{both}, capacity: {{storage: 1Gi}}, hostPath: {{path: {}}}}}\n---\n\
         apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: work}}\nspec: {{{both}, resources: {{requests: {{storage: 1Gi}}}}}}",
        folder.path().display()
    );
    let mut site = Site::running(
        Place::Kubernetes,
        &["mkdir node_modules; echo cached > node_modules/a; echo two >> file"],
    )
    .with_namespace(&manifest);
    site.sh(&format!("cd {}; git init -q origin; cd origin; echo one > file; git add .; git -c user.name=a -c user.email=a@example.org commit -qm first", folder.path().display()));
    site.set("kubernetes.volume_claim", "work").set("sandbox.repository", "file:///workspace/origin").play();
    assert!(
        site.read("file") == "one\ntwo\n"
            && !site.has("node_modules")
            && site.sh("git status --short") == " M file\n"
    );
    wait_until("the pod to go", || site.objects("pods").is_empty());

    site.write("file", "edited meanwhile\n");
    site.script(&["cat node_modules/a file"]).resume(&["Again."]).expect(0);
    assert_holds(site.provider.results().last().unwrap(), "cached\nedited meanwhile\n");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_kept_pod_still_has_its_shell() {
    let mut site = Site::running(Place::Kubernetes, &["unexported=42"]).with_namespace("");
    site.set("sandbox.keep", true).play();
    site.script(&["echo is $unexported"]).resume(&["Again.", "--set", "sandbox.keep=false"]).expect(0);
    assert_holds(site.provider.results().last().unwrap(), "is 42");
    wait_until("the pod to go", || site.objects("pods").is_empty());
}

#[test]
#[ignore = "needs Kubernetes and root"]
fn a_pods_own_account_will_do_with_the_documented_role() {
    let docs =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/kubernetes.md")).unwrap();
    let role = docs.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let mut site = Site::running(Place::Kubernetes, &["echo in the cluster > file"]).with_namespace(role);
    let namespace = site.setting("kubernetes.namespace").to_owned();
    let (account, config) =
        (site.home.join("account"), site.json("kubectl", &["config", "view", "--output", "json"]));
    site.write(account.join("token"), site.kubectl(&["create", "token", "default"]));
    site.write(account.join("namespace"), &namespace);
    std::fs::copy(service("kubernetes/authority.crt"), account.join("ca.crt")).unwrap();

    // The files and variables that the kubelet gives a pod, in a mount namespace of the run's own.
    let as_in_a_pod = "mount -t tmpfs tmpfs /run; mkdir -p /run/secrets/kubernetes.io; cp -r ~/account /run/secrets/kubernetes.io/serviceaccount; exec \"$@\"";
    let port = config["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit(':').next().unwrap();
    let flags = site.unset("kubernetes.namespace").flags();
    site.set("kubernetes.namespace", &namespace);
    let run = || {
        let mut command = site.program("unshare");
        command
            .args(["--mount", "bash", "-ec", as_in_a_pod, "", BINARY, "run", TASK, "--network", "off"])
            .args(&flags);
        wait(
            command
                .env_remove("KUBECONFIG")
                .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
                .env("KUBERNETES_SERVICE_PORT", port)
                .spawn()
                .unwrap(),
        )
    };
    run().expect(1).says("is forbidden");
    site.kubectl(&[
        "create",
        "rolebinding",
        "ironhand",
        "--role",
        "ironhand",
        "--serviceaccount",
        &format!("{namespace}:default"),
    ]);
    run().expect(0).says(&format!("pod {namespace}/ironhand-"));
    assert_eq!(site.read("file"), "in the cluster\n");
}

#[test]
fn without_a_cluster_or_an_image_the_fix_is_named() {
    let mut site = Site::running(Place::Native, &[]);
    site.set("workspace", "kubernetes").run(&[]).expect(2).says("pass --image");
    site.run(&["--image", "any"]).expect(2).says("set KUBECONFIG");
    site.write(
        site.home.join(".kube/config"),
        "users: [{name: a, user: {token: secret-token-1}}\nclusters: 3",
    );
    assert!(
        !site
            .run(&["--image", "any"])
            .expect(2)
            .says(".kube/config cannot be used")
            .stderr
            .contains("secret-token")
    );
}
