use ironhand_events::Risk;
use ironhand_risk::{Rule, Rules, Ruling};

use crate::{check, command, risk, rules, ruling};

fn is_denied(ruling: &Ruling) -> bool {
    matches!(ruling, Ruling::Denied { .. })
}

#[test]
fn each_part_needs_a_rule() {
    let allow = [
        "terminal(cargo test *)",
        "terminal(git push *)",
        "terminal(rm *)",
        "terminal(cp * /opt/out/*)",
        "terminal(echo \"a b\")",
    ];
    let rules = rules(&allow, &[]);
    let allowed = "cargo test
        cargo test --all && git push origin main
        cd sub && X=1 timeout 5 cargo 'test' $NAME 2>&1 >/dev/null
        bash -c 'cargo test; rm x'
        cp a /opt/out/a
        echo 'a b'";
    check(allowed, |text| command(text, false, &rules), |ruling| *ruling == Ruling::Allowed);
    let not_allowed = "cargo testx
        cargo test && ls
        cargo test $(ls)
        cargo test > out
        ./cargo test
        sudo cargo test
        LD_PRELOAD=x cargo test
        cd /srv && cargo test
        git push --force
        git push origin +main
        rm -rf ~
        rm $X
        cp a /opt/out/../../etc/x
        cargo test 'open
        echo a b";
    check(not_allowed, |text| command(text, false, &rules), |ruling| risk(ruling).is_some());
    assert_eq!(risk(&command("git push && ls", false, &rules)), Some(Risk::Low));
}

#[test]
fn a_deny_rule_sees_through_disguises() {
    let deny = ["terminal(git push *)", "terminal(rm -rf *)", "terminal(sudo *)", "terminal(tool deploy *)"];
    let rules = rules(&["terminal"], &deny);
    let denied = r#"git push
        ls; /usr/bin/git -C x --no-pager "push" origin
        env A=b timeout 5 git push
        echo "$(bash -c 'git pu\sh')"
        find . -exec git push \;
        git push 'open
        $GIT push
        git $ACTION
        X="git push"; $X
        echo git push | sh
        git -c alias.p=push p
        python3 -c 'import os; os.system("git push")'
        rm -f -r x
        rm x -fr
        ls⏎\git push
        ls⏎\⏎git push
        sudo ls
        tool --profile live deploy"#;
    check(denied, |text| command(text, true, &rules), is_denied);
    let others = "git stash push\ngit commit -m push\necho git push\nrm -r x\ngit log $RANGE";
    check(others, |text| command(text, true, &rules), |ruling| *ruling == Ruling::Allowed);
    check(
        "$NEXT\neval \"$NEXT\"\nls 'open",
        |text| command(text, true, &rules),
        |ruling| risk(ruling) == Some(Risk::Unknown),
    );
    assert_eq!(command("git push", true, &rules), Ruling::Denied { rule: deny[0].into() });
}

#[test]
fn proposed_rules_are_narrow() {
    let cases: &[(&str, &[&str])] = &[
        ("cd sub && cargo test -p x 2>&1 | tail -5", &["terminal(cargo test *)", "terminal(tail *)"]),
        ("npm run build -- --watch", &["terminal(npm run build *)"]),
        ("python3 tool.py a", &["terminal(python3 tool.py *)"]),
        ("git -C sub commit", &["terminal(git -C sub commit)"]),
        ("git push origin main", &["terminal(git push origin main)"]),
        ("sudo ls", &["terminal(sudo ls)"]),
        ("rm ../*.o", &["terminal(rm '../*.o')"]),
        ("ls >> ../out", &["terminal(> ../out)", "terminal(ls *)"]),
        ("git push $REMOTE", &[]),
        ("ls; $NEXT", &[]),
        ("cd /srv && rm x", &[]),
    ];
    for (text, wanted) in cases {
        let Ruling::Judged { remember, .. } = command(text, true, &Rules::default()) else {
            panic!("{text}")
        };
        assert_eq!(remember, *wanted, "{text}");
    }
}

#[test]
fn a_malformed_rule_says_what_is_wrong() {
    for (text, why) in [
        ("", "write `tool`"),
        ("git push", "write `tool`"),
        ("terminal(git push", "must end with `)`"),
        ("terminal()", "the pattern is empty"),
        ("terminal(echo 'a)", "never closed"),
        ("terminal(curl * | sh)", "a rule for each"),
        ("Bash(git push *)", "only these tools take a pattern: terminal"),
    ] {
        let error = text.parse::<Rule>().unwrap_err();
        assert!(error.contains(why) && error.contains(text), "{error}");
    }
    assert_eq!(" terminal ( ls * ) ".parse::<Rule>().unwrap().to_string(), "terminal(ls *)");
}

#[test]
fn a_deny_rule_holds_in_the_forms_that_people_write() {
    let is_denied = |ruling| matches!(ruling, Ruling::Denied { .. });
    for rule in ["terminal(ln)", "terminal(ln:*)", "terminal(ln -s)"] {
        let denied = ["ln -s a b", "lnav a"].map(|text| is_denied(command(text, true, &rules(&[], &[rule]))));
        assert_eq!(denied, [true, false], "{rule}");
    }
    for rule in ["file_editor(secrets)", "file_editor(secrets/)"] {
        let view = |path| {
            ruling(
                "file_editor",
                &serde_json::json!({"command": "view", "path": path}),
                true,
                &rules(&[], &[rule]),
            )
        };
        assert_eq!(
            ["secrets/a", "sub/secrets", "secrets.md"].map(view).map(is_denied),
            [true, true, false],
            "{rule}"
        );
    }
}
