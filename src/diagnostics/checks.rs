//! The checks of one device. Each gives its worst error, beside the limit that it must keep.

use std::f64::consts::{LN_10, PI};

use super::matrix_checks;
use crate::backend::Device;
use crate::backend::batch::Batch;
use crate::compute::probe;
use crate::error::Result;
use crate::experiment::tail::Settings as TailSettings;
use crate::math::{geomspace, largest, linspace};
use crate::model::activation::Activation;
use crate::report::Record;
use crate::rng::counter::{Purpose, key};
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::rng::host;
use crate::rng::philox::philox;
use crate::run::Experiment;
use crate::stats::Tally;
use crate::stats::histogram::at_or_above;
use crate::{Layer, RunOptions, Sampler, Stat, Table, Tail, Width};

/// Standard errors. With a few thousand points in all, a sound device fails about once in 1e4 runs.
const Z_LIMIT: f64 = 5.5;

pub struct Outcome {
    pub error: f64,
    pub limit: f64,
    pub measure: &'static str,
}

pub type Check = Box<dyn Fn(Device<'_>) -> Result<Outcome> + Sync>;

pub fn all(on_gpu: bool) -> Vec<(String, Check)> {
    let mut checks: Vec<(String, Check)> = vec![
        ("generator's known answers".into(), Box::new(known_answers)),
        ("normals from given words".into(), Box::new(normals)),
        ("rounding to f16 and bf16".into(), Box::new(rounding)),
    ];
    let functions =
        ["relu", "leaky_relu", "abs", "erf", "tanh", "sigmoid", "softplus", "gelu", "silu", "sin", "x^3", "x^12"];
    for name in functions.into_iter().chain(["exp(-abs(x))", "log(1+abs(x))", "sqrt(abs(x))", "abs(x)^1.5"]) {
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
    for (name, stat) in [("one entry", Stat::Entry), ("whole matrices", Stat::Frobenius)] {
        checks.push((format!("width against its exact RMS, {name}"), Box::new(move |device| width(device, stat))));
    }
    checks.push(("counts of a run cut into pieces".into(), Box::new(pieces)));
    checks.extend(matrix_checks::all(on_gpu));
    checks
}

/// The largest error, where NaN counts as infinite.
pub fn worst(errors: impl IntoIterator<Item = f64>, limit: f64, measure: &'static str) -> Result<Outcome> {
    Ok(Outcome {
        error: largest(errors.into_iter().map(|error| if error.is_nan() { f64::INFINITY } else { error.abs() }))
            .max(0.0),
        limit,
        measure,
    })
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

/// An experiment's plan and job, with no inputs and no folder.
pub fn prepare<E: Experiment>(
    settings: &E,
    tables: &[std::sync::Arc<Table>],
    device: Device<'_>,
) -> Result<(E::Plan, E::Job)> {
    let plan = settings.plan(tables, device, &RunOptions::default())?;
    settings.job(&plan, tables, &Default::default()).map(|job| (plan, job))
}

/// Points that are all somewhat alike, as images are.
pub fn scattered_points(rows: usize, columns: usize) -> Result<Table> {
    Table::from_values(
        (0..rows * columns).map(|at| host::uniform(0, Purpose::TrainInputs, 0, at) - 0.2).collect(),
        columns,
    )
}

fn tail(sampler: Sampler, dim: usize) -> Tail {
    let activations = ["x^2", "x^5", "relu", "erf", "tanh"].map(Activation::built_in).into();
    Tail { activations, layer: Layer { sampler: Some(sampler), dim: Some(dim), ..Layer::default() }, ..Tail::default() }
}

/// The device against the CPU, on a range that starts inside a block and crosses 2³³.
fn twins(device: Device<'_>, sampler: Sampler, dim: usize, samples: u64) -> Result<Outcome> {
    let settings = tail(sampler, dim).resolve(&RunOptions::default())?.0;
    let (plan, job) = prepare(&settings, &[], device)?;
    let first = (1 << 33) - samples / 2 - 1;
    let batch = Batch::covering(first..first + samples, settings.pace(&plan).block_len);
    let (ours, theirs) = (
        TailSettings::sample(&job, device, &batch)?,
        TailSettings::sample(&job, Device { gpu: None, ..device }, &batch)?,
    );
    let errors = ours[0].iter().zip(&theirs[0]).flat_map(|(ours, theirs)| {
        let moved =
            at_or_above(&ours.counts).into_iter().zip(at_or_above(&theirs.counts)).map(|(a, b)| a.abs_diff(b) as f64);
        moved.chain([if ours.moments.count == samples { 0.0 } else { f64::INFINITY }])
    });
    worst(errors, 2.0 + 1e-5 * samples as f64, "samples across an edge")
}

/// Whole blocks and parts of them take different loops, which must round alike.
fn pieces(device: Device<'_>) -> Result<Outcome> {
    let settings = tail(Sampler::Projected, 100).resolve(&RunOptions::default())?.0;
    let (plan, job) = prepare(&settings, &[], device)?;
    let block_len = settings.pace(&plan).block_len;
    let sample = |range| TailSettings::sample(&job, device, &Batch::covering(range, block_len));
    let (whole, mut cut) = (sample(0..32 * block_len)?, Vec::new());
    for start in (0..32 * block_len).step_by(block_len as usize / 2) {
        cut.merge(&sample(start..start + block_len / 2)?);
    }
    let bins = whole[0].iter().zip(&cut[0]).flat_map(|(whole, cut)| whole.counts.iter().zip(&cut.counts));
    worst(bins.map(|(whole, cut)| whole.abs_diff(*cut) as f64), 0.0, "samples in another bin")
}

pub fn results<E: Experiment>(
    settings: &E,
    view: &E::View,
    tables: &[std::sync::Arc<Table>],
    device: Device<'_>,
    count: u64,
) -> Result<Vec<serde_json::Value>> {
    let (plan, job) = prepare(settings, tables, device)?;
    let pace = settings.pace(&plan);
    let tally = E::sample(&job, device, &Batch::covering(0..count * pace.units_each, pace.block_len))?;
    Ok(settings.findings(&plan, &tally, view)?.results)
}

fn curves(device: Device<'_>, sampler: Sampler, samples: u64) -> Result<Outcome> {
    let (settings, view, _) = tail(sampler, 30).resolve(&RunOptions::default())?;
    let mut scores = Vec::new();
    for result in results(&settings, &view, &[], device, samples)?.iter().map(Record) {
        scores.push((result.plotted("kernel_estimate") - result.plotted("kernel_exact")) / result.plotted("kernel_se"));
        for point in result.records("curve") {
            let expected = samples as f64 * (LN_10 * point.plotted("log10_p_exact")).exp();
            scores.extend(
                (expected > 200.0 || expected.is_nan()).then(|| (point.plotted("count") - expected) / expected.sqrt()),
            );
        }
    }
    worst(scores, Z_LIMIT, "standard errors")
}

fn width(device: Device<'_>, stat: Stat) -> Result<Outcome> {
    let (settings, view, _) =
        Width { stat, widths: vec![5, 600], ..Width::default() }.resolve(&RunOptions::default())?;
    let results = results(&settings, &view, &[], device, if stat == Stat::Entry { 20_000 } else { 1000 })?;
    let scores = results
        .iter()
        .map(Record)
        .map(|result| (result.plotted("rms") - result.plotted("rms_exact")) / result.plotted("rms_se"));
    worst(scores, Z_LIMIT, "standard errors")
}
