//! One small network's statistics, by which a GPU is checked.

use super::sampler::{Drawn, measured};
use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::Runner;
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::network::signal::measured::STATISTICS;
use crate::network::signal::traced::Traced;
use crate::rng::counter::Key;

/// The edges whose counts are compared: ½, 1 and 2.
const EDGES: [usize; 3] = [0, 16, 32];
/// The share of the values that rounding may move across an edge.
const TIPPED: f64 = 0.02;

pub struct SignalReplica {
    runner: Runner<Traced>,
    /// The share by which devices may differ on a mean square.
    margin: f64,
}

impl SignalReplica {
    pub fn new(traced: Traced, key: Key, margin: f64) -> Self {
        Self { runner: Runner { programs: vec![traced], key, workers: 1 }, margin }
    }

    fn traced(&self) -> &Traced {
        &self.runner.programs[0]
    }

    /// For each layer, its statistics and then its counts.
    fn readings(&self, drawn: Drawn) -> Vec<f64> {
        let Some(layers) = drawn else {
            return vec![f64::NAN; self.traced().layers() * (STATISTICS + EDGES.len())];
        };
        let mut readings = Vec::new();
        for layer in layers {
            let statistics: [_; STATISTICS] = layer.statistics();
            readings.extend(statistics.map(Option::unwrap_or_default));
            readings.extend(EDGES.map(|edge| layer.counts[edge] / layer.values as f64));
        }
        readings
    }
}

impl Replica for SignalReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let found = self.runner.on_host(0, draw, Arithmetic::F32, &|| host.check_stop())?;
        let readings = self.readings(measured(self.traced(), found));
        let around = |(at, value): (usize, f64)| match at % (STATISTICS + EDGES.len()) < STATISTICS {
            true => Expected::around(value, 4.0 * self.margin * (1.0 + value.abs())),
            // A function with few values can put many of them on one edge.
            false if self.traced().has_gradients => Expected::around(value, TIPPED),
            false => Expected::ANYTHING,
        };
        Ok(readings.into_iter().enumerate().map(around).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        self.runner.submit(device, &Trials::listed(&[draw]), &|_| Ok(()), |readings: &mut Vec<f64>, _, _, found| {
            *readings = self.readings(measured(self.traced(), found));
            Ok(())
        })
    }
}
