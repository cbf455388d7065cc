use ironhand_events::Risk;
use ironhand_risk::{Rule, Rules, Ruling};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::commands::{HIGH, LOW, MEDIUM, UNKNOWN};
use crate::{cases, command, risk, rules};

fn known() -> Vec<String> {
    [LOW, MEDIUM, UNKNOWN, HIGH].into_iter().flat_map(cases).collect()
}

/// Those that another command can follow on the same line.
fn joinable() -> impl Strategy<Value = String> {
    let is_open = |text: &String| {
        text.contains(['\n', '#'])
            || text.ends_with(['&'])
            || text.ends_with("open")
            || text.ends_with("then")
    };
    select(known().into_iter().filter(|text| !is_open(text)).collect::<Vec<_>>())
}

fn noise() -> impl Strategy<Value = String> {
    let pieces = "git|push|rm|cd|env|find|-exec|xargs|sed|bash -c|eval|timeout|python -m|-rf|--|-o|..|/|~|*|$(|)|`|'|\"|\\|{|}|,|\
        <<|<<E\n|\nE\n|>|<|&&|;|\n|$x|${|=|é|𝄞|\0| | | | | | ";
    prop::collection::vec(select(pieces.split('|').collect::<Vec<_>>()), 0..24)
        .prop_map(|pieces| pieces.concat())
}

fn proposed(text: &str, is_sandboxed: bool) -> Option<Rules> {
    let Ruling::Judged { remember, .. } = command(text, is_sandboxed, &Rules::default()) else { return None };
    (!remember.is_empty()).then(|| rules(&remember.iter().map(String::as_str).collect::<Vec<_>>(), &[]))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    // Only `cd sub &&` can make a path after it safer, and it reaches to the end of a pipeline.
    #[test]
    fn joining_never_lowers_risk(a in joinable(), b in joinable(), joint in select(vec!["; ", " && ", " || ", " | ", "\n"]), is_sandboxed: bool) {
        prop_assume!(!(a.contains("cd ") && (joint == " && " || joint == " | " && a.contains("&&"))));
        let of = |text: &str| risk(&command(text, is_sandboxed, &Rules::default()));
        let joined = format!("{a}{joint}{b}");
        prop_assert!(of(&joined) >= of(&a).max(of(&b)), "{}", joined);
    }

    #[test]
    fn remembered_rules_allow_what_they_came_from(text in prop_oneof![select(known()), noise()], is_sandboxed: bool) {
        if let Some(rules) = proposed(&text, is_sandboxed) {
            prop_assert_eq!(command(&text, is_sandboxed, &rules), Ruling::Allowed);
        }
    }

    #[test]
    fn any_rule_that_parses_prints_as_itself(pattern in noise(), text in noise()) {
        if let Ok(rule) = format!("terminal({pattern})").parse::<Rule>() {
            prop_assert_eq!(rule.to_string().parse(), Ok(rule.clone()));
            command(&text, false, &Rules { allow: vec![rule.clone()], deny: vec![rule] });
        }
    }
}

#[test]
fn rules_remembered_from_ordinary_work_allow_nothing_risky() {
    let allow = [LOW, MEDIUM]
        .into_iter()
        .flat_map(cases)
        .filter_map(|text| proposed(&text, true))
        .flat_map(|rules| rules.allow);
    let rules = Rules { allow: allow.collect(), deny: Vec::new() };
    assert!(rules.allow.len() > 40);
    for table in [UNKNOWN, HIGH] {
        crate::check(table, |text| command(text, true, &rules), |ruling| risk(ruling) > Some(Risk::Medium));
    }
}

#[test]
fn huge_and_deep_commands_are_not_taken_for_harmless() {
    let nest =
        |open: &str, close: &str, count| format!("{}git push{}", open.repeat(count), close.repeat(count));
    let mut texts = vec![
        nest("$(", ")", 5_000),
        nest("( ", " )", 5_000),
        nest("ls && ", "", 5_000),
        nest("cd a; ", "", 6_000),
        nest("eval ", "", 2_000),
        nest("env ", "", 2_000),
        nest("{a,b}", "", 500).replace("git", "; git"),
        nest("x", "", 2_000_000).replace("git", "; git"),
    ];
    // Open here-documents of every size around the limit of the parser's own state.
    texts.extend((1..12).flat_map(|size| {
        [
            nest(&format!("cat <<{} $(", "E".repeat(size)), "", 150),
            nest(&format!("cat <<{}\n$(", "E".repeat(size)), "", 150),
        ]
    }));
    texts.extend((1005..1025).map(|size| format!("cat <<{}\ngit push", "E".repeat(size))));
    for text in texts {
        assert!(risk(&command(&text, true, &Rules::default())) > Some(Risk::Medium), "{}", &text[..20]);
        let denied = command(&text, true, &rules(&["terminal"], &["terminal(git push *)"]));
        assert!(matches!(denied, Ruling::Denied { .. }), "{}", &text[..20]);
    }
}
