//! The sums over networks of one statistic.

use serde::{Deserialize, Serialize};

use crate::compute::tally::Totals;
use crate::stats::histogram::OpenHistogram;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;
use crate::stored::is_default;

/// One channel at one width, in its unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviationTally {
    pub sizes: Moments,
    pub squares: Moments,
    /// The sum of the signed deviations of one entry.
    pub shift: f64,
    pub histogram: OpenHistogram,
    /// The trials at or above each of the thresholds asked for.
    pub beyond: Vec<u64>,
    /// Whether the tolerance was reached: in the even trials, which search, and the odd, which confirm.
    pub failures: Vec<Moments>,
    pub output: OutputTally,
    /// The trials that are missing from the rest because f32 could not hold a network. A GPU loses its whole batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overflowed: u64,
}

tally_fields!(DeviationTally: sizes, squares, shift, histogram, beyond, failures, output, overflowed);

/// By channel, then by width.
pub type WidthTally = Vec<Vec<DeviationTally>>;

impl DeviationTally {
    pub fn overflowed(trials: u64) -> Self {
        Self { overflowed: trials, ..Self::default() }
    }

    pub fn trials(&self) -> u64 {
        self.sizes.count + self.overflowed
    }

    /// How many of the even trials (half 0) or of the odd ones reached the tolerance, and of how many.
    pub fn failures_in(&self, half: usize) -> (u64, u64) {
        self.failures.get(half).map_or((0, 0), |failures| (failures.sum as u64, failures.count))
    }

    pub fn all_failures(&self) -> u64 {
        self.failures_in(0).0 + self.failures_in(1).0
    }
}

impl From<Totals> for DeviationTally {
    fn from(Totals { signed_sum, sizes, squares, histogram, beyond, failures, .. }: Totals) -> Self {
        Self { sizes, squares, shift: signed_sum, histogram, beyond, failures, ..Self::default() }
    }
}

/// One of f and y.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vector {
    /// The products of each pair of points: a lower triangle in row order, in the channel's unit.
    pub products: Vec<Moments>,
    /// The sums of the powers 2, 4, 6 and 8 at the first point of the pair, in its own deviations.
    pub powers: Vec<f64>,
    pub sizes: OpenHistogram,
}

tally_fields!(Vector: products, powers, sizes);

/// f, then y; empty for the other statistics.
pub type OutputTally = Vec<Vector>;

/// Some positive sums from every cell, by which two devices can be compared on a few trials.
pub fn sums(tally: &WidthTally) -> Vec<f64> {
    let of_cell = |cell: &DeviationTally| {
        let of_outputs = cell.output.iter().flat_map(|vector| vector.powers.iter().take(2).copied());
        [cell.sizes.sum, cell.squares.sum, cell.squares.squares.sqrt()]
            .into_iter()
            .chain(of_outputs)
            .collect::<Vec<_>>()
    };
    tally.iter().flatten().flat_map(of_cell).collect()
}
