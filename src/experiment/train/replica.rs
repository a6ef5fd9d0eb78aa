//! One small network's training, by which a GPU is checked.

use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::{Found, Runner};
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::network::training::course::Statistic;
use crate::network::training::program::Training;
use crate::rng::counter::Key;

/// The edges whose counts are compared, an octave apart around the summand's usual size.
const EDGES: [usize; 3] = [64, 80, 96];
const READINGS_EACH: usize = Statistic::ALL.len() + EDGES.len();
/// The share of the values that rounding may move across an edge.
const TIPPED: f64 = 0.04;

pub struct TrainReplica {
    runner: Runner<Training>,
    /// The share by which devices may differ on a mean square.
    margin: f64,
}

impl TrainReplica {
    pub fn new(training: Training, key: Key, margin: f64) -> Self {
        Self { runner: Runner { programs: vec![training], key, workers: 1 }, margin }
    }

    /// For each step, its statistics and then its counts.
    fn readings(&self, found: Found<Training>) -> Vec<f64> {
        let (training, mut readings) = (&self.runner.programs[0], Vec::new());
        for record in training.course(found.unwrap_or_default()) {
            readings.extend(Statistic::ALL.map(|statistic| record.get(statistic).unwrap_or(0.0)));
            readings.extend(EDGES.map(|edge| record.counts.get(edge).unwrap_or(&0.0) / training.gauge.neurons as f64));
        }
        readings.resize(training.recorded.len() * READINGS_EACH, f64::NAN);
        readings
    }
}

impl Replica for TrainReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let readings = self.readings(self.runner.on_host(0, draw, Arithmetic::F32, &|| host.check_stop())?);
        let around = |(at, value): (usize, f64)| match at % READINGS_EACH < Statistic::ALL.len() {
            true => Expected::around(value, 4.0 * self.margin * (1.0 + value.abs())),
            false if self.runner.programs[0].steps > 0 => Expected::around(value, TIPPED),
            // A function with few values can put many of them on one edge.
            false => Expected::ANYTHING,
        };
        Ok(readings.into_iter().enumerate().map(around).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        self.runner.submit(device, &Trials::listed(&[draw]), &|_| Ok(()), |readings: &mut Vec<f64>, _, _, found| {
            *readings = self.readings(found);
            Ok(())
        })
    }
}
