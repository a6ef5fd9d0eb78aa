//! The report as CSV: one table of the results, and one for each kind of list inside them.

use serde_json::{Map, Value};

use crate::report::{NamedMatrix, Report};

/// Kernels up to this size are written as CSV too.
const LARGEST_MATRIX: usize = 256;

/// The columns added since the first release, oldest first. They come last, since scripts count columns.
fn later_columns(command: &str) -> &'static str {
    match command {
        "tail" => "functions kernel_rounding log10_p_rounding rho sigma bias",
        "width" => {
            "rounding log10_p_rounding depth bias kernel rho sigma relative limit_size tail_class tail_order spread spread_se"
        }
        "kernel" => "columns depth bias kernel sigma",
        "ridge" => {
            "train_gap train_gap_se linear_test_mean linear_test_se linear_gap linear_gap_se beats_linear constant_test_mean \
            beats_constant linear_accuracy_mean linear_accuracy_se accuracy_mean accuracy_se"
        }
        _ => "",
    }
}

type Row = Map<String, Value>;

/// Each file's name and bytes.
pub fn tables(report: &Report) -> Vec<(String, Vec<u8>)> {
    let mut tables: Vec<(String, Vec<Row>)> = vec![(report.command.clone(), Vec::new())];
    for result in report.findings.results.json.iter().filter_map(Value::as_object) {
        let keys = report.findings.keys.iter().filter_map(|&key| Some((key.to_owned(), result.get(key)?.clone())));
        for (field, list) in result.iter().filter_map(|(field, value)| Some((field, value.as_array()?))) {
            let name = format!("{}_{field}", report.command);
            let table = tables.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                tables.push((name, Vec::new()));
                tables.len() - 1
            });
            let rows = list.iter().enumerate().map(|(index, item)| {
                let numbered = || Row::from_iter([("index".to_owned(), index.into()), (field.clone(), item.clone())]);
                keys.clone().chain(item.as_object().cloned().unwrap_or_else(numbered)).collect()
            });
            tables[table].1.extend(rows);
        }
        tables[0].1.push(
            result
                .iter()
                .filter(|(_, value)| !value.is_array())
                .map(|(field, value)| (field.clone(), value.clone()))
                .collect(),
        );
    }
    if !report.findings.matrices.is_empty() {
        // The command's own name belongs to its matrix.
        tables[0].0 += "_summary";
    }
    let small = report.findings.matrices.iter().filter(|matrix| matrix.shape.iter().all(|&len| len <= LARGEST_MATRIX));
    let matrices = small.map(|NamedMatrix { name, shape, values }| {
        let rows = values.chunks(shape[1]).map(|row| row.iter().map(|value| format!("{value:e}")).collect());
        (format!("{name}.csv"), encode(rows))
    });
    let filled = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
    filled
        .map(|(name, rows)| (format!("{name}.csv"), with_header(&rows, later_columns(&report.command))))
        .chain(matrices)
        .collect()
}

fn with_header(rows: &[Row], later_columns: &str) -> Vec<u8> {
    let fields: Row = rows.iter().flat_map(|row| row.keys()).map(|field| (field.clone(), Value::Null)).collect();
    let mut header: Vec<String> = fields.keys().cloned().collect();
    header.sort_by_key(|field| later_columns.split(' ').position(|later| later == field));
    let body = rows.iter().map(|row| header.iter().map(|field| cell(row.get(field).unwrap_or(&Value::Null))).collect());
    encode([header.clone()].into_iter().chain(body))
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run such text as a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn encode(rows: impl Iterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect("rows of one length go into memory"));
    writer.into_inner().expect("memory takes every byte")
}
