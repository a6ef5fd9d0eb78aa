//! Both forms of weights, on both devices, against PyTorch's networks.

use std::sync::atomic::AtomicBool;

use faer::Mat;

use super::course::{Record, Statistic};
use super::program::{Descent, Task, Training, recorded_steps};
use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::Gpu;
use crate::compute::ops::runner::Runner;
use crate::compute::trials::Trials;
use crate::model::{Activation, KernelKind, Points};
use crate::network::design::Design;
use crate::network::grammar::Bindings;
use crate::network::program::Inputs;
use crate::network::weights::Form;
use crate::rng::counter::key;
use crate::stats::moments::Moments;
use crate::testing::{assert_close, gpu, reference};
use crate::watch::Watch;

/// `labels` has a row for each output, and all but the last `tested` points are trained on.
pub fn task(rows: &[Vec<f64>], labels: Mat<f64>, tested: usize) -> Task {
    let inputs = Inputs::new(&Points::of_rows(rows), None, 9.5, true, &Watch::default()).unwrap();
    Task { inputs, training_points: rows.len() - tested, labels, pair: [0, 1], thresholds: vec![1.0] }
}

pub fn pair() -> Task {
    task(&[vec![1.0, 0.0], vec![0.5, 0.75f64.sqrt()]], Mat::from_fn(1, 2, |_, point| [1.0, -1.0][point]), 0)
}

pub fn training(form: Form, (text, width): (&str, usize), task: &Task, descent: Descent) -> Training {
    let identity = Activation::built_in("x");
    let bindings = Bindings::of(&identity);
    let design = Design::new(Some(text), bindings, &[1], KernelKind::Ntk, task.inputs.directions.nrows()).unwrap();
    Training::in_form(Some(form), &Design { width, ..design }, task, descent, &Watch::default()).unwrap()
}

/// Each trial's course, in order, and the dispatches that they took.
fn courses(training: Training, gpu: Option<&Gpu>, trials: u64) -> (Vec<Vec<Record>>, u64) {
    let (runner, cpu) = (Runner { programs: vec![training], key: key(3), workers: 2 }, Cpu::new(Some(2)).unwrap());
    let (stop, all) = (AtomicBool::new(false), std::sync::Mutex::new(vec![Vec::new(); trials as usize]));
    let run = || {
        let add = |_: &mut u64, _, trial: u64, found: Option<_>| {
            all.lock().unwrap()[trial as usize] = runner.programs[0].course(found.unwrap());
            Ok(())
        };
        runner.submit(
            Device { cpu: &cpu, gpu, stop: &stop },
            &Trials::listed(&Vec::from_iter(0..trials)),
            &|_| Ok(()),
            add,
        )?()
        .map(drop)
    };
    let dispatches = gpu.map_or_else(|| run().map(|()| 0), |gpu| Ok(gpu.metered(&cpu, run)?.dispatches)).unwrap();
    (all.into_inner().unwrap(), dispatches)
}

/// With 4.5 standard errors, one of a form's 30 rows fails by chance once in 5,000 times.
fn assert_table_matches(gpu: Option<&Gpu>, trials: u64) {
    let points = reference("training_points");
    let rows = Vec::from_iter(points.iter().map(|row| Vec::from_iter((0..3).map(|column| row.number(column)))));
    let task = task(&rows, Mat::from_fn(1, 4, |_, point| points[point].number(3)), 0);
    let mut table =
        csv::Reader::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/training.csv")).unwrap();
    let table = Vec::from_iter(table.records().map(Result::unwrap));
    assert_eq!(table.len(), 30);
    for (case, form) in table.chunks(5).flat_map(|case| [(case, Form::Stored), (case, Form::Revealed)]) {
        let [width, richness, rate, momentum, steps] =
            [1, 3, 4, 5, 6].map(|column| case[0][column].parse::<f64>().unwrap());
        let gamma = richness * if &case[0][2] == "mup" { width.sqrt() } else { 1.0 };
        let training = training(
            form,
            (&case[0][0], width as usize),
            &task,
            Descent { gamma, rate, momentum, steps: steps as usize },
        );
        let (unit, (courses, _)) = (training.loss_unit, courses(training, gpu, trials));
        for row in case {
            let value = |last: &Record| match &row[7] {
                "loss" => last.get(Statistic::Loss).map(|loss| unit * loss),
                "movement" => last.get(Statistic::Movement),
                "kernel_change" => last.get(Statistic::KernelChange),
                "alignment" => last.get(Statistic::Alignment),
                _ => Some(last.counts_at_thresholds[0] / width),
            };
            let mut ours = Moments::default();
            courses.iter().for_each(|course| ours.add(value(&course[steps as usize]).unwrap()));
            // The table's own spread is better known than a small sample's.
            let [mean, se] = [8, 9].map(|column| row[column].parse::<f64>().unwrap());
            assert_close(ours.mean().unwrap(), mean, 4.5 * se * (1.0 + 20_000.0 / trials as f64).sqrt(), (form, row));
        }
    }
}

#[test]
fn the_cpu_matches_the_table_from_pytorch_in_each_form() {
    assert_table_matches(None, 2000);
}

#[test]
fn a_gpu_matches_the_table_from_pytorch_in_each_form() {
    gpu().iter().for_each(|gpu| assert_table_matches(Some(gpu), 100));
}

#[test]
fn the_dispatches_of_a_step_grow_with_neither_the_trials_nor_the_steps_taken() {
    let Some(gpu) = gpu() else { return };
    for form in [Form::Stored, Form::Revealed] {
        let dispatches = |steps: usize, trials: u64| {
            let descent = Descent { gamma: 1.0, rate: 0.1, momentum: 0.5, steps };
            courses(training(form, ("2*(dense, relu)", 128), &pair(), descent), Some(&gpu), trials).1
        };
        let [early, next, late] = [2, 3, 40].map(|steps| dispatches(steps, 1));
        assert_eq!([late - early, dispatches(3, 9)], [38 * (next - early), next]);
    }
}

#[test]
fn one_network_that_strays_or_diverges_leaves_the_others_of_its_group_alone() {
    let descent = Descent { gamma: 1.0, rate: 0.5, momentum: 0.0, steps: 12 };
    let lengths = |gpu: Option<&Gpu>| {
        let training = training(Form::Stored, ("dense, map(exp(x))", 8), &pair(), descent);
        Vec::from_iter(courses(training, gpu, 64).0.iter().map(Vec::len))
    };
    let on_cpu = lengths(None);
    assert!((5..60).contains(&on_cpu.iter().filter(|&&records| records < 13).count()), "{on_cpu:?}");
    // Rounding may tip a network that is on the edge.
    let differences =
        |gpu: Gpu| lengths(Some(&gpu)).iter().zip(&on_cpu).filter(|(ours, theirs)| ours != theirs).count();
    assert!(gpu().map_or(0, differences) <= 1);
}

#[test]
fn each_step_has_new_masks_that_are_the_same_on_both_devices() {
    let descent = Descent { gamma: 1.0, rate: 1e-9, momentum: 0.0, steps: 3 };
    let movements = |gpu: Option<&Gpu>| {
        let course =
            courses(training(Form::Stored, ("dense, dropout(0.5)", 20_000), &pair(), descent), gpu, 1).0.remove(0);
        Vec::from_iter(course[1..].iter().map(|record| record.get(Statistic::Movement).unwrap()))
    };
    let on_cpu = movements(None);
    // Two masks differ on half of the neurons, and one mask keeps half.
    assert!(on_cpu.iter().all(|moved| (moved - 1.0).abs() < 0.05) && on_cpu[0] != on_cpu[1], "{on_cpu:?}");
    let Some(gpu) = gpu() else { return };
    movements(Some(&gpu))
        .into_iter()
        .zip(on_cpu)
        .for_each(|(ours, theirs)| assert_close(ours, theirs, 1e-4, "movement"));
}

#[test]
fn about_fifty_steps_are_recorded_with_the_first_and_the_last() {
    assert_eq!([0, 1, 50].map(recorded_steps), [vec![0], vec![0, 1], Vec::from_iter(0..=50)]);
    let many = recorded_steps(777);
    assert_eq!((many.len(), &many[..3], many[51]), (52, &[0, 1, 16][..], 777));
}
