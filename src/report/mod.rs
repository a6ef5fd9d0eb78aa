//! What an experiment found, as plain data. Every output format is made from this alone.

pub mod plot;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::backend::DeviceInfo;

/// The version of the report's JSON. Fields may be added without changing it.
const FORMAT: u32 = 1;

/// One entry of a report's `results`, or of a list inside one, read by its JSON field names.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a>(pub(crate) &'a Value);

impl<'a> Record<'a> {
    /// A number, or `None` where it is unknown, undefined or absent.
    pub fn number(self, field: &str) -> Option<f64> {
        self.0.get(field)?.as_f64()
    }

    /// A text field.
    pub fn text(self, field: &str) -> Option<&'a str> {
        self.0.get(field)?.as_str()
    }

    /// A true or false field.
    pub fn flag(self, field: &str) -> Option<bool> {
        self.0.get(field)?.as_bool()
    }

    /// A list of numbers, such as `hermite`, with NaN for any that is unknown.
    pub fn numbers(self, field: &str) -> Vec<f64> {
        self.list(field).map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
    }

    /// A list of records, such as `curve`.
    pub fn records(self, field: &str) -> Vec<Record<'a>> {
        self.list(field).map(Record).collect()
    }

    /// A number for a figure, where NaN leaves the point out.
    pub(crate) fn plotted(self, field: &str) -> f64 {
        self.number(field).unwrap_or(f64::NAN)
    }

    fn list(self, field: &str) -> impl Iterator<Item = &'a Value> {
        self.0.get(field).and_then(Value::as_array).into_iter().flatten()
    }
}

/// A column of the printed table: a field, and the field that holds its error.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub heading: &'static str,
    pub field: &'static str,
    pub error: Option<&'static str>,
    /// The field whose text stands in when this one is null.
    pub fallback: Option<&'static str>,
}

impl Column {
    pub const fn new(heading: &'static str, field: &'static str) -> Self {
        Self { heading, field, error: None, fallback: None }
    }

    pub const fn with_error(heading: &'static str, field: &'static str, error: &'static str) -> Self {
        Self { error: Some(error), ..Self::new(heading, field) }
    }

    pub const fn or(self, fallback: &'static str) -> Self {
        Self { fallback: Some(fallback), ..self }
    }
}

/// The part of a report that an experiment fills in.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// JSON objects. serde_json writes NaN and the infinities as null.
    pub results: Vec<Value>,
    /// The fields that say which result a row of a nested table belongs to.
    pub keys: &'static [&'static str],
    pub columns: Vec<Column>,
    /// Lines printed under the table.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub figures: Vec<plot::Figure>,
    /// Square matrices in row order, under the names of their files.
    pub matrices: Vec<(String, Vec<f64>)>,
}

/// Adds the fields of one JSON object to another.
pub fn extend(record: &mut Value, more: Value) {
    if let (Value::Object(record), Value::Object(more)) = (record, more) {
        record.extend(more);
    }
}

/// The outcome of a command. It prints as the command line's table.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) command: String,
    pub(crate) config: Value,
    pub(crate) backend: DeviceInfo,
    pub(crate) seconds: f64,
    pub(crate) findings: Findings,
    /// Further top-level fields.
    pub(crate) extra: Map<String, Value>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) interrupted: bool,
}

impl Report {
    pub(crate) fn new(command: &str, config: Value, backend: DeviceInfo, seconds: f64, findings: Findings) -> Self {
        Self {
            command: command.into(),
            config,
            backend,
            seconds,
            findings,
            extra: Map::new(),
            folder: None,
            interrupted: false,
        }
    }

    /// The entries of the report's `results`.
    pub fn results(&self) -> Vec<Record<'_>> {
        self.findings.results.iter().map(Record).collect()
    }

    /// What a reader of the results should know.
    pub fn warnings(&self) -> &[String] {
        &self.findings.warnings
    }

    /// A square matrix in row order, by the name of its `.npy` file, such as `kernel`.
    pub fn matrix(&self, name: &str) -> Option<&[f64]> {
        self.findings.matrices.iter().find(|(known, _)| known == name).map(|(_, values)| &values[..])
    }

    /// The folder that the files went to, if any.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether sampling stopped early because the caller asked. Its progress is saved.
    pub fn interrupted(&self) -> bool {
        self.interrupted
    }

    /// The text of `report.json`.
    pub fn to_json(&self) -> String {
        let mut report = json!({
            "format": FORMAT,
            "command": self.command,
            "config": self.config,
            "backend": self.backend,
            "seconds": self.seconds,
            "warnings": self.findings.warnings,
            "notes": self.findings.notes,
        });
        extend(&mut report, Value::Object(self.extra.clone()));
        report["results"] = json!(self.findings.results);
        format!("{report:#}\n")
    }
}

/// A number to about four significant digits.
pub fn brief(value: f64) -> String {
    let plain = value == 0.0 || (1e-3..1e6).contains(&value.abs());
    let decimals = if value == 0.0 { 0.0 } else { 3.0 - value.abs().log10().floor() };
    let text = if plain { format!("{value:.*}", decimals.max(0.0) as usize) } else { format!("{value:.3e}") };
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    format!(
        "{}{exponent}",
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
    )
}

/// A value and its error, both to the error's second digit.
pub fn with_error(value: f64, error: f64) -> String {
    if !(error > 0.0 && error.is_finite()) {
        return brief(value);
    }
    let size = value.abs().max(error);
    let exponent = if (1e-4..1e6).contains(&size) { 0 } else { size.log10().floor() as i32 };
    let [value, error] = [value, error].map(|number| number / 10f64.powi(exponent));
    let decimals = (1.0 - error.log10().floor()).clamp(0.0, 12.0) as usize;
    let pair = format!("{value:.decimals$} ± {error:.decimals$}");
    if exponent == 0 { pair } else { format!("({pair})e{exponent}") }
}

/// A length of time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    let units = [(31_557_600.0, "years"), (86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) = units.into_iter().find(|&(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "seconds"));
    format!("{} {name}", brief((10.0 * seconds / size).round() / 10.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded_to_what_is_known() {
        assert_eq!([1.5, 100.0, 5e7, -0.000_123_456, 0.0].map(brief), ["1.5", "100", "5e7", "-1.235e-4", "0"]);
        assert_eq!(with_error(0.38021, 0.00123), "0.3802 ± 0.0012");
        assert_eq!(with_error(1.234e17, 5.6e15), "(1.234 ± 0.056)e17");
    }
}
