//! A table of finite numbers, one point a row.

use sha2::{Digest, Sha256};

use super::{Parsed, counted};
use crate::error::{Result, bad_input};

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
    pub(crate) labels: Option<Vec<f64>>,
    /// The format, then whatever was skipped.
    pub(crate) remarks: Vec<String>,
}

/// Pixels stay bytes, at an eighth of the memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Bytes(Vec<u8>),
    Floats(Vec<f64>),
}

/// Which columns share a mean and a scale when a table is standardised.
#[derive(Clone, Copy, Debug, PartialEq)]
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
        let table = Self { values, columns, channels, labels: None, remarks: vec![format.into()] };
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
        Ok(table)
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
        format!("{} by {} ({})", counted(self.rows(), "row"), counted(self.columns, "column"), self.remarks.join("; "))
    }

    /// SHA-256 of the column count and the values as little-endian f64, whatever their format.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new_with_prefix((self.columns as u64).to_le_bytes());
        for values in (0..self.rows()).map(|row| self.row(row)).chain(self.labels.clone()) {
            hash.update(values.into_iter().flat_map(f64::to_le_bytes).collect::<Vec<u8>>());
        }
        format!("{:x}", hash.finalize())
    }
}
