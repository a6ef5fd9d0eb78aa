//! A GPU that runs to the end and gives wrong numbers, and sound ones that must not be taken for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::Experiment;
use super::inputs::Loaded;
use super::inspector::Inspector;
use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::Gpu;
use crate::diagnostics::direct::{prepare, scattered_points};
use crate::experiment::built_ins;
use crate::testing::{assert_close, first_number, gpu, has_gpu};
use crate::{
    Backend, Destination, Error, Kernel, KernelKind, Layer, Model, Precision, Report, Result, Ridge, RunOptions,
    Sampler, Signal, Stat, Tail, WeightLaw, Width,
};

const RELU: [&str; 2] = ["fn_relu(x: f32) -> f32 { return max(x, 0.0)", "fn_relu(x: f32) -> f32 { return max(x, 0.1)"];

/// Options whose GPU has a wrong ReLU from a batch on, or with none from when it is opened.
fn wrong_from(backend: Backend, first: Option<usize>) -> RunOptions {
    let (mut options, batch) =
        (RunOptions { backend, device: Some("0".into()), ..RunOptions::default() }, AtomicUsize::new(0));
    let hook = if first.is_some() { &mut options.hooks.before_batch } else { &mut options.hooks.on_opening };
    *hook = Some(Arc::new(move |gpu| {
        if batch.fetch_add(1, Ordering::Relaxed) >= first.unwrap_or(0) {
            gpu.tamper(RELU[0], RELU[1]);
        }
    }));
    options
}

fn on_cpu() -> RunOptions {
    RunOptions { backend: Backend::Cpu, ..RunOptions::default() }
}

fn on_points(count: usize) -> Layer {
    Layer { inputs: Some(scattered_points(count, 9).unwrap().into()), normalize: true, ..Layer::default() }
}

fn small_ridge() -> Ridge {
    Ridge { dim: vec![30], train: vec![40], features: vec![25], models: vec![Model::Rfm], ..Ridge::default() }
}

/// A run of a count, the count to ask for, the fields that hold it, and a number that a wrong ReLU moves.
type Case = (Box<dyn Fn(u64, &RunOptions) -> Result<Report>>, u64, [&'static str; 2]);

fn cases() -> Vec<Case> {
    let width = |width: Width| -> Case {
        let run = move |count, options: &RunOptions| {
            Width { trials: Some(count), widths: vec![300], ..width.clone() }.run(options)
        };
        (Box::new(run), 9000, ["trials", "mean"])
    };
    let tail = |count, options: &RunOptions| {
        Tail { activations: built_ins(&["relu"]), samples: Some(count), ..Tail::default() }.run(options)
    };
    let ridge = |count, options: &RunOptions| Ridge { trials: Some(count), ..small_ridge() }.run(options);
    vec![
        (Box::new(tail), 1_000_000, ["samples", "kernel_estimate"]),
        (Box::new(ridge), 20, ["trials", "test_mean"]),
        width(Width::default()),
        width(Width { stat: Stat::Operator, layer: on_points(3), ..Width::default() }),
        width(Width {
            depths: vec![2],
            layer: crate::Layer { sigmas: vec![1.0, 2.0], ..Default::default() },
            ..Width::default()
        }),
    ]
}

#[track_caller]
fn assert_right(report: &Report, expected: &Report, field: &str) {
    let [found, expected] = [report, expected].map(|report| first_number(report, field).unwrap());
    assert_close(found / expected, 1.0, 1e-4, (&report.command, field));
}

#[test]
fn auto_leaves_a_wrong_gpu_for_the_cpu_and_keeps_nothing_of_it() {
    if !has_gpu() {
        return;
    }
    let kernel =
        |_, options: &RunOptions| Kernel { width: Some(300), layer: on_points(5), ..Kernel::default() }.run(options);
    let search =
        |_, options: &RunOptions| Width { tolerance: Some(0.3), failure: Some(0.2), ..Width::default() }.run(options);
    let others: [Case; 2] =
        [(Box::new(kernel), 0, ["", "deviation_max"]), (Box::new(search), 0, ["", "required_width"])];
    for (run, count, [counted, field]) in cases().into_iter().chain(others) {
        let expected = run(count, &on_cpu()).unwrap();
        for first in [None, Some(usize::from(!counted.is_empty()))] {
            let report = run(count, &wrong_from(Backend::Auto, first)).unwrap();
            let warning = &report.warnings()[0];
            assert!(
                warning.to_string().contains("wrong answer") && warning.to_string().ends_with("went on with the CPU"),
                "{warning}"
            );
            assert!(report.completeness.iter().flat_map(|run| &run.devices).all(|device| device.kind == "cpu"));
            assert_right(&report, &expected, field);
        }
    }
}

#[test]
fn gpu_fails_and_stores_only_what_came_before_its_last_good_check() {
    if !has_gpu() {
        return;
    }
    for (run, count, [counted, field]) in cases() {
        for (first, checkpoint) in [(None, Duration::ZERO), (Some(1), Duration::ZERO), (Some(1), Duration::MAX)] {
            let folder = tempfile::tempdir().unwrap();
            let options = RunOptions {
                checkpoint,
                out: Destination::Folder(folder.path().into()),
                ..wrong_from(Backend::Gpu, first)
            };
            assert!(matches!(run(count, &options), Err(Error::Device(cause)) if cause.contains("wrong answer")));
            assert!(options.engine.idle_gpus().is_empty() && !folder.path().join("report.json").exists());
            let stored = crate::report(&folder, &Default::default(), &on_cpu()).unwrap();
            let kept = first_number(&stored, counted).unwrap() as u64;
            assert!(kept < count && (kept > 0 || first.is_none() || !checkpoint.is_zero()), "{kept} {counted}");
            if kept > 0 {
                assert_right(&stored, &run(kept, &on_cpu()).unwrap(), field);
            }
        }
    }
}

/// The first check and a later one, or `None` if the settings are refused.
fn inspect<E: Experiment>(resolved: Result<(E, E::View, Loaded)>, gpu: &Gpu) -> Option<Result<()>> {
    let ((settings, _, loaded), cpu, stop) = (resolved.ok()?, Cpu::new(Some(2)).unwrap(), AtomicBool::new(false));
    let device = Device { cpu: &cpu, gpu: Some(gpu), stop: &stop };
    let (_, job) = prepare(&settings, &loaded.tables, device).ok()?;
    Some(
        Inspector::admit(&crate::backend::batch::Erased(&job), device, gpu)
            .and_then(|inspector| inspector.submit(device, gpu)?()),
    )
}

#[test]
fn a_small_fault_in_any_stage_is_found() {
    let options = RunOptions::default();
    let deep = |layer: Layer| Width {
        depths: vec![3],
        kernel: KernelKind::Ntk,
        stat: Stat::Frobenius,
        layer,
        ..Width::default()
    };
    let of_width = |width: Width, gpu: &Gpu| inspect(width.resolve(&options), gpu);
    let of_signal = |gpu: &Gpu| inspect(Signal { depths: vec![2], ..Signal::default() }.resolve(&options), gpu);
    type Inspect<'a> = &'a dyn Fn(&Gpu) -> Option<Result<()>>;
    let of_train = |gpu: &Gpu| inspect(crate::Train::default().resolve(&options), gpu);
    let experts = Signal { network: Some("experts(count=4, top=2, dense)".into()), ..Signal::default() };
    let faults: [(Inspect<'_>, &str, &str); 15] = [
        (
            &|gpu| inspect(experts.resolve(&options), gpu),
            "select((other > own), (other >= own)",
            "select((other < own), (other <= own)",
        ),
        (&of_signal, "max(peak, abs(logit))", "max(peak, 1.1 * abs(logit))"),
        (&of_train, RELU[0], RELU[1]),
        (&of_train, "inverseSqrt(variance)", "inverseSqrt(1.1 * variance)"),
        (&of_train, "value += term;", "value += 1.05 * term;"),
        (&of_signal, RELU[0], RELU[1]),
        (&of_signal, "vec4u(row) <= own + params.after", "vec4u(row) <= own + params.after + 1u"),
        (&of_signal, "ln_total - weighted / total", "ln_total - 1.1 * weighted / total"),
        (&of_signal, "min((size - FLOOR_BITS) >> SHIFT,", "min(((size - FLOOR_BITS) >> SHIFT) + 2u,"),
        (&|gpu| inspect(Tail::default().resolve(&options), gpu), "(bits - FLOORS) >>", "(bits - FLOORS + 200000u) >>"),
        (
            &|gpu| inspect(Tail { down_to: Some(1e-30), ..Tail::default() }.resolve(&options), gpu),
            "vec3f(block.band_start,",
            "vec3f(1.01 * block.band_start,",
        ),
        (&|gpu| of_width(deep(Layer::default()), gpu), "f32 { return f32(x > 0.0); }", "f32 { return f32(x > 0.1); }"),
        (&|gpu| of_width(deep(on_points(5)), gpu), "inverseSqrt(variance)", "inverseSqrt(1.02 * variance)"),
        (&|gpu| of_width(Width { stat: Stat::Output, ..Width::default() }, gpu), RELU[0], RELU[1]),
        (
            &|gpu| inspect(small_ridge().resolve(&options), gpu),
            RELU[0],
            "fn_relu(x: f32) -> f32 { return 1.05 * max(x, 0.0)",
        ),
    ];
    for (inspect, right, wrong) in faults {
        let Some(gpu) = gpu() else { return };
        gpu.tamper(right, wrong);
        assert!(inspect(&gpu).unwrap().is_err_and(|error| error.to_string().contains("wrong answer")), "{wrong}");
    }
}

fn assert_no_false_alarm(names: &[&str], sigmas: &[f64], seeds: u64) {
    let (Some(gpu), options) = (gpu(), RunOptions::default()) else { return };
    let mut checked = 0;
    for (name, &sigma, seed) in names
        .iter()
        .flat_map(|name| sigmas.iter().flat_map(move |sigma| (0..seeds).map(move |seed| (name, sigma, seed))))
    {
        let (activations, sigma) = (built_ins(&[name]), Some(sigma));
        let (pair, many) = (Layer { sigma, ..Layer::default() }, Layer { sigma, ..on_points(20) });
        let rounded = Layer {
            weights: WeightLaw::Laplace,
            precision: Precision::Bf16,
            sampler: Some(Sampler::Weights),
            dim: Some(3),
            ..pair.clone()
        };
        let tail = |layer: &Layer, down_to| {
            let tail =
                Tail { activations: activations.clone(), layer: layer.clone(), down_to, seed, ..Tail::default() };
            inspect(tail.resolve(&options), &gpu)
        };
        let width = |layer: &Layer, stat, depth, kernel| {
            let (activations, layer) = (activations.clone(), layer.clone());
            inspect(
                Width { activations, layer, stat, depths: vec![depth], kernel, seed, ..Width::default() }
                    .resolve(&options),
                &gpu,
            )
        };
        let ridge = |test_samples, intercept| {
            let (activations, models) = (activations.clone(), vec![Model::Rfm, Model::NoisyLinear]);
            inspect(
                Ridge { activations, models, test_samples, intercept, seed, ..small_ridge() }.resolve(&options),
                &gpu,
            )
        };
        let outcomes = [
            tail(&pair, None),
            tail(&pair, Some(1e-100)),
            tail(&rounded, None),
            width(&pair, Stat::Entry, 1, KernelKind::Nngp),
            width(&rounded, Stat::Max, 1, KernelKind::Nngp),
            width(&many, Stat::Operator, 1, KernelKind::Nngp),
            width(&pair, Stat::Entry, 2, KernelKind::Ntk),
            width(&many, Stat::Output, 2, KernelKind::Nngp),
            width(&many, Stat::Frobenius, 2, KernelKind::Ntk),
            inspect(
                Signal {
                    activations: activations.clone(),
                    sigmas: sigma.into_iter().collect(),
                    depths: vec![2],
                    seed,
                    ..Signal::default()
                }
                .resolve(&options),
                &gpu,
            ),
            (sigma == Some(1.0)).then(|| ridge(None, false)).flatten(),
            (sigma == Some(1.0)).then(|| ridge(Some(9), true)).flatten(),
        ];
        for (at, outcome) in outcomes.into_iter().enumerate().filter_map(|(at, outcome)| Some((at, outcome?))) {
            assert!(outcome.is_ok(), "{name} {sigma:?} {seed} {at}: {outcome:?}");
            checked += 1;
        }
    }
    assert!(checked >= 5 * names.len() * sigmas.len());
}

#[test]
fn a_sound_gpu_passes_on_a_jump_and_on_nearly_constant_features() {
    assert_no_false_alarm(&["step(x-0.5)", "tanh(x)+30"], &[1.0], 1);
}

#[test]
#[ignore = "takes minutes"]
fn sweep_a_sound_gpu_passes_on_any_activation_at_any_scale() {
    let usual = ["relu", "tanh", "gelu", "sigmoid", "softplus", "x", "x^2", "x^5", "x^16", "sin", "exp(x)", "hardtanh"];
    let awkward = ["sign", "step(x-3)", "relu(x-4)", "1-cos(x)", "x+0.01*tanh(x)", "sin(20*x)", "1e-9*abs(x)", "x^0"];
    assert_no_false_alarm(&[&usual[..], &awkward].concat(), &[1e-3, 1.0, 30.0], 1);
}
