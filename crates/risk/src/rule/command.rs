//! Patterns for commands. To allow they match strictly, and to deny loosely.

use crate::glob::{Glob, sequence};
use crate::part::{Command, Cover, DYNAMIC};
use crate::shell::{Line, base_name};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CommandPattern(Vec<Glob>);

impl CommandPattern {
    pub(super) fn new(pattern: &str) -> Result<Self, &'static str> {
        let mut words = Glob::words(pattern).ok_or("a quote in it is never closed")?;
        let is_joint = |word: &str| ["&&", "||", "|", ";"].contains(&word);
        if !pattern.contains(['\'', '"']) && pattern.split_whitespace().any(is_joint) {
            return Err("each command of a list or pipeline is judged alone, so write a rule for each");
        }
        // A star at either end reaches over further words.
        if words.last().is_some_and(|word| word.ends_open() && !word.is_any()) {
            words.push(Glob::any());
        }
        if words.first().is_some_and(|word| word.starts_open() && !word.is_any()) {
            words.insert(0, Glob::any());
        }
        Ok(Self(words))
    }

    pub(super) fn allows(&self, command: &Command) -> bool {
        let is_named = match &command.cover {
            Cover::Prefix(_) | Cover::Match => true,
            Cover::Nothing => false,
            Cover::Naming(word) => {
                let names = |glob: &Glob| !glob.is_any() && glob.matches(word) && !word.contains("..");
                !word.contains(DYNAMIC)
                    && (self.0.iter().all(|glob| glob.literal().is_some())
                        || self.0.iter().any(|glob| glob.literal() == Some(word) || names(glob)))
            }
        };
        let pattern: Vec<_> = self.0.iter().collect();
        let fits = |words: &[String]| {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            sequence(&pattern, &words, |glob, word| !word.contains(DYNAMIC) && glob.matches(word))
        };
        is_named && (fits(&command.words) || fits(&command.wrapped))
    }

    /// The program may have a path, options may come anywhere, and a variable may hold a word of the rule.
    pub(super) fn denies(&self, words: &[String]) -> bool {
        let as_written: Vec<_> = words.iter().map(String::as_str).collect();
        if sequence(&self.0.iter().collect::<Vec<_>>(), &as_written, Glob::matches) {
            return true;
        }
        let line = Line::new(words);
        let is_option = |glob: &&Glob| glob.start().len() > 1 && glob.start().starts_with('-');
        let (options, pattern): (Vec<_>, Vec<_>) = self.0.iter().partition(is_option);
        let is_given = |glob: &&Glob| {
            let letters = glob.literal().filter(|option| !option.starts_with("--"));
            let has = |letter: char| line.option(&format!("-{letter}")).is_some();
            letters.is_some_and(|letters| letters.chars().skip(1).all(has))
                || line.options.iter().any(|option| glob.matches(&option.name) || glob.matches(option.word))
        };
        if !options.iter().all(is_given) {
            return false;
        }
        // An option that the tables do not know may take the word after it.
        let unclaimed = words.windows(2).filter(|pair| !pair.iter().any(|word| word.starts_with('-')));
        let unclaimed = unclaimed.map(|pair| pair[1].as_str()).collect();
        [line.operands.clone(), unclaimed].into_iter().any(|operands: Vec<&str>| {
            [line.program, words.first().map_or("", String::as_str)].into_iter().any(|program| {
                let words = [&[program], &operands[..]].concat();
                let is_suggested =
                    |glob: &&Glob| !glob.is_any() && words.iter().any(|word| glob.matches(word));
                pattern.iter().any(is_suggested)
                    && sequence(&pattern, &words, |glob, word| word.contains(DYNAMIC) || glob.matches(word))
            })
        })
    }

    /// Whether the rule's words come in order on one line of `text`.
    pub(super) fn occurs_in(&self, text: &str) -> bool {
        text.replace("\\\n", "").replace(['\'', '"', '\\'], "").lines().any(|line| {
            let mut words = line.split(|c: char| c.is_whitespace() || ";&|()[]{}`,=!$\0".contains(c));
            let mut wanted = self.0.iter().filter(|glob| !glob.is_any());
            wanted.all(|glob| words.any(|word| glob.matches(word) || glob.matches(base_name(word))))
        })
    }
}

/// The pattern to propose for a command.
pub(super) fn covering(command: &Command, is_moderate: bool) -> Option<String> {
    let (words, rest) = match command.cover {
        Cover::Prefix(count) if is_moderate => (command.words.get(..count)?, " *"),
        _ => (&command.words[..], ""),
    };
    let literal = |word: &String| {
        let is_plain =
            !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "'\"\\*;&|()".contains(c));
        if is_plain { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    Some(words.iter().map(literal).collect::<Vec<_>>().join(" ") + rest)
}
