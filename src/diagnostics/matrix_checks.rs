//! The checks of a device's linear algebra, and of what a GPU tallies and fits by itself.

use faer::Mat;

use super::direct::{results, scattered_points, tally};
use super::outcome::{Check, Outcome, worst};
use crate::backend::Device;
use crate::compute::draw::{self, Draw};
use crate::compute::features::transpose;
use crate::compute::network::model::FULL_RANGE;
use crate::compute::norm::{MAX_STEPS, Norms};
use crate::compute::pivoted;
use crate::compute::product::Product;
use crate::compute::stack::Stack;
use crate::compute::trials::Trials;
use crate::compute::width::tally::sums;
use crate::error::Result;
use crate::math::linalg::{eigen, gram, operator_norm, product};
use crate::report::or_nan;
use crate::results::{RidgeResult, SignalResult};
use crate::rng::counter::{Purpose, key};
use crate::rng::draws::Recipe;
use crate::rng::host;
use crate::{Activation, KernelKind, Layer, Model, Ridge, RunOptions, Signal, Stat, Width};

/// The CPU is what a GPU's whole experiments are compared with, so it has none of those checks.
pub fn all(on_gpu: bool) -> Vec<(String, Check)> {
    let mut checks: Vec<(String, Check)> = vec![
        ("matrix products".into(), Box::new(products)),
        ("operator norms".into(), Box::new(norms)),
        ("pivoted factors".into(), Box::new(factors)),
    ];
    if on_gpu {
        for stat in [Stat::Entry, Stat::Max, Stat::Frobenius, Stat::Operator, Stat::Output] {
            let name = format!("width against the CPU, {}", format!("{stat:?}").to_lowercase());
            checks.push((name, Box::new(move |device| width(device, stat))));
        }
        // So wide a pair shares each layer among a whole workgroup.
        for (name, points, widest) in
            [("two points", 2, 1100), ("two points, wide", 2, 70_000), ("many points", 9, 1100)]
        {
            checks.push((
                format!("deep networks against the CPU, {name}"),
                Box::new(move |device| deep(device, points, widest)),
            ));
        }
        checks.push(("signal against the CPU".into(), Box::new(signal)));
        for (name, test_samples) in [("exact risk", None), ("sampled rows", Some(101))] {
            checks
                .push((format!("ridge against the CPU, {name}"), Box::new(move |device| ridge(device, test_samples))));
        }
    }
    checks
}

/// Draws and a Gram matrix with ragged edges, against the CPU's draws multiplied in f64.
fn products(device: Device<'_>) -> Result<Outcome> {
    let (rows, columns, trials) = (70, 1101, [0, (1 << 32) + 5]);
    let draw = Draw::normal(key(3), Purpose::Weights, rows, columns);
    let places = || (0..2).flat_map(|nth| (0..rows).flat_map(move |i| (0..=i).map(move |j| (nth, i, j))));
    let drawn = draw.on_cpu(&trials);
    let found: Vec<f64> = if let Some(gpu) = device.gpu {
        let shader = draw::shader(&Recipe::NORMAL, gpu.tuning.int64);
        let (gram, submitted) = gpu.record(device.stop, |recorder| {
            let trials = Trials::listed(&trials).upload(recorder)?;
            let drawn = draw.record(recorder, &shader, &trials)?;
            Product::gram(&transpose(recorder, &drawn)?).record(recorder)?.fetch(recorder)
        })?;
        let readings = submitted.wait()?;
        places().map(|(nth, i, j)| gram.entry(&readings, nth, i, j)).collect()
    } else {
        let gram = drawn.gram();
        places().map(|(nth, i, j)| gram.item(nth)[(i, j)].into()).collect()
    };
    let row = |nth: usize, at: usize| drawn.item(nth).row(at).iter().map(|&value| f64::from(value));
    let exact = places().map(|(nth, i, j)| row(nth, i).zip(row(nth, j)).map(|(a, b)| a * b).sum::<f64>());
    worst(found.into_iter().zip(exact).map(|(found, exact)| (found - exact) / columns as f64), 1e-5, "relative error")
}

/// Random symmetric matrices, whose spectra have no gap at either end, against a dense solver.
fn norms(device: Device<'_>) -> Result<Outcome> {
    let mut errors = Vec::new();
    for size in [61, 267] {
        let entry = |i: usize, j: usize| host::uniform(0, Purpose::Weights, i.max(j) as u64, i.min(j)) as f32 - 0.5;
        let found = if let Some(gpu) = device.gpu {
            let (norms, submitted) = gpu.record(device.stop, |recorder| {
                let matrix = Stack::upload(recorder, [1, size, size], |_, i, j| entry(i, j))?;
                Norms::record(recorder, &matrix, MAX_STEPS)
            })?;
            norms.get(&submitted.wait()?, 0).unwrap_or(f64::NAN)
        } else {
            operator_norm(
                &(0..size * size).map(|at| entry(at / size, at % size).into()).collect::<Vec<_>>(),
                size,
                || device.check_stop(),
            )?
        };
        let (values, _) = eigen(Mat::from_fn(size, size, |i, j| entry(i, j).into()).as_ref())?;
        errors.push(found / values[size - 1].max(-values[0]) - 1.0);
    }
    worst(errors, 1e-5, "relative error")
}

/// RᵀR = C and WᵀCW = I, at sizes that fill the small workgroup and several warps of the large one.
fn factors(device: Device<'_>) -> Result<Outcome> {
    let mut errors = Vec::new();
    for size in [131, 403] {
        let tall = Mat::from_fn(size, 2 * size, |i, j| host::uniform(0, Purpose::Weights, i as u64, j) - 0.5);
        let covariance = gram(tall.as_ref()) * (6.0 / size as f64);
        let [root, undo] = if let Some(gpu) = device.gpu {
            let (fetched, submitted) = gpu.record(device.stop, |recorder| {
                let matrix = Stack::upload(recorder, [1, size, size], |_, i, j| covariance[(i, j)] as f32)?;
                let alarm = recorder.zeros(1)?;
                let factors = pivoted::record(recorder, &matrix, FULL_RANGE, &alarm, true)?;
                Ok([factors.root.fetch(recorder)?, factors.undo.expect("it was asked for").fetch(recorder)?])
            })?;
            let readings = submitted.wait()?;
            fetched.map(|matrix| Mat::from_fn(size, size, |i, j| matrix.entry(&readings, 0, i, j)))
        } else {
            let factors = pivoted::on_cpu(covariance.as_ref(), FULL_RANGE, pivoted::Resolution::F32, true)
                .expect("the variances are near 1");
            [factors.root, factors.undo.expect("it was asked for")]
        };
        let whitened = product(product(undo.as_ref(), covariance.as_ref()).as_ref(), undo.transpose());
        let missed = [gram(root.transpose()) - &covariance, whitened - Mat::<f64>::identity(size, size)];
        errors.extend(missed.map(|missed| missed.norm_l2() / size as f64));
    }
    worst(errors, 1e-5, "RMS error")
}

/// The relative differences in a width run's sums between this device and the CPU.
fn width_differences(width: &Width, device: Device<'_>, trials: u64) -> Result<Outcome> {
    let width = width.resolve(&RunOptions::default())?;
    let (ours, theirs) = (tally(&width, device, trials)?.1, tally(&width, Device { gpu: None, ..device }, trials)?.1);
    worst(sums(&ours).into_iter().zip(sums(&theirs)).map(|(ours, theirs)| ours / theirs - 1.0), 1e-4, "relative error")
}

/// The relative differences in some numbers between this device's results and the CPU's.
fn differences<T, const N: usize>(ours: &[T], theirs: &[T], numbers: impl Fn(&T) -> [Option<f64>; N]) -> Vec<f64> {
    let pairs = ours.iter().flat_map(&numbers).zip(theirs.iter().flat_map(&numbers));
    pairs.map(|(ours, theirs)| or_nan(ours) / or_nan(theirs) - 1.0).collect()
}

fn width(device: Device<'_>, stat: Stat) -> Result<Outcome> {
    let layer = Layer { inputs: Some(scattered_points(21, 30)?.into()), normalize: true, ..Layer::default() };
    let (activations, output_noise) = (vec![Activation::built_in("erf")], (stat == Stat::Output).then_some(0.5));
    let width = Width { activations, layer, stat, widths: vec![7, 1100], output_noise, ..Width::default() };
    width_differences(&width, device, 37)
}

/// The tangent kernel takes both the forward and the backward pass.
fn deep(device: Device<'_>, points: usize, widest: usize) -> Result<Outcome> {
    let inputs = Some(scattered_points(points, 30)?.into());
    let layer = Layer { inputs, normalize: true, sigma: Some(1.5), bias: 0.3, ..Layer::default() };
    let (activations, stat, kernel) = (vec![Activation::built_in("erf")], Stat::Frobenius, KernelKind::Ntk);
    let width =
        Width { activations, layer, stat, kernel, depths: vec![1, 3], widths: vec![30, widest], ..Width::default() };
    width_differences(&width, device, 5)
}

/// More tokens than a tile of a product, and a vocabulary of several segments.
fn signal(device: Device<'_>) -> Result<Outcome> {
    let config = r#"{"model_type": "qwen3", "hidden_size": 200, "intermediate_size": 90, "num_hidden_layers": 1, "head_dim": 18,
        "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 5000, "initializer_range": 0.05}"#;
    let signal = Signal { config_json: Some(config.into()), tokens: Some(70), ..Signal::default() };
    let signal = signal.resolve(&RunOptions::default())?;
    let (ours, theirs) = (results(&signal, device, 2)?, results(&signal, Device { gpu: None, ..device }, 2)?);
    let errors = differences(&ours[1..], &theirs[1..], |result: &SignalResult| {
        let counted = result.curve.first().map(|point| point.count as f64);
        [
            result.rms,
            result.cosine_gap,
            result.peak,
            result.kurtosis,
            result.entropy,
            result.gradient,
            result.loss,
            counted,
        ]
    });
    worst(errors, 1e-3, "relative error")
}

/// In primal and in dual form.
fn ridge(device: Device<'_>, test_samples: Option<usize>) -> Result<Outcome> {
    let models = vec![Model::Rfm, Model::NoisyPoly(4)];
    let ridge =
        Ridge { models, dim: vec![90], train: vec![101], features: vec![67, 170], test_samples, ..Ridge::default() };
    let ridge = ridge.resolve(&RunOptions::default())?;
    let (ours, theirs) = (results(&ridge, device, 2)?, results(&ridge, Device { gpu: None, ..device }, 2)?);
    let errors = differences(&ours, &theirs, |result: &RidgeResult| {
        [result.train_mean, result.train_mse_mean, result.test_mean]
    });
    // A fit that fell to the host would hide a broken shader.
    let redone = ours.iter().map(|result| result.trials_in_f64 as f64);
    worst(errors.into_iter().chain(redone), 1e-4, "relative error")
}
