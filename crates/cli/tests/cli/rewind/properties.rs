//! Random file operations, against what the file system itself shows.

use std::fs;

use fastrand::Rng;
use ironhand_sdk::{Config, History, Rewind};
use ironhand_testkit::Answer;

use crate::sdk::{builder, start};
use crate::trial::{Trial, snapshot};

const STEPS: u64 = 8;
/// As bash writes them.
const NAMES: [&str; 7] = ["a", "b", "'with space'", "$'new\\nline'", "$'caf\\xe9'", "'\"é\\'", "-x"];

const MAKE_ROOM: &str = r#"make_room() { for p in "${1%/*/*}" "${1%/*}"; do [ -d "$p" ] || rm -f "$p"; done; mkdir -p "${1%/*}"; rm -rf "$1"; }"#;

fn path(random: &mut Rng) -> String {
    let names =
        (0..random.usize(1..4)).map(|depth| NAMES[random.usize(..if depth == 0 { 3 } else { NAMES.len() })]);
    format!("./{}", names.collect::<Vec<_>>().join("/"))
}

/// One that cannot be done, such as moving what is not there, just fails.
fn operation(random: &mut Rng) -> String {
    let (a, b, number) = (path(random), path(random), random.u32(..40));
    let make = format!("make_room {a}");
    match random.u8(..14) {
        0 | 1 => format!("{make}; seq {number} > {a}"),
        2 => format!("{make}; printf 'crlf\\r\\nno end \\xff{number}' > {a}"),
        3 => format!("{make}; {{ head -c {number}0 /dev/zero; seq {number}0; }} > {a}"),
        4 => format!("{make}; mkdir {a}"),
        5 => format!("{make}; ln -s {} {a}", ["nowhere", "$TMPDIR", "."][random.usize(..3)]),
        6 => format!("{make}; touch {a}"),
        7 => format!("rm -rf {a}"),
        8 => format!("mv -T {a} {b}"),
        9 => format!("find . -type f -exec sed -i '{}d; $a {number}' {{}} +", number + 1),
        // The same size and the same time, in the same file.
        10 => "find . -type f -size +0 -exec bash -c 'touch -r \"$0\" ~/t; printf $((RANDOM%9)) 1<>\"$0\"; touch -r ~/t \"$0\"' {} \\;".into(),
        11 => format!("find . -type f -name {} -exec chmod {} {{}} +", NAMES[random.usize(..2)], ["755", "600", "444"][random.usize(..3)]),
        _ => format!("find . -mindepth 1 -type d -name {} -exec chmod {} {{}} +", NAMES[random.usize(..2)], ["700", "555", "775"][random.usize(..3)]),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_step_comes_back_with_its_bytes_and_modes_and_its_patch_applies() {
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let mut command =
            || (0..6).fold(MAKE_ROOM.to_owned(), |script, _| format!("{script}\n{}", operation(&mut random)));
        let trial = Trial::new((0..STEPS).map(|_| Answer::shell(command())).collect::<Vec<_>>());
        let (conversation, mut expected) = (start(builder(&trial)).await, vec![snapshot(&trial.workspace)]);
        for _ in 0..STEPS {
            conversation.step().await.unwrap();
            expected.push(snapshot(&trial.workspace));
        }
        assert!(expected.iter().any(|files| files.len() > 5));

        let mut order: Vec<_> = (0..=STEPS).chain(0..=STEPS).collect();
        random.shuffle(&mut order);
        for step in order.into_iter().chain([0]) {
            let report = conversation.rewind(Rewind::to_step(step)).await.unwrap();
            assert_eq!(
                (snapshot(&trial.workspace), report.warnings),
                (expected[step as usize].clone(), vec![]),
                "seed {seed}, step {step}"
            );
        }

        // Git knows files and links, and of a mode only whether the owner may execute.
        let as_git_sees = |files: &std::collections::BTreeMap<_, (u32, Vec<u8>)>| {
            let files = files.iter().filter(|(_, (mode, _))| mode & 0o170_000 != 0o040_000);
            files
                .map(|(path, (mode, content))| {
                    (std::path::PathBuf::clone(path), mode & 0o170_100, content.clone())
                })
                .collect::<Vec<_>>()
        };
        let history = History::open(&Config::with_environment(&trial.env).unwrap()).await.unwrap();
        let summary = history.find(conversation.id(), ".").await.unwrap();
        for step in 1..=STEPS {
            let patch = history.diff(&summary, Some(step)).await.unwrap().bytes;
            if !patch.is_empty() {
                fs::write(trial.home.join("patch"), &patch).unwrap();
                trial.sh("git apply --whitespace=nowarn ~/patch || { cat -v ~/patch; false; }");
            }
            assert_eq!(
                as_git_sees(&snapshot(&trial.workspace)),
                as_git_sees(&expected[step as usize]),
                "seed {seed}, step {step}"
            );
        }
    }
}
