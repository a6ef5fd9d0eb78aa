//! What the labels and the columns say of rows that repeat: whether they are copies of one record, or separate measurements.

use std::collections::HashMap;

use super::coding::Label;
use super::copies::Copies;
use crate::data::Table;

/// A column with more values than this is no category or level.
const MOST_LEVELS: usize = 50;
/// Equal rows are expected if each would have this many equals by chance.
const LEAST_CHANCE_EQUALS: f64 = 0.1;
/// Equal labels are no accident if their values fill less than this share of the grid that they are written on.
const MOST_FILLED: f64 = 0.05;

/// Whether equal rows are separate measurements in the cells of a design, which new points will fall in too. The columns
/// must take so few values that rows meet by chance, and real labels must differ within the cells. Classes may agree,
/// if each cell has several rows.
pub fn are_cells(table: &Table, labels: &[Option<Label>], has_classes: bool, equal: &Copies, points: &[usize]) -> bool {
    let rows = equal.rows(points);
    let mut chance_equals = rows.len() as f64;
    for column in 0..table.columns() {
        let mut counts = HashMap::<u64, usize>::new();
        for &row in &rows {
            *counts.entry((table.value(row, column) + 0.0).to_bits()).or_default() += 1;
            if counts.len() > MOST_LEVELS {
                return false;
            }
        }
        chance_equals *=
            counts.values().map(|&count| (count as f64).powi(2)).sum::<f64>() / (rows.len() as f64).powi(2);
    }
    let repeats = || points.iter().flat_map(|first| equal.of(first)[1..].iter().map(move |row| [*first, *row]));
    let differing = repeats().filter(|&[first, row]| labels[first] != labels[row]).count();
    let are_measured = match has_classes {
        true => differing > 0 || rows.len() >= 5 * points.len(),
        false => 2 * differing > repeats().count(),
    };
    chance_equals >= LEAST_CHANCE_EQUALS && are_measured
}

/// The sets of places whose real labels are equal, if rounding cannot explain that.
pub fn tied_labels(labels: impl Iterator<Item = f64>) -> Vec<Vec<usize>> {
    let mut sorted: Vec<(usize, f64)> = labels.enumerate().collect();
    sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
    let runs = Vec::from_iter(sorted.chunk_by(|a, b| a.1 == b.1));
    let step = runs.windows(2).map(|pair| pair[1][0].1 - pair[0][0].1).fold(f64::INFINITY, f64::min);
    let middle_half = runs[3 * runs.len() / 4][0].1 - runs[runs.len() / 4][0].1;
    let is_fine = 0.5 * runs.len() as f64 * step < MOST_FILLED * middle_half;
    let tied = runs.into_iter().filter(|run| is_fine && run.len() > 1);
    tied.map(|run| run.iter().map(|&(place, _)| place).collect()).collect()
}
