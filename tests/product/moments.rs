//! Moments that rare networks carry: every interval that is given holds, and so does every lower bound.

use rayon::prelude::*;
use widetail::results::WidthResult;
use widetail::{Backend, KernelKind, Stat, Width};

use crate::support::*;

/// A value, its standard error and its lower bound.
type Moment = [Option<f64>; 3];

fn moments(result: &WidthResult) -> Vec<(&'static str, Moment)> {
    let mut all = vec![
        ("mean", [result.mean, result.mean_se, result.mean_low]),
        ("rms", [result.rms, result.rms_se, result.rms_low]),
    ];
    if let Some(at) = result.entry {
        all.extend([
            ("shift", [at.shift, at.shift_se, at.shift_low]),
            ("spread", [at.spread, at.spread_se, at.spread_low]),
        ]);
    }
    if let Some(f) = &result.output {
        all.extend([
            ("kurtosis", [f.kurtosis, f.kurtosis_se, f.kurtosis_low]),
            ("f", [f.covariance[0].f, f.covariance[0].f_se, f.covariance[0].f_low]),
        ]);
    }
    all
}

fn network(name: &str, sigma: f64, stat: Stat, depths: &[usize], widths: &[usize]) -> Width {
    let mut width = Width::default();
    (width.activations, width.layer.sigma, width.layer.rho) = (activations(&[name]), Some(sigma), Some(1.0));
    (width.stat, width.depths, width.widths, width.relative) = (stat, depths.into(), widths.into(), true);
    width
}

/// Holds each cell's intervals of 1.96 standard errors, from `seeds` runs of `trials`, against a run that is so long
/// that it gives the exact value or an estimate with a twentieth of the error. Gives how many cells had intervals.
fn check_coverage(width: &Width, trials: u64, seeds: u64) -> usize {
    let options = on(Backend::Cpu);
    let run = |seed: u64, trials: u64| {
        let mut width = width.clone();
        // A threshold that is asked for spares the report its curve.
        (width.seed, width.trials, width.at) = (seed, Some(trials), vec![0.3]);
        width.run(&options).unwrap().width_results().unwrap().to_vec()
    };
    let (truth, runs) =
        (run(seeds, 400 * trials), Vec::from_par_iter((0..seeds).into_par_iter().map(|seed| run(seed, trials))));
    let mut cells = 0;
    for (cell, truth) in truth.iter().enumerate() {
        for (at, (name, [value, ..])) in moments(truth).into_iter().enumerate() {
            let found = || runs.iter().map(|run| moments(&run[cell])[at].1);
            let context = (&truth.activation, truth.setup.kernel, truth.setup.depth, truth.width, trials, name);
            let estimates: Vec<(f64, f64)> =
                found().filter_map(|[value, se, _]| value.zip(se.filter(|&se| se > 0.0))).collect();
            let Some(truth) = value else {
                assert!(estimates.is_empty(), "{context:?} is given only in the shorter run");
                continue;
            };
            let covered = estimates.iter().filter(|(value, se)| (value - truth).abs() <= 1.96 * se).count();
            assert!(covered as f64 >= 0.9 * estimates.len() as f64, "{context:?}: {covered} of {}", estimates.len());
            if !estimates.is_empty() {
                println!("{context:?}: {covered} of {}", estimates.len());
            }
            let too_high = found().filter(|[_, _, low]| low.is_some_and(|low| low > truth)).count();
            assert!(too_high as u64 <= seeds / 20, "{context:?}: {too_high} lower bounds are too high");
            cells += usize::from(!estimates.is_empty());
        }
    }
    cells
}

/// Intervals that cover 93.5% of the time, as the weakest here do, fall below 90% in 500 seeds once in 700 cells.
#[test]
#[ignore = "long"]
fn sweep_every_interval_on_a_grid_of_depths_and_widths_covers() {
    let tanh = network("tanh", 1.0, Stat::Entry, &[2, 8, 30], &[4, 16, 64]);
    assert!(check_coverage(&tanh, 300, 500) >= 20);
}

#[test]
#[ignore = "takes over ten minutes"]
fn every_interval_covers_for_other_activations_statistics_and_trials() {
    let (depths, widths) = ([1, 2, 4, 10, 30], [4, 16, 64, 256]);
    let mut tangent = network("tanh", 2.0, Stat::Entry, &depths, &widths);
    tangent.kernel = KernelKind::Ntk;
    for width in [
        network("relu", 2f64.sqrt(), Stat::Max, &depths, &widths),
        network("relu", 2f64.sqrt(), Stat::Output, &depths, &widths),
        network("gelu", 1.5, Stat::Entry, &depths[..4], &widths),
        network("x^2", 1.0, Stat::Entry, &depths[..2], &[16, 256, 1024]),
        network("x^3", 1.0, Stat::Max, &[1], &widths),
        network("step(x-3)", 1.0, Stat::Max, &[1], &widths),
        tangent,
    ] {
        // More trials bring intervals to narrower networks. The widest have theirs already.
        let mut narrow = width.clone();
        narrow.widths.pop();
        assert!(check_coverage(&width, 200, 600) + check_coverage(&narrow, 3000, 600) > 0);
    }
}

#[test]
fn a_narrow_deep_network_gets_exact_moments_or_lower_bounds() {
    let (sandbox, line) = (Sandbox::new(), "width --sigma critical --depth 100 --widths 16 --trials 2e4 --backend cpu");
    let report = sandbox.json(&format!("{line} --rho 1"));
    // E R = 1, and E R² = (1 + 5/N)^L. E |R − 1| = 2 − 2 E min(R, 1) is from 4e6 products of χ² variables, to 6e-5.
    let spread = ((21.0f64 / 16.0).powi(100) - 1.0).sqrt();
    for (field, exact, tolerance) in
        [("shift", 0.0, 0.0), ("mean", 1.99135, 3e-4), ("rms", spread, 1e-2), ("spread", spread, 1e-2)]
    {
        assert_close(report["results"][0][field].as_f64().unwrap(), exact, tolerance, field);
        assert_eq!(report["results"][0][format!("{field}_se")], 0.0);
    }
    let report = sandbox.json(&format!("{line} --rho 0.5 --out apart"));
    for field in ["shift", "mean", "rms", "spread"] {
        assert!(
            report["results"][0][field].is_null() && report["results"][0][format!("{field}_low")].is_f64(),
            "{field}"
        );
    }
    assert!(report["warnings"] == serde_json::json!([]) && report["results"][0]["quantile_99"].is_f64());
    assert!(String::from_utf8(sandbox.run("report apart --dpi 50").stdout).unwrap().contains("≥ "));
    assert!(sandbox.read("apart/width.svg").len() > 1000);
}

#[test]
fn a_summand_with_no_variance_gets_only_lower_bounds() {
    let sandbox = Sandbox::new();
    let tail = sandbox.json("tail -a exp(x^2/5) --samples 1e5 --backend cpu")["results"][0].take();
    assert!(tail["kernel_estimate"].is_null() && tail["kernel_estimate_low"].as_f64() < tail["kernel_exact"].as_f64());
    let width = sandbox.json("width -a exp(x^2/5) --widths 8 --backend cpu")["results"][0].take();
    assert!(width["rms"].is_null() && width["rms_low"].as_f64().unwrap() > 0.0 && width["shift"] == 0.0);
}
