//! A table of finite numbers, one point a row.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::common::{Parsed, counted};
use super::labels::Labels;
use super::options::{Beside, Schema};
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::message::{Message, message};

pub(super) const IN_MEMORY: &str = "in memory";

pub fn refused(cause: Message) -> Error {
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
    pub(crate) warnings: Vec<Message>,
    /// Which columns of words became indicators, for a message.
    pub(super) encoded: Option<String>,
    pub(crate) reading: Reading,
    /// If it is learnt from, and its columns are not simply its frame's.
    pub(super) schema: Option<Schema>,
}

/// How the questions that a file leaves open were settled. `None` where one does not arise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub header: Option<bool>,
    pub index_column: Option<bool>,
    pub decimal_comma: Option<bool>,
    /// The last rows that were skipped as totals.
    pub totals: usize,
    /// The number of a libsvm file's first column.
    pub libsvm_base: Option<usize>,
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
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Bytes(values) => values.len(),
            Self::Singles(values) => values.len(),
            Self::Floats(values) => values.len(),
        }
    }

    /// Those at these places.
    pub(super) fn at(&self, places: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Bytes(values) => Self::Bytes(places.map(|at| values[at]).collect()),
            Self::Singles(values) => Self::Singles(places.map(|at| values[at]).collect()),
            Self::Floats(values) => Self::Floats(places.map(|at| values[at]).collect()),
        }
    }

    /// The first that is not finite and passes the test, with its place.
    fn find(&self, test: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
        let is_bad = |&(_, value): &(usize, f64)| !value.is_finite() && test(value);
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
        Self::new(Values::Floats(values), columns, IN_MEMORY).and_then(Self::if_finite).map_err(refused)
    }

    /// A table from an array of any shape, as from a `.npy` file: the first axis gives the rows, and the others are
    /// flattened. An image's colour axis decides which columns [`Ridge`](crate::Ridge) standardises together.
    pub fn from_array(values: Values, shape: &[usize]) -> Result<Self> {
        Self::shaped(values, shape, IN_MEMORY).and_then(Self::if_finite).map_err(refused)
    }

    /// Labels that are words, one for each row, for [`Ridge::labels`](crate::Ridge::labels) or [`Self::with_labels`].
    /// As in a file, an empty word or a mark such as `NA` is a missing label, and its value is NaN. Beside codes such as
    /// `EU`, `NA` is a word.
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
            return Err(message!("has the shape {shape:?}, with no rows of numbers"));
        } else if count != Some(values.len()) {
            return Err(message!("has the shape {shape:?}, and {}", counted(values.len(), "value")));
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

    /// Its values are not checked.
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
            encoded: None,
            reading: Reading::default(),
            schema: None,
        };
        let len = table.values.len();
        if len == 0 || !len.is_multiple_of(columns) {
            return Err(message!("holds {len} values, which do not divide into rows of {columns}"));
        }
        table.rows_in_file = table.rows();
        Ok(table)
    }

    /// A file that holds labels and nothing else.
    pub(super) fn of_labels(labels: Labels, format: &str) -> Parsed<Self> {
        let table = Self::new(Values::Floats(labels.values.clone()), 1, format)?;
        Ok(Self { labels: Some(labels), ..table })
    }

    fn if_finite(self) -> Parsed<Self> {
        match self.find(|_| true) {
            Some((row, column, value)) => Err(message!("has {value} at row {row}, column {column}, counting from 0")),
            None => Ok(self),
        }
    }

    /// The row, column and value of the first entry that is not finite and passes the test.
    pub(crate) fn find(&self, test: impl Fn(f64) -> bool) -> Option<(usize, usize, f64)> {
        self.values.find(test).map(|(at, value)| (at / self.columns, at % self.columns, value))
    }

    pub(crate) fn value(&self, row: usize, column: usize) -> f64 {
        let at = row * self.columns + column;
        match &self.values {
            Values::Bytes(values) => values[at].into(),
            Values::Singles(values) => values[at].into(),
            Values::Floats(values) => values[at],
        }
    }

    /// A column for a message.
    pub(crate) fn column_name(&self, column: usize) -> String {
        self.names.get(column).map_or_else(|| column.to_string(), |name| quoted(name))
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

    /// Whether anything was passed over or encoded.
    pub(crate) fn was_changed(&self) -> bool {
        !self.skipped.is_empty() || self.encoded.is_some()
    }

    /// What was read and what was skipped, in one line.
    pub(crate) fn summary(&self) -> String {
        let skipped =
            if self.skipped.is_empty() { String::new() } else { format!("; skipped {}", self.skipped.join(", ")) };
        let encoded = self.encoded.as_ref().map_or(String::new(), |columns| format!("; one-hot encoded {columns}"));
        format!(
            "{} by {} ({}{skipped}{encoded})",
            counted(self.rows(), "row"),
            counted(self.columns, "column"),
            self.format
        )
    }

    /// SHA-256 of the column count and the values and any labels as little-endian f64, whatever their format.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new_with_prefix((self.columns as u64).to_le_bytes());
        for values in
            (0..self.rows()).map(|row| self.row(row)).chain(self.labels.iter().map(|labels| labels.values.clone()))
        {
            // NaN has many forms.
            let values = values.into_iter().map(|value| if value.is_nan() { f64::NAN } else { value });
            hash.update(values.map(f64::to_le_bytes).collect::<Vec<_>>().as_flattened());
        }
        self.labels.iter().flat_map(|labels| &labels.words).for_each(|word| hash.update(format!("{word}\0")));
        format!("{:x}", hash.finalize())
    }
}

impl Table {
    /// What a second file of points takes from this one.
    pub(crate) fn beside(&self) -> Beside {
        let Reading { header, decimal_comma, .. } = self.reading;
        Beside { names: self.names.clone(), columns: self.columns(), header, decimal_comma, schema: None }
    }

    /// The same for points that are to be predicted, whose words are encoded as this table's were.
    pub(crate) fn beside_learnt(&self) -> Beside {
        let schema = self.schema.clone().unwrap_or_else(|| {
            let features = (0..self.columns).map(|column| (column, None)).collect();
            Schema { names: self.names.clone(), width: self.columns, label: None, features }
        });
        let names = schema.sources().into_iter().filter_map(|column| schema.names.get(column).cloned()).collect();
        // A libsvm file's columns are known only once both are read.
        Beside {
            names,
            columns: schema.width,
            schema: self.reading.libsvm_base.is_none().then_some(schema),
            ..self.beside()
        }
    }
}
