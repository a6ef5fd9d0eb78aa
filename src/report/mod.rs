//! What an experiment found, as plain data. Every output format is made from this alone.

pub mod figure_options;
mod numbers;
pub mod plot;
mod results;
pub mod summary;

use std::io;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::backend::DeviceInfo;
pub use numbers::{as_typed, brief, duration, with_error};
use results::Results;
use summary::{Column, Summary};

pub const REPORT_FILE: &str = "report.json";
/// The version of the report's JSON. Fields may be added without changing it.
pub const FORMAT: u32 = 1;

/// One entry of a report's `results`, or of a list inside one, read by its JSON field names.
/// [`Report::tail_results`] and its like give the same values as structs.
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

    fn list(self, field: &str) -> impl Iterator<Item = &'a Value> {
        self.0.get(field).and_then(Value::as_array).into_iter().flatten()
    }
}

/// The part of a report that an experiment fills in.
#[derive(Clone, Debug)]
pub struct Findings {
    pub results: Results,
    /// The JSON fields that say which result a row of a nested CSV table belongs to.
    pub keys: &'static [&'static str],
    pub summary: Summary,
    /// Lines printed above the table. In JSON they are the first notes.
    pub lead: Vec<String>,
    /// Lines printed under the table.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub figures: Vec<plot::Figure>,
    pub matrices: Vec<NamedMatrix>,
}

#[derive(Clone, Debug)]
pub struct NamedMatrix {
    /// Its files' name, without the ending.
    pub name: String,
    pub shape: [usize; 2],
    /// In row order.
    pub values: Vec<f64>,
}

impl Findings {
    /// Results, with the columns that they are printed in.
    pub fn new<T: Serialize + Send + Sync + RefUnwindSafe + 'static>(results: Vec<T>, columns: &[Column<T>]) -> Self {
        Self {
            summary: Summary::new(&results, columns),
            results: Results::new(results),
            keys: &[],
            lead: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            figures: Vec::new(),
            matrices: Vec::new(),
        }
    }
}

/// A number for a result, which is `None`, and null in JSON, unless it is finite.
pub fn known(value: impl Into<Option<f64>>) -> Option<f64> {
    value.into().filter(|value| value.is_finite())
}

/// A result's number for arithmetic or a figure, where NaN carries "unknown" along.
pub fn or_nan(value: Option<f64>) -> f64 {
    value.unwrap_or(f64::NAN)
}

/// How much of a stored run a report rests on.
#[derive(Clone, Debug, Serialize)]
pub struct Completeness {
    pub complete: bool,
    pub missing_shards: Vec<u64>,
    pub devices: Vec<DeviceInfo>,
}

/// The outcome of a command. It prints as the command line's table.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) command: String,
    pub(crate) config: Value,
    pub(crate) backend: DeviceInfo,
    pub(crate) seconds: f64,
    pub(crate) findings: Findings,
    pub(crate) completeness: Option<Completeness>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) interrupted: bool,
}

/// `report.json`, field by field.
#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    command: &'a str,
    config: &'a Value,
    backend: &'a DeviceInfo,
    seconds: f64,
    warnings: &'a [String],
    notes: &'a [String],
    #[serde(flatten)]
    completeness: &'a Option<Completeness>,
    results: &'a Results,
}

impl Report {
    pub(crate) fn new(command: &str, config: Value, backend: DeviceInfo, seconds: f64, findings: Findings) -> Self {
        let command = command.into();
        Self { command, config, backend, seconds, findings, completeness: None, folder: None, interrupted: false }
    }

    /// The entries of the report's `results`.
    pub fn results(&self) -> Vec<Record<'_>> {
        self.findings.results.all_json().iter().map(Record).collect()
    }

    /// What a reader of the results should know.
    pub fn warnings(&self) -> &[String] {
        &self.findings.warnings
    }

    /// A matrix in row order, by the name of its `.npy` file, such as `kernel`.
    pub fn matrix(&self, name: &str) -> Option<&[f64]> {
        self.findings.matrices.iter().find(|matrix| matrix.name == name).map(|matrix| &matrix.values[..])
    }

    /// The same, moved out of the report so that it need not be copied.
    pub fn take_matrix(&mut self, name: &str) -> Option<Vec<f64>> {
        let matrices = &mut self.findings.matrices;
        matrices.iter().position(|matrix| matrix.name == name).map(|at| matrices.remove(at).values)
    }

    /// The printed table's cells: its headings, and then a row for each result, or for the first of very many.
    pub fn summary(&self) -> &[Vec<String>] {
        &self.findings.summary.rows
    }

    /// The lines that are printed above that table, and those below it.
    pub fn notes(&self) -> [&[String]; 2] {
        [&self.findings.lead, &self.findings.notes]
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
        let mut text = Vec::new();
        self.write_json(&mut text).expect("memory takes every byte");
        String::from_utf8(text).expect("JSON is UTF-8")
    }

    pub(crate) fn write_json(&self, out: &mut impl io::Write) -> io::Result<()> {
        let document = Document {
            format: FORMAT,
            command: &self.command,
            config: &self.config,
            backend: &self.backend,
            seconds: self.seconds,
            warnings: &self.findings.warnings,
            notes: &self.notes().concat(),
            completeness: &self.completeness,
            results: &self.findings.results,
        };
        serde_json::to_writer_pretty(&mut *out, &document)?;
        out.write_all(b"\n")
    }
}
