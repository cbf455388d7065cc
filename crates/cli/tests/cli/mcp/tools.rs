//! What the model is offered, and what it gets back.

use ironhand_testkit::{Answer, FORMATS};
use serde_json::json;

use super::call;
use crate::trial::{Trial, assert_holds};

#[test]
fn every_kind_of_result_reaches_the_model() {
    let trial = Trial::new([
        Answer::call("notes__add", json!({"a": 2, "b": 3})),
        call("notes__fail"),
        call("notes__refuse"),
        call("notes__mixed"),
        Answer::finish("Done."),
    ]);
    trial.set_servers(json!({"notes": trial.notes_server("add,fail,refuse,mixed")}));
    assert!(!trial.run(&[]).expect(0).stderr.contains('\x1b'));

    assert_eq!(trial.offered(0), ["notes__add", "notes__fail", "notes__mixed", "notes__refuse"]);
    let results = trial.provider.results();
    for (index, expected) in [
        (0, r#"{"sum":5}"#),
        (1, "no such note"),
        (2, "refused the call: not today"),
        (3, "3 bytes of audio/wav]\n[Resource note://1]\nmilk\n[Link to the resource note://2: eggs]"),
    ] {
        assert_holds(&results[index], expected);
    }
    let recorded = trial.events_of("action_result");
    assert!(
        recorded.iter().map(|result| &result["outcome"]).take(4).eq(["done", "failed", "failed", "done"])
    );
    assert_eq!(recorded[3]["content"][1]["media_type"], "image/png");
    assert_eq!(trial.noted("start"), 1);
}

#[test]
fn python_gets_structured_content_as_a_value() {
    let code = "print(sum(notes__add(a=n, b=1)['sum'] for n in range(4)), notes__to_do().upper())";
    let trial = Trial::new([Answer::call("python", json!({"code": code})), Answer::finish("Done.")]);
    trial.set_servers(json!({"notes": trial.notes_server("add,to-do")}));
    assert_holds(&trial.play(&[])[0], "10 THIS IS TO-DO");
}

#[test]
fn hundreds_of_tools_wait_until_they_are_asked_for() {
    let awkward = ["with space".to_owned(), "with-space".into(), "long".repeat(30)];
    let names: Vec<_> = (0..100).map(|n| format!("tool-{n}")).chain(awkward).collect();
    let trial = Trial::new([
        Answer::call("load_tools", json!({"name": "mcp_big_one"})),
        call("big_one__tool_99"),
        Answer::finish("Done."),
    ]);
    trial.set_servers(
        json!({"big one": trial.notes_server(&names.join(",")), "small": trial.notes_server("a")}),
    );
    assert_holds(&trial.play(&[])[1], "this is tool-99");

    assert_eq!(trial.offered(0), ["small__a"]);
    assert!(trial.bodies()[0].len() < 12_000, "{}", trial.bodies()[0].len());
    assert_eq!(trial.offered(1).len(), names.len() + 1);
}

#[test]
fn every_format_accepts_the_names_and_schemas() {
    for format in FORMATS {
        let trial = Trial::new([call("mcp1_x__a_b"), Answer::finish("Done.")]).speaking(format);
        trial.set_servers(json!({"1.x": trial.notes_server(&format!("a b,{}", "é".repeat(70)))}));
        assert_holds(&trial.play(&[])[0], "this is a b");
    }
}

#[test]
fn a_known_server_starts_only_when_it_is_called() {
    let done = || Answer::finish("Done.");
    let trial = Trial::new([done(), done(), call("notes__a"), done(), done(), done()]);
    let mut server = trial.notes_server("a");
    trial.set_servers(json!({"notes": server}));
    for starts in [1, 1, 2] {
        trial.run(&[]).expect(0);
        assert_eq!(trial.noted("start"), starts);
    }
    assert_eq!([trial.offered(0), trial.offered(1)], [["notes__a"]; 2]);

    server["env"] = json!({"TOOLS": "${UNSET:-b}"});
    trial.set_servers(json!({"notes": server}));
    trial.run(&[]).expect(0);
    assert_eq!(trial.offered(4), ["notes__b"]);

    server["enabled"] = false.into();
    trial.set_servers(json!({"notes": server}));
    trial.run(&[]).expect(0);
    assert_eq!((trial.offered(5).len(), trial.noted("start")), (0, 3));
}
