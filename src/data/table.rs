//! A table of finite numbers, one point a row.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::HashSet;

use super::labels::{Labels, find_column};
use super::{Parsed, counted};
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::setting::LABEL_COLUMN;

pub(super) const ONLY_LABELS: &str = "has no column besides its labels";
const IN_MEMORY: &str = "in memory";

fn refused(cause: String) -> Error {
    bad_input!("the table {cause}")
}

/// Points read from a file or given in memory, one a row. Every value is finite.
///
/// ```
/// use widetail::{ReadOptions, Table};
///
/// let table = Table::parse(b"a;b\n1,5;2\n3;4\n", &ReadOptions::default())?;
/// assert_eq!((table.rows(), table.columns()), (2, 2));
/// assert_eq!(table.row(0), [1.5, 2.0]);
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(super) values: Values,
    columns: usize,
    pub(crate) channels: Channels,
    /// The labels that the file itself carries.
    pub(crate) labels: Option<Labels>,
    /// Its columns' names, or none.
    pub(crate) names: Vec<String>,
    /// Its rows' names, or none.
    pub(crate) index: Vec<String>,
    /// More than its own, if only the first were read.
    pub(crate) rows_in_file: usize,
    pub(crate) format: String,
    /// What was passed over, such as `a header`.
    pub(crate) skipped: Vec<String>,
    /// What was passed over and might have been data.
    pub(crate) warnings: Vec<String>,
}

/// An array's values in row order. A table keeps them as they are, so narrow types stay small.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// Such as pixels.
    Bytes(Vec<u8>),
    /// Single precision.
    Singles(Vec<f32>),
    /// Double precision.
    Floats(Vec<f64>),
}

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::Bytes(values) => values.len(),
            Self::Singles(values) => values.len(),
            Self::Floats(values) => values.len(),
        }
    }

    /// With its place.
    fn first_not_finite(&self) -> Option<(usize, f64)> {
        let is_bad = |(_, value): &(usize, f64)| !value.is_finite();
        match self {
            Self::Bytes(_) => None,
            Self::Singles(values) => values.iter().map(|&value| value.into()).enumerate().find(is_bad),
            Self::Floats(values) => values.iter().copied().enumerate().find(is_bad),
        }
    }
}

/// Which columns share a mean and a scale when a table is standardised.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channels {
    pub count: usize,
    /// How many neighbouring columns belong to one channel.
    pub run: usize,
}

impl Channels {
    pub fn of_column(self, column: usize) -> usize {
        column / self.run % self.count
    }
}

impl Table {
    /// A table from values in row order.
    pub fn from_values(values: Vec<f64>, columns: usize) -> Result<Self> {
        Self::new(Values::Floats(values), columns, IN_MEMORY).map_err(refused)
    }

    /// A table from an array of any shape, as from a `.npy` file: the first axis gives the rows, and the others are
    /// flattened. An image's colour axis decides which columns [`Ridge`](crate::Ridge) standardises together.
    pub fn from_array(values: Values, shape: &[usize]) -> Result<Self> {
        Self::shaped(values, shape, IN_MEMORY).map_err(refused)
    }

    /// Labels that are words, one for each row, for [`Ridge::labels`](crate::Ridge::labels) or [`Self::with_labels`].
    pub fn from_words(words: &[String]) -> Result<Self> {
        Self::of_labels(Labels::words(words), IN_MEMORY).map_err(refused)
    }

    /// The same points with a label column, which is a table of words or of one column.
    pub fn with_labels(self, column: Self) -> Result<Self> {
        let (rows, columns) = (column.rows(), column.columns);
        require!([rows, columns] == [self.rows(), 1], "the labels are {rows} by {columns}, for {} rows", self.rows());
        let numbers = || Labels::numbers((0..rows).flat_map(|row| column.row(row)).collect());
        Ok(Self { labels: Some(column.labels.clone().unwrap_or_else(numbers)), ..self })
    }

    /// The same, with a name for each column, which messages use.
    pub fn with_names(self, names: Vec<String>) -> Result<Self> {
        require!(names.len() == self.columns, "there are {} names for {} columns", names.len(), self.columns);
        Ok(Self { names, ..self })
    }

    pub(super) fn shaped(values: Values, shape: &[usize], format: &str) -> Parsed<Self> {
        let count = shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side));
        if shape.is_empty() || count == Some(0) {
            return Err(format!("has the shape {shape:?}, with no rows of numbers"));
        } else if count != Some(values.len()) {
            return Err(format!("has the shape {shape:?}, and {}", counted(values.len(), "value")));
        }
        let columns = values.len() / shape[0];
        let channels = match *shape {
            [_] | [_, _] => Channels { count: columns, run: 1 },
            [_, _, _, count @ 1..=4] => Channels { count, run: 1 },
            [_, count @ 1..=4, _, _] => Channels { count, run: columns / count },
            _ => Channels { count: 1, run: 1 },
        };
        Ok(Self { channels, ..Self::new(values, columns, format)? })
    }

    pub(super) fn new(values: Values, columns: usize, format: &str) -> Parsed<Self> {
        let channels = Channels { count: columns, run: 1 };
        let (names, index, skipped, warnings) = Default::default();
        let mut table = Self {
            values,
            columns,
            channels,
            labels: None,
            names,
            index,
            rows_in_file: 0,
            format: format.into(),
            skipped,
            warnings,
        };
        let len = table.values.len();
        if len == 0 || !len.is_multiple_of(columns) {
            return Err(format!("holds {len} values, which make no whole rows of {columns}"));
        }
        if let Some((at, value)) = table.values.first_not_finite() {
            return Err(format!("has {value} at row {}, column {}, counting from 0", at / columns, at % columns));
        }
        table.rows_in_file = table.rows();
        Ok(table)
    }

    /// A file that holds labels and nothing else.
    pub(super) fn of_labels(labels: Labels, format: &str) -> Parsed<Self> {
        let table = Self::new(Values::Floats(labels.values.clone()), 1, format)?;
        Ok(Self { labels: Some(labels), ..table })
    }

    /// The same less one column, which becomes its labels.
    pub(crate) fn with_label_column(&self, wanted: &str) -> Parsed<Self> {
        if self.labels.is_some() {
            return Err(format!("carries its own labels, so it takes no {LABEL_COLUMN}"));
        }
        let (column, mut values, mut labels) = (find_column(wanted, &[], self.columns)?, Vec::new(), Vec::new());
        if self.columns == 1 {
            return Err(ONLY_LABELS.into());
        }
        for mut row in (0..self.rows()).map(|row| self.row(row)) {
            labels.push(row.remove(column));
            values.extend(row);
        }
        let table = Self::new(Values::Floats(values), self.columns - 1, &self.format)?;
        Ok(Self {
            labels: Some(Labels::numbers(labels)),
            rows_in_file: self.rows_in_file,
            skipped: self.skipped.clone(),
            ..table
        })
    }

    pub(crate) fn is_text(&self) -> bool {
        self.format.starts_with(super::text::FORMAT)
    }

    /// A column for a message.
    pub(crate) fn column_name(&self, column: usize) -> String {
        self.names.get(column).map_or_else(|| column.to_string(), |name| quoted(name))
    }

    /// For a message: the first column whose name the other table has only in another place.
    pub(crate) fn moved_column(&self, other: &Self) -> Option<String> {
        let theirs: HashSet<&String> = other.names.iter().collect();
        let moved = self.names.iter().zip(&other.names).position(|(own, its)| own != its && theirs.contains(own));
        moved.map(|column| self.column_name(column))
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// The dimension of each point.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One point, counted from 0.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, row: usize) -> Vec<f64> {
        let span = row * self.columns..(row + 1) * self.columns;
        match &self.values {
            Values::Bytes(values) => values[span].iter().map(|&value| value.into()).collect(),
            Values::Singles(values) => values[span].iter().map(|&value| value.into()).collect(),
            Values::Floats(values) => values[span].to_vec(),
        }
    }

    /// What was read and what was skipped, in one line.
    pub(crate) fn summary(&self) -> String {
        let skipped =
            if self.skipped.is_empty() { String::new() } else { format!("; skipped {}", self.skipped.join(", ")) };
        format!("{} by {} ({}{skipped})", counted(self.rows(), "row"), counted(self.columns, "column"), self.format)
    }

    /// SHA-256 of the column count and the values and any labels as little-endian f64, whatever their format.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new_with_prefix((self.columns as u64).to_le_bytes());
        for values in
            (0..self.rows()).map(|row| self.row(row)).chain(self.labels.iter().map(|labels| labels.values.clone()))
        {
            hash.update(values.into_iter().map(f64::to_le_bytes).collect::<Vec<_>>().as_flattened());
        }
        self.labels.iter().flat_map(|labels| &labels.words).for_each(|word| hash.update(format!("{word}\0")));
        format!("{:x}", hash.finalize())
    }
}
