//! What a run's networks share, and how the host draws them and tallies the statistic at every width.

use std::sync::Arc;

use super::measure::{ChannelUnits, Measure};
use super::output::{self};
use super::tally::{DeviationTally, WidthTally};
use crate::backend::Device;
use crate::backend::batch::Batch;
use crate::compute::entry::{self, EntryJob};
use crate::compute::layer::{self, Sums};
use crate::compute::network::job::cases;
use crate::compute::networks::Networks;
use crate::compute::statistic::Scope;
use crate::compute::tally::SMALLEST_BINNED;
use crate::error::Result;
use crate::memory::workers_for;
use crate::stats::Tally;
use crate::stats::moments::Moments;

pub enum Kernel {
    Fused(EntryJob),
    Matrices(Networks),
}

pub struct Job {
    pub measure: Measure,
    pub depths: Vec<usize>,
    /// One for each activation at each depth.
    pub channels: Vec<ChannelUnits>,
    pub widths: Vec<usize>,
    pub kernel: Kernel,
    /// Each channel's K, for the statistics of the whole matrix.
    pub limits: Arc<[Vec<f64>]>,
}

impl Job {
    pub fn set_widths(&mut self, widths: &[usize]) {
        self.widths = widths.to_vec();
        match &mut self.kernel {
            Kernel::Fused(job) => {
                job.cuts = layer::cuts(widths, entry::SEGMENT).into_iter().map(|cut| cut as u32).collect()
            }
            Kernel::Matrices(Networks::Shallow(job)) => job.widths = widths.to_vec(),
            Kernel::Matrices(Networks::Deep(job)) => {
                let is_wanted = |channel: usize, width: usize| self.channels[channel].widths.contains(&widths[width]);
                job.cases = cases(&self.depths, job.activations(), widths, is_wanted)
            }
        }
    }

    /// Has each of some channels drawn at its own widths, which are among these. One layer draws them all anyway.
    pub fn draw_only(&mut self, widths: &[usize], wanted: &[(usize, Vec<usize>)]) -> Result<()> {
        self.set_widths(widths);
        if let Kernel::Matrices(Networks::Deep(job)) = &mut self.kernel {
            let is_wanted =
                |channel, width: usize| wanted.iter().any(|(at, own)| *at == channel && own.contains(&widths[width]));
            job.cases = cases(&self.depths, job.activations(), widths, is_wanted);
        }
        self.require_memory()
    }

    /// Whether a channel is drawn at a width, by their numbers.
    pub fn draws(&self, channel: usize, width: usize) -> bool {
        let Kernel::Matrices(Networks::Deep(job)) = &self.kernel else { return true };
        job.cases.iter().any(|case| case.width == width && case.depths.iter().any(|&(_, own)| own == channel))
    }

    pub fn require_memory(&self) -> Result<()> {
        match &self.kernel {
            Kernel::Matrices(networks @ Networks::Deep(_)) => networks.require_memory(),
            _ => Ok(()),
        }
    }

    pub fn empty_tally(&self) -> WidthTally {
        vec![vec![DeviationTally::default(); self.widths.len()]; self.channels.len()]
    }

    pub fn sample_on_host(&self, device: Device<'_>, batch: &Batch) -> Result<WidthTally> {
        let trials = |nth: u64| batch.units(nth).collect::<Vec<u64>>();
        match &self.kernel {
            Kernel::Fused(job) => device.cpu.tally(batch.blocks, usize::MAX, |tally, nth| {
                trials(nth)
                    .chunks(job.most_trials())
                    .try_for_each(|trials| self.add_entries(job, device, trials, tally))
            }),
            Kernel::Matrices(job) => {
                device.cpu.tally(batch.blocks, workers_for(job.bytes_per_thread()), |tally, nth| {
                    self.add_layers(job, device, &trials(nth), |_| true, tally)
                })
            }
        }
    }

    /// Adds what a GPU could not settle, each a trial with a channel's and a width's number.
    pub fn redo_on_host(
        &self,
        device: Device<'_>,
        job: &Networks,
        mut unsettled: Vec<(u64, usize, usize)>,
        mut tally: WidthTally,
    ) -> Result<WidthTally> {
        unsettled.sort_unstable();
        let by_trial: Vec<_> = unsettled.chunk_by(|a, b| a.0 == b.0).collect();
        if !by_trial.is_empty() {
            tally.merge(&device.cpu.tally(
                by_trial.len() as u64,
                workers_for(job.bytes_per_thread()),
                |tally, nth| {
                    let cells = by_trial[nth as usize];
                    self.add_layers(
                        job,
                        device,
                        &[cells[0].0],
                        |sums| cells.contains(&(sums.trial, sums.activation, sums.width)),
                        tally,
                    )
                },
            )?);
        }
        Ok(tally)
    }

    fn add_layers(
        &self,
        job: &Networks,
        device: Device<'_>,
        trials: &[u64],
        wanted: impl Fn(&Sums<'_>) -> bool,
        tally: &mut WidthTally,
    ) -> Result<()> {
        if tally.is_empty() {
            *tally = self.empty_tally();
        }
        let (mut scratch, mut outcome) = (Vec::new(), Ok(()));
        job.run_on_cpu(device, trials, &mut |sums| {
            if outcome.is_ok() && wanted(&sums) {
                outcome = self.add_layer(device, &sums, &mut scratch, &mut tally[sums.activation][sums.width]);
            }
        })?;
        outcome
    }

    fn add_entries(&self, job: &EntryJob, device: Device<'_>, trials: &[u64], tally: &mut WidthTally) -> Result<()> {
        device.check_stop()?;
        if tally.is_empty() {
            *tally = self.empty_tally();
        }
        for (at, sums) in job.run_on_cpu(trials).iter().enumerate() {
            let (centring, channel) = (job.summands[at].centring, &self.channels[at]);
            let mut totals = vec![0.0; trials.len()];
            for (sums, &end) in sums.chunks_exact(trials.len()).zip(&job.cuts[1..]) {
                totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
                if let Ok(width) = self.widths.binary_search(&(end as usize)) {
                    for (&trial, total) in trials.iter().zip(&totals) {
                        self.add(
                            &mut tally[at][width],
                            trial,
                            centring.mean(total / f64::from(end)) - channel.kernel,
                            channel,
                            self.slack(at, width),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn add_layer(
        &self,
        device: Device<'_>,
        sums: &Sums<'_>,
        gaps: &mut Vec<f64>,
        cell: &mut DeviationTally,
    ) -> Result<()> {
        let (channel, width) = (&self.channels[sums.activation], self.widths[sums.width] as f64);
        let (scalings, size) = (&channel.scalings, channel.scalings.len());
        let entry = |i: usize, j: usize| sums.values[i * size + j] * scalings[i].unit * (scalings[j].unit / width);
        // Of a kernel, only the lower triangle is there, and no entry is larger than its diagonal.
        let stride = if self.measure.is_of_output() { 1 } else { size + 1 };
        let deviation = match self.measure.scope {
            _ if !sums.values.iter().step_by(stride).all(|sum| sum.is_finite()) => f64::NAN,
            Scope::Entry => entry(1, 0) - channel.kernel,
            Scope::Output => output::add(&self.measure, channel, sums, width, &mut cell.output),
            Scope::Matrix(norm) => {
                gaps.resize(size * size, 0.0);
                for (i, limits) in self.limits[sums.activation].chunks_exact(size).enumerate() {
                    for (j, limit) in limits[..=i].iter().enumerate() {
                        let gap = (entry(i, j) - limit) * channel.unit.recip();
                        (gaps[i * size + j], gaps[j * size + i]) = (gap, gap);
                    }
                }
                channel.unit * norm.on_cpu(gaps, &|| device.check_stop())?
            }
        };
        self.add(cell, sums.trial, deviation, channel, self.slack(sums.activation, sums.width));
        Ok(())
    }

    /// What a size may fall short of a threshold by, and still count, in the channel's unit.
    pub fn slack(&self, channel: usize, width: usize) -> f64 {
        self.channels[channel].slack.at(self.widths[width]) / self.channels[channel].unit
    }

    pub fn add(&self, cell: &mut DeviationTally, trial: u64, deviation: f64, channel: &ChannelUnits, slack: f64) {
        let (unit, scale) = (channel.unit, channel.scale);
        let size = deviation.abs() / unit;
        if !(size as f32).is_finite() {
            cell.overflowed += 1;
            return;
        }
        cell.sizes.add(size);
        cell.squares.add(size * size);
        cell.shift += deviation / unit;
        cell.histogram.add((size + slack).max(SMALLEST_BINNED));
        let counted = (size + slack) * unit;
        cell.beyond.resize(self.measure.thresholds.len(), 0);
        cell.beyond
            .iter_mut()
            .zip(&self.measure.thresholds)
            .for_each(|(count, &t)| *count += u64::from(counted >= t * scale));
        if let Some(tolerance) = self.measure.tolerance {
            cell.failures.resize(2, Moments::default());
            cell.failures[trial as usize % 2].add(f64::from(counted >= tolerance * scale));
        }
    }
}
