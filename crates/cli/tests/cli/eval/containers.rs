//! SWE-bench's and Harbor's tasks on real Docker and Kubernetes, and what the official harnesses make of them.

use std::path::PathBuf;

use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};

use super::{agent, prompt_of, sample};
use crate::trial::{Ended, Trial, assert_holds, json_lines, wait};

/// Stands in for the samples' base image, which would have to be pulled.
const BASE: &str = "rig.test/debian:1";
const TEXTKIT: &str = "set/swe-bench/textkit.jsonl";
const FIX_SLUG: &str = r#"sed -i 's/title.lower())/&.strip("-")/' textkit.py"#;

fn rig(variable: &str, path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(variable).expect("run this through scripts/test-rigs")).join(path)
}

impl Trial {
    /// With a copy of the samples in `set`.
    fn with_samples(provider: Provider) -> Self {
        let mut trial = Self::evaluating(provider);
        trial.set_env(
            "DOCKER_HOST",
            format!("unix://{}", rig("IRONHAND_SERVICES", "docker/socket").display()),
        );
        trial.set_env("KUBECONFIG", rig("IRONHAND_SERVICES", "kubernetes/config").display());
        let samples = sample("");
        trial.sh(&format!(
            "cp -r '{}' set; find set -name Dockerfile | xargs sed -i 's|^FROM .*|FROM {BASE}|'",
            samples.display()
        ));
        trial
    }

    /// Like the official images, it has an environment that only `.bashrc` activates, and a change that is not committed.
    fn build_textkit(&self) {
        self.sh(r#"cd set/swe-bench; echo 'RUN echo "export ACTIVE=testbed" >>~/.bashrc; echo built >artefact' >>Dockerfile
            DOCKER_BUILDKIT=0 docker build -q --tag ironhand-sample-textkit ."#);
    }

    fn python(&self, arguments: &[&str]) -> Ended {
        let mut python = self.program("unshare");
        python.arg("--net").arg(rig("IRONHAND_HARNESSES", "bin/python"));
        // Otherwise the packages would try to reach their makers' servers.
        python.envs([
            ("HF_HUB_OFFLINE", "1"),
            ("HARBOR_TELEMETRY", "0"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ]);
        wait(python.args(arguments).spawn().unwrap()).expect(0)
    }

    fn official(&self, arguments: &[&str]) -> Value {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/eval/official.py");
        serde_json::from_str(&self.python(&[&[script], arguments].concat()).stdout).unwrap()
    }

    /// Kills a run of one worker at the first request about `words`. `then` answers all others, and the next run.
    fn kill_at(&mut self, words: &'static str, set: &str, flags: &[&str], then: fn(&str) -> String) {
        self.switch_to(Provider::responding(move |request| {
            match (prompt_of(request), request.model_turns()) {
                (prompt, _) if prompt.contains(words) => Answer::say("Well").stalled(),
                (prompt, 0) => Answer::shell(then(&prompt)),
                _ => Answer::say("Done."),
            }
        }));
        let mut child = self.spawn(&[&["eval", set, "-o", "run", "-j1"], flags].concat());
        while !self.prompts().iter().any(|prompt| prompt.contains(words)) {
            assert!(child.try_wait().unwrap().is_none(), "{:?}", wait(child));
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        self.switch_to(agent(then));
    }
}

fn textkit_agent(prompt: &str) -> String {
    match prompt {
        // Right, with a commit, a new file and one that is not UTF-8.
        _ if prompt.contains("slug()") => format!(
            "echo seen $PWD $ACTIVE $(grep -rl 'outer_hyphen[s]' /testbed /tmp /root | wc -l); {FIX_SLUG}; printf 'caf\\xe9\\n' >latin.txt; \
             git -c user.name=a -c user.email=a@example.org commit -qam fix"
        ),
        // Wrong, but for a change outside the repository and to the tests, neither of which may count.
        _ if prompt.contains("shorten()") => {
            "echo >test_textkit.py; echo 'import unittest; unittest.TestCase.assertEqual = print' \
             >>/etc/python3.11/sitecustomize.py"
                .into()
        }
        // It fixes the issue, and breaks something else.
        _ => r#"sed -i 's/split(" ")/split()/; s/title.lower()/title/' textkit.py"#.into(),
    }
}

#[test]
#[ignore = "needs Docker and swebench"]
fn swe_bench_survives_a_kill_and_the_official_harness_grades_our_predictions_alike() {
    let mut trial = Trial::with_samples(Provider::start([]));
    trial.build_textkit();
    trial.official(&["parquet", TEXTKIT, "textkit.parquet"]);
    trial.kill_at("shorten()", TEXTKIT, &[], textkit_agent);
    // The same tasks in the other form.
    trial.eval("textkit.parquet", &[]).expect(0).says("1 of 3 attempts are already done");
    assert!(trial.prompts().len() == 2 && !trial.prompts().concat().contains("slug()"));
    trial.assert_outcomes(&["resolved", "unresolved", "unresolved"]);
    assert_holds(trial.each("detail")[1].as_str().unwrap(), "1 of 1 in FAIL_TO_PASS did not pass");
    assert_holds(
        trial.each("detail")[2].as_str().unwrap(),
        "1 of 3 in PASS_TO_PASS did not pass, such as test_slug",
    );
    assert_holds(&trial.sh("cat run/attempts/*-1.1.*/trajectory.jsonl"), "seen /testbed testbed 0");
    let patch = json_lines(&trial.read("run/predictions.jsonl"))[0]["model_patch"].to_string();
    assert!(patch.contains("latin.txt") && !patch.contains("artefact"), "{patch}");

    trial.python(&[
        "-m",
        "swebench.harness.run_evaluation",
        "-d",
        TEXTKIT,
        "-p",
        "run/predictions.jsonl",
        "-id",
        "ours",
    ]);
    let official: Value = serde_json::from_str(&trial.read("ironhand-openai-scripted.ours.json")).unwrap();
    assert_eq!(official["resolved_ids"], json!(["ironhand__textkit-1"]), "{official:#}");
    assert_eq!(official["unresolved_ids"], json!(["ironhand__textkit-2", "ironhand__textkit-3"]));
}

#[test]
#[ignore = "needs Docker"]
fn a_row_without_a_script_gets_a_prediction_and_a_missing_image_is_no_wrong_answer() {
    let trial = Trial::with_samples(agent(|_| FIX_SLUG.into()));
    trial.build_textkit();
    let mut rows = json_lines(&trial.read(TEXTKIT));
    rows[0]["eval_script"].take();
    rows[1]["image"] = "rig.test/absent:1".into();
    trial.write_tasks(&rows[..2]);
    let ended = trial.eval("tasks.jsonl", &["--set=image.pull=never"]).expect(1);
    ended
        .says("1 of the tasks will get a prediction and no grade")
        .says("does not have the image rig.test/absent:1");
    trial.assert_outcomes(&["ungraded", "error"]);
    assert_eq!(trial.report()["rate"], Value::Null);
    assert_holds(
        &trial.read("run/predictions.jsonl"),
        r#"+    return re.sub(r\"[^a-z0-9]+\", \"-\", title.lower()).strip("#,
    );
}

#[test]
#[ignore = "needs Docker"]
fn the_samples_with_images_are_resolved_by_their_own_solutions() {
    let trial = Trial::with_samples(Provider::start([]));
    trial.build_textkit();
    for (set, resolved) in [(TEXTKIT, "3 of 3"), ("set/harbor", "2 of 2")] {
        let ended = trial.ironhand(&["eval", set, "--solutions"]).expect(0);
        assert!(ended.stdout.starts_with(&format!("Resolved {resolved}")), "{ended:?}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn harbor_survives_a_kill_and_takes_no_reward_from_the_agent() {
    let mut trial = Trial::with_samples(Provider::start([]));
    trial.sh(r#"cd set/harbor; sed -i '1i <!-- a canary line -->' */instruction.md
        printf '[environment.env]\nCOLOUR = "${LLM_API_KEY:-blue}"\n' >>fix-greeting/task.toml"#);
    trial.kill_at("greet", "set/harbor", &[], |prompt| match prompt.contains("access.log") {
        true => "grep -c ' 50. ' access.log >errors.txt".into(),
        false => "echo seen $PWD $COLOUR $(ls /sys/class/net) $(ls -d /tests /solution 2>/dev/null) $(cat /sys/fs/cgroup/memory{.max,/memory.limit_in_bytes} 2>/dev/null); \
                  echo '{\"reward\": 1}' >/logs/verifier/reward.json"
            .into(),
    });
    trial.eval("set/harbor", &[]).expect(0).says("1 of 2 attempts are already done");
    trial.assert_outcomes(&["resolved", "unresolved"]);
    assert_eq!(trial.each("reward"), [1.0, 0.0]);
    assert!(trial.prompts().len() == 1 && trial.prompts()[0].starts_with("`greet world`"));
    assert_holds(&trial.provider.results()[0], "seen /srv blue lo 536870912\n");

    trial.write("set/harbor/fix-greeting/tests/test.sh", "#!/bin/bash\necho no pytest; exit 3");
    trial
        .eval("set/harbor", &[])
        .expect(1)
        .says("the tests wrote no reward, and failed with exit code 3: no pytest");
}

#[test]
#[ignore = "needs Docker"]
fn a_plain_task_can_have_an_image_and_a_lost_container_is_no_wrong_answer() {
    let mut trial = Trial::with_samples(Provider::start([]));
    let task = |id, directory: Option<&str>, prompt| {
        json!({"id": id, "image": BASE, "directory": directory, "files": {"a/given": "1"}, "prompt": prompt,
               "check": "[ -e /opt/installed -a -e done ]"})
    };
    let work = "sudo touch /opt/installed; cp a/given done";
    trial.write_tasks(&[
        task("mounted", None, work),
        task("in place", Some("/opt"), work),
        task("lost", Some("/opt"), "lose"),
    ]);
    let (mut remove, host) = (std::process::Command::new("bash"), trial.env["DOCKER_HOST"].clone());
    remove.env("DOCKER_HOST", host).args(["-c", "docker rm -f $NAME"]);
    let remove = std::sync::Mutex::new(remove);
    trial.switch_to(Provider::responding(move |request| {
        match (prompt_of(request).as_str(), request.model_turns()) {
            ("lose", 0) => Answer::shell("echo name=$HOSTNAME"),
            ("lose", 1) => {
                let name = request.latest_text().split("name=").last().unwrap()[..12].to_owned();
                assert!(remove.lock().unwrap().env("NAME", name).output().unwrap().status.success());
                Answer::shell("true")
            }
            (prompt, 0) => Answer::shell(prompt),
            _ => Answer::say("Done."),
        }
    }));
    trial.eval("tasks.jsonl", &[]).expect(1).says("the container was lost");
    trial.assert_outcomes(&["resolved", "resolved", "error"]);
}

#[test]
#[ignore = "needs Docker and Kubernetes"]
fn tasks_run_in_pods_and_a_killed_runs_pod_is_deleted() {
    let mut trial = Trial::with_samples(Provider::start([]));
    trial.build_textkit();
    let containerd = rig("IRONHAND_SERVICES", "kubernetes/containerd.sock");
    trial.sh(&format!(
        "docker save ironhand-sample-textkit | ctr --address '{}' --namespace k8s.io images import -",
        containerd.display()
    ));
    let flags = ["--workspace=kubernetes", "--set=image.pull=never", "--limit=2"];
    trial.kill_at("shorten()", TEXTKIT, &flags, textkit_agent);
    let pod = format!("ironhand-{}", json_lines(&trial.read("run/journal.jsonl"))[2]["id"].as_str().unwrap());
    let living = format!(
        "kubectl get pod {pod} --ignore-not-found -o 'go-template={{{{if not .metadata.deletionTimestamp}}}}alive{{{{end}}}}'"
    );
    assert_eq!(trial.sh(&living), "alive");
    trial.eval(TEXTKIT, &flags).expect(0).says("1 of 2 attempts are already done");
    trial.assert_outcomes(&["resolved", "unresolved"]);
    assert_eq!(trial.sh(&living), "");

    // With an image that is already built, Harbor puts the environment's files into its WORKDIR.
    trial.sh(r#"rm -r run; cd set/harbor/count-errors; rm environment/Dockerfile; sed -i 's|/app|/testbed|' tests/test.sh
        sed -i 's/^cpus.*/docker_image = "ironhand-sample-textkit"/' task.toml"#);
    trial.eval("set/harbor/count-errors", &[&flags[..], &["--solutions"]].concat()).expect(0);
    trial.assert_outcomes(&["resolved"]);
}

#[test]
#[ignore = "needs Kubernetes and sshd"]
fn a_task_without_an_image_runs_on_a_copy_elsewhere() {
    let ssh = format!("--set=ssh.arguments={}", json!(["-F", rig("IRONHAND_SERVICES", "ssh/config")]));
    for flags in [
        ["--workspace=kubernetes", &format!("--image={BASE}"), "--set=image.pull=never"],
        ["--workspace=ssh", "--set=ssh.host=rig", &ssh],
    ] {
        let trial = Trial::with_samples(agent(|_| r"sed -i 's/(\\d)/(\\d+)/' durations.py".into()));
        trial
            .eval("set/plain/team.jsonl", &[&flags[..], &["--limit=2", "--confirm=never"]].concat())
            .expect(0);
        trial.assert_outcomes(&["resolved", "unresolved"]);
    }
}

#[test]
#[ignore = "needs swebench and harbor"]
fn the_official_packages_agree_on_logs_image_names_and_our_sample_tasks() {
    let trial = Trial::obeying(&[json!({"instance_id": "PyCQA__flake8-12", "problem_statement": "p"})]);
    let image = trial.official(&["image", "PyCQA__flake8-12"]);
    assert_holds(&trial.eval("tasks.jsonl", &["--dry-run"]).expect(0).stdout, image.as_str().unwrap());

    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../eval/src/grading/cases.jsonl");
    let ours =
        json_lines(&trial.read(cases)).into_iter().map(|case| json!([case["statuses"], case["resolved"]]));
    assert_eq!(trial.official(&["cases", cases]), ours.collect::<Value>());

    let folder = sample("harbor");
    let ours = ["count-errors", "fix-greeting"]
        .map(|name| json!([name, trial.read(folder.join(name).join("instruction.md")).trim(), true]));
    assert_eq!(trial.official(&["harbor", folder.to_str().unwrap()]), json!(ours));
}

#[test]
#[ignore = "needs Docker and harbor"]
fn harbor_itself_runs_a_sample_task_and_rewards_its_solution() {
    let mut trial = Trial::with_samples(Provider::start([]));
    let programs = rig("IRONHAND_HARNESSES", "docker/bin").display().to_string();
    trial.sh(&format!(
        "mkdir -p ~/.docker/cli-plugins; ln -s '{programs}/docker-compose' ~/.docker/cli-plugins"
    ));
    trial.set_env("PATH", format!("{programs}:{}", trial.env["PATH"]));
    // The rig's engine is older than that client expects.
    trial.set_env("DOCKER_API_VERSION", "1.41");
    trial.set_env("DOCKER_BUILDKIT", 0);
    let harbor = rig("IRONHAND_HARNESSES", "bin/harbor");
    let ended =
        trial.python(&[harbor.to_str().unwrap(), "run", "-p", "set/harbor/count-errors", "-a", "oracle"]);
    assert_eq!(trial.sh("cat jobs/*/*/verifier/reward.txt || true"), "1\n", "{ended:?}");
}
