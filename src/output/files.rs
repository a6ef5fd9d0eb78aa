//! Writes a report's files, each whole or not at all.

use std::io::{BufWriter, Write};
use std::path::Path;

use rayon::prelude::*;

use super::figure::{Drawing, draw_parts, part_name};
use super::{csv, redrawing};
use crate::data::npy;
use crate::disk::{fill_atomically, write_atomically};
use crate::error::{Result, bad_input};
use crate::report::figure_options::FigureOptions;
use crate::report::plot::{Figure, plain_text};
use crate::report::{Matrix, REPORT_FILE, Report};
use crate::setting::OUT;

const ENDINGS: [&str; 4] = ["png", "svg", "pdf", "caption.txt"];

/// As PNG, SVG and PDF, with its caption as text. At a small size it may take several parts.
pub fn write_figure(folder: &Path, figure: &Figure, options: &FigureOptions) -> Result<()> {
    let parts = draw_parts(figure, options)?;
    parts.par_iter().try_for_each(|part| write_part(folder, part))?;
    // Further parts from an earlier size would no longer match the report.
    let files =
        |place: usize| ENDINGS.map(|ending| folder.join(format!("{}.{ending}", part_name(&figure.name, place))));
    let stale = (parts.len()..).map(files).take_while(|files| files.iter().all(|file| file.exists()));
    stale.flatten().for_each(|file| drop(std::fs::remove_file(file)));
    Ok(())
}

fn write_part(folder: &Path, drawing: &Drawing) -> Result<()> {
    let figure = &drawing.figure;
    let write = |ending: &str, bytes: &[u8]| write_atomically(&folder.join(format!("{}.{ending}", figure.name)), bytes);
    let write_others = || {
        write("svg", drawing.svg()?.as_bytes())?;
        write("pdf", &drawing.pdf()?)?;
        write("caption.txt", format!("{}\n", plain_text(&figure.caption_with_numbers())).as_bytes())
    };
    let (png, others) = rayon::join(|| write("png", &drawing.png()?), write_others);
    png.and(others)
}

/// A folder with no report must not have these matrices, which would then be someone else's.
pub fn require_no_matrices<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut files = names.into_iter().map(|name| format!("{name}.npy")).filter(|_| !folder.join(REPORT_FILE).exists());
    match files.find(|file| folder.join(file).exists()) {
        Some(file) => {
            Err(bad_input!("{} holds {file}, which would be overwritten; use another {OUT}", folder.display()))
        }
        None => Ok(()),
    }
}

/// Every file but `report.json` and the matrices has a name that starts with the command's.
pub fn write_report(folder: &Path, report: &Report, options: &FigureOptions) -> Result<()> {
    require_no_matrices(folder, report.findings.matrices.iter().map(|matrix| &*matrix.name))?;
    let write_json = || {
        fill_atomically(&folder.join(REPORT_FILE), |file| {
            let mut out = BufWriter::new(file);
            report.write_json(&mut out).and_then(|()| out.flush())
        })
    };
    let (written, tables) =
        rayon::join(write_json, || if report.is_read_back { Vec::new() } else { csv::tables(report) });
    written.and_then(|()| redrawing::write(folder, report))?;
    for (name, bytes) in tables {
        write_atomically(&folder.join(name), &bytes)?;
    }
    let write_matrix = |Matrix { name, shape, values }: &Matrix| {
        fill_atomically(&folder.join(format!("{name}.npy")), |file| npy::write(file, shape, values))
    };
    // The figures are drawn while the disk takes the matrices.
    let (written, drawn) = rayon::join(
        || report.findings.matrices.iter().try_for_each(write_matrix),
        || report.findings.figures.par_iter().try_for_each(|figure| write_figure(folder, figure, options)),
    );
    written.and(drawn)
}
