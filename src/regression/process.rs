//! Gaussian process regression. With A = K + εκ̄I, for κ̄ the mean of K's diagonal, and r = y − ȳ, the mean at a new point
//! is ȳ + k*ᵀA⁻¹r, and a new label's variance is s²(k** − k*ᵀA⁻¹k* + εκ̄). See Rasmussen and Williams, *Gaussian Processes
//! for Machine Learning* (2006), sections 2.2 and 5.4.2.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use rayon::prelude::*;

use super::noise::{LeftOut, best_noise};
use super::targets::{Guess, Targets};
use crate::error::{Error, Result};
use crate::math::linalg::product;
use crate::math::panels::{BLOCK, Factor, Symmetric, in_bands, spans};
use crate::watch::{Phase, Watch};

/// A noise that is too small is raised to this first, and then tenfold at a time.
const FIRST_RAISED: f64 = 1e-13;
/// With more points than twice this, the search for the noise starts from that of about this many.
const PILOT_POINTS: usize = 700;

pub struct Process<'a> {
    kernel: Symmetric,
    targets: &'a Targets,
    /// What each point's entry with itself has beyond its entry with an equal row.
    nuggets: Vec<f64>,
    pub mean_diagonal: f64,
}

/// A process at one noise.
pub struct Solution {
    pub noise: f64,
    /// εκ̄.
    noise_variance: f64,
    factor: Factor,
    /// A⁻¹r, and in one more column A⁻¹1.
    weights: Mat<f64>,
    offsets: Vec<f64>,
}

fn unsolvable() -> Error {
    Error::Numerical("the kernel cannot be factored at any noise".into())
}

impl<'a> Process<'a> {
    pub fn new(kernel: Symmetric, targets: &'a Targets) -> Self {
        let mean_diagonal = targets.average((0..targets.len()).map(|at| kernel.entry(at, at)));
        Self { kernel, targets, nuggets: vec![0.0; targets.len()], mean_diagonal }
    }

    pub fn with_nuggets(self, nuggets: Vec<f64>) -> Self {
        Self { nuggets, ..self }
    }

    /// What one row of a point has beyond what its equals share.
    fn own_variance(&self, point: usize, noise: f64) -> f64 {
        noise * self.mean_diagonal + self.nuggets[point]
    }

    fn solve(&self, noise: f64, phase: &Phase<'_>) -> Result<Option<Solution>> {
        let Targets { counts, means, offsets, .. } = self.targets;
        // With no noise, equal rows would have to have equal labels.
        if noise == 0.0 && counts.iter().any(|&count| count > 1.0) {
            return Ok(None);
        }
        let added =
            Vec::from_iter((0..counts.len()).map(|at| self.own_variance(at, noise) / counts[at] - self.nuggets[at]));
        let Some(factor) = self.kernel.factor(&added, phase)? else { return Ok(None) };
        let centred = |at: usize, output: usize| offsets.get(output).map_or(1.0, |offset| means[(at, output)] - offset);
        let weights = factor.solve(Mat::from_fn(counts.len(), offsets.len() + 1, centred), phase)?;
        Ok(Some(Solution {
            noise,
            noise_variance: noise * self.mean_diagonal,
            factor,
            weights,
            offsets: offsets.clone(),
        }))
    }

    /// At this noise, or as little above it as can be factored.
    pub fn solve_from(&self, noise: f64, watch: &Watch) -> Result<Solution> {
        let noises = std::iter::successors(Some(noise), |noise| {
            Some((10.0 * noise).max(FIRST_RAISED)).filter(|&noise| noise < 1e3)
        });
        for noise in noises {
            if let Some(solution) = self.solve(noise, &watch.begin("factoring the kernel", self.kernel.steps()))? {
                return Ok(solution);
            }
        }
        Err(unsolvable())
    }

    /// At the noise that predicts the left-out rows best.
    pub fn best(&self, watch: &Watch) -> Result<LeftOut> {
        let every = self.targets.len() / PILOT_POINTS;
        self.best_near((every > 1).then(|| self.pilot(every, watch)).transpose()?, watch)
    }

    /// The same, where a noise may be known that is near it.
    pub fn best_near(&self, near: Option<f64>, watch: &Watch) -> Result<LeftOut> {
        let found = best_noise(near, |noise| {
            let phase = watch.begin("trying a noise", 2 * self.kernel.steps());
            self.solve(noise, &phase)?.map_or(Ok(None), |solution| self.try_left_out(&solution, &phase))
        });
        found?.ok_or_else(unsolvable)
    }

    fn pilot(&self, every: usize, watch: &Watch) -> Result<f64> {
        let (targets, points) = self.targets.thinned(every);
        let kernel = Symmetric::from_fn(points.len(), |i, j| self.kernel.entry(points[i], points[j]));
        let nuggets = points.iter().map(|&at| self.nuggets[at]).collect();
        let pilot = Process { kernel, targets: &targets, nuggets, mean_diagonal: self.mean_diagonal };
        // The error is flat towards both ends, where a search on all the rows could not see which way to go.
        Ok(pilot.best_near(None, watch)?.noise.clamp(1e-6, 10.0))
    }

    pub fn left_out(&self, solution: &Solution, watch: &Watch) -> Result<LeftOut> {
        self.try_left_out(solution, &watch.begin("leaving out each row", self.kernel.steps()))?.ok_or_else(unsolvable)
    }

    fn try_left_out(
        &self,
        Solution { noise, factor, weights, .. }: &Solution,
        phase: &Phase<'_>,
    ) -> Result<Option<LeftOut>> {
        let (targets, outputs, mut guess) = (self.targets, self.targets.outputs(), Guess::default());
        let precisions = factor.inverse_blocks(&targets.folds, phase)?;
        for ((fold, precision), shifts) in targets.folds.iter().zip(precisions).zip(targets.shifts_without_folds()) {
            // r is y less the mean of the labels outside the fold, or each row would help to predict itself.
            let own = weights.subrows(fold.start, fold.len());
            let pulls =
                Mat::from_fn(fold.len(), outputs, |at, output| own[(at, output)] - shifts[output] * own[(at, outputs)]);
            match targets.left_out(fold, precision.as_ref(), pulls.as_ref(), |point| self.own_variance(point, *noise)) {
                Some(of_fold) => guess.extend(of_fold),
                None => return Ok(None),
            }
        }
        Ok(Some(LeftOut { noise: *noise, error: targets.error(&guess.means), guess }))
    }
}

impl Solution {
    /// `cross` has a column for each new point, of its kernel with the training points.
    pub fn means(&self, cross: MatRef<'_, f64>) -> Vec<f64> {
        let centred = product(self.weights.subcols(0, self.offsets.len()).transpose(), cross);
        let of_point =
            |point: usize| centred.col_as_slice(point).iter().zip(&self.offsets).map(|(value, offset)| value + offset);
        (0..cross.ncols()).flat_map(of_point).collect()
    }

    /// At so many new points, a tile at a time. `kernel` gives some points' entries with themselves, and in row order
    /// those with the training points.
    pub fn predict(
        &self,
        count: usize,
        kernel: impl Fn(Range<usize>) -> Result<[Vec<f64>; 2]>,
        watch: &Watch,
    ) -> Result<Guess> {
        let (phase, mut guess) = (watch.begin("predicting the new points", count), Guess::default());
        let width = (BLOCK / rayon::current_num_threads()).clamp(64, BLOCK / 2);
        for tile in spans(count, BLOCK) {
            let [priors, mut cross] = kernel(tile.clone())?;
            let of_band = |(mut band, priors): (MatMut<'_, f64>, &[f64])| {
                let means = self.means(band.rb());
                self.factor.forward(band.rb_mut(), |_| phase.advance(0))?;
                // What the data explain can pass the prior only by rounding.
                let left = priors
                    .iter()
                    .zip(band.rb().col_iter())
                    .map(|(prior, column)| (prior - column.squared_norm_l2()).max(0.0));
                let variances = left.map(|left| left + self.noise_variance).collect();
                phase.advance(priors.len()).map(|()| Guess { means, variances })
            };
            let bands =
                in_bands(MatMut::from_column_major_slice_mut(&mut cross, self.weights.nrows(), tile.len()), width);
            let found = bands.zip(priors.par_chunks(width)).map(of_band).collect::<Result<Vec<_>>>()?;
            found.into_iter().for_each(|band| guess.extend(band));
        }
        Ok(guess)
    }
}
