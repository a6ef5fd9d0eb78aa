//! Each channel's mean and scale, from the training rows.

use crate::data::Table;
use crate::data::table::Channels;
use crate::math::linalg::dot;

/// A spread below this share of the mean is f64's rounding.
const ROUNDING: f64 = 1e-12;
/// f32's rounding leaves up to this many values, all within this share of each other.
const MAX_NEIGHBOURS: usize = 9;
const F32_ROUNDING: f64 = 4.0 * f32::EPSILON as f64;

/// How the user wants the rows scaled.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub channels: Channels,
    pub raw: bool,
    pub normalize: bool,
}

/// What some training rows make of any row.
#[derive(Clone)]
pub struct Standard {
    /// What a missing value takes.
    fills: Vec<f64>,
    normalize: bool,
    /// Each column's mean, and the reciprocal of its deviation, which is 0 if it is constant. Empty if they are left raw.
    scalings: Vec<(f64, f64)>,
}

impl Standard {
    /// One that only fills in missing values, and gives rows unit length if that is wanted.
    pub fn filling(table: &Table, rows: &[usize], normalize: bool) -> Self {
        let fills = present_means(table.columns(), rows.iter().map(|&row| table.row(row)));
        Self { fills, normalize, scalings: Vec::new() }
    }

    /// Such a one, with each channel's mean and scale over the same rows.
    pub fn scaled(self, table: &Table, rows: &[usize], scaling: Scaling, is_constant: &[bool]) -> Self {
        let filled = rows.iter().map(|&row| self.apply(table.row(row)));
        Self {
            scalings: if scaling.raw { Vec::new() } else { scalings(scaling.channels, is_constant, filled) },
            ..self
        }
    }

    /// The same, with one more factor that makes these rows' mean squared length 1, unless they are left raw.
    pub fn at_unit_length(mut self, table: &Table, rows: &[usize]) -> Self {
        let squares: f64 = rows.iter().map(|&row| self.apply(table.row(row))).map(|row| dot(&row, &row)).sum();
        let shrink = if squares > 0.0 { (rows.len() as f64 / squares).sqrt() } else { 1.0 };
        self.scalings.iter_mut().for_each(|(_, factor)| *factor *= shrink);
        self
    }

    pub fn apply(&self, mut row: Vec<f64>) -> Vec<f64> {
        row.iter_mut().zip(&self.fills).for_each(|(value, &fill)| *value = if value.is_nan() { fill } else { *value });
        let length = if self.normalize { dot(&row, &row).sqrt() } else { 0.0 };
        if length > 0.0 {
            row.iter_mut().for_each(|value| *value /= length);
        }
        row.iter_mut().zip(&self.scalings).for_each(|(value, (mean, factor))| *value = (*value - mean) * factor);
        row
    }
}

/// The table's own channels, or a single one for images that were flattened. A pixel that is nearly always blank would
/// otherwise be scaled up until the few images that use it swamp the rest.
pub fn channels_of(table: &Table) -> Channels {
    const FEWEST_PIXELS: usize = 64;
    let (columns, rows) = (table.columns(), table.rows().min(2000));
    if columns < FEWEST_PIXELS || table.channels.count < columns {
        return table.channels;
    }
    let sample = || (0..rows).map(|row| table.row(row * table.rows() / rows));
    let blank = sample().flatten().fold(f64::INFINITY, f64::min);
    let (mut spans, mut blanks) = (vec![0.0f64; columns], vec![0; columns]);
    for (column, value) in sample().flat_map(|row| row.into_iter().enumerate()) {
        spans[column] = spans[column].max(value - blank);
        blanks[column] += usize::from(value == blank);
    }
    // Pixels share one range, and the only ones that stay near its foot are blank in most images.
    let half_range = 0.5 * crate::math::largest(spans.iter().copied());
    let spanning = (0..columns).filter(|&column| spans[column] > half_range && blanks[column] > 0).count();
    let has_own_scale = |column: usize| spans[column] <= half_range && 2 * blanks[column] < rows;
    if 3 * spanning > columns && !(0..columns).any(has_own_scale) {
        Channels { count: 1, run: 1 }
    } else {
        table.channels
    }
}

/// Each column's mean over the values that are not missing, or 0 if all are.
fn present_means(columns: usize, rows: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0f64); columns];
    for (column, value) in rows.flat_map(|row| row.into_iter().enumerate()).filter(|(_, value)| !value.is_nan()) {
        sums[column] = (sums[column].0 + value, sums[column].1 + 1.0);
    }
    sums.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect()
}

/// For each column, whether it is constant up to rounding over all these rows.
pub fn constant_columns(columns: usize, rows: impl Iterator<Item = Vec<f64>>) -> Vec<bool> {
    // What is left when two numbers near 1 cancel is tiny, and has only a few bits.
    let is_residue = |value: f64| value.abs() < ROUNDING && value.to_bits().trailing_zeros() >= 40;
    let (mut seen, mut open): (Vec<Vec<f64>>, Vec<usize>) = (vec![Vec::new(); columns], (0..columns).collect());
    for row in rows {
        open.retain(|&column| {
            let (seen, value) = (&mut seen[column], row[column]);
            let is_near = |share: f64| seen.iter().all(|other| (value - other).abs() <= share * value.abs());
            if !seen.is_empty()
                && (is_near(ROUNDING)
                    || (is_residue(value) && seen.iter().all(|&other| is_residue(other)))
                    || seen.contains(&value))
            {
                return true;
            }
            // Neighbouring integers are exact, however large.
            let is_neighbour = is_near(F32_ROUNDING)
                && (seen.is_empty() || seen.iter().chain([&value]).any(|value| value.fract() != 0.0));
            seen.push(value);
            is_neighbour && seen.len() <= MAX_NEIGHBOURS
        });
        if open.is_empty() {
            break;
        }
    }
    (0..columns).map(|column| open.binary_search(&column).is_ok()).collect()
}

/// `is_constant` has an entry for each column.
fn scalings(
    channels: Channels,
    is_constant: &[bool],
    mut rows: impl ExactSizeIterator<Item = Vec<f64>>,
) -> Vec<(f64, f64)> {
    let (columns, count) = (is_constant.len(), (rows.len() * is_constant.len() / channels.count) as f64);
    // Sums are taken about the first row, so that a large offset costs no digits.
    let (first, mut sums) = (rows.next().unwrap_or_default(), vec![(0.0, 0.0); columns]);
    let origin: Vec<f64> = (0..columns).map(|column| first[channels.of_column(column) * channels.run]).collect();
    for row in [first].into_iter().chain(rows) {
        for ((sums, value), origin) in sums.iter_mut().zip(row).zip(&origin) {
            *sums = (sums.0 + (value - origin), sums.1 + (value - origin).powi(2));
        }
    }
    let mut pooled = vec![(0.0, 0.0); channels.count];
    for (column, (sum, squares)) in sums.into_iter().enumerate() {
        let pooled = &mut pooled[channels.of_column(column)];
        *pooled = (pooled.0 + sum / count, pooled.1 + squares / count);
    }
    let of_column = |column: usize| {
        let (offset, square) = pooled[channels.of_column(column)];
        let (mean, deviation) = (origin[column] + offset, (square - offset * offset).sqrt());
        let varies = deviation > ROUNDING * mean.abs() && !(is_constant[column] && channels.count == columns);
        (mean, if varies { deviation.recip() } else { 0.0 })
    };
    (0..columns).map(of_column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rounding_counts_as_constant() {
        let row = |at: u32| {
            let x = f64::from(at).sin();
            let rounded = [(0.3 + x) - x, f64::from((0.3 + 0.1 * x as f32) - 0.1 * x as f32), (0.1 + x) - x - 0.1, 7.0];
            [rounded, [1.6e-19 * x, 1.7e9 + f64::from(at % 3), 1.0 + 1e-8 * x, f64::from(at == 40)]].concat()
        };
        assert_eq!(constant_columns(8, (0..50).map(row)), [true, true, true, true, false, false, false, false]);
    }
}
