//! Fits on a GPU against the same fits done wholly in f64.

use std::sync::atomic::AtomicBool;

use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, Usage};
use crate::compute::ridge::tally::{ModelTally, Outcome};
use crate::diagnostics::direct::{prepare, scattered_points};
use crate::experiment::built_ins;
use crate::results::RidgeResult;
use crate::testing::{assert_close, gpu, sampled};
use crate::{Model, Ridge, RunOptions, Table};

fn small(names: &[&str], models: &[Model]) -> Ridge {
    let (dim, train, features) = (vec![30], vec![45], vec![21, 45, 71]);
    Ridge { activations: built_ins(names), models: models.into(), dim, train, features, ..Ridge::default() }
}

/// Checks each row of each dataset, and gives the GPU's cells and what they cost.
#[track_caller]
fn check_against_f64(ridge: &Ridge, gpu: &Gpu, trials: u64) -> (Vec<ModelTally>, Usage) {
    let (cpu, stop) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false));
    let device = Device { cpu: &cpu, gpu: Some(gpu), stop: &stop };
    let (settings, _, loaded) = ridge.resolve(&RunOptions::default()).unwrap();
    let (sampler, mut tally) = (prepare(&settings, &loaded.tables, device).unwrap().1, Vec::new());
    let job = &sampler.job;
    let batch = Batch::covering(0..trials * job.sweep.datasets.len() as u64, 1);
    let usage = gpu.metered(&cpu, || sampler.sample(device, &batch).map(|found| tally = found)).unwrap();
    for (dataset, cells) in tally.iter().enumerate() {
        let mut expected = Vec::new();
        for trial in 0..trials {
            let (draws, mut outcomes) =
                (job.draw(device, &job.sweep.datasets[dataset], trial).unwrap(), vec![Outcome::default(); cells.len()]);
            job.fit_the_rest(device, &job.schedule(dataset), &draws, true, &mut outcomes).unwrap();
            job.finish_baselines(device, dataset, trial, job.open_baselines(), &mut outcomes).unwrap();
            (job.host_work)(job, device, (dataset, trial), Some(&draws), &mut outcomes).unwrap();
            let inexact = draws.population.is_some_and(|population| !population.converges);
            job.add_trial(&mut expected, &outcomes, &draws.alignment, inexact);
        }
        for ((ours, theirs), place) in cells.iter().zip(&expected).zip(job.sweep.places()) {
            assert_eq!((ours.test.count, ours.inexact), (trials, theirs.inexact));
            let sums = |cell: &ModelTally| {
                [cell.train, cell.train_mse, cell.test, cell.eta, cell.correlation, cell.accuracy, cell.constant.test]
                    .map(|moments| moments.sum)
            };
            // A linear teacher leaves plain ridge only the rounding of its inputs.
            let [linear, constant] = [theirs.linear.test.sum, theirs.constant.test.sum];
            assert_close(ours.linear.test.sum, linear, 1e-4 * linear + 1e-10 * constant, (dataset, place));
            for (ours, theirs) in sums(ours).into_iter().zip(sums(theirs)) {
                assert_close(ours, theirs, 1e-4 * theirs.abs(), (dataset, place));
            }
        }
    }
    (tally.concat(), usage)
}

fn redone(cells: &[ModelTally]) -> u64 {
    cells.iter().map(|cell| cell.in_f64).sum()
}

#[test]
fn six_models_at_a_thousand_features_stay_on_the_device() {
    let Some(gpu) = gpu() else { return };
    let ridge = small(&["relu", "tanh", "softplus"], &[Model::Rfm, Model::NoisyLinear]);
    let ridge = Ridge { dim: vec![400], train: vec![500], features: vec![1000], lambda: vec![1e-3], ..ridge };
    let (cells, usage) = check_against_f64(&ridge, &gpu, 1);
    assert!(usage.bytes_read <= 2_000 && usage.waits == 1 && redone(&cells) == 0, "{usage:?}");
}

#[test]
fn every_penalty_down_to_zero_is_right_or_redone() {
    let Some(gpu) = gpu() else { return };
    let lambda = vec![0.0, 1e-300, 1e-12, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.1, 1e12];
    // With x, the features have rank 30, and the risk of a linear teacher is all cancellation.
    let ridge = Ridge { lambda, teachers: built_ins(&["relu", "x"]), ..small(&["softplus", "x"], &[Model::Rfm]) };
    let (cells, _) = check_against_f64(&ridge, &gpu, 2);
    // Two activations and two trials, at each of three sizes.
    let count = ridge.lambda.len();
    let with_relu_teacher = |lambda: usize| cells.chunks(2).skip(lambda).step_by(2 * count).map(redone).sum::<u64>();
    assert_eq!([0, 1, 2, 9, 10].map(with_relu_teacher), [12, 12, 12, 0, 0]);
}

#[test]
fn a_sweep_of_every_kind_agrees_with_room_to_spare_and_without() {
    let (Some(roomy), Some(cramped)) = (gpu(), gpu()) else { return };
    let models = [Model::Rfm, Model::NoisyPoly(5), Model::RfmTuned, Model::OracleLinear, Model::OracleCubic];
    let (train, features, theta, alpha) = (vec![18, 33], vec![27], vec![0.0, 9.0], vec![0.0, 0.3, 0.5, 0.7, 1.0]);
    let ridge = Ridge { train, features, theta, alpha, lambda: vec![0.01, 1.0], ..small(&["relu", "gelu"], &models) };
    let cells = check_against_f64(&ridge, &roomy, 2).0;
    // An oracle may choose a constant so large that its fit does need f64.
    assert!(cells.chunks(5).all(|models| redone(&models[..3]) == 0) && redone(&cells) < cells.len() as u64 / 10);

    cramped.pretend(24 << 20, 1e12);
    let ridge = Ridge { features: vec![300], ..small(&["relu", "tanh"], &[Model::Rfm, Model::NoisyLinear]) };
    let [whole, cut] = [&roomy, &cramped].map(|gpu| check_against_f64(&ridge, gpu, 16).0);
    whole.iter().zip(cut).for_each(|(whole, cut)| assert_close(cut.test.sum / whole.test.sum, 1.0, 1e-14, "cut up"));
}

#[test]
fn nearly_parallel_features_get_test_rows_in_a_second_pass() {
    let Some(gpu) = gpu() else { return };
    let ridge = Ridge { dim: vec![7], features: vec![21], ..small(&["relu"], &[Model::Rfm, Model::NoisyLinear]) };
    let (cells, usage) = check_against_f64(&ridge, &gpu, 12);
    assert!(
        (1..12).contains(&cells[0].inexact) && usage.waits == 2 && redone(&cells) == 0,
        "{usage:?} {}",
        cells[0].inexact
    );
}

#[test]
fn real_data_and_extreme_scales_agree() {
    let Some(gpu) = gpu() else { return };
    let real = |label: fn(usize) -> f64, names: &[&str]| Ridge {
        inputs: Some(scattered_points(150, 11).unwrap().into()),
        labels: Some(Table::from_values((0..150).map(label).collect(), 1).unwrap().into()),
        dim: Vec::new(),
        input_noise: vec![0.0, 0.5],
        ..small(names, &[Model::Rfm, Model::NoisyPoly(3)])
    };
    let flipped = Ridge {
        flip: vec![0.0, 0.2],
        class_names: vec!["0".into(), "1".into()],
        ..real(|row| (row % 2) as f64, &["relu"])
    };
    let two_outputs = Table::from_values((0..300).map(|at| 1e3f64.powi(at % 2) * f64::from(at).sin()).collect(), 2);
    let two_outputs = Ridge { labels: Some(two_outputs.unwrap().into()), intercept: true, ..real(|_| 0.0, &["relu"]) };
    for ridge in [flipped, two_outputs, real(|row| 1e40 * (row as f64).sin(), &["tanh"]), real(|_| 0.0, &["tanh"])] {
        assert_eq!(redone(&check_against_f64(&ridge, &gpu, 3).0), 0);
    }
    check_against_f64(&small(&["1e-12*tanh(x)", "1e15*tanh(x)", "exp(x)"], &[Model::Rfm]), &gpu, 2);
}

#[test]
fn intercepts_and_many_classes_stay_on_the_device() {
    let Some(gpu) = gpu() else { return };
    let base =
        Ridge { intercept: true, ..small(&["relu", "sigmoid"], &[Model::Rfm, Model::NoisyLinear, Model::Kernel]) };
    let synthetic = Ridge { teachers: built_ins(&["relu", "tanh(x)+9"]), train: vec![20, 45], ..base.clone() };
    let classes = Ridge {
        inputs: Some(scattered_points(150, 11).unwrap().into()),
        labels: Some(Table::from_values((0..150).map(|row| f64::from(row % 5)).collect(), 1).unwrap().into()),
        classify: Some(true),
        dim: Vec::new(),
        ..base
    };
    for ridge in [
        Ridge { test_samples: Some(70), ..synthetic.clone() },
        synthetic,
        Ridge { intercept: false, ..classes.clone() },
        classes,
    ] {
        assert_eq!(redone(&check_against_f64(&ridge, &gpu, 3).0), 0);
    }
}

#[test]
fn features_with_a_large_mean_keep_their_exact_risk_on_the_device() {
    let Some(gpu) = gpu() else { return };
    let ridge = Ridge {
        lambda: vec![1e-3],
        teachers: built_ins(&["relu", "tanh(x)+9"]),
        ..small(&["sigmoid", "relu(x)+5"], &[Model::Rfm])
    };
    assert_eq!(redone(&check_against_f64(&ridge, &gpu, 3).0), 0);
}

#[test]
fn theory_and_moment_gaps_are_the_cpus() {
    let Some(gpu) = gpu() else { return };
    for test_samples in [None, Some(50)] {
        let ridge = Ridge {
            theory: true,
            moment_gaps: true,
            test_samples,
            ..small(&["relu"], &[Model::Rfm, Model::NoisyLinear])
        };
        let ridge = ridge.resolve(&RunOptions::default()).unwrap();
        let [ours, theirs]: [Vec<RidgeResult>; 2] = [Some(&gpu), None].map(|gpu| sampled(&ridge, gpu, 4).0);
        let moments =
            |result: &RidgeResult| [result.test_theory, result.covariance_gap, result.cross_gap].map(Option::unwrap);
        for (ours, theirs) in ours.iter().zip(&theirs).skip(1).step_by(2) {
            moments(ours).into_iter().zip(moments(theirs)).for_each(|(a, b)| assert_close(a / b, 1.0, 1e-12, ours));
        }
    }
}

#[test]
fn labels_come_from_the_host_where_f32_cannot_follow_a_teacher() {
    let Some(gpu) = gpu() else { return };
    let (cpu, stop) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false));
    for (names, in_shaders) in [(["sign", "gelu"], 2), (["relu", "1e30*x^2"], 0), (["tanh", "(x+300)-300"], 0)] {
        let ridge =
            Ridge { teachers: built_ins(&names), alpha: vec![0.0, 0.4, 1.0], ..small(&["relu"], &[Model::Rfm]) };
        let settings = ridge.resolve(&RunOptions::default()).unwrap().0;
        let job = prepare(&settings, &[], Device { cpu: &cpu, gpu: None, stop: &stop }).unwrap().1.job;
        assert_eq!(job.teachers_for_shaders().len(), in_shaders, "{names:?}");
        check_against_f64(&ridge, &gpu, 2);
    }
}
