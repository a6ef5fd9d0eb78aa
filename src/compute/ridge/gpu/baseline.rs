//! Plain ridge on synthetic inputs, on the device. A few numbers of each readout come back, and give its exact risk.

use super::cache::OnDevice;
use super::draws::Draws;
use super::fit::{Claim, Evidence, Solver, Test};
use crate::backend::gpu::{Readings, Recorder};
use crate::compute::features::transpose;
use crate::compute::ridge::draws::Side;
use crate::compute::ridge::job::Job;
use crate::compute::ridge::synthetic::Spiked;
use crate::compute::ridge::tally::Baselines;
use crate::error::Result;
use crate::math::sorted;

/// A group's fits: for each training size, one for each penalty that a labelling has.
pub struct LinearFits {
    dataset: usize,
    sizes: Vec<Vec<(f64, Evidence)>>,
}

impl LinearFits {
    pub fn record(
        recorder: &mut Recorder<'_>,
        job: &Job,
        cache: &OnDevice,
        dataset: usize,
        draws: &Draws,
    ) -> Result<Self> {
        let (mut sizes, labels) = (Vec::new(), &draws.train.labels);
        for (rows, penalties) in job.penalties_by_size(dataset) {
            let spiked = Spiked::new(job, &job.sweep.datasets[dataset]);
            let test = Test::Linear { leading_axes: spiked.leading_axes() };
            let inputs = spiked.unit_inputs(Side::Train, rows).record(recorder, &cache.draw, &draws.numbered)?;
            let inputs = transpose(recorder, &inputs)?;
            let (solver, labels) = (Solver::with_intercept(recorder, &inputs)?, labels.corner(rows, labels.columns));
            let fit = |lambda: f64| Ok((lambda, solver.fit(recorder, &vec![lambda; labels.count], &labels, &test)?));
            sizes.push(sorted(penalties.iter().copied()).into_iter().map(fit).collect::<Result<_>>()?);
        }
        Ok(Self { dataset, sizes })
    }

    /// The `nth` trial's. Those that f32 could not do stay open.
    pub fn read(&self, job: &Job, cache: &OnDevice, spiked: &Spiked<'_>, readings: &Readings, nth: usize) -> Baselines {
        let mut baselines = Vec::new();
        for ((_, penalties), fits) in job.penalties_by_size(self.dataset).zip(&self.sizes) {
            baselines.extend(penalties.iter().enumerate().map(|(column, &lambda)| {
                let claim = Claim { matrix: nth, column, lambda, unit: cache.label_units[column], teacher: None };
                let (_, fit) = fits.iter().find(|(own, fit)| *own == lambda && fit.holds(readings, &claim))?;
                Some(spiked.baseline(column, &fit.linear_fit(readings, &claim)?))
            }));
        }
        baselines
    }
}
