//! A server's result, as the model and a Python cell get it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use ironhand_events::{Content, Outcome};
use ironhand_tools::{Context, ToolOutput};
use serde_json::Value;

const MAX_IMAGES: usize = 8;

/// `result` is a masked `CallToolResult`. Its texts become one, so that one limit applies to them all.
pub(crate) fn convert(mut result: Value, note: Option<&str>, context: &Context) -> ToolOutput {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    let structured = Some(result["structuredContent"].take()).filter(|value| !value.is_null());
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    if blocks.iter().all(|block| block["type"] != "text") {
        texts.extend(structured.as_ref().map(Value::to_string));
    }
    for block in blocks {
        match part(block) {
            Part::Text(text) => texts.push(text),
            Part::Image(_) if images.len() == MAX_IMAGES => {
                texts.push(format!("[An image is left out: a result shows at most {MAX_IMAGES}.]"));
            }
            Part::Image(bytes) => images.push(context.image(bytes)),
        }
    }
    let (is_error, text) = (result["isError"] == true, texts.join("\n"));
    let shown = match (text.trim().is_empty(), is_error) {
        (true, true) => Some("The tool failed, and gave no reason."),
        (true, false) => images.is_empty().then_some("[The tool returned nothing.]"),
        (false, _) => Some(text.as_str()),
    };
    let shown: Vec<_> = note.into_iter().chain(shown).collect();
    let shown = (!shown.is_empty()).then(|| Content::text(shown.join("\n")));
    let mut output = ToolOutput::from(shown.into_iter().chain(images).collect::<Vec<_>>());
    if is_error {
        output.outcome = Outcome::Failed;
        return output;
    }
    output.with_value(structured.unwrap_or(text.into()))
}

enum Part {
    Text(String),
    Image(Vec<u8>),
}

fn part(block: &Value) -> Part {
    let body = block.get("resource").unwrap_or(block);
    let field = |key: &str| body[key].as_str().unwrap_or_default();
    let (uri, media_type) = (field("uri"), body["mimeType"].as_str().unwrap_or("unknown type"));
    Part::Text(match (block["type"].as_str().unwrap_or_default(), body["text"].as_str()) {
        ("text", _) => field("text").into(),
        ("resource", Some(text)) => format!("[Resource {uri}]\n{text}"),
        ("resource_link", _) => {
            format!("[Link to the resource {uri}: {}] {}", field("name"), field("description"))
                .trim_end()
                .into()
        }
        (kind, _) => {
            let mut encoded = field(if kind == "resource" { "blob" } else { "data" }).to_owned();
            encoded.retain(|c| !c.is_ascii_whitespace() && c != '=');
            let what = if uri.is_empty() {
                format!("A part of the kind `{kind}`")
            } else {
                format!("Resource {uri}")
            };
            match STANDARD_NO_PAD.decode(encoded) {
                Ok(bytes) if kind == "image" || media_type.starts_with("image/") => {
                    return Part::Image(bytes);
                }
                Ok(bytes) => format!("[{what} cannot be shown: {} bytes of {media_type}]", bytes.len()),
                Err(_) => format!("[{what} cannot be shown: it is not valid base64]"),
            }
        }
    })
}
