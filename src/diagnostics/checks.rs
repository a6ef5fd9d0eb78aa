//! The checks of one device. Each gives its worst error, beside the limit that it must keep.

use std::f64::consts::{LN_10, PI};

use super::counts::{pieces, tail, twins};
use super::direct::results;
use super::matrix_checks;
use super::outcome::{Check, Outcome, worst};
use crate::backend::Device;
use crate::compute::probe;
use crate::error::Result;
use crate::math::{geomspace, linspace};
use crate::model::Activation;
use crate::report::or_nan;
use crate::results::{CurvePoint, TailResult, WidthResult};
use crate::rng::counter::key;
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::rng::philox::philox;
use crate::stats::interval::Z_95;
use crate::{RunOptions, Sampler, Stat, Tail, Width};

/// Standard errors. With a few thousand points in all, a sound device fails about once in 1e4 runs.
const Z_LIMIT: f64 = 5.5;

pub fn all(on_gpu: bool) -> Vec<(String, Check)> {
    let mut checks: Vec<(String, Check)> = vec![
        ("generator's known answers".into(), Box::new(known_answers)),
        ("normals from given words".into(), Box::new(normals)),
        ("rounding to f16 and bf16".into(), Box::new(rounding)),
    ];
    let functions =
        ["relu", "leaky_relu", "abs", "erf", "tanh", "sigmoid", "softplus", "gelu", "silu", "sin", "x^3", "x^12"];
    let further = ["mish", "elu", "selu", "hardtanh", "relu6", "atan", "sign", "step"];
    for name in
        functions.into_iter().chain(further).chain(["exp(-abs(x))", "log(1+abs(x))", "sqrt(abs(x))", "abs(x)^1.5"])
    {
        checks.push((format!("function {name}"), Box::new(move |device| function(device, name))));
    }
    for (name, sampler, dim, samples) in [
        ("projected", Sampler::Projected, 100, 3_000_001),
        ("weights", Sampler::Weights, 30, 400_001),
        ("weights, D = 300000", Sampler::Weights, 300_000, 201),
    ] {
        checks.push((
            format!("sample counts and twins, {name}"),
            Box::new(move |device| twins(device, sampler, dim, samples)),
        ));
    }
    for (name, sampler, samples) in
        [("projected", Sampler::Projected, 10_000_000), ("weights", Sampler::Weights, 1_000_000)]
    {
        checks.push((
            format!("curves against the exact law, {name}"),
            Box::new(move |device| curves(device, sampler, samples)),
        ));
    }
    checks.push(("curves against the exact law, stratified".into(), Box::new(stratified)));
    for (name, stat) in [("one entry", Stat::Entry), ("whole matrices", Stat::Frobenius)] {
        checks.push((format!("width against its exact RMS, {name}"), Box::new(move |device| width(device, stat))));
    }
    checks.push(("counts of a run cut into pieces".into(), Box::new(pieces)));
    checks.extend(matrix_checks::all(on_gpu));
    checks
}

fn known_answers(device: Device<'_>) -> Result<Outcome> {
    probe::check_generator(device.gpu).and_then(|()| worst([], 0.0, "wrong words"))
}

fn random_words(count: u32) -> impl Iterator<Item = [[u32; 4]; 2]> {
    (0..count).map(|index| [0, 1].map(|half| philox([index, half, 0, 0], key(1))))
}

/// Against Box–Muller in f64. The all-zero words must give a radius of 9.49.
fn normals(device: Device<'_>) -> Result<Outcome> {
    let extremes = [0, 1, 65_535, 65_536, 1 << 31, u32::MAX]
        .into_iter()
        .flat_map(|word| [0, u32::MAX].map(|extra| [[word; 4], [extra; 4]]));
    let arguments: Vec<_> = extremes.chain(random_words(4000)).collect();
    let values = probe::convert(device.gpu, &Recipe::NORMAL, &arguments)?;
    let errors = arguments.iter().zip(values).flat_map(|([words, extra], values)| {
        [0, 2].map(|at| {
            let fine = if words[at] < 1 << 16 {
                f64::from(words[at]) + (f64::from(extra[at]) + 0.5) / 2f64.powi(32)
            } else {
                f64::from(words[at] | 1)
            };
            let radius = (-2.0 * (fine / 2f64.powi(32)).ln()).sqrt();
            let (signed, angle) = (
                radius * if words[at + 1] >> 31 == 1 { -1.0 } else { 1.0 },
                f64::from((words[at + 1] << 1) as i32) * PI / 2f64.powi(32),
            );
            // An f32 uniform next to 1 leaves the radius uncertain by 1e-7 / radius.
            (f64::from(values[at]) - signed * angle.cos()).hypot(f64::from(values[at + 1]) - signed * angle.sin())
                / (radius + radius.recip())
        })
    });
    worst(errors, 1e-6, "error over R + 1/R")
}

/// Against the `half` crate, on normal and on subnormal f16.
fn rounding(device: Device<'_>) -> Result<Outcome> {
    let arguments: Vec<_> = random_words(20_000).collect();
    let plain = Recipe { law: WeightLaw::Uniform, ..Recipe::NORMAL };
    let (unrounded, mut wrong) = (probe::convert(device.gpu, &plain, &arguments)?.concat(), 0.0);
    for (precision, scale) in [(Precision::F16, 1.0), (Precision::F16, 1.0 / 8192.0), (Precision::Bf16, 1.0)] {
        let round = |x: f32| {
            if precision == Precision::F16 { half::f16::from_f32(x).to_f32() } else { half::bf16::from_f32(x).to_f32() }
        };
        let values = probe::convert(device.gpu, &Recipe { precision, scale, ..plain }, &arguments)?.concat();
        wrong += values.iter().zip(&unrounded).filter(|&(&value, &x)| value != round(x * scale)).count() as f64;
    }
    worst([wrong], 0.0, "wrong values")
}

/// Over [−1000, 1000] against f64. Values below 1e-31 count as that, and the sine's error is
/// absolute and in proportion to its argument.
fn function(device: Device<'_>, name: &str) -> Result<Outcome> {
    let sizes = linspace(0.0, 20.0, 4001).chain(geomspace(1e-6, 1000.0, 2000)).chain([1.5, 6.0, 13.24, 50.0, 100.0]);
    let (phi, points) =
        (Activation::built_in(name), sizes.flat_map(|size| [size as f32, -size as f32]).collect::<Vec<_>>());
    let errors = points.iter().zip(probe::evaluate(device.gpu, phi.expr(), &points)?).map(|(&x, value)| {
        let (x, exact) = (f64::from(x), phi.eval(x.into()));
        let floor = match name {
            "sin" => 0.01 * (1.0 + x.abs()),
            "log(1+abs(x))" => 0.01,
            _ => 1e-31,
        };
        (f64::from(value) - exact) / exact.abs().max(floor)
    });
    worst(errors, 2e-5, "relative error")
}

fn curves(device: Device<'_>, sampler: Sampler, samples: u64) -> Result<Outcome> {
    let mut scores = Vec::new();
    for result in results::<_, TailResult>(&tail(sampler, 30).resolve(&RunOptions::default())?, device, samples)? {
        scores.push(or_nan(result.kernel_shift) / or_nan(result.kernel_se));
        for point in result.curve {
            let expected = samples as f64 * (LN_10 * or_nan(point.log10_p_exact)).exp();
            scores.extend(
                (expected > 200.0 || expected.is_nan()).then(|| (point.count as f64 - expected) / expected.sqrt()),
            );
        }
    }
    worst(scores, Z_LIMIT, "standard errors")
}

/// Down to 1e-100, which takes over a hundred strata.
fn stratified(device: Device<'_>) -> Result<Outcome> {
    let tail = Tail {
        activations: ["x^3", "relu"].map(Activation::built_in).into(),
        down_to: Some(1e-100),
        ..Tail::default()
    };
    let results: Vec<TailResult> = results(&tail.resolve(&RunOptions::default())?, device, 5_000_000)?;
    let score = |point: &CurvePoint| {
        let se = (or_nan(point.log10_p_high) - or_nan(point.log10_p_low)) / (2.0 * Z_95);
        (or_nan(point.log10_p) - or_nan(point.log10_p_exact)) / se
    };
    let reaches_the_end = |result: &TailResult| result.curve.last().is_some_and(|last| last.log10_p < Some(-99.0));
    let ends = results.iter().map(|result| if reaches_the_end(result) { 0.0 } else { f64::INFINITY });
    worst(results.iter().flat_map(|result| &result.curve).map(score).chain(ends), Z_LIMIT, "standard errors")
}

fn width(device: Device<'_>, stat: Stat) -> Result<Outcome> {
    let width = Width { stat, widths: vec![5, 600], ..Width::default() }.resolve(&RunOptions::default())?;
    let results: Vec<WidthResult> = results(&width, device, if stat == Stat::Entry { 20_000 } else { 1000 })?;
    let scores = results.iter().map(|result| (or_nan(result.rms) - or_nan(result.rms_exact)) / or_nan(result.rms_se));
    worst(scores, Z_LIMIT, "standard errors")
}
