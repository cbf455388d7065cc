//! A simple command's words as a program, options and operands.

use super::tables::{VALUED, WITH_SUBCOMMANDS, is_among, lookup};

pub(crate) struct Line<'a> {
    pub program: &'a str,
    pub options: Vec<Flag<'a>>,
    pub operands: Vec<&'a str>,
    /// Where the first operand is among the words, or their number.
    pub first_operand: usize,
}

pub(crate) struct Flag<'a> {
    /// `-r` for each letter of `-rf`, and `--output` for `--output=x`.
    pub name: String,
    pub value: Option<&'a str>,
    pub word: &'a str,
    /// Whether it comes before every operand.
    pub is_leading: bool,
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl<'a> Line<'a> {
    pub(crate) fn new(words: &'a [String]) -> Self {
        let program = match base_name(words.first().map_or("", String::as_str)) {
            name if ["python", "pip"].contains(&unversioned(name)) => unversioned(name),
            name => name,
        };
        let valued = lookup(VALUED, program).unwrap_or("");
        let takes_value = |name: &str| valued.split_whitespace().any(|option| option == name);
        let mut line =
            Self { program, options: Vec::new(), operands: Vec::new(), first_operand: words.len() };
        let (mut rest, mut has_ended) = (words.iter().map(String::as_str).enumerate().skip(1), false);
        while let Some((index, word)) = rest.next() {
            let is_leading = line.operands.is_empty();
            let mut add = |name: &str, attached: Option<&'a str>| {
                let value = attached
                    .or_else(|| takes_value(name).then(|| rest.next()).flatten().map(|(_, word)| word));
                line.options.push(Flag { name: name.into(), value, word, is_leading });
            };
            if word == "--" && !has_ended {
                has_ended = true;
            } else if has_ended || word.len() < 2 || !word.starts_with('-') {
                // `cargo +nightly test`
                if !(program == "cargo" && word.starts_with('+')) {
                    line.first_operand = line.first_operand.min(index);
                    line.operands.push(word);
                }
            } else if word.starts_with("--") || takes_value(word) {
                let (name, value) =
                    word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                add(name, value);
            } else {
                for (at, letter) in word.char_indices().skip(1).take(32) {
                    let name = format!("-{letter}");
                    let after = &word[at + letter.len_utf8()..];
                    add(&name, Some(after).filter(|after| !after.is_empty() && takes_value(&name)));
                    if takes_value(&name) {
                        break;
                    }
                }
            }
        }
        line
    }

    /// The options that have one of these names, which `|` separates. A long one may be cut short.
    pub(crate) fn all<'s>(&'s self, names: &'s str) -> impl Iterator<Item = &'s Flag<'a>> {
        self.options.iter().filter(move |flag| {
            let is_short_for = |name: &str| flag.name.len() > 3 && name.starts_with(&flag.name);
            names.split('|').any(|name| name == flag.name || name == flag.word || is_short_for(name))
        })
    }

    pub(crate) fn option<'s>(&'s self, names: &'s str) -> Option<&'s Flag<'a>> {
        self.all(names).next()
    }

    /// Fits a table's entry: a program, then its first operands and any options, each with `|` between choices.
    pub(super) fn fit(&self, entry: &str) -> Option<Fit<'a>> {
        let mut wanted = entry.split_whitespace();
        wanted.next()?.split('|').find(|name| *name == self.program)?;
        let mut fit = Fit { operands: 0, decisive: None };
        for choices in wanted {
            if choices.starts_with('-') {
                fit.decisive = Some(self.option(choices)?.word);
            } else {
                let operand = *self.operands.get(fit.operands)?;
                // Scripts have names such as `deploy:prod`.
                let stem =
                    operand.split(':').next().filter(|stem| ["deploy", "publish", "release"].contains(stem));
                choices
                    .split('|')
                    .find(|&choice| choice == operand || choice == "*" || Some(choice) == stem)?;
                let is_subcommand = fit.operands == 0 && is_among(WITH_SUBCOMMANDS, self.program);
                fit.decisive = (!is_subcommand).then_some(operand);
                fit.operands += 1;
            }
        }
        Some(fit)
    }

    /// The most specific of these entries, which commas separate, that fits.
    pub(super) fn best_fit(&self, entries: &str) -> Option<Fit<'a>> {
        entries.split(',').filter_map(|entry| self.fit(entry)).max_by_key(|fit| fit.operands)
    }
}

pub(super) struct Fit<'a> {
    /// How many operands the entry names.
    pub operands: usize,
    /// The last word that it took, beyond the program and its subcommand.
    pub decisive: Option<&'a str>,
}

fn unversioned(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
