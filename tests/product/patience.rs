//! Long phases show their progress, count against the time allowed, and stop when told to.
//! Each job here would take hours, so no test depends on how fast the machine is.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use widetail::{Backend, Error, Event, Kernel, Model, Report, Result, Ridge, RunOptions, Stat, Table, Width};

use crate::support::*;

fn long_tuning(options: &RunOptions) -> Result<Report> {
    let mut ridge = Ridge::default();
    (ridge.models, ridge.lambda) = (vec![Model::OracleCubic], (1..20_000).map(|step| 1e-5 * f64::from(step)).collect());
    ridge.run(options)
}

fn long_theory(options: &RunOptions) -> Result<Report> {
    // A kink, on nearly parallel points whose lengths differ widely.
    let values = (0..1200).flat_map(|row| [1.005f64.powi(row), 0.01 * f64::from(row).sin()]).collect();
    let mut kernel = Kernel::default();
    (kernel.activations, kernel.layer.inputs) =
        (activations(&["max(min(sin(x),0.5),-0.3)"]), Some(Table::from_values(values, 2)?.into()));
    kernel.layer.sigma = Some(0.1);
    kernel.run(options)
}

fn long_pilots(options: &RunOptions) -> Result<Report> {
    let (mut width, mut options) = (Width::default(), options.clone());
    (width.tolerance, width.failure, options.time) = (Some(0.002), Some(1e-6), Some(Duration::from_secs(1 << 40)));
    width.run(&options)
}

#[test]
fn theory_tuning_and_pilots_tell_their_progress_and_stop_when_told() {
    for (job, word) in [(long_theory as fn(&RunOptions) -> _, "point"), (long_tuning, "tuning"), (long_pilots, "pilot")]
    {
        let (mut options, told) = (on(Backend::Cpu), Arc::new(Mutex::new(None)));
        let (stop, kept) = (options.stop.clone(), told.clone());
        options.observe(move |event| {
            if let Event::Working { phase, share_done: Some(share), .. } = event {
                kept.lock().unwrap().get_or_insert((phase.to_owned(), share));
                stop.store(true, Ordering::Relaxed);
            }
        });
        assert!(matches!(job(&options), Err(Error::Interrupted)));
        let (phase, share) = told.lock().unwrap().take().unwrap();
        assert!((phase.contains(word) || phase.contains("pairs")) && (0.0..=1.0).contains(&share), "{phase}");
    }
}

#[test]
fn the_time_allowed_covers_tuning_and_one_long_trial() {
    for mut options in backends() {
        options.time = Some(Duration::from_millis(10));
        assert!(matches!(long_tuning(&options), Err(Error::Input(cause)) if cause.contains("ran out while")));
    }
    let (mut width, mut options) = (Width::default(), on(Backend::Cpu));
    (width.stat, width.widths, options.time) = (Stat::Max, vec![1 << 26], Some(Duration::from_millis(10)));
    (width.layer.dim, width.layer.sampler) = (Some(10_000), Some(widetail::Sampler::Weights));
    let report = width.run(&options).unwrap();
    assert!(!report.interrupted() && report.warnings()[0].contains("ran out before any trials"), "{report}");
}

#[cfg(unix)]
#[test]
fn a_second_ctrl_c_ends_the_process_with_its_last_save_intact() {
    use std::process::{Command, Stdio};
    // One fit at λ = 0 is an eigendecomposition of some seconds, which no stop can cut short.
    let sandbox = Sandbox::new();
    let line =
        "ridge --dim 20 --train 2500 --features 2500 --lambda 0 --model rfm --test-samples 9 --threads 1 --trials 1e6";
    let child = sandbox
        .command(&format!("{line} --backend cpu --out run --json"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let pause = |milliseconds: u64| std::thread::sleep(Duration::from_millis(milliseconds));
    (0..6000).find(|_| (pause(10), sandbox.path("run/run.json").exists()).1).expect("the run saves within a minute");
    pause(500);
    let script = format!("kill -INT {0}; sleep 0.05; kill -INT {0}", child.id());
    Command::new("sh").args(["-c", &script]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(130), 0));
    assert_eq!(sandbox.json("report run")["complete"], false);
}
