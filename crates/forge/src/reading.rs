//! An issue or a pull request with all that has been said on it, as a model reads it.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use ironhand_sdk::hosting::{keep_both_ends, left_out};
use ironhand_sdk::{Error, ErrorKind, Result};

use crate::model::{Check, CheckState, Comment, Thread};
use crate::{Person, Project, Pull, Subject, marker};

const LONGEST_TEXT: usize = 20_000;
const LONGEST_WHOLE: usize = 150_000;

pub(crate) struct Reading {
    pub subject: Subject,
    pub title: String,
    pub is_open: bool,
    pub pull: Option<Pull>,
    /// Those that are not resolved.
    pub threads: Vec<Thread>,
    pub checks: Vec<Check>,
    /// The first is its description.
    comments: Vec<Comment>,
    /// Whether each author can write, or why the token may not ask.
    access: Result<HashMap<Person, bool>>,
    answered: HashSet<String>,
}

impl Project {
    /// The number of a pull request will do for an issue, where the forge counts them together.
    pub(crate) async fn read(&self, subject: Subject) -> Result<Reading> {
        let (forge, name) = (&self.forge, &*self.address.repository);
        let issue = match subject {
            Subject::Issue(number) => Some(forge.issue(name, number).await?).filter(|issue| !issue.is_pull),
            Subject::Pull(_) => None,
        };
        let (mut threads, mut checks) = (Vec::new(), Vec::new());
        let (subject, title, is_open, description, pull) = match issue {
            Some(it) => (
                subject,
                it.title,
                it.is_open,
                Comment { author: it.author, text: it.body, ..Comment::default() },
                None,
            ),
            None => {
                let pull = forge.pull(name, subject.number()).await?;
                (threads, checks) =
                    tokio::try_join!(forge.threads(name, pull.number), forge.checks(name, &pull.commit))?;
                let description = Comment { text: pull.body.clone(), ..Comment::default() };
                (Subject::Pull(subject.number()), pull.title.clone(), pull.is_open, description, Some(pull))
            }
        };
        let mut comments = forge.comments(name, subject).await?;
        comments.retain(|comment| !comment.text.trim().is_empty());
        comments.sort_by_key(|comment| comment.time);
        comments.insert(0, description);

        let everything = || comments.iter().chain(threads.iter().flat_map(|thread| &thread.comments));
        let access = match self.access_of(everything().map(|it| it.author.clone()).collect()).await {
            Err(error) if error.kind() != ErrorKind::Forbidden => return Err(error),
            access => access,
        };
        let mut reading = Reading {
            subject,
            title,
            is_open,
            pull,
            threads,
            checks,
            comments,
            access,
            answered: HashSet::new(),
        };
        let everything =
            reading.comments.iter().chain(reading.threads.iter().flat_map(|thread| &thread.comments));
        reading.answered = everything
            .filter_map(|it| reading.marker_of(it))
            .flat_map(|(_, ids)| ids.map(String::from))
            .collect();
        reading.threads.retain(|thread| !thread.is_resolved);
        Ok(reading)
    }

    async fn access_of(&self, people: HashSet<Person>) -> Result<HashMap<Person, bool>> {
        let mut access = HashMap::new();
        for person in people.into_iter().filter(|person| !person.name.is_empty()) {
            let can_write = self.can_write(&person).await?;
            access.insert(person, can_write);
        }
        Ok(access)
    }
}

impl Reading {
    /// Without it, a stranger's comment could not be told from a reviewer's.
    pub(crate) fn require_access(&self) -> Result<()> {
        self.access.as_ref().map(drop).map_err(|error| {
            Error::new(
                error.kind(),
                format!("the token may not ask who has write access, as an administrator's may: {error}"),
            )
        })
    }

    /// The ids of those that somebody with write access has written, and that Ironhand has yet to answer.
    pub(crate) fn waiting_in(&self, comments: &[Comment]) -> Vec<String> {
        comments.iter().filter(|it| self.is_waiting(it)).map(|it| it.id.clone()).collect()
    }

    pub(crate) fn waiting_comments(&self) -> Vec<String> {
        self.waiting_in(&self.comments)
    }

    pub(crate) fn is_answered(&self, id: &str) -> bool {
        self.answered.contains(id)
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.state == CheckState::Failed)
    }

    pub(crate) fn text(&self) -> String {
        let mut text =
            format!("# {}: {}{}\n", self.subject, self.title, if self.is_open { "" } else { " (closed)" });
        self.pull.iter().for_each(|pull| _ = writeln!(text, "It merges {} into {}.", pull.branch, pull.base));
        self.comments.iter().for_each(|comment| text += &self.quoted(comment));
        for (thread, number) in self.threads.iter().zip(1..) {
            let place = match thread.line {
                0 => thread.path.clone(),
                line @ 1.. => format!("{}, line {line}", thread.path),
                line => format!("{}, removed line {}", thread.path, line.unsigned_abs()),
            };
            let _ = write!(text, "\n## Thread {number}: {place}\n");
            thread.comments.iter().for_each(|comment| text += &self.quoted(comment));
        }
        for check in &self.checks {
            let _ = write!(text, "\n## Check {}: {:?}\n", check.name.replace('\n', " "), check.state);
            text.extend((check.state == CheckState::Failed).then(|| quote(&check.detail)));
        }
        keep_both_ends(&text, LONGEST_WHOLE, left_out).into()
    }

    fn can_write(&self, person: &Person) -> bool {
        self.access.as_ref().is_ok_and(|access| access.get(person) == Some(&true))
    }

    /// Anybody can type one, so it counts only from those whose token Ironhand might have had.
    fn marker_of<'a>(&self, it: &'a Comment) -> Option<(&'a str, impl Iterator<Item = &'a str> + use<'a>)> {
        marker::read(&it.text).filter(|_| self.can_write(&it.author) || it.author.is_app())
    }

    fn is_waiting(&self, it: &Comment) -> bool {
        let is_persons = marker::read(&it.text).is_none() && self.can_write(&it.author);
        is_persons && !it.id.is_empty() && !it.text.trim().is_empty() && !self.is_answered(&it.id)
    }

    fn quoted(&self, comment: &Comment) -> String {
        let (author, text) = match self.marker_of(comment) {
            Some((text, _)) => ("Ironhand, earlier".into(), text),
            None if comment.author.name.is_empty() => ("Its author".into(), &*comment.text),
            None if self.access.is_err() => {
                (format!("{}, whose access is unknown", comment.author.name), &*comment.text)
            }
            None if !self.can_write(&comment.author) => {
                (format!("{}, who has no write access", comment.author.name), &*comment.text)
            }
            None => (comment.author.name.clone(), &*comment.text),
        };
        let mark = if self.pull.is_some() && self.is_waiting(comment) { " [unanswered]" } else { "" };
        format!("\n{author}{mark}:\n{}", quote(text))
    }
}

/// No line of it can pass for a heading, or for another's comment.
fn quote(text: &str) -> String {
    keep_both_ends(text.trim(), LONGEST_TEXT, left_out)
        .lines()
        .map(|line| format!("> {}\n", line.replace('\r', "")))
        .collect()
}
