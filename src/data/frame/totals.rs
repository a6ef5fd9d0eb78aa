//! Last rows that only sum up the others, as spreadsheets have.

use super::Reader;
use crate::data::Parsed;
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

/// How a row's numbers compare with the columns above them.
#[derive(Default)]
struct Evidence {
    numbers: usize,
    sums: usize,
    means: usize,
    /// Whether some sum lies outside its column's range.
    stands_out: bool,
}

impl Reader<'_> {
    /// Rows that are named as totals, and hold them, are skipped. One that only holds them is refused.
    pub fn rows_above_totals(&self) -> Parsed<usize> {
        let (all, table) = (self.rows, &self.frame.table);
        if let Some(totals) = self.options.totals {
            return Ok(all.saturating_sub(totals).max(1));
        } else if all < 3 || all < table.rows_in_file || table.labels.is_some() {
            return Ok(all);
        }
        let is_name = |word: &str| NAMES.contains(&word.trim_end_matches(':').to_lowercase().as_str());
        let is_named = |row: usize| self.frame.words.keys().filter_map(|&column| self.word(row, column)).any(is_name);
        let named = (2..all).rev().take(NAMES.len()).take_while(|&row| is_named(row)).count();
        let is_summary = |row: usize| {
            let Evidence { numbers, sums, means, .. } = self.evidence(row, all - named);
            2 * sums.max(means) >= numbers.max(1)
        };
        if (all - named..all).any(is_summary) {
            return Ok(all - named);
        }
        let is_used = self.options.rows.is_none_or(|rows| rows >= all);
        if is_used && all > ROWS_FOR_PROOF && (self.frame.lines.is_some() || !table.names.is_empty()) {
            let Evidence { numbers, sums, stands_out, .. } = self.evidence(all - 1, all - 1);
            if sums >= 2 && sums + 1 >= numbers && stands_out {
                let row = self
                    .frame
                    .lines
                    .as_ref()
                    .map_or(format!("row {}", all - 1), |lines| format!("line {}", lines.numbers[all - 1]));
                self.options
                    .ask(format!("has the sums of its columns in {row}: delete that, or pass {ROWS} {}", all - 1))?;
            }
        }
        Ok(all)
    }

    fn evidence(&self, row: usize, above: usize) -> Evidence {
        let mut evidence = Evidence::default();
        for column in 0..self.frame.table.columns() {
            let Some(claimed) = self.number(row, column).filter(|value| value.is_finite()) else { continue };
            let values = || (0..above).filter_map(|row| self.number(row, column)).filter(|value| value.is_finite());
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
            evidence.stands_out |= is_sum && values().all(|value| value.abs() < claimed.abs());
            // An ordinary row of a wide table shows itself at once.
            if evidence.numbers >= 8 && evidence.sums.max(evidence.means) <= 1 {
                break;
            }
        }
        evidence
    }
}
