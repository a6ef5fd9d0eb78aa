//! What every kind of batch does on its way to a GPU.

use super::job::Job;
use crate::backend::Device;
use crate::backend::gpu::{Demand, Gpu, Recorder, Submitted};
use crate::compute::tally::{Tallies, Wanted};
use crate::compute::trials::{Numbered, Trials};
use crate::error::Result;

/// A batch on its way to a GPU.
pub struct Launch<'a> {
    pub device: Device<'a>,
    pub gpu: &'a Gpu,
    pub trials: Trials,
}

impl<'a> Launch<'a> {
    pub fn record<T>(&self, work: impl FnMut(&mut Recorder<'a>) -> Result<T>) -> Result<(T, Submitted<'a>)> {
        self.gpu.record(self.device.stop, work)
    }

    /// Records the trials in flights of as many as memory has room for.
    pub fn in_trial_groups(
        &self,
        recorder: &mut Recorder<'_>,
        each: Demand,
        mut record: impl FnMut(&mut Recorder<'_>, &Numbered) -> Result<()>,
    ) -> Result<()> {
        for trial_group in self.trials.parts(recorder.at_once(self.trials.count, each)) {
            let numbered = trial_group.upload(recorder)?;
            record(recorder, &numbered)?;
            recorder.submit_if_worthwhile()?;
        }
        Ok(())
    }
}

impl Job {
    /// A tally for each channel, with `slots_each` slots for each width.
    pub fn tallies(&self, recorder: &mut Recorder<'_>, slots_each: usize) -> Result<Vec<Tallies>> {
        let wanted = |unit: f64| Wanted {
            thresholds: self.measure.thresholds.iter().map(|t| t / unit).collect(),
            goal: self.measure.tolerance.map(|tolerance| tolerance / unit),
            high_powers: self.measure.is_of_output(),
        };
        self.channels
            .iter()
            .map(|channel| Tallies::new(recorder, slots_each * self.widths.len(), wanted(channel.unit / channel.scale)))
            .collect()
    }
}
