//! What `--theory` and `--moment-gaps` add to a trial. They need whole matrices in f64, so the host
//! makes them on either backend.

use crate::backend::Device;
use crate::compute::ridge::job::{Form, Job};
use crate::compute::ridge::schedule::{Size, Task};
use crate::compute::ridge::tally::Outcome;
use crate::error::Result;
use crate::math::linalg::{dot, operator_norm};
use crate::theory::risk::{Equivalent, Population, Spectrum};

/// The deterministic equivalent needs an eigendecomposition, so only sizes up to this get it.
pub const THEORY_FEATURES: usize = 2048;

/// One trial's exact moments.
pub struct Exact<'a> {
    pub job: &'a Job,
    pub trial: u64,
    pub population: &'a Population,
    pub etas: &'a [Vec<f64>],
}

impl Exact<'_> {
    pub fn add_to(&self, device: Device<'_>, tasks: &[Task], outcomes: &mut [Outcome]) -> Result<()> {
        let job = self.job;
        for task in tasks {
            let spectrum = job.spectrum(&task.form, self.population);
            let stands_for = task.stands_for.filter(|_| job.settings.moment_gaps);
            let plain = stands_for.map(|activation| job.spectrum(&Form::Plain(activation), self.population));
            for size in &task.sizes {
                device.check_stop()?;
                if job.settings.has_theory(self.trial) && size.k <= THEORY_FEATURES {
                    self.add_theory(&spectrum, size, outcomes)?;
                }
                plain.iter().try_for_each(|plain| self.add_gaps(device, [&spectrum, plain], size, outcomes))?;
            }
        }
        Ok(())
    }

    fn cross_moment(&self, spectrum: &Spectrum, labelling: usize, k: usize) -> Vec<f64> {
        self.population.cross_moment(spectrum, &self.job.target(labelling, self.etas), k)
    }

    fn add_theory(&self, spectrum: &Spectrum, size: &Size, outcomes: &mut [Outcome]) -> Result<()> {
        let equivalent = Equivalent::new(self.population.second_moment(spectrum, size.k).as_ref())?;
        for penalty in &size.penalties {
            for (labelling, &row) in penalty.labellings.clone().zip(&penalty.rows) {
                let (cross, energy) =
                    (self.cross_moment(spectrum, labelling, size.k), self.job.teacher(labelling).energy);
                outcomes[row].theory =
                    Some(equivalent.risk(&cross, energy, size.m, penalty.lambda)).filter(|risk| risk.is_finite());
            }
        }
        Ok(())
    }

    /// ‖E σ(Fx)σ(Fx)ᵀ − E σ̂(Fx)σ̂(Fx)ᵀ‖ and ‖E y σ(Fx) − E y σ̂(Fx)‖, for an activation σ and its surrogate σ̂.
    /// If both vanish as k grows, the two have the same errors: conditions (6) and (7) of Theorem 1 in
    /// Demir and Doğan's spiked-covariance paper.
    fn add_gaps(
        &self,
        device: Device<'_>,
        spectra: [&Spectrum; 2],
        size: &Size,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let k = size.k;
        let gap = self.population.second_moment(spectra[0], k) - self.population.second_moment(spectra[1], k);
        let covariance_gap =
            operator_norm(&(0..k).flat_map(|column| gap.col_as_slice(column)).copied().collect::<Vec<_>>(), k, || {
                device.check_stop()
            })?;
        for penalty in &size.penalties {
            for (labelling, &row) in penalty.labellings.clone().zip(&penalty.rows) {
                let [ours, theirs] = spectra.map(|spectrum| self.cross_moment(spectrum, labelling, k));
                let gap: Vec<f64> = ours.iter().zip(theirs).map(|(a, b)| a - b).collect();
                outcomes[row].moment_gaps = Some([covariance_gap, dot(&gap, &gap).sqrt()]);
            }
        }
        Ok(())
    }
}
