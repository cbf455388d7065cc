//! Tool schemas, as Gemini gets them.

use ironhand_events::{Request, ToolSpec};
use ironhand_llm::{Images, encode};
use ironhand_testkit::check;
use serde_json::{Value, json};

use crate::resolve;

/// The translation of `parameters`, once both formats that need one have accepted it.
fn translated(parameters: Value) -> Value {
    let tool = ToolSpec { name: "t".into(), description: String::new(), parameters };
    let request = Request::new("".into(), [tool].into(), Vec::new());
    let [_, gemini] = ["ollama", "gemini"].map(|format| {
        let model = resolve(json!({ "model": format!("{format}/m"), "api_key": "key" }), &[]).unwrap();
        let body = encode(model.spec(), &request, &Images::new()).unwrap();
        assert_eq!(check(format, &body), Ok(()), "{}", String::from_utf8_lossy(&body));
        serde_json::from_slice::<Value>(&body).unwrap()
    });
    gemini["tools"][0]["functionDeclarations"][0]["parameters"].clone()
}

#[test]
fn what_gemini_refuses_is_said_another_way() {
    let of = |kind: &str| json!({ "type": kind });
    let object = |name: &str, property: Value| json!({ "type": "object", "properties": { name: property } });
    let definitions =
        json!({ "Mode": { "enum": ["a", "b"] }, "Tree": object("next", json!({ "$ref": "#/$defs/Tree" })) });
    for (property, expected) in [
        (
            json!({ "$ref": "#/$defs/Mode", "description": "How." }),
            json!({ "type": "string", "enum": ["a", "b"], "description": "How." }),
        ),
        (json!({ "$ref": "#/$defs/Tree" }), object("next", of("object"))),
        (json!({ "$ref": "elsewhere.json" }), of("object")),
        (json!({ "const": "x" }), json!({ "type": "string", "enum": ["x"] })),
        (
            json!({ "type": "integer", "enum": [1, 2] }),
            json!({ "type": "integer", "description": "One of [1,2]." }),
        ),
        (
            json!({ "type": ["integer", "null"], "format": "uint", "minimum": 0 }),
            json!({ "type": "integer", "minimum": 0 }),
        ),
        (
            json!({ "type": ["string", "number"], "description": "Either." }),
            json!({ "anyOf": [{ "type": "string", "description": "Either." }, of("number")] }),
        ),
        (json!({ "oneOf": [of("boolean"), of("null")] }), of("boolean")),
        (json!({ "allOf": [object("a", of("string")), { "required": ["a", "gone"] }] }), {
            json!({ "type": "object", "properties": { "a": of("string") }, "required": ["a"] })
        }),
        (json!({ "type": "object", "additionalProperties": of("string") }), of("object")),
        (of("array"), json!({ "type": "array", "items": of("string") })),
        (json!(true), of("string")),
    ] {
        // A property may have a keyword's name.
        let mut schema = object("const", property);
        (schema["$defs"], schema["additionalProperties"]) = (definitions.clone(), false.into());
        assert_eq!(translated(schema), object("const", expected));
    }
    assert_eq!(translated(of("object")), Value::Null);
    assert_eq!(translated(json!({ "anyOf": [object("a", of("string"))] })), object("a", of("string")));
}

#[test]
fn references_that_multiply_are_cut_off() {
    let level = |next: usize| {
        let properties = (0..9).map(|name| (name.to_string(), json!({ "$ref": format!("#/$defs/{next}") })));
        json!({ "properties": properties.collect::<serde_json::Map<_, _>>() })
    };
    let mut schema = level(0);
    schema["$defs"] = (1..30).map(level).collect();
    assert!(translated(schema).to_string().len() < 100_000);
}
