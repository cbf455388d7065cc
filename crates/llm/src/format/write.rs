//! Writing large values straight into a body.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::history::Image;

/// An image's bytes in base64.
pub(super) struct Base64<'a>(pub Image<'a>);

/// An image as a `data:` URL.
pub(super) struct DataUrl<'a>(pub Image<'a>);

/// Valid JSON, embedded as the model spelt it, less the whitespace between tokens.
pub(super) struct Json<'a>(pub &'a str);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0.bytes, &BASE64_STANDARD))
    }
}

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let data = Base64Display::new(self.0.bytes, &BASE64_STANDARD);
        serializer.collect_str(&format_args!("data:{};base64,{data}", self.0.media_type))
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut in_string, mut is_escaped) = (false, false);
        let mut compact = self.0.to_owned();
        compact.retain(|c| {
            in_string ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            in_string || !c.is_ascii_whitespace()
        });
        RawValue::from_string(compact).map_err(S::Error::custom)?.serialize(serializer)
    }
}
