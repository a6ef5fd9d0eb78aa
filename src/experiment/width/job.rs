//! What a run's networks share, and how the host draws them and tallies the statistic at every width.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::output::{self, OutputTally};
use super::plan::{Channel, Plan};
use super::rounding_error::RoundingError;
use super::settings::{Settings, Stat};
use crate::backend::Device;
use crate::backend::batch::Batch;
use crate::compute::entry::{self, EntryJob};
use crate::compute::layer::{self, LayerJob, Sums};
use crate::compute::network::{NetworkJob, SHARED_FROM};
use crate::compute::networks::Networks;
use crate::compute::norm;
use crate::compute::summand::{Mixing, Summand};
use crate::compute::tally::{SMALLEST_BINNED, Totals};
use crate::data::table::Table;
use crate::error::Result;
use crate::experiment::hidden::is_pair;
use crate::math::lanes::LANES;
use crate::math::linalg::{dot, operator_norm};
use crate::memory::workers_for;
use crate::model::activation::Activation;
use crate::rng::counter::key;
use crate::run::file::is_default;
use crate::stats::histogram::OpenHistogram;
use crate::stats::moments::Moments;
use crate::stats::{Tally, tally_fields};
use crate::watch::Watch;

/// One channel at one width, in its unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviationTally {
    pub sizes: Moments,
    pub squares: Moments,
    /// The sum of the signed deviations of one entry.
    pub shift: f64,
    pub histogram: OpenHistogram,
    /// The trials at or above each of the thresholds asked for.
    pub beyond: Vec<u64>,
    /// Whether the tolerance was reached: in the even trials, which search, and the odd, which confirm.
    pub failures: Vec<Moments>,
    pub output: OutputTally,
    /// The trials that are missing from the rest because f32 could not hold a network. A GPU loses its whole batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overflowed: u64,
}

tally_fields!(DeviationTally: sizes, squares, shift, histogram, beyond, failures, output, overflowed);

/// By channel, then by width.
pub type WidthTally = Vec<Vec<DeviationTally>>;

impl DeviationTally {
    pub fn overflowed(trials: u64) -> Self {
        Self { overflowed: trials, ..Self::default() }
    }

    pub fn trials(&self) -> u64 {
        self.sizes.count + self.overflowed
    }

    /// How many of the even trials (half 0) or of the odd ones reached the tolerance, and of how many.
    pub fn failures_in(&self, half: usize) -> (u64, u64) {
        self.failures.get(half).map_or((0, 0), |failures| (failures.sum as u64, failures.count))
    }

    pub fn all_failures(&self) -> u64 {
        self.failures_in(0).0 + self.failures_in(1).0
    }
}

impl From<Totals> for DeviationTally {
    fn from(Totals { signed_sum, sizes, squares, histogram, beyond, failures, .. }: Totals) -> Self {
        Self { sizes, squares, shift: signed_sum, histogram, beyond, failures, ..Self::default() }
    }
}

pub enum Kernel {
    Fused(EntryJob),
    Matrices(Networks),
}

pub struct Job {
    pub settings: Settings,
    pub channels: Vec<Channel>,
    pub widths: Vec<usize>,
    pub kernel: Kernel,
    /// Each channel's K, for the statistics of the whole matrix.
    pub limits: Arc<[Vec<f64>]>,
    pub rounding_errors: Vec<RoundingError>,
    /// After this many, a GPU leaves an operator norm to the host.
    pub lanczos_steps: usize,
}

/// Trials in a block: a power of two, for some milliseconds of work.
pub fn block_len(settings: &Settings, widths: &[usize]) -> u64 {
    let (widest, points) = (*widths.last().unwrap_or(&1), settings.rows().len());
    if settings.hidden.is_deep_or_tangent() {
        let neurons = (widths.iter().sum::<usize>() + 16 * widths.len()).max(1) * settings.hidden.deepest();
        let (fewest, cost) = match is_pair(&settings.layer, points) {
            true => (if widest < SHARED_FROM { LANES } else { 1 }, 1),
            false => (1, points + points * points / 32),
        };
        return 1 << ((1 << 20) / neurons / cost).clamp(fewest, 1 << 12).ilog2();
    }
    let neurons = widest + 16 * widths.len();
    let (fewest, cost) =
        if settings.is_fused() { (16, 1) } else { (1, (points + settings.layer.dim.min(100 * points)) / 8 + 1) };
    1 << ((1 << 20) / neurons / cost).clamp(fewest, 1 << 12).ilog2()
}

impl Job {
    pub fn new(settings: &Settings, plan: &Plan, tables: &[Arc<Table>], watch: &Watch) -> Result<Self> {
        let (layer, activations) = (&settings.layer, &settings.activations);
        let (points, readout) = (layer.points(tables, settings.rows())?, settings.stat == Stat::Output);
        let kernel = if settings.is_fused() {
            let summand = |(phi, channel): (&Activation, &Channel)| Summand {
                expr: phi.expr().clone(),
                centring: channel.centring(),
            };
            let summands = activations.iter().zip(&plan.channels).map(summand).collect();
            Kernel::Fused(EntryJob {
                key: key(settings.seed),
                mixing: Mixing::new(plan.pair),
                summands,
                cuts: Vec::new(),
            })
        } else if settings.hidden.is_deep_or_tangent() {
            let (job, _) = settings.hidden.job(layer, plan.reached(settings), &points, settings.seed, watch)?;
            Kernel::Matrices(Networks::Deep(NetworkJob { readout, ..job }))
        } else {
            let scalings: Vec<_> = plan.channels.iter().map(|channel| channel.scalings.clone()).collect();
            let job = layer.layer_job(&points, activations, &scalings, settings.seed, watch)?;
            Kernel::Matrices(Networks::Shallow(LayerJob { readout, ..job }))
        };
        let mut job = Self {
            settings: settings.clone(),
            channels: plan.channels.clone(),
            widths: Vec::new(),
            kernel,
            limits: plan.limits(settings, &points, watch)?,
            rounding_errors: (0..plan.channels.len()).map(|at| RoundingError::new(settings, plan, at)).collect(),
            lanczos_steps: norm::MAX_STEPS,
        };
        job.set_widths(&plan.widths);
        Ok(job)
    }

    pub fn set_widths(&mut self, widths: &[usize]) {
        self.widths = widths.to_vec();
        match &mut self.kernel {
            Kernel::Fused(job) => {
                job.cuts = layer::cuts(widths, entry::SEGMENT).into_iter().map(|cut| cut as u32).collect()
            }
            Kernel::Matrices(Networks::Shallow(job)) => job.widths = widths.to_vec(),
            Kernel::Matrices(Networks::Deep(job)) => {
                let is_wanted =
                    |channel: usize, width: usize| self.channels[channel].places_in(widths).contains(&width);
                job.cases = self.settings.hidden.cases(job.models.len(), widths, is_wanted)
            }
        }
    }

    /// Has each of some channels drawn at its own widths, which are among these. One layer draws them all anyway.
    pub fn draw_only(&mut self, widths: &[usize], wanted: &[(usize, Vec<usize>)]) {
        self.set_widths(widths);
        if let Kernel::Matrices(Networks::Deep(job)) = &mut self.kernel {
            let is_wanted =
                |channel, width: usize| wanted.iter().any(|(at, own)| *at == channel && own.contains(&widths[width]));
            job.cases = self.settings.hidden.cases(job.models.len(), widths, is_wanted);
        }
    }

    /// Whether a channel is drawn at a width, by their numbers.
    pub fn draws(&self, channel: usize, width: usize) -> bool {
        let Kernel::Matrices(Networks::Deep(job)) = &self.kernel else { return true };
        job.cases.iter().any(|case| case.width == width && case.depths.iter().any(|&(_, own)| own == channel))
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
        let stride = if self.settings.stat == Stat::Output { 1 } else { size + 1 };
        let deviation = match self.settings.stat {
            _ if !sums.values.iter().step_by(stride).all(|sum| sum.is_finite()) => f64::NAN,
            Stat::Entry => entry(1, 0) - channel.kernel,
            Stat::Output => output::add(&self.settings, channel, sums, width, &mut cell.output),
            stat => {
                gaps.resize(size * size, 0.0);
                for (i, limits) in self.limits[sums.activation].chunks_exact(size).enumerate() {
                    for (j, limit) in limits[..=i].iter().enumerate() {
                        let gap = (entry(i, j) - limit) * channel.unit.recip();
                        (gaps[i * size + j], gaps[j * size + i]) = (gap, gap);
                    }
                }
                channel.unit
                    * match stat {
                        Stat::Max => gaps.iter().fold(0.0, |most, gap| gap.abs().max(most)),
                        Stat::Frobenius => dot(gaps, gaps).sqrt(),
                        _ => operator_norm(gaps, size, || device.check_stop())?,
                    }
            }
        };
        self.add(cell, sums.trial, deviation, channel, self.slack(sums.activation, sums.width));
        Ok(())
    }

    /// What a size may fall short of a threshold by, and still count, in the channel's unit.
    pub fn slack(&self, channel: usize, width: usize) -> f64 {
        self.rounding_errors[channel].slack(self.widths[width]) / self.channels[channel].unit
    }

    pub fn add(&self, cell: &mut DeviationTally, trial: u64, deviation: f64, channel: &Channel, slack: f64) {
        let (unit, scale) = (channel.unit, channel.scale(&self.settings));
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
        cell.beyond.resize(self.settings.at.len(), 0);
        cell.beyond.iter_mut().zip(&self.settings.at).for_each(|(count, &t)| *count += u64::from(counted >= t * scale));
        if let Some(goal) = self.settings.goal {
            cell.failures.resize(2, Moments::default());
            cell.failures[trial as usize % 2].add(f64::from(counted >= goal.tolerance * scale));
        }
    }
}

/// Some positive sums from every cell, by which two devices can be compared on a few trials.
pub fn sums(tally: &WidthTally) -> Vec<f64> {
    let of_cell = |cell: &DeviationTally| {
        let of_outputs = cell.output.iter().flat_map(|vector| vector.powers.iter().take(2).copied());
        [cell.sizes.sum, cell.squares.sum, cell.squares.squares.sqrt()]
            .into_iter()
            .chain(of_outputs)
            .collect::<Vec<_>>()
    };
    tally.iter().flatten().flat_map(of_cell).collect()
}
