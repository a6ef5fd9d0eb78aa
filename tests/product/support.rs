//! What the tests share.

use std::fmt::Debug;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use widetail::{Activation, Backend, Input, Name, Report, RunOptions, Table};

pub const IMAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/fashion-mnist-64.npy");

/// Says that a test is skipped, or fails it where `WIDETAIL_NO_SKIP` is set.
pub fn available(found: bool, what: &str) -> bool {
    if !found {
        assert!(std::env::var_os("WIDETAIL_NO_SKIP").is_none(), "WIDETAIL_NO_SKIP is set, and there is no {what}");
        let _ = writeln!(std::io::stderr(), "skipped part of a test: there is no {what}");
    }
    found
}

pub fn has_gpu() -> bool {
    available(widetail::devices().len() > 1, "GPU adapter")
}

pub fn on(backend: Backend) -> RunOptions {
    let mut options = RunOptions::default();
    options.backend = backend;
    options
}

/// The CPU, and the GPU if there is one.
pub fn backends() -> Vec<RunOptions> {
    [Backend::Cpu].into_iter().chain(has_gpu().then_some(Backend::Gpu)).map(on).collect()
}

pub fn activations(names: &[&str]) -> Vec<Activation> {
    names.iter().map(|name| name.parse().unwrap()).collect()
}

pub fn points<const D: usize>(rows: &[[f64; D]]) -> Option<Input> {
    Some(Table::from_values(rows.concat(), D).unwrap().into())
}

/// One object in a report's JSON, read by its field names as a script would.
#[derive(Clone, Copy, Debug)]
pub struct Record(&'static Value);

pub trait JsonResults {
    fn results(&self) -> Vec<Record>;
}

impl JsonResults for Report {
    /// The JSON is leaked, so that records outlive their report.
    fn results(&self) -> Vec<Record> {
        Record(Box::leak(serde_json::from_str(&self.to_json()).unwrap())).records("results")
    }
}

impl Record {
    #[track_caller]
    pub fn get(self, field: &str) -> f64 {
        self.number(field).unwrap_or_else(|| panic!("no {field} in {:.300}", self.0.to_string()))
    }

    pub fn number(self, field: &str) -> Option<f64> {
        self.0[field].as_f64()
    }

    pub fn text(self, field: &str) -> Option<&'static str> {
        self.0[field].as_str()
    }

    pub fn flag(self, field: &str) -> Option<bool> {
        self.0[field].as_bool()
    }

    pub fn numbers(self, field: &str) -> Vec<f64> {
        self.records(field).iter().map(|item| item.0.as_f64().unwrap_or(f64::NAN)).collect()
    }

    pub fn records(self, field: &str) -> Vec<Self> {
        self.0[field].as_array().into_iter().flatten().map(Self).collect()
    }
}

pub fn reference(table: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(format!("{}/tests/reference/{table}.csv", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64, context: impl Debug) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual:e} is not within {tolerance:e} of {expected:e}: {context:?}"
    );
}

/// A correct count fails this about once in 1e7 times, however small its mean.
#[track_caller]
pub fn assert_binomial(count: f64, trials: f64, p: f64, context: impl Debug) {
    assert_close(count, trials * p, 5.5 * (trials * p * (1.0 - p)).max(0.0).sqrt() + 6.0, context);
}

/// A folder to run the command line in.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_widetail"));
        command
            .current_dir(self.0.path())
            .args(line.split(' ').map(|word| if word == "IMAGES" { IMAGES } else { word }));
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The report of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json --dpi 50"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Checks that a command ends with this status, and one line that names the cause.
    #[track_caller]
    pub fn refuses(&self, line: &str, status: i32, cause: &str) {
        let output = self.run(&format!("{line} --quiet"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && output.stdout.is_empty(),
            "{line}: {:?} {message}",
            output.status
        );
        assert!(message.contains(cause) && message.lines().count() == 1, "{line}: {message}");
    }
}

/// A report's warnings, a line each, as a shell shows them.
pub fn warnings(report: &Report) -> String {
    report.warnings().iter().map(|warning| warning.spelled(&Name::in_shell) + "\n").collect()
}
