//! Each parser against its real runner: on output that was captured from it, and live.

use ironhand_events::{Details, TestReport};
use serde_json::json;

use super::{RunTests, parsers};
use crate::project::quoted;
use crate::project::tests::assert_holds;
use crate::testing::Bench;

const COUNTS: &str = "2 passed, 2 failed, 1 skipped";

/// Each failure's name, and parts of its place, message and trace.
type Expected<'a> = &'a [[&'a str; 4]];

const PYTEST: Expected = &[
    [
        "test_shop.py::test_unknown[green - tea]",
        "test_shop.py:4",
        "KeyError: 'green - tea'",
        "test_shop.py:18",
    ],
    ["test_shop.py::TestPrice::test_bad", "test_shop.py:23", "assert 41 == 42", "price(\"tea\") == 42"],
];
const UNITTEST: Expected = &[
    ["(item='milk')", "test_shop.py:4", "KeyError: 'milk'", "line 20, in test_unknown"],
    ["(item='rum')", "test_shop.py:4", "KeyError: 'rum'", "line 20, in test_unknown"],
    ["test_bad (test_shop.Price", "test_shop.py:24", "[41] != [42]", "self.assertEqual"],
];
const JEST: Expected = &[
    ["price › unknown", "shop.test.js:3", "RangeError: no milk", "shop.test.js:10"],
    ["price › bad", "shop.test.js:12", "Expected: 42\nReceived: 41", "toBe(42)"],
];
const VITEST: Expected = &[
    ["price > unknown", "shop.test.js:3", "no milk", "shop.test.js:10"],
    ["price > bad", "shop.test.js:12", "expected 41 to be 42", "shop.test.js:12"],
];
const CARGO: Expected =
    &[["bad", "src/lib.rs:18", "left: 41\n right: 42", ""], ["unknown", "src/lib.rs:2", "no milk", ""]];
const GO: Expected = &[
    ["TestPrice/bad", "shop_test.go:9", "got 41,\n    want 42", ""],
    ["TestUnknown", "cart/cart_test.go:5", "index out of range", "cart_test.go:6"],
];
const UNPLACED: Expected =
    &[["test_unknown[green - tea]", "", "KeyError: 'green - tea'", ""], ["test_bad", "", "41 == 42", ""]];

const SAMPLES: [(&str, &str, Expected); 16] = [
    ("pytest.txt", COUNTS, PYTEST),
    ("pytest-short.txt", COUNTS, PYTEST),
    ("pytest-no-trace.txt", COUNTS, UNPLACED),
    (
        "pytest-broken.txt",
        "0 passed, 1 failed",
        &[["test_broken.py", "test_broken.py:1", "No module named", ""]],
    ),
    ("unittest.txt", COUNTS, UNITTEST),
    ("jest.txt", COUNTS, JEST),
    (
        "jest-broken.txt",
        "0 passed, 1 failed",
        &[["broken.test.js", "broken.test.js:1", "Cannot find module", ""]],
    ),
    ("vitest.txt", COUNTS, VITEST),
    (
        "vitest-broken.txt",
        "0 passed, 1 failed",
        &[["broken.test.js", "broken.test.js:1", "Cannot find module", ""]],
    ),
    ("cargo.txt", COUNTS, CARGO),
    ("cargo-nocapture.txt", COUNTS, CARGO),
    ("go.txt", "passes not counted, 2 failed", GO),
    ("go-verbose.txt", COUNTS, GO),
    (
        "go-broken.txt",
        "passes not counted, 1 failed",
        &[["shop/cart", "cart/cart_test.go:7", "cannot use", ""]],
    ),
    ("junit-pytest.xml", COUNTS, UNPLACED),
    ("junit-vitest.xml", COUNTS, VITEST),
];

pub(super) fn sample_path(name: &str) -> String {
    format!("{}/src/project/testing/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(sample_path(name)).unwrap()
}

#[track_caller]
fn check(report: &TestReport, counts: &str, expected: Expected) {
    assert_eq!((report.counts().as_str(), report.failures.len()), (counts, expected.len()), "{report:#?}");
    for (found, [name, place, message, trace]) in report.failures.iter().zip(expected) {
        assert_holds(&found.name, name);
        assert!(found.place.as_deref().unwrap_or_default().ends_with(place), "{found:#?}");
        assert_holds(&found.message, message);
        assert_holds(&found.trace, trace);
        assert!(!found.trace.contains("node_modules") && !found.trace.contains("testing.go"), "{found:#?}");
    }
}

#[test]
fn captured_output_is_read() {
    for (name, counts, expected) in SAMPLES {
        let report = parsers::parse(&[], &sample(name)).expect(name);
        assert!(!report.runner.contains(','), "{name} was read as {}", report.runner);
        check(&report, counts, expected);
    }
}

#[test]
fn several_runners_in_one_output_are_added_up() {
    let output =
        ["pytest.txt", "cargo.txt", "pytest.txt", "unittest.txt", "unittest.txt", "jest.txt"].map(sample);
    let report = parsers::parse(&[], &output.concat()).unwrap();
    assert_eq!(report.counts(), "12 passed, 12 failed, 6 skipped");
}

#[test]
fn a_report_that_is_cut_short_is_not_read() {
    let xml = sample("junit-pytest.xml");
    assert_eq!(parsers::parse(&[], &xml[..xml.find("<failure").unwrap()]), None);
}

#[test]
fn fuzzed_output_causes_no_panic() {
    let mut understood = 0;
    ironhand_testkit::fuzz(&SAMPLES.map(|it| sample(it.0)), 600, |bytes| {
        let report = parsers::parse(&[], &String::from_utf8_lossy(bytes));
        understood += report.map(|report| report.describe_failures()).iter().count();
    });
    assert!(understood > 300, "{understood}");
}

/// Writes the runner's sample project, and runs its tests with the tool. No command lets the tool find one.
async fn check_live(runner: &str, folders: &[String], command: Option<&str>, expected: Expected<'_>) {
    let bench = Bench::new().await;
    let folders: String = folders.iter().map(|folder| quoted(folder) + ":").collect();
    let set_up = format!("bash {} {runner}; export PATH={folders}$PATH", quoted(&sample_path("write.sh")));
    bench.call(&crate::Terminal, json!({"command": set_up})).await.unwrap();
    let output = bench.call(&RunTests::default(), json!({"command": command})).await.unwrap();
    let Some(Details::Tests(run)) = &output.details else { panic!("{output:?}") };
    check(run.report.as_ref().unwrap_or_else(|| panic!("{output:?}")), COUNTS, expected);
}

fn rig(folder: &str) -> [String; 1] {
    [format!("{}/{folder}", std::env::var("IRONHAND_TEST_RUNNERS").expect("run scripts/test-rigs"))]
}

#[tokio::test]
async fn real_unittest() {
    check_live("unittest", &[], Some("python3 -m unittest"), UNITTEST).await;
}

#[tokio::test]
async fn real_cargo() {
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    check_live("cargo", &[toolchain.display().to_string()], None, CARGO).await;
}

#[tokio::test]
#[ignore = "needs pytest"]
async fn real_pytest() {
    check_live("pytest", &rig("python/bin"), None, PYTEST).await;
    check_live("pytest", &rig("python/bin"), Some("pytest -v --color=yes"), PYTEST).await;
    check_live("pytest", &rig("python/bin"), Some("pytest --junitxml=out/r.xml >/dev/null"), UNPLACED).await;
}

#[tokio::test]
#[ignore = "needs Jest"]
async fn real_jest() {
    check_live("jest", &rig("node_modules/.bin"), None, JEST).await;
    check_live("jest", &rig("node_modules/.bin"), Some("jest --colors"), JEST).await;
}

#[tokio::test]
#[ignore = "needs Vitest"]
async fn real_vitest() {
    check_live("vitest", &rig("node_modules/.bin"), None, VITEST).await;
    check_live("vitest", &rig("node_modules/.bin"), Some("vitest --reporter=junit"), VITEST).await;
}

#[tokio::test]
#[ignore = "needs Go"]
async fn real_go() {
    check_live("go", &[], None, GO).await;
}
