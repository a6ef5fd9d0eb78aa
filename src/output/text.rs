//! The report as a printed table.

use std::fmt;

use serde_json::Value;

use crate::report::{Column, Record, Report, brief, with_error};

/// A sweep's full table is in its CSV file.
const MOST_ROWS: usize = 120;

fn cell(result: &Value, column: &Column) -> String {
    let record = Record(result);
    match (&result[column.field], column.error.and_then(|error| record.number(error))) {
        (Value::Number(number), Some(error)) => with_error(number.as_f64().unwrap_or(f64::NAN), error),
        (Value::Number(number), None) if number.as_u64().is_some_and(|count| count < 10_000_000) => number.to_string(),
        (Value::Number(number), None) => brief(number.as_f64().unwrap_or(f64::NAN)),
        (Value::String(text), _) => text.clone(),
        (Value::Bool(flag), _) => if *flag { "yes" } else { "no" }.into(),
        _ => column.fallback.and_then(|field| record.text(field)).unwrap_or("-").into(),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (results, columns) = (&self.findings.results, &self.findings.columns);
        let mut rows = vec![columns.iter().map(|column| column.heading.to_owned()).collect::<Vec<_>>()];
        rows.extend(
            results.iter().take(MOST_ROWS).map(|result| columns.iter().map(|column| cell(result, column)).collect()),
        );
        let widths: Vec<usize> =
            (0..columns.len()).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
        for row in rows {
            let padded: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            writeln!(out, "{}", padded.join("  ").trim_end())?;
        }
        if results.len() > MOST_ROWS {
            writeln!(out, "… and {} more rows, in {}.csv", results.len() - MOST_ROWS, self.command)?;
        }
        if !self.findings.notes.is_empty() {
            writeln!(out, "\n{}", self.findings.notes.join("\n"))?;
        }
        Ok(())
    }
}
