//! Last rows that only sum up the others, as spreadsheets have.

use super::reader::Reader;
use crate::data::common::Parsed;
use crate::message::{Message, message};
use crate::setting::ROWS;

const NAMES: [&str; 13] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "max",
    "std",
    "stdev",
    "count",
];
/// With fewer rows above it, or in one column, a row with no name may hold their sums by chance.
const ROWS_FOR_PROOF: usize = 10;

/// How a row's numbers compare with the rest of their columns.
#[derive(Default)]
struct Evidence {
    numbers: usize,
    sums: usize,
    means: usize,
    /// Those that are far larger than all the others in their columns.
    outliers: usize,
}

impl Evidence {
    fn is_summary(&self) -> bool {
        2 * self.sums.max(self.means) >= self.numbers.max(1)
    }
}

impl Reader<'_> {
    /// Rows that are named as totals, and hold them, are skipped from the end. Any other that seems to hold sums is refused.
    ///
    /// `keeps_all_rows` is for a command that cannot be told to read fewer.
    pub fn rows_above_totals(&self, keeps_all_rows: bool) -> Parsed<usize> {
        let (all, table) = (self.rows, &self.frame.table);
        if let Some(totals) = self.options.totals {
            return Ok(all.saturating_sub(totals).max(1));
        } else if all < 3 || all < table.rows_in_file || table.labels.is_some() {
            return Ok(all);
        }
        let is_name = |word: &str| NAMES.iter().any(|name| word.trim_end_matches(':').eq_ignore_ascii_case(name));
        let with_names: Vec<usize> = self
            .frame
            .words
            .iter()
            .filter(|(_, words)| words.iter().any(|word| is_name(word)))
            .map(|(&column, _)| column)
            .collect();
        let is_named = |row: usize| with_names.iter().filter_map(|&column| self.word(row, column)).any(is_name);
        let named = (2..all).rev().take(NAMES.len()).take_while(|&row| is_named(row)).count();
        let rows =
            if (all - named..all).any(|row| self.evidence(row, all - named).is_summary()) { all - named } else { all };
        let used = self.options.rows.map_or(rows, |used| used.min(rows));
        let is_table = self.frame.lines.is_some() || !table.names.is_empty();
        let is_doubtful = |row: usize| match self.evidence(row, rows) {
            Evidence { numbers, outliers, sums, .. } if is_named(row) => {
                rows > ROWS_FOR_PROOF && 2 * outliers >= numbers.max(1) || 2 * sums > numbers
            }
            // A spreadsheet's sum is often under one column, beside empty cells.
            Evidence { numbers: 1, sums: 1, outliers: 1, .. } => rows > 3 && table.columns() > 1 && self.is_alone(row),
            Evidence { numbers, sums, outliers, .. } => {
                rows > ROWS_FOR_PROOF && sums >= 2 && sums + 1 >= numbers && outliers > 0
            }
        };
        let suspects = (0..used).filter(|&row| is_table && (row + 1 == rows || is_named(row)));
        if let Some(row) = suspects.take(NAMES.len()).find(|&row| is_doubtful(row)) {
            let place =
                self.frame.lines.as_ref().map_or(format!("row {row}"), |lines| format!("line {}", lines.numbers[row]));
            let remedy = if row + 1 == rows && !keeps_all_rows {
                message!(", or pass {ROWS} {row}")
            } else {
                Message::default()
            };
            self.options.ask(message!("seems to have the sums of its columns in {place}: delete that{remedy}"))?;
        }
        Ok(rows)
    }

    /// Whether just one of a row's cells is filled.
    fn is_alone(&self, row: usize) -> bool {
        (0..self.frame.table.columns()).filter(|&column| !self.frame.table.value(row, column).is_nan()).count() == 1
    }

    /// Against the others among the first `rows`.
    fn evidence(&self, row: usize, rows: usize) -> Evidence {
        let mut evidence = Evidence::default();
        for column in 0..self.frame.table.columns() {
            let Some(claimed) = self.number(row, column).filter(|value| value.is_finite()) else { continue };
            let values = || {
                (0..rows)
                    .filter(|&other| other != row)
                    .filter_map(|row| self.number(row, column))
                    .filter(|value| value.is_finite())
            };
            let (count, sum) = values().fold((0.0f64, 0.0), |(count, sum), value| (count + 1.0, sum + value));
            // A spreadsheet adds the values before it rounds them to show them.
            let last_digit = |value: f64| {
                (0..15)
                    .map(|digits| 0.1f64.powi(digits))
                    .find(|step| ((value / step).round() - value / step).abs() < 1e-6)
            };
            let step = values().take(20).map(|value| last_digit(value).unwrap_or(0.0)).fold(1.0, f64::min);
            let rounding = if step < 1.0 { step * count.sqrt() } else { 0.0 } + 1e-6 * claimed.abs();
            let is_sum = (claimed - sum).abs() <= rounding;
            evidence.numbers += 1;
            evidence.sums += usize::from(is_sum);
            evidence.means += usize::from((claimed - sum / count).abs() <= step.max(1e-6 * claimed.abs()));
            evidence.outliers += usize::from(values().all(|value| 1.5 * value.abs() < claimed.abs()));
            // An ordinary row of a wide table shows itself at once.
            if evidence.numbers >= 8 && evidence.sums.max(evidence.means) <= 1 {
                break;
            }
        }
        evidence
    }
}
