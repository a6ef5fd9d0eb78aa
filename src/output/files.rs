//! Writes a report's files, each whole or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;

use super::csv;
use super::figure::{FigureOptions, draw};
use crate::data::npy;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::report::plot::Figure;

pub const REPORT_FILE: &str = "report.json";

/// Replaces a file so that a crash or a full disk leaves either the old one or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()));
    let written = File::create(&draft).and_then(|mut file| {
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    } else if let Some(Ok(folder)) = path.parent().map(File::open) {
        // Makes the rename itself durable, on the systems that can sync a folder.
        let _ = folder.sync_all();
    }
    written.map_err(Error::write(path))
}

pub fn write_figure(folder: &Path, figure: &Figure, options: &FigureOptions) -> Result<()> {
    let drawing = draw(figure, options)?;
    write_atomically(&folder.join(format!("{}.png", figure.name)), &drawing.png)?;
    write_atomically(&folder.join(format!("{}.svg", figure.name)), drawing.svg.as_bytes())
}

/// Every file but `report.json` has a name that starts with the command's.
pub fn write_report(folder: &Path, report: &Report, options: &FigureOptions) -> Result<()> {
    write_atomically(&folder.join(REPORT_FILE), report.to_json().as_bytes())?;
    for (name, bytes) in csv::tables(report) {
        write_atomically(&folder.join(name), &bytes)?;
    }
    for (name, values) in &report.findings.matrices {
        write_atomically(&folder.join(format!("{name}.npy")), &npy::encode_square(values))?;
    }
    report.findings.figures.par_iter().try_for_each(|figure| write_figure(folder, figure, options))
}

/// Draws the main figures of several reports side by side, as `NAME.png` and `NAME.svg` in `folder`.
pub fn combine_figures(reports: &[Report], folder: &Path, name: &str, options: &FigureOptions) -> Result<()> {
    options.validate()?;
    let mut combined = Figure { name: name.into(), ..Figure::default() };
    for figure in reports.iter().filter_map(|report| report.findings.figures.first()) {
        let letter = char::from(b'a' + (combined.panels.len() % 26) as u8);
        combined.footnote += &format!("({letter}) {} ", figure.footnote);
        combined.panels.extend(figure.panels.iter().cloned());
    }
    write_figure(folder, &combined, options)
}
