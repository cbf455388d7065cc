//! A Markdown table, whose widest columns wrap until it fits.

use pulldown_cmark::Alignment;

use crate::style::FAINT;
use crate::text::{Breaks, Line, spaces};

const GAP: usize = 2;
const NARROWEST: usize = 4;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Row by row. The parser gives every row as many as the heading has.
    cells: Vec<Line>,
}

impl Table {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub(super) fn add_cell(&mut self, cell: Line) {
        self.cells.push(cell);
    }

    pub(super) fn lay_out(&self, width: usize) -> Vec<Line> {
        let count = self.alignments.len().max(1);
        let natural = |column| self.cells.iter().skip(column).step_by(count).map(Line::width).max();
        let mut widths: Vec<_> = (0..count).map(|column| natural(column).unwrap_or(0).min(width)).collect();
        while widths.iter().sum::<usize>() + GAP * (count - 1) > width
            && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > NARROWEST)
        {
            *widest -= 1;
        }
        let mut lines = Vec::new();
        for (index, row) in self.cells.chunks(count).enumerate() {
            lines.extend(self.row(row, &widths));
            if index == 0 {
                let rules: Vec<_> =
                    widths.iter().map(|&width| Line::new(FAINT, &"─".repeat(width))).collect();
                lines.extend(self.row(&rules, &widths));
            }
        }
        lines
    }

    fn row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let wrapped: Vec<_> =
            cells.iter().zip(widths).map(|(cell, &width)| cell.wrap(width, Breaks::BetweenWords)).collect();
        let line = |index| {
            let (mut line, mut start) = (Line::default(), 0);
            for ((cell, width), alignment) in wrapped.iter().zip(widths).zip(&self.alignments) {
                if let Some::<&Line>(part) = cell.get(index) {
                    let spare = width.saturating_sub(part.width());
                    let before = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    let gap = spaces((start + before).saturating_sub(line.width()));
                    line = line.then(&gap).then(part);
                }
                start += width + GAP;
            }
            line
        };
        (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
    }
}
