//! Text in columns.

use crate::screen::{PLAIN, STRONG, Screen};

pub(crate) fn print<const N: usize>(
    screen: &mut Screen,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for (index, row) in rows.iter().enumerate() {
        let padded: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        screen.line(if index == 0 { STRONG } else { PLAIN }, padded.join("  ").trim_end());
    }
}
