//! Finite-width layers. The statistical checks together fail falsely about once in 500 streams,
//! nearly all of it in the test of the required width.

use statrs::distribution::{Binomial, ChiSquared, ContinuousCDF, Discrete};
use widetail::{Backend, Input, Kernel, Sampler, Stat, Tail, WeightLaw, Width};

use crate::support::*;

/// With true coverage of 95%, fewer than 90% of 200 seeds are covered once in 800 streams.
#[test]
fn the_measured_slope_covers_that_of_the_exact_law() {
    let (mut width, options) = (Width::default(), on(Backend::Cpu));
    (width.activations, width.widths, width.trials) = (activations(&["x^2"]), vec![4], Some(20_000));
    let covers = |&seed: &u64| {
        width.seed = seed;
        let result = width.run(&options).unwrap().results()[0];
        (result.get("slope") - result.get("slope_exact")).abs() <= 1.96 * result.get("slope_se")
    };
    let covered = (0..200).filter(covers).count();
    assert!(covered >= 180, "{covered}");
}

fn width(names: &[&str], stat: Stat, widths: &[usize], trials: u64) -> Width {
    let mut width = Width::default();
    (width.activations, width.stat, width.widths, width.trials) =
        (activations(names), stat, widths.into(), Some(trials));
    width
}

/// Of rank 2, with a duplicate, a negated and a zero row.
const SINGULAR: [[f64; 3]; 5] = [[1.0, 0.5, 0.0], [1.0, 0.5, 0.0], [-1.0, -0.5, 0.0], [0.0; 3], [0.2, -0.7, 0.0]];

#[test]
fn entry_curves_match_the_reference_table_with_both_samplers() {
    for (options, sampler) in
        backends().iter().flat_map(|options| [Sampler::Projected, Sampler::Weights].map(|sampler| (options, sampler)))
    {
        let trials = match (sampler, options.backend) {
            (Sampler::Weights, Backend::Gpu) => 1000,
            (Sampler::Weights, _) => 50_000,
            _ => 200_000,
        };
        for rows in reference("width_survival").chunk_by(|a, b| a[0] == b[0]) {
            let mut width = width(&[&rows[0][0]], Stat::Entry, &[4, 16, 64, 256], trials);
            (width.layer.rho, width.layer.dim, width.layer.sampler) = (rows[0][1].parse().ok(), Some(3), Some(sampler));
            width.at = rows.iter().map(|row| row[3].parse().unwrap()).collect();
            let report = width.run(options).unwrap();
            let curve: Vec<_> = report.results().iter().flat_map(|result| result.records("curve")).collect();
            assert_eq!(curve.len(), rows.len());
            for (point, row) in curve.iter().zip(rows) {
                let expected: f64 = row[4].parse().unwrap();
                assert_binomial(point.get("count"), trials as f64, 10f64.powf(expected), (sampler, row));
                assert!(expected < -8.0 || (point.get("log10_p_exact") - expected).abs() < 0.005, "{row:?}");
                assert!(point.number("log10_p_low").is_none_or(|low| low <= point.get("log10_bound") + 1e-12));
            }
        }
    }
}

#[test]
fn mean_squares_are_exact_on_singular_points_and_at_a_million_neurons() {
    for options in backends() {
        let mut matrices = width(&["relu", "tanh"], Stat::Frobenius, &[3, 40, 1100], 1500);
        matrices.layer.inputs = points(&SINGULAR);
        for width in [matrices, width(&["relu", "erf"], Stat::Entry, &[7, 1_000_000], 200)] {
            for result in width.run(&options).unwrap().results() {
                assert_close(
                    result.get("rms"),
                    result.get("rms_exact"),
                    5.5 * result.get("rms_se"),
                    (width.stat, result.get("width")),
                );
                assert_close(result.get("rate"), -0.5, 4.0 * result.get("rate_se"), width.stat);
            }
        }
    }
    // For x on one unit vector, Var(X²) = 2.
    let mut linear = width(&["x"], Stat::Frobenius, &[8], 1);
    linear.layer.inputs = points(&[[0.6, 0.8]]);
    assert_close(linear.run(&on(Backend::Cpu)).unwrap().results()[0].get("rms_exact"), 0.5, 1e-12, "closed form");
}

#[test]
fn matrix_statistics_match_a_dense_solver_on_the_same_layer() {
    let (mut kernel, mut negative) = (Kernel::default(), 0);
    (kernel.activations, kernel.width) = (activations(&["erf"]), Some(1500));
    (kernel.layer.inputs, kernel.layer.normalize) = (Some(Input::file(IMAGES, Default::default())), true);
    for (options, seed) in backends().iter().flat_map(|options| (0..8).map(move |seed| (options, seed))) {
        kernel.seed = seed;
        let report = kernel.run(&on(Backend::Cpu)).unwrap();
        let [finite, limit] = ["kernel_empirical", "kernel"].map(|name| report.matrix(name).unwrap());
        let gap = faer::Mat::from_fn(64, 64, |i, j| finite[64 * i + j] - limit[64 * i + j]);
        let values = gap.self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
        negative += u32::from(-values[0] > values[63]);
        for (stat, expected) in [
            (Stat::Operator, values[63].max(-values[0])),
            (Stat::Frobenius, gap.norm_l2()),
            (Stat::Max, gap.norm_max()),
        ] {
            let mut width = width(&["erf"], stat, &[100, 1500], 1);
            (width.layer, width.seed) = (kernel.layer.clone(), seed);
            assert_close(width.run(options).unwrap().results()[1].get("mean"), expected, 1e-4 * expected, (stat, seed));
        }
    }
    assert!(negative > 0, "no layer had a negative extreme eigenvalue");
}

#[test]
fn one_neuron_agrees_with_tail() {
    let mut tail = Tail::default();
    (tail.activations, tail.samples) = (activations(&["x^3"]), Some(1_000_000));
    let report = tail.run(&on(Backend::Cpu)).unwrap();
    let curve = report.results()[0].records("curve");
    for options in backends() {
        let mut width = width(&["x^3"], Stat::Entry, &[1], 1_000_000);
        (width.at, width.seed) = (curve.iter().map(|point| point.get("t")).collect(), 1);
        for (ours, theirs) in width.run(&options).unwrap().results()[0].records("curve").iter().zip(&curve) {
            assert_eq!(ours.get("log10_p_exact"), theirs.get("log10_p_exact"));
            assert_binomial(ours.get("count"), ours.get("count") + theirs.get("count"), 0.5, ours.get("t"));
        }
    }
}

#[test]
fn the_output_has_its_exact_covariance_and_kurtosis() {
    for options in backends() {
        let mut width =
            width(&["relu"], Stat::Output, &[8, 50], if options.backend == Backend::Cpu { 400_000 } else { 10_000 });
        (width.readout_scale, width.output_noise) = (Some(2.0), Some(1.0));
        for result in width.run(&options).unwrap().results() {
            // For ReLU, Var φ² / K² = 5; y has variance 2 + 1.
            for (field, expected) in
                [("kurtosis", 15.0 / result.get("width")), ("y_kurtosis", 15.0 / result.get("width") * 4.0 / 9.0)]
            {
                assert_close(result.get(&format!("{field}_exact")), expected, 1e-12, field);
                assert_close(result.get(field), expected, 5.5 * result.get(&format!("{field}_se")), field);
            }
            for (entry, (f, noise)) in
                result.records("covariance").into_iter().zip([(2.0, 1.0), (4.0 * 0.304_498_890_522, 0.0), (2.0, 1.0)])
            {
                assert_close(entry.get("f"), f, 5.5 * entry.get("f_se"), "f");
                assert_close(entry.get("y"), f + noise, 5.5 * entry.get("y_se"), "y");
            }
        }
    }
}

#[test]
fn other_weight_laws_report_their_shift() {
    for options in backends() {
        // With signs on one coordinate, every neuron's summand for x² is 1, against a Gaussian K of 3.
        let mut width = width(&["x^2"], Stat::Entry, &[33], 50);
        (width.layer.rho, width.layer.dim, width.layer.weights) = (Some(1.0), Some(1), WeightLaw::Rademacher);
        let report = width.run(&options).unwrap();
        assert_close(report.results()[0].get("shift"), -2.0, 1e-6, "shift");
        (width.activations, width.widths, width.trials) = (activations(&["erf"]), Vec::new(), None);
        // erf(1)² is 0.2456 above the Gaussian K, at any width.
        width.tolerance = Some(0.2);
        let report = width.run(&options).unwrap();
        assert!(
            report.warnings()[0].to_string().contains("about 0.2456 from the Gaussian K"),
            "{:?}",
            report.warnings()
        );
        assert_eq!(["required_width", "bound_width"].map(|field| report.results()[0].number(field)), [None; 2]);
    }
}

#[test]
fn the_required_width_keeps_its_confidence_and_is_not_wasteful() {
    let outside = |freedom: u64, n: f64, centre: f64, t: f64| {
        ChiSquared::new(freedom as f64)
            .map_or(f64::from(t <= centre), |chi| chi.sf(n * (centre + t)) + chi.cdf(n * (centre - t)))
    };
    for (name, tolerance, failure) in [("x^1", 0.3, 0.05), ("relu", 0.3, 0.01)] {
        let exact = |n: u64| match name {
            "x^1" => outside(n, n as f64, 1.0, tolerance),
            _ => (0..=n)
                .map(|active| Binomial::new(0.5, n).unwrap().pmf(active) * outside(active, n as f64, 0.5, tolerance))
                .sum(),
        };
        let least = (1..).find(|&n| exact(n) <= failure).unwrap() as f64;
        let mut width = Width::default();
        (width.activations, width.layer.rho, width.tolerance, width.failure) =
            (activations(&[name]), Some(1.0), Some(tolerance), Some(failure));
        let found = (0..40).map(|seed| {
            width.seed = seed;
            width.run(&on(Backend::Cpu)).unwrap().results()[0].get("required_width")
        });
        let found: Vec<f64> = found.collect();
        assert!(
            found.iter().filter(|&&n| n < least).count() <= 7 && found.iter().all(|&n| n <= 1.15 * least),
            "{name}: {least} {found:?}"
        );
    }
}

#[test]
fn a_threshold_at_the_kernel_is_left_out_only_where_layers_pile_up_on_it() {
    let mut width = width(&["relu"], Stat::Entry, &[4, 64], 200_000);
    (width.layer.rho, width.at) = (Some(1.0), vec![0.5]);
    let report = width.run(&on(Backend::Cpu)).unwrap();
    assert!(
        report.results()[0].records("curve").is_empty() && report.warnings()[0].to_string().contains("N = 4: t = 0.5")
    );
    let beyond =
        |active: u64| Binomial::new(0.5, 64).unwrap().pmf(active) * ChiSquared::new(active as f64).unwrap().sf(64.0);
    assert_binomial(report.results()[1].records("curve")[0].get("count"), 2e5, (1..=64).map(beyond).sum(), "N = 64");
}

#[test]
fn one_activation_out_of_reach_leaves_the_others_their_answers() {
    let mut width = Width::default();
    (width.activations, width.tolerance) = (activations(&["x^5", "relu"]), Some(0.1));
    let report = width.run(&on(Backend::Cpu)).unwrap();
    assert!(report.warnings()[0].to_string().starts_with("x^5: the answer is out of reach"));
    assert_close(report.results()[1].get("required_width") / report.results()[1].get("clt_width"), 1.0, 0.15, "relu");
}

#[test]
fn an_answer_out_of_reach_gets_its_cost() {
    let mut width = Width::default();
    (width.tolerance, width.failure) = (Some(1e-3), Some(1e-12));
    let report = width.run(&on(Backend::Cpu)).unwrap();
    assert_eq!(report.results()[0].number("required_width"), None);
    assert!(
        report.warnings()[0].to_string().contains("it would take about") && report.results()[0].get("clt_width") > 1e7
    );
}
