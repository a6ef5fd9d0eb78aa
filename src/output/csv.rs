//! The report as CSV: one table of the results, and one for each kind of list inside them.

use csv::StringRecord;
use serde_json::{Map, Value};

use crate::report::{Matrix, NamedSheet, Report};

/// Kernels up to this size are written as CSV too.
const LARGEST_MATRIX: usize = 256;

/// A table whose columns are found as its rows come. The cells are kept as text, which is far smaller than JSON.
#[derive(Default)]
struct Sheet {
    name: String,
    columns: Vec<String>,
    /// Each has the columns that were known when it came.
    rows: Vec<StringRecord>,
}

impl Sheet {
    fn named(sheets: &mut Vec<Self>, name: String) -> &mut Self {
        let at = sheets.iter().position(|sheet| sheet.name == name).unwrap_or(sheets.len());
        sheets.extend((at == sheets.len()).then(|| Self { name, ..Self::default() }));
        &mut sheets[at]
    }

    fn add<'a>(&mut self, fields: impl Iterator<Item = (&'a str, &'a Value)>) {
        let mut cells = vec![String::new(); self.columns.len()];
        for (nth, (name, value)) in fields.enumerate() {
            // Most rows have the fields of the first, in its order.
            let is_here = self.columns.get(nth).is_some_and(|known| known == name);
            match if is_here { Some(nth) } else { self.columns.iter().position(|known| known == name) } {
                Some(at) => cells[at] = cell(value),
                None => {
                    self.columns.push(name.into());
                    cells.push(cell(value));
                }
            }
        }
        let mut row = StringRecord::with_capacity(cells.iter().map(String::len).sum(), cells.len());
        row.extend(cells);
        self.rows.push(row);
    }

    fn encode(self) -> (String, Vec<u8>) {
        let header = StringRecord::from(self.columns);
        let rows = [&header].into_iter().chain(&self.rows);
        (
            format!("{}.csv", self.name),
            encode(rows.map(|row| (0..header.len()).map(|at| row.get(at).unwrap_or_default()))),
        )
    }
}

fn fields(record: &Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    record.iter().map(|(name, value)| (name.as_str(), value))
}

/// Each file's name and bytes.
pub fn tables(report: &Report) -> Vec<(String, Vec<u8>)> {
    let mut sheets = vec![Sheet { name: report.command.clone(), ..Sheet::default() }];
    for result in report.findings.results.json() {
        let Value::Object(result) = result else { continue };
        let keys: Vec<_> = report.findings.keys.iter().filter_map(|&key| Some((key, result.get(key)?))).collect();
        for (field, list) in fields(&result).filter_map(|(field, value)| Some((field, value.as_array()?))) {
            let sheet = Sheet::named(&mut sheets, format!("{}_{field}", report.command));
            for (index, item) in list.iter().enumerate() {
                match item.as_object() {
                    Some(item) => sheet.add(keys.iter().copied().chain(fields(item))),
                    None => sheet.add(keys.iter().copied().chain([("index", &index.into()), (field, item)])),
                }
            }
        }
        sheets[0].add(fields(&result).filter(|(_, value)| !value.is_array()));
    }
    if let Some(NamedSheet { name, columns }) = &report.findings.sheet {
        let sheet = Sheet::named(&mut sheets, name.to_string());
        (0..columns[0].1.len()).for_each(|row| sheet.add(columns.iter().map(|(name, cells)| (&**name, &cells[row]))));
    }
    let matrices = if report.findings.sheet.is_none() { &report.findings.matrices[..] } else { &[] };
    if !matrices.is_empty() {
        // The command's own name belongs to its matrix.
        sheets[0].name += "_summary";
    }
    let small = matrices.iter().filter(|matrix| matrix.shape.iter().all(|&len| len <= LARGEST_MATRIX));
    let matrices = small.map(|Matrix { name, shape, values }| {
        let rows = values.chunks(shape[1]).map(|row| row.iter().map(|value| format!("{value:e}")));
        (format!("{name}.csv"), encode(rows))
    });
    let filled = sheets.into_iter().filter(|sheet| !sheet.rows.is_empty());
    filled.map(Sheet::encode).chain(matrices).collect()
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

fn encode(rows: impl Iterator<Item = impl IntoIterator<Item = impl AsRef<[u8]>>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect("rows of one length go into memory"));
    writer.into_inner().expect("memory takes every byte")
}
