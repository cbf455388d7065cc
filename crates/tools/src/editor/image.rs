//! Which images a model can be shown.
//!
//! An image stays in every later request, so one that a provider rejects would end the conversation.

use imagesize::{ImageSize, ImageType};

const MAX_BASE64_BYTES: usize = 5 << 20;
const MAX_SIDE: usize = 8_000;

pub(super) struct Image<'a> {
    pub media_type: &'static str,
    is_complete: bool,
    bytes: &'a [u8],
}

impl<'a> Image<'a> {
    pub(super) fn recognize(bytes: &'a [u8]) -> Option<Self> {
        let has_trailer = |trailer: &[u8]| bytes.windows(trailer.len()).rev().any(|window| window == trailer);
        let (media_type, is_complete) = match imagesize::image_type(bytes).ok()? {
            ImageType::Png => ("image/png", has_trailer(b"IEND")),
            ImageType::Jpeg => ("image/jpeg", has_trailer(b"\xff\xd9")),
            ImageType::Gif => ("image/gif", has_trailer(b"\0;")),
            ImageType::Webp => {
                let (length, content) = bytes.get(4..)?.split_first_chunk()?;
                ("image/webp", content.len() as u64 >= u64::from(u32::from_le_bytes(*length)))
            }
            _ => return None,
        };
        Some(Self { media_type, is_complete, bytes })
    }

    /// Its width and height, or why it cannot be shown.
    pub(super) fn checked_size(&self) -> Result<(usize, usize), String> {
        let size = imagesize::blob_size(self.bytes).ok().filter(|_| self.is_complete);
        let Some(ImageSize { width: width @ 1.., height: height @ 1.. }) = size else {
            return Err("it is damaged or incomplete.".into());
        };
        let excess = if width.max(height) > MAX_SIDE {
            format!("it is {width}x{height} pixels, and the limit is {MAX_SIDE} a side")
        } else if self.bytes.len().div_ceil(3) * 4 > MAX_BASE64_BYTES {
            let limit = MAX_BASE64_BYTES / 4 * 3;
            format!("it has {} bytes, and the limit is {limit} (5 MB as base64)", self.bytes.len())
        } else {
            return Ok((width, height));
        };
        Err(format!("{excess}. Scale or crop a copy in the terminal, and view that."))
    }
}
