//! A set of inputs, as the first layer's pre-activations see them.

use std::ops::Range;

use faer::Mat;
use rayon::prelude::*;

use super::pair::Pair;
use crate::error::Result;
use crate::math::linalg::{dot, gram, product};
use crate::watch::Watch;

/// The rows of a block of covariances that one thread takes at a time.
const BAND: usize = 128;

/// Each point as a unit vector, or zero, and the standard deviation of its pre-activation.
/// A bias is one more coordinate, which is the same for all points.
pub struct Points {
    pub directions: Vec<Vec<f64>>,
    pub stds: Vec<f64>,
}

impl Points {
    fn as_columns(&self, which: Range<usize>, weight: impl Fn(usize) -> f64) -> Mat<f64> {
        let weights: Vec<f64> = which.clone().map(weight).collect();
        Mat::from_fn(self.directions[0].len(), which.len(), |j, i| self.directions[which.start + i][j] * weights[i])
    }

    /// With each point's length made its standard deviation, to the last digit.
    fn as_scaled_columns(&self, which: Range<usize>) -> Mat<f64> {
        let length = |at: usize| dot(&self.directions[at], &self.directions[at]).sqrt();
        self.as_columns(which, |at| self.stds[at] / length(at).max(f64::MIN_POSITIVE.sqrt()))
    }

    pub fn pair(&self, [i, j]: [usize; 2]) -> Pair {
        let inner = |i: usize, j: usize| self.directions[i].iter().zip(&self.directions[j]).map(|(x, y)| x * y).sum();
        Pair { std: [self.stds[i], self.stds[j]], ..Pair::from_covariance(inner(i, i), inner(j, j), inner(i, j)) }
    }

    pub fn correlations(&self, watch: &Watch) -> Result<Mat<f64>> {
        let columns = self.as_columns(0..self.stds.len(), |_| 1.0);
        watch.in_one_step("multiplying the points", move || gram(columns.transpose()))
    }

    /// The covariances of some of these points with some of `others`, in row order.
    pub fn covariances(
        &self,
        rows: Range<usize>,
        others: &Self,
        columns: Range<usize>,
        watch: &Watch,
    ) -> Result<Vec<f64>> {
        let (phase, right) =
            (watch.begin("multiplying the points", rows.len()), others.as_scaled_columns(columns.clone()));
        let mut values = vec![0.0; rows.len() * columns.len()];
        values.par_chunks_mut(BAND * columns.len()).enumerate().try_for_each(|(band, values)| {
            let first = rows.start + band * BAND;
            let block = product(right.transpose(), self.as_scaled_columns(first..rows.end.min(first + BAND)).as_ref());
            for (row, values) in values.chunks_exact_mut(columns.len()).enumerate() {
                values.copy_from_slice(block.col_as_slice(row));
            }
            phase.advance(block.ncols())
        })?;
        Ok(values)
    }
}
