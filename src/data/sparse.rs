//! A table from the entries that a sparse format lists.

use super::common::{MAX_VALUES, Parsed};
use super::options::ReadOptions;
use super::table::{Table, Values};
use crate::memory::room_for;
use crate::message::message;
use crate::setting::ROWS;

/// A few bytes can claim any shape, so this is lower than for a file that holds all its values.
const MAX_SPARSE_VALUES: u64 = MAX_VALUES / 4;

/// A row, a column and a value.
pub type Entry = (usize, usize, f64);

/// Entries at one place are added. Only as many rows as are needed are made, if all would be too many.
pub fn densified([rows, columns]: [usize; 2], entries: &[Entry], format: &str, options: &ReadOptions) -> Parsed<Table> {
    let fits = |rows: usize| (rows as u64).saturating_mul(columns as u64) <= MAX_SPARSE_VALUES;
    let kept = options.rows.filter(|_| !fits(rows)).map_or(rows, |kept| kept.min(rows));
    if !fits(kept) {
        return Err(message!(
            "is {rows} by {columns}, over the limit of {MAX_SPARSE_VALUES} values once its zeros are filled in; use {ROWS}"
        ));
    }
    room_for(8.0 * (kept * columns) as f64)?;
    let mut values = vec![0.0; kept * columns];
    entries
        .iter()
        .filter(|entry| entry.0 < kept)
        .for_each(|&(row, column, value)| values[row * columns + column] += value);
    let mut table = Table::new(Values::Floats(values), columns, format)?;
    table.rows_in_file = rows;
    table.skipped.extend((kept < rows).then(|| format!("the other {} rows", rows - kept)));
    Ok(table)
}

/// The lines that hold more than a comment, less that comment, with their numbers.
pub fn content_lines(text: &str, comment: char) -> impl Iterator<Item = (usize, &str)> {
    let content = text.lines().map(move |line| line.split(comment).next().unwrap_or_default().trim());
    (1..).zip(content).filter(|(_, line)| !line.is_empty())
}

pub fn finite(word: &str) -> Option<f64> {
    word.parse().ok().filter(|value: &f64| value.is_finite())
}
