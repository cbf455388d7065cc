//! The JSON Schema of the settings, which also knows every key and its default.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{Config, Settings};

pub(super) struct Known {
    pub key: String,
    pub is_table: bool,
    pub default: Value,
}

impl Config {
    /// The JSON Schema of a file of settings, for editors to check and complete it.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Settings>().to_value()
    }
}

/// Each table comes before its keys. Those of profiles are not among them.
pub(super) fn keys() -> Vec<Known> {
    keys_below("", &Config::schema())
}

fn keys_below(prefix: &str, schema: &Value) -> Vec<Known> {
    let with_inner = |(name, schema): (&String, &Value)| {
        let key = format!("{prefix}{name}");
        let inner = keys_below(&format!("{key}."), schema);
        [Known { key, is_table: schema["type"] == "object", default: schema["default"].clone() }]
            .into_iter()
            .chain(inner)
    };
    schema["properties"].as_object().into_iter().flatten().flat_map(with_inner).collect()
}
