//! Runs on several cards, which here are one adapter opened twice.

use std::collections::HashSet;
use std::sync::{Arc, Barrier, Mutex, OnceLock};
use std::time::Duration;

use super::tests::{SAMPLES, counts, cut_short, faulty, tail};
use crate::backend::gpu::Gpu;
use crate::testing::{first_number, has_gpu};
use crate::{Backend, Destination, Error, Kernel, Report, Ridge, RunOptions, Stat, Width};

fn on_one() -> RunOptions {
    faulty(Backend::Gpu, cut_short, |_| false)
}

/// Neither card starts before the other has a batch too. `first_meets` befalls every batch of the first to come.
fn on_two(backend: Backend, first_meets: fn(&Gpu)) -> RunOptions {
    let (seen, first, both) = (Mutex::new(HashSet::new()), OnceLock::new(), Barrier::new(2));
    let mut options = RunOptions { backend, device: Some("0,0".into()), threads: Some(2), ..RunOptions::default() };
    options.hooks.before_batch = Some(Arc::new(move |gpu| {
        let thread = std::thread::current().id();
        let is_awaited = seen.lock().map(|mut seen| seen.insert(thread) && seen.len() <= 2).unwrap();
        if is_awaited {
            both.wait();
        }
        if *first.get_or_init(|| thread) == thread {
            first_meets(gpu);
        }
    }));
    options
}

#[test]
fn two_cards_count_what_one_does() {
    if !has_gpu() {
        return;
    }
    let matrices = |options: &RunOptions| {
        Width { stat: Stat::Max, widths: vec![300], trials: Some(2000), ..Width::default() }.run(options)
    };
    for experiment in [tail, matrices] {
        let (one, two) = (experiment(&on_one()).unwrap(), experiment(&on_two(Backend::Gpu, |_| ())).unwrap());
        assert_eq!((counts(&two), two.warnings().len()), (counts(&one), one.warnings().len()));
        assert_eq!(two.completeness.unwrap().devices, std::slice::from_ref(&two.backend));
        assert_eq!(two.backend.name, format!("2 × {}", one.backend.name));
    }
}

#[test]
fn two_cards_share_fits_and_a_kernels_layer() {
    if !has_gpu() {
        return;
    }
    let (dim, train, features) = (vec![20], vec![30], vec![40]);
    let ridge = Ridge { dim, train, features, trials: Some(12), ..Ridge::default() };
    let error = |options: &RunOptions| first_number(&ridge.run(options).unwrap(), "test_mean").unwrap();
    assert!((error(&on_two(Backend::Gpu, |_| ())) / error(&on_one()) - 1.0).abs() < 1e-12);
    let kernel = Kernel { width: Some(300_000), ..Kernel::default() };
    let entry = |report: Report| first_number(&report, "deviation_frobenius").unwrap();
    let two = RunOptions { device: Some("0,0".into()), ..on_one() };
    assert!((entry(kernel.run(&two).unwrap()) / entry(kernel.run(&on_one()).unwrap()) - 1.0).abs() < 1e-6);
}

#[test]
fn a_card_that_fails_hands_its_work_to_the_other() {
    if !has_gpu() {
        return;
    }
    let unbroken = counts(&tail(&on_one()).unwrap());
    let condemn = |gpu: &Gpu| drop(gpu.condemn("it is wrong".into()));
    for (fault, warning) in
        [(condemn as fn(&Gpu), "it is wrong; the run went on with the other cards"), (Gpu::destroy, "drawn again")]
    {
        let report = tail(&on_two(Backend::Gpu, fault)).unwrap();
        assert_eq!((counts(&report), &*report.backend.kind), (unbroken.clone(), "gpu"));
        assert!(report.warnings().iter().any(|found| found.to_string().contains(warning)), "{:?}", report.warnings());
    }
}

#[test]
fn when_every_card_fails_auto_moves_to_the_cpu_and_gpu_saves_what_resumes_to_the_same_counts() {
    if !has_gpu() {
        return;
    }
    let failing = |backend| RunOptions {
        device: Some("0,0".into()),
        checkpoint: Duration::ZERO,
        ..faulty(backend, cut_short, |batch| batch > 4)
    };
    let report = tail(&failing(Backend::Auto)).unwrap();
    assert_eq!((first_number(&report, "samples"), &*report.backend.kind), (Some(SAMPLES as f64), "cpu"));

    let folder = tempfile::tempdir().unwrap();
    let options = RunOptions { out: Destination::Folder(folder.path().into()), ..failing(Backend::Gpu) };
    assert!(matches!(tail(&options), Err(Error::Device(cause)) if cause.contains("progress is saved")));
    let resumed = crate::resume(&folder, None, &on_two(Backend::Gpu, |_| ())).unwrap();
    assert_eq!(counts(&resumed), counts(&tail(&on_one()).unwrap()));
}
