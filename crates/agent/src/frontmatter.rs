//! Markdown files that begin with settings in YAML, between `---` lines.

use serde::de::DeserializeOwned;

/// The settings and the rest. The error completes a sentence about the file.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<(T, &str), String> {
    let (start, is_rule) = (text.trim_start(), |line: &str| line.trim_end() == "---");
    let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| is_rule(first)) else {
        return Ok((T::default(), start.trim_end()));
    };
    let length: usize = rest.split_inclusive('\n').take_while(|line| !is_rule(line)).map(str::len).sum();
    let body = rest[length..].strip_prefix("---").ok_or("has no `---` line after its settings")?;
    // So that an error counts lines as the file does.
    let yaml = "\n".repeat(text[..text.len() - rest.len()].matches('\n').count()) + &rest[..length];
    let options = serde_saphyr::options! { strict_booleans: true };
    let settings: Option<T> = serde_saphyr::from_str_with_options(&yaml, options).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
        format!("has settings that cannot be read: {cause}")
    })?;
    Ok((settings.unwrap_or_default(), body.trim()))
}
