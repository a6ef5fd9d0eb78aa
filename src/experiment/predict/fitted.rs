//! A network that has learnt from its rows, and predicts new points without solving again.

use std::fmt;

use faer::MatRef;

use super::candidate::Candidate;
use super::data::Data;
use super::kernel::{LimitKernel, PointSet};
use crate::data::options::Beside;
use crate::error::{Result, require};
use crate::math::panels::{BLOCK, spans};
use crate::message::Message;
use crate::regression::calibration::Calibration;
use crate::regression::coding::Coding;
use crate::regression::noise::LeftOut;
use crate::regression::process::Solution;
use crate::regression::scores::Forecast;
use crate::regression::standardise::Standard;
use crate::regression::support::Support;
use crate::regression::tested::require_columns;
use crate::run::supervisor::on_threads;
use crate::run::{Input, Loaded, RunOptions};
use crate::setting::AGAINST;
use crate::watch::Watch;

/// What [`Predict::learn`](crate::Predict::learn) gives. It holds about 4n² bytes for n different training rows.
pub struct FittedNetwork {
    beside: Beside,
    standard: Standard,
    coding: Coding,
    kernel: LimitKernel,
    solution: Solution,
    pub(super) calibration: Calibration,
    support: Support,
}

impl fmt::Debug for FittedNetwork {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("FittedNetwork").field("noise", &self.solution.noise).finish_non_exhaustive()
    }
}

/// What a [`FittedNetwork`] says of the labels of some points. Each list goes point by point.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewLabels {
    /// One for each class or output.
    pub means: Vec<f64>,
    /// A new label's: one for each output, or one for all the classes.
    pub variances: Vec<f64>,
    /// One for each class.
    pub probabilities: Vec<f64>,
    /// Whether a point lies outside the training rows, so that its interval may not hold.
    pub outside: Vec<bool>,
    /// From reading the points.
    pub warnings: Vec<Message>,
}

fn require_no_overflow(values: &[f64]) -> Result<()> {
    let is_finite = values.iter().all(|value| value.is_finite());
    require!(is_finite, "a point of {AGAINST} lies so far from the training rows that its prediction overflows");
    Ok(())
}

impl FittedNetwork {
    /// With its predictions of the left-out rows. The noise may be uneven if the user has not given it.
    pub(super) fn new(
        data: &Data,
        network: &Candidate,
        noise: Option<f64>,
        may_be_uneven: bool,
        watch: &Watch,
    ) -> Result<(Self, LeftOut)> {
        let (kernel, points) = (LimitKernel::new(network, &data.points)?, &*data.points.table);
        let (solution, left_out) = kernel.solve(&data.training.targets, noise, watch)?;
        let fitted = Self {
            beside: data.labelled.table.beside_learnt(),
            standard: data.standard.clone(),
            coding: data.coding().clone(),
            kernel,
            solution,
            calibration: Calibration::new(
                data.coding(),
                &data.training,
                &left_out.guess,
                may_be_uneven.then_some(points),
            ),
            support: Support::new(points, &left_out.guess.variances),
        };
        Ok((fitted, left_out))
    }

    /// With whether each point lies outside the training rows.
    pub(super) fn forecast(&self, new: &PointSet, watch: &Watch) -> Result<(Forecast<'_>, Vec<bool>)> {
        let guess = self.kernel.predict(&self.solution, new, new.len(), watch)?;
        [&guess.means, &guess.variances].into_iter().try_for_each(|values| require_no_overflow(values))?;
        let is_outside = |(point, &variance): (usize, &f64)| self.support.is_outside(&new.table.row(point), variance);
        let outside = guess.variances.iter().enumerate().map(is_outside).collect();
        Ok((self.calibration.forecast(&self.coding, &new.table, guess), outside))
    }

    /// The points are read as [`Predict::against`](crate::Predict::against) is.
    pub fn predict(&self, points: &Input, options: &RunOptions) -> Result<NewLabels> {
        self.on_points(points, options, |new, watch| {
            let (Forecast { means, variances, probabilities, .. }, outside) = self.forecast(new, watch)?;
            Ok(NewLabels { means, variances, probabilities, outside, warnings: Vec::new() })
        })
    }

    /// Only the means, which take a fraction of the time.
    pub fn predict_means(&self, points: &Input, options: &RunOptions) -> Result<NewLabels> {
        self.on_points(points, options, |new, watch| {
            let (phase, mut means) = (watch.begin("predicting the new points", new.len()), Vec::new());
            for tile in spans(new.len(), BLOCK) {
                let cross = self.kernel.cross(new, tile.clone(), watch)?;
                means.extend(self.solution.means(MatRef::from_column_major_slice(
                    &cross,
                    self.kernel.training.len(),
                    tile.len(),
                )));
                phase.advance(tile.len())?;
            }
            require_no_overflow(&means).map(|()| NewLabels { means, ..NewLabels::default() })
        })
    }

    fn on_points(
        &self,
        points: &Input,
        options: &RunOptions,
        work: impl FnOnce(&PointSet, &Watch) -> Result<NewLabels> + Send,
    ) -> Result<NewLabels> {
        on_threads(options, |_, options| {
            let beside = Some(self.beside.clone());
            let mut loaded =
                Loaded::read([&points.with(|read| (read.beside, read.is_for_learning) = (beside, true))], options)?;
            let table = &loaded.tables[0];
            require_columns(table, self.kernel.training.table.columns())?;
            let new = PointSet::standardised((0..table.rows()).map(|row| table.row(row)), &self.standard)?;
            Ok(NewLabels { warnings: loaded.sources.remove(0).warnings, ..work(&new, &options.watch)? })
        })
    }
}
