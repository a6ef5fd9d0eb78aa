//! A few small networks, measured and tallied as the job's are, by which a GPU is checked.

use super::job::{Job, Kernel};
use super::measure::{ChannelUnits, Measure, Slack};
use super::sampler::WidthSampler;
use super::tally::DeviationTally;
use crate::backend::batch::Batch;
use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::cut_down::{CutDown, PAIR_WIDTHS};
use crate::compute::entry::EntryJob;
use crate::compute::statistic::Scope;
use crate::error::Result;
use crate::model::scaling::Scaling;
use crate::rng::counter::RESERVED_INDICES;

/// What the small networks' kernels are measured from. It is not their limit, so that no digits cancel.
const CENTRE: f64 = 0.0625;
/// In a channel's unit: among the deviations, and on no lattice.
const THRESHOLD: f64 = 0.0917;

pub struct WidthReplica {
    sampler: WidthSampler,
    trials: u64,
    /// For each channel.
    margins: Vec<f64>,
}

/// A number from a tally, and how a device's may differ from the CPU's.
enum Reading {
    /// By the margin.
    Size(f64),
    /// By a bin too.
    Binned(f64),
    /// By a trial.
    Count(u64),
}

impl WidthReplica {
    pub fn new(job: &Job) -> Self {
        let (kernel, channels, widths, margins, trials) = match &job.kernel {
            Kernel::Fused(entry) => {
                let copy = EntryJob { summands: entry.summands.clone(), cuts: Vec::new(), ..*entry };
                // Its centres are in the shader's text, so it keeps the job's units.
                let channels = job.channels.iter().map(|channel| ChannelUnits {
                    scale: channel.unit,
                    slack: Slack::default(),
                    ..channel.clone()
                });
                let margins = entry.summands.iter().map(|summand| summand.margin(4.5)).collect();
                (Kernel::Fused(copy), channels.collect(), PAIR_WIDTHS.into(), margins, 16)
            }
            Kernel::Matrices(networks) => {
                let least_points =
                    if let Scope::Matrix(norm) = job.measure.scope { norm.traits().large_from } else { 0 };
                let CutDown { networks, widths, margins } = networks.cut_down(least_points);
                let scalings = vec![Scaling { gain: 1.0, scale: 1.0, unit: 1.0 }; networks.points()];
                let channel = ChannelUnits {
                    kernel: CENTRE,
                    unit: 1.0,
                    scale: 1.0,
                    scalings,
                    slack: Slack::default(),
                    widths: 0..usize::MAX,
                };
                let (channels, trials) = (vec![channel; margins.len()], if networks.points() > 2 { 2 } else { 8 });
                (Kernel::Matrices(networks), channels, widths, margins, trials)
            }
        };
        let measure = Measure {
            thresholds: vec![THRESHOLD],
            tolerance: Some(THRESHOLD),
            point: 0,
            readout_scale: 1.0,
            output_noise: 0.5,
            ..job.measure
        };
        let limits = channels.iter().filter(|_| matches!(measure.scope, Scope::Matrix(_)));
        let limits = limits.map(|channel: &ChannelUnits| vec![CENTRE; channel.scalings.len().pow(2)]).collect();
        let mut copy = Job { measure, depths: Vec::new(), channels, widths: widths.clone(), kernel, limits };
        if matches!(copy.kernel, Kernel::Fused(_)) {
            copy.set_widths(&widths);
        }
        Self { sampler: WidthSampler::new(copy), trials, margins }
    }

    fn batch(&self, draw: u64) -> Batch {
        let first = RESERVED_INDICES + draw * self.trials;
        Batch::covering(first..first + self.trials, self.trials)
    }
}

impl Reading {
    fn value(&self) -> f64 {
        match *self {
            Self::Size(value) | Self::Binned(value) => value,
            Self::Count(count) => count as f64,
        }
    }

    fn expected(&self, margin: f64) -> Expected {
        let (value, rounding) = (self.value(), margin * (1.0 + 2.0 * self.value().abs()));
        match self {
            Self::Size(_) => Expected::around(value, rounding),
            Self::Binned(_) => Expected::around(value, rounding + value / 100.0),
            Self::Count(_) => Expected::around(value, 1.0),
        }
    }
}

impl WidthReplica {
    /// Every sum in a cell, as a mean with the dimension of a deviation. All are NaN if a network overflowed.
    fn readings(&self, cell: &DeviationTally) -> Vec<Reading> {
        let job = &self.sampler.job;
        let trials = if cell.overflowed > 0 { f64::NAN } else { self.trials as f64 };
        let root = |sum: f64, power: i32| Reading::Size((sum / trials).powf(f64::from(power).recip()));
        let mut readings = vec![
            Reading::Size(cell.shift / trials),
            root(cell.sizes.sum, 1),
            root(cell.sizes.squares, 2),
            root(cell.squares.sum, 2),
            root(cell.squares.squares, 4),
            Reading::Binned(cell.histogram.sum_of_edges() / trials),
        ];
        if !job.measure.is_of_output() {
            let counts = [cell.beyond.first().copied().unwrap_or(0), cell.failures_in(0).0, cell.failures_in(1).0];
            readings.extend(
                counts.map(|count| if trials.is_nan() { Reading::Size(trials) } else { Reading::Count(count) }),
            );
            return readings;
        }
        let points = job.channels[0].scalings.len();
        for vector in (0..2).map(|at| cell.output.get(at).cloned().unwrap_or_default()) {
            let products =
                (0..points * (points + 1) / 2).map(|at| vector.products.get(at).copied().unwrap_or_default());
            readings
                .extend(products.flat_map(|moments| [Reading::Size(moments.sum / trials), root(moments.squares, 2)]));
            readings.extend((0..4).map(|at| root(vector.powers.get(at).copied().unwrap_or(0.0), 2 * at as i32 + 2)));
            readings.push(Reading::Binned(vector.sizes.sum_of_edges() / trials));
        }
        readings
    }
}

impl Replica for WidthReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let mut expected = Vec::new();
        for (cells, &margin) in self.sampler.start(host, &self.batch(draw))?()?.iter().zip(&self.margins) {
            expected.extend(cells.iter().flat_map(|cell| self.readings(cell)).map(|reading| reading.expected(margin)));
        }
        Ok(expected)
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        let tally = self.sampler.start(device, &self.batch(draw))?;
        let values = |cell: &DeviationTally| self.readings(cell).iter().map(Reading::value).collect::<Vec<f64>>();
        Ok(Box::new(move || Ok(tally()?.iter().flatten().flat_map(values).collect())))
    }
}
