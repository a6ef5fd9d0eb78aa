//! A table as people keep it, with gaps and columns of words, and its way to a [`Table`] of numbers.

mod assemble;
mod columns;
mod features;
mod index;
mod learnt;
mod reader;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::common::counted;
use super::table::{IN_MEMORY, Table, Values, refused};
use crate::error::{Result, require};

/// A table in memory that may have missing values and columns of words, as a CSV file may. Give it to
/// [`Input::frame`](crate::Input::frame), and each command reads it as it would that file.
///
/// ```
/// use widetail::{Frame, Input, ReadOptions, Ridge, Values};
///
/// let rows = (0..60).flat_map(|row| [f64::from(row).sin(), f64::from(row % 2), f64::from(row).cos()]);
/// let frame = Frame::new(Values::Floats(rows.collect()), &[60, 3])?
///     .with_names(vec!["size".into(), "colour".into(), "price".into()])?
///     .with_words(1, vec!["red".into(), "blue".into()])?;
/// let mut ridge = Ridge::default();
/// ridge.inputs = Some(Input::frame(frame, ReadOptions::default()));
/// ridge.label_column = Some("price".into());
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Frame {
    /// Every column, with NaN for a missing value.
    pub(super) table: Arc<Table>,
    /// The words of each column that has some. Its values are places among them.
    pub(super) words: BTreeMap<usize, Vec<String>>,
    /// If it was read from text.
    pub(super) lines: Option<Lines>,
    /// Whether some of that text's bytes did not decode.
    pub(super) is_garbled: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Lines {
    /// Each row's, from 1.
    pub numbers: Vec<usize>,
    /// Whether the header is one cell short, and nothing else says that the first column names the rows.
    pub lacks_first_name: bool,
}

impl From<Table> for Frame {
    fn from(table: Table) -> Self {
        Self { table: Arc::new(table), words: BTreeMap::new(), lines: None, is_garbled: false }
    }
}

impl Frame {
    /// As [`Table::from_array`], but NaN stands for a missing value.
    pub fn new(values: Values, shape: &[usize]) -> Result<Self> {
        Table::shaped(values, shape, IN_MEMORY).map(Self::from).map_err(refused)
    }

    /// The same, with a name for each column.
    pub fn with_names(self, names: Vec<String>) -> Result<Self> {
        Ok(Self { table: Arc::new(Arc::unwrap_or_clone(self.table).with_names(names)?), ..self })
    }

    /// The same, where one column's values are places among these words, from 0.
    pub fn with_words(mut self, column: usize, words: Vec<String>) -> Result<Self> {
        let is_place =
            |value: f64| value.is_nan() || value.fract() == 0.0 && (0.0..words.len() as f64).contains(&value);
        require!(
            column < self.table.columns() && (0..self.table.rows()).all(|row| is_place(self.table.value(row, column))),
            "there is no column {column} whose values are places among {}",
            counted(words.len(), "word")
        );
        self.words.insert(column, words.iter().map(|word| word.trim().into()).collect());
        Ok(self)
    }
}
