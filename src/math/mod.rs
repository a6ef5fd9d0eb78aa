//! Numerics that know nothing of networks.

pub mod elementary;
pub mod lanes;
pub mod linalg;
pub mod log_density;
pub mod minimize;
pub mod panels;
pub mod quadrature;
pub mod spacing;
pub mod special;

/// Multiples of the golden ratio fill the unit interval evenly.
pub const GOLDEN_STEP: f64 = 0.618_033_988_749_895;

/// `count` values from `first` to `last` in equal steps.
pub fn linspace(first: f64, last: f64, count: usize) -> impl Iterator<Item = f64> + Clone {
    let steps = count.saturating_sub(1).max(1) as f64;
    (0..count).map(move |i| first + (last - first) * (i as f64 / steps))
}

/// `count` values from `first` to `last` in equal ratios.
pub fn geomspace(first: f64, last: f64, count: usize) -> impl Iterator<Item = f64> + Clone {
    linspace(first.ln(), last.ln(), count).map(f64::exp)
}

/// The values in increasing order, each once.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// Made for large matrices: it has no branch for each value, and uses all threads.
pub fn are_finite(values: &[f64]) -> bool {
    use rayon::prelude::*;
    let of_piece =
        |piece: &[f64]| lanes::vectorized!(_ => piece.iter().fold(true, |all, value| all & value.is_finite()));
    if values.len() <= 1 << 16 { of_piece(values) } else { values.par_chunks(1 << 16).all(of_piece) }
}

/// The largest value, or minus infinity if there is none.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// The point where `holds` turns false, going from `inside` to `outside`.
pub fn bisect(mut inside: f64, mut outside: f64, steps: u32, mut holds: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..steps {
        let middle = 0.5 * (inside + outside);
        if holds(middle) {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    0.5 * (inside + outside)
}

/// The power of two nearest to `value` in ratio, so that scaling by it rounds nothing.
pub fn nearest_power_of_two(value: f64) -> f64 {
    libm::exp2(libm::log2(value).round())
}
