//! The report as a printed table.

use std::fmt;

use crate::report::Report;
use crate::report::summary::Summary;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.findings.lead.is_empty() {
            writeln!(out, "{}\n", self.findings.lead.join("\n"))?;
        }
        let Summary { rows, left_out } = &self.findings.summary;
        let widths: Vec<usize> =
            (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
        for row in rows {
            let padded: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            writeln!(out, "{}", padded.join("  ").trim_end())?;
        }
        if *left_out > 0 {
            writeln!(out, "… and {left_out} more rows, in {}.csv", self.command)?;
        }
        if !self.findings.notes.is_empty() {
            writeln!(out, "\n{}", self.findings.notes.join("\n"))?;
        }
        Ok(())
    }
}
