//! Gaussian process regression. With A = K + εκ̄I, for κ̄ the mean of K's diagonal, and r = y − ȳ, the mean at a new point
//! is ȳ + k*ᵀA⁻¹r, and a new label's variance is s²(k** − k*ᵀA⁻¹k* + εκ̄). A row that is left out has the residual
//! (A⁻¹r)ᵢ/(A⁻¹)ᵢᵢ, of variance s²/(A⁻¹)ᵢᵢ. See Rasmussen and Williams, *Gaussian Processes for Machine Learning*
//! (2006), sections 2.2 and 5.4.2.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use rayon::prelude::*;

use super::candidate::LimitKernel;
use super::labels::Grouped;
use super::noise::{Guess, LeftOut, best_noise};
use crate::error::{Error, Result, require};
use crate::math::linalg::product;
use crate::math::panels::{BLOCK, Factor, Symmetric, in_bands, spans};
use crate::setting::{BIAS, SIGMA};
use crate::watch::{Phase, Watch};

/// A noise that is too small is raised to this first, and then tenfold at a time.
const FIRST_RAISED: f64 = 1e-13;
/// With more groups than twice this, the search for the noise starts from that of about this many.
const PILOT_GROUPS: usize = 700;

pub struct Process<'a> {
    kernel: Symmetric,
    labels: &'a Grouped,
    /// As in [`LimitKernel::nugget`], for each group.
    nuggets: Vec<f64>,
    mean_diagonal: f64,
}

/// A process at one noise.
pub struct Solution<'a> {
    process: &'a Process<'a>,
    pub noise: f64,
    factor: Factor,
    /// A⁻¹r.
    weights: Mat<f64>,
}

fn unsolvable() -> Error {
    Error::Numerical("the kernel cannot be factored at any noise".into())
}

impl<'a> Process<'a> {
    pub fn new(kernel: Symmetric, labels: &'a Grouped) -> Self {
        let mean_diagonal = labels.average((0..labels.len()).map(|at| kernel.entry(at, at)));
        Self { kernel, labels, nuggets: vec![0.0; labels.len()], mean_diagonal }
    }

    /// The groups are the kernel's first points.
    pub fn of_limit(kernel: &LimitKernel<'_>, labels: &'a Grouped, watch: &Watch) -> Result<Self> {
        let nugget = |group: usize| if labels.counts[group] > 1.0 { kernel.nugget(group, watch) } else { Ok(0.0) };
        let nuggets = (0..labels.len()).map(nugget).collect::<Result<_>>()?;
        let process = Self { nuggets, ..Self::new(kernel.among(labels.len(), watch)?, labels) };
        require!(process.mean_diagonal > 1e-280, "the network's kernel is 0 on these points; change {SIGMA} or {BIAS}");
        Ok(process)
    }

    /// What one row of a group has beyond what its equals share.
    fn own_variance(&self, group: usize, noise: f64) -> f64 {
        noise * self.mean_diagonal + self.nuggets[group]
    }

    fn solve(&self, noise: f64, phase: &Phase<'_>) -> Result<Option<Solution<'_>>> {
        let labels = self.labels;
        // With no noise, equal rows would have to have equal labels.
        if noise == 0.0 && labels.counts.iter().any(|&count| count > 1.0) {
            return Ok(None);
        }
        let added = Vec::from_iter(
            (0..labels.len()).map(|at| self.own_variance(at, noise) / labels.counts[at] - self.nuggets[at]),
        );
        let Some(factor) = self.kernel.factor(&added, phase)? else { return Ok(None) };
        let centred =
            Mat::from_fn(labels.len(), labels.outputs(), |at, output| labels.mean(at, output) - labels.offsets[output]);
        Ok(Some(Solution { process: self, noise, weights: factor.solve(centred, phase)?, factor }))
    }

    /// At this noise, or as little above it as can be factored.
    pub fn solve_from(&self, noise: f64, watch: &Watch) -> Result<Solution<'_>> {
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
        let every = self.labels.len() / PILOT_GROUPS;
        let near = (every > 1).then(|| self.pilot(every, watch)).transpose()?;
        let found = best_noise(near, |noise| {
            let phase = watch.begin("trying a noise", 2 * self.kernel.steps());
            self.solve(noise, &phase)?.map_or(Ok(None), |solution| solution.try_left_out(&phase))
        });
        found?.ok_or_else(unsolvable)
    }

    fn pilot(&self, every: usize, watch: &Watch) -> Result<f64> {
        let groups = Vec::from_iter((0..self.labels.len()).step_by(every));
        let kernel = Symmetric::from_fn(groups.len(), |i, j| self.kernel.entry(groups[i], groups[j]));
        let (labels, nuggets) = (self.labels.only(&groups), groups.iter().map(|&at| self.nuggets[at]).collect());
        let noise = Process { kernel, labels: &labels, nuggets, mean_diagonal: self.mean_diagonal }.best(watch)?.noise;
        // The error is flat towards both ends, where a search on all the rows could not see which way to go.
        Ok(noise.clamp(1e-6, 10.0))
    }
}

impl Solution<'_> {
    pub fn left_out(&self, watch: &Watch) -> Result<LeftOut> {
        self.try_left_out(&watch.begin("leaving out each row", self.process.kernel.steps()))?.ok_or_else(unsolvable)
    }

    fn try_left_out(&self, phase: &Phase<'_>) -> Result<Option<LeftOut>> {
        let (labels, mut guess) = (self.process.labels, Guess::default());
        for (group, precision) in self.factor.inverse_diagonal(phase)?.into_iter().enumerate() {
            guess.means.extend(
                (0..labels.outputs())
                    .map(|output| labels.mean(group, output) - self.weights[(group, output)] / precision),
            );
            // 1/precision is the variance of the group's mean.
            guess.variances.push(
                precision.recip() + self.process.own_variance(group, self.noise) * (1.0 - labels.counts[group].recip()),
            );
        }
        Ok(LeftOut::new(self.noise, guess, labels))
    }

    /// `cross` has a column for each new point, of its kernel with the groups.
    pub fn means(&self, cross: MatRef<'_, f64>) -> Vec<f64> {
        let (centred, offsets) = (product(self.weights.transpose(), cross), &self.process.labels.offsets);
        (0..cross.ncols())
            .flat_map(|point| centred.col_as_slice(point).iter().zip(offsets).map(|(value, offset)| value + offset))
            .collect()
    }

    /// At some later points of the kernel, a tile at a time.
    pub fn predict(&self, kernel: &LimitKernel<'_>, points: Range<usize>, watch: &Watch) -> Result<Guess> {
        let (groups, mut guess) = (self.process.labels.len(), Guess::default());
        let phase = watch.begin("predicting the new points", points.len());
        let width = (BLOCK / rayon::current_num_threads()).clamp(64, BLOCK / 2);
        for tile in spans(points.len(), BLOCK).map(|span| points.start + span.start..points.start + span.end) {
            let (priors, mut cross) =
                (kernel.diagonal(tile.clone(), watch)?, kernel.block(tile.clone(), Some(0..groups), watch)?);
            let of_band = |(mut band, priors): (MatMut<'_, f64>, &[f64])| {
                let means = self.means(band.rb());
                self.factor.forward(band.rb_mut(), |_| phase.advance(0))?;
                // What the data explain can pass the prior only by rounding.
                let left = priors
                    .iter()
                    .zip(band.rb().col_iter())
                    .map(|(prior, column)| (prior - column.squared_norm_l2()).max(0.0));
                let variances = left.map(|left| left + self.noise * self.process.mean_diagonal).collect();
                phase.advance(priors.len()).map(|()| Guess { means, variances })
            };
            let bands = in_bands(MatMut::from_column_major_slice_mut(&mut cross, groups, tile.len()), width);
            bands
                .zip(priors.par_chunks(width))
                .map(of_band)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .for_each(|band| guess.extend(band));
        }
        Ok(guess)
    }
}
