//! Every number is right or flagged, at extreme scales and correlations too.
//!
//! The sweep's reference is plain f64 sampling with another generator. Its comparisons are at 6
//! combined standard errors, and only where both sides have the samples to show their own error,
//! so the whole sweep fails falsely about once in 1e3 streams.

use std::f64::consts::{LOG10_E, TAU};

use widetail::{Activation, Backend, Input, Kernel, Report, Sampler, Stat, Tail, WeightLaw, Width};

use crate::support::*;

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs");

fn input(name: &str) -> Option<Input> {
    Some(Input::file(format!("{INPUTS}/{name}"), Default::default()))
}

/// Summands in f64, from SplitMix64 and Box–Muller.
fn summands(phi: &Activation, sigma: f64, rho: f64, count: usize) -> Vec<f64> {
    let mut state = 0u64;
    let mut uniform = || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let word = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((word ^ (word >> 31)) >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    };
    let summand = |_| {
        let (radius, (sin, cos)) = (sigma * (-2.0 * uniform().ln()).sqrt(), (TAU * uniform()).sin_cos());
        phi.eval(radius * cos) * phi.eval(radius * (rho * cos + ((1.0 - rho) * (1.0 + rho)).sqrt() * sin))
    };
    (0..count).map(summand).collect()
}

/// A mean and its standard error, unless a few values carry the variance.
fn mean_of(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
    let [squares, fourths] = [2, 4].map(|power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>());
    (squares > 0.0 && fourths < 0.03 * squares * squares).then(|| (mean, squares.sqrt() / count))
}

#[derive(Default)]
struct Sweep {
    compared: usize,
    failures: Vec<String>,
}

impl Sweep {
    fn compare(&mut self, what: String, ours: Option<(f64, f64)>, reference: Option<(f64, f64)>) {
        let Some(((value, se), (expected, its_se))) = ours.zip(reference) else { return };
        self.compared += 1;
        if (value - expected).abs() > 6.0 * se.hypot(its_se) + 1e-14 * expected.abs() {
            self.failures.push(format!("{what}: {value:e} ± {se:e} for {expected:e} ± {its_se:e}"));
        }
    }

    /// Both the counted and the exact curve, against the reference's sizes in increasing order.
    fn compare_curve(&mut self, case: &str, report: &Report, at: usize, sizes: &[f64], exact_within: f64) {
        for point in report.results()[at].records("curve") {
            let (t, count) = (point.get("t"), sizes.len() as f64);
            let hits = count - sizes.partition_point(|&size| size < t) as f64;
            let reference = (hits >= 200.0)
                .then(|| ((hits / count).log10(), LOG10_E * ((1.0 - hits / count) / hits).sqrt() + 1.0 / count));
            let se = (point.get("log10_p_high") - point.number("log10_p_low").unwrap_or(f64::MIN)) / 3.92;
            let counted = point.number("log10_p").filter(|_| point.get("count") >= 200.0);
            self.compare(format!("{case}, curve at {t}"), counted.map(|value| (value, se)), reference);
            let exact = point.number("log10_p_exact").map(|value| (value, exact_within));
            self.compare(format!("{case}, exact law at {t}"), exact, reference);
        }
    }

    fn check(&mut self, phi: &Activation, sigma: f64, rho: f64, backend: Backend) {
        const WIDTH: usize = 32;
        let (case, mut tail, mut width) =
            (format!("{phi}, σ = {sigma}, ρ = {rho}, {backend:?}"), Tail::default(), Width::default());
        (tail.activations, tail.samples, tail.layer.sigma, tail.layer.rho) =
            (vec![phi.clone()], Some(2_000_000), Some(sigma), Some(rho));
        (width.activations, width.layer) = (tail.activations.clone(), tail.layer.clone());
        (width.widths, width.trials) = (vec![WIDTH], Some(60_000));
        // A refusal names its cause, and is as good as a flag.
        let (Ok(tail), Ok(width)) = (tail.run(&on(backend)), width.run(&on(backend))) else { return };
        let disagreements = [&tail, &width]
            .map(Report::warnings)
            .concat()
            .into_iter()
            .filter(|text| text.to_string().contains("from its exact value"));
        self.failures.extend(disagreements.map(|warning| format!("{case}: {warning}")));

        let (values, result) = (summands(phi, sigma, rho, 60_000 * WIDTH), tail.results()[0]);
        let (kernel, mean) = (result.get("kernel_exact"), mean_of(&values));
        self.compare(format!("{case}, exact K"), Some((kernel, 0.0)), mean);
        self.compare(format!("{case}, K"), result.number("kernel_estimate").zip(result.number("kernel_se")), mean);
        let sorted_sizes = |width: usize| {
            let deviation =
                |layer: &[f64]| (layer.iter().map(|value| value - kernel).sum::<f64>() / width as f64).abs();
            let mut sizes: Vec<f64> = values.chunks(width).map(deviation).collect();
            sizes.sort_unstable_by(f64::total_cmp);
            sizes
        };
        self.compare_curve(&format!("{case}, tail"), &tail, 0, &sorted_sizes(1), 0.0);
        let (sizes, result) = (sorted_sizes(WIDTH), width.results()[0]);
        self.compare(format!("{case}, mean"), result.number("mean").zip(result.number("mean_se")), mean_of(&sizes));
        let rms = mean_of(&sizes.iter().map(|size| size * size).collect::<Vec<_>>())
            .map(|(square, se)| (square.sqrt(), 0.5 * se / square.sqrt()));
        self.compare(format!("{case}, RMS"), result.number("rms").zip(result.number("rms_se")), rms);
        // A convolution is called exact to within 1% of P.
        self.compare_curve(&format!("{case}, width"), &width, 0, &sizes, 0.01 * LOG10_E / 6.0);
    }
}

/// Every `step`-th of all the combinations.
fn sweep(step: usize) {
    let names = [
        "relu",
        "x^2",
        "x^3",
        "erf",
        "tanh",
        "sigmoid",
        "softplus",
        "gelu",
        "silu",
        "sin",
        "cos(x)",
        "exp(x)",
        "max(min(x,1),-1)",
    ];
    let (sigmas, rhos) =
        ([1e-6, 1e-3, 0.05, 1.0, 30.0, 1e3], [-1.0 + 1e-9, -0.99999, -0.5, 0.0, 0.9, 0.99999, 1.0 - 1e-9]);
    let (activations, mut sweep, has_gpu) = (activations(&names), Sweep::default(), has_gpu());
    let cases =
        activations.iter().flat_map(|phi| sigmas.into_iter().flat_map(move |sigma| rhos.map(|rho| (phi, sigma, rho))));
    for (at, (phi, sigma, rho)) in cases.step_by(step).enumerate() {
        sweep.check(phi, sigma, rho, if has_gpu && at % 5 == 0 { Backend::Gpu } else { Backend::Cpu });
    }
    assert!(
        sweep.failures.is_empty(),
        "{} of {}:\n{}",
        sweep.failures.len(),
        sweep.compared,
        sweep.failures.join("\n")
    );
    assert!(sweep.compared * step > 20_000, "only {} comparisons", sweep.compared);
}

#[test]
fn part_of_the_sweep_finds_every_estimate_within_its_stated_error() {
    sweep(19);
}

#[test]
#[ignore = "takes about ten minutes"]
fn the_whole_sweep_finds_every_estimate_within_its_stated_error() {
    sweep(1);
}

#[test]
fn a_saturated_activation_puts_layers_on_a_lattice_and_still_no_number_is_wrong() {
    let (mut sweep, tanh) = (Sweep::default(), &activations(&["tanh"])[0]);
    [(1e3, 0.0), (30.0, 1.0 - 1e-9)].into_iter().for_each(|(sigma, rho)| sweep.check(tanh, sigma, rho, Backend::Cpu));
    assert!(sweep.failures.is_empty() && sweep.compared > 50, "{} {:?}", sweep.compared, sweep.failures);
}

#[test]
fn a_small_signal_has_rounding_in_its_errors_and_says_so() {
    for options in backends() {
        let (mut tail, mut width) = (Tail::default(), Width::default());
        (tail.activations, tail.layer.sigma, tail.samples) = (activations(&["cos(x)"]), Some(1e-3), Some(4_000_000));
        let report = tail.run(&options).unwrap();
        // K = e^(−σ²) cosh(ρσ²).
        let (result, kernel) = (report.results()[0], (-1e-6f64).exp() * 5e-7f64.cosh());
        assert_close(result.get("kernel_estimate"), kernel, 2.0 * result.get("kernel_se"), "K");
        assert!(result.get("kernel_se") < 2e-7 && warnings(&report).contains("rounding is the larger part"));
        for (stat, sampler) in
            [(Stat::Entry, Sampler::Projected), (Stat::Entry, Sampler::Weights), (Stat::Frobenius, Sampler::Projected)]
        {
            (width.activations, width.layer, width.stat) = (tail.activations.clone(), tail.layer.clone(), stat);
            (width.layer.sampler, width.layer.dim, width.widths, width.trials) =
                (Some(sampler), Some(4), vec![1, 64, 4096], Some(300));
            let report = width.run(&options).unwrap();
            // Off the diagonal the summand's variance is 1.25 σ⁴, and on it 2 σ⁴.
            let variance = if stat == Stat::Entry { 1.25e-12 } else { 6.5e-12 };
            for result in report.results() {
                let case = (stat, sampler, result.get("width"));
                assert_close(
                    result.get("rms"),
                    (variance / result.get("width")).sqrt(),
                    4.0 * result.get("rms_se"),
                    case,
                );
            }
            assert!(warnings(&report).contains("N = 4096: f32 rounding is the larger part"));
        }
    }
}

#[test]
fn an_atom_on_a_threshold_is_counted_and_named() {
    for options in backends() {
        let mut width = Width::default();
        (width.activations, width.widths, width.trials) = (activations(&["x"]), vec![4], Some(20_000));
        (width.layer.inputs, width.layer.weights) = (input("edge.csv"), WeightLaw::Rademacher);
        // The deviation is 0, ¼ or ½, with chances of 3/8, 1/2 and 1/8.
        for point in width.run(&options).unwrap().results()[0].records("curve") {
            assert_binomial(
                point.get("count"),
                2e4,
                if point.get("t") <= 0.25 { 0.625 } else { 0.125 },
                point.get("t"),
            );
        }
        width.at = vec![0.25];
        let report = width.run(&options).unwrap();
        assert_binomial(report.results()[0].records("curve")[0].get("count"), 2e4, 0.625, "on the atom");
        assert!(report.warnings()[0].to_string().contains("at or next to t = 0.25"));
    }
}

#[test]
fn nearly_parallel_points_of_any_length_match_a_plain_double_sum() {
    for (name, file) in [("tanh", "irislike.csv"), ("gelu", "line_with_bias.npy")] {
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.layer.inputs) = (activations(&["x", name]), input(file));
        let report = kernel.run(&on(Backend::Cpu)).unwrap();
        let ([covariance, limit], phi) =
            (["kernel", "kernel_1"].map(|name| report.matrix(name).unwrap()), &kernel.activations[1]);
        let size = limit.len().isqrt();
        for (i, j) in
            [(1, 0), (size - 1, 0), (size / 2, size / 2 - 1), (size - 1, size - 2), (size / 3, 2), (size - 5, size / 2)]
        {
            let [a, b] = [i, j].map(|at| covariance[at * size + at].sqrt());
            let rho = covariance[i * size + j] / (a * b);
            let spread = b * (1.0 - rho * rho).max(0.0).sqrt();
            // The trapezoid rule, with steps well inside each factor's bend.
            let mean = |scale: f64, f: &dyn Fn(f64) -> f64| {
                let (step, steps) = (0.2 / scale.max(1.0), (45.0 * scale.max(1.0)) as i32);
                (-steps..=steps).map(|at| f64::from(at) * step).map(|z| f(z) * (-0.5 * z * z).exp()).sum::<f64>() * step
                    / TAU.sqrt()
            };
            let expected = mean(a.max(b), &|u| phi.eval(a * u) * mean(spread, &|v| phi.eval(b * rho * u + spread * v)));
            assert_close(limit[i * size + j], expected, 1e-8 * expected.abs(), (name, i, j));
        }
    }
}
