//! Where real data's labels come from.

use std::collections::HashSet;
use std::sync::Arc;

use crate::data::Table;
use crate::data::labels::Labels;
use crate::error::{Result, bad_input, quoted, require};
use crate::math::linalg::dot;
use crate::math::sorted;
use crate::message::{Message, Name, message};
use crate::setting::{DROP_COLUMNS, INPUTS, LABEL_COLUMN, LABEL_HEADER_YES, LABELS, Setting};

/// The labels of the rows that were read.
pub struct Given {
    /// In row order, with NaN where one is missing.
    pub labels: Labels,
    /// The names of real outputs, if there are several.
    pub outputs: Vec<String>,
}

impl Given {
    /// `tables` are the points, and then their labels if `setting` gave those apart. One-hot columns are taken for
    /// classes, unless the labels are wanted `as_values`.
    pub fn new(tables: &[Arc<Table>], setting: Setting, as_values: bool) -> Result<Self> {
        let (inputs, rows) = (&tables[0], tables[0].rows_in_file);
        let given = match (tables.get(1), &inputs.labels) {
            (Some(file), _) => Self::of_file(file, rows, as_values),
            (None, Some(labels)) => Self { labels: labels.clone(), outputs: Vec::new() },
            (None, None) => {
                return Err(bad_input!(
                    "{INPUTS} needs {LABELS} or {LABEL_COLUMN}, unless it is libsvm or a CIFAR-10 batch"
                ));
            }
        };
        let count = given.rows().len();
        let hint = if count == rows + 1 {
            message!("; if the first is a header, pass {LABEL_HEADER_YES}")
        } else {
            Message::default()
        };
        let gap = inputs.warnings.last().map_or(hint, |warning| message!("; in the inputs, {warning}"));
        require!(
            tables.len() == 1 || [rows, rows + inputs.reading.totals].contains(&count),
            "{}there are {count} labels for {rows} rows of inputs{gap}",
            Name::Subject(setting.name())
        );
        let given = given.first(Some(inputs.rows()));
        require!(
            !given.labels.values.iter().any(|label| label.abs() > 1e50),
            "the labels are too large: keep them below 1e50"
        );
        Ok(given)
    }

    fn of_file(file: &Table, rows: usize, as_values: bool) -> Self {
        let all = || (0..file.rows()).map(|row| file.row(row));
        let numbers = || Labels::numbers(all().flatten().collect());
        if file.labels.is_some() || file.columns() == 1 || file.rows() == 1 && rows > 1 {
            return Self { labels: file.labels.clone().unwrap_or_else(numbers), outputs: Vec::new() };
        }
        let numbered = || (0..file.columns()).map(|column| column.to_string()).collect();
        let are_distinct = HashSet::<&String>::from_iter(&file.names).len() == file.columns();
        let names = if are_distinct { file.names.clone() } else { numbered() };
        match all().map(|row| hot_column(&row)).collect::<Option<Vec<f64>>>().filter(|_| !as_values) {
            Some(values) => Self { labels: Labels { values, words: names }, outputs: Vec::new() },
            None => Self { labels: numbers(), outputs: names },
        }
    }

    /// Those of so many leading rows.
    pub fn first(mut self, rows: Option<usize>) -> Self {
        self.labels.values.truncate(rows.unwrap_or(usize::MAX).saturating_mul(self.width()));
        self
    }

    pub fn width(&self) -> usize {
        self.outputs.len().max(1)
    }

    /// `None` for a row that lacks any of its labels.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Option<&[f64]>> {
        self.labels.values.chunks(self.width()).map(|label| label.iter().all(|value| !value.is_nan()).then_some(label))
    }
}

/// The place of a one-hot row's 1, among 0s or −1s, or NaN for a row of missing values.
fn hot_column(row: &[f64]) -> Option<f64> {
    let is_all = |cold: f64| row.iter().filter(|&&value| value == cold).count() + 1 == row.len();
    let place = row.iter().position(|&value| value == 1.0).filter(|_| is_all(0.0) || is_all(-1.0));
    place.map(|place| place as f64).or(row.iter().all(|value| value.is_nan()).then_some(f64::NAN))
}

/// Warns if the inputs and the labels have different indices for a row.
pub fn index_warning(tables: &[Arc<Table>]) -> Option<Message> {
    let mut indices = tables[0].index.iter().zip(&tables.get(1)?.index);
    let [inputs, labels] = indices.find(|(a, b)| a != b).map(|(a, b)| [quoted(a), quoted(b)])?;
    Some(message!(
        "rows are paired by their places, but one has the index {inputs} in the inputs and {labels} in the labels; check their order"
    ))
}

/// Warns of a column that has a value of its own for each class, or for real values a correlation of ±1 with them. Each
/// row comes with its label, or with its class's number if there are `classes`.
pub fn leak_warning(table: &Table, rows: &[(usize, f64)], classes: usize, is_constant: &[bool]) -> Option<Message> {
    let points = Vec::from_iter(rows.iter().map(|&(row, _)| table.row(row)));
    let centred = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / rows.len() as f64;
        values.into_iter().map(|value| value - mean).collect::<Vec<f64>>()
    };
    let labels = centred(rows.iter().map(|&(_, label)| label).collect());
    let is_like = |&column: &usize| {
        let values = points.iter().map(|point| point[column]);
        if classes == 0 {
            let values = centred(values.collect());
            return dot(&values, &labels).powi(2) > (1.0 - 1e-10) * dot(&values, &values) * dot(&labels, &labels);
        }
        let mut codes = vec![None; classes];
        let is_coded =
            values.zip(rows).all(|(value, &(_, class))| *codes[class as usize].get_or_insert(value) == value);
        is_coded && sorted(codes.iter().flatten().copied()).len() == codes.iter().flatten().count()
    };
    let column =
        (0..table.columns()).filter(|&column| !is_constant[column] && rows.len() > 2 + classes).find(is_like)?;
    Some(message!(
        "column {} of the inputs equals the labels, up to their coding, so every model can read the answer; name it with {DROP_COLUMNS} or {LABEL_COLUMN}",
        table.column_name(column)
    ))
}
