//! The jobs that are timed.

use std::sync::Arc;

use super::timing::Timer;
use crate::backend::batch::BatchJob;
use crate::compute::generator;
use crate::diagnostics::bare::{prepare, scattered_points};
use crate::error::Result;
use crate::results::{BenchResult, Rates};
use crate::run::Experiment;
use crate::{Activation, KernelKind, Layer, Model, Ridge, RunOptions, Sampler, Stat, Table, Tail, Width};

const POWERS: &[&str] = &["x^2", "x^3", "x^4", "x^5"];

#[derive(Clone, Copy)]
pub enum Workload {
    Generator,
    Tail(Sampler, &'static [&'static str], usize),
    /// On the built-in pair, at this width.
    Pair(Stat, usize),
    /// On this many points, at this width.
    Points(Stat, usize, usize),
    /// ReLU networks of depth 10, on this many points, at this width.
    Deep(KernelKind, usize, usize),
    SmallRidge,
    /// Three activations and their linear surrogates, at n, m and k.
    SixModels([usize; 3]),
}

pub const WORKLOADS: [Workload; 23] = [
    Workload::Generator,
    Workload::Tail(Sampler::Projected, POWERS, 100),
    Workload::Tail(Sampler::Weights, POWERS, 100),
    Workload::Tail(Sampler::Weights, POWERS, 10),
    Workload::Tail(Sampler::Weights, POWERS, 1000),
    Workload::Tail(Sampler::Weights, POWERS, 100_000),
    Workload::Tail(Sampler::Projected, &["relu"], 100),
    Workload::Tail(Sampler::Projected, &["max(x,0)"], 100),
    Workload::Tail(Sampler::Projected, &["tanh"], 100),
    Workload::Tail(Sampler::Projected, &["silu"], 100),
    Workload::Tail(Sampler::Projected, &["x/(1+exp(-x))"], 100),
    Workload::Pair(Stat::Entry, 1024),
    Workload::Pair(Stat::Output, 64),
    Workload::Points(Stat::Frobenius, 64, 1024),
    Workload::Points(Stat::Operator, 64, 1024),
    Workload::Points(Stat::Operator, 512, 4096),
    Workload::Deep(KernelKind::Nngp, 2, 256),
    Workload::Deep(KernelKind::Ntk, 2, 256),
    Workload::Deep(KernelKind::Nngp, 64, 1024),
    Workload::Deep(KernelKind::Ntk, 64, 1024),
    Workload::SmallRidge,
    Workload::SixModels([400, 500, 1000]),
    Workload::SixModels([3072, 4000, 3072]),
];
/// The first workloads are the ones that threads and tuning are varied on.
pub const MAIN_WORKLOADS: usize = 3;

impl Workload {
    /// Whether one trial would take a software adapter minutes.
    pub fn needs_hardware(self) -> bool {
        matches!(self, Self::SixModels([n, ..]) if n > 1000)
    }

    /// Enough trials to resolve the host's share of each, even where they take a slow device long.
    fn resolving(self) -> u64 {
        match self {
            Self::Points(_, 64, _) => 960,
            Self::SixModels([400, ..]) => 4,
            _ => 1,
        }
    }

    /// Adds the workload's name and its rates to a row that names the device.
    pub fn measure(self, timer: Timer<'_>, row: &BenchResult) -> Result<BenchResult> {
        let (quiet, device, timer) =
            (RunOptions::default(), timer.device, Timer { resolving: self.resolving(), ..timer });
        let named = |workload: &'static str, case: &str, rates: Rates| {
            Ok(BenchResult { workload, case: case.into(), rates, ..row.clone() })
        };
        let width = |stat: Stat, neurons: usize, layer: Layer, normals_each: usize| {
            let activations = vec![Activation::built_in("erf")];
            let (settings, _, loaded) =
                Width { activations, widths: vec![neurons], stat, layer, ..Width::default() }.resolve(&quiet)?;
            timer.experiment(&settings, &loaded.tables, normals_each * neurons)
        };
        let (models, name_of) = (vec![Model::Rfm, Model::NoisyLinear], |stat: Stat| format!("{stat:?}").to_lowercase());
        match self {
            Self::Generator => {
                let shader = generator::shader(device.gpu.is_some_and(|gpu| gpu.tuning.int64));
                named(
                    "generator",
                    "normals only",
                    timer.rates(generator::BLOCK_LEN, 1.0, |batch| generator::run(device, &shader, batch))?,
                )
            }
            Self::Tail(sampler, names, dim) => {
                let activations = names.iter().map(|name| Activation::built_in(name)).collect();
                let layer = Layer { sampler: Some(sampler), dim: Some(dim), ..Layer::default() };
                let (normals, how) = if sampler == Sampler::Weights {
                    (dim, format!("weights, D = {dim}"))
                } else {
                    (2, "projected".into())
                };
                let rates = timer.experiment(
                    &Tail { activations, layer, ..Tail::default() }.resolve(&quiet)?.0,
                    &[],
                    normals,
                )?;
                let activation = if names == POWERS { "x^2 to x^5" } else { names[0] };
                let result = named("tail", &format!("{how}, {activation}"), rates)?;
                Ok(BenchResult { sampler: Some(sampler), activation: Some(activation), dim: Some(dim), ..result })
            }
            Self::Pair(stat, neurons) => {
                let rates = width(stat, neurons, Layer::default(), 2 + usize::from(stat == Stat::Output))?;
                named("width", &format!("{}, N = {neurons}, erf", name_of(stat)), rates)
            }
            Self::Points(stat, points, neurons) => {
                let layer = Layer {
                    inputs: Some(scattered_points(points, 2 * points)?.into()),
                    normalize: true,
                    ..Layer::default()
                };
                named(
                    "width",
                    &format!("{}, P = {points}, N = {neurons}, erf", name_of(stat)),
                    width(stat, neurons, layer, points)?,
                )
            }
            Self::Deep(kernel, points, neurons) => {
                let inputs = (points > 2).then(|| scattered_points(points, 2 * points).map(Into::into)).transpose()?;
                let layer = Layer { inputs, normalize: true, critical: true, bias: 0.1, ..Layer::default() };
                let stat = if points > 2 { Stat::Frobenius } else { Stat::Entry };
                let width = Width { layer, stat, kernel, depths: vec![10], widths: vec![neurons], ..Width::default() };
                let (settings, _, loaded) = width.resolve(&quiet)?;
                let normals = 10 * neurons * points * if kernel == KernelKind::Ntk { 2 } else { 1 };
                let case =
                    format!("{}, P = {points}, N = {neurons}, L = 10, relu", format!("{kernel:?}").to_lowercase());
                named("width", &case, timer.experiment(&settings, &loaded.tables, normals)?)
            }
            Self::SmallRidge => {
                let settings = Ridge { models, ..Ridge::default() }.resolve(&quiet)?.0;
                named("ridge", "m = k = 500, two models", timer.experiment(&settings, &[], 400 * 1000 + 500 * 500)?)
            }
            Self::SixModels([n, m, k]) => {
                let ridge = Ridge {
                    activations: ["relu", "tanh", "softplus"].map(Activation::built_in).into(),
                    models,
                    dim: vec![n],
                    train: vec![m],
                    features: vec![k],
                    theta: vec![20.0],
                    lambda: vec![1e-3],
                    ..Ridge::default()
                };
                let rates = timer.experiment(&ridge.resolve(&quiet)?.0, &[], n * (m + k) + m * k)?;
                named("ridge", &format!("n = {n}, m = {m}, k = {k}, six models"), rates)
            }
        }
    }
}

impl Timer<'_> {
    fn experiment<E: Experiment>(&self, settings: &E, tables: &[Arc<Table>], normals_each: usize) -> Result<Rates> {
        let (plan, job) = prepare(settings, tables, self.device)?;
        self.rates(settings.pace(&plan).block_len, normals_each as f64, |batch| {
            job.sample(self.device, batch).map(drop)
        })
    }
}
