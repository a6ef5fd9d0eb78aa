//! Every claim on made-up results that bear it out, contradict it, and are too noisy to tell.

use std::f64::consts::{LN_10, SQRT_2};

use serde_json::{Value, json};

use super::from_results;
use super::results::Results;
use super::verdict::Verdict::{self, Fails, Holds, Undecided};
use super::verdict::{Estimate, all_below, any_above};

/// `make` takes whether the claims are to be true, and a relative standard error.
#[track_caller]
fn assert_three_verdicts(figure: &str, make: impl Fn(bool, f64) -> Vec<Value>) {
    for (truth, noise, expected) in
        [(true, 1e-4, Holds), (false, 1e-4, Fails), (true, 5.0, Undecided), (false, 5.0, Undecided)]
    {
        assert_verdicts(figure, make(truth, noise), expected);
    }
    assert_verdicts(figure, Vec::new(), Undecided);
}

#[track_caller]
fn assert_verdicts(figure: &str, results: Vec<Value>, expected: Verdict) {
    for claim in from_results(figure, &Results::of(&results.into())) {
        assert_eq!((claim.verdict, claim.holds), (expected, expected == Holds), "{}: {}", claim.claim, claim.measured);
    }
}

fn off(truth: bool) -> f64 {
    if truth { 1.01 } else { 1.2 }
}

/// A convolved curve with this −ln P.
fn curve(thresholds: impl Iterator<Item = f64>, noise: f64, depth: impl Fn(f64) -> f64) -> Vec<Value> {
    thresholds
        .map(|t| json!({"t": t, "log10_p": -depth(t) / LN_10, "log10_p_low": -depth(t) * (1.0 + noise) / LN_10}))
        .collect()
}

#[test]
fn noise_never_makes_a_larger_gap_hold() {
    let verdict = |value: f64, se: f64| all_below([Estimate { value, se }], 0.05).verdict;
    assert_eq!(
        [verdict(0.11, 0.03), verdict(0.099, 0.01), verdict(0.04, 0.01), verdict(0.02, 0.01)],
        [Undecided, Fails, Undecided, Holds]
    );
    let with_a_gap = [Estimate { value: 0.0, se: 0.0 }, Estimate::MISSING];
    assert_eq!([all_below(with_a_gap, 0.05).verdict, any_above(with_a_gap, 0.05).verdict], [Undecided; 2]);
}

#[test]
fn the_concentration_papers_claims_get_each_verdict() {
    for figure in ["tail", "deep-tail"] {
        assert_three_verdicts(figure, |truth, noise| {
            vec![json!({"slope": 0.5 * off(truth), "slope_se": noise, "slope_limit": 0.5})]
        });
    }
    assert_three_verdicts("width", |truth, noise| vec![json!({"rate": -0.5 * off(truth), "rate_se": noise})]);
    assert_three_verdicts("output", |truth, noise| {
        vec![json!({"activation": "relu", "ks_distance": if truth { 0.005 } else { 0.02 }, "ks_margin": noise})]
    });
    assert_three_verdicts("regimes", |truth, noise| {
        let points = curve([0.5, 1.0, 2.0].into_iter(), noise, |t| -off(truth) * libm::erfc(t / SQRT_2).ln());
        vec![json!({"activation": "relu", "rms_exact": 1.0, "curve": points})]
    });
    let bounded = |log10_bound: f64, noise: f64| {
        let mut points = curve([1.0].into_iter(), noise, |_| 10.0 * LN_10);
        points[0]["log10_bound"] = json!(log10_bound);
        vec![json!({"curve": points})]
    };
    assert_three_verdicts("bounds", |truth, noise| bounded(if truth { -2.0 } else { -12.0 }, noise));
    // A bound above 1 cannot be broken, and so is not borne out either.
    assert_verdicts("bounds", bounded(0.0, 1e-4), Undecided);
    // The false curves have the right order in t, and the wrong one in N.
    assert_three_verdicts("large-deviations", |truth, noise| {
        let of = |(activation, order): (&str, f64), width: f64| {
            let depth = |t: f64| (if truth { width } else { width * width } * t).powf(order);
            json!({"activation": activation, "width": width, "curve": curve((1..7).map(f64::from), noise, depth)})
        };
        [("relu", 1.0), ("x^2", 0.5)].into_iter().flat_map(|kind| [of(kind, 2.0), of(kind, 8.0)]).collect()
    });
}

/// Each model's result at one setting, from its error.
fn models(setting: Value, errors: &[(&str, f64)], noise: f64) -> Vec<Value> {
    let plain = errors.iter().find(|(model, _)| *model == "rfm").unwrap().1;
    let result = |&(model, error): &(&str, f64)| {
        let gaps: Vec<Value> = errors
            .iter()
            .map(|(rival, theirs)| json!({"against": rival, "gap": error - theirs, "gap_se": noise}))
            .collect();
        let mut result = json!({
            "n": 400, "activation": "relu", "model": model, "test_mean": error, "train_mean": error,
            "gap": error - plain, "gap_se": noise, "train_gap": error - plain, "train_gap_se": noise, "gaps": gaps,
        });
        result.as_object_mut().unwrap().extend(setting.as_object().unwrap().clone());
        result
    };
    errors.iter().map(result).collect()
}

#[test]
fn the_surrogates_claims_get_each_verdict() {
    let surrogates = |setting: Value, linear: f64, others: f64, noise: f64| {
        models(
            setting,
            &[("rfm", 1.0), ("noisy-linear", linear), ("noisy-poly-4", others), ("noisy-poly-5", others)],
            noise,
        )
    };
    let two_settings = |agreeing: Value, differing: Value| {
        move |truth: bool, noise: f64| {
            [
                surrogates(agreeing.clone(), off(truth), off(truth), noise),
                surrogates(differing.clone(), off(!truth), 1.0, noise),
            ]
            .concat()
        }
    };
    assert_three_verdicts("1a", two_settings(json!({"theta": 1, "alpha": 1}), json!({"theta": 20, "alpha": 1})));
    assert_three_verdicts("1b", |truth, noise| surrogates(json!({}), off(truth), 1.0, noise));
    assert_three_verdicts("2", two_settings(json!({"teacher": "tanh"}), json!({"teacher": "relu"})));
    assert_three_verdicts("4", |truth, noise| {
        let at = |input_noise: f64| {
            two_settings(
                json!({"flip": 0.5, "input_noise": input_noise}),
                json!({"flip": 0.0, "input_noise": input_noise}),
            )
        };
        [at(0.0)(truth, noise), at(1.0)(truth, noise)].concat()
    });
    // The relative gap doubles here, and the gap itself is flat.
    let flat = [(0.5, 1.0, 0.090), (0.0, 0.47, 0.097)].map(|(flip, error, gap)| {
        models(json!({"flip": flip, "input_noise": 0.0}), &[("rfm", error), ("noisy-linear", error + gap)], 0.002)
    });
    assert_eq!(from_results("4", &Results::of(&flat.concat().into()))[0].verdict, Fails);
}

#[test]
fn the_oracles_claims_get_each_verdict_and_one_lost_point_is_a_loss() {
    let oracles = |setting: Value, [linear, plain, surrogate]: [f64; 3], noise: f64| {
        models(
            setting,
            &[("oracle-cubic", 1.0), ("oracle-linear", linear), ("rfm", plain), ("noisy-poly-4", surrogate)],
            noise,
        )
    };
    assert_three_verdicts("3a", |truth, noise| {
        oracles(json!({}), if truth { [1.2, 1.5, 1.5] } else { [1.2, 1.1, 0.9] }, noise)
    });
    for (figure, field, values) in [("3b", "alpha", [0.3, 0.7, 1.0]), ("3c", "theta", [2.0, 100.0, 400.0])] {
        assert_three_verdicts(figure, |truth, noise| {
            let last = if truth { [1.3, 1.5, 1.5] } else { [1.3, 0.9, 1.5] };
            let errors = [[off(truth), 1.5, 1.5], [1.3, 1.5, 1.5], last];
            values
                .into_iter()
                .zip(errors)
                .flat_map(|(value, errors)| oracles(json!({field: value}), errors, noise))
                .collect()
        });
    }
}
