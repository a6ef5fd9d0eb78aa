//! GPU faults, injected into whole runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::backend::gpu::Gpu;
use crate::testing::has_gpu;
use crate::{Backend, Destination, Error, Report, Result, RunOptions, Stat, Tail, Width};

pub type Sabotage = Arc<dyn Fn(&Gpu) + Send + Sync>;

const SAMPLES: u64 = 3_000_000;

fn cut_short(gpu: &Gpu) {
    gpu.drop_a_group.store(true, Ordering::Relaxed);
}

fn lose_in_wait(gpu: &Gpu) {
    gpu.lose_in_wait.store(true, Ordering::Relaxed);
}

/// Options that break the GPU before the batches that `when` picks. Naming the device makes
/// `auto` take a software adapter too.
fn faulty(backend: Backend, fault: fn(&Gpu), when: fn(usize) -> bool) -> RunOptions {
    let (mut options, batch) = (RunOptions::default(), AtomicUsize::new(0));
    (options.backend, options.device) = (backend, Some("0".into()));
    options.before_batch = Some(Arc::new(move |gpu| {
        if when(batch.fetch_add(1, Ordering::Relaxed)) {
            fault(gpu);
        }
    }));
    options
}

fn tail(options: &RunOptions) -> Result<Report> {
    Tail { samples: Some(SAMPLES), ..Tail::default() }.run(options)
}

fn counts(report: &Report) -> Vec<f64> {
    report.results().iter().flat_map(|result| result.records("curve")).map(|point| point.plotted("count")).collect()
}

#[test]
fn a_lost_device_or_a_short_batch_loses_and_doubles_nothing() {
    if !has_gpu() {
        return;
    }
    let entry = |options: &RunOptions| Width { trials: Some(20_000), ..Width::default() }.run(options);
    let matrices = |options: &RunOptions| {
        Width { stat: Stat::Max, widths: vec![300], trials: Some(2000), ..Width::default() }.run(options)
    };
    for experiment in [tail, entry, matrices] {
        let unbroken = counts(&experiment(&faulty(Backend::Gpu, cut_short, |_| false)).unwrap());
        for fault in [Gpu::destroy, lose_in_wait, cut_short] {
            let report = experiment(&faulty(Backend::Gpu, fault, |batch| batch == 1 || batch == 2)).unwrap();
            assert_eq!(counts(&report), unbroken);
            assert!(report.warnings()[0].ends_with("drawn again: 2"), "{:?}", report.warnings());
        }
    }
}

#[test]
fn after_repeated_faults_auto_moves_to_the_cpu_and_gpu_saves_and_stops() {
    if !has_gpu() {
        return;
    }
    let unbroken = tail(&faulty(Backend::Gpu, cut_short, |_| false)).unwrap();
    let report = tail(&faulty(Backend::Auto, Gpu::destroy, |batch| batch > 0)).unwrap();
    assert!(report.warnings()[0].contains("went on with the CPU"));
    assert_eq!(
        (report.extra["devices"].as_array().unwrap().len(), report.results()[0].number("samples")),
        (2, Some(SAMPLES as f64))
    );
    let [mixed, whole] = [&report, &unbroken].map(|report| report.results()[0].plotted("kernel_estimate"));
    assert!((mixed - whole).abs() < 1e-6);

    let folder = tempfile::tempdir().unwrap();
    let mut options = faulty(Backend::Gpu, cut_short, |batch| batch > 0);
    options.out = Destination::Folder(folder.path().into());
    assert!(matches!(tail(&options), Err(Error::Device(cause)) if cause.contains("progress is saved")));
    let saved =
        crate::report(&folder, &Default::default(), &RunOptions::default()).unwrap().results()[0].plotted("samples");
    assert!(0.0 < saved && saved < SAMPLES as f64);
    assert_eq!(
        counts(&crate::resume(&folder, None, &faulty(Backend::Gpu, cut_short, |_| false)).unwrap()),
        counts(&unbroken)
    );
}
