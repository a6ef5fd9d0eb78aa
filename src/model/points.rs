//! A set of inputs, as the first layer's pre-activations see them.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::pair::Pair;
use crate::error::Result;
use crate::math::linalg::{dot, gram, length, product};
use crate::watch::Watch;

/// The rows of a block of covariances that one thread takes at a time.
const BAND: usize = 128;
/// The most coordinates that are laid out at once for the columns of such a block.
const MAX_LAID_OUT: usize = 1 << 23;

/// Each point as a unit vector, or zero, and the standard deviation of its pre-activation.
/// A bias is one more coordinate, which is the same for all points.
pub struct Points {
    /// Worked out when it is wanted, so that a large table is not held twice.
    pub direction: Arc<dyn Fn(usize) -> Vec<f64> + Send + Sync>,
    pub dim: usize,
    pub stds: Vec<f64>,
    /// Of the inputs themselves, before any weights.
    pub lengths: Vec<f64>,
    pub has_bias: bool,
}

impl Points {
    pub fn listed(directions: Vec<Vec<f64>>, stds: Vec<f64>) -> Self {
        Self {
            dim: directions.first().map_or(0, Vec::len),
            direction: Arc::new(move |at| directions[at].clone()),
            lengths: stds.clone(),
            stds,
            has_bias: false,
        }
    }

    /// With no weights.
    pub fn of_rows(rows: &[Vec<f64>]) -> Self {
        let lengths = Vec::from_iter(rows.iter().map(|row| length(row)));
        let direction = |(row, &length): (&Vec<f64>, &f64)| {
            row.iter().map(|value| if length > 0.0 { value / length } else { 0.0 }).collect()
        };
        Self::listed(rows.iter().zip(&lengths).map(direction).collect(), lengths)
    }

    /// As weights of size 1 with no bias see them.
    pub fn unweighted(&self) -> Self {
        let (weighted, has_bias) = (self.direction.clone(), self.has_bias);
        let direction = move |at: usize| {
            let mut values = weighted(at);
            if has_bias {
                values.pop();
                let length = length(&values).max(f64::MIN_POSITIVE);
                values.iter_mut().for_each(|value| *value /= length);
            }
            values
        };
        let (dim, lengths) = (self.dim - usize::from(has_bias), self.lengths.clone());
        Self { direction: Arc::new(direction), dim, stds: lengths.clone(), lengths, has_bias: false }
    }

    /// One of them, with no weights.
    pub fn only(&self, point: usize) -> Self {
        Self::listed(vec![(self.unweighted().direction)(point)], vec![self.lengths[point]])
    }

    /// `weight` takes a point's number and its direction.
    pub fn as_columns(&self, which: Range<usize>, weight: impl Fn(usize, &[f64]) -> f64) -> Mat<f64> {
        let mut columns = Mat::zeros(self.dim, which.len());
        for (column, at) in which.enumerate() {
            let direction = (self.direction)(at);
            let weight = weight(at, &direction);
            columns.col_as_slice_mut(column).iter_mut().zip(direction).for_each(|(place, x)| *place = x * weight);
        }
        columns
    }

    /// With each point's length made its standard deviation, to the last digit.
    pub fn as_scaled_columns(&self, which: Range<usize>) -> Mat<f64> {
        self.as_columns(which, |at, x| self.stds[at] / dot(x, x).sqrt().max(f64::MIN_POSITIVE.sqrt()))
    }

    pub fn pair(&self, [i, j]: [usize; 2]) -> Pair {
        let [x, y] = [i, j].map(&*self.direction);
        let inner = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum();
        Pair { std: [self.stds[i], self.stds[j]], ..Pair::from_covariance(inner(&x, &x), inner(&y, &y), inner(&x, &y)) }
    }

    /// The angle between the lines through a point and one of `others`, however small.
    pub fn angle(&self, i: usize, others: &Self, j: usize) -> f64 {
        let (x, y) = ((self.direction)(i), (others.direction)(j));
        let sign = dot(&x, &y).signum();
        let chord = x.iter().zip(y).map(|(x, y)| (x - sign * y).powi(2)).sum::<f64>().sqrt();
        // Rows that are multiples of each other miss by rounding.
        if chord < 2e-15 { 0.0 } else { 2.0 * (0.5 * chord).asin() }
    }

    pub fn correlations(&self, watch: &Watch) -> Result<Mat<f64>> {
        let columns = self.as_columns(0..self.stds.len(), |_, _| 1.0);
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
        let phase = watch.begin("multiplying the points", rows.len() * columns.len());
        let (mut values, at_once) = (vec![0.0; rows.len() * columns.len()], (MAX_LAID_OUT / self.dim).max(1));
        let band_len = BAND.min(at_once);
        for start in columns.clone().step_by(at_once) {
            let right = others.as_scaled_columns(start..columns.end.min(start + at_once));
            values.par_chunks_mut(band_len * columns.len()).enumerate().try_for_each(|(band, values)| {
                let first = rows.start + band * band_len;
                let left = self.as_scaled_columns(first..rows.end.min(first + band_len));
                let block = product(right.transpose(), left.as_ref());
                for (row, values) in values.chunks_exact_mut(columns.len()).enumerate() {
                    values[start - columns.start..][..block.nrows()].copy_from_slice(block.col_as_slice(row));
                }
                phase.advance(block.nrows() * block.ncols())
            })?;
        }
        Ok(values)
    }
}
