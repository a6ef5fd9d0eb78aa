mod matrices;
mod shaders;
mod spills;
mod tallies;

use std::sync::atomic::AtomicBool;

use super::probe;
use super::summand::{Centring, Mixing, Summand};
use super::tail::{self, MAX_BINS, PairSource, TailJob, TailTally};
use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, Tuning};
use crate::diagnostics::checks;
use crate::model::Activation;
use crate::model::scaling::Scaling;
use crate::rng::counter::key;
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::rng::words::Band;
use crate::stats::Tally;
use crate::stats::histogram::{Bins, at_or_above};
use crate::testing::{assert_close, gpu, stream_normals};

const MIXING: Mixing = Mixing { rho: 0.6, residual: 0.8 };
const SEED: u64 = 0x1234_5678_9abc_def0;
const LAWS: [WeightLaw; 4] = [WeightLaw::Gaussian, WeightLaw::Rademacher, WeightLaw::Uniform, WeightLaw::Laplace];

fn summand(name: &str) -> Summand {
    let scalings = [Scaling { gain: 1.0, scale: 1.0, unit: 1.0 }; 2];
    Summand { expr: Activation::built_in(name).expr().clone(), centring: Centring { scalings, centre: 0.25 } }
}

fn job(source: PairSource, name: &str) -> TailJob {
    let bins = vec![Bins::from_floor(0.3, 100.0, MAX_BINS)];
    TailJob {
        key: key(SEED),
        source,
        summands: vec![summand(name)],
        bins,
        bin_count: MAX_BINS,
        bands: vec![Band::WHOLE],
        squares: true,
        cache: Default::default(),
        steps: Default::default(),
    }
}

fn weights(dim: usize, recipe: Recipe) -> PairSource {
    let input = |phase: f32| (0..dim).map(|at| (at as f32 + phase).sin() * (2.0 / dim as f32).sqrt()).collect();
    PairSource::Weights { inputs: [input(0.0), input(1.0)], recipe }
}

fn run(job: &TailJob, gpu: Option<&Gpu>, threads: usize, batch: &Batch) -> TailTally {
    let (cpu, stop) = (Cpu::new(Some(threads)).unwrap(), AtomicBool::new(false));
    job.submit(Device { cpu: &cpu, gpu, stop: &stop }, batch).unwrap()().unwrap()
}

#[test]
fn every_self_check_passes_on_the_cpu_and_on_both_of_each_gpu_fast_path() {
    let (cpu, stop) = (Cpu::new(None).unwrap(), AtomicBool::new(false));
    let check_all = |gpu: Option<&Gpu>| {
        for (name, check) in checks::all(gpu.is_some()) {
            let outcome = check(Device { cpu: &cpu, gpu, stop: &stop }).unwrap();
            assert!(outcome.error <= outcome.limit, "{name}: {} on {:?}", outcome.error, gpu.map(|gpu| gpu.tuning));
        }
    };
    check_all(None);
    let Some(mut gpu) = gpu() else { return };
    (gpu.tuning.spare_atomics, gpu.built_ins) = (true, true.into());
    check_all(Some(&gpu));
    (gpu.tuning.int64, gpu.tuning.spare_atomics, gpu.built_ins) = (false, false, false.into());
    check_all(Some(&gpu));
}

/// A job that sums squares scores each activation alone. The counts must be the very same.
#[test]
fn low_powers_counted_together_have_the_counts_that_each_has_alone() {
    let (cpu, stop) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false));
    let (host, mut together) = (Device { cpu: &cpu, gpu: None, stop: &stop }, 0);
    let choices: [&[&str]; 4] = [&["x^2", "x^3", "x^4", "x^5"], &["x^3"], &["x^5", "relu", "x^2", "x^5"], &["x^4"]];
    for (names, rho) in choices.into_iter().flat_map(|names| [-1.0, -0.6, 0.0, 0.5, 0.95, 1.0].map(|rho| (names, rho)))
    {
        let mut tail = crate::Tail { activations: crate::experiment::built_ins(names), ..Default::default() };
        tail.layer.rho = Some(rho);
        let settings = tail.resolve(&Default::default()).unwrap().0;
        let [shared, alone] = [false, true]
            .map(|squares| TailJob { squares, ..crate::diagnostics::direct::prepare(&settings, &[], host).unwrap().1 });
        let batch = Batch::covering(1001..1_000_003, 1 << 15);
        for (ours, theirs) in
            shared.sample(host, &batch).unwrap()[0].iter().zip(&alone.sample(host, &batch).unwrap()[0])
        {
            assert_eq!(
                (&ours.counts, ours.moments.count),
                (&theirs.counts, theirs.moments.count),
                "{names:?} at {rho}"
            );
            assert_close(ours.moments.sum / 1e6, theirs.moments.sum / 1e6, 1e-6, (names, rho));
        }
        together += usize::from(shared.steps.get().unwrap().is_some());
    }
    assert!(together >= 20, "{together}");
}

#[test]
fn built_in_functions_serve_only_plain_runs_on_a_device_that_passed() {
    let Some(mut gpu) = gpu() else { return };
    let plain = || job(PairSource::Projected(MIXING), "x^2");
    for passed in [false, true] {
        gpu.built_ins = passed.into();
        let jobs = [
            (plain(), passed),
            (job(weights(8, Recipe::NORMAL), "x^2"), passed),
            (TailJob { bands: vec![Band::new(0.0, 2.0), Band::new(2.0, f64::INFINITY)], ..plain() }, false),
            (job(weights(8, Recipe { precision: Precision::F16, ..Recipe::NORMAL }), "x^2"), false),
        ];
        for (job, expected) in jobs {
            let tally = run(&job, Some(&gpu), 1, &Batch::covering(0..100, 128));
            assert_eq!(tally[0][0].built_in, if expected { 100 } else { 0 });
        }
    }
}

#[test]
fn extreme_words_give_finite_draws_that_reach_nine_sigma() {
    let gpu = gpu();
    let arguments = [[[0; 4]; 2], [[u32::MAX; 4]; 2], [[0, 1 << 31, 0, 1 << 30], [0; 4]]];
    for gpu in [None, gpu.as_ref()] {
        let normals = probe::convert(gpu, &Recipe::NORMAL, &arguments).unwrap();
        assert!(normals[0][0] > 9.4 && normals[2][0] < -9.4 && normals[2][3].abs() > 9.4, "{normals:?}");
        for law in LAWS {
            assert!(
                probe::convert(gpu, &Recipe { law, ..Recipe::NORMAL }, &arguments)
                    .unwrap()
                    .concat()
                    .iter()
                    .all(|value| value.abs() < 32.0)
            );
        }
    }
}

#[test]
fn both_backends_count_what_plain_f64_code_counts_across_the_counter_boundary() {
    let gpu = gpu();
    let cases = [
        (PairSource::Projected(MIXING), 1 << 33, 300_001, 2),
        (weights(8, Recipe::NORMAL), 1 << 32, 50_001, 8),
        (weights(5000, Recipe::NORMAL), 1 << 32, 701, 5000),
    ];
    for (source, boundary, samples, dim) in cases {
        let pre = |index: u64| match &source {
            PairSource::Projected(_) => {
                let [x, free] = stream_normals(SEED, [(index / 2) as u32, (index >> 33) as u32, 0, 0]).as_chunks().0
                    [index as usize % 2];
                [x, 0.6 * x + 0.8 * free]
            }
            PairSource::Weights { inputs, .. } => {
                let drawn: Vec<f64> = (0..dim as u32 / 4)
                    .flat_map(|quad| stream_normals(SEED, [index as u32, (index >> 32) as u32, 1 << 26, quad]))
                    .collect();
                inputs.each_ref().map(|input| input.iter().zip(&drawn).map(|(&x, w)| f64::from(x) * w).sum())
            }
        };
        let range = boundary - 333..boundary - 333 + samples;
        let centred: Vec<f64> = range.clone().map(pre).map(|[x, y]| (x * y).powi(2) - 0.25).collect();
        let job = job(source.clone(), "x^2");
        for gpu in [None, gpu.as_ref()] {
            let cell = &run(&job, gpu, 2, &Batch::covering(range.clone(), tail::block_len(dim)))[0][0];
            assert_eq!(cell.moments.count, samples);
            assert_close(cell.moments.sum / centred.iter().sum::<f64>(), 1.0, 1e-5, dim);
            assert_close(cell.moments.squares / centred.iter().map(|value| value * value).sum::<f64>(), 1.0, 1e-5, dim);
            for (bin, count) in at_or_above(&cell.counts).into_iter().enumerate().step_by(7) {
                let beyond = |stretch: f64| {
                    centred.iter().filter(|value| value.abs() >= stretch * job.bins[0].edge(bin)).count() as u64
                };
                assert!((beyond(1.0 + 2e-5)..=beyond(1.0 - 2e-5)).contains(&count), "dimension {dim}, bin {bin}");
            }
        }
    }
}

#[test]
fn counts_do_not_depend_on_threads_dispatches_or_tuning() {
    let mut gpu = gpu();
    // Short blocks, so that there are enough for workgroups to take several each.
    let (job, all) = (job(weights(4, Recipe::NORMAL), "tanh"), Batch::covering(0..70_000 * 16, 16));
    let in_pieces = |gpu: Option<&Gpu>| {
        let mut tally = TailTally::new();
        [0, 1, 77_777, 500_000, all.within.end]
            .windows(2)
            .for_each(|ends| tally.merge(&run(&job, gpu, 3, &Batch::covering(ends[0]..ends[1], 1 << 15))));
        tally.swap_remove(0).swap_remove(0).counts
    };
    assert_eq!(in_pieces(None), run(&job, None, 1, &all)[0][0].counts);
    let Some(gpu) = &mut gpu else { return };
    let expected = in_pieces(Some(gpu));
    gpu.tuning = Tuning { workgroup: 64, blocks_per_group: 32, int64: false, spare_atomics: !gpu.tuning.spare_atomics };
    assert_eq!(expected, run(&job, Some(gpu), 1, &all)[0][0].counts);
}

/// Every sample lands in the last bin.
fn one_bin() -> TailJob {
    TailJob { bins: vec![Bins { floor: 1, shift: 0 }], ..job(PairSource::Projected(MIXING), "x^0") }
}

/// In one batch, on one thread, so that a single count has to hold them all.
fn assert_counts_past_two_to_the_32(gpu: Option<&Gpu>) {
    let samples = (1 << 32) + 12_345;
    let tally = run(&one_bin(), gpu, 1, &Batch::covering(0..samples, 1 << 15));
    let stored: TailTally = serde_json::from_str(&serde_json::to_string(&tally).unwrap()).unwrap();
    assert_eq!((stored[0][0].counts[MAX_BINS - 1], stored[0][0].moments.count), (samples, samples));
}

#[test]
fn the_cpu_counts_past_two_to_the_32() {
    assert_counts_past_two_to_the_32(None);
}

#[test]
#[ignore = "minutes on a software adapter"]
fn a_gpu_counts_past_two_to_the_32() {
    gpu().iter().for_each(|gpu| assert_counts_past_two_to_the_32(Some(gpu)));
}

#[test]
fn a_gpu_batch_too_long_for_its_counts_is_read_back_in_parts() {
    let Some(gpu) = gpu() else { return };
    let (cpu, stop, job, batch) =
        (Cpu::new(Some(1)).unwrap(), AtomicBool::new(false), one_bin(), Batch::covering(5..100_000, 1 << 10));
    let in_parts = |most: u64| {
        let mut tally = TailTally::new();
        let usage =
            gpu.metered(&cpu, || tail::gpu::submit(&job, &gpu, &stop, &batch, most)?().map(|found| tally = found));
        assert_eq!(tally[0][0].counts[MAX_BINS - 1], 99_995);
        usage.unwrap().bytes_read
    };
    // 98 blocks, of which 16 fit in a part: seven sets of counts, where one would do.
    in_parts(tail::gpu::MAX_SAMPLES);
    let further = in_parts(1 << 14) - in_parts(tail::gpu::MAX_SAMPLES);
    assert_eq!(further / (16 * MAX_BINS as u64), 6);
}
