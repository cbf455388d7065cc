//! How an action looks while it runs, and once it has a result.

use anstyle::Style;
use ironhand_sdk::events::{Action, ActionResult, Decision, Details, EventId, Outcome};

use crate::style::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG};
use crate::text::{Breaks, Line, paragraph, spaces};
use crate::{diff, markdown, units, words};

const LIVE_BYTES: usize = 8192;
const HEADING_ROWS: usize = 8;
const HEAD_LINES: usize = 3;
const TAIL_LINES: usize = 6;
const DIFF_ROWS: usize = 60;
const QUIET_TOOLS: [&str; 4] = ["file_editor", "load_tools", "task_tracker", "invoke_skill"];

/// An action without a result.
pub(super) struct Open {
    action: Action,
    verb: String,
    subject: String,
    is_started: bool,
    decision: Option<Decision>,
    /// The end of what it has printed.
    output: String,
    /// The calls that it has made, if it is a cell.
    calls: Vec<Line>,
}

impl Open {
    pub(super) fn new(action: &Action, root: &str) -> Self {
        let (verb, subject) = headline(action, root);
        let (is_started, decision, output, calls) = Default::default();
        Self { action: action.clone(), verb: verb.into(), subject, is_started, decision, output, calls }
    }

    pub(super) fn parent(&self) -> Option<EventId> {
        self.action.parent
    }

    pub(super) fn start(&mut self) {
        self.is_started = true;
    }

    pub(super) fn decided(&mut self, decision: &Decision) {
        self.decision = Some(decision.clone());
    }

    pub(super) fn is_running(&self) -> bool {
        self.is_started && !["finish", "think"].contains(&self.verb.as_str())
    }

    pub(super) fn hear(&mut self, text: &str) {
        self.output += text;
        self.output.drain(..self.output.ceil_char_boundary(self.output.len().saturating_sub(LIVE_BYTES)));
    }

    pub(super) fn live(&self, width: usize, most: usize) -> Vec<Line> {
        let mut rows = self.heading(FAINT, width);
        rows.truncate(2);
        let lines: Vec<_> = self.output.lines().collect();
        // A progress bar draws itself over and over.
        let last_drawn = |line: &&str| {
            Line::new(FAINT, "  │ ")
                .with(PLAIN, line.rsplit('\r').find(|it| !it.is_empty()).unwrap_or_default())
        };
        rows.extend(lines[lines.len().saturating_sub(most)..].iter().map(last_drawn));
        rows
    }

    /// Takes in a call that this cell has made. What that printed is the cell's business.
    pub(super) fn adopt(&mut self, call: &Self, result: &ActionResult, width: usize) {
        self.calls.push(
            Line::new(FAINT, &format!("  ↳ {} {}", call.verb, units::clipped(&call.subject, width)))
                .clip(width),
        );
        if result.outcome != Outcome::Done
            || result.details.as_ref().is_some_and(|it| !it.edited_paths().is_empty())
        {
            let mut body = Body { rows: Vec::new(), width, is_whole: false };
            call.tell(result, &mut body);
            self.calls.extend(body.rows);
        }
    }

    /// Unless `is_whole`, long parts are cut.
    pub(super) fn finished(&self, result: &ActionResult, width: usize, is_whole: bool) -> Vec<Line> {
        if self.verb == "think" && self.action.invalid.is_none() {
            return markdown::render(&self.subject, FAINT.italic(), width);
        }
        let mark = match (result.outcome, &result.details) {
            (Outcome::Interrupted | Outcome::Skipped, _)
            | (_, Some(Details::Command { exit_code: None, .. })) => CAUTION,
            (Outcome::Done, Some(Details::Command { exit_code: Some(1..), .. })) | (Outcome::Failed, _) => {
                BAD
            }
            (_, Some(Details::Tests(run))) if run.exit_code != 0 => BAD,
            _ => GOOD,
        };
        let mut body = Body { rows: Vec::new(), width, is_whole };
        body.first(self.heading(mark, width), HEADING_ROWS);
        body.first(self.calls.clone(), DIFF_ROWS);
        self.tell(result, &mut body);
        body.rows
    }

    fn heading(&self, mark: Style, width: usize) -> Vec<Line> {
        let start = Line::new(mark, "● ").with(ACCENT.bold(), &self.verb);
        let (mut lines, indent) = (self.subject.lines(), spaces(4));
        let first = start.with(PLAIN, " ").with(STRONG, lines.next().unwrap_or_default());
        let mut rows = first.wrap(width.saturating_sub(4), Breaks::BetweenWords);
        let first_rows = rows.len();
        rows[1..].iter_mut().for_each(|row| *row = indent.clone().then(row));
        rows.extend(
            lines.flat_map(|line| Line::new(PLAIN, line).hang(&indent, &indent, width, Breaks::Anywhere)),
        );
        let number = Line::new(FAINT, &format!("  [{}]", self.action.step));
        if let Some(row) = rows.iter_mut().take(first_rows).rfind(|row| row.width() + number.width() <= width)
        {
            *row = row.clone().then(&number);
        }
        rows
    }

    fn tell(&self, result: &ActionResult, body: &mut Body) {
        let (text, tool) = (result.text(), self.action.tool.as_str());
        match &self.decision {
            Some(decision @ (Decision::Reject { .. } | Decision::Withdrawn)) => {
                return body.remark(CAUTION, &words::decision(decision).1);
            }
            Some(decision) => body.remark(FAINT, &words::decision(decision).1),
            None => {}
        }
        match (&result.details, result.outcome) {
            (Some(Details::Edit { diff, .. }), _) => body.diff(diff),
            (Some(Details::Patch { files }), _) => {
                for file in files {
                    body.remark(STRONG, &words::name(&file.path));
                    body.diff(&file.diff);
                }
            }
            (Some(Details::Tests(run)), _) => {
                let verdict = run.verdict();
                body.output(PLAIN, text.split_once(&verdict).map_or("", |(_, rest)| rest.trim()));
                body.remark(
                    if run.passed() {
                        GOOD
                    } else if run.exit_code == 0 {
                        CAUTION
                    } else {
                        BAD
                    },
                    &verdict,
                );
            }
            (Some(Details::Delegation { conversation }), outcome) => {
                let report = text.rsplit_once("\n\n[The report of task").map_or(&*text, |(report, _)| report);
                body.prose(if outcome == Outcome::Done { PLAIN } else { CAUTION }, report);
                body.remark(FAINT, &format!("conversation {}", units::short_id(conversation)));
            }
            (Some(Details::Command { exit_code, status }), _) => {
                body.output(PLAIN, text.strip_suffix(&format!("[{status}]")).unwrap_or(&text));
                // The rest of a status is advice for the model.
                match (exit_code, status.split(". ").next().unwrap_or(status)) {
                    (_, "exit code 0") => {}
                    (Some(0), brief) => body.remark(FAINT, brief),
                    (Some(_), brief) => body.remark(BAD, brief),
                    (None, brief) => body.remark(CAUTION, brief),
                }
            }
            (_, Outcome::Done) if !body.is_whole && QUIET_TOOLS.contains(&tool) => {}
            (_, Outcome::Done)
                if !body.is_whole
                    && (["grep", "glob", "fetch", "recall"].contains(&tool)
                        || tool.starts_with("browser_")) =>
            {
                let lines =
                    text.lines().map(|line| Line::new(FAINT, "  │ ").with(FAINT, line).clip(body.width));
                body.first(lines.collect(), HEAD_LINES);
            }
            (_, Outcome::Done) => body.output(PLAIN, &text),
            (_, Outcome::Failed) => body.prose(BAD, &text),
            _ => body.prose(CAUTION, &text),
        }
        if result.details.as_ref().is_some_and(|details| !details.edited_paths().is_empty()) {
            text.lines()
                .filter_map(|line| line.strip_prefix("Warning: "))
                .for_each(|it| body.remark(CAUTION, it));
        }
    }
}

/// A verb, and what it acts on. The to-do list itself has a place of its own.
pub(crate) fn headline<'a>(action: &'a Action, root: &str) -> (&'a str, String) {
    if action.tool != "task_tracker" {
        return words::action(action, root);
    }
    let progress = action.arguments["task_list"].as_array().map(|tasks| {
        let done = tasks.iter().filter(|task| task["status"] == "done").count();
        let at_hand = tasks.iter().find(|task| task["status"] == "in_progress");
        let at_hand = at_hand.and_then(|task| task["title"].as_str()).map(|title| format!(", now: {title}"));
        format!("{done} of {} done{}", tasks.len(), at_hand.unwrap_or_default())
    });
    ("to-do", progress.unwrap_or_default())
}

/// The rows of one result.
pub(super) struct Body {
    pub rows: Vec<Line>,
    pub width: usize,
    pub is_whole: bool,
}

impl Body {
    pub(super) fn remark(&mut self, style: Style, text: &str) {
        self.rows.extend(paragraph(&spaces(2), style, text, self.width));
    }

    pub(super) fn output(&mut self, style: Style, text: &str) {
        self.both_ends(style, text, Breaks::Anywhere);
    }

    fn prose(&mut self, style: Style, text: &str) {
        self.both_ends(style, text, Breaks::BetweenWords);
    }

    /// An error is usually last.
    fn both_ends(&mut self, style: Style, text: &str, breaks: Breaks) {
        let (lines, bar): (Vec<_>, _) = (text.trim_end().lines().collect(), Line::new(FAINT, "  │ "));
        let is_cut = !self.is_whole && lines.len() > HEAD_LINES + TAIL_LINES + 1;
        let hidden = if is_cut { HEAD_LINES..lines.len() - TAIL_LINES } else { 0..0 };
        for (index, line) in lines.iter().enumerate() {
            if !hidden.contains(&index) {
                self.first(Line::new(style, line).hang(&bar, &bar, self.width, breaks), HEAD_LINES);
            } else if index == hidden.start {
                self.gap(hidden.len());
            }
        }
    }

    fn diff(&mut self, diff: &str) {
        let rows = diff::render(diff, self.width.saturating_sub(2));
        self.first(rows.iter().map(|row| spaces(2).then(row)).collect(), DIFF_ROWS);
    }

    fn first(&mut self, rows: Vec<Line>, most: usize) {
        let hidden = if self.is_whole || rows.len() <= most + 1 { 0 } else { rows.len() - most };
        self.rows.extend_from_slice(&rows[..rows.len() - hidden]);
        if hidden > 0 {
            self.gap(hidden);
        }
    }

    fn gap(&mut self, lines: usize) {
        let text = format!("  ┆ {} (Ctrl-O)", units::counted(lines as u64, "more line"));
        self.rows.push(Line::new(FAINT, &text));
    }
}
