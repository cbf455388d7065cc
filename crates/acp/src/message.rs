//! A prompt's blocks, as one message for the agent.

use agent_client_protocol::Result;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::invalid;
use crate::markdown::{inline, longest_run};

pub(crate) struct Message {
    pub text: String,
    pub images: Vec<Vec<u8>>,
}

impl Message {
    /// A mention stays where it is in its sentence, and any content that came with it goes at the end.
    pub(crate) fn read(blocks: Vec<ContentBlock>) -> Result<Self> {
        let (mut text, mut attached, mut images) = (String::new(), String::new(), Vec::new());
        let decode = |data: &str| {
            BASE64_STANDARD
                .decode(data)
                .map_err(|error| invalid(format!("an image is not in base64: {error}")))
        };
        let mut follows_text = false;
        for block in blocks {
            let is_text = matches!(block, ContentBlock::Text(_));
            if std::mem::replace(&mut follows_text, is_text) && is_text {
                text.push('\n');
            }
            match block {
                ContentBlock::Text(block) => text.push_str(&block.text),
                ContentBlock::Image(image) => images.push(decode(&image.data)?),
                ContentBlock::ResourceLink(link) => text.push_str(&mention(&link.uri)),
                ContentBlock::Resource(embedded) => match embedded.resource {
                    EmbeddedResourceResource::TextResourceContents(resource) => {
                        let (name, fence) =
                            (mention(&resource.uri), "`".repeat(longest_run(&resource.text).max(2) + 1));
                        let content = resource.text.strip_suffix('\n').unwrap_or(&resource.text);
                        text.push_str(&name);
                        attached.push_str(&format!(
                            "\n\n{name}, as the editor has it:\n{fence}\n{content}\n{fence}"
                        ));
                    }
                    EmbeddedResourceResource::BlobResourceContents(resource) => {
                        if resource.mime_type.as_ref().is_some_and(|kind| kind.starts_with("image/")) {
                            images.push(decode(&resource.blob)?);
                        } else if !resource.uri.starts_with("file:") {
                            return Err(invalid(format!(
                                "{} is neither text nor an image; save it in the workspace",
                                resource.uri
                            )));
                        }
                        text.push_str(&mention(&resource.uri));
                    }
                    _ => return Err(invalid("a resource is neither text nor an image")),
                },
                _ => return Err(invalid("a prompt can hold text, images and resources, but no audio")),
            }
        }
        Ok(Self { text: text + &attached, images })
    }
}

/// A file goes by its path, which is what tools take. A fragment names the selected lines.
fn mention(uri: &str) -> String {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    inline(path.as_deref().unwrap_or(uri))
}
