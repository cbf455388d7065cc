//! JSON Schema, reduced to the subset of OpenAPI that Gemini takes and that Ollama passes on.
//!
//! The result only guides the model. Arguments are still checked against the original.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::{list, string};

type Schema = Map<String, Value>;

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

/// References can describe an endless or enormous tree, so past these limits they stay unexpanded.
const MOST_REFERENCES: usize = 256;
const DEEPEST_REFERENCE: usize = 8;

/// The schema of a tool's arguments. It is always an object with `properties`.
pub(super) fn simplify(root: &Value) -> Value {
    let mut walk = Walk { root, open: Vec::new(), references: 0 };
    let mut schema = walk.schema(root);
    // Arguments cannot be a choice among objects, so they get the properties of every alternative.
    let alternatives = schema.shift_remove("anyOf").unwrap_or_default();
    let mut properties = Schema::new();
    let own = schema.get("properties");
    for found in own.into_iter().chain(list(&alternatives).iter().map(|option| &option["properties"])) {
        for (name, property) in found.as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    let mut simple = json!({ "type": "object", "properties": properties });
    if let Some(required) = schema.shift_remove("required") {
        simple["required"] = required;
    }
    simple
}

struct Walk<'a> {
    root: &'a Value,
    /// The references that are being expanded, outermost first.
    open: Vec<&'a str>,
    references: usize,
}

/// A schema with its references and `allOf` merged in.
#[derive(Default)]
struct Flat<'a> {
    sources: Vec<&'a Value>,
}

impl<'a> Flat<'a> {
    fn get(&self, name: &str) -> &'a Value {
        self.sources.iter().find_map(|source| source.get(name)).unwrap_or(&Value::Null)
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &'a Value> {
        self.sources.iter().filter_map(move |source| source.get(name))
    }

    fn values(&self) -> &'a [Value] {
        self.all("const").next().map_or(list(self.get("enum")), std::slice::from_ref)
    }

    /// The types that it names, or else the one that its other keywords imply.
    fn types(&self) -> Vec<&'a str> {
        let named = self.get("type");
        let is_named = |kind: &&str| list(named).iter().chain([named]).any(|name| name == kind);
        let types: Vec<_> = TYPES.into_iter().filter(is_named).collect();
        let implied = match self.values().iter().find(|value| !value.is_null()) {
            _ if !types.is_empty() => return types,
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(_)) => "number",
            _ if self.get("properties").is_object() => "object",
            _ if !self.get("items").is_null() => "array",
            _ => "string",
        };
        vec![implied]
    }
}

impl<'a> Walk<'a> {
    fn schema(&mut self, source: &'a Value) -> Schema {
        let depth = self.open.len();
        let mut flat = Flat::default();
        self.flatten(source, &mut flat);
        let choices: Vec<_> = flat.all("anyOf").chain(flat.all("oneOf")).flat_map(list).collect();
        let mut options = Vec::new();
        // Beside `properties`, a choice only says which of them go together.
        if choices.is_empty() || flat.get("properties").is_object() {
            options.extend(
                flat.types().into_iter().filter(|kind| *kind != "null").map(|kind| self.typed(kind, &flat)),
            );
        } else {
            for choice in choices.into_iter().filter(|choice| choice["type"] != "null") {
                options.push(self.schema(choice));
            }
        }
        self.open.truncate(depth);
        choose(options, flat.get("description").as_str())
    }

    fn flatten(&mut self, source: &'a Value, flat: &mut Flat<'a>) {
        static OPAQUE: LazyLock<Value> = LazyLock::new(|| json!({ "type": "object" }));
        flat.sources.push(source);
        if let Some(reference) = source["$ref"].as_str() {
            let has_room = self.references < MOST_REFERENCES && self.open.len() < DEEPEST_REFERENCE;
            match reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) {
                Some(target) if has_room && !self.open.contains(&reference) => {
                    self.references += 1;
                    self.open.push(reference);
                    self.flatten(target, flat);
                }
                _ => flat.sources.push(&OPAQUE),
            }
        }
        list(&source["allOf"]).iter().for_each(|part| self.flatten(part, flat));
    }

    fn typed(&mut self, kind: &str, flat: &Flat<'a>) -> Schema {
        let (kind, limits): (_, &[&str]) = match kind {
            "integer" | "number" => (kind, &["minimum", "maximum"]),
            "array" => (kind, &["minItems", "maxItems"]),
            "boolean" | "object" => (kind, &[]),
            _ => ("string", &["minLength", "maxLength"]),
        };
        let mut schema = Schema::from_iter([("type".to_owned(), kind.into())]);
        for name in limits.iter().filter(|name| flat.get(name).is_number()) {
            schema.insert((*name).to_owned(), flat.get(name).clone());
        }
        // Only strings can be listed, and no empty one. Other values go in the description.
        let values: Vec<_> = flat.values().iter().filter(|value| !value.is_null()).cloned().collect();
        if values.iter().any(|value| kind != "string" || string(value).is_empty()) {
            schema.insert("description".into(), format!("One of {}.", Value::from(values)).into());
        } else if !values.is_empty() {
            schema.insert("enum".into(), values.into());
        }
        if kind == "array" {
            let items = flat.get("items");
            let first = flat.get("prefixItems").get(0).or(items.get(0));
            schema.insert("items".into(), self.schema(first.unwrap_or(items)).into());
        }
        if kind == "object" {
            self.add_properties(&mut schema, flat);
        }
        schema
    }

    fn add_properties(&mut self, schema: &mut Schema, flat: &Flat<'a>) {
        let declared = flat.all("properties").filter_map(Value::as_object).flatten();
        let properties: Schema =
            declared.map(|(name, property)| (name.clone(), self.schema(property).into())).collect();
        let is_required = |name: &&String| flat.all("required").flat_map(list).any(|listed| listed == *name);
        let required: Vec<_> = properties.keys().filter(is_required).cloned().collect();
        schema.extend((!properties.is_empty()).then(|| ("properties".to_owned(), properties.into())));
        schema.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    }
}

/// One schema for any of `options`. `anyOf` may have nothing beside it, so the first option is the one described.
fn choose(options: Vec<Schema>, description: Option<&str>) -> Schema {
    let mut flat: Vec<Schema> = Vec::new();
    for mut option in options {
        match option.shift_remove("anyOf") {
            Some(nested) => flat.extend(list(&nested).iter().filter_map(Value::as_object).cloned()),
            None => flat.push(option),
        }
    }
    if flat.is_empty() {
        flat.push(Schema::from_iter([("type".to_owned(), "string".into())]));
    }
    if let (Some(description), Some(first)) = (description, flat.first_mut()) {
        let more = first.get("description").map(|more| format!(" {}", string(more)));
        first.insert("description".into(), (description.to_owned() + &more.unwrap_or_default()).into());
    }
    match <[_; 1]>::try_from(flat) {
        Ok([only]) => only,
        Err(several) => Schema::from_iter([("anyOf".to_owned(), several.into())]),
    }
}
