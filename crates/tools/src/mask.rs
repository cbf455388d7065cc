//! Replaces secrets with named placeholders.

mod forms;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

/// Shorter values are stand-ins such as `none` or `ollama`, and masking them would garble ordinary text.
const MIN_SECRET_LENGTH: usize = 8;
/// Longer stand-ins, which local servers' manuals tell people to use.
const STAND_INS: [&str; 5] =
    ["lm-studio", "not-needed", "placeholder", "no-key-required", "sk-no-key-required"];

/// Knows the secrets. It has no `Debug`, so that it cannot print them.
#[derive(Default)]
pub struct Masker {
    values: Vec<String>,
    /// The values in every form, and the placeholder for each of these.
    patterns: Vec<String>,
    placeholders: Vec<String>,
    /// Many a masker is never used.
    searcher: OnceLock<Option<AhoCorasick>>,
}

impl Masker {
    /// Takes each secret's name and value.
    pub fn new(secrets: impl IntoIterator<Item = (String, String)>) -> Self {
        let (mut masker, mut seen) = (Self::default(), BTreeSet::new());
        for (name, value) in secrets {
            if !Self::can_mask(&value) || masker.values.contains(&value) {
                continue;
            }
            for form in forms::forms(&value) {
                if seen.insert(form.clone()) {
                    masker.patterns.push(form);
                    masker.placeholders.push(format!("<secret:{name}>"));
                }
            }
            masker.values.push(value);
        }
        masker
    }

    fn searcher(&self) -> Option<&AhoCorasick> {
        let build = || {
            let mut builder = AhoCorasick::builder();
            // The default kind is a table, which would take many times the memory and the time to build.
            builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
            builder.build(&self.patterns).ok()
        };
        self.searcher.get_or_init(build).as_ref()
    }

    pub fn can_mask(value: &str) -> bool {
        value.len() >= MIN_SECRET_LENGTH && !STAND_INS.contains(&value)
    }

    pub fn values(&self) -> &[String] {
        &self.values
    }

    pub fn finds_secret(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.searcher().is_some_and(|searcher| searcher.is_match(bytes.as_ref()))
    }

    /// The first placeholder in `text`. Writing one to a file would replace a real secret with its name.
    pub fn find_placeholder(&self, text: &str) -> Option<&str> {
        self.placeholders.iter().map(String::as_str).find(|placeholder| text.contains(placeholder))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.searcher() {
            Some(searcher) if searcher.is_match(text) => {
                searcher.replace_all(text, &self.placeholders).into()
            }
            _ => text.into(),
        }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every string in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Masks a stream. Takes what is safe from the front of `pending`, and leaves what may begin a secret.
    pub fn mask_stream(&self, pending: &mut String) -> String {
        let longest = self.patterns.iter().map(String::len).max().unwrap_or(0);
        let may_begin_secret = |&at: &usize| {
            pending
                .get(at..)
                .is_some_and(|end| self.patterns.iter().any(|v| v.len() > end.len() && v.starts_with(end)))
        };
        let mut cut = (pending.len().saturating_sub(longest)..pending.len())
            .find(may_begin_secret)
            .unwrap_or(pending.len());
        let mut matches =
            self.searcher().into_iter().flat_map(|searcher| searcher.find_iter(pending.as_str()));
        if let Some(spanning) = matches.find(|found| found.start() < cut && cut < found.end()) {
            cut = spanning.start();
        }
        let rest = pending.split_off(cut);
        let mut safe = std::mem::replace(pending, rest);
        self.mask_in_place(&mut safe);
        safe
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_stream_is_masked_like_its_whole(chunks in prop::collection::vec("(abab|ab|é|cd|x){0,4}", 0..8)) {
            let secrets = [("A", "abababab"), ("B", "ababababécd"), ("C", "cdababab")];
            let masker = Masker::new(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())));
            let (mut pending, mut streamed) = (String::new(), String::new());
            for chunk in &chunks {
                pending += chunk;
                streamed += &masker.mask_stream(&mut pending);
            }
            let whole = chunks.concat();
            prop_assert_eq!(streamed + &masker.mask(&pending), masker.mask(&whole));
        }
    }

    #[test]
    fn a_secret_is_masked_as_programs_print_it() {
        let masker = Masker::new([("KEY".into(), "p@ss/w\"o$rd it's".into())]);
        for printed in [
            r#"p@ss/w\"o$rd it's"#,
            r#"p@ss\/w\"o$rd it's"#,
            r#"p@ss/w\"o\$rd it's"#,
            r#"p@ss/w"o$rd it'\''s"#,
            "p%40ss%2Fw%22o%24rd%20it%27s",
            "p%40ss%2Fw%22o%24rd+it%27s",
        ] {
            assert_eq!(masker.mask(printed), "<secret:KEY>", "{printed}");
        }
        for user in ["", "a:", "me:", "you:"] {
            let header = STANDARD.encode(format!("{user}{}\n", masker.values()[0]));
            let masked = masker.mask(&header);
            assert!(masked.contains("<secret:KEY>") && masked.len() <= "<secret:KEY>".len() + 12, "{masked}");
        }
    }

    #[test]
    fn the_random_lines_of_a_longer_secret_are_masked_by_themselves() {
        let key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n-----END KEY-----";
        let masker = Masker::new([("PEM".into(), key.into())]);
        assert_eq!(masker.mask(&key.replace('\n', "\r\n")), "<secret:PEM>");
        let head = "1 -----BEGIN KEY-----\n2 MIIEvQIBADANBgkqhkiG9w0BAQEF\n";
        assert_eq!(masker.mask(head), "1 -----BEGIN KEY-----\n2 <secret:PEM>\n");
    }

    #[test]
    fn secrets_are_named_and_stand_ins_are_left() {
        let masker = Masker::new([("KEY".into(), "sk-0123456789".into()), ("LOCAL".into(), "none".into())]);
        assert_eq!(masker.mask("none has sk-0123456789!"), "none has <secret:KEY>!");
    }
}
