//! Plain ridge on synthetic inputs at a given penalty, as the twin of the device's.

use super::draws::Side;
use super::job::Job;
use super::solver::{Solver, centred};
use super::synthetic::{LinearFit, Spiked};
use super::tally::{Baselines, Outcome};
use crate::backend::Device;
use crate::error::Result;
use crate::math::linalg::dot;
use crate::math::sorted;

impl Job {
    /// None fitted yet. Empty for real data, and for a run that has no baseline.
    pub fn open_baselines(&self) -> Baselines {
        vec![None; self.linear_penalties.iter().flatten().next().map_or(0, Vec::len)]
    }

    /// For each training size of a synthetic dataset, each labelling's penalty.
    pub fn penalties_by_size(&self, dataset: usize) -> impl Iterator<Item = (usize, &[f64])> {
        let all = self.linear_penalties.as_ref().and_then(|all| all.get(dataset)).map_or(&[][..], Vec::as_slice);
        self.sweep.datasets[dataset].train.iter().copied().zip(all.chunks(self.sweep.labellings.len()))
    }

    /// Fits those that are open, and gives each outcome its own.
    pub fn finish_baselines(
        &self,
        device: Device<'_>,
        dataset: usize,
        trial: u64,
        mut baselines: Baselines,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        if baselines.iter().any(Option::is_none) {
            self.synthetic_baselines(device, dataset, trial, &mut baselines)?;
        }
        self.give_baselines(&baselines, outcomes);
        Ok(())
    }

    pub fn give_baselines(&self, baselines: &Baselines, outcomes: &mut [Outcome]) {
        for (place, outcome) in self.sweep.places().zip(outcomes) {
            outcome.baseline =
                baselines.get(place.train * self.sweep.labellings.len() + place.labelling).copied().flatten();
        }
    }

    fn synthetic_baselines(
        &self,
        device: Device<'_>,
        dataset: usize,
        trial: u64,
        baselines: &mut Baselines,
    ) -> Result<()> {
        let (spiked, most) =
            (Spiked::new(self, &self.sweep.datasets[dataset]), self.sweep.datasets[dataset].most_rows());
        let (inputs, labels) = (
            spiked.unit_inputs(Side::Train, most).on_cpu(&[trial]).transposed(),
            spiked.labels(trial, Side::Train, most),
        );
        for ((rows, penalties), baselines) in self.penalties_by_size(dataset).zip(baselines.chunks_mut(labels.ncols()))
        {
            let (solver, labels) = (Solver::new(&inputs, rows, inputs.columns, true), labels.subrows(0, rows));
            let (means, open) =
                (centred(labels).1, penalties.iter().zip(&*baselines).filter(|(_, done)| done.is_none()));
            for lambda in sorted(open.map(|(&lambda, _)| lambda)) {
                device.check_stop()?;
                let fit = solver.fit(lambda, labels)?;
                for at in (0..penalties.len()).filter(|&at| penalties[at] == lambda) {
                    let (leading, rest) =
                        fit.readouts.col_as_slice(at).split_at(spiked.leading_axes().min(inputs.columns));
                    let (leading, rest_squared) = (leading.to_vec(), dot(rest, rest));
                    let fit = LinearFit { leading, rest_squared, intercept: fit.intercepts[at], label_mean: means[at] };
                    baselines[at] = Some(spiked.baseline(at, &fit));
                }
            }
        }
        Ok(())
    }
}
