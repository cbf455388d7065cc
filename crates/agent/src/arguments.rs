//! Reads a call's arguments, converting values that have the right meaning in the wrong type.

use serde_json::{Map, Value};

/// The error completes the sentence "The arguments ...". Values that cannot be converted are left for the
/// tool to refuse.
pub(crate) fn parse(text: &str, schema: &Value) -> Result<Value, String> {
    if text.trim().is_empty() {
        return Ok(Value::Object(Map::new()));
    }
    let mut value = serde_json::from_str(text).map_err(|error| format!("are not valid JSON ({error})"))?;
    convert(&mut value, schema);
    if value.is_object() { Ok(value) } else { Err("must be a JSON object".into()) }
}

fn convert(value: &mut Value, schema: &Value) {
    if let Some(converted) = schema["type"].as_str().and_then(|wanted| converted(value, wanted)) {
        *value = converted;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| convert(item, &schema["items"])),
        Value::Object(fields) => {
            // Models send null for an optional argument that they do not want.
            let is_optional = |name: &str| {
                schema["properties"].get(name).is_some()
                    && !schema["required"]
                        .as_array()
                        .is_some_and(|required| required.iter().any(|r| r == name))
            };
            fields.retain(|name, field| !(field.is_null() && is_optional(name)));
            fields.iter_mut().for_each(|(name, field)| convert(field, &schema["properties"][name]));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}

fn converted(value: &Value, wanted: &str) -> Option<Value> {
    /// Beyond this, a float no longer holds every integer.
    const EXACT: f64 = 9e15;
    match (value, wanted) {
        (Value::String(text), "boolean") => text.trim().to_lowercase().parse().ok().map(Value::Bool),
        (Value::String(text), "integer" | "number") => {
            let number = Value::Number(text.trim().parse().ok()?);
            converted(&number, wanted).or(Some(number))
        }
        (Value::String(text), "array") => serde_json::from_str(text).ok().filter(Value::is_array),
        (Value::String(text), "object") => serde_json::from_str(text).ok().filter(Value::is_object),
        (Value::Number(number), "integer") if number.is_f64() => number
            .as_f64()
            .filter(|float| float.fract() == 0.0 && float.abs() < EXACT)
            .map(|float| (float as i64).into()),
        // A float's spelling is lost by now: `1.10` would become "1.1".
        (Value::Number(number), "string") if !number.is_f64() => Some(number.to_string().into()),
        (Value::Bool(flag), "string") => Some(flag.to_string().into()),
        _ => None,
    }
}
