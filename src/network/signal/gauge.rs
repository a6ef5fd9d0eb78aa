//! Takes the readings of a state on its device.

use crate::compute::ops::constants::{Constant, Map};
use crate::error::Result;
use crate::math::largest;
use crate::network::limit::Limit;
use crate::network::planner::Planner;
use crate::network::reading::Reading;
use crate::network::state::{State, Trial};

pub struct Gauge {
    /// Each column's.
    pub units: Vec<f64>,
    /// The same, over the largest, and the squares of those.
    shares: Constant,
    squared_shares: Constant,
    pub width: usize,
}

impl Gauge {
    pub fn new(limit: &Limit, planner: &mut Planner<'_>) -> Self {
        let units = limit.units().state;
        let top = largest(units.iter().copied());
        Self {
            shares: planner.constants.row(|column| units[column] / top),
            squared_shares: planner.constants.row(|column| (units[column] / top).powi(2)),
            units,
            width: limit.width.at(planner.walk.width),
        }
    }

    /// `inverse_root` must leave a column of zeros finite.
    pub fn read(&self, state: &State, inverse_root: Map, trial: &Trial<'_>) -> Result<()> {
        let ops = trial.ops;
        let squared = |row| ops.multiply(row, row, None);
        let [squares] = trial.column_products([[state, state]])?;
        let to_unit_size = ops.map(&squares, inverse_root)?;
        let normed = state.scaled(to_unit_size.clone(), None);
        let normed_squares = normed.multiplied(&normed);

        // The differences are taken first, so that a cosine near 1 keeps its digits.
        let is_alive = ops.multiply(&squares, &squared(&to_unit_size)?, None)?;
        let over_root_count = ops.map(&trial.total(&is_alive, 1.0)?, inverse_root)?;

        let sums = normed.times(ops.transposed(&ops.constant(trial.ones)), 1.0, None);
        let from_mean = sums.times_scaled(is_alive, -1.0, squared(&over_root_count)?, Some(normed));
        let [fourth_powers, distances] = trial.column_products([[&normed_squares; 2], [&from_mean; 2]])?;

        let ones = ops.constant(trial.ones);
        let weighted_squares = ops.transposed(&ops.constant(self.squared_shares));
        let mean_square = ops.product(&squares, &weighted_squares, 1.0 / squares.columns as f64, None)?;
        let over_rms = ops.map(&ops.product(&mean_square, &ones, 1.0, None)?, inverse_root)?;
        let over_rms = state.scaled(ops.multiply(&over_rms, &ops.constant(self.shares), None)?, None);
        trial.note(Reading::Counts, trial.fold(&over_rms, |part, so_far| ops.count_sizes(part, so_far))?);
        trial.note(Reading::Peaks, trial.fold(&normed_squares, |part, so_far| ops.column_maxima(part, so_far))?);
        trial.note(Reading::FourthPowers, fourth_powers);
        trial.note(Reading::Distances, distances);
        trial.note(Reading::Squares, squares.clone());
        Ok(())
    }
}
