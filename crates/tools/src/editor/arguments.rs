//! The arguments as the model gives them, and the request that they amount to.

use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::Edit;
use super::lines::LineRange;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    command: Command,
    /// Absolute, or relative to the workspace root
    pub path: String,
    file_text: Option<String>,
    old_str: Option<String>,
    new_str: Option<String>,
    /// 0 is the top of the file
    insert_line: Option<i64>,
    /// For view: [first, last], from 1, inclusive; last -1 is the end
    view_range: Option<Vec<i64>>,
    /// For replace_lines, in the same form
    line_range: Option<Vec<i64>>,
    // Some models know `new_str` by this name.
    #[schemars(skip)]
    insert_text: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
    ReplaceLines,
    UndoEdit,
}

pub(super) enum Request<'a> {
    View(Option<LineRange>),
    Create(&'a str),
    Edit(Edit<'a>),
    Undo,
}

impl Args {
    pub(super) fn request(&self) -> Result<Request<'_>, String> {
        if self.path.is_empty() {
            return Err("`path` is empty. Name a file, or `.` for the workspace root.".into());
        }
        if self.path == "~" || self.path.starts_with("~/") {
            return Err("`~` is not expanded in `path`. Give the absolute path.".into());
        }
        let usage = self.command.usage();
        if let Some(misplaced) = self.given().find(|name| !usage.contains(&format!("`{name}`"))) {
            return Err(format!("`{misplaced}` does not belong in this call: {usage}."));
        }
        let missing = |name| format!("`{name}` is missing: {usage}.");
        let new = || self.new_text()?.ok_or_else(|| missing("new_str"));
        Ok(match self.command {
            Command::View => Request::View(range("view_range", &self.view_range)?),
            Command::Create => {
                Request::Create(self.file_text.as_deref().ok_or_else(|| missing("file_text"))?)
            }
            Command::StrReplace => {
                let old = self.old_str.as_deref().ok_or_else(|| missing("old_str"))?;
                Request::Edit(Edit::Replace { old, new: new()? })
            }
            Command::Insert => {
                let after = self.insert_line.ok_or_else(|| missing("insert_line"))?;
                Request::Edit(Edit::Insert { after, new: new()? })
            }
            Command::ReplaceLines => {
                let lines = range("line_range", &self.line_range)?.ok_or_else(|| missing("line_range"))?;
                Request::Edit(Edit::ReplaceLines { lines, new: new()? })
            }
            Command::UndoEdit => Request::Undo,
        })
    }

    /// The optional arguments that say something. Some models fill all the others with `""`, `0` or `[]`.
    fn given(&self) -> impl Iterator<Item = &'static str> {
        let text = |value: &Option<String>| value.as_ref().is_some_and(|text| !text.is_empty());
        let list = |value: &Option<Vec<i64>>| value.iter().flatten().any(|&number| number != 0);
        let arguments = [
            ("file_text", text(&self.file_text)),
            ("old_str", text(&self.old_str)),
            ("new_str", text(&self.new_str) || text(&self.insert_text)),
            ("insert_line", self.insert_line.is_some_and(|line| line != 0)),
            ("view_range", list(&self.view_range)),
            ("line_range", list(&self.line_range)),
        ];
        arguments.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }

    fn new_text(&self) -> Result<Option<&str>, String> {
        match (self.new_str.as_deref(), self.insert_text.as_deref()) {
            (Some(""), Some(text)) | (Some(text), Some("")) => Ok(Some(text)),
            (Some(one), Some(other)) if one != other => {
                Err("`new_str` and `insert_text` are one argument, and they differ. Give only `new_str`."
                    .into())
            }
            (one, other) => Ok(one.or(other)),
        }
    }
}

impl Command {
    /// Names, in backticks, exactly the arguments that the command takes.
    fn usage(self) -> &'static str {
        match self {
            Self::View => "view takes `path` and, for part of a file, `view_range`",
            Self::Create => "create takes `path` and the whole content as `file_text`",
            Self::StrReplace => {
                "str_replace takes `path`, `old_str` and `new_str` (\"\" deletes); \
                 to edit by line number, use insert or replace_lines"
            }
            Self::Insert => "insert takes `path`, `insert_line` (0 is the top) and the text as `new_str`",
            Self::ReplaceLines => {
                "replace_lines takes `path`, `line_range` ([first, last]) and `new_str` (\"\" deletes)"
            }
            Self::UndoEdit => "undo_edit takes only `path`",
        }
    }
}

fn range(name: &str, numbers: &Option<Vec<i64>>) -> Result<Option<LineRange>, String> {
    let numbers = numbers.as_deref().unwrap_or_default();
    let line = |number: i64| usize::try_from(number).unwrap_or(usize::MAX);
    match *numbers {
        [] => Ok(None),
        [first @ (1..), -1] => Ok(Some(LineRange { first: line(first), last: None })),
        [first @ (1..), last] if last >= first => {
            Ok(Some(LineRange { first: line(first), last: Some(line(last)) }))
        }
        _ => Err(format!(
            "`{name}` is {numbers:?}. It must be [first, last], counted from 1, with last not before first, \
             or -1 for the end of the file."
        )),
    }
}
