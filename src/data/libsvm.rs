//! The libsvm or svmlight format: on each line a label, and then `COLUMN:VALUE` for each entry that is not 0.

use super::labels::Labels;
use super::sparse::{content_lines, densified, finite};
use super::table::Table;
use super::{Parsed, ReadOptions};
use crate::error::quoted;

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
                format!(
                    "line {number} holds {}, where libsvm has a rising column, a colon and a finite number",
                    quoted(word)
                )
            })?;
            last = Some(column);
            entries.push((labels.len(), column, value));
        }
        labels.push(
            finite(label)
                .ok_or_else(|| format!("line {number} starts with {}, where libsvm has one label", quoted(label)))?,
        );
    }
    let first = usize::from(entries.iter().all(|entry| entry.1 > 0));
    entries.iter_mut().for_each(|entry| entry.1 -= first);
    let columns = entries.iter().map(|entry| entry.1 + 1).max().unwrap_or(1);
    let mut table = densified([labels.len(), columns], &entries, "libsvm, with labels", options)?;
    labels.truncate(table.rows());
    table.labels = Some(Labels::numbers(labels));
    Ok(table)
}
