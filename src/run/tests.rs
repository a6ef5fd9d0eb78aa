//! GPU faults, injected into whole runs, and devices kept between runs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::backend::gpu::Gpu;
use crate::testing::{first_number, has_gpu};
use crate::{Backend, Destination, Error, Event, Kernel, Report, Result, RunOptions, Stat, Tail, Width};

pub(super) const SAMPLES: u64 = 3_000_000;

pub(super) fn cut_short(gpu: &Gpu) {
    gpu.drop_a_group.store(true, Ordering::Relaxed);
}

fn lose_in_wait(gpu: &Gpu) {
    gpu.lose_in_wait.store(true, Ordering::Relaxed);
}

/// Options that break the GPU before the batches that `when` picks. Naming the device makes
/// `auto` take a software adapter too.
pub(super) fn faulty(backend: Backend, fault: fn(&Gpu), when: fn(usize) -> bool) -> RunOptions {
    let (mut options, batch) = (RunOptions::default(), AtomicUsize::new(0));
    (options.backend, options.device) = (backend, Some("0".into()));
    options.hooks.before_batch = Some(Arc::new(move |gpu| {
        if when(batch.fetch_add(1, Ordering::Relaxed)) {
            fault(gpu);
        }
    }));
    options
}

pub(super) fn tail(options: &RunOptions) -> Result<Report> {
    Tail { samples: Some(SAMPLES), ..Tail::default() }.run(options)
}

pub(super) fn counts(report: &Report) -> Vec<f64> {
    let curves = report.findings.results.json().map(|mut result| result["curve"].take());
    let points = curves.flat_map(|curve| curve.as_array().cloned().unwrap_or_default());
    points.map(|point| point["count"].as_f64().unwrap()).collect()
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
            assert!(report.warnings()[0].to_string().ends_with("drawn again: 2"), "{:?}", report.warnings());
        }
    }
}

#[test]
fn auto_leaves_a_card_that_the_cpu_outpaces_and_keeps_it_for_later() {
    let on_card = RunOptions { backend: Backend::Gpu, ..RunOptions::default() };
    if !has_gpu() || !tail(&on_card).unwrap().backend.software {
        return;
    }
    // `auto` would not open a software adapter by itself.
    let (auto, cards) = (RunOptions::default(), on_card.engine.take_cards(&(Backend::Gpu, None)).unwrap());
    auto.engine.keep_cards((Backend::Auto, None), cards);
    let report = Tail { samples: Some(2_000_000_000), ..Tail::default() }.run(&auto).unwrap();
    let devices = &report.completeness.as_ref().unwrap().devices;
    assert_eq!(Vec::from_iter(devices.iter().map(|device| &*device.kind)), ["gpu", "cpu"]);
    assert_eq!((first_number(&report, "samples"), report.warnings().len()), (Some(2e9), 0));
    assert_eq!(auto.engine.take_cards(&(Backend::Auto, None)).unwrap().len(), 1);
}

#[test]
fn after_repeated_faults_auto_moves_to_the_cpu_and_gpu_saves_and_stops() {
    if !has_gpu() {
        return;
    }
    let unbroken = tail(&faulty(Backend::Gpu, cut_short, |_| false)).unwrap();
    // The first batch is kept only if it has been checked before the fault.
    let checkpoint = Duration::ZERO;
    let report = tail(&RunOptions { checkpoint, ..faulty(Backend::Auto, Gpu::destroy, |batch| batch > 0) }).unwrap();
    assert!(report.warnings()[0].to_string().contains("went on with the CPU"));
    assert_eq!(
        (report.completeness.as_ref().unwrap().devices.len(), first_number(&report, "samples")),
        (2, Some(SAMPLES as f64))
    );
    let [mixed, whole] = [&report, &unbroken].map(|report| first_number(report, "kernel_estimate").unwrap());
    assert!((mixed - whole).abs() < 1e-6);

    let folder = tempfile::tempdir().unwrap();
    let mut options = RunOptions { checkpoint, ..faulty(Backend::Gpu, cut_short, |batch| batch > 0) };
    options.out = Destination::Folder(folder.path().into());
    assert!(matches!(tail(&options), Err(Error::Device(cause)) if cause.contains("progress is saved")));
    let saved =
        first_number(&crate::report(&folder, &Default::default(), &RunOptions::default()).unwrap(), "samples").unwrap();
    assert!(0.0 < saved && saved < SAMPLES as f64);
    assert_eq!(
        counts(&crate::resume(&folder, None, &faulty(Backend::Gpu, cut_short, |_| false)).unwrap()),
        counts(&unbroken)
    );
}

/// Options that stop the run at the first event that `until` accepts, and the notes up to then.
fn watched(mut options: RunOptions, until: fn(&Event<'_>) -> bool) -> (RunOptions, Arc<Mutex<Vec<String>>>) {
    let (notes, stop) = (Arc::<Mutex<Vec<String>>>::default(), options.stop.clone());
    let kept = notes.clone();
    options.observe(move |event| {
        stop.fetch_or(until(&event), Ordering::Relaxed);
        if let Event::Note(line) = event {
            kept.lock().unwrap().push(line.to_string());
        }
    });
    (options, notes)
}

#[test]
fn faults_while_batches_overlap_lose_and_double_nothing() {
    if !has_gpu() {
        return;
    }
    let run = |fault: fn(&Gpu), when: fn(usize) -> bool| {
        // Frequent checkpoints make batches short, so that they soon settle and overlap.
        let options = RunOptions { checkpoint: Duration::from_millis(5), ..faulty(Backend::Gpu, fault, when) };
        Width { widths: vec![1024], trials: Some(60_000), ..Width::default() }.run(&options).unwrap()
    };
    let unbroken = run(cut_short, |_| false);
    for fault in [Gpu::destroy, cut_short] {
        let report = run(fault, |batch| batch % 9 == 8);
        assert_eq!((counts(&report), first_number(&report, "trials")), (counts(&unbroken), Some(60_000.0)));
    }
}

#[test]
fn a_long_run_on_a_slow_gpu_says_that_the_cpu_is_faster() {
    // Only a software adapter is sure to be slow, by a factor of ten and more.
    if !has_gpu() || !crate::devices()[0].software {
        return;
    }
    let is_advice = |event: &Event<'_>| matches!(event, Event::Note(line) if line.spelled(&crate::Name::in_shell).contains("--backend cpu"));
    let options = RunOptions { time: Some(Duration::from_secs(120)), ..faulty(Backend::Gpu, cut_short, |_| false) };
    let (options, notes) = watched(options, is_advice);
    let report = Tail::default().run(&options).unwrap();
    assert!(notes.lock().unwrap()[1].starts_with("the CPU would do this run about"), "{notes:?}");
    assert_eq!(report.completeness.as_ref().unwrap().devices.len(), 1);
}

#[test]
fn pilots_and_a_kernels_layer_recover_from_faults_too() {
    if !has_gpu() {
        return;
    }
    let sound = || faulty(Backend::Gpu, cut_short, |_| false);
    let search = Width { tolerance: Some(0.3), failure: Some(0.2), ..Width::default() };
    let kernel = Kernel { width: Some(300), ..Kernel::default() };
    let (width, layer) = (search.run(&sound()).unwrap(), kernel.run(&sound()).unwrap());
    for fault in [Gpu::destroy, cut_short] {
        // The first batches are the pilots'.
        let broken = || faulty(Backend::Gpu, fault, |batch| batch < 2);
        let (searched, drawn) = (search.run(&broken()).unwrap(), kernel.run(&broken()).unwrap());
        assert_eq!(searched.tolerance_results().unwrap()[0].ladder, width.tolerance_results().unwrap()[0].ladder);
        assert_eq!(drawn.matrix("kernel_empirical").unwrap(), layer.matrix("kernel_empirical").unwrap());
        assert!([searched, drawn].iter().all(|report| report.warnings()[0].to_string().ends_with("drawn again: 2")));
    }
    let hopeless = || faulty(Backend::Auto, Gpu::destroy, |_| true);
    for on_cpu in [kernel.run(&hopeless()), search.run(&hopeless())].map(Result::unwrap) {
        assert!(on_cpu.warnings()[0].to_string().contains("went on with the CPU") && on_cpu.backend.kind == "cpu");
    }
}

#[test]
fn an_engine_keeps_its_threads_and_shaders_and_never_a_broken_gpu() {
    if !has_gpu() {
        return;
    }
    // What the opening and each batch found: the thread that drives the run, and the time that its GPU has spent compiling.
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (mut options, kept) = (faulty(Backend::Gpu, cut_short, |_| false), seen.clone());
    options.threads = Some(1);
    options.hooks.before_batch =
        Some(Arc::new(move |gpu| kept.lock().unwrap().push((std::thread::current().id(), gpu.compile_time()))));
    options.hooks.on_opening = options.hooks.before_batch.clone();
    let run = |options: &RunOptions| (counts(&tail(options).unwrap()), std::mem::take(&mut *seen.lock().unwrap()));
    let ((expected, first), (again, second)) = (run(&options), run(&options.clone()));
    assert!(first[0].1 < first[1].1 && second.iter().all(|batch| batch == &first[1]) && again == expected);
    let apart = run(&RunOptions { engine: Default::default(), ..options.clone() }).1;
    assert!(apart[0].0 != first[0].0 && apart[0].1 < apart[1].1);

    let broken = RunOptions { engine: options.engine.clone(), ..faulty(Backend::Gpu, Gpu::destroy, |_| true) };
    assert!(matches!(tail(&broken), Err(Error::Device(_))));
    let report = tail(&options).unwrap();
    assert!(
        counts(&report) == expected && report.warnings().iter().all(|warning| !warning.to_string().contains("GPU"))
    );
}
