//! The libsvm or svmlight format: on each line a label, and then `COLUMN:VALUE` for each entry that is not 0.

use super::common::Parsed;
use super::labels::Labels;
use super::options::ReadOptions;
use super::sparse::{content_lines, densified, finite};
use super::table::Table;
use crate::error::quoted;
use crate::message::message;

fn entry(word: &str) -> Option<(usize, f64)> {
    let (column, value) = word.split_once(':')?;
    Some((column.parse::<u32>().ok()? as usize, finite(value)?))
}

/// The first line that has more than a label decides.
pub fn recognises(text: &str) -> bool {
    let Some((_, line)) = content_lines(text, '#').take(10_000).find(|(_, line)| finite(line).is_none()) else {
        return false;
    };
    let mut words = line.split_ascii_whitespace().filter(|word| !word.starts_with("qid:"));
    words.next().is_some_and(|labels| labels.split(',').all(|label| finite(label).is_some()))
        && words.next().and_then(entry).is_some()
}

/// Columns count from 1, unless one is numbered 0.
pub fn read(text: &str, options: &ReadOptions) -> Parsed<Table> {
    let (mut labels, mut entries) = (Vec::new(), Vec::new());
    for (number, line) in content_lines(text, '#') {
        let mut words = line.split_ascii_whitespace();
        let (label, mut last) = (words.next().unwrap_or_default(), None);
        for word in words.filter(|word| !word.starts_with("qid:")) {
            let (column, value) = entry(word).filter(|&(column, _)| Some(column) > last).ok_or_else(|| {
                message!(
                    "line {number} holds {}, but libsvm needs a column number above the last one, a colon and a finite number",
                    quoted(word)
                )
            })?;
            last = Some(column);
            entries.push((labels.len(), column, value));
        }
        labels.push(
            finite(label)
                .ok_or_else(|| message!("line {number} starts with {}, where libsvm has one label", quoted(label)))?,
        );
    }
    let first = usize::from(entries.iter().all(|entry| entry.1 > 0));
    entries.iter_mut().for_each(|entry| entry.1 -= first);
    let columns = entries.iter().map(|entry| entry.1 + 1).max().unwrap_or(1);
    let mut table = densified([labels.len(), columns], &entries, "libsvm, with labels", options)?;
    labels.truncate(table.rows());
    (table.labels, table.reading.libsvm_base) = (Some(Labels::numbers(labels)), Some(first));
    Ok(table)
}

/// A libsvm file does not list the columns that are 0 throughout. This gives it those that the other table has, if any.
pub fn widened_for(table: &Table, other: &Table) -> Parsed<Option<Table>> {
    let Some(own_base) = table.reading.libsvm_base else { return Ok(None) };
    let other_base = other.reading.libsvm_base.unwrap_or(own_base);
    let base = own_base.min(other_base);
    let columns = (own_base + table.columns()).max(other_base + other.columns()) - base;
    if columns == table.columns() {
        return Ok(None);
    }
    let entries = |row: usize| (own_base - base..).zip(table.row(row)).map(move |(column, value)| (row, column, value));
    let entries: Vec<_> = (0..table.rows()).flat_map(entries).filter(|entry| entry.2 != 0.0).collect();
    let mut wider = densified([table.rows(), columns], &entries, &table.format, &ReadOptions::default())?;
    (wider.reading.libsvm_base, wider.rows_in_file) = (Some(base), table.rows_in_file);
    Ok(Some(wider))
}
