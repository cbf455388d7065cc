//! Makes an image fit to be shown to any model.
//!
//! An image stays in every later request, so it has to meet the strictest provider's limits for a request
//! with many images.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use imagesize::{ImageSize, ImageType};

/// Five megabytes as base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 2_000;
const JPEG_QUALITY: u8 = 80;

pub struct Picture {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
    pub size: (usize, usize),
    /// Differs from `size` if the image had to be scaled down.
    pub original_size: (usize, usize),
}

/// The media type, if `bytes` start as an image that models take.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

/// An image within the limits keeps its bytes. The error completes "It cannot be shown: ...".
pub fn fit(bytes: Vec<u8>) -> Result<Picture, String> {
    let media_type = media_type(&bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image.")?;
    let size = imagesize::blob_size(&bytes).ok().filter(|_| is_complete(media_type, &bytes));
    let Some(ImageSize { width: width @ 1.., height: height @ 1.. }) = size else {
        return Err("it is damaged or incomplete.".into());
    };
    let picture = Picture { media_type, bytes, size: (width, height), original_size: (width, height) };
    if width.max(height) <= MAX_SIDE && picture.bytes.len() <= MAX_BYTES {
        return Ok(picture);
    }
    shrink(&picture).map_err(|error| format!("it is too large, and could not be scaled down ({error})."))
}

fn is_complete(media_type: &str, bytes: &[u8]) -> bool {
    let has_trailer = |trailer: &[u8]| bytes.windows(trailer.len()).rev().any(|window| window == trailer);
    match media_type {
        "image/png" => has_trailer(b"IEND"),
        "image/jpeg" => has_trailer(b"\xff\xd9"),
        "image/gif" => has_trailer(b"\0;"),
        _ => bytes
            .get(4..)
            .and_then(<[u8]>::split_first_chunk)
            .is_some_and(|(length, content)| content.len() as u64 >= u64::from(u32::from_le_bytes(*length))),
    }
}

fn shrink(picture: &Picture) -> ImageResult<Picture> {
    let mut decoder = ImageReader::new(Cursor::new(&picture.bytes)).with_guessed_format()?.into_decoder()?;
    // A small file can claim any size.
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);

    let (mut side, mut is_lossless) = (MAX_SIDE as u32, picture.media_type != "image/jpeg");
    loop {
        if image.width().max(image.height()) > side {
            image = image.thumbnail(side, side);
        }
        let mut bytes = Vec::new();
        if is_lossless {
            image.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        } else {
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image.to_rgb8())?;
        }
        if bytes.len() <= MAX_BYTES {
            let media_type = if is_lossless { "image/png" } else { "image/jpeg" };
            return Ok(Picture {
                media_type,
                bytes,
                size: (image.width() as usize, image.height() as usize),
                ..*picture
            });
        }
        if !std::mem::take(&mut is_lossless) {
            side = side * 3 / 4;
        }
    }
}
