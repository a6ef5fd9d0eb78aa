//! A few small networks, counted as the job's are, by which a GPU is checked.

use std::ops::Range;

use super::{BINS, Counting, GROUPS, GroupedCounts, NetworkTailJob};
use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::cut_down;
use crate::error::Result;
use crate::rng::counter::RESERVED_INDICES;
use crate::stats::histogram::{Bins, at_or_above};

const TRIALS: u64 = 8;
/// The small networks' summands are near ¼. This is not their limit, and lies on no lattice.
const CENTRE: f32 = 0.0917;
/// Every this many bins, the counts are compared.
const COMPARED_EVERY: usize = 32;

pub struct NetworkTailReplica {
    job: NetworkTailJob,
    /// For each channel, the share by which devices may differ.
    margins: Vec<f64>,
}

impl NetworkTailReplica {
    pub fn new(job: &NetworkTailJob) -> Self {
        let (mut networks, widths, margins) = cut_down::deep(&job.networks, 2);
        let widest = widths[widths.len() - 1];
        networks.cases.retain(|case| case.neurons == widest);
        let counting = Counting { factor: 1.0, centre: CENTRE, bins: Bins::from_floor(0.0123, 1e5, BINS) };
        let channels = vec![counting; margins.len()];
        Self { job: NetworkTailJob { networks, neurons: widest as u64, channels, cache: Default::default() }, margins }
    }

    fn start<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<GroupedCounts>>> {
        let first = RESERVED_INDICES + draw * TRIALS;
        self.job.start(device, &[Range { start: first, end: first + TRIALS }])
    }
}

/// At or above each bin: the neurons, the same weighted by their groups' numbers, and the networks.
fn survivals(cell: &GroupedCounts) -> [Vec<u64>; 3] {
    let by_bin = |weight: fn(u64) -> u64| {
        cell.counts
            .chunks(GROUPS)
            .map(|groups| groups.iter().zip(0..).map(|(count, group)| count * weight(group)).sum())
            .collect()
    };
    [by_bin(|_| 1), by_bin(|group| group), cell.peaks.clone()].map(|mut counts: Vec<u64>| {
        counts.resize(BINS, 0);
        at_or_above(&counts)
    })
}

impl Replica for NetworkTailReplica {
    /// A count lies between the CPU's at thresholds that are lower and higher by the margin.
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let (bins, mut expected) = (self.job.channels[0].bins, Vec::new());
        for (cell, margin) in self.start(host, draw)?()?.iter().zip(&self.margins) {
            for survival in survivals(cell) {
                let around = |bin: usize| {
                    let (t, blur) = (bins.edge(bin), 4.0 * margin * (1.0 + bins.edge(bin)));
                    let lower = (0..bin).rfind(|&other| bins.edge(other) <= t - blur);
                    let higher = (bin + 1..BINS).find(|&other| bins.edge(other) >= t + blur);
                    let [high, low] = [lower.map_or(u64::MAX, |at| survival[at]), higher.map_or(0, |at| survival[at])];
                    if cell.strayed > 0 { Expected::ANYTHING } else { Expected { low: low as f64, high: high as f64 } }
                };
                expected.extend((0..BINS).step_by(COMPARED_EVERY).map(around));
            }
        }
        Ok(expected)
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        let tally = self.start(device, draw)?;
        let readings = |survival: Vec<u64>| survival.into_iter().step_by(COMPARED_EVERY).map(|count| count as f64);
        Ok(Box::new(move || Ok(tally()?.iter().flat_map(survivals).flat_map(readings).collect())))
    }
}
