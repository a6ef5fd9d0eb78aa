//! Every claim on made-up results that bear it out, contradict it, and are too noisy to tell.

use std::f64::consts::{LN_10, SQRT_2};

use super::claim::Claim;
use super::verdict::Verdict::{self, Fails, Holds, Undecided};
use super::verdict::{Estimate, all_below, any_above};
use super::{concentration, spiked};
use crate::Model::{self, NoisyLinear, NoisyPoly, OracleCubic, OracleLinear, Rfm};
use crate::results::{CurvePoint, ModelGap, OutputShape, PointBounds, RidgeResult, TailResult, WidthResult};

/// `make` takes whether the claims are to be true, and a relative standard error.
#[track_caller]
fn assert_three_verdicts<T>(claims: fn(&[T]) -> Vec<Claim>, make: impl Fn(bool, f64) -> Vec<T>) {
    for (truth, noise, expected) in
        [(true, 1e-4, Holds), (false, 1e-4, Fails), (true, 5.0, Undecided), (false, 5.0, Undecided)]
    {
        assert_verdicts(claims(&make(truth, noise)), expected);
    }
    assert_verdicts(claims(&[]), Undecided);
}

#[track_caller]
fn assert_verdicts(claims: Vec<Claim>, expected: Verdict) {
    assert!(!claims.is_empty());
    for claim in claims {
        assert_eq!(claim.verdict, expected, "{}: {}", claim.claim, claim.measured);
    }
}

fn off(truth: bool) -> f64 {
    if truth { 1.01 } else { 1.2 }
}

/// A convolved curve with this −ln P.
fn curve(thresholds: impl Iterator<Item = f64>, noise: f64, depth: impl Fn(f64) -> f64) -> Vec<CurvePoint> {
    let point = |t: f64| {
        let log10_p = -depth(t) / LN_10;
        CurvePoint { t, log10_p: Some(log10_p), log10_p_low: Some(log10_p * (1.0 + noise)), ..CurvePoint::default() }
    };
    thresholds.map(point).collect()
}

fn relu() -> WidthResult {
    WidthResult { activation: "relu".into(), ..WidthResult::default() }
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
    for claims in [concentration::window_slopes, concentration::deep_slopes] {
        assert_three_verdicts(claims, |truth, noise| {
            let (slope, slope_se) = (Some(0.5 * off(truth)), Some(noise));
            vec![TailResult { slope, slope_se, slope_limit: Some(0.5), ..TailResult::default() }]
        });
    }
    assert_three_verdicts(concentration::rate, |truth, noise| {
        vec![WidthResult { rate: Some(-0.5 * off(truth)), rate_se: Some(noise), ..relu() }]
    });
    assert_three_verdicts(concentration::output, |truth, noise| {
        let (ks_distance, ks_margin) = (Some(if truth { 0.005 } else { 0.02 }), Some(noise));
        vec![WidthResult { output: Some(OutputShape { ks_distance, ks_margin, ..OutputShape::default() }), ..relu() }]
    });
    assert_three_verdicts(concentration::gaussian_regime, |truth, noise| {
        let curve = curve([0.5, 1.0, 2.0].into_iter(), noise, |t| -off(truth) * libm::erfc(t / SQRT_2).ln());
        vec![WidthResult { rms_exact: Some(1.0), curve, ..relu() }]
    });
    let bounded = |log10_bound: f64, noise: f64| {
        let mut curve = curve([1.0].into_iter(), noise, |_| 10.0 * LN_10);
        curve[0].bounds = Some(PointBounds { log10_bound: Some(log10_bound), log10_hoeffding: None });
        vec![WidthResult { curve, ..relu() }]
    };
    assert_three_verdicts(concentration::bounded, |truth, noise| bounded(if truth { -2.0 } else { -12.0 }, noise));
    // A bound above 1 cannot be broken, and so is not borne out either.
    assert_verdicts(concentration::bounded(&bounded(0.0, 1e-4)), Undecided);
    // The false curves have the right order in t, and the wrong one in N.
    assert_three_verdicts(concentration::large_deviations, |truth, noise| {
        let of = |(activation, order): (&str, f64), width: usize| {
            let depth = |t: f64| (if truth { width } else { width * width } as f64 * t).powf(order);
            WidthResult {
                activation: activation.into(),
                width,
                curve: curve((1..7).map(f64::from), noise, depth),
                ..relu()
            }
        };
        [("relu", 1.0), ("x^2", 0.5)].into_iter().flat_map(|kind| [of(kind, 2), of(kind, 8)]).collect()
    });
}

fn setting() -> RidgeResult {
    RidgeResult { n: 400, activation: "relu".into(), ..RidgeResult::default() }
}

fn spike(theta: f64, alpha: f64) -> RidgeResult {
    RidgeResult { theta: Some(theta), alpha: Some(alpha), ..setting() }
}

fn images(flip: f64, input_noise: f64) -> RidgeResult {
    RidgeResult { flip: Some(flip), input_noise: Some(input_noise), ..setting() }
}

/// Each model's result at one setting, from its error.
fn models(setting: &RidgeResult, errors: &[(Model, f64)], noise: f64) -> Vec<RidgeResult> {
    let (plain, gap_se) = (errors.iter().find(|(model, _)| *model == Rfm).unwrap().1, Some(noise));
    let result = |&(model, error): &(Model, f64)| RidgeResult {
        model,
        test_mean: Some(error),
        train_mean: Some(error),
        gap: Some(error - plain),
        gap_se,
        train_gap: Some(error - plain),
        train_gap_se: gap_se,
        gaps: errors.iter().map(|&(against, theirs)| ModelGap { against, gap: Some(error - theirs), gap_se }).collect(),
        ..setting.clone()
    };
    errors.iter().map(result).collect()
}

#[test]
fn the_surrogates_claims_get_each_verdict() {
    let surrogates = |setting: &RidgeResult, linear: f64, others: f64, noise: f64| {
        models(setting, &[(Rfm, 1.0), (NoisyLinear, linear), (NoisyPoly(4), others), (NoisyPoly(5), others)], noise)
    };
    let two_settings = |agreeing: RidgeResult, differing: RidgeResult| {
        move |truth: bool, noise: f64| {
            [surrogates(&agreeing, off(truth), off(truth), noise), surrogates(&differing, off(!truth), 1.0, noise)]
                .concat()
        }
    };
    assert_three_verdicts(spiked::phase_diagram, two_settings(spike(1.0, 1.0), spike(20.0, 1.0)));
    assert_three_verdicts(spiked::misaligned, |truth, noise| surrogates(&setting(), off(truth), 1.0, noise));
    let taught_by = |teacher: &str| RidgeResult { teacher: Some(teacher.into()), ..setting() };
    assert_three_verdicts(spiked::aligned, two_settings(taught_by("tanh"), taught_by("relu")));
    assert_three_verdicts(spiked::real_data, |truth, noise| {
        [0.0, 1.0]
            .map(|input_noise| two_settings(images(0.5, input_noise), images(0.0, input_noise))(truth, noise))
            .concat()
    });
    // The relative gap doubles here, and the gap itself is flat.
    let flat = [(0.5, 1.0, 0.090), (0.0, 0.47, 0.097)]
        .map(|(flip, error, gap)| models(&images(flip, 0.0), &[(Rfm, error), (NoisyLinear, error + gap)], 0.002));
    assert_eq!(spiked::real_data(&flat.concat())[0].verdict, Fails);
}

#[test]
fn the_oracles_claims_get_each_verdict_and_one_lost_point_is_a_loss() {
    let oracles = |setting: &RidgeResult, [linear, plain, surrogate]: [f64; 3], noise: f64| {
        models(setting, &[(OracleCubic, 1.0), (OracleLinear, linear), (Rfm, plain), (NoisyPoly(4), surrogate)], noise)
    };
    assert_three_verdicts(spiked::oracles_by_size, |truth, noise| {
        oracles(&setting(), if truth { [1.2, 1.5, 1.5] } else { [1.2, 1.1, 0.9] }, noise)
    });
    let along = |settings: [RidgeResult; 3]| {
        move |truth: bool, noise: f64| {
            let last = if truth { [1.3, 1.5, 1.5] } else { [1.3, 0.9, 1.5] };
            let errors = [[off(truth), 1.5, 1.5], [1.3, 1.5, 1.5], last];
            settings.iter().zip(errors).flat_map(|(setting, errors)| oracles(setting, errors, noise)).collect()
        }
    };
    assert_three_verdicts(spiked::oracles_by_alignment, along([0.3, 0.7, 1.0].map(|alpha| spike(20.0, alpha))));
    assert_three_verdicts(spiked::oracles_by_spike, along([2.0, 100.0, 400.0].map(|theta| spike(theta, 1.0))));
}
