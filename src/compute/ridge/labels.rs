//! Where real data's labels come from.

use std::sync::Arc;

use crate::data::Table;
use crate::data::labels::Labels;
use crate::error::{Result, bad_input, require};
use crate::message::{Message, Name, message};
use crate::setting::{INPUTS, LABEL_COLUMN, LABEL_HEADER_YES, LABELS};

/// One for each row of the inputs that was read, and NaN where it is missing.
pub fn labels_of(tables: &[Arc<Table>]) -> Result<Labels> {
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
                Name::Subject(LABELS.name()),
                labels.values.len()
            );
            labels
        }
    };
    labels.values.truncate(inputs.rows());
    require!(!labels.values.iter().any(|label| label.abs() > 1e50), "the labels are too large: keep them below 1e50");
    Ok(labels)
}
