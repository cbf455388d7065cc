//! Makes a server's argument schema one that providers accept. A single refused schema fails every request.

use serde_json::{Map, Value, json};

/// How far references and alternatives are followed from the top.
const MAX_DEPTH: usize = 3;
const MAX_ALTERNATIVES: usize = 16;
const CHOICES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The result is a plain object with `properties`. It may allow more than the original, which the server checks.
pub(crate) fn acceptable(root: &Value) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    gather(root, root, 0, &mut properties, &mut Some(&mut required));
    required.retain(|name| properties.contains_key(name));
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    for key in ["additionalProperties", "$defs", "definitions"] {
        if let Some(value) = root.get(key).filter(|value| value.is_object() || value.is_boolean()) {
            schema[key] = value.clone();
        }
    }
    repair(&mut schema);
    schema
}

/// Collects the properties of `schema` and of what it is made of. Those of alternatives are never required.
fn gather(
    root: &Value,
    schema: &Value,
    depth: usize,
    properties: &mut Map<String, Value>,
    required: &mut Option<&mut Vec<String>>,
) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let known = properties.entry(name).or_insert_with(|| property.clone());
        if required.is_none() && known != property {
            *known = json!({"anyOf": [known.take(), property]});
        }
    }
    for name in list(&schema["required"]).iter().filter_map(Value::as_str) {
        if let Some(required) = required.as_mut().filter(|all| all.iter().all(|known| known != name)) {
            required.push(name.into());
        }
    }
    if depth == MAX_DEPTH {
        return;
    }
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let [all, any, one] = CHOICES.map(|key| list(&schema[key]).iter().take(MAX_ALTERNATIVES));
    all.chain(referred).for_each(|part| gather(root, part, depth + 1, properties, required));
    any.chain(one).for_each(|option| gather(root, option, depth + 1, properties, &mut None));
}

/// Mends the mistakes that servers often make further in.
fn repair(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    let is_array = list(&schema["type"]).iter().chain([&schema["type"]]).any(|kind| kind == "array");
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| key != "$schema" && (key != "required" || value.is_array()));
    if is_array {
        schema.entry("items").or_insert(json!({}));
    }
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(inner)) => {
                inner.values_mut().for_each(repair)
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(inner)) => inner.iter_mut().for_each(repair),
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => repair(inner),
            _ => {}
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_is_always_a_plain_object() {
        let text = json!({"type": "string"});
        for (given, properties, required) in [
            (json!({}), json!({}), json!(null)),
            (json!({"type": "string", "properties": [], "required": ["gone"]}), json!({}), json!(null)),
            (json!({"$ref": "#"}), json!({}), json!(null)),
            (
                json!({"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": text}, "required": ["a"]}}}),
                json!({"a": text}),
                json!(["a"]),
            ),
            (
                json!({"oneOf": [
                    {"properties": {"kind": {"const": 1}, "a": text}, "required": ["a"]},
                    {"properties": {"kind": {"const": 2}}},
                ]}),
                json!({"kind": {"anyOf": [{"const": 1}, {"const": 2}]}, "a": text}),
                json!(null),
            ),
            (
                json!({"properties": {"required": {"type": "array", "required": true}, "any": true}}),
                json!({"required": {"type": "array", "items": {}}, "any": {}}),
                json!(null),
            ),
        ] {
            let schema = acceptable(&given);
            assert_eq!([&schema["properties"], &schema["required"]], [&properties, &required]);
            assert!(schema["type"] == "object" && schema["oneOf"].is_null() && schema["$ref"].is_null());
        }
    }
}
