//! The `fetch` tool.

mod charset;

use ironhand_tools::{Context, Tool, ToolError, ToolOutput, read_only, tool};
use ironhand_workspace::protocol::fetch::{Fetch, Fetched};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::{address, markdown, text};

const MAX_BYTES: usize = 5_000_000;
const TIMEOUT_MS: u64 = 30_000;
const ERROR_BYTES: usize = 3_000;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    url: String,
    /// Keep HTML as it is.
    #[serde(default)]
    raw: bool,
    start_from_char: Option<usize>,
}

pub(crate) fn fetch() -> impl Tool {
    read_only(tool("fetch", "Get a URL as text, with HTML as Markdown. It runs no scripts.", run))
}

async fn run(arguments: Arguments, context: Context) -> Result<ToolOutput, ToolError> {
    let (workspace, masker) = (context.host().workspace(), context.host().masker());
    let url = address::parse(&arguments.url, &workspace.description().root).map_err(ToolError::new)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ToolError::new("fetch takes only http and https URLs. Read a file with file_editor."));
    }
    let request = Fetch { url: url.to_string(), max_bytes: MAX_BYTES, timeout_ms: TIMEOUT_MS };
    let (fetched, body) = workspace.call(&request, &[]).await.map_err(|failure| {
        let advice = address::advice(&failure.message, workspace.description().network);
        ToolError::new(format!("{url} cannot be fetched: {failure}.{advice}"))
    })?;

    let mut notes = String::new();
    if fetched.url != url.as_str() {
        notes += &format!("[Redirected to {}]\n", text::brief(&fetched.url, 500, masker));
    }
    if let Some(why) = &fetched.cut {
        notes += &format!("[The end is missing: {}.]\n", text::brief(why, 200, masker));
    }
    let whole = read(&fetched, &body[..body.len().min(MAX_BYTES)], arguments.raw, &context).await;
    if !(200..300).contains(&fetched.status) {
        let body = text::shorten(whole.unwrap_or_default(), ERROR_BYTES);
        let message = format!("{notes}{url} answered with status {}.\n{body}", fetched.status);
        return Err(ToolError::new(message.trim_end()));
    }
    let whole = whole.map_err(ToolError::new)?;
    let page = text::page(&whole, arguments.start_from_char.unwrap_or(0)).map_err(ToolError::new)?;
    Ok(ToolOutput::from(notes + &page).with_value(whole))
}

/// The body as masked text.
async fn read(fetched: &Fetched, body: &[u8], raw: bool, context: &Context) -> Result<String, String> {
    let masker = context.host().masker();
    let content_type = fetched.content_type.as_deref().unwrap_or_default().to_ascii_lowercase();
    let is_packed =
        fetched.content_encoding.as_deref().is_some_and(|coding| !matches!(coding, "" | "identity"));
    let start = body.trim_ascii_start().get(..5).unwrap_or_default().to_ascii_lowercase();
    let is_html =
        content_type.contains("html") || content_type.is_empty() && (start == b"<!doc" || start == b"<html");
    let Some(mut source) = charset::decode(body, &content_type, is_html).filter(|_| !is_packed) else {
        let kind = if is_packed { "compressed".into() } else { text::brief(&content_type, 100, masker) };
        return Err(format!(
            "The answer is not text ({} bytes, {kind}). Download it in the terminal, as with curl.",
            body.len()
        ));
    };
    if fetched.cut.is_some() {
        // What is held back here may be the first half of a secret.
        let mut pending = source.clone();
        masker.mask_stream(&mut pending);
        source.truncate(source.len() - pending.len());
    }
    if raw || !is_html {
        return Ok(masker.mask(&source).into_owned());
    }
    let has_scripts = source.contains("<script");
    let text = markdown::convert(source, Url::parse(&fetched.url).ok(), masker).await?;
    let hint = "\n[The page has scripts and little text. The browser would run them.]";
    Ok(if has_scripts && text.len() < 100 { (text + hint).trim_start().into() } else { text })
}
