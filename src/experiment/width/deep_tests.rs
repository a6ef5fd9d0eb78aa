//! Both samplers of deep networks, on both backends, against networks that are built weight by weight.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::atomic::AtomicBool;

use rand::RngExt;
use rayon::prelude::*;

use super::{Stat, Width};
use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::Gpu;
use crate::compute::layer::Sums;
use crate::compute::network::job::cases;
use crate::experiment::built_ins;
use crate::experiment::network_spec::NetworkSpec;
use crate::experiment::network_spec::jobs::setting;
use crate::math::linalg::dot;
use crate::network::sampler::Allowance;
use crate::results::WidthResult;
use crate::rng::counter::{Purpose, key};
use crate::rng::host::Stream;
use crate::testing::{assert_close, gpu, reference, sampled, summaries};
use crate::watch::Watch;
use crate::{KernelKind, Layer, RunOptions, Sampler, Table};

/// Drawing the first layer's weights sends even a pair through the matrix products.
fn on_path(width: &Width, by_matrices: bool, gpu: Option<&Gpu>, trials: u64) -> Vec<WidthResult> {
    let mut resolved = width.resolve(&RunOptions::default()).unwrap();
    resolved.0.layer.sampler = if by_matrices { Sampler::Weights } else { Sampler::Projected };
    sampled(&resolved, gpu, trials).0
}

/// The table's own bar is 4 combined standard errors. The backends share their draws, so there are about 112
/// comparisons, and correct code would fail under once in 100 streams.
fn assert_moments_match(gpu: Option<&Gpu>, [fused_trials, matrix_trials]: [u64; 2]) {
    for row in reference("network_moments") {
        let layer = Layer {
            sigma: Some(row.number(1)),
            bias: row.number(2),
            rho: Some(row.number(5)),
            dim: Some(2),
            ..Layer::default()
        };
        let kernel = if row.0[6] == "ntk" { KernelKind::Ntk } else { KernelKind::Nngp };
        let [depths, widths] = [3, 4].map(|column| vec![row.number(column) as usize]);
        let width = Width { activations: vec![row.activation()], layer, kernel, depths, widths, ..Width::default() };
        for (by_matrices, trials) in [(false, fused_trials), (true, matrix_trials)] {
            let result = &on_path(&width, by_matrices, gpu, trials)[0];
            let entry = result.entry.unwrap();
            let mean = entry.shift.map(|shift| shift + entry.kernel_exact);
            for (found, se, column) in [(mean, entry.shift_se, 7), (result.mean, result.mean_se, 9)] {
                let margin = 4.0 * se.unwrap().hypot(row.number(column + 1));
                assert_close(found.unwrap(), row.number(column), margin, (&row, by_matrices, gpu.is_some()));
            }
        }
    }
}

#[test]
fn moments_match_the_table_of_networks_built_in_full() {
    assert_moments_match(None, [400_000, 20_000]);
}

#[test]
#[ignore = "a minute on a software adapter"]
fn sweep_a_gpu_matches_the_table_of_networks_built_in_full() {
    gpu().iter().for_each(|gpu| assert_moments_match(Some(gpu), [20_000, 5000]));
}

#[derive(Clone, Copy, Debug)]
struct Plain<'a> {
    name: &'a str,
    sigma: f64,
    bias: f64,
    depth: usize,
    width: usize,
}

enum Draws {
    /// On the CPU.
    Trials(u64),
    /// Trial 0 of each.
    Seeds(u64),
}

impl Plain<'_> {
    /// One network's NNGP and tangent kernels in row order, by plain backpropagation.
    fn kernels(self, inputs: &[Vec<f64>], trial: u64) -> [Vec<f64>; 2] {
        let phi = |x: f64| if self.name == "relu" { x.max(0.0) } else { x.tanh() };
        let slope = |x: f64| if self.name == "relu" { f64::from(x > 0.0) } else { x.cosh().powi(-2) };
        let mut stream = Stream::new(99, Purpose::TrainInputs, trial);
        let mut normal = |_| (-2.0 * (1.0 - stream.random::<f64>()).ln()).sqrt() * (TAU * stream.random::<f64>()).cos();
        let (root, size) = ((self.width as f64).sqrt(), inputs.len());
        let (mut below, mut layers) = (inputs.to_vec(), Vec::new());
        for _ in 0..self.depth {
            let scaled: Vec<Vec<f64>> =
                below.iter().map(|x| x.iter().map(|x| self.sigma * x).chain([self.bias]).collect()).collect();
            let weights: Vec<Vec<f64>> =
                (0..self.width).map(|_| (0..scaled[0].len()).map(&mut normal).collect()).collect();
            let pre: Vec<Vec<f64>> = scaled.iter().map(|x| weights.iter().map(|w| dot(w, x)).collect()).collect();
            below = pre.iter().map(|h| h.iter().map(|&h| phi(h) / root).collect()).collect();
            layers.push((scaled, weights, pre));
        }
        let gram = |rows: &[Vec<f64>]| {
            (0..size * size).map(|at| dot(&rows[at / size], &rows[at % size])).collect::<Vec<f64>>()
        };
        let (mut tangent, mut signals) =
            (gram(&below), vec![(0..self.width).map(&mut normal).collect::<Vec<f64>>(); size]);
        for (scaled, weights, pre) in layers.iter().rev() {
            let gradient =
                |(signal, h): (&Vec<f64>, &Vec<f64>)| signal.iter().zip(h).map(|(s, &h)| s * slope(h) / root).collect();
            let gradients: Vec<Vec<f64>> = signals.iter().zip(pre).map(gradient).collect();
            tangent.iter_mut().zip(gram(&gradients).iter().zip(gram(scaled))).for_each(|(sum, (g, x))| *sum += g * x);
            let back =
                |g: &Vec<f64>, at: usize| self.sigma * g.iter().zip(weights).map(|(g, w)| g * w[at]).sum::<f64>();
            signals = gradients.iter().map(|g| (0..scaled[0].len() - 1).map(|at| back(g, at)).collect()).collect();
        }
        [gram(&below), tangent]
    }

    /// The sampler's kernels in row order.
    fn sampled(self, inputs: &[Vec<f64>], kernel: KernelKind, gpu: Option<&Gpu>, draws: Draws) -> Vec<Vec<f64>> {
        let table = Table::from_values(inputs.concat(), inputs[0].len()).unwrap();
        let layer = Layer { inputs: Some(table.into()), sigma: Some(self.sigma), bias: self.bias, ..Layer::default() };
        let (variants, loaded) = layer.resolve(&built_ins(&[self.name]), &RunOptions::default()).unwrap();
        let ((layer, activations), size) = (&variants[0], inputs.len());
        let spec = NetworkSpec { depths: vec![self.depth], kernel, ..NetworkSpec::default() };
        let (points, watch) = (layer.points(&loaded.tables, 0..size).unwrap(), Watch::default());
        let setting = setting(layer, &points, Allowance::at_width(self.width), &watch);
        let (mut job, units) = spec.job(layer, [(&activations[0], 1)], setting, self.width, 0).unwrap();
        job.cases = cases(&spec.depths, 1, &[self.width], |_, _| true);
        let (cpu, stop, mut kernels) = (Cpu::new(Some(1)).unwrap(), AtomicBool::new(false), Vec::new());
        let (device, unit) =
            (Device { cpu: &cpu, gpu, stop: &stop }, |at: usize| units[0][at / size] * units[0][at % size]);
        let mut keep = |sums: Sums<'_>| {
            kernels.push((0..size * size).map(|at| sums.values[at] * unit(at) / self.width as f64).collect())
        };
        match draws {
            Draws::Trials(count) => job.run_on_cpu(device, &Vec::from_iter(0..count), &mut keep).unwrap(),
            Draws::Seeds(count) => (0..count).for_each(|seed| {
                job.key = key(seed);
                job.run_one(device, &mut keep).unwrap()
            }),
        }
        kernels
    }
}

/// A duplicate, a zero, an opposite and a near twin.
fn awkward_points() -> Vec<Vec<f64>> {
    [
        [1.0, 0.2, 0.0],
        [0.3, -0.9, 0.5],
        [1.0, 0.2, 0.0],
        [0.0; 3],
        [-1.0, -0.2, 0.0],
        [1.0, 0.21, 0.01],
        [0.1, 0.4, 2.0],
    ]
    .map(Vec::from)
    .into()
}

const PLAIN: [Plain<'_>; 5] = [
    // Narrower than the points, and often dead.
    Plain { name: "relu", sigma: SQRT_2, bias: 0.0, depth: 3, width: 2 },
    Plain { name: "relu", sigma: 1.2, bias: 0.5, depth: 3, width: 5 },
    Plain { name: "tanh", sigma: 2.5, bias: 0.0, depth: 4, width: 9 },
    Plain { name: "tanh", sigma: 1.5, bias: 0.4, depth: 2, width: 1 },
    // Its inputs merge.
    Plain { name: "tanh", sigma: 0.8, bias: 0.5, depth: 25, width: 4 },
];

fn point_sets() -> impl Iterator<Item = Vec<Vec<f64>>> {
    let pairs = (1..6).map(|other| [0, other].map(|at| awkward_points().swap_remove(at)).into());
    pairs.chain([awkward_points()])
}

/// About 1,300 distinct comparisons at 5.5 standard errors: correct code fails about once in 20,000 streams.
#[test]
#[ignore = "long"]
fn sweep_whole_kernels_have_the_law_of_plain_f64_networks() {
    const TRIALS: u64 = 12_000;
    let cases: Vec<_> = PLAIN.iter().flat_map(|net| point_sets().map(move |inputs| (*net, inputs))).collect();
    cases.par_iter().for_each(|(net, inputs)| {
        let (nngp, ntk): (Vec<_>, Vec<_>) = (0..TRIALS).map(|trial| net.kernels(inputs, trial).into()).unzip();
        for (kind, plain) in [(KernelKind::Nngp, nngp), (KernelKind::Ntk, ntk)] {
            let ours = summaries(net.sampled(inputs, kind, None, Draws::Trials(TRIALS)), inputs.len());
            for (at, (ours, plain)) in ours.iter().zip(summaries(plain, inputs.len())).enumerate() {
                // The last term is f32's rounding, where a distance is all but 0.
                let margin = 5.5 * ours.se().unwrap().hypot(plain.se().unwrap()) + 1e-5;
                assert_close(ours.mean().unwrap(), plain.mean().unwrap(), margin, (net, kind, inputs, at));
            }
        }
    });
}

#[test]
fn a_gpu_draws_the_same_networks_on_awkward_points() {
    let Some(gpu) = gpu() else { return };
    for (net, kind) in PLAIN.into_iter().flat_map(|net| [(net, KernelKind::Nngp), (net, KernelKind::Ntk)]) {
        for inputs in point_sets() {
            let [ours, theirs] = [Some(&gpu), None].map(|gpu| net.sampled(&inputs, kind, gpu, Draws::Seeds(6)));
            for (ours, theirs) in ours.iter().zip(theirs) {
                let size = theirs.iter().fold(1e-3, |most: f64, entry| most.max(entry.abs()));
                // Directions at the edge of what f32 resolves may be kept on one device and dropped on the other.
                ours.iter().zip(&theirs).for_each(|(a, b)| assert_close(*a, *b, 0.02 * size, (net, kind, &inputs)));
            }
        }
    }
}

#[test]
fn a_thousand_layers_and_a_million_neurons_agree_on_both_backends() {
    let Some(gpu) = gpu() else { return };
    let layer = Layer { critical: true, bias: 0.1, dim: Some(2), ..Layer::default() };
    let base = Width {
        activations: built_ins(&["erf"]),
        layer,
        kernel: KernelKind::Ntk,
        stat: Stat::Frobenius,
        ..Width::default()
    };
    for (depth, neurons) in [(1000, 200), (2, 1_000_000)] {
        for by_matrices in [false, true] {
            let width = Width { depths: vec![depth], widths: vec![neurons], ..base.clone() };
            let [ours, theirs] = [Some(&gpu), None].map(|gpu| on_path(&width, by_matrices, gpu, 1).remove(0));
            let margin = 1e-3 * theirs.mean.unwrap() + theirs.rounding.unwrap();
            assert_close(ours.mean.unwrap(), theirs.mean.unwrap(), margin, (depth, by_matrices));
        }
    }
}
