//! Long phases show their progress, count against the time allowed, and stop when told to.
//! Each job here would take hours, so no test depends on how fast the machine is.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use widetail::{
    Backend, Error, Event, Kernel, Model, Predict, Profile, Report, Result, Ridge, RunOptions, Signal, Stat, Table,
    Train, Width,
};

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

fn long_networks(options: &RunOptions) -> Result<Report> {
    let mut signal = Signal::default();
    signal.config = Some(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/configs/llama-70b.json").into());
    (signal.tokens, signal.trials) = (Some(64), Some(10_000));
    signal.run(options)
}

fn long_training(options: &RunOptions) -> Result<Report> {
    let mut train = Train::default();
    (train.widths, train.depths, train.steps, train.trials) = (vec![2048], vec![10], 10_000, Some(1000));
    train.run(options)
}

fn long_predictions(options: &RunOptions) -> Result<Report> {
    let column = |rate: f64| Table::from_values((0..6000).map(|row| (rate * f64::from(row)).sin()).collect(), 1);
    let mut predict = Predict::default();
    (predict.inputs, predict.labels) = (Some(column(1.0)?.into()), Some(column(2.0)?.into()));
    predict.depths = vec![4000];
    predict.run(options)
}

#[test]
fn theory_tuning_and_pilots_tell_their_progress_and_stop_when_told() {
    for (job, word) in [
        (long_theory as fn(&RunOptions) -> _, "point"),
        (long_tuning, "tuning"),
        (long_pilots, "pilot"),
        (long_predictions, "training kernel"),
        (long_networks, "batch of networks"),
        (long_training, "batch of networks"),
    ] {
        let (mut options, told) = (on(Backend::Cpu), Arc::new(Mutex::new(None)));
        let (stop, kept) = (options.stop.clone(), told.clone());
        options.observe(move |event| {
            if let Event::Working { phase, share_done: Some(share), .. } = event
                && (phase.contains(word) || phase.contains("pairs"))
            {
                kept.lock().unwrap().get_or_insert((phase.to_owned(), share));
                stop.store(true, Ordering::Relaxed);
            }
        });
        let has_report = ["pilot", "batch of networks"].contains(&word);
        match job(&options) {
            // A search has a bracket to report at any time, and a run that samples has its tally.
            Ok(report) => assert!(has_report && report.interrupted()),
            Err(error) => assert!(!has_report && matches!(error, Error::Interrupted)),
        }
        let (phase, share) = told.lock().unwrap().take().unwrap();
        assert!((0.0..=1.0).contains(&share), "{phase}");
    }
}

#[test]
fn the_time_allowed_covers_tuning_and_one_long_trial() {
    for mut options in backends() {
        options.time = Some(Duration::from_millis(10));
        assert!(
            matches!(long_tuning(&options), Err(Error::Input(cause)) if cause.to_string().contains("ran out while"))
        );
    }
    let (mut width, mut options) = (Width::default(), on(Backend::Cpu));
    (width.stat, width.widths, options.time) = (Stat::Max, vec![1 << 26], Some(Duration::from_millis(10)));
    (width.layer.dim, width.layer.sampler) = (Some(10_000), Some(widetail::Sampler::Weights));
    let report = width.run(&options).unwrap();
    assert!(
        !report.interrupted() && report.warnings()[0].to_string().contains("ran out before any trials"),
        "{report}"
    );
}

/// Options whose run is stopped as soon as an event is seen that `when` accepts.
fn stopped(when: fn(&Event<'_>) -> bool) -> RunOptions {
    let mut options = on(Backend::Cpu);
    let stop = options.stop.clone();
    options.observe(move |event| {
        stop.fetch_or(when(&event), Ordering::Relaxed);
    });
    options
}

#[test]
fn a_stop_leaves_slow_exact_values_out_of_the_report_and_says_so() {
    // Each activation's convolution takes seconds.
    let mut width = Width::default();
    width.activations = activations(&["x^2", "x^3", "x^4", "relu"].repeat(8));
    (width.widths, width.trials, width.down_to) = (vec![1023], Some(100), Some(1e-300));
    let report = width.run(&stopped(|event| matches!(event, Event::Sampled))).unwrap();
    let last = report.width_results().unwrap().last().unwrap();
    assert!(last.trials == 100 && last.rms.is_some() && last.method == "plain sampling" && last.bound_99.is_none());
    assert!(report.interrupted() && report.warnings()[0].to_string().contains("exact values are left out"), "{report}");
    let mut profile = Profile::default();
    profile.activations = activations(&["x*sin(x)"; 32]);
    assert!(matches!(profile.run(&stopped(|event| matches!(event, Event::Working { .. }))), Err(Error::Interrupted)));
}

#[cfg(unix)]
#[test]
fn ctrl_c_inside_a_factorisation_still_reports_and_a_second_ends_the_process() {
    use std::process::{Command, Stdio};
    // One fit at λ = 0 is an eigendecomposition of many seconds, which begins within about two.
    let line = "ridge --dim 20 --train 3500 --features 3500 --lambda 0 --model rfm --test-samples 9 --trials 1e6";
    for (script, told) in [("kill -INT $0", true), ("kill -INT $0; sleep 0.005; kill -INT $0", false)] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("{line} --backend cpu --threads 1 --out run --json"));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let pause = |milliseconds: u64| std::thread::sleep(Duration::from_millis(milliseconds));
        (0..6000)
            .find(|_| (pause(10), sandbox.path("run/run.json").exists()).1)
            .expect("the run saves within a minute");
        pause(2500);
        Command::new("sh").args(["-c", script, &child.id().to_string()]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("interrupted")),
            (Some(130), told)
        );
        assert_eq!(String::from_utf8_lossy(&output.stdout).contains("incomplete"), told);
        assert_eq!(sandbox.json("report run")["complete"], false);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_on_a_run_with_no_count_exits_130_and_its_advice_works() {
    use std::process::{Command, Stdio};
    for (line, advice) in [
        ("tail --time 1h", "`widetail resume run --time 1m`"),
        ("signal --depth 2 --width 8", "`widetail resume run`"),
        ("width --stat max --widths 6e7 --dim 1e4 --sampler weights --time 1h", "`widetail resume run --time 1m`"),
    ] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("{line} --backend cpu --threads 1 --out run --dpi 50"));
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let pause = |milliseconds: u64| std::thread::sleep(Duration::from_millis(milliseconds));
        (0..6000)
            .find(|_| (pause(10), sandbox.path("run/run.json").exists()).1)
            .expect("the run saves within a minute");
        pause(300);
        Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(130) && told.contains(advice) && !told.contains("ran out"),
            "{line}: {told}"
        );
        sandbox.json("resume run --time 10ms --backend cpu");
    }
}

#[test]
fn the_time_allowed_never_takes_anything_from_a_report() {
    // Its convolutions take seconds.
    let (mut width, mut options) = (Width::default(), on(Backend::Cpu));
    (width.activations, width.widths, width.down_to) = (activations(&["x^2", "relu"]), vec![255], Some(1e-300));
    options.time = Some(Duration::from_secs(2));
    let report = width.run(&options).unwrap();
    assert!(
        report
            .width_results()
            .unwrap()
            .iter()
            .all(|result| result.method == "convolution" && result.bound_99.is_some())
    );
    assert!(!report.interrupted());
}
