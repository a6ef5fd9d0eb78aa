//! What an experiment found, as plain data. Every output format is made from this alone.

pub mod figure_options;
pub mod matrix;
mod numbers;
pub mod plot;
pub mod results;
pub mod summary;

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::backend::DeviceInfo;
use crate::message::{Message, Name};
use crate::results::{
    BenchResult, CheckResult, FitResult, KernelResult, PredictResult, ProfileResult, RidgeResult, SignalResult,
    TailResult, ToleranceResult, TrainResult, WidthResult,
};
pub use matrix::Matrix;
pub use numbers::{as_typed, brief, duration, to_two_digits, with_error};
use results::{Listed, Results};
use summary::{Column, Summary};

pub const REPORT_FILE: &str = "report.json";
/// The version of the report's JSON. Fields may be added without changing it.
pub const FORMAT: u32 = 1;

/// The part of a report that an experiment fills in.
#[derive(Clone, Debug)]
pub struct Findings {
    pub results: Results,
    /// The JSON fields that say which result a row of a nested CSV table belongs to.
    pub keys: &'static [&'static str],
    pub summary: Summary,
    /// Lines printed above the table. In JSON they are the first notes.
    pub lead: Vec<Message>,
    /// Lines printed under the table.
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
    pub figures: Vec<plot::Figure>,
    pub matrices: Vec<Matrix>,
    /// If there is one, it takes the place of the matrices' own CSV files.
    pub sheet: Option<NamedSheet>,
}

/// A CSV file that is no part of `report.json`.
#[derive(Clone, Debug)]
pub struct NamedSheet {
    pub name: &'static str,
    /// Each with its heading.
    pub columns: Vec<(String, Vec<Value>)>,
}

impl Findings {
    /// Results, with the columns that they are printed in.
    pub fn new<T: Listed>(results: Vec<T>, columns: &[Column<T>]) -> Self {
        Self {
            summary: Summary::new(&results, columns),
            results: T::into_results(results),
            keys: &[],
            lead: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            figures: Vec::new(),
            matrices: Vec::new(),
            sheet: None,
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
    /// Whether the run has no count, so that `resume` must be told how long to go on.
    pub(crate) resumes_with_time: bool,
    /// Whether it was read from a folder's `report.json`, and so lacks the matrices and the CSV files' rows.
    pub(crate) is_read_back: bool,
}

/// Files spell names as the command line does, whoever wrote them.
pub fn in_shell(messages: &[Message]) -> Vec<String> {
    messages.iter().map(|message| message.spelled(&Name::in_shell)).collect()
}

/// `report.json`, field by field.
#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    command: &'a str,
    config: &'a Value,
    backend: &'a DeviceInfo,
    seconds: f64,
    warnings: Vec<String>,
    notes: Vec<String>,
    #[serde(flatten)]
    completeness: &'a Option<Completeness>,
    results: &'a Results,
}

impl Report {
    pub(crate) fn new(command: &str, config: Value, backend: DeviceInfo, seconds: f64, findings: Findings) -> Self {
        let (command, interrupted, resumes_with_time) = (command.into(), false, false);
        Self {
            command,
            config,
            backend,
            seconds,
            findings,
            completeness: None,
            folder: None,
            interrupted,
            resumes_with_time,
            is_read_back: false,
        }
    }

    /// One result for each network, ρ, σ, width, activation and depth, if this is a report of [`Tail`](crate::Tail).
    pub fn tail_results(&self) -> Option<&[TailResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each ρ, σ, activation, depth and width, if this is a report of [`Width`](crate::Width) with no tolerance.
    pub fn width_results(&self) -> Option<&[WidthResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each ρ, σ, activation and depth, if this is a report of [`Width`](crate::Width) with a tolerance.
    pub fn tolerance_results(&self) -> Option<&[ToleranceResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each activation and depth, if this is a report of [`Kernel`](crate::Kernel).
    pub fn kernel_results(&self) -> Option<&[KernelResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each activation, if this is a report of [`Profile`](crate::Profile).
    pub fn profile_results(&self) -> Option<&[ProfileResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each setting, activation and model, if this is a report of [`Ridge`](crate::Ridge).
    pub fn ridge_results(&self) -> Option<&[RidgeResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each setting, width and recorded step, if this is a report of [`Train`](crate::Train).
    pub fn train_results(&self) -> Option<&[TrainResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each setting and layer, from layer 0, if this is a report of [`Signal`](crate::Signal).
    pub fn signal_results(&self) -> Option<&[SignalResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each array or column, if this is a report of [`Fit`](crate::Fit).
    pub fn fit_results(&self) -> Option<&[FitResult]> {
        Listed::among(&self.findings.results)
    }

    /// The chosen network, any others, plain ridge and each width, if this is a report of [`Predict`](crate::Predict).
    pub fn predict_results(&self) -> Option<&[PredictResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each check, if this is a report of [`selftest`](crate::selftest).
    pub fn selftest_results(&self) -> Option<&[CheckResult]> {
        Listed::among(&self.findings.results)
    }

    /// One result for each workload and device, if this is a report of [`Bench`](crate::Bench).
    pub fn bench_results(&self) -> Option<&[BenchResult]> {
        Listed::among(&self.findings.results)
    }

    /// What a reader of the results should know.
    pub fn warnings(&self) -> &[Message] {
        &self.findings.warnings
    }

    /// For a report of [`Predict`](crate::Predict), whether each row of its matrices is a new point that lies outside the
    /// training rows.
    pub fn outside(&self) -> Vec<bool> {
        let mut columns = self.findings.sheet.iter().flat_map(|sheet| &sheet.columns);
        let marks = columns.find(|(name, _)| name == "outside").map(|(_, marks)| marks);
        marks.into_iter().flatten().map(|mark| *mark == 1).collect()
    }

    /// The printed table's cells: its headings, and then a row for each result, or for the first of very many.
    pub fn summary(&self) -> &[Vec<String>] {
        &self.findings.summary.rows
    }

    /// The lines that are printed above that table, and those below it.
    pub fn notes(&self) -> [&[Message]; 2] {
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
            warnings: in_shell(&self.findings.warnings),
            notes: in_shell(&self.notes().concat()),
            completeness: &self.completeness,
            results: &self.findings.results,
        };
        serde_json::to_writer_pretty(&mut *out, &document)?;
        out.write_all(b"\n")
    }
}
