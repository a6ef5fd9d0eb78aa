//! The jobs that are timed.

use std::sync::Arc;

use serde_json::json;
use wildmatch::WildMatch;

use super::timing::Timer;
use crate::backend::batch::BatchJob;
use crate::compute::generator;
use crate::diagnostics::direct::{prepare, scattered_points};
use crate::error::{Result, quoted, require};
use crate::results::{BenchResult, Rates};
use crate::run::Experiment;
use crate::setting::ONLY;
use crate::{Activation, KernelKind, Layer, Model, Ridge, RunOptions, Sampler, Signal, Stat, Table, Tail, Width};

const POWERS: &[&str] = &["x^2", "x^3", "x^4", "x^5"];
const RESIDUAL_BLOCKS: &str = "dense, 10*residual(layernorm, dense(4N), gelu, dense), layernorm";

#[derive(Clone, Copy)]
pub enum Workload {
    Generator,
    Tail(Sampler, &'static [&'static str], usize),
    /// The last layer's neurons in ReLU chains of depth 10, at this width.
    DeepTail(usize),
    /// On the built-in pair, at this width.
    Pair(Stat, usize),
    /// On this many points, at this width.
    Points(Stat, usize, usize),
    /// ReLU networks of depth 10, on this many points, at this width.
    Deep(KernelKind, usize, usize),
    /// Pre-norm residual blocks, on this many points, at this width.
    Layered(KernelKind, usize, usize),
    /// GPT-2's blocks, this many and this wide, on this many tokens.
    Transformer {
        blocks: usize,
        width: usize,
        tokens: usize,
    },
    /// With the 8 billion weights of Llama 3.
    Llama {
        tokens: usize,
    },
    SmallRidge,
    /// A table of 2,000 rows by 64 columns in two classes, with the host's standardising and plain ridge.
    RealRidge,
    /// Three activations and their linear surrogates, at n, m and k.
    SixModels([usize; 3]),
}

#[derive(Clone, Copy)]
pub struct Named {
    pub name: &'static str,
    pub job: Workload,
    /// Whether threads are varied on it, and for `tail` a GPU's tuning.
    pub is_main: bool,
}

/// The workload of a default `tail` run.
pub const WHOLE_RUNS: &str = "tail-projected";
const MAIN_WORKLOADS: usize = 3;
const WORKLOADS: [(&str, Workload); 32] = [
    ("generator", Workload::Generator),
    (WHOLE_RUNS, Workload::Tail(Sampler::Projected, POWERS, 100)),
    ("tail-weights", Workload::Tail(Sampler::Weights, POWERS, 100)),
    ("tail-weights-10", Workload::Tail(Sampler::Weights, POWERS, 10)),
    ("tail-weights-1e3", Workload::Tail(Sampler::Weights, POWERS, 1000)),
    ("tail-weights-1e5", Workload::Tail(Sampler::Weights, POWERS, 100_000)),
    ("tail-relu", Workload::Tail(Sampler::Projected, &["relu"], 100)),
    ("tail-relu-typed", Workload::Tail(Sampler::Projected, &["max(x,0)"], 100)),
    ("tail-tanh", Workload::Tail(Sampler::Projected, &["tanh"], 100)),
    ("tail-silu", Workload::Tail(Sampler::Projected, &["silu"], 100)),
    ("tail-silu-typed", Workload::Tail(Sampler::Projected, &["x/(1+exp(-x))"], 100)),
    ("tail-deep", Workload::DeepTail(256)),
    ("width-entry", Workload::Pair(Stat::Entry, 1024)),
    ("width-output", Workload::Pair(Stat::Output, 64)),
    ("width-frobenius", Workload::Points(Stat::Frobenius, 64, 1024)),
    ("width-operator", Workload::Points(Stat::Operator, 64, 1024)),
    ("width-operator-512", Workload::Points(Stat::Operator, 512, 4096)),
    ("width-deep", Workload::Deep(KernelKind::Nngp, 2, 256)),
    ("width-ntk", Workload::Deep(KernelKind::Ntk, 2, 256)),
    ("width-deep-64", Workload::Deep(KernelKind::Nngp, 64, 1024)),
    ("width-ntk-64", Workload::Deep(KernelKind::Ntk, 64, 1024)),
    ("width-residual", Workload::Layered(KernelKind::Nngp, 2, 256)),
    ("width-residual-ntk", Workload::Layered(KernelKind::Ntk, 2, 256)),
    ("width-residual-64", Workload::Layered(KernelKind::Nngp, 64, 1024)),
    ("signal-small", Workload::Transformer { blocks: 2, width: 128, tokens: 16 }),
    ("signal-gpt2", Workload::Transformer { blocks: 12, width: 768, tokens: 64 }),
    ("signal-llama-8b", Workload::Llama { tokens: 64 }),
    ("ridge-default", Workload::SmallRidge),
    ("ridge-table", Workload::RealRidge),
    ("ridge-small", Workload::SixModels([40, 50, 100])),
    ("ridge-medium", Workload::SixModels([400, 500, 1000])),
    ("ridge-large", Workload::SixModels([3072, 4000, 3072])),
];

/// Those that match any of the patterns, or all if there is none. A pattern may be a list, and a command's name stands for all
/// its workloads.
pub fn chosen(patterns: &[String], is_sweep: bool) -> Result<Vec<Named>> {
    let named =
        |(at, &(name, job)): (usize, &(&'static str, Workload))| Named { name, job, is_main: at < MAIN_WORKLOADS };
    let mut all = Vec::from_iter(WORKLOADS.iter().enumerate().map(named));
    all.retain(|workload| !is_sweep || (workload.is_main && matches!(workload.job, Workload::Tail(..))));
    let patterns = Vec::from_iter(patterns.iter().flat_map(|list| list.split(',')).map(str::trim));
    let matches = |pattern: &str, workload: &Named| {
        let command = workload.name.split('-').next().unwrap_or_default();
        [workload.name, command].iter().any(|name| WildMatch::new_case_insensitive(pattern).matches(name))
    };
    for pattern in &patterns {
        require!(
            all.iter().any(|workload| matches(pattern, workload)),
            "no workload matches {ONLY} {}; there are {}",
            quoted(pattern),
            Vec::from_iter(all.iter().map(|workload| workload.name)).join(", ")
        );
    }
    all.retain(|workload| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, workload)));
    Ok(all)
}

impl Workload {
    /// What its rate counts.
    fn unit(self) -> &'static str {
        match self {
            Self::Generator => "normals",
            Self::Tail(..) | Self::DeepTail(_) => "samples",
            Self::SmallRidge | Self::RealRidge | Self::SixModels(_) => "trials",
            _ => "networks",
        }
    }

    /// Whether one trial would take a software adapter too long.
    pub fn needs_hardware(self) -> bool {
        matches!(
            self,
            Self::SixModels([3072, ..])
                | Self::Layered(_, 64.., _)
                | Self::Transformer { blocks: 12.., .. }
                | Self::Llama { .. }
        )
    }

    /// Enough trials to resolve the host's share of each, even where they take a slow device long.
    fn resolving(self) -> u64 {
        match self {
            Self::Points(_, 64, _) => 960,
            Self::SixModels([40, ..]) => 500,
            // More would not fit in one group on a software adapter, whose buffers are small.
            Self::SixModels([400, ..]) => 4,
            _ => 1,
        }
    }

    /// Adds the workload's name and its rates to a row that names the device.
    pub fn measure(self, timer: Timer<'_>, row: &BenchResult) -> Result<BenchResult> {
        let (quiet, device, timer) =
            (RunOptions::default(), timer.device, Timer { resolving: self.resolving(), ..timer });
        let named = |workload: &'static str, case: &str, rates: Rates| {
            Ok(BenchResult { workload, case: case.into(), unit: self.unit(), rates, ..row.clone() })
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
            Self::DeepTail(neurons) => {
                let activations = vec![Activation::built_in("relu")];
                let tail = Tail { activations, depths: vec![10], widths: vec![neurons], ..Tail::default() };
                let rates = timer.experiment(&tail.deep_variants(&quiet)?.0[0], &[], 2 * 10)?;
                named("tail", &format!("N = {neurons}, L = 10, relu"), rates)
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
                let mut width = Width { kernel, depths: vec![10], ..on_points(points, neurons)? };
                (width.layer.critical, width.layer.bias) = (true, 0.1);
                let (settings, _, loaded) = width.resolve(&quiet)?;
                let normals = 10 * neurons * points * if kernel == KernelKind::Ntk { 2 } else { 1 };
                let case =
                    format!("{}, P = {points}, N = {neurons}, L = 10, relu", format!("{kernel:?}").to_lowercase());
                named("width", &case, timer.experiment(&settings, &loaded.tables, normals)?)
            }
            Self::Layered(kernel, points, neurons) => {
                let width = Width { network: Some(RESIDUAL_BLOCKS.into()), kernel, ..on_points(points, neurons)? };
                let (settings, _, loaded) = width.resolve(&quiet)?;
                let normals = (1 + 10 * 5) * neurons * points * if kernel == KernelKind::Ntk { 2 } else { 1 };
                let case = format!("{kernel:?}").to_lowercase()
                    + &format!(", P = {points}, N = {neurons}, 10 residual blocks");
                named("width", &case, timer.experiment(&settings, &loaded.tables, normals)?)
            }
            Self::Transformer { blocks, width, tokens } => {
                let config = json!({"model_type": "gpt2", "n_layer": blocks, "n_embd": width, "n_head": width / 64, "vocab_size": 1000});
                let signal =
                    Signal { config_json: Some(config.to_string()), tokens: Some(tokens), ..Signal::default() };
                // A block's six matrices have nine widths of outputs, and the backward pass draws as many again.
                let rates = timer.experiment(&signal.resolve(&quiet)?.0, &[], 2 * 9 * blocks * width * tokens)?;
                named("signal", &format!("GPT-2, {blocks} blocks of {width}, {tokens} tokens"), rates)
            }
            Self::Llama { tokens } => {
                let config = json!({"model_type": "llama", "num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 128256});
                let signal =
                    Signal { config_json: Some(config.to_string()), tokens: Some(tokens), ..Signal::default() };
                // The outputs of a block's seven matrices, and as many again backward.
                let normals = 2 * 32 * (3 * 4096 + 2 * 1024 + 2 * 14336) * tokens;
                named(
                    "signal",
                    &format!("Llama 8B, {tokens} tokens"),
                    timer.experiment(&signal.resolve(&quiet)?.0, &[], normals)?,
                )
            }
            Self::RealRidge => {
                let (inputs, [n, m, k]) = (scattered_points(2000, 64)?, [64, 500, 500]);
                let classes = (0..inputs.rows()).map(|row| f64::from(inputs.row(row)[..4].iter().sum::<f64>() > 1.2));
                let ridge = Ridge {
                    labels: Some(Table::from_values(classes.collect(), 1)?.into()),
                    inputs: Some(inputs.into()),
                    models,
                    train: vec![m],
                    features: vec![k],
                    lambda: vec![1e-2],
                    ..Ridge::default()
                };
                let (settings, _, loaded) = ridge.resolve(&quiet)?;
                let rates = timer.experiment(&settings, &loaded.tables, (n + 2000) * k)?;
                named("ridge", &format!("real data, n = {n}, m = {m}, k = {k}, two models"), rates)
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

/// One entry of the built-in pair's kernel, or the Frobenius norm on more points.
fn on_points(points: usize, neurons: usize) -> Result<Width> {
    let inputs = (points > 2).then(|| scattered_points(points, 2 * points).map(Into::into)).transpose()?;
    let stat = if points > 2 { Stat::Frobenius } else { Stat::Entry };
    Ok(Width {
        layer: Layer { inputs, normalize: true, ..Layer::default() },
        stat,
        widths: vec![neurons],
        ..Width::default()
    })
}

impl Timer<'_> {
    fn experiment<E: Experiment>(&self, settings: &E, tables: &[Arc<Table>], normals_each: usize) -> Result<Rates> {
        let (plan, job) = prepare(settings, tables, self.device)?;
        self.rates(settings.pace(&plan).block_len, normals_each as f64, |batch| {
            job.sample(self.device, batch).map(drop)
        })
    }
}
