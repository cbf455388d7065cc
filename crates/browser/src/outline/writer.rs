//! Walks the frames' trees, and writes the outline's lines.

use std::collections::HashSet;

use ironhand_tools::Masker;

use super::snapshot::{Frame, Node, Shape};
use super::vocabulary::{CONTROLS, HOLDERS, LANDMARKS, STATES, label, plain_role};
use super::{Line, Listed, Numbers, Outline};
use crate::text::{brief, shorten};

const NAME_BYTES: usize = 200;
const TEXT_BYTES: usize = 600;
const MOST_OPTIONS: usize = 20;

#[derive(Clone, Copy)]
struct Place<'a> {
    frame: &'a Frame,
    /// Where the top of the frame's document is in the viewport.
    offset: f64,
    /// Text here is already part of a control's name.
    is_named: bool,
}

enum Step<'a> {
    Enter(&'a str, Place<'a>),
    EndLine,
}

struct Writer<'a> {
    outline: Outline,
    frames: &'a [Frame],
    numbers: &'a mut Numbers,
    masker: &'a Masker,
    /// A stack in place of recursion, since the page decides the depth.
    steps: Vec<Step<'a>>,
    visited: HashSet<&'a str>,
    line: String,
    /// Text that is not yet in `line`. It is masked as a whole, since markup may run through a secret.
    words: String,
    /// Whether the line holds only what introduces the content to come.
    is_introduction: bool,
    top: f64,
}

pub(super) fn write(outline: Outline, frames: &[Frame], numbers: &mut Numbers, masker: &Masker) -> Outline {
    let (steps, visited, line, words, is_introduction, top) = Default::default();
    let mut writer =
        Writer { outline, frames, numbers, masker, steps, visited, line, words, is_introduction, top };
    writer.open_frame(0, 0.0);
    while let Some(step) = writer.steps.pop() {
        match step {
            Step::Enter(id, place) => writer.enter(id, place),
            Step::EndLine => writer.end_line(),
        }
    }
    writer.end_line();
    writer.outline
}

impl<'a> Writer<'a> {
    fn open_frame(&mut self, position: usize, top: f64) {
        match self.frames.get(position).and_then(|frame| Some((frame, frame.root.as_deref()?))) {
            Some((frame, root)) => {
                self.steps
                    .push(Step::Enter(root, Place { frame, offset: top - frame.scrolled, is_named: false }));
            }
            None => self.put("[This cannot be outlined, and may be too large. Try browser_get_content.]"),
        }
    }

    fn enter(&mut self, id: &'a str, mut place: Place<'a>) {
        let Some(node) = place.frame.nodes.get(id).filter(|_| self.visited.insert(id)) else { return };
        let laid_out = node.dom_id.and_then(|id| place.frame.shapes.get(&id)).copied();
        let shape = laid_out.unwrap_or_default();
        let role = if node.ignored { String::new() } else { node.role.text() };
        if (shape.is_block || role == "LineBreak") && !place.is_named {
            if !self.is_introduction || !self.words.trim().is_empty() {
                self.end_line();
            }
            self.steps.push(Step::EndLine);
        }
        if laid_out.is_some() && self.words.is_empty() && (self.line.is_empty() || self.is_introduction) {
            self.top = place.offset + shape.top;
        }
        let is_editor = !node.property("editable").is_empty() && node.property("focusable") == "true";
        // A large listener is a framework's root, which hears the clicks of everything in it.
        let is_clickable = shape.invites || shape.listens && shape.height < self.outline.view_height / 2.0;
        match (&*role, node.dom_id) {
            ("StaticText", _) if !place.is_named => return self.words += &node.name.text(),
            ("StaticText" | "LineBreak", _) => return,
            ("ListMarker", _) if !place.is_named => {
                return self.introduce(&brief(&node.name.text(), 20, self.masker));
            }
            (_, Some(id)) if CONTROLS.contains(&&*role) || shape.is_select && !node.ignored || is_editor => {
                self.control(node, id, &role, shape, place.frame);
                if !HOLDERS.contains(&&*role) {
                    return;
                }
                place.is_named = !node.name.text().is_empty();
            }
            _ if place.is_named => {}
            ("", _) => {}
            (_, id) => {
                self.structure(node, &role);
                if let Some(id) = id.filter(|_| is_clickable) {
                    let index = self.list(node, id, "clickable").index;
                    self.introduce(&format!("[{index}] clickable"));
                }
            }
        }
        if role == "Iframe" || shape.frame.is_some() && !node.ignored {
            self.end_line();
            return self.open_frame(shape.frame.unwrap_or(usize::MAX), place.offset + shape.top);
        }
        self.steps.extend(node.child_ids.iter().rev().map(|id| Step::Enter(id, place)));
    }

    fn structure(&mut self, node: &Node, role: &str) {
        match role {
            "heading" => self.introduce(&"#".repeat(node.property("level").parse().unwrap_or(2).min(6))),
            "cell" | "gridcell" | "columnheader" | "rowheader" | "LayoutTableCell" => self.introduce("|"),
            _ if LANDMARKS.contains(&role) => {
                let [name, value] =
                    [&node.name, &node.value].map(|field| brief(&field.text(), NAME_BYTES, self.masker));
                if role != "image" || !name.is_empty() {
                    self.put(&format!("<{}>", label(&role.to_lowercase(), &name, &value)));
                }
            }
            _ => {}
        }
    }

    fn control(&mut self, node: &Node, id: u64, role: &str, shape: Shape, frame: &'a Frame) {
        let role = if shape.is_select { "select" } else { &plain_role(role) };
        let Listed { index, name, value, url, states, .. } = self.list(node, id, role);
        let mut text = format!("[{index}] {}", label(role, name, value));
        if name.is_empty() && !url.is_empty() {
            text += &format!(" to {}", shorten(url.clone(), NAME_BYTES));
        }
        if !states.is_empty() {
            text += &format!(" ({})", states.join(", "));
        }
        if shape.is_select {
            text += &self.options(node, frame);
        }
        self.put(&text);
    }

    fn list(&mut self, node: &Node, id: u64, role: &str) -> &Listed {
        let index = self.numbers.of(self.outline.document, id);
        if node.property("focused") == "true" {
            self.outline.focused = Some(index);
        }
        let states = STATES.iter().filter(|(name, value, _)| node.property(name) == *value);
        self.outline.elements.push_mut(Listed {
            index,
            role: role.into(),
            name: brief(&node.name.text(), NAME_BYTES, self.masker),
            value: shorten(self.masker.mask(&node.value.text()).into_owned(), TEXT_BYTES),
            url: brief(&node.property("url"), 2_000, self.masker),
            states: states.map(|(.., word)| *word).collect(),
        })
    }

    fn options(&mut self, select: &Node, frame: &'a Frame) -> String {
        let (mut names, mut waiting) = (Vec::new(), vec![select]);
        while let Some(node) = waiting.pop() {
            if node.role.text() == "option" {
                let is_one_of_many = select.value.text().is_empty() && node.property("selected") == "true";
                let name = brief(&node.name.text(), NAME_BYTES, self.masker);
                names.push(format!("{name:?}{}", if is_one_of_many { " (selected)" } else { "" }));
            }
            let children = node.child_ids.iter().rev().filter_map(|id| frame.nodes.get_key_value(id));
            waiting.extend(children.filter(|(id, _)| self.visited.insert(id)).map(|(_, node)| node));
        }
        let more = names.len().saturating_sub(MOST_OPTIONS);
        names.truncate(MOST_OPTIONS);
        names.extend((more > 0).then(|| format!("and {more} more")));
        format!(" of {}", names.join(", "))
    }

    fn introduce(&mut self, mark: &str) {
        self.put(mark);
        self.is_introduction = true;
    }

    fn put(&mut self, masked: &str) {
        let words = std::mem::take(&mut self.words);
        let words = self.masker.mask(&words);
        // Only preformatted text still has line breaks.
        for (number, line) in words.lines().enumerate() {
            if number > 0 {
                self.break_line();
            }
            self.append(&brief(line, TEXT_BYTES, self.masker));
        }
        self.append(masked);
    }

    fn append(&mut self, part: &str) {
        if part.is_empty() {
            return;
        }
        if self.line.len() > TEXT_BYTES {
            self.break_line();
        }
        self.line += if self.line.is_empty() { "" } else { " " };
        self.line += part;
        self.is_introduction = false;
    }

    fn end_line(&mut self) {
        self.put("");
        self.break_line();
    }

    fn break_line(&mut self) {
        self.is_introduction = false;
        if !self.line.is_empty() {
            self.outline.lines.push(Line { text: std::mem::take(&mut self.line), top: self.top });
        }
    }
}
