//! Rare events: radial strata for one neuron, and convolution for a layer.

use widetail::{Backend, Tail, Width};

use crate::support::*;

fn deep(names: &[&str], down_to: f64) -> Tail {
    let mut tail = Tail::default();
    (tail.activations, tail.down_to) = (activations(names), Some(down_to));
    tail
}

/// 10% is six standard errors or more at every point: a false alarm about once in 1e6 streams.
#[test]
#[ignore = "long"]
fn sweep_the_default_run_is_within_ten_percent_down_to_1e_minus_300() {
    for options in backends() {
        let report = deep(&["x^2", "x^3", "x^4", "x^5", "relu", "x^16", "softplus", "x*tanh(softplus(x))"], 1e-300)
            .run(&options)
            .unwrap();
        for result in report.results() {
            let (name, curve) = (result.text("activation"), result.records("curve"));
            assert!(curve.len() > 50 && (-302.0..=-300.0).contains(&curve[curve.len() - 1].get("log10_p")), "{name:?}");
            for point in curve {
                assert_close(
                    10f64.powf(point.get("log10_p") - point.get("log10_p_exact")),
                    1.0,
                    0.1,
                    (name, point.get("t")),
                );
            }
            assert_close(result.get("slope") / result.get("slope_exact"), 1.0, 0.005, name);
            assert_close(result.get("slope") / result.get("slope_limit"), 1.0, 0.02, name);
        }
    }
}

#[test]
fn softplus_passes_through_the_reference_points() {
    let mut tail = deep(&["softplus"], 1e-250);
    tail.layer.inputs = points(&[[2f64.sqrt(), 0.0], [-0.7 / 2f64.sqrt(), 0.055f64.sqrt()]]);
    let report = tail.run(&on(Backend::Cpu)).unwrap();
    let curve: Vec<[f64; 2]> =
        report.results()[0].records("curve").iter().map(|point| [point.get("t"), point.get("log10_p")]).collect();
    for row in reference("survival").iter().filter(|row| row[0] == "softplus" && row[1] == "2").skip(1) {
        let [t, expected] = [4, 5].map(|column| row[column].parse::<f64>().unwrap());
        let [below, above] = curve[curve.partition_point(|point| point[0] < t) - 1..][..2] else { panic!() };
        assert_close(
            below[1] + (above[1] - below[1]) * (t - below[0]) / (above[0] - below[0]),
            expected,
            1.1f64.log10(),
            row,
        );
    }
}

/// True coverage of 95% falls outside these limits once in 600 streams, for each of the three.
#[test]
#[ignore = "long"]
fn sweep_intervals_cover_the_exact_value_in_the_deep_tail() {
    let (mut tail, mut covered) = (deep(&["x^3"], 1e-300), [0; 3]);
    for seed in 0..200 {
        (tail.seed, tail.samples) = (seed, Some(3_000_000));
        let report = tail.run(&on(Backend::Cpu)).unwrap();
        let result = report.results()[0];
        for (covered, depth) in covered.iter_mut().zip([-20.0, -280.0]) {
            let point = result.records("curve").into_iter().find(|point| point.get("log10_p_exact") < depth).unwrap();
            *covered +=
                u32::from((point.get("log10_p_low")..=point.get("log10_p_high")).contains(&point.get("log10_p_exact")));
        }
        covered[2] +=
            u32::from((result.get("slope") - result.get("slope_exact")).abs() <= 1.96 * result.get("slope_se"));
    }
    assert!(covered.iter().all(|covered| (180..=198).contains(covered)), "{covered:?}");
}

#[test]
fn what_cannot_be_trusted_is_left_out_with_a_warning() {
    let mut starved = deep(&["x^2"], 1e-300);
    starved.samples = Some(500_000);
    for (tail, cause) in [(deep(&["tanh"], 1e-300), "bounded"), (starved, "too few samples")] {
        let report = tail.run(&on(Backend::Cpu)).unwrap();
        assert!(report.warnings()[0].to_string().contains(cause), "{:?}", report.warnings());
        for point in report.results()[0].records("curve") {
            assert_close(
                point.get("log10_p"),
                point.get("log10_p_exact"),
                1.5 * (point.get("log10_p_high") - point.get("log10_p_low")),
                cause,
            );
        }
    }
}

#[test]
#[ignore = "long"]
fn sweep_width_is_within_ten_percent_of_every_reference_row() {
    for rows in reference("width_survival").chunk_by(|a, b| a[0] == b[0]) {
        let mut width = Width::default();
        (width.activations, width.layer.rho, width.down_to, width.trials) =
            (activations(&[&rows[0][0]]), rows[0][1].parse().ok(), Some(1e-200), Some(100));
        (width.widths, width.at) =
            rows.iter().map(|row| (row[2].parse::<usize>().unwrap(), row[3].parse::<f64>().unwrap())).unzip();
        let report = width.run(&on(Backend::Cpu)).unwrap();
        assert_eq!(report.results()[0].text("method"), Some("convolution"));
        let curve: Vec<_> = report.results().iter().flat_map(|result| result.records("curve")).collect();
        assert_eq!(curve.len(), rows.len());
        curve
            .iter()
            .zip(rows)
            .for_each(|(point, row)| assert_close(point.get("log10_p"), row[4].parse().unwrap(), 1.1f64.log10(), row));
    }
}

/// Some 200 points, for a false alarm once in 5e4 streams.
#[test]
fn convolution_agrees_with_plain_sampling_where_both_reach() {
    let mut width = Width::default();
    (width.activations, width.widths, width.down_to, width.trials) =
        (activations(&["tanh", "x^3"]), vec![1, 5, 48], Some(1e-75), Some(4_000_000));
    for result in width.run(&on(Backend::Cpu)).unwrap().results() {
        let (curve, context) = (result.records("curve"), (result.text("activation"), result.get("width")));
        assert!(curve.iter().filter(|point| point.get("count") > 100.0).count() >= 10, "{context:?}");
        for point in &curve {
            let [low, high] = ["log10_p_low", "log10_p_high"].map(|field| 10f64.powf(point.get(field)));
            assert_binomial(
                point.get("count"),
                4e6,
                (point.get("count") / 4e6).clamp(low, high),
                (context, point.get("t")),
            );
        }
        assert!(context.0 == Some("tanh") || curve[curve.len() - 1].get("log10_p") <= -75.0, "{context:?}");
    }
}
