//! What `report` needs beside `report.json` to redraw the folder of a command that stores no tallies.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::DeviceInfo;
use crate::disk::fill_atomically;
use crate::error::{Result, bad_input, quoted, require};
use crate::message::Message;
use crate::report::plot::Figure;
use crate::report::results::Results;
use crate::report::summary::Summary;
use crate::report::{Findings, REPORT_FILE, Report};
use crate::run::file::RUN_FILE;

const COMMANDS: [&str; 3] = ["bench", "fit", "predict"];

/// It is stored as CBOR, since figures hold NaN and JSON cannot.
#[derive(Serialize, Deserialize)]
struct Presentation {
    summary: Summary,
    lead: Vec<Message>,
    notes: Vec<Message>,
    warnings: Vec<Message>,
    figures: Vec<Figure>,
}

#[derive(Deserialize)]
struct Document {
    command: String,
    config: Value,
    backend: DeviceInfo,
    seconds: f64,
    results: Value,
}

fn file_in(folder: &Path, command: &str) -> PathBuf {
    folder.join(format!("{command}.figures.cbor"))
}

/// Does nothing for a stored run, which is reported from its tallies.
pub fn write(folder: &Path, report: &Report) -> Result<()> {
    if report.completeness.is_some() || !COMMANDS.contains(&&*report.command) {
        return Ok(());
    }
    let Findings { summary, lead, notes, warnings, figures, .. } = &report.findings;
    let [lead, notes, warnings] = [lead, notes, warnings].map(Vec::clone);
    let presentation = Presentation { summary: summary.clone(), lead, notes, warnings, figures: figures.clone() };
    let mut bytes = Vec::new();
    ciborium::into_writer(&presentation, &mut bytes).expect("memory takes every byte");
    fill_atomically(&file_in(folder, &report.command), |file| std::io::Write::write_all(file, &bytes))
}

/// `None` if the folder holds a stored run, or no report.
pub fn read(folder: &Path) -> Result<Option<Report>> {
    let (Ok(text), false) = (fs::read(folder.join(REPORT_FILE)), folder.join(RUN_FILE).exists()) else {
        return Ok(None);
    };
    let damaged = |path: &Path, cause: String| bad_input!("{} is truncated or damaged: {cause}", path.display());
    let in_report = |error: serde_json::Error| damaged(&folder.join(REPORT_FILE), error.to_string());
    let Document { command, config, backend, seconds, results } = serde_json::from_slice(&text).map_err(in_report)?;
    require!(
        COMMANDS.contains(&&*command),
        "{} holds no run, only a report of {}; to redraw it, repeat the command that made it",
        folder.display(),
        quoted(&command)
    );
    let results = match &*command {
        "bench" => serde_json::from_value(results).map(Results::Bench),
        "fit" => serde_json::from_value(results).map(Results::Fit),
        _ => serde_json::from_value(results).map(Results::Predict),
    };
    let path = file_in(folder, &command);
    let bytes = fs::read(&path).map_err(|error| {
        bad_input!("cannot read the figures' data in {}: {error}; to redraw them, run {command} again", path.display())
    })?;
    let Presentation { summary, lead, notes, warnings, figures } =
        ciborium::from_reader(&bytes[..]).map_err(|error| damaged(&path, error.to_string()))?;
    let is_file_name = |figure: &Figure| {
        figure.name.starts_with(&command) && figure.name.chars().all(|it| it == '_' || it.is_ascii_lowercase())
    };
    let is_table =
        summary.rows.first().is_some_and(|headings| summary.rows.iter().all(|row| row.len() == headings.len()));
    if !(is_table && figures.iter().all(is_file_name)) {
        return Err(damaged(&path, "its table or its figures' names are not a report's".into()));
    }
    let results = results.map_err(in_report)?;
    let findings =
        Findings { results, keys: &[], summary, lead, notes, warnings, figures, matrices: Vec::new(), sheet: None };
    Ok(Some(Report { is_read_back: true, ..Report::new(&command, config, backend, seconds, findings) }))
}
