//! Sums over networks of each recorded step's statistics.

use serde::{Deserialize, Serialize};

use crate::network::training::course::{Record, Statistic};
use crate::stats::clustered::Clustered;
use crate::stats::median::MedianTally;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;

/// For the median, a network that has diverged has this loss.
pub const DIVERGED_LOSS: f64 = 1e300;

/// Of one setting at one width.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrainTally {
    pub trials: u64,
    /// Those whose first step was too small for f32.
    pub in_f64: u64,
    pub steps: Vec<StepTally>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepTally {
    pub diverged: u64,
    /// For each statistic.
    pub samples: Vec<Sample>,
    /// At the first and the last step, the summand's counts at the edges, and at each of the user's thresholds.
    pub tails: Clustered,
    pub at_thresholds: Vec<Clustered>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub values: Moments,
    pub cubes: f64,
    /// Of the values that are not 0.
    pub logarithms: Moments,
    pub medians: MedianTally,
}

tally_fields!(TrainTally: trials, in_f64, steps);
tally_fields!(StepTally: diverged, samples, tails, at_thresholds);
tally_fields!(Sample: values, cubes, logarithms, medians);

impl Sample {
    pub fn add(&mut self, value: f64) {
        self.values.add(value);
        self.cubes += value.powi(3);
        self.medians.add(value);
        if value > 0.0 {
            self.logarithms.add(value.ln());
        }
    }
}

impl TrainTally {
    /// A network that diverged has fewer records than there are recorded steps.
    pub fn add(&mut self, records: &[Record], recorded: usize, neurons: u64, is_in_f64: bool) {
        self.trials += 1;
        self.in_f64 += u64::from(is_in_f64);
        let blank = || StepTally { samples: vec![Sample::default(); Statistic::ALL.len()], ..StepTally::default() };
        self.steps.resize_with(recorded, blank);
        self.steps.iter_mut().zip(records).for_each(|(tally, record)| tally.add(record, neurons));
        for tally in &mut self.steps[records.len()..] {
            tally.diverged += 1;
            [Statistic::Loss, Statistic::TestLoss]
                .into_iter()
                .for_each(|loss| tally.samples[loss as usize].medians.add(DIVERGED_LOSS));
        }
    }
}

impl StepTally {
    fn add(&mut self, record: &Record, neurons: u64) {
        for (sample, statistic) in self.samples.iter_mut().zip(Statistic::ALL) {
            record.get(statistic).into_iter().for_each(|value| sample.add(value));
        }
        if !record.counts.is_empty() {
            self.tails.add(neurons, &record.counts);
            self.at_thresholds.resize_with(record.counts_at_thresholds.len(), Default::default);
            self.at_thresholds
                .iter_mut()
                .zip(&record.counts_at_thresholds)
                .for_each(|(tally, &count)| tally.add(neurons, &[count]));
        }
    }
}
