//! Networks on a GPU. One entry and the output are tallied there; a statistic of the whole matrix
//! comes back as a number or two for each trial.

use super::gpu_output::OutputOnDevice;
use super::job::{Job, Kernel};
use super::launch::Launch;
use super::tally::{DeviationTally, WidthTally};
use crate::backend::batch::Batch;
use crate::backend::gpu::{Demand, Gpu, Recorder, Shader};
use crate::backend::{Device, Pending};
use crate::compute::entry::EntryJob;
use crate::compute::layer::Frame;
use crate::compute::networks::{Networks, NetworksOnDevice};
use crate::compute::norm::{self};
use crate::compute::statistic::Scope;
use crate::compute::statistic::norm::Norm;
use crate::compute::tally::{Feed, FetchedTallies, Tallies, Values};
use crate::compute::trials::{Numbered, Trials};
use crate::error::Result;
use crate::math::largest;

/// What a job keeps on a device.
pub enum OnDevice {
    Fused(Vec<Shader>),
    /// With what 1 in each channel's sums stands for.
    Layer(NetworksOnDevice, Vec<f64>),
    Output(OutputOnDevice),
}

impl Job {
    pub fn prepare(&self, gpu: &Gpu) -> Result<OnDevice> {
        let job = match &self.kernel {
            Kernel::Fused(job) => return Ok(OnDevice::Fused(job.shaders(gpu.tuning.int64))),
            Kernel::Matrices(job) if self.measure.is_of_output() => {
                return OutputOnDevice::new(self, job, gpu).map(OnDevice::Output);
            }
            Kernel::Matrices(job) => job,
        };
        let (frames, units): (Vec<Frame<'_>>, Vec<f64>) = (0..self.channels.len()).map(|at| self.frame(at)).unzip();
        Ok(OnDevice::Layer(job.on_device(gpu, &frames)?, units))
    }

    /// How a channel's sums are kept, and what 1 in them stands for.
    fn frame(&self, at: usize) -> (Frame<'_>, f64) {
        let (scalings, points) = (&self.channels[at].scalings, self.channels[at].scalings.len());
        let Some(limit) = self.limits.get(at) else {
            let centring = self.channels[at].centring();
            return (
                Frame { weights: vec![1.0; 2], centre: Box::new(move |_, _| centring.centre.into()) },
                centring.unit(),
            );
        };
        // A point whose features are all zero has no size of its own, and must not set the scale.
        let unit_of = |point: usize| if limit[point * points + point] > 0.0 { scalings[point].unit } else { 0.0 };
        // A deep network's own units allow for the next layer's bias, which may dwarf its kernel.
        let unit = if matches!(self.kernel, Kernel::Matrices(Networks::Deep(_))) {
            self.channels[at].unit.sqrt()
        } else {
            largest((0..points).map(unit_of))
        };
        let unit = if unit > 0.0 { unit } else { 1.0 };
        let centre = move |i: usize, j: usize| limit[i * points + j] / (scalings[i].unit * scalings[j].unit);
        (
            Frame { weights: (0..points).map(|point| unit_of(point) / unit).collect(), centre: Box::new(centre) },
            unit * unit,
        )
    }

    pub fn submit_to<'a>(
        &'a self,
        device: Device<'a>,
        gpu: &'a Gpu,
        cache: &OnDevice,
        batch: &Batch,
    ) -> Result<Pending<'a, WidthTally>> {
        let launch = Launch { device, gpu, trials: Trials::of(batch) };
        match (cache, &self.kernel) {
            (OnDevice::Fused(shaders), Kernel::Fused(job)) => self.submit_fused(launch, job, shaders),
            (OnDevice::Output(output), Kernel::Matrices(job)) => output.submit(self, job, launch),
            (OnDevice::Layer(layer, units), Kernel::Matrices(job)) => match self.measure.scope {
                Scope::Matrix(statistic) => self.submit_whole(launch, job, layer, units.clone(), statistic),
                Scope::Entry | Scope::Output => self.submit_entry(launch, job, layer),
            },
            _ => unreachable!("what a device keeps is made from the kernel"),
        }
    }

    /// Turns the centred sum in a row into the entry's deviation at a width.
    fn entry_feed(&self, at: usize, width: usize, row: usize) -> Feed {
        let (channel, centring) = (&self.channels[at], self.channels[at].centring());
        let factor = centring.unit() / channel.unit / self.widths[width] as f64;
        Feed {
            row,
            factor,
            offset: (centring.mean(0.0) - channel.kernel) / channel.unit,
            slot: width,
            slack: self.slack(at, width),
        }
    }

    fn submit_fused<'a>(
        &'a self,
        launch: Launch<'a>,
        job: &EntryJob,
        shaders: &[Shader],
    ) -> Result<Pending<'a, WidthTally>> {
        self.submit_tallied(launch, job.demand(), |recorder, trials, tallies| {
            job.record(recorder, shaders, trials, |recorder, at, cuts, totals| {
                let widths = cuts
                    .iter()
                    .enumerate()
                    .filter_map(|(row, &cut)| Some((self.widths.binary_search(&(cut as usize)).ok()?, row)));
                let feeds: Vec<Feed> = widths.map(|(width, row)| self.entry_feed(at, width, row)).collect();
                tallies[at].add(recorder, trials, totals, &feeds)
            })
        })
    }

    fn submit_entry<'a>(
        &'a self,
        launch: Launch<'a>,
        job: &Networks,
        layer: &NetworksOnDevice,
    ) -> Result<Pending<'a, WidthTally>> {
        self.submit_tallied(launch, job.demand(), |recorder, trials, tallies| {
            layer.record(recorder, job, trials, |recorder, at, width, sums| {
                tallies[at].add(recorder, trials, &Values::along_row(sums, 1), &[self.entry_feed(at, width, 0)])
            })
        })
    }

    fn submit_tallied<'a>(
        &'a self,
        launch: Launch<'a>,
        each: Demand,
        record: impl Fn(&mut Recorder<'_>, &Numbered, &[Tallies]) -> Result<()>,
    ) -> Result<Pending<'a, WidthTally>> {
        let (tallies, submitted) = launch.record(|recorder| {
            let tallies = self.tallies(recorder, 1)?;
            launch.in_trial_groups(recorder, each, |recorder, trials| record(recorder, trials, &tallies))?;
            tallies.into_iter().map(|tallies| tallies.fetch(recorder)).collect::<Result<Vec<FetchedTallies>>>()
        })?;
        Ok(Box::new(move || {
            let (readings, count) = (submitted.wait()?, launch.trials.count as u64);
            let cells = |(at, tallies): (usize, &FetchedTallies)| {
                let cell = |slot: usize| match self.draws(at, slot) {
                    true if readings.alarms.contains(&[at, slot]) => Ok(DeviationTally::overflowed(count)),
                    true => Ok(tallies
                        .totals(launch.gpu, &readings, slot, count)?
                        .map_or(DeviationTally::overflowed(count), DeviationTally::from)),
                    false => Ok(DeviationTally::default()),
                };
                (0..self.widths.len()).map(cell).collect()
            };
            tallies.iter().enumerate().map(cells).collect()
        }))
    }

    fn submit_whole<'a>(
        &'a self,
        launch: Launch<'a>,
        job: &'a Networks,
        layer: &NetworksOnDevice,
        units: Vec<f64>,
        statistic: &dyn Norm,
    ) -> Result<Pending<'a, WidthTally>> {
        let each = job.demand();
        let each = Demand {
            bytes: each.bytes + norm::bytes_each(job.points()),
            largest: each.largest.max(norm::bytes_each(job.points())),
            ..each
        };
        let (results, submitted) = launch.record(|recorder| {
            let (mut results, mut first) = (Vec::new(), 0);
            launch.in_trial_groups(recorder, each, |recorder, trials| {
                let places = first..first + trials.count;
                first = places.end;
                layer.record(recorder, job, trials, |recorder, at, width, gaps| {
                    results.push((at, width, places.clone(), statistic.on_gpu(recorder, gaps)?));
                    Ok(())
                })
            })?;
            Ok(results)
        })?;
        Ok(Box::new(move || {
            let (readings, mut tally, mut unsettled) = (submitted.wait()?, self.empty_tally(), Vec::new());
            for (at, width, places, measured) in results {
                let (cell, unit) = (&mut tally[at][width], units[at] / self.widths[width] as f64);
                let slack = self.slack(at, width);
                for (nth, trial) in places.map(|place| launch.trials.index(place)).enumerate() {
                    match measured(&readings, nth) {
                        _ if readings.alarms.contains(&[at, width]) => cell.overflowed += 1,
                        Some(size) => self.add(cell, trial, size * unit, &self.channels[at], slack),
                        None => unsettled.push((trial, at, width)),
                    }
                }
            }
            self.redo_on_host(launch.device, job, unsettled, tally)
        }))
    }
}
