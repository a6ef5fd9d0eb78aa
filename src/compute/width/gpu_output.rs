//! The network's outputs on a GPU, where all of their tallies stay for a whole batch.

use super::job::Job;
use super::launch::Launch;
use super::tally::{DeviationTally, Vector, WidthTally};
use crate::backend::Pending;
use crate::backend::gpu::{Demand, Gpu, Readings};
use crate::compute::covariance::{Covariance, FetchedCovariance};
use crate::compute::draw::Draw;
use crate::compute::layer::Frame;
use crate::compute::networks::{Networks, NetworksOnDevice};
use crate::compute::outputs;
use crate::compute::stack::{Stack, bytes};
use crate::compute::tally::{Feed, Totals, Values};
use crate::error::Result;
use crate::rng::counter::Purpose;
use crate::stats::moments::Moments;

/// A width's slots are for f in the channel's unit, and for f and y in their own deviations.
const SLOTS: usize = 3;

pub struct OutputOnDevice {
    layer: NetworksOnDevice,
    /// For each channel, each point's parts of f and of the noise in y.
    mixes: Vec<Stack>,
}

/// What 1 in f and in y stands for on the device, at a point.
fn units(job: &Job, at: usize, point: usize) -> [f64; 2] {
    let signal = job.measure.readout_scale * job.channels[at].scalings[point].unit;
    [signal, signal.hypot(job.measure.output_noise)]
}

fn feeds(job: &Job, at: usize, width: usize) -> [Feed; SLOTS] {
    let (channel, units) = (&job.channels[at], units(job, at, job.measure.point));
    let standardising = |row: usize| match job.measure.output_variances(channel.kernel)[row] {
        0.0 => 0.0,
        variance => units[row] / variance.sqrt(),
    };
    let feed = |slot: usize, row: usize, factor: f64| Feed {
        row,
        factor,
        offset: 0.0,
        slack: 0.0,
        slot: SLOTS * width + slot,
    };
    [feed(0, 0, units[0] / channel.unit), feed(1, 0, standardising(0)), feed(2, 1, standardising(1))]
}

/// The tally of f (`output` 0) or y (1).
fn vector(
    job: &Job,
    at: usize,
    output: usize,
    totals: Totals,
    covariance: &FetchedCovariance,
    readings: &Readings,
) -> Vector {
    let channel = &job.channels[at];
    let units: Vec<f64> =
        (0..channel.scalings.len()).map(|point| units(job, at, point)[output] / channel.unit).collect();
    let pair_units = (0..units.len()).flat_map(|i| (0..=i).map(move |j| (i, j))).map(|(i, j)| units[i] * units[j]);
    let products = covariance.sums(readings, output).zip(pair_units).map(|([sum, squares], unit)| Moments {
        count: totals.sizes.count,
        sum: sum * unit,
        squares: squares * unit * unit,
    });
    let [sixth, eighth] = totals.high_powers;
    Vector {
        products: products.collect(),
        powers: vec![totals.squares.sum, totals.squares.squares, sixth, eighth],
        sizes: totals.histogram,
    }
}

impl OutputOnDevice {
    pub fn new(job: &Job, layer: &Networks, gpu: &Gpu) -> Result<Self> {
        let (points, channels) = (layer.points(), 0..job.channels.len());
        let frames: Vec<_> =
            channels.clone().map(|_| Frame { weights: vec![1.0; points], centre: Box::new(|_, _| 0.0) }).collect();
        let mixes = |at: usize| {
            Stack::constant(gpu, points, 2, |point, part| {
                let [signal, whole] = units(job, at, point);
                ([signal, job.measure.output_noise][part] / whole) as f32
            })
        };
        let layer = layer.on_device(gpu, &frames)?;
        Ok(Self { layer, mixes: channels.map(mixes).collect::<Result<_>>()? })
    }

    pub fn submit<'a>(&self, job: &'a Job, layer: &Networks, launch: Launch<'a>) -> Result<Pending<'a, WidthTally>> {
        let (points, widths, each) = (layer.points(), job.widths.len(), layer.demand());
        let each = Demand { bytes: each.bytes + 2.0 * bytes(points, 2), ..each };
        let ((tallies, covariances), submitted) = launch.record(|recorder| {
            let tallies = job.tallies(recorder, SLOTS)?;
            let covariances =
                (0..tallies.len() * widths).map(|_| Covariance::new(recorder, points)).collect::<Result<Vec<_>>>()?;
            launch.in_trial_groups(recorder, each, |recorder, trials| {
                let noise = Stack::blank(recorder, [trials.count, points, 1])?;
                Draw::normal(job.measure.key, Purpose::OutputNoise, 1, points).record_into(
                    recorder,
                    self.layer.draw_normals(),
                    trials,
                    &noise,
                    true,
                )?;
                self.layer.record(recorder, layer, trials, |recorder, at, width, sums| {
                    let outputs = outputs::record(recorder, sums, job.widths[width], &noise, &self.mixes[at])?;
                    let at_point = Values::along_row(&outputs, job.measure.point);
                    tallies[at].add(recorder, trials, &at_point, &feeds(job, at, width))?;
                    covariances[at * widths + width].add(recorder, trials, &outputs)
                })
            })?;
            let tallies = tallies.into_iter().map(|tallies| tallies.fetch(recorder)).collect::<Result<Vec<_>>>()?;
            Ok((tallies, covariances.iter().map(|sums| sums.fetch(recorder)).collect::<Result<Vec<_>>>()?))
        })?;
        Ok(Box::new(move || {
            let (readings, count) = (submitted.wait()?, launch.trials.count as u64);
            let cell = |at: usize, width: usize| {
                if !job.draws(at, width) {
                    return Ok(DeviationTally::default());
                }
                if readings.alarms.contains(&[at, width]) {
                    return Ok(DeviationTally::overflowed(count));
                }
                let totals = |slot: usize| tallies[at].totals(launch.gpu, &readings, SLOTS * width + slot, count);
                let (Some(sizes), Some(f), Some(y)) = (totals(0)?, totals(1)?, totals(2)?) else {
                    return Ok(DeviationTally::overflowed(count));
                };
                let of = |output, totals| vector(job, at, output, totals, &covariances[at * widths + width], &readings);
                Ok(DeviationTally { output: vec![of(0, f), of(1, y)], ..sizes.into() })
            };
            (0..tallies.len()).map(|at| (0..widths).map(|width| cell(at, width)).collect()).collect()
        }))
    }
}
