//! Where real data's labels come from.

use std::sync::Arc;

use crate::data::Table;
use crate::data::labels::Labels;
use crate::error::{Result, bad_input, quoted, require};
use crate::math::linalg::dot;
use crate::math::sorted;
use crate::message::{Message, Name, message};
use crate::setting::{DROP_COLUMNS, INPUTS, LABEL_COLUMN, LABEL_HEADER_YES, LABELS, Setting};

/// One for each row of the inputs that was read, and NaN where it is missing.
pub fn labels_of(tables: &[Arc<Table>]) -> Result<Labels> {
    labels_given_as(LABELS, tables)
}

/// The same, where `setting` gave the second table.
pub fn labels_given_as(setting: Setting, tables: &[Arc<Table>]) -> Result<Labels> {
    let (inputs, rows) = (&tables[0], tables[0].rows_in_file);
    let mut labels = match tables.get(1) {
        None => inputs.labels.clone().ok_or_else(|| {
            bad_input!("{INPUTS} needs {LABELS} or {LABEL_COLUMN}, unless it is libsvm or a CIFAR-10 batch")
        })?,
        Some(file) => {
            require!(
                file.labels.is_some() || file.rows() == 1 || file.columns() == 1,
                "the labels have {} columns, where one is needed; choose it with {LABEL_COLUMN}",
                file.columns()
            );
            let labels = file
                .labels
                .clone()
                .unwrap_or_else(|| Labels::numbers((0..file.rows()).flat_map(|row| file.row(row)).collect()));
            let hint = if labels.values.len() == rows + 1 {
                message!("; if the first is a header, pass {LABEL_HEADER_YES}")
            } else {
                Message::default()
            };
            let gap = inputs.warnings.last().map_or(hint, |warning| message!("; in the inputs, {warning}"));
            require!(
                [rows, rows + inputs.reading.totals].contains(&labels.values.len()),
                "{}there are {} labels for {rows} rows of inputs{gap}",
                Name::Subject(setting.name()),
                labels.values.len()
            );
            labels
        }
    };
    labels.values.truncate(inputs.rows());
    require!(!labels.values.iter().any(|label| label.abs() > 1e50), "the labels are too large: keep them below 1e50");
    Ok(labels)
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
