//! The samples that a table holds.

use std::sync::Arc;

use super::{Sample, Source};
use crate::data::common::Parsed;
use crate::data::table::Table;
use crate::message::message;
use crate::setting::COUNTS;

/// A wider table with no header is taken as a matrix.
const MOST_UNNAMED_COLUMNS: usize = 16;
/// f64 holds every whole number up to about here.
const MOST_COUNTED: f64 = 9e15;

/// One for each column, or one for a matrix. `name` is for a matrix, or a lone column with no heading. Any labels are
/// the rows' counts.
pub fn samples(table: &Arc<Table>, name: &str) -> Parsed<Vec<Sample>> {
    let (rows, columns, counts) = (table.rows(), table.columns(), table.labels.as_ref().map(|labels| &labels.values));
    let every = |name: &str, shape: &[usize], step: usize, first: usize| {
        let table = table.clone();
        Sample::fetched(name, shape, move |places| Ok(table.values.at(places.map(|at| first + at * step))))
    };
    if table.names.is_empty() && counts.is_none() && (columns > MOST_UNNAMED_COLUMNS || columns > rows) {
        return Ok(vec![every(name, &[rows, columns], 1, 0)]);
    }
    let total: f64 = counts.into_iter().flatten().sum();
    if total > MOST_COUNTED {
        return Err(message!("has {COUNTS} that add up to {total:e}, over the limit of {MOST_COUNTED:e}"));
    }
    let column = |at: usize| {
        let unnamed = if columns == 1 { name.into() } else { at.to_string() };
        let name = table.names.get(at).filter(|name| !name.is_empty()).unwrap_or(&unnamed);
        let Some(counts) = counts else { return every(name, &[rows], columns, at) };
        let counted = counts.iter().enumerate().map(|(row, &count)| (table.value(row, at), count as u64));
        Sample::of(name, vec![total as u64], Source::Counted(counted.filter(|&(_, count)| count > 0).collect()))
    };
    Ok((0..columns).map(column).collect())
}
