//! Markdown as styled lines, also while it is still arriving.

mod literal;
mod table;

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use self::table::Table;
use crate::style::{ACCENT, FAINT, PLAIN, diff_style};
use crate::text::{Breaks, Line, spaces};

/// A paragraph, a list's item, a table or one line of code. How many there are does not depend on the width.
type Piece = Vec<Line>;

/// A text that arrives bit by bit. What can no longer change is handed out once, for the scrollback.
#[derive(Default)]
pub(crate) struct Stream {
    source: String,
    pieces_taken: usize,
}

impl Stream {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.pieces_taken > 0
    }

    pub(crate) fn push(&mut self, text: &str) {
        self.source += text;
    }

    /// Takes in the whole text. If that does not go on from what was handed out, it is handed out afresh.
    pub(crate) fn complete(&mut self, whole: String) {
        let (streamed, kept) = (self.source.trim(), whole.trim());
        // A call that was written as text is streamed, and is no part of the whole.
        if !kept.starts_with(streamed) && !streamed.starts_with(kept) {
            self.pieces_taken = 0;
        }
        self.source = whole;
    }

    /// Only the last piece of the complete lines can still become something else.
    pub(crate) fn take_settled(&mut self, style: Style, width: usize) -> Vec<Line> {
        let complete = &self.source[..self.source.rfind('\n').map_or(0, |at| at + 1)];
        let mut pieces = pieces(complete, style, width, true);
        pieces.pop();
        let taken = self.pieces_taken;
        self.pieces_taken = taken.max(pieces.len());
        pieces.into_iter().skip(taken).flatten().collect()
    }

    pub(crate) fn rest(&self, style: Style, width: usize, is_growing: bool) -> Vec<Line> {
        pieces(&self.source, style, width, is_growing).into_iter().skip(self.pieces_taken).flatten().collect()
    }
}

/// Code at the top level is not wrapped, so that it can be copied from the terminal as it is.
pub(crate) fn render(source: &str, style: Style, width: usize) -> Vec<Line> {
    pieces(source, style, width, false).concat()
}

fn pieces(source: &str, style: Style, width: usize, is_growing: bool) -> Vec<Piece> {
    let source = &*literal::escape_pipes_in_code(source);
    let mut writer = Writer { width, styles: vec![style], ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        match event {
            // The parser closes a block of code that the text has not closed yet.
            Event::End(TagEnd::CodeBlock) if is_growing && range.end == source.len() => break,
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong)
                if literal::is_part_of_name(source, &range) =>
            {
                let is_strong = matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong));
                writer.take(Event::Text(source[range.start..][..1 + usize::from(is_strong)].into()));
            }
            event => writer.take(event),
        }
    }
    writer.end_piece();
    writer.pieces
}

#[derive(Default)]
struct Writer {
    width: usize,
    pieces: Vec<Piece>,
    piece: Piece,
    line: Line,
    styles: Vec<Style>,
    /// For each open quote or item, what stands before its next row, and before those after that.
    margins: Vec<(Line, Line)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// For each open link, its address and the text so far.
    links: Vec<(String, String)>,
    /// The language of the open block of code.
    code: Option<String>,
    table: Option<Table>,
}

impl Writer {
    fn take(&mut self, event: Event<'_>) {
        let style = self.styles.last().copied().unwrap_or(PLAIN);
        match event {
            Event::Start(tag) => {
                let inner = self.start(tag, style);
                self.styles.push(inner);
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(text) if self.code.is_some() => self.verbatim(&text, style),
            Event::Html(text) => self.verbatim(&text, style),
            Event::Text(text) | Event::InlineHtml(text) => self.write(style, &text),
            Event::Code(text) => self.write(style.fg_color(ACCENT.get_fg_color()), &text),
            Event::SoftBreak | Event::HardBreak => self.end_line(Breaks::BetweenWords),
            Event::TaskListMarker(is_done) => self.write(style, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.begin_block();
                self.write(FAINT, "────────");
                self.end_piece();
            }
            _ => {}
        }
    }

    /// Returns the style of what is inside.
    fn start(&mut self, tag: Tag<'_>, style: Style) -> Style {
        match tag {
            Tag::Emphasis => return style.italic(),
            Tag::Strong | Tag::TableHead => return style.bold(),
            Tag::Strikethrough => return style.strikethrough(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), String::new()));
                return style.underline();
            }
            Tag::Heading { level, .. } => {
                self.begin_block();
                return if level <= HeadingLevel::H2 { style.bold().underline() } else { style.bold() };
            }
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(),
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push((Line::new(FAINT, "▎ "), Line::new(FAINT, "▎ ")));
            }
            Tag::List(first) => {
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.end_piece();
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|it| std::mem::replace(it, *it + 1));
                let mark = Line::new(style, &number.map_or("• ".into(), |number| format!("{number}. ")));
                self.margins.push((mark.clone(), spaces(mark.width())));
            }
            Tag::CodeBlock(kind) => {
                self.begin_block();
                let language =
                    if let CodeBlockKind::Fenced(it) = kind { it.into_string() } else { String::new() };
                self.verbatim(&format!("```{language}\n"), FAINT);
                self.code = Some(language);
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.table = Some(Table::new(alignments));
            }
            _ => {}
        }
        style
    }

    fn end(&mut self, tag: TagEnd) {
        match (tag, &mut self.table) {
            (TagEnd::TableCell, Some(table)) => table.add_cell(std::mem::take(&mut self.line)),
            (TagEnd::Table, _) => {
                let margin: usize = self.margins.iter().map(|(_, rest)| rest.width()).sum();
                let rows = self.table.take().map(|table| table.lay_out(self.width.saturating_sub(margin)));
                for row in rows.into_iter().flatten() {
                    self.line = row;
                    self.end_line(Breaks::Anywhere);
                }
                self.end_piece();
            }
            (TagEnd::Link | TagEnd::Image, _) => {
                if let Some((address, _)) = self.links.pop().filter(|(address, text)| address != text) {
                    self.write(FAINT, &format!(" ({address})"));
                }
            }
            (TagEnd::CodeBlock, _) => {
                self.end_piece();
                self.code = None;
                self.verbatim("```\n", FAINT);
            }
            (TagEnd::Item | TagEnd::BlockQuote(_), _) => {
                // An item with nothing in it still has its mark.
                if self.margins.last().is_some_and(|(first, rest)| first != rest) {
                    self.end_line(Breaks::BetweenWords);
                }
                self.end_piece();
                self.margins.pop();
            }
            (TagEnd::List(_), _) => _ = self.lists.pop(),
            (TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock, _) => self.end_piece(),
            _ => {}
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        self.links.last_mut().into_iter().for_each(|(_, so_far)| *so_far += text);
        self.line.push(style, text);
    }

    fn verbatim(&mut self, text: &str, style: Style) {
        for part in text.split_inclusive('\n') {
            let is_change = self.code.as_deref() == Some("diff") && part.starts_with(['+', '-', '@']);
            self.line
                .push(if is_change { diff_style(part) } else { style }, part.trim_end_matches(['\r', '\n']));
            if part.ends_with('\n') {
                match self.margins.is_empty() {
                    true => self.piece.push(std::mem::take(&mut self.line)),
                    false => self.end_line(Breaks::Anywhere),
                }
                self.end_piece();
            }
        }
    }

    fn begin_block(&mut self) {
        self.end_piece();
        if self.margins.is_empty() && !self.pieces.is_empty() {
            self.piece.push(Line::default());
        }
    }

    fn end_line(&mut self, breaks: Breaks) {
        let (mut first, mut rest) = (Line::default(), Line::default());
        for (next, later) in &mut self.margins {
            (first, rest) = (first.then(next), rest.then(later));
            next.clone_from(later);
        }
        self.piece.extend(std::mem::take(&mut self.line).hang(&first, &rest, self.width, breaks));
    }

    fn end_piece(&mut self) {
        if !self.line.is_empty() {
            self.end_line(if self.code.is_some() { Breaks::Anywhere } else { Breaks::BetweenWords });
        }
        // A gap alone waits for what follows it.
        if self.piece.iter().any(|line| !line.is_empty()) || self.code.is_some() && !self.piece.is_empty() {
            self.pieces.push(std::mem::take(&mut self.piece));
        }
    }
}
