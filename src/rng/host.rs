//! The few draws that only the host makes: which rows to use, and which labels to flip.

use super::counter::{Purpose, counter, key};
use super::philox::philox;

/// A uniform in [0, 1) for one item of one trial.
pub fn uniform(seed: u64, purpose: Purpose, trial: u64, item: usize) -> f64 {
    let words = philox(counter(purpose, trial, item as u32, 0), key(seed));
    ((u64::from(words[0]) << 21) | u64::from(words[1] >> 11)) as f64 / (1u64 << 53) as f64
}

/// The rows in a random order. Each row draws its own place, whatever the other rows are.
pub fn shuffled(seed: u64, trial: u64, rows: &[usize]) -> Vec<usize> {
    let mut rows = rows.to_vec();
    rows.sort_by_cached_key(|&row| uniform(seed, Purpose::RowChoice, trial, row).to_bits());
    rows
}
