//! The error that f32 leaves in a summand, which no number of samples averages away.
//!
//! A fixed spread of points is scored as a device scores them, and in f64. The root mean square of
//! the differences bounds their mean, on this device or on one that rounds otherwise.

use std::f64::consts::TAU;

use crate::compute::summand::{Centring, Mixing, Scratch, Summand};
use crate::math::lanes::{TILE, Tile};
use crate::math::{GOLDEN_STEP, largest};
use crate::model::scaling::Scaling;
use crate::model::{Activation, Pair};
use crate::theory::kernel::single_moment;

const POINTS: usize = 32 * TILE;
/// The points on each side of a threshold that speak for it.
const NEIGHBOURS: usize = 48;
/// Half a unit in the last place, at most.
pub const HALF_ULP: f64 = f32::EPSILON as f64 / 2.0;
/// How far the normals may be off together, in radius and in angle: with our functions, and with a GPU's.
const DRIFTS: [f64; 2] = [HALF_ULP, 4.0 * HALF_ULP];

struct Point {
    /// |V − K|.
    size: f64,
    ln_weight: f64,
    error: f64,
}

pub struct Rounding {
    /// By size.
    points: Vec<Point>,
    /// The bias of a mean of summands is below this.
    pub of_mean: f64,
    /// What rounding K to f32 does to a threshold.
    of_centre: f64,
}

fn root_mean_square(points: &[Point]) -> f64 {
    let heaviest = largest(points.iter().map(|point| point.ln_weight));
    let root = |point: &Point| (0.5 * (point.ln_weight - heaviest)).exp();
    let length =
        |value: &dyn Fn(&Point) -> f64| points.iter().fold(0.0, |length, point| libm::hypot(length, value(point)));
    length(&|point| root(point) * point.error) / length(&root).max(1.0)
}

impl Rounding {
    /// For normals out to `reach`, perhaps drawn with a GPU's built-in functions.
    pub fn new(phi: &Activation, pair: Pair, kernel: f64, reach: f64, built_ins: bool) -> Self {
        let scalings = pair.std.map(|std| Scaling::new(phi, std, |gain| single_moment(phi, gain, 2).sqrt()));
        let (centring, drift) = (Centring::new(scalings, kernel), DRIFTS[usize::from(built_ins)]);
        // Without the centre: thresholds allow for the rounding of its subtraction exactly.
        let summand = Summand { expr: phi.expr().clone(), centring: Centring { centre: 0.0, ..centring } };
        let ([mut x, mut free, mut y, mut scored], mut scratch) = (<[Tile<f32>; 4]>::default(), Scratch::default());
        let mut points = Vec::new();
        for first in (0..POINTS).step_by(TILE) {
            for at in 0..TILE {
                let (place, turns) = ((first + at) as f64 + 0.5, (first + at) as f64 * GOLDEN_STEP);
                let (radius, (sin, cos)) = (reach * place / POINTS as f64, libm::sincos(TAU * turns.fract()));
                (x[at], free[at]) = ((radius * cos) as f32, (radius * sin) as f32);
            }
            Mixing::new(pair).mixed(&x[..], &free[..], &mut y[..]);
            summand.apply(&x[..], &y[..], &mut scored[..], &mut scratch);
            points.extend((0..TILE).map(|at| {
                let (u, v) = (f64::from(x[at]), f64::from(free[at]));
                let exact = pair.summand(phi, u, v);
                let moved = [(u, v), (-v, u)].map(|(du, dv)| pair.summand(phi, u + drift * du, v + drift * dv) - exact);
                let errors = [f64::from(scored[at]) * centring.unit() - exact, moved[0], moved[1], HALF_ULP * exact];
                let (square, error) = (u * u + v * v, errors.into_iter().fold(0.0, libm::hypot));
                Point { size: (exact - kernel).abs(), ln_weight: 0.5 * (square.ln() - square), error }
            }));
        }
        points.retain(|point| (point.size + point.error).is_finite());
        points.sort_by(|a, b| a.size.total_cmp(&b.size));
        Self { of_mean: root_mean_square(&points), of_centre: (centring.mean(0.0) - kernel).abs(), points }
    }

    /// How far a threshold on one neuron's |V − K| may be from the one that was meant.
    pub fn of_threshold(&self, t: f64) -> f64 {
        let at = self.points.partition_point(|point| point.size < t);
        root_mean_square(&self.points[at.saturating_sub(NEIGHBOURS)..self.points.len().min(at + NEIGHBOURS)])
            + self.of_centre
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use rayon::prelude::*;

    use super::*;
    use crate::backend::Device;
    use crate::backend::batch::{Batch, BatchJob};
    use crate::backend::cpu::Cpu;
    use crate::diagnostics::direct::prepare;
    use crate::experiment::built_ins;
    use crate::run::Experiment;
    use crate::stats::histogram::at_or_above;
    use crate::testing::{gpu, stream_normals};
    use crate::theory::kernel::kernel;
    use crate::{RunOptions, Tail};

    /// The same words are scored in f32 and in f64. Only samples within rounding of a threshold can
    /// differ, so the net crossings have a tiny variance. Over all, it fails falsely under once in 1e3 streams.
    #[test]
    fn net_crossings_of_each_threshold_stay_within_the_stated_rounding() {
        const SAMPLES: u64 = 100_000_000;
        let (cpu, stop, gpu, pair) = (Cpu::new(None).unwrap(), AtomicBool::new(false), gpu(), Pair::unit(0.5));
        let activations = built_ins(&["x^2", "x^5", "relu", "erf"]);
        let settings =
            Tail { activations: activations.clone(), ..Tail::default() }.resolve(&RunOptions::default()).unwrap().0;
        let host = Device { cpu: &cpu, gpu: None, stop: &stop };
        let (plan, job) = prepare(&settings, &[], host).unwrap();
        let kernels: Vec<f64> = activations.iter().map(|phi| kernel(phi, pair)).collect();
        // Each threshold, between the two that its stated rounding reaches, and two a little further out.
        let ladder = |at: usize| {
            let (rounding, unit) =
                (Rounding::new(&activations[at], pair, kernels[at], 9.5, false), job.summands[at].centring.unit());
            let around = |bin: usize| {
                let t = job.bins[at].threshold(bin) * unit;
                let (stated, further) = (rounding.of_threshold(t), 2e-7 * t + 3.0 * rounding.of_threshold(t));
                [t - further, t - stated, t + stated, t + further]
            };
            (0..200).flat_map(around).collect::<Vec<f64>>()
        };
        let ladders: Vec<Vec<f64>> = (0..4).map(ladder).collect();
        assert!(ladders.iter().all(|ladder| ladder.is_sorted()));
        let count_calls = |chunk: u64| {
            let mut counts = vec![vec![0u64; 801]; 4];
            for call in chunk * 50_000..(chunk + 1) * 50_000 {
                for &[u, v] in stream_normals(0, [call as u32, 0, 0, 0]).as_chunks().0 {
                    for (at, phi) in activations.iter().enumerate() {
                        let size = (pair.summand(phi, u, v) - kernels[at]).abs();
                        if size >= ladders[at][0] {
                            counts[at][ladders[at].partition_point(|&t| t <= size) - 1] += 1;
                        }
                    }
                }
            }
            counts
        };
        let merged = |mut all: Vec<Vec<u64>>, part: Vec<Vec<u64>>| {
            crate::stats::Tally::merge(&mut all, &part);
            all
        };
        let exact = (0..SAMPLES / 100_000).into_par_iter().map(count_calls).reduce(Vec::new, merged);
        for gpu in [None, gpu.as_ref()] {
            let batch = Batch::covering(0..SAMPLES, settings.pace(&plan).block_len);
            let cells = job.sample(Device { gpu, ..host }, &batch).unwrap().swap_remove(0);
            for (at, cell) in cells.iter().enumerate() {
                let (counted, exact) = (at_or_above(&cell.counts), at_or_above(&exact[at]));
                let mut all = [0; 5];
                for (bin, around) in exact.as_chunks::<4>().0.iter().enumerate() {
                    let five = [around[0], around[1], counted[bin], around[2], around[3]];
                    all.iter_mut().zip(five).for_each(|(sum, count)| *sum += count);
                    assert_between(five, (&activations[at], bin));
                }
                assert_between(all, &activations[at]);
            }
        }
    }

    /// The samples between the outer two thresholds are those that rounding could have moved.
    #[track_caller]
    fn assert_between([far_below, most, counted, least, far_above]: [u64; 5], case: impl std::fmt::Debug) {
        let noise = 2.5 * ((far_below - far_above) as f64).sqrt() + 4.0;
        assert!(
            (least as f64 - noise..=most as f64 + noise).contains(&(counted as f64)),
            "{case:?}: {least} {counted} {most}"
        );
    }
}
