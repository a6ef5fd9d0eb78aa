//! A table of finite numbers, one point a row.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::labels::{Labels, find_column};
use super::{Parsed, counted};
use crate::error::{Result, bad_input, quoted};
use crate::setting::LABEL_COLUMN;

pub(super) const ONLY_LABELS: &str = "has no column besides its labels";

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
    values: Values,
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

/// Pixels stay bytes, at an eighth of the memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Bytes(Vec<u8>),
    Floats(Vec<f64>),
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
        Self::new(Values::Floats(values), columns, "in memory").map_err(|cause| bad_input!("the table {cause}"))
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
        if table.len() == 0 || !table.len().is_multiple_of(columns) {
            return Err(format!("holds {} values, which make no whole rows of {columns}", table.len()));
        }
        if let Values::Floats(values) = &table.values
            && let Some(at) = values.iter().position(|value| !value.is_finite())
        {
            return Err(format!(
                "has {} at row {}, column {}, counting from 0",
                values[at],
                at / columns,
                at % columns
            ));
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

    fn len(&self) -> usize {
        match &self.values {
            Values::Bytes(values) => values.len(),
            Values::Floats(values) => values.len(),
        }
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.len() / self.columns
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
            hash.update(values.into_iter().flat_map(f64::to_le_bytes).collect::<Vec<u8>>());
        }
        self.labels.iter().flat_map(|labels| &labels.words).for_each(|word| hash.update(format!("{word}\0")));
        format!("{:x}", hash.finalize())
    }
}
