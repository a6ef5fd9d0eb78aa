//! From what a device read off one network to the course of its training.

use super::program::Training;
use crate::math::linalg::dot;

/// A loss that passes this multiple of its start has diverged.
const DIVERGED: f64 = 1e6;
/// A kernel that has shrunk to this share of its start is lost in the rounding of its change.
const VANISHED: f64 = 1e-4;

/// Those before `Counts` are rows with an entry for each point. They come in this order at each step.
#[derive(Clone, Copy)]
pub enum Reading {
    /// At every step. The others come only at those that are recorded.
    SquaredResiduals,
    Strays,
    /// Of h₀.
    SquaredStart,
    /// Of h − h₀, Q − Q₀ and Q.
    SquaredMovement,
    SquaredChange,
    SquaredKernel,
    KernelOnLabels,
    Counts,
    CountAtThreshold,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Loss,
    TestLoss,
    Movement,
    KernelChange,
    Alignment,
}

impl Statistic {
    pub const ALL: [Self; 5] = [Self::Loss, Self::TestLoss, Self::Movement, Self::KernelChange, Self::Alignment];
}

/// One recorded step.
#[derive(Clone, Default)]
pub struct Record {
    /// Losses are in the training's own unit. One is `None` if there are no test points, or if it would divide by 0.
    statistics: [Option<f64>; Statistic::ALL.len()],
    /// At the first and the last step, the summands at or above each edge, and each of the user's thresholds.
    pub counts: Vec<f64>,
    pub counts_at_thresholds: Vec<f64>,
}

impl Record {
    pub fn get(&self, statistic: Statistic) -> Option<f64> {
        self.statistics[statistic as usize]
    }

    fn set(&mut self, statistic: Statistic, value: f64) {
        self.statistics[statistic as usize] = value.is_finite().then_some(value);
    }
}

impl Training {
    /// A record for each recorded step until the network diverged.
    pub fn course(&self, readings: Vec<(Reading, Vec<f64>)>) -> Vec<Record> {
        let loss_of = |squares: &[f64]| 0.5 * squares.iter().sum::<f64>() / (squares.len() * self.outputs) as f64;
        let squared_units = Vec::from_iter(self.gauge.units.iter().map(|unit| unit * unit));
        let (mut records, mut losses, mut first_loss) = (Vec::<Record>::new(), [0.0; 2], None);
        let (mut first_state, mut first_kernel, mut kernel) = (0.0, None, 0.0);
        for (reading, values) in readings {
            let sum: f64 = values.iter().sum();
            match (reading, records.last_mut()) {
                (Reading::SquaredResiduals, _) => {
                    losses = <[_; 2]>::from(values.split_at(self.gauge.training_points)).map(loss_of);
                    if !sum.is_finite() || losses[0] > DIVERGED * *first_loss.get_or_insert(losses[0]) {
                        break;
                    }
                }
                (Reading::Strays, _) if sum > 0.0 => break,
                (Reading::Strays, _) => {
                    let mut record = Record::default();
                    record.set(Statistic::Loss, losses[0]);
                    record.set(Statistic::TestLoss, losses[1]);
                    records.push(record);
                }
                (_, None) => unreachable!("each record starts with its strays"),
                (_, Some(_)) if !sum.is_finite() => {
                    records.pop();
                    break;
                }
                (Reading::SquaredStart, Some(record)) => {
                    first_state = dot(&values, &squared_units).sqrt();
                    [Statistic::Movement, Statistic::KernelChange]
                        .into_iter()
                        .for_each(|change| record.set(change, 0.0));
                }
                (Reading::SquaredMovement, Some(record)) => {
                    record.set(Statistic::Movement, dot(&values, &squared_units).sqrt() / first_state);
                }
                (Reading::SquaredChange, Some(record)) => {
                    record.set(Statistic::KernelChange, sum.sqrt() / first_kernel.unwrap_or(0.0));
                }
                (Reading::SquaredKernel, _) => kernel = sum.sqrt(),
                (Reading::KernelOnLabels, Some(record)) => {
                    if kernel > VANISHED * *first_kernel.get_or_insert(kernel) && self.gauge.has_labels() {
                        record.set(Statistic::Alignment, (sum / kernel).clamp(0.0, 1.0));
                    }
                }
                (Reading::Counts, Some(record)) => record.counts.extend(values),
                (Reading::CountAtThreshold, Some(record)) => record.counts_at_thresholds.push(values[0]),
            }
        }
        records
    }
}
