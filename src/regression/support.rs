//! Whether a new point lies outside the training rows, where no left-out residual says how far a prediction can be trusted.
//!
//! It does if it passes a column's range, or leaves the model less certain, by more than nearly any training point does
//! when it is left out. So few of the points that are like the training rows are marked, however many columns there are.

use crate::data::Table;

/// The share of the training points that may pass each limit.
const PAST_A_RANGE: f64 = 0.025;
const LESS_CERTAIN: f64 = 0.01;
/// As a share of a column's range. A point that passes it by less is inside.
const LEAST_EXCESS: f64 = 0.05;

pub struct Support {
    /// Each column's least value, and its greatest.
    ranges: Vec<[f64; 2]>,
    most_excess: f64,
    most_variance: f64,
}

fn passed_by(share: f64, mut values: Vec<f64>) -> f64 {
    let rank = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
}

impl Support {
    /// `variances` are the training points' when they are left out.
    pub fn new(points: &Table, variances: &[f64]) -> Self {
        // For each column and each way: the farthest value, the next, and the farthest one's point.
        let mut ends = vec![[(f64::NEG_INFINITY, f64::NEG_INFINITY, 0); 2]; points.columns()];
        for point in 0..points.rows() {
            for (ends, value) in ends.iter_mut().zip(points.row(point)) {
                for (end, value) in ends.iter_mut().zip([-value, value]).filter(|(end, value)| *value > end.1) {
                    *end = if value > end.0 { (value, end.0, point) } else { (end.0, value, end.2) };
                }
            }
        }
        let mut excesses = vec![0.0f64; points.rows()];
        for &[low, high] in &ends {
            // A constant column gives NaN, which `max` passes over.
            for (farthest, next, point) in [low, high] {
                excesses[point] = excesses[point].max((farthest - next) / (high.0 + low.0));
            }
        }
        Self {
            ranges: ends.iter().map(|[low, high]| [-low.0, high.0]).collect(),
            most_excess: passed_by(PAST_A_RANGE, excesses).max(LEAST_EXCESS),
            most_variance: 1.01 * passed_by(LESS_CERTAIN, variances.into()),
        }
    }

    pub fn is_outside(&self, point: &[f64], variance: f64) -> bool {
        let is_past = |(value, [low, high]): (&f64, &[f64; 2])| {
            low < high && (low - value).max(value - high) > self.most_excess * (high - low)
        };
        variance > self.most_variance || point.iter().zip(&self.ranges).any(is_past)
    }
}
