//! An action is judged as a list of parts, each with its own risk and its own way to meet a rule.

use std::rc::Rc;

use ironhand_events::Risk;

/// Stands in a word for text that is known only when the command runs.
pub(crate) const DYNAMIC: char = '\0';

pub(crate) type Words = Rc<[String]>;

pub(crate) struct Part {
    pub risk: Risk,
    pub reason: String,
    pub subject: Subject,
    /// It does nothing by itself, like `cd`, so it needs no rule beside a part that does.
    pub is_inert: bool,
}

/// What a rule's pattern is compared with.
pub(crate) enum Subject {
    Command(Command),
    /// From the workspace root if it is inside, and in full.
    Path {
        short: String,
        full: String,
    },
    Url(url::Url),
    /// Text that may run anything. Deny rules search it, and no pattern allows it.
    Unread(Rc<str>),
    /// A call that only a rule for its whole tool meets.
    Tool,
    /// The same, but such a rule would be too wide to propose.
    Occasion,
}

#[derive(Clone)]
pub(crate) struct Command {
    pub words: Words,
    /// The same with its wrappers, such as `timeout 5`.
    pub wrapped: Words,
    pub cover: Cover,
}

/// What an allow rule must say to cover a command.
#[derive(Clone)]
pub(crate) enum Cover {
    /// Any match will do, and one for this many leading words is safe to propose.
    Prefix(usize),
    /// Any match will do.
    Match,
    /// It must spell out this argument, in which the risk lies.
    Naming(String),
    /// The risk lies in something that the words do not show.
    Nothing,
}

impl Part {
    pub(crate) fn new(risk: Risk, reason: impl Into<String>, subject: Subject) -> Self {
        Self { risk, reason: reason.into(), subject, is_inert: false }
    }
}

/// Text as a reason quotes it: short, and on one line.
pub(crate) fn quoted(text: &str) -> String {
    let shown = |c: char| match c {
        DYNAMIC => '…',
        c if c.is_control() => ' ',
        c => c,
    };
    let mut chars = text.chars().map(shown);
    let start: String = chars.by_ref().take(80).collect();
    format!("`{start}{}`", if chars.next().is_some() { "…" } else { "" })
}
