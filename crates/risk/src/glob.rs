//! Patterns in which `*` stands for any text.

/// The literal pieces between the stars. There is always at least one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Glob(Vec<String>);

impl Glob {
    /// A backslash makes the next character literal.
    pub(crate) fn new(pattern: &str) -> Self {
        let (mut glob, mut chars) = (Self::empty(), pattern.chars());
        while let Some(c) = chars.next() {
            match c {
                '*' => glob.0.push(String::new()),
                '\\' => glob.push(chars.next().unwrap_or(c)),
                c => glob.push(c),
            }
        }
        glob
    }

    /// One for each word, with quotes as in a shell. `None` if a quote is left open.
    pub(crate) fn words(pattern: &str) -> Option<Vec<Self>> {
        let (mut words, mut word, mut quote, mut chars) = (Vec::new(), None, None, pattern.chars());
        while let Some(c) = chars.next() {
            if quote.is_none() && c.is_ascii_whitespace() {
                words.extend(word.take());
                continue;
            }
            let word = word.get_or_insert_with(Self::empty);
            match (c, quote) {
                ('\'' | '"', None) => quote = Some(c),
                (c, Some(open)) if c == open => quote = None,
                ('*', None) => word.0.push(String::new()),
                ('\\', None) => word.push(chars.next().unwrap_or(c)),
                (c, _) => word.push(c),
            }
        }
        words.extend(word);
        quote.is_none().then_some(words)
    }

    fn empty() -> Self {
        Self(vec![String::new()])
    }

    pub(crate) fn any() -> Self {
        Self::new("*")
    }

    fn push(&mut self, c: char) {
        if let Some(piece) = self.0.last_mut() {
            piece.push(c);
        }
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        (self.0.len() == 1).then(|| self.start())
    }

    /// What comes before the first star.
    pub(crate) fn start(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    pub(crate) fn is_any(&self) -> bool {
        self.0.len() > 1 && self.0.iter().all(String::is_empty)
    }

    pub(crate) fn starts_open(&self) -> bool {
        self.0.len() > 1 && self.start().is_empty()
    }

    pub(crate) fn ends_open(&self) -> bool {
        self.0.len() > 1 && self.0.last().is_some_and(String::is_empty)
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = self.0.as_slice() else { return self.start() == text };
        let rest = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        rest.and_then(|rest| {
            middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
        })
        .is_some()
    }
}

/// Whether `words` fit `pattern`, in which a lone `*` stands for any number of them.
pub(crate) fn sequence(pattern: &[&Glob], words: &[&str], fits: impl Fn(&Glob, &str) -> bool) -> bool {
    let (mut at, mut word, mut star) = (0, 0, None);
    while let Some(text) = words.get(word) {
        match (pattern.get(at), star) {
            (Some(glob), _) if glob.is_any() => {
                at += 1;
                star = Some((at, word));
            }
            (Some(glob), _) if fits(glob, text) => (at, word) = (at + 1, word + 1),
            (_, Some((after, from))) => {
                (at, word) = (after, from + 1);
                star = Some((at, word));
            }
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(|glob| glob.is_any())
}
